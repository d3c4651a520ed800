"""Define, write and read a run's `diagnosis.json`: the statistics that the Diagnosis tab shows."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from ..util.atomic import with_retries, write_atomically

CONSTANT = "constant"
SATURATED = "saturated"


@dataclass(frozen=True)
class Range:
    """A range describes the values that one number has had, in the environment's own units."""

    name: str
    low: float
    high: float
    mean: float
    std: float
    mark: str = ""
    """`CONSTANT`, `SATURATED` or nothing."""
    is_normalized: bool = False


@dataclass(frozen=True)
class ActionUse:
    """An action's use is the share of recent steps in each of its choices, or in equal bins of its range."""

    name: str
    labels: list[str]
    shares: list[float]


@dataclass(frozen=True)
class Diagnosis:
    """A diagnosis describes what the agent has observed, done, earned and expected, up to a step."""

    step: int
    observations: list[Range]
    observation_count: int
    """How many numbers the observation has. Of many, `observations` lists only some."""
    reward: Range
    actions: list[ActionUse]
    values: list[float]
    """The critic's estimates at some recent steps."""
    returns: list[float]
    """The discounted return that followed each of those steps."""


def write_diagnosis(path: Path, diagnosis: Diagnosis) -> None:
    write_atomically(path, json.dumps(asdict(diagnosis)).encode())


def read_diagnosis(path: Path) -> Diagnosis | None:
    """Return a run's diagnosis, or None if it has none that can be read. The run opens without it."""
    try:
        stored = json.loads(with_retries(path.read_bytes))
        return Diagnosis(
            int(stored["step"]),
            [Range(**each) for each in stored["observations"]],
            int(stored["observation_count"]),
            Range(**stored["reward"]),
            [ActionUse(**each) for each in stored["actions"]],
            list(map(float, stored["values"])),
            list(map(float, stored["returns"])),
        )
    except (OSError, ValueError, KeyError, TypeError):
        return None
