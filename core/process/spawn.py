"""Starts one of Reins' modules in a process of its own, where a run's settings say that its code runs."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from ..config.run_config import RunConfig
from ..errors import BadSetting
from .interpreter import base_of_venv, variables_of
from .pipes import Pipes

_LAUNCHER = Path(__file__).parent / "bridge" / "reins_launch.py"


def launch(module: str, config: RunConfig | None, **streams: Any) -> tuple["subprocess.Popen[bytes]", Pipes]:
    """The process is out of reach of the terminal's Ctrl-C and hang-up."""
    python = config.python if config else None
    variables = (variables_of(Path(python)) if python else dict(os.environ)) | {"PYTHONUNBUFFERED": "1"}
    variables.setdefault("PYTHONIOENCODING", "utf-8:replace")
    folder = config.workdir if config and config.workdir != "auto" else None
    if folder and not Path(folder).is_dir():
        raise BadSetting("workdir", f"there is no folder {folder}")
    (their_reading, our_writing), (our_reading, their_writing) = os.pipe(), os.pipe()
    pipes, theirs = Pipes(our_reading, our_writing), [their_reading, their_writing]
    try:
        streams = {"stdin": subprocess.DEVNULL} | streams
        numbers, options = _passing(theirs, shares_console=streams["stdin"] is None)
        command = [_real_python(Path(python or sys.executable), variables), str(_LAUNCHER), module, *map(str, numbers)]
        return subprocess.Popen(command, cwd=folder, env=variables, **options, **streams), pipes
    except OSError as error:
        raise BadSetting("python", f"{python or sys.executable} cannot be run: {error.strerror}") from None
    finally:
        for descriptor in theirs:
            os.close(descriptor)


def _real_python(python: Path, variables: dict[str, str]) -> str:
    """On Windows a venv's Python only starts the real one, whose id Reins would then not know."""
    if sys.platform == "win32" and (real := base_of_venv(python)):
        variables["__PYVENV_LAUNCHER__"] = str(python)  # as multiprocessing does
        return str(real)
    return str(python)


def _passing(descriptors: list[int], *, shares_console: bool) -> tuple[list[int], dict[str, Any]]:
    if sys.platform == "win32":
        import msvcrt

        handles = [msvcrt.get_osfhandle(each) for each in descriptors]
        for handle in handles:
            os.set_handle_inheritable(handle, True)
        return handles, {
            "startupinfo": subprocess.STARTUPINFO(lpAttributeList={"handle_list": handles}),
            "creationflags": subprocess.CREATE_NEW_PROCESS_GROUP
            | (0 if shares_console else subprocess.CREATE_NO_WINDOW),
        }
    return descriptors, {"pass_fds": descriptors, "start_new_session": True}


def end_tree(root: psutil.Process) -> None:
    """Its descendants by parentage, and by process group those whose parent has gone."""
    tree = []
    with suppress(psutil.Error):  # psutil will not signal a process that has only inherited a number
        tree = [root, *root.children(recursive=True)]
    for process in tree:
        with suppress(psutil.Error):
            process.kill()
    if hasattr(os, "killpg"):
        with suppress(OSError):
            os.killpg(root.pid, signal.SIGKILL)
