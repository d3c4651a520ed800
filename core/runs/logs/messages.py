"""The scalars in TensorBoard's `Event` messages. The protobuf library would take ten times as long over them."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..metrics import Points, points_of
from .records import Bytes

# A field's key is its number times 8, plus how it is encoded.
_WALL_TIME, _STEP, _SUMMARY, _SESSION_LOG = 0x09, 0x10, 0x2A, 0x3A
_VALUE, _TAG, _SIMPLE_VALUE, _TENSOR = 0x0A, 0x0A, 0x15, 0x42
_STATUS = _DTYPE = 0x08
_START = 1
_TENSOR_NUMBERS = (0x22, 0x2A, 0x32)
_FORMATS = {1: "<f", 2: "<d"}
_AFTER_THE_TIME = 9
_LONGEST_STEP = 8
_LONGEST_PLAIN = 127


@dataclass
class Event:
    wall_time: float
    step: int
    scalars: list[tuple[str, float]]
    restarts: bool


def read_event(data: bytes) -> Event:
    """Any event, slowly. Raises `ValueError`."""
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
    """Of events of one length, those with a time, a step and one number: each tag, its rows, and its points."""
    width = rows.shape[1]
    if not _AFTER_THE_TIME + 2 * _LONGEST_STEP <= width <= _LONGEST_PLAIN:
        return
    step_bytes = rows[:, _AFTER_THE_TIME + 1 : _AFTER_THE_TIME + 1 + _LONGEST_STEP]
    step_sizes = (step_bytes < 0x80).argmax(axis=1) + 1
    for size in np.flatnonzero(np.bincount(step_sizes)).tolist():
        summary = _AFTER_THE_TIME + 1 + size
        tag, rest = summary + 6, width - summary
        if rest <= 11:
            continue
        places = [0, _AFTER_THE_TIME, *range(summary, tag), width - 5]
        layout = [_WALL_TIME, _STEP, _SUMMARY, rest - 2, _VALUE, rest - 4, _TAG, rest - 11, _SIMPLE_VALUE]
        chosen = np.flatnonzero((step_sizes == size) & (rows[:, places] == np.array(layout, np.uint8)).all(axis=1))
        plain = rows[chosen]
        steps = sum((step_bytes[chosen, each] & 0x7F).astype(np.int64) << 7 * each for each in range(size))
        points = points_of(steps, plain[:, 1:9].copy().view("<f8")[:, 0], plain[:, -4:].copy().view("<f4")[:, 0])
        tags = plain[:, tag:-5]
        for same in _alike(tags):
            yield tags[same[0]].tobytes().decode(errors="replace"), chosen[same], points[same]


def _alike(rows: Bytes) -> list[NDArray[np.intp]]:
    """The indices of each set of equal rows."""
    words = np.pad(rows, ((0, 0), (0, -rows.shape[1] % 8))).view(np.uint64)
    order = np.lexsort(words.T)
    changes = np.flatnonzero(np.diff(words[order], axis=0).any(axis=1)) + 1
    return np.split(order, changes) if len(rows) else []


def _number_in(value: dict[int, Any]) -> float | None:
    """TensorFlow 2 writes a scalar as a tensor of one number."""
    tensor = dict(_fields(value.get(_TENSOR, b"")))
    form = "<f" if _SIMPLE_VALUE in value else _FORMATS.get(tensor.get(_DTYPE, 0))
    data = value.get(_SIMPLE_VALUE) or next((tensor[key] for key in _TENSOR_NUMBERS if key in tensor), b"")
    return struct.unpack(form, data)[0] if form and len(data) == struct.calcsize(form) else None


def _fields(data: bytes) -> Iterator[tuple[int, Any]]:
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
