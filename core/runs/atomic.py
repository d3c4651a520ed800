"""Writes that a reader, or a crash, never finds half done."""

import os
import shutil
import time
from pathlib import Path

_REPLACE_ATTEMPTS = 20


def write_atomically(path: Path, data: bytes) -> None:
    aside = path.with_name(f".{path.name}.new")
    aside.write_bytes(data)
    _replace(aside, path)


def staging_folder(target: Path) -> Path:
    """An empty folder beside `target`, to fill and then `publish`."""
    staging = _staging(target)
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(parents=True)
    return staging


def publish(target: Path) -> None:
    """Puts the staging folder in the place of `target`."""
    staging, retired = _staging(target), _retired(target)
    for file in staging.iterdir():
        with file.open("r+b") as handle:
            os.fsync(handle.fileno())
    if target.exists():
        shutil.rmtree(retired, ignore_errors=True)
        _replace(target, retired)
    _replace(staging, target)
    shutil.rmtree(retired, ignore_errors=True)


def remove_folder(target: Path) -> None:
    """Renames it first, so that no half-deleted folder keeps its name."""
    shutil.rmtree(_retired(target), ignore_errors=True)
    _replace(target, _retired(target))
    shutil.rmtree(_retired(target), ignore_errors=True)


def repair(target: Path) -> None:
    """Finishes a `publish` that was cut short between its two renames."""
    if not target.exists() and _retired(target).is_dir():
        _replace(_staging(target) if _staging(target).is_dir() else _retired(target), target)


def _staging(target: Path) -> Path:
    return target.with_name(f".{target.name}.new")


def _retired(target: Path) -> Path:
    return target.with_name(f".{target.name}.old")


def _replace(source: Path, target: Path) -> None:
    # Windows refuses while a reader has the target open, which is never for long.
    for _ in range(_REPLACE_ATTEMPTS - 1):
        try:
            source.replace(target)
        except PermissionError:
            time.sleep(0.01)
        else:
            return
    source.replace(target)
