import base64
import json
import zipfile

import numpy as np
import pytest
import torch
from scripted import TESTS, TROUBLED, run
from stable_baselines3 import PPO, SAC

from sb3_reins.core.cli.arguments import ctl_usages
from sb3_reins.core.envs.frames import TraceFrame
from sb3_reins.core.envs.keymaps.keyboard import Keyboard
from sb3_reins.core.protocol import commands
from sb3_reins.core.protocol.commands import (
    Evaluate,
    Pause,
    Request,
    Resume,
    SaveCheckpoint,
    SingleStep,
    Stop,
    Subscribe,
)
from sb3_reins.core.runs.status import Pace, Phase
from sb3_reins.core.training import pacing, pending_commands

SMALL = {"n_steps": 32, "batch_size": 8, "n_epochs": 3}


@pytest.mark.parametrize("phase", [Phase.COLLECTING, Phase.UPDATING, Phase.EVALUATING])
@pytest.mark.parametrize("algorithm", [PPO, SAC])
def test_stop_ends_any_phase_when_its_wait_is_over(algorithm, phase, monkeypatch):
    monkeypatch.setattr(pending_commands, "_BOUNDARY_TIMEOUT", 0)
    at_stop = {}

    def script(training):
        yield from training.until_step(40)
        yield from training.until_phase(phase)
        yield from [None] * 3
        assert training.progress.phase is phase
        at_stop.update(steps=training.progress.steps)
        at_stop.update(weights={key: value.clone() for key, value in training.model.policy.state_dict().items()})
        yield Stop()

    settings = SMALL if algorithm is PPO else {"learning_starts": 8, "train_freq": 32, "gradient_steps": 8}
    name = algorithm.__name__
    training = run(script, expect="stopped", env="Pendulum-v1", algo=name, eval__every=64, hyperparams=settings)
    saved = algorithm.load(training.folder.final / "model.zip", device="cpu")
    assert saved.num_timesteps == training.status.steps == at_stop["steps"]
    torch.testing.assert_close(saved.policy.state_dict(), at_stop["weights"], rtol=0, atol=0)
    assert "eval/mean_reward" not in training.metrics


def test_pause_holds_and_a_single_step_takes_one():
    def script(training):
        yield from training.until_step(10)
        yield from (Pause(), *[None] * 20)
        assert (training.progress.steps, training.progress.phase) == (10, Phase.PAUSED)
        for expected in range(12, 80, 2):  # on through an update
            yield SingleStep()
            yield from training.until_step(expected)
            yield from [None] * 20
            assert (training.progress.steps, training.progress.phase) == (expected, Phase.PAUSED)
        yield Resume()

    assert run(script, env="CartPole-v1", steps=128, n_envs=2, hyperparams=SMALL).status.steps == 128


def test_evaluate_and_checkpoint_work_while_paused():
    def script(training):
        yield from training.until_step(10)
        yield from (Pause(), Evaluate())
        yield from training.until(training.folder.best.exists)
        yield from (SaveCheckpoint(), *[None] * 5)
        assert training.progress.phase is Phase.PAUSED
        yield Stop()

    training = run(script, expect="stopped", env="CartPole-v1", hyperparams=SMALL)
    score = training.metrics["eval/mean_reward"]["value"][0]
    found = {(each.kind, each.step, each.score) for each in training.checkpoints}
    assert found == {("periodic", 0, None), ("best", 10, score), ("manual", 10, score), ("final", 10, score)}


def test_a_checkpoint_asked_for_just_before_stop_is_made():
    def script(training):
        yield from training.until_step(10)
        yield from (Pause(), SaveCheckpoint(), Stop())

    assert (run(script, expect="stopped", env="CartPole-v1").folder.checkpoints / "10" / "model.zip").exists()


def test_checkpoints_keep_the_newest_and_those_made_by_hand():
    def script(training):
        yield from training.until_step(40)
        yield SaveCheckpoint()

    training = run(script, env="CartPole-v1", steps=320, checkpoint__every=50, checkpoint__keep=2, hyperparams=SMALL)
    kept = [(each.kind, each.step) for each in training.checkpoints]
    assert kept == [("manual", 64), ("periodic", 256), ("periodic", 320), ("final", 320)]
    assert sorted(path.name for path in training.folder.checkpoints.iterdir()) == ["256", "320", "64"]


def test_a_saved_model_does_not_mention_reins():
    training = run(env="CartPole-v1", steps=32, checkpoint__every=1, learning_rate="lin_1e-3", hyperparams=SMALL)
    with zipfile.ZipFile(training.folder.checkpoints / "32" / "model.zip") as archive:
        data = json.loads(archive.read("data"))
    pickles = [value.pop(":serialized:") for value in data.values() if isinstance(value, dict) and ":type:" in value]
    assert pickles
    assert not any(b"reins" in base64.b64decode(each) for each in pickles)
    assert type(training.model) is PPO


