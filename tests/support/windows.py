"""Uses the window as a person does: by its shortcuts and buttons, and by what it shows."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMessageBox
from scripted import QUIET

from sb3_reins.core.config.spec import flatten

PATIENCE_MS = 60_000


class Person:
    def __init__(self, qtbot, window):
        self.qtbot, self.window, self.page = qtbot, window, window.page

    @property
    def run(self):
        return self.window.workspace.shown

    def wait_for(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE_MS)

    def train(self, **settings):
        self.window.workspace.train(flatten(QUIET | {"env": "CartPole-v1", "steps": "1e9"} | settings))
        self.wait_for(lambda: self.run and self.run.status.steps)

    def wait_for_end(self):
        self.wait_for(lambda: not self.window.workspace.training)

    def press(self, shortcut):
        QTest.keySequence(self.window, QKeySequence(shortcut))

    def key(self, name, *, down):
        act = QTest.keyPress if down else QTest.keyRelease
        act(self.window.windowHandle(), getattr(Qt.Key, f"Key_{name}"))

    def click(self, widget):
        QTest.mouseClick(widget, Qt.MouseButton.LeftButton)

    def figure(self, name):
        return self.page.headline.figures[name].text()

    def question(self):
        self.wait_for(lambda: [box for box in self.window.findChildren(QMessageBox) if box.isVisible()])
        return next(box for box in self.window.findChildren(QMessageBox) if box.isVisible())

    def answer(self, text):
        self.click(next(button for button in self.question().buttons() if button.text() == text))
        self.wait_for(lambda: not self.window.findChildren(QMessageBox))
        with self.qtbot.waitActive(self.window):
            self.window.activateWindow()
