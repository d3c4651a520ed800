"""Store the episodes that evaluations keep in a run's `episodes/`, within a bound on disk. Nothing is pickled.

A recording is the folder of one evaluation. It has an index, a file for each episode and, if small, the policy.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import BadInput, did_you_mean
from ..util import atomic, size_limits
from .episode import RANKS, EpisodeContext, EpisodeInfo, RecordedEpisode
from .folder import RunFolder
from .npz import read_arrays, write_arrays

MOST_RECORDINGS = 200
MOST_BYTES = 200_000_000

_INDEX_FILE = "index.json"
_POLICY_FILE = "policy.npz"
_OBSERVATIONS = "observations"
_INFO = "info"
_PLAIN_ARRAYS = ("actions", "rewards", "ends", "values", "outputs")


@dataclass(frozen=True)
class Recording:
    """A recording lists the episodes that one evaluation has kept."""

    path: Path
    step: int
    episodes: tuple[EpisodeInfo, ...]
    policy: Path | None
    """The file of the weights that played them, unless those were too large to keep."""
    written: int
    """When it was written, which tells it from another evaluation at the same step."""

    def read(self, info: EpisodeInfo) -> RecordedEpisode:
        """Read one of its episodes, or raise `BadInput` if that is damaged or gone."""
        path = self.path / f"{info.ranks[0]}.npz"
        arrays = read_arrays(path, size_limits.EPISODE_BYTES)
        try:
            context = EpisodeContext(**json.loads(arrays["context"].item()))
            plain = {name: arrays[name] for name in _PLAIN_ARRAYS}
            episode = RecordedEpisode(
                info, context, _group(arrays, _OBSERVATIONS), step_infos=_group(arrays, _INFO), **plain
            )
            steps = [episode.actions, episode.ends, episode.values[1:], episode.outputs, *episode.step_infos.values()]
            if episode.observations and len(episode) and {len(each) for each in steps} == {len(episode)}:
                return episode
        except (KeyError, ValueError, TypeError, IndexError):
            pass
        raise BadInput(f"cannot read {path}: it is not an episode that Reins has recorded")


def list_recordings(folder: RunFolder) -> list[Recording]:
    """List a run's recordings by step. Those that cannot be read are left out: the trainer may be removing one."""
    found = []
    for path in folder.episodes.glob("[0-9]*"):
        with suppress(OSError, ValueError, KeyError, TypeError):
            index = path / _INDEX_FILE
            episodes = tuple(_info_of(int(path.name), each) for each in json.loads(index.read_bytes()))
            policy = path / _POLICY_FILE if (path / _POLICY_FILE).exists() else None
            found.append(Recording(path, int(path.name), episodes, policy, index.stat().st_mtime_ns))
    return sorted(found, key=lambda each: each.step)


def find_episode(folder: RunFolder, wanted: str) -> RecordedEpisode:
    """Read the episode whose id is `wanted`."""
    by_id = {
        f"{each.step}-{rank}": (recording, each)
        for recording in list_recordings(folder)
        for each in recording.episodes
        for rank in each.ranks
    }
    if wanted not in by_id:
        raise BadInput(f"{folder.name} has no episode {wanted}.{did_you_mean(wanted, by_id)}")
    recording, info = by_id[wanted]
    return recording.read(info)


class RecordingWriter:
    """Write a run's recordings, and thin the older ones evenly to keep within the bounds."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder.episodes
        self._sizes: dict[int, int] | None = None

    def write(self, step: int, episodes: Sequence[RecordedEpisode], policy: Mapping[str, Any] | None) -> None:
        if self._sizes is None:
            atomic.remove_leftovers(self._folder)
            earlier = (each for each in self._folder.glob("[0-9]*") if each.name.isdecimal() and each.is_dir())
            self._sizes = {int(each.name): _size_of(each) for each in earlier}
        with atomic.staged(self._folder / str(step)) as staging:
            for each in episodes:
                write_arrays(staging / f"{each.info.ranks[0]}.npz", _arrays_of(each), is_compressed=True)
            if policy:
                write_arrays(staging / _POLICY_FILE, policy, is_compressed=False)
            index = [{key: value for key, value in asdict(each.info).items() if key != "step"} for each in episodes]
            (staging / _INDEX_FILE).write_text(json.dumps(index, indent=1), encoding="utf-8")
            size = _size_of(staging)
        sizes = self._sizes = self._sizes | {step: size}
        while len(sizes) > 1 and (len(sizes) > MOST_RECORDINGS or sum(sizes.values()) > MOST_BYTES):
            del sizes[dropped := least_missed(sorted(sizes))]
            with suppress(FileNotFoundError):  # the user may have made room already
                atomic.remove_folder(self._folder / str(dropped))


def least_missed(steps: Sequence[int]) -> int:
    """Return the step that leaves the smallest gap when it goes. The first goes last, and the last never."""
    gaps = {step: after - before for before, step, after in zip(steps, steps[1:], steps[2:], strict=False)}
    return min(gaps, key=gaps.__getitem__, default=steps[0])


def _info_of(step: int, stored: dict[str, Any]) -> EpisodeInfo:
    ranks = tuple(each for each in stored["ranks"] if each in RANKS)
    if not ranks:
        raise ValueError("an episode without a rank has no file")
    seed = None if stored["seed"] is None else int(stored["seed"])
    return EpisodeInfo(step, seed, float(stored["reward"]), int(stored["length"]), stored["success"], ranks)


def _arrays_of(episode: RecordedEpisode) -> dict[str, Any]:
    """Return the arrays of an episode's file. Names go in lists, since a zip file's entries cannot have every name."""
    arrays = {name: getattr(episode, name) for name in _PLAIN_ARRAYS}
    for group, parts in ((_OBSERVATIONS, episode.observations), (_INFO, episode.step_infos)):
        arrays[f"{group}_names"] = np.array(list(parts), str)
        arrays |= {f"{group}_{index}": part for index, part in enumerate(parts.values())}
    return arrays | {"context": json.dumps(asdict(episode.context))}


def _group(arrays: dict[str, Any], group: str) -> dict[str, Any]:
    return {name: arrays[f"{group}_{index}"] for index, name in enumerate(arrays[f"{group}_names"].tolist())}


def _size_of(folder: Path) -> int:
    return sum(each.stat().st_size for each in folder.iterdir())
