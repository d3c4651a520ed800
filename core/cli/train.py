"""`reins train` without a window."""

import sys

from ..display import format_value
from ..hosts.launch import PreparedRun, host_run
from ..hosts.signals import on_stop_signals
from ..runs.status import State
from ..training.commands import Stop
from ..training.link import Link, Output
from .progress import ProgressBar


def train_in_terminal(run: PreparedRun) -> int:
    link = Link()

    def stop() -> None:
        link.send(Stop())
        link.emit(Output("Stopping and saving. Press Ctrl-C again to quit without saving.\n"))

    with on_stop_signals(stop):
        print(f"Run folder: {run.folder.path}", flush=True)
        status = host_run(run, link, ProgressBar(sys.stdout, sys.stderr))
    if status.state is State.FAILED:
        cause = next(finding.message for finding in status.findings if finding.severity == "error")
        print(f"reins: the run failed at step {status.steps:,}: {cause}", file=sys.stderr)
        return 1
    best = "" if status.best_eval is None else f" Best evaluation: {format_value(status.best_eval)}."
    print(f"{status.state.value.capitalize()} at step {status.steps:,}.{best} Saved in {run.folder.path}")
    return 0
