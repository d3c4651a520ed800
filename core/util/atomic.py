"""Writes that a reader, or a crash, never finds half done."""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

Result = TypeVar("Result")

_ATTEMPTS = 200 if os.name == "nt" else 1


def write_atomically(path: Path, data: bytes, *, lasting: bool = True) -> None:
    """`lasting` data reaches the disk before the name does, so that a power cut cannot leave an empty file."""
    aside = path.with_name(f".{path.name}.new")
    with aside.open("wb") as file:
        file.write(data)
        if lasting:
            file.flush()
            os.fsync(file.fileno())
    rename(aside, path)


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """An empty folder to fill, which then takes the place of `target`. After an error, `target` is as it was."""
    staging = _staging(target)
    retired = _retired(target)
    shutil.rmtree(staging, ignore_errors=True)
    try:
        staging.mkdir(parents=True)
        yield staging
        for file in staging.iterdir():
            if file.stat().st_nlink <= 1:  # a link's data is there already, and may be write-protected
                with file.open("r+b") as handle:
                    os.fsync(handle.fileno())
    except BaseException:
        shutil.rmtree(staging, ignore_errors=True)
        raise
    if target.exists():
        shutil.rmtree(retired, ignore_errors=True)
        rename(target, retired)
    rename(staging, target)
    _sync_folder(target.parent)  # before anything older is deleted
    shutil.rmtree(retired, ignore_errors=True)


def remove_folder(target: Path) -> None:
    """Renames it first, so that no half-deleted folder keeps its name."""
    doomed = target.with_name(f".{target.name}.gone")
    shutil.rmtree(doomed, ignore_errors=True)
    rename(target, doomed)
    shutil.rmtree(doomed, ignore_errors=True)


def repair(parent: Path) -> None:
    """Finishes the swaps in `parent` that were cut short between their two renames."""
    for retired in parent.glob(".*.old"):
        target = retired.with_name(retired.stem[1:])
        if not target.exists():
            rename(_staging(target) if _staging(target).is_dir() else retired, target)


def sweep(parent: Path) -> None:
    """Frees the space of what a crash left half written or half deleted. Only for the folder's one writer."""
    repair(parent)
    for suffix in ("new", "old", "gone"):
        for leftover in parent.glob(f".*.{suffix}"):
            shutil.rmtree(leftover, ignore_errors=True)


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows and some network file systems cannot
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _staging(target: Path) -> Path:
    return target.with_name(f".{target.name}.new")


def _retired(target: Path) -> Path:
    return target.with_name(f".{target.name}.old")


def rename(source: Path, target: Path) -> None:
    with_retries(lambda: source.replace(target))


def with_retries(attempt: Callable[[], Result]) -> Result:
    """Windows refuses to replace a file that is being read, and the other way round. That is never for long."""
    for _ in range(_ATTEMPTS - 1):
        try:
            return attempt()
        except PermissionError:
            time.sleep(0.01)
    return attempt()
