"""Convert an imported `model.zip` into a checkpoint.

This module runs in a `ChildTask`, the only place where that file is unpickled.
"""

import json
import math
import pickle
import sys
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from ..config.algorithms import RUN_HYPERPARAMS
from ..config.hyperparams import NORMALIZE_KEYS, SCHEDULES
from ..config.policy_kwargs import CLASSES
from ..config.run_config import HYPERPARAM, RunConfig, Settings
from ..envs.algorithm_fit import fit_config
from ..envs.description import describe
from ..envs.factory import make_wrapped_env
from ..errors import BadInput, BadSetting
from ..runs.checkpoints import FINAL
from ..runs.folder import RunFolder
from ..training.builder import algorithm_class, build_model, wrap_vec_env
from ..training.checkpoint.restore import COUNTERS, set_weights
from ..training.checkpoint.save import ResumeState, save_checkpoint
from ..training.rng import capture_random_state
from ..training.vec_env.call_env_wrappers import EnvAccess
from ..training.vec_env.wrapper import ReinsWrapper


def convert_model(
    config: RunConfig, given: Settings, path: Path, statistics: Path | None, folder: RunFolder
) -> Iterator[RunConfig]:
    """Rebuild the model at `path`, save it as the final checkpoint of `folder`, and yield its config.

    `given` are the settings that the user typed, which override the model's. `statistics` is a pickled `VecNormalize`,
    if the model has one.
    """
    with (
        closing(ReinsWrapper(make_wrapped_env(config), config)) as wrapper,
        warnings.catch_warnings(),
    ):  # the environment is made first, since its code may define classes that the model needs
        warnings.simplefilter("ignore")
        saved, parameters, variables = _load(path)
        normalizer = _load_statistics(statistics) if statistics else None
        normalize = {key: getattr(normalizer, key) for key in NORMALIZE_KEYS} if normalizer else False
        settings = _settings_of(saved, config, given) | {HYPERPARAM + "normalize": normalize}
        typed = {key: value for key, value in given.items() if key != HYPERPARAM + "policy_kwargs"}
        config = config.changed(settings | typed)
        config = fit_config(_with_stacking_order(config, saved["observation_space"], normalizer), describe(wrapper))
        env = wrap_vec_env(DummyVecEnv([lambda: wrapper]), config)
        model: Any = build_model(config, env, "cpu")
        for name in ("observation_space", "action_space"):
            if not _spaces_match(saved[name], getattr(model, name)):
                raise _mismatch_error(name, getattr(model, name), saved[name])
        set_weights(model, _with_compatible_optimizers(model, parameters), variables)
        vars(model).update({key: saved[key] for key in COUNTERS if isinstance(saved.get(key), int | float)})
        if normalizer:
            vars(model.get_vec_normalize_env()).update(
                {key: value for key, value in vars(normalizer).items() if key in ("obs_rms", "ret_rms")}
            )
            _tile_statistics(model.get_vec_normalize_env())
        model.replay_buffer = None
        resume_state = ResumeState(True, "the model came from elsewhere", None, capture_random_state(), {})
        save_checkpoint(
            model, EnvAccess(env, config, Path()), folder, config, resume_state, FINAL, model.num_timesteps, None
        )
    yield config


def _with_stacking_order(config: RunConfig, saved: Any, normalizer: VecNormalize | None) -> RunConfig:
    """Move `VecFrameStack` beneath `VecNormalize` if an on-policy model was trained that way.

    The sign is that the statistics cover the model's stacked observation space, `saved`. By default `wrap_vec_env`
    stacks last.
    """
    frames = config.hyperparams["frame_stack"]
    if frames and normalizer and normalizer.observation_space == saved and config.algorithm.on_policy:
        stack = {"stable_baselines3.common.vec_env.VecFrameStack": {"n_stack": frames}}
        return config.changed({HYPERPARAM + "vec_env_wrapper": [stack], HYPERPARAM + "frame_stack": None})
    return config


def _mismatch_error(name: str, own: Any, saved: Any) -> BadSetting:
    frames, rest = divmod(math.prod(saved.shape or ()), math.prod(own.shape or ()))
    is_stacked = name == "observation_space" and frames > 1 and not rest
    hint = f"If it stacked frames, set frame_stack to {frames}" if is_stacked else "Check the environment and wrappers"
    return BadSetting(
        "env",
        f"The environment's {name} is {_describe_space(own)}, but the model's is {_describe_space(saved)}. {hint}.",
    )


def _tile_statistics(normalizer: Any) -> None:
    """Repeat the observation statistics for each stacked frame, if they cover only one frame.

    For an off-policy model Reins stacks frames before it normalises, whereas RL Zoo stacks them after.
    """
    statistics = vars(normalizer).get("obs_rms")
    shape = normalizer.observation_space.shape
    if not (normalizer.norm_obs and shape and statistics) or statistics.mean.shape == shape:
        return
    if statistics.mean.shape[:-1] != shape[:-1] or shape[-1] % statistics.mean.shape[-1]:
        raise BadInput(f"the statistics are for observations of shape {statistics.mean.shape}, not {shape}")
    frames = shape[-1] // statistics.mean.shape[-1]
    statistics.mean = np.tile(statistics.mean, frames)
    statistics.var = np.tile(statistics.var, frames)


