"""Show a run's findings beside what its agent observes, does, earns and expects."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QShowEvent
from PySide6.QtWidgets import QHeaderView, QTreeWidgetItem, QWidget

from ...core.runs.diagnosis import CONSTANT, SATURATED, Diagnosis, Range
from ...core.util.formatting import capitalized, format_value
from ..models.run_model import RunModel
from ..theme import Theme
from ..widgets import Card, ElidedLabel, column, label, row, scrolling, table, tooltip
from .action_use import ActionUseBars
from .findings import FindingsList
from .value_plot import ValuePlot

_MARKS = {
    CONSTANT: "It has never changed, so it tells the agent nothing.",
    SATURATED: "It sits at a bound of its space in over a quarter of the steps.",
}
_NUMBER_COLUMNS = range(1, 5)


def _card(title: str, content: QWidget, remark: QWidget | None = None) -> Card:
    card = Card()
    heading = row(label(title, "strong"), remark, grow=remark)
    card.setLayout(column(heading, content, margin=10, spacing=4, grow=content))
    return card


class DiagnosisTab(QWidget):
    """Show the findings, the ranges of the observations and the reward, the actions' use, and the critic's fit."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.setAccessibleName("Diagnosis")
        self._theme = theme
        self._diagnosis: Diagnosis | None = None
        self.findings = FindingsList()
        self.ranges = table(
            "Ranges of the reward and the observations", ["", "Lowest", "Highest", "Mean", "Spread", ""]
        )
        self.ranges.setMinimumHeight(1)
        self.ranges.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        for index in _NUMBER_COLUMNS:
            self.ranges.header().setSectionResizeMode(index, QHeaderView.ResizeMode.Stretch)
            self.ranges.headerItem().setTextAlignment(index, Qt.AlignmentFlag.AlignRight)
        self.ranges.headerItem().setToolTip(4, "The standard deviation")
        self.coverage = ElidedLabel(role="muted")
        self.actions_used = ActionUseBars(theme)
        self.value_plot = ValuePlot(theme)
        self.fit = ElidedLabel(role="muted")
        lower = row(
            _card("Recent actions", scrolling(self.actions_used)), _card("Value and return", self.value_plot, self.fit)
        )
        figures = column(_card("Reward and observations", self.ranges, self.coverage), lower)
        layout = row(_card("Findings", self.findings), figures)
        for box, shares in ((layout, (2, 3)), (figures, (1, 1)), (lower, (2, 3))):
            for index, share in enumerate(shares):
                box.setStretch(index, share)
        self.setLayout(layout)
        theme.changed.connect(self._refresh)

    def show_diagnosis(self, run: RunModel) -> None:
        self._diagnosis = run.diagnosis
        if self.isVisible():
            self._refresh()

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _refresh(self) -> None:
        diagnosis = self._diagnosis
        position = self.ranges.verticalScrollBar().value()
        self.ranges.clear()
        self.actions_used.show_actions(diagnosis.actions if diagnosis else [])
        self.value_plot.is_normalized = bool(diagnosis and diagnosis.reward.is_normalized)
        self.value_plot.show_points(*((diagnosis.values, diagnosis.returns) if diagnosis else ([], [])))
        self.fit.setText(self.value_plot.summary)
        if not diagnosis:
            self.coverage.setText("They are gathered while the run trains.")
            return
        listed = len(diagnosis.observations)
        some = f", {listed} of {diagnosis.observation_count:,} numbers" if listed < diagnosis.observation_count else ""
        self.coverage.setText(f"from samples up to step {diagnosis.step:,}{some}")
        self.ranges.addTopLevelItems([self._row(each) for each in (diagnosis.reward, *diagnosis.observations)])
        self.ranges.doItemsLayout()
        self.ranges.verticalScrollBar().setValue(position)

    def _row(self, values: Range) -> QTreeWidgetItem:
        numbers = map(format_value, (values.low, values.high, values.mean, values.std))
        notes = ", ".join(filter(None, (values.mark, "normalised" if values.is_normalized else "")))
        item = QTreeWidgetItem([capitalized(values.name), *numbers, f"   {notes}" if notes else ""])
        for index in _NUMBER_COLUMNS:
            item.setTextAlignment(index, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        item.setForeground(5, QColor(self._theme.colors.danger if values.mark else self._theme.colors.muted))
        item.setToolTip(5, tooltip(_MARKS.get(values.mark, "")))
        return item
