"""Work out how many steps a run really takes, since SB3's `learn()` always finishes the current rollout."""

from dataclasses import dataclass

from ..util.formatting import counted
from .run_config import SCRIPTED, RunConfig

NO_END = 10**15
"""The `steps` of a script that asks for this many or more, such as `sys.maxsize` or infinity."""


@dataclass(frozen=True)
class Budget:
    """A budget is the number of steps that the user asked for, with the rollout size that rounds it up."""

    asked: int
    rollout: int
    """Steps in one rollout over all environments; 1 where rollouts are whole episodes of unknown length."""

    @classmethod
    def of(cls, config: RunConfig) -> "Budget":
        length, unit = (config.hyperparams["n_steps"], "step") if config.algorithm.on_policy else _train_freq(config)
        return cls(config.steps, length * config.n_envs if unit == "step" and length != SCRIPTED else 1)

    @property
    def planned(self) -> int:
        """Return the step at which a new run will end if the user never takes over."""
        return self.total(0, 0)

    def total(self, steps: int, outside_rollouts: int) -> int:
        """Return the step at which the run will end, given that it has taken `steps` so far.

        `outside_rollouts` is the number of the user's steps and of steps before a resume. They count towards the
        budget, but fill no rollout.
        """
        to_collect = max(self.asked, steps) - outside_rollouts
        return outside_rollouts + -(-to_collect // self.rollout) * self.rollout


def describe_budget(config: RunConfig) -> str:
    """Describe the budget in words, with the reason if the run will take more steps than were asked for."""
    budget = Budget.of(config)
    title = config.algorithm.title
    asked = counted(budget.asked, "step")
    if is_episodic(config):
        return f"{asked} or a little more: {title} finishes the episode that it is in"
    if budget.planned == budget.asked:
        return asked
    return f"{asked} becomes {budget.planned:,}: {title} collects whole rollouts"


def is_episodic(config: RunConfig) -> bool:
    """Check whether an off-policy algorithm's `train_freq` counts episodes, not steps."""
    return not config.algorithm.on_policy and _train_freq(config)[1] == "episode"


def _train_freq(config: RunConfig) -> tuple[int, str]:
    value = config.hyperparams["train_freq"]
    return (value[0], value[1]) if isinstance(value, list) else (value, "step")
