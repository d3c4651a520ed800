"""Moments worth marking on a run's plots, kept in `marks.jsonl`."""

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
    kind: str
    step: int
    wall_time: float
    text: str = ""

    def line(self) -> str:
        return json.dumps(asdict(self)) + "\n"


def read_marks(path: Path) -> list[Mark]:
    """A resume hides the earlier marks beyond its step, as it does the points."""
    marks: list[Mark] = []
    for line in path.read_bytes().splitlines() if path.exists() else ():
        try:
            stored = json.loads(line)
            mark = Mark(stored["kind"], stored["step"], stored["wall_time"], stored["text"])
        except (ValueError, KeyError, TypeError):
            continue  # the line that a crash cut short
        marks = [each for each in marks if mark.kind != RESUME or each.step <= mark.step] + [mark]
    return marks
