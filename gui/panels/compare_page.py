"""Show several runs on the same charts, or a single log on its own."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QTabWidget, QWidget

from ...core.analysis import groups as comparing
from ...core.analysis.groups import ComparedRun, Grouping
from ...core.analysis.intervals import Statistic
from ...core.runs.logs.reader import natural_order
from ...core.util.formatting import counted
from ..models.compared_runs import Comparison
from ..plots.comparison_charts import OverlayGrid
from ..plots.layout_prefs import LayoutPrefs
from ..theme import Theme
from ..widgets import GAP, Card, ComboBox, ElidedLabel, code_view, column, label, row, splitter, table
from .final_scores import FinalScores
from .group_tables import NameDelegate, Rows, add_swatches, fill, fit_columns

_MAX_CAUTIONS = 3


class ComparePage(QWidget):
    """Show the curves of a `Comparison`, with its final scores, the settings that differ and the runs' notes."""

    def __init__(self, comparison: Comparison, theme: Theme, layout_prefs: LayoutPrefs) -> None:
        super().__init__()
        self._comparison = comparison
        self._theme = theme
        self._paths: object = None
        self.title = ElidedLabel(role="figure")
        self.caution = label(role="caution", wrap=True)
        self.grouping = ComboBox()
        self.statistic = ComboBox()
        self.grouping.addItems([each.value for each in Grouping])
        self.grouping.setCurrentText(comparison.grouping.value)
        self.grouping.setAccessibleName("Which runs make one curve")
        self.statistic.addItems([each.value.capitalize() for each in Statistic])
        self.statistic.setCurrentText(comparison.statistic.value.capitalize())
        self.statistic.setAccessibleName("The statistic of a group")
        self.tools = row(self.title, self.grouping, self.statistic, spacing=6)
        self.tools.setStretch(0, 1)
        self.tools.setContentsMargins(14, 7, 8, 7)
        self.charts = OverlayGrid(theme, layout_prefs)

        self.final_scores = FinalScores(comparison, theme)
        self.settings = table("Settings", [])
        self.notes = code_view("Notes")
        self.code = code_view("Differences in the environment's code")
        self._code_versions: object = None
        self.tabs = QTabWidget()
        self.tabs.addTab(self.settings, "")
        self.tabs.addTab(self.notes, "Notes")
        self.tabs.addTab(self.code, "Code that differs")
        header = Card()
        lower = Card()
        header.setLayout(self.tools)
        lower.setLayout(column(self.tabs, margin=6))
        side = splitter(
            Qt.Orientation.Vertical, {self.final_scores: 53, lower: 47}, layout_prefs.preferences, "compare/side"
        )
        both = splitter(
            Qt.Orientation.Horizontal, {self.charts: 58, side: 42}, layout_prefs.preferences, "compare/split"
        )
        layout = column(header, self.caution, margin=GAP)
        layout.addWidget(both, 1)
        self.setLayout(layout)

        self.settings.setTextElideMode(Qt.TextElideMode.ElideLeft)
        self.settings.setItemDelegateForColumn(0, NameDelegate(self.settings))
        self.final_scores.group_chosen.connect(self.charts.highlight)
        for box in (self.grouping, self.statistic):
            box.currentIndexChanged.connect(self._choose)
        comparison.changed.connect(self._show)
        theme.changed.connect(self._show)
        self._show()

    def _choose(self) -> None:
        self._comparison.choose(Grouping(self.grouping.currentText()), Statistic(self.statistic.currentText().lower()))

    def _show(self) -> None:
        comparison = self._comparison
        runs = comparison.runs
        groups = comparison.groups
        if not runs:
            return
        compared_runs = [each for group in groups for each in group.members]
        curves = f" in {counted(len(groups), 'curve')}" if len(groups) < len(runs) else ""
        title = runs[0].name if len(runs) == 1 else f"{counted(len(runs), 'run')}{curves}"
        self.title.setText(f"Reading {counted(comparison.unread, 'run')}…" if comparison.is_loading else title)
        self.grouping.setVisible(len(runs) > 1)
        self.statistic.setVisible(len(groups) < len(runs))
        self.charts.show_subject(comparison.overlay, keep_zoom=self._paths == (comparison.paths, comparison.is_loading))
        self._paths = comparison.paths, comparison.is_loading
        self.final_scores.show_scores()
        self._show_settings(compared_runs)
        self._show_code(compared_runs)
        self._show_notes_and_cautions(compared_runs)

    def _show_code(self, compared_runs: list[ComparedRun]) -> None:
        if (versions := [(each.run.name, each.env_code) for each in compared_runs]) != self._code_versions:
            self._code_versions = versions
            self.code.setPlainText(comparing.code_diffs(self._comparison.groups))
            self.tabs.setTabVisible(self.tabs.indexOf(self.code), not self.code.document().isEmpty())

    def _show_settings(self, compared_runs: list[ComparedRun]) -> None:
        groups = self._comparison.groups
        rows = list[tuple[Sequence[str], Rows]]()
        if len(compared_runs) == 1:
            headings = ["Setting", "Value"]
            settings = compared_runs[0].settings
            rows += [((comparing.shown_key(key), comparing.shown_value(settings, key)), ()) for key in settings]
        else:
            keys = sorted(comparing.differing(compared_runs), key=lambda key: key == "seed")
            headings = ["Run", *map(comparing.shown_key, keys)]
            for group in groups:
                values = ({comparing.shown_value(e.settings, key) for e in group.members} for key in keys)
                rows.append(((group.name, *(", ".join(sorted(each, key=natural_order)) for each in values)), ()))
        self.tabs.setTabText(0, "Settings" if len(compared_runs) == 1 else "Settings that differ")
        self.settings.setColumnCount(len(headings))
        self.settings.setHeaderLabels(headings)
        has_changed = fill(self.settings.invisibleRootItem(), rows)
        styles = [each.curve_style for each in self._comparison.overlay.run_groups]
        add_swatches(self.settings, styles if len(compared_runs) > 1 else [], self._theme)
        if has_changed:
            fit_columns(self.settings)

    def _show_notes_and_cautions(self, compared_runs: list[ComparedRun]) -> None:
        comparison = self._comparison
        notes = []
        read_problems = [*comparison.problems]
        for run in (each.run for each in compared_runs):
            findings = [each.message for each in run.status.findings if each.needs_attention]
            read_problems += findings if run.log_files else []
            if lines := list(filter(None, (run.labels.note, *findings, *map(str, run.log_files)))):
                notes.append("\n".join([run.name, *lines]))
        if self.notes.toPlainText() != (text := "\n\n".join(notes)):
            self.notes.setPlainText(text)
        cautions = [*comparing.cautions(comparison.groups), *dict.fromkeys(read_problems)]
        if not self.code.document().isEmpty():
            cautions.insert(0, "The environment's code is not the same in all these runs. See Code that differs.")
        more = f" And {len(cautions) - _MAX_CAUTIONS} more." if cautions[_MAX_CAUTIONS:] else ""
        self.caution.setText("\n".join(cautions[:_MAX_CAUTIONS]) + more)
        self.caution.setVisible(bool(cautions) and not comparison.is_loading)
