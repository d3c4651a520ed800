"""Show where a run's time goes, as one bar with a legend."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from ...core.findings.finding import Code
from ...core.runs.metrics import TIME_SHARE, TimePart
from ...core.util.formatting import format_share
from ..curves.metric_info import TIME_PARTS
from ..models.run_model import RunModel
from ..theme import Theme
from ..widgets import Card, ElidedLabel, column, row, small_button, tooltip

_BAR_HEIGHT = 8
_MARK = 8
_GAP = 5
_SMALLEST_NAMED = 0.005


class TimeBar(QWidget):
    """Paint each part's share as a stretch of one bar, and below it name the largest parts that there is room for."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self.shares: dict[TimePart, float] = {}
        self.setAccessibleName("Where the time goes")
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setFixedHeight(_BAR_HEIGHT + _GAP + self.fontMetrics().height())

    def show_shares(self, shares: dict[TimePart, float]) -> None:
        if shares != self.shares:
            self.shares = shares
            lines = (f"{_caption(part, share)}: {TIME_PARTS[part][1]}" for part, share in self._largest_first())
            self.setToolTip(tooltip("Since the run was started or resumed, without pauses.", "\n".join(lines)))
            self.setAccessibleDescription(", ".join(_caption(*each) for each in self._largest_first()))
            self.update()

    def _largest_first(self) -> list[tuple[TimePart, float]]:
        return sorted(self.shares.items(), key=lambda each: -each[1])

    def paintEvent(self, event: QPaintEvent) -> None:
        colors = dict(zip(TimePart, map(QColor, self._theme.colors.curves), strict=False))
        with QPainter(self) as painter:
            left = 0.0
            for part, share in self._largest_first():
                painter.fillRect(QRectF(left, 0, max(self.width() * share - 1, 0), _BAR_HEIGHT), colors[part])
                left += self.width() * share
            painter.setPen(QColor(self._theme.colors.muted))
            line = QRectF(self.rect()).adjusted(0, _BAR_HEIGHT + _GAP, 0, 0)
            for part, share in self._largest_first():
                width = _MARK + _GAP + self.fontMetrics().horizontalAdvance(text := _caption(part, share))
                if width > line.width() or share < _SMALLEST_NAMED:
                    break
                painter.fillRect(QRectF(line.left(), line.center().y() - _MARK / 2, _MARK, _MARK), colors[part])
                painter.drawText(line.adjusted(_MARK + _GAP, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, text)
                line.setLeft(line.left() + width + 2 * _GAP)


class TimePanel(Card):
    """Show the bar of a run's `time/share/` metrics, and a button for the doctor's note on them."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.heading = ElidedLabel("Where the time goes", "strong")
        self.bar = TimeBar(theme)
        self.advice_button = small_button("Advice", "")
        self.tools = row(self.heading, self.advice_button, spacing=6, grow=self.heading)
        layout = column(self.tools, self.bar, spacing=5)
        layout.setContentsMargins(10, 5, 10, 5)
        self.setLayout(layout)

    def show_run(self, run: RunModel, *, has_room: bool) -> None:
        series = {part: run.series.get(TIME_SHARE + part.value) for part in TimePart}
        # An earlier segment of the run may have had a part that this one lacks.
        newest = max((each.steps[-1] for each in series.values() if each), default=None)
        self.bar.show_shares(
            {part: float(each.values[-1]) for part, each in series.items() if each and each.steps[-1] == newest}
        )
        notes = [each for each in run.status.findings if each.code == Code.SLOW_PART and not each.cleared]
        self.advice_button.setToolTip(tooltip(notes[0].message, notes[0].advice) if notes else "")
        self.advice_button.setVisible(bool(notes))
        self.setVisible(has_room and (bool(self.bar.shares) or not run.status.state.is_over))


def _caption(part: TimePart, share: float) -> str:
    return f"{TIME_PARTS[part][0]} {format_share(share)}"
