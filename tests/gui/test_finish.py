import threading

import pytest
from logs import stored_run
from PySide6.QtCore import QEvent, QSettings, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSlider,
    QApplication,
    QComboBox,
    QDialog,
    QHeaderView,
    QLabel,
    QLineEdit,
    QMenu,
    QPlainTextEdit,
    QScrollBar,
    QTabBar,
    QToolBar,
    QWidget,
)
from scripted import QUIET

from sb3_reins.core.hosts.preparation import prepare_run
from sb3_reins.gui import library
from sb3_reins.gui.dialogs.new_run import NewRunDialog
from sb3_reins.gui.widgets import ElidedLabel

CONTROLS = (QAbstractButton, QAbstractItemView, QAbstractSlider, QComboBox, QLineEdit, QPlainTextEdit)
PARTS_OF_OTHERS = (QComboBox, QLineEdit, QTabBar)


def faults_of(window):
    """Controls without a name or out of the keyboard's reach, and text that does not fit."""
    QApplication.processEvents()
    for _ in range(4):  # a label that has just changed asks each layout above it for room in turn
        QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
    if window.width() > 1280 or window.height() > 720:
        yield window.windowTitle(), "larger than the screen"
    for widget in window.findChildren(QWidget):
        if not widget.isVisible() or widget.window() is not window or isinstance(widget.parent(), PARTS_OF_OTHERS):
            continue
        text = widget.text() if isinstance(widget, QAbstractButton | QLabel) else ""
        name = widget.accessibleName() or text
        if isinstance(widget, CONTROLS) and not isinstance(widget, QScrollBar | QHeaderView):
            has_a_shortcut = isinstance(widget.parent(), QToolBar) and widget.defaultAction()
            if not name:
                yield widget, "no name"
            if not (widget.focusPolicy() & Qt.FocusPolicy.TabFocus or has_a_shortcut):
                yield name, "out of reach"
        if text and not isinstance(widget, ElidedLabel):
            wraps = isinstance(widget, QLabel) and widget.wordWrap()
            if (
                widget.heightForWidth(widget.width()) > widget.height()
                if wraps
                else widget.sizeHint().width() > widget.width()
            ):
                yield text, "clipped"


def test_every_page_and_dialog_is_named_reachable_and_whole(person):
    window, faults = person.window, []

    def look_at_dialogs(*shortcuts):
        for shortcut in shortcuts:
            person.press(shortcut)
            person.wait_for(lambda: any(each.isVisible() for each in window.findChildren(QDialog)))
            dialog = person.dialog(QDialog)
            for bar in dialog.findChildren(QTabBar) or [None]:
                for index in range(bar.count() if bar else 1):
                    bar and bar.setCurrentIndex(index)
                    faults.extend((shortcut, *each) for each in faults_of(dialog))
            dialog.reject()
            person.come_back()

    faults += faults_of(window)
    look_at_dialogs("Ctrl+N", "Ctrl+Shift+B", "F9", "Ctrl+Shift+H")
    person.train(n_steps=64, **{"eval.every": 64, "eval.episodes": 1})
    person.wait_for(lambda: person.run.checkpoints and person.run.keymap and "train/loss" in person.run.series)
    person.press("P")
    for index in range(person.page.details.tabs.count()):
        person.page.details.tabs.setCurrentIndex(index)
        faults += faults_of(window)
    look_at_dialogs("Ctrl+,", "Ctrl+K", "Shift+F2", "Ctrl+B", "Ctrl+Shift+T", "Ctrl+Shift+P")
    stored_run("other", {"episode/reward": ([1, 2], [1, 2])})
    person.wait_for(lambda: len(person.listed) == 2)
    person.press("Ctrl+Shift+A")
    person.wait_for(lambda: not window.workspace.comparison.is_loading)
    faults += faults_of(window)
    look_at_dialogs("F7")
    assert not faults, "\n".join(dict.fromkeys(map(str, faults)))


def test_the_window_comes_back_as_it_was_left(launch, tmp_path):
    folder, first = stored_run("a & b", {"episode/reward": ([1, 2], [1, 2])}), launch()
    first.window.opening.open(folder.path)
    first.wait_for(lambda: first.run)
    first.press("Ctrl+D")
    first.window.resize(790, 700)
    size, colors = first.window.size(), first.window.theme.colors
    first.window.close()
    second = launch()
    second.window.show_whole()
    assert (second.window.height(), second.window.theme.colors) == (size.height(), colors)
    second.window.opening.list_recent(menu := QMenu())
    menu.actions()[0].trigger()
    second.wait_for(lambda: second.run and second.run.folder == folder)


@pytest.mark.parametrize("junk", ["", "-1 x", "[1, {", "7", '{"pinned": 1}', "@ByteArray(x)", ["a", "b"]])
def test_damaged_preferences_fall_back_to_defaults(launch, home, junk):
    keys = "theme recent window/geometry charts/arrangement compare/grouping compare/statistic runs/order runs/split"
    stored = QSettings(str(home / "window.ini"), QSettings.Format.IniFormat)
    for key in (*keys.split(), "run/side", "RunBoard/split", "presenter/display"):
        stored.setValue(key, junk)
    stored.sync()
    folder, person = stored_run("run", {"episode/reward": ([1, 2], [1, 2]), "train/loss": ([1], [1])}), launch()
    person.window.show_whole()
    person.window.opening.open(folder.path)
    person.wait_for(lambda: person.run)
    assert ([each.title for each in person.page.board.small_topics], person.window.run_list.order.currentText()) == (
        ["Loss"],
        "Newest",
    )


