"""Teaching, playback and presenting, as a user meets them."""

import re
import threading
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QFileDialog, QLabel, QLineEdit
from scripted import run
from stable_baselines3 import DQN

from sb3_reins.gui.curves.metric_info import REWARD
from sb3_reins.gui.dialogs.choose_env import EnvironmentDialog
from sb3_reins.gui.dialogs.keymap_editor import KeyMapEditor
from sb3_reins.gui.models import live_view_source, workspace
from sb3_reins.gui.windows.playback_window import PlaybackWindow


def save_as(user, path):
    dialog = user.dialog(QFileDialog)
    dialog.findChild(QLineEdit).setText(str(path))
    dialog.accept()
    user.wait_for(path.exists)


def focus(user, window):
    with user.qtbot.waitActive(window):
        window.activateWindow()


@pytest.mark.parametrize("host", ["thread", "process"])
def test_the_view_plays_the_newest_policy_and_gives_way_to_real_time(user):
    user.train(n_steps=64, n_epochs=1)
    user.press("Ctrl+U")
    user.wait_for(lambda: user.run.player_state)
    first = user.run.player_state.policy_step
    user.wait_for(lambda: user.run.player_state.policy_step > first)
    panel = user.page.env
    assert panel.hint.text() == f"Playing the policy of step {user.run.player_state.policy_step:,}"
    assert (panel.opinion.title, [each[0] for each in panel.opinion.rows]) == (
        "Action probabilities",
        ["Push left", "Push right"],
    )
    user.press("Ctrl+2")
    assert (user.run.player_state, panel.display.frame) == (None, user.run.frame)
    user.press("Ctrl+1")
    user.wait_for(lambda: user.run.player_state)


@pytest.fixture
def short_encore(monkeypatch):
    monkeypatch.setattr(live_view_source, "_LINGER_MS", 50)


def test_the_last_policy_plays_on_for_an_audience_and_then_leaves_the_view(short_encore, user):
    user.train(n_steps=64, n_epochs=1)
    user.press("Ctrl+U")
    user.wait_for(lambda: user.run.player_state)
    user.press("F11")
    presenter = user.window.windows.presenter
    focus(user, presenter)
    user.window.workspace.live.stop()
    user.wait_for_end()
    user.qtbot.wait(300)
    take = user.run.player_state
    user.wait_for(lambda: user.run.player_state not in (take, None))

    QTest.keyClick(presenter.windowHandle(), Qt.Key.Key_F11)
    user.wait_for(lambda: user.run.player_state is None)
    assert user.page.env.hint.text() == "The environment, as the run left it"


def test_an_unknown_environment_offers_its_keys_once_and_the_pad_holds_them(user, tmp_path):
    user.train(env="toy_envs:ActionRewardEnv", n_steps=64, n_epochs=1)
    user.wait_for(lambda: user.run.keymap)
    user.press("T")
    editor = user.dialog(KeyMapEditor)
    _, name, catcher, _ = editor.rows[2]
    name.setText("<b>Obey")
    QTest.keyClick(catcher, "t")
    assert (editor.message_label.text(), editor.save_button.isEnabled()) == ("T takes over, so it cannot drive", False)
    QTest.keyClick(catcher, "w")
    editor.timing.setCurrentText("Turn-based")
    user.confirm(editor.save_button)
    user.wait_for(lambda: user.run.status.phase == "takeover")

    user.press("Ctrl+J")
    pad = user.window.windows.pad
    assert pad.windowFlags() & Qt.WindowType.WindowStaysOnTopHint
    user.window.showMinimized()
    focus(user, pad)

    def drive_on():
        QTest.keyClick(pad.windowHandle(), Qt.Key.Key_W)
        user.qtbot.wait(40)
        return sum(each.is_whole for each in user.run.demonstrations) >= 2

    user.wait_for(drive_on)
    QTest.keyClick(pad.windowHandle(), Qt.Key.Key_T)
    user.wait_for(lambda: not user.run.status.person_driving)
    user.window.showNormal()
    user.come_back()

    teaching = user.page.teaching
    user.wait_for(lambda: teaching.versus.text().startswith("Your mean score is 8, and"))
    assert "the agent would have chosen the same on" in teaching.figures.text()
    user.press("Ctrl+Backspace")
    user.wait_for(lambda: teaching.table.topLevelItem(0).text(3) == "thrown away")
    user.page.tabs.setCurrentWidget(teaching)
    user.click(teaching.switch)
    user.wait_for(lambda: not user.run.config.teach.enabled)
    user.press("Ctrl+Shift+E")
    save_as(user, tmp_path / "mine.npz")
    assert set(np.load(tmp_path / "mine.npz")["actions"]) == {2}

    user.come_back()
    before = user.run
    user.press("Ctrl+.")
    user.wait_for_end()
    user.press("Ctrl+Shift+N")
    user.wait_for(lambda: user.run is not before and user.run.keymap and user.run.demonstrations)
    user.wait_for(lambda: not user.run.keymap.is_derived)
    assert user.run.keymap.name_of(2) == "<b>Obey"


