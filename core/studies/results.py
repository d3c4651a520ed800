"""Sum up a study for the terminal, the window and the report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..analysis.groups import shown_key
from ..config.parsers import to_text
from ..config.step_budget import Budget
from ..runs.labels import STARTING_TAG
from ..runs.listing import JOURNAL_FILE
from ..runs.logs.reader import Stamp, stamp_of
from ..runs.metrics import EVAL_SUCCESS, SCORE_TITLES
from ..util import size_limits
from ..util.formatting import MISSING, counted, format_share, format_value
from .fresh_seeds import Conclusion, FreshResult, best_first, conclusion, fresh_results, trials_to_repeat
from .importances import Importances, importances
from .journal import Ending, Journal, Trial
from .lock import is_running
from .plan import FRESH_SEEDS, StudyPlan
from .search import next_point
from .space import Point, Value, starting_value

FRESH_HEADINGS = {
    "Settings": "The finalists, and the starting settings.",
    "In search": "The score of the trial itself, which may have been lucky.",
    "Seeds": "How many runs on fresh seeds have ended.",
    "Mean": "The mean score of those that have not failed.",
    "95 % interval": "The interval of that mean, by Student's t.",
    "Improves": "The probability of improvement, or the share of pairs of runs in which these beat the start.",
}
"""The columns of the table of results on fresh seeds, and what each means."""

_UNEQUAL_STEPS = 1.1


@dataclass(frozen=True)
class Results:
    """Results are a snapshot of a study, with what follows from its trials."""

    plan: StudyPlan
    trials: Sequence[Trial]
    problem: str = ""
    """The error that has interrupted the study, if any."""

    @classmethod
    def of(cls, journal: Journal) -> "Results":
        return cls(journal.plan, journal.trials(), journal.problem)

    def worked_out(self) -> "Results":
        """Compute what takes long, so that a window's thread does not have to."""
        _ = self.has_untried_points, self.importances, self.starting_point, self.best
        return self

    @cached_property
    def has_untried_points(self) -> bool:
        return len(self.trials) < size_limits.TRIALS_IN_A_STUDY and next_point(self.plan, self.trials) is not None

    @cached_property
    def is_searching(self) -> bool:
        """Return whether any trial has yet to end or to begin."""
        has_all_ended = all(each.ending for each in self.trials)
        return not has_all_ended or (len(self.trials) < self.plan.trials and self.has_untried_points)

    @cached_property
    def fresh(self) -> list[FreshResult]:
        return [] if self.is_searching else fresh_results(trials_to_repeat(self.trials))

    @cached_property
    def importances(self) -> Importances:
        return importances(self.plan.space, self.trials)

    @cached_property
    def starting_point(self) -> Point:
        return {each.key: starting_value(self.plan.start, each.key) for each in self.plan.space}

    @property
    def is_complete(self) -> bool:
        return not self.is_searching and all(len(each.trial.fresh_scores) == FRESH_SEEDS for each in self.fresh)

    @cached_property
    def confirmed_best(self) -> Trial | None:
        """Return the best of the trials that have been trained on all fresh seeds, once there are two to compare."""
        repeated = [each for each in trials_to_repeat(self.trials) if len(each.fresh_scores) == FRESH_SEEDS]
        results = fresh_results(repeated) if repeated[1:] and not repeated[0].number else []
        return results[0].trial if results and results[0].scores else None

    @cached_property
    def best(self) -> Trial | None:
        """Return the trial whose settings `best.yml` has: the best on fresh seeds, and until then in the search."""
        return self.confirmed_best or next(iter(best_first(self.trials)), None)

    @property
    def score_title(self) -> str:
        metric = self.plan.start.eval.metric
        return SCORE_TITLES.get(metric, metric)

    @property
    def progress(self) -> str:
        """Say how many runs of the present stage have ended."""
        ended = sum(bool(each.ending) for each in self.trials)
        if self.is_searching:
            return f"{ended:,} of {counted(max(self.plan.trials, len(self.trials)), 'trial')} ended"
        repeats = f"{counted(len(self.fresh) * FRESH_SEEDS, 'run')} on fresh seeds"
        if self.is_complete:
            return f"{counted(ended, 'trial')} and {repeats}"
        return f"{sum(len(each.trial.fresh_scores) for each in self.fresh)} of {repeats} ended"

    @property
    def conclusion(self) -> Conclusion:
        """Say what the study has found, or how things stand."""
        best = self.best
        problem = next((f"Trial {each.number} failed: {each.problem}" for each in self.trials if each.problem), "")
        if best is None:
            return Conclusion(f"No trial has finished{'' if self.is_complete else ' yet'}.", problem)
        name = self.title_of(best).lower()
        if self.confirmed_best and not self.is_complete:
            return Conclusion(f"The best on fresh seeds so far is {name}.", "Others may yet beat it.")
        if not self.is_complete:
            verdict = f"The best so far is {name}, with a {self.score_title.lower()} of {format_value(best.score)}."
            return Conclusion(verdict, "That may be luck, until it has been trained on fresh seeds.")
        found = conclusion(self.fresh) if self.fresh else Conclusion("Only trial 0 has finished.", problem)
        return Conclusion(found.verdict, " ".join([found.details, *self._cautions(best)]).strip())

    def _cautions(self, best: Trial) -> Iterator[str]:
        if self.plan.start.eval.metric == EVAL_SUCCESS and not any(each.score for each in self.trials):
            yield "No trial has ended with a success. If the environment does not tell of success, tune by reward."
        config = self.plan.config_of(best.number, best.point)
        if config.env_kwargs != self.plan.start.env_kwargs:
            yield "best.yml trains with other env_kwargs than it is scored with, so its training reward is no guide."
        own, starting = (
            Budget.of(self.plan.config_of(each.number, each.point)).planned for each in (best, self.trials[0])
        )
        if max(own, starting) > _UNEQUAL_STEPS * min(own, starting):
            yield f"Rollouts round the budget up, so the winner has trained {own:,} steps against {starting:,}."

    def title_of(self, trial: Trial) -> str:
        return f"Trial {trial.number}" + f" ({STARTING_TAG})" * (not trial.number)

    def value_of(self, trial: Trial, key: str) -> Value:
        return trial.point.get(key, self.starting_point[key])

    def text_of(self, trial: Trial, key: str) -> str:
        return to_text(self.value_of(trial, key))

    def settings_of(self, trial: Trial) -> str:
        """Return a trial's values as one line of `KEY=VALUE`."""
        return "  ".join(f"{shown_key(each.key)}={self.text_of(trial, each.key)}" for each in self.plan.space)

    def state_of(self, trial: Trial) -> str:
        if trial.ending in (Ending.PRUNED, Ending.STOPPED):
            return f"{trial.ending.value} at {min(max(trial.scores, default=0) / self.plan.start.steps, 1):.0%}"
        return trial.ending.value if trial.ending else "not ended"

    def trial_headings(self) -> list[str]:
        return ["Trial", self.score_title, "State", *(shown_key(each.key) for each in self.plan.space)]

    def trial_row(self, trial: Trial) -> list[str]:
        values = (self.text_of(trial, each.key) for each in self.plan.space)
        return [str(trial.number), format_value(trial.score), self.state_of(trial), *values]

    def fresh_rows(self) -> list[list[str]]:
        """Return the cells below `FRESH_HEADINGS`."""
        return [
            [
                self.title_of(each.trial) if each.trial.number else "Trial 0 (start)",
                format_value(each.trial.score),
                str(len(each.trial.fresh_scores)) + f", {each.failures} failed" * bool(each.failures),
                format_value(each.mean),
                " to ".join(map(format_value, each.interval or ())) or MISSING,
                format_share(each.probability),
            ]
            for each in self.fresh
        ]


@dataclass(frozen=True)
class StudyReading:
    """A reading is what one look at a study's folder has found."""

    stamp: Stamp | None
    is_running: bool
    results: Results | None
    """None if the journal is as it was at the caller's last look."""


def read_study(folder: Path, known: Stamp | None = None) -> StudyReading:
    """Look at a study, and read its journal unless that still has the stamp `known`."""
    running = is_running(folder)  # first, so that a study that has ended is never read with older results
    stamp = stamp_of(folder / JOURNAL_FILE)
    return StudyReading(stamp, running, None if stamp and stamp == known else Results.of(Journal(folder)))
