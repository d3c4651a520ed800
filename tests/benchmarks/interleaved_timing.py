"""Times whole programs against each other on a machine whose speed changes from second to second.

They take turns of one second, while the others are suspended, so each has the whole machine and all meet the same luck.
"""

import subprocess
import time
from contextlib import suppress

import psutil

_TURN = 1.0
_POLL = 0.02


class Contestant:
    """A contestant is a program that is timed until it ends, or until `is_done`."""

    def __init__(self, command, environment, is_done=lambda: False):
        self._command = list(map(str, command))
        self._environment = environment
        self._is_done = is_done
        self._process = None
        self._suspended = []
        self.seconds = 0.0
        self.output = None

    def take_turn(self, length):
        start = time.perf_counter()
        self._process = self._process or subprocess.Popen(
            self._command, env=self._environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        )
        self._resume()
        while not (is_over := self._process.poll() is not None or self._is_done()):
            if time.perf_counter() - start >= length:
                break
            time.sleep(_POLL)
        self.seconds += time.perf_counter() - start
        if not is_over:
            self._suspend(psutil.Process(self._process.pid))
            return
        assert not self._process.returncode, f"{self._command} has failed"
        self._process.terminate()
        self.output = self._process.communicate()[0]

    def abandon(self):
        for each in self._suspended:
            with suppress(psutil.Error):
                each.kill()

    def _suspend(self, process):
        with suppress(psutil.Error):
            process.suspend()
            self._suspended.append(process)
            for child in process.children():
                self._suspend(child)

    def _resume(self):
        while self._suspended:
            with suppress(psutil.Error):
                self._suspended.pop().resume()


def race(contestants, *, whole=False):
    """Time the programs in turns. `whole` lets each run to its end in one turn."""
    try:
        while running := [each for each in contestants if each.output is None]:
            for each in running:
                each.take_turn(float("inf") if whole else _TURN)
    finally:
        for each in contestants:
            each.abandon()
