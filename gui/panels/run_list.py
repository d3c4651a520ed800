"""Earlier runs and the live one, newest first."""

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRectF, QSignalBlocker, QSize, Qt, Signal
from PySide6.QtGui import QColor, QFont, QPainter
from PySide6.QtWidgets import QFrame, QListWidget, QListWidgetItem, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from ...core.display import format_value
from ...core.runs.folder import RunFolder
from ...core.runs.library import ListedRun
from ...core.runs.status import State, Status
from ..theme import Theme
from ..widgets import column, label, tooltip

Index = QModelIndex | QPersistentModelIndex

_SUMMARY = Qt.ItemDataRole.AccessibleDescriptionRole
_STATE = Qt.ItemDataRole.UserRole


class _Row(QStyledItemDelegate):
    def __init__(self, theme: Theme, view: QListWidget) -> None:
        super().__init__(view)
        self._theme = theme

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(0, 2 * option.fontMetrics.height() + 18)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        colors, state, line = self._theme.colors, State(index.data(_STATE)), option.fontMetrics.height()
        box = QRectF(option.rect).adjusted(0, 1, 0, -1)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        if option.state & (QStyle.StateFlag.State_Selected | QStyle.StateFlag.State_MouseOver):
            painter.setBrush(
                QColor(colors.selection if option.state & QStyle.StateFlag.State_Selected else colors.raised)
            )
            painter.drawRoundedRect(box, 6, 6)
        dots = {State.FINISHED: colors.evaluation, State.STOPPED: colors.disabled, State.FAILED: colors.danger}
        painter.setBrush(QColor(dots.get(state, colors.accent)))
        painter.drawEllipse(QRectF(box.left() + 9, box.top() + 3.5 + line / 2, 8, 8))
        lines = (
            (index.data(), colors.text, QFont.Weight.DemiBold),
            (index.data(_SUMMARY), colors.muted, QFont.Weight.Normal),
        )
        for number, (text, color, weight) in enumerate(lines):
            font = QFont(option.font)
            font.setWeight(weight)
            painter.setFont(font)
            painter.setPen(QColor(color))
            place = QRectF(box.left() + 25, box.top() + 7 + number * (line + 1), box.width() - 29, line)
            painter.drawText(
                place, painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, int(place.width()))
            )
        painter.restore()


class RunList(QFrame):
    chosen = Signal(RunFolder)

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.setObjectName("sidebar")
        self.folders: list[RunFolder] = []
        self._selected: RunFolder | None = None
        self.view = QListWidget()
        self.view.setUniformItemSizes(True)
        self.view.setMouseTracking(True)
        self.view.setAccessibleName("Runs")
        self.view.setItemDelegate(_Row(theme, self.view))
        self.view.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._nothing_yet = label("Your runs will be listed here.", "muted", wrap=True)
        heading = column(label("Runs", "strong"), self._nothing_yet, margin=8)
        self.setLayout(column(heading, self.view, margin=6, spacing=0))
        self.setFixedWidth(self.fontMetrics().averageCharWidth() * 27)
        self.view.itemSelectionChanged.connect(self._choose)

    def set_runs(self, runs: list[ListedRun]) -> None:
        self._nothing_yet.setVisible(not runs)
        if self.folders != [run.folder for run in runs]:
            self.folders = [run.folder for run in runs]
            with QSignalBlocker(self.view):
                self.view.clear()
                for folder in self.folders:
                    item = QListWidgetItem(folder.name, self.view)
                    item.setToolTip(tooltip(str(folder.path)))
            self.select(self._selected)
        for index, run in enumerate(runs):
            _describe(self.view.item(index), run.status)

    def update_run(self, folder: RunFolder, status: Status) -> None:
        if folder in self.folders:
            _describe(self.view.item(self.folders.index(folder)), status)

    def select(self, folder: RunFolder | None) -> None:
        self._selected = folder
        with QSignalBlocker(self.view):
            self.view.clearSelection()
            if folder in self.folders:
                self.view.setCurrentRow(self.folders.index(folder))
                self.view.currentItem().setSelected(True)

    def _choose(self) -> None:
        if self.view.selectedItems():
            self._selected = self.folders[self.view.row(self.view.selectedItems()[0])]
            self.chosen.emit(self._selected)


def _describe(item: QListWidgetItem, status: Status) -> None:
    parts = ["Stuck" if status.stall else status.state.value.capitalize()]
    if not status.state.is_over:
        parts.append(f"{status.steps / max(status.total_steps, 1):.0%}")
    elif status.best_eval is not None:
        parts.append(f"best {format_value(status.best_eval)}")
    item.setData(_SUMMARY, " · ".join(parts))
    item.setData(_STATE, status.state.value)
