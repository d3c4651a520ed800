"""Teaching, playback and presenting, as a person meets them."""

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
from sb3_reins.gui.dialogs.environment import EnvironmentDialog
from sb3_reins.gui.dialogs.keymap_editor import KeyMapEditor
from sb3_reins.gui.models import live_view, workspace
from sb3_reins.gui.windows.playback_window import Theatre


def save_as(person, path):
    dialog = person.dialog(QFileDialog)
    dialog.findChild(QLineEdit).setText(str(path))
    dialog.accept()
    person.wait_for(path.exists)


def focus(person, window):
    with person.qtbot.waitActive(window):
        window.activateWindow()


@pytest.mark.parametrize("host", ["thread", "process"])
def test_the_view_plays_the_newest_policy_and_gives_way_to_real_time(person):
    person.train(n_steps=64, n_epochs=1)
    person.press("Ctrl+U")
    person.wait_for(lambda: person.run.take)
    first = person.run.take.policy_step
    person.wait_for(lambda: person.run.take.policy_step > first)
    panel = person.page.env
    assert panel.hint.text() == f"Playing the policy of step {person.run.take.policy_step:,}"
    assert (panel.opinion.title, [each[0] for each in panel.opinion.rows]) == (
        "Probabilities",
        ["Push left", "Push right"],
    )
    person.press("Ctrl+2")
    assert (person.run.take, panel.display.picture) == (None, person.run.picture)
    person.press("Ctrl+1")
    person.wait_for(lambda: person.run.take)


@pytest.fixture
def short_encore(monkeypatch):
    monkeypatch.setattr(live_view, "_ENCORE_MS", 50)


def test_the_last_policy_plays_on_for_an_audience_and_then_leaves_the_view(short_encore, person):
    person.train(n_steps=64, n_epochs=1)
    person.press("Ctrl+U")
    person.wait_for(lambda: person.run.take)
    person.press("F11")
    presenter = person.window.presenting.presenter
    focus(person, presenter)
    person.window.workspace.live.stop()
    person.wait_for_end()
    person.qtbot.wait(300)
    take = person.run.take
    person.wait_for(lambda: person.run.take not in (take, None))

    QTest.keyClick(presenter.windowHandle(), Qt.Key.Key_F11)
    person.wait_for(lambda: person.run.take is None)
    assert person.page.env.hint.text() == "The environment, as the run left it"


def test_an_unknown_environment_offers_its_keys_once_and_the_pad_holds_them(person, tmp_path):
    person.train(env="toy_envs:Obedience", n_steps=64, n_epochs=1)
    person.wait_for(lambda: person.run.keymap)
    person.press("T")
    editor = person.dialog(KeyMapEditor)
    _, name, catcher, _ = editor.rows[2]
    name.setText("<b>Obey")
    QTest.keyClick(catcher, "t")
    assert (editor.verdict.text(), editor.save_button.isEnabled()) == ("T takes over, so it cannot drive", False)
    QTest.keyClick(catcher, "w")
    editor.timing.setCurrentText("Turn-based")
    person.confirm(editor.save_button)
    person.wait_for(lambda: person.run.status.phase == "takeover")

    person.press("Ctrl+J")
    pad = person.window.presenting.pad
    assert pad.windowFlags() & Qt.WindowType.WindowStaysOnTopHint
    person.window.showMinimized()
    focus(person, pad)

    def drive_on():
        QTest.keyClick(pad.windowHandle(), Qt.Key.Key_W)
        person.qtbot.wait(40)
        return sum(each.is_whole for each in person.run.demonstrations) >= 2

    person.wait_for(drive_on)
    QTest.keyClick(pad.windowHandle(), Qt.Key.Key_T)
    person.wait_for(lambda: not person.run.status.person_driving)
    person.window.showNormal()
    person.come_back()

    teaching = person.page.details.teaching
    person.wait_for(lambda: teaching.versus.text().startswith("You 8 : "))
    assert "the agent agreed with" in teaching.figures.text()
    person.press("Ctrl+Backspace")
    person.wait_for(lambda: teaching.table.topLevelItem(0).text(3) == "thrown away")
    person.click(teaching.switch)
    person.wait_for(lambda: not person.run.config.teach.enabled)
    person.press("Ctrl+Shift+E")
    save_as(person, tmp_path / "mine.npz")
    assert set(np.load(tmp_path / "mine.npz")["actions"]) == {2}

    person.come_back()
    before = person.run
    person.press("Ctrl+.")
    person.wait_for_end()
    person.press("Ctrl+Shift+N")
    person.wait_for(lambda: person.run is not before and person.run.keymap and person.run.demonstrations)
    person.wait_for(lambda: not person.run.keymap.is_derived)
    assert person.run.keymap.name_of(2) == "<b>Obey"


def test_a_slow_disk_does_not_undo_keys_that_were_chosen_meanwhile(person, monkeypatch):
    disk = threading.Event()
    monkeypatch.setattr(workspace, "own_keymap", lambda stock: disk.wait(60) and stock)
    person.train(env="toy_envs:Obedience", n_steps=64, n_epochs=1)
    person.wait_for(lambda: person.run.keymap)
    person.press("T")
    editor = person.dialog(KeyMapEditor)
    QTest.keyClick(editor.rows[2][2], "w")
    person.confirm(editor.save_button)
    disk.set()
    person.wait_for(lambda: not person.window.workspace.background._newest)
    assert "W" in person.run.keymap.keys


