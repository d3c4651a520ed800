"""Run `reins export`, which writes runs as CSV or as a report, or the user's demonstrations as `.npz`."""

import sys
from collections.abc import Sequence
from pathlib import Path

from ..analysis.export import metric_rows, refuse_to_overwrite, save_rows, write_rows
from ..errors import BadInput
from ..report.write import write_report
from ..runs.create_and_find import find_path, find_run
from ..runs.demonstrations import export_episodes
from ..runs.listing import ListedRun, is_study, listed_logs, read_listed_run, search_or_raise
from ..runs.logs.reader import LogReader
from ..runs.metrics import Points, read_metrics
from ..util.formatting import counted


def export_runs(paths: Sequence[str], destination: str) -> int:
    """Write every point of the runs and logs at `paths` as CSV. A `destination` of `-` is standard output.

    Everything is read first, so that a damaged run is found before the output file is touched.
    """
    runs = [run for path in paths for run in _read(path)]
    if destination == "-":
        write_rows(sys.stdout, metric_rows(runs))
        sys.stdout.flush()
    else:
        refuse_to_overwrite(target := Path(destination).expanduser(), map(find_path, paths))
        save_rows(target, metric_rows(runs))
    return 0


def export_report(paths: Sequence[str], checkpoint_name: str | None, destination: Path) -> int:
    """Write one HTML file on the runs and logs at `paths`."""
    if not (runs := [run for path in paths for run, _ in _read(path, with_points=False)]):
        raise BadInput("there is nothing to report on yet")
    study = folder if len(paths) == 1 and is_study(folder := find_path(paths[0])) else None
    clip = write_report(runs, destination.expanduser(), checkpoint_name=checkpoint_name, study=study)
    if clip.caption and not clip.video:
        print(f"reins: warning: {clip.caption}", file=sys.stderr)
    print(f"The report on {counted(len(runs), 'run')} is in {destination}")
    return 0


def _read(path_or_name: str, *, with_points: bool = True) -> list[tuple[ListedRun, dict[str, Points]]]:
    root = find_path(path_or_name)
    found = search_or_raise(root)
    runs = [(read_listed_run(folder), read_metrics(folder.metrics) if with_points else {}) for folder in found.runs]
    notes: list[str] = []
    for files in found.logs.values():
        logs = LogReader().read(files)
        runs += [(run, log.metrics) for run, log in zip(listed_logs(root, logs), logs, strict=True) if log.metrics]
        notes += dict.fromkeys(note for log in logs for note in log.notes)
    if notes and not runs:
        raise BadInput("\n".join(notes))
    for note in notes or ([] if runs else [f"the logs in {root} hold no points yet."]):
        print(f"reins: warning: {note}", file=sys.stderr)
    return runs


def export_demonstrations(runs: Sequence[str], destination: Path) -> int:
    """Write the episodes that the user drove in one run to an `.npz` file."""
    if len(runs) != 1:
        raise BadInput("--episodes takes one run")
    print(
        f"{counted(export_episodes(find_run(runs[0]), destination.expanduser()), 'episode')} written to {destination}"
    )
    return 0
