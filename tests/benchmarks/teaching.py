"""Does teaching help? A scripted player drives through the real takeover path, beside the same run without help.

Usage: .venv/bin/python tests/benchmarks/teaching.py [--seeds N] [ROW]...
Exits with 1 if a row misses its target.
"""

import argparse
import os
import statistics
import sys
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "support"))

from players import car_driver, key_masher
from scripted import run

from sb3_reins.core.config.presets import find_preset
from sb3_reins.core.protocol.link import Progress
from sb3_reins.core.runs.demonstrations import list_demonstrations
from sb3_reins.core.training.builder import build_eval_env
from sb3_reins.core.training.evaluation import Evaluator
from sb3_reins.core.util.formatting import format_value

FIRST_SEED = 100
"""The method was tuned on seeds 0 to 4. Tune on those, so that these stay fresh."""
TEST = {"eval.episodes": 20, "eval.seed": 1_000_000}
CAR = {"env": "MountainCar-v0", "steps": 10_000, "normalize": {"norm_reward": False}}
DQN = {"steps": 9996, "algo": "dqn", "learning_rate": 1e-3, "batch_size": 128, "target_update_interval": 500}
SAC = {"algo": "sac", "env": "MountainCarContinuous-v0", "policy_kwargs": {"net_arch": [64, 64]}}
QUICK_ROWS = {
    "ppo": CAR | {"n_steps": 1000, "batch_size": 100, "steps": 9000},
    "dqn": CAR | DQN,
    "sac": CAR | SAC,
}


def score(trained):
    """Return the mean score of the last policy, and the share of its episodes that end before their time limit."""
    config = trained.config.changed(TEST)
    with closing(Evaluator(trained.model, partial(build_eval_env, config), config, Progress())) as evaluator:
        result = evaluator.evaluate(0, lambda: None)
    limit = trained.model.get_env().get_attr("spec")[0].max_episode_steps
    return result.mean, statistics.fmean(length < limit for length in result.lengths)


def teacher_score(trained):
    return statistics.fmean(each.score for each in list_demonstrations(trained.folder))


def pair(settings, player, seed):
    taught = run(player(seed), seed=seed, **settings)
    assert taught.status.steps <= 10_000 or settings["steps"] > 10_000
    return teacher_score(taught), score(taught), score(run(seed=seed, **settings))


def measure(row, seeds):
    """Print the row's lines, and return whether it meets its target."""
    preset = find_preset("cartpole" if row == "poor" else "mountaincar")
    settings = QUICK_ROWS.get(row) or preset.settings | {"eval.every": 0, "checkpoint.every": 0}
    teachers, taught, alone = zip(
        *(
            pair(settings, key_masher if row == "poor" else car_driver, seed)
            for seed in range(FIRST_SEED, FIRST_SEED + seeds)
        ),
        strict=True,
    )
    cells = [row, ", ".join(map(format_value, teachers))]
    for results in (taught, alone):
        cells.append(", ".join(format_value(mean) for mean, _ in results))
        cells.append("" if row == "poor" else ", ".join(f"{100 * share:.0f}" for _, share in results))
    print(f"| {' | '.join(cells)} |", flush=True)
    if row in QUICK_ROWS:
        return sum(share >= 0.9 for _, share in taught) >= 0.8 * seeds
    bars = [preset.goal] * seeds if row == "poor" else teachers
    return all(mean > bar for (mean, _), bar in zip(taught, bars, strict=True))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("rows", nargs="*", default=[*QUICK_ROWS, "full", "poor"])
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    print("| row | teacher | taught | at the flag, % | alone | at the flag, % |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as home:
        os.environ["REINS_HOME"] = home
        missed = [row for row in arguments.rows if not measure(row, arguments.seeds)]
    print(f"Missed: {', '.join(missed)}" if missed else "Every target is met.")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
