"""Read the scalars in a TensorBoard event file, without TensorBoard or protobuf.

The file is in TFRecord format: each record is a length, its checksum, the data, and the data's checksum. The data is an
`Event` protobuf message.
"""

import os
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ...errors import BadInput
from ...util import size_limits
from ...util.formatting import counted
from ..metrics import POINT, Points, points_of
from .log_file import LogFile

HEADER = 12
FOOTER = 4
Bytes = NDArray[np.uint8]

_CASTAGNOLI = 0x82F63B78
_MASK_DELTA = np.uint32(0xA282EAD8)

# A protobuf field's key is its number times 8, plus its wire type.
_WALL_TIME = 0x09
_STEP = 0x10
_SUMMARY = 0x2A
_SESSION_LOG = 0x3A
_VALUE = 0x0A
_TAG = 0x0A
_SIMPLE_VALUE = 0x15
_TENSOR = 0x42
_STATUS = _DTYPE = 0x08
_START = 1
_TENSOR_NUMBERS = (0x22, 0x2A, 0x32)
_FORMATS = {1: "<f", 2: "<d"}
_STEP_OFFSET = 9
_MAX_STEP_BYTES = 8
_MAX_PLAIN_BYTES = 127

_CHUNK_BYTES = 4_000_000
_MAX_ALWAYS_CHECKED_BYTES = 256
"""Longer records are mostly images, so their checksum is tested only if they turn out to hold a scalar."""


def split_records(data: bytes) -> tuple[list[int], int | None]:
    """Find the boundaries of the complete records in `data`.

    Return the offsets at which they start, followed by the end of the last, and then the next record's length. That
    length is 0 if its header is incomplete, and None if its header is damaged.
    """
    edges = [0]
    position = 0
    size = len(data)
    lengths: dict[bytes, int] = {}
    while True:
        length = lengths.get(header := data[position : position + HEADER])
        if length is None:
            if len(header) < HEADER:
                return edges, 0
            if (length := _length_in(header)) is None:
                return edges, None
            lengths[header] = length
        position += length
        if position > size:
            return edges, length
        edges.append(position)


def checksums(rows: Bytes) -> NDArray[np.uint32]:
    """Compute the masked CRC-32C of each row, as TFRecord defines it, a column at a time for all rows at once."""
    crc = np.full(len(rows), 0xFFFFFFFF, np.uint32)
    table = _crc_table()
    for column in np.ascontiguousarray(rows.T):
        crc = table.take(crc.astype(np.uint8) ^ column) ^ (crc >> 8)
    crc = ~crc
    return ((crc >> 15) | (crc << 17)) + _MASK_DELTA


def checksums_match(rows: Bytes) -> NDArray[np.bool_]:
    """Return, for each row of data followed by its checksum, whether that checksum is right."""
    return np.asarray(checksums(rows[:, :-FOOTER]) == rows[:, -FOOTER:].copy().view("<u4")[:, 0])


@lru_cache(maxsize=4096)
def _length_in(header: bytes) -> int | None:
    """Return a record's total length from its header, or None if the header's checksum is wrong."""
    is_valid = checksums_match(np.frombuffer(header, np.uint8)[None])[0]
    return HEADER + int.from_bytes(header[:-FOOTER], "little") + FOOTER if is_valid else None


@cache
def _crc_table() -> NDArray[np.uint32]:
    table = np.arange(256, dtype=np.uint32)
    for _ in range(8):
        table = (table >> 1) ^ (table & 1) * np.uint32(_CASTAGNOLI)
    return table


@dataclass
class Event:
    """An event holds the parts of TensorBoard's `Event` message that Reins uses."""

    wall_time: float
    step: int
    scalars: list[tuple[str, float]]
    restarts: bool


def read_event(data: bytes) -> Event:
    """Parse any one event, and raise `ValueError` if it is malformed. `read_plain_scalars` is the fast path."""
    try:
        event = dict(_fields(data))
        values = (dict(_fields(value)) for key, value in _fields(event.get(_SUMMARY, b"")) if key == _VALUE)
        numbers = ((value.get(_TAG, b"").decode(errors="replace"), _number_in(value)) for value in values)
        step = event.get(_STEP, 0) % 2**64
        return Event(
            struct.unpack("<d", event.get(_WALL_TIME, bytes(8)))[0],
            step - 2**64 if step >= 2**63 else step,
            [(tag, number) for tag, number in numbers if number is not None],
            dict(_fields(event.get(_SESSION_LOG, b""))).get(_STATUS) == _START,
        )
    except (IndexError, struct.error) as error:
        raise ValueError(error) from None


