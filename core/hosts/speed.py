"""Steps per second, over the recent past."""

from collections import deque

_WINDOW_SECONDS = 20.0
_SHORTEST_MEASUREMENT = 0.5


class Speedometer:
    def __init__(self) -> None:
        self._regime: object = None
        self._last_sample: float | None = None
        self._clock = 0.0
        """Seconds spent running; it stands still during a pause."""
        self._advances: deque[tuple[float, int]] = deque()

    def sample(self, now: float, steps: int, *, running: bool, regime: object) -> float | None:
        """A new `regime`, such as another pace, starts the measurement afresh."""
        if running and self._last_sample is not None:
            self._clock += now - self._last_sample
        self._last_sample = now
        advances = self._advances
        if regime != self._regime:
            self._regime = regime
            advances.clear()
        if running and (not advances or steps != advances[-1][1]):
            advances.append((self._clock, steps))
            # Trimmed only as steps come, so that an update longer than the window does not read as zero.
            while len(advances) > 2 and self._clock - advances[1][0] > _WINDOW_SECONDS:
                advances.popleft()
        if not advances or self._clock - advances[0][0] < _SHORTEST_MEASUREMENT:
            return None
        return (steps - advances[0][1]) / (self._clock - advances[0][0])
