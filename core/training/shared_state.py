"""Hold what the engine's parts share: the model, its settings, the step count and the current safe point."""

from dataclasses import dataclass, field
from typing import Any

from ..config.run_config import RunConfig
from ..config.step_budget import NO_END, Budget
from ..envs.description import EnvDescription
from ..protocol.link import Progress
from .checkpoint.callback_state import CallbackState
from .time_split import TimeSplit
from .vec_env.call_env_wrappers import EnvAccess


@dataclass
class SafePoint:
    """A safe point is the place in SB3's `learn()` that has called the engine. It decides what is allowed there."""

    between_rollouts: bool = True
    mid_step: bool = False
    """The environments have stepped, or are stepping, and the model has not caught up."""
    unstored: dict[str, Any] | None = None
    """SB3's local variables of an on-policy step that is not yet in the buffer."""
    user_has_stepped: bool = False
    """A takeover has stepped the first environment, and has not handed it back."""


@dataclass
class TrainingState:
    """The training state holds the model that is training, and counts the run's steps."""

    model: Any
    envs: EnvAccess
    config: RunConfig
    description: EnvDescription | None
    offset: int = 0
    """The run's step count minus the model's `num_timesteps`. Only a script can make the two differ."""
    point: SafePoint = field(default_factory=SafePoint)
    env_problem: str | None = None
    """Why the environments' state should not be saved, or None."""
    callbacks: CallbackState | None = None
    """The callbacks that the settings name, if any. A script's own are not among them."""
    source: str = ""
    """The id of the copy of the user's source files that this model trains with, if there is one."""
    time_split: TimeSplit = field(default_factory=TimeSplit)

    def __post_init__(self) -> None:
        # `outside_rollouts` counts steps that fill no rollout: the user's, and those taken before this state began.
        self._first_step = self.outside_rollouts = self.steps

    @property
    def steps(self) -> int:
        return int(self.offset + self.model.num_timesteps)

    @property
    def is_budget_spent(self) -> bool:
        return self.steps >= self.config.steps

    @property
    def planned_steps(self) -> int:
        """Return the step at which the run would end if the user had not driven."""
        return Budget.of(self.config).total(self._first_step, self._first_step)

    @property
    def total_steps(self) -> int:
        return Budget.of(self.config).total(self.steps, self.outside_rollouts)

    def publish_steps(self, progress: Progress) -> None:
        progress.total_steps = self.total_steps if self.config.steps < NO_END else 0
        progress.steps = self.steps

    def why_envs_differ(self) -> str | None:
        """Return why the environments do not match the model's last observation, or None if they do."""
        if self.env_problem:
            return self.env_problem
        if self.point.mid_step:
            return "it was saved in the middle of a step"
        return "a person was driving it" if self.point.user_has_stepped else None
