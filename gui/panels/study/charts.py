"""Arrange a study's charts: the best so far, the importances, and the score against each setting."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QGridLayout, QProgressBar, QWidget

from ....core.analysis.groups import shown_key
from ....core.studies.charts import history_chart, setting_charts
from ....core.studies.results import Results
from ....core.util.formatting import format_share
from ...plots.scatter_chart import ScatterChart
from ...theme import Colors
from ...widgets import GAP, STRETCH, Card, ElidedLabel, column, label, tooltip

_COLUMNS = 2
_MOST_BARS = 5
_BAR_HEIGHT = 8


class StudyCharts(QWidget):
    """Show the charts of a study, one below the other."""

    trial_clicked = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.history = ScatterChart(12)
        self.importances = _Importances()
        self.settings: list[ScatterChart] = []
        self._grid = QGridLayout()
        self._grid.setSpacing(GAP)
        for index in range(_COLUMNS):
            self._grid.setColumnStretch(index, 1)
        layout = column(self.history, self.importances)
        layout.addLayout(self._grid)
        layout.addLayout(column(STRETCH), 1)
        self.setLayout(layout)
        self.history.trial_clicked.connect(self.trial_clicked)

    def show_results(self, results: Results, colors: Colors, selected: int | None) -> None:
        self.history.show_scatter(history_chart(results), colors, selected)
        self.importances.show_results(results)
        scatters = setting_charts(results)
        while len(self.settings) < len(scatters):
            chart = ScatterChart(10)
            chart.trial_clicked.connect(self.trial_clicked)
            self._grid.addWidget(chart, *divmod(len(self.settings), _COLUMNS))
            self.settings.append(chart)
        for index, chart in enumerate(self.settings):
            chart.setVisible(index < len(scatters))
        for chart, scatter in zip(self.settings, scatters, strict=False):
            chart.show_scatter(scatter, colors, selected)


class _Importances(Card):
    """Show a bar for each of the settings that matter most."""

    def __init__(self) -> None:
        super().__init__()
        self.setToolTip(tooltip("How much each setting helps to predict a trial's score, in the ranges searched."))
        self.note = label(role="muted", wrap=True)
        self.rows = [(ElidedLabel(), QProgressBar(textVisible=False), label()) for _ in range(_MOST_BARS)]
        grid = QGridLayout()
        for index, widgets in enumerate(self.rows):
            for place, widget in enumerate(widgets):
                grid.addWidget(widget, index, place)
            widgets[1].setFixedHeight(_BAR_HEIGHT)
        grid.setHorizontalSpacing(GAP)
        grid.setColumnStretch(0, 2)
        grid.setColumnStretch(1, 3)
        layout = column(label("Rough importances", "strong"), self.note, margin=8, spacing=3)
        layout.addLayout(grid)
        self.setLayout(layout)

    def show_results(self, results: Results) -> None:
        shares = [(key, share) for key, share in results.importances.shares.items() if round(share, 2)]
        self.note.setText(results.importances.caution)
        self.note.setVisible(bool(results.importances.caution))
        for index, widgets in enumerate(self.rows):
            for widget in widgets:
                widget.setVisible(index < len(shares))
        for (name, bar, figure), (key, share) in zip(self.rows, shares, strict=False):
            name.setText(shown_key(key))
            bar.setValue(round(share * 100))
            bar.setAccessibleName(shown_key(key))
            figure.setText(format_share(share))
