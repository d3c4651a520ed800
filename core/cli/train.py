"""`reins train` without a window."""

import signal
import sys
from types import FrameType

from ..display import format_value
from ..hosts.launch import PreparedRun, host_run
from ..runs.status import State
from ..training.commands import Stop
from ..training.link import Link, Output
from .progress import ProgressBar

STOP_SIGNALS = tuple(getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name))


def train_in_terminal(run: PreparedRun) -> int:
    link = Link()

    def stop(number: int, _frame: FrameType | None) -> None:
        link.send(Stop())
        link.emit(Output("Stopping and saving. Press Ctrl-C again to quit without saving.\n"))
        if number == signal.SIGINT:
            signal.signal(number, signal.SIG_DFL)

    # A signal that is being ignored, as under nohup, stays ignored.
    before = {each: signal.signal(each, stop) for each in STOP_SIGNALS if signal.getsignal(each) != signal.SIG_IGN}
    print(f"Run folder: {run.folder.path}", flush=True)
    try:
        status = host_run(run, link, ProgressBar(sys.stdout, sys.stderr))
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if status.state is State.FAILED:
        cause = next(finding.message for finding in status.findings if finding.severity == "error")
        print(f"reins: the run failed at step {status.steps:,}: {cause}", file=sys.stderr)
        return 1
    best = "" if status.best_eval is None else f" Best evaluation: {format_value(status.best_eval)}."
    print(f"{status.state.value.capitalize()} at step {status.steps:,}.{best} Saved in {run.folder.path}")
    return 0
