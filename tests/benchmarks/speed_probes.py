"""What speed.py measures from inside a window. Each probe prints its figures as JSON."""

import ctypes
import gc
import itertools
import json
import math
import os
import shutil
import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "support"))

import numpy as np
import psutil
import pyqtgraph as pg
from event_loop import open_window, spin
from logs import stored_run
from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QApplication

from sb3_reins.core.config.presets import find_preset
from sb3_reins.core.launch.prepare_job import prepare_resume, prepare_run
from sb3_reins.core.runs.listing import RunLister
from sb3_reins.core.runs.logs.reader import LogReader
from sb3_reins.core.runs.metrics import EPISODE_REWARD, points_of
from sb3_reins.gui.app.application import preload_while_choosing
from sb3_reins.gui.curves.metric_info import REWARD

SCRIPTS_WORK = {"env": "CartPole-v1", "hyperparams.n_envs": 4, "steps": "1e6"}
FRAMES = 240


class Paints(QObject):
    def __init__(self, widget, act):
        super().__init__(widget)
        self.act = act
        widget.installEventFilter(self)

    def eventFilter(self, watched, event):
        if event.type() == QEvent.Type.Paint:
            self.act()
        return False


def train(window, settings, host):
    window.workspace.train(lambda: prepare_run(settings), host)
    return spin(until=lambda: window.workspace.live and window.workspace.shown.status.steps)


def stop(window):
    window.workspace.live.stop()
    spin(until=lambda: not window.workspace.live)
    window.close()


def delays(host):
    window = open_window()
    waits = []
    painted = [None]
    spin(1)
    idle = spin(3)
    loading = train(window, SCRIPTS_WORK, host)
    run = window.workspace.shown
    chart = window.pages.run_page.charts.chart(REWARD)

    def note_new_points():
        if drawn := chart._drawn and chart._drawn[-1][1][0]:
            ended = run.series[EPISODE_REWARD].seconds[painted[0] or drawn : drawn] + run.series.start_time
            waits.extend(time.time() - ended)
            painted[0] = drawn

    Paints(chart.canvas.viewport(), note_new_points)
    busy = spin(20)
    stop(window)
    return {
        "event-loop delay, idle, p99, ms": np.percentile(idle, 99) * 1000,
        "event-loop delay while torch loads, longest, ms": loading.max() * 1000,
        "event-loop delay in training, p99, ms": np.percentile(busy, 99) * 1000,
        "event-loop delay in training, longest, ms": busy.max() * 1000,
        "episode end to screen, median, ms": np.median(waits) * 1000,
        "episode end to screen, longest, ms": max(waits) * 1000,
    }


def click(way):
    window = open_window()
    figures = {}
    if way == "preloaded":
        start = time.perf_counter()
        preloader = preload_while_choosing(window, shows_gallery=True)
        waits = np.concatenate([spin(until=preloader.isFinished), spin(0.5)])
        figures = {
            "preloading, s": time.perf_counter() - start - 0.5,
            "event-loop delay meanwhile, longest, ms": waits.max() * 1000,
            "memory, MB": psutil.Process().memory_info().rss / 1e6,
        }
    start = time.perf_counter()
    window.pages.gallery.cards[0].click()
    spin(until=lambda: window.workspace.live and window.workspace.shown.status.steps)
    figures["click to first step, s"] = time.perf_counter() - start
    stop(window)
    return figures


def checkpoints(folder, kept):
    """Time the saves of a run in the window's thread that has `kept` checkpoints, and prunes one for each new one."""
    from sb3_reins.core.training.eval_checkpoint_schedule import EvalCheckpointSchedule

    kept = int(kept)
    os.environ["REINS_HOME"] = folder
    window = open_window()
    settings = {"env": "CartPole-v1", "hyperparams.n_steps": 512, "eval.every": 0, "checkpoint.every": 512}
    train(window, settings | {"steps": 512, "checkpoint.keep": max(kept, 1)}, "thread")
    spin(until=lambda: not window.workspace.live)
    run = window.workspace.shown.folder
    for number in range(kept):
        shutil.copytree(run.checkpoints / "512", run.checkpoints / f"512.{number + 1}", copy_function=os.link)
    saves = []

    def timed(*arguments, write=EvalCheckpointSchedule._write):
        saves.append(milliseconds(lambda: write(*arguments)))

    EvalCheckpointSchedule._write = timed
    window.workspace.train(lambda: prepare_resume(run, None, {"steps": "1e6"}), "thread")
    spin(until=lambda: len(saves) >= 10)
    start = time.perf_counter()
    waits = spin(until=lambda: len(saves) >= 40)
    figures = {
        "a checkpoint": np.median(saves[10:]),
        "a rollout of 512 steps with its update and checkpoint": (time.perf_counter() - start) / 30 * 1000,
        "the longest event-loop delay meanwhile": waits.max() * 1000,
    }
    stop(window)
    return figures


