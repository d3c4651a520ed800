"""Convert the user's steps to and from a demonstration's arrays, and add them to SB3's replay buffer."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

from ...doctor.watch_steps import row_of
from ...runs.demonstrations import Arrays
from ..vec_env.wrapped_observations import Observation, per_key


@dataclass(frozen=True)
class Transition:
    """A transition is one step that the user took.

    Its observations are as a replay buffer holds them: not normalised, and with images channels first.
    """

    step: int
    observation: Observation
    action: Any
    reward: float
    next_observation: Observation
    terminated: bool
    truncated: bool
    info: dict[str, Any]


def stack(observations: Sequence[Observation]) -> Observation:
    return per_key(np.stack, list(observations))


def to_arrays(transitions: Sequence[Transition]) -> Arrays:
    """Convert transitions to a demonstration's arrays. A `Dict` observation gets one array for each key."""
    arrays: Arrays = {
        "steps": [each.step for each in transitions],
        "actions": [each.action for each in transitions],
        "rewards": [each.reward for each in transitions],
        "terminated": [each.terminated for each in transitions],
        "truncated": [each.truncated for each in transitions],
    }
    for name, stacked in (
        ("observations", stack([each.observation for each in transitions])),
        ("next_observations", stack([each.next_observation for each in transitions])),
    ):
        arrays |= (
            {f"{name}.{key}": part for key, part in stacked.items()} if isinstance(stacked, dict) else {name: stacked}
        )
    return arrays


def observations_in(arrays: Arrays, name: str = "observations") -> Observation:
    """Return the observations under `name` in a demonstration, as an array or a dict of arrays."""
    parts = {key.partition(".")[2]: each for key, each in arrays.items() if key.partition(".")[0] == name}
    return parts.get("", parts)


def from_arrays(arrays: Arrays) -> list[Transition]:
    before = observations_in(arrays)
    after = observations_in(arrays, "next_observations")
    rows = zip(arrays["actions"], arrays["rewards"], arrays["terminated"], arrays["truncated"], strict=True)
    return [
        Transition(0, row_of(before, index), action, reward, row_of(after, index), terminated, truncated, {})
        for index, (action, reward, terminated, truncated) in enumerate(rows)
    ]


def add_to_replay_buffer(model: OffPolicyAlgorithm, transitions: Sequence[Transition]) -> None:
    """Add a segment of the user's steps to the model's replay buffer.

    A row of the buffer has a column for each environment, so the segment is cut into `n_envs` pieces, side by side.
    Where it does not divide evenly, the last pieces overlap, and fewer than `n_envs` steps are stored twice.
    """
    buffer = model.replay_buffer
    assert buffer is not None
    rows = -(-len(transitions) // buffer.n_envs)
    starts = [min(column * rows, len(transitions) - rows) for column in range(buffer.n_envs)]
    if buffer.n_envs > 1:
        cut_sequences(buffer)
    for offset in range(rows):
        row = [transitions[start + offset] for start in starts]
        actions = np.array([each.action for each in row])
        buffer.add(
            stack([each.observation for each in row]),
            stack([each.next_observation for each in row]),
            model.policy.scale_action(actions) if isinstance(model.action_space, spaces.Box) else actions,
            np.array([each.reward for each in row]),
            np.array([each.terminated or each.truncated for each in row]),
            [each.info | {"TimeLimit.truncated": each.truncated and not each.terminated} for each in row],
        )
    if buffer.n_envs > 1:
        cut_sequences(buffer)


def cut_sequences(buffer: ReplayBuffer) -> None:
    """Mark in a replay buffer that its next row does not follow from its last one.

    That matters where consecutive rows are read together: with HER, n-step returns and `optimize_memory_usage`.
    """
    if not buffer.size():
        return
    last = buffer.pos - 1
    if isinstance(buffer, HerReplayBuffer):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The last trajectory")
            buffer.truncate_last_trajectory()
    elif getattr(buffer, "n_steps", 1) > 1:
        buffer.timeouts[last] = np.logical_or(buffer.timeouts[last], np.logical_not(buffer.dones[last]))
    elif buffer.optimize_memory_usage:
        buffer.dones[last] = True  # its next observation is about to be overwritten, and must not be used
