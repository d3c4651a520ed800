"""Steer a live run from the window."""

import uuid

from PySide6.QtCore import QObject, Signal

from ...core.config.run_config import Settings
from ...core.envs.keymaps.keymap import KeyMap
from ...core.protocol import commands
from ...core.protocol.link import PolicyCopy
from ...core.protocol.run_update import RunUpdate
from ...core.runs.folder import RunFolder
from ...core.runs.status import Pace, State, Status
from ..curves.series import Curves
from ..workers.run_worker import Worker
from .run_model import RunModel

GUIDED_EPISODES = 3
_VIEWER = "window"
PACE_TITLES = {Pace.MAX: "Maximum", Pace.REAL: "Real time", Pace.SLOW: "Slow motion"}

_SHOWN_AT_ONCE = commands.Pause | commands.Resume | commands.SetPace | commands.TakeOver | commands.HandBack


class RunController(QObject):
    """Send the user's commands to a run through its worker, and apply the run's updates to its model.

    `paused`, `driving` and `pace` change as soon as the user asks. They follow the run's status again once the run has
    replied to those commands.
    """

    changed = Signal()
    noticed = Signal(str)
    keymap_found = Signal(KeyMap)
    stacks_received = Signal(str)
    """Carries the stack traces that `request_stacks` asked for."""
    policy_copied = Signal(PolicyCopy)
    progressed = Signal(RunFolder, Status)
    ended = Signal(object)
    """Carries this controller."""

    def __init__(self, model: RunModel, worker: Worker, parent: QObject) -> None:
        super().__init__(parent)
        self.model = model
        self.has_keys_and_frames = worker.has_keys_and_frames
        self.paused = model.status.state is State.PAUSED
        self.driving = False
        self.stopping = False
        self.pace = Pace.MAX
        self.policy: PolicyCopy | None = None
        self._subscription = commands.Subscribe(False, _VIEWER)
        self._started_takeover = False
        self._pending_requests: set[str] = set()
        self._stack_requests: set[str] = set()
        self._is_detached = False
        self._worker = worker
        worker.setParent(self)
        worker.updated.connect(self._on_update)
        worker.points_added.connect(self.model.add_points)
        worker.frame_waiting.connect(self._on_frame_waiting)
        worker.status_changed.connect(self._on_status)
        worker.finished.connect(self._on_finished)

    def detach(self) -> None:
        """Stop following a run in another process, which goes on training."""
        self._is_detached = True
        self._worker.requestInterruption()

    def toggle_pause(self) -> None:
        self.paused = not self.paused
        self._send(*((commands.Pause(), "Paused") if self.paused else (commands.Resume(), "Resumed")))

    def single_step(self) -> None:
        self._send(commands.SingleStep(), "One step")

    def set_pace(self, pace: Pace) -> None:
        self.pace = pace
        self._send(commands.SetPace(pace), f"Pace: {PACE_TITLES[pace].lower()}")

    def save_checkpoint(self) -> None:
        self._send(commands.SaveCheckpoint(), "Saving a checkpoint…")

    def evaluate(self) -> None:
        self._send(commands.Evaluate(), "Evaluating…")

    def stop(self) -> None:
        self.stopping = True
        self._send(commands.Stop(), "Stopping and saving…")

    def force_stop(self) -> None:
        self.stopping = True
        self._send(commands.ForceStop(confirmed=True), "Saving what can be reached, and ending the run's processes…")

    def request_stacks(self) -> None:
        """Ask the run for its stack traces, which arrive through `stacks_received`."""
        self._send(commands.DumpStacks(), "Asking where the run is…")

    def change(self, settings: Settings) -> None:
        self._send(commands.ChangeSettings(settings), "Changing settings…")

    def toggle_takeover(self) -> None:
        self.driving = self._started_takeover = not self.driving
        if self.driving:
            self.paused = False
            episodes = GUIDED_EPISODES if self.model.config.teach.guided else 0
            self._send(commands.TakeOver(keymap=self.model.keymap, episodes=episodes), "Taking over…")
        else:
            self._send(commands.HandBack(), "Handing back…")

    def toggle_controller(self) -> None:
        if self.model.status.controller_driving:
            self._send(commands.HandBack(), "Stopping the controller…")
        else:
            self._send(commands.StartController(), "The controller drives from the next episode")

    def hold_keys(self, keys: tuple[str, ...]) -> None:
        self._worker.send(commands.HoldKeys(keys))

    def reload_demonstrations(self) -> None:
        self._worker.send(commands.ReloadDemonstrations())

    def set_watched(self, watched: bool, *, frames: bool = True, policy: bool = False) -> None:
        """Subscribe to frames or policy copies while the run is watched.

        A takeover that this window started ends when the run stops being watched.
        """
        if (subscription := commands.Subscribe(watched and frames, _VIEWER, watched and policy)) != self._subscription:
            self._subscription = subscription
            self._worker.send(subscription)
        if self._started_takeover and self.driving and not watched:
            self.toggle_takeover()  # otherwise the idle action would go on being recorded as the user's

    def _send(self, command: commands.Command, notice: str) -> None:
        """Send a command as a request that the run replies to, and show `notice` to the user."""
        request_id = uuid.uuid4().hex
        if isinstance(command, _SHOWN_AT_ONCE):
            self._pending_requests.add(request_id)
        if isinstance(command, commands.DumpStacks):
            self._stack_requests.add(request_id)
        self._worker.send(commands.Request(request_id, command))
        self.noticed.emit(notice)
        self.changed.emit()

    def _on_update(self, update: RunUpdate, curves: Curves | None) -> None:
        self.model.apply(update, curves)
        if update.keymap:
            self.keymap_found.emit(update.keymap)
        if update.config:
            self.changed.emit()
        if update.policy:
            self.policy = update.policy
            self.policy_copied.emit(update.policy)
        if update.notice:
            self.noticed.emit(update.notice)
        for reply in update.replies:
            self._pending_requests.discard(reply.request_id)
            if reply.refusal:
                self.noticed.emit(reply.refusal)
            if reply.text and reply.request_id in self._stack_requests:
                self.stacks_received.emit(reply.text)

    def _on_frame_waiting(self) -> None:
        if frame := self._worker.take_frame():
            self.model.set_frame(frame)

    def _on_status(self, status: Status) -> None:
        before = self.paused, self.driving, self.pace, self.model.status.state, self.model.status.controller_driving
        if not self._pending_requests:
            self.paused = status.state is State.PAUSED
            self.driving = status.person_driving
            self.pace = status.pace
        self.model.set_status(status)
        self.progressed.emit(self.model.folder, status)
        if before != (self.paused, self.driving, self.pace, status.state, status.controller_driving):
            self.changed.emit()

    def _on_finished(self) -> None:
        self._worker.wait()
        status = self.model.status
        if status.state.is_over and not self._is_detached:
            outcome = f"{status.state.value.capitalize()} at step {status.steps:,}"
            self.noticed.emit(f"{outcome}. The run is in {self.model.folder.path}")
        self.ended.emit(self)
