"""Score the trials of a diagnosis, and judge each candidate against the unchanged settings."""

import math
import statistics
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from ..analysis.intervals import interval_95
from ..errors import BadInput
from ..runs import metrics
from ..runs.folder import RunFolder
from ..runs.liveness import read_status
from ..runs.status import State
from ..util.formatting import MISSING, counted, format_duration, format_share, format_value
from .candidates import Candidate
from .plan import SECONDS_TO_START, CurePlan

Verdict = Literal["helps", "hurts", "unclear"]

_SMALLEST_EFFECT = 0.25
"""A smaller difference, in standard deviations of one episode's return, is of no use even if it is certain."""
_SMALLEST_SUCCESS_EFFECT = 0.05


class Trial(NamedTuple):
    """A trial is one short run of a diagnosis."""

    state: State
    scores: dict[str, float]
    """The metrics of its last evaluation, if it has finished."""
    error: str = ""
    seconds: float = 0.0
    """How long it has trained."""

    @property
    def has_ended(self) -> bool:
        """Return whether it has finished or failed. One that was stopped can go on."""
        return self.state in (State.FINISHED, State.FAILED)


@dataclass(frozen=True)
class Outcome:
    """An outcome says how one candidate has scored over the seeds."""

    candidate: Candidate
    score: float | None
    interval: tuple[float, float] | None
    """The baseline's score plus the 95 % interval of the difference on equal seeds."""
    verdict: Verdict
    success: float | None
    remark: str


@dataclass(frozen=True)
class Ranking:
    """A ranking holds the outcomes so far, best first."""

    metric: str
    baseline: float | None
    baseline_success: float | None
    outcomes: list[Outcome]
    trials: list[Trial]
    seconds_left: float | None = None
    """An estimate for the trials that have not ended."""

    @property
    def ended(self) -> int:
        return sum(each.has_ended for each in self.trials)

    @property
    def is_complete(self) -> bool:
        return self.ended == len(self.trials)

    @property
    def winner(self) -> Outcome | None:
        return next((each for each in self.outcomes if each.verdict == "helps"), None)

    @property
    def conclusion(self) -> str:
        if not self.is_complete:
            left = f" The rest take about {format_duration(self.seconds_left)}." if self.seconds_left else ""
            return f"{self.ended} of {counted(len(self.trials), 'trial')} have ended.{left}"
        if self.winner:
            return f"{self.winner.candidate.title} helps{' most' * (len(self.outcomes) > 1)}."
        if all(each.state is State.FAILED for each in self.trials):
            return f"Every trial has failed: {self.trials[0].error}"
        return (
            "Nothing helps clearly. Look at the environment: whether the observation holds all that decides the "
            "reward, and whether that pays for what you want. A task that is slow to learn may also need longer trials."
        )

    def rows(self) -> list[list[str]]:
        """Return the cells of a table: the change, its score, its gain's interval, its success rate and the verdict."""
        baseline = self.baseline or 0
        rows = [
            [
                each.candidate.title,
                format_value(each.score),
                " to ".join(format_value(end - baseline) for end in each.interval or ()) or MISSING,
                format_share(each.success),
                ": ".join(filter(None, (each.verdict, each.remark))) if each.interval or each.remark else "",
            ]
            for each in self.outcomes
        ]
        return [*rows, ["unchanged", format_value(self.baseline), "", format_share(self.baseline_success), ""]]


def read_ranking(plan: CurePlan) -> Ranking:
    """Read the trials, which may not have ended or even started, and rank the candidates."""
    trials = [list(map(_read_trial, plan.folders_of(index))) for index in range(len(plan.candidates) + 1)]
    ranking = rank(plan.candidates, trials, plan.config.eval.metric)
    return replace(ranking, seconds_left=seconds_left(ranking.trials, plan.trial_seconds, plan.at_once))


def seconds_left(trials: Sequence[Trial], planned_seconds: float | None, at_once: int) -> float | None:
    """Estimate how long the trials that have not ended still take, by those that have finished if any have."""
    finished = [SECONDS_TO_START + each.seconds for each in trials if each.state is State.FINISHED]
    usual = _mean(finished) or planned_seconds
    if not usual:
        return None
    rests = [max(usual - each.seconds, 1) for each in trials if not each.has_ended]
    return max(*rests, sum(rests) / at_once) if rests else None


