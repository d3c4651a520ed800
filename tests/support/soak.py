"""Kills a run again and again, and checks after each kill that nothing is lost."""

import pickle
import random
import subprocess
import time
import zipfile
from contextlib import suppress

import numpy as np
import psutil
import torch
from stable_baselines3.common.save_util import load_from_zip_file
from terminal import REINS, TOYS, is_gone, started, status_of, wait_for

from sb3_reins.core.runs.folder import RunFolder
from sb3_reins.core.runs.read_whole_run import read_run

COMMON = [
    "normalize=true",
    "n_envs=2",
    "checkpoint.every=128",
    "checkpoint.keep=2",
    "eval.every=256",
    "eval.episodes=1",
]
ALGORITHMS = {
    "ppo": ["n_steps=32", "n_epochs=2"],
    "dqn": [
        "buffer_size=5000",
        "exploration_initial_eps=0.2",
        "exploration_final_eps=0.2",
        "target_update_interval=200",
    ],
}
MOMENTS = {"start-up": 1, "save": 4, "any": 5}
VICTIMS = {"both": 6, "trainer": 2, "supervisor": 2}


def survive(folder, algo, kills, seed):
    """Kill one run `kills` times, and yield each moment, the process killed and the seconds of metrics lost."""
    rng = random.Random(seed)
    run = RunFolder(folder / "run")
    notes = folder / "notes"
    settings = [f"--set={each}" for each in (*COMMON, *ALGORITHMS[algo], f"env_kwargs.notes={notes}")]
    train = ["train", "--env", f"{TOYS}:EpisodeTimeLog", "--algo", algo, "--seed", str(seed), *settings]
    for number in range(kills):
        moment, victim = (rng.choices(list(each), list(each.values()))[0] for each in (MOMENTS, VICTIMS))
        notes.write_text("")
        command = ["resume", run.path] if number else [*train, "--steps", "1e9", "--out", run.path]
        with started(*command) as supervisor:
            began = time.time()
            moment = _wait_for_the_moment(run, supervisor, moment, rng)
            trainer = status_of(run.path).pid
            killed_at = time.time()
            for pid in {"both": (supervisor.pid, trainer), "trainer": (trainer,), "supervisor": (supervisor.pid,)}[
                victim
            ]:
                psutil.Process(pid).kill()
            supervisor.wait(60)
            wait_for(lambda pid=trainer: is_gone(pid))
        record = check_whole(run)
        ended = [each for each in map(float, notes.read_text().split()) if each <= killed_at]
        stored = [points["wall_time"][-1] for points in record.metrics.values()]
        yield moment, victim, max(ended[-1] - max([*stored, ended[0], began]), 0) if ended else 0

    total = str((status_of(run.path).steps // 64 + 8) * 64)
    straight = folder / "straight"
    for command in (["resume", run.path, "--steps", total], [*train, "--steps", total, "--out", straight]):
        subprocess.run([*REINS, *command], check=True, capture_output=True)
    survivor, untouched = (
        load_from_zip_file(each / "final" / "model.zip")[1]["policy"] for each in (run.path, straight)
    )
    torch.testing.assert_close(survivor, untouched, rtol=0, atol=0)
    check_whole(run)


def _wait_for_the_moment(run, supervisor, moment, rng):
    def has_moved_in():
        assert supervisor.poll() is None, supervisor.stderr.read()
        return run.status.exists() and status_of(run.path).supervisor_pid == supervisor.pid

    wait_for(has_moved_in)
    if moment == "start-up":
        time.sleep(rng.uniform(0, 2))
        return moment
    wait_for(lambda: has_moved_in() and status_of(run.path).state == "running")
    time.sleep(rng.uniform(0.1, 1.6))
    while moment == "save" and has_moved_in():
        with suppress(OSError):
            if any(each.is_dir() for parent in (run.path, run.checkpoints) for each in parent.glob(".*.new")):
                break
    return moment


def check_whole(run):
    record = read_run(run)
    assert record.status.state.is_over
    assert record.checkpoints or not record.status.steps
    for checkpoint in record.checkpoints:
        with zipfile.ZipFile(checkpoint.path / "model.zip") as archive:
            assert archive.testzip() is None
        files = {path.name: pickle.loads(path.read_bytes()) for path in checkpoint.path.glob("*.pkl")}
        assert "resume.pkl" in files
        assert round(vars(files["vecnormalize.pkl"])["obs_rms"].count) == checkpoint.step + 2
    assert len(list(run.checkpoints.glob("[0-9]*"))) == sum(each.kind == "periodic" for each in record.checkpoints)
    for name, points in record.metrics.items():
        # Two environments can end an episode at one step.
        assert np.all(np.diff(points["step"]) >= (0 if name.startswith("episode/") else 1)), name
    return record
