"""Limit the step rate to the environment's real-time rate, or to slow motion."""

import time

from ..runs.status import Pace

_SLOW_MOTION = 4


class Pacer:
    """Work out when the next step is due at a given pace."""

    def __init__(self, steps_per_second: float) -> None:
        self._real_interval = 1 / steps_per_second
        self._last_step = 0.0

    def wait_time(self, pace: Pace) -> float:
        """Return the seconds until the next step is due, which are zero or less if it is due already."""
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
