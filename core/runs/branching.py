"""Going back to a checkpoint: in a new folder, or in the run's own."""

import shutil

from ..util.atomic import rename
from .checkpoints import BEST, CheckpointInfo, copy_checkpoint, list_checkpoints
from .demonstrations import kept_demonstrations
from .folder import RunFolder
from .marks import read_marks
from .metrics import MetricWriter, count_segments, read_metrics


def inherit(parent: RunFolder, checkpoint: CheckpointInfo, branch: RunFolder) -> CheckpointInfo:
    """The branch gets copies of the checkpoint, and of the curves and episodes up to it, so it outlives its parent."""
    writer = MetricWriter(branch.metrics)
    writer.add(
        {name: points[points["step"] <= checkpoint.step] for name, points in read_metrics(parent.metrics).items()}
    )
    writer.flush()
    marks = (mark.line() for mark in read_marks(parent.marks) if mark.step <= checkpoint.step)
    branch.marks.write_text("".join(marks), encoding="utf-8")
    for each in kept_demonstrations(parent):
        if each.first_step <= checkpoint.step:
            branch.takeovers.mkdir(exist_ok=True)
            shutil.copyfile(each.path, branch.takeovers / each.path.name)
    return copy_checkpoint(checkpoint, branch)


def set_aside_later_checkpoints(folder: RunFolder, step: int) -> None:
    """They belong to a future that the run no longer has, and their steps will come again. Nothing is deleted."""
    for each in list_checkpoints(folder):
        if each.step > step and each.kind != BEST:
            shelf = folder.superseded / str(count_segments(folder.metrics) - 1)
            shelf.mkdir(parents=True, exist_ok=True)
            rename(each.path, shelf / each.path.name)