def test_a_slow_disk_does_not_undo_keys_that_were_chosen_meanwhile(user, monkeypatch):
    disk = threading.Event()
    monkeypatch.setattr(workspace, "load_user_keymap", lambda stock: disk.wait(60) and stock)
    user.train(env="toy_envs:ActionRewardEnv", n_steps=64, n_epochs=1)
    user.wait_for(lambda: user.run.keymap)
    user.press("T")
    editor = user.dialog(KeyMapEditor)
    QTest.keyClick(editor.rows[2][2], "w")
    user.confirm(editor.save_button)
    disk.set()
    user.wait_for(lambda: not user.window.workspace.background._newest)
    assert "W" in user.run.keymap.keys


def test_a_checkpoint_is_clicked_compared_and_filmed_and_charts_are_saved(user, tmp_path):
    user.window.workspace.open(run(env="CartPole-v1", steps=128, n_steps=64, checkpoint__every=64).folder)
    user.wait_for(lambda: user.run)
    for name in ("chart.png", "chart.svg"):
        user.press("Ctrl+Shift+S")
        save_as(user, tmp_path / name)
        user.come_back()
    chart = user.page.charts.chart(REWARD)
    with Image.open(tmp_path / "chart.png") as image:
        assert image.width == 3 * chart.width()
    drawing = ElementTree.parse(tmp_path / "chart.svg").getroot()
    assert "Reward" in "".join(drawing.itertext())
    assert drawing.findall(".//{*}path") or drawing.findall(".//{*}polyline")

    pin = chart.canvas.mapFromScene(chart.canvas.box.mapViewToScene(QPointF(64, chart.canvas.box.viewRange()[1][0])))
    QTest.mouseClick(chart.canvas.viewport(), Qt.MouseButton.LeftButton, pos=pin - QPoint(0, 5))
    QTest.mouseDClick(chart.canvas.viewport(), Qt.MouseButton.LeftButton, pos=pin - QPoint(0, 5))
    QTest.qWait(600)
    assert not user.window.findChildren(PlaybackWindow), "a double click only resets the zoom"
    QTest.mouseClick(chart.canvas.viewport(), Qt.MouseButton.LeftButton, pos=pin - QPoint(0, 5))
    user.wait_for(lambda: user.window.findChildren(PlaybackWindow))
    playback_window = user.dialog(PlaybackWindow)
    assert playback_window.cards[0].title.text() == "Step 64"
    playback_window.boxes[1].setCurrentText("Step 0")
    user.wait_for(lambda: all(card.display.frame for card in playback_window.cards))
    playback_window.save_episode(tmp_path / "both.gif")
    user.wait_for(lambda: playback_window.save_button.isEnabled())
    with Image.open(tmp_path / "both.gif") as film:
        assert (film.width, film.n_frames > 2) == (1208, True)


