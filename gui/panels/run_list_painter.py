"""Paint the rows of the list of runs."""

from collections.abc import Iterable
from statistics import fmean

from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFont, QPainter, QPen
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem

from ...core.runs.listing import ListedRun
from ...core.runs.status import State
from ..models.compared_runs import Comparison
from ..theme import Theme
from ..widgets import NEIGHBOURS, elided_name
from .run_list_rows import Heading, Index, Row, RunRows, open_findings

TICK_WIDTH = 28
ARROW_WIDTH = 20
_INDENT = 12


class RunPainter(QStyledItemDelegate):
    """Paint a row: its check box, name, state, tags, number of findings and progress bar."""

    def __init__(self, rows: RunRows, comparison: Comparison, theme: Theme) -> None:
        super().__init__(rows)
        self._rows = rows
        self._comparison = comparison
        self._theme = theme

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(0, (2 + bool(self._rows.rows[index.row()].tags)) * (option.fontMetrics.height() + 1) + 14)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        row = self._rows.rows[index.row()]
        colors = self._theme.colors
        box = QRectF(option.rect).adjusted(0, 1, 0, -1)
        flag = QStyle.StateFlag
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if option.state & (flag.State_Selected | flag.State_MouseOver | flag.State_HasFocus):
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(colors.selection if option.state & flag.State_Selected else colors.raised))
            painter.drawRoundedRect(box, 6, 6)
        if isinstance(row, Heading):
            self._paint_heading(painter, option, row, box)
        else:
            nearby = self._rows.rows[max(index.row() - NEIGHBOURS, 0) : index.row() + NEIGHBOURS]
            self._paint_row(painter, option, row, box, (each.title for each in nearby))
        painter.restore()

    def _paint_heading(self, painter: QPainter, option: QStyleOptionViewItem, heading: Heading, box: QRectF) -> None:
        colors = self._theme.colors
        line = option.fontMetrics.height()
        painter.fillRect(QRectF(box.left() + 4, box.top() - 1, box.width() - 8, 1), QColor(colors.border))
        area = QRectF(box.left() + TICK_WIDTH, box.top() + 5, box.width() - TICK_WIDTH - 5, line)
        is_open = heading.title not in self._rows.closed_machines
        self._paint_arrow(painter, QPointF(box.left() + TICK_WIDTH / 2, area.center().y()), is_open)
        font = QFont(option.font)
        font.setWeight(QFont.Weight.Bold)
        painter.setFont(font)
        _draw_text(painter, area, heading.title, colors.text)
        painter.setFont(_smaller(option.font))
        _draw_text(
            painter, area.translated(0, line + 1), heading.summary, colors.danger if heading.trouble else colors.muted
        )

    def _paint_row(
        self, painter: QPainter, option: QStyleOptionViewItem, row: Row, box: QRectF, neighbours: Iterable[str]
    ) -> None:
        colors = self._theme.colors
        line = option.fontMetrics.height()
        box.setLeft(box.left() + indent_of(row))
        self._paint_tick(painter, row, QRectF(box.left() + 7, box.top() + line / 2 - 2, 14, 14))
        area = QRectF(box.left() + TICK_WIDTH, box.top() + 5, box.width() - TICK_WIDTH - 5, line)
        font = QFont(option.font)
        font.setWeight(QFont.Weight.Normal if row.is_member else QFont.Weight.DemiBold)
        painter.setFont(font)
        width = int(area.width()) - ARROW_WIDTH * row.is_batch
        _draw_text(painter, area, elided_name(row.title, neighbours, painter.fontMetrics(), width), colors.text)
        if row.is_batch:
            self._paint_arrow(
                painter, QPointF(area.right() - 8, area.center().y()), row.path in self._rows.open_batches
            )
        painter.setFont(_smaller(option.font))
        if row.tags:
            _draw_text(
                painter,
                area.translated(0, 2 * line + 2),
                "  ".join(f"#{tag}" for tag in row.tags),
                colors.accent,
            )
        self._paint_state(painter, row, area.translated(0, line + 1))
        if any(_is_active(each) and not each.log_files for each in row.runs):
            bar = QRectF(area.left(), box.bottom() - 4, area.width(), 2)
            painter.fillRect(bar, QColor(colors.border))
            bar.setWidth(bar.width() * fmean(each.status.share_done or 0 for each in row.runs))
            painter.fillRect(bar, QColor(colors.accent))

    def _paint_arrow(self, painter: QPainter, middle: QPointF, is_open: bool) -> None:
        corners = ((-4, -2), (0, 2), (4, -2)) if is_open else ((-2, -4), (2, 0), (-2, 4))
        painter.setPen(QPen(QColor(self._theme.colors.muted), 1.5))
        painter.drawPolyline([middle + QPointF(x, y) for x, y in corners])

    def _paint_tick(self, painter: QPainter, row: Row, box: QRectF) -> None:
        """Paint the check box, which has the colour of the run's curve while it is ticked."""
        colors = self._theme.colors
        curve_style = self._comparison.curve_styles.get(row.path)
        is_ticked = self._rows.is_ticked(row)
        own = colors.accent * is_ticked if row.is_batch else row.runs[0].labels.color
        color = curve_style.color(colors) if curve_style and is_ticked else own or colors.disabled
        painter.setPen(QPen(QColor(color), 1.5))
        painter.setBrush(QColor(color if is_ticked else colors.surface))
        painter.drawRoundedRect(box, 3, 3)
        if is_ticked:
            painter.setPen(QPen(QColor(colors.surface), 2))
            painter.drawPolyline([box.topLeft() + QPointF(x, y) for x, y in ((3.5, 7), (6, 9.8), (10.7, 4.2))])
        elif row.is_batch and not set(self._comparison.ticked).isdisjoint(each.path for each in row.runs):
            painter.fillRect(box.adjusted(3, 6, -3, -6), QColor(colors.accent))

    def _paint_state(self, painter: QPainter, row: Row, area: QRectF) -> None:
        colors = self._theme.colors
        if findings := [each for run in row.runs for each in open_findings(run)]:
            has_error = any(each.is_error for each in findings)
            count = str(len({each.code for each in findings}))  # a batch's runs mostly share theirs
            width = max(painter.fontMetrics().horizontalAdvance(count) + 9, area.height() - 1)
            badge = QRectF(area.right() - width, area.top(), width, area.height() - 1)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(colors.danger if has_error else colors.user))
            painter.drawRoundedRect(badge, 4, 4)
            painter.setPen(QColor(colors.on_accent if has_error else colors.on_user))
            painter.drawText(badge, Qt.AlignmentFlag.AlignCenter, count)
            area.setRight(badge.left() - 3)
        statuses = [each.status for each in row.runs]
        is_bad = any(each.state is State.FAILED or each.stall or each.stale for each in statuses)
        color = colors.danger if is_bad else colors.accent if any(map(_is_active, row.runs)) else colors.muted
        _draw_text(painter, area, row.summary, color)


def indent_of(row: Row) -> int:
    return _INDENT * row.is_member


def _smaller(font: QFont) -> QFont:
    font = QFont(font)
    font.setPointSizeF(font.pointSizeF() * 0.92)
    return font


def _is_active(run: ListedRun) -> bool:
    return not (run.status.state.is_over or run.status.state is State.QUEUED)


def _draw_text(painter: QPainter, area: QRectF, text: str, color: str) -> None:
    painter.setPen(QColor(color))
    painter.drawText(
        area,
        Qt.TextFlag.TextSingleLine,
        painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, int(area.width())),
    )
