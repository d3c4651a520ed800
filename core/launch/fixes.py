"""Applies a finding's fix: at once if it can, and else by going on, or starting again, with other settings."""

from collections.abc import Callable
from contextlib import suppress
from enum import Enum

from ..config.changes import BUILT_IN_KEYS, live_settings
from ..config.run_config import RunConfig, Settings
from ..errors import CommandFailed
from ..protocol.commands import ForceStop, Stop
from ..protocol.job import Job
from ..runs.folder import RunFolder
from ..runs.liveness import read_status
from ..runs.record import read_config
from ..runs.status import Status
from ..supervisor.file_channel import send_command
from .prepare import prepare_resume, prepare_run


class FixMethod(Enum):
    CHANGE = "Apply"
    RESUME = "Resume with this"
    RESTART = "Start again with this"


def fix_method(fix: Settings, config: RunConfig, status: Status) -> FixMethod | None:
    if not status.state.is_over and fix.keys() <= live_settings(config).keys():
        return FixMethod.CHANGE
    if config.script:
        return (
            FixMethod.RESUME if status.steps and all(key.startswith(("simulator.", "watch.")) for key in fix) else None
        )
    can_go_on = 0 < status.steps < config.steps and fix.keys().isdisjoint(BUILT_IN_KEYS)
    return FixMethod.RESUME if can_go_on else FixMethod.RESTART


def prepare_fix(folder: RunFolder, fix: Settings, cancelled: Callable[[], bool] = lambda: False) -> Job:
    """Ends the run first, if it is alive. Starting again leaves it as it is, and makes a new one."""
    status = read_status(folder.status)
    is_stuck = status.has_own_process and status.stall
    with suppress(CommandFailed):
        send_command(folder, ForceStop() if is_stuck else Stop(), cancelled=cancelled)
    config = read_config(folder)
    if fix_method(fix, config, read_status(folder.status)) is FixMethod.RESUME:
        return prepare_resume(folder, None, fix)
    return prepare_run(config.to_settings() | fix)
