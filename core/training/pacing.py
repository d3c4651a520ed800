"""Keeps steps to the environment's own rate, or slower."""

import time

from ..runs.status import Pace

_SLOW_MOTION = 4


class Pacer:
    def __init__(self, steps_per_second: float) -> None:
        self._real_interval = 1 / steps_per_second
        self._last_step = 0.0

    def wait_time(self, pace: Pace) -> float:
        return 0.0 if pace is Pace.MAX else self._last_step + self._interval(pace) - time.monotonic()

    def count_step(self, pace: Pace) -> None:
        if pace is Pace.MAX:
            return
        # Counting from when the step was due keeps the rate exact; after a long delay there is no catching up.
        due = self._last_step + self._interval(pace)
        now = time.monotonic()
        self._last_step = due if 0 <= now - due < self._interval(pace) else now

    def _interval(self, pace: Pace) -> float:
        return self._real_interval * (_SLOW_MOTION if pace is Pace.SLOW else 1)
