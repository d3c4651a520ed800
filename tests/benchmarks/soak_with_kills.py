"""SIGKILLs runs at random moments, and checks that each opens, resumes exactly and has kept its metrics.

Usage: .venv/bin/python tests/benchmarks/soak_with_kills.py [--kills N] [--seed N] [--jobs N]
"""

import argparse
import os
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "support"))

from soak import ALGORITHMS, survive

KILLS_PER_RUN = 20
MOST_SECONDS_LOST = 1

parser = argparse.ArgumentParser()
parser.add_argument("--kills", type=int, default=200)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--jobs", type=int, default=2)
arguments = parser.parse_args()

with tempfile.TemporaryDirectory() as home, ThreadPoolExecutor(arguments.jobs) as pool:
    os.environ["REINS_HOME"] = home

    def one_run(number):
        algo = list(ALGORITHMS)[number % len(ALGORITHMS)]
        folder = Path(tempfile.mkdtemp(dir=home))
        kills = list(survive(folder, algo, min(KILLS_PER_RUN, arguments.kills), arguments.seed + number))
        print(f"{algo}: {len(kills)} kills, and the same weights as a run that was left alone", flush=True)
        return kills

    runs = pool.map(one_run, range(-(-arguments.kills // KILLS_PER_RUN)))
    moments, victims, losses = zip(*(kill for run in runs for kill in run), strict=True)

print(f"{len(losses)} kills. When: {dict(Counter(moments))}. Of: {dict(Counter(victims))}.")
print(f"Most metrics lost: {max(losses):.2f} s")
sys.exit(int(max(losses) > MOST_SECONDS_LOST))
