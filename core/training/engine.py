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
from ..doctor.exceptions import FindingError
from ..doctor.step_checks import row_of
from ..errors import CommandFailed
from ..findings import catalogue
from ..findings.finding import Code, Finding
from ..protocol.link import Link
from ..runs import marks
from ..runs.folder import RunFolder
from ..runs.status import Pace, Phase
from .checkpoint.save import ResumeState
from .command_loop import CommandLoop
from .eval_checkpoint_schedule import EvalCheckpointSchedule
from .hooks import Abandon, Interrupt, instrumented
from .imitation.learner import ImitationLearner
from .live_settings import apply_live_settings, run_down_finding
from .monitoring.frame_capture import FrameCapture
from .monitoring.logger import MetricsKVWriter
from .monitoring.policy_sync import PolicySender
from .monitoring.step_monitor import StepMonitor
from .requests import Requests
from .rng import capture_random_state
from .state import TrainingState
from .takeover.actions import checked_action
from .takeover.controller import TakeoverController

_PATIENCE_WITH_A_CALLBACK = 10
_LONGER_THAN_ANY_EPISODE = 3


class Engine:
    """It is `hooks.Hooks`, and ties the other parts together. One engine serves every `learn()` of a run.

    `counters` are those of the checkpoint that the model was restored from.
    """

    def __init__(self, state: TrainingState, folder: RunFolder, link: Link, counters: dict[str, Any]) -> None:
        self.state, self._folder, self._link = state, folder, link
        self._progress = link.progress
        self.requests = Requests(link, self)
        self.command_loop = CommandLoop(self, link)
        self.frame_capture = FrameCapture(link)
        self.metrics_writer = MetricsKVWriter(link, folder.path, state.config, state.steps)
        self._policy_sender = PolicySender(link)
        self._meet_environments(counters)
        self.schedule = EvalCheckpointSchedule(
            self,
            folder,
            link,
            self.metrics_writer,
            self.command_loop.process_requests,
            self.command_loop.write_or_pause,
        )
        self.stopped = False
        self.env_problem: str | None = None
        """Why the environments' state is not worth saving, once that is so."""
        self.script_position: dict[str, Any] = {}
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

    def turn_to(self, state: TrainingState) -> None:
        """A script's next `learn()`."""
        is_same = state.model is self.state.model and state.model.env is self.monitor.env
        self.state, self.env_problem = state, None
        if is_same:
            self.monitor.state = self.takeover_controller.learner.state = state
            self.frame_capture.envs = state.envs
        else:
            self._meet_environments({})
        self._publish_steps()

    @contextmanager
    def following(self, *, open_ended: bool) -> Iterator[None]:
        state = self.state
        self.metrics_writer.offset = state.offset
        lender = state.envs.local[0] if state.config.simulator.single_instance else None
        if lender:
            lender.between_episodes = self.command_loop.between_episodes
        try:
            with instrumented(state.model, self, open_ended=open_ended):
                yield
        finally:
            if lender:
                lender.between_episodes = None

    def adopt(self, settings: Settings, keys_given: Collection[str]) -> None:
        """Takes over new values of the live settings."""
        state = self.state
        state.config = apply_live_settings(
            state.model, state.config, state.config.changed(settings), keys_given, state.offset
        )
        self._publish_steps()
        self._link.emit(state.config)
        self._link.emit(run_down_finding(state))
        self._link.emit(exploration_finding(state.config))

    def after_learning(self) -> None:
        """A script's `learn()` has come to its own end, without a last look at what is due."""
        if not self.stopped:
            self.command_loop.between_rollouts = self.state.is_spent
            self.schedule.reach_boundary(last=False)
            self.command_loop.process_requests()

    def report(self, error: BaseException) -> Finding:
        """Tells of an error that has ended `learn()`, and then keeps what can be kept."""
        finding = self.monitor.explain(error)
        self._link.emit(finding, urgent=True)
        self.env_problem = "it had raised an exception"
        self.schedule.rescue(only_if_learned=finding.code == Code.CRASHED)
        return finding

    def share_policy(self, *, now: bool = False) -> None:
        if self.requests.wants_policy:
            self._policy_sender.send(self.state.model, self.state.steps, now=now)

    def close(self) -> None:
        self._link.rescue = lambda: False
        self.schedule.evaluator.close()

    def before_rollout(self) -> None:
        if self.stopped:
            raise Interrupt
        self.command_loop.between_rollouts = True
        self._progress.phase = self._collecting_phase()
        self.takeover_controller.learner.teach(self.command_loop.process_requests, self._weights_changing)
        self.share_policy()
        self.schedule.reach_boundary(last=self.state.is_spent)
        self.command_loop.process_requests()
        if self.state.is_spent:
            raise Interrupt
        self.command_loop.between_rollouts = False

    def before_action(self) -> None:
        state, step_checks = self.state, self.monitor.step_checks
        if state.is_spent and is_episodic(state.config):
            overrun = state.steps - state.config.steps
            if step_checks.seems_endless or overrun > _LONGER_THAN_ANY_EPISODE * (
                step_checks.longest_episode or math.inf
            ):
                self.schedule.reach_boundary(last=True)
                raise Interrupt  # the budget ends the run, since the episode will not
        self.command_loop.process_requests(paced=True)
        self._progress.phase = self._collecting_phase()

    def after_step(self, step: dict[str, Any]) -> None:
        was_finite = self.monitor.step_checks.non_finite is None
        self._predictions, self._progress.phase = (), self._collecting_phase()
        self._count_step()
        self.takeover_controller.pacer.count_step(self.requests.pace)
        sample = self.monitor.agent_stepped(step)
        self.takeover_controller.learner.agent_stepped(float(sample.rewards[0]))
        if was_finite and self.monitor.step_checks.non_finite:
            with self.command_loop.stepping():
                self.schedule.rescue()  # before the weights are spoilt too
        if self.frame_capture.tracing:
            self.frame_capture.tracer.add(row_of(sample.observations, 0), sample.actions[0], sample.rewards[0])
        if self.requests.watching and self.frame_capture.is_due(full_speed=self.requests.pace is Pace.MAX):
            self.takeover_controller.note_policy_output(row_of(step["new_obs"], 0))
            self.frame_capture.capture()
        if (score := self.metrics_writer.dumped_score) is not None:
            self.metrics_writer.dumped_score = None
            with self.command_loop.stepping():
                self.schedule.note_score(self.state.steps, float(score))
        if self.state.config.algorithm.on_policy:
            self.command_loop.unstored = step
            self.command_loop.process_requests(paced=True)
            self.command_loop.unstored = None

    def before_update(self) -> None:
        if self.state.steps < self._refill_until:
            raise Interrupt
        self._progress.phase = Phase.UPDATING
        self._update_step = self.state.steps

    def before_minibatch(self) -> None:
        self.command_loop.process_requests()
        self.takeover_controller.learner.count_minibatch()
        self._weights_changing()

    def after_update(self) -> None:
        self._weights_changing()
        if self.monitor.updated(self._update_step) and (finding := self.monitor.non_finite()):
            if not self.state.config.script:
                raise FindingError(finding)
            self._link.emit(finding)

    def during_callback(self, episode_starts: Any) -> None:
        """A script's own evaluation is cut only far beyond any episode known, since its results are to stay."""
        starts = zip(np.asarray(episode_starts).flat, itertools.cycle(self._predictions or [0]))
        self._predictions = [1 if is_start else count + 1 for is_start, count in starts]
        length = max(self._predictions, default=0)
        self._progress.phase, state, step_checks = Phase.EVALUATING, self.state, self.monitor.step_checks
        time_limit = state.description and state.description.time_limit
        longest = max(state.config.eval.max_steps, 2 * step_checks.longest_episode, time_limit or 0)
        if episode_starts is not None or step_checks.seems_endless:
            if length == longest + 1:
                self._link.emit(catalogue.endless_evaluation(state.steps, longest, _PATIENCE_WITH_A_CALLBACK * longest))
            if length > _PATIENCE_WITH_A_CALLBACK * longest:
                self._link.emit(catalogue.eval_capped(state.steps, 1, length - 1))
                raise Abandon
        with self.command_loop.stepping():
            self.command_loop.process_requests()

    def failed(self, error: BaseException) -> None:
        self.on_failure(error)

    def resume_state(self) -> ResumeState:
        timer = self.takeover_controller.timer
        problem = "a person was driving it" if timer and timer.takeover.steps else None
        problem = "it was saved in the middle of a step" if self.command_loop.mid_step else problem
        counters = {
            "person_steps": self._progress.person_steps,
            "agreed_steps": self._progress.agreed_steps,
            "teaching": self.takeover_controller.learner.saved_state(),
            "episode_touched": self.monitor.episode_touched,
            "refill_until": self._refill_until,
            **self.script_position,
        }
        random_state = self.schedule.evaluator.training_random_state or capture_random_state()
        return ResumeState(
            self.command_loop.between_rollouts,
            self.env_problem or problem,
            self.command_loop.unstored,
            random_state,
            counters,
        )

    def stop_here(self) -> None:
        self.stopped = True
        self.env_problem = self.env_problem or self.resume_state().env_problem
        raise Interrupt

    def change(self, settings: Settings) -> None:
        before, after = self.state.config, changed_live(self.state.config, settings)
        if after.eval.every and not before.eval.every:
            self.check_evaluation()
        self.adopt(settings, settings)
        if changes := describe_changes(before, after, settings):
            self._link.mark(marks.CHANGE, changes)
            self._link.notify(f"Changed at step {self.state.steps:,}: {changes}")

    def check_action(self, action: Any) -> Any:
        return checked_action(action, self.state.model.env, masked=self.state.config.algorithm.uses_masks)

    def check_takeover(self) -> None:
        self.takeover_controller.check_takeover()

    def check_evaluation(self) -> None:
        if problem := why_no_evaluation(self.state.config):
            raise CommandFailed(problem)

    def reconsider(self) -> None:
        self.takeover_controller.learner.demonstrations_changed()

    def _weights_changing(self) -> None:
        self.schedule.weights_changing()
        self._policy_sender.policy_changed()

    def _meet_environments(self, counters: dict[str, Any]) -> None:
        is_touched = bool(counters.get("episode_touched"))
        self.monitor = StepMonitor(self.state, self._link, self.metrics_writer, episode_touched=is_touched)
        self.frame_capture.point_at(self.state.envs)
        self._progress.device, self._progress.threads = str(self.state.model.device), torch.get_num_threads()
        learner = ImitationLearner(
            self.state, self._folder, self._link, self.metrics_writer, counters.get("teaching", {})
        )
        self.takeover_controller = TakeoverController(
            self.monitor,
            learner,
            self._link,
            self.requests,
            self.frame_capture,
            self._folder,
            self._count_step,
            self.command_loop.write_or_pause,
        )

    def _rescue_from_outside(self) -> bool:
        if not self.command_loop.freeze() and self._progress.phase is Phase.SAVING:
            return False
        self.env_problem = "it was ended by force"
        return self.schedule.rescue()

    def _count_step(self) -> None:
        self._progress.steps = self.state.steps
        if (
            self.takeover_controller.timer or self._progress.steps >= self.state.config.steps
        ):  # nothing else moves the end
            self._publish_steps()
        self.requests.count_step()
        self.frame_capture.scene_changed()

    def _publish_steps(self) -> None:
        self._progress.total_steps, self._progress.steps = self.state.total_steps, self.state.steps

    def _collecting_phase(self) -> Phase:
        model = self.state.model
        is_warming_up = (
            model.num_timesteps < getattr(model, "learning_starts", 0) or self.state.steps < self._refill_until
        )
        return Phase.WARMING_UP if is_warming_up else Phase.COLLECTING
