"""Provide the Test dialog."""

import threading
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialogButtonBox, QWidget

from ...core.config.parsers import Setting
from ...core.config.run_config import SETTINGS
from ...core.launch.moved_project import ProjectMissing
from ...core.launch.score_checkpoint import Score, score_in_child
from ...core.remote.machines import on_machine
from ...core.runs.checkpoints import CheckpointInfo
from ...core.runs.folder import RunFolder
from ...core.util.formatting import format_share, format_value
from ..widgets import STRETCH, ComboBox, Dialog, code_view, column, label, set_role, set_size
from ..workers.background import Background
from .find_project import ask_for_project
from .setting_field import Field, SettingField, field_problems, form, show_problems

_EPISODES = Setting(
    "episodes", 20, SETTINGS["eval.episodes"].parse, "On seeds used neither for training nor for evaluation."
)
_LONGEST_ERROR = 400
_NOT_TESTED = "Not tested yet"


class ScoringDialog(Dialog):
    """Score a checkpoint on fresh seeds in a child process, and show its mean reward and confidence interval."""

    def __init__(self, parent: QWidget, background: Background, folder: RunFolder, checkpoint: CheckpointInfo) -> None:
        super().__init__(parent, f"Test the checkpoint at step {checkpoint.step:,}")
        self._background = background
        self._folder = folder
        self._checkpoint = checkpoint
        self._closed = threading.Event()
        page, grid = form(label_characters=10, editor_characters=24)
        self.episodes = SettingField(grid, "Episodes", _EPISODES)
        self.actions_box = ComboBox()
        self.actions_box.addItems(["Deterministic", "Stochastic"])
        self.actions_box.setCurrentIndex(not checkpoint.settings.get("eval.deterministic", True))
        Field(grid, "Actions", self.actions_box, "The policy's best guess, or sampled as in training.")
        self.score = label(_NOT_TESTED, "title")
        self.detail = label(role="muted", wrap=True)
        self.detail.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.caution = label(role="caution", wrap=True)
        self.diff = code_view("What has changed in the code")
        self._show_cautions([], "")
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        self.test_button = buttons.addButton("Test", QDialogButtonBox.ButtonRole.ActionRole)
        self.test_button.setDefault(True)
        result = column(self.score, self.detail, margin=4, spacing=2)
        self.setLayout(column(page, result, self.caution, self.diff, STRETCH, buttons, margin=16, grow=self.diff))
        set_size(self, 100, 280)
        buttons.rejected.connect(self.reject)
        self.test_button.clicked.connect(self._test)
        self.episodes.edited.connect(self._validate)
        self.finished.connect(self._cancel)

    def _validate(self) -> None:
        fields = {"episodes": self.episodes}
        problems = field_problems(fields)
        show_problems(fields, problems)
        self.test_button.setEnabled(not problems and not self._background.is_busy(self))

    def _test(self) -> None:
        closed = self._closed
        background = self._background
        work = partial(
            on_machine(self._folder.machine, score_in_child),
            self._folder,
            self._checkpoint,
            _EPISODES.parse(self.episodes.text or _EPISODES.default),
            settings={"eval.deterministic": not self.actions_box.currentIndex()},
            cancelled=lambda: closed.is_set() or background.is_closing(),
        )
        background.run(self, work, self._show_score, self._show_failure)
        self.score.setText("Testing…")
        self.detail.clear()
        self._validate()

    def _show_score(self, score: Score) -> None:
        interval = " to ".join(map(format_value, score.interval or ())) or "unknown"
        detail = (
            f"95 % confidence interval: {interval}. Standard deviation {format_value(score.deviation)}, "
            f"over {score.episodes:,} episodes from seed {score.first_seed:,}."
        )
        heading = f"Mean reward {format_value(score.mean)}"
        if score.success_text:
            heading += f", {format_share(score.success)} success"
            detail += f"\n{score.success_text}."
        self._show_result(heading, detail, "muted")
        cautions = [*(each.message for each in score.findings), *filter(None, [score.caveat])]
        self._show_cautions(cautions, "".join(each.detail for each in score.findings))

    def _show_cautions(self, cautions: list[str], diff: str) -> None:
        self.caution.setText("\n".join(cautions))
        self.caution.setHidden(not cautions)
        self.diff.setPlainText(diff)
        self.diff.setHidden(not diff)
        if diff:
            self.resize(self.size().expandedTo(self.sizeHint()))

    def _show_failure(self, error: BaseException) -> None:
        if isinstance(error, ProjectMissing):
            self._show_result(_NOT_TESTED, "", "muted")
            ask_for_project(self, self._background, error, self._test)
        else:
            self._show_result("The test failed", str(error)[:_LONGEST_ERROR], "error")

    def _show_result(self, heading: str, detail: str, role: str) -> None:
        self.score.setText(heading)
        self.detail.setText(detail)
        set_role(self.detail, role)
        self._validate()

    def _cancel(self) -> None:
        self._closed.set()
        self._background.forget(self)
