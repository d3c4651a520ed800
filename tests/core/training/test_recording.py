"""Each evaluation keeps three episodes, with what plain SB3 says of them, within a bound on disk."""

import errno
import math

import numpy as np
import pytest
import torch
from corridor import Corridor
from scripted import branch, resume, run
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from sb3_reins.core.protocol.commands import ChangeSettings
from sb3_reins.core.runs import recordings
from sb3_reins.core.runs.recordings import find_episode, list_recordings
from sb3_reins.core.training.recording import collector, policy_arrays

SMALL = {"policy_kwargs": {"net_arch": [16]}}
ON = {"n_steps": 32, "batch_size": 32, "n_epochs": 1, **SMALL}
OFF = {"learning_starts": 16, "batch_size": 16, "train_freq": 8, **SMALL}
CORRIDOR = {"env": "corridor:Corridor", "steps": 64, "eval.every": 32, "eval.episodes": 5}
CONTINUOUS = {"env_kwargs": {"is_continuous": True}}


def last_episodes(training):
    recording = list_recordings(training.folder)[-1]
    return [recording.read(each) for each in recording.episodes]


def steps_of(training):
    return [each.step for each in list_recordings(training.folder)]


def test_the_worst_median_and_best_are_kept_as_the_environment_gave_them():
    training = run(**CORRIDOR | {"steps": 256, "eval.every": 128}, **ON, normalize=True, frame_stack=2)
    assert steps_of(training) == [128, 256]
    episodes = last_episodes(training)
    results = np.sort(np.load(training.folder.path / "evaluations.npz")["results"][-1])
    assert [each.info.id for each in episodes] == ["256-worst", "256-median", "256-best"]
    assert [each.info.reward for each in episodes] == pytest.approx(results[[0, 2, 4]], abs=1e-5)
    for episode in episodes:
        env = Corridor()
        first, _ = env.reset(seed=episode.info.seed)
        observations, rewards, _, truncated, infos = zip(*map(env.step, episode.actions), strict=True)
        np.testing.assert_array_equal(episode.observations[""], [first, *observations])
        np.testing.assert_allclose(episode.rewards, rewards, rtol=1e-6)
        assert (episode.info.success, episode.step_infos["side"][0]) == (infos[-1]["is_success"], infos[0]["side"])
        assert episode.context.is_truncated == (truncated[-1] and not episode.info.success)
        assert list(episode.reward_by_term) == ["terms/progress", "terms/time"]
        np.testing.assert_allclose(sum(episode.reward_by_term.values()), rewards, rtol=1e-6)


def test_ppos_values_and_probabilities_are_those_of_plain_sb3_in_the_environments_units():
    training = run(**CORRIDOR, **ON, normalize=True, frame_stack=2)
    episode = last_episodes(training)[0]
    env = VecNormalize.load(training.folder.final / "vecnormalize.pkl", make_vec_env(Corridor, seed=episode.info.seed))
    env.training = False
    scale = math.sqrt(env.ret_rms.var + env.epsilon)
    env = VecFrameStack(env, 2)
    policy = PPO.load(training.folder.final / "model.zip", device="cpu").policy
    observation = env.reset()
    for action, value, output in zip(episode.actions, episode.values, episode.outputs, strict=False):
        seen, _ = policy.obs_to_tensor(observation)
        assert value == pytest.approx(policy.predict_values(seen).item() * scale, abs=1e-4)
        assert output == pytest.approx(policy.get_distribution(seen).distribution.probs[0].tolist(), abs=1e-5)
        observation, *_ = env.step(np.array([action]))


def test_dqns_outputs_are_its_q_values():
    training = run(**CORRIDOR, **OFF, algo="dqn")
    episode = last_episodes(training)[0]
    model = DQN.load(training.folder.final / "model.zip", device="cpu")
    q_values = model.q_net(torch.tensor(episode.observations[""])).detach().numpy()
    np.testing.assert_allclose(episode.outputs, q_values[:-1], atol=1e-5)
    np.testing.assert_allclose(episode.values, q_values.max(1), atol=1e-5)


def test_sacs_value_is_the_mean_of_its_critics_for_the_action_taken():
    training = run(**CORRIDOR, **OFF, **CONTINUOUS, algo="sac")
    episode = last_episodes(training)[0]
    model = SAC.load(training.folder.final / "model.zip", device="cpu")
    critics = model.critic(torch.tensor(episode.observations[""][:-1]), torch.tensor(episode.actions))
    np.testing.assert_allclose(episode.values[:-1], torch.cat(critics, 1).mean(1).detach(), atol=1e-5)


