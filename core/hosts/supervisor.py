"""Stands beside the engine: batches its events, and writes the run's status, metrics, marks and log.

It has a thread of its own and no use for torch, so the heartbeat goes on whatever the engine is doing.
"""

import math
import os
import socket
import statistics
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..envs.keymap import KeyMap
from ..envs.pictures import Picture
from ..runs.folder import CheckpointInfo, RunFolder
from ..runs.marks import Mark
from ..runs.metrics import EPISODE_REWARD, EVAL_REWARD, POINT, MetricWriter, Points
from ..runs.status import Finding, Phase, State, Status, read_status, write_status
from ..training.link import Link, Notice, Output, Progress, Saved, Scalars
from .speed import Speedometer

RECENT_EPISODES = 20

_BATCH_SECONDS = 0.1
_DISK_SECONDS = 0.25


@dataclass
class Batch:
    """The present status, and what has happened since the last batch."""

    status: Status
    commands_read: int = 0
    """How many commands the status already reflects."""
    points: dict[str, Points] = field(default_factory=dict)
    marks: list[Mark] = field(default_factory=list)
    log: str = ""
    notice: str = ""
    checkpoints: list[CheckpointInfo] | None = None
    keymap: KeyMap | None = None
    picture: Picture | None = None


Listener = Callable[[Batch], None]


class Supervisor:
    def __init__(self, folder: RunFolder, link: Link, listener: Listener) -> None:
        self._folder = folder
        self._link = link
        self._listener = listener
        self._status = replace(read_status(folder.status), pid=os.getpid(), host=socket.gethostname())
        self._metrics = MetricWriter(folder.metrics)
        self._speedometer = Speedometer()
        self._recent_rewards: deque[float] = deque(maxlen=RECENT_EPISODES)
        self._findings: dict[str, Finding] = {}
        self._unwritten: dict[Path, list[str]] = {folder.log: [], folder.marks: []}
        self._last_write = -math.inf
        self._outcome: State | None = None
        self._thread = threading.Thread(target=self._watch, name="reins-supervisor", daemon=True)
        link.progress.total_steps = self._status.total_steps

    def start(self) -> None:
        self._thread.start()

    def finish(self, outcome: State) -> Status:
        self._outcome = outcome
        self._link.urgent.set()
        self._thread.join()
        return self._status

    def _watch(self) -> None:
        while True:
            self._link.urgent.clear()
            outcome = self._outcome
            batch = self._gather()
            progress = replace(self._link.progress)
            changed_state = self._refresh_status(progress, outcome)
            if changed_state or time.monotonic() - self._last_write >= _DISK_SECONDS:
                self._write()
            batch.status, batch.commands_read = self._status, progress.commands_read
            self._listener(batch)
            if outcome:
                return
            self._link.urgent.wait(_BATCH_SECONDS)

    def _gather(self) -> Batch:
        batch, events = Batch(self._status), self._link.events
        rows: dict[str, list[tuple[int, float, float]]] = {}
        log = []
        for _ in range(len(events)):
            match event := events.popleft():
                case Scalars():
                    for name, value in event.values.items():
                        rows.setdefault(name, []).append((event.step, event.wall_time, value))
                case Output():
                    log.append(event.text)
                case Notice():
                    batch.notice = event.text
                    log.append(event.text + "\n")
                case Finding():
                    self._findings.setdefault(event.code, event)
                    log.append(f"{event.severity} at step {event.step:,}: {event.message}\n{event.detail}")
                case Mark():
                    batch.marks.append(event)
                case Saved():
                    batch.checkpoints = self._folder.list_checkpoints()
                case KeyMap():
                    batch.keymap = event
        batch.points = {name: np.array(new, POINT) for name, new in rows.items()}
        batch.log = "".join(log)
        batch.picture = self._link.pictures.pop() if self._link.pictures else None
        self._keep(batch)
        return batch

    def _keep(self, batch: Batch) -> None:
        self._metrics.add(batch.points)
        self._unwritten[self._folder.marks] += [mark.line() for mark in batch.marks]
        if batch.log:
            self._unwritten[self._folder.log].append(batch.log)
        if EPISODE_REWARD in batch.points:
            self._recent_rewards.extend(_finite(batch.points[EPISODE_REWARD][-RECENT_EPISODES:]))
        if EVAL_REWARD in batch.points:
            earlier = [] if self._status.best_eval is None else [self._status.best_eval]
            best = max(earlier + _finite(batch.points[EVAL_REWARD]), default=None)
            self._status = replace(self._status, best_eval=best)

    def _refresh_status(self, progress: Progress, outcome: State | None) -> bool:
        before = self._status.state
        starting = progress.phase is Phase.STARTING
        state = outcome or (State.STARTING if starting else State.PAUSED if progress.paused else State.RUNNING)
        speed = self._speedometer.sample(
            time.monotonic(),
            progress.steps,
            running=state is State.RUNNING,
            regime=(progress.pace, progress.person_driving, progress.phase is Phase.WARMING_UP),
        )
        self._status = replace(
            self._status,
            state=state,
            phase=Phase.ENDED if outcome else progress.phase,
            steps=progress.steps,
            total_steps=progress.total_steps,
            heartbeat=time.time(),
            pace=progress.pace,
            person_driving=progress.person_driving,
            countdown=progress.countdown,
            person_steps=progress.person_steps,
            steps_per_second=speed,
            recent_reward=statistics.fmean(self._recent_rewards) if self._recent_rewards else None,
            findings=tuple(self._findings.values()),
        )
        return state is not before

    def _write(self) -> None:
        """What cannot be written stays in memory for the next try."""
        self._last_write = time.monotonic()
        try:
            self._metrics.flush()
            for path, texts in self._unwritten.items():
                if texts:
                    with path.open("a", encoding="utf-8", errors="replace") as file:
                        file.writelines(texts)
                    texts.clear()
            write_status(self._folder.status, self._status)
        except OSError as error:
            message = f"The run folder cannot be written, and Reins keeps trying: {error}"
            self._findings.setdefault("disk", Finding("disk", "warning", self._status.steps, message))


def _finite(points: Points) -> list[float]:
    return [value for value in points["value"].tolist() if math.isfinite(value)]
