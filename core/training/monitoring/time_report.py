"""Record where a run's time goes, and note what would help when one part takes most of it."""

from time import perf_counter

from ...config.threads import helpful_threads
from ...doctor.slow_lines import LineSampler, SlowLines
from ...findings import catalogue, slow_parts
from ...findings.finding import Code, Finding
from ...protocol.link import Link
from ...runs.folder import RunFolder
from ...runs.metrics import TIME_SHARE, TimePart
from ...runs.status import Pace
from ...util.cores import usable_cores
from ..shared_state import TrainingState
from .metrics_writer import MetricsKVWriter

_SHORTEST_INTERVAL = 1.0
_LONGEST_INTERVAL = 30.0
_REPORTS_WHILE_TIME_DOUBLES = 20
_DOMINANT_SHARE = 0.5
_SHARE_TO_CLEAR = 0.4
SECONDS_TO_JUDGE = 4.0
_SECONDS_TO_JUDGE_A_YOUNG_RUN = 15.0
"""Until its first update, any run is all rollout. A short run need not hear of its policy or its updates either."""


class TimeReport:
    """Turn the state's `TimeSplit` into the `time/share/` metrics and the finding `slow-part`."""

    def __init__(self, state: TrainingState, folder: RunFolder, link: Link, metrics_writer: MetricsKVWriter) -> None:
        self._state = state
        self._folder = folder
        self._link = link
        self._metrics_writer = metrics_writer
        self._first_step = state.steps
        self.due_at = perf_counter() + _SHORTEST_INTERVAL
        """The time of `perf_counter` from which `report` is to be called again."""
        self._noted: TimePart | None = None
        self._is_sampling = False
        self._sampler: LineSampler | None = None
        self._slow_lines: SlowLines = []

    def report(self, *, is_last: bool = False) -> None:
        """Record each part's share of the time since the run was started or resumed, and judge the largest."""
        seconds = self._state.time_split.seconds()
        total = sum(seconds.values())
        interval = min(max(total / _REPORTS_WHILE_TIME_DOUBLES, _SHORTEST_INTERVAL), _LONGEST_INTERVAL)
        self.due_at = perf_counter() + interval
        if self._state.steps <= self._first_step or not total:
            return
        shares = {part: each / total for part, each in seconds.items()}
        self._metrics_writer.record(self._state.steps, {TIME_SHARE + part.value: each for part, each in shares.items()})
        if self._noted and shares[self._noted] < _SHARE_TO_CLEAR:
            self._noted = None
            self._link.emit(catalogue.cleared(Code.SLOW_PART))
        part = max(shares, key=shares.__getitem__)
        if self._noted or shares[part] < _DOMINANT_SHARE or self._link.progress.pace is not Pace.MAX:
            self.stop_sampling()
            return
        is_young = part in (TimePart.POLICY, TimePart.UPDATE) or not seconds[TimePart.UPDATE]
        if part is TimePart.ENVIRONMENT and not (self._is_sampling or self._slow_lines or is_last):
            self._start_sampling()
        elif total >= (_SECONDS_TO_JUDGE_A_YOUNG_RUN if is_young else SECONDS_TO_JUDGE):
            self.stop_sampling()
            self._noted = part
            self._link.emit(self._note(part, shares[part], seconds[part]))

    def stop_sampling(self) -> None:
        """Keep what the sampler has found. Call it before the environments can be closed or replaced."""
        if self._is_sampling:
            self._is_sampling = False
            self._slow_lines = self._sampler.finish() if self._sampler else self._state.envs.call("slowest_lines")

    def close(self) -> None:
        """End the sampler's thread. A worker's ends with its process, which may be dead already."""
        if self._sampler:
            self._sampler.finish()

    def _start_sampling(self) -> None:
        self._is_sampling = True
        self._sampler = None if self._state.envs.has_workers else LineSampler()
        if not self._sampler:
            self._state.envs.call("sample_lines")

    def _note(self, part: TimePart, share: float, seconds: float) -> Finding:
        state = self._state
        config = state.config
        step = state.steps
        run = "" if config.script else str(self._folder.path)
        can_add_envs = not config.simulator.single_instance
        has_workers = state.envs.has_workers
        has_images = bool(state.description and state.description.has_images)
        is_on_cpu = state.model.device.type == "cpu"
        match part:
            case TimePart.ENVIRONMENT:
                a_step = seconds / (step - self._first_step) * (state.model.n_envs if has_workers else 1)
                return slow_parts.environment(
                    step, share, a_step, self._slow_lines, can_add_envs=can_add_envs, has_workers=has_workers, run=run
                )
            case TimePart.POLICY:
                has_spare = is_on_cpu and self._link.progress.threads > 1 and not has_images
                return slow_parts.policy(step, share, can_add_envs=can_add_envs, has_spare_threads=has_spare, run=run)
            case TimePart.UPDATE:
                threads = helpful_threads(config, usable_cores()) if is_on_cpu else None
                wants_gpu = is_on_cpu and has_images
                return slow_parts.update(step, share, config.hyperparams, threads, wants_gpu=wants_gpu, run=run)
            case TimePart.EVALUATION:
                return slow_parts.evaluation(step, share, 0 if config.script else config.eval.every)
            case TimePart.SAVING:
                return slow_parts.saving(step, share, 0 if config.script else config.checkpoint.every)
            case TimePart.CALLBACKS:
                return slow_parts.callbacks(step, share)
        return slow_parts.reins(step, share)
