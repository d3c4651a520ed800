"""Follow and steer a live run on another machine, where Reins connects to it by its socket or its folder.

Its points do not come this way, but through `points.py`.
"""

import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace

from ..protocol import commands
from ..protocol.link import PolicyCopy, Reply
from ..protocol.run_update import RunUpdate
from ..runs.folder import RunFolder
from ..runs.status import Status
from ..supervisor.connection import RunConnection, connect
from .calls import Failure
from .channels import Channel
from .machines import machine_named

_SILENT_SECONDS_WHILE_DRIVING = 1.0
_SILENT_SECONDS = 10.0
_SECONDS_BETWEEN_HEARTBEATS = 2.0

newest_policy: list[PolicyCopy] = []
"""On the host, the policy of the run that was followed last. It is a pickle, so it stays there for the player."""


class RemoteConnection:
    """Implement `RunConnection` for a run on another machine. It ends as soon as that machine falls silent."""

    def __init__(self, folder: RunFolder) -> None:
        self._machine = machine_named(folder.machine)
        self._channel = self._machine.open(serve_run, folder=folder)
        weakref.finalize(self, self._channel.close)  # the window drops one that it has opened and no longer wants
        self.has_keys_and_frames = bool(self._machine.receive(self._channel, lambda: False))
        self._unanswered: set[str] = set()

    def send(self, message: commands.Message) -> None:
        if isinstance(message, commands.Request):
            self._unanswered.add(message.request_id)
        self._channel.send(message)

    def updates(self, cancelled: Callable[[], bool]) -> Iterator[RunUpdate]:
        status = None
        while isinstance(update := self._channel.receive(lambda: cancelled() or bool(self._machine.stale)), RunUpdate):
            status = update.status
            self._unanswered.difference_update(reply.request_id for reply in update.replies)
            yield replace(update, policy=update.policy and PolicyCopy(update.policy.step, b""))
        if status and isinstance(update, Failure):
            yield RunUpdate(status, notice=str(update.error()))
        stale = self._machine.stale
        if status and not (status.state.is_over or cancelled()) and (stale or status.person_driving):
            yield self._last_update(status, stale)

    def close(self) -> None:
        self._channel.close()

    def _last_update(self, status: Status, stale: str) -> RunUpdate:
        lost = f"The connection to {self._machine.name} was interrupted"
        outcome = "Your takeover has ended, and the run pauses" if status.person_driving else "The run is not affected"
        unknown = f"{lost}. Your last command may have taken effect, and is not sent again"
        replies = [] if status.person_driving else [Reply(each, unknown) for each in list(self._unanswered)]
        return RunUpdate(
            replace(status, stale=stale, person_driving=False), replies=replies, notice=f"{lost}. {outcome}"
        )


def serve_run(channel: Channel, folder: RunFolder) -> None:
    """Relay a run's updates to the other machine and its commands to the run, until either side ends."""
    with closing(connect(folder)) as connection:
        channel.send(connection.has_keys_and_frames)
        _Relay(channel, connection).run()


class _Relay:
    """Pass messages on in both directions, and pause a takeover whose driver can no longer be heard."""

    def __init__(self, channel: Channel, connection: RunConnection) -> None:
        self._channel = channel
        self._connection = connection
        self._unanswered_takeovers: set[str] = set()
        self._has_taken_over = False
        self._is_over = False
        self._sent: Status | None = None

    def run(self) -> None:
        commands_thread = threading.Thread(target=self._pass_on_commands, name="reins-relay")
        commands_thread.start()
        try:
            for update in self._connection.updates(lambda: not commands_thread.is_alive()):
                self._follow_takeover(update)
                self._pass_on(update)
        finally:
            self._is_over = True
            commands_thread.join()

    @property
    def _is_driving(self) -> bool:
        return bool(self._unanswered_takeovers) or self._has_taken_over

    def _follow_takeover(self, update: RunUpdate) -> None:
        """Note whether this client drives. Its takeover can be refused, run out, or be ended by somebody else."""
        answers = [each for each in update.replies if each.request_id in self._unanswered_takeovers]
        was_granted = any(not each.refusal for each in answers)
        self._has_taken_over = (self._has_taken_over or was_granted) and update.status.person_driving
        self._unanswered_takeovers.difference_update(each.request_id for each in answers)

    def _has_lost_the_client(self) -> bool:
        streams = self._channel.streams
        limit = _SILENT_SECONDS_WHILE_DRIVING if self._is_driving else _SILENT_SECONDS
        return streams.has_ended or streams.silent_seconds > limit

    def _pass_on_commands(self) -> None:
        was_lost = False

        def gives_up() -> bool:
            nonlocal was_lost
            was_lost = self._has_lost_the_client()
            return was_lost or self._is_over

        while (message := self._channel.receive(gives_up)) is not None:
            if isinstance(message, commands.Request) and isinstance(message.command, commands.TakeOver):
                self._unanswered_takeovers.add(message.request_id)
            self._connection.send(message)
        if self._is_driving and (was_lost or self._channel.streams.has_ended):
            for command in (commands.Pause(), commands.HoldKeys(()), commands.HandBack()):
                self._connection.send(command)

    def _pass_on(self, update: RunUpdate) -> None:
        """Send an update. A frame, or a mere change of status, gives way to a newer one while it is still queued."""
        status = update.status
        sent = self._sent
        if update.policy:
            newest_policy[:] = [update.policy]
        news = replace(
            update,
            record=update.record and replace(update.record, metrics={}),
            points={},
            policy=update.policy and PolicyCopy(update.policy.step, b""),
            frame=None,
        )
        has_news = news != RunUpdate(status)
        if has_news:
            self._channel.send(news)
        if update.frame:
            self._channel.send(RunUpdate(status, frame=update.frame), topic="frame")
        elif sent and _is_same(status, sent):
            return
        elif not has_news:
            self._channel.send(news, topic="status")
        self._sent = status


def _is_same(status: Status, sent: Status) -> bool:
    """Return whether nothing but the clock has moved, and that only a little."""
    is_recent = status.heartbeat - sent.heartbeat < _SECONDS_BETWEEN_HEARTBEATS
    return is_recent and replace(status, heartbeat=sent.heartbeat, seconds_trained=sent.seconds_trained) == sent
