"""Define the events that are marked on a run's plots, and read them from `marks.jsonl`."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

CHECKPOINT = "checkpoint"
TAKEOVER = "takeover"
HANDBACK = "handback"
CHANGE = "change"
RESUME = "resume"


@dataclass(frozen=True)
class Mark:
    """A mark records an event at one step of a run, such as a takeover or a resume."""

    kind: str
    step: int
    wall_time: float
    text: str = ""

    def line(self) -> str:
        """Return the mark as a line of `marks.jsonl`."""
        return json.dumps(asdict(self)) + "\n"


def read_marks(path: Path) -> list[Mark]:
    """Read a run's marks. A resume hides the earlier marks beyond its step, as it hides the metrics' points."""
    marks: list[Mark] = []
    for line in path.read_bytes().splitlines() if path.exists() else ():
        try:
            stored = json.loads(line)
            mark = Mark(stored["kind"], stored["step"], stored["wall_time"], stored["text"])
        except (ValueError, KeyError, TypeError):
            continue  # a crash can truncate a line
        marks = [each for each in marks if mark.kind != RESUME or each.step <= mark.step] + [mark]
    return marks
