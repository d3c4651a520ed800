"""Supervise the engine: pass commands to it, collect its events, and keep the run's status.

The supervisor has a thread of its own and does not use torch, so the heartbeat continues whatever the engine is doing.
"""

import math
import os
import socket
import statistics
import threading
import time
from collections import deque
from dataclasses import fields, replace

import numpy as np

from ..config.run_config import RunConfig
from ..doctor.error_boundary import ErrorBoundary, Part
from ..doctor.stack_collector import StackCollector
from ..envs.keymaps.keymap import KeyMap
from ..errors import BadInput
from ..findings import catalogue
from ..findings.finding import Code, Finding
from ..process.link_over_pipes import SupervisorEnd
from ..protocol import commands
from ..protocol.job import Job
from ..protocol.link import (
    CheckpointsChanged,
    DemonstrationsChanged,
    Event,
    Link,
    Notice,
    Output,
    PolicyCopy,
    Progress,
    Reply,
    Scalars,
    SetupDone,
)
from ..protocol.run_update import Listener, RunUpdate
from ..runs.checkpoints import BEST, CheckpointLister, read_checkpoint
from ..runs.demonstrations import list_demonstrations
from ..runs.diagnosis import Diagnosis
from ..runs.metrics import EPISODE_REWARD, POINT
from ..runs.plot_marks import Mark
from ..runs.read_whole_run import read_run
from ..runs.status import RECENT_EPISODES, Phase, State, Status, force_stop_warning, load_status
from ..util.error_log import logging_errors
from .active_findings import ActiveFindings
from .file_channel import CommandFiles
from .notifications import Notifier
from .resource_usage import SpeedMeter, UsageMeter
from .run_writer import LineKeeper, LogRateLimiter, RunWriter
from .socket_channel import ChannelServer
from .watchdog import Watchdog

_UPDATE_SECONDS = 0.1
_DISK_SECONDS = 0.25
_PROGRESS_FIELDS = {each.name for each in fields(Progress)} & {each.name for each in fields(Status)}
"""A field that both classes have is copied into the status by its name."""

_Rows = dict[str, list[tuple[int, float, float]]]


