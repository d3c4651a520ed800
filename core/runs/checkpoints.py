"""Describe, list, find, copy and name a run's checkpoints on disk. Nothing here is unpickled."""

import itertools
import json
import math
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path

from ..config.parsers import count, read_literal, to_text
from ..config.run_config import RunConfig, Settings, flatten, parse_config
from ..errors import BadInput, did_you_mean
from ..util import atomic
from .folder import RunFolder
from .status import FORMAT

MODEL_FILE = "model.zip"
STATISTICS_FILE = "vecnormalize.pkl"
REPLAY_FILE = "replay_buffer.pkl"
RESUME_FILE = "resume.pkl"
DESCRIPTION_FILE = "checkpoint.json"
NAME_FILE = "name.txt"
KEPT_FILE = "kept"
"""An empty file that marks a periodic checkpoint as manual, because the user also asked for it."""

PERIODIC = "periodic"
MANUAL = "manual"
RESCUE = "rescue"
BEST = "best"
MOST_SUCCESSFUL = "most_successful"
FINAL = "final"
CHOSEN_BY_EVALUATION = (BEST, MOST_SUCCESSFUL)
"""These kinds never have the replay buffer."""
REPLACED = (*CHOSEN_BY_EVALUATION, FINAL)
"""A run has one checkpoint of each of these kinds, in a folder of that name."""

_PLACES_SEARCHED = 8
_NANOSECONDS_TO_SETTLE = 2 * 10**9
"""Modification times are coarse, so a folder that has just changed may change again and keep its time."""

ENV_NOT_KEPT = "episodes start afresh, since the environment's state is not kept"
_ROLLOUT_DROPPED = "the rollout or update that was under way is dropped"
"""If a `checkpoint.json` has no `between_rollouts`, this text among its differences means that the flag is false."""


@dataclass(frozen=True)
class CheckpointInfo:
    """A checkpoint's info is what its `checkpoint.json` and its list of files say about it."""

    path: Path
    kind: str
    step: int
    score: float | None
    size: int
    name: str
    has_replay_buffer: bool
    differences: tuple[str, ...]
    """How a run resumed from here differs from one that never stopped, its replay buffer aside."""
    weights: str
    """A hash of the weights. One step can have several: before its update, during it, and after a resume."""
    is_between_rollouts: bool
    settings: Settings
    source: str = ""
    """The id of the run's copy of the source files that it was trained with, if there is one."""
    run_folder: str = ""
    """Where the run's folder was when it was saved, if that is known."""
    success: float | None = None
    """The success rate in the evaluation that `score` is from."""

    @property
    def has_env_state(self) -> bool:
        return not any(each.startswith(ENV_NOT_KEPT) for each in self.differences)

    @property
    def config(self) -> RunConfig:
        """Return the config that was in force when the checkpoint was saved."""
        return parse_config(self.settings)


def checkpoint_json(
    kind: str,
    step: int,
    score: float | None,
    differences: list[str],
    weights: str,
    config: RunConfig,
    folder: RunFolder,
    source: str,
    *,
    between_rollouts: bool,
    success: float | None = None,
) -> bytes:
    """Return the contents of a `checkpoint.json`."""
    description = {
        "format": FORMAT,
        "kind": kind,
        "step": step,
        "score": score if score is not None and math.isfinite(score) else None,
        "success": success if success is not None and math.isfinite(success) else None,
        "wall_time": time.time(),
        "differences": differences,
        "between_rollouts": between_rollouts,
        "weights": weights,
        "run_folder": str(folder.path),
        "source": source,
        "config": config.to_document(),
        "config_text": _json_unsafe_settings(config),
    }
    return json.dumps(description, indent=1, default=str, skipkeys=True).encode()


