"""Recorded episodes are replayed and checked, kept policies play any seed, and a correction starts at any step."""

import itertools
from queue import SimpleQueue

import numpy as np
import pytest
import torch
from corridor import picture_of
from scripted import resume, run

from sb3_reins.core.errors import BadInput
from sb3_reins.core.playback.correcting_player import CorrectingPlayer
from sb3_reins.core.playback.episodes.messages import Checked, Failed, MapRequest, Play, Replay, Replayed, Wanted
from sb3_reins.core.playback.episodes.policies import Policies
from sb3_reins.core.playback.episodes.replay import Replayer
from sb3_reins.core.playback.episodes.server import EpisodeServer
from sb3_reins.core.playback.messages import CorrectionStart
from sb3_reins.core.remote.files import export_episodes
from sb3_reins.core.runs.demonstrations import add_demonstration, list_demonstrations
from sb3_reins.core.runs.recordings import list_recordings

SMALL = {"policy_kwargs": {"net_arch": [16]}}
ON = {"n_steps": 32, "batch_size": 32, "n_epochs": 1, **SMALL}
OFF = {"learning_starts": 16, "batch_size": 16, "train_freq": 8, **SMALL}
CORRIDOR = {"env": "corridor:Corridor", "steps": 64, "eval.every": 32, "eval.episodes": 3}
ATARI = {"env": "corridor:WithLives", "env_wrapper": "corridor.like_atari"}


def recorded(training, index=-1):
    recording = list_recordings(training.folder)[index]
    return recording, recording.read(recording.episodes[0])


def replay(training):
    """Return the newest worst episode, its frames by position, and the final check."""
    episode = recorded(training)[1]
    answers = list(Replayer(training.config).replay(Replay(1, episode, frozenset())))
    frames = {each.position: each.frame for each in answers if isinstance(each, Replayed)}
    return episode, frames, answers[-1]


def test_a_replay_draws_every_step_of_the_recorded_episode():
    episode, frames, checked = replay(run(**CORRIDOR, **ON, normalize=True, env_kwargs={"length": 100}))
    assert checked == Checked(1, 101, "", "", True)
    for position, (place, _) in enumerate(episode.observations[""]):
        np.testing.assert_array_equal(frames[position].unpacked().pixels, picture_of(place))


@pytest.mark.parametrize(
    "settings",
    [
        {"env": "toy_envs:GlobalRandomEnv", "eval.episodes": 1},
        {"env": "LunarLander-v3", "eval.episodes": 1, "eval.max_steps": 30},
        ATARI,
        {"env": "FrozenLake-v1", "eval.episodes": 25, "eval.deterministic": False},
        {"env_kwargs": {"observations": "dict", "is_continuous": True}, "repair.rescale_actions": True},
    ],
    ids=["global generators", "exhaust", "lives", "many episodes", "dict"],
)
def test_episodes_of_other_kinds_repeat(settings):
    episode, frames, checked = replay(run(**CORRIDOR | ON | settings))
    assert (checked.difference, checked.matching, len(frames)) == ("", len(episode) + 1, len(episode) + 1)


def test_a_replay_that_differs_says_where_with_the_numbers_and_draws_no_further():
    episode, frames, checked = replay(run(**CORRIDOR, **ON, env_kwargs={"drifts_at": 2}))
    assert (checked.matching, sorted(frames)) == (2, [0, 1])
    assert checked.difference.startswith(f"observation/0 was {episode.observations[''][2, 0]:.6g}, and is ")


def test_an_environment_that_cannot_be_drawn_is_still_checked():
    _, frames, checked = replay(run(**CORRIDOR | ON | {"env": "toy_envs:Faulty"}))
    assert (frames, checked.matching) == ({}, 6)
    assert "no camera" in checked.why_no_picture


@pytest.mark.parametrize(
    "settings",
    [
        ON | {"normalize": True, "frame_stack": 2},
        ON | {"algo": "ppo_lstm", "policy_kwargs": {"lstm_hidden_size": 8}},
        OFF | {"algo": "dqn"},
        OFF | {"algo": "sac", "normalize": True, "env_kwargs": {"observations": "dict", "is_continuous": True}},
    ],
    ids=lambda settings: settings.get("algo", "ppo"),
)
def test_a_kept_policy_and_a_checkpoint_play_a_seed_as_the_evaluation_did(settings):
    training = run(**CORRIDOR | settings)
    policies = Policies(training.config, None)
    early, late = recorded(training, 0), recorded(training)
    final = next(each for each in training.checkpoints if each.path == training.folder.final)
    for policy, episode in (late, early, (final, late[1])):
        played = policies.play(Play(0, policy, episode.info.seed), lambda: None)
        np.testing.assert_allclose(played.actions, episode.actions, atol=1e-5)
        np.testing.assert_allclose(played.values, episode.values, atol=1e-4)
        assert list(played.reward_by_term) == list(episode.reward_by_term)


def map_request(recording):
    return MapRequest(9, recording, {"": np.float32([0, 0])}, (("", 0), ("", 1)), ((-3, 3), (0, 12)))


def test_a_map_has_the_policys_value_and_action_in_each_cell():
    training = run(**CORRIDOR, **ON)
    found = Policies(training.config, None).value_map(map_request(recorded(training)[0]))
    (left, right), (low, high) = found.ranges
    rows, columns = found.values.shape
    cell = np.float32([left + (right - left) * 5.5 / columns, low + (high - low) * 30.5 / rows])
    value = training.model.policy.predict_values(torch.tensor(cell[None])).item()
    assert found.values[30, 5] == pytest.approx(value, abs=1e-4)
    assert found.actions[30, 5] == training.model.predict(cell, deterministic=True)[0]


