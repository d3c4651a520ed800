"""Every page is named, reachable by keyboard, and not clipped."""

from logs import stored_run
from PySide6.QtCore import QEvent, Qt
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
    QPlainTextEdit,
    QScrollBar,
    QTabBar,
    QToolBar,
    QWidget,
)

from sb3_reins.gui.widgets import ElidedLabel

CONTROLS = (QAbstractButton, QAbstractItemView, QAbstractSlider, QComboBox, QLineEdit, QPlainTextEdit)
PARTS_OF_OTHERS = (QComboBox, QLineEdit, QTabBar)


def faults_of(window):
    """Find controls without a name or out of the keyboard's reach, and text that does not fit."""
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


def test_every_page_and_dialog_is_named_reachable_and_whole(user):
    window = user.window
    faults = []

    def look_at_dialogs(*shortcuts):
        for shortcut in shortcuts:
            user.press(shortcut)
            user.wait_for(lambda: any(each.isVisible() for each in window.findChildren(QDialog)))
            dialog = user.dialog(QDialog)
            for bar in dialog.findChildren(QTabBar) or [None]:
                for index in range(bar.count() if bar else 1):
                    bar and bar.setCurrentIndex(index)
                    faults.extend((shortcut, *each) for each in faults_of(dialog))
            dialog.reject()
            user.come_back()

    faults += faults_of(window)
    look_at_dialogs("Ctrl+N", "Ctrl+Shift+B", "F9", "Ctrl+Shift+H")
    user.train(n_steps=64, **{"eval.every": 64, "eval.episodes": 1})
    user.wait_for(lambda: user.run.checkpoints and user.run.keymap and "train/loss" in user.run.series)
    user.press("P")
    for index in range(user.page.tabs.count()):
        user.page.tabs.setCurrentIndex(index)
        faults += faults_of(window)
    look_at_dialogs("Ctrl+,", "Ctrl+K", "Shift+F2", "Ctrl+B", "Ctrl+Shift+T", "Ctrl+Shift+P")
    stored_run("other", {"episode/reward": ([1, 2], [1, 2])})
    user.wait_for(lambda: len(user.listed) == 2)
    user.press("Ctrl+Shift+A")
    user.wait_for(lambda: not window.workspace.comparison.is_loading)
    faults += faults_of(window)
    look_at_dialogs("F7")
    assert not faults, "\n".join(dict.fromkeys(map(str, faults)))


def test_the_presenter_can_be_left_when_no_run_is_open(user):
    user.train(n_steps=64)
    window = user.window
    window.controls["present"].trigger()
    window.controls["presets"].trigger()
    assert window.windows.is_presenting
    window.controls["present"].trigger()
    assert not window.windows.is_presenting
    user.wait_for(lambda: not window.controls["present"].isEnabled())


def test_escape_leaves_a_search_box_even_while_driving(user):
    user.train(n_steps=64)
    user.press("T")
    user.wait_for(lambda: user.window.workspace.live.driving)
    (box := user.window.pages.charts.filter).setFocus()
    QTest.keyClicks(box, "loss")
    user.key("Escape", down=True)
    assert (box.text(), box.hasFocus()) == ("", False)


def test_the_small_charts_show_their_whole_titles(user):
    user.train(n_steps=64, steps=192)
    user.wait_for_end()
    board = user.page.charts
    user.wait_for(lambda: "train/explained_variance" in [each.metric for each in board.small_metrics])
    user.qtbot.wait(600)
    titles = [each.heading[0] for each in board.charts.values() if each.isVisible()]
    assert len(titles) > 4
    assert [each.fitted_font_and_text()[1] for each in titles] == [each.text() for each in titles]

    for chart in map(board.chart, board.small_metrics[:6]):
        chart.heading[1].setText("-0.000888")  # as wide as a value gets
        chart.layout().activate()
    assert [each.fitted_font_and_text()[1] for each in titles] == [each.text() for each in titles]
