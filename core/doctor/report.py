"""Format findings as text for a terminal or a log, and as a Markdown bug report."""

import json
import re
import shlex
from contextlib import suppress

from ..config.parsers import to_text
from ..config.run_config import HYPERPARAM, Settings
from ..config.yaml_io import config_text
from ..findings.finding import Code, Finding, Severity
from ..runs.read_whole_run import RunRecord

_LOG_LINES = 60
_LONGEST_LOG = 8000
_PACKAGES = re.compile(r"stable.baselines3|sb3.contrib|gym|gymnasium|torch|numpy|pygame.*|mujoco|ale.py", re.IGNORECASE)


def as_assignments(settings: Settings) -> list[str]:
    """Return settings as `key=value`, in the form that `--set` takes."""
    return [f"{key.removeprefix(HYPERPARAM)}={to_text(value)}" for key, value in settings.items()]


def finding_text(finding: Finding, *, evidence: bool = True) -> str:
    step = f" at step {finding.step:,}" if finding.step else ""
    step = "" if step in finding.message else step
    lines = [f"{finding.severity} [{finding.code}]{step}: {finding.message}"]
    lines += [finding.detail.rstrip()] if evidence and finding.detail else []
    asks_for_action = finding.severity != Severity.INFO or finding.code in (Code.SLOW_PART, Code.USUAL_SETTINGS)
    lines += [f"  Try: {finding.advice}"] if finding.advice and asks_for_action else []
    lines += (
        [f"  Fix: {' '.join(f'--set {shlex.quote(each)}' for each in as_assignments(finding.fix))}"]
        if finding.fix
        else []
    )
    return "\n".join(lines) + "\n"


def bug_report(run: RunRecord, stack: str = "") -> str:
    """Return a Markdown report of a run's findings, stack, settings, package versions and last log lines."""
    status = run.status
    parts = [
        f"# Reins: {run.config.algorithm.title}, {status.state.value} at step {status.steps:,}",
        "## Findings",
        *(_fenced(("(cleared) " if each.cleared else "") + finding_text(each)) for each in status.findings),
        *([] if status.findings else ["None."]),
        *(["## Stack", _fenced(stack)] if stack else []),
        "## Settings",
        _fenced(config_text(run.config), "yaml"),
        "## Versions",
        _fenced(_versions(run)),
        "## End of the log",
        _fenced("\n".join(run.log.splitlines()[-_LOG_LINES:])[-_LONGEST_LOG:]),
    ]
    return "\n\n".join(parts) + "\n"


def _versions(run: RunRecord) -> str:
    with suppress(OSError, ValueError, KeyError, IndexError):
        record = json.loads(run.folder.provenance.read_bytes().splitlines()[-1])
        packages = (f"{name} {version}" for name, version in record["packages"].items() if _PACKAGES.fullmatch(name))
        python = f"Python {record['python']['version']} ({record['python']['executable']})"
        return "\n".join([f"Reins {record['reins']}", python, record["machine"]["system"], *packages])
    return "Not recorded."


def _fenced(text: str, language: str = "") -> str:
    """Put text in a Markdown code block, whose fence is longer than any run of backticks in the text."""
    fence = "`" * max([3, *(len(each) + 1 for each in re.findall(r"`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
