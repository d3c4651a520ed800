"""Starts runs from dialogs, and from the files that a person picks or drops."""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSettings, QTimer
from PySide6.QtWidgets import QApplication, QDialog, QMenu, QMessageBox, QWidget

from ...core.batches.plan import Plan
from ...core.cli.arguments import FILES_TO_START_FROM
from ...core.launch.file_info import FileInfo, file_info, remember_python
from ...core.launch.prepare import prepare_run, prepare_script
from ...core.protocol.job import Job
from ..dialogs.batch import BatchDialog
from ..dialogs.file_pickers import PYTHON_FILES, pick_file
from ..dialogs.new_run import NewRunDialog
from ..dialogs.script import ScriptDialog
from ..models.workspace import Workspace
from ..widgets import message_box
from .playback import PlaybackActions

_RECENT = "recent"
_MOST_RECENT = 10


class OpenActions:
    def __init__(
        self, window: QWidget, workspace: Workspace, playback: PlaybackActions, preferences: QSettings
    ) -> None:
        self._preferences = preferences
        self._window = window
        self._workspace = workspace
        self._playback = playback

    def ask_for_file(self) -> None:
        pick_file(self._window, "Open environment or script", PYTHON_FILES, self.open)

    def open_all(self, paths: Sequence[Path]) -> None:
        """Several folders or logs are compared."""
        if paths[1:] and not any(path.suffix.lower() in FILES_TO_START_FROM for path in paths):
            self._workspace.open_paths([path.resolve() for path in paths])
        elif paths:
            self.open(paths[0])

    def open_in_turn(self, paths: Sequence[Path]) -> None:
        """For a second launch, which can come while the person is filling in a dialog, even one for that file."""
        dialog = QApplication.activeModalWidget()
        if not (paths and isinstance(dialog, QDialog)):
            self.open_all(paths)
        elif dialog.windowFilePath() != str(paths[0].resolve()):
            self._workspace.noticed.emit(f"{paths[0].name} opens when this dialog is closed")
            dialog.finished.connect(lambda: QTimer.singleShot(0, self._window, lambda: self.open_in_turn(paths)))

    def list_recent(self, menu: QMenu) -> None:
        menu.clear()
        for path in self._recent():
            menu.addAction(path.replace("&", "&&"), partial(self.open, Path(path)))
        if menu.isEmpty():
            menu.addAction("Nothing yet").setEnabled(False)

    def _recent(self) -> list[str]:
        with suppress(ValueError, TypeError):
            return [each for each in json.loads(str(self._preferences.value(_RECENT))) if isinstance(each, str)]
        return []

    def _remember(self, path: Path) -> None:
        recent = list(dict.fromkeys([str(path.absolute()), *self._recent()]))
        self._preferences.setValue(_RECENT, json.dumps(recent[:_MOST_RECENT]))

    def open(self, path: Path) -> None:
        """A Python file, a file of settings, a model, or else runs and logs."""
        self._remember(path)
        if path.suffix.lower() in (".yml", ".yaml"):
            dialog = self.new_run()
            dialog.setWindowFilePath(str(path.resolve()))
            dialog.load_settings(path)
        elif path.suffix.lower() == ".zip":
            self._playback.open_model(path)
        elif path.suffix.lower() == ".py":
            failed = partial(self._workspace.failed.emit, "The file cannot be opened")
            self._workspace.background.run("file info", partial(file_info, path), self._take_file_info, failed)
        else:
            self._workspace.open_paths([path.resolve()])

    def new_run(self, env: Path | None = None) -> NewRunDialog:
        dialog = NewRunDialog(self._workspace.background, self._window, thread_is_free=self._workspace.local is None)

        def start() -> None:
            settings = dialog.settings()
            host = dialog.host_field.host
            found = dialog.source.file_info
            base = dialog.base

            if found:
                self._remember(found.file)

            def prepare() -> Job:
                if found:
                    remember_python(found.root, settings.get("python", ""))
                return prepare_run(settings, None, host, base)

            self._workspace.train(prepare, host)

        dialog.accepted.connect(start)
        dialog.source.script_wanted.connect(self.run_script)
        dialog.source.script_wanted.connect(dialog.reject)
        if env:
            dialog.setWindowFilePath(str(env.resolve()))
            dialog.source.env_box.setCurrentText(str(env))
        dialog.open()
        return dialog

    def new_batch(self) -> BatchDialog:
        dialog = BatchDialog(self._workspace.background, self._window)
        workspace = self._workspace

        def show(plan: Plan) -> None:
            self._remember(plan.folder)
            workspace.open_paths([each.folder.path for each in plan.members])

        def start() -> None:
            workspace.noticed.emit("Checking the settings, and queueing the runs…")
            workspace.background.do(
                dialog.request().start_in_the_background,
                show,
                partial(workspace.failed.emit, "The batch cannot start"),
            )

        dialog.accepted.connect(start)
        dialog.open()
        return dialog

    def run_script(self, found: FileInfo) -> None:
        dialog = ScriptDialog(self._window, found)
        dialog.setWindowFilePath(str(found.file.resolve()))

        def start() -> None:
            settings = dialog.settings()
            arguments = dialog.arguments()

            def prepare() -> Job:
                remember_python(found.root, settings.get("python", ""))
                return prepare_script(found.file, arguments, settings)

            self._workspace.train(prepare)

        dialog.accepted.connect(start)
        dialog.open()

    def _take_file_info(self, found: FileInfo) -> None:
        if found.is_script or not found.contents.candidates:
            self.run_script(found)
        elif found.contents.trains:
            box = message_box(self._window, found.file.name, f"{found.file.name} has an environment, and also trains.")
            accept = QMessageBox.ButtonRole.AcceptRole
            box.addButton("Run it as it is", accept).clicked.connect(lambda: self.run_script(found))
            box.addButton("Train on its environment", accept).clicked.connect(lambda: self.new_run(found.file))
            box.addButton("Cancel", QMessageBox.ButtonRole.RejectRole)
            box.open()
        else:
            self.new_run(found.file)