def uneven_curve(count, seed=0):
    rng = np.random.default_rng(seed)
    steps = np.cumsum(rng.geometric(np.linspace(0.5, 0.02, count)))
    values = rng.normal(size=count)
    values += 10 * np.sqrt(np.linspace(0, rng.uniform(0.5, 2), count))
    values[rng.integers(count, size=20)] += 30
    return steps, values


def with_small_charts(curve):
    steps, values = (each[:: len(each) // 1000] for each in curve)
    return {EPISODE_REWARD: curve} | {f"train/{each}": (steps, values) for each in range(9)}


def frames_a_second(end, append, show):
    """Time frames that each append a point, pan, zoom between the whole and a thousandth of it, and paint."""
    start = time.perf_counter()
    for frame in range(FRAMES):
        width = end * 1000 ** -(math.sin(frame / 25) ** 2)
        left = (end - width) * (1 + math.sin(frame / 7)) / 2
        append(points_of([end + frame], [time.time() + end], [0.0]))
        show(left, left + width)
        QApplication.processEvents()
    return FRAMES / (time.perf_counter() - start)


def peak_downsampling():
    _application = QApplication([])
    plot = pg.PlotWidget()
    x, y = (np.append(each, np.full(FRAMES, each[-1])).astype(float) for each in uneven_curve(10**7))
    curve = plot.plot(x, y)
    size = [10**7]
    curve.setDownsampling(auto=True, method="peak")
    curve.setClipToView(True)
    plot.resize(640, 280)
    plot.disableAutoRange()
    plot.setYRange(y.min(), y.max())
    plot.show()
    spin(1)

    def append(_):
        size[0] += 1
        curve.setData(x[: size[0]], y[: size[0]], skipFiniteCheck=True)

    return {"10 million points: pyqtgraph's peak, frames a second": frames_a_second(x[-1], append, plot.setXRange)}


def opened(window, folders):
    """Return the milliseconds until the first plot."""
    start = time.perf_counter()
    workspace = window.workspace
    painted = []
    workspace.open_paths([each.path for each in folders])
    spin(until=lambda: workspace.shown or (workspace.comparison.paths and not workspace.comparison.is_loading))
    Paints(window.pages.charts.chart(REWARD).canvas.viewport(), lambda: painted.append(True))
    window.pages.charts.redraw()
    window.pages.charts.chart(REWARD).canvas.viewport().update()
    spin(until=lambda: painted)
    return (time.perf_counter() - start) * 1000


def long_curve():
    folder = stored_run("long", with_small_charts(uneven_curve(10**7)))
    window = open_window()
    first_plot = opened(window, [folder])
    curves = window.workspace.shown.series
    rate = frames_a_second(
        curves.last(by_time=False), curves[EPISODE_REWARD].append, window.pages.charts.chart(REWARD).canvas.x_moved.emit
    )
    return {"10 million points: frames a second": rate, "10 million points: first plot, ms": first_plot}


def many_curves():
    folders = [
        stored_run("many", with_small_charts(uneven_curve(200_000, each)), gamma=0.5 + each / 100) for each in range(50)
    ]
    window = open_window()
    figures = {"50 runs of 200,000: first plot, ms": opened(window, folders)}
    overlay = window.workspace.comparison.overlay
    board = window.pages.charts

    def append(points):
        for run_group in overlay.run_groups:
            run_group.runs[0][EPISODE_REWARD].append(points)

    for name, notch in (("smoothed", board.smoothing.value()), ("not smoothed", 0)):
        board.smoothing.setValue(notch)
        rate = frames_a_second(overlay.last(by_time=False), append, board.chart(REWARD).canvas.x_moved.emit)
        figures[f"50 runs of 200,000, {name}: frames a second"] = rate
    return figures


def write_events(path, count):
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.compat.proto.summary_pb2 import Summary

    from sb3_reins.core.runs.logs.tfevents import checksums

    def framed(data):
        length = np.frombuffer(len(data[0]).to_bytes(8, "little") * len(data), np.uint8).reshape(len(data), -1)
        rows = np.frombuffer(b"".join(data), np.uint8).reshape(len(data), -1)
        return np.hstack(
            [length, checksums(length)[:, None].view(np.uint8), rows, checksums(rows)[:, None].view(np.uint8)]
        )

    # TensorBoard's own writer would take a minute over the checksums.
    steps = range(2**21, 2**21 + int(count) // 10 * 64, 64)
    now = time.time()
    columns = [
        framed(
            [
                Event(
                    wall_time=now + step, step=step, summary=Summary(value=[Summary.Value(tag=tag, simple_value=step)])
                ).SerializeToString()
                for step in steps
            ]
        )
        for tag in (f"train/{'loss' * (1 + each % 4)}{each}" for each in range(10))
    ]
    Path(path).write_bytes(np.hstack(columns).tobytes())
    return {}


def milliseconds(work):
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


def reading(folder):
    """Time ten reads of a small input and one of an input ten times its size, in turns."""

    def works(scale):
        home = Path(folder, str(scale))
        os.environ["REINS_HOME"] = str(home)
        for each in range(100 * scale):
            stored_run("run", {EPISODE_REWARD: uneven_curve(1000, each)}, seed=each)
        write_events(home / "tfevents", 100_000 * scale)
        (home / "monitor.csv").write_text(
            "r,l,t\n" + "".join(f"{each}.5,20,{each}\n" for each in range(20_000 * scale))
        )
        return home, {
            "list 100 runs": lambda: RunLister().list(),
            "list 100 runs again": RunLister().list,
            "read 100,000 events": lambda: LogReader().read([home / "tfevents"]),
            "read 20,000 episodes": lambda: LogReader().read([home / "monitor.csv"]),
        }

    def timed(inputs, what, times):
        os.environ["REINS_HOME"] = str(inputs[0])
        return sum(milliseconds(inputs[1][what]) for _ in range(times)) / times

    small, large = works(1), works(10)
    time.sleep(3.5)  # a folder that has just changed is always read again
    gc.disable()  # as in the window
    figures = {}
    for what in small[1]:
        pairs = np.array([(timed(small, what, 10), timed(large, what, 1)) for _ in range(9)])
        figures[f"{what}, ms"] = np.median(pairs[:, 0])
        figures[f"{what}: times as long at ten times"] = np.median(pairs[:, 1] / pairs[:, 0])
    return figures


def growth(folder, scale):
    folder = Path(folder)
    scale = int(scale)
    os.environ["REINS_HOME"] = str(folder)
    long = stored_run("long", {EPISODE_REWARD: uneven_curve(100_000 * scale)})
    wide = stored_run("wide", {f"info/{each}": uneven_curve(1000) for each in range(100 * scale)})
    runs = [stored_run("run", {EPISODE_REWARD: uneven_curve(1000, each)}, seed=each) for each in range(100 * scale)]
    window = open_window()
    spin(3.5, until=lambda: False)
    figures = {
        "open 100,000 points": opened(window, [long]),
        "open 100 metrics": window.workspace.show(None) or opened(window, [wide]),
        "compare 10 seeds": window.workspace.show(None) or opened(window, runs[: 10 * scale]),
        "search 100 runs": milliseconds(
            lambda: (window.run_list.search.setText("run 1"), QApplication.processEvents())
        ),
    }
    window.close()
    return figures


def malloc_megabytes():
    """Return what glibc's allocator has handed out, and what it holds free."""

    class Info(ctypes.Structure):
        _fields_ = [(name, ctypes.c_size_t) for name in ("a", "b", "c", "d", "mapped", "e", "f", "used", "free", "g")]

    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = Info
    info = mallinfo()
    return (info.used + info.mapped) / 1e6, info.free / 1e6


def memory(minutes):
    """Measure what grows in each third of a run. In the first, everything loads and the caches fill."""
    window = open_window()
    train(window, find_preset("cartpole").settings | {"steps": "2e7"}, "thread")

    def measure():
        run = window.workspace.shown
        used, free = malloc_megabytes()
        reserved = sum(each._columns._buffer.nbytes for each in run.series.values())
        return {
            "resident memory, MB": psutil.Process().memory_info().rss / 1e6,
            "the points, MB": sum(24 * len(each) for each in run.series.values()) / 1e6,
            "the points' arrays with their spare room, MB": reserved / 1e6,
            "handed out by malloc, MB": used,
            "free in malloc's pool, MB": free,
            "Python's small objects, thousands": sys.getallocatedblocks() / 1000,
            "episodes": len(run.series[EPISODE_REWARD]),
            "steps": run.status.steps,
        }

    readings = []
    for _ in range(3):
        for _ in range(round(float(minutes) * 20)):
            spin(1)
        readings.append(measure())
    stop(window)
    figures = {f"after a third of {minutes} minutes: {name}": value for name, value in readings[0].items()}
    for third, (before, after) in zip(("second", "last"), itertools.pairwise(readings), strict=True):
        figures |= {f"growth in the {third} third: {name}": after[name] - before[name] for name in after}
    return figures


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])), file=sys.__stdout__, flush=True)
    os._exit(0)
