"""Pass control of the first environment between the agent and the user."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ...doctor.error_boundary import Part
from ...doctor.error_findings import exception_summary
from ...doctor.watch_steps import row_of
from ...envs.keymaps.keymap import KeyMap
from ...findings import catalogue
from ...protocol.commands import TakeOver
from ...protocol.link import Link
from ...runs import plot_marks
from ...runs.demonstrations import BY_CONTROLLER, EPISODE_KEYS, add_demonstration, list_demonstrations, set_score
from ...runs.folder import RunFolder
from ...util.formatting import counted, format_value
from ..checkpoint.full_disk import write_or_pause
from ..monitoring.frame_capture import FrameCapture
from ..monitoring.step_monitor import Episode, StepMonitor
from ..pacing import Pacer
from ..pending_commands import Requests
from ..query_policy import PolicyReader
from ..shared_state import TrainingState
from .stepper import TakeoverStepper
from .timer import TakeoverTimer
from .transitions import Transition, to_arrays
from .user_controller import UserController
from .validate_actions import first_mask, mask_allows


class TakeoverController:
    """Start and end takeovers, and store the user's steps as demonstrations."""

    def __init__(
        self,
        state: TrainingState,
        folder: RunFolder,
        link: Link,
        requests: Requests,
        monitor: StepMonitor,
        frame_capture: FrameCapture,
        demonstrations_changed: Callable[[], None],
    ) -> None:
        self._state = state
        self._folder = folder
        self._link = link
        self._requests = requests
        self._monitor = monitor
        self._frame_capture = frame_capture
        self._demonstrations_changed = demonstrations_changed

    def start_model(self) -> None:
        """Start afresh, on the model and the VecEnv that the state now holds."""
        envs = self._state.envs
        self.keymap: KeyMap | None = None
        if envs.has_single_envs:
            self.keymap = self._link.boundary.retry(Part.TAKEOVER, envs.call, "keymap")
        self.pacer = Pacer((self.keymap or KeyMap).steps_per_second)
        self.timer: TakeoverTimer | None = None
        self._policy_reader = PolicyReader(self._state.model.policy)
        self._agent_action: Any = None
        self._last_episode_result = math.nan, 0
        self._unscored: list[Path] = []
        """The stored segments of the current episode, which has no score yet."""
        self._policy_error_reported = False
        self._by_controller = False
        if self.keymap:
            self._link.emit(self.keymap)

    @property
    def has_steps_left(self) -> bool:
        return self._state.steps < self._state.planned_steps

    @property
    def _longest_episode(self) -> int:
        state = self._state
        return (state.description and state.description.time_limit) or state.config.eval.max_steps

    def start_controller(self) -> None:
        """Have `teach.controller` drive those of its first episodes that it has not driven in an earlier segment."""
        teach = self._state.config.teach
        if teach.controller and self.has_steps_left:
            driven = sum(
                each.is_by_controller and (each.score is not None or each.length > self._longest_episode)
                for each in list_demonstrations(self._folder)
            )
            if driven < teach.controller_episodes and (
                refusal := self._requests.start_controller(teach.controller_episodes - driven)
            ):
                self._link.emit(catalogue.controller(self._state.steps, teach.controller, refusal))

    def take_over(self) -> None:
        """Give the user the first environment, or else refuse the request."""
        refusal = "The run's budget is spent, so there are no steps left to drive"
        if self.has_steps_left:
            self._link.boundary.retry(Part.TAKEOVER, self._begin)
            refusal = "The takeover could not start. The findings say why"
        if not self.timer:
            self._requests.end_takeover()
            self._requests.refuse(TakeOver, refusal)

    def _begin(self) -> None:
        requests = self._requests
        state = self._state
        assert self.keymap is not None
        assert requests.takeover is not None
        own = requests.takeover.keymap
        keymap = own if own and own.bounds == self.keymap.bounds else self.keymap
        is_allowed = partial(mask_allows, state.model.env) if state.config.algorithm.uses_masks else lambda _: True
        stepper = TakeoverStepper(state.model, state.envs, state.point.unstored, self._save_segment, state.offset)
        controller = UserController(state, partial(self._link.emit, urgent=True)) if requests.by_controller else None
        self.timer = TakeoverTimer(
            stepper, requests, keymap, is_allowed, self._frame_capture, self._user_stepped, controller
        )
        self._by_controller = requests.by_controller
        self._policy_reader = PolicyReader(state.model.policy)
        self._predict_agent_action()
        requests.keyboard.forget_presses()
        self._link.mark(plot_marks.TAKEOVER)
        self._link.notify(f"{'The controller drives' if controller else 'You have the keys'} from step {state.steps:,}")

    def hand_back(self) -> None:
        assert self.timer is not None
        stepper = self.timer.stepper
        self.timer = None
        self._state.point.user_has_stepped = False
        self._requests.end_takeover()
        self._link.progress.countdown = 0
        self._link.mark(plot_marks.HANDBACK)
        stepper.hand_back()
        outcome = "It is the agent's turn" if self.has_steps_left else "The run's budget is spent"
        self._link.notify(
            f"{'The controller' if self._by_controller else 'You'} drove {counted(stepper.steps, 'step')}. {outcome}"
        )

    def note_policy_output(self, observations: Any) -> None:
        """Publish the policy's outputs for the first environment while the agent drives.

        A recurrent policy is skipped, since it would need every step since the last call.
        """
        if not (policy_reader := PolicyReader(self._state.model.policy)).is_recurrent:
            self._predict(policy_reader, row_of(observations, 0))

    def _predict(self, policy_reader: PolicyReader, observation: Any) -> Any:
        state = self._state
        masks = first_mask(state.model.env) if state.config.algorithm.uses_masks else None
        try:
            choice, self._link.progress.opinion = policy_reader.predict(observation, masks)
        except Exception as error:  # a custom policy may be built in any way, and a takeover must still work
            if not self._policy_error_reported:
                self._policy_error_reported = True
                self._link.notify(f"What the policy would do cannot be shown: {exception_summary(error)}")
            choice = None
            self._link.progress.opinion = ()
        return choice

    def _predict_agent_action(self) -> None:
        if self.timer:
            self._agent_action = self._predict(self._policy_reader, self.timer.stepper.agent_observation)

    def _save_segment(self, transitions: list[Transition]) -> None:
        ended = transitions[-1].terminated or transitions[-1].truncated
        about = dict(zip(EPISODE_KEYS, self._last_episode_result if ended else (math.nan, 0), strict=True))
        about |= {BY_CONTROLLER: True} if self._by_controller else {}

        def write() -> None:
            path = add_demonstration(self._folder, transitions[0].step, to_arrays(transitions) | about)
            self._unscored += [] if ended else [path]

        write_or_pause(write, self._requests, self._link, always=True)
        self._demonstrations_changed()
        self._policy_reader.reset_state()
        self._predict_agent_action()

    def episode_ended(self, episode: Episode) -> None:
        """Give the first environment's stored segments the score of their episode."""
        if episode.env_index:
            return
        self._last_episode_result = episode.score, episode.length
        unscored = self._unscored
        self._unscored = []
        for path in unscored:
            set_score(path, episode.score, episode.length)
            self._demonstrations_changed()
        self._requests.episode_begins()

    def _user_stepped(self, transition: Transition) -> None:
        progress = self._link.progress
        choice = self._agent_action
        progress.person_steps += 1
        progress.agreed_steps += bool(choice is not None and self._policy_reader.is_same(choice, transition.action))
        self._state.outside_rollouts += 1
        self._state.point.user_has_stepped = True
        self._state.publish_steps(progress)
        self._requests.count_step()
        self._frame_capture.mark_outdated()
        self._monitor.user_stepped(transition)
        self._predict_agent_action()
        if self._frame_capture.tracing:
            self._frame_capture.tracer.add(transition.next_observation, transition.action, transition.reward)
        if episode := transition.info.get("episode"):
            self._report_episode(episode["r"], episode["l"])
        elif self._by_controller and progress.episode_length > self._longest_episode:
            self._requests.end_takeover()  # or it would drive an endless episode for the whole budget

    def _report_episode(self, score: float, length: int) -> None:
        """Tell an episode's score, and call it the driver's only if this takeover covers all of it."""
        assert self.timer is not None
        result = f"episode scored {format_value(score)} in {counted(length, 'step')}"
        who, whose = ("The controller", "The controller's") if self._by_controller else ("You", "Your")
        driven = self.timer.stepper.steps
        self._link.notify(f"{whose} {result}" if driven >= length else f"The {result}. {who} drove the last {driven:,}")
