"""Follow the state and the evaluations of one run of a study."""

import math

from ..batches.follow import StatusReader, first_error
from ..errors import BadInput
from ..runs.folder import RunFolder
from ..runs.metrics import EVAL_REWARD, EVAL_SUCCESS, MetricReader
from ..runs.status import State
from .journal import Ending
from .plan import StudyPlan


class FollowedRun:
    """Hold what has been read of a run: its scores so far, and how it has ended."""

    def __init__(self, folder: RunFolder, plan: StudyPlan) -> None:
        self.folder = folder
        self._status = StatusReader(folder)
        self._reader = MetricReader(folder.metrics)
        self._metric = plan.start.eval.metric
        self._interval = plan.evaluation_interval
        self._last_due = plan.start.steps // self._interval * self._interval
        self._values: dict[str, dict[int, float]] = {self._metric: {}, EVAL_REWARD: {}}
        self.ending: Ending | None = None
        self.problem = ""

    @property
    def scores(self) -> dict[int, float]:
        """Return the scores by the step at which each was due, which is the same for rollouts of any length."""
        # Some environments tell only of a success, so an evaluation without one has no success rate.
        unsuccessful = dict.fromkeys(self._values[EVAL_REWARD], 0.0) if self._metric == EVAL_SUCCESS else {}
        return unsuccessful | self._values[self._metric]

    @property
    def score(self) -> float | None:
        return _last(self.scores)

    @property
    def reward(self) -> float:
        return _last(self._values[EVAL_REWARD]) or 0.0

    def read(self) -> None:
        """Take in what the run has written since the last call. A run that finishes without a score has failed."""
        try:
            status = self._status.read()
        except BadInput as problem:
            self.ending, self.problem = Ending.FAILED, str(problem)
            return
        try:
            self._read_evaluations()
        except BadInput as problem:
            self.problem = str(problem)
        if status is None or not status.state.is_over:
            return
        self.ending = Ending(status.state.value)
        if status.state is State.FINISHED and max(self.scores, default=-1) < self._last_due:
            self.ending = Ending.FAILED
            self.problem = f"it has no finite {self._metric} at its end. See its findings"
        if self.ending is Ending.FAILED:
            self.problem = first_error(status) or self.problem or "see its log"

    def _read_evaluations(self) -> None:
        points, replaces_all = self._reader.read()
        for name, values in self._values.items():
            if replaces_all:
                values.clear()
            for point in points.get(name, ()):
                if math.isfinite(point["value"]):
                    due = min(int(point["step"]) // self._interval * self._interval, self._last_due)
                    values[due] = float(point["value"])


def _last(values: dict[int, float]) -> float | None:
    return values[max(values)] if values else None
