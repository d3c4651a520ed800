"""A project's own Python. REINS_TEST_OLD_PYTHON names one with Python 3.10 and SB3 2.2; `.ci/run` makes it."""

import json
import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import numpy as np
import pytest
from scripted import CASES, TROUBLED
from terminal import status_of, training, wait_for
from user_scripts import reins, write_script

from sb3_reins.__main__ import main
from sb3_reins.core.process.pipes import Pipes
from sb3_reins.core.process.user_python import base_of_venv, installation_of, locate_python, variables_of


@pytest.fixture
def old_python():
    if not (given := os.environ.get("REINS_TEST_OLD_PYTHON")):
        pytest.skip("REINS_TEST_OLD_PYTHON is not set")
    python = locate_python(given)
    before = installation_of(python)
    assert (before.python[:4], before.sb3[:3]) == ("3.10", "2.2")
    yield python
    assert installation_of(python) == before


@pytest.fixture
def bare(tmp_path):
    venv.create(tmp_path / "my venv", symlinks=os.name == "posix")
    return tmp_path / "my venv"


def install_sb3_version(prefix, version):
    site = Path(sysconfig.get_path("purelib", vars={"base": prefix})) / "stable_baselines3"
    site.mkdir()
    (site / "__init__.py").touch()
    (site / "version.txt").write_text(version)


@pytest.mark.long
@pytest.mark.parametrize(
    ("env", "options"),
    [
        (f"{TROUBLED}:NoEarlyReset", ["n_steps=64", "n_envs=2", "vec_env=subproc", "learning_rate=lin_1e-3"]),
        (CASES / "arm" / "arm_env.py", ["algo=sac", "batch_size=8", "repair.time_limit=20"]),
    ],
    ids=["ppo", "sac"],
)
def test_an_older_stack_is_steered_resumed_and_scored(old_python, env, options, tmp_path, capsys):
    run = tmp_path / "run"
    options = [f"--set={each}" for each in (*options, "normalize=true", "eval.episodes=1")]
    with training(run, "--python", old_python, "--env", env, "--steps=1e6", *options) as process:
        assert process.poll() is None, process.stderr.read()
        wait_for(lambda: status_of(run).steps > 150)
        act = "[0.5]" if "troubled" in str(env) else "[0.5, 0]"
        for words in (["pause"], ["evaluate"], ["takeover"], ["act", act], ["handback"], ["stack"], ["stop"]):
            assert main(["ctl", str(run), *words]) == 0
    steps = status_of(run).steps
    assert main(["resume", str(run), f"--steps={steps + 128}"]) == 0
    assert status_of(run).steps >= steps + 128
    assert not [each for each in status_of(run).findings if each.severity != "info"]
    capsys.readouterr()
    assert main(["eval", str(run), "--episodes=2", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["mean_reward"] < 0
    record = json.loads((run / "provenance.jsonl").read_text().splitlines()[-1])
    assert record["python"]["version"].startswith("3.10.")


@pytest.mark.long
def test_a_script_in_an_older_stack_ends_with_the_same_weights(old_python, tmp_path):
    script = write_script(
        tmp_path,
        """
        import importlib.util
        print(digest(small().learn(128)), digest(DQN("MlpPolicy", "CartPole-v1", learning_starts=9, seed=0).learn(99)))
        print(sys.version_info[:2], importlib.util.find_spec("PySide6"))
        """,
    )
    alone = subprocess.check_output([old_python, script], text=True)
    watched = reins("run", "--python", old_python, "--out", tmp_path / "run", script)
    assert (watched.stdout, status_of(tmp_path / "run").state) == (alone, "finished"), watched.stderr
    assert alone.endswith("(3, 10) None\n")


def test_a_missing_import_names_the_interpreter(tmp_path, capsys):
    (tmp_path / "mine.py").write_text("import not_installed_here\nimport gymnasium\nclass Mine(gymnasium.Env): ...")
    assert main(["train", "--env", str(tmp_path / "mine.py")]) == 2
    assert f"The Python at {sys.executable} has no not_installed_here" in capsys.readouterr().err


def test_what_cannot_train_is_refused(bare, tmp_path, capsys):
    def refusal(python):
        assert main(["train", "--preset=cartpole", "--python", str(python)]) == 2
        return capsys.readouterr().err

    assert "there is no Python at" in refusal(tmp_path / "nowhere")
    assert "has no stable_baselines3" in refusal(bare)
    install_sb3_version(bare, "1.8.0")
    assert "has Stable-Baselines3 1.8.0" in refusal(bare)
    assert "reins open" in refusal(bare)


@pytest.mark.skipif(os.name != "posix", reason="activation scripts are for bash")
def test_the_environments_variables_are_set(bare):
    with (bare / "bin" / "activate").open("a") as script:
        script.write("export SIMULATOR_HOME='/opt/my sim'\n")
    variables = variables_of(locate_python(str(bare)))
    assert (variables["SIMULATOR_HOME"], variables["VIRTUAL_ENV"]) == ("/opt/my sim", str(bare))
    assert variables["PATH"].startswith(str(bare / "bin"))


def test_the_python_behind_a_venv_is_found(tmp_path):
    (tmp_path / "base").mkdir()
    (tmp_path / "base" / "python.exe").touch()
    assert base_of_venv(tmp_path / "Scripts" / "python.exe") is None
    (tmp_path / "pyvenv.cfg").write_text(f"home = {tmp_path / 'base'}\nversion = 3.11.7\n")
    assert base_of_venv(tmp_path / "Scripts" / "python.exe") == tmp_path / "base" / "python.exe"


@pytest.mark.long
def test_a_recorded_episode_reaches_a_python_with_an_older_numpy(old_python, tmp_path):
    settings = ["--env", "CartPole-v1", "--algo", "a2c", "--steps", "5", "--python", str(old_python)]
    assert main(["train", *settings, "--out", str(tmp_path / "run")]) == 0
    assert main(["export", str(tmp_path / "run"), "--report", str(tmp_path / "report.html")]) == 0
    assert "<video" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "value",
    [
        np.arange(6).reshape(2, 3).T,
        np.empty((3, 0)),
        np.array(["a", "é"]),
        np.array(2.0),
        np.float32(1),
        np.array([{}]),
    ],
    ids=repr,
)
def test_an_array_crosses_a_pipe_unchanged(value):
    pipes = Pipes(*os.pipe())
    pipes.send(value)
    received = pipes.receive()
    pipes.close_writing()
    pipes.close_reading()
    assert type(received) is type(value)
    assert received.flags.writeable == value.flags.writeable
    np.testing.assert_array_equal(received, value, strict=True)
