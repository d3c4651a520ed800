"""Let the user drive on from a step of an episode, and decide whether the agent should learn from that."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from ...core.config.run_config import RunConfig
from ...core.playback.messages import Correction, CorrectionRequest, CorrectionStart, PlaybackUpdate, PlayerKind
from ...core.util.formatting import counted, format_value
from ..models.workspace import Workspace
from ..theme import Theme
from ..widgets import set_role
from .playback_window import PlaybackWindow


class CorrectionWindow(PlaybackWindow):
    """Play as a `PlaybackWindow` does, but always from one step, and offer to keep what has been driven."""

    corrected = Signal(Correction)

    def __init__(
        self,
        parent: QWidget,
        workspace: Workspace,
        theme: Theme,
        machine: str,
        config: RunConfig,
        start: CorrectionStart,
    ) -> None:
        super().__init__(parent, workspace, theme, machine, config, [PlayerKind.USER], (PlayerKind.USER,), start)
        self.setWindowTitle("Drive from here")
        self._first = start.position
        self._agent_reward = start.episode.info.reward
        self.next_button.setText("Try again")
        self.next_button.setShortcut(self.next_button.toolTip())  # a new text clears the shortcut
        self.save_button.hide()
        self.teach_button = self._button("Teach this", "Ctrl+Return")
        self.teach_button.setEnabled(False)
        self.tools.addWidget(self.teach_button)
        self.teach_button.clicked.connect(lambda: self.worker.send(CorrectionRequest()))
        self.worker.answered.connect(self._finish)

    def _show_update(self, update: PlaybackUpdate) -> None:
        super()._show_update(update)
        state = update.player_states[0]
        driven = state.length - self._first
        self.teach_button.setEnabled(driven > 0)
        # It is still offered, since the reward may be what is wrong.
        is_worse = state.is_over and state.score < self._agent_reward
        set_role(self.teach_button, "" if is_worse else "primary")
        if state.is_over:
            warning = ". Teaching this may make it worse" * is_worse
            scores = map(format_value, (state.score, self._agent_reward))
            self.note.setText("You got {}, and the agent {}".format(*scores) + warning)
        else:
            self.note.setText(f"You drove {counted(driven, 'step')}" if driven else f"From step {self._first:,}")

    def _finish(self, correction: Correction) -> None:
        if correction.arrays:
            self.corrected.emit(correction)
            self.accept()
