"""Run evaluations and save checkpoints when they are due."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

from ..config.changeable_settings import evaluation_caveat
from ..doctor.error_boundary import Part
from ..doctor.error_findings import FindingError, exception_summary, explain, traceback_of
from ..doctor.stacks import stack_of
from ..errors import BadInput
from ..findings import catalogue
from ..findings.finding import Code
from ..protocol.commands import Evaluate
from ..protocol.link import CheckpointsChanged, Link, Output
from ..runs import metrics, plot_marks
from ..runs.checkpoints import (
    BEST,
    CHOSEN_BY_EVALUATION,
    FINAL,
    MANUAL,
    MOST_SUCCESSFUL,
    PERIODIC,
    RESCUE,
    CheckpointLister,
    copy_checkpoint,
    read_checkpoint,
)
from ..runs.folder import RunFolder
from ..runs.status import Phase
from ..util.error_log import LOG
from ..util.formatting import counted, format_share, format_value
from .checkpoint.full_disk import write_or_pause
from .checkpoint.prune import prune
from .checkpoint.save import ResumeState, save_checkpoint, weights_digest
from .evaluation import Evaluator, borrowed_env, lent_for_evaluation, second_env
from .monitoring.metrics_writer import MetricsKVWriter
from .monitoring.step_monitor import StepMonitor
from .pending_commands import Requests
from .recording.recorder import EpisodeRecorder
from .rng import capture_random_state
from .shared_state import TrainingState
from .time_split import EVALUATION, SAVING

_ENDLESS_EPISODE_CAP = 1000
_LOWEST_RANK = -math.inf, -math.inf


def _passed_multiple(interval: int, earlier: int, step: int) -> bool:
    return interval > 0 and step // interval > earlier // interval


class EvalCheckpointSchedule:
    """Evaluate and save at the first rollout boundary after each interval, and keep the best checkpoints.

    `counters` returns the engine's state for a checkpoint. Each `between_steps` is called between the steps of an
    evaluation, and may block or raise.
    """

    def __init__(
        self,
        state: TrainingState,
        folder: RunFolder,
        link: Link,
        requests: Requests,
        monitor: StepMonitor,
        metrics_writer: MetricsKVWriter,
        recorder: EpisodeRecorder,
        taught_seeds: Callable[[], set[int]],
        counters: Callable[[], dict[str, Any]],
    ) -> None:
        self._state = state
        self._folder = folder
        self._link = link
        self._write_or_pause = partial(write_or_pause, requests=requests, link=link)
        self._requests = requests
        self._monitor = monitor
        self._metrics_writer = metrics_writer
        self._counters = counters
        if state.config.simulator.single_instance:
            make_env = lambda cap: borrowed_env(state.envs.local[0], state.config, cap)  # noqa: E731
        else:
            keepalive = state.description.keepalive if state.description else None
            make_env = lambda cap: second_env(state.config, keepalive, cap)  # noqa: E731
        self.evaluator = Evaluator(state.model, make_env, state.config, link.progress)
        self.evaluator.new_collector = recorder.collector
        self._recorder = recorder
        self._taught_seeds = taught_seeds
        link.boundary.retry(Part.RUN_FILES, self.evaluator.load, folder.evaluations, state.steps)
        self._ranks: dict[str, tuple[float, float]] = {}
        link.boundary.retry(Part.RUN_FILES, self._rank_kept_checkpoints)
        self._checkpoints = CheckpointLister(folder)
        self._has_missed_metric = False
        self._best_was_hurried = False
        self._last_boundary = state.steps
        self._evaluated_until = self.evaluator.history[-1].step if self.evaluator.history else state.steps
        """As `_last_boundary`, but earlier on resuming, since the stop may have cut off an evaluation that was due."""
        self._current_score: tuple[int, dict[str, float]] | None = None
        self.evaluating = False
        self.evaluation_due = False
        """An evaluation is waiting for the episode of a single-instance simulator to end."""

    def _rank_kept_checkpoints(self) -> None:
        """Rank what an earlier segment has kept. After a change of `eval.best_by`, the most successful may be best."""
        for kind in CHOSEN_BY_EVALUATION:
            if (kept := read_checkpoint(self._folder.path / kind)) and kept.score is not None:
                values = next((each.scalars() for each in self.evaluator.history if each.step == kept.step), {})
                values |= {} if kept.success is None else {metrics.EVAL_SUCCESS: kept.success}
                values |= {metrics.EVAL_REWARD: kept.score}
                self._ranks[kind] = self._rank(kind, values)
                if (rank := self._rank(BEST, values)) > self._ranks.get(BEST, rank):
                    copy_checkpoint(kept, self._folder, BEST)
                    self._ranks[BEST] = rank
                    self._link.emit(CheckpointsChanged())

    def weights_changing(self) -> None:
        """Forget the last evaluation's score, so that no checkpoint of other weights is saved with it."""
        self._current_score = None

    def reach_boundary(self, between_steps: Callable[[], None], *, last: bool) -> None:
        """Evaluate and save if an interval has passed since the previous rollout. `last` marks the end of the run."""
        state = self._state
        config = state.config
        earlier = self._last_boundary
        step = state.steps
        self._last_boundary = step
        # A run shorter than the interval still gets a score and a best model, and again when it is extended.
        history = self.evaluator.history
        lacks_score = not history or history[-1].step < step < config.eval.every
        is_due = _passed_multiple(config.eval.every, self._evaluated_until, step)
        is_due |= last and config.eval.every > 0 and lacks_score
        self._evaluated_until = step
        if is_due and Part.EVALUATION not in self._link.boundary.failed:
            if config.simulator.single_instance:
                self.evaluation_due = True
            else:
                self.evaluate(between_steps)
        # A checkpoint at step 0 shows early whether this model can be saved in this folder at all.
        if step == 0 or _passed_multiple(config.checkpoint.every, earlier, step):
            self._save(PERIODIC)

    def evaluate(self, between_steps: Callable[[], None], *, announce: bool = False) -> None:
        """Evaluate the policy, and record the result. With `announce` the user is notified; otherwise it is logged.

        After a failure, training goes on, and only the evaluations that the user asks for are tried.
        """
        self.evaluation_due = False
        if not self._is_finite():
            self._requests.refuse(Evaluate, "The weights are not finite, so they are not evaluated")
            return
        boundary = self._link.boundary
        boundary.failed.discard(Part.EVALUATION)
        self.evaluating = True
        try:
            self._evaluate(between_steps, announce=announce)
        except Exception as error:
            is_in_environment = stack_of(error).is_in_environment
            if is_in_environment and self._state.config.simulator.single_instance:
                raise  # that is the environment that trains
            if is_in_environment or isinstance(error, BadInput | FindingError):
                boundary.failed.add(Part.EVALUATION)
                self._link.emit(catalogue.evaluation_dropped(explain(error, self._state.steps)), urgent=True)
            boundary.report(Part.EVALUATION, error)
            self._requests.refuse(Evaluate, f"The evaluation has failed: {exception_summary(error)}")
        finally:
            self.evaluating = False

    def _evaluate(self, between_steps: Callable[[], None], *, announce: bool) -> None:
        state = self._state
        checks = self._monitor.step_checks
        evaluator = self.evaluator
        cap = evaluator.cap
        evaluator.model = state.model
        is_endless = checks.seems_endless and max(checks.lengths) >= _ENDLESS_EPISODE_CAP
        longest = state.config.eval.max_steps
        cap.steps = min(longest, _ENDLESS_EPISODE_CAP) if is_endless else longest
        has_no_end = checks.seems_endless and not (checks.longest_episode or state.model.ep_info_buffer)
        variables_kept = nullcontext() if state.config.simulator.single_instance else state.envs.variables_kept()
        with self._link.progress.in_phase(Phase.EVALUATING), state.time_split.counting(EVALUATION), variables_kept:
            result = evaluator.evaluate(state.steps, between_steps, is_hurried=has_no_end)
            self._recorder.keep(evaluator.collector)
            evaluator.collector = None
        if len(evaluator.history) == 1 and (caveat := evaluation_caveat(state.config)):
            self._link.notify(caveat)
        values = result.scalars()
        self._metrics_writer.record(result.step, values)
        self._link.boundary.retry(
            Part.RUN_FILES, self._write_or_pause, partial(evaluator.save, self._folder.evaluations)
        )
        capped = catalogue.eval_capped(result.step, cap.episodes_cut, cap.steps, is_max_steps=cap.steps == longest)
        self._link.emit(replace(capped, cleared=not cap.episodes_cut))
        if self._best_was_hurried and not result.was_hurried:
            self._ranks.clear()  # the score of a few steps is no match for that of whole episodes
        self._best_was_hurried = result.was_hurried
        self.note_score(result.step, values)
        score = f"{format_value(result.mean)} over {counted(len(result.rewards), 'episode')}"
        success = f", {format_share(values[metrics.EVAL_SUCCESS])} success" if result.successes else ""
        sentence = f"Evaluation at step {result.step:,}: {score}{success}"
        first = state.config.eval.seed
        if taught := sum(first <= seed < first + len(result.rewards) for seed in self._taught_seeds()):
            sentence += f". The agent was taught on {taught} of its seeds"
        if announce:
            self._link.notify(sentence)
        else:
            self._link.emit(Output(sentence + "\n", is_ours=True))

    def evaluate_in_borrowed_env(self, between_steps: Callable[[], None], *, announce: bool) -> None:
        with lent_for_evaluation(self._state.envs.local[0]):
            self.evaluate(between_steps, announce=announce)
        self._monitor.step_stats.restart_gap_timer()

    def note_score(self, step: int, values: dict[str, float]) -> None:
        """Note the metrics of an evaluation, by Reins or a script, and save `best/` and `most_successful/` if due."""
        mean = values[metrics.EVAL_REWARD]
        metric = self._state.config.eval.metric
        if metric not in values and not self._has_missed_metric:
            self._has_missed_metric = True
            self._link.notify(f"The evaluation has no {metric} for eval.best_by, so the reward decides what is best")
        self._current_score = step, values
        is_late = step >= self._state.config.steps / 2
        self._link.boundary.call(
            Part.LEARNING_CHECKS, self._monitor.training_checks.evaluated, step, mean, is_late=is_late
        )
        for kind in CHOSEN_BY_EVALUATION if metrics.EVAL_SUCCESS in values else (BEST,):
            rank = self._rank(kind, values)
            # On a tie the newer model wins, since it has had more training.
            if not math.isnan(mean) and rank >= self._ranks.get(kind, _LOWEST_RANK):
                self._save(kind, step)
                self._ranks[kind] = rank

    def _rank(self, kind: str, values: dict[str, float]) -> tuple[float, float]:
        """Return what orders evaluations for this kind of checkpoint: its metric, and on a tie the reward."""
        metric = metrics.EVAL_SUCCESS if kind == MOST_SUCCESSFUL else self._state.config.eval.metric
        return values.get(metric, -math.inf), values[metrics.EVAL_REWARD]

    def save_manual(self) -> bool:
        """Save the checkpoint that the user has asked for, and return whether that worked."""
        if not self._save(MANUAL):
            return False
        self._link.mark(plot_marks.CHECKPOINT)
        self._link.notify(f"Checkpoint saved at step {self._state.steps:,}")
        return True

    def save_final(self) -> None:
        self._save(FINAL)

    def emergency_save(self, *, only_if_learned: bool = False) -> bool:
        """Try an emergency save after a failure, and return whether it worked.

        A non-finite model is not saved. With `only_if_learned`, weights that a checkpoint has already are not saved
        either.
        """
        state = self._state
        try:
            known = {each.weights for each in self._checkpoints.list()}
            if not (self._monitor.non_finite() or (only_if_learned and weights_digest(state.model) in known)):
                self._write(RESCUE, state.steps)
                return True
        except Exception as error:
            LOG.exception("The emergency save failed")
            self._link.emit(catalogue.cleared(Code.CANNOT_SAVE))
            self._link.emit(catalogue.emergency_save_failed(state.steps, exception_summary(error), traceback_of(error)))
        return False

    def _is_finite(self) -> bool:
        """Return whether the model is finite. If it is not, a run ends here, and a script is left to go on."""
        finding = self._monitor.non_finite()
        if finding and not self._state.config.script:
            raise FindingError(finding)
        if finding:
            self._link.emit(finding)
        return not finding

    def _save(self, kind: str, step: int | None = None) -> bool:
        """Save a checkpoint, and return whether that worked.

        A failure ends the run only if nothing of it could be kept: at its first step and at its last. A script goes on.
        """
        state = self._state
        if not self._is_finite():
            return False
        is_vital = (kind == FINAL or not state.steps) and not state.config.script
        try:
            write = partial(self._write, kind, state.steps if step is None else step)
            is_saved = self._write_or_pause(write, always=is_vital)
        except Exception as error:
            if is_vital:
                raise
            self._link.emit(catalogue.cannot_save(state.steps, exception_summary(error), traceback_of(error)))
            return False
        self._link.emit(catalogue.cleared(Code.CANNOT_SAVE))
        return is_saved

    def _write(self, kind: str, step: int) -> None:
        state = self._state
        random_state = self.evaluator.training_random_state or capture_random_state()
        point = state.point
        resume_state = ResumeState(
            point.between_rollouts,
            state.why_envs_differ(),
            point.unstored,
            random_state,
            self._counters(),
            state.callbacks,
            state.source,
        )
        values = self._current_score[1] if self._current_score and self._current_score[0] == step else {}
        score = values.get(metrics.EVAL_REWARD), values.get(metrics.EVAL_SUCCESS)
        with self._link.progress.in_phase(Phase.SAVING), state.time_split.counting(SAVING):
            arguments = state.model, state.envs, self._folder, state.config, resume_state, kind, step, *score
            if saved := save_checkpoint(*arguments):
                prune(self._checkpoints.list(), saved, state.config.checkpoint.keep)
        self._link.emit(CheckpointsChanged())
