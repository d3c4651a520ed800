"""Make the virtual environment and fill it, so that a set-up that fails at any point can be run again."""

import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import TextIO

from . import packages
from .checkout import (
    CHECKOUT,
    CREATING,
    INSTALLING,
    PYTHON,
    STAMP,
    VENV,
    fingerprint,
    is_set_up,
    read_stamp,
    say,
    setup_command,
)
from .failures import CPP_RUNTIME_ADVICE, FULL_DISK, SetupError
from .find_python import VERSION_WITHOUT_BOX2D, VERSIONS, find_python, why_unsuitable
from .machine import output_of, require_supported

_FEWEST_FREE_BYTES = 50_000_000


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
    require_supported()
    say(f"Setting Reins up in {VENV}. This takes a few minutes, once.")
    _set_unusable_environment_aside()
    if read_stamp() == CREATING or not PYTHON.exists():
        _make_environment(find_python())
    was_complete = is_set_up()
    if read_stamp() == INSTALLING:
        packages.forget_damaged_packages(since=STAMP.stat().st_mtime)
    else:
        STAMP.write_text(INSTALLING)
    before = set(packages.distributions())
    try:
        notes = _install(choose_again=again, has_reins=was_complete)
    except BaseException:
        if was_complete and set(packages.distributions()) == before:  # as when offline: Reins works as it did
            STAMP.write_text(fingerprint())
        raise
    STAMP.write_text(fingerprint())
    say("\nReins is set up.\n")
    if notes:
        say("\n".join([*notes, f"To try again later, run:  {setup_command()}", ""]))
    if why_unsuitable(str(PYTHON), VERSIONS):
        notes.append(f"Python {VERSION_WITHOUT_BOX2D} has no Box2D, so LunarLander is missing.")
        say(f"{notes[-1]} To get it, delete {VENV} and start again: Reins then looks for Python {VERSIONS[0]}.\n")
    return notes


def _install(*, choose_again: bool, has_reins: bool) -> "list[str]":
    notes: list[str] = []
    if not output_of([str(PYTHON), "-I", "-c", "import pip; print('found')"]):  # as when uv made the environment
        _run(PYTHON, ["-m", "ensurepip"], f"pip cannot be installed. Delete {VENV}.")
    say("\n== 2/3 Installing torch, Stable-Baselines3 and Qt")
    packages.install_torch(notes, choose_again=choose_again)
    packages.install_requirements(notes)
    if not has_reins:
        say("\n== 3/3 Installing Reins")
        packages.install_reins()
    elsewhere = "pip has put the packages elsewhere. Take target, prefix or root out of its settings."
    _run(PYTHON, ["-c", "import sb3_reins"], elsewhere)
    if os.name == "nt":  # Qt ships its own C++ runtime, so the window would open and every run would fail
        _run(PYTHON, ["-c", "import torch"], f"torch does not load. {CPP_RUNTIME_ADVICE}")
    return notes


def _set_unusable_environment_aside() -> None:
    """Rename a `.venv` whose Python is gone or does not suit. It may hold the user's own packages and files."""
    folder = Path(os.path.realpath(VENV))
    if read_stamp() == CREATING or not (folder.exists() and any(folder.iterdir())):
        return
    problem = why_unsuitable(str(PYTHON), (*VERSIONS, VERSION_WITHOUT_BOX2D))
    if problem:
        names = (folder.with_name(f"{folder.name}-old-{number}") for number in itertools.count(1))
        aside = next(each for each in names if not each.exists())
        folder.rename(aside)
        say(f"{PYTHON} {problem}, so the environment is made anew. The old one is {aside}, and can be deleted.")


def _make_environment(python: str) -> None:
    say("\n== 1/3 Making the environment")
    folder = Path(os.path.realpath(VENV))  # on a cluster, it may be a link to a larger disk
    if read_stamp() == CREATING:
        shutil.rmtree(str(folder))
    folder.mkdir(parents=True, exist_ok=True)
    STAMP.write_text(CREATING)
    _run(python, ["-m", "venv", str(folder)], "The environment cannot be made, for the reason above.")


def _run(python: "str | Path", arguments: "list[str]", problem: str) -> None:
    if subprocess.call([str(python), "-I", *arguments], stdout=sys.stderr):
        is_full = shutil.disk_usage(str(VENV)).free < _FEWEST_FREE_BYTES
        raise SetupError(FULL_DISK.format(venv=VENV, temporary=tempfile.gettempdir()) if is_full else problem)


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
