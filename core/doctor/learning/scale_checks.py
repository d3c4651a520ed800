"""Check whether the observations and rewards reach the network at a size that it can learn from."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...config.run_config import HYPERPARAM, RunConfig, Settings
from ...envs.adapters import is_image
from ...envs.factory import stock_policy
from ...findings import catalogue
from ...findings.finding import Finding
from .value_ranges import ObservationPart, ValueRanges

STEPS_TO_TELL_TINY = 200
"""Fewer steps may not have shown how large a value gets."""

_HUGE = 100
_HUGE_OVERALL = 50
"""A few large numbers among hundreds of small ones, as in MuJoCo's Humanoid, do no harm to a network with ReLU."""
_HUGE_OVERALL_FOR_TANH = 10
_FAR_FROM_ZERO = 20
_TINY_RANGE = 3e-3
_DARKEST_IMAGE = 12
_HUGE_REWARD = 300
_TINY_REWARD = 1e-3
_LARGEST_GAIN = 5000
"""`VecNormalize` enlarges a value about this much at most, because of its epsilon and its first variance."""


@dataclass(frozen=True)
class Scaling:
    """A scaling says what happens to observations and rewards between the environment and the network."""

    normalized_keys: Collection[str | None]
    """The parts of the observation that `VecNormalize` scales. None stands for an observation that is no Dict."""
    normalizes_rewards: bool
    has_own_network: bool
    """Whether the network may scale observations in a way of its own, so that their size tells nothing."""
    divides_images: bool = True
    stores_in_dtype: bool = False
    """Whether normalised observations are stored in the space's dtype, as in the rollout buffer of SB3 2.7 or later."""

    @classmethod
    def of_config(cls, config: RunConfig, parts: Sequence[ObservationPart]) -> "Scaling":
        normalize = config.hyperparams["normalize"]
        options = normalize if isinstance(normalize, dict) else {"norm_obs": normalize, "norm_reward": normalize}
        keys = [part.key for part in parts if options.get("norm_obs", True) and not is_image(part.space)]
        is_own = stock_policy(config) is None or config.algorithm.normalizes_input
        return cls(keys, options.get("norm_reward", True), is_own, stores_in_dtype=config.algorithm.on_policy)


def observation_scale(
    step: int, parts: Sequence[ObservationPart], scaling: Scaling, config: RunConfig
) -> Finding | None:
    """Return a finding for the first number whose size keeps the network from reading it, and for those like it."""
    judged = [part for part in parts if part.is_box and part.ranges.count and not scaling.has_own_network]
    found = [
        (part, index, problem)
        for part in judged
        for index, problem in _problems(part, judged, scaling, has_tanh=config.algorithm.on_policy)
        if step or problem != "normalised integers"  # only the run knows its version of SB3
    ]
    if not found:
        return None
    part, index, problem = found[0]
    low, high = float(part.ranges.low[index]), float(part.ranges.high[index])
    can_normalize = not (
        part.key in scaling.normalized_keys
        or part.has_pixels
        or (scaling.stores_in_dtype and _has_integers(part))
        or (problem == "tiny" and (high - low) * _LARGEST_GAIN < 100 * _TINY_RANGE)
    )
    fix = _normalizing(config, "norm_obs") if can_normalize else {}
    alike = [other.name(place) for other, place, its_problem in found[1:] if its_problem == problem]
    return catalogue.observation_scale(step, part.name(index), low, high, problem, fix, alike)


