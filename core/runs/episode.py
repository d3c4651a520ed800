"""Define a recorded episode, and work out its returns, its TD errors and the terms of its reward."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..envs.reward_terms import Terms

Floats = NDArray[np.float64]

WORST = "worst"
MEDIAN = "median"
BEST = "best"
RANKS = (WORST, MEDIAN, BEST)
REMAINDER = "remainder"

_MOST_NUMBERS_IN_A_PART = 1000
_HIGHEST_ON_A_BOARD = 100
_ROUNDING = 1e-4


@dataclass(frozen=True)
class EpisodeInfo:
    """An episode's info says which policy played it and how it went."""

    step: int
    """The training step of the policy."""
    seed: int | None
    """The seed that it started from. A script's evaluation often has none."""
    reward: float
    length: int
    success: bool | None
    ranks: tuple[str, ...] = ()
    """Which of `RANKS` it has in its evaluation: several if that has under three episodes, none if it is from none."""

    @property
    def id(self) -> str:
        return f"{self.step}-{self.ranks[0] if self.ranks else f'seed-{self.seed}'}"


@dataclass(frozen=True)
class EpisodeContext:
    """An episode's context holds what is needed to read its arrays."""

    gamma: float = 1.0
    is_truncated: bool = False
    """Whether a time limit, or the limit on recorded steps, has cut it short."""
    terms: Terms = field(default_factory=dict)
    action_names: list[str] = field(default_factory=list)
    """The label of each Discrete action, or else of each of the action's components."""
    action_bounds: list[tuple[float, float]] = field(default_factory=list)
    """The range of each of the action's components. It is empty for Discrete actions."""
    is_on_policy: bool = True
    why_no_values: str = ""
    steps_per_second: float = 20.0


@dataclass(frozen=True, eq=False)
class RecordedEpisode:
    """A recorded episode has a row for each step in each of its arrays, in the environment's own units."""

    info: EpisodeInfo
    context: EpisodeContext
    observations: dict[str, Any]
    """A row before each step and one after the last, by the key of a Dict or else under "". Large ones end early."""
    actions: Any
    rewards: Floats
    ends: Any
    """Whether the environment was reset after the step. Atari's wrappers do that after each life."""
    step_infos: dict[str, Any]
    """The numbers and texts in `info`, by their paths. NaN and "" stand for none."""
    values: Floats
    """The critic's estimate at each step, and then at the last observation. NaN stands for none."""
    outputs: Floats
    """Each Discrete action's probability or Q-value. It has no columns for other actions."""

    def __len__(self) -> int:
        return len(self.rewards)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the cached properties, which the GUI thread may be adding while another thread pickles this."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @property
    def observation_count(self) -> int:
        return len(next(iter(self.observations.values())))

    @cached_property
    def returns(self) -> Floats:
        """Return the discounted sum of the rewards from each step on."""
        return self.returns_with(0.0)

    def returns_with(self, last_value: float) -> Floats:
        """Return the discounted returns, with `last_value` standing for whatever would have followed the end."""
        returns = np.empty(len(self))
        total = last_value
        for index, reward, discount in reversed(
            list(zip(range(len(self)), self.rewards, self._discounts, strict=True))
        ):
            total = returns[index] = reward + (discount and discount * total)
        return returns

    @cached_property
    def td_errors(self) -> Floats:
        """Return by how much each step's reward and the next value exceeded its own value."""
        discounts = self._discounts
        return self.rewards + np.where(discounts, discounts * self.values[1:], 0) - self.values[:-1]

    @property
    def biggest_surprise(self) -> int | None:
        """Return the step with the largest TD error of either sign, or None if no value is known."""
        sizes = np.abs(self.td_errors)
        return None if np.isnan(sizes).all() else int(np.nanargmax(sizes))

    @cached_property
    def reward_by_term(self) -> dict[str, Floats]:
        """Return what each term pays at each step, with any remainder. They add up to the rewards."""
        columns = {name: self.step_infos.get(name, np.zeros(len(self))) for name in self.context.terms}
        parts = {
            name: self.context.terms[name] * np.nan_to_num(column)
            for name, column in columns.items()
            if column.dtype.kind != "U"
        }
        remainder = self.rewards - sum(parts.values())
        is_rounding = np.abs(remainder).sum() <= _ROUNDING * sum(np.abs(each).sum() for each in parts.values())
        return parts if is_rounding or not parts else parts | {REMAINDER: remainder}

    @cached_property
    def observation_columns(self) -> dict[str, Any]:
        """Return each number of the observations by its name, as `observation/KEY/N`. Large images are left out."""
        return {
            "/".join(filter(None, ("observation", key, str(index)))): column
            for key, part in self.observations.items()
            if not is_picture(part) or part[0].size <= _MOST_NUMBERS_IN_A_PART
            for index, column in enumerate(part.reshape(len(part), -1).T[:_MOST_NUMBERS_IN_A_PART])
        }

    @property
    def action_columns(self) -> dict[str, Any]:
        return {f"action/{index}": column for index, column in enumerate(self.actions.reshape(len(self), -1).T)}

    def picture(self, position: int) -> NDArray[np.uint8] | None:
        """Return an image observation as height × width × RGB, if there is one. Of a stack, take the newest."""
        images = [part for part in self.observations.values() if is_picture(part) and position < len(part)]
        if not images:
            return None
        image = np.atleast_3d(images[0][position])
        image = np.moveaxis(image, 0, 2) if image.shape[0] < min(image.shape[1:]) else image
        return np.ascontiguousarray(image if image.shape[2] == 3 else image[..., [-1] * 3])

    @property
    def _discounts(self) -> Floats:
        goes_on = ~self.ends
        goes_on[-1] = self.context.is_truncated
        discounts: Floats = self.context.gamma * goes_on
        return discounts


def is_picture(rows: Any) -> bool:
    """Say whether rows of observations are images. A small grid of low numbers is more likely a board."""
    is_grid = rows.dtype == np.uint8 and rows.ndim in (3, 4)
    return bool(is_grid and (rows[0].size > _MOST_NUMBERS_IN_A_PART or rows[0].max(initial=0) > _HIGHEST_ON_A_BOARD))
