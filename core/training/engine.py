"""Follow a model's own `learn()`, and do the work that is due at each of its safe points."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

import numpy as np
import torch

from ..config.step_budget import is_episodic
from ..doctor.error_boundary import Part
from ..doctor.error_findings import FindingError, explain
from ..findings import catalogue
from ..findings.finding import Code, Finding
from ..protocol.link import Link
from ..runs.folder import RunFolder
from ..runs.status import Pace, Phase
from .command_loop import CommandLoop
from .eval_checkpoint_schedule import EvalCheckpointSchedule
from .imitation.learner import ImitationLearner
from .instrument_model import Abandon, Interrupt, instrumented
from .keep_source import keep_source
from .monitoring.frame_capture import FrameCapture
from .monitoring.metrics_writer import MetricsKVWriter
from .monitoring.policy_sync import PolicySender
from .monitoring.step_monitor import StepMonitor
from .monitoring.time_report import TimeReport
from .pending_commands import Requests
from .recording.recorder import EpisodeRecorder
from .shared_state import TrainingState
from .speedups import speed_up
from .takeover.controller import TakeoverController

_CALLBACK_EPISODE_FACTOR = 10
"""A callback's evaluation episode is abandoned at this many times the longest episode known."""
_OVERRUN_EPISODE_FACTOR = 3
"""With `train_freq` in episodes, a run overruns its budget by at most this many times the longest episode."""


