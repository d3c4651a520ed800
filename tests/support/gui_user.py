"""Uses the window as a user does: by its shortcuts and buttons, and by what it shows."""

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QFileDialog, QLineEdit, QMessageBox
from scripted import QUIET

from sb3_reins.core.config.run_config import flatten
from sb3_reins.core.launch.prepare_job import prepare_run

PATIENCE_MS = 90_000


class User:
    def __init__(self, qtbot, window, host):
        self.qtbot = qtbot
        self.window = window
        self.page = window.pages.run_page
        self.host = host

    @property
    def run(self):
        return self.window.workspace.shown

    @property
    def listed(self):
        return [run.name for run in self.window.run_list.rows.runs]

    def click_run(self, name, x=80):
        runs = self.window.run_list
        place = QPoint(
            x, runs.view.visualRect(runs.rows.index([row.title for row in runs.rows.rows].index(name))).center().y()
        )
        QTest.mouseClick(runs.view.viewport(), Qt.MouseButton.LeftButton, pos=place)

    def save_as(self, path):
        dialog = self.dialog(QFileDialog)
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
        dialog.accept()
        self.wait_for(lambda: self.window.notice.text() == f"Saved {path}")
        self.come_back()

    def wait_for(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE_MS)

    def train(self, **settings):
        before = self.run
        settings = flatten(QUIET | {"env": "CartPole-v1", "steps": "1e9"} | settings)
        self.window.workspace.train(lambda: prepare_run(settings), self.host)
        self.wait_for(lambda: self.run is not before and self.run.status.steps)

    def wait_for_end(self):
        workspace = self.window.workspace
        self.wait_for(
            lambda: self.run and self.run.status.state.is_over and not (workspace.preparing or workspace.live)
        )

    def dialog(self, kind):
        return next(each for each in self.window.findChildren(kind) if each.isVisible())

    def type_into(self, dialog, **texts):
        for key, text in texts.items():
            QTest.keyClicks(dialog.fields[key if key in dialog.fields else f"hyperparams.{key}"].line, text)

    def confirm(self, button):
        self.click(button)
        self.come_back()

    def come_back(self):
        with self.qtbot.waitActive(self.window):
            self.window.activateWindow()

    def press(self, shortcut):
        QTest.keySequence(self.window, QKeySequence(shortcut))

    def key(self, name, *, down):
        act = QTest.keyPress if down else QTest.keyRelease
        act(self.window.windowHandle(), getattr(Qt.Key, f"Key_{name}"))

    def click(self, widget):
        QTest.mouseClick(widget, Qt.MouseButton.LeftButton)

    def figure(self, name):
        return self.page.summary.figures[name].text()

    def question(self):
        self.wait_for(lambda: [box for box in self.window.findChildren(QMessageBox) if box.isVisible()])
        return next(box for box in self.window.findChildren(QMessageBox) if box.isVisible())

    def answer(self, text):
        self.click(next(button for button in self.question().buttons() if button.text() == text))
        self.wait_for(lambda: not self.window.findChildren(QMessageBox))
        self.come_back()
