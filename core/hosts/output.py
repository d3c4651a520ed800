"""Sends what the trainer and the environment print to the run's log."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from ..training.link import Link, Output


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
