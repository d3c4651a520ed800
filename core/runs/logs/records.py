"""The framing of an event file: a length, its checksum, the data, and that one's checksum."""

from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

HEADER, FOOTER = 12, 4
Bytes = NDArray[np.uint8]

_CASTAGNOLI = 0x82F63B78
_MASK = np.uint32(0xA282EAD8)


def split(data: bytes) -> tuple[list[int], int | None]:
    """Where each whole record starts, and where the last ends. Then the next one's length; None if that is damaged."""
    edges, position, size = [0], 0, len(data)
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
    """A masked CRC-32C of each. A column at a time, for all rows at once."""
    crc, table = np.full(len(rows), 0xFFFFFFFF, np.uint32), _table()
    for column in np.ascontiguousarray(rows.T):
        crc = table.take(crc.astype(np.uint8) ^ column) ^ (crc >> 8)
    crc = ~crc
    return ((crc >> 15) | (crc << 17)) + _MASK


def are_sound(rows: Bytes) -> NDArray[np.bool_]:
    """Each row is some data and then its checksum."""
    return np.asarray(checksums(rows[:, :-FOOTER]) == rows[:, -FOOTER:].copy().view("<u4")[:, 0])


@lru_cache(maxsize=4096)
def _length_in(header: bytes) -> int | None:
    is_sound = are_sound(np.frombuffer(header, np.uint8)[None])[0]
    return HEADER + int.from_bytes(header[:-FOOTER], "little") + FOOTER if is_sound else None


@cache
def _table() -> NDArray[np.uint32]:
    table = np.arange(256, dtype=np.uint32)
    for _ in range(8):
        table = (table >> 1) ^ (table & 1) * np.uint32(_CASTAGNOLI)
    return table
