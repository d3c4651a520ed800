"""Apply a finding's fix: to the live run if possible, and otherwise by resuming or restarting with new settings."""

from collections.abc import Callable
from contextlib import suppress
from enum import Enum

from ..config.changeable_settings import MODEL_KEYS, live_settings
from ..config.run_config import RunConfig, Settings
from ..errors import CommandFailed
from ..protocol.commands import ForceStop, Stop
from ..protocol.job import Job
from ..runs.folder import RunFolder
from ..runs.liveness import read_status
from ..runs.read_whole_run import read_config
from ..runs.status import Status
from ..supervisor.file_channel import send_command
from .prepare_job import prepare_resume, prepare_run


class FixMethod(Enum):
    """A fix method is a way to apply a fix. Its value is the text that the user sees."""

    CHANGE = "Apply"
    RESUME = "Resume with this"
    RESTART = "Start again with this"


def fix_method(fix: Settings, config: RunConfig, status: Status) -> FixMethod | None:
    """Return how a fix can be applied to this run, or None if it cannot be."""
    if not status.state.is_over and fix.keys() <= live_settings(config).keys():
        return FixMethod.CHANGE
    if config.script:
        return (
            FixMethod.RESUME if status.steps and all(key.startswith(("simulator.", "watch.")) for key in fix) else None
        )
    can_resume = 0 < status.steps < config.steps and fix.keys().isdisjoint(MODEL_KEYS)
    return FixMethod.RESUME if can_resume else FixMethod.RESTART


def prepare_fix(folder: RunFolder, fix: Settings, cancelled: Callable[[], bool] = lambda: False) -> Job:
    """Stop the run if it is alive, and return the job that resumes or restarts it with the fix.

    A restart creates a new run and leaves the old one as it is.
    """
    status = read_status(folder.status)
    is_stuck = status.has_own_process and status.stall
    with suppress(CommandFailed):
        send_command(folder, ForceStop() if is_stuck else Stop(), cancelled=cancelled)
    config = read_config(folder)
    if fix_method(fix, config, read_status(folder.status)) is FixMethod.RESUME:
        return prepare_resume(folder, None, fix)
    return prepare_run(config.to_settings() | fix)
