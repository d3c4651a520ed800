import os

from sb3_reins.core.process.capture_output import read_text


def test_windows_line_ends_become_plain_though_they_arrive_in_pieces():
    reading, writing = os.pipe()
    pieces = read_text(os.fdopen(reading, "rb"))
    text = ""
    for data in (b"caf\xc3", b"\xa9\r", b"\n10%\r", b"20%\r\n"):
        os.write(writing, data)
        text += next(pieces)
    os.close(writing)
    assert text + "".join(pieces) == "café\n10%\r20%\n"
