"""Who has the first environment, the agent or a person, and the change from one to the other."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ...doctor.exceptions import sentence_of
from ...envs.keymaps.keymap import KeyMap
from ...errors import CommandFailed
from ...protocol.commands import TakeOver
from ...protocol.link import Link
from ...runs import marks
from ...runs.demonstrations import ABOUT_THE_EPISODE, add_demonstration, set_score
from ...runs.folder import RunFolder
from ...util.formatting import counted, format_value
from ..imitation.learner import ImitationLearner
from ..monitoring.frame_capture import FrameCapture
from ..monitoring.step_monitor import StepMonitor
from ..pacing import Pacer
from ..policy_reader import PolicyReader
from ..requests import Requests
from ..state import TrainingState
from ..vec_env.layers import unknown_layer
from .actions import first_mask, mask_allows
from .stepper import TakeoverStepper
from .timing import TakeoverTimer
from .transitions import Transition, to_arrays


class TakeoverController:
    """`after_step` is called for each of the person's steps, and `write` does what may meet a full disk."""

    def __init__(
        self,
        monitor: StepMonitor,
        learner: ImitationLearner,
        link: Link,
        requests: Requests,
        frame_capture: FrameCapture,
        folder: RunFolder,
        after_step: Callable[[], None],
        write: Callable[[Callable[[], None]], bool],
    ) -> None:
        self._monitor, self._link, self._requests, self._frame_capture = monitor, link, requests, frame_capture
        self.learner, self._folder, self._after_step, self._write = learner, folder, after_step, write
        envs = self._state.envs
        self._keymap: KeyMap | None = envs.call("keymap") if envs.exist else None
        self.pacer = Pacer((self._keymap or KeyMap).steps_per_second)
        self.timer: TakeoverTimer | None = None
        self._policy_reader: PolicyReader | None = None
        self._agents_choice: Any = None
        self._result = math.nan, 0
        self._unscored: list[Path] = []
        """Stretches of the episode under way."""
        self._has_complained = False
        monitor.on_episode = self._episode_ended
        if self._keymap:
            link.emit(self._keymap)

    @property
    def _state(self) -> TrainingState:
        return self._monitor.state

    @property
    def has_steps_left(self) -> bool:
        return self._state.steps < self._state.planned_steps

    def check_takeover(self) -> None:
        env = self._state.model.env
        if obstacle := unknown_layer(env) if self._keymap else type(env.unwrapped).__name__:
            raise CommandFailed(f"Reins cannot drive one environment through {obstacle}")

    def take_over(self, unstored: dict[str, object] | None) -> None:
        requests, state = self._requests, self._state
        if not self.has_steps_left:
            requests.end_takeover()
            requests.refuse(TakeOver, "The run's budget is spent, so there are no steps left to drive")
            return
        assert self._keymap is not None
        assert requests.takeover is not None
        own = requests.takeover.keymap
        keymap = own if own and own.bounds == self._keymap.bounds else self._keymap
        is_allowed = partial(mask_allows, state.model.env) if state.config.algorithm.uses_masks else lambda _: True
        takeover = TakeoverStepper(state.model, state.envs, unstored, self._keep, state.offset)
        self.timer = TakeoverTimer(takeover, requests, keymap, is_allowed, self._frame_capture, self._user_stepped)
        self._policy_reader = PolicyReader(state.model.policy)
        self._ask_the_agent()
        requests.keyboard.forget_presses()
        self._link.mark(marks.TAKEOVER)
        self._link.notify(f"You have the keys from step {state.steps:,}")

    def hand_back(self) -> None:
        assert self.timer is not None
        takeover, self.timer = self.timer.takeover, None
        self._requests.end_takeover()
        self._link.progress.countdown = 0
        self._link.mark(marks.HANDBACK)
        takeover.hand_back()
        outcome = "The agent carries on" if self.has_steps_left else "The run's budget is spent"
        self._link.notify(f"You drove {counted(takeover.steps, 'step')}. {outcome}")

    def note_policy_output(self, observation: Any) -> None:
        """Of the agent as it drives. A recurrent one would need every step since the last."""
        if not (policy_reader := PolicyReader(self._state.model.policy)).is_recurrent:
            self._predict(policy_reader, observation)

    def _predict(self, policy_reader: PolicyReader, observation: Any) -> Any:
        state = self._state
        masks = first_mask(state.model.env) if state.config.algorithm.uses_masks else None
        try:
            choice, self._link.progress.opinion = policy_reader.predict(observation, masks)
        except Exception as error:  # a policy of the user's own may be built in any way, and must still be drivable
            if not self._has_complained:
                self._has_complained = True
                self._link.notify(f"What the policy would do cannot be shown: {sentence_of(error)}")
            choice, self._link.progress.opinion = None, ()
        return choice

    def _ask_the_agent(self) -> None:
        if self.timer and self._policy_reader:
            self._agents_choice = self._predict(self._policy_reader, self.timer.takeover.for_agent)

    def _keep(self, transitions: list[Transition]) -> None:
        ended = transitions[-1].terminated or transitions[-1].truncated
        about = dict(zip(ABOUT_THE_EPISODE, self._result if ended else (math.nan, 0), strict=True))

        def write() -> None:
            path = add_demonstration(self._folder, transitions[0].step, to_arrays(transitions) | about)
            self._unscored += [] if ended else [path]

        self._write(write)
        self.learner.demonstrations_changed()
        if self._policy_reader:
            self._policy_reader.forget()
            self._ask_the_agent()

    def _episode_ended(self, index: int, score: float, length: int, touched: bool) -> None:
        if not touched:
            self.learner.agent_scored(score)
        if index:
            return
        self._result, unscored, self._unscored = (score, length), self._unscored, []
        for path in unscored:
            set_score(path, score, length)
            self.learner.demonstrations_changed()
        self._requests.episode_begins()

    def _user_stepped(self, transition: Transition) -> None:
        progress, choice = self._link.progress, self._agents_choice
        progress.person_steps += 1
        progress.agreed_steps += bool(
            self._policy_reader and choice is not None and self._policy_reader.is_same(choice, transition.action)
        )
        self._state.outside_rollouts += 1
        self._after_step()
        self._monitor.user_stepped(transition)
        self._ask_the_agent()
        if self._frame_capture.tracing:
            self._frame_capture.tracer.add(transition.next_observation, transition.action, transition.reward)
        if episode := transition.info.get("episode"):
            self._link.notify(f"Your episode scored {format_value(episode['r'])} in {counted(episode['l'], 'step')}")
