"""Filter and sort the rows of the list of runs, and gather each batch under one."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from PySide6.QtCore import (
    QAbstractListModel,
    QModelIndex,
    QObject,
    QPersistentModelIndex,
    Qt,
)

from ...core.batches.titles import batch_title, member_titles
from ...core.findings.finding import Finding
from ...core.runs import metrics
from ...core.runs.listing import ListedRun
from ...core.runs.logs.reader import natural_order
from ...core.runs.status import State
from ...core.util.formatting import counted, format_size, format_value
from ...core.util.remote_paths import path_on
from ..models.compared_runs import Comparison
from ..models.connections import Connections
from ..widgets import tooltip

Index = QModelIndex | QPersistentModelIndex

_STATE_ORDER = (State.RUNNING, State.PAUSED, State.STARTING, State.QUEUED, State.FAILED, State.STOPPED, State.FINISHED)
ORDERS: dict[str, Callable[[ListedRun], Any]] = {
    "Newest": lambda run: -run.status.started,
    "Name": lambda run: natural_order(run.name),
    "Best score": lambda run: [
        math.inf if each is None else -each for each in (run.status.best_eval, run.status.recent_reward)
    ],
    "State": lambda run: (_STATE_ORDER.index(run.status.state), -run.status.started),
    "Steps": lambda run: -run.status.steps,
}
_ROLE = Qt.ItemDataRole


@dataclass(frozen=True)
class Row:
    """A row stands for one run, or for all the runs of a batch."""

    path: Path
    title: str
    runs: tuple[ListedRun, ...]
    is_batch: bool = False
    is_member: bool = False
    """Whether it is shown below its batch's row."""

    @property
    def is_study(self) -> bool:
        return self.is_batch and bool(self.runs[0].study)

    @property
    def tags(self) -> tuple[str, ...]:
        return () if self.is_batch else self.runs[0].labels.tags

    @property
    def summary(self) -> str:
        if not self.is_batch:
            return summary_of(self.runs[0])
        if self.is_study:  # its pruned trials never finish, and its best score may be luck
            live = sum(not each.status.state.is_over for each in self.runs)
            return f"Study · {f'{live:,} under way' if live else counted(len(self.runs), 'run')}"
        states = Counter(each.status.state for each in self.runs)
        if states[State.FINISHED] < len(self.runs):
            failed = f", {states[State.FAILED]:,} failed" if states[State.FAILED] else ""
            return f"{states[State.FINISHED]:,} of {len(self.runs):,} finished{failed}"
        best = min(self.runs, key=ORDERS["Best score"]).status.best_eval
        return counted(len(self.runs), "run") + ("" if best is None else f" · best {format_value(best)}")


@dataclass(frozen=True)
class Heading:
    """A heading stands above the runs of another machine."""

    path: Path
    title: str
    trouble: str
    """A few words on why the machine does not answer, or "" if it does."""
    count: int
    runs: tuple[ListedRun, ...] = ()
    """None, so that choosing a machine never chooses all its runs."""
    tags: tuple[str, ...] = ()

    @property
    def summary(self) -> str:
        return self.trouble or f"Connected · {counted(self.count, 'run')}"