def _json_unsafe_settings(config: RunConfig) -> dict[str, str]:
    """Return the settings that JSON would alter, as text in the form that `--set` takes.

    JSON turns dates and numeric keys into strings, and tuples into lists. YAML is not used because the trainer
    writes this file, and it may have no YAML library.
    """
    texts = {}
    for key, value in config.to_settings().items():
        if isinstance(value, dict | list) and json.loads(json.dumps(value, default=str, skipkeys=True)) != value:
            with suppress(ValueError):  # a script's own objects cannot be read back, and stay as JSON's text
                read_literal(text := to_text(value))
                texts[key] = text
    return texts


def read_checkpoint(path: Path) -> CheckpointInfo | None:
    """Read a checkpoint's info, or return None if it is missing or unreadable.

    The trainer may remove or replace a checkpoint at any moment.
    """
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError, BadInput):
        stored = json.loads((path / DESCRIPTION_FILE).read_bytes())
        sizes = {file.name: file.stat().st_size for file in path.iterdir() if not file.name.startswith(".")}
        name = (path / NAME_FILE).read_text(encoding="utf-8") if NAME_FILE in sizes else ""
        return CheckpointInfo(
            path,
            MANUAL if KEPT_FILE in sizes else stored["kind"],
            stored["step"],
            stored["score"],
            sum(sizes.values()),
            name,
            REPLAY_FILE in sizes,
            tuple(stored["differences"]),
            stored.get("weights", ""),
            stored.get("between_rollouts", _ROLLOUT_DROPPED not in stored["differences"]),
            flatten(stored["config"])
            | {key: read_literal(text) for key, text in stored.get("config_text", {}).items()},
            str(stored.get("source", "")),
            str(stored.get("run_folder", "")),
            stored.get("success"),
        )
    return None


def list_checkpoints(folder: RunFolder) -> list[CheckpointInfo]:
    """List a run's checkpoints by step. At one step, `best` comes first and `final` last."""
    return CheckpointLister(folder).list()


class CheckpointLister:
    """List a run's checkpoints as `list_checkpoints` does, but read one again only when its folder has changed."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._known: dict[str, tuple[tuple[int, int], CheckpointInfo]] = {}
        self._settings: Settings = {}

    def list(self) -> list[CheckpointInfo]:
        folder = self._folder
        before = self._known
        self._known = {}
        names = []
        with suppress(OSError):
            names = sorted(name for name in os.listdir(folder.checkpoints) if name[0].isdecimal())  # noqa: PTH208
        # Paths are strings here, since making thousands of `Path` objects would take most of the time.
        prefix = f"{folder.checkpoints}{os.sep}"
        numbered = (prefix + name for name in sorted(names, key=len))
        settled = time.time_ns() - _NANOSECONDS_TO_SETTLE
        found = []
        for path in (str(folder.best), str(folder.most_successful), *numbered, str(folder.final)):
            try:
                status = os.stat(path)  # noqa: PTH116
            except OSError:
                continue
            stamp = status.st_ino, status.st_mtime_ns
            known = before.get(path)
            if checkpoint := known[1] if known and known[0] == stamp else self._read(Path(path)):
                found.append(checkpoint)
                if status.st_mtime_ns < settled:
                    self._known[path] = stamp, checkpoint
        return sorted(found, key=attrgetter("step"))

    def _read(self, path: Path) -> CheckpointInfo | None:
        """Read a checkpoint. Those with equal settings share them, so that a long list is quick to pickle."""
        checkpoint = read_checkpoint(path)
        if checkpoint and checkpoint.settings == self._settings:
            return replace(checkpoint, settings=self._settings)
        self._settings = checkpoint.settings if checkpoint else {}
        return checkpoint


def find_duplicate(folder: RunFolder, step: int, weights: str) -> CheckpointInfo | None:
    """Return the newest checkpoint in `checkpoints/` that has these weights at this step."""
    places = enumerate(_places(folder, step))  # an earlier one of them may have been deleted
    wanted = itertools.takewhile(lambda each: each[0] < _PLACES_SEARCHED or each[1].exists(), places)
    at_step = (read_checkpoint(path) for _, path in wanted)
    return next((each for each in reversed([*at_step]) if each and each.weights == weights), None)


def checkpoint_path(folder: RunFolder, kind: str, step: int) -> Path:
    """Return the kind's own folder, or the first unused of `checkpoints/STEP`, `checkpoints/STEP.1` and so on."""
    if kind in REPLACED:
        return folder.path / kind
    return next(place for place in _places(folder, step) if not place.exists())


