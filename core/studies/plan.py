"""Plan a study, and derive the settings of its runs. Bad input raises before anything on disk is touched."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..batches.capacity import require_free_simulator
from ..batches.parse_seeds_and_grid import SLURM, BatchRequest
from ..batches.plan import Member, describe_environment, digest_of_settings, needs_of
from ..batches.slurm_settings import split_off_slurm
from ..config.parsers import Setting, count
from ..config.presets import merge_with_preset
from ..config.run_config import ENV_KWARGS, RunConfig, Settings, parse_config
from ..config.run_config import SLURM as SLURM_PREFIX
from ..errors import BadInput, BadSetting
from ..launch.env_check import EnvCreationError
from ..launch.prepare_job import resolve_demonstrations, title_of
from ..launch.resolve_paths import resolve_paths
from ..runs import metrics
from ..runs.create_and_find import folder_name
from ..runs.folder import RunFolder
from ..util import size_limits
from ..util.cores import usable_cores
from ..util.data_folder import home
from ..util.formatting import counted
from .default_space import space_from
from .extra import require_optuna
from .space import Point, Space

STUDIES = "studies"
"""The folder in Reins' home for studies that are given no other."""
TRIALS = Setting(
    "trials", 30, count(2, size_limits.TRIALS_IN_A_STUDY), "Runs to try. The first has the starting settings."
)
FRESH_SEEDS = 5

_SEED_GAP = 1000
"""Environment `i` of a run has the seed `seed + i`, so seeds that lie far apart share no starting states."""
_EVALUATION_METRICS = (metrics.EVAL_REWARD, metrics.EVAL_SUCCESS, metrics.EVAL_LENGTH, metrics.EVAL_STD)
_FEWEST_EVALUATIONS = 5
_JOBS_AT_ONCE = 8
_TRIALS_FOR_A_FINALIST = 8
_MOST_FINALISTS = 3


