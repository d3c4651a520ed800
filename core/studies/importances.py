"""Estimate how much each setting of a study matters to the score.

Optuna's PED-ANOVA takes the crowding of its own sampler for importance, which misleads with a few dozen trials, and
its other evaluators need scikit-learn.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..analysis.intervals import Floats
from .journal import Ending, Trial
from .space import Choices, Dimension, Space

_FEWEST_TRIALS = 10
_RIDGE = 10.0
_SHUFFLES = 200
_NONE = "No setting stands out."
_CHANCE = "These may be chance: shuffled scores are predicted about as well."


class Importances(NamedTuple):
    """Importances are each setting's share, largest first, and a caution if they are missing or not to be trusted."""

    shares: dict[str, float]
    caution: str = ""


def importances(space: Space, trials: Sequence[Trial]) -> Importances:
    """Return each setting's share in predicting the trials' scores.

    A ridge regression has a parabola for each setting. A setting's part is how much worse that predicts a trial that it
    has not seen, once the setting is left out.
    """
    varied = [each for each in space if each.size > 1]
    ended = [each for each in trials if each.ending and all(dimension.key in each.point for dimension in varied)]
    known = [each.score for each in ended if each.score is not None]
    if sum(bool(each.ending) for each in trials) < _FEWEST_TRIALS:
        return Importances({}, f"These are shown once {_FEWEST_TRIALS} trials have ended.")
    if len(known) < 2 or not np.ptp(known):
        return Importances({}, _NONE)
    scores = np.array([min(known) if e.score is None or e.ending is Ending.FAILED else e.score for e in ended])
    scores = (scores - scores.mean()) / np.ptp(known)
    features = {each.key: _features(each, ended) for each in varied}
    # The scores come first, and then shuffles of them, which show how well chance alone is predicted.
    shuffles = np.random.default_rng(0).permuted(np.tile(scores, (_SHUFFLES, 1)), axis=1)
    error, *by_chance = _errors(list(features.values()), np.column_stack([scores, shuffles.T]))
    without = {
        key: _errors([each for other, each in features.items() if other != key], scores[:, None]) for key in features
    }
    gains = {key: max(float(each[0] - error), 0) for key, each in without.items()}
    if not (total := sum(gains.values())):
        return Importances({}, _NONE)
    shares = {key: gains[key] / total for key in sorted(gains, key=gains.__getitem__, reverse=True)}
    return Importances(shares, "" if error < np.quantile(by_chance, 0.05) else _CHANCE)


def _features(dimension: Dimension, trials: Sequence[Trial]) -> Floats:
    """Return standardised columns: a line and a parabola for ordered values, and else one for each choice."""
    values = [each.point[dimension.key] for each in trials]
    if isinstance(dimension, Choices) and not dimension.is_ordered:
        columns = np.array([[value == choice for choice in dimension.values] for value in values], float)
    else:
        places = np.array([dimension.position(each) for each in values]) - 0.5
        columns = np.column_stack([places, places**2])
    standardised: Floats = (columns - columns.mean(axis=0)) / np.maximum(columns.std(axis=0), 1e-9)
    return standardised


def _errors(features: Sequence[Floats], scores: Floats) -> Floats:
    """Return the regression's leave-one-out squared error, which has a closed form, for each column of `scores`."""
    columns = np.hstack([np.empty((len(scores), 0)), *features])
    solved = np.linalg.solve(columns.T @ columns + _RIDGE * np.eye(columns.shape[1]), columns.T)
    leverages = np.einsum("ij,ji->i", columns, solved) + 1 / len(scores)
    errors: Floats = (((scores - columns @ (solved @ scores)) / (1 - leverages[:, None])) ** 2).sum(axis=0)
    return errors
