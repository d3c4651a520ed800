"""Moments worth marking on a run's plots, kept in `marks.jsonl`."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

CHECKPOINT = "checkpoint"
TAKEOVER = "takeover"
HANDBACK = "handback"


@dataclass(frozen=True)
class Mark:
    kind: str
    step: int
    wall_time: float

    def line(self) -> str:
        return json.dumps(asdict(self)) + "\n"


def read_marks(path: Path) -> list[Mark]:
    marks = []
    for line in path.read_bytes().splitlines() if path.exists() else ():
        try:
            stored = json.loads(line)
            marks.append(Mark(stored["kind"], stored["step"], stored["wall_time"]))
        except (ValueError, KeyError, TypeError):
            continue  # the line that a crash cut short
    return marks
