"""Set up pygame, Matplotlib and MuJoCo to render without a window."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from ..util.external_programs import output_of

_SDL_DRIVER = "SDL_VIDEODRIVER"
_hides_sdl_driver = threading.Event()

_MUJOCO_BACKENDS = ("egl", "osmesa", "glfw")
_TRY_MUJOCO = """
import mujoco
context = mujoco.GLContext(8, 8)
context.make_current()
mujoco.MjrContext(mujoco.MjModel.from_xml_string("<mujoco/>"), mujoco.mjtFontScale.mjFONTSCALE_100)
"""
_SECONDS_TO_TRY = 30


def render_off_screen() -> None:
    """Keep pygame and Matplotlib from opening windows, unless the user's environment variables say otherwise.

    Frames are rendered on the training thread, and SDL must leave the process's signal handlers alone. It is not for a
    script's process, which may want its windows.
    """
    if os.environ.get(_SDL_DRIVER, "dummy") == "dummy":
        # SDL sees this, and `os.environ` does not. highway-env draws nothing if it finds `dummy` there.
        os.environ.pop(_SDL_DRIVER, None)
        os.putenv(_SDL_DRIVER, "dummy")
        _hides_sdl_driver.set()
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    os.environ.setdefault("MPLBACKEND", "Agg")


def is_pygame_off_screen() -> bool:
    """Say whether a window that pygame opens in this process stays unseen."""
    return os.environ.get(_SDL_DRIVER, "dummy" if _hides_sdl_driver.is_set() else "") in ("dummy", "offscreen")


@contextmanager
def working_mujoco_backend() -> Iterator[None]:
    """Set `MUJOCO_GL`, which Gymnasium reads as it makes a viewer, to a backend that works. Raise if none does.

    It is set only in the block, since `import mujoco` fails under some values.
    """
    if sys.platform != "linux":  # other systems always have their own OpenGL
        yield
        return
    chosen = os.environ.get("MUJOCO_GL")
    tried = (chosen,) if chosen else _MUJOCO_BACKENDS
    if not (backend := next(filter(_works, tried), None)):
        raise RuntimeError(
            f"MuJoCo cannot draw with {' or '.join(tried)}. On Debian and Ubuntu, install libegl1 and libgl1-mesa-dri, "
            "or libosmesa6"
        )
    os.environ["MUJOCO_GL"] = backend
    try:
        yield
    finally:
        if not chosen:
            del os.environ["MUJOCO_GL"]


@cache
def _works(backend: str) -> bool:
    """Try a backend in another process, since one that fails may abort its process."""
    variables = os.environ | {"MUJOCO_GL": backend}
    return output_of([sys.executable, "-c", _TRY_MUJOCO], _SECONDS_TO_TRY, variables) is not None
