"""Where runs live: making new folders, and finding and listing old ones."""

import hashlib
import itertools
import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_data_path

from ..config.budget import Budget
from ..config.files import config_text
from ..config.spec import RunConfig
from ..errors import BadInput, did_you_mean
from .atomic import write_atomically
from .folder import RunFolder
from .liveness import read_status
from .status import Status, write_status


@dataclass(frozen=True)
class ListedRun:
    folder: RunFolder
    status: Status


def home() -> Path:
    chosen = os.environ.get("REINS_HOME")
    return Path(chosen).expanduser().resolve() if chosen else user_data_path("reins", appauthor=False)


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
    if folder.path.parent == home() / "runs":
        return
    location = os.fsencode(folder.path)
    with suppress(OSError):  # the run itself does not depend on the home folder
        (home() / "elsewhere").mkdir(parents=True, exist_ok=True)
        write_atomically(home() / "elsewhere" / hashlib.sha256(location).hexdigest()[:16], location)


def list_runs() -> list[ListedRun]:
    """Newest first."""
    runs = []
    for folder in _known_folders():
        with suppress(BadInput):
            runs.append(ListedRun(folder, read_status(folder.status)))
    return sorted(runs, key=lambda run: run.status.started, reverse=True)


def find_run(path_or_name: str) -> RunFolder:
    given = RunFolder(Path(path_or_name).expanduser().resolve())
    if given.status.is_file():
        return given
    known = _known_folders()
    named = [folder for folder in known if folder.name == path_or_name]
    if len(named) == 1:
        return named[0]
    if named:
        raise BadInput(f"several runs are called {path_or_name}: {', '.join(str(each.path) for each in named)}")
    if given.path.exists():
        raise BadInput(f"{given.path} is not a run folder: it has no status.json")
    hint = did_you_mean(path_or_name, (folder.name for folder in known))
    raise BadInput(f"there is no run or folder called {path_or_name}.{hint}")


def _known_folders() -> list[RunFolder]:
    paths = list((home() / "runs").glob("*"))
    for pointer in (home() / "elsewhere").glob("[0-9a-f]*"):
        with suppress(OSError):
            paths.append(Path(os.fsdecode(pointer.read_bytes())))
    folders = map(RunFolder, paths)
    return [folder for folder in folders if os.path.isfile(folder.status)]  # noqa: PTH113 (never raises)


def _claim(out: Path) -> Path:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise BadInput(f"{out} already exists and is not an empty folder. A run is never overwritten: choose another")
    out.mkdir(parents=True, exist_ok=True)
    return out


def _numbered_folder(title: str) -> Path:
    runs, stem = home() / "runs", re.sub(r"[^\w.-]+", "-", title).strip(".-")[:80]
    runs.mkdir(parents=True, exist_ok=True)
    taken = (each.name.rpartition("_")[2] for each in runs.glob(f"{stem}_*"))
    for number in itertools.count(max((int(each) for each in taken if each.isdecimal()), default=0) + 1):
        with suppress(FileExistsError):
            (runs / f"{stem}_{number}").mkdir()
            break
    return runs / f"{stem}_{number}"
