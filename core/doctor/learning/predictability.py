"""Measure how well rewards can be predicted from what the agent observes and does, without using its networks."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .experience import Stretch

_MOST_FEATURES = 24
"""With more, nearest neighbours in a few hundred steps predict nothing, whatever the environment."""
_FEWEST_EPISODES = 6
_FEWEST_STEPS = 200
_POINTS = 400
_NEIGHBOURS = 5


@dataclass(frozen=True)
class Predictability:
    """A predictability says how much of the rewards the observations explain, and how the rest behaves."""

    explained: float
    """The share of the rewards' variance, from 0 to 1."""
    persistence: float
    """The correlation of one step's unexplained reward with the next one's."""

    @property
    def is_unpredictable(self) -> bool:
        return self.explained < 0.1

    @property
    def shows_hidden_state(self) -> bool:
        """Say whether something that lasts through an episode decides its rewards. Noise would change at each step."""
        return self.explained < 0.3 and self.persistence > 0.6


@np.errstate(all="ignore")
def predictability_of(stretch: Stretch) -> Predictability | None:
    """Predict each reward from its nearest neighbours in other episodes, or return None if that cannot be judged."""
    dones = np.array(stretch.dones)
    if dones.size < _FEWEST_STEPS or dones.sum() < _FEWEST_EPISODES:
        return None
    observations = _numbers(stretch.observations)
    # After an episode's last step, the observation is the next episode's.
    after = np.where(dones[1:, :, None], observations[:-1], observations[1:])
    features = np.concatenate([observations[:-1], after, _numbers(stretch.actions)[1:]], 2)
    episodes = (dones.cumsum(0) - dones)[1:] * dones.shape[1] + np.arange(dones.shape[1])
    rewards = np.array(stretch.rewards)[1:]
    features, episodes, rewards = (
        each.swapaxes(0, 1).reshape(rewards.size, -1) for each in (features, episodes, rewards)
    )
    features = features[:, features.std(0) > 0]
    if features.shape[1] > _MOST_FEATURES or not (np.isfinite(features).all() and rewards.std() > 0):
        return None
    features = ((features - features.mean(0)) / features.std(0)).astype(np.float32)
    rewards = rewards.ravel()
    # Pairs of consecutive steps, spread over the stretch.
    firsts = np.linspace(0, len(rewards) - 2, min(_POINTS, len(rewards)) // 2).astype(int)
    asked = np.concatenate([firsts, firsts + 1])
    distances = (features**2).sum(1) - 2 * features[asked] @ features.T
    distances[episodes[asked] == episodes.T] = np.inf
    errors = rewards[asked] - rewards[np.argpartition(distances, _NEIGHBOURS)[:, :_NEIGHBOURS]].mean(1)
    pairs = errors.reshape(2, -1)[:, (episodes[firsts] == episodes[firsts + 1]).ravel()]
    persistence = np.corrcoef(pairs)[0, 1] if pairs.shape[1] > _FEWEST_EPISODES else 0
    explained = 1 - np.mean(errors**2) / rewards[asked].var()
    return (
        Predictability(float(np.clip(explained, 0, 1)), float(np.nan_to_num(persistence)))
        if np.isfinite(explained)
        else None
    )


def _numbers(batches: list[Any]) -> Any:
    """Stack batches of arrays, or of dicts of arrays, by step, environment and number."""
    if isinstance(batches[0], dict):
        return np.concatenate([_numbers([each[key] for each in batches]) for key in batches[0]], 2)
    stacked = np.array(batches, float)
    return stacked.reshape(*stacked.shape[:2], -1)
