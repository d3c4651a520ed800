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
from ..envs.frames import ImageFrame
from ..envs.keymaps.keyboard import ActionRamp, Keyboard
from ..envs.keymaps.keymap import Action, KeyMap
from ..protocol.commands import HoldKeys, Pause, Resume
from ..protocol.link import PolicyCopy
from ..runs.checkpoints import CheckpointInfo
from ..runs.status import Pace
from ..training.pacing import Pacer
from .messages import PlaybackUpdate, PlayerKind, PlayerSpec, PlayRequest, RecordVideo, ViewSize
from .players import HumanPlayer, Player

News = PlaybackUpdate | KeyMap | RecordVideo
_SECONDS_BETWEEN_EPISODES = 1.0
_MOST_FRAMES_A_SECOND = 60
_MOST_BESIDE_TRAINING = 30


class _NewRequest(Exception):
    """The episode under way is dropped."""


def play(config: RunConfig, orders: "SimpleQueue[Any]") -> Iterator[News]:
    stage = PlaybackLoop(config, orders)
    while True:
        with suppress(_NewRequest):
            yield from stage.perform()


class PlaybackLoop:
    def __init__(self, config: RunConfig, orders: "SimpleQueue[Any]") -> None:
        self._config = config
        self._orders = orders
        self._cast = PlayRequest((), 0)
        self._players: list[tuple[PlayerSpec, Player]] = []
        self._rng: list[tuple[Any, Any]] = []
        self._keymap: KeyMap | None = None
        self._keyboard = Keyboard()
        self._newest: PolicyCopy | None = None
        self._paused = False
        self._room: ViewSize | None = None
        self._film: RecordVideo | None = None
        self._to_film: tuple[int, list[Action]] = 0, []
        """A seed, and the person's actions from it."""

    def perform(self) -> Iterator[News]:
        while not self._cast.player_specs or (PlayerKind.NEWEST in self._cast.player_specs and not self._newest):
            self._listen(1)
        self._create_players()
        if not self._keymap:
            self._keymap = self._players[0][1].wrapper.keymap()
            yield self._keymap
        seed = self._cast.seed
        while True:
            yield from self._episode(seed)
            if self._film:
                yield from self._replay(self._film)
            else:
                seed += 1

    def _create_players(self) -> None:
        idle = self._players
        self._players = []
        for player_spec, player in idle:
            if player_spec not in self._cast.player_specs:
                player.close()
        for player_spec in self._cast.player_specs:
            known = next((each for each in idle if each[0] == player_spec), None)
            self._players.append(idle.pop(idle.index(known)) if known else (player_spec, self._new_player(player_spec)))
        self._update_policies()

    def _new_player(self, player_spec: PlayerSpec) -> Player:
        if player_spec is PlayerKind.USER:
            return HumanPlayer(self._config)
        if player_spec is PlayerKind.NEWEST and hasattr(os, "nice"):
            os.nice(10)  # training and the window come first
        from .policy_player import PolicyPlayer

        return PolicyPlayer(self._config, player_spec if isinstance(player_spec, CheckpointInfo) else None)

    def _episode(self, seed: int) -> Iterator[News]:
        assert self._keymap is not None
        user = next((player for player_spec, player in self._players if player_spec is PlayerKind.USER), None)
        self._start(seed)
        self._keyboard.forget_presses()
        yield self._scene(seed, waits_for_a_key=bool(user))
        while user and not (self._keyboard.has_press or self._film):
            self._listen(1)
        ramp = ActionRamp(self._keymap)
        actions = list[Action]()
        last_frame = 0.0
        most_frames = _MOST_BESIDE_TRAINING if PlayerKind.NEWEST in self._cast.player_specs else _MOST_FRAMES_A_SECOND
        pacer = Pacer(self._keymap.steps_per_second)
        if not (user and self._film):
            self._to_film = seed, actions
        while not (self._film or self._all_over):
            is_driving = user and not user.is_over
            if (wait := 1 if self._paused else pacer.wait_time(Pace.REAL)) > 0:
                self._listen(wait)
            elif is_driving and ramp.keymap.turn_based and not self._keyboard.has_press:
                self._listen(1)
            else:
                pacer.count_step(Pace.REAL)
                self._listen(0)
                keys = self._keyboard.take_press() or () if ramp.keymap.turn_based else self._keyboard.take_held()
                actions += [ramp.action(keys)] if is_driving else []
                self._step(actions[-1] if actions else None)
                if self._all_over or time.monotonic() - last_frame > 0.7 / most_frames:
                    last_frame = time.monotonic()
                    yield self._scene(seed)
        until = time.monotonic() + _SECONDS_BETWEEN_EPISODES
        while not self._film and (self._paused or time.monotonic() < until):
            self._listen(0.05)

    def _replay(self, film: RecordVideo) -> Iterator[News]:
        assert self._keymap is not None
        (seed, actions) = self._to_film
        has_user = PlayerKind.USER in self._cast.player_specs
        yield replace(film, frames_per_second=self._keymap.steps_per_second)
        self._start(seed)
        yield self._scene(seed)
        remaining = iter(actions)
        while not self._all_over:
            action = next(remaining, None)
            if action is None and has_user and not all(s.is_over for p, s in self._players if p is PlayerKind.USER):
                break
            self._step(action)
            yield self._scene(seed)
        self._film = None
        yield replace(film, is_over=True)

    @property
    def _all_over(self) -> bool:
        return all(player.is_over for _, player in self._players)

    def _start(self, seed: int) -> None:
        random.seed(seed)
        np.random.seed(seed % 2**32)
        self._rng = [(random.getstate(), np.random.get_state())] * len(self._players)
        for place, (_, player) in enumerate(self._players):
            self._with_own_random_state(place, partial(player.start, seed))

    def _step(self, users_action: Action | None) -> None:
        for place, (_, player) in enumerate(self._players):
            if not player.is_over:
                self._with_own_random_state(place, partial(player.step, users_action))

    def _with_own_random_state(self, place: int, act: Callable[[], None]) -> None:
        """An environment that draws from the global generators must meet the same luck in every seat."""
        random.setstate(self._rng[place][0])
        np.random.set_state(self._rng[place][1])
        act()
        self._rng[place] = random.getstate(), np.random.get_state()

    def _scene(self, seed: int, *, waits_for_a_key: bool = False) -> PlaybackUpdate:
        takes = [player.take() for _, player in self._players]
        for index, take in enumerate(takes):
            if self._room and isinstance(take.frame, ImageFrame):
                takes[index] = replace(take, frame=take.frame.shrunk_for(self._room.width, self._room.height))
        return PlaybackUpdate(self._cast, seed, tuple(takes), waits_for_a_key)

    def _update_policies(self) -> None:
        for player_spec, player in self._players:
            if player_spec is PlayerKind.NEWEST and self._newest:
                player.become(self._newest)  # type: ignore[attr-defined]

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
            case ViewSize():
                self._room = order
            case RecordVideo():
                self._film = order
            case KeyMap():
                self._keymap = order
                raise _NewRequest
            case PlayRequest():
                self._cast = order
                self._to_film = (order.seed, [])
                raise _NewRequest
