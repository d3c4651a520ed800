"""Hold what the window knows about one run, whether it is live or stored."""

import statistics
from collections import deque
from collections.abc import Mapping

from PySide6.QtCore import QObject, QSize, Signal

from ...core.envs.frames import Frame
from ...core.envs.keymaps.keymap import KeyMap
from ...core.playback.messages import PlayerState
from ...core.protocol.run_update import RunUpdate
from ...core.runs.checkpoints import CheckpointInfo
from ...core.runs.demonstrations import Demonstration
from ...core.runs.diagnosis import Diagnosis
from ...core.runs.metrics import EPISODE_REWARD, Points
from ...core.runs.read_whole_run import RunRecord
from ...core.runs.status import Status
from ..curves.series import Curves

LOG_LINES = 2000
_MAX_LOG_CHARACTERS = 20_000


class RunModel(QObject):
    """Hold a run's status, settings, curves, checkpoints and log, and signal their changes.

    The charts poll `series` and `marks` on a timer instead of waiting for a signal.
    """

    replaced = Signal()
    episodes_added = Signal()
    status_changed = Signal()
    # These five carry the model.
    config_changed = Signal(object)
    checkpoints_changed = Signal(object)
    diagnosis_changed = Signal(object)
    frame_changed = Signal(object)
    demonstrations_changed = Signal(object)

    logged = Signal(str)

    def __init__(self, record: RunRecord, curves: Curves) -> None:
        super().__init__()
        self.folder = record.folder
        self.keymap: KeyMap | None = None
        self.diagnosis: Diagnosis | None = None
        self.frame: Frame | None = None
        self.player_state: PlayerState | None = None
        """The state of a policy's playback, or None while the view shows the training environment."""
        self.is_played = False
        """Whether the view plays one of its policies, or is loading one."""
        self.view_size = QSize()
        """The size in pixels of the largest view that has shown the latest playback frame."""
        self.series = curves
        self._replace(record, curves)

    def apply(self, update: RunUpdate, curves: Curves | None) -> None:
        """Apply an update, except for its status, points and frame. `curves` are those of the update's record."""
        if update.record and curves is not None:
            self._replace(update.record, self.series if self.folder.machine else curves)  # theirs come another way
        if update.config:
            self.config = update.config
            self.config_changed.emit(self)
        if update.diagnosis:
            self.diagnosis = update.diagnosis
            self.diagnosis_changed.emit(self)
        self.marks.extend(update.marks)
        if update.checkpoints is not None:
            self.set_checkpoints(update.checkpoints)
        if update.demonstrations is not None:
            self.set_demonstrations(update.demonstrations)
        if text := update.log[-_MAX_LOG_CHARACTERS:]:  # log.txt has the whole text
            self.log.extend(text.splitlines(keepends=True))
            self.logged.emit(text)

    def _replace(self, record: RunRecord, curves: Curves) -> None:
        self.status = record.status
        self.config = record.config
        self.marks = record.marks
        self.checkpoints = record.checkpoints
        self.demonstrations = record.demonstrations
        self.diagnosis = record.diagnosis
        self.log = deque(record.log.splitlines(keepends=True), maxlen=LOG_LINES)
        self.series = curves
        self.replaced.emit()

    def set_curves(self, curves: Curves) -> None:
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
        self.checkpoints_changed.emit(self)

    def set_keymap(self, keymap: KeyMap) -> None:
        self.keymap = keymap

    def set_demonstrations(self, demonstrations: list[Demonstration]) -> None:
        self.demonstrations = demonstrations
        self.demonstrations_changed.emit(self)

    def set_player_state(self, state: PlayerState | None) -> None:
        if state is not self.player_state:
            self.player_state = state
            self.view_size = QSize()
            self.frame_changed.emit(self)

    @property
    def user_score(self) -> float | None:
        """Return the mean score of the user's episodes, other than corrections and those discarded.

        If the user drove any of them from start to end, only those count.
        """
        kept = (each for each in self.demonstrations if each.corrected_seed is None and not each.is_discarded)
        scored = [each for each in kept if each.score is not None]
        scores = [each.score or 0.0 for each in [each for each in scored if each.is_whole] or scored]
        return statistics.fmean(scores) if scores else None

    def set_frame(self, frame: Frame) -> None:
        self.frame = frame
        self.frame_changed.emit(self)
