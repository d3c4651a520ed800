"""The errand that plays episode after episode, side by side, at the environment's own rate."""

import os
import random
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np

from ..config.run_config import RunConfig
from ..envs.frames import Frame
from ..envs.keymaps.keyboard import Hands, Keyboard
from ..envs.keymaps.keymap import Action, KeyMap
from ..protocol.commands import HoldKeys, Pause, Resume
from ..protocol.link import PolicyCopy
from ..runs.checkpoints import CheckpointInfo
from ..runs.status import Pace
from ..training.pacing import Pacer
from .messages import Cast, Film, Part, Performer, Room, Scene
from .players import PersonsSeat, Seat

News = Scene | KeyMap | Film
_SECONDS_BETWEEN_EPISODES = 1.0
_MOST_FRAMES_A_SECOND, _MOST_BESIDE_TRAINING = 60, 30


class _Recast(Exception):
    """The episode under way is dropped."""


def play(config: RunConfig, orders: "SimpleQueue[Any]") -> Iterator[News]:
    stage = _Stage(config, orders)
    while True:
        with suppress(_Recast):
            yield from stage.perform()


class _Stage:
    def __init__(self, config: RunConfig, orders: "SimpleQueue[Any]") -> None:
        self._config, self._orders = config, orders
        self._cast = Cast((), 0)
        self._seats: list[tuple[Performer, Seat]] = []
        self._dice: list[tuple[Any, Any]] = []
        self._keymap: KeyMap | None = None
        self._keyboard = Keyboard()
        self._newest: PolicyCopy | None = None
        self._paused = False
        self._room: Room | None = None
        self._film: Film | None = None
        self._to_film: tuple[int, list[Action]] = 0, []
        """A seed, and the person's actions from it."""

    def perform(self) -> Iterator[News]:
        while not self._cast.performers or (Part.NEWEST in self._cast.performers and not self._newest):
            self._listen(1)
        self._seat_the_cast()
        if not self._keymap:
            self._keymap = self._seats[0][1].tap.keymap()
            yield self._keymap
        seed = self._cast.seed
        while True:
            yield from self._episode(seed)
            if self._film:
                yield from self._replay(self._film)
            else:
                seed += 1

    def _seat_the_cast(self) -> None:
        idle, self._seats = self._seats, []
        for performer, seat in idle:
            if performer not in self._cast.performers:
                seat.close()
        for performer in self._cast.performers:
            known = next((each for each in idle if each[0] == performer), None)
            self._seats.append(idle.pop(idle.index(known)) if known else (performer, self._new_seat(performer)))
        self._update_policies()

    def _new_seat(self, performer: Performer) -> Seat:
        if performer is Part.PERSON:
            return PersonsSeat(self._config)
        if performer is Part.NEWEST and hasattr(os, "nice"):
            os.nice(10)  # training and the window come first
        from .policy_player import AgentsSeat

        return AgentsSeat(self._config, performer if isinstance(performer, CheckpointInfo) else None)

    def _episode(self, seed: int) -> Iterator[News]:
        assert self._keymap is not None
        person = next((seat for performer, seat in self._seats if performer is Part.PERSON), None)
        self._start(seed)
        self._keyboard.forget_presses()
        yield self._scene(seed, waits_for_a_key=bool(person))
        while person and not (self._keyboard.has_press or self._film):
            self._listen(1)
        hands, actions, last_frame = Hands(self._keymap), list[Action](), 0.0
        most_frames = _MOST_BESIDE_TRAINING if Part.NEWEST in self._cast.performers else _MOST_FRAMES_A_SECOND
        pacer = Pacer(self._keymap.steps_per_second)
        if not (person and self._film):
            self._to_film = seed, actions
        while not (self._film or self._all_over):
            is_driving = person and not person.is_over
            if (wait := 1 if self._paused else pacer.wait_time(Pace.REAL)) > 0:
                self._listen(wait)
            elif is_driving and hands.keymap.turn_based and not self._keyboard.has_press:
                self._listen(1)
            else:
                pacer.count_step(Pace.REAL)
                self._listen(0)
                keys = self._keyboard.take_press() or () if hands.keymap.turn_based else self._keyboard.take_held()
                actions += [hands.action(keys)] if is_driving else []
                self._step(actions[-1] if actions else None)
                if self._all_over or time.monotonic() - last_frame > 0.7 / most_frames:
                    last_frame = time.monotonic()
                    yield self._scene(seed)
        until = time.monotonic() + _SECONDS_BETWEEN_EPISODES
        while not self._film and (self._paused or time.monotonic() < until):
            self._listen(0.05)

    def _replay(self, film: Film) -> Iterator[News]:
        assert self._keymap is not None
        (seed, actions), has_person = self._to_film, Part.PERSON in self._cast.performers
        yield replace(film, frames_per_second=self._keymap.steps_per_second)
        self._start(seed)
        yield self._scene(seed)
        remaining = iter(actions)
        while not self._all_over:
            action = next(remaining, None)
            if action is None and has_person and not all(s.is_over for p, s in self._seats if p is Part.PERSON):
                break
            self._step(action)
            yield self._scene(seed)
        self._film = None
        yield replace(film, is_over=True)

    @property
    def _all_over(self) -> bool:
        return all(seat.is_over for _, seat in self._seats)

    def _start(self, seed: int) -> None:
        random.seed(seed)
        np.random.seed(seed % 2**32)
        self._dice = [(random.getstate(), np.random.get_state())] * len(self._seats)
        for place, (_, seat) in enumerate(self._seats):
            self._with_own_dice(place, partial(seat.start, seed))

    def _step(self, persons_action: Action | None) -> None:
        for place, (_, seat) in enumerate(self._seats):
            if not seat.is_over:
                self._with_own_dice(place, partial(seat.step, persons_action))

    def _with_own_dice(self, place: int, act: Callable[[], None]) -> None:
        """An environment that draws from the global generators must meet the same luck in every seat."""
        random.setstate(self._dice[place][0])
        np.random.set_state(self._dice[place][1])
        act()
        self._dice[place] = random.getstate(), np.random.get_state()

    def _scene(self, seed: int, *, waits_for_a_key: bool = False) -> Scene:
        takes = [seat.take() for _, seat in self._seats]
        for index, take in enumerate(takes):
            if self._room and isinstance(take.picture, Frame):
                takes[index] = replace(take, picture=take.picture.shrunk_for(self._room.width, self._room.height))
        return Scene(self._cast, seed, tuple(takes), waits_for_a_key)

    def _update_policies(self) -> None:
        for performer, seat in self._seats:
            if performer is Part.NEWEST and self._newest:
                seat.become(self._newest)  # type: ignore[attr-defined]

    def _listen(self, seconds: float) -> None:
        """Waits no longer than for the next order."""
        with suppress(Empty):
            self._obey(self._orders.get(timeout=seconds))
            while True:
                self._obey(self._orders.get_nowait())

    def _obey(self, order: Any) -> None:
        match order:
            case HoldKeys(keys):
                self._keyboard.hold(keys)
            case Pause() | Resume():
                self._paused = isinstance(order, Pause)
            case PolicyCopy():
                self._newest = order
                self._update_policies()
            case Room():
                self._room = order
            case Film():
                self._film = order
            case KeyMap():
                self._keymap = order
                raise _Recast
            case Cast():
                self._cast, self._to_film = order, (order.seed, [])
                raise _Recast
