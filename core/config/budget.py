"""How many steps a run really takes: SB3 finishes the rollout that it is in."""

from dataclasses import dataclass

from ..util.formatting import counted
from .run_config import RunConfig


@dataclass(frozen=True)
class Budget:
    asked: int
    rollout: int
    """Steps in one rollout over all environments; 1 where rollouts are whole episodes of unknown length."""

    @classmethod
    def of(cls, config: RunConfig) -> "Budget":
        if config.algorithm.on_policy:
            return cls(config.steps, config.hyperparams["n_steps"] * config.n_envs)
        frequency, unit = _train_freq(config)
        return cls(config.steps, frequency * config.n_envs if unit == "step" else 1)

    @property
    def planned(self) -> int:
        return self.total(0, 0)

    def total(self, steps: int, outside_rollouts: int) -> int:
        """Where the run will end. A person's steps, and those before a resume, count but fill no rollout."""
        to_collect = max(self.asked, steps) - outside_rollouts
        return outside_rollouts + -(-to_collect // self.rollout) * self.rollout


def describe_budget(config: RunConfig) -> str:
    budget = Budget.of(config)
    title = config.algorithm.title
    asked = counted(budget.asked, "step")
    if is_episodic(config):
        return f"{asked} or a little more: {title} finishes the episode that it is in"
    if budget.planned == budget.asked:
        return asked
    return f"{asked} becomes {budget.planned:,}: {title} collects whole rollouts"


def is_episodic(config: RunConfig) -> bool:
    return not config.algorithm.on_policy and _train_freq(config)[1] == "episode"


def _train_freq(config: RunConfig) -> tuple[int, str]:
    value = config.hyperparams["train_freq"]
    return (value[0], value[1]) if isinstance(value, list) else (value, "step")
