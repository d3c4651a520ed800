"""Measure a run's speed and its use of CPU, memory, disk and GPU, and keep the machine awake while it trains."""

import math
import os
import shutil
import threading
import time
from collections import deque
from collections.abc import Collection
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import psutil

from ..doctor.error_boundary import Part
from ..protocol.link import Link, Scalars
from ..runs import metrics
from ..runs.status import Phase
from ..util.external_programs import output_of

_FIRST_SECONDS = 2.0
_LONGEST_INTERVAL = 10.0
SECONDS_BEFORE_STAYING_AWAKE = 10.0
"""Asking the desktop to stay awake takes a moment, so a very short run does not ask."""
_MEGABYTE = 1e6
_MEBIBYTE = 2**20

_WINDOW_SECONDS = 20.0
_SHORTEST_MEASUREMENT = 0.5


class UsageMeter:
    """Sample the trainer's use of resources on a thread, and emit it as metrics.

    The same thread keeps the machine from sleeping, with `wakepy`, unless the run is paused.
    """

    def __init__(self, link: Link, folder: Path) -> None:
        self._link = link
        self._folder = folder
        self._over = threading.Event()
        self._thread: threading.Thread | None = None
        self._cpu_seconds: dict[int, float] = {}
        self._measured = 0.0
        self.newest: dict[str, float] = {}

    def start(self, trainer_pid: int) -> None:
        sample = partial(self._link.boundary.call, Part.USAGE, self._sample_loop, trainer_pid)
        self._thread = threading.Thread(target=sample, name="reins-usage", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._over.set()
        if self._thread:
            self._thread.join(_FIRST_SECONDS)

    def _sample_loop(self, pid: int) -> None:
        progress = self._link.progress
        wait = _FIRST_SECONDS
        is_awake = False
        awake_from = time.monotonic() + SECONDS_BEFORE_STAYING_AWAKE
        with ExitStack() as stay_awake, suppress(psutil.Error):
            trainer = psutil.Process(pid)
            self._cpu_percent([trainer])
            while not self._over.wait(wait):
                # A trainer in this process may share it with a window, whose child processes are other runs.
                values = self._measure([trainer, *([] if pid == os.getpid() else trainer.children(recursive=True))])
                if progress.phase is not Phase.STARTING:
                    self.newest = values
                    wait = min(2 * wait, _LONGEST_INTERVAL)
                    self._link.emit(Scalars(progress.steps, time.time(), values))
                if progress.paused:
                    stay_awake.close()
                    is_awake = False
                elif not is_awake and time.monotonic() >= awake_from:
                    import wakepy

                    stay_awake.enter_context(wakepy.keep.running(on_fail="pass"))
                    is_awake = True

    def _measure(self, processes: list[psutil.Process]) -> dict[str, float]:
        return {
            metrics.CPU: self._cpu_percent(processes),
            metrics.MEMORY: memory_of(processes) / _MEGABYTE,
            metrics.DISK_USED: _size_of(self._folder) / _MEGABYTE,
            **gpu_usage({each.pid for each in processes}),
        }

    def _cpu_percent(self, processes: list[psutil.Process]) -> float:
        before = self._cpu_seconds
        then = self._measured
        self._cpu_seconds = {}
        self._measured = time.monotonic()
        for process in processes:
            with suppress(psutil.Error):
                self._cpu_seconds[process.pid] = sum(process.cpu_times()[:2])
        spent = sum(seconds - before.get(pid, 0) for pid, seconds in self._cpu_seconds.items())
        return 100 * spent / (self._measured - then)


def memory_of(processes: Collection[psutil.Process]) -> int:
    """Return the total resident memory of the processes, in bytes."""
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total


def gpu_usage(pids: Collection[int]) -> dict[str, float]:
    """Return the GPU memory of these processes and the highest load among their GPUs, from `nvidia-smi`.

    The load is that of the whole GPU, because the query gives none for a single process.
    """
    if not shutil.which("nvidia-smi"):
        return {}
    with suppress(ValueError):
        ours = [
            (card, size) for pid, card, size in _query_gpus("compute-apps=pid,gpu_uuid,used_memory") if int(pid) in pids
        ]
        loads = dict(_query_gpus("gpu=uuid,utilization.gpu")) if ours else {}
        values = {
            metrics.GPU_LOAD: max(_number(loads.get(card, "")) for card, _ in ours),
            metrics.GPU_MEMORY: sum(_number(size) for _, size in ours) * _MEBIBYTE / _MEGABYTE,
        }
        return {name: value for name, value in values.items() if math.isfinite(value)}
    return {}


def _query_gpus(query: str) -> list[list[str]]:
    command = ["nvidia-smi", f"--query-{query}", "--format=csv,noheader,nounits"]
    output = output_of(command, _LONGEST_INTERVAL) or ""
    return [line.split(", ") for line in output.splitlines() if line]


def _number(text: str) -> float:
    return float(text) if text.isdecimal() else math.nan  # some GPUs report [N/A]


def _size_of(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                total += Path(parent, name).stat().st_size
    return total


class SpeedMeter:
    """Measure steps per second over a sliding window, leaving out pauses."""

    def __init__(self) -> None:
        self._regime: object = None
        self._last_sample: float | None = None
        self._clock = 0.0
        """Seconds spent running; it stands still during a pause."""
        self._advances: deque[tuple[float, int]] = deque()

    def sample(self, now: float, steps: int, *, running: bool, regime: object) -> float | None:
        """Record the step count and return the speed, or None if the measurement is still too short.

        A new `regime`, such as another pace, restarts the measurement.
        """
        if running and self._last_sample is not None:
            self._clock += now - self._last_sample
        self._last_sample = now
        advances = self._advances
        if regime != self._regime:
            self._regime = regime
            advances.clear()
        if running and (not advances or steps != advances[-1][1]):
            advances.append((self._clock, steps))
            # Trimmed only as steps come, so that a gradient update longer than the window does not read as zero.
            while len(advances) > 2 and self._clock - advances[1][0] > _WINDOW_SECONDS:
                advances.popleft()
        if not advances or self._clock - advances[0][0] < _SHORTEST_MEASUREMENT:
            return None
        return (steps - advances[0][1]) / (self._clock - advances[0][0])
