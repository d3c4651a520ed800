"""What a trainer is asked to do."""

from dataclasses import dataclass, field

from ..config.run_config import RunConfig, Settings
from ..doctor.config_checks import Memory
from ..findings.finding import Finding
from ..runs.checkpoints import CheckpointInfo
from ..runs.folder import RunFolder


@dataclass(frozen=True)
class Job:
    config: RunConfig
    """The trainer fits it to the environment, if that has not been done."""
    folder: RunFolder
    checkpoint: CheckpointInfo | None = None
    """Where to go on from; it lies in `folder`."""
    command: str = ""
    keys_given: tuple[str, ...] = ()
    """The settings that a resume was given. A schedule starts again if it is given, even unchanged."""
    parent: str = ""
    """For a new branch: the checkpoint that it was copied from."""
    findings: tuple[Finding, ...] = ()
    """The probe's."""
    slowest_call: float = 0.0
    """The longest that the probe waited for a step or a reset, in seconds."""
    memory: Memory | None = None
    overrides: Settings = field(default_factory=dict)
    """Hyperparameters for a script's models, which are not known yet."""
    is_guest: bool = False
    """The trainer's process is someone else's."""
    continues_at: int = 0
    """Where a guest's run goes on, with the model that is still in its memory."""
    slurm_job: str = ""

    @property
    def first_step(self) -> int:
        return self.checkpoint.step if self.checkpoint else self.continues_at
