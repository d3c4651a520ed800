"""List the final scores of compared runs, sorted, with the best and the starting settings marked."""

import math
from collections.abc import Sequence

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QHeaderView

from ...core.analysis import groups as comparing
from ...core.analysis.groups import BEST_MARK, MEASURES, ComparedRun, Group
from ...core.runs.folder import RunFolder
from ...core.runs.labels import STARTING_TAG
from ...core.runs.logs.reader import natural_order
from ...core.util.formatting import format_share, format_value
from ..models.compared_runs import Comparison
from ..theme import Theme
from ..widgets import Card, ElidedLabel, column, label, row, small_button, table
from .group_tables import NameDelegate, Rows, add_swatches, fill

_SYMBOLS = {BEST_MARK: "★", STARTING_TAG: "◆"}
_NAME = 0
_INTERVAL = 2
_SUCCESS = 3


class FinalScores(Card):
    """Show a row for each group, with its runs below it. A click on a heading sorts by that column."""

    group_chosen = Signal(object)
    """Carries the name of the selected group, or None."""
    longer_wanted = Signal(RunFolder)

    def __init__(self, comparison: Comparison, theme: Theme) -> None:
        super().__init__()
        self._comparison = comparison
        self._theme = theme
        self._groups: list[Group] = []
        """The groups, in the order of the rows."""
        self.table = table("Final scores", ["Run", "Score", "95 % interval", "Success"])
        self.table.setItemDelegateForColumn(_NAME, NameDelegate(self.table))
        self.table.setIndentation(14)
        header = self.table.header()
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(_NAME, QHeaderView.ResizeMode.Stretch)
        header.setSectionsClickable(True)
        self.explanation = ElidedLabel(role="muted", smallest=0.8)
        self.longer_button = small_button(
            "Train longer…", "Resume the selected run with more steps. With none selected, it takes the best."
        )
        heading = row(label("Final scores", "strong"), None, self.longer_button)
        self.setLayout(column(column(heading, self.explanation, margin=4, spacing=0), self.table, margin=6, spacing=0))
        header.sectionClicked.connect(self._sort)
        self.table.itemSelectionChanged.connect(self._on_selection_changed)
        self.longer_button.clicked.connect(self._train_longer)

    def show_scores(self) -> None:
        comparison = self._comparison
        compared_runs = [each for group in comparison.groups for each in group.members]
        measure = comparing.common_measure(compared_runs)
        success = comparing.success_measure(compared_runs)
        selected = self._selected_group
        groups = self._groups = self._sorted(measure, success)
        marks = comparing.marks(groups, comparison.statistic)
        meanings = (f"{symbol} {mark}" for mark, symbol in _SYMBOLS.items() if any(mark in each for each in marks))
        self.explanation.setText(
            "   ".join([f"By {MEASURES[measure]}", *meanings]) if measure else "No run has a reward yet"
        )
        rows = []
        for group, its_marks in zip(groups, marks, strict=True):
            score, *ends = map(format_value, group.summary(measure, comparison.statistic) or [None])
            members = group.members if group.members[1:] else ()
            children: Rows = [(_cells(each, measure, success), ()) for each in members]
            name = " ".join([group.name, *[f"({len(members)})"] * bool(members), *map(_SYMBOLS.__getitem__, its_marks)])
            rate = format_share(next(iter(group.summary(success, comparison.statistic)), None))
            rows.append(((name, score, " to ".join(ends), rate), children))
        has_groups = len(groups) < len(compared_runs)
        self.table.setRootIsDecorated(has_groups)
        self.table.setColumnHidden(_INTERVAL, not has_groups)
        self.table.setColumnHidden(_SUCCESS, success is None)
        fill(self.table.invisibleRootItem(), rows)
        styles = dict(zip(map(id, comparison.groups), comparison.overlay.run_groups, strict=True))
        add_swatches(self.table, [styles[id(each)].curve_style for each in groups], self._theme)
        if selected and (now := self._selected_group) and now.name != selected.name:  # its row has moved
            with QSignalBlocker(self.table):
                self.table.clearSelection()
                for index in (index for index, each in enumerate(groups) if each.name == selected.name):
                    self.table.setCurrentIndex(self.table.model().index(index, 0))
        self.longer_button.setEnabled(self._run_to_train_longer() is not None)

    def _sorted(self, measure: str | None, success: str | None) -> list[Group]:
        statistic = self._comparison.statistic
        groups = self._comparison.ranked
        header = self.table.header()
        if not header.isSortIndicatorShown():  # no heading has been clicked yet
            return groups
        section = header.sortIndicatorSection()
        is_descending = header.sortIndicatorOrder() is Qt.SortOrder.DescendingOrder

        def figure(group: Group) -> float:
            summary = group.summary(success if section == _SUCCESS else measure, statistic)
            lower_end = summary[1:2] if section == _INTERVAL else ()
            return (*lower_end, *summary, -math.inf)[0]

        if section == _NAME:
            return sorted(groups, key=lambda each: natural_order(each.name), reverse=is_descending)
        return sorted(groups, key=figure, reverse=is_descending)

    def _sort(self) -> None:
        self.table.header().setSortIndicatorShown(True)
        self.show_scores()

    @property
    def _selected_group(self) -> Group | None:
        item = next(iter(self.table.selectedItems()), None)
        index = self.table.indexOfTopLevelItem(item.parent() or item) if item else len(self._groups)
        return self._groups[index] if index < len(self._groups) else None

    def _on_selection_changed(self) -> None:
        self.group_chosen.emit(self._selected_group.name if self._selected_group else None)
        self.longer_button.setEnabled(self._run_to_train_longer() is not None)

    def _run_to_train_longer(self) -> RunFolder | None:
        statistic = self._comparison.statistic
        group = self._selected_group or next(iter(self._comparison.ranked), None)
        members = group.members if group else ()
        item = next(iter(self.table.selectedItems()), None)
        if item and (parent := item.parent()):
            members = members[parent.indexOfChild(item) :][:1]
        alone = [Group("", (each,)) for each in members if _can_go_on(each)]
        return comparing.best_first(alone, statistic)[0].members[0].run.folder if alone else None

    def _train_longer(self) -> None:
        if folder := self._run_to_train_longer():
            self.longer_wanted.emit(folder)


def _can_go_on(compared_run: ComparedRun) -> bool:
    run = compared_run.run
    return bool(
        run.status.state.is_over and run.status.steps and not (run.log_files or compared_run.settings.get("script"))
    )


def _cells(compared_run: ComparedRun, measure: str | None, success: str | None) -> Sequence[str]:
    scores = compared_run.final_scores
    return compared_run.run.name, format_value(scores.get(measure or "")), "", format_share(scores.get(success or ""))