def test_any_environment_is_played_by_hand(user):
    user.press("Ctrl+Shift+H")
    dialog = user.dialog(EnvironmentDialog)
    dialog.source.env_box.setCurrentText("CliffWalking-v1")
    user.click(dialog.go_button)
    playback_window = user.dialog(PlaybackWindow)
    focus(user, playback_window)
    user.wait_for(lambda: playback_window.legend.isVisible() and playback_window.cards[0].display.overlay)

    def has_fallen():
        QTest.keyClick(playback_window.windowHandle(), Qt.Key.Key_Right)
        return re.search(r"return -\d00", playback_window.cards[0].words.text())

    user.wait_for(has_fallen)
    assert not user.listed


def test_a_model_from_elsewhere_is_opened_after_a_warning(user, tmp_path):
    DQN("MlpPolicy", "Acrobot-v1").learn(8).save(tmp_path / "Acrobot-v1.zip")
    user.window.open_actions.open(tmp_path / "Acrobot-v1.zip")
    user.wait_for(lambda: user.window.findChild(EnvironmentDialog))
    dialog = user.dialog(EnvironmentDialog)
    assert any("can run any code" in each.text() for each in dialog.findChildren(QLabel))
    user.confirm(dialog.go_button)
    user.wait_for(lambda: user.run)
    assert (user.run.config.algo, user.run.config.env, user.figure("steps")) == ("dqn", "Acrobot-v1", "8")
    assert all(user.window.controls[name].isEnabled() for name in ("watch", "test", "resume"))


def test_the_guide_waits_for_each_visitor_in_presenter_mode(user):
    user.click(user.window.pages.gallery.feature)
    user.wait_for(lambda: user.run)
    user.press("F11")
    presenter = user.window.windows.presenter
    focus(user, presenter)
    assert presenter.isFullScreen()
    user.wait_for(lambda: user.run.status.state == "paused")
    assert "Press T" in presenter.tutorial.text()

    QTest.keyClick(presenter.windowHandle(), Qt.Key.Key_T)
    QTest.keyPress(presenter.windowHandle(), Qt.Key.Key_Left)
    user.wait_for(lambda: user.run.status.person_steps)
    assert (presenter.env.badge.text(), presenter.tutorial.text()[:10]) == ("YOU", "Try 1 of 3")
    assert [cap.property("role") for cap in presenter.env.legend.caps.values()] == ["held-key", "key"]
    QTest.keyClick(presenter.windowHandle(), Qt.Key.Key_Escape)
    user.wait_for(lambda: "try again" in presenter.tutorial.text() and user.run.status.state == "paused")

    first = user.run
    QTest.keyClick(presenter.windowHandle(), Qt.Key.Key_F5)
    user.wait_for(lambda: user.run is not first and "Watch the agent" in presenter.tutorial.text())
    assert (first.status.state, user.run.demonstrations) == ("stopped", [])
    QTest.keyClick(presenter.windowHandle(), Qt.Key.Key_F11)
    assert not presenter.isVisible()


def test_escape_hands_back_first_and_then_leaves_the_presenter(user):
    user.train(n_steps=64, n_epochs=1)
    user.press("F11")
    presenter = user.window.windows.presenter
    focus(user, presenter)
    QTest.keyClick(presenter.windowHandle(), Qt.Key.Key_T)
    user.wait_for(lambda: user.run.status.person_driving)
    QTest.keyClick(presenter.windowHandle(), Qt.Key.Key_Escape)
    user.wait_for(lambda: not user.run.status.person_driving)
    assert presenter.isVisible()
    QTest.keyClick(presenter.windowHandle(), Qt.Key.Key_Escape)
    assert not presenter.isVisible()


@pytest.mark.long
@pytest.mark.parametrize("host", ["process"])
def test_the_view_plays_the_next_run_on_the_code_as_it_has_been_edited(user, tmp_path):
    user.press("Ctrl+U")
    for word in ("before", "after the edit"):
        (tmp_path / "sign.py").write_text(
            "from corridor import Corridor\n"
            "class Sign(Corridor):\n"
            "    metadata = {'render_modes': ['ansi']}\n"
            f"    def render(self): return {word!r}\n"
        )
        user.train(env=f"{tmp_path}/sign.py:Sign", algo="a2c", **{"eval.every": 10**8})
        user.wait_for(lambda: user.run.player_state)
        assert user.run.player_state.frame.text == word
        user.press("Ctrl+.")
        user.wait_for_end()
