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
from sb3_reins.gui.dialogs.changes import ChangesDialog
from sb3_reins.gui.dialogs.score_checkpoint import ScoringDialog

BOTH_HOSTS = pytest.mark.parametrize("host", ["thread", "process"])
SMALL = {"env": "CartPole-v1", "n_steps": 64, "n_epochs": 2}


def open_run(person, folder):
    person.window.workspace.open(folder)
    person.wait_for(lambda: person.run and person.run.folder == folder)


def select(person, step):
    table = person.page.details.checkpoints.table
    rows = (table.topLevelItem(index) for index in range(table.topLevelItemCount()))
    table.setCurrentItem(next(row for row in rows if row.text(0) == step))


@BOTH_HOSTS
def test_a_setting_changes_while_the_run_trains(person):
    person.train(**SMALL)
    person.press("Ctrl+,")
    dialog = person.dialog(ChangesDialog)
    assert "hyperparams.gamma" not in dialog.fields
    person.type_into(dialog, learning_rate="-")
    assert not dialog.go_button.isEnabled()
    dialog.fields["hyperparams.learning_rate"].line.setText("0.002")
    person.confirm(dialog.go_button)
    person.wait_for(
        lambda: (
            person.run.series.get("train/learning_rate")
            and person.run.series["train/learning_rate"].values[-1] == 0.002
        )
    )
    assert [mark.text for mark in person.run.marks] == ["learning_rate 0.0003 to 0.002"]
    assert "learning_rate: 0.002" in person.page.details.settings.toPlainText()


@BOTH_HOSTS
def test_extending_from_the_window_continues_the_curves(person, host):
    earlier = run(steps=128, **SMALL)
    open_run(person, earlier.folder)
    person.press("Ctrl+Return")
    dialog = person.dialog(ChangesDialog)
    assert "give a larger total" in dialog.fields["steps"].note.text()
    person.type_into(dialog, steps="256")
    dialog.host_field.box.setCurrentIndex(dialog.host_field.box.findData(host))
    person.confirm(dialog.go_button)
    person.wait_for(lambda: person.figure("steps") == "256")
    person.wait_for_end()
    assert person.run.series["train/loss"].steps.tolist() == [64, 128, 192, 256]
    saved = PPO.load(earlier.folder.final / "model.zip", device="cpu")
    torch.testing.assert_close(saved.policy.state_dict(), run(steps=256, **SMALL).weights, rtol=0, atol=0)


def test_the_checkpoints_panel_names_tests_branches_and_deletes(person):
    parent = run(steps=192, checkpoint__every=64, **SMALL)
    open_run(person, parent.folder)
    select(person, "64")
    person.press("F2")
    naming = person.dialog(QInputDialog)
    naming.setTextValue("<b>early</b>")
    naming.accept()
    person.come_back()
    person.wait_for(lambda: person.page.details.checkpoints.chosen.name == "<b>early</b>")

    person.press("Ctrl+Shift+P")
    person.confirm(next(each for each in person.dialog(QDialog).findChildren(QPushButton) if each.text() == "Copy"))
    assert f"PPO.load('{parent.folder.checkpoints / '64' / 'model.zip'}'" in QApplication.clipboard().text()

    person.press("Ctrl+Shift+T")
    scoring = person.dialog(ScoringDialog)
    person.click(scoring.test_button)
    person.wait_for(scoring.detail.text)
    assert scoring.score.text().startswith("Mean reward")
    assert "over 20 episodes from seed 1,000,000" in scoring.detail.text()
    scoring.close()
    person.come_back()

    select(person, "128")
    person.press("Ctrl+Delete")
    person.answer("Delete")
    person.wait_for(lambda: [each.step for each in person.run.checkpoints] == [0, 64, 192, 192])

    select(person, "64")
    person.press("Ctrl+B")
    dialog = person.dialog(ChangesDialog)
    person.type_into(dialog, n_steps="32")
    person.confirm(dialog.go_button)
    person.wait_for(lambda: person.run.folder != parent.folder)
    person.wait_for_end()
    assert person.run.series["train/loss"].steps.tolist() == [64, 96, 128, 160, 192]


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
    second.wait_for(lambda: second.page.env.display.picture)
    second.press("Ctrl+.")
    second.wait_for_end()
    shown = {name: series.steps.tolist() for name, series in second.run.series.items()}
    assert shown == {name: points["step"].tolist() for name, points in read_metrics(folder.metrics).items()}
    assert shown["train/loss"] == list(range(64, second.run.status.steps + 1, 64))


def test_a_second_run_gets_a_process_and_leaves_the_first_alone(person):
    person.train(**SMALL)
    first = person.run
    person.press("Ctrl+G")
    person.click(person.window.pages.gallery.cards[0])
    person.wait_for(lambda: person.run and person.run.status.steps)
    assert (first.status.has_own_process, person.run.status.has_own_process) == (False, True)
    person.press("P")
    person.wait_for(lambda: person.figure("phase") == "Paused")
    steps = first.status.steps
    person.wait_for(lambda: first.status.steps > steps)


def test_a_run_from_a_terminal_appears_and_can_be_forced_to_stop(person, tmp_path):
    with training(tmp_path / "hung", "--env", f"{TOYS}:Spawner", "--set", "watch.probe=false") as process:
        person.wait_for(lambda: "hung" in person.listed)
        person.click_run("hung")
        person.wait_for(lambda: "helper" in person.page.details.log.toPlainText())
        person.press("Ctrl+Shift+K")
        person.answer("Force stop")
        person.wait_for_end()
        assert process.wait(30) == 0
    assert "ended by force" in person.page.banner.message.text()


def test_the_window_notices_a_run_that_was_killed(person, tmp_path):
    with training(tmp_path / "run", "--env", "CartPole-v1"):
        open_run(person, RunFolder(tmp_path / "run"))
    person.wait_for(lambda: person.figure("phase") == "Failed")
    assert person.window.controls["resume"].isEnabled()


def test_a_suspended_run_opens_all_the_same_and_is_reached_when_it_wakes(person, tmp_path):
    with training(tmp_path / "run", "--env", "CartPole-v1", "--set", "watch.probe=false") as process:
        psutil.Process(process.pid).suspend()  # as Ctrl-Z does
        open_run(person, RunFolder(tmp_path / "run"))
        assert person.window.workspace.live
        assert not person.window.workspace.near
        psutil.Process(process.pid).resume()
        person.wait_for(lambda: person.window.workspace.near)
