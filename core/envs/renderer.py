"""Render a frame of an environment, with the first of several methods that works."""

import inspect
import io
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stderr, redirect_stdout, suppress
from functools import partial
from typing import Any

import numpy as np

from ..config.code_references import NO_RENDERING
from .frames import ImageFrame, TextFrame
from .generators import generator_state, global_generators, is_generator, set_generator_state
from .importing import import_named
from .inspect_wrappers import Env
from .legacy_gym.wrapper import innermost
from .off_screen import is_pygame_off_screen, working_mujoco_backend
from .window_check import may_open_a_window, source_of

_TEXT_MODES = ("ansi", "text", "ascii", "console", "terminal", "string", "print")
_BLANK_FRAMES_TRIED = 30
_ANSI_CODE = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
_LONGEST_TEXT = 20_000


class Renderer:
    """Render an environment as an image or as text, without changing its random state.

    `draw` is the setting `watch.draw`. It names a function of the user's that is called with the environment and is
    tried first, or it turns rendering off.
    """

    def __init__(self, env: Env, draw: str | None) -> None:
        self._env = innermost(env)
        self._user_function = draw
        self._printed = io.StringIO()
        self._methods: list[Callable[[], Any]] | None = None
        self._blank_frames: int | None = 0
        """How many blank frames the first method has given, or None once it has given another."""

    def frame(self) -> ImageFrame | TextFrame | None:
        """Render the current frame, or return None if no method is left.

        A method that fails is never tried again. Its error is raised if no other method works, or at once if it is the
        user's own function. A blank image counts as no picture, until that method has drawn something.
        """
        if self._methods is None:
            self._methods = list(self._find_methods())
        failure = None
        while self._methods:
            try:
                with self._preserving_random_state(), _output_of_this_thread() as self._printed:
                    frame = _as_frame(self._methods[0]())
                if self._blank_frames is not None and _is_blank(frame):
                    self._blank_frames += 1
                    if self._blank_frames < _BLANK_FRAMES_TRIED:  # a game may fade in
                        return None
                elif frame:
                    self._blank_frames = None
                    return frame
            except NotImplementedError:
                pass
            except (Exception, SystemExit) as error:
                failure = failure or error
                if self._methods[0] == self._render_with_user_function:
                    self._methods.pop(0)
                    raise
            self._methods.pop(0)
            self._blank_frames = 0
        if failure:
            raise failure
        return None

    @contextmanager
    def expecting_frames(self) -> Iterator[None]:
        """Keep the environment in `rgb_array` mode inside the block, if it declares that mode and has none set.

        Some environments make effects, such as exhaust, only while they have a render mode.
        """
        is_declared = "rgb_array" in self._declared_modes() and not getattr(self._env, "render_mode", None)
        with self._in_mode("rgb_array" if is_declared else getattr(self._env, "render_mode", None)):
            yield

    def _find_methods(self) -> Iterator[Callable[[], Any]]:
        if self._user_function == NO_RENDERING:
            return
        if self._user_function:
            yield self._render_with_user_function
        render = getattr(type(self._env), "render", None)
        if render is None or render.__module__.partition(".")[0] == "gym" or render.__module__ == "gymnasium.core":
            return
        source = source_of(render)
        quoted = source.replace('"', "'")
        modes = self._declared_modes()
        class_source = source_of(type(self._env)) or source
        if getattr(self._env, "render_mode", None) == "human" and "pygame" in sys.modules:
            yield self._pygame_surface  # in human mode, it has rendered itself already
        if "rgb_array" in modes or "rgb_array" in class_source:
            yield self._render_as_image
        if "pygame" in class_source or any("pygame" in source_of(type(each)) for each in _attribute_values(self._env)):
            yield self._render_with_pygame
        own_mode = getattr(self._env, "render_mode", None)
        text_mode = next((mode for mode in _TEXT_MODES if mode in (*modes, own_mode) or f"{mode!r}" in quoted), None)
        if text_mode in modes or (source and not may_open_a_window(self._env)):
            yield partial(self._render_as_text, text_mode or "human")

    def _declared_modes(self) -> list[str]:
        metadata = getattr(self._env, "metadata", None) or {}
        return [*metadata.get("render_modes", ()), *metadata.get("render.modes", ())]

    def _render_with_user_function(self) -> Any:
        assert self._user_function is not None
        result = import_named("watch.draw", self._user_function)(self._env)
        if result is None:
            raise ValueError(f"{self._user_function} should return an image, a figure or text, and returned None")
        return result

    def _render(self, mode: str) -> Any:
        with self._in_mode(mode):
            takes_mode = "mode" in inspect.signature(self._env.render).parameters
            # After one frame, highway-env would render inside every step, where there is no mode.
            flags = {name: value for name, value in vars(self._env).items() if name == "enable_auto_render"}
            rendered = self._env.render(mode=mode) if takes_mode else self._env.render()
            vars(self._env).update(flags)
            return rendered

    def _render_as_image(self) -> Any:
        uses_mujoco = any("mujoco" in kind.__module__ for each in self._parts() for kind in type(each).__mro__)
        with working_mujoco_backend() if uses_mujoco and "mujoco" in sys.modules else nullcontext():
            return self._render("rgb_array")

    def _parts(self) -> list[Any]:
        return [self._env, *vars(self._env).values()]

    def _render_with_pygame(self) -> Any:
        """Render in `human` mode and read the pygame surface, without opening a window.

        A user's script has a real display, so there `render` is called only if a window is open already.
        """
        pygame = sys.modules.get("pygame")
        has_window = pygame and pygame.display.get_init() and pygame.display.get_surface()
        is_safe = (has_window or is_pygame_off_screen()) and not may_open_a_window(self._env, except_pygame=True)
        rendered = self._render("human") if is_safe else None
        return self._pygame_surface() if rendered is None else rendered

    def _pygame_surface(self) -> Any:
        pygame = sys.modules.get("pygame")
        if pygame is None:
            return None
        held = [value for value in vars(self._env).values() if isinstance(value, pygame.Surface)]
        largest = max(held, key=lambda each: each.get_width() * each.get_height(), default=None)
        return (pygame.display.get_init() and pygame.display.get_surface()) or largest

    def _render_as_text(self, mode: str) -> Any:
        rendered = self._render(mode)
        return (self._printed.getvalue() or None) if rendered is None else rendered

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
    def _preserving_random_state(self) -> Iterator[None]:
        """Restore the environment's random generators and the global ones afterwards, since `render` may use them."""
        generators = [each for each in (*self._parts(), *global_generators().values()) if is_generator(each)]
        states = list(map(generator_state, generators))
        try:
            yield
        finally:
            for generator, state in zip(generators, states, strict=True):
                set_generator_state(generator, state)


