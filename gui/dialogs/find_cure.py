"""Provide the Find a cure dialog."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt, QTimer
from PySide6.QtGui import QFont
from PySide6.QtWidgets import QHeaderView, QProgressBar, QPushButton, QTreeWidgetItem, QWidget

from ...core.cures.plan import CurePlan, plan_cures
from ...core.cures.ranking import Outcome, Ranking, read_ranking
from ...core.launch.moved_project import ProjectMissing
from ...core.launch.prepare_job import prepare_run
from ...core.remote.channels import ConnectionLost
from ...core.remote.machines import on_machine, require_consent_to_train
from ...core.runs.folder import RunFolder
from ...core.runs.metrics import SCORE_TITLES
from ...core.supervisor.file_channel import stop_runs
from ...core.util.formatting import capitalized
from ..models.workspace import Workspace
from ..widgets import GAP, STRETCH, Dialog, column, label, row, set_role, set_size, table, tooltip
from .find_project import ask_for_project

_POLL_MS = 1500
_SUCCESS_COLUMN = 3
_VERDICT_COLUMN = 4


class CureDialog(Dialog):
    """Say what would be tried for a run, train the ticked changes, rank them, and train with the winner.

    The trials are a batch, so they go on when the dialog closes. Opening it again shows them.
    """

    def __init__(self, parent: QWidget, workspace: Workspace, folder: RunFolder) -> None:
        super().__init__(parent, f"Find a cure for {folder.name}")
        self._workspace = workspace
        self._background = workspace.background
        self._folder = folder
        self._machine = folder.machine
        self._whole_plan: CurePlan | None = None
        self._ticked: set[int] = set()
        """The indices of the whole plan's candidates that are to be tried."""
        self.ranking: Ranking | None = None
        self._timer = QTimer(self, singleShot=True, interval=_POLL_MS)
        self.summary = label("Choosing what to try…", wrap=True)
        self.table = table("Changes", ["Change", "Score", "Gain, 95 % interval", "Success", "Verdict"])
        self.table.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.table.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Interactive)
        self.table.header().setMinimumSectionSize(self.fontMetrics().averageCharWidth() * 17)
        self.table.header().setStretchLastSection(True)
        self.progress = QProgressBar(textVisible=False)
        self.conclusion = label(role="strong", wrap=True)
        self.compare_button = QPushButton("Compare the trials")
        self.train_button = QPushButton("Train with the winner")
        self.start_button = QPushButton("Start the trials")
        self.stop_button = QPushButton("Stop the trials")
        close_button = QPushButton("Close")
        self.compare_button.setEnabled(False)
        for widget in (self.table, self.progress, self.train_button, self.start_button, self.stop_button):
            widget.hide()
        # A `QDialogButtonBox` would move the buttons under the mouse as they come and go.
        buttons = row(
            self.compare_button,
            STRETCH,
            self.train_button,
            self.start_button,
            self.stop_button,
            close_button,
            spacing=6,
        )
        self.setLayout(
            column(self.summary, self.table, self.progress, self.conclusion, buttons, margin=16, grow=self.table)
        )
        set_size(self, 125, 350)
        close_button.clicked.connect(self.reject)
        self.compare_button.clicked.connect(self._compare)
        self.stop_button.clicked.connect(self._stop)
        self.start_button.clicked.connect(self._start)
        self.train_button.clicked.connect(self._train)
        self.table.itemChanged.connect(self._on_ticked)
        self._timer.timeout.connect(lambda: self._read() if self._plan else self._make_plan())
        self.finished.connect(self._forget)
        self._make_plan()

    @property
    def _plan(self) -> CurePlan | None:
        return self._whole_plan and self._whole_plan.only(self._ticked)

    def _make_plan(self) -> None:
        self._background.run(
            self, partial(on_machine(self._machine, plan_cures), self._folder), self._show_plan, self._show_failure
        )

    def _show_plan(self, plan: CurePlan) -> None:
        self._whole_plan = plan
        self._ticked = set(plan.begun or range(len(plan.candidates)))
        self._read()

    def _on_ticked(self, item: QTreeWidgetItem) -> None:
        ticked = self._ticked ^ {self.table.indexOfTopLevelItem(item)}
        if ticked:
            self._ticked = ticked
            self.train_button.setEnabled(False)  # its winner may just have been unticked
            self._read()
        else:  # there would be nothing to compare the unchanged settings with
            with QSignalBlocker(self.table):
                item.setCheckState(0, Qt.CheckState.Checked)

    def _read(self, _: object = None) -> None:
        assert self._plan is not None
        self._background.run(
            self, partial(on_machine(self._machine, read_ranking), self._plan), self._show_ranking, self._show_failure
        )

    def _show_ranking(self, ranking: Ranking) -> None:
        plan = self._plan
        assert plan is not None
        self.ranking = ranking
        focused = self.focusWidget() if self.table.isVisible() else None
        is_running = any(not each.state.is_over for each in ranking.trials)
        duration = "" if is_running or ranking.ended else plan.duration
        self.summary.setText(" ".join(filter(None, (plan.summary, duration, plan.caveat))))
        self.summary.show()
        winner = None if is_running else ranking.winner
        self._fill_table(ranking, winner, may_tick=not is_running)
        self.progress.setRange(0, len(ranking.trials))
        self.progress.setValue(ranking.ended)
        self.progress.setVisible(is_running)
        self.conclusion.setText(ranking.conclusion if is_running or ranking.ended else "")
        set_role(self.conclusion, "strong")
        self._enable_controls(enabled=True)
        self.compare_button.setEnabled(bool(ranking.ended))
        self.stop_button.setVisible(is_running)
        self.start_button.setVisible(not is_running)
        self.start_button.setEnabled(not ranking.is_complete)
        self.start_button.setText(
            "Continue the trials" if 0 < ranking.ended < len(ranking.trials) else "Start the trials"
        )
        self.train_button.setVisible(bool(winner))
        (self.train_button if winner else self.start_button).setDefault(True)
        # Qt would pass the focus on to Close, which would then take Enter from the default button.
        if focused is self or not (focused and focused.isVisible() and focused.isEnabled()):
            self.table.setFocus()
        if is_running:
            self._timer.start()

    def _fill_table(self, ranking: Ranking, winner: Outcome | None, *, may_tick: bool) -> None:
        """List every change and then the unchanged settings, in an order that never moves. The winner is bold."""
        assert self._whole_plan is not None
        *rows, unchanged = ranking.rows()
        tried = {each.candidate.title: (each, cells) for each, cells in zip(ranking.outcomes, rows, strict=True)}
        bold = QFont(self.table.font())
        bold.setBold(True)
        items = []
        for candidate in self._whole_plan.candidates:
            outcome, cells = tried.get(candidate.title, (None, [candidate.title]))
            item = QTreeWidgetItem(cells)
            item.setCheckState(0, Qt.CheckState.Checked if outcome else Qt.CheckState.Unchecked)
            if not may_tick:
                item.setFlags(item.flags() & ~Qt.ItemFlag.ItemIsUserCheckable)
            if not (outcome and outcome.score is not None) and not item.text(_VERDICT_COLUMN):
                item.setText(_VERDICT_COLUMN, f"{'to be tried' if outcome else 'left out'}: {candidate.reason}")
            item.setToolTip(_VERDICT_COLUMN, tooltip(outcome.remark if outcome else ""))
            for index in range(item.columnCount() if winner and outcome is winner else 0):
                item.setFont(index, bold)
            items.append(item)
        current_row = self.table.currentIndex().row()
        self.table.clear()
        self.table.headerItem().setText(1, SCORE_TITLES.get(ranking.metric, ranking.metric))
        self.table.setColumnHidden(_SUCCESS_COLUMN, ranking.baseline_success is None)
        self.table.addTopLevelItems([*items, QTreeWidgetItem(unchanged)])
        self.table.setCurrentIndex(self.table.model().index(current_row, 0))  # so that Space can tick it again
        self.table.resizeColumnToContents(0)
        self.table.setColumnWidth(0, self.table.columnWidth(0) + 2 * GAP)  # Qt leaves a styled check box too little
        self.table.show()

    def _start(self) -> None:
        plan = self._plan
        assert plan is not None

        def start() -> None:
            require_consent_to_train(self._machine)
            on_machine(self._machine, CurePlan.start)(plan)

        self._change_trials(start)

    def _stop(self) -> None:
        assert self._plan is not None
        folders = [each.folder for each in self._plan.batch.members]
        self._change_trials(partial(on_machine(self._machine, stop_runs), folders, self._background.is_closing))

    def _change_trials(self, work: Callable[[], object]) -> None:
        """Start or stop the trials in the background. The controls wait, since a newer request would replace this."""
        self._timer.stop()
        self.setFocus()
        self._enable_controls(enabled=False)
        self._background.run(self, work, self._read, self._show_failure)

    def _enable_controls(self, *, enabled: bool) -> None:
        for control in (self.start_button, self.stop_button, self.train_button, self.table):
            control.setEnabled(enabled)

    def _compare(self) -> None:
        assert self._plan is not None
        self._workspace.open_paths([each.folder.path for each in self._plan.batch.members])
        self.accept()

    def _train(self) -> None:
        assert self._plan is not None
        if self.ranking and (winner := self.ranking.winner):
            settings = self._plan.config.to_settings() | winner.candidate.settings
            self._workspace.train(partial(prepare_run, settings), machine=self._machine)
            self.accept()

    def _show_failure(self, error: BaseException) -> None:
        if isinstance(error, ProjectMissing):
            ask_for_project(self, self._background, error, self._make_plan)
            return
        text = str(error)
        if isinstance(error, ConnectionLost):
            text = f"Waiting for {self._machine} to answer again."
            self._timer.start()
        if not self._plan:
            self.summary.hide()
        self.conclusion.setText(capitalized(text))
        set_role(self.conclusion, "caution")
        self._enable_controls(enabled=True)

    def _forget(self) -> None:
        self._timer.stop()
        self._background.forget(self)
