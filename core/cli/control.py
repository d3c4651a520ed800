"""Run `reins ctl`, which reports on a run or a batch, or sends it a command."""

import json
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from pathlib import Path

from ..batches.capacity import is_under_way
from ..doctor.report import finding_text
from ..errors import BadInput, CommandFailed, did_you_mean
from ..protocol import commands
from ..remote.machines import on_machine
from ..runs.create_and_find import find_run, is_batch
from ..runs.listing import ListedRun, is_study, read_listed_run
from ..runs.liveness import read_status
from ..runs.status import State, Status
from ..studies.lock import stop_study
from ..supervisor.file_channel import bug_report_for, send_command, stop_runs
from ..util.formatting import counted
from ..util.remote_paths import machine_of
from .arguments import ctl_usages
from .list_runs import listing_text, runs_at
from .locate import locate_run_or_batch
from .progress import progress_line

_FOR_ONE_RUN = commands.TakeOver | commands.Act | commands.HandBack | commands.StartController | commands.DumpStacks
_MOST_COMMANDS_AT_ONCE = 64

Say = Callable[[str], object]


def control_run(run: str, verb: str, words: Sequence[str]) -> int:
    """Print the status or the report of a run or a batch, or send it a command and print the reply."""
    if (verb, *words) not in (("report",), ("status",), ("status", "--json")):
        parse_command(verb, words)  # a typing error is reported before anything is looked for
    path = locate_run_or_batch(run)
    if verb == "status" and on_machine(machine_of(path), is_batch)(path):
        print(listing_text(runs_at(path), as_json=bool(words)))
    else:
        say = partial(print, flush=True)
        on_machine(machine_of(path), control)(path, verb, list(words), say, partial(say, file=sys.stderr))
    return 0


def control(
    path: Path, verb: str, words: list[str], say: Say, warn: Say, cancelled: Callable[[], bool] = lambda: False
) -> None:
    """Carry out `reins ctl` on the machine that has the run or the batch."""
    if is_batch(path):
        _control_batch(path, verb, None if verb == "report" else parse_command(verb, words), say, cancelled)
        return
    folder = find_run(str(path))
    if verb == "report":
        say(bug_report_for(folder, cancelled).removesuffix("\n"))
    elif verb != "status":
        command = parse_command(verb, words)
        if reply := send_command(folder, command, _WaitNotice(command, warn), cancelled):
            say(reply)
    elif words:
        say(json.dumps(asdict(read_status(folder.status))))
    else:
        status = read_status(folder.status)
        findings = "".join(finding_text(each, evidence=False) for each in status.findings if not each.cleared)
        say(f"{progress_line(status)}\n{findings}".removesuffix("\n"))


def _control_batch(
    batch: Path, verb: str, command: commands.Command | None, say: Say, cancelled: Callable[[], bool]
) -> None:
    """Send a command to every run of a batch that has started and not ended. Stopping also ends those that wait."""
    if command is None or isinstance(command, _FOR_ONE_RUN):
        raise BadInput(f"`{verb}` is for one run, and {batch.name} is a batch. `status` lists its runs")
    live = [run for run in runs_at(batch) if not (run.log_files or run.status.state.is_over)]
    queued = [run for run in live if run.status.state is State.QUEUED]
    started = [run for run in live if run not in queued]
    if isinstance(command, commands.Stop):
        _stop(batch, live, cancelled)
        say(f"Stopped {counted(len(live), 'run')}")
    elif isinstance(command, commands.ForceStop):
        with ThreadPoolExecutor(1) as pool:  # beside the kills, since it waits for runs that only those can end
            stopping = pool.submit(_stop, batch, queued, cancelled)
            _send_to_all(started, command, say, cancelled)
            stopping.result()
    elif started:
        _send_to_all(started, command, say, cancelled)
        while isinstance(command, commands.Pause) and (late := [each for each in queued if _has_started(each)]):
            _send_to_all(late, command, say, cancelled)  # they took the cores of those that paused first
            queued = [each for each in queued if each not in late]
        if queued:
            on_slurm = ", and Slurm may start them" * any(each.status.job for each in queued)
            say(f"Left as they are, since they wait in a queue{on_slurm}: {counted(len(queued), 'run')}")
    else:
        raise CommandFailed(f"no run of {batch.name} is training")


def _has_started(run: ListedRun) -> bool:
    return is_under_way(read_listed_run(run.folder))


def _stop(batch: Path, runs: Sequence[ListedRun], cancelled: Callable[[], bool]) -> None:
    if is_study(batch):
        stop_study(batch, cancelled)
    else:
        stop_runs([run.folder for run in runs], cancelled)


def _send_to_all(runs: Sequence[ListedRun], command: commands.Command, say: Say, cancelled: Callable[[], bool]) -> None:
    """Send a command to the runs side by side. Raise the refusals, except those of runs that have ended meanwhile."""
    with ThreadPoolExecutor(_MOST_COMMANDS_AT_ONCE) as pool:
        replies = [pool.submit(send_command, run.folder, command, cancelled=cancelled) for run in runs]
    refusals = {}
    for run, reply in zip(runs, replies, strict=True):
        try:
            say(f"{run.name}: {reply.result() or 'done'}")
        except (BadInput, CommandFailed) as refusal:
            if read_status(run.folder.status).state.is_over:
                say(f"{run.name}: has ended")
            else:
                refusals[f"{run.name}: {refusal}"] = isinstance(refusal, BadInput)
    if refusals:
        raise (BadInput if all(refusals.values()) else CommandFailed)("\n".join(refusals))


class _WaitNotice:
    """Tell the user, once, why a command is not taking effect."""

    def __init__(self, command: commands.Command, warn: Say) -> None:
        self._is_silent = isinstance(command, commands.ForceStop | commands.DumpStacks)
        self._warn = warn

    def __call__(self, status: Status) -> None:
        outside = status.place and f"The script is outside learn(), at {status.place}"
        why = status.stall.message if status.stall else outside
        if why and not self._is_silent:
            self._is_silent = True
            self._warn(f"reins: still waiting. {why}\nTo end the run by force, use `kill`.")


def parse_command(verb: str, words: Sequence[str]) -> commands.Command:
    """Build the command for `reins ctl RUN VERB WORDS...`, or raise `BadInput` with help on its use."""
    kinds = commands.ctl_commands()
    if verb in kinds and (command := kinds[verb].from_words(words)):
        return command
    usages = {usage.split()[0]: usage for usage in ctl_usages()}
    if verb in usages:
        raise BadInput(f"usage: reins ctl RUN {usages[verb]}")
    raise BadInput(f"{verb} is no command.{did_you_mean(verb, usages)} There are: {', '.join(usages)}")
