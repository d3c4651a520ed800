"""Compare Reins with plain Python on many generated programs.

Usage: .venv/bin/python tests/benchmarks/against_plain_python.py [SEEDS], where SEEDS is such as 0-299 or 4,17.
"""

import os
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))

from differential import check_program
from random_programs import program_of

from sb3_reins.core.batches.parse_seeds_and_grid import read_seeds


def outcome_of(seed):
    with tempfile.TemporaryDirectory() as folder:
        try:
            outcome = check_program(seed, Path(folder))
            print(f"{seed}: {outcome}", flush=True)
        except Exception as error:
            outcome = "FAILED"
            print(f"{seed}: FAILED ({program_of(seed).description})\n{type(error).__name__}: {error}\n", flush=True)
    return outcome


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, ThreadPoolExecutor(os.cpu_count()) as pool:
        os.environ |= {"REINS_HOME": home, "OMP_NUM_THREADS": "1"}
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each process would compile Reins anew
        os.environ.pop("DBUS_SESSION_BUS_ADDRESS", None)  # or each run would notify the desktop
        outcomes = Counter(pool.map(outcome_of, read_seeds(sys.argv[1] if sys.argv[1:] else "0-299")))
    print(dict(outcomes))
    sys.exit("FAILED" in outcomes)
