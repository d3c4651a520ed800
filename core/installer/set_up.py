"""Make the virtual environment and fill it, so that a set-up that fails at any point can be run again."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import TextIO

from . import packages
from .checkout import CHECKOUT, CREATING, INSTALLING, PYTHON, STAMP, VENV, fingerprint, is_set_up, read_stamp, say
from .failures import CPP_RUNTIME_ADVICE, SetupError
from .find_python import VERSION_WITHOUT_BOX2D, VERSIONS, find_python, why_unsuitable
from .machine import output_of, require_supported


def set_up_or_exit(*, again: bool) -> "list[str]":
    """Set Reins up, and return a note on each thing that it has to do without. `again` repeats a complete set-up."""
    try:
        with _wait_for_other_setups():
            return _set_up(again=again) if again or not is_set_up() else []
    except KeyboardInterrupt:
        sys.exit("\nThe set-up was interrupted. Run the same command again to finish it.")
    except (SetupError, OSError) as error:
        sys.exit(f"\nReins cannot be set up. {error}\nWhen that is mended, run the same command again.")


def _set_up(*, again: bool) -> "list[str]":
    notes: list[str] = []
    require_supported()
    say(f"Setting Reins up in {VENV}. This takes a few minutes, once.")
    if not _can_keep_the_environment():
        _make_environment(find_python(notes))
    if read_stamp() == INSTALLING:
        packages.forget_damaged_packages(since=STAMP.stat().st_mtime)
    else:
        STAMP.write_text(INSTALLING)
    if not output_of([str(PYTHON), "-I", "-c", "import pip; print('found')"]):  # as when uv made the environment
        _run([str(PYTHON), "-I", "-m", "ensurepip"], f"pip cannot be installed. Delete {VENV}.")
    say("\n== 2/3 Installing torch, Stable-Baselines3 and Qt")
    packages.install_torch(notes, replace=again)
    packages.install_requirements(notes)
    say("\n== 3/3 Installing Reins")
    packages.install_reins()
    if os.name == "nt":  # Qt ships its own C++ runtime, so the window would open and every run would fail
        _run([str(PYTHON), "-I", "-c", "import torch"], f"torch does not load. {CPP_RUNTIME_ADVICE}")
    STAMP.write_text(fingerprint())
    say("\nReins is set up.\n")
    if notes:
        say("\n".join([*notes, "To try again later, run:  python3 start setup", ""]))
    return notes


def _can_keep_the_environment() -> bool:
    """Say whether `.venv` can be used. One that cannot is replaced, unless it is the user's own."""
    stamp = read_stamp()
    if stamp == CREATING or not (VENV.exists() and any(VENV.iterdir())):
        return False
    has_been_used = stamp != INSTALLING or any(PYTHON.parent.glob("reins*"))  # else a better Python may be had now
    problem = why_unsuitable(str(PYTHON), (*VERSIONS, VERSION_WITHOUT_BOX2D) if has_been_used else VERSIONS)
    if problem and stamp is None:
        raise SetupError(f"{PYTHON} {problem}. Reins did not make {VENV}, so it leaves it alone: move or delete it.")
    if problem:
        say(f"{PYTHON} {problem}, so the environment is made anew.")
    return not problem


def _make_environment(python: str) -> None:
    say("\n== 1/3 Making the environment")
    if VENV in Path(python).parents:  # it is activated, and about to be deleted
        python = os.path.realpath(python)
    VENV.mkdir(exist_ok=True)
    STAMP.write_text(CREATING)
    for each in set(VENV.iterdir()) - {STAMP}:  # without the stamp, a half-deleted one would pass for the user's own
        if each.is_dir() and not each.is_symlink():
            shutil.rmtree(str(each))
        else:
            each.unlink()
    _run([python, "-I", "-m", "venv", str(VENV)], "The environment cannot be made, for the reason above.")


def _run(command: "list[str]", problem: str) -> None:
    if subprocess.call(command, stdout=sys.stderr):
        raise SetupError(problem)


def _wait_for_other_setups() -> TextIO:
    """Take the checkout's lock, which lasts as long as the file that this returns stays open."""
    lock = (CHECKOUT / ".venv.lock").open("a")
    if not _take_lock(lock):
        say("Waiting for another set-up of this checkout to finish...")
        while not _take_lock(lock):
            time.sleep(0.5)
    return lock


def _take_lock(file: TextIO) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True
