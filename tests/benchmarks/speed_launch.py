"""Opens Reins, or a bare plot, and prints the time and the megabytes once it has been painted and answers."""

import os
import sys
import time

from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtWidgets import QApplication


def report():
    now = time.time()
    import psutil

    print(now, psutil.Process().memory_info().rss / 1e6, flush=True)
    os._exit(0)


class FirstPaint(QObject):
    def eventFilter(self, watched, event):
        if event.type() == QEvent.Type.Paint:
            QApplication.instance().removeEventFilter(self)
            QTimer.singleShot(0, report)
        return False


def exec_until_painted(_=None, run=QApplication.exec):
    QApplication.instance().installEventFilter(FirstPaint(QApplication.instance()))
    run()


if sys.argv[1] == "bare":
    import pyqtgraph

    application = QApplication([])
    plot = pyqtgraph.PlotWidget()
    plot.show()
    exec_until_painted()
else:
    from sb3_reins.__main__ import main

    QApplication.exec = exec_until_painted
    main([])
