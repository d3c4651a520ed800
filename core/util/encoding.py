"""Decode a user's text file, in whichever encoding an editor or a spreadsheet saved it.

Run as a script, this module prints a file as UTF-8. That serves a trainer in a user's Python, which may lack Beautiful
Soup (`bs4`).
"""

import sys
from pathlib import Path


def decode(data: bytes) -> str:
    """Decode by the byte order mark, or else as UTF-8, or else as Windows-1252. Damaged bytes become U+FFFD."""
    # Libraries that guess from letter statistics misread short UTF-8 files. `UnicodeDammit` keeps to the order given.
    from bs4.dammit import UnicodeDammit

    return UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""


if __name__ == "__main__":
    sys.stdout.buffer.write(decode(Path(sys.argv[1]).read_bytes()).encode())
