"""Turn the stream of commands into the user's current requests, and reply to the senders that want a reply."""

import math
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from queue import Empty
from typing import Any

from ..doctor.error_boundary import Part
from ..doctor.error_findings import exception_summary
from ..envs.keymaps.keyboard import Keyboard
from ..errors import BadInput, CommandFailed
from ..protocol import commands
from ..protocol.link import Link, Reply
from ..runs.status import Pace
from .live_settings import change_settings, require_evaluation
from .shared_state import TrainingState
from .takeover.validate_actions import checked_action, require_drivable
from .time_split import NOT_COUNTED

IDLE_WAIT = 0.1
_BOUNDARY_TIMEOUT = 2.0
"""Seconds for which a save or a stop waits for the end of the rollout."""


class Requests:
    """Read commands, keep track of what the user has asked for, and reply once it is done.

    Commands that take no time are carried out here. `CommandLoop` does the rest, at the next safe point that allows it.
    """

    def __init__(self, state: TrainingState, link: Link, reload_demonstrations: Callable[[], None]) -> None:
        self._state = state
        self._link = link
        self._reload_demonstrations = reload_demonstrations
        self.paused = False
        self.single_steps = 0
        self.watching = self.wants_policy = False
        self.has_new_viewer = False
        self.evaluation_wanted = False
        # Until these times, it is worth waiting for the end of a rollout, from where a resume is exact.
        self.checkpoint_deadline: float | None = None
        self.stop_deadline: float | None = None
        self.takeover: commands.TakeOver | None = None
        self._next_takeover: commands.TakeOver | None = None
        self.by_controller = False
        """Whether the takeover, be it under way or waiting, is that of `teach.controller`."""
        self.keyboard = Keyboard()
        self.actions: deque[Any] = deque()
        self._agent_pace = Pace.MAX
        self._user_pace = Pace.REAL
        self._awaiting_reply: list[commands.Request] = []
        self._last_poll = self._previous_poll = time.monotonic()

    @property
    def pace(self) -> Pace:
        return self._user_pace if self.takeover and not self.by_controller else self._agent_pace

    @property
    def holding(self) -> bool:
        """Return whether the run is paused, with no single step or user action waiting to be taken."""
        return self.paused and not (self.single_steps or self.actions)

    def cannot_wait(self, deadline: float) -> bool:
        """Return whether a save or a stop must happen here, rather than at a later safe point.

        It must if the next safe point is expected after `deadline`, or if reaching it takes steps that the user has not
        asked for.
        """
        if self.paused or self.takeover or self.pace is not Pace.MAX:
            return True
        return self._last_poll + (self._last_poll - self._previous_poll) >= deadline

    def count_step(self) -> None:
        if self.single_steps:
            self.single_steps -= 1

    def read(self) -> None:
        """Handle the queued commands without blocking. Those after an `Act` wait until its step has been taken."""
        self._link.progress.beats += 1
        self._previous_poll = self._last_poll
        self._last_poll = time.monotonic()
        while not (self.actions and self.takeover) and not self._link.commands.empty():
            self._handle(self._link.commands.get())

    def wait(self, seconds: float) -> None:
        """Send the replies that are due, then sleep for `seconds` or until a command arrives, and handle that."""
        self.reply()
        self._link.progress.beats += 1
        with suppress(Empty), self._state.time_split.counting(NOT_COUNTED):
            self._handle(self._link.commands.get(timeout=max(seconds, 0)))

    def reply(self) -> None:
        """Reply to each request that has taken effect. The engine calls this when it has done all that it can."""
        if not self._awaiting_reply:
            return
        for message in [each for each in self._awaiting_reply if self._has_taken_effect(each.command)]:
            self._awaiting_reply.remove(message)
            self._link.emit(Reply(message.request_id), urgent=True)

    def refuse(self, kind: type[commands.Command], reason: str) -> None:
        """Refuse the commands of this kind that were accepted, and then proved impossible."""
        for message in [each for each in self._awaiting_reply if isinstance(each.command, kind)]:
            self._awaiting_reply.remove(message)
            self._link.emit(Reply(message.request_id, reason))
        self._link.notify(reason)

    def pause(self) -> None:
        self._handle(commands.Pause())

    def episode_begins(self) -> None:
        """Start a takeover that was waiting for the first environment's next episode."""
        if takeover := self._next_takeover:
            self._next_takeover = None
            self._begin_takeover(takeover)
            self._publish()

    def start_controller(self, episodes: int) -> str:
        """Have `teach.controller` drive, unless somebody does already. Return why it cannot, or "" if it can."""
        try:
            require_drivable(self._state)
        except (BadInput, CommandFailed) as refusal:
            return str(refusal)
        self._handle(commands.StartController(episodes))
        return ""

    def end_takeover(self) -> None:
        self._handle(commands.HandBack())

    def _has_taken_effect(self, command: commands.Command) -> bool:
        match command:
            case commands.SaveCheckpoint():
                return self.checkpoint_deadline is None
            case commands.Evaluate():
                return not self.evaluation_wanted
            case commands.SingleStep():
                return not self.single_steps
            case commands.Act():
                return not self.actions
        return not isinstance(command, commands.Stop)  # the end of the run is its reply

    def _handle(self, message: commands.Message) -> None:
        request_id, command = commands.unwrap(message)
        try:
            self._apply(command)
        except (BadInput, CommandFailed) as refusal:
            self._link.emit(Reply(request_id, str(refusal), isinstance(refusal, BadInput)), urgent=True)
            return
        except Exception as error:
            self._link.boundary.report(Part.COMMANDS, error)
            self._link.emit(Reply(request_id, f"That has failed: {exception_summary(error)}"), urgent=True)
            return
        if isinstance(message, commands.Request):
            self._awaiting_reply.append(message)
        self._publish()

    def _publish(self) -> None:
        progress = self._link.progress
        progress.pace = self.pace
        progress.paused = self.paused
        progress.person_driving = bool(self.takeover or self._next_takeover) and not self.by_controller
        progress.controller_driving = self.by_controller

    def _begin_takeover(self, takeover: commands.TakeOver) -> None:
        self.takeover = takeover
        if self._agent_pace is not Pace.MAX and not self.by_controller:
            self._user_pace = self._agent_pace

    def _queue_controller(self, episodes: int) -> None:
        """Have the controller start with the next episode, or with this one if that has taken no step yet."""
        teach = self._state.config.teach
        _require(bool(teach.controller), "This run has no controller. Name one in teach.controller, and resume it")
        _require(not self.by_controller, "The controller is driving already, or waits for the next episode")
        _require(not (self.takeover or self._next_takeover), "A takeover is under way. Hand back first")
        require_drivable(self._state)
        self.by_controller = True
        self._next_takeover = commands.TakeOver(by_keys=False, episodes=episodes or max(teach.controller_episodes, 1))
        if not self._link.progress.episode_length:
            self.episode_begins()

    def _apply(self, command: commands.Command) -> None:
        # The command was sent at some time since the previous poll.
        deadline = self._previous_poll + _BOUNDARY_TIMEOUT
        match command:
            case commands.HoldKeys(keys):
                self.keyboard.hold(keys)
            case commands.Pause() | commands.Resume():
                self.paused = isinstance(command, commands.Pause)
                self.single_steps = 0
            case commands.SingleStep():
                _require(self.paused, "A single step needs a paused run")
                self.single_steps += 1
            case commands.SetPace(pace) if self.takeover and not self.by_controller:
                self._user_pace = Pace.SLOW if pace is Pace.SLOW else Pace.REAL
            case commands.SetPace(pace):
                self._agent_pace = pace
            case commands.SaveCheckpoint():
                self.checkpoint_deadline = self.checkpoint_deadline or deadline
            case commands.Evaluate():
                _require(not self.takeover, "No evaluation runs during a takeover. Hand back first")
                require_evaluation(self._state.config)
                self.evaluation_wanted = True
            case commands.ChangeSettings(settings):
                change_settings(self._state, self._link, settings)
            case commands.Stop(extra_wait):
                self.stop_deadline = min(self.stop_deadline or math.inf, deadline + extra_wait)
            case commands.Subscribe(watching, _, wants_policy):
                self.watching = self.has_new_viewer = watching
                self.wants_policy = wants_policy
            case commands.ReloadDemonstrations():
                self._reload_demonstrations()
            case commands.StartController(episodes):
                self._queue_controller(episodes)
            case commands.TakeOver() | commands.Act() if self.by_controller:
                raise CommandFailed("The controller is driving. Stop it first, as you would hand back")
            case commands.TakeOver() if self.takeover:
                pass  # the user has the environment already
            case commands.TakeOver():
                require_drivable(self._state)
                self.paused = False
                self.single_steps = 0
                if command.episodes:
                    self._next_takeover = command
                else:
                    self._begin_takeover(command)
            case commands.HandBack():
                self.takeover = self._next_takeover = None
                self.by_controller = False
                self.actions.clear()
            case commands.Act(action):
                _require(bool(self.takeover), "An action needs a takeover. Take over first")
                masked = self._state.config.algorithm.uses_masks
                self.actions.append(checked_action(action, self._state.model.env, masked=masked))
            case _:
                raise CommandFailed(f"This run cannot carry out the command {type(command).__name__}")


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise CommandFailed(problem)
