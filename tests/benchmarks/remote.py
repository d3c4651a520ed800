"""The window on another machine's runs, through a real sshd at 50 ms round trip and 10 Mbit/s.

Usage: .venv/bin/python tests/benchmarks/remote.py
"""

import os
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "support"))

import numpy as np
from desktop import held_key, virtual_display
from event_loop import open_window, spin
from logs import MEAN, stored_run
from PySide6.QtWidgets import QApplication
from speed_rows import KEYED
from ssh_host import ssh_host
from terminal import training

from sb3_reins.core.runs.create_and_find import register_run
from sb3_reins.core.runs.folder import RunFolder
from sb3_reins.core.runs.metrics import EPISODE_REWARD
from sb3_reins.core.runs.status import Pace
from sb3_reins.core.util.remote_paths import path_on

ROUND_TRIP = 0.05
BITS_A_SECOND = 10e6
SHARES = {EPISODE_REWARD: 500_000, "rollout/episode_length": 400_000, MEAN: 50_000, "train/loss": 50_000}
"""How the million points are spread over metrics."""

DETAILED = """
import numpy as np
from gymnasium.envs.classic_control import CartPoleEnv

class Detailed(CartPoleEnv):
    picture = np.random.default_rng(0).integers(0, 256, (125, 300, 3), np.uint8).repeat(4, 0).repeat(4, 1)
    shift = 0
    def render(self):
        self.shift += 3
        shading = np.linspace(0, 200, 500, dtype=np.uint8)[:, None, None]
        return np.roll(self.picture // 8 + shading, self.shift, 1)[:, :600]
"""


def report(what, here, there):
    print(f"| {what} | {here} | {there} |", flush=True)


def show(window, machine, folder):
    window.workspace.show(None)
    window.workspace.open(RunFolder(path_on(machine, folder)))
    spin(until=lambda: window.workspace.shown)
    return window.workspace.shown


def first_plot(window, machine, folder):
    """Return the seconds until the first plot is painted, and until every point is there."""
    start = time.perf_counter()
    run = show(window, machine, folder)
    window.repaint()
    first = time.perf_counter() - start
    spin(until=lambda: sum(len(each.values) for each in run.series.values()) == sum(SHARES.values()))
    return first, time.perf_counter() - start


def frames_a_second(window, machine, folder):
    run = show(window, machine, folder)
    spin(until=lambda: run.frame)
    window.workspace.live.set_pace(Pace.REAL)
    spin(2)
    frames = []
    run.frame_changed.connect(frames.append)
    spin(10)
    return len(frames) / 10


def key_to_step(window, machine, folder, times):
    """Return the milliseconds from each of a hundred real key presses to the step that takes it."""
    run = show(window, machine, folder)
    spin(until=lambda: run.keymap and run.frame)
    window.workspace.live.toggle_takeover()
    before = run.status.person_steps
    spin(until=lambda: run.status.person_steps > before)
    times.write_text("")
    presses = []

    def press():
        rng = np.random.default_rng(0)
        with held_key(os.environ["DISPLAY"], "Right") as hold:
            for _ in range(100):
                presses.append(time.time())
                hold(rng.uniform(0.07, 0.09))
                time.sleep(rng.uniform(0.1, 0.12))

    (thread := threading.Thread(target=press)).start()
    spin(until=lambda: not thread.is_alive())
    steps = np.loadtxt(times)  # before the agent's own steps are added
    window.workspace.live.toggle_takeover()
    spin(0.5)
    return (steps - np.array(presses)[np.searchsorted(presses, steps) - 1]) * 1000


def kilobytes_a_second(lab):
    spin(5)
    before = lab.bytes_passed
    spin(20)
    return (lab.bytes_passed - before) / 20_000


@contextmanager
def live(lab, name, env):
    with training(lab.home / name, f"--env={env}", "--steps=1e9", "--set=eval.every=0", "--set=watch.probe=false"):
        with lab.as_home():
            register_run(RunFolder(lab.home / name))
        yield lab.home / name


def measure(window, lab):
    rng = np.random.default_rng(0)
    metrics = {name: (np.arange(1, size + 1) * (10**7 // size), rng.normal(size=size)) for name, size in SHARES.items()}
    with lab.as_home():
        stored = [stored_run("long", metrics).path for _ in range(5)]
    start = time.perf_counter()
    window.open_actions.open(Path("lab:"))
    spin(until=lambda: window.workspace.catalog.runs)
    print(f"Connecting and listing took {time.perf_counter() - start:.1f} s")
    print("\n| what | on this machine | over SSH |\n|---|---|---|")
    times = [np.median([first_plot(window, machine, each) for each in stored], axis=0) for machine in ("", "lab")]
    for index, what in enumerate(("a million points, first plot", "the same, every point")):
        report(f"{what}, median of 5", *(f"{each[index]:.2f} s" for each in times))
    report("idle, on a run that has ended", "", f"{kilobytes_a_second(lab):.1f} kB/s")
    for name, text in (("detailed", DETAILED), ("keyed", KEYED)):
        (lab.home / f"{name}.py").write_text(text)
    for name, env in (("LunarLander", "LunarLander-v3"), ("a detailed picture of 600×500", lab.home / "detailed.py")):
        with live(lab, name[0], env) as folder:
            report(f"the view of {name}", *(f"{frames_a_second(window, e, folder):.0f} frames/s" for e in ("", "lab")))
    with live(lab, "keyed", lab.home / "keyed.py") as folder:
        waits = [key_to_step(window, machine, folder, lab.home / "keyed.py.times") for machine in ("", "lab")]
        report("key to step, median and p99", *(f"{np.median(e):.0f} ms, {np.percentile(e, 99):.0f} ms" for e in waits))
        window.workspace.live.toggle_pause()
        report("idle, on a paused run", "", f"{kilobytes_a_second(lab):.1f} kB/s")
        window.workspace.live.toggle_pause()
        window.workspace.show(None)
        report("a training run that is only listed", "", f"{kilobytes_a_second(lab):.1f} kB/s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, virtual_display() as display, ssh_host() as host:
        os.environ.update(display, REINS_HOME=home)
        Path(home, "window.ini").write_text("[view]\ntraining_environment=true")
        host.set_link(ROUND_TRIP, BITS_A_SECOND)
        window = open_window()
        window.activateWindow()
        measure(window, host)
        window.close()
        QApplication.instance().shutdown()
