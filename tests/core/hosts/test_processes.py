"""Real processes, steered from outside as `reins ctl` does."""

import json
import os
import re
import signal
import stat
import subprocess
import sys
from importlib.metadata import version

import numpy as np
import psutil
import pytest
import torch
from scripted import TROUBLED, run
from soak import survive
from stable_baselines3 import PPO
from terminal import TOYS, is_gone, status_of, training, wait_for

from sb3_reins.__main__ import main
from sb3_reins.core.errors import BadInput
from sb3_reins.core.runs.folder import RunFolder
from sb3_reins.core.runs.lock import SUPERVISOR, run_lock
from sb3_reins.core.supervisor.socket_channel import connect_socket

HANGING = ["--env", f"{TOYS}:Spawner", "--steps", "2048", "--set", "watch.probe=false"]
ENDLESS = [
    "--env",
    "CartPole-v1",
    "--steps",
    "1e9",
    "--set=n_steps=64",
    "--set=eval.every=0",
    "--set=checkpoint.every=0",
]
POSIX = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals and owners")


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def ctl(folder, capsys):
    def ctl(*words, exits=0):
        """Run `reins ctl`, and return what it printed, or else the status just after it returned."""
        assert main(["ctl", str(folder), *words]) == exits
        printed = capsys.readouterr()
        return printed.out or printed.err or status_of(folder)

    return ctl


@pytest.mark.parametrize("host", ["thread", "process"])
def test_ctl_returns_when_each_command_has_taken_effect(host, folder, ctl, capsys):
    with training(folder, *ENDLESS, "--host", host) as process:
        assert "needs a paused run" in ctl("step", exits=1)
        paused = ctl("pause")
        assert (paused.state, paused.phase) == ("paused", "paused")
        assert ctl("step").steps == paused.steps + 1
        assert ctl("evaluate").best_eval is not None
        assert ctl("checkpoint")
        assert (folder / "checkpoints" / str(paused.steps + 1) / "model.zip").exists()
        assert ctl("set", "steps=2e9", "learning_rate=1e-4").total_steps >= 2e9
        assert "learning_rate: 0.0001" in (folder / "config.yml").read_text()
        assert "Did you mean learning_rate" in ctl("set", "lerning_rate=1", exits=2)

        assert "Take over first" in ctl("act", "1", exits=1)
        assert ctl("takeover").person_driving
        assert [ctl("act", action).steps - paused.steps for action in "101"] == [2, 3, 4]
        for wrong in ("2", "0.5", '"left"', "[0, 1]", "null"):
            assert "is not an action of Discrete(2)" in ctl("act", wrong, exits=2)
        assert not ctl("handback").person_driving
        stretches = (folder / "takeovers").glob("*.npz")  # beside them, one may be being rewritten with its score
        driven = [np.load(path)["actions"] for path in sorted(stretches, key=lambda path: int(path.stem))]
        assert np.concatenate(driven).tolist() == [1, 0, 1]

        assert ctl("pace", "real").pace == "real"
        assert json.loads(ctl("status", "--json")).keys() == json.loads((folder / "status.json").read_text()).keys()
        assert main(["resume", str(folder)]) == 2
        assert "already being trained" in capsys.readouterr().err
        with pytest.raises(BadInput, match="already being trained"), run_lock(RunFolder(folder), SUPERVISOR):
            pass
        family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
        assert not any(each.net_connections("inet") for each in family)
        if host == "thread":
            assert "cannot be killed" in ctl("kill", exits=1)

        stopped = ctl("stop")
        assert (stopped.state, process.wait(30)) == ("stopped", 0)
    assert PPO.load(folder / "final" / "model.zip").num_timesteps == stopped.steps
    assert "is not running" in ctl("pause", exits=1)
    assert "Did you mean pause" in ctl("puase", exits=2)


@POSIX
def test_only_the_owner_can_send_commands(folder, ctl, monkeypatch):
    with training(folder, *ENDLESS):
        assert stat.S_IMODE((folder / "control").stat().st_mode) == 0o700
        monkeypatch.setattr(os, "getuid", lambda: 4242)
        assert "only the owner" in ctl("stop", exits=1)


