"""A window in this process, for benchmarks that time its event loop."""

import time

import numpy as np
from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtWidgets import QApplication

from sb3_reins.gui.app.application import set_up
from sb3_reins.gui.main_window import MainWindow

TICK = 0.005


def spin(seconds=None, until=lambda: False):
    """Run the event loop, and return how late each tick of a fine timer came."""
    loop = QEventLoop()
    timer = QTimer(timerType=Qt.TimerType.PreciseTimer)
    ticks = [time.perf_counter()]

    def tick():
        ticks.append(time.perf_counter())
        if until() or (seconds and ticks[-1] - ticks[0] > seconds):
            loop.quit()

    timer.timeout.connect(tick)
    timer.start(int(TICK * 1000))
    loop.exec()
    timer.stop()
    return np.maximum(np.diff(ticks) - TICK, 0)


def open_window():
    set_up(QApplication([]))
    window = MainWindow()
    window.show()
    spin(0.3)
    return window