@pytest.mark.parametrize(
    ("fault", "message"), [("raises_at", "KeyError: 'waypoint"), ("exits_at", "SystemExit: sys.exit(3)")]
)
def test_an_exception_fails_the_run_and_keeps_it(fault, message):
    training = run(expect="failed", env="toy_envs:Faulty", env_kwargs={fault: 50}, hyperparams=SMALL)
    (finding,) = training.status.findings
    assert (finding.code, finding.severity, finding.step) == ("exception", "error", 49)
    assert finding.message.startswith(message)
    assert "toy_envs.py" in finding.detail
    assert finding.detail in training.folder.log.read_text(encoding="utf-8")
    assert PPO.load(training.folder.checkpoints / "49" / "model.zip").num_timesteps == 49
    assert len(training.metrics["episode/reward"]) == 9


def test_what_the_environment_prints_goes_to_the_log(capsys):
    training = run(env="toy_envs:Faulty", steps=32, env_kwargs={"prints": True}, hyperparams=SMALL)
    assert "<b>step 31</b>\n<b>step 32</b>\n" in training.folder.log.read_text()
    assert capsys.readouterr().out == ""


def test_each_viewer_who_comes_to_a_paused_run_gets_one_frame():
    def script(training):
        yield from (Pause(), Subscribe(True))
        yield from training.until(lambda: training.frames)
        yield from (Subscribe(False), Subscribe(True))
        yield from training.until(lambda: len(training.frames) > 1)
        yield Stop()

    assert len(run(script, expect="stopped", env="CartPole-v1").frames) == 2


def test_an_environment_that_cannot_render_gives_traces():
    def script(training):
        yield Subscribe(True)
        yield from training.until_step(20)
        yield from (Pause(), Stop())

    traces = run(script, expect="stopped", env=f"{TROUBLED}:Walk").frames[-1]
    assert isinstance(traces, TraceFrame)
    assert (traces.observations.shape, traces.actions.shape, traces.rewards.shape) == ((19, 2), (19, 1), (19, 1))
    np.testing.assert_allclose(traces.rewards[:, 0], -abs(traces.observations[:, 0]), atol=1e-6)


def test_a_render_that_raises_gives_a_warning_and_traces():
    training = run(lambda _: iter([Subscribe(True)]), env="toy_envs:Faulty", steps=64, hyperparams=SMALL)
    assert [(each.code, each.severity) for each in training.status.findings] == [("render", "warning")]
    assert isinstance(training.frames[-1], TraceFrame)


def test_nothing_is_drawn_while_nobody_watches():
    assert run(env="CartPole-v1", steps=64, hyperparams=SMALL).frames == []


@pytest.mark.parametrize(("pace", "interval"), [(Pace.REAL, 0.02), (Pace.SLOW, 0.08)])
def test_the_pace_is_exact_and_never_catches_up(pace, interval, monkeypatch):
    now = [100.0]
    monkeypatch.setattr(pacing, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    pacer = pacing.Pacer(steps_per_second=50)
    pacer.count_step(pace)
    for _ in range(100):
        now[0] += pacer.wait_time(pace) + 0.003  # each step takes 3 ms
        pacer.count_step(pace)
    assert now[0] == pytest.approx(100.003 + 100 * interval)
    now[0] += 5
    pacer.count_step(pace)
    assert pacer.wait_time(pace) == pytest.approx(interval)
    assert pacer.wait_time(Pace.MAX) == 0


def test_a_tap_between_two_steps_counts_once():
    keyboard = Keyboard()
    keyboard.hold(("Left",))
    keyboard.hold(("Left", "Up"))
    keyboard.hold(("Left",))
    assert keyboard.take_held() == ("Left", "Up")
    assert keyboard.take_held() == ("Left",)
    keyboard.hold(())
    assert keyboard.take_held() == ()


def test_a_command_that_nothing_handles_is_refused_and_training_goes_on():
    class Unknown(commands.Command):
        pass

    def script(training):
        yield from (Request("unknown", Unknown()), Request("known", Resume()))

    training = run(script, env="CartPole-v1", steps=16, n_steps=16, batch_size=16)
    refusals = {reply.request_id: reply.refusal for update in training.updates for reply in update.replies}
    assert refusals == {"unknown": "This run cannot carry out the command Unknown", "known": ""}


def test_the_manual_lists_every_command_of_ctl():
    table = (TESTS.parent / "docs" / "reference.md").read_text(encoding="utf-8").replace("\\|", "|")
    assert [usage for usage in ctl_usages() if f"`{usage}`" not in table] == []
