"""Trains runs with a known fault and healthy ones, and prints how many causes the doctor names, and its false alarms.

Usage: .venv/bin/python tests/benchmarks/doctor.py [--seeds N] [--zoo FOLDER] [--out FOLDER] [--only TEXT]
`--zoo` is RL Baselines3 Zoo's `hyperparams` folder, whose entries get the first seed only.
With `--out`, runs that have finished there are not trained again.
A cause is named if it is the first warning. Any warning on a healthy run is a false alarm, even one that was cleared.
Exits with 1 if there is a miss or a false alarm.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

sys.path.extend(str(Path(__file__).resolve().parent.parent / each) for each in ("cases", "support"))

import mistakes
import not_learning
from terminal import REINS

from sb3_reins.core.config.parsers import to_text
from sb3_reins.core.config.presets import presets
from sb3_reins.core.runs.status import State, load_status
from sb3_reins.core.util.cores import usable_cores

ZOO_ENTRIES = {
    "ppo": "CartPole-v1",
    "a2c": "CartPole-v1",
    "dqn": "CartPole-v1",
    "trpo": "Pendulum-v1",
    "sac": "Pendulum-v1",
}


class Trial(NamedTuple):
    row: str
    name: str
    expected: str | None
    words: list[str]


def trials(seed, zoo):
    train = ["train", f"--seed={seed}"]
    for name, (code, settings, cure) in not_learning.CASES.items():
        settings = settings | {"env": f"{not_learning.__file__}:{settings['env']}", "eval.every": 4000}
        for expected, each in ((code, settings), (None, settings | cure)):
            words = [f"--set={key}={to_text(value)}" for key, value in each.items()]
            yield Trial(f"`{code}`", name, expected, train + words)
    for name, code in mistakes.CASES.items():
        for expected, twin in ((code, []), (None, ["healthy"])):
            yield Trial(f"`{code}`", name, expected, ["run", mistakes.__file__, name, str(seed), *twin])
    for preset in presets():
        yield Trial("presets", preset.name, None, [*train, f"--preset={preset.name}"])
    for algorithm, env in ZOO_ENTRIES.items() if zoo else ():
        yield Trial("RL Zoo", algorithm, None, [*train, str(zoo.resolve() / f"{algorithm}.yml"), f"--env={env}"])


def warnings_of(trial, seed, out):
    place = out / f"{trial.name}_{'faulty' if trial.expected else 'healthy'}_{seed}".replace(" ", "_")
    status = place / "run" / "status.json"
    if not (status.exists() and load_status(status).state is State.FINISHED):
        shutil.rmtree(place, ignore_errors=True)
        place.mkdir(parents=True)
        command = [*REINS, trial.words[0], "--out=run", *trial.words[1:]]
        subprocess.run(command, cwd=place, check=True, capture_output=True)
    found = [each for each in load_status(status).findings if each.severity != "info"]
    if (found[0].code if found else None) != trial.expected:
        print(f"{place.name}: {[(each.code, each.step, each.message) for each in found]}", file=sys.stderr, flush=True)
    return found


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--zoo", type=Path)
    parser.add_argument("--out", type=Path)
    parser.add_argument("--only", default="", help="only the rows whose name has this text")
    parser.add_argument("--parallel", type=int, default=usable_cores())
    arguments = parser.parse_args()
    planned = [
        (each, seed) for seed in range(arguments.seeds) for each in trials(seed, None if seed else arguments.zoo)
    ]
    planned = [(each, seed) for each, seed in planned if arguments.only in each.row]
    with tempfile.TemporaryDirectory() as home, ThreadPoolExecutor(arguments.parallel) as pool:
        os.environ["REINS_HOME"] = home
        results = list(pool.map(lambda each: warnings_of(*each, arguments.out or Path(home, "trials")), planned))
    rows = {each.row: Counter() for each, _ in planned} | {"all": Counter()}
    for (trial, _), found in zip(planned, results, strict=True):
        for counts in (rows[trial.row], rows["all"]):
            if trial.expected:
                counts.update(faulty=1, named=bool(found) and found[0].code == trial.expected)
            else:
                counts.update(healthy=1, alarms=bool(found))
    print("| runs | cause named first | false alarms |\n|---|---|---|")
    for name, counts in rows.items():
        named = f"{counts['named']:d} of {counts['faulty']}" if counts["faulty"] else "–"
        print(f"| {name} | {named} | {counts['alarms']:d} of {counts['healthy']} |")
    return int(rows["all"]["alarms"] or rows["all"]["named"] < rows["all"]["faulty"])


if __name__ == "__main__":
    sys.exit(main())
