"""Send what the trainer and the environment print to the run's log."""

import codecs
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, TextIO

from ..protocol.link import Link, Output

CRASH_OUTPUT_CHARACTERS = 2000
"""How much of a child's last output goes into the finding of its crash."""


class _Diverted(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self, link: Link, original: TextIO | None) -> None:
        self.link: Link | None = link
        self.original = original

    def write(self, text: str) -> int:
        if self.link:
            self.link.emit(Output(text))
        elif self.original:  # a logging handler may hold on to this stream after the run
            self.original.write(text)
        return len(text)

    def fileno(self) -> int:
        return self.original.fileno() if self.original else super().fileno()

    @property
    def buffer(self) -> Any:
        return getattr(self.original, "buffer", None)


@contextmanager
def output_diverted(link: Link) -> Iterator[None]:
    """Redirect `sys.stdout` and `sys.stderr` to the link for the duration of a `with` block."""
    streams = {name: _Diverted(link, getattr(sys, name)) for name in ("stdout", "stderr")}
    for name, stream in streams.items():
        setattr(sys, name, stream)
    try:
        yield
    finally:
        for name, stream in streams.items():
            stream.link = None
            if getattr(sys, name) is stream:
                setattr(sys, name, stream.original)


def read_text(stream: IO[bytes] | None, echo: TextIO | None = None, encoding: str = "utf-8") -> Iterator[str]:
    """Yield a child's output as text as it arrives, and copy the raw bytes to `echo` if it is given.

    Windows' line ends become plain ones. A carriage return on its own, as in a progress bar, stays.
    """
    assert stream is not None
    # This decoder translates nothing, but never ends a piece between a carriage return and its line feed.
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(errors="replace"), translate=False)
    with suppress(OSError), stream:
        while data := os.read(stream.fileno(), 65536):
            if echo:
                with suppress(OSError, ValueError):  # a closed terminal must not end the run
                    echo.buffer.write(data)
                    echo.buffer.flush()
            yield decoder.decode(data).replace("\r\n", "\n")
