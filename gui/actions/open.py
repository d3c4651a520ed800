"""Start runs from dialogs, and open the files that the user picks or drops."""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSettings, QTimer
from PySide6.QtWidgets import QApplication, QDialog, QMenu, QMessageBox, QWidget

from ...core.batches.plan import Plan
from ...core.cli.arguments import FILES_TO_START_FROM
from ...core.config.run_config import RunConfig
from ...core.errors import BadInput
from ...core.launch.from_a_form import prepare_from_a_form, prepare_script_from_a_form
from ...core.launch.inspect_user_file import FileInfo, file_info
from ...core.launch.run_again import config_to_run_again
from ...core.remote.machines import on_machine
from ...core.runs.listing import ListedRun
from ...core.studies.plan import StudyPlan
from ...core.util.remote_paths import machine_of, path_on, resolved
from ..dialogs.batch import BatchDialog, start_batch
from ..dialogs.file_pickers import PYTHON_FILES, pick_file
from ..dialogs.new_run import NewRunDialog
from ..dialogs.run_script import ScriptDialog
from ..dialogs.tune import TuneDialog, confirm_simulator, start_study
from ..models.workspace import Workspace
from ..widgets import message_box
from .playback import PlaybackActions

_RECENT_KEY = "recent"
_MAX_RECENT_PATHS = 10
_FORM_KEY = "last_form"
_MAX_EARLIER_RUNS = 8


