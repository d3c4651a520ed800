"""`reins export`."""

import sys
from collections.abc import Sequence
from pathlib import Path

from ..display import counted
from ..errors import BadInput
from ..runs.demonstrations import export_episodes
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


def export_own_episodes(runs: Sequence[str], destination: Path) -> int:
    if len(runs) != 1:
        raise BadInput("--episodes takes one run")
    print(
        f"{counted(export_episodes(find_run(runs[0]), destination.expanduser()), 'episode')} written to {destination}"
    )
    return 0
