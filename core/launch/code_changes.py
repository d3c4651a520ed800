"""Compare the user's present code with the code that a checkpoint was trained with."""

from ..findings import catalogue
from ..findings.finding import Finding
from ..runs.checkpoints import CheckpointInfo
from ..runs.folder import RunFolder
from ..runs.source_copy import read_copy


def code_changes(folder: RunFolder, checkpoint: CheckpointInfo) -> list[Finding]:
    """Return a `code-changed` finding with the diff, or none if the code is the same or the run has no copy of it."""
    if not (copy := read_copy(folder, checkpoint.source)):
        return []
    names, diff = copy.changes_since(checkpoint.config.workdir)
    return [catalogue.code_changed(checkpoint.step, names, diff)] if names else []
