"""Evaluations and checkpoints: when they are due, and what comes of them."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from stable_baselines3.common.base_class import BaseAlgorithm

from ..config.spec import RunConfig
from ..display import counted, format_value
from ..runs import marks
from ..runs.folder import BEST, FINAL, MANUAL, PERIODIC, RESCUE, RunFolder
from ..runs.status import Finding, Phase
from .checkpoints import Checkpoints
from .evaluation import Evaluator
from .link import Link, Output, Saved
from .recorder import Recorder


class _Every:
    """Comes due once for each multiple of `interval` that the run passes; never, for 0."""

    def __init__(self, interval: int) -> None:
        self._interval = interval
        self._next = interval or math.inf

    def comes_due(self, step: int) -> bool:
        if step < self._next:
            return False
        self._next = (step // self._interval + 1) * self._interval
        return True


class Milestones:
    def __init__(
        self,
        model: BaseAlgorithm,
        config: RunConfig,
        folder: RunFolder,
        link: Link,
        recorder: Recorder,
        evaluator: Evaluator,
        during_evaluation: Callable[[], None],
    ) -> None:
        self._model = model
        self._config = config
        self._folder = folder
        self._link = link
        self._recorder = recorder
        self._evaluator = evaluator
        self._during_evaluation = during_evaluation
        self._checkpoints = Checkpoints(model, folder, config.checkpoint.keep)
        self._evaluation_timer = _Every(config.eval.every)
        self._checkpoint_timer = _Every(config.checkpoint.every)
        self._best_score = -math.inf
        self._scored: tuple[int, float] | None = None
        self.evaluating = False

    def weights_changing(self) -> None:
        self._scored = None

    def reach_boundary(self, *, last: bool = False) -> None:
        step = self._model.num_timesteps
        # A run shorter than the interval still gets a score and a best model.
        never_evaluated = last and self._config.eval.every > 0 and not self._evaluator.history
        if self._evaluation_timer.comes_due(step) or never_evaluated:
            self.evaluate()
        if self._checkpoint_timer.comes_due(step):
            with self._surviving_disk_errors():
                self._save(PERIODIC)

    def evaluate(self, *, announce: bool = False) -> None:
        self.evaluating = True
        try:
            with self._link.progress.in_phase(Phase.EVALUATING):
                result = self._evaluator.evaluate(self._during_evaluation)
        finally:
            self.evaluating = False
        self._scored = result.step, result.mean
        self._recorder.record(result.step, result.scalars())
        with self._surviving_disk_errors():
            self._evaluator.save(self._folder.evaluations)
            # Of equal scores the newest wins: it has had more training.
            if result.mean >= self._best_score:
                self._save(BEST, result.step)
                self._best_score = result.mean
        score = f"{format_value(result.mean)} over {counted(len(result.rewards), 'episode')}"
        sentence = f"Evaluation at step {result.step:,}: {score}"
        if announce:
            self._link.notify(sentence)
        else:
            self._link.emit(Output(sentence + "\n"))

    def save_by_hand(self) -> None:
        with self._surviving_disk_errors():
            self._save(MANUAL)
            self._link.mark(marks.CHECKPOINT)
            self._link.notify(f"Checkpoint saved at step {self._model.num_timesteps:,}")

    def save_final(self) -> None:
        self._save(FINAL)

    def rescue(self) -> None:
        """After an exception: keeps the model, unless its weights are what went wrong."""
        if all(torch.isfinite(weights).all() for weights in self._model.policy.parameters()):
            with self._surviving_disk_errors():
                self._save(RESCUE)

    def _save(self, kind: str, step: int | None = None) -> None:
        step = self._model.num_timesteps if step is None else step
        score = self._scored[1] if self._scored and self._scored[0] == step else None
        with self._link.progress.in_phase(Phase.SAVING):
            self._checkpoints.save(kind, step, score)
        self._link.emit(Saved())

    @contextmanager
    def _surviving_disk_errors(self) -> Iterator[None]:
        """Ending the run would throw away the very model that could not be saved."""
        try:
            yield
        except OSError as error:
            message = f"A checkpoint could not be saved, and training goes on: {error}"
            self._link.emit(Finding("disk", "warning", self._model.num_timesteps, message))
