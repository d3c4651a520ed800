"""Run `reins list`, which prints runs, batches and studies."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..findings.finding import Code
from ..remote.machines import on_machine
from ..runs.listing import ListedRun, runs_below
from ..runs.logs.reader import natural_order
from ..runs.status import State
from ..util.formatting import MISSING, counted, format_value
from ..util.remote_paths import machine_of, plain_path
from .locate import locate_path
from .terminal import table_lines

_HEADINGS = ("Name", "State", "Progress", "Best score", "Findings")


def list_runs(paths: Sequence[str], *, as_json: bool) -> int:
    """Print the runs and logs at or below `paths`, or without any, all that the window would list on this machine."""
    found = [run for path in paths for run in runs_at(locate_path(path))] if paths else runs_below(None)
    print(listing_text(list({run.path: run for run in found}.values()), as_json=as_json))
    return 0


def runs_at(path: Path) -> list[ListedRun]:
    """Return the runs and logs at or below a path on any machine. `HOST:` alone stands for all listed there."""
    return on_machine(machine_of(path), runs_below)(path if plain_path(path) else None)


def listing_text(runs: Sequence[ListedRun], *, as_json: bool) -> str:
    """Return a table with a heading above the runs of each batch, or JSON with an entry for each run."""
    if as_json:
        return json.dumps(list(map(_entry, runs)))
    rows = [["".join(filter(str.isprintable, cell)) for cell in row] for row in _rows(runs)]
    return "\n".join(table_lines([_HEADINGS, *rows])).strip("\n") if rows else "There are no runs."


def _entry(run: ListedRun) -> dict[str, Any]:
    status = run.status
    return {
        "name": run.name,
        "path": str(run.path),
        "state": status.state.value,
        "steps": status.steps,
        "best_eval": _best_of([run]),
        "total_steps": status.total_steps,
        "findings": _codes(run),
        "batch": run.batch and str(run.batch),
        "study": run.study and str(run.study),
    }


def _rows(runs: Sequence[ListedRun]) -> Iterator[Sequence[str]]:
    together: dict[Path, list[ListedRun]] = {}
    for run in runs:
        together.setdefault(run.batch or run.path, []).append(run)
    for path, members in together.items():
        if members[0].batch:
            yield _batch_row(path, members)
            yield from (_run_row(f"  {run.name}", run) for run in sorted(members, key=lambda e: natural_order(e.name)))
        else:
            yield _run_row(_with_machine(path, members[0].name), members[0])


def _batch_row(folder: Path, runs: Sequence[ListedRun]) -> Sequence[str]:
    states = Counter(run.status.state for run in runs)
    kind = "study" if runs[0].study else "batch"
    live = ", ".join(f"{count:,} {state.value}" for state, count in states.items() if not state.is_over)
    ended = sum(count for state, count in states.items() if state.is_over)
    failed = f", {states[State.FAILED]:,} failed" * bool(states[State.FAILED])
    progress = f"{ended:,} of {counted(len(runs), 'run')} ended{failed}"
    codes = ", ".join(dict.fromkeys(code for run in runs for code in _codes(run)))
    return (
        _with_machine(folder, folder.name),
        f"{kind}: {live or 'ended'}",
        progress,
        format_value(_best_of(runs)),
        codes,
    )


def _run_row(name: str, run: ListedRun) -> Sequence[str]:
    status = run.status
    state = "out of date" if status.stale else "stuck" if status.stall else status.state.value
    share = None if run.log_files else status.share_done
    progress = counted(status.steps, "step") + ("" if share is None else f", {share:.0%}")
    best = MISSING if status.best_eval is None else status.best_result
    return name, f"log: {state}" if run.log_files else state, progress, best, ", ".join(_codes(run))


def _with_machine(path: Path, name: str) -> str:
    return f"{machine_of(path)}:{name}" if machine_of(path) else name


def _best_of(runs: Sequence[ListedRun]) -> float | None:
    scores = (run.status.best_eval for run in runs)
    return max((each for each in scores if each is not None and math.isfinite(each)), default=None)


def _codes(run: ListedRun) -> list[str]:
    return list(
        dict.fromkeys(
            each.code.value if isinstance(each.code, Code) else each.code
            for each in run.status.findings
            if each.needs_attention
        )
    )
