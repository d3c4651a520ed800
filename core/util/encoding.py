"""Decode a user's text file, in whichever encoding an editor or a spreadsheet saved it.

Run as a script, this module prints a file as UTF-8. That serves a trainer in a user's Python, which may lack Beautiful
Soup (`bs4`).
"""

import logging
import sys
from pathlib import Path

logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())  # or it prints a warning for damaged bytes


def decode(data: bytes, *, strict: bool = True) -> str:
    """Decode by the byte order mark, or else as UTF-8, or else as Windows-1252.

    Bytes that fit none raise `UnicodeError`, or without `strict` become U+FFFD.
    """
    # Libraries that guess from letter statistics misread short UTF-8 files. `UnicodeDammit` keeps to the order given.
    from bs4.dammit import UnicodeDammit

    decoded = UnicodeDammit(data, user_encodings=["utf-8", "cp1252"])
    text = decoded.unicode_markup or ""
    # Damaged UTF-16 is read as Windows-1252, and then has a NUL in every other place.
    if strict and text and (decoded.contains_replacement_characters or "\0" in text.rstrip("\0")):
        raise UnicodeError("it is damaged, or its encoding is not known. Save it as UTF-8")
    return text


if __name__ == "__main__":
    sys.stdout.buffer.write(decode(Path(sys.argv[1]).read_bytes()).encode())
