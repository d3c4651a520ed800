"""A run's checkpoints, settings and log."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QHeaderView, QTabWidget, QTreeWidget, QTreeWidgetItem

from ...core.display import format_size, format_value
from ...core.runs.folder import MANUAL, CheckpointInfo
from ..run_model import LOG_LINES, RunModel
from ..widgets import Card, code_view, column, tooltip


class Details(Card):
    def __init__(self) -> None:
        super().__init__()
        self.checkpoints = QTreeWidget()
        self.checkpoints.setRootIsDecorated(False)
        self.checkpoints.setUniformRowHeights(True)
        self.checkpoints.setAccessibleName("Checkpoints")
        self.checkpoints.setHeaderLabels(["Step", "Kind", "Score", "Size"])
        self.checkpoints.header().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.checkpoints.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.checkpoints.header().setStretchLastSection(False)
        self.settings = code_view("Settings")
        self.log = code_view("Log")
        self.log.setMaximumBlockCount(LOG_LINES)
        self.tabs = QTabWidget()
        self.tabs.tabBar().setFocusPolicy(Qt.FocusPolicy.TabFocus)
        for page in (self.checkpoints, self.settings, self.log):
            self.tabs.addTab(page, page.accessibleName())
        self.setLayout(column(self.tabs, margin=6))

    def show_run(self, run: RunModel) -> None:
        if self.settings.toPlainText() != run.config_text:
            self.settings.setPlainText(run.config_text)
        self.log.clear()
        self.add_log("".join(run.log))
        self.show_checkpoints(run.checkpoints)

    def show_checkpoints(self, checkpoints: list[CheckpointInfo]) -> None:
        position = self.checkpoints.verticalScrollBar().value()
        self.checkpoints.clear()
        for each in reversed(checkpoints):
            kind = "by hand" if each.kind == MANUAL else each.kind
            cells = [f"{each.step:,}", kind, format_value(each.score), format_size(each.size)]
            item = QTreeWidgetItem(self.checkpoints, cells)
            for index in range(len(cells)):
                item.setToolTip(index, tooltip(str(each.path)))
        self.checkpoints.verticalScrollBar().setValue(position)

    def add_log(self, text: str) -> None:
        """Follows the end, unless the person has scrolled away from it."""
        bar = self.log.verticalScrollBar()
        following = bar.value() == bar.maximum()
        end = QTextCursor(self.log.document())
        end.movePosition(QTextCursor.MoveOperation.End)
        end.insertText(text)
        if following:
            bar.setValue(bar.maximum())
