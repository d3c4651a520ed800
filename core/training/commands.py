"""What the engine can be told to do."""

from dataclasses import dataclass

from ..runs.status import Pace


@dataclass(frozen=True)
class Pause:
    pass


@dataclass(frozen=True)
class Resume:
    pass


@dataclass(frozen=True)
class SingleStep:
    """While paused: one step of the environments."""


@dataclass(frozen=True)
class SetPace:
    pace: Pace


@dataclass(frozen=True)
class SaveCheckpoint:
    pass


@dataclass(frozen=True)
class Evaluate:
    pass


@dataclass(frozen=True)
class Stop:
    pass


@dataclass(frozen=True)
class Watch:
    """Pictures cost time, so they are drawn only while someone looks."""

    watching: bool


@dataclass(frozen=True)
class TakeOver:
    countdown: float = 3.0


@dataclass(frozen=True)
class HandBack:
    pass


@dataclass(frozen=True)
class HoldKeys:
    """Every key that is down now, in the order they went down."""

    keys: tuple[str, ...]


Command = (
    Pause | Resume | SingleStep | SetPace | SaveCheckpoint | Evaluate | Stop | Watch | TakeOver | HandBack | HoldKeys
)
