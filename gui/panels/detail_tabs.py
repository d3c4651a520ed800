"""Show the details of a run in tabs."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QTabWidget

from ...core.config.run_config import RunConfig
from ...core.config.yaml_io import config_text
from ..models.run_model import LOG_LINES, RunModel
from ..widgets import Card, code_view, column
from .checkpoint_list import CheckpointList
from .demonstration_list import DemonstrationList


class Details(Card):
    """Show tabs for a run's checkpoints, the user's episodes, the settings and the log."""

    def __init__(self) -> None:
        super().__init__()
        self.checkpoints = CheckpointList()
        self.teaching = DemonstrationList()
        self.settings = code_view("Settings")
        self.log = code_view("Log")
        self.log.setMaximumBlockCount(LOG_LINES)
        self.tabs = QTabWidget()
        self.tabs.tabBar().setFocusPolicy(Qt.FocusPolicy.TabFocus)
        for page in (self.checkpoints, self.teaching, self.settings, self.log):
            self.tabs.addTab(page, page.accessibleName())
        self.setLayout(column(self.tabs, margin=6))

    def show_run(self, run: RunModel) -> None:
        self.show_config(run.config)
        self.log.clear()
        self.add_log("".join(run.log))
        self.checkpoints.show_checkpoints(run.checkpoints)
        self.teaching.show_demonstrations(run.demonstrations)

    def show_config(self, config: RunConfig) -> None:
        if self.settings.toPlainText() != (text := config_text(config)):
            self.settings.setPlainText(text)

    def add_log(self, text: str) -> None:
        """Append text to the log and scroll to its end, unless the user has scrolled away from the end."""
        bar = self.log.verticalScrollBar()
        following = bar.value() == bar.maximum()
        end = QTextCursor(self.log.document())
        end.movePosition(QTextCursor.MoveOperation.End)
        end.insertText(text)
        if following:
            bar.setValue(bar.maximum())
