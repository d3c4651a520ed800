"""Carry out the user's requests at the safe points of `learn()`."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ..protocol.commands import SaveCheckpoint
from ..protocol.link import Link
from ..runs.status import Phase
from .eval_checkpoint_schedule import EvalCheckpointSchedule
from .instrument_model import Interrupt
from .monitoring.frame_capture import FrameCapture
from .monitoring.policy_sync import PolicySender
from .pending_commands import IDLE_WAIT, Requests
from .shared_state import TrainingState
from .takeover.controller import TakeoverController
from .time_split import NOT_COUNTED

_FREEZE_TIMEOUT = 1.0


class CommandLoop:
    """Keep the training thread at a safe point for as long as a pause, takeover, save or evaluation needs it."""

    def __init__(
        self,
        state: TrainingState,
        link: Link,
        requests: Requests,
        schedule: EvalCheckpointSchedule,
        takeover: TakeoverController,
        frame_capture: FrameCapture,
        policy_sender: PolicySender,
    ) -> None:
        self._state = state
        self._link = link
        self._progress = link.progress
        self._requests = requests
        self._schedule = schedule
        self._takeover = takeover
        self._frame_capture = frame_capture
        self._policy_sender = policy_sender
        self.stopped = False
        self._evaluating_while_paused = False
        self._frozen = False
        self._blocked = threading.Event()

    def process_requests(self, *, paced: bool = False) -> None:
        """Carry out every request that is possible at this safe point, and return when the agent may go on.

        With `paced`, also wait until the next step is due. A `Stop` command raises `Interrupt`.
        """
        requests = self._requests
        takeover = self._takeover
        point = self._state.point
        phase = self._progress.phase
        try:
            while True:
                if self._frozen:
                    self._blocked.set()
                    threading.Event().wait()
                requests.read()
                if takeover.timer and (requests.stop_deadline or not (requests.takeover and takeover.has_steps_left)):
                    takeover.hand_back()
                    if requests.stop_deadline:
                        requests.pause()  # so that the agent takes no step after the user's last
                elif requests.checkpoint_deadline and self._should_act_now(requests.checkpoint_deadline):
                    if not self._schedule.save_manual():
                        requests.refuse(SaveCheckpoint, "The checkpoint could not be saved")
                    requests.checkpoint_deadline = None
                elif requests.stop_deadline and self._should_act_now(requests.stop_deadline):
                    self.stopped = True
                    self._state.env_problem = self._state.why_envs_differ()
                    raise Interrupt
                elif requests.takeover and not (takeover.timer or point.mid_step):
                    takeover.take_over()
                elif requests.evaluation_wanted and self._can_start_an_evaluation():
                    self._evaluate_now()
                elif requests.holding and (takeover.timer or not self._evaluating_while_paused):
                    with self._state.time_split.counting(NOT_COUNTED):
                        self._wait_while_paused()
                elif takeover.timer:
                    self._progress.phase = Phase.TAKEOVER
                    self._progress.countdown = takeover.timer.countdown
                    with self._state.time_split.counting(NOT_COUNTED):
                        takeover.timer.advance()
                elif paced and not requests.paused and (wait := takeover.pacer.wait_time(requests.pace)) > 0:
                    self._progress.phase = phase
                    requests.wait(wait)
                else:
                    break
        finally:
            self._progress.phase = phase
            if takeover.timer:
                takeover.hand_back()
        requests.reply()

    @contextmanager
    def stepping(self) -> Iterator[None]:
        """Mark code that runs in the middle of a step, where no takeover or evaluation may start."""
        point = self._state.point
        before = point.mid_step
        point.mid_step = True
        try:
            yield
        finally:
            point.mid_step = before

    def between_episodes(self) -> None:
        """Run a pending evaluation between two episodes of a single-instance simulator."""
        schedule = self._schedule
        if schedule.evaluation_due and not (self._takeover.timer or schedule.evaluating):
            with self.stepping():
                schedule.evaluate_in_borrowed_env(self.process_requests, announce=self._requests.evaluation_wanted)
            self._requests.evaluation_wanted = False

    def freeze(self) -> bool:
        """Block the training thread for good at its next safe point, and return whether it got there in time.

        Another thread calls this, before an emergency save.
        """
        self._frozen = True
        return self._blocked.wait(_FREEZE_TIMEOUT)

    def _should_act_now(self, deadline: float) -> bool:
        """Return whether to save or stop here, rather than wait until `deadline` for the end of the rollout."""
        earliest = min(deadline, self._requests.stop_deadline or deadline)
        is_settled = self._state.point.between_rollouts and self._progress.phase is not Phase.IMITATING
        return is_settled or self._schedule.evaluating or self._requests.cannot_wait(earliest)

    def _can_start_an_evaluation(self) -> bool:
        is_waiting = self._schedule.evaluation_due and not self._requests.paused
        return not (self._takeover.timer or self._schedule.evaluating or self._state.point.mid_step or is_waiting)

    def _evaluate_now(self) -> None:
        requests = self._requests
        if self._state.config.simulator.single_instance:
            self._schedule.evaluation_due = True
            self._link.notify("The evaluation starts when the episode under way has ended")
            requests.evaluation_wanted = not requests.paused  # while paused, the reply would never come
            return
        self._evaluating_while_paused = requests.paused
        try:
            self._schedule.evaluate(self.process_requests, announce=True)
        finally:
            self._evaluating_while_paused = False
        requests.evaluation_wanted = False

    def _wait_while_paused(self) -> None:
        if self._takeover.timer:
            self._takeover.timer.restart_countdown()
            self._progress.countdown = 0
        if self._requests.has_new_viewer:  # the last frame is still current, but it went to somebody else
            self._requests.has_new_viewer = False
            self._frame_capture.mark_outdated()
        if self._requests.watching:
            self._frame_capture.capture()
        self._policy_sender.send()
        self._progress.phase = Phase.PAUSED
        self._requests.wait(IDLE_WAIT)
