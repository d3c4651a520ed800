"""The window never waits for ever, marks what is out of date, and shows how the user's code has changed."""

import os
import shutil

import psutil
import pytest
from PySide6.QtWidgets import QFileDialog, QLineEdit
from terminal import TOYS, started, status_of, training, wait_for

from sb3_reins.__main__ import main
from sb3_reins.core.runs.folder import RunFolder
from sb3_reins.gui.dialogs.score_checkpoint import ScoringDialog

SHOP = """\
import gymnasium as gym
import numpy as np


class Shop(gym.Env):
    observation_space, action_space = gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        return np.float32([0]), {}

    def step(self, action):
        return np.float32([0]), PAY, True, False, {}
"""


def open_run(user, folder):
    user.window.workspace.open(folder)
    user.wait_for(lambda: user.run and user.run.folder == folder)


def train_shop(project, pay, seed=0):
    project.mkdir(exist_ok=True)
    (project / "shop.py").write_text(SHOP.replace("PAY", pay))
    out = project.parent / f"seed_{seed}"
    small = (f"--set={each}" for each in ("n_steps=16", "batch_size=16", "watch.probe=false", "eval.every=0"))
    assert main(["train", f"--env={project}/shop.py:Shop", "--steps=16", f"--seed={seed}", f"--out={out}", *small]) == 0
    # Python would take this for the code of an edit that has the same size and comes within the same second.
    shutil.rmtree(project / "__pycache__", ignore_errors=True)
    return RunFolder(out)


def start_test(user):
    user.press("Ctrl+Shift+T")
    dialog = user.dialog(ScoringDialog)
    user.click(dialog.test_button)
    return dialog


@pytest.mark.long
def test_the_window_closes_after_a_stop_that_a_stalled_run_never_answers(user, tmp_path):
    hanging = (
        f"--env={TOYS}:Faulty",
        "--set=env_kwargs.delay=600",
        "--set=watch.stall_after=1",
        "--set=watch.probe=false",
    )
    with started("train", "--out", tmp_path / "run", *hanging):
        wait_for((tmp_path / "run" / "status.json").exists)
        wait_for(lambda: status_of(tmp_path / "run").stall)
        open_run(user, RunFolder(tmp_path / "run"))
        user.wait_for(lambda: user.listed)
        user.click_run("run")
        user.press("Shift+F6")
        user.answer("Stop")
        assert user.window.close()
        user.window.workspace.shut_down()  # as the application does next; it waits for the background threads
        assert not status_of(tmp_path / "run").state.is_over


@pytest.mark.long
@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_a_suspended_run_is_marked_out_of_date_until_it_goes_on(user, tmp_path):
    with training(tmp_path / "run", "--env=CartPole-v1", "--steps=1e9", "--set=n_steps=64") as process:
        open_run(user, RunFolder(tmp_path / "run"))
        psutil.Process(process.pid).suspend()
        user.wait_for(lambda: user.figure("phase") == "Out of date")
        psutil.Process(process.pid).resume()
        user.wait_for(lambda: user.figure("phase") != "Out of date")


def test_a_test_shows_changed_code_and_asks_for_a_lost_project(user, tmp_path):
    open_run(user, train_shop(tmp_path / "project", "1.0"))
    (tmp_path / "project" / "shop.py").write_text(SHOP.replace("PAY", "7.0"))
    moved = (tmp_path / "project").rename(tmp_path / "renamed")
    dialog = start_test(user)
    assert str(tmp_path / "project") in user.question().text()
    user.click(next(each for each in user.question().buttons() if each.text().startswith("Choose")))
    picker = user.dialog(QFileDialog)
    picker.findChild(QLineEdit, "fileNameEdit").setText(str(moved))
    picker.accept()
    user.wait_for(dialog.diff.toPlainText)
    assert dialog.score.text() == "Mean reward 7"
    assert "+        return np.float32([0]), 7.0, True" in dialog.diff.toPlainText()
    dialog.close()


def test_runs_with_other_code_are_compared_apart_with_the_diff(launch, tmp_path):
    for seed, pay in enumerate(["1.0", "1.0", "7.0", "7.0"]):
        train_shop(tmp_path / "project", pay, seed)
    user = launch()
    user.wait_for(lambda: len(user.listed) == 4)
    user.press("Ctrl+Shift+A")
    page = user.window.pages.compare_page
    user.wait_for(page.code.toPlainText)
    page.tabs.setCurrentWidget(page.code)
    assert "not the same in all these runs" in page.caution.text()
    assert page.final_scores.table.topLevelItemCount() == 2
