"""Prepare a folder to continue from an earlier checkpoint, either as a branch or in the run's own folder."""

import shutil
from contextlib import suppress
from pathlib import Path

from ..util.atomic import rename
from .checkpoints import CHOSEN_BY_EVALUATION, CheckpointInfo, copy_checkpoint, link_or_copy, list_checkpoints
from .demonstrations import kept_demonstrations
from .folder import RunFolder
from .metrics import MetricWriter, count_segments, read_metrics
from .plot_marks import read_marks
from .recordings import list_recordings


def copy_to_branch(parent: RunFolder, checkpoint: CheckpointInfo, branch: RunFolder) -> CheckpointInfo:
    """Copy a checkpoint into a branch, with the parent's source files, and its metrics, marks and episodes so far.

    The branch then does not depend on its parent. Return the copied checkpoint.
    """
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
    for recording in list_recordings(parent):
        if recording.step <= checkpoint.step:
            with suppress(OSError):  # a parent that is training may have just thinned it out
                shutil.copytree(recording.path, branch.episodes / recording.path.name, copy_function=link_or_copy)
    if parent.source.is_dir():
        shutil.copytree(parent.source, branch.source)
    return copy_checkpoint(checkpoint, branch)


def set_aside_later_checkpoints(folder: RunFolder, step: int) -> None:
    """Move the checkpoints and recorded episodes beyond `step` to `superseded/`, except `best` and `most_successful`.

    A run that resumes from `step` will reach their steps again. Nothing is deleted.
    """
    later = [each for each in list_checkpoints(folder) if each.step > step and each.kind not in CHOSEN_BY_EVALUATION]
    moves = {each.path: Path(each.path.name) for each in later}
    moves |= {each.path: each.path.relative_to(folder.path) for each in list_recordings(folder) if each.step > step}
    for source, place in moves.items():
        target = folder.superseded / str(count_segments(folder.metrics) - 1) / place
        target.parent.mkdir(parents=True, exist_ok=True)
        rename(source, target)
