"""Write the run folders of a release, which test_stored_runs.py then opens in every later one.

    python tests/released/record.py tests/released/COMMIT

Run it with that release installed, and with a copy of `released_envs.py` in the folder. It uses only the `reins`
command. Afterwards it replaces this machine's name and paths in the text files.
"""

import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REINS = [sys.executable, "-P", "-m", "sb3_reins"]
SMALL = ["policy_kwargs=dict(net_arch=[4])", "checkpoint.every=0", "eval.every=0", "eval.episodes=2"]
PPO = [*SMALL, "n_steps=32", "batch_size=32", "n_epochs=1"]
RUNS = {
    "cartpole": ("CartPole-v1", [*PPO, "normalize=true", "eval.every=32"]),
    "blackjack": ("Blackjack-v1", [*SMALL, "algo=dqn", "learning_starts=16", "buffer_size=200"]),
    "old_gym": ("released_envs:OldGym", PPO),
    "old_gym_owner": ("released_envs:OldGymOwner", PPO),
    "duck_typed": ("released_envs:DuckTyped", PPO),
}


def train_command(run, env, settings, steps):
    return [*REINS, "train", "--env", env, "--steps", steps, "--out", run, *(f"--set={each}" for each in settings)]


def record_takeover(run):
    """Train on CartPole, and let a scripted player drive a whole episode."""

    def control(*words):
        return subprocess.check_output([*REINS, "ctl", run, *words])

    with subprocess.Popen(train_command(run, "CartPole-v1", PPO, "1e6")):
        while not (run / "status.json").exists():
            time.sleep(0.1)
        control("takeover")
        for _ in range(15):
            control("act", "1")
        control("handback")
        control("set", "ent_coef=0.01")
        control("stop")


def remove_machine_details(run, working_folder):
    replacements = {
        sys.executable: "python",
        str(working_folder): ".",
        platform.platform(): "Linux",
        json.dumps(platform.node()): '"workstation"',
    }
    for file in [*run.rglob("*.json*"), run / "config.yml", run / "log.txt"]:
        text = file.read_text(encoding="utf-8")
        for private, neutral in replacements.items():
            text = text.replace(private, neutral)
        file.write_text(text, encoding="utf-8")
    for file in run.glob("events.out.*"):
        file.rename(file.with_name(file.name.replace(platform.node(), "workstation")))


def main(release):
    with tempfile.TemporaryDirectory() as name:
        working_folder = Path(name)
        os.chdir(working_folder)
        os.environ["REINS_HOME"] = str(working_folder / "home")
        os.environ["PYTHONPATH"] = os.pathsep.join([str(release), os.environ.get("PYTHONPATH", "")])
        runs = working_folder / "runs"
        for run, (env, settings) in RUNS.items():
            subprocess.run(train_command(runs / run, env, settings, "64"), check=True)
        record_takeover(runs / "takeover")
        for run in runs.iterdir():
            remove_machine_details(run, working_folder)
        shutil.copytree(runs, release / "runs", ignore=shutil.ignore_patterns(".*", "control"))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
