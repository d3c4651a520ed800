"""List the runs and logs of another machine, sending only those that have changed."""

import secrets
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from ..runs.listing import LISTED_KINDS, ListedRun, Listing
from .machines import on_machine

_listing_here = cache(Listing)
_last_sent: dict[str, tuple[str, dict[Path, ListedRun]]] = {}


def changes_here(kind: str, since: str, mark: str) -> tuple[list[ListedRun], list[Path] | None]:
    """Return the runs that have changed since the answer that was marked `since`, and all paths if those have.

    If that was not the last answer, as on a new connection, all runs count as changed.
    """
    runs = {run.path: run for run in _listing_here().list(kind)}
    last_mark, before = _last_sent.get(kind, (None, {}))
    _last_sent[kind] = mark, runs
    if last_mark != since:
        return list(runs.values()), list(runs)
    changed = [run for path, run in runs.items() if run != before.get(path)]
    return changed, None if list(runs) == list(before) else list(runs)


def add_here(paths: Sequence[Path]) -> set[Path]:
    return _listing_here().add(paths)


class RemoteListing:
    """List and add runs as a `Listing` does, but on another machine."""

    def __init__(self, machine: str) -> None:
        self._machine = machine
        self._locks = {kind: threading.Lock() for kind in LISTED_KINDS}
        self._known: dict[str, tuple[str, dict[Path, ListedRun]]] = {kind: ("", {}) for kind in LISTED_KINDS}

    def list(self, kind: str) -> list[ListedRun]:
        with self._locks[kind]:
            since, runs = self._known[kind]
            changed, paths = on_machine(self._machine, changes_here)(kind, since, mark := secrets.token_hex(4))
            runs = runs | {run.path: run for run in changed}
            self._known[kind] = mark, runs if paths is None else {path: runs[path] for path in paths}
            return list(self._known[kind][1].values())

    def add(self, paths: Sequence[Path]) -> set[Path]:
        return on_machine(self._machine, add_here)(list(paths))