class _DivertedForOneThread:
    """Stand in for a standard stream. Keep what one thread writes, and pass on what the user's other threads do."""

    def __init__(self, stream: Any, kept: io.StringIO) -> None:
        self._stream = stream
        self._kept = kept
        self._thread: int | None = threading.get_ident()

    def __getattr__(self, name: str) -> Any:
        is_diverted = threading.get_ident() == self._thread and name in ("write", "writelines", "flush")
        return getattr(self._kept if is_diverted else self._stream, name)

    def release(self) -> None:
        """Pass on everything from now on, for a logging handler that was made meanwhile."""
        self._thread = None


@contextmanager
def _output_of_this_thread() -> Iterator[io.StringIO]:
    """Yield what this thread prints in the block, and keep that and its warnings out of the user's output."""
    printed = io.StringIO()
    output = _DivertedForOneThread(sys.stdout, printed)
    errors = _DivertedForOneThread(sys.stderr, io.StringIO())
    try:
        with redirect_stdout(output), redirect_stderr(errors):
            yield printed
    finally:
        output.release()
        errors.release()


def _is_blank(frame: ImageFrame | TextFrame | None) -> bool:
    """Say whether a frame is an image that is all black or all white."""
    return isinstance(frame, ImageFrame) and (not frame.pixels.any() or int(frame.pixels.min()) == 255)


def _attribute_values(env: Any) -> list[Any]:
    """Return the environment's attributes if pygame is loaded, since one may be a game object that renders for it."""
    return list(vars(env).values()) if "pygame" in sys.modules else []


def _as_frame(rendered: Any) -> ImageFrame | TextFrame | None:
    """Convert text, an array, a pygame surface or a Matplotlib figure to a frame, or return None if it is empty."""
    if rendered is None or isinstance(rendered, bool):
        return None
    if isinstance(rendered, str | io.StringIO):
        text = _ANSI_CODE.sub("", rendered if isinstance(rendered, str) else rendered.getvalue())
        return TextFrame(text.strip("\n")[:_LONGEST_TEXT].expandtabs()) if text.strip() else None
    if hasattr(rendered, "get_bitsize"):  # a pygame surface
        rendered = sys.modules["pygame"].surfarray.array3d(rendered).swapaxes(0, 1)
    elif hasattr(rendered, "savefig"):
        figure = rendered
        figure.canvas.draw()
        rendered = np.array(figure.canvas.buffer_rgba())
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            pyplot.close(figure)
    image = np.atleast_3d(np.asarray(rendered)) if np.ndim(rendered) == 2 else np.asarray(rendered)
    if image.ndim != 3 or image.shape[2] not in (1, 3, 4) or not image.size:
        raise ValueError(f"render() should give an RGB image, and gave an array of shape {image.shape}")
    if image.dtype.kind in "fb" and image.max() <= 1:
        image = image * 255.0
    return ImageFrame(np.array(image[..., [0, 0, 0]] if image.shape[2] == 1 else image[..., :3], np.uint8, order="C"))