@pytest.mark.parametrize(
    "settings",
    [
        ON | {"eval.deterministic": False, "env": "toy_envs:GlobalRandomEnv"},
        ON | {"env_kwargs": {"observations": "dict"}, "normalize": True},
        ON | {"env_kwargs": {"observations": "image"}, "frame_stack": 2},
        ON | {"use_sde": True, **CONTINUOUS},
        ON | {"algo": "ppo_lstm", "policy_kwargs": {"lstm_hidden_size": 8}},
        ON | {"algo": "ppo_mask", "env": "toy_envs:Masked"},
        {"algo": "a2c", "env": "toy_envs:ActionRewardEnv", "env_kwargs": {"actions": "multidiscrete"}},
        {"algo": "trpo", "n_steps": 32, "batch_size": 32, "env": "Blackjack-v1"},
        OFF | {"algo": "dqn", "eval.deterministic": False},
        OFF | {"algo": "qrdqn"},
        OFF | {"algo": "td3", "env": "toy_envs:Reach", "replay_buffer_class": "HerReplayBuffer"},
        OFF | {"algo": "tqc", **CONTINUOUS},
        OFF | {"algo": "crossq", **CONTINUOUS},
    ],
    ids=lambda settings: settings.get("algo", "ppo"),
)
def test_every_kind_of_model_is_recorded_with_values_and_keeps_its_weights(settings):
    recorded, plain = (run(**CORRIDOR | settings, record__enabled=each) for each in (True, False))
    torch.testing.assert_close(recorded.weights, plain.weights, rtol=0, atol=0)
    np.testing.assert_array_equal(*(each.metrics["eval/mean_reward"]["value"] for each in (recorded, plain)))
    assert (steps_of(plain), "internal-error" in recorded.findings) == ([], False)
    for episode in last_episodes(recorded):
        assert episode.context.why_no_values == ""
        assert np.isfinite(episode.td_errors).all()


def test_nothing_in_a_recording_needs_unpickling():
    training = run(**CORRIDOR, **ON, normalize=True)
    files = list(training.folder.episodes.rglob("*.*"))
    assert {each.suffix for each in files} == {".json", ".npz"}
    for file in filter(lambda each: each.suffix == ".npz", files):
        with np.load(file, allow_pickle=False) as arrays:
            assert all(each.dtype != object for each in arrays.values())


def test_a_single_episode_has_every_rank():
    training = run(**CORRIDOR | {"eval.episodes": 1}, **ON)
    assert [each.info.ranks for each in last_episodes(training)] == [("worst", "median", "best")]
    assert find_episode(training.folder, "64-best").info.id == "64-worst"


def test_recording_is_switched_while_the_run_trains():
    def switch_off(training):
        yield from training.until_step(40)
        yield ChangeSettings({"record.enabled": False})

    assert steps_of(run(switch_off, **CORRIDOR, **ON)) == [32]


def test_the_bounds_on_disk_hold_across_a_resume(monkeypatch):
    monkeypatch.setattr(recordings, "MOST_RECORDINGS", 5)
    first = run(**CORRIDOR | {"steps": 288}, **ON)
    assert steps_of(first) == [32, 96, 160, 224, 288]
    size = sum(each.stat().st_size for each in first.folder.episodes.rglob("*.*"))
    monkeypatch.setattr(recordings, "MOST_BYTES", size * 0.7)
    assert steps_of(resume(first, steps=320)) == [32, 160, 320]


def test_a_long_episode_keeps_its_first_part_and_a_large_policy_is_left_out(monkeypatch):
    monkeypatch.setattr(collector, "MOST_STEPS", 30)
    monkeypatch.setattr(collector, "MOST_OBSERVATION_BYTES", 80)
    monkeypatch.setattr(policy_arrays, "MOST_POLICY_BYTES", 10)
    training = run(**CORRIDOR, **ON, env_kwargs={"length": 50})
    episode = last_episodes(training)[0]
    assert (episode.info.length, len(episode), episode.observation_count) == (50, 30, 10)
    assert np.isfinite(episode.values).tolist() == [True] * 10 + [False] * 21
    assert list_recordings(training.folder)[-1].policy is None


def test_the_worst_and_best_survive_when_the_memory_for_an_evaluation_runs_out(monkeypatch):
    settings = CORRIDOR | ON | {"eval.episodes": 21}
    whole = last_episodes(run(**settings))
    monkeypatch.setattr(collector, "_MOST_BYTES_HELD", 1)
    worst, middle, best = last_episodes(run(**settings))
    assert (worst.info, best.info) == (whole[0].info, whole[2].info)
    assert worst.info.reward <= middle.info.reward <= best.info.reward


def test_a_branch_has_the_earlier_recordings_and_a_resume_sets_the_later_ones_aside():
    first = run(**CORRIDOR | {"steps": 96}, **ON, checkpoint__every=32)
    assert steps_of(branch(first, checkpoint="32", steps=64, eval__every=64)) == [32, 64]
    assert steps_of(resume(first, checkpoint="32", steps=64, eval__every=64)) == [32, 64]
    assert sorted(each.name for each in first.folder.path.glob("superseded/*/episodes/*")) == ["64", "96"]


def test_a_recording_that_does_not_fit_the_disk_is_left_out(monkeypatch):
    def fill_the_disk_for_a_while(training):
        with monkeypatch.context() as patch:
            patch.setattr(recordings, "write_arrays", refuse)
            yield from training.until_step(40)

    def refuse(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    training = run(fill_the_disk_for_a_while, **CORRIDOR, **ON)
    assert [each.name for each in training.folder.episodes.iterdir()] == ["64"]