class RunRows(QAbstractListModel):
    """Provide the runs that match the search, in the chosen order, as a Qt list model.

    A batch stands where the first of its runs would. A search lists every run alone. Other machines
    follow this one, each below its heading.
    """

    def __init__(self, comparison: Comparison, connections: Connections, parent: QObject) -> None:
        super().__init__(parent)
        self._comparison = comparison
        self._connections = connections
        self.runs: list[ListedRun] = []
        """All runs that match, those of closed batches too."""
        self.rows: list[Row | Heading] = []
        self.places: dict[Path, int] = {}
        """The number of each row, by its path."""
        self.open_batches: set[Path] = set()
        self.closed_machines: set[str] = set()

    def show_runs(self, runs: Mapping[Path, ListedRun], query: str, order: str) -> bool:
        """Show the runs that match every word of `query`, and return whether the model had to be reset."""
        wanted = query.casefold().split()
        self.runs = sorted((run for run in runs.values() if _matches(run, wanted)), key=ORDERS[order])
        together: dict[str, dict[Path, list[ListedRun]]] = {name: {} for name in ("", *self._connections.names)}
        for run in self.runs:
            groups = together.get(run.machine, {})
            groups.setdefault(run.path if wanted else run.batch or run.path, []).append(run)
        rows: list[Row | Heading] = []
        for name, groups in together.items():
            if name:
                rows.append(
                    Heading(path_on(name, ""), name, self._connections.state_of(name), sum(map(len, groups.values())))
                )
            if wanted or name not in self.closed_machines:
                rows += (row for path, members in groups.items() for row in self._rows_of(path, members, order))
        if [(each.path, bool(each.tags)) for each in rows] == [(each.path, bool(each.tags)) for each in self.rows]:
            for place, row in enumerate(rows):
                self._replace(place, row)
            return False
        self.beginResetModel()
        self.rows = rows
        self.places = {row.path: place for place, row in enumerate(rows)}
        self.endResetModel()
        return True

    def update_run(self, run: ListedRun) -> None:
        """Show a run's new status at once. Its batch's row follows with the next listing."""
        if (place := self.places.get(run.path)) is not None:
            self._replace(place, replace(self.rows[place], runs=(run,)))

    def _rows_of(self, path: Path, runs: list[ListedRun], order: str) -> list[Row]:
        if len(runs) == 1 and path != runs[0].study:
            return [Row(runs[0].path, runs[0].name, (runs[0],))]
        rows = [Row(path, batch_title(path), tuple(runs), is_batch=True)]
        if path in self.open_batches:
            runs = sorted(runs, key=ORDERS["Name"]) if order == "Newest" else runs  # they were all made at once
            titles = member_titles([each.own_name for each in runs])
            rows += [
                Row(run.path, run.labels.name or title, (run,), is_member=True)
                for run, title in zip(runs, titles, strict=True)
            ]
        return rows

    def _replace(self, place: int, row: Row | Heading) -> None:
        before = self.rows[place]
        self.rows[place] = row
        if row != before and (not row.runs or list(map(_appearance, row.runs)) != list(map(_appearance, before.runs))):
            self.dataChanged.emit(self.index(place), self.index(place), [_ROLE.AccessibleDescriptionRole])

    def is_ticked(self, row: Row | Heading) -> bool:
        return all(each.path in self._comparison.ticked for each in row.runs)

    def rowCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return 0 if parent.isValid() else len(self.rows)

    def data(self, index: Index, role: int = _ROLE.DisplayRole) -> Any:
        row = self.rows[index.row()]
        if role == _ROLE.DisplayRole:
            return row.title
        if role == _ROLE.AccessibleDescriptionRole:
            return row.summary
        if isinstance(row, Heading):
            problem = self._connections.problem_of(row.title)
            return tooltip(row.title, row.summary, problem) if role == _ROLE.ToolTipRole else None
        run = row.runs[0]
        if role == _ROLE.CheckStateRole:
            return Qt.CheckState.Checked if self.is_ticked(row) else Qt.CheckState.Unchecked
        if role == _ROLE.ToolTipRole and row.is_batch:
            return tooltip(row.title, row.summary, "Right and Left list its runs, and hide them.", str(row.path))
        if role == _ROLE.ToolTipRole:
            findings = [each.message for each in open_findings(run)[:3]]
            return tooltip(
                run.name,
                summary_of(run),
                ", ".join(run.labels.tags),
                run.labels.note,
                *findings,
                _usage(run),
                str(run.path),
            )
        return None


def summary_of(run: ListedRun) -> str:
    """Return the line under a run's name, with its state, its progress and its best evaluation."""
    status = run.status
    if run.log_files:
        parts = [{State.FAILED: "Unreadable log", State.RUNNING: "Live log"}.get(status.state, "Log")]
        parts += [counted(status.steps, "step")] if status.steps and status.best_eval is None else []
    else:
        parts = ["Out of date" if status.stale else "Stuck" if status.stall else status.state.value.capitalize()]
        parts[0] += f" {status.share_done:.0%}" if status.share_done and status.state is not State.FINISHED else ""
        if status.state is State.FINISHED and status.best_success is not None:
            return f"Best {status.best_result}"  # there is no room for the state as well
    return " · ".join(parts + ([] if status.best_eval is None else [f"best {status.best_result}"]))


def _appearance(run: ListedRun) -> object:
    """Return the values whose change means that a run's row must be repainted."""
    return summary_of(run), run.labels, len(open_findings(run))


def open_findings(run: ListedRun) -> list[Finding]:
    return [each for each in run.status.findings if each.needs_attention]


def _usage(run: ListedRun) -> str:
    usage = {} if run.status.state.is_over else run.status.usage
    shares = [
        f"{name} {usage[key]:.0f} %" for name, key in (("CPU", metrics.CPU), ("GPU", metrics.GPU_LOAD)) if key in usage
    ]
    sizes = (("memory", metrics.MEMORY), ("GPU memory", metrics.GPU_MEMORY), ("disk", metrics.DISK_USED))
    return ", ".join(shares + [f"{name} {format_size(usage[key] * 1e6)}" for name, key in sizes if key in usage])


def _matches(run: ListedRun, wanted: list[str]) -> bool:
    if not wanted:
        return True
    tags = " ".join(f"#{tag}" for tag in run.labels.tags)
    names = f"{run.name} {run.own_name} {run.path.parent.name} {run.machine}"
    text = f"{names} {tags} {run.labels.note} {summary_of(run)}".casefold()
    return all(word in text for word in wanted)
