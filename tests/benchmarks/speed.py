"""Every speed target beside its baseline, taking turns in one run. Prints a table of medians and ranges.

Usage: .venv/bin/python tests/benchmarks/speed.py [--rounds N] [--minutes N] [--whole] [ROW...]
"""

import argparse
import os
import statistics
import sys
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "support"))

from desktop import virtual_display
from speed_rows import ROWS


def spread(values):
    low = min(values)
    middle = statistics.median(values)
    high = max(values)
    digits = 0 if abs(middle) >= 100 else 1 if abs(middle) >= 10 else 2
    return f"{middle:,.{digits}f}" + (f" ({low:,.{digits}f} to {high:,.{digits}f})" if values[1:] else "")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)}; by default all")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--minutes", type=float, default=30, help="of the memory row, which has one round")
    parser.add_argument("--whole", action="store_true", help="train in one go each, not in turns of a second")
    arguments = parser.parse_args()
    rows = ROWS | {name: partial(ROWS[name], whole=arguments.whole) for name in ("training", "off_policy")}
    print("| what | median (range) |\n|---|---|")
    with virtual_display() as display:
        os.environ.update(display)
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed program is compiled
        for name in arguments.rows or ROWS:
            results = defaultdict(list)
            for turn in range(1 if name == "memory" else arguments.rounds):
                with tempfile.TemporaryDirectory() as folder:
                    os.environ["REINS_HOME"] = f"{folder}/home"
                    for what, value in rows[name](Path(folder), arguments.minutes if name == "memory" else turn):
                        results[what].append(value)
            for what, values in results.items():
                print(f"| {what} | {spread(values)} |", flush=True)


if __name__ == "__main__":
    main()
