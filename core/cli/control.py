"""Run `reins ctl`, which reports on a run or sends it a command."""

import json
import sys
from collections.abc import Sequence
from dataclasses import asdict

from ..doctor.report import finding_text
from ..errors import BadInput, did_you_mean
from ..protocol import commands
from ..runs.create_and_find import find_run
from ..runs.liveness import read_status
from ..runs.status import Status
from ..supervisor.file_channel import bug_report_for, send_command
from .arguments import ctl_usages
from .progress import progress_line


def control_run(run: str, verb: str, words: Sequence[str]) -> int:
    """Print a run's status or report, or send it a command and print the reply. Return the exit code."""
    if verb == "report" and not words:
        print(bug_report_for(find_run(run)), end="")
        return 0
    if verb != "status" or list(words) not in ([], ["--json"]):
        command = parse_command(verb, words)
        if reply := send_command(find_run(run), command, _WaitNotice(command)):
            print(reply)
        return 0
    status = read_status(find_run(run).status)
    if words:
        print(json.dumps(asdict(status)))
        return 0
    print(progress_line(status))
    for finding in status.findings:
        if not finding.cleared:
            print(finding_text(finding, evidence=False), end="")
    return 0


class _WaitNotice:
    """Tell the user, once, why a command is not taking effect."""

    def __init__(self, command: commands.Command) -> None:
        self._is_silent = isinstance(command, commands.ForceStop | commands.DumpStacks)

    def __call__(self, status: Status) -> None:
        outside = status.place and f"The script is outside learn(), at {status.place}"
        why = status.stall.message if status.stall else outside
        if why and not self._is_silent:
            self._is_silent = True
            print(f"reins: still waiting. {why}\nTo end the run by force, use `kill`.", file=sys.stderr, flush=True)


def parse_command(verb: str, words: Sequence[str]) -> commands.Command:
    """Build the command for `reins ctl RUN VERB WORDS...`, or raise `BadInput` with help on its use."""
    kinds = commands.ctl_commands()
    if verb in kinds and (command := kinds[verb].from_words(words)):
        return command
    usages = {usage.split()[0]: usage for usage in ctl_usages()}
    if verb in usages:
        raise BadInput(f"usage: reins ctl RUN {usages[verb]}")
    raise BadInput(f"{verb} is no command.{did_you_mean(verb, usages)} There are: {', '.join(usages)}")
