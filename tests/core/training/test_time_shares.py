import copy
import re
import sys
import time

import pytest
from scripted import CASES, run
from stable_baselines3 import A2C
from stable_baselines3.common.vec_env import VecEnv
from user_scripts import reins, write_script

from sb3_reins.core.doctor.report import finding_text
from sb3_reins.core.findings import slow_parts
from sb3_reins.core.protocol.commands import Pause, Resume, Stop
from sb3_reins.core.runs.metrics import read_metrics
from sb3_reins.core.training import time_split
from sb3_reins.core.training.monitoring import time_report

SLOW = CASES / "slow.py"
PARTS = {"environment", "policy", "update", "evaluation", "saving", "reins"}
SHORT_ROLLOUTS = {"n_steps": 16, "batch_size": 16, "n_epochs": 1}


@pytest.fixture(autouse=True)
def judged_early(monkeypatch):
    monkeypatch.setattr(time_report, "SECONDS_TO_JUDGE", 0)


def shares_in(metrics):
    shares = {
        name.removeprefix("time/share/"): each["value"][-1] for name, each in metrics.items() if "/share/" in name
    }
    assert sum(shares.values()) == pytest.approx(1)
    return shares


def note_of(training):
    (note,) = (each for each in training.status.findings if each.code == "slow-part")
    return note


def until_noted(training):
    yield from training.until(lambda: any(each.code == "slow-part" for each in training.supervisor._status.findings))
    yield Stop()


@pytest.mark.parametrize("algo", ["a2c", "dqn"])
def test_every_part_gets_a_share(algo):
    training = run(env="CartPole-v1", algo=algo, steps=200, eval__every=100, eval__episodes=1)
    shares = shares_in(training.metrics)
    assert shares.keys() == PARTS
    assert all(shares.values())


@pytest.mark.parametrize(("env", "line"), [("Waiting", "time.sleep(self.seconds)"), ("Computing", "self.large = sum(")])
def test_a_slow_environments_slowest_line_is_named(env, line):
    usual = sys.getswitchinterval()
    settings = {"env_kwargs": {"seconds": 0.02}, "n_steps": 256, "n_epochs": 1, "batch_size": 256}
    training = run(until_noted, env=f"{SLOW}:{env}", steps=10**6, expect="stopped", **settings)
    note = note_of(training)
    assert (note.severity, note.message.startswith("The environment takes")) == ("info", True)
    assert "of that is at slow.py, line " in note.message
    assert line in note.message
    assert "Try: Make its slowest lines faster, or step more at once" in training.folder.log.read_text()
    assert sys.getswitchinterval() == usual


@pytest.mark.long
def test_the_slowest_line_is_found_in_a_worker_process_too():
    settings = "vec_env=subproc", "env_kwargs=dict(seconds=0.05)", "eval.every=0", "watch.probe=false"
    result = reins(
        "train", "--env", f"{SLOW}:Waiting", "--algo=a2c", "--steps=150", *(f"--set={each}" for each in settings)
    )
    assert re.search(r"of that is at slow.py, line \d+: time.sleep", result.stdout)


def test_a_pause_belongs_to_no_part():
    def script(training):
        yield from training.until_step(20)
        yield Pause()
        paused_at = time.monotonic()
        yield from training.until(lambda: time.monotonic() - paused_at > 3)
        yield Resume()

    training = run(script, env=f"{SLOW}:Waiting", env_kwargs={"seconds": 0.02}, steps=64, **SHORT_ROLLOUTS)
    shares = shares_in(training.metrics)
    assert shares["environment"] > shares["reins"]


def test_slow_evaluations_come_with_an_interval_to_apply():
    settings = {"env_kwargs": {"seconds": 0.01, "length": 100}, "eval__every": 16, "eval__episodes": 1}
    note = note_of(run(env=f"{SLOW}:Waiting", steps=48, **settings, **SHORT_ROLLOUTS))
    assert note.message.startswith("Evaluations take")
    assert note.fix["eval.every"] >= 4 * 16


@pytest.mark.long
def test_a_scripts_callbacks_are_told_from_their_evaluations_and_its_own_code_is_not_counted(tmp_path):
    script = write_script(
        tmp_path,
        """
        import time
        from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback, EvalCallback

        class Logging(BaseCallback):
            def _on_step(self):
                time.sleep(0.04)
                return True

        model = small()
        evaluating = EvalCallback(small().env, eval_freq=32, n_eval_episodes=1, verbose=0)
        model.learn(64, [Logging(), evaluating, CheckpointCallback(32, ".")])
        time.sleep(4)
        """,
    )
    assert reins("run", "--out", tmp_path / "run", script, cwd=tmp_path).returncode == 0
    shares = shares_in(read_metrics(tmp_path / "run" / "metrics"))
    assert shares.keys() == PARTS | {"callbacks"}
    assert max(shares, key=shares.get) == "callbacks"
    assert shares["evaluation"]


def test_a_copy_of_the_vec_env_steps_itself_and_the_method_is_put_back():
    model = A2C("MlpPolicy", "CartPole-v1")
    model.env.reset()
    original = VecEnv.step
    split = time_split.TimeSplit()
    with split.counting(time_split.POLICY), time_split.env_steps_timed(model, split):
        state = model.env.envs[0].unwrapped.state
        copy.deepcopy(model.env).step([0])
        assert model.env.envs[0].unwrapped.state is state
        assert not split.seconds()["environment"]
        model.env.step([0])
        assert split.seconds()["environment"]
    assert VecEnv.step is original


def test_the_note_on_updates_offers_threads_as_a_setting_and_to_a_script_as_a_line():
    ours, scripts = (slow_parts.update(9, 0.9, {}, 3, wants_gpu=False, run=each) for each in ("runs/a", ""))
    assert "Fix: --set threads=3" in finding_text(ours)
    assert (scripts.fix, "torch.set_num_threads(3)" in scripts.advice) == ({}, True)
