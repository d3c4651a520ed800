"""Try changes of a run's settings for a few seconds each, one kind after the other, and keep what is faster."""

import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing
from dataclasses import dataclass

import psutil

from ..batches.capacity import require_free_simulator
from ..config.run_config import RunConfig, Settings
from ..doctor.error_findings import FindingError
from ..doctor.report import as_assignments
from ..errors import BadInput, CommandFailed
from ..launch.env_check import measure_memory
from ..launch.run_again import config_to_run_again
from ..process.child_task import ChildTask
from ..process.child_task_main import Placeholder
from ..runs.folder import RunFolder
from ..util.cores import usable_cores
from ..util.formatting import MISSING, format_duration, format_value
from .candidates import N_ENVS, Series, effects_on_learning, env_series, thread_series

SECONDS_EACH = 2.0
_LONGEST_TRIAL = 180
_GAIN = 1.15
"""A change must be this many times as fast to count, since timings are noisy."""
_GAIN_TO_GO_ON = 1.05
_SHARE_OF_MEMORY = 0.6
_SECONDS_TO_MEASURE_LOAD = 0.5
_BUSY_PERCENT = 40

_Timing = tuple[float, str, int, bool]


@dataclass(frozen=True)
class SpeedTrial:
    """A speed trial holds some changes of the settings and their steps per second, or why they could not be timed."""

    changes: Settings
    speed: float = 0.0
    problem: str = ""

    @property
    def title(self) -> str:
        return " ".join(as_assignments(self.changes)) or "your settings"

    def cells(self, baseline: "SpeedTrial") -> list[str]:
        """Return its row of a table: the changes, the speed, and that against the baseline's."""
        if self.problem:
            return [self.title, MISSING, self.problem]
        ratio = self.speed / baseline.speed
        return [self.title, format_value(self.speed), f"{ratio:.{1 if ratio >= 0.1 else 2}f}×"]


@dataclass(frozen=True)
class SpeedOffer:
    """A speed offer holds all trials, and the fastest changes, which are empty if none is clearly faster.

    The two speeds are from a second timing, since the best of many trials is partly luck.
    """

    trials: list[SpeedTrial]
    changes: Settings
    speed_before: float
    speed: float
    steps: int
    """The run's budget."""
    effects: list[str]
    """What the changes do to the learning."""
    was_busy: bool
    """Whether other programs were using the machine's cores when the trials began."""

    @property
    def conclusion(self) -> str:
        before, after = (format_duration(self.steps / each) for each in (self.speed_before, self.speed))
        busy = " Other programs were using the cores, so try again when they are idle." * self.was_busy
        if not self.changes:
            return f"Nothing is clearly faster. The whole budget takes about {before}, without evaluations.{busy}"
        gain = (
            f"Timed once more, {SpeedTrial(self.changes).title} is {self.speed / self.speed_before:.1f} times as fast"
        )
        saving = f": about {after} for the whole budget in place of {before}, without evaluations" * (before != after)
        return f"{gain}{saving}.{busy}"


def require_own_settings(config: RunConfig) -> None:
    if config.script:
        raise BadInput("a script chooses its own environments, threads and device, so Reins cannot try others")


def find_faster_for_run(
    folder: RunFolder, on_trial: Callable[[SpeedTrial], object], cancelled: Callable[[], bool]
) -> SpeedOffer:
    return find_faster(config_to_run_again(folder), on_trial, cancelled)


