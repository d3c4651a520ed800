"""An `.npz` file's arrays, never unpickled, and only if they are of a size to hold."""

import math
import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import Any

from numpy.lib import format as npy

from ..errors import BadInput
from ..util.formatting import format_size

# zipfile and numpy each have many ways to say that a file is damaged.
_DAMAGE = (ValueError, EOFError, RuntimeError, SyntaxError, TypeError, TokenError, zipfile.BadZipFile, zlib.error)


def read_arrays(path: Path, most_bytes: int) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if name.endswith(".npy")]
            size = sum(_unpacked_size(archive, name, path) for name in names)
            if size > most_bytes:
                raise BadInput(f"{path} unpacks to {format_size(size)}, and the limit is {format_size(most_bytes)}")
            return {name.removesuffix(".npy"): _array(archive, name) for name in names}
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror or 'it is damaged'}") from None
    except _DAMAGE:
        raise BadInput(f"cannot read {path}: it is damaged, or is not an .npz file of plain arrays") from None


def _unpacked_size(archive: zipfile.ZipFile, name: str, path: Path) -> int:
    """As its header claims: NumPy sets that much aside before it reads."""
    with archive.open(name) as file:
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise BadInput(f"{path} is not an .npz file of plain arrays: {name} is pickled, and is never loaded")
    return abs(math.prod(max(each, 1) for each in shape)) * max(dtype.itemsize, 1)


def _array(archive: zipfile.ZipFile, name: str) -> Any:
    with archive.open(name) as file:
        array = npy.read_array(file, allow_pickle=False)
        file.read(1)  # the checksum is tested at the end
        return array
