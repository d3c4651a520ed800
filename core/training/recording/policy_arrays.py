"""Turn a policy and its normalisation statistics into plain arrays, and back."""

from collections.abc import Mapping
from typing import Any

import torch

from .annotate import reward_scale

MOST_POLICY_BYTES = 4_000_000

_WEIGHT = "weights/"
_REWARD_SCALE = "reward_scale"


def policy_arrays(model: Any) -> dict[str, Any] | None:
    """Return what is needed to play and rate as the model does, or None if that is too large or not plain numbers."""
    state = model.policy.state_dict()
    weights = {name: each for name, each in state.items() if not name.partition(".")[0].endswith("_target")}
    if not all(isinstance(each, torch.Tensor) and each.dtype != torch.bfloat16 for each in weights.values()):
        return None
    if sum(each.numel() * each.element_size() for each in weights.values()) > MOST_POLICY_BYTES:
        return None
    arrays = {_WEIGHT + name: each.cpu().numpy() for name, each in weights.items()}
    for name, statistics in _statistics(model).items():
        arrays |= {f"mean/{name}": statistics.mean, f"variance/{name}": statistics.var}
    return arrays | {_REWARD_SCALE: reward_scale(model), "exploration_rate": getattr(model, "exploration_rate", 0.0)}


def load_policy_arrays(model: Any, arrays: Mapping[str, Any]) -> float:
    """Load `policy_arrays` into a model of the same kind, and return its `reward_scale`."""
    weights = {name.removeprefix(_WEIGHT): each for name, each in arrays.items() if name.startswith(_WEIGHT)}
    model.policy.load_state_dict(model.policy.state_dict() | {key: torch.tensor(each) for key, each in weights.items()})
    for name, statistics in _statistics(model).items():
        statistics.mean = arrays[f"mean/{name}"]
        statistics.var = arrays[f"variance/{name}"]
    model.exploration_rate = float(arrays["exploration_rate"])
    return float(arrays[_REWARD_SCALE])


def _statistics(model: Any) -> dict[int, Any]:
    normalizer = model.get_vec_normalize_env()
    statistics = normalizer.obs_rms if normalizer and normalizer.norm_obs else {}
    return dict(enumerate(statistics.values() if isinstance(statistics, dict) else [statistics]))
