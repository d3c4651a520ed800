"""Write files and folders atomically, so that no reader sees a partial write and no crash leaves one."""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from ..errors import is_passing

Result = TypeVar("Result")

_ATTEMPTS = 200


def write_atomically(path: Path, data: bytes, *, durable: bool = True) -> None:
    """Write `data` to a temporary file, and rename that to `path`.

    With `durable`, the data is synced to the disk before the rename, so that a power cut cannot leave an empty file.
    Windows cannot replace a file that another program keeps open, as `np.load` does, so that one is overwritten.
    """
    temporary = path.with_name(f".{path.name}.new")
    with temporary.open("wb") as file:
        file.write(data)
        if durable:
            file.flush()
            os.fsync(file.fileno())
    try:
        rename(temporary, path)
    except PermissionError:
        if os.name != "nt":
            raise
        shutil.copyfile(temporary, path)
        temporary.unlink()


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield an empty folder to fill, which then replaces `target`.

    If the block raises an exception, `target` is left as it was.
    """
    staging = _staging(target)
    backup = _backup(target)
    shutil.rmtree(staging, ignore_errors=True)
    try:
        staging.parent.mkdir(exist_ok=True)  # but never the run's own folder, which may have been moved
        staging.mkdir()
        yield staging
        for file in staging.iterdir():
            if (
                file.is_file() and file.stat().st_nlink <= 1
            ):  # a hard link's data is on disk already, and may be read-only
                with file.open("r+b") as handle:
                    os.fsync(handle.fileno())
    except BaseException:
        shutil.rmtree(staging, ignore_errors=True)
        raise
    if target.exists():
        shutil.rmtree(backup, ignore_errors=True)
        rename(target, backup)
    rename(staging, target)
    _sync_folder(target.parent)  # before anything older is deleted
    shutil.rmtree(backup, ignore_errors=True)


def remove_folder(target: Path) -> None:
    """Delete a folder, renaming it first so that a half-deleted folder never has the original name."""
    renamed = target.with_name(f".{target.name}.gone")
    shutil.rmtree(renamed, ignore_errors=True)
    rename(target, renamed)
    shutil.rmtree(renamed, ignore_errors=True)


def repair(parent: Path) -> None:
    """Finish each replacement by `staged` in `parent` that was interrupted between its two renames."""
    for backup in parent.glob(".*.old"):
        target = backup.with_name(backup.stem[1:])
        if not target.exists():
            rename(_staging(target) if _staging(target).is_dir() else backup, target)


def remove_leftovers(parent: Path) -> None:
    """Delete the folders in `parent` that a crash left half written or half deleted.

    Only the one process that writes to `parent` may call this.
    """
    repair(parent)
    for suffix in ("new", "old", "gone"):
        for leftover in parent.glob(f".*.{suffix}"):
            shutil.rmtree(leftover, ignore_errors=True)


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows and some network file systems cannot sync a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _staging(target: Path) -> Path:
    return target.with_name(f".{target.name}.new")


def _backup(target: Path) -> Path:
    return target.with_name(f".{target.name}.old")


def rename(source: Path, target: Path) -> None:
    """Rename `source` to `target`, replacing any file there, and retry while Windows denies access."""
    with_retries(lambda: source.replace(target))


def with_retries(attempt: Callable[[], Result]) -> Result:
    """Call `attempt`, and retry it for about two seconds while it raises an error that passes by itself.

    Windows refuses to replace a file that is being read, and to read one that is being replaced. A network file system
    calls a file stale that another machine has just replaced.
    """
    for _ in range(_ATTEMPTS - 1):
        try:
            return attempt()
        except OSError as error:
            if not (is_passing(error) or (os.name == "nt" and isinstance(error, PermissionError))):
                raise
            time.sleep(0.01)
    return attempt()
