"""A seeded monkey at the window: it presses whatever can be pressed, and then checks that no harm was done."""

import os
import random
import sys
import threading
import time
import traceback
import zipfile
from collections import Counter
from functools import partial
from pathlib import Path

from event_loop import spin
from logs import list_runs
from PySide6.QtCore import QObject, QPoint, QPointF, Qt, QUrl, Slot
from PySide6.QtGui import QDesktopServices, QKeySequence, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QApplication,
    QComboBox,
    QDialog,
    QFileDialog,
    QGraphicsView,
    QLineEdit,
    QMenu,
    QTabBar,
    QWidget,
)

from sb3_reins.core.config.presets import find_preset
from sb3_reins.core.errors import BadInput, CommandFailed
from sb3_reins.core.launch.prepare_job import prepare_run
from sb3_reins.core.runs.folder import RunFolder
from sb3_reins.core.runs.read_whole_run import read_run
from sb3_reins.core.studies.lock import stop_study
from sb3_reins.core.supervisor.file_channel import stop_runs
from sb3_reins.core.util.remote_paths import plain_path
from sb3_reins.gui.dialogs.connect import ConnectDialog

WORDS = ("", "1", "3", "0", "-1", "64", "0.5", "no-such-word", "=1+1", "<b>é</b>")
KEYS = (Qt.Key.Key_Left, Qt.Key.Key_Right, Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_Tab, Qt.Key.Key_Escape)
LEAVING = ("Quit anyway", "Stop, save and quit", "Continue in the background")
STARTING = (
    "new",
    "tune",
    "new_like",
    "batch",
    "afresh",
    "reuse",
    "branch",
    "resume",
    "by_hand",
    "watch",
    "play",
    "compare",
    "test",
)
MOST_ALIVE = 2
SCHEMES = "file", "http", "https"


class NoBrowser(QObject):
    @Slot(QUrl)
    def ignore(self, url):
        pass


