"""Tell from an environment's source whether its `render` may open a window or wait, which can end a process."""

import inspect
import re
import sys
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any

_OTHER_WINDOWS = re.compile(
    r"\b(imshow|namedWindow|waitKey|mainloop|input)\(|\b(glfw|mujoco\w*|dm_control|pyglet|tkinter|turtle|OpenGL"
    r"|pybullet\w*|PyQt\d|PySide\d|vtk\w*|open3d|panda3d|pyvista|vispy|webbrowser)\b"
)
_ANY_WINDOW_OR_WAIT = re.compile(
    rf"{_OTHER_WINDOWS.pattern}|\bpygame\b|\b(show|pause|ion|sleep|system|Viewer|launch_passive)\("
)
_COMMENTS = re.compile(r'''(?s:""".*?""")|#.*''')
_HARMLESS_PACKAGES = frozenset(
    {"numpy", "gym", "sb3_reins", "matplotlib", "PIL", "pandas", "pygame", *sys.stdlib_module_names}
)
_MOST_DEFINITIONS = 200


def may_open_a_window(env: Any, *, except_pygame: bool = False) -> bool:
    """Say whether `render`, or anything that it names, mentions a window's library or a call that opens one or waits.

    It follows the environment's methods and attributes, and the names of each function's module. What it cannot read
    to the end counts as a yes. `except_pygame` is for a process in which pygame's windows are off screen.
    """
    suspect = _OTHER_WINDOWS if except_pygame else _ANY_WINDOW_OR_WAIT
    pending: list[Any] = [vars(kind)["render"] for kind in type(env).__mro__ if "render" in vars(kind)][:1]
    for each in pending:  # it grows meanwhile
        module = each if isinstance(each, ModuleType) else inspect.getmodule(each)
        name = module.__name__ if module else ""
        if suspect.search(name) or len(pending) > _MOST_DEFINITIONS:
            return True
        if name.partition(".")[0] in _HARMLESS_PACKAGES or name == "gymnasium.core":
            continue
        source = _COMMENTS.sub("", source_of(each)) if each is not module else ""
        if suspect.search(source):
            return True
        for word in dict.fromkeys(re.findall(r"\w+", source)):
            scopes = (env, *type(env).__mro__, module, *(known for known in pending if isinstance(known, ModuleType)))
            found = (_definition(vars(scope)[word]) for scope in scopes if scope is not None and word in vars(scope))
            pending += [new for new in found if new not in type(env).__mro__ and new not in pending]
    return False


def source_of(code: Any) -> str:
    """Return the source of a function or a class, or nothing if that cannot be found."""
    with suppress(OSError, TypeError):
        return inspect.getsource(code)
    return ""


def _definition(value: Any) -> Any:
    return value if isinstance(value, type | FunctionType | ModuleType) else type(value)
