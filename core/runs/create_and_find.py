"""Create new run folders, and find existing ones."""

import hashlib
import itertools
import os
import re
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from ..config.run_config import RunConfig
from ..config.step_budget import Budget
from ..config.yaml_io import config_text
from ..errors import BadInput, did_you_mean
from ..util.atomic import write_atomically
from ..util.data_folder import home
from ..util.remote_paths import split_machine
from .folder import RunFolder
from .labels import read_labels
from .status import Status, write_status

CURES_SUFFIX = "_cures"
"""It stands before the digest in the name of a batch that tries cures."""
BATCH_FILE = "batch.json"
EXTERNAL_RUNS = "elsewhere"
"""The subfolder of Reins' home with pointers to the runs that are stored outside `runs/`."""
LOGS = "logs"
"""The subfolder of Reins' home with pointers to other tools' logs."""


def create_run(config: RunConfig, title: str, out: Path | None = None) -> RunFolder:
    """Create a run in `out`, or else in a new folder named after `title`. Nothing that exists is overwritten."""
    try:
        folder = RunFolder(_claim(out.expanduser().resolve()) if out else _numbered_folder(title))
        with folder.config.open("x", encoding="utf-8") as file:  # "x": of two racing commands, one wins
            file.write(config_text(config))
        now = time.time()
        write_status(folder.status, Status(total_steps=Budget.of(config).planned, started=now, heartbeat=now))
    except OSError as error:
        raise BadInput(f"cannot make the run folder: {error.filename or out or home()}: {error.strerror}") from None
    register_run(folder)
    return folder


def register_run(folder: RunFolder) -> None:
    """Register a run that is outside the home folder's `runs/`, so that it is listed with the others."""
    if folder.path.parent != home() / "runs":
        add_pointer(folder.path, EXTERNAL_RUNS)


def add_pointer(path: Path, subfolder: str) -> None:
    """Write a pointer, a small file that holds `path`, into a subfolder of Reins' home."""
    with suppress(OSError):  # the run itself does not depend on the home folder
        if not (pointer := home() / subfolder / digest_of(path)).exists():
            pointer.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(pointer, os.fsencode(path))


def digest_of(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:16]


def read_pointers(subfolder: str) -> list[Path]:
    """Return the paths that the pointers in a subfolder of Reins' home hold."""
    paths = []
    for name in _names_in(folder := home() / subfolder):
        with suppress(OSError):
            paths.append(_pointer_target(f"{folder}/{name}"))
    return paths


def known_folders() -> list[RunFolder]:
    """Return the folders in the home folder's `runs/`, and the registered ones elsewhere.

    Some may have been deleted, or may not be runs at all.
    """
    runs = home() / "runs"
    return [RunFolder(path) for path in (*(runs / name for name in _names_in(runs)), *read_pointers(EXTERNAL_RUNS))]


def folder_name(title: str) -> str:
    """Turn a title into a safe folder name of at most 80 characters."""
    return re.sub(r"[^\w.=-]+", "-", title).strip(".-")[:80]


def find_run(path_or_name: str) -> RunFolder:
    """Find a run by its path, its folder's name, or the name in its labels."""
    given = RunFolder(Path(path_or_name).expanduser().resolve())
    if given.status.is_file():
        return given
    named = runs_named(path_or_name)
    if len(named) == 1:
        return named[0]
    if named:
        raise BadInput(f"several runs are called {path_or_name}: {', '.join(str(each.path) for each in named)}")
    known = _known_runs()
    if given.path.exists():
        advice = ". Name one of the runs in it" * any(each.path.parent == given.path for each in known)
        raise BadInput(f"{given.path} is not a run folder: it has no status.json{advice}")
    hint = did_you_mean(path_or_name, (folder.name for folder in known))
    if split_machine(path_or_name)[0] and not hint:
        hint = " Only open, list, ctl, eval, episodes and export take HOST:PATH."
    raise BadInput(f"there is no run or folder called {path_or_name}.{hint}")


def runs_named(name: str) -> list[RunFolder]:
    """Return the runs whose folders have this name, or else those whose labels do."""
    known = _known_runs()
    named = [folder for folder in known if folder.name == name]
    return named or [folder for folder in known if name and read_labels(folder.labels).name == name]


def _known_runs() -> list[RunFolder]:
    return [each for each in known_folders() if os.path.isfile(each.status)]  # noqa: PTH113 (never raises)


def find_path(path_or_name: str) -> Path:
    """Return the given file or folder if it exists, or else the folder of the run, batch or study with that name."""
    given = Path(path_or_name).expanduser().resolve()
    return given if os.path.exists(given) else find_run_or_batch(path_or_name)  # noqa: PTH110 (never raises)


def find_run_or_batch(path_or_name: str) -> Path:
    """Return the folder of the run with this path or name, or else that of such a batch or study."""
    try:
        return find_run(path_or_name).path
    except BadInput:
        if is_batch(given := Path(path_or_name).expanduser().resolve()):
            return given
        named = {each.path.parent for each in _known_runs() if each.path.parent.name == path_or_name}
        if len(named) == 1 and is_batch(batch := named.pop()):
            return batch
        raise


def is_batch(folder: Path) -> bool:
    return os.path.isfile(folder / BATCH_FILE)  # noqa: PTH113 (never raises)


def _names_in(folder: Path) -> list[str]:
    with suppress(OSError):
        return [name for name in os.listdir(folder) if not name.startswith(".")]  # noqa: PTH208 (many times quicker)
    return []


@cache
def _pointer_target(pointer: str) -> Path:
    """Read the path in a pointer. A pointer is named after its target, so it never changes and can be cached."""
    return Path(os.fsdecode(Path(pointer).read_bytes()))


def _claim(out: Path) -> Path:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise BadInput(f"{out} already exists and is not an empty folder. A run is never overwritten: choose another")
    out.mkdir(parents=True, exist_ok=True)
    return out


def _numbered_folder(title: str) -> Path:
    runs = home() / "runs"
    stem = folder_name(title)
    runs.mkdir(parents=True, exist_ok=True)
    taken = (each.name.rpartition("_")[2] for each in runs.glob(f"{stem}_*"))
    for number in itertools.count(max((int(each) for each in taken if each.isdecimal()), default=0) + 1):
        with suppress(FileExistsError):
            (runs / f"{stem}_{number}").mkdir()
            break
    return runs / f"{stem}_{number}"