def test_the_server_answers_only_the_newest_requests_and_outlasts_one_that_fails():
    training = run(**CORRIDOR, **ON, frame_stack=2)
    recording, episode = recorded(training)
    messages = SimpleQueue()
    server = EpisodeServer(training.config, messages, None)
    messages.put(Wanted((Play(1, recording, 0),)))
    messages.put(map_request(recording))
    messages.put(Wanted((Replay(2, episode, frozenset()), Play(3, recording, 5))))
    refusal, played = server.answer_next()
    assert (type(refusal), "earlier steps" in refusal.problem) == (Failed, True)
    assert (played.key, played.episode.info.seed) == (3, 5)
    assert list(server.answer_next())[-1] == Checked(2, len(episode) + 1, "", "", True)


def test_a_replay_that_is_asked_for_while_its_episode_is_played_again_is_not_lost():
    class Arriving(SimpleQueue):
        def get(self, block):
            if self.empty() and late and next(polls) == 3:
                return late.pop()
            return super().get(block)

    training = run(**CORRIDOR, **ON)
    recording, episode = recorded(training)
    polls = itertools.count()
    late = [Wanted((Replay(1, episode, frozenset()),))]
    messages = Arriving()
    messages.put(Wanted((Play(1, recording, episode.info.seed),)))
    server = EpisodeServer(training.config, messages, None)
    assert list(server.answer_next()) == []
    assert list(server.answer_next())[-1].is_last


def correct(training, position, action):
    episode = recorded(training)[1]
    player = CorrectingPlayer(training.config, CorrectionStart(episode, position))
    player.start(episode.info.seed)
    while not player.is_over:
        player.step(action)
    return episode, player.demonstration()


def test_a_correction_goes_on_from_the_recorded_step_and_scores_the_whole_episode():
    episode, arrays = correct(run(**CORRIDOR, **ON, normalize=True), 2, 1)
    np.testing.assert_array_equal(arrays["observations"][0], episode.observations[""][2])
    assert (set(arrays["actions"]), arrays["corrected_seed"]) == ({1}, episode.info.seed)
    assert arrays["episode_reward"] == pytest.approx(episode.rewards[:2].sum() + sum(arrays["rewards"]))


def test_a_correction_is_scored_below_the_wrappers_as_the_agent_is():
    training = run(
        **CORRIDOR | ON | {"env": "CartPole-v1"}, env_wrapper={"gymnasium.wrappers.ClipReward": {"max_reward": 0.5}}
    )
    _, arrays = correct(training, 2, 1)
    assert (set(arrays["rewards"]), arrays["episode_reward"]) == ({0.5}, 2 + len(arrays["rewards"]))


@pytest.mark.parametrize(("eval_kwargs", "is_stored"), [({}, True), ({"length": 30}, False)])
def test_only_a_correction_in_the_training_environment_enters_the_replay_buffer(eval_kwargs, is_stored):
    first = run(**CORRIDOR, **OFF, algo="dqn", eval__env_kwargs=eval_kwargs)
    _, arrays = correct(first, 0, 0)
    add_demonstration(first.folder, 64, arrays)
    assert resume(first, steps=96).model.replay_buffer.size() == 96 + is_stored * len(arrays["rewards"])


def test_a_seed_stays_taught_through_an_export_and_with_teaching_off(tmp_path):
    first = run(**CORRIDOR, **ON)
    episode, arrays = correct(first, 0, 0)
    add_demonstration(first.folder, 64, arrays)
    add_demonstration(first.folder, 65, {key: each for key, each in arrays.items() if key != "corrected_seed"})
    export_episodes(first.folder, tmp_path / "mine.npz")
    second = run(**CORRIDOR, **ON, teach__episodes=str(tmp_path / "mine.npz"), teach__enabled=False)
    assert [each.corrected_seed for each in list_demonstrations(second.folder)] == [episode.info.seed, None]
    assert "taught on 1 of its seeds" in second.folder.log.read_text()


def test_a_correction_cannot_start_where_the_episode_does_not_repeat():
    with pytest.raises(BadInput, match="does not repeat up to there: observation/0 was"):
        correct(run(**CORRIDOR, **ON, env_kwargs={"drifts_at": 1}), 2, 1)


@pytest.mark.parametrize(
    ("settings", "strength"), [(ON | {"frame_stack": 2}, 1), (OFF | {"algo": "dqn"}, 0.05)], ids=["ppo", "dqn"]
)
def test_a_resumed_run_learns_a_correction_for_a_while_and_says_that_its_seed_is_taught(settings, strength):
    first = run(**CORRIDOR | settings, env_kwargs={"length": 100}, learning_rate=1e-9)
    other_way = 1 - int(np.median(recorded(first)[1].actions))
    episode, arrays = correct(first, 0, other_way)
    add_demonstration(first.folder, 64, arrays)
    later = resume(first, steps=640)
    again = Policies(later.config, None).play(Play(0, recorded(later)[0], episode.info.seed), lambda: None)
    lead_before, lead_after = (
        (each.outputs[0, other_way] - each.outputs[0, 1 - other_way]) for each in (episode, again)
    )
    assert lead_after > lead_before
    assert strength < 1 or np.mean(again.actions == other_way) > 0.9
    strengths = later.metrics["teach/help"]["value"]
    assert (strengths[0], strengths[-1], later.status.person_steps) == (strength, 0, 0)
    assert "taught on 1 of its seeds" in later.folder.log.read_text()