def find_faster(
    config: RunConfig, on_trial: Callable[[SpeedTrial], object], cancelled: Callable[[], bool] = lambda: False
) -> SpeedOffer:
    """Time the settings and changes of them, and pass each trial to `on_trial` as it ends.

    The settings' paths must be resolved. If the settings themselves fail, that is raised.
    """
    require_own_settings(config)
    if config.simulator.single_instance:
        require_free_simulator()
    cores = usable_cores()
    was_busy = psutil.cpu_percent(_SECONDS_TO_MEASURE_LOAD) > _BUSY_PERCENT
    with closing(_Search(config, on_trial, cancelled)) as search:
        if search.has_gpu:
            search.try_each([[{"device": "cuda" if search.device == "cpu" else "cpu"}]])
        search.try_each(env_series(config, cores))
        if search.best.changes.get("device", search.device) == "cpu":
            search.try_each(thread_series(search.threads, cores))
        before = after = search.trials[0]
        if search.best.changes:
            before, after = search.time({}), search.time(search.best.changes)
    if before.problem or after.speed < before.speed * _GAIN:
        before = after = search.trials[0]
    effects = effects_on_learning(config, after.changes)
    return SpeedOffer(search.trials, after.changes, before.speed, after.speed, config.steps, effects, was_busy)


class _Search:
    """Have a child process time the settings, and keep the trials and the best of them."""

    def __init__(
        self, config: RunConfig, on_trial: Callable[[SpeedTrial], object], cancelled: Callable[[], bool]
    ) -> None:
        self._config = config
        self._on_trial = on_trial
        self._cancelled = cancelled
        self._child = ExitStack()
        self._task: ChildTask | None = None
        self._free_memory = self._lowest_memory = measure_memory().available
        try:
            speed, self.device, self.threads, self.has_gpu = self._ask({})
        except FindingError as error:
            cause = f"{error.finding.message}\n{error.finding.detail}".strip()
            raise CommandFailed(f"training fails with these settings: {cause}") from None
        except TimeoutError:
            raise CommandFailed(f"these settings did not start to train within {_LONGEST_TRIAL} s") from None
        self.best = SpeedTrial({}, speed)
        self.trials = [self.best]
        self._memory_for_an_env = (self._free_memory - self._lowest_memory) / config.n_envs
        on_trial(self.best)

    def close(self) -> None:
        self._task = None
        self._child.close()

    def try_each(self, all_series: list[Series]) -> None:
        """Add each series' changes to the best so far, and go along the series while that gains."""
        start = self.best
        for series in all_series:
            before = start
            for changes in series:
                trial = self._time_if_it_fits(start.changes | changes)
                self.trials.append(trial)
                self._on_trial(trial)
                if trial.speed >= self.best.speed * _GAIN:
                    self.best = trial
                if trial.speed < before.speed * _GAIN_TO_GO_ON:
                    break
                before = trial

    def time(self, changes: Settings) -> SpeedTrial:
        try:
            return SpeedTrial(changes, self._ask(changes)[0])
        except FindingError as error:
            problem = error.finding.message
        except TimeoutError:
            problem = f"no answer within {_LONGEST_TRIAL} s"
        except BadInput as error:
            problem = str(error)
        return SpeedTrial(changes, problem=f"failed: {problem.splitlines()[0]}")

    def _time_if_it_fits(self, changes: Settings) -> SpeedTrial:
        """Time some changes, unless the last trial's use of memory says that their environments would not fit."""
        count = changes.get(N_ENVS, self._config.n_envs)
        if N_ENVS in changes and count * self._memory_for_an_env > _SHARE_OF_MEMORY * self._free_memory:
            return SpeedTrial(changes, problem="not tried: too little memory")
        trial = self.time(changes)
        self._memory_for_an_env = (self._free_memory - self._lowest_memory) / count
        return trial

    def _ask(self, changes: Settings) -> _Timing:
        """Return what `time_trials` yields for some changes. After a failure, the next call gets a new process."""
        if not self._task:
            function = "sb3_reins.core.training.speed_trial:time_trials"
            task = ChildTask(self._config, function, SECONDS_EACH, Placeholder.MESSAGE_QUEUE)
            self._task = self._child.enter_context(task)
        self._lowest_memory = self._free_memory
        self._task.send((changes, self._task.stack_collector.folder))
        try:
            answer: _Timing | None = self._task.next(time.monotonic() + _LONGEST_TRIAL, self._poll)
            if answer is None:
                raise CancelledError
        except BaseException:
            self.close()
            raise
        return answer

    def _poll(self) -> bool:
        self._lowest_memory = min(self._lowest_memory, measure_memory().available)
        return self._cancelled()
