"""Provide the Make it faster dialog."""

import threading
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtGui import QFont
from PySide6.QtWidgets import QDialogButtonBox, QProgressBar, QTreeWidgetItem, QWidget

from ...core.launch.apply_fix import FixMethod, fix_method, prepare_fix
from ...core.launch.moved_project import ProjectMissing
from ...core.remote.machines import on_machine, require_consent_to_train
from ...core.speed.candidates import N_ENVS
from ...core.speed.search import SpeedOffer, SpeedTrial, find_faster_for_run
from ...core.util.formatting import capitalized
from ..models.run_controller import RunController
from ..models.run_model import RunModel
from ..models.workspace import Workspace
from ..widgets import Dialog, column, label, set_role, set_size, table, tooltip
from .find_project import ask_for_project

_WHAT_HAPPENS = {
    FixMethod.RESUME: "The run goes on from its last step with these settings.",
    FixMethod.RESTART: "A new run starts with these settings, and this one is kept.",
}


class FasterDialog(Dialog):
    """Time changes of a run's settings on its machine, list them as they end, and train with the fastest.

    A live run is paused meanwhile, since it would take cores from the trials.
    """

    _trial_ended = Signal(object)

    def __init__(self, parent: QWidget, workspace: Workspace, run: RunModel) -> None:
        super().__init__(parent, f"Make {run.folder.name} faster")
        self._workspace = workspace
        self._run = run
        self._trials: list[SpeedTrial] = []
        self._paused: RunController | None = None
        self._closed = threading.Event()
        self.offer: SpeedOffer | None = None
        self.table = table("Trials", ["Change", "Steps per second", "Against yours"])
        for index, characters in enumerate((62, 20)):
            self.table.setColumnWidth(index, self.fontMetrics().averageCharWidth() * characters)
        self.table.header().setStretchLastSection(True)
        self.progress = QProgressBar(textVisible=False, maximum=0)
        self.conclusion = label(role="strong", wrap=True)
        self.effects = label(role="muted", wrap=True)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        self.start_button = buttons.addButton("Start the trials", QDialogButtonBox.ButtonRole.ActionRole)
        self.train_button = buttons.addButton("", QDialogButtonBox.ButtonRole.ActionRole)
        self.start_button.setDefault(True)
        for widget in (self.progress, self.train_button):
            widget.hide()
        parts = label(self._summary(), wrap=True), self.table, self.progress, self.conclusion, self.effects, buttons
        self.setLayout(column(*parts, margin=16, grow=self.table))
        set_size(self, 125, 520)
        buttons.rejected.connect(self.reject)
        self.start_button.clicked.connect(self._start)
        self.train_button.clicked.connect(self._train)
        self._trial_ended.connect(self._add_trial)
        self.finished.connect(self._cancel)

    def _summary(self) -> str:
        where = self._run.folder.machine or "this computer"
        if self._run.config.simulator.single_instance:
            return f"Other threads and devices are tried on {where}, for a few seconds each. They drive your simulator."
        tried = f"More environments, processes and threads, and a GPU if there is one, are tried on {where}"
        pause = " The run is paused meanwhile." if self._workspace.live else ""
        return f"{tried}, for a few seconds each. That takes about a minute.{pause}"

    def _start(self) -> None:
        folder = self._run.folder
        closed = self._closed
        background = self._workspace.background

        def pass_on(trial: SpeedTrial) -> None:
            if not closed.is_set():  # Qt deletes the dialog when it closes
                self._trial_ended.emit(trial)

        def search() -> SpeedOffer:
            require_consent_to_train(folder.machine)
            find = on_machine(folder.machine, find_faster_for_run)
            return find(folder, pass_on, lambda: closed.is_set() or background.is_closing())

        live = self._workspace.live
        if live and not (live.paused or self._run.config.simulator.single_instance):
            self._paused = live
            live.toggle_pause()
        self._trials = []
        self.table.clear()
        self.conclusion.clear()
        self.effects.clear()
        self.train_button.hide()
        self.start_button.setEnabled(False)
        self.progress.show()
        background.run(self, search, self._show_offer, self._show_failure)

    def _add_trial(self, trial: SpeedTrial) -> None:
        self._trials.append(trial)
        item = QTreeWidgetItem(self.table, trial.cells(self._trials[0]))
        item.setToolTip(2, tooltip(trial.problem))
        self.table.scrollToItem(item)

    def _show_offer(self, offer: SpeedOffer) -> None:
        self.offer = offer
        self._show_end(offer.conclusion, "strong")
        self.start_button.setText("Try again")
        bold = QFont(self.table.font())
        bold.setBold(True)
        item = self.table.topLevelItem([each.changes for each in offer.trials].index(offer.changes))
        for index in range(self.table.columnCount() if item else 0):
            item.setFont(index, bold)  # type: ignore[union-attr]
        if offer.changes and (method := fix_method(offer.changes, self._run.config, self._run.status)):
            has_buffer = method is FixMethod.RESUME and not self._run.config.algorithm.on_policy
            loss = " Its replay buffer starts empty." * (has_buffer and N_ENVS in offer.changes)
            self.effects.setText("\n".join([*offer.effects, _WHAT_HAPPENS[method] + loss]))
            self.train_button.setText(method.value)
            self.train_button.show()
            self.train_button.setDefault(True)

    def _show_failure(self, error: BaseException) -> None:
        text = "" if isinstance(error, ProjectMissing) else str(error).partition("\n")[0]
        self._show_end(capitalized(text), "caution")
        if isinstance(error, ProjectMissing):
            ask_for_project(self, self._workspace.background, error, self._start)

    def _show_end(self, text: str, role: str) -> None:
        self.progress.hide()
        self.start_button.setEnabled(True)
        self.conclusion.setText(text)
        set_role(self.conclusion, role)
        self._resume_run()

    def _resume_run(self) -> None:
        if self._paused and self._paused is self._workspace.live and self._paused.paused:
            self._paused.toggle_pause()
        self._paused = None

    def _train(self) -> None:
        assert self.offer is not None
        folder = self._run.folder
        prepare = partial(prepare_fix, folder, self.offer.changes, self._workspace.quitting.is_set)
        self._workspace.train(prepare, machine=folder.machine)
        self.accept()

    def _cancel(self) -> None:
        self._closed.set()
        self._workspace.background.forget(self)
        self._resume_run()
