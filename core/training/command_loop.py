"""Does what the person asks, as far as the place where the trainer stands allows."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Protocol

from ..errors import is_full_disk
from ..findings import catalogue
from ..protocol.commands import SaveCheckpoint
from ..protocol.link import Link
from ..runs.status import Phase
from .eval_checkpoint_schedule import EvalCheckpointSchedule
from .monitoring.frame_capture import FrameCapture
from .requests import Requests
from .state import TrainingState
from .takeover.controller import TakeoverController

_IDLE_WAIT = 0.1
_SECONDS_TO_REACH_A_SAFE_POINT = 1.0


class Crew(Protocol):
    """What the attendant needs of the engine."""

    state: TrainingState
    requests: Requests
    frame_capture: FrameCapture
    takeover_controller: TakeoverController
    schedule: EvalCheckpointSchedule

    def share_policy(self) -> None: ...

    def stop_here(self) -> None: ...


class CommandLoop:
    def __init__(self, crew: Crew, link: Link) -> None:
        self._crew, self._requests, self._link, self._progress = crew, crew.requests, link, link.progress
        self.between_rollouts = True
        self.mid_step = False
        """The environments have stepped, or are stepping, and the model has not caught up."""
        self.unstored: dict[str, Any] | None = None
        """SB3's local variables of an on-policy step that is not yet in the buffer."""
        self._evaluating_while_paused = False
        self._frozen, self._parked = False, threading.Event()

    def process_requests(self, *, paced: bool = False) -> None:
        """Returns when the agent may go on."""
        crew, requests, takeover_controller, phase = (
            self._crew,
            self._requests,
            self._crew.takeover_controller,
            self._progress.phase,
        )
        try:
            while True:
                if self._frozen:
                    self._parked.set()
                    threading.Event().wait()
                requests.read()
                if takeover_controller.timer and (
                    requests.stop_deadline or not (requests.takeover and takeover_controller.has_steps_left)
                ):
                    takeover_controller.hand_back()
                    if requests.stop_deadline:
                        requests.pause()  # no more steps, after the person's last
                elif requests.checkpoint_deadline and self._is_time(requests.checkpoint_deadline):
                    if not crew.schedule.save_by_hand():
                        requests.refuse(SaveCheckpoint, "The checkpoint could not be saved")
                    requests.checkpoint_deadline = None
                elif requests.stop_deadline and self._is_time(requests.stop_deadline):
                    crew.stop_here()
                elif requests.takeover and not (takeover_controller.timer or self.mid_step):
                    takeover_controller.take_over(self.unstored)
                elif requests.evaluation_wanted and self._can_start_an_evaluation():
                    self._evaluate_now()
                elif requests.holding and (takeover_controller.timer or not self._evaluating_while_paused):
                    self._hold()
                elif takeover_controller.timer:
                    self._progress.phase, self._progress.countdown = Phase.TAKEOVER, takeover_controller.timer.countdown
                    takeover_controller.timer.advance()
                elif paced and not requests.paused and (wait := takeover_controller.pacer.wait_time(requests.pace)) > 0:
                    self._progress.phase = phase
                    requests.wait(wait)
                else:
                    break
        finally:
            self._progress.phase = phase
            if takeover_controller.timer:
                takeover_controller.hand_back()
        requests.answer()

    @contextmanager
    def stepping(self) -> Iterator[None]:
        before, self.mid_step = self.mid_step, True
        try:
            yield
        finally:
            self.mid_step = before

    def between_episodes(self) -> None:
        """Of a simulator, whose one environment an evaluation may now borrow."""
        schedule = self._crew.schedule
        if schedule.evaluation_due and not (self._crew.takeover_controller.timer or schedule.evaluating):
            with self.stepping():
                schedule.evaluate_in_borrowed_env(announce=self._requests.evaluation_wanted)
            self._requests.evaluation_wanted = False

    def write_or_pause(self, write: Callable[[], None]) -> bool:
        """Pauses while the disk refuses: ending the run would throw away the very model that cannot be saved.

        False if the run was stopped with nothing written.
        """
        requests, phase, steps = self._requests, self._progress.phase, self._crew.state.steps
        while True:
            try:
                write()
                return True
            except OSError as error:
                nothing_to_lose = not steps and not is_full_disk(error)
                if nothing_to_lose or requests.stop_deadline:
                    raise
                self._link.emit(catalogue.disk(steps, error), urgent=True)
            requests.pause()
            self._progress.phase = Phase.PAUSED
            while requests.paused and not requests.stop_deadline:
                requests.wait(_IDLE_WAIT)
            self._progress.phase = phase
            if requests.stop_deadline:
                with suppress(OSError):  # `final/` is what matters now
                    write()
                    return True
                return False

    def freeze(self) -> bool:
        """From another thread. The trainer parks for good at its next safe point; True if it has reached one."""
        self._frozen = True
        return self._parked.wait(_SECONDS_TO_REACH_A_SAFE_POINT)

    def _is_time(self, deadline: float) -> bool:
        earliest = min(deadline, self._requests.stop_deadline or deadline)
        return self.between_rollouts or self._crew.schedule.evaluating or self._requests.cannot_wait(earliest)

    def _can_start_an_evaluation(self) -> bool:
        schedule = self._crew.schedule
        is_waiting = schedule.evaluation_due and not self._requests.paused
        return not (self._crew.takeover_controller.timer or schedule.evaluating or self.mid_step or is_waiting)

    def _evaluate_now(self) -> None:
        requests, schedule = self._requests, self._crew.schedule
        if self._crew.state.config.simulator.single_instance:
            schedule.evaluation_due = True
            self._link.notify("The evaluation starts when the episode under way has ended")
            requests.evaluation_wanted = not requests.paused  # paused, the answer would never come
            return
        self._evaluating_while_paused = requests.paused
        try:
            schedule.evaluate(announce=True)
        finally:
            self._evaluating_while_paused = False
        requests.evaluation_wanted = False

    def _hold(self) -> None:
        crew = self._crew
        if crew.takeover_controller.timer:
            crew.takeover_controller.timer.hold()
            self._progress.countdown = 0
        if self._requests.watching:
            crew.frame_capture.capture()
        crew.share_policy()
        self._progress.phase = Phase.PAUSED
        self._requests.wait(_IDLE_WAIT)
