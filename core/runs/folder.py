"""The layout of a run folder."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .atomic import repair

MODEL_FILE = "model.zip"
STATISTICS_FILE = "vecnormalize.pkl"
CHECKPOINT_FILE = "checkpoint.json"

PERIODIC = "periodic"
MANUAL = "manual"
RESCUE = "rescue"
BEST = "best"
FINAL = "final"


@dataclass(frozen=True)
class CheckpointInfo:
    path: Path
    kind: str
    step: int
    score: float | None
    size: int


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def config(self) -> Path:
        return self.path / "config.yml"

    @property
    def status(self) -> Path:
        return self.path / "status.json"

    @property
    def log(self) -> Path:
        return self.path / "log.txt"

    @property
    def marks(self) -> Path:
        return self.path / "marks.jsonl"

    @property
    def metrics(self) -> Path:
        return self.path / "metrics"

    @property
    def evaluations(self) -> Path:
        return self.path / "evaluations.npz"

    @property
    def takeovers(self) -> Path:
        return self.path / "takeovers"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def best(self) -> Path:
        return self.path / BEST

    @property
    def final(self) -> Path:
        return self.path / FINAL

    def list_checkpoints(self) -> list[CheckpointInfo]:
        """In step order, `best` and `final` among them."""
        found = []
        for path in (*self.checkpoints.glob("[0-9]*"), self.best, self.final):
            # The trainer may remove or replace one at this very moment.
            with suppress(OSError, ValueError, KeyError):
                stored = json.loads((path / CHECKPOINT_FILE).read_bytes())
                size = sum(file.stat().st_size for file in path.iterdir())
                found.append(CheckpointInfo(path, stored["kind"], stored["step"], stored["score"], size))
        return sorted(found, key=lambda checkpoint: checkpoint.step)

    def repair(self) -> None:
        """Only for a run that is over: it would race with a live trainer."""
        with suppress(OSError):  # a read-only copy still opens
            repair(self.best)
            repair(self.final)
