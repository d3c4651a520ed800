"""Under `reins run`, a script's process behaves as it does under `python`."""

import os
import signal
import subprocess
import sys
import textwrap

import pytest
from terminal import REINS, started, status_of, wait_for
from user_scripts import reins, write_script

from sb3_reins.__main__ import main
from sb3_reins.core.cli.progress import progress_line
from sb3_reins.core.runs.metrics import read_metrics

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork or a pseudo-terminal")

SURROUNDINGS = """\
import atexit, os, signal, sys, threading
print(sys.argv, sys.path, os.getcwd(), __name__, __package__, __spec__ and __spec__.name, __file__, sorted(globals()))
print([signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)], sys.stdin.read())
print([os.environ.get(each) for each in ("SDL_VIDEODRIVER", "MPLBACKEND", "MUJOCO_GL", "PYTHONPATH")])
try:
    import gym
except ImportError:
    import json as gym
atexit.register(lambda: print("at exit", sys.modules["__main__"].gym.__name__))
threading.Timer(0.2, print, ["from a thread"]).start()
"""
POOLS = """
import multiprocessing
def use_pools(*_):
    for _ in range(10):
        with multiprocessing.get_context("fork").Pool(2) as pool:
            pool.map(abs, [-1, -2])
    print("done")
"""


def assert_as_under_python(folder, *words):
    def finished(*command):
        return subprocess.run(command, cwd=folder, input="typed", capture_output=True, text=True, timeout=150)

    plain = finished(sys.executable, *words)
    ours = finished(*REINS, "run", "--out", "run", *words)
    assert (ours.stdout, ours.returncode) == (plain.stdout, plain.returncode), ours.stderr
    assert plain.stderr in ours.stderr
    assert not {"internal-error", "cannot-save"} & {each.code for each in status_of(folder / "run").findings}
    return ours


@pytest.mark.parametrize(
    "words",
    [["./package/train.py", "--out", "a b"], ["-m", "package.train", "--", "-m"], ["-m", "package", "--help"]],
    ids=" ".join,
)
def test_arguments_paths_signals_and_the_ending_are_pythons(words, tmp_path, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it as ignored
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    (tmp_path / "package").mkdir()
    for name in ("train", "__main__"):
        (tmp_path / "package" / f"{name}.py").write_text(SURROUNDINGS)
    assert assert_as_under_python(tmp_path, *words).stdout.endswith("from a thread\nat exit json\n")


@pytest.mark.parametrize("ending", ["raise KeyError(1)", "raise SystemExit('why')", "import os; os._exit(5)", "def ("])
def test_a_failure_has_pythons_message_and_status(ending, tmp_path):
    (tmp_path / "train.py").write_text(ending)
    assert assert_as_under_python(tmp_path, str(tmp_path / "train.py")).returncode


@posix_only
def test_a_pool_of_forked_processes_can_be_ended(tmp_path):
    (tmp_path / "train.py").write_text(POOLS + "use_pools()")
    assert assert_as_under_python(tmp_path, "train.py").stdout == "done\n"


@posix_only
def test_a_terminal_stays_a_terminal_of_the_same_size(tmp_path):
    import termios

    (tmp_path / "train.py").write_text(
        "import os, sys\nprint('\\x1b[1mtty\\x1b[0m', sys.stdout.isatty(), *os.get_terminal_size())"
    )
    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (31, 97))
    subprocess.run(
        [*REINS, "run", "--out", "run", "train.py"], cwd=tmp_path, stdout=terminal, stderr=subprocess.PIPE, check=True
    )
    assert os.read(screen, 1000) == b"\x1b[1mtty\x1b[0m True 97 31\r\n"
    assert "tty True 97 31\n" in (tmp_path / "run" / "log.txt").read_text()
    os.close(screen)
    os.close(terminal)


