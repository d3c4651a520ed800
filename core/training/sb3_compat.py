"""Hide the differences between the versions of SB3 that a user's own Python may have, from 2.2 on."""

import inspect
from typing import Any

import stable_baselines3
from stable_baselines3.common import utils

from ..config.run_config import HYPERPARAM, RunConfig
from ..errors import BadSetting


def linear_schedule(start: float, end: float, fraction: float) -> Any:
    """Return SB3's own linear schedule, so that a saved model loads without Reins."""
    return (getattr(utils, "LinearSchedule", None) or utils.get_linear_fn)(start, end, fraction)


def float_schedule(value: Any) -> Any:
    """Turn a number or a schedule into a schedule, as SB3 does with `learning_rate`."""
    return (getattr(utils, "FloatSchedule", None) or utils.get_schedule_fn)(value)


def is_untrained(model: Any) -> bool:
    """Say whether a model has its first weights, as far as can be told. `set_parameters` loads no count of updates."""
    policy = model.policy
    optimizer = getattr(getattr(model, "actor", policy), "optimizer", None)
    # Orthogonal initialisation sets every bias to 0.
    bias = getattr(policy.action_net, "bias", None) if getattr(policy, "ortho_init", False) else None
    return not (model._n_updates or getattr(optimizer, "state", None) or (bias is not None and bias.any()))


def dump_logs(model: Any) -> None:
    if hasattr(model, "dump_logs"):
        model.dump_logs()
    elif hasattr(model, "replay_buffer"):
        model._dump_logs()
    else:
        model.logger.dump(model.num_timesteps)


def known_arguments(algorithm: type, arguments: dict[str, Any], config: RunConfig) -> dict[str, Any]:
    """Return `arguments` without the hyperparameters that this version of SB3 lacks.

    Raise `BadSetting` if one of those is not at its default.
    """
    known = inspect.signature(algorithm).parameters
    for key in arguments.keys() - known.keys():
        if arguments[key] != config.algorithm.hyperparams[key].default:
            raise BadSetting(HYPERPARAM + key, f"SB3 {stable_baselines3.__version__} does not have this yet")
    return {key: value for key, value in arguments.items() if key in known}
