"""Define the messages of one call of a function on a host, and answer such a call there."""

import inspect
import pkgutil
import socket
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..doctor.error_findings import FindingError
from ..errors import BadInput, BadSetting, CommandFailed, install_advice
from ..findings.finding import Finding
from ..process.spawn import start_detached
from ..util.data_folder import error_log_file
from ..util.error_log import LOG
from .channels import Channel
from .interface import FUNCTIONS, PACKAGE

CANCELLED = "cancelled"
"""A function's parameter of this name becomes true on the host when the caller gives up, or the connection ends."""
CHANNEL = "channel"
"""A function's parameter of this name gets the call's channel, for a longer conversation."""


@dataclass(frozen=True)
class Call:
    """A call is the first message of every channel."""

    function: str
    arguments: dict[str, Any]
    callbacks: list[str]
    """The parameters that take a function, whose calls are sent back."""
    takes_jpeg: bool
    starts_job: bool
    """Whether the function returns a `Job`. That is then started, and the result is its folder."""


@dataclass(frozen=True)
class Callback:
    """This message says that the function has called one of its `callbacks`."""

    name: str
    arguments: tuple[Any, ...]


@dataclass(frozen=True)
class Result:
    """This message carries what the function has returned."""

    value: Any


@dataclass(frozen=True)
class Failure:
    """This message carries what the function has raised."""

    problem: str | Finding
    is_bad_input: bool = False
    setting: str = ""

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        match error:
            case FindingError():
                return cls(error.finding)
            case BadSetting():
                return cls(error.problem, is_bad_input=True, setting=error.key)
            case ModuleNotFoundError(name=str(package)):
                return cls(
                    f"that needs {package} on {socket.gethostname()}. {install_advice(package)}", is_bad_input=True
                )
            case BadInput() | CommandFailed() | OSError():
                return cls(str(error), isinstance(error, BadInput))
        LOG.error("A call from another machine has failed", exc_info=error)
        return cls(f"Reins on {socket.gethostname()} ran into {error!r}. This is kept there in {error_log_file()}")

    def error(self) -> Exception:
        if isinstance(self.problem, Finding):
            return FindingError(self.problem)
        if self.setting:
            return BadSetting(self.setting, self.problem)
        return (BadInput if self.is_bad_input else CommandFailed)(self.problem)


def answer(channel: Channel, *, has_jpeg: bool) -> None:
    """Carry out the call that opens a channel, send its result or its failure, and close the channel."""
    with channel:
        if not isinstance(call := channel.receive(), Call):
            return
        channel.with_jpeg = has_jpeg and call.takes_jpeg
        try:
            channel.send(Result(_carry_out(call, channel)))
        except CancelledError:
            pass
        except Exception as error:
            channel.send(Failure.of(error))


def _carry_out(call: Call, channel: Channel) -> Any:
    if call.function not in FUNCTIONS:
        raise CommandFailed(f"this host does not offer {call.function}")
    function = pkgutil.resolve_name(PACKAGE + call.function)
    own = {CANCELLED: lambda: channel.is_closed, CHANNEL: channel}
    arguments = call.arguments | {name: own[name] for name in inspect.signature(function).parameters if name in own}
    result = function(**arguments, **{name: partial(_call_back, channel, name) for name in call.callbacks})
    if call.starts_job:
        start_detached(result)
        return result.folder
    return result


def _call_back(channel: Channel, name: str, *arguments: object) -> None:
    channel.send(Callback(name, arguments))
    channel.wait_until_sent()