@pytest.mark.parametrize("command", ["run", "check", "train --env"])
def test_a_notebook_is_refused_with_the_way_to_watch_it(command, tmp_path, capsys):
    (tmp_path / "study.ipynb").write_text('{"cells": []}')
    assert main([*command.split(), str(tmp_path / "study.ipynb")]) == 2
    message = capsys.readouterr().err
    assert "study.ipynb is a notebook" in message
    assert "callback=ReinsCallback()" in message


@pytest.mark.long
@posix_only
def test_whatever_sb3_accepts_is_accepted(tmp_path):
    body = """
        import numpy as np, torch
        from stable_baselines3 import A2C
        from stable_baselines3.common.callbacks import ConvertCallback, StopTrainingOnMaxEpisodes

        decay = dict(optimizer_kwargs=dict(weight_decay=np.logspace(-5, -3, 3)[0]), activation_fn=torch.nn.ReLU)
        for arguments in (
            dict(n_steps=np.int64(64)),
            dict(batch_size=np.int64(32), n_epochs=np.int8(1)),
            dict(gamma=np.float32(0.9), clip_range=np.float64(0.1)),
            dict(policy_kwargs=decay),
        ):
            print(digest(PPO("MlpPolicy", "CartPole-v1", **dict(n_steps=64, n_epochs=1, seed=0) | arguments).learn(64)))
        print(digest(A2C("MlpPolicy", "CartPole-v1", seed=0).learn(np.float32(70.5))))
        for total in (sys.maxsize, float("inf"), 10**30):
            print(digest(small().learn(total, StopTrainingOnMaxEpisodes(5))))
        small().learn(64, ConvertCallback(use_pools))
        """
    write_script(tmp_path, POOLS + textwrap.dedent(body))
    assert assert_as_under_python(tmp_path, "train.py").stdout.count("\n") == 9


@pytest.mark.long
@pytest.mark.parametrize(
    "model", ["PPO('MlpPolicy', env, policy_kwargs=dict(activation_fn=ReLU))", "A2C('MlpPolicy', env)"]
)
def test_an_endless_script_shows_no_end_and_is_evaluated_on_what_it_has_registered(model, tmp_path, capsys):
    run = tmp_path / "run"
    script = write_script(
        tmp_path,
        f"""
        import gymnasium
        from stable_baselines3 import A2C
        from torch.nn import ReLU

        gymnasium.register("Mine-v0", entry_point="toy_envs:Faulty", max_episode_steps=7)
        env = gymnasium.make("Mine-v0", length=10**9)
        {model}.learn(float("inf"))
        """,
    )
    with started("run", "--out", run, script) as process:
        wait_for(lambda: (run / "status.json").exists() and status_of(run).steps)
        assert main(["ctl", str(run), "evaluate"]) == 0
        status = status_of(run)
        assert (status.state, status.total_steps, status.seconds_left) == ("running", 0, None)
        assert "%" not in progress_line(status)
        assert main(["ctl", str(run), "stop"]) == 0
        assert process.wait(60) == 0
    assert read_metrics(run / "metrics")["eval/mean_reward"]["value"][0] == 7
    capsys.readouterr()
    assert main(["eval", str(run), "--json"]) == 0
    assert '"mean_reward": 7.0' in capsys.readouterr().out


@pytest.mark.long
def test_the_stand_in_for_gym_has_a_spec_and_names_what_it_lacks(tmp_path):
    script = write_script(
        tmp_path,
        """
        import gym, numpy as np
        from stable_baselines3.common.env_checker import check_env

        class Switch(gym.Env):
            observation_space, action_space = gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(2)
            def __init__(self):
                self.spec = gym.envs.registration.EnvSpec(id="Switch-v0", max_episode_steps=5)
            def reset(self):
                return np.float32([0])
            def step(self, action):
                return np.float32([action]), 1.0, bool(action), {}

        check_env(Switch())
        print(small(Switch()).learn(64).num_timesteps)
        from gym.envs.robotics import rotations
        """,
    )
    result = reins("run", "--out", tmp_path / "run", script)
    assert (result.stdout, result.returncode) == ("64\n", 1), result.stderr
    assert "stand-in for it lacks gym.envs.robotics" in status_of(tmp_path / "run").findings[0].advice
