"""Carry many conversations at once over one pair of streams.

Messages are cut into small packets, the channels take turns, and only a few packets are under way at a time. So a
download never holds up a key press, and a slow network never builds up a queue of old frames.
"""

import itertools
import struct
import threading
import time
import zlib
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from enum import IntEnum
from queue import Empty, SimpleQueue
from typing import IO, Any

from ..errors import CommandFailed
from ..util import size_limits
from .encoding import DamagedStream, decode, encode

_HEADER = struct.Struct("<BIH")
"""A packet's kind, its channel and the length of its data. A checksum follows the data."""
_CHECKSUM_BYTES = 4
_PACKET_BYTES = 16_384
_MOST_PACKETS_UNDER_WAY = 10
_SECONDS_BETWEEN_PINGS = 0.3
_POLL_SECONDS = 0.05


class _Kind(IntEnum):
    OPEN = 1
    PART = 2
    LAST_PART = 3
    CLOSE = 4
    RECEIVED = 5
    PING = 6


class ConnectionLost(CommandFailed):
    """There is no working connection to the other machine."""


class Channel:
    """Send and receive the messages of one conversation. Any thread may send, and one may receive."""

    def __init__(self, streams: "Streams", number: int) -> None:
        self.streams = streams
        self.number = number
        self.with_jpeg = False
        self.is_closed = False
        """Whether either end has closed it, or the connection has ended. What has arrived can still be received."""
        self._outbox: deque[tuple[str, memoryview | None]] = deque()
        """Each message's topic and its unsent bytes. None closes the channel."""
        self._inbox: SimpleQueue[bytes | None] = SimpleQueue()
        self._arriving = bytearray()

    def __enter__(self) -> "Channel":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def send(self, value: object, topic: str = "") -> None:
        """Queue a message without waiting. It replaces any with the same `topic` that has not begun to be sent."""
        self._queue(topic, memoryview(encode(value, self.streams.machine, with_jpeg=self.with_jpeg)))

    def wait_until_sent(self) -> None:
        with self.streams.changed:
            self.streams.changed.wait_for(lambda: not self._outbox)

    def receive(self, gives_up: Callable[[], bool] = lambda: False) -> Any:
        """Return the next message, or None once the channel has closed or `gives_up` is true."""
        while not gives_up():
            with suppress(Empty):
                if (message := self._inbox.get(timeout=_POLL_SECONDS)) is None:
                    self._inbox.put(None)
                    break
                try:
                    return decode(message, self.streams.machine)
                except DamagedStream as damage:
                    self.streams.end(str(damage))
                    break
        return None

    def close(self) -> None:
        """Close the channel, after the messages that are queued."""
        with self.streams.changed:
            self._queue("", None)
            self.is_closed = True
        self._inbox.put(None)

    def _queue(self, topic: str, data: memoryview | None) -> None:
        with self.streams.changed:
            if not self.is_closed:
                if topic:
                    self._outbox = deque(each for each in self._outbox if each[0] != topic)
                self._outbox.append((topic, data))
                self.streams.waiting.setdefault(self)
                self.streams.changed.notify_all()

    def next_packet(self) -> tuple[_Kind, memoryview | bytes]:
        _, data = self._outbox.popleft()
        if data and len(data) > _PACKET_BYTES:
            self._outbox.appendleft(("", data[_PACKET_BYTES:]))
            return _Kind.PART, data[:_PACKET_BYTES]
        return (_Kind.LAST_PART, data) if data else (_Kind.CLOSE, b"")

    @property
    def has_more(self) -> bool:
        return bool(self._outbox)

    def add_packet(self, data: bytes, *, is_last: bool) -> None:
        self._arriving += data
        if len(self._arriving) > size_limits.MESSAGE_BYTES:
            raise DamagedStream(f"a message has more than {size_limits.MESSAGE_BYTES:,} bytes")
        if is_last:
            self._inbox.put(bytes(self._arriving))
            self._arriving.clear()

    def abandon(self) -> None:
        self.is_closed = True
        self._outbox.clear()
        self._inbox.put(None)


