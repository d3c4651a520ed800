"""Does a heuristic halve the steps that PPO needs to land? The LunarLander preset, with and without `teach.controller`.

Usage: .venv/bin/python tests/benchmarks/teach_with_controller.py [--seeds N] [--first-seed N]
Exits with 1 if the median misses the target.
"""

import argparse
import math
import os
import statistics
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "support"))

from scripted import CASES, run

from sb3_reins.core.config.presets import find_preset
from sb3_reins.core.protocol.commands import Stop
from sb3_reins.core.runs.demonstrations import list_demonstrations
from sb3_reins.core.runs.metrics import EVAL_REWARD

GOAL = 200
PRESET = find_preset("lunarlander").settings | {"eval.every": 8192, "eval.episodes": 20, "checkpoint.every": 0}


def scores(training):
    points = (update.points.get(EVAL_REWARD, ()) for update in training.updates)
    return [(int(point["step"]), float(point["value"])) for each in points for point in each]


def steps_to_the_goal(seed, **settings):
    """Return the step of the first of two evaluations in a row that reach the goal, and the run."""

    def reached(training):
        pairs = pairwise(scores(training))
        return next((step for (step, first), (_, second) in pairs if min(first, second) >= GOAL), None)

    def stop_there(training):
        training.script_ended = True  # the budget may end first
        while not reached(training):
            yield from [None] * 200
        yield Stop()

    trained = run(stop_there, expect=None, seed=seed, **PRESET | settings)
    return reached(trained) or math.inf, trained


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=100, help="tune on others, so that these stay fresh")
    arguments = parser.parse_args()
    rows = []
    print("| seed | the controller's score | steps, taught | steps, alone |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as home:
        os.environ["REINS_HOME"] = home
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds):
            taught, trained = steps_to_the_goal(seed, teach__controller=f"{CASES / 'controllers.py'}:land")
            teacher = statistics.fmean(each.score for each in list_demonstrations(trained.folder))
            rows.append((taught, steps_to_the_goal(seed)[0]))
            print(f"| {seed} | {teacher:.0f} | {taught:,} | {rows[-1][1]:,} |", flush=True)
    taught, alone = map(statistics.median, zip(*rows, strict=True))
    print(f"Medians: {taught:,} taught and {alone:,} alone, a ratio of {taught / alone:.2f}. The target is 0.5.")
    return int(not taught <= alone / 2)


if __name__ == "__main__":
    sys.exit(main())
