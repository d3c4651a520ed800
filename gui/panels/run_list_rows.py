"""Filter, sort and paint the rows of the list of runs."""

import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from PySide6.QtCore import (
    QAbstractListModel,
    QModelIndex,
    QObject,
    QPersistentModelIndex,
    QPointF,
    QRectF,
    QSize,
    Qt,
)
from PySide6.QtGui import QColor, QFont, QPainter, QPen
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem

from ...core.findings.finding import Finding
from ...core.runs import metrics
from ...core.runs.listing import ListedRun
from ...core.runs.logs.reader import natural_order
from ...core.runs.status import State
from ...core.util.formatting import counted, format_size
from ..models.compared_runs import Comparison
from ..theme import Theme
from ..widgets import tooltip

Index = QModelIndex | QPersistentModelIndex

TICK_WIDTH = 28
_STATE_ORDER = (State.RUNNING, State.PAUSED, State.STARTING, State.QUEUED, State.FAILED, State.STOPPED, State.FINISHED)
ORDERS: dict[str, Callable[[ListedRun], Any]] = {
    "Newest": lambda run: -run.status.started,
    "Name": lambda run: natural_order(run.name),
    "Best score": lambda run: [
        math.inf if each is None else -each for each in (run.status.best_eval, run.status.recent_reward)
    ],
    "State": lambda run: (_STATE_ORDER.index(run.status.state), -run.status.started),
    "Steps": lambda run: -run.status.steps,
}
_ROLE = Qt.ItemDataRole


class RunRows(QAbstractListModel):
    """Provide the runs that match the search, in the chosen order, as a Qt list model."""

    def __init__(self, comparison: Comparison, parent: QObject) -> None:
        super().__init__(parent)
        self._comparison = comparison
        self.runs: list[ListedRun] = []
        self.rows: dict[Path, int] = {}

    def show_runs(self, runs: Mapping[Path, ListedRun], query: str, order: str) -> bool:
        """Show the runs that match every word of `query`, and return whether the model had to be reset."""
        wanted = query.casefold().split()
        chosen = sorted((run for run in runs.values() if _matches(run, wanted)), key=ORDERS[order])
        if [(run.path, bool(run.labels.tags)) for run in chosen] == [(e.path, bool(e.labels.tags)) for e in self.runs]:
            for run in chosen:
                self.update_run(run)
            return False
        self.beginResetModel()
        self.runs = chosen
        self.rows = {run.path: row for row, run in enumerate(chosen)}
        self.endResetModel()
        return True

    def update_run(self, run: ListedRun) -> None:
        row = self.rows.get(run.path)
        if row is not None and run is not (before := self.runs[row]):
            self.runs[row] = run
            if _appearance(run) != _appearance(before):
                self.dataChanged.emit(self.index(row), self.index(row), [_ROLE.AccessibleDescriptionRole])

    def rowCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return 0 if parent.isValid() else len(self.runs)

    def data(self, index: Index, role: int = _ROLE.DisplayRole) -> Any:
        run = self.runs[index.row()]
        if role == _ROLE.DisplayRole:
            return run.name
        if role == _ROLE.CheckStateRole:
            return Qt.CheckState.Checked if run.path in self._comparison.ticked else Qt.CheckState.Unchecked
        if role == _ROLE.AccessibleDescriptionRole:
            return summary_of(run)
        if role == _ROLE.ToolTipRole:
            findings = [each.message for each in _open_findings(run)[:3]]
            return tooltip(
                run.name,
                summary_of(run),
                ", ".join(run.labels.tags),
                run.labels.note,
                *findings,
                _usage(run),
                str(run.path),
            )
        return None


