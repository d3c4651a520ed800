"""Run evaluations and save checkpoints when they are due."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from ..doctor.error_findings import FindingError, exception_summary, traceback_of
from ..findings import catalogue
from ..protocol.link import CheckpointsChanged, Link, Output
from ..runs import plot_marks
from ..runs.checkpoints import BEST, FINAL, MANUAL, PERIODIC, RESCUE, list_checkpoints, read_checkpoint
from ..runs.folder import RunFolder
from ..runs.status import Phase
from ..util.error_log import logging_errors
from ..util.formatting import counted, format_value
from .checkpoint.full_disk import write_or_pause
from .checkpoint.save import ResumeState, save_checkpoint, weights_digest
from .evaluation import Evaluator, borrowed_env, lent_for_evaluation, second_env
from .monitoring.metrics_writer import MetricsKVWriter
from .monitoring.step_monitor import StepMonitor
from .pending_commands import Requests
from .rng import capture_random_state
from .shared_state import TrainingState

_ENDLESS_EPISODE_CAP = 1000


def _passed_multiple(interval: int, earlier: int, step: int) -> bool:
    return interval > 0 and step // interval > earlier // interval


class EvalCheckpointSchedule:
    """Evaluate and save at the first rollout boundary after each interval, and keep `best/` up to date.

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
        counters: Callable[[], dict[str, Any]],
    ) -> None:
        self._state = state
        self._folder = folder
        self._link = link
        self._write_or_pause = partial(write_or_pause, requests=requests, link=link)
        self._monitor = monitor
        self._metrics_writer = metrics_writer
        self._counters = counters
        if state.config.simulator.single_instance:
            make_env = lambda cap: borrowed_env(state.envs.local[0], state.config, cap)  # noqa: E731
        else:
            make_env = partial(second_env, state.config, state.description.keepalive if state.description else None)
        self.evaluator = Evaluator(state.model, make_env, state.config)
        self.evaluator.load(folder.evaluations, state.steps)
        best = read_checkpoint(folder.best)
        self._best_score = best.score if best and best.score is not None else -math.inf
        self._last_boundary = state.steps
        self._current_score: tuple[int, float] | None = None
        self.evaluating = False
        self.evaluation_due = False
        """An evaluation is waiting for the episode of a single-instance simulator to end."""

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
        # A run shorter than the interval still gets a score and a best model.
        never_evaluated = last and config.eval.every > 0 and not self.evaluator.history
        if _passed_multiple(config.eval.every, earlier, step) or never_evaluated:
            if config.simulator.single_instance:
                self.evaluation_due = True
            else:
                self.evaluate(between_steps)
        # A checkpoint at step 0 shows early whether this model can be saved in this folder at all.
        if step == 0 or _passed_multiple(config.checkpoint.every, earlier, step):
            self._save(PERIODIC)

    def evaluate(self, between_steps: Callable[[], None], *, announce: bool = False) -> None:
        """Evaluate the policy, and record the result. With `announce` the user is notified; otherwise it is logged."""
        state = self._state
        monitor = self._monitor
        cap = self.evaluator.cap
        self._require_finite()
        self.evaluating = True
        self.evaluation_due = False
        self.evaluator.model = state.model
        is_endless = monitor.step_checks.seems_endless and max(monitor.step_checks.lengths) >= _ENDLESS_EPISODE_CAP
        longest = state.config.eval.max_steps
        cap.steps = min(longest, _ENDLESS_EPISODE_CAP) if is_endless else longest
        try:
            with self._link.progress.in_phase(Phase.EVALUATING):
                result = self.evaluator.evaluate(state.steps, between_steps)
        finally:
            self.evaluating = False
        self._metrics_writer.record(result.step, result.scalars())
        self._write_or_pause(partial(self.evaluator.save, self._folder.evaluations))
        self._link.emit(
            replace(catalogue.eval_capped(result.step, cap.episodes_cut, cap.steps), cleared=not cap.episodes_cut)
        )
        self.note_score(result.step, result.mean)
        score = f"{format_value(result.mean)} over {counted(len(result.rewards), 'episode')}"
        sentence = f"Evaluation at step {result.step:,}: {score}"
        if announce:
            self._link.notify(sentence)
        else:
            self._link.emit(Output(sentence + "\n", is_ours=True))

    def evaluate_in_borrowed_env(self, between_steps: Callable[[], None], *, announce: bool) -> None:
        with lent_for_evaluation(self._state.envs.local[0]):
            self.evaluate(between_steps, announce=announce)
        self._monitor.step_stats.restart_gap_timer()

    def note_score(self, step: int, mean: float) -> None:
        """Note the mean reward of an evaluation, by Reins or by a script, and save `best/` unless it is worse."""
        self._current_score = step, mean
        is_late = step >= self._state.config.steps / 2
        self._monitor.training_checks.evaluated(step, mean, is_late=is_late)
        # On a tie the newer model wins, since it has had more training.
        if mean >= self._best_score:
            self._save(BEST, step)
            self._best_score = mean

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

        A non-finite model is not saved, and an error in saving is only logged. With `only_if_learned`, weights that a
        checkpoint has already are not saved either.
        """
        state = self._state
        with logging_errors("The emergency save failed", Exception):
            known = {each.weights for each in list_checkpoints(self._folder)}
            if not (self._monitor.non_finite() or (only_if_learned and weights_digest(state.model) in known)):
                self._write(RESCUE, state.steps)
                return True
        return False

    def _require_finite(self) -> None:
        if finding := self._monitor.non_finite():
            raise FindingError(finding)

    def _save(self, kind: str, step: int | None = None) -> bool:
        state = self._state
        try:
            self._require_finite()
            return self._write_or_pause(partial(self._write, kind, state.steps if step is None else step))
        except Exception as error:
            if not state.config.script:
                raise
            # A failed save must not end a script that would train on without Reins.
            self._link.emit(catalogue.cannot_save(state.steps, exception_summary(error), traceback_of(error)))
            return False

    def _write(self, kind: str, step: int) -> None:
        state = self._state
        random_state = self.evaluator.training_random_state or capture_random_state()
        point = state.point
        resume_state = ResumeState(
            point.between_rollouts, state.why_envs_differ(), point.unstored, random_state, self._counters()
        )
        score = self._current_score[1] if self._current_score and self._current_score[0] == step else None
        with self._link.progress.in_phase(Phase.SAVING):
            save_checkpoint(state.model, state.envs, self._folder, state.config, resume_state, kind, step, score)
        self._link.emit(CheckpointsChanged())
