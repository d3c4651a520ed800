"""TensorBoard event files."""

import os
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ... import limits
from ...display import counted
from ...errors import BadInput
from ..metrics import POINT, Points
from .messages import read_event, read_plain_scalars
from .part import Part
from .records import FOOTER, HEADER, Bytes, are_sound, split

_CHUNK = 4_000_000
_LONGEST_CHECKED_AT_ONCE = 256
"""Longer ones are mostly pictures, and are checked only if they turn out to hold a number."""


class EventFile:
    """Each `read` goes on where the last one ended."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._start_afresh(b"")

    def _start_afresh(self, beginning: bytes) -> None:
        self._beginning, self._offset, self._damaged = beginning, 0, 0
        self._pieces: dict[str, list[Points]] = {}
        self._started: float | None = None
        self._restarts = False

    def read(self) -> Part:
        with self._path.open("rb") as file:
            beginning, size = file.read(64), file.seek(0, os.SEEK_END)
            if size < self._offset or beginning != self._beginning:
                self._start_afresh(beginning)
            wanted: int | None = 0
            while wanted is not None and self._offset + max(wanted, HEADER) <= size:
                file.seek(self._offset)
                edges, wanted = split(data := file.read(max(_CHUNK, wanted)))
                self._take(data, edges)
                self._offset += edges[-1]
                limits.require_within(limits.EVENT_BYTES, wanted or 0, f"a record of {self._path} has {{}} bytes")
                limits.require_within(limits.METRICS, len(self._pieces), f"{self._path} has at least {{}} metrics")
                if len(edges) == 1 and not wanted:
                    break  # also where the file has just shrunk
        if wanted is None and not self._offset:
            raise BadInput(f"{self._path} is not a TensorBoard event file, or is damaged from its start")
        self._pieces = {tag: [np.concatenate(each)] if len(each) > 1 else each for tag, each in self._pieces.items()}
        metrics = {tag: each[0] for tag, each in self._pieces.items()}
        part = Part(self._path, metrics, started=self._started, restarts=self._restarts)
        if self._damaged:
            part.note(f"left out {counted(self._damaged, 'damaged record')}.")
        if self._offset < size:
            how = "damaged" if wanted is None else "cut off, or still being written,"
            part.note(f"it is {how} after byte {self._offset:,}. What comes before has been read.")
        return part

    def _take(self, data: bytes, edges: list[int]) -> None:
        starts, lengths = np.array(edges[:-1], int), np.diff(edges)
        found: dict[str, list[tuple[np.ndarray, Points]]] = {}
        singles: dict[str, list[tuple[int, tuple[int, float, float]]]] = {}
        for length in np.unique(lengths).tolist():
            places = starts[lengths == length]
            rows = sliding_window_view(np.frombuffer(data, np.uint8), length - HEADER)[places + HEADER]
            if length <= _LONGEST_CHECKED_AT_ONCE:
                sound = are_sound(rows)
                self._damaged += int((~sound).sum())
                places, rows = places[sound], rows[sound]
            is_unread = np.ones(len(rows), bool)
            for tag, chosen, points in read_plain_scalars(rows[:, :-FOOTER]):
                found.setdefault(tag, []).append((places[chosen], points))
                is_unread[chosen] = False
            self._take_one_by_one(places[is_unread], rows[is_unread], singles)
        for tag, each in singles.items():
            found.setdefault(tag, []).append((np.array([e[0] for e in each]), np.array([e[1] for e in each], POINT)))
        for tag, pieces in found.items():
            places, points = (np.concatenate(column) for column in zip(*pieces, strict=True))
            self._pieces.setdefault(tag, []).append(points[places.argsort(kind="stable")])

    def _take_one_by_one(
        self, places: np.ndarray, rows: Bytes, singles: dict[str, list[tuple[int, tuple[int, float, float]]]]
    ) -> None:
        events = {}
        for index, row in enumerate(rows):
            try:
                events[index] = read_event(row[:-FOOTER].tobytes())
            except ValueError:
                self._damaged += 1
        if rows.shape[1] + HEADER > _LONGEST_CHECKED_AT_ONCE:
            wanted = [index for index, event in events.items() if event.scalars]
            sound = np.array(wanted, int)[are_sound(rows[wanted])].tolist() if wanted else []
            self._damaged += len(wanted) - len(sound)
            events = {index: events[index] for index in sound}
        for index, event in events.items():
            self._restarts |= event.restarts
            self._started = min(self._started or event.wall_time, event.wall_time or np.inf)
            for tag, value in event.scalars:
                singles.setdefault(tag, []).append((places[index], (event.step, event.wall_time, value)))