def _problems(
    part: ObservationPart, parts: Sequence[ObservationPart], scaling: Scaling, *, has_tanh: bool
) -> Iterator[tuple[int, catalogue.ScaleProblem]]:
    ranges = part.ranges
    is_normalized = part.key in scaling.normalized_keys
    has_seen_enough = part.count >= STEPS_TO_TELL_TINY
    widths = (ranges.high - ranges.low) * (_LARGEST_GAIN if is_normalized else 1)
    if is_normalized and scaling.stores_in_dtype and _has_integers(part):
        yield int(widths.argmax()), "normalised integers"
    if part.has_pixels and not is_normalized:
        is_divided = is_image(part.space) and scaling.divides_images
        brightest = max(ranges.high[0], -ranges.low[0]) / (255 if is_divided else 1)
        if brightest >= _HUGE:
            yield 0, "undivided image"
        elif has_seen_enough and brightest <= (_DARKEST_IMAGE if is_divided else 1.01) / 255:
            yield 0, "dark image"
        return
    if not is_normalized:
        vectors = [
            each.ranges.magnitude for each in parts if not each.has_pixels and each.key not in scaling.normalized_keys
        ]
        overall = np.sqrt(np.mean(np.concatenate(vectors) ** 2))
        if ranges.magnitude.max() >= _HUGE and overall >= (_HUGE_OVERALL_FOR_TANH if has_tanh else _HUGE_OVERALL):
            yield from ((index, "huge") for index in _largest_first(ranges.magnitude, ranges.magnitude >= _HUGE))
        is_off_centre = (np.abs(ranges.mean) >= np.maximum(_FAR_FROM_ZERO, _FAR_FROM_ZERO * ranges.std)) & (widths > 0)
        if has_seen_enough and is_off_centre.any() and overall >= _FAR_FROM_ZERO / 4:
            yield from ((index, "off centre") for index in np.flatnonzero(is_off_centre).tolist())
    # One number that barely moves may be something that the agent has not touched yet.
    is_tiny = (widths > 0) & (widths < _TINY_RANGE)
    varying = sum(np.count_nonzero(each.ranges.high > each.ranges.low) for each in parts)
    if has_seen_enough and is_tiny.any() and 2 * is_tiny.sum() >= varying:
        yield from ((index, "tiny") for index in _largest_first(widths, is_tiny))


def _largest_first(sizes: Any, is_wanted: Any) -> list[int]:
    return sorted(np.flatnonzero(is_wanted).tolist(), key=lambda index: -sizes[index])


def cut_by_dtype(step: int, parts: Sequence[ObservationPart], observation: Any) -> Finding | None:
    """Return a finding if an observation, as the environment returns it, loses its values in the space's dtype."""
    for part in filter(_has_integers, parts):
        values = np.asarray(part.of(observation), float).ravel()
        limits = np.iinfo(part.space.dtype)
        is_cut = (np.abs(values - np.rint(values)) > 1e-3) | (values < limits.min) | (values > limits.max)
        # A fraction matters only beside a small whole part.
        is_cut &= (np.abs(values).max() < _FAR_FROM_ZERO) | (values <= limits.min - 1) | (values >= limits.max + 1)
        if is_cut.any():
            index = int(is_cut.argmax())
            return catalogue.observation_cut(step, part.name(index), float(values[index]), str(part.space.dtype))
    return None


def reward_scale(step: int, rewards: ValueRanges, scaling: Scaling, config: RunConfig) -> Finding | None:
    """Return a finding if the rewards are huge, or if all of them are tiny."""
    if not rewards.count:
        return None
    low, high = float(rewards.low[0]), float(rewards.high[0])
    largest = max(-low, high)
    fix = {} if scaling.normalizes_rewards else _normalizing(config, "norm_reward")
    if rewards.magnitude[0] >= _HUGE_REWARD and not scaling.normalizes_rewards:
        return catalogue.reward_scale(step, low, high, fix, is_huge=True)
    # A tiny constant cost usually stands beside a prize that has not been won yet.
    is_all_there_is = rewards.count >= STEPS_TO_TELL_TINY and (high > 0 or low < high < 0)
    if is_all_there_is and largest * (_LARGEST_GAIN if scaling.normalizes_rewards else 1) < _TINY_REWARD:
        is_curable = largest * _LARGEST_GAIN >= _TINY_REWARD
        return catalogue.reward_scale(step, low, high, fix if is_curable else {}, is_huge=False)
    return None


def _has_integers(part: ObservationPart) -> bool:
    return part.is_box and np.dtype(part.space.dtype).kind in "iu"


def _normalizing(config: RunConfig, option: str) -> Settings:
    """Return the setting that turns on one of `VecNormalize`'s options, and keeps any others."""
    present = config.hyperparams["normalize"]
    return {HYPERPARAM + "normalize": present | {option: True} if isinstance(present, dict) else True}
