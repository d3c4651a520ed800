"""The metric store: `metrics/SEGMENT/index.json` names the metrics, and `N.bin` holds the points of the Nth."""

import json
import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..errors import BadInput
from .atomic import write_atomically

POINT = np.dtype([("step", "<i8"), ("wall_time", "<f8"), ("value", "<f8")])
Points = NDArray[np.void]

EPISODE_REWARD = "episode/reward"
EPISODE_LENGTH = "episode/length"
TAKEOVER_REWARD = "takeover/reward"
TAKEOVER_LENGTH = "takeover/length"
EVAL_REWARD = "eval/mean_reward"
EVAL_SPREAD = "eval/std_reward"
EVAL_LENGTH = "eval/mean_ep_length"
EVAL_SUCCESS = "eval/success_rate"
LONGEST_GAP = "time/longest_gap"
ACTION_SPREAD = "actions/spread"
HELP = "teach/help"
AGREEMENT = "teach/agreement"
INFO = "info/"
LOWEST, HIGHEST = "/min", "/max"


class MetricWriter:
    """Writes one segment. Points wait in memory until a `flush` succeeds."""

    def __init__(self, store: Path, first_step: int = 0) -> None:
        self._folder = store / str(count_segments(store))
        self._first_step = first_step
        self._waiting: dict[str, list[Points]] = {}
        self._names: list[str] = []
        self._started = False
        self._sizes: dict[str, int] = {}

    def add(self, points: Mapping[str, Points]) -> None:
        for name, new in points.items():
            self._waiting.setdefault(name, []).append(new)

    def flush(self) -> None:
        unlisted = [name for name in self._waiting if name not in self._names]
        if unlisted or not self._started:
            self._folder.mkdir(parents=True, exist_ok=True)
            index = {"first_step": self._first_step, "names": self._names + unlisted}
            write_atomically(self._folder / "index.json", json.dumps(index, indent=1).encode())
            self._names += unlisted
            self._started = True
        for name in list(self._waiting):
            data = b"".join(points.tobytes() for points in self._waiting[name])
            size = self._sizes.get(name, 0)
            # Writing at a known offset overwrites whatever a failed attempt left behind.
            with (self._folder / f"{self._names.index(name)}.bin").open("r+b" if size else "wb") as file:
                file.seek(size)
                file.write(data)
            self._sizes[name] = size + len(data)
            del self._waiting[name]


def read_metrics(store: Path) -> dict[str, Points]:
    """Every metric in step order. A segment hides the points of earlier ones beyond its first step."""
    parts: dict[str, list[Points]] = {}
    last_visible = math.inf
    for segment in reversed(_segments(store)):
        try:
            index = json.loads((segment / "index.json").read_bytes())
            for number, name in enumerate(index["names"]):
                points = _read_points(segment / f"{number}.bin")
                parts.setdefault(name, []).insert(0, points[points["step"] <= last_visible])
            last_visible = min(last_visible, index["first_step"])
        except OSError as error:
            raise BadInput(f"cannot read {error.filename}: {error.strerror}") from None
        except (ValueError, KeyError, TypeError):
            raise BadInput(f"{segment / 'index.json'} is damaged") from None
    return {name: np.concatenate(pieces) for name, pieces in sorted(parts.items()) if any(map(len, pieces))}


def count_segments(store: Path) -> int:
    return max((int(each.name) for each in _segments(store)), default=-1) + 1


def _segments(store: Path) -> list[Path]:
    folders = (index.parent for index in store.glob("*/index.json") if index.parent.name.isdecimal())
    return sorted(folders, key=lambda folder: int(folder.name))


def _read_points(path: Path) -> Points:
    if not path.exists():
        return np.empty(0, POINT)
    return np.fromfile(path, POINT, count=path.stat().st_size // POINT.itemsize)
