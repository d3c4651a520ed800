"""`reins export`."""

import sys
from collections.abc import Sequence
from pathlib import Path

from ..errors import BadInput
from ..runs.export import Export
from ..runs.library import find_run


def export_runs(runs: Sequence[str], destination: str) -> int:
    export = Export([find_run(run) for run in runs])
    if destination == "-":
        export.write(sys.stdout)
        sys.stdout.flush()
        return 0
    try:
        with Path(destination).expanduser().open("w", encoding="utf-8", errors="replace", newline="") as file:
            export.write(file)
    except OSError as error:
        raise BadInput(f"cannot write {destination}: {error.strerror}") from None
    return 0
