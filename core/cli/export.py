"""Run `reins export`, which writes runs as CSV or as a report, or the user's demonstrations as `.npz`."""

import sys
from collections.abc import Sequence
from pathlib import Path

from ..analysis.export import metric_rows, refuse_to_overwrite, save_rows, write_rows
from ..errors import BadInput
from ..remote.files import export_episodes
from ..remote.points import read_all
from ..report.write import write_report
from ..runs.listing import ListedRun, listed_logs, read_listed_run, search_or_raise
from ..runs.logs.reader import LogReader
from ..runs.metrics import Points, read_metrics
from ..runs.status import State
from ..util.formatting import counted
from ..util.remote_paths import machine_of
from .list_runs import runs_at
from .locate import locate_path, locate_run

_RunsAndNotes = tuple[list[tuple[ListedRun, dict[str, Points]]], list[str]]


def export_runs(paths: Sequence[str], destination: str) -> int:
    """Write every point of the runs and logs at `paths` as CSV. A `destination` of `-` is standard output.

    Everything is read first, so that a damaged run is found before the output file is touched.
    """
    roots = list(map(locate_path, paths))
    runs = [run for root in roots for run in _read(root)]
    if destination == "-":
        write_rows(sys.stdout, metric_rows(runs))
        sys.stdout.flush()
    else:
        refuse_to_overwrite(target := Path(destination).expanduser(), roots)
        save_rows(target, metric_rows(runs))
    return 0


def export_report(paths: Sequence[str], checkpoint_name: str | None, destination: Path) -> int:
    """Write one HTML file on the runs and logs at `paths`."""
    roots = list(map(locate_path, paths))
    if not (runs := [run for root in roots for run, _ in _read(root, with_points=False)]):
        raise BadInput("there is nothing to report on yet")
    study = runs[0].study if [runs[0].study] == roots else None
    clip = write_report(runs, destination.expanduser(), checkpoint_name=checkpoint_name, study=study)
    if clip.caption and not clip.video:
        print(f"reins: warning: {clip.caption}", file=sys.stderr)
    print(f"The report on {counted(len(runs), 'run')} is in {destination}")
    return 0


def _read(root: Path, *, with_points: bool = True) -> list[tuple[ListedRun, dict[str, Points]]]:
    runs, notes = (_read_remotely if machine_of(root) else _read_here)(root, with_points)
    if notes and not runs:
        raise BadInput("\n".join(notes))
    for note in notes or ([] if runs else [f"the logs in {root} hold no points yet."]):
        print(f"reins: warning: {note}", file=sys.stderr)
    return runs


def _read_here(root: Path, with_points: bool) -> _RunsAndNotes:
    found = search_or_raise(root)
    runs = [(read_listed_run(folder), read_metrics(folder.metrics) if with_points else {}) for folder in found.runs]
    notes: list[str] = []
    for files in found.logs.values():
        logs = LogReader().read(files)
        runs += [(run, log.metrics) for run, log in zip(listed_logs(root, logs), logs, strict=True) if log.metrics]
        notes += dict.fromkeys(note for log in logs for note in log.notes)
    return runs, notes


def _read_remotely(root: Path, with_points: bool) -> _RunsAndNotes:
    found = runs_at(root)
    notes = [each.message for run in found if run.log_files for each in run.status.findings]
    usable = (run for run in found if not (run.log_files and run.status.state is State.FAILED))
    return [(run, read_all(run).points if with_points else {}) for run in usable], list(dict.fromkeys(notes))


def export_demonstrations(runs: Sequence[str], destination: Path) -> int:
    """Write the episodes that the user drove in one run to an `.npz` file."""
    if len(runs) != 1:
        raise BadInput("--episodes takes one run")
    print(
        f"{counted(export_episodes(locate_run(runs[0]), destination.expanduser()), 'episode')} written to {destination}"
    )
    return 0
