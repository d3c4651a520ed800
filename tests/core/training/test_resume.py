import datetime
import json
import math
import subprocess
import sys
import threading

import numpy as np
import pytest
import torch
from scripted import TROUBLED, branch, resume, run, stop_at
from stable_baselines3 import DQN
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from toy_envs import Faulty

from sb3_reins.core.errors import BadInput
from sb3_reins.core.protocol.commands import ChangeSettings, Evaluate, Pause, Resume, SaveCheckpoint, Stop, Subscribe
from sb3_reins.core.runs.checkpoints import find_checkpoint, name_checkpoint
from sb3_reins.core.runs.loading_snippet import loading_snippet
from sb3_reins.core.runs.plot_marks import read_marks
from sb3_reins.core.runs.status import Phase

ON = {"n_steps": 16, "batch_size": 16, "n_epochs": 2, "learning_rate": "lin_1e-3"}
NETWORK = {"policy_kwargs": {"net_arch": [8]}}
OFF = {"learning_starts": 40, "batch_size": 8, "buffer_size": 200, "learning_rate": "lin_1e-3", **NETWORK}
Q = OFF | {"target_update_interval": 30, "exploration_fraction": 0.8}
HER = {"replay_buffer_class": "HerReplayBuffer", "replay_buffer_kwargs": {"n_sampled_goal": 2}}
CASES = {
    "ppo": ("ppo", "CartPole-v1", ON | {"clip_range": "lin_0.2"}),
    "ppo-sde": ("ppo", "Pendulum-v1", ON | {"use_sde": True}),
    "ppo-toy-text": ("ppo", "FrozenLake-v1", ON),
    "ppo-global-random": ("ppo", "toy_envs:GlobalRandomEnv", ON),
    "ppo-own-file": ("ppo", f"{TROUBLED}:NoEarlyReset", ON),
    "a2c": ("a2c", "Acrobot-v1", {"n_steps": 4}),
    "dqn": ("dqn", "CartPole-v1", Q),
    "dqn-warming-up": ("dqn", "MountainCar-v0", Q | {"learning_starts": 200, "n_steps": 3}),
    "sac": ("sac", "Pendulum-v1", OFF),
    "td3": ("td3", "Pendulum-v1", OFF | {"noise_type": "ornstein-uhlenbeck"}),
    "ddpg": ("ddpg", "Pendulum-v1", OFF | {"noise_type": "normal"}),
    "tqc": ("tqc", "Pendulum-v1", OFF),
    "qrdqn": ("qrdqn", "CartPole-v1", Q),
    "trpo": ("trpo", "CartPole-v1", {"n_steps": 16, "batch_size": 16, "n_critic_updates": 2}),
    "crossq": ("crossq", "Pendulum-v1", OFF),
    "ppo_lstm": ("ppo_lstm", "CartPole-v1", ON | {"policy_kwargs": {"lstm_hidden_size": 8}}),
    "ppo_mask": ("ppo_mask", "toy_envs:Masked", ON),
    "her": ("sac", "toy_envs:Reach", OFF | HER),
}


def case(name, **more):
    algo, env, hyperparams = CASES[name]
    return {"algo": algo, "env": env, "steps": 256, "seed": 5, "hyperparams": hyperparams} | more


def assert_same_weights(one, other):
    torch.testing.assert_close(one.weights, other.weights, rtol=0, atol=0)


def curve(training, metric):
    return training.metrics[metric][["step", "value"]].tolist()


def watch_then(script):
    def watched(training):
        yield Subscribe(True)
        yield from script(training)

    return watched


@pytest.mark.parametrize(("n_envs", "normalize"), [(1, False), (4, True)])
@pytest.mark.parametrize("name", CASES)
def test_a_resumed_run_ends_as_one_that_never_stopped(name, n_envs, normalize):
    settings = case(name, n_envs=n_envs, normalize=normalize)
    straight = run(**settings)
    stopped = run(watch_then(stop_at(90)), expect="stopped", **settings)
    assert 90 <= stopped.status.steps < 256
    resumed = resume(stopped)
    assert not resumed.findings
    assert_same_weights(resumed, straight)
    for metric in {"episode/reward", "train/n_updates"} & straight.metrics.keys():
        assert curve(resumed, metric)[-1] == curve(straight, metric)[-1]
    if "episode/reward" in straight.metrics:
        assert curve(resumed, "episode/reward") == curve(straight, "episode/reward")


@pytest.mark.parametrize("name", ["ppo", "dqn", "sac"])
def test_a_checkpoint_or_stop_in_an_evaluation_is_exact_too(name):
    def script(training):
        yield from training.until_phase(Phase.EVALUATING)
        yield from (None, SaveCheckpoint(), None, Stop())

    stopped = run(script, expect="stopped", **case(name, eval__every=100, eval__episodes=1))
    by_hand = next(each for each in stopped.checkpoints if each.kind == "manual")
    assert by_hand.differences == ()
    assert_same_weights(resume(stopped), run(**case(name)))


