"""What the window does with a run's checkpoints and settings: each asks, and then acts."""

from functools import partial

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QInputDialog, QMessageBox, QWidget

from ...core.config.changes import BUILT_IN_KEYS, changed_live, changed_on_resume, live_settings
from ...core.config.hyperparams import SCHEDULES
from ...core.config.parsers import LINEAR_PREFIX
from ...core.config.run_config import HYPERPARAM, RunConfig, Settings, settings_of
from ...core.findings.finding import Code
from ...core.launch.prepare import FOR_SCRIPTS, OVERWRITE_WARNING, check_budget_left, prepare_branch, prepare_resume
from ...core.runs.checkpoints import CheckpointInfo, name_checkpoint
from ...core.runs.loading_snippet import loading_snippet
from ...core.runs.status import State
from ...core.util.atomic import remove_folder
from ..dialogs.changes import ChangesDialog
from ..dialogs.score_checkpoint import ScoringDialog
from ..models.run_controller import RunController
from ..models.run_model import RunModel
from ..models.workspace import Workspace
from ..widgets import message_box, text_dialog

_FIXED = (*BUILT_IN_KEYS, "env", "script_args")


def change_settings(window: QWidget, live: RunController) -> None:
    def check(settings: Settings) -> str:
        ends = changed_live(live.model.config, settings).steps <= live.model.status.steps
        return "That budget is spent already, so the run will finish." if ends else ""

    config = live.model.config
    introduction = "Changes take effect at once, and are marked on the reward chart."
    dialog = ChangesDialog(window, "Change settings", "Apply", introduction, config, live_settings(config), check)
    dialog.accepted.connect(lambda: live.change(dialog.settings()))
    live.destroyed.connect(dialog.reject)
    dialog.open()


class CheckpointActions:
    def __init__(self, window: QWidget, workspace: Workspace, run: RunModel, checkpoint: CheckpointInfo) -> None:
        self._window = window
        self._workspace = workspace
        self._run = run
        self._checkpoint = checkpoint

    def resume(self) -> None:
        later = any(each.step > self._checkpoint.step for each in self._run.checkpoints)
        aside = " Later checkpoints are set aside; to keep them listed, make a branch." if later else ""
        dialog = self._ask("Resume run", "Resume", f"{self._run.folder.name} goes on", self._run.config, aside)
        prepare = partial(prepare_resume, self._run.folder, self._checkpoint.path.name)
        dialog.accepted.connect(
            lambda: self._workspace.train(partial(prepare, dialog.settings(), dialog.host), dialog.host)
        )

    def branch(self) -> None:
        dialog = self._ask("Branch", "Start branch", "A new run goes on", self._checkpoint.config, "", is_branch=True)
        prepare = partial(prepare_branch, self._run.folder, self._checkpoint.path.name)
        dialog.accepted.connect(
            lambda: self._workspace.train(partial(prepare, dialog.settings(), None, dialog.host), dialog.host)
        )

    def test(self) -> None:
        ScoringDialog(self._window, self._workspace.background, self._run.folder, self._checkpoint).open()

    def name(self) -> None:
        def give(name: str) -> None:
            edit = partial(name_checkpoint, self._run.folder, self._checkpoint, name)
            self._workspace.edit_checkpoints(self._run, "The checkpoint cannot be named", edit)

        dialog = QInputDialog(self._window)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setWindowTitle("Name checkpoint")
        dialog.setLabelText(f"A name for step {self._checkpoint.step:,}. A named checkpoint is always kept.")
        dialog.setTextValue(self._checkpoint.name)
        dialog.textValueSelected.connect(give)
        dialog.open()

    def reveal(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(self._checkpoint.path))

    def delete(self) -> None:
        what = f"the {self._checkpoint.kind} checkpoint at step {self._checkpoint.step:,}"
        box = message_box(self._window, "Delete checkpoint", f"Delete {what}? This cannot be undone.")
        edit = partial(remove_folder, self._checkpoint.path)
        delete = box.addButton("Delete", QMessageBox.ButtonRole.DestructiveRole)
        delete.clicked.connect(
            lambda: self._workspace.edit_checkpoints(self._run, "The checkpoint cannot be deleted", edit)
        )
        box.setDefaultButton(box.addButton("Keep", QMessageBox.ButtonRole.RejectRole))
        box.open()

    def show_python(self) -> None:
        is_adapted = any(each.code in (Code.OLD_API, Code.UNSUPPORTED_SPACE) for each in self._run.status.findings)
        code = loading_snippet(self._checkpoint, is_adapted=is_adapted)
        text_dialog(self._window, "Load this checkpoint in plain SB3", code).open()

    def _ask(
        self, title: str, verb: str, subject: str, config: RunConfig, afterword: str, *, is_branch: bool = False
    ) -> ChangesDialog:
        checkpoint = self._checkpoint
        needs_steps = is_branch or self._run.status.state is State.FINISHED
        afterword += f" {OVERWRITE_WARNING}" if config.script else ""

        def check(settings: Settings) -> str:
            changed = changed_on_resume(config, settings)
            if not config.script and (needs_steps or "steps" in settings):
                check_budget_left(changed, checkpoint.step)
            falling = (key for key in SCHEDULES if str(config.hyperparams.get(key)).startswith(LINEAR_PREFIX))
            spent = [key for key in falling if HYPERPARAM + key not in settings]
            if not spent or checkpoint.step < checkpoint.config.steps or changed.steps <= checkpoint.step:
                return ""
            return f"Give a new {' and '.join(spent)}: at 0, where the run has left it, the agent cannot learn."

        differences = list(checkpoint.differences)
        if not (config.algorithm.on_policy or checkpoint.has_replay_buffer):
            differences.append("the replay buffer is refilled first")
        how = (
            f", but not exactly: {'; '.join(differences)}." if differences else ", exactly as if it had never stopped."
        )
        rest = {key: each for key, each in settings_of(config.algorithm).items() if key not in _FIXED}
        rest = {key: each for key, each in rest.items() if key.startswith(FOR_SCRIPTS) or not config.script}
        introduction = f"{subject} from step {checkpoint.step:,}{how}{afterword}"
        settings = live_settings(config) | rest
        is_free = self._workspace.local is None and not config.script
        dialog = ChangesDialog(self._window, title, verb, introduction, config, settings, check, thread_is_free=is_free)
        dialog.open()
        return dialog
