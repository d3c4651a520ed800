"""List a run's checkpoints."""

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QHeaderView, QTreeWidgetItem, QWidget

from ...core.runs.checkpoints import MANUAL, CheckpointInfo, newest_checkpoint
from ...core.util.formatting import format_share, format_size, format_value
from ..widgets import column, row, table, tooltip

_SUCCESS_COLUMN = 3


class CheckpointList(QWidget):
    """Show checkpoints newest first, above the buttons that act on the chosen one."""

    choice_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Checkpoints")
        self._rows: list[CheckpointInfo] = []
        self.table = table("Checkpoints", ["Step", "Kind", "Score", "Success", "Size"])
        self.table.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.table.header().setSectionResizeMode(1, QHeaderView.ResizeMode.Stretch)
        self.table.header().setStretchLastSection(False)
        self.table.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.table.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self.tools = row(spacing=0)
        self.setLayout(column(self.table, self.tools, spacing=0))
        self.table.itemSelectionChanged.connect(self.choice_changed)

    @property
    def chosen(self) -> CheckpointInfo | None:
        """Return the selected checkpoint, or else the newest."""
        return self._selected() or (newest_checkpoint(self._rows[::-1]) if self._rows else None)

    def show_checkpoints(self, checkpoints: list[CheckpointInfo]) -> None:
        position = self.table.verticalScrollBar().value()
        selected = self._selected()
        self._rows = checkpoints[::-1]
        with QSignalBlocker(self.table):
            self.table.clear()
            for each in self._rows:
                kind = each.name or ("by hand" if each.kind == MANUAL else each.kind.replace("_", " "))
                scores = format_value(each.score), format_share(each.success)
                cells = [f"{each.step:,}", kind, *scores, format_size(each.size)]
                item = QTreeWidgetItem(self.table, cells)
                for index in range(len(cells)):
                    item.setToolTip(index, tooltip(each.name, str(each.path)))
                item.setSelected(selected is not None and selected.path == each.path)
        self.table.setColumnHidden(_SUCCESS_COLUMN, all(each.success is None for each in checkpoints))
        self.table.verticalScrollBar().setValue(position)
        self.choice_changed.emit()

    def _selected(self) -> CheckpointInfo | None:
        items = self.table.selectedItems()
        return self._rows[self.table.indexOfTopLevelItem(items[0])] if items else None
