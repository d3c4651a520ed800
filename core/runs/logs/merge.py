"""Decide which of a folder's log files belong to the same run, and merge them.

No file names its run, so this is inferred from their steps, times and values.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..metrics import EPISODE_LENGTH, EPISODE_REWARD, EVAL_REWARD, Points, points_of
from .log_file import LogFile
from .monitor import join_monitors

EVENTS = "events"
PROGRESS = "progress"
MONITOR = "monitor"
EVALUATIONS = "evaluations"

_GAPS_SAMPLED = 5
_OVERLAP_TOLERANCE_SECONDS = 60
_MIN_AGREEMENT = 0.9


@dataclass
class MergedRun:
    """A `MergedRun` holds the log files that belong to one run, and their merged metrics."""

    files: list[Path]
    merged: LogFile
    kinds: set[str] = field(default_factory=set)

    def add(self, other: "MergedRun") -> None:
        """Merge the files and metrics of `other` into this run.

        Of two copies of a metric the longer is kept. Of equally long ones it is that of `other`, which has more digits
        than an event file's float32.
        """
        offset = _steps_before(other.merged, self.merged) if MONITOR in other.kinds else 0
        if offset:
            other.merged.note(
                f"it began when the run was resumed, so its episodes are counted on from step {offset:,}."
            )
        longest = max(self.merged.metrics.values(), key=len) if self.merged.started else None
        for name, points in other.merged.metrics.items():
            if offset:
                points = points_of(points["step"] + offset, points["wall_time"], points["value"])
            if len(points) >= len(self.merged.metrics.get(name, ())):
                if longest is not None and not other.merged.started:
                    known = self.merged.metrics.get(name, longest)
                    points = points.copy()
                    points["wall_time"] = np.interp(points["step"], known["step"], known["wall_time"])
                self.merged.metrics[name] = points
        self.files += other.files
        self.kinds |= other.kinds
        self.merged.notes += other.merged.notes
        self.merged.started = self.merged.started or other.merged.started


def merge_into_runs(logs: dict[str, list[LogFile]]) -> list[MergedRun]:
    """Group log files into runs. `logs` maps each kind of file to the files of that kind, all of which have points."""
    runs = _join_events(logs[EVENTS])
    evaluations = [_single_file_run(log, EVALUATIONS) for log in logs[EVALUATIONS]]
    monitors = []
    for monitor in _join_monitor_files(logs[MONITOR]):
        pairs = zip(evaluations, logs[EVALUATIONS], strict=True)
        if run := next((run for run, log in pairs if _has_same_episodes(monitor.merged, log)), None):
            run.files += monitor.files  # `evaluations.npz` has those episodes too, and at their training steps
        else:
            monitors.append(monitor)
    others = [*(_single_file_run(log, PROGRESS) for log in logs[PROGRESS]), *monitors, *evaluations]
    for other in others:
        if run := _find_matching_run(other, runs):
            run.add(other)
        else:
            runs.append(other)
    return runs


def _single_file_run(log: LogFile, kind: str) -> MergedRun:
    merged = LogFile(log.path, dict(log.metrics), list(log.notes), log.started, log.restarts)
    if disordered := [name for name, points in merged.metrics.items() if (np.diff(points["step"]) < 0).any()]:
        merged.note("its steps go backwards, as after a second learn(). Every point is kept, in the order of steps.")
    for name in disordered:
        merged.metrics[name] = merged.metrics[name][merged.metrics[name]["step"].argsort(kind="stable")]
    return MergedRun([log.path], merged, {kind})


def _join_events(logs: Sequence[LogFile]) -> list[MergedRun]:
    """Group event files into runs, appending each resumed file to the one that it continues."""
    runs: list[MergedRun] = []
    for log in sorted(logs, key=lambda each: _time_range(each)[0]):
        later = _single_file_run(log, EVENTS)
        earlier = next((run for run in reversed(runs) if _continues(later.merged, run.merged)), None)
        if earlier is None:
            runs.append(later)
            continue
        metrics = earlier.merged.metrics
        first = _step_range(later.merged)[0]
        for name, points in metrics.items():
            metrics[name] = points[points["step"] < first]
        for name, points in later.merged.metrics.items():
            metrics[name] = np.concatenate([metrics.get(name, points[:0]), points])
        earlier.merged.metrics = {name: points for name, points in metrics.items() if len(points)}
        earlier.files += later.files
        earlier.merged.notes += later.merged.notes
    return runs


def _continues(later: LogFile, earlier: LogFile) -> bool:
    """Return whether the event file `later` is a resume of `earlier`.

    A fresh run first logs after about as many steps as lie between its later points. A resumed run first logs at a
    higher step.
    """
    (first, _) = _step_range(later)
    (earlier_first, earlier_last) = _step_range(earlier)
    if _time_range(later)[0] < _time_range(earlier)[1] or first <= earlier_first:
        return False
    gap = _first_gap(later) or _first_gap(earlier) or earlier_last
    is_late = first > 1.5 * gap if first > earlier_last else _starts_late(later, gap)
    return later.restarts or (is_late and first <= earlier_last + 10 * gap)


def _starts_late(log: LogFile, gap: int) -> bool:
    """Return whether a log's first step is too high for a fresh run that logs every `gap` steps.

    Rollouts have a fixed length but episodes do not, and the first may have been long, so uneven gaps get a wider
    margin.
    """
    gaps = _first_gaps(log)
    return bool(gap and _step_range(log)[0] > (1.5 if len(gaps) > 1 and not np.ptp(gaps) else 4) * gap)


def _first_gap(log: LogFile) -> int:
    return int(_first_gaps(log).max(initial=0))


def _first_gaps(log: LogFile) -> np.ndarray:
    """Return the steps between the first few points of the longest metric."""
    return np.diff(max(log.metrics.values(), key=len)["step"][: _GAPS_SAMPLED + 1])


def _steps_before(monitor: LogFile, run: LogFile) -> int:
    """Estimate how many steps `run` had taken before the monitor file began.

    A new `Monitor` truncates its file, and does not know of earlier steps.
    """
    longest = max(run.metrics.values(), key=len)
    monitor_steps = monitor.metrics[EPISODE_REWARD]["step"][-1]
    earlier = (
        longest["step"][longest["wall_time"] < monitor.started]
        if run.started and monitor.started
        else longest["step"][:0]
    )
    gap = _first_gap(run)
    before = int(earlier[-1]) if len(earlier) else _step_range(run)[0] - gap if _starts_late(run, gap) else 0
    return before if abs(monitor_steps + before - _step_range(run)[1]) < abs(monitor_steps - _step_range(run)[1]) else 0


def _join_monitor_files(logs: Sequence[LogFile]) -> list[MergedRun]:
    """Group monitor files into runs: those written at the same time, whose names differ only by a number."""
    groups: list[list[LogFile]] = []
    for log in sorted(logs, key=lambda each: (_name_without_numbers(each.path), each.started or 0, each.path)):
        last = groups[-1] if groups else []
        is_alike = last and _name_without_numbers(last[0].path) == _name_without_numbers(log.path)
        if is_alike and (not (log.started and last[0].started) or log.started < max(_time_range(e)[1] for e in last)):
            last.append(log)
        else:
            groups.append([log])
    ordered = (sorted(group, key=lambda each: each.path) for group in groups)
    return [MergedRun([each.path for each in group], join_monitors(group), {MONITOR}) for group in ordered]


def _has_same_episodes(monitor: LogFile, evaluations: LogFile) -> bool:
    """Return whether a monitor file is that of the environment on which `EvalCallback` played these evaluations.

    It then has nearly all of their episodes and few others, though not in their order if there were several
    environments. Both reward and length must match, since either alone may be the same in every episode.
    """
    if not evaluations.episodes:
        return False
    rewards, lengths = (monitor.metrics[name]["value"].tolist() for name in (EPISODE_REWARD, EPISODE_LENGTH))
    ours, theirs = (
        Counter((round(reward, 4), length) for reward, length in episodes)
        for episodes in (zip(rewards, lengths, strict=True), evaluations.episodes)
    )
    if len(theirs) == 1:  # every episode is alike, so only their number can tell
        return ours == theirs
    return (ours & theirs).total() >= max(_MIN_AGREEMENT * theirs.total(), ours.total() / 2)


def _is_for_evaluation(path: Path) -> bool:
    return bool(re.search(r"(?<![a-z])(eval|test)", path.name.lower()))


def _name_without_numbers(path: Path) -> str:
    return re.sub(r"[\W\d_]+", "", path.name.lower())


def _find_matching_run(other: MergedRun, runs: list[MergedRun]) -> MergedRun | None:
    """Return the run that a progress, monitor or evaluations log belongs to, if there is one."""
    (kind,) = other.kinds
    merged = other.merged
    if kind == PROGRESS:
        return next((run for run in runs if _agree(run.merged, merged)), None)
    candidates = [run for run in runs if kind not in run.kinds]
    if kind == MONITOR:
        candidates = [
            run for run in candidates if not _is_for_evaluation(merged.path) and _may_overlap(run.merged, merged)
        ]
        return min(candidates, key=lambda run: abs(_time_range(run.merged)[0] - _time_range(merged)[0]), default=None)
    unevaluated = [run for run in candidates if EVAL_REWARD not in run.merged.metrics]
    unevaluated = [run for run in unevaluated if EPISODE_REWARD in run.merged.metrics] or unevaluated
    unevaluated = [run for run in unevaluated if not _is_for_evaluation(run.merged.path)] or unevaluated
    return next(
        (run for run in candidates if _agree(run.merged, merged)), unevaluated[0] if len(unevaluated) == 1 else None
    )


def _may_overlap(one: LogFile, other: LogFile) -> bool:
    (start, end) = _time_range(one)
    (other_start, other_end) = _time_range(other)
    overlap = start < other_end + _OVERLAP_TOLERANCE_SECONDS and other_start < end + _OVERLAP_TOLERANCE_SECONDS
    return overlap or not (one.started and other.started)


def _agree(one: LogFile, other: LogFile) -> bool:
    """Return whether two logs have nearly the same values in every shared metric, at the steps that both have.

    The comparison is approximate because an event file's float32 keeps only seven digits.
    """
    matches = [_matches(one.metrics[name], other.metrics[name]) for name in one.metrics.keys() & other.metrics.keys()]
    return bool(min((each.mean() for each in matches if len(each)), default=0) >= _MIN_AGREEMENT)


def _matches(one: Points, other: Points) -> np.ndarray:
    _, ours, theirs = np.intersect1d(one["step"], other["step"], return_indices=True)
    return np.asarray(np.isclose(one["value"][ours], other["value"][theirs], rtol=1e-4, equal_nan=True))


def _step_range(log: LogFile) -> tuple[int, int]:
    """Return a log's first and last step.

    Metrics that exist only at step 0 are ignored if there are others: hyperparameters and the like are logged there,
    however late the file starts.
    """
    curves = [each["step"] for each in log.metrics.values()]
    curves = [each for each in curves if each[-1]] or curves
    return min(int(each[0]) for each in curves), max(int(each[-1]) for each in curves)


def _time_range(log: LogFile) -> tuple[float, float]:
    times = [each["wall_time"] for each in log.metrics.values()]
    return log.started or min(float(each.min()) for each in times), max(float(each.max()) for each in times)
