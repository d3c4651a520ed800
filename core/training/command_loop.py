"""Does what the person asks, as far as the place where the trainer stands allows."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Protocol

from ..doctor.findings import disk_finding, is_full_disk
from ..protocol.commands import SaveCheckpoint
from ..protocol.link import Link
from ..runs.status import Phase
from .eval_checkpoint_schedule import Milestones
from .monitoring.frame_capture import Camera
from .requests import Controls
from .state import Subject
from .takeover.controller import Helm

_IDLE_WAIT = 0.1
_SECONDS_TO_REACH_A_SAFE_POINT = 1.0


class Crew(Protocol):
    """What the attendant needs of the engine."""

    subject: Subject
    controls: Controls
    camera: Camera
    helm: Helm
    milestones: Milestones

    def share_policy(self) -> None: ...

    def stop_here(self) -> None: ...


class Attendant:
    def __init__(self, crew: Crew, link: Link) -> None:
        self._crew, self._controls, self._link, self._progress = crew, crew.controls, link, link.progress
        self.between_rollouts = True
        self.mid_step = False
        """The environments have stepped, or are stepping, and the model has not caught up."""
        self.unstored: dict[str, Any] | None = None
        """SB3's local variables of an on-policy step that is not yet in the buffer."""
        self._evaluating_while_paused = False
        self._frozen, self._parked = False, threading.Event()

    def attend(self, *, paced: bool = False) -> None:
        """Returns when the agent may go on."""
        crew, controls, helm, phase = self._crew, self._controls, self._crew.helm, self._progress.phase
        try:
            while True:
                if self._frozen:
                    self._parked.set()
                    threading.Event().wait()
                controls.read()
                if helm.driver and (controls.stop_deadline or not (controls.takeover and helm.has_steps_left)):
                    helm.hand_back()
                    if controls.stop_deadline:
                        controls.pause()  # no more steps, after the person's last
                elif controls.checkpoint_deadline and self._is_time(controls.checkpoint_deadline):
                    if not crew.milestones.save_by_hand():
                        controls.refuse(SaveCheckpoint, "The checkpoint could not be saved")
                    controls.checkpoint_deadline = None
                elif controls.stop_deadline and self._is_time(controls.stop_deadline):
                    crew.stop_here()
                elif controls.takeover and not (helm.driver or self.mid_step):
                    helm.take_over(self.unstored)
                elif controls.evaluation_wanted and self._can_start_an_evaluation():
                    self._evaluate_now()
                elif controls.holding and (helm.driver or not self._evaluating_while_paused):
                    self._hold()
                elif helm.driver:
                    self._progress.phase, self._progress.countdown = Phase.TAKEOVER, helm.driver.countdown
                    helm.driver.advance()
                elif paced and not controls.paused and (wait := helm.pacer.wait_time(controls.pace)) > 0:
                    self._progress.phase = phase
                    controls.wait(wait)
                else:
                    break
        finally:
            self._progress.phase = phase
            if helm.driver:
                helm.hand_back()
        controls.answer()

    @contextmanager
    def stepping(self) -> Iterator[None]:
        before, self.mid_step = self.mid_step, True
        try:
            yield
        finally:
            self.mid_step = before

    def between_episodes(self) -> None:
        """Of a simulator, whose one environment an evaluation may now borrow."""
        milestones = self._crew.milestones
        if milestones.evaluation_due and not (self._crew.helm.driver or milestones.evaluating):
            with self.stepping():
                milestones.evaluate_in_borrowed_env(announce=self._controls.evaluation_wanted)
            self._controls.evaluation_wanted = False

    def write_patiently(self, write: Callable[[], None]) -> bool:
        """Pauses while the disk refuses: ending the run would throw away the very model that cannot be saved.

        False if the run was stopped with nothing written.
        """
        controls, phase, steps = self._controls, self._progress.phase, self._crew.subject.steps
        while True:
            try:
                write()
                return True
            except OSError as error:
                nothing_to_lose = not steps and not is_full_disk(error)
                if nothing_to_lose or controls.stop_deadline:
                    raise
                self._link.emit(disk_finding(steps, error), urgent=True)
            controls.pause()
            self._progress.phase = Phase.PAUSED
            while controls.paused and not controls.stop_deadline:
                controls.wait(_IDLE_WAIT)
            self._progress.phase = phase
            if controls.stop_deadline:
                with suppress(OSError):  # `final/` is what matters now
                    write()
                    return True
                return False

    def freeze(self) -> bool:
        """From another thread. The trainer parks for good at its next safe point; True if it has reached one."""
        self._frozen = True
        return self._parked.wait(_SECONDS_TO_REACH_A_SAFE_POINT)

    def _is_time(self, deadline: float) -> bool:
        earliest = min(deadline, self._controls.stop_deadline or deadline)
        return self.between_rollouts or self._crew.milestones.evaluating or self._controls.cannot_wait(earliest)

    def _can_start_an_evaluation(self) -> bool:
        milestones = self._crew.milestones
        is_waiting = milestones.evaluation_due and not self._controls.paused
        return not (self._crew.helm.driver or milestones.evaluating or self.mid_step or is_waiting)

    def _evaluate_now(self) -> None:
        controls, milestones = self._controls, self._crew.milestones
        if self._crew.subject.config.simulator.single_instance:
            milestones.evaluation_due = True
            self._link.notify("The evaluation starts when the episode under way has ended")
            controls.evaluation_wanted = not controls.paused  # paused, the answer would never come
            return
        self._evaluating_while_paused = controls.paused
        try:
            milestones.evaluate(announce=True)
        finally:
            self._evaluating_while_paused = False
        controls.evaluation_wanted = False

    def _hold(self) -> None:
        crew = self._crew
        if crew.helm.driver:
            crew.helm.driver.hold()
            self._progress.countdown = 0
        if self._controls.watching:
            crew.camera.shoot()
        crew.share_policy()
        self._progress.phase = Phase.PAUSED
        self._controls.wait(_IDLE_WAIT)
