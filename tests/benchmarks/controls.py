"""How long the window takes to answer each control, and Stop to end a run, while training at full speed.

Usage: .venv/bin/python tests/benchmarks/controls.py
"""

import os
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "support"))

import numpy as np
from desktop import virtual_display
from event_loop import open_window, spin
from PySide6.QtWidgets import QApplication

from sb3_reins.core.config.presets import find_preset
from sb3_reins.core.launch.prepare_job import THREAD, prepare_run
from sb3_reins.core.runs.status import Phase

CARTPOLE = find_preset("cartpole").settings | {"steps": "1e7"}
SLOW = {"env": f"{Path(__file__).parent.parent / 'cases' / 'troubled.py'}:Slow"}
STOPS = {
    "mid-rollout, at 10 steps a second": (SLOW, Phase.COLLECTING),
    "mid-update": ({"env": "CartPole-v1", "hyperparams.n_epochs": 1000}, Phase.UPDATING),
    "mid-evaluation": (CARTPOLE | {"eval.episodes": 100_000}, Phase.EVALUATING),
}


def report(what, seconds):
    # While a run trains, `sys.stdout` leads to its log.
    print(f"| {what} | {np.median(seconds) * 1000:.0f} ms | {np.max(seconds) * 1000:.0f} ms |", file=sys.__stdout__)


def press(window, name):
    """Return the seconds until the answer is painted."""
    start = time.perf_counter()
    window.controls[name].trigger()
    QApplication.processEvents()
    return time.perf_counter() - start


def train(window, settings, phase):
    window.workspace.train(lambda: prepare_run(settings), THREAD)
    return spin(until=lambda: window.workspace.live and window.workspace.shown.status.phase is phase)


def stop(window):
    start = time.perf_counter()
    press(window, "stop")
    spin(until=lambda: not window.workspace.live)
    return time.perf_counter() - start


def measure(window):
    print("| what | median | longest |\n|---|---|---|")
    train(window, CARTPOLE, Phase.COLLECTING)
    spin(3)
    answers = []
    for name in ["pause", "step", "pause", "real", "max", "checkpoint", "evaluate", "takeover", "takeover"] * 5:
        answers.append(press(window, name))
        spin(0.3)
    report("a control, from its trigger to its painted answer", answers)
    stop(window)
    for what, (settings, phase) in STOPS.items():
        times = []
        for _ in range(3):
            train(window, settings, phase)
            times.append(stop(window))
        report(f"Stop {what}, until saved", times)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, virtual_display() as display:
        os.environ.update(display, REINS_HOME=home)
        measure(window := open_window())
        window.close()
        QApplication.instance().shutdown()
