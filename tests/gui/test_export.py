"""A policy and a report are exported from the window."""

import onnx
from logs import stored_run
from PySide6.QtWidgets import QFileDialog, QLineEdit
from scripted import run

from sb3_reins.gui.dialogs.export_onnx import OnnxDialog


def test_the_chosen_checkpoint_is_exported_with_what_it_lacks_and_how_to_run_it(user, tmp_path):
    user.window.workspace.open(run(env="CartPole-v1", algo="a2c", steps=5, frame_stack=2, normalize=True).folder)
    user.wait_for(lambda: user.run)
    user.press("Ctrl+Shift+U")
    picker = user.dialog(QFileDialog)
    picker.findChild(QLineEdit, "fileNameEdit").setText(str(tmp_path / "<b>policy"))
    picker.accept()
    dialog = user.dialog(OnnxDialog)
    user.wait_for(lambda: dialog.heading.text() != "Exporting…")
    assert "<b>policy.onnx" in dialog.summary.text()
    assert "It normalises them itself" in dialog.summary.text()
    assert dialog.caution.text().startswith("Not in the file: Frame stacking.")
    assert "onnxruntime.InferenceSession" in dialog.code.toPlainText()
    onnx.checker.check_model(tmp_path / "<b>policy.onnx")
    dialog.close()


def test_a_report_is_written_of_the_run_that_is_shown(user, tmp_path):
    stored_run("shown", {"eval/mean_reward": ([100], [5])})
    user.wait_for(lambda: user.listed)
    user.click_run("shown_1")
    user.wait_for(lambda: user.run)
    user.press("Ctrl+F8")
    user.save_as(tmp_path / "report.html")
    assert "<h1>shown_1</h1>" in (tmp_path / "report.html").read_text(encoding="utf-8")