def read_plain_scalars(rows: Bytes) -> Iterator[tuple[str, NDArray[np.intp], Points]]:
    """Parse, all at once, the events that hold only a time, a step and one `simple_value`.

    `rows` are events of equal length. Yield each tag, the indices of its rows, and its points.
    """
    width = rows.shape[1]
    if not _STEP_OFFSET + 2 * _MAX_STEP_BYTES <= width <= _MAX_PLAIN_BYTES:
        return
    step_bytes = rows[:, _STEP_OFFSET + 1 : _STEP_OFFSET + 1 + _MAX_STEP_BYTES]
    step_sizes = (step_bytes < 0x80).argmax(axis=1) + 1
    for size in np.flatnonzero(np.bincount(step_sizes)).tolist():
        summary = _STEP_OFFSET + 1 + size
        tag = summary + 6
        rest = width - summary
        if rest <= 11:
            continue
        offsets = [0, _STEP_OFFSET, *range(summary, tag), width - 5]
        layout = [_WALL_TIME, _STEP, _SUMMARY, rest - 2, _VALUE, rest - 4, _TAG, rest - 11, _SIMPLE_VALUE]
        chosen = np.flatnonzero((step_sizes == size) & (rows[:, offsets] == np.array(layout, np.uint8)).all(axis=1))
        plain = rows[chosen]
        steps = sum((step_bytes[chosen, each] & 0x7F).astype(np.int64) << 7 * each for each in range(size))
        points = points_of(steps, plain[:, 1:9].copy().view("<f8")[:, 0], plain[:, -4:].copy().view("<f4")[:, 0])
        tags = plain[:, tag:-5]
        for same in _group_equal_rows(tags):
            yield tags[same[0]].tobytes().decode(errors="replace"), chosen[same], points[same]


def _group_equal_rows(rows: Bytes) -> list[NDArray[np.intp]]:
    """Return the indices of each set of equal rows."""
    words = np.pad(rows, ((0, 0), (0, -rows.shape[1] % 8))).view(np.uint64)
    order = np.lexsort(words.T)
    changes = np.flatnonzero(np.diff(words[order], axis=0).any(axis=1)) + 1
    return np.split(order, changes) if len(rows) else []


def _number_in(value: dict[int, Any]) -> float | None:
    """Return the scalar in a `Summary.Value`, if it has one. TensorFlow 2 writes a scalar as a tensor of one number."""
    tensor = dict(_fields(value.get(_TENSOR, b"")))
    form = "<f" if _SIMPLE_VALUE in value else _FORMATS.get(tensor.get(_DTYPE, 0))
    data = value.get(_SIMPLE_VALUE) or next((tensor[key] for key in _TENSOR_NUMBERS if key in tensor), b"")
    return struct.unpack(form, data)[0] if form and len(data) == struct.calcsize(form) else None


def _fields(data: bytes) -> Iterator[tuple[int, Any]]:
    """Yield the key and the value of each field of a protobuf message."""
    position = 0
    while position < len(data):
        key, position = _varint(data, position)
        if key & 7 == 0:
            number, position = _varint(data, position)
            yield key, number
            continue
        size, position = _varint(data, position) if key & 7 == 2 else (8 if key & 7 == 1 else 4, position)
        yield key, data[position : position + size]
        position += size


def _varint(data: bytes, position: int) -> tuple[int, int]:
    number = 0
    for shift in range(0, 70, 7):
        number |= (data[position] & 0x7F) << shift
        position += 1
        if data[position - 1] < 0x80:
            return number, position
    raise ValueError("a number does not end")


