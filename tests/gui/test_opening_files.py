"""Files open in the order that they were asked for."""

import threading

from PySide6.QtWidgets import (
    QApplication,
)

from sb3_reins.core.runs import listing
from sb3_reins.gui.dialogs.new_run import NewRunDialog


def test_a_second_launch_waits_for_the_dialog_that_is_open(user, tmp_path):
    def dialogs():
        return [each for each in user.window.findChildren(NewRunDialog) if each.isVisible()]

    for name, env in (("a.yml", "CartPole-v1"), ("a.yml", "CartPole-v1"), ("b.yml", "Acrobot-v1")):
        (tmp_path / name).write_text(f"env: {env}")
        user.window.activate_and_open([tmp_path / name])
    assert user.window.notice.text() == "b.yml opens when this dialog is closed"
    for env in ("CartPole-v1", "Acrobot-v1"):
        user.wait_for(lambda: [each.source.name for each in dialogs()] == [env])  # noqa: B023
        dialogs()[0].reject()
    QApplication.processEvents()
    assert not dialogs()


def test_a_recent_file_is_not_mistaken_for_the_one_in_the_dialog(user, tmp_path):
    (settings := tmp_path / "a.yml").write_text("env: Acrobot-v1")
    user.window.activate_and_open([settings])
    user.dialog(NewRunDialog).reject()
    user.window.controls["new"].trigger()
    user.window.activate_and_open([settings])
    assert user.window.notice.text() == "a.yml opens when this dialog is closed"
    user.dialog(NewRunDialog).reject()
    user.wait_for(lambda: "Acrobot-v1" in [each.source.name for each in user.window.findChildren(NewRunDialog)])
    user.dialog(NewRunDialog).reject()


def test_a_slow_opening_does_not_take_the_view_from_a_later_one(user, tmp_path, monkeypatch):
    for name in ("slow", "quick"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "progress.csv").write_text("time/total_timesteps,loss\n1,2\n2,3\n")
    workspace = user.window.workspace
    disk = threading.Event()
    add = listing.add_to_run_list
    monkeypatch.setattr(listing, "add_to_run_list", lambda path: (path.name == "quick" or disk.wait(60)) and add(path))
    workspace.open_paths([tmp_path / "slow"])
    workspace.open_paths([tmp_path / "quick"])
    user.wait_for(lambda: workspace.comparison.paths)
    shown = list(workspace.comparison.paths)
    disk.set()
    user.wait_for(lambda: len(user.listed) == 2 and not workspace.background._newest)
    assert list(workspace.comparison.paths) == shown