@pytest.mark.parametrize("step", [128, 192], ids=["in the middle", "at the end"])
def test_an_evaluation_that_a_stop_has_cut_off_is_made_up_for(step):
    def stop_in_the_evaluation(training):
        yield from training.until_step(step)
        yield from training.until_phase(Phase.EVALUATING)
        yield Stop()

    settings = {"env": "CartPole-v1", "steps": 192, "n_steps": 64, "n_epochs": 1, "eval.every": 64}
    stopped = run(stop_in_the_evaluation, expect="stopped", **settings)
    assert step not in stopped.steps_of("eval/mean_reward")
    resumed, whole = (
        each.metrics["eval/mean_reward"][["step", "value"]].tolist() for each in (resume(stopped), run(**settings))
    )
    assert resumed == whole


def test_going_back_doubles_no_step_and_remembers_the_best():
    settings = case("ppo", eval__every=32, eval__episodes=2, checkpoint__every=64, checkpoint__keep=9)
    first = run(**settings)
    again = resume(first, checkpoint="64")
    assert_same_weights(again, first)
    for metric in ("episode/reward", "train/loss", "eval/mean_reward", "rollout/ep_rew_mean"):
        assert curve(again, metric) == curve(first, metric)
    assert np.load(again.folder.evaluations)["timesteps"].tolist() == again.steps_of("eval/mean_reward")
    events = EventAccumulator(str(again.folder.path)).Reload()
    assert [each.step for each in events.Scalars("train/loss")] == again.steps_of("train/loss")
    assert {path.name for path in again.folder.superseded.glob("*/*")} == {"128", "192", "256", "final", "episodes"}

    lower = resume(again, stop_at(0), checkpoint="0", expect="stopped")
    assert lower.status.best_eval == first.status.best_eval == find_checkpoint(lower.folder, "best").score
    assert "eval/mean_reward" not in lower.metrics


def test_a_stop_in_mid_rollout_keeps_the_episode_and_says_what_differs():
    def script(training):
        yield from training.until_step(21)
        yield from (Pause(), Stop())

    resumed = resume(run(script, expect="stopped", **case("ppo-own-file", normalize=True)))
    assert "under way is dropped" in resumed.findings["inexact-resume"].message
    assert resumed.steps_of("episode/length") == [50, 100, 150, 200, 250]
    assert resumed.status.steps == resumed.status.total_steps == 261


class Threaded(Faulty):
    def __init__(self):
        super().__init__()
        self.lock = threading.Lock()


@pytest.mark.parametrize(("env", "reason"), [("LunarLander-v3", "Python cannot copy"), ("Threaded", "cannot pickle")])
def test_an_environment_that_cannot_be_captured_starts_a_new_episode(env, reason, monkeypatch):
    monkeypatch.setattr("toy_envs.Threaded", Threaded, raising=False)
    settings = case("ppo") | {"env": "toy_envs:Threaded" if env == "Threaded" else env}
    stopped = run(stop_at(32), expect="stopped", **settings)
    resumed = resume(stopped, stop_at(0), expect="stopped")
    assert reason in resumed.findings["inexact-resume"].message
    assert resumed.status.steps == 32
    assert_same_weights(resumed, stopped)


DUCK_TYPED = """
from toy_envs import Faulty
class Mine:
    def __init__(self):
        self.inner = Faulty()
        self.observation_space, self.action_space = self.inner.observation_space, self.inner.action_space
    def reset(self, **arguments): return self.inner.reset(**arguments)
    def step(self, action): return self.inner.step(action)
"""


@pytest.mark.parametrize(
    "code", ["from toy_envs import Faulty\nclass Mine(Faulty): pass\n", DUCK_TYPED], ids=["env", "duck"]
)
def test_a_corrected_environment_is_not_overwritten_by_its_old_state(code, tmp_path):
    source = tmp_path / "mine.py"
    source.write_text(code)
    stopped = run(stop_at(32), expect="stopped", **case("ppo") | {"env": str(source)})
    source.write_text(source.read_text() + "# corrected\n")
    assert "its code has changed" in resume(stopped).findings["inexact-resume"].message


def test_a_buffer_that_cannot_be_deleted_does_not_keep_the_others():
    def script(training):
        yield from training.until_step(70)
        (stuck := training.checkpoints[-1].path / "replay_buffer.pkl").unlink()
        stuck.mkdir()  # which not even root can unlink

    training = run(script, **case("dqn", checkpoint__every=64, checkpoint__keep=10))
    buffers = [each.parent for each in training.folder.path.rglob("replay_buffer.pkl") if each.is_file()]
    assert buffers == [training.folder.final]