class EventFile:
    """Read an event file incrementally: each `read` continues where the last one ended."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._reset(b"")

    def _reset(self, beginning: bytes) -> None:
        self._beginning = beginning
        self._offset = 0
        self._damaged = 0
        self._pieces: dict[str, list[Points]] = {}
        self._started: float | None = None
        self._restarts = False

    def read(self) -> LogFile:
        with self._path.open("rb") as file:
            beginning = file.read(64)
            size = file.seek(0, os.SEEK_END)
            if size < self._offset or beginning != self._beginning:
                self._reset(beginning)
            next_length: int | None = 0
            while next_length is not None and self._offset + max(next_length, HEADER) <= size:
                file.seek(self._offset)
                edges, next_length = split_records(data := file.read(max(_CHUNK_BYTES, next_length)))
                self._parse_records(data, edges)
                self._offset += edges[-1]
                size_limits.require_within(
                    size_limits.EVENT_BYTES, next_length or 0, f"a record of {self._path} has {{}} bytes"
                )
                size_limits.require_within(
                    size_limits.METRICS, len(self._pieces), f"{self._path} has at least {{}} metrics"
                )
                if len(edges) == 1 and not next_length:
                    break  # also where the file has just shrunk
        if next_length is None and not self._offset:
            raise BadInput(f"{self._path} is not a TensorBoard event file, or is damaged from its start")
        self._pieces = {tag: [np.concatenate(each)] if len(each) > 1 else each for tag, each in self._pieces.items()}
        metrics = {tag: each[0] for tag, each in self._pieces.items()}
        log = LogFile(self._path, metrics, started=self._started, restarts=self._restarts)
        if self._damaged:
            log.note(f"left out {counted(self._damaged, 'damaged record')}.")
        if self._offset < size:
            how = "damaged" if next_length is None else "cut off, or still being written,"
            log.note(f"it is {how} after byte {self._offset:,}. What comes before has been read.")
        return log

    def _parse_records(self, data: bytes, edges: list[int]) -> None:
        starts = np.array(edges[:-1], int)
        lengths = np.diff(edges)
        found: dict[str, list[tuple[np.ndarray, Points]]] = {}
        singles: dict[str, list[tuple[int, tuple[int, float, float]]]] = {}
        for length in np.unique(lengths).tolist():
            offsets = starts[lengths == length]
            rows = sliding_window_view(np.frombuffer(data, np.uint8), length - HEADER)[offsets + HEADER]
            if length <= _MAX_ALWAYS_CHECKED_BYTES:
                valid = checksums_match(rows)
                self._damaged += int((~valid).sum())
                offsets = offsets[valid]
                rows = rows[valid]
            is_unread = np.ones(len(rows), bool)
            for tag, chosen, points in read_plain_scalars(rows[:, :-FOOTER]):
                found.setdefault(tag, []).append((offsets[chosen], points))
                is_unread[chosen] = False
            self._parse_individually(offsets[is_unread], rows[is_unread], singles)
        for tag, each in singles.items():
            found.setdefault(tag, []).append((np.array([e[0] for e in each]), np.array([e[1] for e in each], POINT)))
        for tag, pieces in found.items():
            offsets, points = (np.concatenate(column) for column in zip(*pieces, strict=True))
            self._pieces.setdefault(tag, []).append(points[offsets.argsort(kind="stable")])

    def _parse_individually(
        self, offsets: np.ndarray, rows: Bytes, singles: dict[str, list[tuple[int, tuple[int, float, float]]]]
    ) -> None:
        events = {}
        for index, row in enumerate(rows):
            try:
                events[index] = read_event(row[:-FOOTER].tobytes())
            except ValueError:
                self._damaged += 1
        if rows.shape[1] + HEADER > _MAX_ALWAYS_CHECKED_BYTES:
            with_scalars = [index for index, event in events.items() if event.scalars]
            valid = np.array(with_scalars, int)[checksums_match(rows[with_scalars])].tolist() if with_scalars else []
            self._damaged += len(with_scalars) - len(valid)
            events = {index: events[index] for index in valid}
        for index, event in events.items():
            self._restarts |= event.restarts
            self._started = min(self._started or event.wall_time, event.wall_time or np.inf)
            for tag, value in event.scalars:
                singles.setdefault(tag, []).append((offsets[index], (event.step, event.wall_time, value)))
