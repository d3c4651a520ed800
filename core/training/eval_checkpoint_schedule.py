"""Evaluations and checkpoints: when they are due, and what comes of them."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Protocol

from ..doctor.exceptions import Diagnosed, sentence_of, traceback_of
from ..protocol.link import Link, Output, Saved
from ..runs import marks
from ..runs.checkpoints import BEST, FINAL, MANUAL, PERIODIC, RESCUE, list_checkpoints, read_checkpoint
from ..runs.folder import RunFolder
from ..runs.status import Finding, Phase
from ..util.formatting import counted, format_value
from .checkpoint.save import Moment, save_checkpoint, weights_digest
from .evaluation import Evaluator, borrowed_env, lent, second_env
from .monitoring.logger import Recorder
from .monitoring.step_monitor import Observer
from .state import Subject

_CAP_WHERE_NO_EPISODE_ENDS = 1000


class Trainer(Protocol):
    """What the milestones need of the engine."""

    subject: Subject
    observer: Observer

    def moment(self) -> Moment: ...


def _passed_multiple(interval: int, earlier: int, step: int) -> bool:
    return interval > 0 and step // interval > earlier // interval


class Milestones:
    """`attend` is called between the steps of an evaluation, and `write` does what may meet a full disk."""

    def __init__(
        self,
        trainer: Trainer,
        folder: RunFolder,
        link: Link,
        recorder: Recorder,
        attend: Callable[[], None],
        write: Callable[[Callable[[], None]], bool],
    ) -> None:
        self._trainer, self._attend, self._write_patiently = trainer, attend, write
        self._folder = folder
        self._link = link
        self._recorder = recorder
        subject = trainer.subject
        if subject.config.simulator.single_instance:
            source = lambda cap: borrowed_env(trainer.subject.taps.local[0], trainer.subject.config, cap)  # noqa: E731
        else:
            source = partial(second_env, subject.config, subject.description.keepalive if subject.description else None)
        self.evaluator = Evaluator(subject.model, source, subject.config)
        self.evaluator.load(folder.evaluations, subject.steps)
        best = read_checkpoint(folder.best)
        self._best_score = best.score if best and best.score is not None else -math.inf
        self._last_boundary = subject.steps
        self._scored: tuple[int, float] | None = None
        self.evaluating = False
        self.evaluation_due = False
        """A simulator's one environment is borrowed when its episode ends."""

    def weights_changing(self) -> None:
        self._scored = None

    def reach_boundary(self, *, last: bool) -> None:
        subject = self._trainer.subject
        config, earlier, step = subject.config, self._last_boundary, subject.steps
        self._last_boundary = step
        # A run shorter than the interval still gets a score and a best model.
        never_evaluated = last and config.eval.every > 0 and not self.evaluator.history
        if _passed_multiple(config.eval.every, earlier, step) or never_evaluated:
            if config.simulator.single_instance:
                self.evaluation_due = True
            else:
                self.evaluate()
        # The one at step 0 finds out early whether this model can be saved here at all.
        if step == 0 or _passed_multiple(config.checkpoint.every, earlier, step):
            self._save(PERIODIC)

    def evaluate(self, *, announce: bool = False) -> None:
        subject, observer, cap = self._trainer.subject, self._trainer.observer, self.evaluator.cap
        self._require_finite()
        self.evaluating, self.evaluation_due, self.evaluator.model = True, False, subject.model
        is_endless = observer.vitals.seems_endless and max(observer.vitals.lengths) >= _CAP_WHERE_NO_EPISODE_ENDS
        longest = subject.config.eval.max_steps
        cap.steps = min(longest, _CAP_WHERE_NO_EPISODE_ENDS) if is_endless else longest
        try:
            with self._link.progress.in_phase(Phase.EVALUATING):
                result = self.evaluator.evaluate(subject.steps, self._attend)
        finally:
            self.evaluating = False
        self._recorder.record(result.step, result.scalars())
        self._write_patiently(partial(self.evaluator.save, self._folder.evaluations))
        self._link.emit(replace(eval_capped(result.step, cap.episodes_cut, cap.steps), cleared=not cap.episodes_cut))
        self.note_score(result.step, result.mean)
        score = f"{format_value(result.mean)} over {counted(len(result.rewards), 'episode')}"
        sentence = f"Evaluation at step {result.step:,}: {score}"
        if announce:
            self._link.notify(sentence)
        else:
            self._link.emit(Output(sentence + "\n", is_ours=True))

    def evaluate_in_borrowed_env(self, *, announce: bool) -> None:
        with lent(self._trainer.subject.taps.local[0]):
            self.evaluate(announce=announce)
        self._trainer.observer.gauges.note_contact()

    def note_score(self, step: int, mean: float) -> None:
        """Of Reins' evaluation, or of a script's own."""
        self._scored = step, mean
        is_late = step >= self._trainer.subject.config.steps / 2
        self._trainer.observer.trends.evaluated(step, mean, is_late=is_late)
        # Of equal scores the newest wins: it has had more training.
        if mean >= self._best_score:
            self._save(BEST, step)
            self._best_score = mean

    def save_by_hand(self) -> bool:
        if not self._save(MANUAL):
            return False
        self._link.mark(marks.CHECKPOINT)
        self._link.notify(f"Checkpoint saved at step {self._trainer.subject.steps:,}")
        return True

    def save_final(self) -> None:
        self._save(FINAL)

    def rescue(self, *, only_if_learned: bool = False) -> bool:
        """After trouble: keeps the model, unless its weights are what went wrong, or saving itself is."""
        subject = self._trainer.subject
        with suppress(Exception):
            known = {each.weights for each in list_checkpoints(self._folder)}
            if not (self._trainer.observer.spoilt() or (only_if_learned and weights_digest(subject.model) in known)):
                self._write(RESCUE, subject.steps)
                return True
        return False

    def _require_finite(self) -> None:
        if finding := self._trainer.observer.spoilt():
            raise Diagnosed(finding)

    def _save(self, kind: str, step: int | None = None) -> bool:
        subject = self._trainer.subject
        try:
            self._require_finite()
            return self._write_patiently(partial(self._write, kind, subject.steps if step is None else step))
        except Exception as error:
            if not subject.config.script:
                raise
            # A script trains as it would without Reins, saved or not.
            message = f"No checkpoint can be saved, and the script goes on without: {sentence_of(error)}"
            self._link.emit(Finding("cannot-save", "warning", subject.steps, message, traceback_of(error)))
            return False

    def _write(self, kind: str, step: int) -> None:
        subject, moment = self._trainer.subject, self._trainer.moment()
        score = self._scored[1] if self._scored and self._scored[0] == step else None
        with self._link.progress.in_phase(Phase.SAVING):
            save_checkpoint(subject.model, subject.taps, self._folder, subject.config, moment, kind, step, score)
        self._link.emit(Saved())


def eval_capped(step: int, episodes: int, limit: int) -> Finding:
    message = (
        f"{counted(episodes, 'evaluation episode')} had not ended after {limit:,} steps, and got the score so far."
    )
    advice = "Give the environment a time limit. If its episodes really are that long, raise eval.max_steps."
    return Finding("eval-capped", "warning", step, message, advice=advice)
