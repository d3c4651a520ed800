"""Check the user's actions against the action space and the environment's action mask."""

from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv

from ...envs.adapters import in_space
from ...envs.keymaps.keymap import Action
from ...errors import BadInput, CommandFailed
from ..shared_state import TrainingState
from ..vec_env.vec_wrapper_state import unknown_layer


def require_drivable(state: TrainingState) -> None:
    """Refuse a takeover if some layer of the VecEnv keeps Reins from stepping one environment alone."""
    env = state.model.env
    if obstacle := unknown_layer(env) if state.envs.has_single_envs else type(env.unwrapped).__name__:
        raise CommandFailed(f"Reins cannot drive one environment through {obstacle}")


def checked_action(value: Any, env: VecEnv, *, masked: bool) -> Action:
    """Convert `value`, which may be any JSON value, to an action. Raise `BadInput` if it is not an allowed one."""
    space = env.action_space
    try:
        numbers = np.asarray(value)
        action = in_space(value, space)
        is_exact = isinstance(space, spaces.Box) or np.array_equal(np.ravel(action), numbers.ravel())
        fits = numbers.dtype.kind in "biuf" and is_exact and space.contains(np.asarray(action))
    except (ValueError, TypeError, OverflowError):
        fits = False
    if not fits:
        raise BadInput(f"{value!r} is not an action of {space}")
    result = int(action) if isinstance(space, spaces.Discrete) else tuple(np.ravel(action).tolist())
    if masked and not mask_allows(env, result):
        raise BadInput(f"the environment's mask does not allow {value!r} now")
    return result


def first_mask(env: VecEnv) -> Any:
    """Return the first environment's action mask, flattened."""
    return np.ravel(env.env_method("action_masks", indices=[0])[0])


def mask_allows(env: VecEnv, action: Action) -> bool:
    """Return whether the first environment's action mask allows `action`.

    As for `MaskablePPO`, the mask lists each choice of each component in turn.
    """
    mask = first_mask(env)
    space = env.action_space
    choices = np.ravel(action).astype(int)
    sizes = np.ravel(space.nvec) if isinstance(space, spaces.MultiDiscrete) else np.full(len(choices), 2)
    return bool(mask[np.cumsum(sizes) - sizes + choices].all())
