"""What the window knows about one run, whether it is live or stored."""

import statistics
from collections import deque
from collections.abc import Mapping

from PySide6.QtCore import QObject, QSize, Signal

from ...core.envs.frames import Frame
from ...core.envs.keymaps.keymap import KeyMap
from ...core.playback.messages import PlayerState
from ...core.protocol.update import RunUpdate
from ...core.runs.checkpoints import CheckpointInfo
from ...core.runs.demonstrations import Demonstration
from ...core.runs.metrics import EPISODE_REWARD, Points
from ...core.runs.record import RunRecord
from ...core.runs.status import Status
from ..curves.series import Curves

LOG_LINES = 2000
_LONGEST_LOG_PIECE = 20_000


class RunModel(QObject):
    """The charts poll `series` and `marks` on a timer; everything else is announced."""

    replaced = Signal()
    episodes_added = Signal()
    status_changed = Signal()
    config_changed = Signal()
    checkpoints_changed = Signal()
    frame_changed = Signal()
    demonstrations_changed = Signal()
    logged = Signal(str)

    def __init__(self, record: RunRecord, curves: Curves) -> None:
        super().__init__()
        self.folder = record.folder
        self.keymap: KeyMap | None = None
        self.frame: Frame | None = None
        self.take: PlayerState | None = None
        """The newest policy at play, while the view shows that and not the training environment."""
        self.room = QSize()
        """The largest view that has shown the last take, in pixels."""
        self._replace(record, curves)

    def apply(self, update: RunUpdate, curves: Curves | None) -> None:
        """Take in an update, but for its status, points and frame. `curves` are those of its record."""
        if update.record and curves is not None:
            self._replace(update.record, curves)
        if update.config:
            self.config = update.config
            self.config_changed.emit()
        self.marks.extend(update.marks)
        if update.checkpoints is not None:
            self.set_checkpoints(update.checkpoints)
        if update.demonstrations is not None:
            self.set_demonstrations(update.demonstrations)
        if text := update.log[-_LONGEST_LOG_PIECE:]:  # log.txt has it all
            self.log.extend(text.splitlines(keepends=True))
            self.logged.emit(text)

    def _replace(self, record: RunRecord, curves: Curves) -> None:
        self.status = record.status
        self.config = record.config
        self.marks = record.marks
        self.checkpoints = record.checkpoints
        self.demonstrations = record.demonstrations
        self.log = deque(record.log.splitlines(keepends=True), maxlen=LOG_LINES)
        self.series = curves
        self.replaced.emit()

    def add_points(self, points: Mapping[str, Points]) -> None:
        self.series.add(points)
        if EPISODE_REWARD in points:
            self.episodes_added.emit()

    def set_status(self, status: Status) -> None:
        self.status = status
        self.status_changed.emit()

    def set_checkpoints(self, checkpoints: list[CheckpointInfo]) -> None:
        self.checkpoints = checkpoints
        self.checkpoints_changed.emit()

    def set_keymap(self, keymap: KeyMap) -> None:
        self.keymap = keymap

    def set_demonstrations(self, demonstrations: list[Demonstration]) -> None:
        self.demonstrations = demonstrations
        self.demonstrations_changed.emit()

    def set_take(self, take: PlayerState | None) -> None:
        if take is not self.take:
            self.take = take
            self.room = QSize()
            self.frame_changed.emit()

    @property
    def users_score(self) -> float | None:
        """The mean of the episodes that are kept: of those that they drove whole, if there are any."""
        scored = [each for each in self.demonstrations if each.score is not None and not each.is_discarded]
        scores = [each.score or 0.0 for each in [each for each in scored if each.is_whole] or scored]
        return statistics.fmean(scores) if scores else None

    def set_frame(self, frame: Frame) -> None:
        self.frame = frame
        self.frame_changed.emit()
