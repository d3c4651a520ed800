"""Store a user's demonstrations in a run's `takeovers/`, and export or import them as one `.npz` file.

Nothing in them is pickled.
"""

import io
import math
import zipfile
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import BadInput
from ..util import size_limits
from ..util.atomic import rename, write_atomically
from .folder import RunFolder
from .npz import read_arrays

Arrays = dict[str, Any]
"""One unbroken segment of an episode: arrays with a row for each step, and the scalars in `EPISODE_KEYS`."""

EPISODE_KEYS = ("episode_reward", "episode_length")
CORRECTED_SEED = "corrected_seed"
BY_CONTROLLER = "by_controller"
"""These two are scalars that only some segments have."""
_NO_SEED = -1
_DISCARDED = "discarded"
_STARTS = "episode_starts"
_REQUIRED_KEYS = ("actions", "rewards", "terminated", "truncated")
_UNREADABLE = (OSError, ValueError, KeyError, IndexError, EOFError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class Demonstration:
    """A demonstration is one stored segment of an episode that the user played."""

    path: Path
    first_step: int
    """The run's step at which it began, or 0 if it was given when the run was started."""
    length: int
    score: float | None
    """The return of the whole episode, including the agent's steps. None until the episode has ended."""
    share: float
    """The fraction of the episode's steps that are in this segment; 1 until the episode has ended."""
    reward_per_step: float
    is_discarded: bool
    corrected_seed: int | None = None
    """If it corrects a recorded episode, the seed of that episode."""
    is_by_controller: bool = False

    @property
    def is_whole(self) -> bool:
        """Return whether the user played the episode from start to end."""
        return self.score is not None and self.share == 1

    def read(self) -> Arrays:
        return read_arrays(self.path, size_limits.EPISODE_BYTES)


def list_demonstrations(folder: RunFolder) -> list[Demonstration]:
    """List a run's demonstrations, oldest first, including the discarded ones."""
    found = []
    for path in (*folder.takeovers.glob("[0-9]*.npz"), *(folder.takeovers / _DISCARDED).glob("[0-9]*.npz")):
        with suppress(*_UNREADABLE), np.load(path) as stored:
            score = float(stored["episode_reward"])
            rewards = stored["rewards"]
            found.append(
                Demonstration(
                    path,
                    int(path.name.partition(".")[0]),
                    len(rewards),
                    score if math.isfinite(score) else None,
                    len(rewards) / max(int(stored["episode_length"]), len(rewards), 1),
                    float(rewards.mean()),
                    path.parent.name == _DISCARDED,
                    int(stored[CORRECTED_SEED]) if CORRECTED_SEED in stored else None,
                    BY_CONTROLLER in stored,
                )
            )
    return sorted(found, key=lambda each: (each.first_step, len(each.path.name), each.path.name))


def kept_demonstrations(folder: RunFolder) -> list[Demonstration]:
    return [each for each in list_demonstrations(folder) if not each.is_discarded]


def taught_seeds(demonstrations: Iterable[Demonstration]) -> set[int]:
    """Return the seeds that are no longer held out. A discarded correction counts, since it may have been learned."""
    return {each.corrected_seed for each in demonstrations if each.corrected_seed is not None}


def add_demonstration(folder: RunFolder, first_step: int, arrays: Arrays) -> Path:
    folder.takeovers.mkdir(exist_ok=True)
    # A run resumed from an earlier checkpoint can reach the same step again.
    earlier = len(list(folder.takeovers.rglob(f"{first_step}.*npz")))
    path = folder.takeovers / f"{first_step}{f'.{earlier}' if earlier else ''}.npz"
    _write(path, arrays)
    return path


def set_score(path: Path, score: float, length: int) -> None:
    """Record the return and length of a segment's episode, once the agent has finished that episode."""
    with suppress(*_UNREADABLE, BadInput):  # it may have been discarded meanwhile
        _write(path, read_arrays(path, size_limits.EPISODE_BYTES) | {"episode_reward": score, "episode_length": length})


def set_discarded(folder: RunFolder, demonstration: Demonstration, *, discarded: bool) -> None:
    """Discard or restore a demonstration. Its file is only moved, so this can be undone."""
    target = folder.takeovers / _DISCARDED if discarded else folder.takeovers
    try:
        target.mkdir(exist_ok=True)
        rename(demonstration.path, target / demonstration.path.name)
    except OSError as error:
        raise BadInput(f"cannot move {demonstration.path}: {error.strerror}") from None


def episodes_file(folder: RunFolder) -> tuple[bytes, int]:
    """Return one file with a run's kept demonstrations end to end, and how many there are."""
    episodes = read_episodes(folder.path)
    if any(CORRECTED_SEED in each for each in episodes):
        episodes = [{CORRECTED_SEED: _NO_SEED} | each for each in episodes]
    keys = set.intersection(*map(set, episodes)) - {BY_CONTROLLER}
    try:
        joined = {key: np.concatenate([np.atleast_1d(each[key]) for each in episodes]) for key in keys}
        starts = np.concatenate([np.arange(len(each["rewards"])) == 0 for each in episodes])
        return _file_of(joined | {_STARTS: starts}), len(episodes)
    except ValueError:
        raise BadInput(f"the episodes of {folder.name} are of environments with different spaces") from None


def read_episodes(source: Path) -> list[Arrays]:
    """Read the kept demonstrations from a run's folder, or check an exported file and split it into episodes."""
    if source.is_dir():
        if not (kept := kept_demonstrations(RunFolder(source))):
            raise BadInput(f"{source.name} has no episodes of yours")
        return [each.read() for each in kept]
    arrays = read_arrays(source, size_limits.EPISODE_BYTES)
    arrays.pop(BY_CONTROLLER, None)
    per_episode = {key: np.atleast_1d(arrays.pop(key)) for key in (*EPISODE_KEYS, CORRECTED_SEED) if key in arrays}
    names = {key.partition(".")[0] for key in arrays}
    if missing := [key for key in ("observations", "next_observations", *_REQUIRED_KEYS) if key not in names]:
        raise BadInput(f"{source} has no {', '.join(missing)}")
    if len({each.shape[:1] for each in arrays.values()}) != 1 or arrays["rewards"].shape[:1] in ((), (0,)):
        raise BadInput(f"the arrays of {source} must have one row for each step")
    if bad := [key for key, each in arrays.items() if each.dtype.kind not in "biuf" or not np.isfinite(each).all()]:
        raise BadInput(f"{source} has something other than finite numbers in {', '.join(bad)}")
    ends = np.logical_or(arrays["terminated"], arrays["truncated"])
    starts = np.flatnonzero(np.logical_or(arrays.pop(_STARTS, False), np.r_[True, ends[:-1]]))
    per_episode = {key: each for key, each in per_episode.items() if each.shape == starts.shape}
    episodes = []
    for number, (start, end) in enumerate(zip(starts, [*starts[1:], len(ends)], strict=True)):
        computed = {
            "episode_reward": arrays["rewards"][start:end].sum() if ends[end - 1] else math.nan,
            "episode_length": end - start,
        }
        steps = {key: each[start:end] for key, each in arrays.items()}
        given = {key: each[number] for key, each in per_episode.items()}
        if given.get(CORRECTED_SEED) == _NO_SEED:
            del given[CORRECTED_SEED]
        episodes.append(steps | computed | given)
    return episodes


def _write(path: Path, arrays: Arrays) -> None:
    write_atomically(path, _file_of(arrays))


def _file_of(arrays: Arrays) -> bytes:
    data = io.BytesIO()
    np.savez_compressed(data, **arrays)
    return data.getvalue()
