"""The stage, in this process."""

from queue import SimpleQueue

import av
import numpy as np
import pytest
from PIL import Image
from scripted import run

from sb3_reins.core.config.run_config import parse_config
from sb3_reins.core.envs.frames import ImageFrame, TextFrame, TraceFrame
from sb3_reins.core.errors import BadInput
from sb3_reins.core.playback.messages import PlaybackUpdate, PlayerKind, PlayRequest, RecordVideo
from sb3_reins.core.playback.policy_player import PolicyPlayer
from sb3_reins.core.playback.server import play
from sb3_reins.core.playback.video import VideoWriter
from sb3_reins.core.protocol.commands import HoldKeys, Subscribe


class Audience:
    def __init__(self, config, *orders):
        self.orders = SimpleQueue()
        self.send(*orders)
        self.news = play(config, self.orders)

    def send(self, *orders):
        for order in orders:
            self.orders.put(order)

    def until(self, condition):
        return next(each for each in self.news if isinstance(each, PlaybackUpdate) and condition(each))

    def ending(self):
        return self.until(lambda scene: all(take.is_over for take in scene.player_states))


def test_the_newest_policy_plays_as_it_is_evaluated_and_watching_changes_nothing():
    def watch(training):
        yield Subscribe(False, wants_policy=True)

    settings = {"env": "CartPole-v1", "steps": 128, "n_steps": 64, "normalize": True, "eval.episodes": 1}
    watched = run(watch, eval__every=128, **settings)
    alone = run(**settings)
    assert all(value.equal(alone.weights[key]) for key, value in watched.weights.items())

    newest = [update.policy for update in watched.updates if update.policy][-1]
    audience = Audience(watched.config, PlayRequest((PlayerKind.NEWEST, watched.checkpoints[-1]), 10_000), newest)
    playing, saved = audience.ending().player_states
    assert (playing.policy_step, playing.score, saved.score) == (128, watched.status.best_eval, playing.score)
    assert sum(playing.opinion) == pytest.approx(1)
    np.testing.assert_array_equal(playing.frame.pixels, saved.frame.pixels)


def test_two_players_meet_the_same_luck_and_the_untrained_policy_is_that_of_step_0():
    trained = run(env="toy_envs:GlobalRandomEnv", algo="dqn", steps=8)
    first, second = (
        Audience(trained.config, PlayRequest((PlayerKind.UNTRAINED, trained.checkpoints[0]), 5)).ending().player_states
    )
    assert (first.opinion, first.score) == (second.opinion, second.score)


def test_a_user_plays_turn_by_turn_and_the_film_repeats_their_episode(tmp_path):
    config = parse_config({"env": "FrozenLake-v1", "hyperparams.env_kwargs": {"is_slippery": False}})
    audience = Audience(config, PlayRequest((PlayerKind.USER,), 0))
    assert audience.until(lambda _: True).waits_for_a_key
    audience.send(HoldKeys(("Right",)), HoldKeys(()), HoldKeys(("Down",)))
    (end,) = audience.ending().player_states
    assert end.length == 2  # into the hole

    audience.until(lambda scene: scene.waits_for_a_key and scene.seed == 1)
    audience.send(RecordVideo(tmp_path / "film.gif"))
    assert next(audience.news).frames_per_second == 4
    *_, last = (next(audience.news) for _ in range(3))
    assert (last.seed, next(audience.news).is_over) == (0, True)
    np.testing.assert_array_equal(last.player_states[0].frame.pixels, end.frame.pixels)


def test_films_hold_every_frame_side_by_side(tmp_path):
    for name in ("film.mp4", "film.gif"):
        writer = VideoWriter(tmp_path / name, 20)
        for shade in range(0, 250, 50):
            writer.add([ImageFrame(np.full((241, 301, 3), shade, np.uint8)), TextFrame("#.\n.@")])
        writer.finish()
    with av.open(tmp_path / "film.mp4") as video, Image.open(tmp_path / "film.gif") as gif:
        shades = [frame.to_ndarray(format="rgb24")[9, 9, 0] for frame in video.decode()]
        assert list(map(int, shades)) == pytest.approx([0, 50, 100, 150, 200], abs=3)
        assert (gif.n_frames, gif.info["duration"], gif.width > 301) == (5, 50, True)
    assert len(list(tmp_path.iterdir())) == 2


def test_what_cannot_be_filmed_says_why(tmp_path):
    with pytest.raises(BadInput, match="should end in"):
        VideoWriter(tmp_path / "film.avi", 20)
    with pytest.raises(BadInput, match="draws no picture"):
        VideoWriter(tmp_path / "film.gif", 20).add([TraceFrame(*[np.zeros((1, 1))] * 3)])


def test_a_frame_shrinks_by_averaging_and_only_where_there_is_little_room():
    frame = ImageFrame(np.arange(5 * 4 * 3, dtype=np.uint8).reshape(5, 4, 3))
    assert frame.shrunk_for(4, 4) is frame
    assert frame.shrunk_for(2, 9).pixels[:, :, 0].tolist() == [[7, 13], [31, 37]]


def test_a_policy_whose_evaluations_sample_is_played_so_and_the_same_for_a_seed():
    config = parse_config({"env": "corridor:Corridor", "eval.deterministic": False, "watch.draw": "off"})
    first, again, deterministic = (
        Audience(each, PlayRequest((PlayerKind.UNTRAINED,), 3)).ending().player_states[0].frame.actions.tolist()
        for each in (config, config, config.changed({"eval.deterministic": True}))
    )
    assert first == again != deterministic


def test_sampled_actions_do_not_foresee_the_environments_draws(tmp_path):
    (tmp_path / "coin.py").write_text(
        "import gymnasium as gym\n"
        "class Coin(gym.Env):\n"
        "    observation_space = action_space = gym.spaces.Discrete(2)\n"
        "    def reset(self, seed=None, options=None):\n"
        "        super().reset(seed=seed)\n"
        "        return 0, {}\n"
        "    def step(self, action):\n"
        "        return 0, float(action == (self.np_random.random() > 0.5)), True, False, {}\n"
    )
    player = PolicyPlayer(parse_config({"env": f"{tmp_path}/coin.py:Coin", "eval.deterministic": False}), None)
    right_guesses = 0
    for seed in range(100):
        player.start(seed)
        player.step(None)
        right_guesses += player.state().score
    assert 30 < right_guesses < 70
