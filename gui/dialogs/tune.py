"""Provide the Tune dialog, which starts a study."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QWidget

from ...core.batches.parse_seeds_and_grid import LOCAL, BatchRequest
from ...core.batches.titles import batch_title
from ...core.config.run_config import RunConfig
from ...core.remote.machines import on_machine, require_consent_to_train
from ...core.runs.listing import ListedRun
from ...core.studies.default_space import default_space, space_from
from ...core.studies.extra import require_optuna
from ...core.studies.plan import STUDIES, TRIALS, StudyPlan, describe_study, trials_that_differ
from ...core.util.remote_paths import machine_of
from ..widgets import confirm, message_box, set_role
from ..workers.background import Background
from .queued_runs import QueuedRunsDialog

_HELP = (
    "A setting on each line: KEY=A,B,C, or KEY=LOW..HIGH, with :log after a range of magnitudes. The others stay as "
    "they are in this form.\n\nAn argument of the environment is env_kwargs.NAME. Every trial is still scored on the "
    "environment as it is here."
)


class TuneDialog(QueuedRunsDialog):
    """Ask for a study's starting settings, its search space and its number of trials.

    The box shows the algorithm's own space until the user edits it.
    """

    planned = Signal(StudyPlan)

    def __init__(
        self, background: Background, parent: QWidget, earlier: Sequence[ListedRun], machines: Sequence[str]
    ) -> None:
        self._default_text = ""
        super().__init__(background, parent, earlier, machines, TRIALS, "Search space")
        self.setWindowTitle("Tune")
        self.lines_field.help = _HELP
        self.lines_box.setPlaceholderText("The algorithm's own space")
        metrics = self.fontMetrics()
        self.lines_box.setFixedHeight(metrics.lineSpacing() * 11)
        self.finished.connect(lambda: background.forget(self))
        self._validate()

    def load_study(self, folder: Path) -> None:
        """Read a study in the background, and fill in the form with its starting settings and its space."""

        def read() -> StudyPlan:
            require_optuna()
            from ...core.studies.results import read_study

            results = on_machine(machine_of(folder), read_study)(folder).results
            assert results is not None
            return results.plan

        def fill(plan: StudyPlan) -> None:
            self.fill_from_config(plan.start, machine_of(folder))
            self._show_origin(f"Like the study {batch_title(folder)}")
            self.lines_box.setPlainText("\n".join(map(str, plan.space)))

        self._background.run(self, read, fill, self._show_load_error)

    def accept(self) -> None:
        """Plan the study, and close only if that works, so that an error does not lose what was typed."""
        self.start_button.setEnabled(False)
        self.message_label.setText("Checking the settings…")
        set_role(self.message_label, "strong")
        work = partial(_checked_plan, self.machine, self._queue_request(STUDIES), self._trials, self.lines)
        self._background.run(self, work, self._close_with, self._show_failure)

    def _close_with(self, plan: StudyPlan) -> None:
        super().accept()
        self.planned.emit(plan)

    def _show_failure(self, error: BaseException) -> None:
        self._validate()
        message_box(self, "The study cannot start", f"The study cannot start.\n\n{error}").open()

    @property
    def _trials(self) -> int:
        return int(TRIALS.parse(self.queue_fields["trials"].text or TRIALS.default))

    def _check_lines(self, config: RunConfig) -> None:
        config = replace(config, env="-")  # or its file would be read here, for the types of its arguments
        field = self.queue_fields["trials"]
        field.help = TRIALS.help
        if self.lines_box.toPlainText() == self._default_text and not self.lines_box.hasFocus():
            self._default_text = "\n".join(map(str, default_space(config, self.probe.description)))
            with QSignalBlocker(self.lines_box):
                self.lines_box.setPlainText(self._default_text)
        trials = trials_that_differ(self._trials, space_from(self.lines, config, self.probe.description))
        field.help = describe_study(config, trials)
        self.start_button.setText("Start the study")


def _checked_plan(machine: str, request: BatchRequest, trials: int, lines: Sequence[str]) -> StudyPlan:
    require_optuna()
    from ...core.studies.start import plan_startable_study

    return on_machine(machine, plan_startable_study)(request, trials, lines)


def start_study(plan: StudyPlan) -> Path:
    """Start or continue a study on the machine that has its folder, and return that folder."""
    from ...core.studies.start import start_in_the_background

    machine = machine_of(plan.folder)
    if plan.queue.on == LOCAL:
        require_consent_to_train(machine)
    return on_machine(machine, start_in_the_background)(plan).folder


def confirm_simulator(window: QWidget, start: RunConfig, on_confirm: Callable[[], object]) -> None:
    """Call `on_confirm`, but if the study would drive a simulator, only once the user has agreed."""
    if start.simulator.single_instance:
        text = "The trials drive your simulator, one at a time, with settings that may make it act erratically."
        confirm(window, "Start the trials", text, on_confirm)
    else:
        on_confirm()