class OpenActions:
    """Handle the actions that start a run, a batch or a study or open a file, and keep the list of recent paths."""

    def __init__(
        self, window: QWidget, workspace: Workspace, playback: PlaybackActions, preferences: QSettings
    ) -> None:
        self._preferences = preferences
        self._window = window
        self._workspace = workspace
        self._playback = playback

    def ask_for_file(self) -> None:
        """Ask for a Python file with an environment or a training script, and open it."""
        pick_file(self._window, "Open environment or script", PYTHON_FILES, self.open)

    def open_all(self, paths: Sequence[Path]) -> None:
        """Open several folders or logs as a comparison.

        If any path is a Python file, a settings file or a model, only the first path is opened.
        """
        if paths[1:] and not any(path.suffix.lower() in FILES_TO_START_FROM for path in paths):
            self._workspace.open_paths(list(map(resolved, paths)))
        elif paths:
            self.open(paths[0])

    def open_after_dialog(self, paths: Sequence[Path]) -> None:
        """Open the paths from a second launch, waiting until any modal dialog has closed.

        Nothing is opened if the dialog is already for the first of the paths.
        """
        dialog = QApplication.activeModalWidget()
        if not (paths and isinstance(dialog, QDialog)):
            self.open_all(paths)
        elif dialog.windowFilePath() != str(resolved(paths[0])):
            self._workspace.noticed.emit(f"{paths[0].name} opens when this dialog is closed")
            dialog.finished.connect(lambda: QTimer.singleShot(0, self._window, lambda: self.open_after_dialog(paths)))

    def list_recent(self, menu: QMenu) -> None:
        """Fill the menu with the recently opened paths."""
        menu.clear()
        for path in self._recent():
            menu.addAction(path.replace("&", "&&"), partial(self.open, Path(path)))
        if menu.isEmpty():
            menu.addAction("Nothing yet").setEnabled(False)

    def _recent(self) -> list[str]:
        with suppress(ValueError, TypeError):
            return [each for each in json.loads(str(self._preferences.value(_RECENT_KEY))) if isinstance(each, str)]
        return []

    def _add_recent(self, path: Path) -> None:
        recent = list(dict.fromkeys([str(path if machine_of(path) else path.absolute()), *self._recent()]))
        self._preferences.setValue(_RECENT_KEY, json.dumps(recent[:_MAX_RECENT_PATHS]))

    def open(self, path: Path) -> None:
        """Open a path according to its suffix: as settings, a model, a Python file, or else as runs and logs."""
        self._add_recent(path)
        self._workspace.when_connected([path], partial(self._open_connected, path))

    def _open_connected(self, path: Path) -> None:
        machine = machine_of(path)
        if path.suffix.lower() in (".yml", ".yaml"):
            dialog = self._open_form()
            dialog.setWindowFilePath(str(resolved(path)))
            dialog.load_settings(path)
        elif path.suffix.lower() == ".zip" and not machine:
            self._playback.open_model(path)
        elif path.suffix.lower() == ".py":
            read = partial(on_machine(machine, file_info), path)
            failed = partial(self._workspace.failed.emit, "The file cannot be opened")
            self._workspace.background.run("file info", read, self._open_python_file, failed)
        else:
            self._workspace.open_paths([resolved(path)])

    def new_run(self, env: Path | None = None) -> NewRunDialog:
        """Open and return the New run dialog, on the file `env`, or else as it was last filled in."""
        dialog = self._open_form()
        if env:
            dialog.setWindowFilePath(str(resolved(env)))
            dialog.choose_machine(machine_of(env))
            dialog.source.choose(env)
        else:
            self._restore_form(dialog)
        return dialog

    def new_run_like(self, run: ListedRun) -> None:
        """Open the New run dialog with a run's settings, or the Run script dialog with its script and arguments."""

        def read() -> tuple[RunConfig, FileInfo | None]:
            config = on_machine(run.machine, config_to_run_again)(run.folder)
            if config.script_module:
                raise BadInput(f"{run.name} ran a module. To run it again: reins run --window {config.script}")
            script = path_on(run.machine, config.script) if config.script else None
            return config, on_machine(run.machine, file_info)(script) if script else None

        def show(found: tuple[RunConfig, FileInfo | None]) -> None:
            config, script = found
            if script:
                self.run_script(script).fill(config)
            else:
                self._open_form().fill_from_run(run, config)

        failed = partial(self._workspace.fail_or_ask, "The run cannot be copied", partial(self.new_run_like, run))
        self._workspace.background.run("new run like", read, show, failed)

    @property
    def _machines(self) -> list[str]:
        return self._workspace.connections.names

    def _earlier_runs(self) -> list[ListedRun]:
        """Return the newest runs that the form can start from. A batch's are too many, and too much alike."""
        runs = sorted(self._workspace.catalog.runs.values(), key=lambda run: -run.status.started)
        return [each for each in runs if not (each.log_files or each.batch or each.status.is_guest)][:_MAX_EARLIER_RUNS]

    def _restore_form(self, dialog: NewRunDialog) -> None:
        with suppress(ValueError, TypeError):
            typed, base, *machine = json.loads(str(self._preferences.value(_FORM_KEY)))
            texts = {key: str(text) for key, text in dict(typed).items()}
            dialog.restore(texts, Path(base) if base else None, "".join(machine))

    def _open_form(self) -> NewRunDialog:
        is_free = self._workspace.local is None
        dialog = NewRunDialog(
            self._workspace.background, self._window, self._earlier_runs(), self._machines, thread_is_free=is_free
        )

        def start() -> None:
            settings = dialog.settings()
            host = dialog.host_field.host
            info = dialog.source.file_info
            base = dialog.base
            name = dialog.name_line.text().strip()
            self._preferences.setValue(_FORM_KEY, json.dumps([settings, base and str(base), dialog.machine]))
            if info:
                self._add_recent(info.file)
            prepare = partial(prepare_from_a_form, settings, host, base, name, info)
            self._workspace.train(prepare, host, machine=dialog.machine)

        dialog.accepted.connect(start)
        dialog.source.script_wanted.connect(self.run_script)
        dialog.source.script_wanted.connect(dialog.reject)
        dialog.script_run_chosen.connect(self.new_run_like)
        dialog.script_run_chosen.connect(dialog.reject)
        dialog.open()
        return dialog

    def new_batch(self) -> BatchDialog:
        """Open and return the New batch dialog. The runs of the batch are shown once they are queued."""
        dialog = BatchDialog(self._workspace.background, self._window, self._earlier_runs(), self._machines)
        self._restore_form(dialog)
        workspace = self._workspace

        def show(plan: Plan) -> None:
            self._add_recent(plan.folder)
            workspace.open_paths([each.folder.path for each in plan.members])

        def start() -> None:
            workspace.noticed.emit("Checking the settings, and queueing the runs…")
            workspace.background.do(
                partial(start_batch, dialog.machine, dialog.request()),
                show,
                partial(workspace.failed.emit, "The batch cannot start"),
            )

        dialog.accepted.connect(start)
        dialog.open()
        return dialog

    def tune(self, chosen: Sequence[ListedRun], studies: Sequence[Path]) -> TuneDialog:
        """Open and return the Tune dialog, filled in from the one chosen study or run, or else as the last form was."""
        workspace = self._workspace
        failed = partial(workspace.failed.emit, "The study cannot start")
        dialog = TuneDialog(workspace.background, self._window, self._earlier_runs(), self._machines)
        if len(studies) == 1:
            dialog.load_study(studies[0])
        elif len(chosen) == 1 and not chosen[0].log_files:
            dialog.load_run(chosen[0])
        else:
            self._restore_form(dialog)

        def start(plan: StudyPlan) -> None:
            workspace.noticed.emit("Starting the study…")
            workspace.background.do(partial(start_study, plan), self.open, failed)

        dialog.planned.connect(lambda plan: confirm_simulator(self._window, plan.start, partial(start, plan)))
        dialog.open()
        return dialog

    def run_script(self, info: FileInfo) -> ScriptDialog:
        """Open and return the dialog that runs a user's training script as it is."""
        dialog = ScriptDialog(self._window, self._workspace.background, info)
        dialog.setWindowFilePath(str(resolved(info.file)))

        def start() -> None:
            prepare = partial(prepare_script_from_a_form, info, dialog.arguments(), dialog.settings())
            self._workspace.train(prepare, machine=machine_of(info.file))

        dialog.accepted.connect(start)
        dialog.open()
        return dialog

    def _open_python_file(self, info: FileInfo) -> None:
        """Offer to run the file as a script or to train on its environment, and ask which if both are possible."""
        if info.is_script or not info.contents.candidates:
            self.run_script(info)
        elif info.contents.trains:
            box = message_box(self._window, info.file.name, f"{info.file.name} has an environment, and also trains.")
            accept = QMessageBox.ButtonRole.AcceptRole
            box.addButton("Run it as it is", accept).clicked.connect(lambda: self.run_script(info))
            box.addButton("Train on its environment", accept).clicked.connect(lambda: self.new_run(info.file))
            box.addButton("Cancel", QMessageBox.ButtonRole.RejectRole)
            box.open()
        else:
            self.new_run(info.file)
