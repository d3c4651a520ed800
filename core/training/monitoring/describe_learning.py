"""Build a `Diagnosis` from the gathered statistics, and compare the critic's estimates with the real returns."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from gymnasium import spaces

from ...doctor.learning.experience import Experience, Stretch
from ...doctor.learning.scale_checks import Scaling
from ...doctor.learning.value_ranges import ValueRanges
from ...envs.adapters import Space
from ...envs.keymaps.keymap import KeyMap
from ...runs.diagnosis import CONSTANT, SATURATED, ActionUse, Diagnosis, Range
from ...util.formatting import format_value
from ..query_policy import PolicyReader
from ..rng import random_state_kept
from ..vec_env.wrapped_observations import per_key

_MOST_OBSERVATIONS = 64
_MOST_ACTIONS = 12
_MOST_POINTS = 150
_SATURATED_SHARE = 0.25


def describe_learning(
    step: int,
    model: Any,
    experience: Experience,
    stretch: Stretch,
    scaling: Scaling,
    histograms: list[Any],
    keymap: KeyMap | None,
) -> Diagnosis:
    """Describe the run so far. `histograms` has the recent use of each component of the action."""
    rows = [
        (part, index, mark)
        for part in experience.observations
        if part.ranges.count
        for index, mark in enumerate(_marks(part.ranges))
    ]
    shown = rows if len(rows) <= _MOST_OBSERVATIONS else sorted(rows, key=lambda row: not row[2])[:_MOST_OBSERVATIONS]
    observations = [
        _range(part.name(index), part.ranges, index, mark, part.key in scaling.normalized_keys)
        for part, index, mark in shown
    ]
    rewards = experience.rewards
    reward = _range("reward", rewards, 0, _marks(rewards)[0], scaling.normalizes_rewards)
    actions = list(_action_uses(model.action_space, histograms[:_MOST_ACTIONS], keymap))
    return Diagnosis(step, observations, len(rows), reward, actions, *_values_and_returns(model, stretch))


def _marks(ranges: ValueRanges) -> list[str]:
    # A flag is always at one of its two bounds.
    is_saturated = (ranges.share_at_bounds >= _SATURATED_SHARE) & (ranges.share_at_bounds < 1)
    marks: list[str] = np.select([ranges.low == ranges.high, is_saturated], [CONSTANT, SATURATED], "").tolist()
    return marks


def _range(name: str, ranges: ValueRanges, index: int, mark: str, is_normalized: bool) -> Range:
    low, high, mean, std = (float(each[index]) for each in (ranges.low, ranges.high, ranges.mean, ranges.std))
    return Range(name, low, high, mean, std, mark, is_normalized)


def _action_uses(space: Space, histograms: list[Any], keymap: KeyMap | None) -> Iterator[ActionUse]:
    name_of = keymap.name_of if keymap and not keymap.is_derived else None
    for index, shares in enumerate(histograms):
        if isinstance(space, spaces.Box):
            ends = (format_value(float(each.flat[index])) for each in (space.low, space.high))
            labels = [next(ends), *[""] * (len(shares) - 2), next(ends)]
        elif name_of and isinstance(space, spaces.Discrete) and len(shares) == space.n:
            labels = list(map(name_of, range(len(shares))))
        else:
            choices = np.ravel(getattr(space, "nvec", space.n if isinstance(space, spaces.Discrete) else 2))
            firsts = np.ceil(np.arange(len(shares)) * choices[index % len(choices)] / len(shares) - 0.5)
            labels = [str(int(each)) for each in firsts]
        name = "action" if len(histograms) == 1 else name_of(index) if name_of else f"action {index}"
        yield ActionUse(name, labels, np.round(shares, 4).tolist())


@np.errstate(all="ignore")
def _values_and_returns(model: Any, stretch: Stretch) -> tuple[list[float], list[float]]:
    """Return the critic's estimate at some of a stretch's steps, and the discounted return that followed each.

    Where a time limit or the stretch's end cuts an episode, the estimate at that step stands for the rest, as in
    training. Both are in the units that the critic learns, so normalised if the rewards are.
    """
    values = _estimates(model, stretch) if len(stretch) > 2 else None
    if values is None:
        return [], []
    normalizer = model.get_vec_normalize_env()
    rewards = np.array(stretch.rewards)
    rewards = (normalizer.normalize_reward(rewards) if normalizer else rewards)[1:]
    is_cut = np.zeros((len(stretch), values.shape[1]), bool)
    is_cut[-1] = ~np.array(stretch.dones[-1])
    for place in stretch.truncations:
        is_cut[place] = True
    is_cut = is_cut[1:]
    own_parts = np.where(is_cut, values, rewards)
    discounts = np.where(is_cut | np.array(stretch.dones[1:]), 0, float(model.gamma))
    returns = []
    for parts, factors in zip(own_parts.T.tolist(), discounts.T.tolist(), strict=True):
        total = 0.0
        returns.append(
            [total := part + factor * total for part, factor in zip(parts[::-1], factors[::-1], strict=True)]
        )
    pairs = np.array([values[~is_cut], np.array(returns)[:, ::-1].T[~is_cut]])
    pairs = pairs[:, np.isfinite(pairs).all(0)]
    chosen = pairs[:, np.linspace(0, pairs.shape[1] - 1, min(pairs.shape[1], _MOST_POINTS)).astype(int)]
    return chosen[0].tolist(), chosen[1].tolist()


def _estimates(model: Any, stretch: Stretch) -> Any:
    """Return the critic's estimate before each step but the first, by step and environment, if there is one."""
    envs = len(stretch.rewards[0])
    if stretch.values[0] is not None:
        return torch.stack(stretch.values[1:]).cpu().numpy().reshape(len(stretch) - 1, -1)[:, :envs].astype(float)
    policy = model.policy
    if not any(hasattr(policy, name) for name in ("q_net", "quantile_net", "critic")):
        return None
    observations = per_key(np.concatenate, stretch.observations[:-1])
    if normalizer := model.get_vec_normalize_env():
        observations = normalizer.normalize_obs(observations)
    with random_state_kept():
        return PolicyReader(policy).assess(observations, np.concatenate(stretch.actions[1:])).values.reshape(-1, envs)
