"""Does a study beat SB3's defaults, and a random search that trains as many steps?

Usage: .venv/bin/python tests/benchmarks/tuning.py [--task NAME] [--seed N] [--trials N] [--out DIR]
Each method's choice is scored on seeds that none has met. Exits with 1 if a study does not beat the defaults.
"""

import argparse
import os
import statistics
import sys
import tempfile
from pathlib import Path

import optuna

from sb3_reins.core.analysis.intervals import interval_95, probability_of_improvement
from sb3_reins.core.batches.parse_seeds_and_grid import BatchRequest
from sb3_reins.core.batches.plan import Member, plan_of
from sb3_reins.core.cli.batch import follow_batch
from sb3_reins.core.runs.folder import RunFolder
from sb3_reins.core.runs.liveness import read_status
from sb3_reins.core.runs.metrics import EVAL_REWARD, read_metrics
from sb3_reins.core.runs.status import State
from sb3_reins.core.studies.journal import distribution_of
from sb3_reins.core.studies.plan import plan_study
from sb3_reins.core.studies.start import run_study

TASKS = {
    "cartpole": {"env": "CartPole-v1", "algo": "dqn", "steps": 20_000},
    "pendulum": {"env": "Pendulum-v1", "algo": "ppo", "steps": 40_000},
}
TEST_SEEDS = range(50_000, 58_000, 1000)


def train(plan, name, points_and_seeds):
    """Train as the study does, and return each run's evaluations, which are `[-inf]` if it has failed."""
    folder = plan.folder.with_name(f"{plan.folder.name}_{name}")
    members = [
        Member(RunFolder(folder / str(index)), plan.member(1, point, seed).config, plan.cores, plan.memory)
        for index, (point, seed) in enumerate(points_and_seeds)
    ]
    follow_batch(plan.queue, plan_of(folder, members), sys.stderr)
    return [
        read_metrics(each.folder.metrics)[EVAL_REWARD]["value"].tolist()
        if read_status(each.folder.status).state is State.FINISHED
        else [float("-inf")]
        for each in members
    ]


def random_search(plan, trials):
    """Return the best of some whole runs at random points of the study's space. Ties are broken as a study does."""
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(plan.start.seed))
    points = [study.ask({each.key: distribution_of(each) for each in plan.space}).params for _ in range(trials)]
    curves = train(plan, "random", [(each, None) for each in points])
    curve, point = max(zip(curves, points, strict=True), key=lambda each: (each[0][-1], statistics.fmean(each[0])))
    return point, curve[-1]


def measure(task, seed, trials, out):
    plan = plan_study(BatchRequest(TASKS[task] | {"seed": seed}, [], {}, out=out / f"{task}{seed}"), trials, [])
    results = run_study(plan, lambda line: print(line, file=sys.stderr))
    steps = sum(read_status(each).steps for each in plan.folder.glob("*/status.json"))
    runs = round(steps / plan.start.steps)
    pruned = sum(each.ending.value == "pruned" for each in results.trials)
    print(f"{task}, seed {seed}: {steps:,} steps, as many as {runs} whole runs; {pruned} of {trials} trials pruned")
    print(results.conclusion)
    choices = {
        "defaults": ({}, results.trials[0].score),
        "study": (results.best.point, results.best.score),
        "random search": random_search(plan, runs),
    }
    scores = {}
    for name, (point, seen) in choices.items():
        curves = train(plan, f"test_{name[:6]}", [(point, each) for each in TEST_SEEDS])
        scores[name] = [each[-1] for each in curves]
        low, high = interval_95(scores[name]) or (float("nan"),) * 2
        mean = statistics.fmean(scores[name])
        print(f"  {name}: {seen:.0f} when chosen, {mean:.0f} ({low:.0f} to {high:.0f}) on the test seeds", flush=True)
    chances = {name: probability_of_improvement(scores["study"], scores[name]) for name in scores if name != "study"}
    print("  the study's probability of improvement:", {name: round(each, 2) for name, each in chances.items()})
    return statistics.fmean(scores["study"]) > statistics.fmean(scores["defaults"])


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--task", choices=TASKS, action="append")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--trials", type=int, default=30)
    parser.add_argument("--out", type=Path, help="keep the runs here; the same command then continues")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["REINS_HOME"] = home
        out = arguments.out or Path(home)
        wins = [measure(task, arguments.seed, arguments.trials, out) for task in arguments.task or TASKS]
    return int(not all(wins))


if __name__ == "__main__":
    sys.exit(main())
