"""Follows a model's own `learn()`: what is due at each of the points where it is safe to step in."""

import itertools
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from ..config.budget import is_episodic
from ..config.changes import changed_live, describe_changes, why_no_evaluation
from ..config.run_config import Settings
from ..doctor.config_checks import exploration_finding
from ..doctor.exceptions import Diagnosed
from ..doctor.findings import endless_evaluation
from ..doctor.step_checks import row_of
from ..errors import CommandFailed
from ..protocol.link import Link
from ..runs import marks
from ..runs.folder import RunFolder
from ..runs.status import Finding, Pace, Phase
from .checkpoint.save import Moment
from .command_loop import Attendant
from .eval_checkpoint_schedule import Milestones, eval_capped
from .hooks import Abandon, Interrupt, instrumented
from .imitation.learner import Teacher
from .live_settings import retune, run_down_finding
from .monitoring.frame_capture import Camera
from .monitoring.logger import Recorder
from .monitoring.policy_sync import PolicySender
from .monitoring.step_monitor import Observer
from .requests import Controls
from .rng import capture_random_state
from .state import Subject
from .takeover.actions import checked_action
from .takeover.controller import Helm

_PATIENCE_WITH_A_CALLBACK = 10
_LONGER_THAN_ANY_EPISODE = 3


