"""Start Reins' entry points in child processes, with the Python and the working folder of a run."""

import os
import subprocess
import sys
from pathlib import Path
from subprocess import DEVNULL, Popen
from typing import Any

from ..config.run_config import RunConfig
from ..errors import BadInput, BadSetting
from ..protocol.job import Job
from ..util.data_folder import error_log_file
from ..util.external_programs import REINS_PYTHON
from .pipes import Pipes
from .user_python import base_of_venv, variables_of

_LAUNCHER = Path(__file__).parent / "bridge" / "reins_launch.py"
SUPERVISOR_MAIN = "sb3_reins.core.hosts.supervisor_main:main"

_detached: list[Popen[bytes]] = []


def spawn(
    entry_point: str, config: RunConfig | None, encoding: str = "utf-8", **streams: Any
) -> tuple[Popen[bytes], Pipes]:
    """Start a process that calls `entry_point`, a `module:function`, with its end of the pipes.

    It runs in the Python and the folder of `config`, out of reach of the terminal's Ctrl-C and hang-up, and prints
    in `encoding`.
    """
    python = config.python if config else None
    variables = (variables_of(Path(python)) if python else dict(os.environ)) | {"PYTHONUNBUFFERED": "1"}
    variables[REINS_PYTHON] = sys.executable
    variables.setdefault("PYTHONIOENCODING", f"{encoding}:replace")
    folder = config.workdir if config and config.workdir != "auto" else None
    if folder and not Path(folder).is_dir():
        raise BadSetting("workdir", f"there is no folder {folder}")
    their_reading, our_writing = os.pipe()
    our_reading, their_writing = os.pipe()
    pipes = Pipes(our_reading, our_writing)
    theirs = [their_reading, their_writing]
    try:
        streams = {"stdin": DEVNULL} | streams
        numbers, options = _inheritance_options(theirs, shares_console=streams["stdin"] is None)
        command = [_real_python(Path(python or sys.executable), variables), str(_LAUNCHER), entry_point]
        command += map(str, [*numbers, error_log_file()])
        return Popen(command, cwd=folder, env=variables, **options, **streams), pipes
    except OSError as error:
        raise BadSetting("python", f"{python or sys.executable} cannot be run: {error.strerror}") from None
    finally:
        for descriptor in theirs:
            os.close(descriptor)


def spawn_detached(entry_point: str, *arguments: object) -> None:
    """Start a process that outlives this one, send it the arguments, and wait until it confirms its start."""
    _detached[:] = [child for child in _detached if child.poll() is None]  # polling reaps those that have ended
    child, pipes = spawn(entry_point, None, stdout=DEVNULL, stderr=DEVNULL)
    _detached.append(child)
    try:
        ask_to_start(pipes, *arguments)
    finally:
        pipes.close_writing()
        pipes.close_reading()


def start_detached(job: Job) -> None:
    """Train a job under a supervisor in its own process, and return once clients can connect to the run."""
    spawn_detached(SUPERVISOR_MAIN, job, None)


def ask_to_start(pipes: Pipes, *arguments: object) -> Any:
    """Send a new child its arguments and return its reply.

    A child that cannot start replies with a `BadInput`, which is raised here.
    """
    pipes.send(arguments)
    if (reply := pipes.receive()) is None:
        raise BadInput("the process ended before it had started")
    if isinstance(reply, BadInput):
        raise reply
    return reply


def _real_python(python: Path, variables: dict[str, str]) -> str:
    """Return the executable to start.

    On Windows a venv's Python only launches the base Python, whose pid Reins would then not know. `pythonw.exe`
    never has a console, not even a hidden one, so each console program that it starts would open a window.
    """
    if sys.platform == "win32" and python.name.lower() == "pythonw.exe":
        python = python.with_name("python.exe")
    if sys.platform == "win32" and (real := base_of_venv(python)):
        variables["__PYVENV_LAUNCHER__"] = str(python)  # as multiprocessing does
        return str(real)
    return str(python)


def _inheritance_options(descriptors: list[int], *, shares_console: bool) -> tuple[list[int], dict[str, Any]]:
    """Return the numbers by which a child opens the descriptors, and the `Popen` options that pass them on."""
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
