"""Make an episode's frames again from its seed and its actions, and check them against its observations."""

import math
from collections.abc import Generator, Iterator
from contextlib import nullcontext
from typing import Any

import numpy as np
from stable_baselines3.common.monitor import Monitor

from ...config.run_config import RunConfig
from ...envs.adapters import in_space
from ...envs.factory import make_wrapped_env
from ...envs.frames import ImageFrame, PackedImage, TextFrame
from ...findings.finding import Finding
from ...runs.episode import RecordedEpisode
from ...training.rng import seed_global_generators
from ...training.vec_env.wrapper import ReinsWrapper
from .messages import Checked, Replay, Replayed

_FRAMES_IN_FIRST_PASS = 40
_MOST_FRAMES = 5000
_MOST_PACKED_BYTES = 150_000_000
_FRAME_SIZE = 640, 480


def new_environment(config: RunConfig) -> ReinsWrapper:
    """Make the environment as an evaluation does, which seeds the global generators first."""
    seed_global_generators(config.eval.seed)
    return ReinsWrapper(make_wrapped_env(config, evaluation=True, monitor=Monitor), config)


def repeat_actions(env: ReinsWrapper, episode: RecordedEpisode, *, with_effects: bool) -> Iterator[tuple[Any, str]]:
    """Take an episode's actions from its seed. Yield the observation at each position, and how it differs, if at all.

    `with_effects` lets the environment make what it only makes to be drawn, such as exhaust.
    """
    assert episode.info.seed is not None
    seed_global_generators(episode.info.seed)
    observation, _ = env.reset(seed=episode.info.seed)
    yield observation, _difference(episode, 0, observation)
    for index, action in enumerate(episode.actions):
        with env.expecting_frames() if with_effects else nullcontext():
            observation, _, terminated, truncated, _ = env.step(in_space(action, env.action_space).copy())
        is_last = index + 1 == len(episode)
        if not is_last and bool(terminated or truncated) != episode.ends[index]:
            yield (
                observation,
                "the recorded episode went on, and the replay has ended"
                if terminated or truncated
                else "the recorded episode began again, and the replay went on",
            )
            return
        if episode.ends[index] and not is_last:
            observation, _ = env.reset()
        yield observation, _difference(episode, index + 1, observation)


def _difference(episode: RecordedEpisode, position: int, observation: Any) -> str:
    for key, rows in episode.observations.items():
        if position >= len(rows):
            return ""
        recorded = rows[position].ravel()
        replayed = np.asarray(observation[key] if key else observation).astype(rows.dtype).ravel()
        name = f"observation/{key}" if key else "observation"
        if replayed.size != recorded.size:
            return f"{name} had {recorded.size:,} numbers, and has {replayed.size:,} in the replay"
        if not np.array_equal(replayed, recorded):
            for index in np.flatnonzero(~np.isclose(replayed, recorded, 1e-5, 1e-6, equal_nan=True)):
                place = np.unravel_index(index, rows.shape[1:]) if rows.ndim > 2 else (index,)
                name += f"/{','.join(map(str, place))}"
                return f"{name} was {recorded[index]:.6g}, and is {replayed[index]:.6g} in the replay"
    return ""


class Replayer:
    """Replay episodes in one environment. Each generator also yields None at each step, where it may be abandoned."""

    def __init__(self, config: RunConfig) -> None:
        self._config = config
        self._env: ReinsWrapper | None = None

    def replay(self, request: Replay) -> Iterator[Replayed | Checked | None]:
        """Check the whole episode while drawing a few frames, and then draw as many more as there is room for."""
        steps = len(request.episode)
        drawn = set(request.known) - {0}  # one frame is always drawn, for its size
        sizes: list[int] = []
        few = math.ceil(steps / _FRAMES_IN_FIRST_PASS)
        with_effects = True
        checked = yield from self._pass(request, few, drawn, sizes, with_effects=True)
        if checked.difference:  # effects, or what an earlier episode has left behind, may be to blame
            self.close()
            with_effects = False
            checked = yield from self._pass(request, few, drawn, sizes, with_effects=False)
        stride = math.ceil(steps * max(1 / _MOST_FRAMES, max(sizes, default=0) / _MOST_PACKED_BYTES))
        if drawn and stride < few:
            yield checked
            # Effects such as exhaust fade as they are drawn, so they have piled up in the first pass's frames.
            drawn -= {position for position in (*range(few, steps, few), steps) if not position % stride}
            again = yield from self._pass(request, stride, drawn, sizes, with_effects=with_effects)
            checked = min(checked, again, key=lambda each: each.matching)
        yield Checked(request.key, checked.matching, checked.difference, "" if drawn else checked.why_no_picture, True)

    def close(self) -> None:
        env = self._env
        self._env = None
        if env:
            env.close()

    def _pass(
        self, request: Replay, stride: int, drawn: set[int], sizes: list[int], *, with_effects: bool
    ) -> Generator[Replayed | None, None, Checked]:
        env = self._env = self._env or new_environment(self._config)
        last = len(request.episode)
        problem = "The environment draws no picture."
        for position, (_, difference) in enumerate(repeat_actions(env, request.episode, with_effects=with_effects)):
            if difference:
                return Checked(request.key, position, difference, "", False)
            is_wanted = position not in drawn and (position == last or not position % stride)
            frame = env.frame() if is_wanted else None
            if isinstance(frame, Finding):
                problem = f"The environment could not be drawn: {frame.detail.strip().splitlines()[-1]}"
            if isinstance(frame, ImageFrame):
                packed = PackedImage.of(frame.shrunk_for(*_FRAME_SIZE))
                sizes.append(len(packed.data))
            if isinstance(frame, ImageFrame | TextFrame):
                drawn.add(position)
                yield Replayed(request.key, position, frame if isinstance(frame, TextFrame) else packed)
            else:
                yield None
        return Checked(request.key, last + 1, "", problem, False)
