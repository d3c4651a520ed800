"""Time a takeover: the countdown, a step for each frame or key press, and a short pause between episodes."""

import math
import time
from collections.abc import Callable

from ...envs.keymaps.keyboard import ActionRamp
from ...envs.keymaps.keymap import Action, KeyMap
from ...runs.status import Pace
from ..monitoring.frame_capture import FrameCapture
from ..pacing import Pacer
from ..pending_commands import Requests
from .stepper import TakeoverStepper
from .transitions import Transition
from .user_controller import UserController

_LONGEST_WAIT = 0.05
_LAST_FRAME_SECONDS = 0.7
_LATER_COUNTDOWN = 1.0


class TakeoverTimer:
    """Decide when the user's next step is due, and take it with a queued action or the held keys.

    With a `controller`, that gives the actions instead, at the agent's pace.
    """

    def __init__(
        self,
        stepper: TakeoverStepper,
        requests: Requests,
        keymap: KeyMap,
        is_allowed: Callable[[Action], bool],
        frame_capture: FrameCapture,
        on_step: Callable[[Transition], None],
        controller: UserController | None,
    ) -> None:
        assert requests.takeover is not None
        self.stepper = stepper
        self._requests = requests
        self._keymap = keymap
        self._is_allowed = is_allowed
        self._by_keys = requests.takeover.by_keys
        self._pacer = Pacer(keymap.steps_per_second)
        self._ramp = ActionRamp(keymap)
        self._episodes_left = requests.takeover.episodes
        self._frame_capture = frame_capture
        self._on_step = on_step
        self.controller = controller
        self._first_countdown = requests.takeover.countdown if self._by_keys else 0.0
        self._last_frame_until = 0.0
        self._count_down(self._first_countdown)

    @property
    def countdown(self) -> int:
        """Return the whole seconds until play starts, or 0 if no countdown is to be shown."""
        now = time.monotonic()
        if now < self._last_frame_until or self._requests.paused:
            return 0
        return max(math.ceil(self._ready_at - now), 0)

    def restart_countdown(self) -> None:
        """Restart the countdown while the run is paused, so that play does not resume without warning."""
        self._requests.keyboard.forget_presses()
        self._last_frame_until = 0.0
        self._count_down(min(self._first_countdown, _LATER_COUNTDOWN))

    def advance(self) -> None:
        """Take the user's next step if it is due, or else wait a moment."""
        requests = self._requests
        now = time.monotonic()
        is_frame_due = not self.controller or self._frame_capture.is_due(full_speed=requests.pace is Pace.MAX)
        if requests.watching and now >= self._last_frame_until and is_frame_due:
            self._frame_capture.capture()
        if self.controller:
            self._step_with_controller(self.controller)
        elif requests.actions:
            self._step(requests.actions.popleft())
        elif requests.paused:
            self._step_with_keys(requests.keyboard.take_held())
        elif not self._by_keys:
            requests.wait(_LONGEST_WAIT)
        elif now < self._ready_at:
            requests.wait(min(self._ready_at - now, _LONGEST_WAIT))
            requests.keyboard.forget_presses()
        elif self._keymap.turn_based:
            if (keys := requests.keyboard.take_press()) is None:
                requests.wait(_LONGEST_WAIT)
            elif self._keymap.active(keys):
                self._step_with_keys(keys)
        elif (wait := self._pacer.wait_time(requests.pace)) > 0:
            requests.wait(min(wait, _LONGEST_WAIT))
        else:
            self._pacer.count_step(requests.pace)
            self._step_with_keys(requests.keyboard.take_held())

    def _step_with_controller(self, controller: UserController) -> None:
        requests = self._requests
        if not requests.paused and (wait := self._pacer.wait_time(requests.pace)) > 0:
            requests.wait(min(wait, _LONGEST_WAIT))
        elif (action := controller.action(self.stepper.observation)) is None:
            requests.end_takeover()
        else:
            self._pacer.count_step(requests.pace)
            self._step(action)

    def _step_with_keys(self, keys: tuple[str, ...]) -> None:
        action = self._ramp.action(keys)
        if self._is_allowed(action):
            self._step(action)
        else:
            self._requests.count_step()  # the environment waits for a key that its mask allows

    def _step(self, action: Action) -> None:
        transition = self.stepper.step(action)
        self._on_step(transition)
        if not (transition.terminated or transition.truncated):
            return
        if self._requests.watching:
            self._frame_capture.capture()
        self.stepper.next_episode()
        self._ramp.let_go()
        if self.controller:
            self.controller.start_episode()
        self._frame_capture.mark_outdated()
        self._episodes_left -= 1
        if self._episodes_left == 0:
            self._requests.end_takeover()
        last_frame = min(self._first_countdown, _LAST_FRAME_SECONDS)
        self._last_frame_until = time.monotonic() + last_frame
        self._count_down(min(self._first_countdown, _LATER_COUNTDOWN), after=last_frame)

    def _count_down(self, seconds: float, after: float = 0.0) -> None:
        # A turn-based environment waits for the user anyway.
        self._ready_at = time.monotonic() + after + (0.0 if self._keymap.turn_based else seconds)
