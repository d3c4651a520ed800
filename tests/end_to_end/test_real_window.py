import os
import time

import desktop
import numpy as np
import pytest
from desktop import reins_on_a_desktop, status_of
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from terminal import training

from sb3_reins.core.runs.checkpoints import list_checkpoints
from sb3_reins.core.runs.folder import RunFolder
from sb3_reins.core.runs.metrics import read_metrics

pytestmark = [
    pytest.mark.skipif(not (desktop.AVAILABLE or os.environ.get("CI")), reason="needs Xvfb and xdotool"),
    pytest.mark.timeout(400),
]


@pytest.mark.long
def test_from_preset_to_stop_with_real_keys(home, tmp_path):
    run = RunFolder(home / "runs" / "CartPole-v1_PPO_1")
    with (tmp_path / "errors").open("w") as errors, reins_on_a_desktop(errors=errors) as screen:

        def wait_until(key, condition):
            screen.wait_for(lambda: run.status.exists() and condition(status_of(run.path)[key]))

        screen.click_preset(0)
        wait_until("best_eval", lambda score: score is not None and score >= 475)

        screen.do("key", "t", "keydown", "Right")
        wait_until("person_driving", bool)
        screen.wait_for(lambda: list(run.takeovers.glob("*.npz")))  # pushing one way soon drops the pole
        screen.do("keyup", "Right", "keydown", "Left")
        screen.wait_for(lambda: len(list(run.takeovers.glob("*.npz"))) >= 3)
        screen.do("keyup", "Left", "key", "Escape", "key", "ctrl+2")
        wait_until("phase", lambda phase: phase == "collecting")

        screen.do("key", "ctrl+s")
        screen.wait_for(lambda: [each for each in list_checkpoints(run) if each.kind == "manual"])
        screen.do("key", "ctrl+period")
        wait_until("state", lambda state: state == "stopped")
        screen.do("key", "ctrl+q")
        assert screen.process.wait(30) == 0
    assert "Traceback" not in (tmp_path / "errors").read_text()

    stretches = [np.load(path) for path in sorted(run.takeovers.iterdir(), key=lambda path: int(path.stem))]
    assert (set(stretches[0]["actions"]), set(stretches[2]["actions"])) == ({1}, {0})
    status = status_of(run.path)
    assert sum(len(stretch["steps"]) for stretch in stretches) == status["person_steps"]
    assert len(read_metrics(run.metrics)["takeover/reward"]) >= 3
    assert PPO.load(run.final / "model.zip").num_timesteps == status["steps"] < status["total_steps"]

    best = PPO.load(run.best / "model.zip", device="cpu")
    assert evaluate_policy(best, make_vec_env("CartPole-v1", 10, seed=10_000), 10)[0] == status["best_eval"] >= 475


@pytest.mark.long
def test_train_with_a_window_starts_at_once_and_a_signal_saves(tmp_path):
    run = tmp_path / "run"
    with reins_on_a_desktop("train", "--preset", "pendulum", "--window", "--out", str(run)) as screen:
        screen.wait_for(lambda: status_of(run)["steps"] > 0)
        screen.process.terminate()
        assert screen.process.wait(30) == 0
    assert status_of(run)["state"] == "stopped"
    assert (run / "final" / "model.zip").exists()


@pytest.mark.long
def test_a_lander_is_flown_over_a_slow_link_that_is_cut_in_mid_takeover(lab, tmp_path):
    lab.set_link(0.05, 10e6)
    run = RunFolder(lab.home / "lander")
    with (
        training(run.path, "--preset=lunarlander", "--steps=1e9"),
        (tmp_path / "errors").open("w") as errors,
        reins_on_a_desktop("open", "lab:lander", errors=errors) as screen,
    ):

        def press_until(key, name, wanted):
            """Press a key again until it has its effect, since it has none before the window has connected."""

            def has_taken_effect():
                screen.do("key", key)
                deadline = time.monotonic() + 8
                screen.wait_for(lambda: status_of(run.path)[name] == wanted or time.monotonic() > deadline)
                return status_of(run.path)[name] == wanted

            screen.wait_for(has_taken_effect)

        screen.focus("lander on lab")
        press_until("t", "person_driving", True)
        screen.do("keydown", "Up")
        screen.wait_for(lambda: status_of(run.path)["person_steps"] > 30)
        with lab.link_down("cut"):
            # Pausing and handing back are two commands, so a status may be written between them.
            screen.wait_for(lambda: (now := status_of(run.path))["state"] == "paused" and not now["person_driving"])
            cut = status_of(run.path)
        screen.do("keyup", "Up")
        press_until("p", "state", "running")
        screen.wait_for(lambda: status_of(run.path)["steps"] > cut["steps"] + 5000)
        screen.do("key", "ctrl+period")
        screen.wait_for(lambda: status_of(run.path)["state"] == "stopped")
        screen.do("key", "ctrl+q")
        assert screen.process.wait(30) == 0
    assert "Traceback" not in (tmp_path / "errors").read_text()

    status = status_of(run.path)
    actions = np.concatenate([np.load(path)["actions"] for path in run.takeovers.iterdir()])
    assert 2 in actions  # the main engine
    assert len(actions) == status["person_steps"] == cut["person_steps"]
    assert PPO.load(run.final / "model.zip").num_timesteps == status["steps"]
    assert all((np.diff(points["step"]) >= 0).all() for points in read_metrics(run.metrics).values())
