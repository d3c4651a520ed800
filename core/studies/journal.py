"""Store a study in Optuna's journal, and read it back."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from statistics import fmean
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from ..analysis.groups import shown_key
from ..batches.parse_seeds_and_grid import BatchRequest
from ..config.parsers import to_text
from ..config.run_config import parse_config
from ..config.yaml_io import config_text, read_settings
from ..errors import BadInput
from ..runs.listing import JOURNAL_FILE
from ..util.atomic import write_atomically
from .plan import StudyPlan
from .space import Choices, Dimension, Point, read_space

STUDY_NAME = "reins"
START_FILE = "start.yml"
BEST_FILE = "best.yml"

_FORMAT = 1
_SECONDS_FOR_A_STALE_LOCK = 5

optuna.logging.set_verbosity(optuna.logging.WARNING)


class Ending(Enum):
    """An ending says how a run of a study has ended."""

    FINISHED = "finished"
    PRUNED = "pruned"
    STOPPED = "stopped"
    FAILED = "failed"


_STATES = {
    Ending.FINISHED: TrialState.COMPLETE,
    Ending.PRUNED: TrialState.PRUNED,
    Ending.STOPPED: TrialState.PRUNED,
    Ending.FAILED: TrialState.FAIL,
}


@dataclass(frozen=True)
class Trial:
    """A trial is one point of the search space, with what its run has scored."""

    number: int
    point: Point
    """That of trial 0 has only those starting values that lie in the space."""
    ending: Ending | None = None
    scores: dict[int, float] = field(default_factory=dict)
    """The score of each evaluation, by its step."""
    reward: float = 0.0
    """The mean reward of the last evaluation."""
    problem: str = ""
    fresh_scores: dict[int, float | None] = field(default_factory=dict)
    """The last score on each fresh seed that has ended, or None if that run has failed."""

    @property
    def score(self) -> float | None:
        return self.scores[max(self.scores)] if self.scores else None

    @property
    def merit(self) -> tuple[float, ...]:
        """Return what orders trials. A finished one beats a pruned one, which beats one that was pruned sooner.

        Equal scores, as at an environment's maximum, are ordered by the reward and then by how soon they were learned.
        """
        if self.score is None or self.ending is Ending.FAILED:
            return (-1,)
        is_finished = self.ending is Ending.FINISHED
        return is_finished, 0 if is_finished else max(self.scores), self.score, self.reward, fmean(self.scores.values())


def distribution_of(dimension: Dimension) -> BaseDistribution:
    if isinstance(dimension, Choices):
        return CategoricalDistribution(dimension.values)
    if dimension.is_whole:
        return IntDistribution(int(dimension.low), int(dimension.high), dimension.is_log)
    return FloatDistribution(dimension.low, dimension.high, dimension.is_log)


class Journal:
    """Read and write the Optuna study in a study's folder. Its user attributes hold the plan."""

    def __init__(self, folder: Path) -> None:
        if not os.path.isfile(folder / JOURNAL_FILE):  # noqa: PTH113 (never raises)
            raise BadInput(f"{folder} is not a study: it has no {JOURNAL_FILE}")
        with _reading(folder):
            self._storage = _storage(folder)
            self.study = optuna.load_study(study_name=STUDY_NAME, storage=self._storage)
            stored = self.study.user_attrs["plan"]
            if stored["format"] > _FORMAT:
                raise BadInput(f"{folder} was written by a newer version of Reins. Update Reins to open it")
            start = parse_config(read_settings(folder / START_FILE))
            queue = BatchRequest(stored["slurm"], [], {}, stored["on"], stored["parallel"])
            space = read_space(stored["space"], start)
            self.plan = StudyPlan(folder, start, space, stored["trials"], queue, stored["cores"], stored["memory"])

    @classmethod
    def create_or_continue(cls, plan: StudyPlan) -> "Journal":
        """Store the plan, and return the study's journal. Call it only while holding the study's lock."""
        path = plan.folder / JOURNAL_FILE
        if not (plan.folder / START_FILE).exists():
            write_atomically(plan.folder / START_FILE, config_text(plan.start).encode())
        if path.exists() and not (text := path.read_bytes()).endswith(b"\n"):
            os.truncate(path, text.rfind(b"\n") + 1)  # a crash has cut its last line short
        stored = {
            "format": _FORMAT,
            "space": list(map(str, plan.space)),
            "trials": plan.trials,
            "on": plan.queue.on,
            "parallel": plan.queue.parallel,
            "slurm": {key: to_text(value) for key, value in plan.queue.settings.items()},
            "cores": plan.cores,
            "memory": plan.memory,
        }
        with _reading(plan.folder):
            storage = _storage(plan.folder)
        if STUDY_NAME in optuna.get_all_study_names(storage):
            study = optuna.load_study(study_name=STUDY_NAME, storage=storage)
        else:
            study = optuna.create_study(storage=storage, study_name=STUDY_NAME, direction="maximize")
        study.set_user_attr("plan", stored)
        study.set_user_attr("problem", "")
        return cls(plan.folder)

    @property
    def problem(self) -> str:
        """Return the error that has interrupted the study, if any."""
        return str(self.study.user_attrs.get("problem", ""))

    def note_problem(self, problem: str) -> None:
        self.study.set_user_attr("problem", problem)

    def trials(self) -> list[Trial]:
        with _reading(self.plan.folder):
            trials = self.study.get_trials(deepcopy=False)
            fresh = self.study.user_attrs.get("fresh_scores", {})
            return [self._trial(each, fresh.get(str(each.number), {})) for each in trials]

    def add(self, point: Point) -> None:
        """Add a trial that has not ended."""
        distributions = {shown_key(each.key): distribution_of(each) for each in self.plan.space if each.key in point}
        params = {shown_key(key): value for key, value in point.items()}
        self.study.add_trial(optuna.create_trial(state=TrialState.RUNNING, params=params, distributions=distributions))

    def report(self, number: int, step: int, score: float) -> None:
        self._live_trial(number).report(score, step)

    def end(self, number: int, ending: Ending, score: float | None, reward: float, problem: str = "") -> None:
        details = {"ending": ending.value, "reward": reward, "problem": problem}
        self._live_trial(number).set_user_attr("result", details | {"run": self.plan.folder_of(number).name})
        self.study.tell(number, score if ending is Ending.FINISHED else None, _STATES[ending])

    def note_fresh_score(self, number: int, seed: int, score: float | None) -> None:
        """Store a finalist's score on a fresh seed. Optuna does not let a trial that has ended take an attribute."""
        fresh = self.study.user_attrs.get("fresh_scores", {})
        fresh.setdefault(str(number), {})[str(seed)] = score
        self.study.set_user_attr("fresh_scores", fresh)

    def _live_trial(self, number: int) -> optuna.Trial:
        study_id = self._storage.get_study_id_from_name(STUDY_NAME)
        return optuna.Trial(self.study, self._storage.get_trial_id_from_study_id_trial_number(study_id, number))

    def _trial(self, stored: FrozenTrial, fresh: dict[str, float | None]) -> Trial:
        result: dict[str, Any] = stored.user_attrs.get("result", {})
        scores = dict(stored.intermediate_values)
        if stored.value is not None and scores:
            scores[max(scores)] = stored.value  # the user may have asked for another evaluation in the last interval
        return Trial(
            stored.number,
            {
                each.key: stored.params[name]
                for each in self.plan.space
                if (name := shown_key(each.key)) in stored.params
            },
            Ending(result.get("ending", "failed")) if stored.state.is_finished() else None,
            scores,
            result.get("reward", 0.0),
            result.get("problem", ""),
            {int(seed): score for seed, score in fresh.items()},
        )


def _storage(folder: Path) -> JournalStorage:
    # The default lock is a symbolic link, which Windows lets only administrators make.
    path = str(folder / JOURNAL_FILE)
    return JournalStorage(JournalFileBackend(path, JournalFileOpenLock(path, _SECONDS_FOR_A_STALE_LOCK)))


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInput(f"cannot read {folder / JOURNAL_FILE}: {error.strerror}") from None
    except (ValueError, LookupError, TypeError, AttributeError, AssertionError):
        raise BadInput(f"{folder / JOURNAL_FILE} is damaged, or is not the journal of a study by Reins") from None
