"""Prints the share of a run's time that the learning checks and the Diagnosis tab's figures take, timed inside the run.

Usage: .venv/bin/python tests/benchmarks/doctor_cost.py
The timer's own cost is counted as theirs. Exits with 1 if any share is above 2 %.
"""

import os
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

sys.path.append(str(Path(__file__).parent.parent / "support"))

from scripted import CASES, run

from sb3_reins.core.training import train
from sb3_reins.core.training.monitoring.step_monitor import StepMonitor

LIGHT_PPO = {"n_envs": 16, "n_steps": 128, "batch_size": 512, "n_epochs": 4, "learning_rate": 2e-3}
RUNS = {
    "PPO, CartPole": {"env": "CartPole-v1", "steps": 20_480},
    "PPO, 16 short environments": {"env": f"{CASES}/not_learning.py:HiddenSetPoint", "steps": 61_440, **LIGHT_PPO},
    "DQN, FrozenLake": {"env": "FrozenLake-v1", "algo": "dqn", "steps": 20_000},
    "SAC, Pendulum": {"env": "Pendulum-v1", "algo": "sac", "steps": 2000},
}


def timed(function, totals):
    def call(*arguments):
        start = time.perf_counter()
        try:
            return function(*arguments)
        finally:
            totals[0] += time.perf_counter() - start

    return call


def share_of(settings):
    checks, whole = [0.0], [0.0]
    with (
        patch.object(StepMonitor, "_in_review", timed(StepMonitor._in_review, checks)),
        patch.object(train, "_learn", timed(train._learn, whole)),
    ):
        run(**settings)
    return checks[0] / whole[0]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["REINS_HOME"] = home
        shares = {name: share_of(settings) for name, settings in RUNS.items()}
    print(
        "| run | share of its time |\n|---|---|",
        *(f"| {name} | {share:.1%} |" for name, share in shares.items()),
        sep="\n",
    )
    sys.exit(int(max(shares.values()) > 0.02))
