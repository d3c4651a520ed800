"""Trains each preset in the real window, on a virtual display, and prints a table of scores and times.

Usage: .venv/bin/python tests/benchmarks/presets.py [--seeds N] [--play] [PRESET]...
Exits with 1 if any run misses its preset's goal, or raises a warning at any time.
"""

import argparse
import os
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "support"))

from desktop import reins_on_a_desktop, status_of

from sb3_reins.core.config.presets import find_preset, presets
from sb3_reins.core.runs.metrics import EVAL_REWARD, read_metrics
from sb3_reins.core.util.formatting import format_value


def measure(preset, seed, run):
    """Return the best evaluation, the seconds until the goal was first reached and for the whole run, and warnings."""
    with reins_on_a_desktop("train", "--preset", preset.name, "--seed", str(seed), "--window", "--out", run) as screen:
        screen.wait_for(lambda: status_of(run)["phase"] == "ended", seconds=3600, poll=0.5)
    status = status_of(run)
    scores = read_metrics(run / "metrics")[EVAL_REWARD]
    reached = scores["wall_time"][scores["value"] >= preset.goal] - status["started"]
    to_goal = reached[0] if len(reached) else float("inf")
    whole = status["heartbeat"] - status["started"]
    warnings = [each for each in status["findings"] if each["severity"] != "info"]  # cleared ones too
    for each in warnings:
        print(f"{preset.name}, seed {seed}, step {each['step']}: {each['message']}", file=sys.stderr)
    return status["best_eval"], to_goal, whole, len(warnings)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--play", action="store_true", help="play the newest policy beside training")
    arguments = parser.parse_args()
    missed = False
    print("| preset | goal | best evaluation, by seed | seconds to the goal | whole run, median | warnings |")
    print("|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as home:
        os.environ["REINS_HOME"] = home
        Path(home, "window.ini").write_text(f"[view]\ntraining_environment={str(not arguments.play).lower()}")
        for preset in (
            map(find_preset, arguments.names) if arguments.names else (each for each in presets() if not each.guide)
        ):
            runs = [measure(preset, seed, Path(home, f"{preset.name}{seed}")) for seed in range(arguments.seeds)]
            scores, to_goal, whole, warnings = zip(*runs, strict=True)
            missed |= min(scores) < preset.goal or any(warnings)
            cells = (
                preset.title,
                f"{preset.goal:g}",
                ", ".join(map(format_value, scores)),
                ", ".join(f"{each:.0f}" for each in to_goal),
            )
            print(f"| {' | '.join(cells)} | {statistics.median(whole):.0f} s | {sum(warnings)} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
