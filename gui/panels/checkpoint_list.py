"""List a run's checkpoints."""

from operator import attrgetter

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QHeaderView, QTreeWidgetItem

from ...core.runs.checkpoints import MANUAL, CheckpointInfo, newest_checkpoint
from ...core.util.formatting import format_share, format_size, format_value
from ..widgets import Card, column, row, table, tooltip

_SUCCESS_COLUMN = 3
_SHOWN = attrgetter("step", "kind", "name", "score", "success", "size")


class CheckpointList(Card):
    """Show checkpoints newest first, below the buttons that act on the chosen one."""

    choice_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._rows: list[CheckpointInfo] = []
        self._keys: list[tuple[object, ...]] = []
        self.table = table("Checkpoints", ["Step", "Kind", "Score", "Success", "Size"])
        self.table.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.table.header().setMinimumSectionSize(self.fontMetrics().averageCharWidth() * 16)
        self.table.header().setStretchLastSection(True)
        self.table.header().setResizeContentsPrecision(0)  # only the rows in view
        self.table.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.table.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self.tools = row(spacing=6)
        self.setLayout(column(self.tools, self.table, margin=10, spacing=6))
        self.table.itemSelectionChanged.connect(self.choice_changed)

    @property
    def chosen(self) -> CheckpointInfo | None:
        """Return the selected checkpoint, or else the newest."""
        return self.selected or (newest_checkpoint(self._rows[::-1]) if self._rows else None)

    def show_checkpoints(self, checkpoints: list[CheckpointInfo]) -> None:
        """Show the checkpoints. A run may keep thousands, so only the rows that have changed are made again."""
        position = self.table.verticalScrollBar().value()
        selected = self.selected
        old_keys = self._keys
        self._rows = checkpoints[::-1]
        self._keys = [(str(each.path), *_SHOWN(each)) for each in self._rows]
        kept = set(old_keys).intersection(self._keys)
        with QSignalBlocker(self.table):
            for index in reversed([index for index, key in enumerate(old_keys) if key not in kept]):
                self.table.takeTopLevelItem(index)
            for index in [index for index, key in enumerate(self._keys) if key not in kept]:
                self.table.insertTopLevelItem(index, _item(self._rows[index]))
            self.table.clearSelection()  # Qt selects a neighbour of the current row when that is removed
            paths = [key[0] for key in self._keys]
            if selected and str(selected.path) in paths:
                self.table.setCurrentIndex(self.table.model().index(paths.index(str(selected.path)), 0))
        self.table.setColumnHidden(_SUCCESS_COLUMN, all(each.success is None for each in checkpoints))
        self.table.verticalScrollBar().setValue(position)
        self.choice_changed.emit()

    @property
    def selected(self) -> CheckpointInfo | None:
        items = self.table.selectedItems()
        return self._rows[self.table.indexOfTopLevelItem(items[0])] if items else None


def _item(checkpoint: CheckpointInfo) -> QTreeWidgetItem:
    kind = checkpoint.name or ("by hand" if checkpoint.kind == MANUAL else checkpoint.kind.replace("_", " "))
    scores = format_value(checkpoint.score), format_share(checkpoint.success)
    item = QTreeWidgetItem([f"{checkpoint.step:,}", kind, *scores, format_size(checkpoint.size)])
    for index in range(item.columnCount()):
        item.setToolTip(index, tooltip(checkpoint.name, str(checkpoint.path)))
    return item
