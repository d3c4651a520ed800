"""Read and write the arrays of an `.npz` file, within a size limit and without pickles."""

import math
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy

from ..errors import BadInput
from ..util.formatting import format_size

# zipfile and numpy each raise many kinds of exception for a damaged file.
_DAMAGE_ERRORS = (
    ValueError,
    EOFError,
    RuntimeError,
    SyntaxError,
    TypeError,
    TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


def read_arrays(path: Path, max_bytes: int) -> dict[str, Any]:
    """Return a file's arrays by name, or raise `BadInput` if it is damaged, pickled or unpacks beyond `max_bytes`."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if name.endswith(".npy")]
            size = sum(_unpacked_size(archive, name, path) for name in names)
            if size > max_bytes:
                raise BadInput(f"{path} unpacks to {format_size(size)}, and the limit is {format_size(max_bytes)}")
            return {name.removesuffix(".npy"): _read_array(archive, name) for name in names}
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror or 'it is damaged'}") from None
    except _DAMAGE_ERRORS:
        raise BadInput(f"cannot read {path}: it is damaged, or is not an .npz file of plain arrays") from None


def write_arrays(path: Path, arrays: Mapping[str, Any], *, is_compressed: bool) -> None:
    """Write arrays as `numpy.savez` does. The compression is the fastest, which `savez_compressed` does not offer."""
    method = zipfile.ZIP_DEFLATED if is_compressed else zipfile.ZIP_STORED
    with zipfile.ZipFile(path, "w", method, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as file:
                npy.write_array(file, np.asarray(array), allow_pickle=False)


def _unpacked_size(archive: zipfile.ZipFile, name: str, path: Path) -> int:
    """Return the size in bytes that an array's header claims.

    NumPy's `read_array` allocates that much before it reads the data.
    """
    with archive.open(name) as file:
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise BadInput(f"{path} is not an .npz file of plain arrays: {name} is pickled, and is never loaded")
    return abs(math.prod(max(each, 1) for each in shape)) * max(dtype.itemsize, 1)


def _read_array(archive: zipfile.ZipFile, name: str) -> Any:
    with archive.open(name) as file:
        array = npy.read_array(file, allow_pickle=False)
        file.read(1)  # zipfile checks the CRC only at the end of the entry
        return array
