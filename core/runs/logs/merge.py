"""Which of a folder's files are one run. None of them says, so their steps, times and values have to."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..metrics import EPISODE_REWARD, EVAL_REWARD, Points, points_of
from .log_file import LogFile
from .monitor import join_monitors

EVENTS = "events"
PROGRESS = "progress"
MONITOR = "monitor"
EVALUATIONS = "evaluations"

_GAPS_SAMPLED = 5
_SECONDS_OF_SLACK = 60
_SHARE_THAT_AGREES = 0.9


@dataclass
class Joined:
    files: list[Path]
    whole: LogFile
    kinds: set[str] = field(default_factory=set)

    def add(self, other: "Joined") -> None:
        """Of two copies of a metric the longer stands, or else the later, which has more digits than an event."""
        offset = _steps_before(other.whole, self.whole) if MONITOR in other.kinds else 0
        if offset:
            other.whole.note(f"it began when the run was resumed, so its episodes are counted on from step {offset:,}.")
        clock = max(self.whole.metrics.values(), key=len) if self.whole.started else None
        for name, points in other.whole.metrics.items():
            if offset:
                points = points_of(points["step"] + offset, points["wall_time"], points["value"])
            if len(points) >= len(self.whole.metrics.get(name, ())):
                if clock is not None and not other.whole.started:
                    known = self.whole.metrics.get(name, clock)
                    points = points.copy()
                    points["wall_time"] = np.interp(points["step"], known["step"], known["wall_time"])
                self.whole.metrics[name] = points
        self.files += other.files
        self.kinds |= other.kinds
        self.whole.notes += other.whole.notes
        self.whole.started = self.whole.started or other.whole.started


def join(parts: dict[str, list[LogFile]]) -> list[Joined]:
    """`parts` are by kind, and each has some points."""
    runs = _join_events(parts[EVENTS])
    others = [
        *(_alone(part, PROGRESS) for part in parts[PROGRESS]),
        *_join_environments(parts[MONITOR]),
        *(_alone(part, EVALUATIONS) for part in parts[EVALUATIONS]),
    ]
    for other in others:
        if run := _run_of(other, runs):
            run.add(other)
        else:
            runs.append(other)
    return runs


def _alone(part: LogFile, kind: str) -> Joined:
    whole = LogFile(part.path, dict(part.metrics), list(part.notes), part.started, part.restarts)
    if disordered := [name for name, points in whole.metrics.items() if (np.diff(points["step"]) < 0).any()]:
        whole.note("its steps go backwards, as after a second learn(). Every point is kept, in the order of steps.")
    for name in disordered:
        whole.metrics[name] = whole.metrics[name][whole.metrics[name]["step"].argsort(kind="stable")]
    return Joined([part.path], whole, {kind})


def _join_events(parts: Sequence[LogFile]) -> list[Joined]:
    runs: list[Joined] = []
    for part in sorted(parts, key=lambda each: _times(each)[0]):
        later = _alone(part, EVENTS)
        earlier = next((run for run in reversed(runs) if _continues(later.whole, run.whole)), None)
        if earlier is None:
            runs.append(later)
            continue
        metrics = earlier.whole.metrics
        first = _steps(later.whole)[0]
        for name, points in metrics.items():
            metrics[name] = points[points["step"] < first]
        for name, points in later.whole.metrics.items():
            metrics[name] = np.concatenate([metrics.get(name, points[:0]), points])
        earlier.whole.metrics = {name: points for name, points in metrics.items() if len(points)}
        earlier.files += later.files
        earlier.whole.notes += later.whole.notes
    return runs


def _continues(later: LogFile, earlier: LogFile) -> bool:
    """A fresh run logs first after about as many steps as lie between its later points. A resumed one has more."""
    (first, _) = _steps(later)
    (earlier_first, earlier_last) = _steps(earlier)
    if _times(later)[0] < _times(earlier)[1] or first <= earlier_first:
        return False
    gap = _first_gap(later) or _first_gap(earlier) or earlier_last
    is_late = first > 1.5 * gap if first > earlier_last else _starts_late(later, gap)
    return later.restarts or (is_late and first <= earlier_last + 10 * gap)


def _starts_late(part: LogFile, gap: int) -> bool:
    """Rollouts are of one length, but episodes are not, and the first may have been a long one."""
    gaps = _first_gaps(part)
    return bool(gap and _steps(part)[0] > (1.5 if len(gaps) > 1 and not np.ptp(gaps) else 4) * gap)


def _first_gap(part: LogFile) -> int:
    return int(_first_gaps(part).max(initial=0))


def _first_gaps(part: LogFile) -> np.ndarray:
    return np.diff(max(part.metrics.values(), key=len)["step"][: _GAPS_SAMPLED + 1])


def _steps_before(monitor: LogFile, run: LogFile) -> int:
    """A new `Monitor` empties its file, and knows nothing of the steps before it."""
    clock = max(run.metrics.values(), key=len)
    own = monitor.metrics[EPISODE_REWARD]["step"][-1]
    earlier = (
        clock["step"][clock["wall_time"] < monitor.started] if run.started and monitor.started else clock["step"][:0]
    )
    gap = _first_gap(run)
    before = int(earlier[-1]) if len(earlier) else _steps(run)[0] - gap if _starts_late(run, gap) else 0
    return before if abs(own + before - _steps(run)[1]) < abs(own - _steps(run)[1]) else 0


def _join_environments(parts: Sequence[LogFile]) -> list[Joined]:
    """Those that ran at the same time, and whose names differ only by a number."""
    groups: list[list[LogFile]] = []
    for part in sorted(parts, key=lambda each: (_family(each.path), each.started or 0, each.path)):
        last = groups[-1] if groups else []
        is_alike = last and _family(last[0].path) == _family(part.path)
        if is_alike and (not (part.started and last[0].started) or part.started < max(_times(e)[1] for e in last)):
            last.append(part)
        else:
            groups.append([part])
    ordered = (sorted(group, key=lambda each: each.path) for group in groups)
    return [Joined([each.path for each in group], join_monitors(group), {MONITOR}) for group in ordered]


def _is_for_evaluation(path: Path) -> bool:
    return bool(re.search(r"(?<![a-z])(eval|test)", path.name.lower()))


def _family(path: Path) -> str:
    return re.sub(r"[\W\d_]+", "", path.name.lower())


def _run_of(other: Joined, runs: list[Joined]) -> Joined | None:
    (kind,) = other.kinds
    whole = other.whole
    if kind == PROGRESS:
        return next((run for run in runs if _agree(run.whole, whole)), None)
    free = [run for run in runs if kind not in run.kinds]
    if kind == MONITOR:
        free = [run for run in free if not _is_for_evaluation(whole.path) and _may_overlap(run.whole, whole)]
        return min(free, key=lambda run: abs(_times(run.whole)[0] - _times(whole)[0]), default=None)
    silent = [run for run in free if EVAL_REWARD not in run.whole.metrics]
    silent = [run for run in silent if EPISODE_REWARD in run.whole.metrics] or silent
    silent = [run for run in silent if not _is_for_evaluation(run.whole.path)] or silent
    return next((run for run in free if _agree(run.whole, whole)), silent[0] if len(silent) == 1 else None)


def _may_overlap(one: LogFile, other: LogFile) -> bool:
    (start, end) = _times(one)
    (other_start, other_end) = _times(other)
    overlap = start < other_end + _SECONDS_OF_SLACK and other_start < end + _SECONDS_OF_SLACK
    return overlap or not (one.started and other.started)


def _agree(one: LogFile, other: LogFile) -> bool:
    """In every metric, at the steps that both have. An event keeps a number to seven digits."""
    matches = [_matches(one.metrics[name], other.metrics[name]) for name in one.metrics.keys() & other.metrics.keys()]
    return bool(min((each.mean() for each in matches if len(each)), default=0) >= _SHARE_THAT_AGREES)


def _matches(one: Points, other: Points) -> np.ndarray:
    _, ours, theirs = np.intersect1d(one["step"], other["step"], return_indices=True)
    return np.asarray(np.isclose(one["value"][ours], other["value"][theirs], rtol=1e-4, equal_nan=True))


def _steps(part: LogFile) -> tuple[int, int]:
    """Hyperparameters and the like are logged at step 0, however late the file starts."""
    curves = [each["step"] for each in part.metrics.values()]
    curves = [each for each in curves if each[-1]] or curves
    return min(int(each[0]) for each in curves), max(int(each[-1]) for each in curves)


def _times(part: LogFile) -> tuple[float, float]:
    times = [each["wall_time"] for each in part.metrics.values()]
    return part.started or min(float(each.min()) for each in times), max(float(each.max()) for each in times)
