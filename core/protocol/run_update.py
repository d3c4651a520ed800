"""Define the updates that a supervisor sends to its clients."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ..config.run_config import RunConfig
from ..envs.frames import Frame
from ..envs.keymaps.keymap import KeyMap
from ..runs.checkpoints import CheckpointInfo
from ..runs.demonstrations import Demonstration
from ..runs.diagnosis import Diagnosis
from ..runs.metrics import Points
from ..runs.plot_marks import Mark
from ..runs.read_whole_run import RunRecord
from ..runs.status import Status
from .link import PolicyCopy, Reply


@dataclass
class RunUpdate:
    """An update holds a run's current status and what has happened since the previous update."""

    status: Status
    record: RunRecord | None = None
    """The run's whole history. It comes with a client's first update, and again when a resume begins."""
    points: dict[str, Points] = field(default_factory=dict)
    marks: list[Mark] = field(default_factory=list)
    replies: list[Reply] = field(default_factory=list)
    log: str = ""
    findings_text: str = ""
    """The part of `log` that reports findings."""
    notice: str = ""
    config: RunConfig | None = None
    checkpoints: list[CheckpointInfo] | None = None
    demonstrations: list[Demonstration] | None = None
    diagnosis: Diagnosis | None = None
    policy: PolicyCopy | None = None
    keymap: KeyMap | None = None
    frame: Frame | None = None


Listener = Callable[[RunUpdate], None]
