"""Find a run's project after it has been moved or copied, and point the run's settings at its new place."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..config.code_references import file_of
from ..config.run_config import RunConfig, parse_config
from ..envs.resolve_kwargs import AS_TABLE
from ..errors import BadInput
from ..runs.checkpoints import CheckpointInfo
from ..runs.folder import RunFolder
from ..runs.source_copy import read_copy
from ..util.atomic import write_atomically
from ..util.data_folder import home

_MOVES_FILE = "moved_projects.json"


class ProjectMissing(BadInput):
    """The folder of a run's project is gone, and only the user can say where to."""

    def __init__(self, folder: str) -> None:
        super().__init__(
            f"the run's project was in {folder}, which is gone. Say once where it is now: --set workdir=FOLDER"
        )
        self.folder = folder


@dataclass(frozen=True)
class Move:
    """A move says that what was in one folder is now in another."""

    old: Path
    new: Path

    def applied(self, value: Any) -> Any:
        """Replace each path below the old folder, in a nest of settings, if the new folder has it."""
        if isinstance(value, dict):
            return {self.applied(key): self.applied(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self.applied, value))
        if not isinstance(value, str):
            return value
        prefix = AS_TABLE if value.startswith(AS_TABLE) else ""
        path = Path(value.removeprefix(prefix))
        is_there_already = path.is_relative_to(self.new) and self.new.is_relative_to(self.old)
        if not path.is_relative_to(self.old) or is_there_already:
            return value
        moved = str(self.new / path.relative_to(self.old))
        return prefix + moved if os.path.lexists(file_of(moved) or moved) else value


def find_move(config: RunConfig, folder: RunFolder, checkpoint: CheckpointInfo | None, workdir: object) -> Move | None:
    """Return how the project of `config` has moved, or None if it has not. Raise `ProjectMissing` if it is lost.

    `workdir` is that setting if the user has just given it. For a lost project it is the answer, and is remembered.
    """
    if config.workdir == "auto":
        return None
    old_workdir = Path(config.workdir)
    marker = _marker_of(config, folder, checkpoint)
    if workdir and not old_workdir.is_dir():
        return remember_move(config.workdir, Path(str(workdir)))
    if checkpoint and checkpoint.run_folder and (move := _moved_with_run(marker, Path(checkpoint.run_folder), folder)):
        return move
    if marker.exists():
        return None
    move = _remembered_move(marker) or _found_above_run(marker, folder)
    if not (move or old_workdir.is_dir()):
        raise ProjectMissing(config.workdir)
    return move


def relocated(
    config: RunConfig, folder: RunFolder, checkpoint: CheckpointInfo | None, workdir: object = None
) -> RunConfig:
    """Return a run's settings with the paths that its project has now. The arguments are those of `find_move`."""
    move = find_move(config, folder, checkpoint, workdir)
    return parse_config(move.applied(config.to_settings())) if move else config


def relocated_checkpoint(
    folder: RunFolder, checkpoint: CheckpointInfo, workdir: object = None
) -> tuple[CheckpointInfo, Move | None]:
    """Return the checkpoint with the paths that its project has now, and the move if there was one."""
    move = find_move(checkpoint.config, folder, checkpoint, workdir)
    return replace(checkpoint, settings=move.applied(checkpoint.settings)) if move else checkpoint, move


def remember_move(old: str, new: Path) -> Move:
    """Record where a project has gone, for all of its runs."""
    new = new.expanduser().resolve()
    if not new.is_dir():
        raise BadInput(f"there is no folder {new}")
    with suppress(OSError):  # the user is then asked again next time
        home().mkdir(parents=True, exist_ok=True)
        write_atomically(home() / _MOVES_FILE, json.dumps(_remembered() | {old: str(new)}, indent=1).encode())
    return Move(Path(old), new)


def _marker_of(config: RunConfig, folder: RunFolder, checkpoint: CheckpointInfo | None) -> Path:
    """Return the path by which the project is recognised: a file of its code, or else its working folder."""
    if (file := file_of(config.script or config.env)) and file.is_absolute():
        return file
    copy = checkpoint and read_copy(folder, checkpoint.source)
    originals = [entry["original"] for entry in copy.index.values()] if copy else []
    return Path(os.path.normpath(Path(config.workdir, *originals[:1])))


def _moved_with_run(marker: Path, old_run: Path, folder: RunFolder) -> Move | None:
    """Return the move of a project that lies beside the run as it did before. The original may still exist."""
    old = next((each for each in old_run.parents if marker.is_relative_to(each)), None)
    if old is None or (depth := len(old_run.relative_to(old).parts)) > len(folder.path.parents):
        return None
    new = folder.path.parents[depth - 1]
    return Move(old, new) if new != old and marker != old and (new / marker.relative_to(old)).exists() else None


def _remembered_move(marker: Path) -> Move | None:
    moves = (Move(Path(old), Path(new)) for old, new in _remembered().items() if marker.is_relative_to(old))
    return next((move for move in moves if (move.new / marker.relative_to(move.old)).exists()), None)


def _found_above_run(marker: Path, folder: RunFolder) -> Move | None:
    """Look for the marker in the folders above the run, with as much of its old path as possible."""
    moves = (Move(old, new) for old in reversed(marker.parents) for new in folder.path.parents)
    return next((move for move in moves if os.path.lexists(move.new / marker.relative_to(move.old))), None)


def _remembered() -> dict[str, str]:
    with suppress(OSError, ValueError, AttributeError):
        return {old: str(new) for old, new in json.loads((home() / _MOVES_FILE).read_bytes()).items()}
    return {}
