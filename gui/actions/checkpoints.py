"""Handle the actions on a run's checkpoints, and changes to a live run's settings."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QInputDialog, QMessageBox, QWidget

from ...core.config.changeable_settings import MODEL_KEYS, changed_live, changed_on_resume, live_settings
from ...core.config.hyperparams import SCHEDULES
from ...core.config.parsers import LINEAR_PREFIX
from ...core.config.run_config import HYPERPARAM, RunConfig, Settings, settings_of
from ...core.findings.finding import Code
from ...core.launch.prepare_job import (
    FOR_SCRIPTS,
    OVERWRITE_WARNING,
    PROCESS,
    check_budget_left,
    prepare_branch,
    prepare_resume,
)
from ...core.remote.files import download_folder
from ...core.remote.machines import on_machine
from ...core.runs.checkpoints import CheckpointInfo, name_checkpoint, newest_checkpoint
from ...core.runs.create_and_find import folder_name
from ...core.runs.folder import RunFolder
from ...core.runs.loading_snippet import loading_snippet
from ...core.runs.status import State
from ...core.util.atomic import remove_folder
from ...core.util.formatting import format_size
from ..dialogs.change_settings import ChangesDialog
from ..dialogs.file_pickers import pick_folder, pick_target
from ..dialogs.score_checkpoint import ScoringDialog
from ..models.run_controller import RunController
from ..models.run_model import RunModel
from ..models.workspace import Workspace
from ..widgets import message_box, text_dialog

_FIXED_KEYS = (*MODEL_KEYS, "env", "script_args", "script_env")
"""The settings that the dialog of a resume or a branch does not offer."""


def change_settings(window: QWidget, live: RunController) -> None:
    """Open the dialog that changes the settings of a run while it trains."""

    def check(settings: Settings) -> str:
        is_budget_spent = changed_live(live.model.config, settings).steps <= live.model.status.steps
        return "That budget is spent already, so the run will finish." if is_budget_spent else ""

    config = live.model.config
    introduction = "Changes take effect at once, and are marked on the reward chart."
    dialog = ChangesDialog(window, "Change settings", "Apply", introduction, config, live_settings(config), check)
    dialog.accepted.connect(lambda: live.change(dialog.settings()))
    live.destroyed.connect(dialog.reject)
    dialog.open()


def go_on(window: QWidget, workspace: Workspace) -> None:
    """Do what comes next for the shown run: pause it, resume it, or offer it more steps."""
    run = workspace.shown
    if workspace.live:
        workspace.live.toggle_pause()
    elif run and run.status.state is State.FINISHED:
        _offer_more_steps(window, workspace, run)
    elif run and _asks_before_resuming(run):
        CheckpointActions(window, workspace, run, newest_checkpoint(run.checkpoints)).resume()
    elif run:
        host = PROCESS if run.status.has_own_process else None
        workspace.train(partial(prepare_resume, run.folder, None, {}, host), host, machine=run.folder.machine)


def _asks_before_resuming(run: RunModel) -> bool:
    """Return whether a resume has an effect that one stray key must not have.

    It may set later steps aside, overwrite a script's files, move hardware, or train on a cluster's login node.
    """
    goes_back = newest_checkpoint(run.checkpoints).step < run.status.steps
    return bool(goes_back or run.config.script or run.config.simulator.single_instance or run.status.job)


def train_longer(window: QWidget, workspace: Workspace, folder: RunFolder) -> None:
    """Show a run that has ended, and offer to resume it from its newest checkpoint with twice the steps."""
    workspace.open(folder, partial(_offer_more_steps, window, workspace))


def _offer_more_steps(window: QWidget, workspace: Workspace, run: RunModel) -> None:
    if not run.checkpoints:
        workspace.noticed.emit(f"{run.folder.name} has no checkpoint to go on from")
        return
    dialog = CheckpointActions(window, workspace, run, newest_checkpoint(run.checkpoints)).resume()
    dialog.fields["steps"].line.setText(f"{2 * run.config.steps:,}")


class CheckpointActions:
    """Handle the actions on one checkpoint of a run."""

    def __init__(self, window: QWidget, workspace: Workspace, run: RunModel, checkpoint: CheckpointInfo) -> None:
        self._window = window
        self._workspace = workspace
        self._run = run
        self._machine = run.folder.machine
        self._checkpoint = checkpoint

    def resume(self) -> ChangesDialog:
        """Ask for changes to the settings, and continue the same run from the checkpoint."""
        has_later = any(each.step > self._checkpoint.step for each in self._run.checkpoints)
        note = " Later checkpoints are set aside; to keep them listed, make a branch." if has_later else ""
        dialog = self._open_changes_dialog(
            "Resume run", "Resume", f"{self._run.folder.name} goes on", self._run.config, note
        )
        prepare = partial(prepare_resume, self._run.folder, self._checkpoint.path.name)
        dialog.accepted.connect(
            lambda: self._workspace.train(
                partial(prepare, dialog.settings(), dialog.host), dialog.host, machine=self._machine
            )
        )
        return dialog

    def branch(self) -> None:
        """Ask for changes to the settings, and start a new run from the checkpoint."""
        dialog = self._open_changes_dialog(
            "Branch", "Start branch", "A new run goes on", self._checkpoint.config, "", is_branch=True
        )
        prepare = partial(prepare_branch, self._run.folder, self._checkpoint.path.name)
        dialog.accepted.connect(
            lambda: self._workspace.train(
                partial(prepare, dialog.settings(), None, dialog.host), dialog.host, machine=self._machine
            )
        )

    def test(self) -> None:
        """Open the dialog that scores the checkpoint on fresh seeds."""
        ScoringDialog(self._window, self._workspace.background, self._run.folder, self._checkpoint).open()

    def export(self) -> None:
        """Ask for a file name, and export the checkpoint's policy as ONNX."""
        from ..dialogs.export_onnx import OnnxDialog

        folder = self._run.folder
        dialog = partial(OnnxDialog, self._window, self._workspace.background, folder, self._checkpoint)
        name = f"{folder.name}_{self._checkpoint.step}"
        pick_target(self._window, "Export as ONNX", name, {"onnx": "ONNX model"}, lambda path: dialog(path).open())

    def name(self) -> None:
        """Ask for a name for the checkpoint. A named checkpoint is never pruned."""

        def save_name(name: str) -> None:
            edit = partial(on_machine(self._machine, name_checkpoint), self._run.folder, self._checkpoint, name)
            self._workspace.edit_checkpoints(self._run, "The checkpoint cannot be named", edit)

        dialog = QInputDialog(self._window)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setWindowTitle("Name checkpoint")
        dialog.setLabelText(f"A name for step {self._checkpoint.step:,}. A named checkpoint is always kept.")
        dialog.setTextValue(self._checkpoint.name)
        dialog.textValueSelected.connect(save_name)
        dialog.open()

    def reveal(self) -> None:
        """Open the checkpoint's folder in the file manager."""
        QDesktopServices.openUrl(QUrl.fromLocalFile(self._checkpoint.path))

    def download(self) -> None:
        """Ask for a folder on this machine, and copy the checkpoint into a new one in it."""
        workspace = self._workspace
        source = self._checkpoint.path

        def show_progress(done: int, total: int) -> None:
            workspace.noticed.emit(f"Downloading the checkpoint: {format_size(done)} of {format_size(total)}…")

        def start(folder: Path) -> None:
            target = folder / folder_name(f"{self._run.folder.name[:60]}_{self._checkpoint.step}")
            work = partial(download_folder, source, target, show_progress, workspace.background.is_closing)
            workspace.do("The checkpoint cannot be downloaded", work, f"Saved {target}")

        pick_folder(self._window, "Download the checkpoint into", start)

    def delete(self) -> None:
        """Delete the checkpoint, once the user has confirmed."""
        what = f"the {self._checkpoint.kind} checkpoint at step {self._checkpoint.step:,}"
        box = message_box(self._window, "Delete checkpoint", f"Delete {what}? This cannot be undone.")
        edit = partial(on_machine(self._machine, remove_folder), self._checkpoint.path)
        delete = box.addButton("Delete", QMessageBox.ButtonRole.DestructiveRole)
        delete.clicked.connect(
            lambda: self._workspace.edit_checkpoints(self._run, "The checkpoint cannot be deleted", edit)
        )
        box.setDefaultButton(box.addButton("Keep", QMessageBox.ButtonRole.RejectRole))
        box.open()

    def show_python(self) -> None:
        """Show code that loads the checkpoint in plain SB3."""
        is_adapted = any(each.code in (Code.OLD_API, Code.UNSUPPORTED_SPACE) for each in self._run.status.findings)
        code = loading_snippet(self._checkpoint, is_adapted=is_adapted)
        text_dialog(self._window, "Load this checkpoint in plain SB3", code).open()

    def _open_changes_dialog(
        self, title: str, verb: str, opening: str, config: RunConfig, note: str, *, is_branch: bool = False
    ) -> ChangesDialog:
        """Open and return the settings dialog of a resume or a branch.

        Its introduction starts with `opening`, says what is known to differ, and ends with `note`.
        """
        checkpoint = self._checkpoint
        needs_steps = is_branch or self._run.status.state is State.FINISHED
        note += f" {OVERWRITE_WARNING}" if config.script else ""

        def check(settings: Settings) -> str:
            """Check the changed settings, and return a warning if a linear schedule has already decayed to 0."""
            changed = changed_on_resume(config, settings)
            if not config.script and (needs_steps or "steps" in settings):
                check_budget_left(changed, checkpoint.step)
            linear_schedules = (key for key in SCHEDULES if str(config.hyperparams.get(key)).startswith(LINEAR_PREFIX))
            decayed = [key for key in linear_schedules if HYPERPARAM + key not in settings]
            if not decayed or checkpoint.step < checkpoint.config.steps or changed.steps <= checkpoint.step:
                return ""
            return f"Give a new {' and '.join(decayed)}: at 0, where the run has left it, the agent cannot learn."

        differences = list(checkpoint.differences)
        if not (config.algorithm.on_policy or checkpoint.has_replay_buffer):
            differences.append("the replay buffer is refilled first")
        if differences:
            exactness = f", but not exactly: {'; '.join(differences)}."
        else:
            exactness = ", with everything that it had then. Reins says so if anything turns out to differ."
        other_settings = {key: each for key, each in settings_of(config.algorithm).items() if key not in _FIXED_KEYS}
        other_settings = {
            key: each for key, each in other_settings.items() if key.startswith(FOR_SCRIPTS) or not config.script
        }
        introduction = f"{opening} from step {checkpoint.step:,}{exactness}{note}"
        settings = live_settings(config) | other_settings
        thread_is_free = self._workspace.local is None and not (config.script or self._machine)
        dialog = ChangesDialog(
            self._window, title, verb, introduction, config, settings, check, thread_is_free=thread_is_free
        )
        dialog.open()
        return dialog