def test_only_the_newest_buffer_is_kept_and_only_its_filled_part():
    training = run(**case("dqn", buffer_size=1_000_000, checkpoint__every=64, eval__every=64, eval__episodes=1))
    (buffer,) = training.folder.path.rglob("replay_buffer.pkl")
    assert buffer.parent == training.folder.final
    assert buffer.stat().st_size < 30_000
    plain = DQN.load(training.folder.final / "model.zip")
    plain.load_replay_buffer(buffer)
    assert (plain.replay_buffer.size(), plain.replay_buffer.buffer_size) == (256, 1_000_000)
    np.testing.assert_array_equal(plain.replay_buffer.observations, training.model.replay_buffer.observations)


def test_without_its_buffer_a_run_refills_one_before_it_updates():
    def script(training):
        updates = training.model._n_updates
        yield from training.until_phase(Phase.UPDATING)
        assert (training.progress.steps, training.model._n_updates) == (128 + 80, updates)
        assert training.model.replay_buffer.size() == 80

    parent = run(**case("dqn", checkpoint__every=128))
    assert "80 steps refill" in branch(parent, script, checkpoint="128").findings["inexact-resume"].message


@pytest.mark.parametrize("when", ["live", "stopped", "finished"])
def test_extending_never_raises_a_schedule_nor_makes_it_negative(when):
    seen = []

    def observe(training):
        while training.progress.steps < 700:
            model = training.model
            if model._n_updates:
                seen.append((model.policy.optimizer.param_groups[0]["lr"], model.exploration_rate))
            if when == "live" and training.progress.steps == 100:
                yield ChangeSettings({"steps": 700})
            if when == "stopped" and training.config.steps == 256 and training.progress.steps == 100:
                yield Stop()
                return
            if training.progress.steps == training.progress.total_steps:
                return
            yield None

    training = run(observe, expect="stopped" if when == "stopped" else "finished", **case("dqn"))
    training = training if when == "live" else resume(training, observe, steps=700)
    assert training.status.steps == 700
    rates, exploration = np.array(seen).T
    assert np.all(np.diff(rates) <= 1e-12)
    assert np.all(np.diff(exploration) <= 1e-12)
    assert (rates.min(), exploration[-1]) == (pytest.approx(0, abs=2e-5), 0.05)
    assert rates.min() >= 0
    assert (rates[len(rates) // 2] > 0) == (when != "finished") == ("learning-rate-zero" not in training.findings)


def test_a_schedule_that_is_given_again_starts_again():
    extended = resume(run(**case("ppo")), steps=512, learning_rate="lin_1e-3")
    assert dict(curve(extended, "train/learning_rate"))[384] == pytest.approx(5e-4)
    assert extended.findings["learning-rate-zero"].fix == {"hyperparams.clip_range": "lin_0.2"}
    assert not resume(extended, steps=768, learning_rate="lin_1e-3", clip_range="lin_0.2").findings


def test_a_resume_that_fails_to_begin_leaves_the_run_as_it_was():
    first = run(env="CartPole-v1", algo="a2c", steps=60, checkpoint__every=20)
    before = first.checkpoints, first.folder.config.read_text(), first.steps_of("train/value_loss")
    failed = resume(first, checkpoint="20", env="Acrobot-v1", expect="failed")
    assert (failed.status.steps, "observation_space" in failed.findings["bad-input"].message) == (60, True)
    assert (failed.checkpoints, failed.folder.config.read_text(), failed.steps_of("train/value_loss")) == before
    assert resume(first, steps=80).status.steps == 80


def test_checkpoints_of_one_step_with_other_weights_are_all_kept():
    def save_in_mid_update(training):
        yield from training.until_phase(Phase.UPDATING)
        yield from (None, None, Pause(), SaveCheckpoint(), None, SaveCheckpoint(), None, Resume())

    first = run(save_in_mid_update, env="CartPole-v1", steps=128, n_steps=64, checkpoint__every=64, eval__every=64)
    at_64 = [(each.path.name, each.kind, each.is_between_rollouts) for each in first.checkpoints if each.step == 64]
    assert at_64[-2:] == [("64", "manual", False), ("64.1", "periodic", True)]
    best = find_checkpoint(first.folder, "best")
    resume(first, checkpoint="0", seed=5, eval__every=0)
    name_checkpoint(first.folder, best, "keeper")
    assert find_checkpoint(first.folder, "keeper").weights == best.weights


def test_a_run_stopped_in_its_last_update_can_be_finished():
    def stop_in_mid_update(training):
        yield from training.until_phase(Phase.UPDATING)
        yield from (Pause(), Stop())

    stopped = run(stop_in_mid_update, env="CartPole-v1", steps=64, n_steps=64, eval__every=64, expect="stopped")
    finished = resume(stopped)
    assert (finished.status.steps, finished.steps_of("eval/mean_reward")) == (64, [64])


@pytest.mark.parametrize("name", ["ppo-own-file", "td3"])
def test_extending_a_live_run_is_the_same_as_a_larger_budget(name):
    def script(training):
        yield from training.until_step(250)
        yield ChangeSettings({"steps": 400})

    settings = case(name, learning_rate=1e-3)
    assert_same_weights(run(script, **settings), run(**settings | {"steps": 400}))


def test_a_branch_draws_on_its_parent_and_leaves_it_alone():
    parent = run(**case("ppo", checkpoint__every=128))
    files = {path: path.read_bytes() for path in parent.folder.path.rglob("*") if path.is_file()}
    twin = branch(parent, checkpoint="128")
    other = branch(parent, checkpoint="128", gamma=0.5, n_steps=32)
    assert files == {path: path.read_bytes() for path in parent.folder.path.rglob("*") if path.is_file()}
    assert_same_weights(twin, parent)
    assert curve(other, "train/loss")[:8] == curve(parent, "train/loss")[:8]
    assert other.steps_of("train/loss")[8:] == [160, 192, 224, 256]
    assert other.model.rollout_buffer.gamma == 0.5
    assert read_marks(other.folder.marks)[-1].text == "gamma 0.99 to 0.5, n_steps 16 to 32"
    assert json.loads(other.folder.provenance.read_text())["parent"] == str(parent.folder.checkpoints / "128")


@pytest.mark.parametrize("settings", [{"n_envs": 2}, {"seed": 6}, {"env_kwargs": {"sutton_barto_reward": True}}])
def test_a_branch_can_change_its_environments(settings):
    parent = run(stop_at(128), expect="stopped", **case("dqn", normalize=True))
    assert f"{next(iter(settings))} changed" in branch(parent, **settings).findings["inexact-resume"].message


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "give a larger total"),
        ({"steps": 999, "algo": "a2c"}, "saved model depends on it"),
        ({"steps": 999, "policy_kwargs": "dict(net_arch=[4])"}, "saved model depends on it"),
        ({"checkpoint": "bets"}, "has no checkpoint bets"),
    ],
)
def test_what_cannot_be_resumed(settings, message):
    with pytest.raises(BadInput, match=message):
        resume(run(**case("ppo", steps=16)), **settings)


