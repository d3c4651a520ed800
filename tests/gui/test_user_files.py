"""A user's environment or script, dropped on the window."""

import json
import os
import sys

import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog, QPlainTextEdit
from user_scripts import write_script

from sb3_reins.core.launch.prepare_job import prepare_run
from sb3_reins.gui.dialogs.new_run import NewRunDialog
from sb3_reins.gui.dialogs.run_script import ScriptDialog

SHOP = """
import os
from pathlib import Path
from odd_envs import Scored

with Path("importers.txt").open("a") as file:
    print(os.getpid(), file=file)

class ShopEnv(Scored, __import__("gymnasium").Env):
    def __init__(self, prices, tax=0.2):
        super().__init__(prices)
"""


def drop(user, path, kind):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(path)])
    how = Qt.DropAction.CopyAction, data, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    for event in (QDragEnterEvent(QPointF(9, 9), *how), QDropEvent(QPointF(9, 9), *how)):
        QApplication.sendEvent(user.window, event)
    user.wait_for(lambda: user.window.findChild(kind))
    return user.dialog(kind)


def test_an_environment_is_asked_for_its_arguments_and_its_python_is_remembered(user, tmp_path, home):
    (tmp_path / "shop.py").write_text(SHOP)
    (tmp_path / "prices.csv").write_text("price\n2\n")
    dialog = drop(user, tmp_path / "shop.py", NewRunDialog)
    user.wait_for(lambda: dialog.source.arguments)
    assert dialog.message_label.text() == "To go on, fix what is marked: prices"
    assert str(tmp_path) in dialog.fields["workdir"].note.text()
    user.type_into(dialog, steps="64", n_steps="64", python=sys.executable, **{"env_kwargs.prices": "prices.csv"})
    user.wait_for(dialog.start_button.isEnabled)
    user.confirm(dialog.start_button)
    user.wait_for_end()
    assert (user.figure("phase"), user.run.status.best_eval) == ("Finished", 10)
    assert str(os.getpid()) not in (tmp_path / "importers.txt").read_text().split()
    assert json.loads((home / "pythons.json").read_text()) == {str(tmp_path): sys.executable}
    assert user.window.workspace.shown.config.workdir == str(tmp_path)


def test_a_script_runs_with_its_arguments_and_says_where_it_is(user, tmp_path):
    script = write_script(tmp_path, "small().learn(64)\nwhile not Path(sys.argv[1]).exists(): time.sleep(0.05)")
    dialog = drop(user, script, ScriptDialog)
    QTest.keyClicks(dialog.arguments_line, "'go on'")
    user.confirm(dialog.run_button)
    user.wait_for(lambda: user.run and "while not" in user.run.status.place)
    user.wait_for(lambda: user.figure("phase") == "In your script")
    user.press("Ctrl+I")
    user.wait_for(lambda: [each for each in user.window.findChildren(QDialog) if each.isVisible()])
    assert 'train.py", line 12' in user.dialog(QDialog).findChild(QPlainTextEdit).toPlainText()
    (tmp_path / "go on").touch()
    user.wait_for_end()
    assert (user.figure("phase"), user.figure("steps")) == ("Finished", "64")


def test_a_zoo_file_fills_the_form(user, tmp_path):
    (tmp_path / "sac.yml").write_text("Pendulum-v1:\n  n_timesteps: !!float 2e4\n  learning_rate: !!float 1e-3\n")
    dialog = drop(user, tmp_path / "sac.yml", NewRunDialog)
    user.wait_for(lambda: dialog.start_button.isEnabled() and dialog.algo_box.currentText() == "SAC")
    assert (dialog.settings()["env"], dialog.settings()["hyperparams.learning_rate"]) == ("Pendulum-v1", "0.001")


def test_a_fix_applies_to_a_live_run(user):
    user.train(env="Pendulum-v1", algo="td3", batch_size=8)
    user.wait_for(user.page.banner.isVisible)
    assert user.page.banner.fix_button.text() == "Apply"
    user.click(user.page.banner.fix_button)
    user.wait_for(lambda: not user.page.banner.isVisible())
    assert user.run.config.hyperparams["noise_type"] == "normal"


@pytest.mark.long
@pytest.mark.parametrize("host", ["process"])
def test_a_render_that_crashes_is_turned_off_by_the_fix(user):
    settings = {"env": "odd_envs:CrashesWhenDrawn", "steps": 4096, "watch.probe": False, "eval.every": 0}
    user.window.workspace.train(lambda: prepare_run(settings | {"hyperparams.n_epochs": 1}))
    user.wait_for_end()
    assert "Reins made that call" in user.page.banner.advice.text()
    user.click(user.page.banner.fix_button)
    user.wait_for(lambda: user.run.status.state == "finished")
