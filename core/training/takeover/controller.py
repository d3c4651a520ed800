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
from ..imitation.learner import Teacher
from ..monitoring.frame_capture import Camera
from ..monitoring.step_monitor import Observer
from ..pacing import Pacer
from ..policy_reader import Mind
from ..requests import Controls
from ..state import Subject
from ..vec_env.layers import unknown_layer
from .actions import first_mask, mask_allows
from .stepper import Takeover
from .timing import Driver
from .transitions import Transition, to_arrays


class Helm:
    """`after_step` is called for each of the person's steps, and `write` does what may meet a full disk."""

    def __init__(
        self,
        observer: Observer,
        teacher: Teacher,
        link: Link,
        controls: Controls,
        camera: Camera,
        folder: RunFolder,
        after_step: Callable[[], None],
        write: Callable[[Callable[[], None]], bool],
    ) -> None:
        self._observer, self._link, self._controls, self._camera = observer, link, controls, camera
        self.teacher, self._folder, self._after_step, self._write = teacher, folder, after_step, write
        taps = self._subject.taps
        self._keymap: KeyMap | None = taps.call("keymap") if taps.exist else None
        self.pacer = Pacer((self._keymap or KeyMap).steps_per_second)
        self.driver: Driver | None = None
        self._mind: Mind | None = None
        self._agents_choice: Any = None
        self._result = math.nan, 0
        self._unscored: list[Path] = []
        """Stretches of the episode under way."""
        self._has_complained = False
        observer.on_episode = self._episode_ended
        if self._keymap:
            link.emit(self._keymap)

    @property
    def _subject(self) -> Subject:
        return self._observer.subject

    @property
    def has_steps_left(self) -> bool:
        return self._subject.steps < self._subject.planned_steps

    def check_takeover(self) -> None:
        env = self._subject.model.env
        if obstacle := unknown_layer(env) if self._keymap else type(env.unwrapped).__name__:
            raise CommandFailed(f"Reins cannot drive one environment through {obstacle}")

    def take_over(self, unstored: dict[str, object] | None) -> None:
        controls, subject = self._controls, self._subject
        if not self.has_steps_left:
            controls.end_takeover()
            controls.refuse(TakeOver, "The run's budget is spent, so there are no steps left to drive")
            return
        assert self._keymap is not None
        assert controls.takeover is not None
        own = controls.takeover.keymap
        keymap = own if own and own.bounds == self._keymap.bounds else self._keymap
        is_allowed = partial(mask_allows, subject.model.env) if subject.config.algorithm.uses_masks else lambda _: True
        takeover = Takeover(subject.model, subject.taps, unstored, self._keep, subject.offset)
        self.driver = Driver(takeover, controls, keymap, is_allowed, self._camera, self._person_stepped)
        self._mind = Mind(subject.model.policy)
        self._ask_the_agent()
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

    def note_opinion(self, observation: Any) -> None:
        """Of the agent as it drives. A recurrent one would need every step since the last."""
        if not (mind := Mind(self._subject.model.policy)).is_recurrent:
            self._consider(mind, observation)

    def _consider(self, mind: Mind, observation: Any) -> Any:
        subject = self._subject
        masks = first_mask(subject.model.env) if subject.config.algorithm.uses_masks else None
        try:
            choice, self._link.progress.opinion = mind.consider(observation, masks)
        except Exception as error:  # a policy of the user's own may be built in any way, and must still be drivable
            if not self._has_complained:
                self._has_complained = True
                self._link.notify(f"What the policy would do cannot be shown: {sentence_of(error)}")
            choice, self._link.progress.opinion = None, ()
        return choice

    def _ask_the_agent(self) -> None:
        if self.driver and self._mind:
            self._agents_choice = self._consider(self._mind, self.driver.takeover.for_agent)

    def _keep(self, transitions: list[Transition]) -> None:
        ended = transitions[-1].terminated or transitions[-1].truncated
        about = dict(zip(ABOUT_THE_EPISODE, self._result if ended else (math.nan, 0), strict=True))

        def write() -> None:
            path = add_demonstration(self._folder, transitions[0].step, to_arrays(transitions) | about)
            self._unscored += [] if ended else [path]

        self._write(write)
        self.teacher.demonstrations_changed()
        if self._mind:
            self._mind.forget()
            self._ask_the_agent()

    def _episode_ended(self, index: int, score: float, length: int, touched: bool) -> None:
        if not touched:
            self.teacher.agent_scored(score)
        if index:
            return
        self._result, unscored, self._unscored = (score, length), self._unscored, []
        for path in unscored:
            set_score(path, score, length)
            self.teacher.demonstrations_changed()
        self._controls.episode_begins()

    def _person_stepped(self, transition: Transition) -> None:
        progress, choice = self._link.progress, self._agents_choice
        progress.person_steps += 1
        progress.agreed_steps += bool(
            self._mind and choice is not None and self._mind.is_same(choice, transition.action)
        )
        self._subject.outside_rollouts += 1
        self._after_step()
        self._observer.person_stepped(transition)
        self._ask_the_agent()
        if self._camera.tracing:
            self._camera.tracer.add(transition.next_observation, transition.action, transition.reward)
        if episode := transition.info.get("episode"):
            self._link.notify(f"Your episode scored {format_value(episode['r'])} in {counted(episode['l'], 'step')}")
