"""A user's actions are real data: the buffers are compared with the environment's own ledger."""

import copy
from dataclasses import replace

import numpy as np
import pytest
from scripted import TROUBLED, run
from stable_baselines3.common.buffers import RolloutBuffer
from toy_envs import RecordingEnv

from sb3_reins.core.envs.keymaps.defaults import keymap_for
from sb3_reins.core.protocol.commands import (
    Evaluate,
    HandBack,
    HoldKeys,
    Pause,
    Resume,
    SaveCheckpoint,
    SetPace,
    SingleStep,
    Stop,
    Subscribe,
    TakeOver,
)
from sb3_reins.core.runs.plot_marks import read_marks
from sb3_reins.core.runs.status import Pace, Phase

LEDGER = "toy_envs:RecordingEnv"
SMALL_PPO = {"n_steps": 16, "batch_size": 16, "n_epochs": 2}
SMALL_BUFFER = {"learning_starts": 20, "batch_size": 8, "buffer_size": 2000}
KEYS = {"discrete": (("Up",), [2]), "box": (("Left", "Up"), [-2, 10])}


@pytest.fixture(autouse=True)
def empty_ledger():
    RecordingEnv.instances.clear()


def training_envs(n_envs):
    return RecordingEnv.instances[:n_envs]


def drive(training, keys, steps):
    """Drive an exact number of steps, as single steps of a paused takeover."""
    target = training.progress.person_steps + steps
    yield from (without_a_ramp(training), Pause(), HoldKeys(keys), *[SingleStep()] * steps)
    yield from training.until(lambda: training.progress.person_steps == target)
    yield from (HoldKeys(()), HandBack(), Resume(), None)


def drive_everywhere(keys):
    """Take over in mid-episode, to an episode's very end, across episodes, mid-update and mid-evaluation."""

    def script(training):
        yield from training.until_step(3 * training.config.n_envs)
        yield from drive(training, keys, 2)
        yield from training.until(lambda: RecordingEnv.instances[0].age == 7)
        yield from drive(training, keys, 2)
        yield from training.until(lambda: RecordingEnv.instances[0].age == 8)
        yield from training.until(lambda: RecordingEnv.instances[0].age == 0)
        yield from drive(training, keys, 21)
        yield from training.until_phase(Phase.UPDATING)
        yield from drive(training, keys, 5)
        yield from training.until_phase(Phase.COLLECTING)
        yield Evaluate()
        yield from training.until_phase(Phase.EVALUATING)
        yield from drive(training, keys, 3)

    return script


USER_STEPS = 33


def identity(observation):
    """Return the instance and count that a stored observation of RecordingEnv spells."""
    if isinstance(observation, dict):
        assert identity(observation["camera"]) == identity(observation["state"])
        return identity(observation["state"])
    if observation.ndim == 3:
        number, high, low = observation[:, 0, 1].tolist()
        return number, high * 256 + low
    return tuple(np.round(observation).astype(int).tolist())


def at(arrays, *index):
    return {key: part[index] for key, part in arrays.items()} if isinstance(arrays, dict) else arrays[index]


def saved_stretches(training):
    return [dict(np.load(path)) for path in sorted(training.folder.takeovers.glob("*.npz"), key=lambda p: int(p.stem))]


def driven_states(training):
    return {identity(each) for stretch in saved_stretches(training) for each in stretch["observations"]}


