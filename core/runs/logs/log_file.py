"""Define the result of reading one log file."""

from dataclasses import dataclass, field
from pathlib import Path

from ..metrics import Points


@dataclass
class LogFile:
    """A `LogFile` holds the metrics that were read from one file, and notes on its problems."""

    path: Path
    metrics: dict[str, Points] = field(default_factory=dict)
    """Each metric's points, as they follow each other in the file."""
    notes: list[str] = field(default_factory=list)
    """What was wrong with the file, as sentences for the user."""
    started: float | None = None
    """The start time, if the file records one. If not, the points' times are estimated from its modification time."""
    restarts: bool = False
    """Whether the file says that it continues an earlier one, with TensorBoard's `SessionLog.START`."""
    episodes: list[tuple[float, float]] = field(default_factory=list)
    """The reward and the length of each episode of an `evaluations.npz`."""

    def note(self, text: str) -> None:
        self.notes.append(f"{self.path}: {text}")