def _read_trial(folder: RunFolder) -> Trial:
    with suppress(BadInput):
        status = read_status(folder.status)
        points = metrics.read_metrics(folder.metrics) if status.state is State.FINISHED else {}
        last = {name: float(each["value"][-1]) for name, each in points.items() if name.startswith("eval/")}
        scores = {name: value for name, value in last.items() if math.isfinite(value)}
        error = next((each.message for each in status.findings if each.is_error), "")
        return Trial(status.state, scores, error, status.seconds_trained)
    return Trial(State.STOPPED, {})


def rank(candidates: Sequence[Candidate], trials: Sequence[Sequence[Trial]], metric: str) -> Ranking:
    """Rank candidates by `metric`, or by reward if no trial has that. `trials[0]` are the unchanged settings' seeds.

    A trial that has failed counts as the worst score of any. Where the unchanged settings always fail, a change that
    never does helps.
    """
    every = [each for row in trials for each in row]
    metric = metric if any(metric in each.scores for each in every) else metrics.EVAL_REWARD
    worst = min((each.scores[metric] for each in every if metric in each.scores), default=None)
    scores = [[worst if each.state is State.FAILED else each.scores.get(metric) for each in row] for row in trials]
    successes = [[each.scores.get(metrics.EVAL_SUCCESS) for each in row] for row in trials]
    smallest = _SMALLEST_SUCCESS_EFFECT if metric == metrics.EVAL_SUCCESS else 0.0
    if metric == metrics.EVAL_REWARD:
        smallest = _SMALLEST_EFFECT * (_mean([each.scores.get(metrics.EVAL_STD) for each in trials[0]]) or 0)
    baseline = _mean(scores[0])
    outcomes = []
    for index, candidate in enumerate(candidates, 1):
        gain = _difference(scores[0], scores[index])
        verdict, remark = _judge(gain, smallest, successes[0], successes[index])
        if failed := [each for each in trials[index] if each.state is State.FAILED]:
            verdict = "unclear" if any(each.state is State.FAILED for each in trials[0]) else "hurts"
            remark = f"{counted(len(failed), 'trial')} failed: {failed[0].error.partition(chr(10))[0]}"
        elif gain and all(each.state is State.FAILED for each in trials[0]):
            verdict = "helps"
            remark = "the unchanged settings fail"
        interval = (baseline + gain[0], baseline + gain[1]) if gain and baseline is not None else None
        outcomes.append(Outcome(candidate, _mean(scores[index]), interval, verdict, _mean(successes[index]), remark))
    outcomes.sort(key=lambda each: (each.verdict != "helps", math.inf if each.score is None else -each.score))
    return Ranking(metric, baseline, _mean(successes[0]), outcomes, every)


def _judge(
    gain: tuple[float, float] | None, smallest: float, before: Sequence[float | None], after: Sequence[float | None]
) -> tuple[Verdict, str]:
    """Judge a change by the interval of its gain, and by the success rates without it and with it."""
    if not gain:
        return "unclear", ""
    low, high = gain
    success = _difference(before, after)
    if success and success[1] < 0:
        return "hurts", "it lowers success"
    if max(-low, high) <= smallest:
        return "unclear", "it changes little or nothing"
    if abs(low + high) / 2 <= smallest or low <= 0 <= high:
        return "unclear", ""
    if low > 0 and success and sum(success) < -1e-9:
        return "unclear", "it scores more, but succeeds less often"
    return "helps" if low > 0 else "hurts", ""


def _difference(before: Sequence[float | None], after: Sequence[float | None]) -> tuple[float, float] | None:
    """Return the 95 % interval of the differences seed by seed, once every seed has both scores."""
    pairs = [
        second - first for first, second in zip(before, after, strict=True) if first is not None and second is not None
    ]
    return interval_95(pairs) if len(pairs) == len(before) else None


def _mean(values: Sequence[float | None]) -> float | None:
    known = [each for each in values if each is not None]
    return statistics.fmean(known) if known else None