def test_a_checkpoint_is_clicked_compared_and_filmed_and_charts_are_saved(person, tmp_path):
    person.window.workspace.open(run(env="CartPole-v1", steps=128, n_steps=64, checkpoint__every=64).folder)
    person.wait_for(lambda: person.run)
    for name in ("chart.png", "chart.svg"):
        person.press("Ctrl+Shift+S")
        save_as(person, tmp_path / name)
        person.come_back()
    chart = person.page.board.chart(REWARD)
    with Image.open(tmp_path / "chart.png") as image:
        assert image.width == 3 * chart.width()
    drawing = ElementTree.parse(tmp_path / "chart.svg").getroot()
    assert "Reward" in "".join(drawing.itertext())
    assert drawing.findall(".//{*}path") or drawing.findall(".//{*}polyline")

    pin = chart.canvas.mapFromScene(chart.canvas.box.mapViewToScene(QPointF(64, chart.canvas.box.viewRange()[1][0])))
    QTest.mouseClick(chart.canvas.viewport(), Qt.MouseButton.LeftButton, pos=pin - QPoint(0, 5))
    QTest.mouseDClick(chart.canvas.viewport(), Qt.MouseButton.LeftButton, pos=pin - QPoint(0, 5))
    QTest.qWait(600)
    assert not person.window.findChildren(Theatre), "a double click only resets the zoom"
    QTest.mouseClick(chart.canvas.viewport(), Qt.MouseButton.LeftButton, pos=pin - QPoint(0, 5))
    person.wait_for(lambda: person.window.findChildren(Theatre))
    theatre = person.dialog(Theatre)
    assert theatre.cards[0].title.text() == "Step 64"
    theatre.boxes[1].setCurrentText("Step 0")
    person.wait_for(lambda: all(card.display.picture for card in theatre.cards))
    theatre.save_episode(tmp_path / "both.gif")
    person.wait_for(lambda: theatre.save_button.isEnabled())
    with Image.open(tmp_path / "both.gif") as film:
        assert (film.width, film.n_frames > 2) == (1208, True)


def test_any_environment_is_played_by_hand(person):
    person.press("Ctrl+Shift+H")
    dialog = person.dialog(EnvironmentDialog)
    dialog.source.env_box.setCurrentText("CliffWalking-v1")
    person.click(dialog.go_button)
    theatre = person.dialog(Theatre)
    focus(person, theatre)
    person.wait_for(lambda: theatre.legend.isVisible() and theatre.cards[0].display.overlay)

    def has_fallen():
        QTest.keyClick(theatre.windowHandle(), Qt.Key.Key_Right)
        return re.search(r"return -\d00", theatre.cards[0].words.text())

    person.wait_for(has_fallen)
    assert not person.listed


def test_a_model_from_elsewhere_is_opened_after_a_warning(person, tmp_path):
    DQN("MlpPolicy", "Acrobot-v1").learn(8).save(tmp_path / "Acrobot-v1.zip")
    person.window.opening.open(tmp_path / "Acrobot-v1.zip")
    person.wait_for(lambda: person.window.findChild(EnvironmentDialog))
    dialog = person.dialog(EnvironmentDialog)
    assert any("can run any code" in each.text() for each in dialog.findChildren(QLabel))
    person.confirm(dialog.go_button)
    person.wait_for(lambda: person.run)
    assert (person.run.config.algo, person.run.config.env, person.figure("steps")) == ("dqn", "Acrobot-v1", "8")
    assert all(person.window.controls[name].isEnabled() for name in ("watch", "test", "resume"))


def test_the_guide_waits_for_each_visitor_in_presenter_mode(person):
    person.click(person.window.pages.gallery.feature)
    person.wait_for(lambda: person.run)
    person.press("F11")
    presenter = person.window.presenting.presenter
    focus(person, presenter)
    assert presenter.isFullScreen()
    person.wait_for(lambda: person.run.status.state == "paused")
    assert "Press T" in presenter.guide.text()

    QTest.keyClick(presenter.windowHandle(), Qt.Key.Key_T)
    QTest.keyPress(presenter.windowHandle(), Qt.Key.Key_Left)
    person.wait_for(lambda: person.run.status.person_steps)
    assert (presenter.env.badge.text(), presenter.guide.text()[:14]) == ("YOU", "Episode 1 of 3")
    assert [cap.property("role") for cap in presenter.env.legend.caps.values()] == ["held-key", "key"]
    QTest.keyClick(presenter.windowHandle(), Qt.Key.Key_Escape)
    person.wait_for(lambda: "try again" in presenter.guide.text() and person.run.status.state == "paused")

    first = person.run
    QTest.keyClick(presenter.windowHandle(), Qt.Key.Key_F5)
    person.wait_for(lambda: person.run is not first and "Watch the agent" in presenter.guide.text())
    assert (first.status.state, person.run.demonstrations) == ("stopped", [])
    QTest.keyClick(presenter.windowHandle(), Qt.Key.Key_F11)
    assert not presenter.isVisible()
