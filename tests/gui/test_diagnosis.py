"""The Diagnosis tab, and finding a cure in the window."""

import re

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel
from scripted import CASES

from sb3_reins.gui.dialogs.find_cure import CureDialog

NOT_LEARNING = CASES / "not_learning.py"


def cells(table, column):
    return [table.topLevelItem(index).text(column) for index in range(table.topLevelItemCount())]


def press_space_on(table, title):
    table.setCurrentItem(table.topLevelItem(cells(table, 0).index(title)))
    QTest.keyClick(table, Qt.Key.Key_Space)


def test_the_tab_fills_while_a_healthy_run_trains_and_again_from_its_folder(user):
    user.train(n_steps=256, n_epochs=1)
    user.press("F4")
    tab = user.page.diagnosis
    user.wait_for(lambda: tab.value_plot.points.size and tab.actions_used.uses)
    assert cells(tab.ranges, 0) == ["Reward", *(f"Component {index}" for index in range(4))]
    assert cells(tab.ranges, 5)[0].strip() == "constant"
    assert tab.actions_used.uses[0].labels == ["Push left", "Push right"]
    assert not tab.grab().isNull()
    user.press("Ctrl+.")
    user.wait_for_end()
    live = user.run
    user.window.workspace.open(live.folder)
    user.wait_for(lambda: user.run is not live)
    assert user.run.diagnosis == live.diagnosis
    assert tab.ranges.topLevelItemCount() == 5


def test_taking_over_leaves_the_tab_for_the_picture(user):
    user.train()
    user.press("F4")
    assert not user.page.env.isVisible()
    user.press("T")
    user.wait_for(user.page.env.isVisible)


def test_the_cause_is_in_the_banner_and_its_symptom_under_it(user):
    settings = {"algo": "sac", "env_kwargs": {"dial": True}, "learning_rate": 0.01, "batch_size": 16, "steps": 130}
    user.train(env=f"{NOT_LEARNING}:Pascals", policy_kwargs={"net_arch": [32, 32]}, **settings)
    user.wait_for_end()
    assert "'air' ranges from" in user.page.banner.message.text()
    assert user.page.tabs.tabText(2) == "Diagnosis (2)"
    user.press("F4")
    assert not user.page.banner.isVisible()
    texts = [each.text() for each in user.page.diagnosis.findings.findChildren(QLabel) if each.isVisible()]
    assert texts.index("observation-scale") < texts.index("symptom") < texts.index("diverging")


def test_changes_can_be_left_out_of_the_trials_but_not_all(user):
    user.train(algo="a2c", steps=20)
    user.wait_for_end()
    user.press("Ctrl+Shift+D")
    dialog = user.dialog(CureDialog)
    user.wait_for(lambda: dialog.ranking)
    *changes, last = cells(dialog.table, 0)[:-1]
    for title in (*changes, last):
        press_space_on(dialog.table, title)
    user.wait_for(lambda: dialog.summary.text().startswith("1 change and"))
    assert [each.candidate.title for each in dialog.ranking.outcomes] == [last]
    assert cells(dialog.table, 0) == [*changes, last, "unchanged"]
    assert dialog.table.topLevelItem(len(changes)).checkState(0) is Qt.CheckState.Checked
    dialog.close()


def test_enter_on_close_starts_no_trials(user):
    user.train(algo="a2c", steps=20)
    user.wait_for_end()
    user.press("Ctrl+Shift+D")
    dialog = user.dialog(CureDialog)
    user.wait_for(lambda: dialog.ranking and dialog.isActiveWindow())
    assert (dialog.focusWidget(), dialog.start_button.isDefault()) == (dialog.table, True)
    QTest.keyClick(dialog.table, Qt.Key.Key_Backtab)
    assert dialog.focusWidget().text() == "Close"
    with user.qtbot.waitSignal(dialog.rejected, timeout=0), user.qtbot.assertNotEmitted(dialog.start_button.clicked):
        QTest.keyClick(dialog.focusWidget(), Qt.Key.Key_Return)


@pytest.mark.long
@pytest.mark.timeout(600)
def test_a_cure_is_found_and_trained_with(user, qtbot):
    settings = {"n_envs": 8, "n_steps": 60, "batch_size": 240, "n_epochs": 4, "learning_rate": 3e-3, "gamma": 0.3}
    user.train(env=f"{NOT_LEARNING}:Harvest", steps=4800, **settings)
    user.wait_for_end()
    faulty = user.run

    def opened():
        user.press("Ctrl+Shift+D")
        dialog = user.dialog(CureDialog)
        user.wait_for(lambda: dialog.ranking)
        return dialog

    dialog = opened()
    assert "That takes about" in dialog.summary.text()
    for title in cells(dialog.table, 0)[2:-1]:
        press_space_on(dialog.table, title)
    user.wait_for(lambda: dialog.summary.text().startswith("2 changes"))
    user.click(dialog.start_button)
    user.wait_for(lambda: dialog.ranking.ended)
    assert dialog.focusWidget() is dialog.table
    assert re.fullmatch(r"\d+ of 12 trials have ended\. The rest take about .*", dialog.conclusion.text())
    dialog.reject()
    user.come_back()
    dialog = opened()
    qtbot.waitUntil(dialog.train_button.isVisible, timeout=500_000)
    assert (cells(dialog.table, 0)[0], cells(dialog.table, 4)[0]) == ("gamma=0.99", "helps")
    assert [each.partition(":")[0] for each in cells(dialog.table, 4)[2:-1]] == ["left out"] * 3
    user.click(dialog.compare_button)
    user.come_back()
    comparison = user.window.workspace.comparison
    user.wait_for(lambda: len(comparison.groups) == 3 and not comparison.is_loading)
    assert {each.name for each in comparison.groups} == {"unchanged", "gamma=0.99", "normalize=true"}
    user.window.workspace.open(faulty.folder)
    user.wait_for(lambda: user.run)
    faulty = user.run
    dialog = opened()
    QTest.keyClick(dialog.focusWidget(), Qt.Key.Key_Return)
    user.come_back()
    user.wait_for(lambda: user.run is not faulty)
    assert user.run.config.differences(faulty.config) == {"hyperparams.gamma": 0.99}
    user.wait_for_end()
