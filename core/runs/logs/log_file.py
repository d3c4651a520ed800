"""What one log file holds."""

from dataclasses import dataclass, field
from pathlib import Path

from ..metrics import Points


@dataclass
class LogFile:
    path: Path
    metrics: dict[str, Points] = field(default_factory=dict)
    """In the file's own order."""
    notes: list[str] = field(default_factory=list)
    """What was wrong with it, in sentences."""
    started: float | None = None
    """Where the file tells the time. Elsewhere the points' times are guessed from when it was last written."""
    restarts: bool = False
    """It says that it goes on from an earlier file."""

    def note(self, text: str) -> None:
        self.notes.append(f"{self.path}: {text}")
