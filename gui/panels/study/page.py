"""Show a study as it runs and when it has ended, and stop it, continue it, or train with its result."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSettings, Qt, QTimer
from PySide6.QtWidgets import QHeaderView, QPushButton, QWidget

from ....core.batches.titles import batch_title
from ....core.remote.channels import ConnectionLost
from ....core.remote.machines import on_machine
from ....core.studies.journal import BEST_FILE
from ....core.studies.lock import stop_study
from ....core.studies.results import FRESH_HEADINGS, Results, StudyReading, read_study
from ....core.studies.start import prepare_best
from ....core.util.formatting import capitalized
from ....core.util.remote_paths import machine_of
from ...dialogs.tune import confirm_simulator, start_study
from ...models.workspace import MOST_COMPARED_ON_OPENING, Workspace
from ...theme import Theme
from ...widgets import (
    GAP,
    Card,
    ElidedLabel,
    column,
    label,
    row,
    scrolling,
    set_role,
    small_button,
    splitter,
    table,
    tooltip,
)
from ..group_tables import fill, fit_columns
from .charts import StudyCharts
from .trial_table import TrialTable

_POLL_MS = 1000
_MORE_TRIALS = 10
_READING = "reading the study"
_COMMAND = "starting or stopping the study"


class StudyPage(QWidget):
    """Show the workspace's study: its result and its trials on the left, and its charts on the right."""

    def __init__(self, workspace: Workspace, theme: Theme, preferences: QSettings) -> None:
        super().__init__()
        self._workspace = workspace
        self._background = workspace.background
        self._theme = theme
        self._folder: Path | None = None
        self._reading: StudyReading | None = None
        self.title = ElidedLabel(role="figure")
        self.state = ElidedLabel(role="muted")
        self.curves_button = _button("Curves", "Compare the runs on fresh seeds, or until there are some, the trials.")
        self.run_button = _button("Stop", "")
        self.train_button = _button(f"Train {BEST_FILE}", "")
        self.report_button = _button("Report…", "Save one web page on the study.")
        names = column(self.title, self.state, spacing=0)
        buttons = self.curves_button, self.report_button, self.run_button, self.train_button
        tools = row(names, *buttons, spacing=6, grow=names)
        tools.setContentsMargins(14, 7, 8, 7)
        self.caution = label(role="caution", wrap=True)
        self.verdict = label(role="strong", wrap=True)
        self.details = label(wrap=True)
        self.best_settings = label(role="muted", wrap=True)
        for each in (self.verdict, self.details, self.best_settings):
            each.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
            each.setMinimumWidth(1)  # a long path must not widen the page
        self.fresh = table("Scores on fresh seeds", list(FRESH_HEADINGS))
        self.fresh.header().setSectionResizeMode(len(FRESH_HEADINGS) - 1, QHeaderView.ResizeMode.Stretch)
        for index, meaning in enumerate(FRESH_HEADINGS.values()):
            self.fresh.headerItem().setToolTip(index, tooltip(meaning))
        self.trials = TrialTable()
        self.charts = StudyCharts()

        header = Card()
        header.setLayout(tools)
        result = Card()
        texts = column(self.verdict, self.details, self.best_settings, margin=4, spacing=2)
        result.setLayout(column(texts, self.fresh, margin=6, spacing=2))
        left = QWidget()
        left.setLayout(column(result, self.trials, grow=self.trials))
        self._body = splitter(
            Qt.Orientation.Horizontal, {left: 53, scrolling(self.charts): 47}, preferences, "study/split"
        )
        layout = column(header, self.caution, margin=GAP)
        layout.addWidget(self._body, 1)
        layout.addStretch()
        self.setLayout(layout)

        self.curves_button.clicked.connect(self._compare)
        self.run_button.clicked.connect(self._stop_or_continue)
        self.train_button.clicked.connect(self._train)
        self.trials.open_wanted.connect(self._open_trial)
        self.trials.selection_changed.connect(self._draw)
        self.charts.trial_clicked.connect(self.trials.select)
        self.fresh.itemClicked.connect(self._select_finalist)
        theme.changed.connect(self._draw)
        self._timer = QTimer(self, interval=_POLL_MS)
        self._timer.timeout.connect(self._poll)
        self._timer.start()

    @property
    def results(self) -> Results | None:
        return self._reading.results if self._reading else None

    def show_study(self, folder: Path) -> None:
        if folder != self._folder:
            self._folder = folder
            self._background.forget(_READING)
            self.title.setText(batch_title(folder))
            self.title.setToolTip(tooltip(str(folder)))
            self.trials.select(None)
            self._show_nothing("")
            self._poll()
        self._update_buttons()

    def _poll(self) -> None:
        if self._folder and self._workspace.study and not self._background.is_busy(_READING):
            self._background.run(_READING, partial(_read, self._folder, self._reading), self._show, self._fail)

    def _fail(self, problem: BaseException) -> None:
        if self._reading and isinstance(problem, ConnectionLost):
            self.state.setText(f"Out of date: {problem}")
        else:
            self._show_nothing(problem)

    def _show_nothing(self, problem: object) -> None:
        self._reading = None
        self._body.hide()
        self.state.setText("" if problem else "Reading…")
        self._show_caution(str(problem))
        self._update_buttons()

    def _show_caution(self, text: str) -> None:
        self.caution.setText(capitalized(text))
        self.caution.setVisible(bool(text))

    def _show(self, reading: StudyReading) -> None:
        results = reading.results
        assert results is not None
        is_new = results is not self.results
        self._reading = reading
        state = "Running" if reading.is_running else "Complete" if results.is_complete else "Stopped"
        self.state.setText(f"{state} · {results.progress}")
        self._show_caution(results.problem and f"the study was interrupted: {results.problem}")
        self.trials.show_results(results, self._workspace.catalog.runs)
        self._update_buttons()
        if is_new:
            self.verdict.setText(results.conclusion.verdict)
            self.details.setText(results.conclusion.details)
            self.best_settings.setText(f"{BEST_FILE}: {results.settings_of(results.best)}" if results.best else "")
            fill(self.fresh.invisibleRootItem(), [(cells, ()) for cells in results.fresh_rows()])
            fit_columns(self.fresh)
            rows = len(results.fresh) * self.fresh.sizeHintForRow(0)
            bar = self.fresh.horizontalScrollBar().sizeHint().height()
            self.fresh.setFixedHeight(self.fresh.header().sizeHint().height() + rows + bar + 4)
            self.fresh.setVisible(bool(results.fresh))
            self._draw()
            self._body.show()

    def _draw(self) -> None:
        if results := self.results:
            selected = self.trials.selected
            best = results.best.number if results.best else None
            self.charts.show_results(results, self._theme.colors, best if selected is None else selected)

    def _update_buttons(self) -> None:
        reading = self._reading
        results = self.results
        is_complete = bool(results and results.is_complete)
        can_grow = bool(results and results.has_untried_points)
        if reading and reading.is_running:
            text, purpose = "Stop", "Stop the study, and save its runs. It can be continued."
        elif is_complete:
            text, purpose = f"{_MORE_TRIALS} more trials", "Search on, and then confirm any new finalists."
        else:
            text, purpose = "Continue", "Go on from where the study was stopped."
        self.run_button.setText(text)
        self.run_button.setToolTip(tooltip(purpose))
        self.run_button.setEnabled(
            bool(reading) and (can_grow or not is_complete) and not self._background.is_busy(_COMMAND)
        )
        is_simulator_taken = bool(reading and reading.is_running and results and results.plan.needs_confirmation)
        self.train_button.setEnabled(
            bool(results and results.best) and not (is_simulator_taken or self._workspace.preparing)
        )
        self.train_button.setToolTip(
            tooltip(
                "The study is using the simulator." if is_simulator_taken else "Start a new run with the best settings."
            )
        )
        set_role(self.train_button, "primary" if is_complete and self.train_button.isEnabled() else "")

    def _stop_or_continue(self) -> None:
        results = self.results
        assert self._reading is not None
        assert results is not None
        plan = results.plan
        if self._reading.is_running:
            stop = partial(on_machine(machine_of(plan.folder), stop_study), plan.folder, self._background.is_closing)
            self._command("The study cannot be stopped", stop)
            return
        plan = replace(plan, trials=len(results.trials) + _MORE_TRIALS) if results.is_complete else plan
        start = partial(self._command, "The study cannot go on", partial(start_study, plan))
        confirm_simulator(self.window(), plan.start, start)

    def _command(self, attempt: str, work: Callable[[], object]) -> None:
        def on_done(_: object) -> None:
            self._background.forget(_READING)  # it may be of the time before
            self._poll()

        self._background.run(_COMMAND, work, on_done, partial(self._workspace.failed.emit, attempt))
        self._update_buttons()

    def _train(self) -> None:
        assert self.results is not None
        plan = self.results.plan
        self._workspace.train(partial(prepare_best, plan), machine=machine_of(plan.folder))

    def _open_trial(self, number: int) -> None:
        if self.results:
            self._workspace.open(self.results.plan.folder_of(number))

    def _select_finalist(self) -> None:
        if self.results:
            self.trials.select(self.results.fresh[self.fresh.currentIndex().row()].trial.number)

    def _compare(self) -> None:
        if results := self.results:
            plan = results.plan
            listed = self._workspace.catalog.runs
            repeats = [plan.folder_of(e.trial.number, seed).path for e in results.fresh for seed in plan.fresh_seeds]
            best_first = sorted(results.trials, key=lambda each: (not each.ending, each.merit), reverse=True)
            trials = [plan.folder_of(each.number).path for each in best_first[:MOST_COMPARED_ON_OPENING]]
            self._workspace.show(None, [each for each in repeats if each in listed] or trials)


def _button(text: str, purpose: str) -> QPushButton:
    button = small_button(text, purpose)
    set_role(button, "")
    return button


def _read(folder: Path, before: StudyReading | None) -> StudyReading:
    """Read the study, on a background thread. Its results are worked out again only if the journal has changed."""
    reading = on_machine(machine_of(folder), read_study)(folder, before.stamp if before else None)
    if reading.results:
        reading.results.worked_out()
    return replace(reading, results=reading.results or (before.results if before else None))
