"""`reins ctl`."""

import json
import sys
from collections.abc import Sequence
from dataclasses import asdict

from ..config.run_config import read_assignment
from ..doctor.report import finding_text
from ..errors import BadInput, did_you_mean
from ..protocol import commands
from ..runs.liveness import read_status
from ..runs.registry import find_run
from ..runs.status import Pace, Status
from ..supervisor.file_channel import report_on, send_command
from .progress import progress_line

_PLAIN: dict[str, commands.Command] = {
    "pause": commands.Pause(),
    "resume": commands.Resume(),
    "step": commands.SingleStep(),
    "checkpoint": commands.SaveCheckpoint(),
    "evaluate": commands.Evaluate(),
    "stop": commands.Stop(),
    "kill": commands.ForceStop(),
    "stack": commands.DumpStacks(),
    "takeover": commands.TakeOver(by_keys=False),
    "handback": commands.HandBack(),
}
_USAGE = {
    "pace": "pace max|real|slow",
    "set": "set KEY=VALUE...",
    "act": "act JSON",
    "status": "status [--json]",
    "kill": "kill [--yes]",
    "report": "report",
}


def control_run(run: str, verb: str, words: Sequence[str]) -> int:
    if verb == "report" and not words:
        print(report_on(find_run(run)), end="")
        return 0
    if verb != "status" or list(words) not in ([], ["--json"]):
        command = parse_command(verb, words)
        if answer := send_command(find_run(run), command, _WaitNotice(command)):
            print(answer)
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
    """Says once why a command is not taking effect."""

    def __init__(self, command: commands.Command) -> None:
        self._is_silent = isinstance(command, commands.ForceStop | commands.DumpStacks)

    def __call__(self, status: Status) -> None:
        outside = status.place and f"The script is outside learn(), at {status.place}"
        why = status.stall.message if status.stall else outside
        if why and not self._is_silent:
            self._is_silent = True
            print(f"reins: still waiting. {why}\nTo end the run by force, use `kill`.", file=sys.stderr, flush=True)


def parse_command(verb: str, words: Sequence[str]) -> commands.Command:
    match verb, words:
        case _, [] if verb in _PLAIN:
            return _PLAIN[verb]
        case "kill", ["--yes"]:
            return commands.ForceStop(confirmed=True)
        case "pace", [pace] if pace in [each.value for each in Pace]:
            return commands.SetPace(Pace(pace))
        case "set", [_, *_]:
            return commands.ChangeSettings(
                {key: value for word in words for key, value in read_assignment(word).items()}
            )
        case "act", [text]:
            try:
                return commands.Act(json.loads(text))
            except ValueError:
                raise BadInput(f"an action is JSON, such as 1 or [0.5, -1], not {text}") from None
    if verb in _USAGE or verb in _PLAIN:
        raise BadInput(f"usage: reins ctl RUN {_USAGE.get(verb, verb)}")
    raise BadInput(
        f"{verb} is no command.{did_you_mean(verb, [*_USAGE, *_PLAIN])} There are: {', '.join(_USAGE | _PLAIN)}"
    )
