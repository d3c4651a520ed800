"""Checkpoints, live settings, and runs that outlive the window."""

import psutil
import pytest
import torch
from PySide6.QtWidgets import QApplication, QDialog, QInputDialog, QPushButton
from scripted import run
from stable_baselines3 import PPO
from terminal import TOYS, training

from sb3_reins.core.runs.folder import RunFolder
from sb3_reins.core.runs.liveness import read_status
from sb3_reins.core.runs.metrics import read_metrics
from sb3_reins.gui.dialogs.change_settings import ChangesDialog
from sb3_reins.gui.dialogs.score_checkpoint import ScoringDialog

BOTH_HOSTS = pytest.mark.parametrize("host", ["thread", "process"])
SMALL = {"env": "CartPole-v1", "n_steps": 64, "n_epochs": 2}


def open_run(user, folder):
    user.window.workspace.open(folder)
    user.wait_for(lambda: user.run and user.run.folder == folder)


def select(user, step):
    table = user.page.checkpoints.table
    rows = (table.topLevelItem(index) for index in range(table.topLevelItemCount()))
    table.setCurrentItem(next(row for row in rows if row.text(0) == step))


@BOTH_HOSTS
def test_a_setting_changes_while_the_run_trains(user):
    user.train(**SMALL)
    user.press("Ctrl+,")
    dialog = user.dialog(ChangesDialog)
    assert "hyperparams.gamma" not in dialog.fields
    user.type_into(dialog, learning_rate="-")
    assert not dialog.go_button.isEnabled()
    dialog.fields["hyperparams.learning_rate"].line.setText("0.002")
    user.confirm(dialog.go_button)
    user.wait_for(
        lambda: (
            user.run.series.get("train/learning_rate") and user.run.series["train/learning_rate"].values[-1] == 0.002
        )
    )
    assert [mark.text for mark in user.run.marks] == ["learning_rate 0.0003 to 0.002"]
    assert "learning_rate: 0.002" in user.page.configuration.toPlainText()


@BOTH_HOSTS
def test_extending_from_the_window_continues_the_curves(user, host):
    earlier = run(steps=128, **SMALL)
    open_run(user, earlier.folder)
    user.press("Ctrl+Return")
    dialog = user.dialog(ChangesDialog)
    assert "give a larger total" in dialog.fields["steps"].note.text()
    user.type_into(dialog, steps="256")
    dialog.host_field.box.setCurrentIndex(dialog.host_field.box.findData(host))
    user.confirm(dialog.go_button)
    user.wait_for(lambda: user.figure("steps") == "256")
    user.wait_for_end()
    assert user.run.series["train/loss"].steps.tolist() == [64, 128, 192, 256]
    saved = PPO.load(earlier.folder.final / "model.zip", device="cpu")
    torch.testing.assert_close(saved.policy.state_dict(), run(steps=256, **SMALL).weights, rtol=0, atol=0)


def test_the_checkpoints_panel_names_tests_branches_and_deletes(user):
    parent = run(steps=192, checkpoint__every=64, **SMALL)
    open_run(user, parent.folder)
    select(user, "64")
    user.press("F2")
    naming = user.dialog(QInputDialog)
    naming.setTextValue("<b>early</b>")
    naming.accept()
    user.come_back()
    user.wait_for(lambda: user.page.checkpoints.chosen.name == "<b>early</b>")

    user.press("Ctrl+Shift+P")
    user.confirm(next(each for each in user.dialog(QDialog).findChildren(QPushButton) if each.text() == "Copy"))
    assert f"PPO.load('{parent.folder.checkpoints / '64' / 'model.zip'}'" in QApplication.clipboard().text()

    user.press("Ctrl+Shift+T")
    scoring = user.dialog(ScoringDialog)
    user.click(scoring.test_button)
    user.wait_for(scoring.detail.text)
    assert scoring.score.text().startswith("Mean reward")
    assert "over 20 episodes from seed 1,000,000" in scoring.detail.text()
    scoring.close()
    user.come_back()

    select(user, "128")
    user.press("Ctrl+Delete")
    user.answer("Delete")
    user.wait_for(lambda: [each.step for each in user.run.checkpoints] == [0, 64, 192, 192])

    select(user, "64")
    user.press("Ctrl+B")
    dialog = user.dialog(ChangesDialog)
    user.type_into(dialog, n_steps="32")
    user.confirm(dialog.go_button)
    user.wait_for(lambda: user.run.folder != parent.folder)
    user.wait_for_end()
    assert user.run.series["train/loss"].steps.tolist() == [64, 96, 128, 160, 192]


def test_a_run_continues_in_the_background_and_comes_back_under_control(launch):
    first = launch()
    first.train(**SMALL)
    folder = first.run.folder
    first.window.close()
    first.click(next(button for button in first.question().buttons() if "background" in button.text()))
    first.wait_for(lambda: not first.window.isVisible())
    steps = read_status(folder.status).steps
    first.wait_for(lambda: read_status(folder.status).steps > steps + 200)

    second = launch()
    open_run(second, folder)
    assert (second.run.status.has_own_process, second.run.status.findings) == (True, ())
    second.wait_for(lambda: second.page.env.display.frame)
    second.press("Ctrl+.")
    second.wait_for_end()
    shown = {name: series.steps.tolist() for name, series in second.run.series.items()}
    assert shown == {name: points["step"].tolist() for name, points in read_metrics(folder.metrics).items()}
    assert shown["train/loss"] == list(range(64, second.run.status.steps + 1, 64))


def test_a_second_run_gets_a_process_and_leaves_the_first_alone(user):
    user.train(**SMALL)
    first = user.run
    user.press("Ctrl+G")
    user.click(user.window.pages.gallery.cards[0])
    user.wait_for(lambda: user.run and user.run.status.steps)
    assert (first.status.has_own_process, user.run.status.has_own_process) == (False, True)
    user.press("P")
    user.wait_for(lambda: user.figure("phase") == "Paused")
    steps = first.status.steps
    user.wait_for(lambda: first.status.steps > steps)


def test_a_run_from_a_terminal_appears_and_can_be_forced_to_stop(user, tmp_path):
    with training(tmp_path / "hung", "--env", f"{TOYS}:Spawner", "--set", "watch.probe=false") as process:
        user.wait_for(lambda: "hung" in user.listed)
        user.click_run("hung")
        user.wait_for(lambda: "helper" in user.page.log.text.toPlainText())
        user.press("Ctrl+Shift+K")
        user.answer("Force stop")
        user.wait_for_end()
        assert process.wait(30) == 0
    assert "ended by force" in user.page.banner.message.text()


def test_the_window_notices_a_run_that_was_killed(user, tmp_path):
    with training(tmp_path / "run", "--env", "CartPole-v1"):
        open_run(user, RunFolder(tmp_path / "run"))
    user.wait_for(lambda: user.figure("phase") == "Failed")
    assert user.window.controls["resume"].isEnabled()


@pytest.mark.long
def test_a_suspended_run_opens_all_the_same_and_is_reached_when_it_wakes(user, tmp_path):
    with training(tmp_path / "run", "--env", "CartPole-v1", "--set", "watch.probe=false") as process:
        psutil.Process(process.pid).suspend()  # as Ctrl-Z does
        open_run(user, RunFolder(tmp_path / "run"))
        assert user.window.workspace.live
        assert not user.window.workspace.interactive
        psutil.Process(process.pid).resume()
        user.wait_for(lambda: user.window.workspace.interactive)
