"""The Episodes tab, corrections and the controller, as a user meets them."""

import csv
import shutil

import numpy as np
import pytest
from corridor import picture_of
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from scripted import CASES, TESTS, run

from sb3_reins.core.envs.frames import TraceFrame
from sb3_reins.core.playback.messages import PlayerState
from sb3_reins.gui.windows.correction_window import CorrectionWindow

CORRIDOR = {"env": "corridor:Corridor", "algo": "a2c", "steps": 300, "eval.every": 150, "eval.episodes": 3}


def open_tab(user, folder=None):
    if folder:
        user.window.workspace.open(folder)
        user.wait_for(lambda: user.run)
    user.press("F3")
    return user.page.episodes


def loaded(user, count=1):
    """Wait until that many episodes are shown with all their frames, and return them."""
    tab = user.page.episodes
    user.wait_for(lambda: len(tab.shown) == count and not any(each.is_waiting for each in tab.shown))
    return tab.shown


def press(user, key, modifier=Qt.KeyboardModifier.NoModifier):
    QTest.keyClick(user.window.windowHandle(), getattr(Qt.Key, f"Key_{key}"), modifier)


def numbers(tab):
    table = tab.step_table.table
    return {(item := table.topLevelItem(index)).text(0): item.text(1) for index in range(table.topLevelItemCount())}


