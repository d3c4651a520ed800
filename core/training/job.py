"""What a trainer is asked to do."""

from dataclasses import dataclass

from ..config.spec import RunConfig
from ..runs.checkpoints import CheckpointInfo
from ..runs.folder import RunFolder


@dataclass(frozen=True)
class Job:
    config: RunConfig
    """Fitted to its environment."""
    folder: RunFolder
    checkpoint: CheckpointInfo | None = None
    """Where to go on from; it lies in `folder`."""
    command: str = ""
    keys_given: tuple[str, ...] = ()
    """The settings that a resume was given. A schedule starts again if it is given, even unchanged."""
    parent: str = ""
    """For a new branch: the checkpoint that it was copied from."""

    @property
    def first_step(self) -> int:
        return self.checkpoint.step if self.checkpoint else 0
