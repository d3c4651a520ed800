"""Find the lines in which an environment spends its time, by sampling the stack of the thread that steps it."""

import itertools
import sys
import threading
import time
from collections import Counter

from .stacks import Line, Stack, lines_of

_SAMPLES = 400
_LONGEST_SECONDS = 30.0
_INTERVALS = (0.003, 0.007, 0.004, 0.009, 0.005)  # uneven, so that they do not fall in step with the environment
_SWITCH_INTERVAL = 0.0001
_CALLERS = ("collect_rollouts", "_worker")
_CALLED = ("step", "reset", "report_errors")  # the last wraps those two in a script's worker
_LINES_NAMED = 5
_SMALLEST_SHARE = 0.05

SlowLines = list[tuple[str, float]]
"""Each line's place and source, with its share of the environment's time. The slowest is first."""


class LineSampler:
    """Sample the calling thread's stack from another thread, for a few seconds of the environment's steps."""

    def __init__(self) -> None:
        self._sampled = threading.get_ident()
        self._counts: Counter[Line | None] = Counter()
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._sample, name="reins-line-sampler", daemon=True)
        self._thread.start()

    def finish(self) -> SlowLines:
        """Stop sampling, and return the slowest lines outside SB3, torch, NumPy and the standard library."""
        self._done.set()
        self._thread.join()
        total = self._counts.total()
        shares = ((line, count / total) for line, count in self._counts.most_common())
        named = [(Stack("", (line,)).place, share) for line, share in shares if line and share >= _SMALLEST_SHARE]
        return named[:_LINES_NAMED]

    def _sample(self) -> None:
        deadline = time.monotonic() + _LONGEST_SECONDS
        usual = sys.getswitchinterval()
        # By default this thread would wait up to 5 ms for the GIL, and so see only the calls that release it.
        sys.setswitchinterval(_SWITCH_INTERVAL)
        try:
            for interval in itertools.cycle(_INTERVALS):
                if self._done.wait(interval) or self._counts.total() >= _SAMPLES or time.monotonic() > deadline:
                    return
                if inside := _inside_a_step(lines_of(sys._current_frames().get(self._sampled))):
                    self._counts[Stack("", inside).own_line] += 1
        finally:
            sys.setswitchinterval(usual)


def _inside_a_step(lines: tuple[Line, ...]) -> tuple[Line, ...]:
    """Return the calls from where a rollout or a worker has entered `step` or `reset`, or none if it is elsewhere."""
    for index, ((_, _, caller), (_, _, called)) in enumerate(itertools.pairwise(lines)):
        if caller in _CALLERS and called in _CALLED:
            return lines[index + 1 :]
    return ()