def test_one_timeline_moves_the_frame_and_the_numbers_by_keys_and_mouse(user, tmp_path):
    tab = open_tab(user, run(**CORRIDOR, env_kwargs={"length": 40}).folder)
    episode = loaded(user)[0].episode
    card = tab.cards[0]
    assert (episode.info.id, card.note.text()) == ("300-worst", "The replay matches the recording.")
    press(user, "Right", Qt.KeyboardModifier.ShiftModifier)
    press(user, "Left")
    place = episode.observations[""][9, 0]
    assert tab.timeline.place.text() == "Step 9 of 40"
    np.testing.assert_array_equal(card.display.frame.pixels, picture_of(place))
    assert float(numbers(tab)["observation/0"]) == pytest.approx(place, rel=0.01)
    assert numbers(tab)["info/side"] == episode.step_infos["side"][9]
    assert [each[0] for each in card.bars.rows] == ["Action 0", "Action 1"]
    press(user, "S")
    assert tab.timeline.position == np.abs(episode.td_errors).argmax()
    press(user, "End")
    assert (tab.timeline.position, tab.drive_button.isEnabled()) == (40, False)
    chart = tab.charts.reward
    QTest.mouseClick(chart, Qt.MouseButton.LeftButton, pos=QPoint(chart.width() // 3, chart.height() // 2))
    assert 5 < tab.timeline.position < 30
    user.wait_for(lambda: tab.map_card.heat_map.grid is not None)
    press(user, "Space")
    user.wait_for(lambda: tab.timeline.position == 40 and not tab.timeline.is_playing)

    user.click(tab.export_button)
    user.save_as(tmp_path / "steps.csv")
    assert len(list(csv.DictReader((tmp_path / "steps.csv").read_text().splitlines()))) == 40


def test_one_seed_is_followed_through_training_and_side_by_side(user):
    tab = open_tab(user, run(**CORRIDOR).folder)
    loaded(user)
    chooser = tab.chooser
    chooser.seed_box.setFocus()
    chooser.seed_box.selectAll()
    QTest.keyClicks(chooser.seed_box, "77")
    press(user, "Return")
    user.wait_for(tab.hasFocus)
    assert (tab.cards[0].title.text(), loaded(user)[0].episode.info.id) == (
        "Policy of step 300, seed 77",
        "300-seed-77",
    )
    press(user, "Down")
    assert loaded(user)[0].episode.info.id == "150-seed-77"
    user.click(chooser.beside_button)
    first, second = (each.episode for each in loaded(user, 2))
    assert second.info.id == "300-seed-77"
    np.testing.assert_array_equal(first.observations[""][0], second.observations[""][0])


@pytest.mark.parametrize("observations", ["vector", "image"])
@pytest.mark.long
def test_an_episode_that_does_not_repeat_says_so_and_shows_what_was_recorded(user, observations):
    env_kwargs = {"drifts_at": 1, "length": 60, "observations": observations}
    tab = open_tab(user, run(**CORRIDOR | {"steps": 5}, env_kwargs=env_kwargs).folder)
    episode = loaded(user)[0].episode
    card = tab.cards[0]
    assert card.note.text().startswith("The episode does not repeat. At step ")
    tab.timeline.go_to(59)
    assert not tab.drive_button.isEnabled()
    if observations == "image":
        np.testing.assert_array_equal(card.display.frame.pixels, episode.observations[""][59])
    else:
        assert isinstance(card.display.frame, TraceFrame)


def test_a_simulator_is_never_replayed(user):
    tab = open_tab(user, run(**CORRIDOR, simulator__single_instance=True).folder)
    assert loaded(user)[0].episode
    assert tab.cards[0].note.text().startswith("A simulator with a single instance is never replayed.")
    assert (tab.loader.config, tab.drive_button.isEnabled(), tab.map_card.isVisible()) == (None, False, False)


@pytest.mark.long
def test_a_released_run_is_inspected_from_its_checkpoints_once_the_user_asks(user, tmp_path):
    user.window.open_actions.open(shutil.copytree(TESTS / "released/6cfc8a3/runs/cartpole", tmp_path / "cartpole"))
    user.wait_for(lambda: user.run)
    tab = open_tab(user)
    user.wait_for(tab.chooser.isEnabled)
    press(user, "Down")
    assert "click Seed" in tab.shown[0].problem
    press(user, "Up")
    assert (tab.loader.config, user.window.workspace.background.is_busy(tab.loader)) == (None, False)
    user.click(tab.chooser.seed_button)
    (shown,) = loaded(user)
    assert (shown.step, len(shown.frames)) == (user.run.status.steps, len(shown.episode) + 1)


@pytest.mark.parametrize("host", ["thread", "process"])
@pytest.mark.long
def test_a_correction_teaches_the_live_run_and_leaves_its_episode_alone(user):
    user.train(**{"eval.every": 64, "eval.episodes": 1}, n_steps=64, n_epochs=1)
    user.wait_for(lambda: user.run.status.best_eval)
    user.press("P")
    user.wait_for(lambda: user.run.status.state == "paused")
    before = user.run.status
    tab = open_tab(user)
    seed = loaded(user)[0].seed
    press(user, "Right")
    press(user, "D")
    window = user.dialog(CorrectionWindow)
    with user.qtbot.waitActive(window):
        window.activateWindow()

    def has_ended():
        QTest.keyClick(window.windowHandle(), Qt.Key.Key_Left)
        return window.note.text().startswith("You got")

    user.wait_for(has_ended)
    user.click(window.teach_button)
    user.wait_for(tab.cards[0].taught.isVisible)
    user.come_back()
    (correction,) = user.run.demonstrations
    assert correction.corrected_seed == seed
    np.testing.assert_array_equal(correction.read()["observations"][0], tab.shown[0].episode.observations[""][1])
    assert (user.run.status.steps, user.run.status.episode_length) == (before.steps, before.episode_length)
    user.press("P")
    user.wait_for(lambda: user.run.status.help and user.run.status.steps > before.steps + 64)
    user.click(tab.chooser.newest_button)
    old, new = loaded(user, 2)
    assert (new.seed, new.step > before.steps >= old.step) == (seed, True)
    assert [card.taught.text() for card in tab.cards] == ["corrected", "taught on"]
    assert before.steps in [each.step for each in user.run.checkpoints]


def test_the_controller_drives_on_a_click(user):
    user.train(teach={"controller": f"{CASES}/controllers.py:Counting", "controller_episodes": 0}, n_steps=64)
    user.press("Ctrl+Shift+J")
    user.wait_for(lambda: any(each.is_whole and each.is_by_controller for each in user.run.demonstrations))
    user.wait_for(lambda: not user.run.status.controller_driving)


def test_the_guide_speaks_of_the_episode_that_was_shown_last(user):
    user.click(user.window.pages.gallery.feature)
    user.wait_for(lambda: user.run and user.window.tutorial.stage == "invitation")
    user.window.tutorial.stage = "learning"
    said = []
    for score in (-300, -150, -300, -140):
        user.window.view.episode_played.emit(PlayerState(None, 0, (), -score, score, is_over=True))
        said.append("reached the flag!" in user.page.tutorial.text())
    assert said == [False, True, False, True]