def test_an_error_of_reins_own_is_shown_and_logged(person, home):
    person.window.workspace.do("It cannot be done", lambda: 1 / 0)
    assert str(home / "reins.log") in person.question().text()
    assert "ZeroDivisionError" in (home / "reins.log").read_text()


def test_a_mended_environment_is_run_again_with_one_click(person, tmp_path):
    text = "from gymnasium.envs.classic_control import CartPoleEnv\nclass Mine(CartPoleEnv):\n    gain = {}\n"
    text += "    def step(self, action):\n        1 / self.gain\n        return super().step(action)\n"
    (tmp_path / "mine.py").write_text(text.format(0))
    settings = QUIET | {"env": str(tmp_path / "mine.py"), "steps": 64, "hyperparams.n_steps": 64}
    person.window.workspace.train(lambda: prepare_run(settings))
    person.wait_for_end()
    assert "mine.py" in person.page.banner.message.text() + person.page.banner.detail.toPlainText()
    (tmp_path / "mine.py").write_text(text.format("1.0"))
    person.click(person.page.banner.again)
    person.wait_for(lambda: person.run.status.state == "finished")


def test_a_second_launch_waits_for_the_dialog_that_is_open(person, tmp_path):
    def dialogs():
        return [each for each in person.window.findChildren(NewRunDialog) if each.isVisible()]

    for name, env in (("a.yml", "CartPole-v1"), ("a.yml", "CartPole-v1"), ("b.yml", "Acrobot-v1")):
        (tmp_path / name).write_text(f"env: {env}")
        person.window.come_forward([tmp_path / name])
    assert person.window.notice.text() == "b.yml opens when this dialog is closed"
    for env in ("CartPole-v1", "Acrobot-v1"):
        person.wait_for(lambda: [each.source.name for each in dialogs()] == [env])  # noqa: B023
        dialogs()[0].reject()
    QApplication.processEvents()
    assert not dialogs()


def test_an_error_on_another_thread_is_shown_by_the_windows_own(person):
    (thread := threading.Thread(target=person.window.erred.emit, args=[KeyError("lost")])).start()
    thread.join()
    assert "lost" in person.question().text()
    assert person.question().thread() is person.window.thread()


def test_the_presenter_can_be_left_when_no_run_is_open(person):
    person.train(n_steps=64)
    window = person.window
    window.controls["present"].trigger()
    window.controls["presets"].trigger()
    assert window.presenting.is_on_stage
    window.controls["present"].trigger()
    assert not window.presenting.is_on_stage
    person.wait_for(lambda: not window.controls["present"].isEnabled())


def test_escape_leaves_a_search_box_even_while_driving(person):
    person.train(n_steps=64)
    person.press("T")
    person.wait_for(lambda: person.window.workspace.live.driving)
    (box := person.window.pages.board.filter).setFocus()
    QTest.keyClicks(box, "loss")
    person.key("Escape", down=True)
    assert (box.text(), box.hasFocus()) == ("", False)


def test_a_recent_file_is_not_mistaken_for_the_one_in_the_dialog(person, tmp_path):
    (settings := tmp_path / "a.yml").write_text("env: Acrobot-v1")
    person.window.come_forward([settings])
    person.dialog(NewRunDialog).reject()
    person.window.controls["new"].trigger()
    person.window.come_forward([settings])
    assert person.window.notice.text() == "a.yml opens when this dialog is closed"
    person.dialog(NewRunDialog).reject()
    person.wait_for(lambda: "Acrobot-v1" in [each.source.name for each in person.window.findChildren(NewRunDialog)])
    person.dialog(NewRunDialog).reject()


def test_a_slow_opening_does_not_take_the_view_from_a_later_one(person, tmp_path, monkeypatch):
    for name in ("slow", "quick"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "progress.csv").write_text("time/total_timesteps,loss\n1,2\n2,3\n")
    workspace, disk, add = person.window.workspace, threading.Event(), library.add_to_the_list
    monkeypatch.setattr(library, "add_to_the_list", lambda path: (path.name == "quick" or disk.wait(60)) and add(path))
    workspace.open_paths([tmp_path / "slow"])
    workspace.open_paths([tmp_path / "quick"])
    person.wait_for(lambda: workspace.comparison.paths)
    shown = list(workspace.comparison.paths)
    disk.set()
    person.wait_for(lambda: len(person.listed) == 2 and not workspace.background._newest)
    assert list(workspace.comparison.paths) == shown


def test_the_small_charts_show_their_whole_titles(person):
    person.train(n_steps=64, steps=192)
    person.wait_for_end()
    board = person.page.board
    person.wait_for(lambda: "train/explained_variance" in [each.metric for each in board.small_topics])
    person.qtbot.wait(600)
    titles = [each.heading[0] for each in board.charts.values() if each.isVisible()]
    assert len(titles) > 4
    assert [each.fitted()[1] for each in titles] == [each.text() for each in titles]

    for chart in map(board.chart, board.small_topics[:6]):
        chart.heading[1].setText("-0.000888")  # as wide as a value gets
        chart.layout().activate()
    assert [each.fitted()[1] for each in titles] == [each.text() for each in titles]
