"""Read everything that the window shows of a run from its folder."""

import os
from dataclasses import dataclass
from pathlib import Path

from ..config.run_config import RunConfig, flatten, parse_config
from ..config.yaml_io import read_document
from .checkpoints import CheckpointInfo, list_checkpoints
from .demonstrations import Demonstration, list_demonstrations
from .diagnosis import Diagnosis, read_diagnosis
from .folder import RunFolder
from .liveness import read_status
from .metrics import Points, read_metrics
from .plot_marks import Mark, read_marks
from .status import Status

_LOG_TAIL_BYTES = 200_000


@dataclass(frozen=True)
class RunRecord:
    """A run record holds the contents of a run folder as they were when it was read."""

    folder: RunFolder
    status: Status
    config: RunConfig
    metrics: dict[str, Points]
    marks: list[Mark]
    checkpoints: list[CheckpointInfo]
    log: str
    demonstrations: list[Demonstration]
    diagnosis: Diagnosis | None = None


def read_run(folder: RunFolder, metrics: dict[str, Points] | None = None) -> RunRecord:
    """Read a run folder, and first repair it if the run is over. Pass `metrics` if they have been read already."""
    status = read_status(folder.status)
    if status.state.is_over:
        folder.repair()
    return RunRecord(
        folder,
        status,
        read_config(folder),
        read_metrics(folder.metrics) if metrics is None else metrics,
        read_marks(folder.marks),
        list_checkpoints(folder),
        _read_tail(folder.log),
        list_demonstrations(folder),
        read_diagnosis(folder.diagnosis),
    )


def read_config(folder: RunFolder) -> RunConfig:
    return parse_config(flatten(read_document(folder.config, is_ours=True)))


def _read_tail(path: Path) -> str:
    if not path.exists():
        return ""
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES, 0))
        return file.read().decode(errors="replace")
