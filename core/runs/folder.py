"""Define the layout of a run folder."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..util.atomic import repair


@dataclass(frozen=True)
class RunFolder:
    """A run folder holds everything that a run stores, at the paths that these properties give."""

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
    def labels(self) -> Path:
        return self.path / "labels.json"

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
    def superseded(self) -> Path:
        return self.path / "superseded"

    @property
    def provenance(self) -> Path:
        return self.path / "provenance.jsonl"

    @property
    def control(self) -> Path:
        return self.path / "control"

    @property
    def best(self) -> Path:
        return self.path / "best"

    @property
    def final(self) -> Path:
        return self.path / "final"

    def repair(self) -> None:
        """Finish any swap of checkpoint folders that a crash interrupted.

        Call it only for a run that is over: it would race with a live trainer.
        """
        with suppress(OSError):  # a read-only copy still opens
            repair(self.path)
            repair(self.checkpoints)
