"""Who has the first environment, the agent or a person, and the change from one to the other."""

from collections.abc import Callable
from functools import partial

from ..display import counted, format_value
from ..envs.tap import Handling
from ..errors import CommandFailed
from ..runs import marks
from ..runs.folder import RunFolder
from .actions import mask_allows
from .camera import Camera
from .commands import TakeOver
from .controls import Controls
from .driver import Driver
from .link import Link
from .observer import Observer
from .pacing import Pacer
from .subject import Subject
from .takeover import Takeover
from .transitions import Transition, save_transitions
from .vec_layers import unknown_layer

_RATE_WITHOUT_AN_ENVIRONMENT = 20.0


class Helm:
    """`after_step` is called for each of the person's steps, and `write` does what may meet a full disk."""

    def __init__(
        self,
        observer: Observer,
        link: Link,
        controls: Controls,
        camera: Camera,
        folder: RunFolder,
        after_step: Callable[[], None],
        write: Callable[[Callable[[], None]], None],
    ) -> None:
        self._observer, self._link, self._controls, self._camera = observer, link, controls, camera
        self._folder, self._after_step, self._write = folder, after_step, write
        taps = self._subject.taps
        self._handling: Handling | None = taps.call("handling") if taps.exist else None
        self.pacer = Pacer(self._handling.steps_per_second if self._handling else _RATE_WITHOUT_AN_ENVIRONMENT)
        self.driver: Driver | None = None
        if self._handling:
            link.emit(self._handling.keymap)

    @property
    def _subject(self) -> Subject:
        return self._observer.subject

    @property
    def has_steps_left(self) -> bool:
        return self._subject.steps < self._subject.planned_steps

    def check_takeover(self) -> None:
        env = self._subject.model.env
        if obstacle := unknown_layer(env) if self._handling else type(env.unwrapped).__name__:
            raise CommandFailed(f"Reins cannot drive one environment through {obstacle}")

    def take_over(self, unstored: dict[str, object] | None) -> None:
        controls, subject = self._controls, self._subject
        if not self.has_steps_left:
            controls.end_takeover()
            controls.refuse(TakeOver, "The run's budget is spent, so there are no steps left to drive")
            return
        assert self._handling is not None
        is_allowed = partial(mask_allows, subject.model.env) if subject.config.algorithm.uses_masks else lambda _: True
        takeover = Takeover(subject.model, subject.taps, unstored, self._keep, subject.offset)
        self.driver = Driver(
            takeover, controls, self._handling.keymap, is_allowed, self.pacer, self._camera, self._person_stepped
        )
        controls.keyboard.forget_presses()
        self._link.mark(marks.TAKEOVER)
        self._link.notify(f"You have the keys from step {subject.steps:,}")

    def hand_back(self) -> None:
        assert self.driver is not None
        takeover, self.driver = self.driver.takeover, None
        self._controls.end_takeover()
        self._link.progress.countdown = 0
        self._link.mark(marks.HANDBACK)
        takeover.hand_back()
        outcome = "The agent carries on" if self.has_steps_left else "The run's budget is spent"
        self._link.notify(f"You drove {counted(takeover.steps, 'step')}. {outcome}")

    def _keep(self, transitions: list[Transition]) -> None:
        self._write(partial(save_transitions, self._folder.takeovers, transitions))

    def _person_stepped(self, transition: Transition) -> None:
        self._link.progress.person_steps += 1
        self._subject.outside_rollouts += 1
        self._after_step()
        self._observer.person_stepped(transition)
        if self._camera.tracing:
            self._camera.trace(transition.next_observation, transition.action, transition.reward)
        if episode := transition.info.get("episode"):
            self._link.notify(f"Your episode scored {format_value(episode['r'])} in {counted(episode['l'], 'step')}")
