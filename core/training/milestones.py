"""Evaluations and checkpoints: when they are due, and what comes of them."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Protocol

import torch
from stable_baselines3.common.base_class import BaseAlgorithm

from ..config.spec import RunConfig
from ..display import counted, format_value
from ..runs import marks
from ..runs.checkpoints import BEST, FINAL, MANUAL, PERIODIC, RESCUE, read_checkpoint
from ..runs.folder import RunFolder
from ..runs.status import Phase
from .checkpoints import save_checkpoint
from .evaluation import Evaluator
from .link import Link, Output, Saved
from .recorder import Recorder
from .snapshot import Moment


class Trainer(Protocol):
    """What the milestones need of the engine."""

    config: RunConfig

    def moment(self) -> Moment: ...

    def during_evaluation(self) -> None: ...

    def write_patiently(self, write: Callable[[], None]) -> None: ...


def _passed_multiple(interval: int, earlier: int, step: int) -> bool:
    return interval > 0 and step // interval > earlier // interval


class Milestones:
    def __init__(
        self,
        model: BaseAlgorithm,
        trainer: Trainer,
        folder: RunFolder,
        link: Link,
        recorder: Recorder,
        evaluator: Evaluator,
    ) -> None:
        self._model = model
        self._trainer = trainer
        self._folder = folder
        self._link = link
        self._recorder = recorder
        self._evaluator = evaluator
        evaluator.load(folder.evaluations)
        best = read_checkpoint(folder.best)
        self._best_score = best.score if best and best.score is not None else -math.inf
        self._last_boundary = model.num_timesteps
        self._scored: tuple[int, float] | None = None
        self.evaluating = False

    def weights_changing(self) -> None:
        self._scored = None

    def reach_boundary(self, *, last: bool) -> None:
        config, earlier, step = self._trainer.config, self._last_boundary, self._model.num_timesteps
        self._last_boundary = step
        # A run shorter than the interval still gets a score and a best model.
        never_evaluated = last and config.eval.every > 0 and not self._evaluator.history
        if _passed_multiple(config.eval.every, earlier, step) or never_evaluated:
            self.evaluate()
        # The one at step 0 finds out early whether this model can be saved here at all.
        if step == 0 or _passed_multiple(config.checkpoint.every, earlier, step):
            self._save(PERIODIC)

    def evaluate(self, *, announce: bool = False) -> None:
        self.evaluating = True
        try:
            with self._link.progress.in_phase(Phase.EVALUATING):
                result = self._evaluator.evaluate(self._trainer.during_evaluation)
        finally:
            self.evaluating = False
        self._scored = result.step, result.mean
        self._recorder.record(result.step, result.scalars())
        self._trainer.write_patiently(partial(self._evaluator.save, self._folder.evaluations))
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
        self._save(MANUAL)
        self._link.mark(marks.CHECKPOINT)
        self._link.notify(f"Checkpoint saved at step {self._model.num_timesteps:,}")

    def save_final(self) -> None:
        self._save(FINAL)

    def rescue(self) -> None:
        """After an exception: keeps the model, unless its weights are what went wrong, or saving itself is."""
        if all(torch.isfinite(weights).all() for weights in self._model.policy.parameters()):
            with suppress(Exception):
                self._write(RESCUE, self._model.num_timesteps)

    def _save(self, kind: str, step: int | None = None) -> None:
        self._trainer.write_patiently(partial(self._write, kind, self._model.num_timesteps if step is None else step))

    def _write(self, kind: str, step: int) -> None:
        score = self._scored[1] if self._scored and self._scored[0] == step else None
        with self._link.progress.in_phase(Phase.SAVING):
            save_checkpoint(self._model, self._folder, self._trainer.config, self._trainer.moment(), kind, step, score)
        self._link.emit(Saved())
