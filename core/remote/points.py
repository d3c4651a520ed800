"""Read the points of a run on another machine, fetching each only once, however often the connection is made anew.

A long run first gives an outline, so that its curves show while the rest is on its way.
"""

import secrets
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..analysis.groups import FINAL_EPISODES
from ..config.run_config import Settings
from ..runs.labels import Labels
from ..runs.listing import ListedRun, NewData, RunReader
from ..runs.metrics import POINT, Points
from ..runs.source_copy import SourceCopy
from ..runs.status import Status
from .machines import on_machine

Ends = dict[str, tuple[int, bytes]]
"""For each metric, how many points somebody has, and the last of them, whose time tells it from any other."""
Details = tuple[Settings, tuple[SourceCopy, ...]]
"""A run's settings and its copies of the user's code."""

_POINTS_AT_ONCE = 50_000
_POINTS_IN_AN_OUTLINE = 20_000
_FEWEST_IN_AN_OUTLINE = 300
_SECONDS_KEPT_ON_THE_HOST = 60


@dataclass(frozen=True)
class MissingPoints:
    """This answer holds some or all of the points that the caller lacks."""

    parts: dict[str, tuple[int, NDArray[np.uint8]]]
    """For each metric, the index of the first point, and the points as `_pack` leaves them."""
    gone: list[str]
    has_more: bool
    outline: dict[str, NDArray[np.uint8]]
    details: Details | None
    """None if the caller has them, or does not want them."""
    details_mark: str


@dataclass
class _Store:
    """A store holds all the points of a run that one end has."""

    metrics: dict[str, Points] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)
    reader: RunReader | None = None
    used_at: float = 0.0
    details: Details | None = None
    details_mark: str = ""
    """Changes whenever the details do."""

    def put(self, name: str, start: int, points: Points) -> None:
        self.metrics[name] = np.concatenate([self.metrics[name][:start], points]) if start else points


_stores_on_the_host: dict[Path, _Store] = {}


def missing_points(
    path: Path, log_files: tuple[Path, ...], ends: Ends, *, wants_outline: bool, details_mark: str | None
) -> MissingPoints:
    """Return the next points after `ends` or, if those are many and the caller has nothing to show, an outline.

    `details_mark` is that of the details that the caller has, or None if it wants none.
    """
    for each, store in list(_stores_on_the_host.items()):
        if time.monotonic() - store.used_at > _SECONDS_KEPT_ON_THE_HOST:
            _stores_on_the_host.pop(each, None)
    store = _stores_on_the_host.setdefault(path, _Store(used_at=time.monotonic()))
    run = ListedRun(path, "", Status(), Labels(), log_files)
    with store.lock:
        store.used_at = time.monotonic()
        store.reader = store.reader or RunReader(run)
        new = store.reader.read(run)
        if new.replaces_all:
            store.metrics = {}
        for name, points in new.points.items():
            store.put(name, len(store.metrics.get(name, ())), points)
        metrics = dict(store.metrics)
        if (details := (new.settings, new.sources)) != store.details:
            store.details = details
            store.details_mark = secrets.token_hex(4)
        mark = store.details_mark
    starts = _starts(metrics, ends)
    has_more = sum(len(metrics[name]) - start for name, start in starts.items()) > _POINTS_AT_ONCE
    outline = _outline(metrics) if has_more and wants_outline else {}
    parts = {}
    room = 0 if outline else _POINTS_AT_ONCE
    for name, start in starts.items():
        if len(points := metrics[name][start : start + room]):
            parts[name] = start, _pack(points)
            room -= len(points)
    gone = [name for name in ends if name not in metrics]
    return MissingPoints(parts, gone, has_more, outline, None if details_mark in (None, mark) else details, mark)


class RemoteReader:
    """Read a run on another machine as a `RunReader` would. Until `is_partial` is false, there is more to read."""

    def __init__(self, run: ListedRun, *, wants_details: bool = True) -> None:
        self._store = _store_here(run.path)
        self._wants_details = wants_details
        self._has_given_any = False
        self._given: Ends | None = None
        """What it has returned, unless that was only an outline."""

    def read(self, run: ListedRun) -> NewData:
        store = self._store
        with store.lock:
            answer = on_machine(run.machine, missing_points)(
                run.path,
                run.log_files,
                _ends(store.metrics),
                wants_outline=not self._has_given_any,
                details_mark=store.details_mark if self._wants_details else None,
            )
            for name in answer.gone:
                store.metrics.pop(name, None)
            for name, (start, packed) in answer.parts.items():
                store.put(name, start, _unpack(packed))
            metrics = dict(store.metrics)
            if answer.details:
                store.details = answer.details
                store.details_mark = answer.details_mark
            settings, sources = store.details or ({}, ())
        self._has_given_any = True
        if answer.has_more:
            outline = {name: _unpack(packed) for name, packed in answer.outline.items()}
            return NewData(outline, bool(outline), settings, sources, is_partial=True)
        given = self._given
        self._given = _ends(metrics)
        starts = _starts(metrics, given or {})
        if given is None or any(name not in metrics or starts.get(name) == 0 for name in given):
            return NewData(metrics, True, settings, sources)
        return NewData({name: metrics[name][start:] for name, start in starts.items()}, False, settings, sources)


def reader_for(run: ListedRun) -> RunReader | RemoteReader:
    return RemoteReader(run) if run.machine else RunReader(run)


def read_all(run: ListedRun, cancelled: Callable[[], bool] = lambda: False) -> NewData:
    """Return every point of a run, on whichever machine it is."""
    reader = reader_for(run)
    while (data := reader.read(run)).is_partial:
        if cancelled():
            raise CancelledError
    return data


@lru_cache(maxsize=8)
def _store_here(_path: Path) -> _Store:
    """Keep the points of the last few runs, so that showing one again fetches only what is new."""
    return _Store()


def _ends(metrics: dict[str, Points]) -> Ends:
    return {name: (len(points), points[-1:].tobytes()) for name, points in metrics.items()}


def _starts(metrics: dict[str, Points], ends: Ends) -> dict[str, int]:
    """Return where each metric that has new points goes on. It starts over if it has been rewritten, as by a resume."""
    starts = {}
    for name, points in metrics.items():
        count, last = ends.get(name, (0, b""))
        start = count if points[count - 1 : count].tobytes() == last else 0
        if start < len(points):
            starts[name] = start
    return starts


def _outline(metrics: dict[str, Points]) -> dict[str, NDArray[np.uint8]]:
    """Return evenly spread points of each metric, and all of its last ones, from which its final score comes."""
    most = max(_POINTS_IN_AN_OUTLINE // len(metrics), _FEWEST_IN_AN_OUTLINE)
    return {
        name: _pack(np.concatenate([each[: -FINAL_EPISODES : len(each) // most + 1], each[-FINAL_EPISODES:]]))
        for name, each in metrics.items()
    }


def _pack(points: Points) -> NDArray[np.uint8]:
    """Put the same byte of all points side by side, which halves their compressed size."""
    return np.ascontiguousarray(np.frombuffer(points.tobytes(), np.uint8).reshape(-1, POINT.itemsize).T)


def _unpack(packed: NDArray[np.uint8]) -> Points:
    return np.ascontiguousarray(packed.T).view(POINT).reshape(-1)
