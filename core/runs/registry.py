"""Where runs live: making new folders, and finding old ones."""

import hashlib
import itertools
import os
import re
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from ..config.budget import Budget
from ..config.run_config import RunConfig
from ..config.yaml_io import config_text
from ..errors import BadInput, did_you_mean
from ..util.atomic import write_atomically
from ..util.home import home
from .folder import RunFolder
from .labels import read_labels
from .status import Status, write_status

ELSEWHERE = "elsewhere"
LOGS = "logs"
"""The home folder's shelves of pointers: to runs, and to where other tools' logs are."""


def create_run(config: RunConfig, title: str, out: Path | None = None) -> RunFolder:
    """Claims `out`, or else a new folder called after `title`. Nothing that exists is overwritten."""
    try:
        folder = RunFolder(_claim(out.expanduser().resolve()) if out else _numbered_folder(title))
        with folder.config.open("x", encoding="utf-8") as file:  # "x": of two racing commands, one wins
            file.write(config_text(config))
        now = time.time()
        write_status(folder.status, Status(total_steps=Budget.of(config).planned, started=now, heartbeat=now))
    except OSError as error:
        raise BadInput(f"cannot make the run folder: {error.filename or out or home()}: {error.strerror}") from None
    remember(folder)
    return folder


def remember(folder: RunFolder) -> None:
    """Has a run outside the home folder listed with the others."""
    if folder.path.parent != home() / "runs":
        point_to(folder.path, ELSEWHERE)


def point_to(path: Path, shelf: str) -> None:
    with suppress(OSError):  # the run itself does not depend on the home folder
        if not (pointer := home() / shelf / digest_of(path)).exists():
            pointer.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(pointer, os.fsencode(path))


def digest_of(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:16]


def pointed_to(shelf: str) -> list[Path]:
    paths = []
    for name in _names_in(folder := home() / shelf):
        with suppress(OSError):
            paths.append(_target(f"{folder}/{name}"))
    return paths


def known_folders() -> list[RunFolder]:
    """Some may have gone, or be no runs at all."""
    runs = home() / "runs"
    return [RunFolder(path) for path in (*(runs / name for name in _names_in(runs)), *pointed_to(ELSEWHERE))]


def folder_name(title: str) -> str:
    return re.sub(r"[^\w.=-]+", "-", title).strip(".-")[:80]


def find_run(path_or_name: str) -> RunFolder:
    given = RunFolder(Path(path_or_name).expanduser().resolve())
    if given.status.is_file():
        return given
    known = [each for each in known_folders() if os.path.isfile(each.status)]  # noqa: PTH113 (never raises)
    named = [folder for folder in known if folder.name == path_or_name]
    named = named or [folder for folder in known if path_or_name and read_labels(folder.labels).name == path_or_name]
    if len(named) == 1:
        return named[0]
    if named:
        raise BadInput(f"several runs are called {path_or_name}: {', '.join(str(each.path) for each in named)}")
    if given.path.exists():
        raise BadInput(f"{given.path} is not a run folder: it has no status.json")
    hint = did_you_mean(path_or_name, (folder.name for folder in known))
    raise BadInput(f"there is no run or folder called {path_or_name}.{hint}")


def find_path(path_or_name: str) -> Path:
    """Any file or folder, or else the folder of the run of that name."""
    given = Path(path_or_name).expanduser().resolve()
    return given if os.path.exists(given) else find_run(path_or_name).path  # noqa: PTH110 (never raises)


def _names_in(folder: Path) -> list[str]:
    with suppress(OSError):
        return [name for name in os.listdir(folder) if not name.startswith(".")]  # noqa: PTH208 (many times quicker)
    return []


@cache
def _target(pointer: str) -> Path:
    """A pointer is called after its target, so it never changes."""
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
