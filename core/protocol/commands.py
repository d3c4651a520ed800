"""Define the commands that a run accepts.

Each class declares its fields, its name in command files and its syntax in `reins ctl`. The engine carries
them out, except for the few that the supervisor or the trainer's end of the pipes handles.
"""

import json
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

from ..config.run_config import read_assignment
from ..envs.keymaps.keymap import KeyMap
from ..errors import BadInput
from ..runs.status import Pace

COMMANDS: dict[str, type["Command"]] = {}
"""The command classes by their wire names."""


@dataclass(frozen=True)
class Command:
    """A command tells a run to do one thing. All commands derive from this class."""

    wire_name: ClassVar[str]
    """Its name in a command file. A run may outlive an update of Reins, so this never changes."""
    usage: ClassVar[str]
    """Its syntax in `reins ctl`, or empty if it is not offered there."""

    def __init_subclass__(cls, wire_name: str = "", usage: str = "") -> None:
        cls.wire_name = wire_name
        cls.usage = usage
        if wire_name:
            COMMANDS[wire_name] = cls

    @classmethod
    def from_words(cls, words: Sequence[str]) -> "Command | None":
        """Build the command from the words after its verb, or return None if they do not fit its usage."""
        return None if words else cls()

    def to_wire(self) -> dict[str, Any]:
        """Return the content of its command file."""
        return {"command": self.wire_name, **asdict(self)}

    @staticmethod
    def from_wire(stored: dict[str, Any]) -> "Command":
        """Build a command from the content of a command file."""
        return COMMANDS[stored.pop("command")](**stored)


class Pause(Command, wire_name="Pause", usage="pause"):
    """Pause training at the next safe point."""


class Resume(Command, wire_name="Resume", usage="resume"):
    """Continue training after a pause."""


class SingleStep(Command, wire_name="SingleStep", usage="step"):
    """Step the environments once, while paused."""


@dataclass(frozen=True)
class SetPace(Command, wire_name="SetPace", usage="pace max|real|slow"):
    """Step as fast as possible, in real time, or in slow motion."""

    pace: Pace

    def __post_init__(self) -> None:
        object.__setattr__(self, "pace", Pace(self.pace))  # a command file holds its value

    @classmethod
    def from_words(cls, words: Sequence[str]) -> Command | None:
        return next((cls(pace) for pace in Pace if list(words) == [pace.value]), None)


class SaveCheckpoint(Command, wire_name="SaveCheckpoint", usage="checkpoint"):
    """Save a checkpoint that is never pruned."""


class Evaluate(Command, wire_name="Evaluate", usage="evaluate"):
    """Evaluate the policy now."""


@dataclass(frozen=True)
class ChangeSettings(Command, wire_name="Change", usage="set KEY=VALUE..."):
    """Change live settings, given by their dotted keys."""

    settings: dict[str, Any]

    @classmethod
    def from_words(cls, words: Sequence[str]) -> Command | None:
        return cls({key: value for word in words for key, value in read_assignment(word).items()}) if words else None


@dataclass(frozen=True)
class TakeOver(Command, wire_name="TakeOver", usage="takeover"):
    """Give the user control of the first environment."""

    countdown: float = 3.0
    by_keys: bool = True
    """Whether the keyboard gives the actions. If not, the environment waits for each `Act`."""
    keymap: KeyMap | None = None
    """Replaces the environment's own key map."""
    episodes: int = 0
    """If not 0, the takeover starts with the next episode and ends after this many."""

    @classmethod
    def from_words(cls, words: Sequence[str]) -> Command | None:
        return None if words else cls(by_keys=False)


@dataclass(frozen=True)
class StartController(Command, wire_name="StartController", usage="controller [EPISODES]"):
    """Have the function in `teach.controller` drive the first environment's next episodes."""

    episodes: int = 0
    """0 takes `teach.controller_episodes`, and at least one."""

    @classmethod
    def from_words(cls, words: Sequence[str]) -> Command | None:
        is_count = len(words) == 1 and words[0].isdecimal() and int(words[0]) > 0
        return cls(int(words[0])) if is_count else None if words else cls()


@dataclass(frozen=True)
class Act(Command, wire_name="Act", usage="act JSON"):
    """Take one step with this action, during a takeover."""

    action: Any

    @classmethod
    def from_words(cls, words: Sequence[str]) -> Command | None:
        try:
            return cls(json.loads(words[0])) if len(words) == 1 else None
        except ValueError:
            raise BadInput(f"an action is JSON, such as 1 or [0.5, -1], not {words[0]}") from None


class HandBack(Command, wire_name="HandBack", usage="handback"):
    """End a takeover."""


class DumpStacks(Command, wire_name="Where", usage="stack"):
    """Ask the supervisor for the stack of every thread, which comes as the reply's text."""


@dataclass(frozen=True)
class Stop(Command, wire_name="Stop", usage="stop"):
    """Save and end the run."""

    patience: float = 0.0
    """Extra seconds to wait for the end of a rollout, from where a resume is exact."""

    def to_wire(self) -> dict[str, Any]:
        # The supervisor of an older Reins accepts Stop only without this field.
        return super().to_wire() if self.patience else {"command": self.wire_name}


@dataclass(frozen=True)
class ForceStop(Command, wire_name="ForceStop", usage="kill [--yes]"):
    """Have the supervisor kill the trainer's processes, after an emergency save if that is possible."""

    confirmed: bool = False
    """Required for a process that Reins did not start."""

    @classmethod
    def from_words(cls, words: Sequence[str]) -> Command | None:
        return cls(confirmed=bool(words)) if list(words) in ([], ["--yes"]) else None


class ReloadDemonstrations(Command, wire_name="Reconsider"):
    """Reload the user's demonstrations after one has been discarded or restored."""


# The commands below have no wire name, so they travel only by queue, pipe or socket.


@dataclass(frozen=True)
class HoldKeys(Command):
    """Tell a takeover which keys are held down, in the order in which they were pressed."""

    keys: tuple[str, ...]


@dataclass(frozen=True)
class Subscribe(Command):
    """Ask for frames or for copies of the policy. Both cost time, so they are made only for a subscriber."""

    watching: bool
    viewer: str = ""
    """Identifies the subscriber, so that the supervisor can keep one subscription for each."""
    wants_policy: bool = False

    @staticmethod
    def of_all(subscriptions: Collection["Subscribe"], viewer: str = "") -> "Subscribe":
        """Merge subscriptions into one that asks for everything that any of them asks for."""
        watching = any(each.watching for each in subscriptions)
        return Subscribe(watching, viewer, any(each.wants_policy for each in subscriptions))


class EmergencySave(Command):
    """Save the model before a force stop.

    The thread that reads the trainer's pipe does it, because the training thread may be stuck.
    """


class InterruptScript(Command):
    """Raise `KeyboardInterrupt` in a script that is outside `learn()`."""


class Disconnect(Command):
    """End the supervisor's thread that passes commands to a trainer's process."""


@dataclass(frozen=True)
class Request:
    """A request wraps a command whose sender wants a `Reply` once it has taken effect or been refused."""

    request_id: str
    command: Command


Message = Command | Request


def unwrap(message: Message) -> tuple[str, Command]:
    """Return a message's request id, which is empty if no reply is wanted, and its command."""
    return (message.request_id, message.command) if isinstance(message, Request) else ("", message)


def ctl_commands() -> dict[str, type[Command]]:
    """Return the commands of `reins ctl` by their verbs."""
    return {kind.usage.split()[0]: kind for kind in COMMANDS.values() if kind.usage}
