"""The run that this window is training: its worker, its model, and the commands that steer it."""

from PySide6.QtCore import QObject, Signal

from ..core.hosts.launch import PreparedRun
from ..core.runs.record import RunRecord
from ..core.runs.status import Pace, State, Status
from ..core.training import commands
from .run_model import RunModel
from .worker import TrainingWorker

PACE_TITLES = {Pace.MAX: "Maximum", Pace.REAL: "Real time", Pace.SLOW: "Slow motion"}


class LiveRun(QObject):
    """`paused`, `driving` and `pace` follow the person at once, and the engine once it has caught up."""

    changed = Signal()
    noticed = Signal(str)
    ended = Signal()

    def __init__(self, prepared: PreparedRun, record: RunRecord, parent: QObject) -> None:
        super().__init__(parent)
        self.model = RunModel(record)
        self.paused = False
        self.driving = False
        self.stopping = False
        self.pace = Pace.MAX
        self._watched = False
        self._commands_sent = 0
        self._worker = TrainingWorker(prepared, self)
        self._worker.points_added.connect(self.model.add_points)
        self._worker.checkpoints_changed.connect(self.model.set_checkpoints)
        self._worker.marked.connect(self.model.add_mark)
        self._worker.logged.connect(self.model.add_log)
        self._worker.keymap_found.connect(self.model.set_keymap)
        self._worker.noticed.connect(self.noticed)
        self._worker.picture_waiting.connect(self._take_picture)
        self._worker.status_changed.connect(self._take_status)
        self._worker.finished.connect(self._end)

    def start(self) -> None:
        self._worker.start()

    def wait(self) -> None:
        self._worker.wait()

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

    def toggle_takeover(self) -> None:
        self.driving = not self.driving
        if self.driving:
            self.paused = False
            self._send(commands.TakeOver(), "Taking over…")
        else:
            self._send(commands.HandBack(), "Handing back…")

    def hold_keys(self, keys: tuple[str, ...]) -> None:
        self._send(commands.HoldKeys(keys))

    def set_watched(self, watched: bool) -> None:
        if watched != self._watched:
            self._watched = watched
            self._send(commands.Watch(watched))
        if self.driving and not watched:
            self.toggle_takeover()  # or the idle action would go on being recorded as the person's

    def _send(self, command: commands.Command, answer: str = "") -> None:
        self._commands_sent += 1
        self._worker.send(command)
        if answer:
            self.noticed.emit(answer)
            self.changed.emit()

    def _take_picture(self) -> None:
        if picture := self._worker.take_picture():
            self.model.set_picture(picture)

    def _take_status(self, status: Status, commands_read: int) -> None:
        before = self.paused, self.driving, self.pace, self.model.status.state
        if commands_read == self._commands_sent:
            self.paused, self.driving, self.pace = status.state is State.PAUSED, status.person_driving, status.pace
        self.model.set_status(status)
        if before != (self.paused, self.driving, self.pace, status.state):
            self.changed.emit()

    def _end(self) -> None:
        self.wait()
        status = self.model.status
        kept = "The run is kept" if status.state is State.FAILED else "Saved"
        self.noticed.emit(
            f"{status.state.value.capitalize()} at step {status.steps:,}. {kept} in {self.model.folder.path}"
        )
        self.ended.emit()