@pytest.mark.parametrize(
    ("algo", "actions", "observations", "n_envs", "normalize"),
    [
        *[
            (algo, actions, "vector", n_envs, normalize)
            for algo, actions in [("dqn", "discrete"), ("sac", "box")]
            for n_envs in (1, 4)
            for normalize in (False, True)
        ],
        ("td3", "box", "vector", 4, False),
        ("dqn", "discrete", "image", 4, True),
        ("dqn", "discrete", "dict", 4, True),
    ],
)
def test_replay_buffer_agrees_with_the_environment(algo, actions, observations, n_envs, normalize):
    keys, pressed = KEYS[actions]
    training = run(
        drive_everywhere(keys),
        env=LEDGER,
        algo=algo,
        steps=200,
        eval__episodes=1,
        hyperparams=SMALL_BUFFER | {"n_envs": n_envs, "policy_kwargs": {"net_arch": [8]}},
        normalize={"clip_obs": 1e9} if normalize else False,
        env_kwargs={"actions": actions, "observations": observations},
    )
    envs = training_envs(n_envs)
    buffer = training.model.replay_buffer
    policy = training.model.policy
    ledger = {step["from"]: step for env in envs for step in env.steps}
    stored = []
    for row, column in np.ndindex(buffer.pos, n_envs):
        number, count = identity(at(buffer.observations, row, column))
        step = ledger[number, count]
        action = buffer.actions[row, column]
        stored.append((number, count))
        assert identity(at(buffer.next_observations, row, column)) == (number, count + 1)
        executed = policy.unscale_action(action) if actions == "box" else action
        np.testing.assert_allclose(executed, step["action"], atol=1e-5)
        assert buffer.rewards[row, column] == step["reward"]
        assert buffer.dones[row, column] == (step["terminated"] or step["truncated"])
        assert buffer.timeouts[row, column] == step["truncated"]
    assert set(stored) == set(ledger)
    assert len(stored) - len(ledger) <= (n_envs - 1) * len(saved_stretches(training))
    assert training.status.steps == len(ledger) == training.status.total_steps
    assert [len(envs[0].steps) - len(other.steps) for other in envs[1:]] == [USER_STEPS] * (n_envs - 1)
    assert sum(step["action"] == pressed for step in envs[0].steps) >= USER_STEPS
    assert not any(env.early_resets for env in envs)


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("n_envs", [1, 4])
@pytest.mark.parametrize("algo", ["ppo", "a2c"])
def test_rollout_buffer_holds_the_agents_steps_alone(algo, n_envs, normalize, monkeypatch):
    rows = []
    add = RolloutBuffer.add

    def watch_add(buffer, *arguments):
        rows.append(copy.deepcopy(arguments))
        add(buffer, *arguments)

    def script(training):
        # Fixed statistics let the test undo the normalisation.
        if normalizer := training.model.get_vec_normalize_env():
            normalizer.training = False
            normalizer.obs_rms.mean[:] = 3
            normalizer.obs_rms.var[:] = 100
            training.model._last_obs[:] = normalizer.normalize_obs(normalizer.old_obs)
        yield from drive_everywhere(("Up",))(training)

    monkeypatch.setattr(RolloutBuffer, "add", watch_add)
    training = run(
        script,
        env=LEDGER,
        algo=algo,
        steps=250,
        eval__episodes=1,
        hyperparams=(SMALL_PPO if algo == "ppo" else {"n_steps": 16}) | {"n_envs": n_envs},
        normalize={"clip_obs": 1e9, "norm_reward": False} if normalize else False,
    )
    driven = driven_states(training)
    cuts = 0
    assert len(driven) == USER_STEPS
    for column, env in enumerate(training_envs(n_envs)):
        agent_steps = [step for step in env.steps if step["from"] not in driven]
        assert len(agent_steps) == len(rows)
        previous = None
        for row, (step, (observations, actions, rewards, starts, *_)) in enumerate(zip(agent_steps, rows, strict=True)):
            number, count = step["from"]
            assert identity(observations[column] * 10 + 3 if normalize else observations[column]) == (number, count)
            assert actions[column].tolist() == step["action"]
            assert starts[column] == (previous != count - 1)
            # A cut is a time limit: SB3 adds the value of the next state. At a rollout's end it does so itself.
            is_cut = (number, count + 1) in driven and not (step["terminated"] or step["truncated"])
            cuts += is_cut
            if not (is_cut and row % 16 == 15):
                assert (rewards[column] != step["reward"]) == (is_cut or step["truncated"])
            previous = count
        assert not env.early_resets
    assert cuts >= 3
    assert training.status.steps == len(rows) * n_envs + USER_STEPS == training.status.total_steps


