"""Tests a checkpoint. `reins eval` does it, because loading a model here would disturb a run's random numbers."""

import json
import sys

from PySide6.QtCore import QProcess, Qt
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QWidget

from ...core.config.parsers import Setting
from ...core.config.run_config import SETTINGS
from ...core.runs.checkpoints import CheckpointInfo
from ...core.runs.folder import RunFolder
from ...core.util.formatting import format_value
from ..widgets import STRETCH, ComboBox, column, label, set_role, set_size
from .setting_field import Field, SettingField, field_problems, form

_EPISODES = Setting(
    "episodes", 20, SETTINGS["eval.episodes"].parse, "On seeds used neither for training nor for evaluation."
)
_LONGEST_ERROR = 400


class ScoringDialog(QDialog):
    def __init__(self, parent: QWidget, folder: RunFolder, checkpoint: CheckpointInfo) -> None:
        super().__init__(parent)
        self.setWindowTitle(f"Test the checkpoint at step {checkpoint.step:,}")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._arguments = [
            "-P",
            "-m",
            "sb3_reins",
            "eval",
            str(folder.path),
            "--checkpoint",
            checkpoint.path.name,
            "--json",
        ]
        self._process = QProcess(self)
        page, grid = form(label_characters=10)
        self.episodes = SettingField(grid, "Episodes", _EPISODES)
        self.actions_box = ComboBox()
        self.actions_box.addItems(["Deterministic", "Stochastic"])
        Field(grid, "Actions", self.actions_box, "The policy's best guess, or sampled as in training.")
        self.score, self.detail = label("–", "title"), label(role="muted", wrap=True)
        self.detail.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        self.test_button = buttons.addButton("Test", QDialogButtonBox.ButtonRole.ActionRole)
        self.test_button.setDefault(True)
        self.setLayout(column(page, column(self.score, self.detail, margin=4, spacing=2), STRETCH, buttons, margin=16))
        set_size(self, 100, 280)
        buttons.rejected.connect(self.reject)
        self.test_button.clicked.connect(self._test)
        self.episodes.edited.connect(self._validate)
        self._process.finished.connect(self._show_result)
        self.finished.connect(self._abandon)

    def _validate(self) -> None:
        problem = field_problems({"episodes": self.episodes}).get("episodes")
        self.episodes.show_problem(problem.problem if problem else None)
        self.test_button.setEnabled(not problem and self._process.state() is QProcess.ProcessState.NotRunning)

    def _test(self) -> None:
        options = [f"--episodes={self.episodes.text or _EPISODES.default}"]
        options += ["--stochastic"] if self.actions_box.currentIndex() else []
        self._process.start(sys.executable, [*self._arguments, *options])
        self.score.setText("Testing…")
        self.detail.clear()
        self._validate()

    def _show_result(self, code: int) -> None:
        self._validate()
        set_role(self.detail, "error" if code else "muted")
        if code:
            self.score.setText("The test failed")
            said = bytes(self._process.readAllStandardError().data()).decode(errors="replace")
            self.detail.setText(said.strip().rpartition("\n")[2].removeprefix("reins: ")[:_LONGEST_ERROR])
            return
        result = json.loads(bytes(self._process.readAllStandardOutput().data()))
        interval = " to ".join(map(format_value, result["ci95"] or ())) or "unknown"
        self.score.setText(f"Mean reward {format_value(result['mean_reward'])}")
        self.detail.setText(
            f"95 % confidence interval: {interval}. Standard deviation {format_value(result['std_reward'])}, "
            f"over {result['episodes']:,} episodes from seed {result['seed']:,}."
        )

    def _abandon(self) -> None:
        self._process.blockSignals(True)
        self._process.kill()
        self._process.waitForFinished()
