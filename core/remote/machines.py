"""Keep this process's connections to other machines, and call functions there."""

import importlib.util
import inspect
import json
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import cache, partial
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from ..errors import BadInput, CommandFailed
from ..protocol.job import Job
from ..runs.folder import RunFolder
from ..runs.liveness import silent_since
from ..util.atomic import write_atomically
from ..util.data_folder import home
from .askpass import Ask, Question, Wanted
from .calls import CANCELLED, Call, Callback, Failure, Result
from .channels import Channel, ConnectionLost
from .interface import COMPUTING, FUNCTIONS, name_of
from .login_node import is_login_node
from .ssh import NeedsTheUser, Prompts, SshSession

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")

STALE_SECONDS = 2.5
"""After this long without a packet, what is known of a machine is stale, and nothing new is sent to it."""
_SECONDS_TO_WAIT = 15.0
"""After this long, a call gives up, and so does a connection that can be made again without the user."""
_PLACES_FILE = "reins_on_hosts.json"


class NotOnALoginNode(CommandFailed):
    """The user has not allowed Reins to compute on a cluster's login node."""


class Machine:
    """Connect to one host, as often as need be, and make calls there. Any thread may use it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.home = Path()
        """Reins' home folder there."""
        self.ask: Ask = lambda _: None
        """Asks the user whether Reins may compute on a login node."""
        self.may_play = False
        """Whether a policy may be played there without asking. Training on a login node is asked about each time."""
        self._session: SshSession | None = None
        self._connecting = threading.Lock()
        self._asking = threading.Lock()

    @property
    def is_connected(self) -> bool:
        """Return whether the connection works, or has fallen silent and is still worth waiting for.

        One that has cost the user a passphrase or a second factor is kept until `ssh` itself gives up.
        """
        session = self._session
        if not session or session.streams.has_ended:
            return False
        return session.has_asked_a_secret or session.streams.silent_seconds < _SECONDS_TO_WAIT

    @property
    def stale(self) -> str:
        """Return why what is known of this machine may be out of date, or "" if it answers."""
        if not (session := self._session):
            return f"{self.name} is not connected"
        if session.streams.damage:
            return f"the stream from {self.name} was damaged: {session.streams.damage}"
        silent = session.streams.silent_seconds
        return silent_since(session.streams.heard_at) if session.streams.has_ended or silent > STALE_SECONDS else ""

    def connect(self, prompts: Prompts | Ask, cancelled: Callable[[], bool] = lambda: False) -> None:
        """Make a new connection in place of any earlier one, or raise `ConnectionLost`."""
        with self._connecting:
            self.disconnect()
            session = self._session = SshSession(self.name, _places().get(self.name, ""), prompts, cancelled)
            try:
                self.home = self.call(home)
                if cancelled():
                    raise CancelledError
            except BaseException:
                session.close()
                raise

    def disconnect(self) -> None:
        if session := self._session:
            session.close()

    def remember_place(self, reins: str) -> None:
        """Record where the user says that Reins is on this machine."""
        try:
            home().mkdir(parents=True, exist_ok=True)
            write_atomically(home() / _PLACES_FILE, json.dumps(_places() | {self.name: reins}, indent=1).encode())
        except OSError as error:
            raise BadInput(f"cannot write {home() / _PLACES_FILE}: {error.strerror}") from None

    def call(self, function: Callable[..., Returned], /, *arguments: Any, **named: Any) -> Returned:
        """Call a function there, and return its result or raise its error. A call is never repeated."""
        result: Returned = self._call(partial(function, *arguments, **named))
        return result

    def start(self, prepare: "partial[Job]") -> RunFolder:
        """Prepare a job there, and train it in a process that outlives the connection."""
        self.require_consent("train")
        folder: RunFolder = self._call(prepare, starts_job=True)
        return folder

    def open(self, function: Callable[..., object], /, **arguments: Any) -> Channel:
        """Start a function there that takes a channel, and return this end of that."""
        return self._open(Call(name_of(function), arguments, [], has_jpeg(), starts_job=False))

    def receive(self, channel: Channel, cancelled: Callable[[], bool]) -> Any:
        """Return a channel's next message. Raise the function's error, `ConnectionLost`, or `CancelledError`."""
        message = channel.receive(lambda: cancelled() or channel.streams.silent_seconds > _SECONDS_TO_WAIT)
        if isinstance(message, Failure):
            raise message.error()
        if message is None and cancelled():
            raise CancelledError
        if message is None:
            raise ConnectionLost(f"the connection to {self.name} was lost ({self.stale or 'it has been made anew'})")
        return message

    def require_consent(self, verb: str) -> None:
        """On a login node, ask the user whether Reins may compute there, and raise an error if not."""
        text = (
            f"{self.name} seems to be the login node of a Slurm cluster. It is shared, and most clusters allow "
            f"little computing there. {verb.capitalize()} on it all the same?"
        )
        if self.call(is_login_node) and self.ask(Question(text, Wanted.CONSENT)) is None:
            raise NotOnALoginNode(f"{self.name} is a login node, and you have not agreed to {verb} there")

    def _call(self, work: "partial[Any]", *, starts_job: bool = False) -> Any:
        arguments = dict(inspect.signature(work.func).bind(*work.args, **work.keywords).arguments)
        cancelled = arguments.pop(CANCELLED, lambda: False)
        callbacks = {name: arguments.pop(name) for name, value in list(arguments.items()) if callable(value)}
        with self._open(Call(name_of(work.func), arguments, list(callbacks), has_jpeg(), starts_job)) as channel:
            try:
                while isinstance(message := self.receive(channel, cancelled), Callback) and message.name in callbacks:
                    callbacks[message.name](*message.arguments)
            except ConnectionLost as lost:
                unknown = "If this was a command, it may have taken effect, and is not sent again"
                raise ConnectionLost(f"{lost}. {unknown}") from None
        if not isinstance(message, Result):
            channel.streams.end("a call was answered with something else")
            raise ConnectionLost(self.stale)
        return message.value

    def _open(self, call: Call) -> Channel:
        if call.function in COMPUTING:
            with self._asking:
                if not self.may_play:
                    self.require_consent("play a policy")
                    self.may_play = True
        if (stale := self.stale) or not self._session:
            raise ConnectionLost(f"nothing was sent, since {self.name} does not answer now ({stale})")
        channel = self._session.streams.open()
        try:
            channel.send(call)
        except BaseException:
            channel.close()
            raise
        return channel


_machines: dict[str, Machine] = {}


def machine_named(name: str) -> Machine:
    """Return the one `Machine` with this name, which may not be connected."""
    return _machines.get(name) or _machines.setdefault(name, Machine(name))


def disconnect_all() -> None:
    while _machines:
        _machines.popitem()[1].disconnect()


def on_machine(name: str, function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """Return a function that calls `function` on the named machine, or `function` itself if the name is empty."""
    assert name_of(function) in FUNCTIONS, f"{name_of(function)} is missing from remote/interface.py"
    return partial(machine_named(name).call, function) if name else function


def require_consent_to_train(name: str) -> None:
    if name:
        machine_named(name).require_consent("train")


@cache
def has_jpeg() -> bool:
    return importlib.util.find_spec("PIL") is not None


def _places() -> dict[str, str]:
    """Return where the user has said that Reins is, on each host."""
    path = home() / _PLACES_FILE
    try:
        places = json.loads(path.read_bytes())
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise NeedsTheUser(f"cannot read {path}: {error}. Correct it, or delete it to be asked again") from None
    if not isinstance(places, dict) or not all(isinstance(each, str) for each in places.values()):
        raise NeedsTheUser(f'{path} must give a path for each host, such as {{"lab": "~/reins"}}')
    return places