def test_a_named_checkpoint_is_kept_and_found():
    def script(training):
        yield from training.until_step(40)
        name_checkpoint(training.folder, find_checkpoint(training.folder, "32"), "éarly bird")
        yield Evaluate()
        yield from training.until(training.folder.best.exists)
        name_checkpoint(training.folder, find_checkpoint(training.folder, "best"), "first best")

    training = run(script, **case("ppo", checkpoint__every=32, checkpoint__keep=1))
    assert [(each.step, each.name) for each in training.checkpoints if each.kind in ("periodic", "manual")] == [
        (32, "éarly bird"),
        (40, "first best"),
        (256, ""),
    ]
    assert find_checkpoint(training.folder, "éarly bird").step == 32


def test_checkpoints_load_where_reins_cannot_be_imported(tmp_path):
    lines = ["import sys; sys.modules['sb3_reins'] = None"]
    for name in ("ppo-own-file", "dqn", "ppo_lstm"):
        checkpoint = run(**case(name, normalize=True, steps=64)).checkpoints[-1]
        lines += [loading_snippet(checkpoint), "print(model.num_timesteps, round(env.obs_rms.count), len(action))"]
        lines += [f"model.load_replay_buffer({str(checkpoint.path / 'replay_buffer.pkl')!r})"] if name == "dqn" else []
    assert subprocess.check_output([sys.executable, "-c", "\n".join(lines)], text=True) == "64 65 1\n" * 3


def test_dates_and_numeric_keys_survive_a_checkpoint(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from toy_envs import Faulty\n"
        "class Mine(Faulty):\n"
        "    def __init__(self, start, prices):\n"
        "        super().__init__()\n"
        "        self.first = start.year, prices[1], prices[start]\n"
    )
    day = datetime.date(2020, 1, 2)
    moment = datetime.datetime(2020, 1, 2, 3, tzinfo=datetime.timezone(datetime.timedelta(hours=2)))
    arguments = {"start": day, "prices": {1: 2.5, day: 3, 2: [moment, -math.inf, b"\0", {4}]}}
    stopped = run(
        stop_at(32), expect="stopped", **case("ppo", env_kwargs=arguments) | {"env": str(tmp_path / "mine.py")}
    )
    assert stopped.checkpoints[-1].config.env_kwargs == arguments
    assert branch(stopped).config.env_kwargs == arguments
    assert not resume(stopped).findings
