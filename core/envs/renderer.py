"""Gets a picture out of an environment, in the first of several ways that works."""

import inspect
import io
import os
import random
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from functools import partial
from typing import Any

import numpy as np

from ..config.references import NO_RENDERING
from .frames import ImageFrame, TextFrame
from .importing import import_named
from .legacy_gym.wrapper import innermost
from .wrappers import Env

# A `render` that uses one of these may open a window or wait, so it is called only if it offers `rgb_array`.
_INTERACTIVE = re.compile(r"\b(show|pause|imshow|waitKey|sleep|input|mainloop|system|Viewer|launch_passive)\(")
_ANSI_CODE = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
_LONGEST_TEXT = 20_000


class Renderer:
    """`draw` names a function of the user's, which gets the environment."""

    def __init__(self, env: Env, draw: str | None) -> None:
        self._env = innermost(env)
        self._draw = draw
        self._ways: list[Callable[[], Any]] | None = None

    def frame(self) -> ImageFrame | TextFrame | None:
        """None once no way is left. One that fails is never tried again, and raises if no other can take over."""
        if self._ways is None:
            self._ways = list(self._find_ways())
        failure = None
        while self._ways:
            try:
                with self._randomness_kept():
                    if frame := _as_frame(self._ways[0]()):
                        return frame
            except NotImplementedError:
                pass
            except (Exception, SystemExit) as error:
                failure = failure or error
                if self._ways[0] == self._by_own_function:
                    self._ways.pop(0)
                    raise
            self._ways.pop(0)
        if failure:
            raise failure
        return None

    @contextmanager
    def expecting_frames(self) -> Iterator[None]:
        """Some environments make effects, such as exhaust, only while they expect to be drawn."""
        is_declared = "rgb_array" in self._declared_modes() and not getattr(self._env, "render_mode", None)
        with self._in_mode("rgb_array" if is_declared else getattr(self._env, "render_mode", None)):
            yield

    def _find_ways(self) -> Iterator[Callable[[], Any]]:
        if self._draw == NO_RENDERING:
            return
        if self._draw:
            yield self._by_own_function
        render = getattr(type(self._env), "render", None)
        if render is None or render.__module__.partition(".")[0] == "gym" or render.__module__ == "gymnasium.core":
            return
        source = _source(render)
        modes = self._declared_modes()
        whole = _source(type(self._env)) or source
        if getattr(self._env, "render_mode", None) == "human" and "pygame" in sys.modules:
            yield self._surface  # it has drawn itself already
        if "rgb_array" in modes or "rgb_array" in whole:
            yield partial(self._render, "rgb_array")
        if "pygame" in whole or any("pygame" in _source(type(each)) for each in _own_parts(self._env)):
            yield self._by_pygame
        elif source and not _INTERACTIVE.search(source):
            yield partial(self._by_printing, "ansi" if "ansi" in modes or "ansi" in source else "human")

    def _declared_modes(self) -> list[str]:
        metadata = getattr(self._env, "metadata", None) or {}
        return [*metadata.get("render_modes", ()), *metadata.get("render.modes", ())]

    def _by_own_function(self) -> Any:
        assert self._draw is not None
        result = import_named("watch.draw", self._draw)(self._env)
        if result is None:
            raise ValueError(f"{self._draw} should return an image, a figure or text, and returned None")
        return result

    def _render(self, mode: str) -> Any:
        with self._in_mode(mode):
            takes_mode = "mode" in inspect.signature(self._env.render).parameters
            return self._env.render(mode=mode) if takes_mode else self._env.render()

    def _by_pygame(self) -> Any:
        """Under a script, which has a real display, `render` would open a window unless there is one already."""
        pygame = sys.modules.get("pygame")
        has_window = pygame and pygame.display.get_init() and pygame.display.get_surface()
        drawn = self._render("human") if has_window or os.environ.get("SDL_VIDEODRIVER") == "dummy" else None
        return self._surface() if drawn is None else drawn

    def _surface(self) -> Any:
        pygame = sys.modules.get("pygame")
        if pygame is None:
            return None
        held = [value for value in vars(self._env).values() if isinstance(value, pygame.Surface)]
        largest = max(held, key=lambda each: each.get_width() * each.get_height(), default=None)
        return (pygame.display.get_init() and pygame.display.get_surface()) or largest

    def _by_printing(self, mode: str) -> Any:
        with redirect_stdout(io.StringIO()) as printed:
            drawn = self._render(mode)
        return (printed.getvalue() or None) if drawn is None else drawn

    @contextmanager
    def _in_mode(self, mode: str | None) -> Iterator[None]:
        # Left on, `rgb_array` makes LunarLander train three times slower.
        before = getattr(self._env, "render_mode", None)
        if mode == before:
            yield
            return
        with suppress(AttributeError):
            self._env.render_mode = mode
        try:
            yield
        finally:
            with suppress(AttributeError):
                self._env.render_mode = before

    @contextmanager
    def _randomness_kept(self) -> Iterator[None]:
        generator = getattr(vars(self._env).get("_np_random"), "bit_generator", None)
        own = generator and generator.state
        numpy = np.random.get_state()
        python = random.getstate()
        try:
            yield
        finally:
            if generator:
                generator.state = own
            np.random.set_state(numpy)
            random.setstate(python)


def _own_parts(env: Any) -> list[Any]:
    """Such as the game that it draws through."""
    return list(vars(env).values()) if "pygame" in sys.modules else []


def _source(code: Any) -> str:
    with suppress(OSError, TypeError):
        return inspect.getsource(code)
    return ""


def _as_frame(drawn: Any) -> ImageFrame | TextFrame | None:
    if drawn is None or isinstance(drawn, bool):
        return None
    if isinstance(drawn, str | io.StringIO):
        text = _ANSI_CODE.sub("", drawn if isinstance(drawn, str) else drawn.getvalue())
        return TextFrame(text.strip("\n")[:_LONGEST_TEXT].expandtabs()) if text.strip() else None
    if hasattr(drawn, "get_bitsize"):  # a pygame surface
        drawn = sys.modules["pygame"].surfarray.array3d(drawn).swapaxes(0, 1)
    elif hasattr(drawn, "savefig"):
        figure = drawn
        figure.canvas.draw()
        drawn = np.array(figure.canvas.buffer_rgba())
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            pyplot.close(figure)
    image = np.atleast_3d(np.asarray(drawn)) if np.ndim(drawn) == 2 else np.asarray(drawn)
    if image.ndim != 3 or image.shape[2] not in (1, 3, 4) or not image.size:
        raise ValueError(f"render() should give an RGB image, and gave an array of shape {image.shape}")
    if image.dtype.kind in "fb" and image.max() <= 1:
        image = image * 255.0
    return ImageFrame(np.array(image[..., [0, 0, 0]] if image.shape[2] == 1 else image[..., :3], np.uint8, order="C"))
