"""Provide the dialog that exports a checkpoint as ONNX, and then shows how to run the file."""

import threading
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QDialogButtonBox, QWidget

from ...core.launch.moved_project import ProjectMissing
from ...core.onnx_export.export import Exported, export_onnx
from ...core.runs.checkpoints import CheckpointInfo
from ...core.runs.folder import RunFolder
from ...core.util.formatting import capitalized
from ..widgets import Dialog, code_view, column, label, set_role, set_size
from ..workers.background import Background
from .find_project import ask_for_project


class OnnxDialog(Dialog):
    """Export to `target` at once. Closing the dialog before the check has ended leaves no file."""

    def __init__(
        self, parent: QWidget, background: Background, folder: RunFolder, checkpoint: CheckpointInfo, target: Path
    ) -> None:
        super().__init__(parent, f"Export the checkpoint at step {checkpoint.step:,}")
        self._background = background
        closed = self._closed = threading.Event()
        self._work = partial(
            export_onnx, folder, checkpoint, target, lambda: closed.is_set() or background.is_closing()
        )
        self.heading = label(role="title")
        self.summary = label(role="muted", wrap=True)
        self.summary.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.caution = label(role="caution", wrap=True)
        self.caution.hide()
        self.code = code_view("Python that runs the file")
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        self.copy_button = buttons.addButton("Copy", QDialogButtonBox.ButtonRole.ActionRole)
        self.copy_button.setEnabled(False)
        self.setLayout(column(self.heading, self.summary, self.caution, self.code, buttons, margin=16, grow=self.code))
        set_size(self, 120, 540)
        buttons.rejected.connect(self.reject)
        self.copy_button.clicked.connect(lambda: QApplication.clipboard().setText(self.code.toPlainText()))
        self.finished.connect(self._cancel)
        self._export()

    def _export(self) -> None:
        self._show("Exporting…", "The file is written once onnxruntime has given the same actions as SB3.", "", "muted")
        self._background.run(self, self._work, self._show_result, self._show_failure)

    def _show_result(self, exported: Exported) -> None:
        self._show("Exported", "\n".join(exported.summary), exported.snippet, "muted")
        self.caution.setText("\n".join(f"Not in the file: {each}" for each in exported.not_included))
        self.caution.setVisible(bool(exported.not_included))

    def _show_failure(self, error: BaseException) -> None:
        problem, _, detail = str(error).partition("\n")
        self._show("The export failed", capitalized(problem), detail, "error")
        if isinstance(error, ProjectMissing):
            ask_for_project(self, self._background, error, self._export)

    def _show(self, heading: str, summary: str, code: str, role: str) -> None:
        self.heading.setText(heading)
        self.summary.setText(summary)
        set_role(self.summary, role)
        self.code.setPlainText(code)
        self.copy_button.setEnabled(bool(code))

    def _cancel(self) -> None:
        self._closed.set()
        self._background.forget(self)
