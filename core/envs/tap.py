"""The one wrapper that Reins puts on each environment. It changes nothing that the agent sees."""

import traceback
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from . import state
from .keymap import KeyMap
from .keymap_lookup import keymap_for
from .loading import Env
from .pictures import Frame, Picture, Traces

StepResult = tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]

_DEFAULT_FPS = 20.0
_TRACE_LENGTH = 200
_TRACE_WIDTH = 6


@dataclass(frozen=True)
class Handling:
    """How a person handles this environment."""

    keymap: KeyMap
    steps_per_second: float


@dataclass(frozen=True)
class RenderFailure:
    message: str
    traceback: str


class Tap(gym.Wrapper[Any, Any, Any, Any]):
    """The engine calls its `reins_` methods through `VecEnv.env_method`."""

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self._can_render = "rgb_array" in env.metadata.get("render_modes", ())
        self._tracing = False
        self._trace: deque[tuple[NDArray[np.float64], ...]] = deque(maxlen=_TRACE_LENGTH)

    def step(self, action: Any) -> StepResult:
        result = self.env.step(action)
        if self._tracing:
            self._trace.append((_first_numbers(result[0]), _first_numbers(action), _first_numbers(result[1])))
        return result

    def reins_handling(self) -> Handling:
        return Handling(keymap_for(self.env), float(self.metadata.get("render_fps") or _DEFAULT_FPS))

    def reins_drive(self, action: Any) -> StepResult:
        """A person's step. Some environments make effects, such as exhaust, only while they expect to be drawn."""
        with self._drawing():
            return self.step(action)

    def reins_capture(self) -> bytes | state.NotCapturable:
        """The error is returned, since one raised in a subprocess would end it."""
        try:
            return state.capture(self.env)
        except state.NotCapturable as problem:
            return problem

    def reins_restore(self, data: bytes) -> state.NotCapturable | None:
        try:
            state.restore(self.env, data)
        except state.NotCapturable as problem:
            return problem
        return None

    def reins_picture(self) -> Picture | RenderFailure:
        """Once rendering has failed, this gives traces."""
        if self._can_render:
            try:
                return Frame(self._render())
            except Exception as error:
                self._can_render = False
                return RenderFailure(str(error), traceback.format_exc())
        self._tracing = True
        observations, actions, rewards = zip(*self._trace, strict=True) if self._trace else ((), (), ())
        return Traces(np.array(observations), np.array(actions), np.array(rewards))

    def _render(self) -> NDArray[np.uint8]:
        generator = self.unwrapped.np_random.bit_generator
        before = generator.state
        try:
            with self._drawing():
                image = np.asarray(self.unwrapped.render())
        finally:
            generator.state = before
        if image.ndim != 3 or image.shape[2] not in (1, 3, 4) or not image.size:
            raise ValueError(f"render() should give an RGB image, and gave an array of shape {image.shape}")
        if image.dtype.kind == "f" and image.max() <= 1:
            image = image * 255
        return np.array(image[..., [0, 0, 0]] if image.shape[2] == 1 else image[..., :3], np.uint8, order="C")

    @contextmanager
    def _drawing(self) -> Iterator[None]:
        # Left on, `rgb_array` makes LunarLander train three times slower.
        before = self.unwrapped.render_mode
        if self._can_render:
            self.unwrapped.render_mode = "rgb_array"
        try:
            yield
        finally:
            self.unwrapped.render_mode = before


def _first_numbers(value: Any) -> NDArray[np.float64]:
    parts = list(value.values()) if isinstance(value, dict) else [value]
    # Smallest first: a state vector says more than an image's corner.
    starts = [np.asarray(part).flat[:_TRACE_WIDTH] for part in sorted(parts, key=np.size)]
    return np.concatenate(starts, dtype=np.float64)[:_TRACE_WIDTH]