class Engine:
    """It is `hooks.Hooks`, and ties the other parts together. One engine serves every `learn()` of a run.

    `counters` are those of the checkpoint that the model was restored from.
    """

    def __init__(self, subject: Subject, folder: RunFolder, link: Link, counters: dict[str, Any]) -> None:
        self.subject, self._folder, self._link = subject, folder, link
        self._progress = link.progress
        self.controls = Controls(link, self)
        self.attendant = Attendant(self, link)
        self.camera = Camera(link)
        self.recorder = Recorder(link, folder.path, subject.config, subject.steps)
        self._policy_sender = PolicySender(link)
        self._meet_environments(counters)
        self.milestones = Milestones(
            self, folder, link, self.recorder, self.attendant.attend, self.attendant.write_patiently
        )
        self.stopped = False
        self.env_problem: str | None = None
        """Why the environments' state is not worth saving, once that is so."""
        self.bookmark: dict[str, Any] = {}
        """Saved with each checkpoint, for a script to find its place again."""
        self.on_failure: Callable[[BaseException], None] = lambda _: None
        self._update_step = 0
        self._predictions: Sequence[int] = ()
        """By a callback since the last step of training: the length of each of its episodes."""
        self._refill_until = counters.get("refill_until", 0)
        self._progress.person_steps = counters.get("person_steps", 0)
        self._progress.agreed_steps = counters.get("agreed_steps", 0)
        self._publish_steps()
        link.rescue = self._rescue_from_outside

    def turn_to(self, subject: Subject) -> None:
        """A script's next `learn()`."""
        is_same = subject.model is self.subject.model and subject.model.env is self.observer.env
        self.subject, self.env_problem = subject, None
        if is_same:
            self.observer.subject = self.helm.teacher.subject = subject
            self.camera.taps = subject.taps
        else:
            self._meet_environments({})
        self._publish_steps()

    @contextmanager
    def following(self, *, open_ended: bool) -> Iterator[None]:
        subject = self.subject
        self.recorder.offset = subject.offset
        lender = subject.taps.local[0] if subject.config.simulator.single_instance else None
        if lender:
            lender.between_episodes = self.attendant.between_episodes
        try:
            with instrumented(subject.model, self, open_ended=open_ended):
                yield
        finally:
            if lender:
                lender.between_episodes = None

    def adopt(self, settings: Settings, keys_given: Collection[str]) -> None:
        """Takes over new values of the live settings."""
        subject = self.subject
        subject.config = retune(
            subject.model, subject.config, subject.config.changed(settings), keys_given, subject.offset
        )
        self._publish_steps()
        self._link.emit(subject.config)
        self._link.emit(run_down_finding(subject))
        self._link.emit(exploration_finding(subject.config))

    def after_learning(self) -> None:
        """A script's `learn()` has come to its own end, without a last look at what is due."""
        if not self.stopped:
            self.attendant.between_rollouts = self.subject.is_spent
            self.milestones.reach_boundary(last=False)
            self.attendant.attend()

    def report(self, error: BaseException) -> Finding:
        """Tells of an error that has ended `learn()`, and then keeps what can be kept."""
        finding = self.observer.explain(error)
        self._link.emit(finding, urgent=True)
        self.env_problem = "it had raised an exception"
        self.milestones.rescue(only_if_learned=finding.code == "crashed")
        return finding

    def share_policy(self, *, now: bool = False) -> None:
        if self.controls.wants_policy:
            self._policy_sender.send(self.subject.model, self.subject.steps, now=now)

    def close(self) -> None:
        self._link.rescue = lambda: False
        self.milestones.evaluator.close()

    def before_rollout(self) -> None:
        if self.stopped:
            raise Interrupt
        self.attendant.between_rollouts = True
        self._progress.phase = self._collecting_phase()
        self.helm.teacher.teach(self.attendant.attend, self._weights_changing)
        self.share_policy()
        self.milestones.reach_boundary(last=self.subject.is_spent)
        self.attendant.attend()
        if self.subject.is_spent:
            raise Interrupt
        self.attendant.between_rollouts = False

    def before_action(self) -> None:
        subject, vitals = self.subject, self.observer.vitals
        if subject.is_spent and is_episodic(subject.config):
            overrun = subject.steps - subject.config.steps
            if vitals.seems_endless or overrun > _LONGER_THAN_ANY_EPISODE * (vitals.longest_episode or math.inf):
                self.milestones.reach_boundary(last=True)
                raise Interrupt  # the budget ends the run, since the episode will not
        self.attendant.attend(paced=True)
        self._progress.phase = self._collecting_phase()

    def after_step(self, step: dict[str, Any]) -> None:
        was_finite = self.observer.vitals.non_finite is None
        self._predictions, self._progress.phase = (), self._collecting_phase()
        self._count_step()
        self.helm.pacer.count_step(self.controls.pace)
        sample = self.observer.agent_stepped(step)
        self.helm.teacher.agent_stepped(float(sample.rewards[0]))
        if was_finite and self.observer.vitals.non_finite:
            with self.attendant.stepping():
                self.milestones.rescue()  # before the weights are spoilt too
        if self.camera.tracing:
            self.camera.tracer.add(row_of(sample.observations, 0), sample.actions[0], sample.rewards[0])
        if self.controls.watching and self.camera.is_due(full_speed=self.controls.pace is Pace.MAX):
            self.helm.note_opinion(row_of(step["new_obs"], 0))
            self.camera.shoot()
        if (score := self.recorder.dumped_score) is not None:
            self.recorder.dumped_score = None
            with self.attendant.stepping():
                self.milestones.note_score(self.subject.steps, float(score))
        if self.subject.config.algorithm.on_policy:
            self.attendant.unstored = step
            self.attendant.attend(paced=True)
            self.attendant.unstored = None

    def before_update(self) -> None:
        if self.subject.steps < self._refill_until:
            raise Interrupt
        self._progress.phase = Phase.UPDATING
        self._update_step = self.subject.steps

    def before_minibatch(self) -> None:
        self.attendant.attend()
        self.helm.teacher.count_minibatch()
        self._weights_changing()

    def after_update(self) -> None:
        self._weights_changing()
        if self.observer.updated(self._update_step) and (finding := self.observer.spoilt()):
            if not self.subject.config.script:
                raise Diagnosed(finding)
            self._link.emit(finding)

    def during_callback(self, episode_starts: Any) -> None:
        """A script's own evaluation is cut only far beyond any episode known, since its results are to stay."""
        starts = zip(np.asarray(episode_starts).flat, itertools.cycle(self._predictions or [0]))
        self._predictions = [1 if is_start else count + 1 for is_start, count in starts]
        length = max(self._predictions, default=0)
        self._progress.phase, subject, vitals = Phase.EVALUATING, self.subject, self.observer.vitals
        time_limit = subject.description and subject.description.time_limit
        longest = max(subject.config.eval.max_steps, 2 * vitals.longest_episode, time_limit or 0)
        if episode_starts is not None or vitals.seems_endless:
            if length == longest + 1:
                self._link.emit(endless_evaluation(subject.steps, longest, _PATIENCE_WITH_A_CALLBACK * longest))
            if length > _PATIENCE_WITH_A_CALLBACK * longest:
                self._link.emit(eval_capped(subject.steps, 1, length - 1))
                raise Abandon
        with self.attendant.stepping():
            self.attendant.attend()

    def failed(self, error: BaseException) -> None:
        self.on_failure(error)

    def moment(self) -> Moment:
        driver = self.helm.driver
        problem = "a person was driving it" if driver and driver.takeover.steps else None
        problem = "it was saved in the middle of a step" if self.attendant.mid_step else problem
        counters = {
            "person_steps": self._progress.person_steps,
            "agreed_steps": self._progress.agreed_steps,
            "teaching": self.helm.teacher.state(),
            "episode_touched": self.observer.episode_touched,
            "refill_until": self._refill_until,
            **self.bookmark,
        }
        random_state = self.milestones.evaluator.training_random_state or capture_random_state()
        return Moment(
            self.attendant.between_rollouts,
            self.env_problem or problem,
            self.attendant.unstored,
            random_state,
            counters,
        )

    def stop_here(self) -> None:
        self.stopped = True
        self.env_problem = self.env_problem or self.moment().env_problem
        raise Interrupt

    def change(self, settings: Settings) -> None:
        before, after = self.subject.config, changed_live(self.subject.config, settings)
        if after.eval.every and not before.eval.every:
            self.check_evaluation()
        self.adopt(settings, settings)
        if changes := describe_changes(before, after, settings):
            self._link.mark(marks.CHANGE, changes)
            self._link.notify(f"Changed at step {self.subject.steps:,}: {changes}")

    def check_action(self, action: Any) -> Any:
        return checked_action(action, self.subject.model.env, masked=self.subject.config.algorithm.uses_masks)

    def check_takeover(self) -> None:
        self.helm.check_takeover()

    def check_evaluation(self) -> None:
        if problem := why_no_evaluation(self.subject.config):
            raise CommandFailed(problem)

    def reconsider(self) -> None:
        self.helm.teacher.demonstrations_changed()

    def _weights_changing(self) -> None:
        self.milestones.weights_changing()
        self._policy_sender.policy_changed()

    def _meet_environments(self, counters: dict[str, Any]) -> None:
        is_touched = bool(counters.get("episode_touched"))
        self.observer = Observer(self.subject, self._link, self.recorder, episode_touched=is_touched)
        self.camera.point_at(self.subject.taps)
        self._progress.device, self._progress.threads = str(self.subject.model.device), torch.get_num_threads()
        teacher = Teacher(self.subject, self._folder, self._link, self.recorder, counters.get("teaching", {}))
        self.helm = Helm(
            self.observer,
            teacher,
            self._link,
            self.controls,
            self.camera,
            self._folder,
            self._count_step,
            self.attendant.write_patiently,
        )

    def _rescue_from_outside(self) -> bool:
        if not self.attendant.freeze() and self._progress.phase is Phase.SAVING:
            return False
        self.env_problem = "it was ended by force"
        return self.milestones.rescue()

    def _count_step(self) -> None:
        self._progress.steps = self.subject.steps
        if self.helm.driver or self._progress.steps >= self.subject.config.steps:  # nothing else moves the end
            self._publish_steps()
        self.controls.count_step()
        self.camera.scene_changed()

    def _publish_steps(self) -> None:
        self._progress.total_steps, self._progress.steps = self.subject.total_steps, self.subject.steps

    def _collecting_phase(self) -> Phase:
        model = self.subject.model
        is_warming_up = (
            model.num_timesteps < getattr(model, "learning_starts", 0) or self.subject.steps < self._refill_until
        )
        return Phase.WARMING_UP if is_warming_up else Phase.COLLECTING