def test_n_step_returns_never_run_across_a_takeover():
    training = run(
        drive_everywhere(("Up",)),
        env=LEDGER,
        algo="dqn",
        steps=200,
        eval__episodes=1,
        hyperparams=SMALL_BUFFER | {"n_envs": 4, "n_steps": 3, "gamma": 1},
    )
    samples = training.model.replay_buffer.sample(5000)
    for start, end, reward in zip(samples.observations, samples.next_observations, samples.rewards, strict=True):
        (number, first) = identity(start.numpy())
        (same_number, last) = identity(end.numpy())
        assert number == same_number
        assert reward.item() == pytest.approx(sum(1 + count / 1024 for count in range(first, last)))


def test_a_memory_saving_buffer_never_uses_a_wrong_next_observation():
    saving = {"optimize_memory_usage": True, "replay_buffer_kwargs": {"handle_timeout_termination": False}}
    settings = SMALL_BUFFER | saving | {"n_envs": 4}
    training = run(drive_everywhere(("Up",)), env=LEDGER, algo="dqn", steps=200, eval__episodes=1, hyperparams=settings)
    samples = training.model.replay_buffer.sample(5000)
    moved = (samples.next_observations - samples.observations)[samples.dones[:, 0] == 0]
    assert moved.unique(dim=0).tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("actions", "keys", "expected", "idle"),
    [
        ("discrete", ("Right",), [1], [0]),
        ("multidiscrete", ("Right", "Up"), [2, 1], [0, 0]),
        ("multibinary", ("Left", "Up"), [1, 0, 1], [0, 0, 0]),
        ("box", ("Right", "Up"), [2, 10], [0, 0]),
    ],
)
def test_held_keys_drive_every_kind_of_action(actions, keys, expected, idle):
    def script(training):
        yield from (without_a_ramp(training), HoldKeys(keys))
        yield from training.until(lambda: training.progress.person_steps == 4)
        yield HoldKeys(())
        yield from training.until(lambda: training.progress.person_steps == 7)
        yield HandBack()

    training = run(script, env=LEDGER, steps=32, hyperparams=SMALL_PPO, env_kwargs={"actions": actions})
    executed = [step["action"] for step in training_envs(1)[0].steps]
    assert executed[:4] == [expected] * 4
    assert executed[5:7] == [idle] * 2
    (stretch,) = saved_stretches(training)
    assert stretch["actions"].reshape(7, -1).tolist() == executed[:7]
    assert stretch["steps"].tolist() == list(range(1, 8))


def test_touched_episodes_stay_out_of_the_agents_means():
    def script(training):
        yield from training.until_step(13)  # episodes are 9 steps long
        yield from drive(training, ("Up",), 16)

    training = run(script, env=LEDGER, steps=60, hyperparams=SMALL_PPO)
    assert training.steps_of("takeover/reward") == [18, 27, 36]
    assert training.steps_of("episode/reward") == [9, 45, 54, 63]
    own = training.metrics["episode/reward"]["value"]
    assert training.metrics["rollout/ep_rew_mean"]["value"][-1] == pytest.approx(own.mean())
    assert training.status.recent_reward == pytest.approx(own.mean())
    assert list(training.model.ep_success_buffer) == [False, False, True, False]
    marks = [(mark.kind, mark.step) for mark in read_marks(training.folder.marks)]
    assert marks == [("takeover", 13), ("handback", 29)]


def test_a_turn_based_environment_waits_for_each_key():
    def script(training):
        yield from (TakeOver(countdown=0), *[None] * 50)
        assert training.progress.person_steps == 0
        yield from (HoldKeys(("Right",)), *[None] * 50)
        assert training.progress.person_steps == 1
        yield from (HoldKeys(()), HoldKeys(("Right",)), HoldKeys(()), HoldKeys(("Down",)), HoldKeys(()), *[None] * 50)
        yield Stop()

    training = run(script, expect="stopped", env="FrozenLake-v1", algo="dqn", env_kwargs={"is_slippery": False})
    assert saved_stretches(training)[0]["next_observations"].tolist() == [1, 2, 6]
    assert training.model.replay_buffer.next_observations[:3].ravel().tolist() == [1, 2, 6]


