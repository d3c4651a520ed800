"""Measure how well rewards can be predicted from what the agent observes and does, without using its networks."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .experience import Stretch

_MOST_FEATURES = 24
"""With more, nearest neighbours in a few hundred steps predict nothing, whatever the environment."""
_FEWEST_EPISODES = 6
_FEWEST_STEPS = 200
_POINTS = 300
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
    features, episodes, rewards = _transitions(stretch, dones)
    features = features[:, features.std(0) > 0]
    if features.shape[1] > _MOST_FEATURES or not (np.isfinite(features).all() and 0 < rewards.std() < np.inf):
        return None
    features = ((features - features.mean(0)) / features.std(0)).astype(np.float32)
    # Pairs of consecutive steps, spread over the stretch.
    firsts = np.linspace(0, len(rewards) - 2, min(_POINTS, len(rewards)) // 2).astype(int)
    asked = np.array([firsts, firsts + 1])
    distances = (features**2).sum(1) - 2 * features[asked] @ features.T
    distances[episodes[asked][..., None] == episodes] = np.inf
    errors = rewards[asked] - rewards[np.argpartition(distances, _NEIGHBOURS)[..., :_NEIGHBOURS]].mean(2)
    explained = 1 - np.mean(errors**2) / rewards[asked].var()
    in_one_episode = episodes[firsts] == episodes[firsts + 1]
    persistence = 0.0
    if in_one_episode.sum() > _FEWEST_EPISODES:
        # The errors alone would also persist where the neighbours are wrong in the same way twice.
        correlations = [np.corrcoef(each[:, in_one_episode])[0, 1] for each in (errors, rewards[asked])]
        persistence = float(np.nan_to_num(correlations).min())
    return Predictability(float(np.clip(explained, 0, 1)), persistence) if np.isfinite(explained) else None


def _transitions(stretch: Stretch, dones: Any) -> tuple[Any, Any, Any]:
    """Return each step's observations and action as a row of numbers, with its episode's number and its reward.

    An episode's last step is followed by the next one's start, so it lacks the observation that may decide its reward.
    Such steps are left out, unless episodes are hardly more than that.
    """
    observations = _numbers(stretch.observations)
    after = np.where(dones[1:, :, None], observations[:-1], observations[1:])
    features = np.concatenate([observations[:-1], after, _numbers(stretch.actions)[1:]], 2)
    episodes = (dones.cumsum(0) - dones)[1:] * dones.shape[1] + np.arange(dones.shape[1])
    is_kept = ~dones[1:].T | (dones.mean() > 0.5)
    return features.swapaxes(0, 1)[is_kept], episodes.T[is_kept], np.array(stretch.rewards)[1:].T[is_kept]


def _numbers(batches: list[Any]) -> Any:
    """Stack batches of arrays, or of dicts of arrays, by step, environment and number."""
    if isinstance(batches[0], dict):
        return np.concatenate([_numbers([each[key] for each in batches]) for key in batches[0]], 2)
    stacked = np.array(batches, float)
    return stacked.reshape(*stacked.shape[:2], -1)