class Engine:
    """Run commands, evaluations and checkpoints at the safe points of SB3's `learn()`.

    It implements `instrument_model.Hooks`, and one engine serves every `learn()` of a run. It builds its parts in
    order, and each gets only earlier parts. `counters` are those of the checkpoint that the model was restored from.
    """

    def __init__(self, state: TrainingState, folder: RunFolder, link: Link, counters: dict[str, Any]) -> None:
        self.state = state
        self._folder = folder
        self._link = link
        self._progress = link.progress
        self._guarded = link.boundary.call
        self.metrics_writer = MetricsKVWriter(link, folder.path, state.config, state.steps)
        self.frame_capture = FrameCapture(state, link)
        self.monitor = StepMonitor(state, folder, link, self.metrics_writer, lambda: self._takeover.keymap)
        self._time_report = TimeReport(state, folder, link, self.metrics_writer)
        self._learner = ImitationLearner(state, folder, link, self.metrics_writer)
        self.requests = Requests(state, link, self._learner.demonstrations_changed)
        self.policy_sender = PolicySender(state, link, self.requests)
        self._takeover = TakeoverController(
            state, folder, link, self.requests, self.monitor, self.frame_capture, self._learner.demonstrations_changed
        )
        self.recorder = EpisodeRecorder(state, folder, link, self.monitor, lambda: self._takeover.keymap)
        self.schedule = EvalCheckpointSchedule(
            state,
            folder,
            link,
            self.requests,
            self.monitor,
            self.metrics_writer,
            self.recorder,
            lambda: self._learner.taught_seeds(),
            self._counters,
        )
        self.command_loop = CommandLoop(
            state, link, self.requests, self.schedule, self._takeover, self.frame_capture, self.policy_sender
        )
        self.monitor.episode_listeners += [self._learner.episode_ended, self._takeover.episode_ended]
        self.script_position: dict[str, Any] = {}
        """Saved with each checkpoint, so that a resumed script can skip its earlier calls of `learn()`."""
        self.on_failure: Callable[[BaseException], None] = lambda _: None
        self.on_update_start: Callable[[], None] = lambda: None
        self.on_update_end: Callable[[], None] = lambda: None
        self.before_first_rollout: Callable[[], None] | None = None
        self._update_step = 0
        self._callback_episode_lengths: Sequence[int] = ()
        """The length so far of each episode that a user's callback is playing. Each training step clears it."""
        self._refill_until = counters.get("refill_until", 0)
        self._progress.person_steps = counters.get("person_steps", 0)
        self._progress.agreed_steps = counters.get("agreed_steps", 0)
        self._start_model(counters)
        self._guarded(Part.TAKEOVER, self._takeover.start_controller)
        state.publish_steps(self._progress)
        link.emergency_save = self._emergency_save_from_other_thread

    @property
    def stopped(self) -> bool:
        return self.command_loop.stopped

    @property
    def longest_likely_episode(self) -> int:
        """Return the number of steps beyond which an episode of the user's own evaluation seems to have no end."""
        state = self.state
        time_limit = state.description and state.description.time_limit
        return max(state.config.eval.max_steps, 2 * self.monitor.step_checks.longest_episode, time_limit or 0)

    def switch_to(self, state: TrainingState) -> None:
        """Switch to a script's next `learn()`, which may have another model or other environments."""
        is_same = state.model is self.state.model and state.model.env is self.monitor.env
        # In place, since every part holds this object.
        kept = {name: vars(self.state)[name] for name in ("point", "source", "time_split")}
        vars(self.state).update(vars(state), **kept)
        if not is_same:
            self._start_model({})
        self.state.publish_steps(self._progress)

    @contextmanager
    def attached(self, *, open_ended: bool) -> Iterator[None]:
        """Install the hooks and the speed-ups on the model for one `learn()`. For `open_ended`, see `instrumented`."""
        state = self.state
        self.metrics_writer.offset = state.offset
        simulator = state.envs.local[0] if state.config.simulator.single_instance else None
        if simulator:
            simulator.between_episodes = self.command_loop.between_episodes
        try:
            with ExitStack() as hooks:
                around_update = self._guarded(Part.SPEEDUPS, hooks.enter_context, speed_up(state.model, state.config))
                hooks.enter_context(
                    instrumented(
                        state.model, self, state.time_split, around_update or nullcontext, open_ended=open_ended
                    )
                )
                yield
        finally:
            if simulator:
                simulator.between_episodes = None

    def learning_ended(self, *, is_last: bool) -> None:
        """Record and check the last steps of a `learn()`. `is_last` says that no other call will follow."""
        self.monitor.learning_ended(is_last=is_last)
        self._guarded(Part.TIME_SHARES, self._time_report.stop_sampling)
        if is_last:
            self._guarded(Part.TIME_SHARES, self._time_report.report, is_last=True)

    def after_learning(self) -> None:
        """Run any evaluation, checkpoint or command that is due once a script's `learn()` has returned.

        These normally run before the next rollout, and there will be none.
        """
        if not self.stopped:
            self.state.point.between_rollouts = self.state.is_budget_spent
            self.schedule.reach_boundary(self.command_loop.process_requests, last=False)
            self.command_loop.process_requests()

    def report(self, error: BaseException) -> Finding:
        """Report an error that has ended `learn()`, try an emergency save, and return the error's finding."""
        finding = self._link.boundary.retry(Part.LEARNING_CHECKS, self.monitor.explain, error)
        finding = finding or explain(error, self.state.steps)
        self._link.emit(finding, urgent=True)
        self.state.env_problem = "it had raised an exception"
        self.schedule.emergency_save(only_if_learned=finding.code == Code.CRASHED)
        return finding

    def close(self) -> None:
        self._link.emergency_save = lambda: False
        self._time_report.close()
        self.schedule.evaluator.close()

    def before_rollout(self) -> None:
        if prepare := self.before_first_rollout:
            self.before_first_rollout = None
            prepare()
        if self.stopped:
            raise Interrupt
        process_requests = self.command_loop.process_requests
        # A script's own loop decides when its `learn()` is over, unless the user's steps spend the budget here.
        is_script_overrun = self.state.config.script and self.state.is_budget_spent
        self.state.point.between_rollouts = True
        self._progress.phase = self._collecting_phase()
        self._guarded(Part.TEACHING, self._learner.teach, process_requests, self._weights_changing)
        self.policy_sender.send()
        self.schedule.reach_boundary(process_requests, last=self.state.is_budget_spent)
        process_requests()
        if self.state.is_budget_spent and not is_script_overrun:
            raise Interrupt
        self.state.point.between_rollouts = False

    def before_action(self) -> None:
        state = self.state
        if state.is_budget_spent and is_episodic(state.config):
            checks = self.monitor.step_checks
            overrun = state.steps - state.config.steps
            is_overdue = overrun > _OVERRUN_EPISODE_FACTOR * (checks.longest_episode or math.inf)
            # A script gets the weights that it would without Reins, unless it would never return.
            if checks.is_endless if state.config.script else checks.seems_endless or is_overdue:
                self.schedule.reach_boundary(self.command_loop.process_requests, last=True)
                raise Interrupt  # SB3 would wait for an episode that may never end
        self.command_loop.process_requests(paced=True)
        self._progress.phase = self._collecting_phase()

    def after_step(self, step: dict[str, Any]) -> None:
        was_finite = self.monitor.step_checks.non_finite is None
        self._callback_episode_lengths = ()
        self._progress.phase = self._collecting_phase()
        self._count_step()
        sample = self.monitor.agent_stepped(step)
        self._guarded(Part.TEACHING, self._learner.agent_stepped, sample.rewards)
        if was_finite and self.monitor.step_checks.non_finite:
            with self.command_loop.stepping():
                self.schedule.emergency_save()  # before the weights become non-finite too
        if self.state.time_split.switched_at >= self._time_report.due_at:
            self._guarded(Part.TIME_SHARES, self._time_report.report)
        if self.frame_capture.tracing:
            self._guarded(Part.FRAMES, self.frame_capture.trace, sample)
        if self.requests.watching and self.frame_capture.is_due(full_speed=self.requests.pace is Pace.MAX):
            self._guarded(Part.FRAMES, self._takeover.note_policy_output, step["new_obs"])
            self.frame_capture.capture()
        if evaluation := self.metrics_writer.dumped_evaluation:
            self.metrics_writer.dumped_evaluation = None
            with self.command_loop.stepping():
                self._guarded(Part.METRICS, self.schedule.note_score, self.state.steps, evaluation)
        if self.state.config.algorithm.on_policy:
            self.state.point.unstored = step
            self.command_loop.process_requests(paced=True)
            self.state.point.unstored = None

    def before_update(self) -> None:
        if self.state.steps < self._refill_until:
            raise Interrupt  # a resume without a replay buffer refills one before any update
        self._progress.phase = Phase.UPDATING
        self._update_step = self.state.steps
        self._guarded(Part.SCRIPT_CHECKS, self.on_update_start)

    def before_minibatch(self) -> None:
        self.command_loop.process_requests()
        self._learner.count_minibatch()
        self._weights_changing()

    def after_update(self) -> None:
        self._weights_changing()
        self._guarded(Part.SCRIPT_CHECKS, self.on_update_end)
        if self.monitor.updated(self._update_step) and (finding := self.monitor.non_finite()):
            if not self.state.config.script:
                raise FindingError(finding)
            self._link.emit(finding)

    def during_callback(self, episode_starts: Any) -> None:
        """Process requests during an evaluation by the user's callback, and abandon it if an episode never ends.

        The limit is far beyond the longest episode known, so that the results of a normal evaluation do not change.
        """
        state = self.state
        checks = self.monitor.step_checks
        starts = zip(np.asarray(episode_starts).flat, itertools.cycle(self._callback_episode_lengths or [0]))
        self._callback_episode_lengths = [1 if is_start else count + 1 for is_start, count in starts]
        length = max(self._callback_episode_lengths, default=0)
        self._progress.phase = Phase.EVALUATING
        longest = self.longest_likely_episode
        if episode_starts is not None or checks.seems_endless:
            if length == longest + 1:
                self._link.emit(catalogue.endless_evaluation(state.steps, longest, _CALLBACK_EPISODE_FACTOR * longest))
            if length > _CALLBACK_EPISODE_FACTOR * longest:
                self._link.emit(catalogue.eval_capped(state.steps, 1, length - 1, is_max_steps=True))
                raise Abandon
        with self.command_loop.stepping():
            self.command_loop.process_requests()

    def failed(self, error: BaseException) -> None:
        self.on_failure(error)

    def _counters(self) -> dict[str, Any]:
        """Return the engine's state for a checkpoint. Stored checkpoints have these keys, so they never change."""
        return {
            "person_steps": self._progress.person_steps,
            "agreed_steps": self._progress.agreed_steps,
            "teaching": self._learner.saved_state(),
            "episode_touched": self.monitor.episode_touched,
            "learning_review": self.monitor.saved_review(),
            "refill_until": self._refill_until,
            **self.script_position,
        }

    def _start_model(self, counters: dict[str, Any]) -> None:
        self._progress.device = str(self.state.model.device)
        self._progress.threads = torch.get_num_threads()
        self.state.source = self._link.boundary.retry(Part.SOURCE_COPY, keep_source, self.state, self._folder) or ""
        self.monitor.start_model(
            counters.get("learning_review", {}), episode_touched=bool(counters.get("episode_touched"))
        )
        self.frame_capture.start_model()
        self._learner.start_model(counters.get("teaching", {}))
        self._takeover.start_model()

    def _weights_changing(self) -> None:
        self.schedule.weights_changing()
        self.policy_sender.policy_changed()

    def _emergency_save_from_other_thread(self) -> bool:
        """Save the model before a force stop, while the training thread may be stuck. Return whether it was saved."""
        if not self.command_loop.freeze() and self._progress.phase is Phase.SAVING:
            return False
        self.state.env_problem = "it was ended by force"
        return self.schedule.emergency_save()

    def _count_step(self) -> None:
        self._progress.steps = self.state.steps
        if self.state.is_budget_spent:  # before that, the agent's steps do not change the total
            self.state.publish_steps(self._progress)
        self.requests.count_step()
        self._takeover.pacer.count_step(self.requests.pace)
        self.frame_capture.mark_outdated()

    def _collecting_phase(self) -> Phase:
        model = self.state.model
        is_warming_up = model.num_timesteps < getattr(model, "learning_starts", 0)
        return Phase.WARMING_UP if is_warming_up or self.state.steps < self._refill_until else Phase.COLLECTING
