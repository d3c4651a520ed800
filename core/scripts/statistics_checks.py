"""Check that a script keeps the `VecNormalize` statistics that its model was trained with."""

from typing import Any

from stable_baselines3.common.vec_env import VecEnv, unwrap_vec_normalize

from ..findings import catalogue
from ..findings.finding import Finding
from ..training.checkpoint.save import weights_digest
from .script_lines import CallSite

_HANDLED_BY_HAND = r"obs_rms|normalize_obs|(pickle|dill|joblib)\.dump"
"""A script that has any of these may keep or apply the statistics in a way of its own."""


class StatisticsChecks:
    """Follow a script's saves, and recognise a loaded model by its weights."""

    def __init__(self) -> None:
        self._normalized_weights: set[str] = set()
        self._saved_at: CallSite | None = None
        self._are_saved = False

    def model_saved(self, model: Any) -> None:
        if _has_statistics(getattr(model, "env", None)):
            self._normalized_weights.add(weights_digest(model))
            self._saved_at = CallSite.here()

    def statistics_saved(self) -> None:
        self._are_saved = True

    def check_learn(self, step: int, model: Any, site: CallSite) -> Finding | None:
        """Report a trained model that goes on under new statistics, or without those that it had."""
        if not model._n_updates or _has_statistics(model.env) or site.mentions(_HANDLED_BY_HAND):
            return None
        normalizer = model.get_vec_normalize_env()
        is_missing = (normalizer and normalizer.norm_obs) or self._was_normalized(model)
        return catalogue.statistics_not_used(step, "trained further", site.place) if is_missing else None

    def check_evaluation(self, step: int, model: Any, env: Any, site: CallSite) -> Finding | None:
        needs_them = _has_statistics(getattr(model, "env", None)) or self._was_normalized(model)
        if needs_them and not _has_statistics(env) and not site.mentions(_HANDLED_BY_HAND):
            return catalogue.statistics_not_used(step, "evaluated", site.place)
        return None

    def check_end(self, step: int) -> Finding | None:
        """Report a script that has saved a model, and has ended without ever saving the statistics."""
        site = self._saved_at
        if site and not self._are_saved and not site.mentions(_HANDLED_BY_HAND):
            return catalogue.statistics_not_saved(step, site.place)
        return None

    def _was_normalized(self, model: Any) -> bool:
        return (
            bool(self._normalized_weights)
            and hasattr(model, "policy")
            and weights_digest(model) in self._normalized_weights
        )


def _has_statistics(env: Any) -> bool:
    """Say whether a VecEnv normalises its observations by statistics that have seen more than a reset or two."""
    normalizer = unwrap_vec_normalize(env) if isinstance(env, VecEnv) else None
    if not (normalizer and normalizer.norm_obs):
        return False
    statistics = normalizer.obs_rms.values() if isinstance(normalizer.obs_rms, dict) else [normalizer.obs_rms]
    return any(each.count > 3 * normalizer.num_envs for each in statistics)