def _places(folder: RunFolder, step: int) -> Iterator[Path]:
    return (folder.checkpoints / (f"{step}.{number}" if number else str(step)) for number in itertools.count())


def newest_checkpoint(checkpoints: list[CheckpointInfo]) -> CheckpointInfo:
    """Return the checkpoint to resume from. `best` and `most_successful` come last: they have no replay buffer."""
    return max(
        reversed(checkpoints),
        key=lambda each: (each.kind not in CHOSEN_BY_EVALUATION, each.step, each.has_replay_buffer),
    )


def find_checkpoint(folder: RunFolder, wanted: str | None) -> CheckpointInfo:
    """Find a checkpoint by its folder, its step or its name. The default is the one to resume from."""
    checkpoints = list_checkpoints(folder)
    if not checkpoints:
        raise BadInput(f"{folder.name} has no checkpoint. To start it again: reins train {folder.config}")
    if wanted is None:
        return newest_checkpoint(checkpoints)
    by_name = {str(each.step): each for each in checkpoints} | {each.name: each for each in checkpoints if each.name}
    by_name |= {each.path.name: each for each in checkpoints}
    with suppress(ValueError):
        wanted = wanted if wanted in by_name else str(count(0)(wanted))
    if wanted not in by_name:
        hint = did_you_mean(wanted, (name for name in by_name if not name.isdecimal()))
        raise BadInput(f"{folder.name} has no checkpoint {wanted}.{hint} It has: {', '.join(by_name)}")
    return by_name[wanted]


def copy_checkpoint(checkpoint: CheckpointInfo, folder: RunFolder, kind: str = MANUAL) -> CheckpointInfo:
    """Copy a checkpoint into `folder`, as one of this kind."""
    target = checkpoint_path(folder, kind, checkpoint.step)
    with atomic.staged(target) as staging:
        for file in checkpoint.path.iterdir():
            if file.name != DESCRIPTION_FILE:
                link_or_copy(file, staging / file.name)
        description = checkpoint_json(
            kind,
            checkpoint.step,
            checkpoint.score,
            list(checkpoint.differences),
            checkpoint.weights,
            checkpoint.config,
            folder,
            checkpoint.source,
            between_rollouts=checkpoint.is_between_rollouts,
            success=checkpoint.success,
        )
        (staging / DESCRIPTION_FILE).write_bytes(description)
    copied = read_checkpoint(target)
    if copied is None:
        raise BadInput(f"{checkpoint.path} was removed while it was being copied")
    return copied


def name_checkpoint(folder: RunFolder, checkpoint: CheckpointInfo, name: str) -> None:
    """Name a checkpoint, so that it is never removed automatically.

    The kinds in `REPLACED` do not last, so a copy in `checkpoints/` is named instead.
    """
    name = name.strip()
    is_replaceable = checkpoint.path.parent != folder.checkpoints
    permanent = find_duplicate(folder, checkpoint.step, checkpoint.weights) if is_replaceable else checkpoint
    taken = {each.name for each in list_checkpoints(folder) if not permanent or each.path != permanent.path}
    if name in REPLACED or name.isdecimal() or (name and name in taken):
        raise BadInput(f"{name} already means another checkpoint")
    permanent = permanent or copy_checkpoint(checkpoint, folder)
    atomic.write_atomically(permanent.path / NAME_FILE, name.encode())


def link_or_copy(source: Path | str, target: Path | str) -> None:
    """Hard-link a file that never changes, as a checkpoint's, or else copy it."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)