def _with_compatible_optimizers(model: Any, parameters: dict[str, Any]) -> dict[str, Any]:
    """Replace each saved optimiser state whose parameter groups do not match the model's with a fresh one.

    In SB3 2.2, DQN's optimiser also listed the target network.
    """

    def sizes(state: dict[str, Any]) -> list[int]:
        return [len(group["params"]) for group in state.get("param_groups", ())]

    own = model.get_parameters()
    return {name: each if sizes(each) == sizes(own.get(name, each)) else own[name] for name, each in parameters.items()}


def _describe_space(space: Any) -> str:
    return f"a Box of shape {space.shape}" if type(space).__name__ == "Box" else " ".join(str(space).split())[:200]


def _load(path: Path) -> tuple[Any, Any, Any]:
    """Load a model with SB3's `load_from_zip_file`, without its schedules, last observations and environment.

    Schedules are pickled functions, which often need a module or a version of Python that is not installed.
    """
    dropped = dict.fromkeys(("lr_schedule", "exploration_schedule", "_last_obs", "_last_original_obs", "env"))
    try:
        return load_from_zip_file(path, custom_objects=dropped | _dropped_schedules(path), device="cpu")
    except ModuleNotFoundError as error:
        raise BadInput(f"{path.name} needs the module {error.name}, which {sys.executable} cannot find") from None


def _dropped_schedules(path: Path) -> Settings:
    with zipfile.ZipFile(path) as archive:
        data = json.loads(archive.read("data"))
    return {key: None for key in SCHEDULES if isinstance(data.get(key), dict)}


def _load_statistics(path: Path) -> VecNormalize:
    try:
        normalizer = pickle.loads(path.read_bytes())
    except Exception as error:
        raise BadInput(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    if not isinstance(normalizer, VecNormalize):
        raise BadInput(f"{path} holds no statistics of VecNormalize")
    return normalizer


def _settings_of(saved: dict[str, Any], config: RunConfig, given: Settings) -> Settings:
    """Return the settings that reproduce a saved model's hyperparameters and number of steps."""
    known = config.algorithm.hyperparams
    values = {
        key: saved[key] for key in known.keys() - RUN_HYPERPARAMS if isinstance(saved.get(key), int | float | str)
    }
    if frequency := saved.get("train_freq"):
        values["train_freq"] = [frequency.frequency, frequency.unit.value]
    if getattr(saved.get("replay_buffer_class"), "__name__", "") == "HerReplayBuffer":
        values["replay_buffer_class"] = "HerReplayBuffer"
    typed = given.get(HYPERPARAM + "policy_kwargs") or {}
    values["policy_kwargs"] = _policy_kwargs((saved.get("policy_kwargs") or {}) | typed) or None
    if HYPERPARAM + "policy" not in given:
        policy = saved["policy_class"]
        algorithm = algorithm_class(config)
        aliases = (name for name, kind in algorithm.policy_aliases.items() if kind is policy)
        values["policy"] = next(aliases, None) or _qualified_name(policy, "policy")
    settings = {HYPERPARAM + key: value for key, value in values.items()}
    return settings | {"steps": max(int(saved["num_timesteps"]), 1)}


def _policy_kwargs(saved: dict[str, Any]) -> dict[str, Any]:
    """Convert saved `policy_kwargs` to a setting, with names in place of classes.

    Values of None are left out, and so is `use_sde`, which SB3's `OffPolicyAlgorithm.__init__` adds itself.
    """
    kept = {key: value for key, value in saved.items() if key != "use_sde" and value is not None}
    for key, value in kept.items():
        if isinstance(value, type):
            kept[key] = (
                value.__name__ if value.__name__ in CLASSES.get(key, ()) else _qualified_name(value, "policy_kwargs")
            )
    return kept


def _qualified_name(kind: type, key: str) -> str:
    if kind.__module__ == "__main__":
        problem = (
            f"the model uses {kind.__name__}, a class of the script that trained it. Name it as file.py:{kind.__name__}"
        )
        raise BadSetting(HYPERPARAM + key, problem)
    return f"{kind.__module__}.{kind.__name__}"


def _spaces_match(saved: Any, own: Any) -> bool:
    """Return whether two spaces are equal, apart from the bounds of a `Box`.

    Bounds may differ between two versions of an environment, and the network's shape does not depend on them.
    """
    if hasattr(saved, "spaces"):
        return list(saved.spaces) == list(getattr(own, "spaces", ())) and all(
            _spaces_match(saved[key], own[key]) for key in saved.spaces
        )
    return bool(saved == own or (type(saved).__name__ == type(own).__name__ == "Box" and saved.shape == own.shape))