def test_nothing_moves_during_the_countdown_and_the_pace_comes_back():
    def script(training):
        yield from training.until_step(5)
        yield from (TakeOver(countdown=60), HoldKeys(("Up",)), *[None] * 50)
        progress = training.progress
        assert (progress.steps, progress.pace, progress.person_driving) == (5, Pace.REAL, True)
        assert 0 < progress.countdown <= 60
        yield SetPace(Pace.SLOW)
        assert progress.pace is Pace.SLOW
        yield HandBack()
        assert progress.pace is Pace.MAX

    assert run(script, env=LEDGER, steps=32, hyperparams=SMALL_PPO).status.person_steps == 0


def test_no_update_or_evaluation_runs_under_the_users_hands():
    def script(training):
        yield from training.until_step(40)
        yield from (Evaluate(), TakeOver(countdown=0), None)
        updates = training.model._n_updates
        yield from training.until_step(140)
        assert training.model._n_updates == updates
        assert not training.folder.evaluations.exists()
        yield HandBack()

    training = run(script, env=LEDGER, algo="dqn", steps=160, eval__episodes=1, hyperparams=SMALL_BUFFER)
    assert training.steps_of("eval/mean_reward") == [140]


@pytest.mark.parametrize("algo", ["ppo", "dqn"])
def test_the_budget_ends_a_takeover(algo):
    settings = SMALL_PPO if algo == "ppo" else SMALL_BUFFER
    training = run(lambda _: iter([TakeOver(countdown=0)]), env=LEDGER, algo=algo, steps=32, hyperparams=settings)
    assert training.status.steps == training.status.person_steps == training.status.total_steps == 32


def test_the_users_steps_are_saved_when_the_environment_raises():
    script = lambda _: iter([TakeOver(countdown=0)])  # noqa: E731
    training = run(script, expect="failed", env="toy_envs:Faulty", env_kwargs={"raises_at": 4})
    assert saved_stretches(training)[0]["steps"].tolist() == [1, 2, 3]


@pytest.mark.parametrize("n_envs", [1, 4])
@pytest.mark.parametrize("algo", ["ppo", "sac"])
def test_no_episode_is_reset_early(algo, n_envs):
    def script(training):
        yield Subscribe(True)
        for steps in (7, 60):
            yield from training.until_step(training.progress.steps + 20)
            yield from (Pause(), SaveCheckpoint(), Evaluate())
            yield from training.until_phase(Phase.PAUSED)
            yield from drive(training, ("Left",), steps)

    small = SMALL_PPO if algo == "ppo" else SMALL_BUFFER | {"policy_kwargs": {"net_arch": [8]}}
    env = f"{TROUBLED}:NoEarlyReset"
    training = run(script, env=env, algo=algo, steps=350, n_envs=n_envs, eval__every=100, hyperparams=small)
    for metric in ("episode/length", "takeover/length", "eval/mean_ep_length"):
        assert set(training.metrics[metric]["value"]) == {50}


def without_a_ramp(training):
    return TakeOver(countdown=0, keymap=replace(keymap_for(training.model.env.unwrapped.envs[0]), ramp=0))


def test_a_continuous_action_ramps_by_default():
    def script(training):
        yield from (TakeOver(countdown=0), Pause(), HoldKeys(("Left",)), *[SingleStep()] * 7)
        yield from training.until(lambda: training.progress.person_steps == 7)
        yield from (HandBack(), Resume())

    (stretch,) = saved_stretches(run(script, env="Pendulum-v1", steps=32, hyperparams=SMALL_PPO))
    assert stretch["actions"].ravel() == pytest.approx([1 / 3, 2 / 3, 1, 4 / 3, 5 / 3, 2, 2])  # 0.2 s, at 30 a second
