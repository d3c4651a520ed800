"""Write and read a run's metric store.

Each start or resume writes a new segment. `metrics/SEGMENT/index.json` names its metrics, and `N.bin` holds the points
of the Nth.
"""

import json
import math
from collections.abc import Mapping
from enum import Enum
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import BadInput
from ..util.atomic import with_retries, write_atomically

POINT = np.dtype([("step", "<i8"), ("wall_time", "<f8"), ("value", "<f8")])
Points = NDArray[np.void]

EPISODE_REWARD = "episode/reward"
EPISODE_LENGTH = "episode/length"
EPISODE_SUCCESS = "episode/is_success"
TAKEOVER_REWARD = "takeover/reward"
TAKEOVER_LENGTH = "takeover/length"
MEAN_REWARD = "rollout/ep_rew_mean"
MEAN_SUCCESS = "rollout/success_rate"
EVAL_REWARD = "eval/mean_reward"
EVAL_STD = "eval/std_reward"
EVAL_LENGTH = "eval/mean_ep_length"
EVAL_SUCCESS = "eval/success_rate"
SCORE_TITLES = {EVAL_REWARD: "Reward", EVAL_SUCCESS: "Success rate"}
LONGEST_GAP = "time/longest_gap"
TIME_SHARE = "time/share/"
ACTION_SPREAD = "actions/spread"
IMITATION_STRENGTH = "teach/help"
AGREEMENT = "teach/agreement"
INFO = "info/"
REWARD_TERMS = "reward_terms/"
REWARD_REMAINDER = REWARD_TERMS + "(remainder)"
CPU = "system/cpu"
MEMORY = "system/memory"
DISK_USED = "system/disk"
GPU_LOAD = "system/gpu"
GPU_MEMORY = "system/gpu_memory"
MIN_SUFFIX = "/min"
MAX_SUFFIX = "/max"


class TimePart(str, Enum):
    """A time part is something that a run spends its time on. Its value follows `TIME_SHARE` in a metric's name."""

    ENVIRONMENT = "environment"
    POLICY = "policy"
    UPDATE = "update"
    EVALUATION = "evaluation"
    SAVING = "saving"
    CALLBACKS = "callbacks"
    REINS = "reins"


def points_of(steps: ArrayLike, wall_times: ArrayLike, values: ArrayLike) -> Points:
    """Pack steps, times and values into a structured array of `POINT`."""
    points = np.empty(np.size(values), POINT)
    with np.errstate(invalid="ignore"):
        points["step"] = steps
        points["wall_time"] = wall_times
        points["value"] = values
    return points


class MetricWriter:
    """Write one new segment of the metric store. Points stay in memory until a `flush` succeeds."""

    def __init__(self, store: Path, first_step: int = 0) -> None:
        self._folder = store / str(count_segments(store))
        self._first_step = first_step
        self._pending: dict[str, list[Points]] = {}
        self._names: list[str] = []
        self._started = False
        self._sizes: dict[str, int] = {}

    def add(self, points: Mapping[str, Points]) -> None:
        for name, new in points.items():
            self._pending.setdefault(name, []).append(new)

    def flush(self) -> None:
        unlisted = [name for name in self._pending if name not in self._names]
        if unlisted or not self._started:
            self._folder.mkdir(parents=True, exist_ok=True)
            index = {"first_step": self._first_step, "names": self._names + unlisted}
            write_atomically(self._folder / "index.json", json.dumps(index, indent=1).encode())
            self._names += unlisted
            self._started = True
        for name in list(self._pending):
            data = b"".join(points.tobytes() for points in self._pending[name])
            size = self._sizes.get(name, 0)
            # Writing at a known offset overwrites whatever a failed attempt left behind.
            with (self._folder / f"{self._names.index(name)}.bin").open("r+b" if size else "wb") as file:
                file.seek(size)
                file.write(data)
            self._sizes[name] = size + len(data)
            del self._pending[name]


class MetricReader:
    """Read the metric store incrementally. A segment hides the points of earlier ones beyond its first step."""

    def __init__(self, store: Path) -> None:
        self._store = store
        self._segments: list[Path] | None = None
        self._counts: dict[str, int] = {}
        """How many points of each metric have been read from the newest segment."""

    def read(self) -> tuple[dict[str, Points], bool]:
        """Return the new points, sorted by step, and whether they replace all that were read before."""
        segments = _segments(self._store)
        if reload := segments != self._segments:
            self._counts = {}
        parts: dict[str, list[Points]] = {}
        last_visible = math.inf
        counts = {}
        for segment in reversed(segments if reload else segments[-1:]):
            try:
                index = json.loads(with_retries((segment / "index.json").read_bytes))
                for number, name in enumerate(index["names"]):
                    known = self._counts.get(name, 0)
                    points = _read_points(segment / f"{number}.bin", known)
                    if segment == segments[-1]:
                        counts[name] = known + len(points)
                    else:
                        points = points[points["step"] <= last_visible]
                    if len(points):
                        parts.setdefault(name, []).insert(0, points)
                last_visible = min(last_visible, index["first_step"])
            except OSError as error:
                raise BadInput(f"cannot read {error.filename}: {error.strerror}") from None
            except (ValueError, KeyError, TypeError):
                raise BadInput(f"{segment / 'index.json'} is damaged") from None
        self._segments = segments
        self._counts = counts
        return {name: np.concatenate(each) if each[1:] else each[0] for name, each in sorted(parts.items())}, reload


def read_metrics(store: Path) -> dict[str, Points]:
    return MetricReader(store).read()[0]


def count_segments(store: Path) -> int:
    return max((int(each.name) for each in _segments(store)), default=-1) + 1


def _segments(store: Path) -> list[Path]:
    folders = (index.parent for index in store.glob("*/index.json") if index.parent.name.isdecimal())
    return sorted(folders, key=lambda folder: int(folder.name))


def _read_points(path: Path, known: int) -> Points:
    count = (path.stat().st_size // POINT.itemsize if path.exists() else 0) - known
    return np.fromfile(path, POINT, count=count, offset=known * POINT.itemsize) if count > 0 else np.empty(0, POINT)