class Supervisor:
    """Turn the engine's events into the run's files and into updates for listeners, and route commands.

    `send`, `follow` and `unfollow` may be called from any thread. Listeners are called on the supervisor's thread.
    """

    def __init__(self, job: Job, link: Link, listener: Listener) -> None:
        self._folder = job.folder
        self._link = link
        self._boundary = ErrorBoundary(link.emit, lambda: link.progress.steps, passes=())
        self._listeners: list[Listener] = []
        self._new_listeners: deque[Listener] = deque([listener])
        self._checkpoints = CheckpointLister(job.folder)
        self._speed_meter = SpeedMeter()
        self._recent_rewards: deque[float] = deque(maxlen=RECENT_EPISODES)
        self._findings = ActiveFindings()
        self._log_limiter = LogRateLimiter()
        self._lines = LineKeeper()
        self._is_repeated_learn = bool(job.continues_at)
        self._usage_meter = UsageMeter(link, job.folder.path)
        self._notifier = Notifier(job.folder, lambda text: link.emit(Output(text, is_ours=True)))
        self._viewers: dict[str, commands.Subscribe] = {}
        self._policy: PolicyCopy | None = None
        self._keymap: KeyMap | None = None
        self._last_write = self._last_heartbeat = time.monotonic()
        self._outcome: State | None = None
        self._has_just_resumed = False
        self._thread = threading.Thread(target=self._watch, name="reins-supervisor", daemon=True)
        self._supervisor_end: SupervisorEnd | None = None
        self._steps_before_resume: int | None = None
        earlier = load_status(job.folder.status)
        best = read_checkpoint(job.folder.best)
        link.progress.steps = job.first_step
        link.progress.total_steps = max(earlier.total_steps, job.config.steps)
        if job.checkpoint:
            self._steps_before_resume = earlier.steps  # restored if the resume never begins
        link.events.extend(job.findings)
        self._status = Status(
            steps=job.first_step,
            total_steps=link.progress.total_steps,
            pid=os.getpid(),
            supervisor_pid=os.getpid(),
            host=socket.gethostname(),
            started=earlier.started,
            heartbeat=time.time(),
            seconds_trained=earlier.seconds_trained,
            best_eval=best.score if best else None,
            best_success=best.success if best else None,
            is_guest=job.is_guest,
            job=job.slurm_job,
            cluster=earlier.cluster if job.slurm_job else "",
            folder=str(job.folder.path),
        )
        try:
            self._run_writer = RunWriter(job)
            self._command_files = CommandFiles(job.folder)
            self.stack_collector = StackCollector()
            self.diagnostics_dir = self.stack_collector.folder
            self._watchdog = Watchdog(link, self.stack_collector, job)
            self._channel = ChannelServer(job.folder, self)
        except OSError as error:
            raise BadInput(f"cannot train in {job.folder.path}: {error}") from None

    def start(self, trainer_pid: int, supervisor_end: SupervisorEnd | None = None) -> None:
        """Start the supervisor's threads. Without a `supervisor_end`, the trainer is a thread of this process."""
        self._supervisor_end = supervisor_end
        if supervisor_end and not self._status.is_guest:
            self._watchdog.give_up = supervisor_end.give_up
        self._status = replace(self._status, pid=trainer_pid)
        self._run_writer.create_reserve()
        self._boundary.retry(Part.RUN_FILES, self._write)
        self._thread.start()
        self._watchdog.start()
        self._usage_meter.start(trainer_pid)

    def finish(self, outcome: State) -> Status:
        """Record the run's final state, stop the supervisor's threads, and return the final status."""
        if not self._thread.ident:
            self.start(os.getpid())
        self._watchdog.stop()
        self._usage_meter.stop()
        self.stack_collector.close()
        if outcome is State.FINISHED:
            self._link.emit(catalogue.cleared(Code.STALLED))
        self._outcome = outcome
        self._link.urgent.set()
        self._thread.join()
        if self._status.state is not outcome:  # the last tick has failed
            self._status = replace(self._status, state=outcome, phase=Phase.ENDED, findings=self._findings.findings)
            self._boundary.retry(Part.RUN_FILES, self._write)
        self._channel.close()
        self._notifier.wait()
        if self._collect_events(is_last=True).log:
            with logging_errors("The end of a run's log could not be written", Exception):
                self._run_writer.flush()
        self._run_writer.release_reserve()
        return self._status

    def send(self, message: commands.Message) -> None:
        """Handle a command that is for the supervisor, and pass any other to the engine."""
        request_id, command = commands.unwrap(message)
        match command:
            case commands.ForceStop(confirmed=False) if self._status.is_guest:
                self._link.emit(
                    Reply(request_id, force_stop_warning(self._status) + " To do that, add --yes"), urgent=True
                )
            case commands.ForceStop() if self._supervisor_end:
                self._supervisor_end.force_stop()
            case commands.DumpStacks():
                self._watchdog.request_stacks(request_id)
            case commands.ForceStop():
                refusal = "This run trains in a thread, which cannot be killed. Stop it, or end its whole process"
                self._link.emit(Reply(request_id, refusal), urgent=True)
            case commands.Subscribe():
                self._viewers = self._viewers | {command.viewer: command}
                self._link.send(commands.Subscribe.of_all(self._viewers.values()))
            case commands.Resume() if self._findings.active(Code.DISK):
                self._link.emit(catalogue.cleared(Code.DISK))
                self._run_writer.create_reserve()
                self._link.send(message)
            case _:
                self._link.send(message)

    def follow(self, listener: Listener) -> None:
        """Add a listener. Its first update holds the run's whole record."""
        self._new_listeners.append(listener)
        self._link.urgent.set()

    def unfollow(self, listener: Listener) -> None:
        self._listeners = [each for each in self._listeners if each != listener]

    def _watch(self) -> None:
        self._boundary.retry(Part.CLIENTS, self._add_new_listeners, [])
        self._boundary.call(Part.PROVENANCE, self._run_writer.add_provenance)
        while True:
            self._link.urgent.clear()
            outcome = self._outcome
            self._boundary.retry(Part.EVENTS, self._tick, outcome)
            if outcome:
                return
            self._link.urgent.wait(_UPDATE_SECONDS)

    def _tick(self, outcome: State | None) -> None:
        """Pass on commands, collect events, write the files and update the listeners. Any of these may fail alone."""
        retry = self._boundary.retry
        for message in retry(Part.COMMANDS, self._command_files.collect) or ():
            retry(Part.COMMANDS, self.send, message)
        update = self._collect_events(is_last=outcome is not None)
        before = self._status.state
        progress = replace(self._link.progress)
        self._refresh_status(progress, outcome)
        retry(Part.STATUS, self._refresh_figures, progress)
        new_listeners = len(self._new_listeners)
        if (
            self._status.state is not before
            or any(map(self._command_files.expects, update.replies))
            or new_listeners
            or self._has_just_resumed
            or time.monotonic() - self._last_write >= _DISK_SECONDS
        ):
            retry(Part.RUN_FILES, self._write)
        for reply in update.replies:
            self._command_files.reply(reply)
        update.status = self._status
        if not (self._is_repeated_learn and outcome is State.FINISHED):  # a notebook may call learn() in a loop
            self._boundary.call(Part.NOTIFICATIONS, self._notifier.observe, self._status)
        if self._has_just_resumed:
            self._has_just_resumed = False
            self._reload_record(update)
        for listener in self._listeners:
            retry(Part.CLIENTS, listener, update)
        if new_listeners:
            retry(Part.CLIENTS, self._add_new_listeners, update.replies)

    def _reload_record(self, update: RunUpdate) -> None:
        """Put the whole record into the update, because a resume has hidden what lay beyond its checkpoint."""
        with logging_errors("A resumed run could not be read", Exception):
            update.record = read_run(self._folder)
            update.points = {}
            update.marks = []

    def _add_new_listeners(self, replies: list[Reply]) -> None:
        """Send each new listener the run's record and the newest `replies`, which may be to its own first requests.

        Call it just after a write, when the folder holds exactly what the updates so far have carried.
        """
        record = None
        with logging_errors("A run could not be read for a new client", Exception):
            record = read_run(self._folder)
        while self._new_listeners:
            listener = self._new_listeners.popleft()
            self._listeners = [*self._listeners, listener]
            listener(RunUpdate(self._status, record, replies=replies, keymap=self._keymap, policy=self._policy))

    def _collect_events(self, *, is_last: bool) -> RunUpdate:
        """Drain the link's events into an update, and buffer that for writing."""
        update = RunUpdate(self._status)
        events = self._link.events
        rows: _Rows = {}
        log: list[str] = []
        for _ in range(len(events)):
            self._boundary.retry(Part.EVENTS, self._apply_event, events.popleft(), update, rows, log)
        update.points = {name: np.array(new, POINT) for name, new in rows.items()}
        log.append(self._lines.output(self._log_limiter.release() if is_last else self._log_limiter.admit("")))
        update.log = "".join(log) + self._lines.overdue(is_last=is_last)
        update.frame = self._link.frames.pop() if self._link.frames else None
        self._recent_rewards.extend(value for *_, value in rows.get(EPISODE_REWARD, ()) if math.isfinite(value))
        self._boundary.retry(Part.RUN_FILES, self._run_writer.add, update)
        return update

    def _apply_event(self, event: Event, update: RunUpdate, rows: _Rows, log: list[str]) -> None:
        match event:
            case Scalars():
                for name, value in event.values.items():
                    rows.setdefault(name, []).append((event.step, event.wall_time, value))
            case Output(is_ours=True):
                log.append(self._lines.own(event.text))
            case Output():
                log.append(self._lines.output(self._log_limiter.admit(event.text)))
            case SetupDone() if self._steps_before_resume is not None:
                self._steps_before_resume = None
                self._has_just_resumed = True
                self._run_writer.begin()
            case Notice():
                update.notice = event.text
                log.append(self._lines.own(event.text + "\n"))
            case Finding():
                if text := self._findings.note(event):
                    log += [self._lines.output(self._log_limiter.release()), self._lines.own(text)]
                    update.findings_text += text
                if event.code == Code.DISK and not event.cleared:
                    self._run_writer.release_reserve()
            case Mark():
                update.marks.append(event)
            case Reply():
                update.replies.append(event)
            case CheckpointsChanged() if update.checkpoints is None:
                self._list_checkpoints(update)
            case DemonstrationsChanged() if update.demonstrations is None:
                update.demonstrations = list_demonstrations(self._folder)
            case PolicyCopy():
                update.policy = self._policy = event
            case RunConfig():
                update.config = event
                self._watchdog.stall_after = event.watch.stall_after
            case Diagnosis():
                update.diagnosis = event
            case KeyMap():
                update.keymap = self._keymap = event

    def _list_checkpoints(self, update: RunUpdate) -> None:
        update.checkpoints = self._checkpoints.list()
        if best := next((each for each in update.checkpoints if each.kind == BEST), None):
            self._status = replace(self._status, best_eval=best.score, best_success=best.success)

    def _refresh_status(self, progress: Progress, outcome: State | None) -> None:
        """Copy the engine's progress and the findings into the status."""
        starting = progress.phase is Phase.STARTING
        self._status = replace(
            replace(self._status, **{name: getattr(progress, name) for name in _PROGRESS_FIELDS}),
            state=outcome or (State.STARTING if starting else State.PAUSED if progress.paused else State.RUNNING),
            heartbeat=time.time(),
            episode_return=progress.episode_return if math.isfinite(progress.episode_return) else None,
            place=self._watchdog.place if progress.phase is Phase.SCRIPT and not outcome else "",
            findings=self._findings.findings,
        )
        if outcome:
            phase = Phase.QUEUED if outcome is State.QUEUED else Phase.ENDED
            steps = progress.steps if self._steps_before_resume is None else self._steps_before_resume
            self._status = replace(
                self._status, phase=phase, steps=steps, person_driving=False, controller_driving=False
            )

    def _refresh_figures(self, progress: Progress) -> None:
        """Work out the status's time, speed, recent reward and load."""
        now = time.monotonic()
        regime = progress.pace, progress.person_driving, progress.phase is Phase.WARMING_UP
        is_moving = not self._findings.active(Code.STALLED)
        is_running = self._status.state is State.RUNNING and is_moving
        self._status = replace(
            self._status,
            seconds_trained=self._status.seconds_trained + now - self._last_heartbeat,
            steps_per_second=self._speed_meter.sample(
                now, progress.steps, running=is_running, regime=(regime, is_moving)
            ),
            recent_reward=statistics.mean(self._recent_rewards) if self._recent_rewards else None,
            usage=self._usage_meter.newest,
        )
        self._last_heartbeat = now

    def _write(self) -> None:
        """Write the run's files. What fails is tried again with the next write.

        Training is paused only if the disk is full or the folder has gone, since no checkpoint could be saved then.
        """
        self._last_write = time.monotonic()
        try:
            self._run_writer.write(self._status)
        except OSError as error:
            self._run_writer.release_reserve()
            if self._outcome:
                with logging_errors("A run's last status could not be written", OSError):
                    self._run_writer.write(self._status)
            elif not self._folder.is_unusable_after(error):
                self._boundary.report(Part.RUN_FILES, error)
            elif not self._link.progress.paused:
                self._link.emit(catalogue.disk(self._status.steps, error))
                self._link.send(commands.Pause())
