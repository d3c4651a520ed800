import subprocess
import sys
from dataclasses import replace

import pytest
from scripted import CASES, run

from sb3_reins.core.runs.metrics import TimePart
from sb3_reins.core.speed import search
from sb3_reins.gui.dialogs.make_it_faster import FasterDialog
from sb3_reins.gui.panels.checkpoint_list import CheckpointList

SLOW = CASES / "slow.py"

WHAT_IS_LOADED = """
import os, sys
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication
from sb3_reins.__main__ import main
from sb3_reins.gui.workers.preloading import Preloader

def watch(_=None, run=QApplication.exec):
    window = next(each for each in QApplication.topLevelWidgets() if hasattr(each, "workspace"))
    preloader = window.findChild(Preloader)
    def report():
        print("torch" in sys.modules, preloader.isRunning(), flush=True)
        os._exit(0)
    preloader.finished.connect(lambda: QTimer.singleShot(0, window, report))
    window.workspace.changed.connect(lambda: window.workspace.shown and QTimer.singleShot(1000, window, report))
    run()

QApplication.exec = watch
main(sys.argv[1:])
"""


@pytest.mark.long
def test_training_is_loaded_at_the_gallery_and_not_for_reading_a_run():
    def loaded(*arguments):
        command = [sys.executable, "-P", "-c", WHAT_IS_LOADED, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout.split()

    assert loaded() == ["True", "False"]
    assert loaded("open", run(env="CartPole-v1", algo="a2c", steps=10).folder.path) == ["False", "False"]


def test_the_bar_shows_a_live_runs_shares_and_those_of_an_ended_one(user):
    user.train(env=f"{SLOW}:Waiting", env_kwargs={"seconds": 0.05})
    bar = user.page.time.bar
    user.wait_for(lambda: bar.shares.get(TimePart.ENVIRONMENT, 0) > 0.5)
    assert bar.isVisible()
    assert bar.accessibleDescription().startswith("Environment ")
    user.press("Ctrl+.")
    user.wait_for_end()
    assert bar.shares[TimePart.ENVIRONMENT] == user.run.series["time/share/environment"].values[-1]


@pytest.mark.long
def test_a_run_is_paused_for_the_trials_and_goes_on_with_the_offer(user, monkeypatch):
    monkeypatch.setattr(search, "SECONDS_EACH", 0.3)
    user.train(env=f"{SLOW}:Waiting", env_kwargs={"seconds": 0.03}, algo="a2c")
    user.press("Shift+F4")
    dialog = user.dialog(FasterDialog)
    user.click(dialog.start_button)
    user.wait_for(lambda: user.run.status.state == "paused")
    user.wait_for(lambda: dialog.offer)
    user.wait_for(lambda: user.run.status.state == "running")
    assert dialog.table.topLevelItemCount() == len(dialog.offer.trials)
    assert "n_envs changes what is learned" in dialog.effects.text()
    assert dialog.train_button.text() == "Resume with this"
    step = user.run.status.steps
    user.confirm(dialog.train_button)
    user.wait_for(lambda: user.run.config.vec_env == "subproc" and user.run.status.steps > step + 200)
    user.press("Ctrl+.")
    user.wait_for_end()


def test_closing_the_dialog_ends_the_trials_and_the_pause(user):
    user.train(algo="a2c")
    user.press("Shift+F4")
    dialog = user.dialog(FasterDialog)
    user.click(dialog.start_button)
    user.wait_for(lambda: user.run.status.state == "paused")
    dialog.reject()
    user.come_back()
    user.wait_for(lambda: user.run.status.state == "running")
    user.press("Ctrl+.")
    user.wait_for_end()
    assert user.run.status.state == "stopped"


def test_the_form_offers_threads_for_a_large_network_until_some_are_chosen(user, monkeypatch):
    monkeypatch.setattr("sb3_reins.core.launch.from_a_form.usable_cores", lambda: 16)
    dialog = user.window.open_actions.new_run()
    dialog.env_box.setCurrentText("Pendulum-v1")
    user.wait_for(lambda: dialog.start_button.isEnabled() and "Box" in dialog.probe.description.action_kind)
    assert not dialog.thread_offer.isVisible()
    dialog.algo_box.setCurrentIndex(dialog.algo_box.findData("sac"))
    user.wait_for(dialog.thread_offer.isVisible)
    assert "threads" not in dialog.settings()
    user.click(dialog.thread_offer.button)
    assert (dialog.settings()["threads"], dialog.thread_offer.isVisible()) == ("4", False)
    dialog.reject()


def test_the_checkpoint_list_follows_every_kind_of_change_and_keeps_the_selection(application, qtbot):
    template = run(env="CartPole-v1", algo="a2c", steps=10).checkpoints[0]
    first, second, third = (replace(template, step=step, path=template.path.with_name(str(step))) for step in (1, 2, 3))
    qtbot.addWidget(panel := CheckpointList())
    table = panel.table
    panel.show_checkpoints([first, second])
    table.topLevelItem(0).setSelected(True)
    for checkpoints in ([first, second, third], [replace(second, name="good"), third], [second]):
        panel.show_checkpoints(checkpoints)
        rows = [
            (table.topLevelItem(row).text(0), table.topLevelItem(row).text(1))
            for row in range(table.topLevelItemCount())
        ]
        assert rows == [(str(each.step), each.name or "periodic") for each in checkpoints[::-1]]
        assert panel.chosen.step == 2
