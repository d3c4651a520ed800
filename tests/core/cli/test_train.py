import csv
import io
import json
import os
import signal
import subprocess
import sys
import time

import pytest
import torch
from scripted import TROUBLED
from stable_baselines3 import PPO

from sb3_reins.__main__ import main

SHORT = ["--steps", "100", "--set", "n_steps=64", "--set", "eval.episodes=2"]
REINS = [sys.executable, "-P", "-m", "sb3_reins"]
NO_DISPLAY = {"DISPLAY": "", "WAYLAND_DISPLAY": "", "QT_QPA_PLATFORM": ""}


def weights(run):
    return PPO.load(run / "final" / "model.zip", device="cpu").policy.state_dict()


def test_train_export_and_repeat(tmp_path, capsys):
    first = tmp_path / "first"
    second = tmp_path / "second"
    assert main(["train", "--env", "CartPole-v1", "--seed", "3", "--host", "thread", "--out", str(first), *SHORT]) == 0
    printed = capsys.readouterr()
    assert "100 steps becomes 128" in printed.out
    assert "100% [####################] 128/128 | finished" in printed.err
    status = json.loads((first / "status.json").read_text())
    expected = {"format": 1, "state": "finished", "steps": 128, "total_steps": 128, "pid": os.getpid()}
    assert {key: status[key] for key in expected} == expected
    assert [(each["code"], each["severity"]) for each in status["findings"]] == [("budget-rounded", "info")]

    assert main(["export", str(first), "--csv", "-"]) == 0
    rows = list(csv.DictReader(io.StringIO(capsys.readouterr().out)))
    assert [row["step"] for row in rows if row["metric"] == "train/loss"] == ["64", "128"]
    assert all(row["run"] == "first" and status["started"] < float(row["wall_time"]) < time.time() for row in rows)
    assert main(["export", "first", "--csv", str(tmp_path / "out.csv")]) == 0
    assert list(csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text()))) == rows

    assert main(["train", str(first / "config.yml"), "--out", str(second)]) == 0
    torch.testing.assert_close(weights(first), weights(second), rtol=0, atol=0)
    assert (first / "config.yml").read_text() == (second / "config.yml").read_text()

    before = (first / "status.json").read_bytes()
    assert main(["train", "--preset", "cartpole", "--out", str(first)]) == 2
    assert "never overwritten" in capsys.readouterr().err
    assert (first / "status.json").read_bytes() == before


def test_a_preset_with_another_algorithm_keeps_its_task(home):
    assert main(["train", "--preset", "cartpole", "--algo", "DQN", "--steps", "8", "--set", "eval.every=0"]) == 0
    assert "learning_rate: 0.0001" in (home / "runs" / "CartPole-v1_DQN_1" / "config.yml").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train", "no environment is named"),
        ("train --env CartPole-v9", "Did you mean CartPole-v1?"),
        ("train --env Pendulum-v1 --algo dqn", "DQN cannot take the Box actions"),
        ("train --preset cartpole --steps lots", "steps: expected a whole number"),
        ("train --preset cartpole --set n_step=4", "Did you mean n_steps?"),
        ("train nowhere.yml", "cannot read nowhere.yml"),
        ("export nowhere", "no run or folder called nowhere"),
        ("open nowhere", "no run or folder called nowhere"),
        pytest.param(
            "train --preset cartpole --set device=cuda",
            "finds no GPU",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU"),
        ),
    ],
)
def test_bad_input_exits_with_2_and_leaves_nothing(arguments, message, capsys, home):
    assert main(arguments.split()) == 2
    error = capsys.readouterr().err
    assert message in error
    assert "Traceback" not in error
    assert not home.exists()


def test_a_failed_run_exits_with_1(capsys):
    assert main(["train", "--env", "toy_envs:Faulty", "--set", "env_kwargs.raises_at=3"]) == 1
    printed = capsys.readouterr()
    assert "Traceback" in printed.out
    assert "the run failed at step 2: KeyError" in printed.err


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize(
    "name", ["SIGINT", *(pytest.param(each, marks=pytest.mark.long) for each in ("SIGTERM", "SIGHUP"))]
)
@pytest.mark.parametrize("host", ["thread", "process"])
def test_a_signal_stops_and_saves_without_a_display(host, name, tmp_path):
    def status():
        return json.loads((tmp_path / "run" / "status.json").read_text())

    command = [*REINS, "train", "--env", f"{TROUBLED}:Slow", "--steps", "10", "--out", "run", "--host", host]
    command += ["--set", "watch.probe=false"]  # it would play the slow environment for six seconds
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        env=os.environ | NO_DISPLAY,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(getattr(signal, name), signal.SIG_DFL),  # a background job inherits "ignore"
    ) as process:
        try:
            assert process.stdout.readline().startswith("Run folder")
            while status()["steps"] < 3:
                assert process.poll() is None
                time.sleep(0.05)
            assert (status()["state"], status()["phase"]) == ("running", "collecting")
            assert (status()["pid"] == process.pid) == (host == "thread")
            process.send_signal(getattr(signal, name))
            assert process.wait(60) == 0
        finally:
            process.kill()
    assert (status()["state"], status()["total_steps"]) == ("stopped", 2048)
    assert PPO.load(tmp_path / "run" / "final" / "model.zip").num_timesteps == status()["steps"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can lack a display")
def test_a_missing_display_says_what_to_do(home):
    command = [*REINS, "train", "--preset", "cartpole", "--window"]
    result = subprocess.run(command, env=os.environ | NO_DISPLAY, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert "no display" in result.stderr
    assert "ssh -X" in result.stderr
    assert not home.exists()