@pytest.mark.long
def test_force_stop_ends_the_whole_tree_and_nothing_else(folder, ctl, tmp_path):
    with training(tmp_path / "other", *ENDLESS) as other, training(folder, *HANGING) as process:
        helper = int(wait_for(lambda: re.search(r"helper (\d+)", (folder / "log.txt").read_text()))[1])
        status = ctl("kill")
        assert (status.state, [each.code for each in status.findings], process.wait(30)) == (
            "stopped",
            ["force-stopped"],
            0,
        )
        wait_for(lambda: is_gone(helper) and is_gone(status.pid))
        assert other.poll() is None
        assert status_of(tmp_path / "other").state == "running"


@POSIX
def test_a_vanished_run_is_failed_and_its_orphan_saves_and_leaves(folder, ctl):
    with training(folder, *ENDLESS) as process:
        process.kill()
        process.wait()
        status = json.loads(ctl("status", "--json"))
        assert (status["state"], status["findings"][0]["code"]) == ("failed", "crashed")
        wait_for(lambda: is_gone(status["pid"]))
    assert PPO.load(folder / "final" / "model.zip").num_timesteps >= status["steps"]


@pytest.mark.long
def test_subprocess_environments_train_and_resume_as_others_do(folder):
    settings = {"n_envs": 2, "n_steps": 32, "normalize": True, "eval.every": 0}
    options = [f"--set={key}={value}" for key, value in (settings | {"vec_env": "subproc"}).items()]
    assert main(["train", "--env", f"{TROUBLED}:NoEarlyReset", "--steps", "128", "--out", str(folder), *options]) == 0
    assert main(["resume", str(folder), "--steps", "256"]) == 0
    straight = run(env=f"{TROUBLED}:NoEarlyReset", steps=256, **settings)
    saved = PPO.load(folder / "final" / "model.zip", device="cpu")
    torch.testing.assert_close(saved.policy.state_dict(), straight.weights, rtol=0, atol=0)
    assert not status_of(folder).findings


@pytest.mark.long
def test_an_exception_in_a_subprocess_shows_its_own_traceback(folder):
    options = ["--set=vec_env=subproc", "--set=n_envs=2", "--set=env_kwargs.raises_at=9", "--steps=4096"]
    assert main(["train", "--env", f"{TOYS}:Faulty", "--out", str(folder), *options]) == 1
    (finding,) = status_of(folder).findings
    assert "KeyError: 'waypoint <17>" in finding.message.splitlines()[0]
    assert "toy_envs.py" in finding.detail


def test_a_run_records_what_it_ran_on(tmp_path):
    (tmp_path / "mine.py").write_text("from toy_envs import Faulty\nclass Mine(Faulty): pass")
    git = ["git", "-C", tmp_path, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init", "-q"], ["add", "mine.py"], ["commit", "-qm", "first"]):
        subprocess.run([*git, *words], check=True)
    record = json.loads(
        run(env=str(tmp_path / "mine.py"), steps=8, n_steps=8, batch_size=8).folder.provenance.read_text()
    )
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    assert record["code"] == {"folder": str(tmp_path), "commit": commit, "modified": False}
    assert (record["packages"]["torch"], record["machine"]["cpus"]) == (version("torch"), os.cpu_count())
    assert record["command"].startswith("reins")


@POSIX
@pytest.mark.long
@pytest.mark.timeout(400)
def test_a_short_soak(tmp_path):
    kills = list(survive(tmp_path, "dqn", kills=5, seed=3))
    assert {victim for _, victim, _ in kills} >= {"both"}
    assert "save" in {moment for moment, _, _ in kills}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a signal be sent to a thread's id")
@pytest.mark.long
def test_a_stop_signal_that_reaches_another_thread_stops_the_run(folder):
    with training(folder, *ENDLESS) as process:
        thread_id = min(each.id for each in psutil.Process(process.pid).threads() if each.id != process.pid)
        os.kill(thread_id, signal.SIGTERM)
        assert process.wait(30) == 0
    assert status_of(folder).state == "stopped"


@POSIX
@pytest.mark.long
def test_a_long_temporary_folder_refuses_neither_the_channel_nor_the_workers(folder, tmp_path, monkeypatch):
    temporary = tmp_path / ("é" * 60)
    temporary.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    with training(folder, *ENDLESS, "--set=n_envs=2", "--set=vec_env=subproc") as process:
        assert status_of(folder).state == "running"
        connect_socket(RunFolder(folder)).close()
        process.terminate()
        assert process.wait(30) == 0
