"""Thins out the output of an environment that prints on every step."""

import time

_BURST = 100_000
_CHARACTERS_A_SECOND = 500
_LAST_WORDS = 2000
_SECONDS_BETWEEN_GLIMPSES = 4.0


class LogGate:
    """Beyond a first burst, it lets the newest lines through now and then, and says how many it left out."""

    def __init__(self) -> None:
        self._allowance, self._checked = float(_BURST), time.monotonic()
        self._held, self._lines_left_out, self._held_since = "", 0, 0.0

    def admit(self, text: str) -> str:
        now = time.monotonic()
        self._allowance = min(self._allowance + (now - self._checked) * _CHARACTERS_A_SECOND, _BURST)
        self._checked = now
        if not self._held and len(text) <= self._allowance:
            self._allowance -= len(text)
            return text
        if not self._held:
            self._held_since = now
        held = self._held + text
        start = (held.find("\n", -_LAST_WORDS, -1) + 1 or len(held) - _LAST_WORDS) if len(held) > _LAST_WORDS else 0
        self._lines_left_out += held.count("\n", 0, start) or bool(start)
        self._held = held[start:]
        return self.release() if now - self._held_since >= _SECONDS_BETWEEN_GLIMPSES else ""

    def release(self) -> str:
        """What was printed last matters most when something has gone wrong."""
        gap = f"[{self._lines_left_out:,} lines left out]\n" if self._lines_left_out else ""
        text, self._held, self._lines_left_out = gap + self._held, "", 0
        self._allowance = max(self._allowance - len(text), 0)
        return text
