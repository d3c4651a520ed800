"""Pause training while the run folder cannot be written."""

from collections.abc import Callable
from contextlib import suppress

from ...errors import is_full_disk, is_passing
from ...findings import catalogue
from ...protocol.link import Link
from ...runs.status import Phase
from ..pending_commands import IDLE_WAIT, Requests


def write_or_pause(write: Callable[[], None], requests: Requests, link: Link, *, always: bool = False) -> bool:
    """Call `write`, and on an `OSError` pause the run and try again when the user resumes it.

    Ending the run instead would lose the model that cannot be saved. An error that passes by itself is raised, so that
    nobody comes back to a run that waits for nothing, unless `always` is set. Return False if the run was stopped with
    nothing written.
    """
    steps = link.progress.steps
    while True:
        try:
            write()
            return True
        except OSError as error:
            nothing_to_lose = not steps and not is_full_disk(error)
            if nothing_to_lose or requests.stop_deadline or (is_passing(error) and not always):
                raise
            link.emit(catalogue.disk(steps, error), urgent=True)
        requests.pause()
        with link.progress.in_phase(Phase.PAUSED):
            while requests.paused and not requests.stop_deadline:
                requests.wait(IDLE_WAIT)
        if requests.stop_deadline:
            with suppress(OSError):  # the run must still go on to save `final/`
                write()
                return True
            return False
