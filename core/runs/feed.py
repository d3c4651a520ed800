"""A listed run's points and settings as they come, whichever program writes them."""

from contextlib import suppress
from dataclasses import dataclass

from ..config.spec import Settings
from ..errors import BadInput
from .listing import ListedRun
from .logs.reading import LogReader, LogRun, stamp_of
from .metrics import MetricReader, Points
from .record import read_config


@dataclass(frozen=True)
class Reading:
    points: dict[str, Points]
    replaces_all: bool
    settings: Settings


class Feed:
    """For one run, on one thread at a time."""

    def __init__(self, run: ListedRun) -> None:
        self._store, self._logs = MetricReader(run.folder.metrics), LogReader()
        self._log: LogRun | None = None
        self._settings: Settings = {}
        self._stamp: object = None

    def read(self, run: ListedRun) -> Reading:
        if run.log_files:
            before, self._log = self._log, next(iter(self._logs.read(run.log_files)), None)
            is_new = self._log is not before
            return Reading(
                self._log.metrics if self._log and is_new else {}, is_new, self._log.settings if self._log else {}
            )
        if (stamp := stamp_of(run.folder.config)) != self._stamp:
            with suppress(BadInput):  # its curves are worth seeing without them
                self._stamp, self._settings = stamp, read_config(run.folder).to_settings()
        return Reading(*self._store.read(), self._settings)
