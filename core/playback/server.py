"""Play episode after episode in a child process, with all players in step and at the environment's own rate."""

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
from .keyboard_player import HumanPlayer, Player
from .messages import (
    Correction,
    CorrectionRequest,
    PlaybackUpdate,
    PlayerKind,
    PlayerSpec,
    PlayRequest,
    RecordVideo,
    ViewSize,
)

LoopOutput = PlaybackUpdate | KeyMap | RecordVideo | Correction
_SECONDS_BETWEEN_EPISODES = 1.0
_MAX_FPS = 60
_MAX_FPS_WHILE_TRAINING = 30


class _NewRequest(Exception):
    """A new play request or key map has arrived, so the current episode is dropped."""


def play(config: RunConfig, messages: "SimpleQueue[Any]") -> Iterator[LoopOutput]:
    """Run the playback loop for ever, and restart it for each new request.

    `PlaybackClient` runs this as a `ChildTask`.
    """
    loop = PlaybackLoop(config, messages)
    while True:
        with suppress(_NewRequest):
            yield from loop.run()


class PlaybackLoop:
    """Step the requested players side by side, handle the window's messages, and yield updates."""

    def __init__(self, config: RunConfig, messages: "SimpleQueue[Any]") -> None:
        self._config = config
        self._messages = messages
        self._request = PlayRequest((), 0)
        self._players: list[tuple[PlayerSpec, Player]] = []
        self._random_states: list[tuple[Any, Any]] = []
        self._keymap: KeyMap | None = None
        self._keyboard = Keyboard()
        self._newest_policy: PolicyCopy | None = None
        self._paused = False
        self._view_size: ViewSize | None = None
        self._video_request: RecordVideo | None = None
        self._wants_correction = False
        self._episode_to_record: tuple[int, list[Action]] = 0, []
        """The seed and the user's actions of the episode that a video would replay."""

    def run(self) -> Iterator[LoopOutput]:
        """Wait for a request, then play its episodes on consecutive seeds until `_NewRequest` is raised."""
        while not self._request.player_specs or (
            PlayerKind.NEWEST in self._request.player_specs and not self._newest_policy
        ):
            self._process_messages(1)
        self._create_players()
        if not self._keymap:
            self._keymap = self._players[0][1].wrapper.keymap()
            yield self._keymap
        seed = self._request.seed
        while True:
            yield from self._play_episode(seed)
            if self._video_request:
                yield from self._replay(self._video_request)
            elif self._request.start:
                yield from self._hand_over_correction()
            else:
                seed += 1

    def _create_players(self) -> None:
        """Create the players of the current request, reusing those that already exist."""
        previous = self._players
        self._players = []
        for player_spec, player in previous:
            if player_spec not in self._request.player_specs:
                player.close()
        for player_spec in self._request.player_specs:
            existing = next((each for each in previous if each[0] == player_spec), None)
            self._players.append(
                previous.pop(previous.index(existing)) if existing else (player_spec, self._new_player(player_spec))
            )
        self._update_policies()

    def _new_player(self, player_spec: PlayerSpec) -> Player:
        if player_spec is PlayerKind.USER and self._request.start:
            from .correcting_player import CorrectingPlayer

            return CorrectingPlayer(self._config, self._request.start)
        if player_spec is PlayerKind.USER:
            return HumanPlayer(self._config)
        if player_spec is PlayerKind.NEWEST and hasattr(os, "nice"):
            os.nice(10)  # leave the CPU to training and the window
        from .policy_player import PolicyPlayer

        return PolicyPlayer(self._config, player_spec if isinstance(player_spec, CheckpointInfo) else None)

    def _play_episode(self, seed: int) -> Iterator[LoopOutput]:
        assert self._keymap is not None
        has_user = PlayerKind.USER in self._request.player_specs
        self._start(seed)
        self._keyboard.forget_presses()
        yield self._make_update(seed, waits_for_a_key=has_user)
        while has_user and not (self._keyboard.has_press or self._is_interrupted):
            self._process_messages(1)
        ramp = ActionRamp(self._keymap)
        actions = list[Action]()
        last_frame_time = 0.0
        max_fps = _MAX_FPS_WHILE_TRAINING if PlayerKind.NEWEST in self._request.player_specs else _MAX_FPS
        pacer = Pacer(self._keymap.steps_per_second)
        if not (has_user and self._video_request):
            self._episode_to_record = seed, actions
        while not (self._is_interrupted or self._all_over):
            if (wait := 1 if self._paused else pacer.wait_time(Pace.REAL)) > 0:
                self._process_messages(wait)
            elif self._is_user_driving and ramp.keymap.turn_based and not self._keyboard.has_press:
                self._process_messages(1)
            else:
                pacer.count_step(Pace.REAL)
                self._process_messages(0)
                keys = self._keyboard.take_press() or () if ramp.keymap.turn_based else self._keyboard.take_held()
                actions += [ramp.action(keys)] if self._is_user_driving else []
                self._step(actions[-1] if actions else None)
                if self._all_over or time.monotonic() - last_frame_time > 0.7 / max_fps:
                    last_frame_time = time.monotonic()
                    yield self._make_update(seed)
        until = time.monotonic() + _SECONDS_BETWEEN_EPISODES
        while not self._is_interrupted and (self._paused or time.monotonic() < until):
            self._process_messages(0.05)

    def _replay(self, video_request: RecordVideo) -> Iterator[LoopOutput]:
        """Play the remembered episode again without pacing, and yield every step for the video."""
        assert self._keymap is not None
        seed, actions = self._episode_to_record
        yield replace(video_request, frames_per_second=self._keymap.steps_per_second)
        self._start(seed)
        yield self._make_update(seed)
        remaining = iter(actions)
        while not self._all_over:
            action = next(remaining, None)
            if action is None and self._is_user_driving:
                break
            self._step(action)
            yield self._make_update(seed)
        self._video_request = None
        yield replace(video_request, is_over=True)

    def _hand_over_correction(self) -> Iterator[LoopOutput]:
        """Wait until the window asks for what the user has driven, and yield that."""
        while not self._wants_correction:
            self._process_messages(1)
        self._wants_correction = False
        yield Correction(self._players[0][1].demonstration())  # type: ignore[attr-defined]

    @property
    def _is_interrupted(self) -> bool:
        return bool(self._video_request or self._wants_correction)

    @property
    def _is_user_driving(self) -> bool:
        return any(spec is PlayerKind.USER and not player.is_over for spec, player in self._players)

    @property
    def _all_over(self) -> bool:
        return all(player.is_over for _, player in self._players)

    def _start(self, seed: int) -> None:
        random.seed(seed)
        np.random.seed(seed % 2**32)
        self._random_states = [(random.getstate(), np.random.get_state())] * len(self._players)
        for index, (_, player) in enumerate(self._players):
            self._with_own_random_state(index, partial(player.start, seed))

    def _step(self, user_action: Action | None) -> None:
        for index, (_, player) in enumerate(self._players):
            if not player.is_over:
                self._with_own_random_state(index, partial(player.step, user_action))

    def _with_own_random_state(self, index: int, act: Callable[[], None]) -> None:
        """Call `act` with this player's own state of the global `random` and `numpy.random` generators.

        An environment that samples from the global generators must get the same numbers for every player.
        """
        random.setstate(self._random_states[index][0])
        np.random.set_state(self._random_states[index][1])
        act()
        self._random_states[index] = random.getstate(), np.random.get_state()

    def _make_update(self, seed: int, *, waits_for_a_key: bool = False) -> PlaybackUpdate:
        states = [player.state() for _, player in self._players]
        for index, state in enumerate(states):
            if self._view_size and isinstance(state.frame, ImageFrame):
                states[index] = replace(
                    state, frame=state.frame.shrunk_for(self._view_size.width, self._view_size.height)
                )
        return PlaybackUpdate(replace(self._request, start=None), seed, tuple(states), waits_for_a_key)

    def _update_policies(self) -> None:
        for player_spec, player in self._players:
            if player_spec is PlayerKind.NEWEST and self._newest_policy:
                player.load_policy(self._newest_policy)  # type: ignore[attr-defined]

    def _process_messages(self, seconds: float) -> None:
        """Wait up to `seconds` for a message, then handle all that have arrived."""
        with suppress(Empty):
            self._handle_message(self._messages.get(timeout=seconds))
            while True:
                self._handle_message(self._messages.get_nowait())

    def _handle_message(self, message: Any) -> None:
        match message:
            case HoldKeys(keys):
                self._keyboard.hold(keys)
            case Pause() | Resume():
                self._paused = isinstance(message, Pause)
            case PolicyCopy():
                self._newest_policy = message
                self._update_policies()
            case ViewSize():
                self._view_size = message
            case RecordVideo():
                self._video_request = message
            case CorrectionRequest():
                self._wants_correction = True
            case KeyMap():
                self._keymap = message
                raise _NewRequest
            case PlayRequest():
                self._request = message
                self._episode_to_record = (message.seed, [])
                raise _NewRequest
