"""Prints the share of a run's time that recording takes, timed inside the run, and how fast an episode scrubs.

Usage: .venv/bin/python tests/benchmarks/episodes.py [recording|scrubbing]...
The timer's own cost is counted as recording's. Exits with 1 if a share is above 3 %, or a rate under 30 a second.
"""

import os
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

sys.path.append(str(Path(__file__).parent.parent / "support"))

import numpy as np
from desktop import virtual_display
from doctor_cost import timed
from event_loop import open_window, spin
from PySide6.QtWidgets import QApplication
from scripted import CASES, run

from sb3_reins.core.config.presets import find_preset
from sb3_reins.core.training import train
from sb3_reins.core.training.recording.recorder import EpisodeRecorder

DEFAULTS = {"eval.every": 10_000}
IMAGES = {"env": "corridor:Corridor", "env_kwargs": {"observations": "image", "length": 200}}
RUNS = {
    "The CartPole preset": find_preset("cartpole").settings,
    "The LunarLander preset, 150,000 steps": find_preset("lunarlander").settings | {"steps": 150_000},
    "PPO, a reward in three terms": DEFAULTS | {"env": f"{CASES}/not_learning.py:Coins", "steps": 20_480},
    "PPO, 100 numbers in info": DEFAULTS | {"env": "corridor:WithMuchInfo", "steps": 20_480},
    "PPO, images": DEFAULTS | IMAGES | {"steps": 10_240},
    "DQN, CartPole": DEFAULTS | {"env": "CartPole-v1", "algo": "dqn", "steps": 30_000},
    "SAC, Pendulum": {"env": "Pendulum-v1", "algo": "sac", "steps": 2000, "eval.every": 1000},
}
LONG_EPISODES = {"env": "MountainCarContinuous-v0", "env_kwargs": {"max_episode_steps": 1000}, "steps": 128}


def share_of(settings):
    recording, whole = [0.0], [0.0]
    set_up = EpisodeRecorder.__init__

    def set_up_timed(recorder, *arguments):
        set_up(recorder, *arguments)
        recorder._guarded = timed(recorder._guarded, recording)

    with (
        patch.object(EpisodeRecorder, "__init__", set_up_timed),
        patch.object(train, "_learn", timed(train._learn, whole)),
    ):
        run(**settings)
    return recording[0] / whole[0]


def measure_recording():
    print("| run | share of its time |\n|---|---|")
    shares = []
    for name, settings in RUNS.items():
        shares.append(share_of(settings))
        print(f"| {name} | {shares[-1]:.1%} |", flush=True)
    return max(shares) <= 0.03


def frames_per_second(tab):
    """Jump to 300 steps at random, painting each, and return the mean rate and that of the slowest hundredth."""
    spin(until=lambda: tab.shown and not any(each.is_waiting for each in tab.shown))
    assert {len(each.frames) for each in tab.shown} == {1001}
    seconds = []
    for position in np.random.default_rng(0).permutation(1000)[:300]:
        start = time.perf_counter()
        tab.timeline.go_to(int(position))
        QApplication.processEvents()
        seconds.append(time.perf_counter() - start)
    return 1 / np.mean(seconds), 1 / np.percentile(seconds, 99)


def measure_scrubbing():
    folder = run(**LONG_EPISODES, n_steps=64, eval__every=64, eval__episodes=1).folder
    with virtual_display() as display:
        os.environ.update(display)
        window = open_window()
        window.workspace.open(folder)
        spin(until=lambda: window.workspace.shown)
        window.controls["episodes"].trigger()
        tab = window.pages.run_page.episodes
        rates = {"One episode, with the map": frames_per_second(tab)}
        tab.chooser.beside_button.click()
        rates["Two side by side"] = frames_per_second(tab)
        window.close()
        QApplication.instance().shutdown()
    print("| scrubbing | frames a second | the slowest 1 % |\n|---|---|---|")
    for name, (mean, slowest) in rates.items():
        print(f"| {name} | {mean:.0f} | {slowest:.0f} |")
    return min(mean for mean, _ in rates.values()) >= 30


if __name__ == "__main__":
    parts = {"recording": measure_recording, "scrubbing": measure_scrubbing}
    with tempfile.TemporaryDirectory() as home:
        os.environ["REINS_HOME"] = home
        results = [parts[name]() for name in sys.argv[1:] or parts]
    sys.exit(int(not all(results)))
