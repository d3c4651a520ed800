"""Turn values into messages for another machine and back, without pickles.

A message is compressed. It holds JSON, in which all but a plain value is a list that starts with its kind, and then
the bytes that the JSON refers to.
"""

import io
import json
import pkgutil
import struct
import zlib
from dataclasses import fields, is_dataclass
from datetime import date, datetime
from enum import Enum
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ..envs.frames import ImageFrame, PackedImage
from ..errors import BadInput
from ..util import size_limits
from ..util.remote_paths import machine_of, path_on, plain_path
from .interface import CLASS_NAMES, PACKAGE, name_of

_LENGTH = struct.Struct("<I")
_COLLECTIONS = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}


class DamagedStream(Exception):
    """What has arrived from the other machine is not what Reins sends."""


def encode(value: object, machine: str, *, with_jpeg: bool = False) -> bytes:
    """Return the message for a value. Its paths must be on `machine`, which is empty at the host's end."""
    attached = io.BytesIO()

    def tree_of(value: Any) -> Any:
        match value:
            case ImageFrame():
                return ["image", tree_of((PackedImage.for_a_network if with_jpeg else PackedImage.of)(value))]
            case Enum():
                return [_listed_name(value), value.value]
            case np.ndarray() | np.generic():
                start = attached.tell()
                np.lib.format.write_array(attached, np.asarray(value), allow_pickle=False)
                return ["array" if isinstance(value, np.ndarray) else "scalar", start, attached.tell()]
            case None | bool() | int() | float() | str():
                return value
            case bytes():
                return ["bytes", attached.tell(), attached.tell() + attached.write(value)]
            case Path() if machine_of(value) == machine or not machine:
                return ["path", plain_path(value) if machine else str(value)]
            case Path():
                raise BadInput(f"{value} is not on {machine}")
            case date():
                return ["datetime" if isinstance(value, datetime) else "date", value.isoformat()]
            case dict():
                return ["dict", *([tree_of(key), tree_of(item)] for key, item in value.items())]
            case _ if type(value) in _COLLECTIONS.values():
                return [type(value).__name__, *map(tree_of, value)]
        name = _listed_name(value)
        return [name, *(tree_of(getattr(value, each)) for each in field_names(value.__class__))]

    text = json.dumps(tree_of(value), separators=(",", ":")).encode()
    data = b"".join((_LENGTH.pack(len(text)), text, attached.getbuffer()))
    size_limits.require_within(size_limits.MESSAGE_BYTES, len(data), "that would send {} bytes at once over SSH")
    return zlib.compress(data, 1)


def decode(message: bytes, machine: str) -> Any:
    """Return the value in a message, or raise `DamagedStream`. Every path in it is taken to be on `machine`."""

    def value_of(tree: Any) -> Any:
        match tree:
            case None | bool() | int() | float() | str():
                return tree
            case ["image", packed]:
                return value_of(packed).unpacked()
            case ["array" | "scalar" as kind, start, end]:
                array = np.lib.format.read_array(io.BytesIO(attached[start:end]), allow_pickle=False)
                return array if kind == "array" else array[()]
            case ["bytes", start, end]:
                return bytes(attached[start:end])
            case ["path", str(text)]:
                return path_on(machine, text)
            case ["date" | "datetime" as kind, text]:
                return (date if kind == "date" else datetime).fromisoformat(text)
            case ["dict", *pairs]:
                return {value_of(key): value_of(item) for key, item in pairs}
            case [kind, *items] if kind in _COLLECTIONS:
                return _COLLECTIONS[kind](map(value_of, items))
            case [name, *items] if name in CLASS_NAMES:
                return listed_class(name)(*map(value_of, items))
        raise ValueError(f"it has a value of the kind {str(tree[:1])[:80]}")

    try:
        unpacker = zlib.decompressobj()
        data = memoryview(unpacker.decompress(message, size_limits.MESSAGE_BYTES + 1))
        if len(data) > size_limits.MESSAGE_BYTES or not unpacker.eof:
            raise ValueError(f"it is cut short, or has more than {size_limits.MESSAGE_BYTES:,} bytes")
        end = _LENGTH.size + _LENGTH.unpack_from(data)[0]
        attached = data[end:]
        return value_of(json.loads(bytes(data[_LENGTH.size : end])))
    except Exception as error:  # damage can show as an error of any kind
        raise DamagedStream(f"a message cannot be read: {error}") from None


@cache
def listed_class(name: str) -> Any:
    return pkgutil.resolve_name(PACKAGE + name)


@cache
def field_names(kind: Any) -> tuple[str, ...]:
    """Return the fields of a dataclass or a named tuple, in the order in which it is built."""
    return tuple(each.name for each in fields(kind)) if is_dataclass(kind) else kind._fields


def _listed_name(value: object) -> str:
    if (name := name_of(type(value))) not in CLASS_NAMES:
        raise TypeError(f"{name} is not among the classes that may be sent to another machine")
    return name