@dataclass(frozen=True)
class StudyPlan:
    """A study's plan holds its starting settings, its search space and its size, and where its runs train."""

    folder: Path
    start: RunConfig
    space: Space
    trials: int
    queue: BatchRequest
    """Says where the runs train and how many at once. Its settings are Slurm's alone."""
    cores: int
    memory: int
    """What a run with the starting settings needs."""

    @property
    def needs_confirmation(self) -> bool:
        return self.start.simulator.single_instance

    @property
    def at_once(self) -> int:
        """Return how many runs are kept under way. No more are queued, so that a new trial learns from the last."""
        usual = _JOBS_AT_ONCE if self.queue.on == SLURM else max(usable_cores() // self.cores, 1)
        return 1 if self.needs_confirmation else self.queue.parallel or usual

    @property
    def evaluation_interval(self) -> int:
        """Return about `eval.every`, but so that there is enough to prune on, and an evaluation at the end."""
        wanted = round(self.start.steps / self.start.eval.every) if self.start.eval.every else 0
        return max(self.start.steps // max(wanted, _FEWEST_EVALUATIONS), 1)

    @property
    def fresh_seeds(self) -> list[int]:
        return [(self.start.seed + _SEED_GAP * each) % 2**31 for each in range(1, FRESH_SEEDS + 1)]

    def config_at(self, point: Point) -> RunConfig:
        """Return the starting settings with a trial's values. Evaluations keep the starting environment."""
        changes_env = any(each.key.startswith(ENV_KWARGS) for each in self.space)
        fixed: Settings = {"eval.inherit_kwargs": False, "eval.env_kwargs": self.start.eval_source[1] or None}
        return self.start.changed(point | (fixed if changes_env else {}))

    def config_of(self, trial: int, point: Point) -> RunConfig:
        return self.config_at(point if trial else {})

    def folder_of(self, trial: int, fresh_seed: int | None = None) -> RunFolder:
        seed = "" if fresh_seed is None else f"_seed{fresh_seed}"
        return RunFolder(self.folder / f"{folder_name(title_of(self.start))}_trial{trial}{seed}")

    def member(self, trial: int, point: Point, fresh_seed: int | None = None) -> Member:
        """Return the run of a trial, or the one that repeats it on a fresh seed, with fresh evaluation episodes."""
        settings: Settings = {"eval.every": self.evaluation_interval, "checkpoint.keep": 1, "watch.probe": False}
        if fresh_seed is not None:
            settings |= {"seed": fresh_seed, "eval.seed": (self.start.eval.seed + fresh_seed - self.start.seed) % 2**31}
        config = self.config_of(trial, point).changed(settings)
        return Member(self.folder_of(trial, fresh_seed), config, max(self.cores, config.cores), self.memory, not trial)

    def require_free_simulator(self, run: RunFolder | None = None) -> None:
        """Raise `BadInput` if the study needs a simulator that another run is using.

        `run` is the one run that may be using it. Without that, any of the study's own runs may.
        """
        if self.needs_confirmation:
            require_free_simulator(run.path if run else self.folder)


def finalist_count(trials: int) -> int:
    return min(max(trials // _TRIALS_FOR_A_FINALIST, 1), _MOST_FINALISTS)


def trials_that_differ(trials: int, space: Space) -> int:
    """Return `trials`, or fewer if the space has too few points. The starting settings may be one more."""
    if all(each.size == 1 for each in space):
        raise BadInput("the search space has nothing to choose from. Give a setting a range, or several values")
    return int(min(trials, math.prod(each.size for each in space) + 1))


def describe_study(start: RunConfig, trials: int) -> str:
    """Say what a study trains."""
    finalists = finalist_count(trials)
    simulator = " They drive your simulator, one at a time." if start.simulator.single_instance else ""
    return (
        f"Up to {counted(trials, 'trial')} of {counted(start.steps, 'step')}, of which poor ones are ended early. Then "
        f"the best{f' {finalists}' * (finalists > 1)} and the starting settings are trained on {FRESH_SEEDS} fresh "
        f"seeds, which makes {(finalists + 1) * FRESH_SEEDS} more runs.{simulator}"
    )


def plan_study(request: BatchRequest, trials: int, lines: Sequence[str]) -> StudyPlan:
    """Check a request's settings and the lines of a search space, and plan their study."""
    require_optuna()
    settings, _ = split_off_slurm(request.settings)
    given = parse_config(merge_with_preset(request.preset, settings))
    if given.script:
        raise BadSetting("script", "a script chooses its own settings. To tune, name its environment: --env FILE.py")
    if given.eval.metric not in _EVALUATION_METRICS and not given.hyperparams["callback"]:
        raise BadSetting(
            "eval.best_by", f"evaluations have no {given.eval.metric}, only {', '.join(_EVALUATION_METRICS)}"
        )
    start = resolve_paths(resolve_demonstrations(given, request.base), request.base).changed({"teach.guided": False})
    description = describe_environment(start)
    space = space_from(lines, start, description)
    trials = trials_that_differ(trials, space)
    name = f"{folder_name(title_of(start))}_{digest_of_settings([start], *sorted(map(str, space)))}"
    folder = request.out.expanduser().resolve() if request.out else home() / STUDIES / name
    slurm = {key: value for key, value in request.settings.items() if key.startswith(SLURM_PREFIX)}
    queue = replace(request, settings=slurm, preset={})
    plan = StudyPlan(folder, start, space, trials, queue, *needs_of(start, description))
    _check_arguments(plan)
    return plan


def _check_arguments(plan: StudyPlan) -> None:
    """Raise `BadInput` if the environment cannot be made with any of a few examples of the searched `env_kwargs`.

    That finds a misspelt argument, and leaves a value that is only sometimes bad to fail its own trial.
    """
    arguments = [each for each in plan.space if each.key.startswith(ENV_KWARGS)]
    failures = []
    for index in range(3) if arguments else ():
        point = {each.key: each.examples[index % len(each.examples)] for each in arguments}
        try:
            describe_environment(plan.config_at(point))
            return
        except EnvCreationError as failure:
            failures.append(failure)
    if failures:
        raise failures[0]