class Monkey:
    """Use the window at random. Files go into `folder`, where the caller has pointed HOME for the trash too.

    With a `machine`, its presets train there.
    """

    def __init__(self, window, seed, host, folder, machine=""):
        self.machine = machine
        self.window = window
        self.rng = random.Random(seed)
        self.host = host
        self.folder = folder
        self.done = Counter()
        self.errors = []
        self.longest_wait = 0.0
        self.beat = time.monotonic()
        self.browser = NoBrowser()

    def play(self, seconds):
        hook = sys.excepthook
        sys.excepthook = lambda *error: self.errors.append("".join(traceback.format_exception(*error)))
        self.window.workspace.failed.connect(self.note_failure)
        for scheme in SCHEMES:
            QDesktopServices.setUrlHandler(scheme, self.browser, "ignore")
        path = os.environ["PATH"]
        (self.folder / "sbatch").symlink_to("/bin/false")  # a form's choice of Slurm must reach no real cluster
        os.environ["PATH"] = f"{self.folder}{os.pathsep}{path}"
        end = time.monotonic() + seconds
        try:
            threading.Thread(target=self.watch_for_hangs, args=(end,), daemon=True).start()
            while (beat := time.monotonic()) < end:
                self.beat = beat
                self.act()
                assert self.window.isVisible(), "the window has closed, so nothing more would be tried"
                self.longest_wait = max(
                    self.longest_wait, time.monotonic() - beat, spin(self.rng.expovariate(15) + 0.01).max()
                )
            self.tidy_up()
        finally:
            os.environ["PATH"] = path
            sys.excepthook = hook
            for scheme in SCHEMES:
                QDesktopServices.unsetUrlHandler(scheme)

    def watch_for_hangs(self, end):
        told = None
        while time.monotonic() < end:
            if time.monotonic() - self.beat > 2 and told != self.beat:
                told = self.beat
                frame = sys._current_frames()[threading.main_thread().ident]
                print("Two seconds in:", *traceback.format_stack(frame)[-4:], file=sys.__stdout__, flush=True)
            time.sleep(0.25)

    def note_failure(self, _attempt, error):
        is_expected = isinstance(error, BadInput | CommandFailed) and "ran into" not in str(error)
        if not (is_expected or hasattr(error, "problem")):
            self.errors.append("".join(traceback.format_exception(error)))

    def act(self):
        rng = self.rng
        workspace = self.window.workspace
        alive = [run for run in workspace.catalog.runs.values() if not run.status.state.is_over]
        others = [each for each in QApplication.topLevelWidgets() if each.isVisible() and each is not self.window]
        top = QApplication.activePopupWidget() or QApplication.activeModalWidget()
        if isinstance(top, QMenu):
            actions = [each for each in top.actions() if each.isEnabled() and not each.isSeparator()]
            top.close()
            if actions:
                rng.choice(actions).trigger()
        elif isinstance(top, QFileDialog):
            top.findChild(QLineEdit, "fileNameEdit").setText(str(self.folder / f"saved{rng.randrange(10**9)}"))
            top.accept() if top.acceptMode() is QFileDialog.AcceptMode.AcceptSave else top.reject()
        elif isinstance(top, ConnectDialog):
            top.close()  # any word would be a host
        elif top:
            is_crowded = len(alive) >= MOST_ALIVE and top.windowTitle().startswith(("New", "Tune"))
            top.close() if is_crowded or rng.random() < 0.15 else self.poke(top)
        elif others and rng.random() < 0.25:
            other = rng.choice(others)
            other.close() if rng.random() < 0.2 else self.poke(other)
        elif self.machine and self.machine not in workspace.connections.names:
            workspace.open_paths([Path(f"{self.machine}:")])
        elif len(alive) > MOST_ALIVE:
            extra = [RunFolder(Path(plain_path(run.path))) for run in alive[MOST_ALIVE - 1 :]]
            workspace.do("Stopping", partial(stop_runs, extra))
        elif not (alive or workspace.preparing) and rng.random() < 0.1:
            settings = find_preset(rng.choice(["cartpole", "mountaincar", "frozenlake", "pendulum"])).settings
            workspace.train(partial(prepare_run, settings | {"eval.episodes": 1}), self.host, machine=self.machine)
        elif workspace.live and workspace.live.driving and not workspace.live.paused and rng.random() < 0.93:
            QTest.keyClick(QApplication.focusWidget() or self.window, rng.choice(KEYS[:4]))  # through the countdown
        elif alive and not workspace.live and rng.random() < 0.2:
            workspace.open_listed(rng.choice(alive))
        elif rng.random() < 0.55:
            self.press_a_shortcut(is_crowded=len(alive) >= MOST_ALIVE or len(others) > 1)
        else:
            self.poke(self.window)

    def press_a_shortcut(self, is_crowded):
        """Press a random shortcut. Those that are enabled, and have had little effect so far, come up more often."""
        local = self.window.workspace.local
        quit_asks = local and not local.stopping
        names = [
            name
            for name in self.window.controls.specs
            if (name != "quit" or quit_asks) and not (is_crowded and name in STARTING)
        ]
        weights = [
            (1 if self.window.controls[each].isEnabled() else 0.05) / (1 + self.done[each]) ** 2 for each in names
        ]
        (name,) = self.rng.choices(names, weights)
        self.done[name] += self.window.controls[name].isEnabled()
        self.window.activateWindow()
        self.window.setFocus()
        QApplication.processEvents()
        QTest.keySequence(self.window, QKeySequence(self.window.controls.specs[name].key))

    def poke(self, window):
        kinds = (QAbstractButton, QAbstractItemView, QComboBox, QGraphicsView, QLineEdit, QTabBar)
        widgets = [each for each in window.findChildren(QWidget) if isinstance(each, kinds) and each.window() is window]
        widgets = [
            each for each in widgets if each.isVisible() and each.isEnabled() and not each.visibleRegion().isEmpty()
        ]
        widgets = [each for each in widgets if not (isinstance(each, QAbstractButton) and each.text() in LEAVING)]
        rng = self.rng
        if not widgets or rng.random() < 0.2:
            QTest.keyClick(window.focusWidget() or window, rng.choice(KEYS))
            return
        widget = rng.choice(widgets)
        self.done["poked " + type(widget).__name__] += 1
        surface = widget.viewport() if hasattr(widget, "viewport") else widget
        place = QPoint(rng.randrange(max(surface.width(), 1)), rng.randrange(max(surface.height(), 1)))
        if isinstance(widget, QLineEdit):
            widget.selectAll()
            widget.insert(rng.choice(WORDS))  # as typing does, and unlike `setText`, this obeys a validator
        elif isinstance(widget, QComboBox):
            widget.setCurrentIndex(rng.randrange(max(min(widget.count(), 4), 1)))
        elif isinstance(widget, QAbstractButton):
            if menu := getattr(widget, "menu", lambda: None)():
                menu.popup(widget.mapToGlobal(place))
            else:
                widget.click()
        elif rng.random() < 0.3:
            turn = QPoint(0, rng.choice([-960, 960])), Qt.MouseButton.NoButton, Qt.KeyboardModifier.ControlModifier
            QApplication.sendEvent(
                surface, QWheelEvent(QPointF(place), QPointF(), QPoint(), *turn, Qt.ScrollPhase.NoScrollPhase, False)
            )
        else:
            QTest.mouseMove(surface, place)
            QTest.mouseClick(surface, Qt.MouseButton.LeftButton, pos=place)

    def tidy_up(self):
        workspace = self.window.workspace
        for _ in range(200):
            for each in QApplication.topLevelWidgets():
                if each.isVisible() and each is not self.window:
                    each.reject() if isinstance(each, QDialog) else each.close()
            alive = [run.folder for run in list_runs() if not run.status.state.is_over]
            if not (alive or workspace.preparing or workspace.local):
                return
            for study in {run.study for run in list_runs()} - {None}:
                stop_study(study)
            stop_runs(alive)
            spin(0.3)
        raise AssertionError("the runs do not end")

    def check_the_runs(self):
        for run in list_runs():
            record = read_run(run.folder)
            assert not [each for each in record.status.findings if each.code in ("crashed", "exception")], record.status
            assert all((points["step"][1:] >= points["step"][:-1]).all() for points in record.metrics.values()), (
                run.name
            )
            for checkpoint in record.checkpoints:
                with zipfile.ZipFile(checkpoint.path / "model.zip") as model:
                    assert model.testzip() is None