class RunPainter(QStyledItemDelegate):
    """Paint a run's row: its check box, name, state, tags, number of findings and progress bar."""

    def __init__(self, rows: RunRows, comparison: Comparison, theme: Theme) -> None:
        super().__init__(rows)
        self._rows = rows
        self._comparison = comparison
        self._theme = theme

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(0, (2 + bool(self._rows.runs[index.row()].labels.tags)) * (option.fontMetrics.height() + 1) + 14)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        run = self._rows.runs[index.row()]
        colors = self._theme.colors
        line = option.fontMetrics.height()
        box = QRectF(option.rect).adjusted(0, 1, 0, -1)
        flag = QStyle.StateFlag
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if option.state & (flag.State_Selected | flag.State_MouseOver | flag.State_HasFocus):
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(colors.selection if option.state & flag.State_Selected else colors.raised))
            painter.drawRoundedRect(box, 6, 6)
        self._paint_tick(painter, run, QRectF(box.left() + 7, box.top() + line / 2 - 2, 14, 14))
        area = QRectF(box.left() + TICK_WIDTH, box.top() + 5, box.width() - TICK_WIDTH - 5, line)
        font = QFont(option.font)
        font.setWeight(QFont.Weight.DemiBold)
        painter.setFont(font)
        # Folder names are elided on the left, since they differ at the end: in the grid's values and the seed.
        _draw_text(
            painter,
            area,
            run.name,
            colors.text,
            Qt.TextElideMode.ElideRight if run.labels.name else Qt.TextElideMode.ElideLeft,
        )
        font = QFont(option.font)
        font.setPointSizeF(font.pointSizeF() * 0.92)
        painter.setFont(font)
        if run.labels.tags:
            _draw_text(
                painter,
                area.translated(0, 2 * line + 2),
                "  ".join(f"#{tag}" for tag in run.labels.tags),
                colors.accent,
            )
        self._paint_state(painter, run, area.translated(0, line + 1))
        if not (run.status.state.is_over or run.log_files or run.status.state is State.QUEUED):
            bar = QRectF(area.left(), box.bottom() - 4, area.width(), 2)
            painter.fillRect(bar, QColor(colors.border))
            bar.setWidth(bar.width() * (run.status.share_done or 0))
            painter.fillRect(bar, QColor(colors.accent))
        painter.restore()

    def _paint_tick(self, painter: QPainter, run: ListedRun, box: QRectF) -> None:
        """Paint the check box, which has the colour of the run's curve while it is ticked."""
        colors = self._theme.colors
        curve_style = self._comparison.curve_styles.get(run.path)
        is_ticked = run.path in self._comparison.ticked
        color = curve_style.color(colors) if curve_style and is_ticked else run.labels.color or colors.disabled
        painter.setPen(QPen(QColor(color), 1.5))
        painter.setBrush(QColor(color if is_ticked else colors.surface))
        painter.drawRoundedRect(box, 3, 3)
        if is_ticked:
            painter.setPen(QPen(QColor(colors.surface), 2))
            painter.drawPolyline([box.topLeft() + QPointF(x, y) for x, y in ((3.5, 7), (6, 9.8), (10.7, 4.2))])

    def _paint_state(self, painter: QPainter, run: ListedRun, area: QRectF) -> None:
        colors = self._theme.colors
        state = run.status.state
        if findings := _open_findings(run):
            has_error = any(each.is_error for each in findings)
            width = max(painter.fontMetrics().horizontalAdvance(str(len(findings))) + 9, area.height() - 1)
            badge = QRectF(area.right() - width, area.top(), width, area.height() - 1)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(colors.danger if has_error else colors.user))
            painter.drawRoundedRect(badge, 4, 4)
            painter.setPen(QColor(colors.on_accent if has_error else colors.on_user))
            painter.drawText(badge, Qt.AlignmentFlag.AlignCenter, str(len(findings)))
            area.setRight(badge.left() - 3)
        is_bad = state is State.FAILED or run.status.stall or run.status.stale
        is_active = not (state.is_over or state is State.QUEUED)
        _draw_text(
            painter, area, summary_of(run), colors.danger if is_bad else colors.accent if is_active else colors.muted
        )


def summary_of(run: ListedRun) -> str:
    """Return the line under a run's name, with its state, its progress and its best evaluation."""
    status = run.status
    if run.log_files:
        parts = [{State.FAILED: "Unreadable log", State.RUNNING: "Live log"}.get(status.state, "Log")]
        parts += [counted(status.steps, "step")] if status.steps and status.best_eval is None else []
    else:
        parts = ["Out of date" if status.stale else "Stuck" if status.stall else status.state.value.capitalize()]
        parts[0] += f" {status.share_done:.0%}" if status.share_done and status.state is not State.FINISHED else ""
        if status.state is State.FINISHED and status.best_success is not None:
            return f"Best {status.best_result}"  # there is no room for the state as well
    return " · ".join(parts + ([] if status.best_eval is None else [f"best {status.best_result}"]))


def _appearance(run: ListedRun) -> object:
    """Return the values whose change means that a run's row must be repainted."""
    return summary_of(run), run.labels, len(_open_findings(run))


def _open_findings(run: ListedRun) -> list[Finding]:
    return [each for each in run.status.findings if each.needs_attention]


def _usage(run: ListedRun) -> str:
    usage = {} if run.status.state.is_over else run.status.usage
    shares = [
        f"{name} {usage[key]:.0f} %" for name, key in (("CPU", metrics.CPU), ("GPU", metrics.GPU_LOAD)) if key in usage
    ]
    sizes = (("memory", metrics.MEMORY), ("GPU memory", metrics.GPU_MEMORY), ("disk", metrics.DISK_USED))
    return ", ".join(shares + [f"{name} {format_size(usage[key] * 1e6)}" for name, key in sizes if key in usage])


def _matches(run: ListedRun, wanted: list[str]) -> bool:
    if not wanted:
        return True
    tags = " ".join(f"#{tag}" for tag in run.labels.tags)
    text = f"{run.name} {run.own_name} {run.path.parent.name} {tags} {run.labels.note} {summary_of(run)}".casefold()
    return all(word in text for word in wanted)


def _draw_text(
    painter: QPainter, area: QRectF, text: str, color: str, elision: Qt.TextElideMode = Qt.TextElideMode.ElideRight
) -> None:
    painter.setPen(QColor(color))
    painter.drawText(
        area, Qt.TextFlag.TextSingleLine, painter.fontMetrics().elidedText(text, elision, int(area.width()))
    )
