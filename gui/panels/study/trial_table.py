"""List a study's trials, with their scores and settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt, Signal

from ....core.runs.listing import ListedRun
from ....core.studies.journal import Trial
from ....core.studies.results import Results
from ....core.studies.space import is_number
from ...widgets import Card, column, label, table, tooltip
from ..group_tables import fill, fit_columns

_SCORE = 1
_STATE = 2


class TrialTable(Card):
    """Show a row for each trial, at first with those under way on top and then the best. A heading sorts them."""

    selection_changed = Signal()
    open_wanted = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self._results: Results | None = None
        self._runs: Mapping[Path, ListedRun] = {}
        self._numbers: list[int] = []
        """The trials' numbers, in the order of the rows."""
        self.table = table("Trials", ["Trial", "Score", "State"])
        header = self.table.header()
        header.setSectionsClickable(True)
        header.setStretchLastSection(True)
        header.setSortIndicatorShown(True)
        header.setSortIndicator(_SCORE, Qt.SortOrder.DescendingOrder)
        self.note = label(role="muted", wrap=True)
        self.note.setMinimumWidth(1)
        self.note.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        title, note = (column(each, margin=4) for each in (label("Trials", "strong"), self.note))
        self.setLayout(column(title, self.table, note, margin=6, spacing=0, grow=self.table))
        header.sortIndicatorChanged.connect(self._fill)
        self.table.itemSelectionChanged.connect(self._on_selection_changed)
        self.table.itemActivated.connect(lambda item: self.open_wanted.emit(int(item.text(0))))

    @property
    def selected(self) -> int | None:
        return next((int(each.text(0)) for each in self.table.selectedItems()), None)

    def select(self, number: int | None) -> None:
        if number in self._numbers:
            self.table.setCurrentIndex(self.table.model().index(self._numbers.index(number), 0))
        else:
            self.table.clearSelection()

    def show_results(self, results: Results, runs: Mapping[Path, ListedRun]) -> None:
        """Show the trials. `runs` tell how far those have come that have not ended."""
        self._results = results
        self._runs = runs
        self._fill()

    def _fill(self) -> None:
        if not (results := self._results):
            return
        selected = self.selected
        headings = results.trial_headings()
        is_descending = self.table.header().sortIndicatorOrder() is Qt.SortOrder.DescendingOrder
        trials = sorted(results.trials, key=self._sort_key, reverse=is_descending)
        self._numbers = [each.number for each in trials]
        self.table.setColumnCount(len(headings))
        self.table.setHeaderLabels(headings)
        with QSignalBlocker(self.table):
            if fill(self.table.invisibleRootItem(), [(self._cells(results, each), ()) for each in trials]):
                fit_columns(self.table)
            if self.selected != selected:  # its row has moved
                self.select(selected)
        for index, trial in enumerate(trials):
            if item := self.table.topLevelItem(index):
                item.setToolTip(_STATE, tooltip(trial.problem))
        self._show_note()

    def _cells(self, results: Results, trial: Trial) -> list[str]:
        cells = results.trial_row(trial)
        if not trial.ending and (run := self._runs.get(results.plan.folder_of(trial.number).path)):
            cells[_STATE] = f"{run.status.state.value} {run.status.share_done or 0:.0%}"
        return cells

    def _sort_key(self, trial: Trial) -> Any:
        assert self._results is not None
        section = self.table.header().sortIndicatorSection()
        if section == _SCORE:
            return not trial.ending, trial.merit
        if section == _STATE:
            return self._results.state_of(trial)
        if dimensions := self._results.plan.space[section - _STATE - 1 :][: section > _STATE]:
            value = self._results.value_of(trial, dimensions[0].key)
            return (False, value) if is_number(value) else (True, str(value))
        return trial.number

    def _on_selection_changed(self) -> None:
        self._show_note()
        self.selection_changed.emit()

    def _show_note(self) -> None:
        """Give the selected trial in full, since the table has room for only a few of its settings."""
        text = "Click a trial for all its settings, and double-click it for its run."
        if (results := self._results) and (
            trial := next((e for e in results.trials if e.number == self.selected), None)
        ):
            text = f"{results.title_of(trial)}: {results.settings_of(trial)}\n{trial.problem}".strip()
        self.note.setText(text)
