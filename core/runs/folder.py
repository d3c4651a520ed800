"""Define the layout of a run folder."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..errors import is_full_disk
from ..util.atomic import repair
from ..util.remote_paths import machine_of


@dataclass(frozen=True)
class RunFolder:
    """A run folder holds everything that a run stores, at the paths that these properties give."""

    path: Path

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def machine(self) -> str:
        """Return the SSH name of the machine that the folder is on, or "" for this one."""
        return machine_of(self.path)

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
    def diagnosis(self) -> Path:
        return self.path / "diagnosis.json"

    @property
    def episodes(self) -> Path:
        return self.path / "episodes"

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
    def most_successful(self) -> Path:
        return self.path / "most_successful"

    @property
    def final(self) -> Path:
        return self.path / "final"

    @property
    def source(self) -> Path:
        return self.path / "source"

    def is_unusable_after(self, error: OSError) -> bool:
        """Return whether a failed write shows that nothing can be saved here until the user does something.

        That holds for a full disk, and for a folder that is read-only or has gone. Other errors may pass by themselves.
        """
        return is_full_disk(error) or not os.access(self.path, os.W_OK)

    def repair(self) -> None:
        """Finish any swap of checkpoint folders that a crash interrupted.

        Call it only for a run that is over: it would race with a live trainer.
        """
        with suppress(OSError):  # a read-only copy still opens
            repair(self.path)
            repair(self.checkpoints)