class Streams:
    """Read and write the packets of all channels, each on a thread of its own.

    `machine` names the host at the client's end. At the host's end it is empty, and `on_open` gets each new channel.
    """

    def __init__(
        self, reading: IO[bytes], writing: IO[bytes], machine: str, on_open: Callable[[Channel], None] | None = None
    ) -> None:
        self.machine = machine
        self.changed = threading.Condition()
        self.waiting: dict[Channel, None] = {}
        """The channels that have something to send, in the order of their turns."""
        self.has_ended = False
        self.damage = ""
        self._on_open = on_open
        self._channels: dict[int, Channel] = {}
        self._numbers = itertools.count(1)
        self._urgent: deque[tuple[_Kind, int]] = deque()
        self._under_way = 0
        self._heard_at = time.monotonic()
        self.heard_at = time.time()
        """When the last packet came, by the wall clock."""
        self._threads = [
            threading.Thread(target=work, args=(stream,), name="reins-ssh", daemon=True)
            for work, stream in ((self._read, reading), (self._write, writing))
        ]
        for thread in self._threads:
            thread.start()

    @property
    def silent_seconds(self) -> float:
        return time.monotonic() - self._heard_at

    def open(self) -> Channel:
        with self.changed:
            channel = Channel(self, next(self._numbers))
            if self.has_ended:
                channel.abandon()
            else:
                self._channels[channel.number] = channel
                self._urgent.append((_Kind.OPEN, channel.number))
            return channel

    def flush(self, seconds: float) -> None:
        """Wait until the other end has all that is queued."""
        with self.changed:
            self.changed.wait_for(lambda: self.has_ended or not (self.waiting or self._under_way), seconds)

    def end(self, damage: str = "") -> None:
        """End the connection, and with it every channel."""
        with self.changed:
            self.damage = self.damage or damage
            self.has_ended = True
            for channel in self._channels.values():
                channel.abandon()
            self._channels.clear()
            self.waiting.clear()
            self.changed.notify_all()

    def join(self, seconds: float) -> None:
        for thread in self._threads:
            thread.join(seconds)

    def _write(self, stream: IO[bytes]) -> None:
        with suppress(OSError), stream:
            while packet := self._next_packet():
                stream.write(packet + _checksum(packet))
                stream.flush()
        self.end()

    def _next_packet(self) -> bytes:
        """Wait until a packet may be sent, and return it. It is a ping if there was none for a while."""

        def has_a_turn() -> bool:
            return bool(self.waiting) and self._under_way < _MOST_PACKETS_UNDER_WAY

        with self.changed:
            self.changed.wait_for(lambda: self.has_ended or self._urgent or has_a_turn(), _SECONDS_BETWEEN_PINGS)
            if self.has_ended:
                return b""
            if self._urgent or not has_a_turn():
                return _HEADER.pack(*(self._urgent.popleft() if self._urgent else (_Kind.PING, 0)), 0)
            del self.waiting[channel := next(iter(self.waiting))]
            kind, data = channel.next_packet()
            if channel.has_more:
                self.waiting.setdefault(channel)
            if kind is _Kind.CLOSE:
                self._channels.pop(channel.number, None)
            self._under_way += 1
            self.changed.notify_all()
            return _HEADER.pack(kind, channel.number, len(data)) + data

    def _read(self, stream: IO[bytes]) -> None:
        try:
            with suppress(OSError), stream:
                while not self.has_ended and len(header := stream.read(_HEADER.size)) == _HEADER.size:
                    kind, number, size = _HEADER.unpack(header)
                    if size > _PACKET_BYTES or not _Kind.OPEN <= kind <= _Kind.PING:
                        raise DamagedStream(f"it has {header!r} in place of a packet")
                    if len(rest := stream.read(size + _CHECKSUM_BYTES)) < size + _CHECKSUM_BYTES:
                        break
                    if _checksum(header + rest[:size]) != rest[size:]:
                        raise DamagedStream("a packet does not match its checksum")
                    self._heard_at = time.monotonic()
                    self.heard_at = time.time()
                    self._take(_Kind(kind), number, rest[:size])
        except DamagedStream as damage:
            self.end(str(damage))
        finally:
            self.end()

    def _take(self, kind: _Kind, number: int, data: bytes) -> None:
        with self.changed:
            channel = self._channels.get(number)
            if kind is _Kind.OPEN and self._on_open:
                self._channels[number] = Channel(self, number)
                self._on_open(self._channels[number])
            elif kind is _Kind.RECEIVED:
                self._under_way -= 1
            elif kind in (_Kind.PART, _Kind.LAST_PART, _Kind.CLOSE):
                self._urgent.append((_Kind.RECEIVED, 0))
                if channel and kind is _Kind.CLOSE:
                    self._channels.pop(number).abandon()
                    self.waiting.pop(channel, None)
                elif channel:
                    channel.add_packet(data, is_last=kind is _Kind.LAST_PART)
            self.changed.notify_all()


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(_CHECKSUM_BYTES, "little")
