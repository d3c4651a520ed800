"""Describe what a trainer is asked to do."""

from dataclasses import dataclass, field

from ..config.run_config import RunConfig, Settings
from ..doctor.config_checks import Memory
from ..doctor.verify_restore import RestoreTrial
from ..findings.finding import Finding
from ..runs.checkpoints import CheckpointInfo
from ..runs.folder import RunFolder


@dataclass(frozen=True)
class Job:
    """A job holds all that a trainer needs to start, resume or branch a run."""

    config: RunConfig
    """The trainer fits it to the environment, if that has not been done."""
    folder: RunFolder
    checkpoint: CheckpointInfo | None = None
    """The checkpoint to resume from. It is inside `folder`."""
    command: str = ""
    """The command line that started the run, for its provenance."""
    keys_given: tuple[str, ...] = ()
    """The keys of the settings given with a resume. A schedule that is among them restarts, even if unchanged."""
    parent: str = ""
    """For a new branch: the checkpoint that it was copied from."""
    findings: tuple[Finding, ...] = ()
    """What the check of the environment found before the run."""
    slowest_call: float = 0.0
    """The longest that the probe waited for a step or a reset, in seconds."""
    memory: Memory | None = None
    overrides: Settings = field(default_factory=dict)
    """Hyperparameters for a script's models, which do not exist yet."""
    is_guest: bool = False
    """Whether the trainer is the user's own process, which uses `ReinsCallback`."""
    continues_at: int = 0
    """The step at which a `ReinsCallback` run continues, with the model that is still in memory."""
    slurm_job: str = ""
    script_as_typed: str = ""
    """The script's path as the user wrote it, which is what Python puts in `sys.argv[0]`."""
    restore_trial: RestoreTrial | None = None
    """What a trial of saving and restoring a spare environment has shown, if one was made."""
    moved_from: str = ""
    """The project's folder when the checkpoint was saved, if it has been moved or copied since."""

    @property
    def first_step(self) -> int:
        return self.checkpoint.step if self.checkpoint else self.continues_at
