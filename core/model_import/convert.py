"""The errand that turns a `model.zip` from elsewhere into a checkpoint. Only here is that file unpickled."""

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
from ..envs.compatibility import fit_config
from ..envs.description import describe
from ..envs.factory import assemble
from ..errors import BadInput, BadSetting
from ..runs.checkpoints import FINAL
from ..runs.folder import RunFolder
from ..training.builder import algorithm_class, build_model, wrap_vec_env
from ..training.checkpoint.restore import COUNTERS, put_weights
from ..training.checkpoint.save import ResumeState, save_checkpoint
from ..training.rng import capture_random_state
from ..training.vec_env.access import EnvAccess
from ..training.vec_env.wrapper import ReinsWrapper


def convert_model(
    config: RunConfig, given: Settings, path: Path, statistics: Path | None, folder: RunFolder
) -> Iterator[RunConfig]:
    """`given` are the settings that the person typed, and win over the model's."""
    with (
        closing(ReinsWrapper(assemble(config), config)) as wrapper,
        warnings.catch_warnings(),
    ):  # first: it may define classes
        warnings.simplefilter("ignore")
        saved, parameters, variables = _load(path)
        normalizer = _load_statistics(statistics) if statistics else None
        normalize = {key: getattr(normalizer, key) for key in NORMALIZE_KEYS} if normalizer else False
        settings = _settings_of(saved, config, given) | {HYPERPARAM + "normalize": normalize}
        typed = {key: value for key, value in given.items() if key != HYPERPARAM + "policy_kwargs"}
        config = config.changed(settings | typed)
        config = fit_config(_stacking(config, saved["observation_space"], normalizer), describe(wrapper))
        env = wrap_vec_env(DummyVecEnv([lambda: wrapper]), config)
        model: Any = build_model(config.changed({"device": "cpu"}), env)
        for name in ("observation_space", "action_space"):
            if not _is_alike(saved[name], getattr(model, name)):
                raise _mismatch(name, getattr(model, name), saved[name])
        put_weights(model, _with_fitting_optimizers(model, parameters), variables)
        vars(model).update({key: saved[key] for key in COUNTERS if isinstance(saved.get(key), int | float)})
        if normalizer:
            vars(model.get_vec_normalize_env()).update(
                {key: value for key, value in vars(normalizer).items() if key in ("obs_rms", "ret_rms")}
            )
            _fit_statistics(model.get_vec_normalize_env())
        model.replay_buffer = None
        resume_state = ResumeState(True, "the model came from elsewhere", None, capture_random_state(), {})
        save_checkpoint(
            model, EnvAccess(env, config, Path()), folder, config, resume_state, FINAL, model.num_timesteps, None
        )
    yield config


def _stacking(config: RunConfig, saved: Any, normalizer: VecNormalize | None) -> RunConfig:
    """The statistics' size tells whether frames were stacked before they were normalised."""
    frames = config.hyperparams["frame_stack"]
    if frames and normalizer and normalizer.observation_space == saved and config.algorithm.on_policy:
        stack = {"stable_baselines3.common.vec_env.VecFrameStack": {"n_stack": frames}}
        return config.changed({HYPERPARAM + "vec_env_wrapper": [stack], HYPERPARAM + "frame_stack": None})
    return config


def _mismatch(name: str, own: Any, saved: Any) -> BadSetting:
    frames, rest = divmod(math.prod(saved.shape or ()), math.prod(own.shape or ()))
    is_stacked = name == "observation_space" and frames > 1 and not rest
    hint = f"If it stacked frames, set frame_stack to {frames}" if is_stacked else "Check the environment and wrappers"
    return BadSetting("env", f"The environment's {name} is {_brief(own)}, but the model's is {_brief(saved)}. {hint}.")


def _fit_statistics(normalizer: Any) -> None:
    """Reins stacks before it normalises for an off-policy model, where RL Zoo does it after."""
    statistics = vars(normalizer).get("obs_rms")
    shape = normalizer.observation_space.shape
    if not (normalizer.norm_obs and shape and statistics) or statistics.mean.shape == shape:
        return
    if statistics.mean.shape[:-1] != shape[:-1] or shape[-1] % statistics.mean.shape[-1]:
        raise BadInput(f"the statistics are for observations of shape {statistics.mean.shape}, not {shape}")
    frames = shape[-1] // statistics.mean.shape[-1]
    statistics.mean = np.tile(statistics.mean, frames)
    statistics.var = np.tile(statistics.var, frames)


def _with_fitting_optimizers(model: Any, parameters: dict[str, Any]) -> dict[str, Any]:
    """In SB3 2.2, DQN's optimiser also listed the target network. One that does not fit starts afresh."""

    def sizes(state: dict[str, Any]) -> list[int]:
        return [len(group["params"]) for group in state.get("param_groups", ())]

    own = model.get_parameters()
    return {name: each if sizes(each) == sizes(own.get(name, each)) else own[name] for name, each in parameters.items()}


def _brief(space: Any) -> str:
    return f"a Box of shape {space.shape}" if type(space).__name__ == "Box" else " ".join(str(space).split())[:200]


def _load(path: Path) -> tuple[Any, Any, Any]:
    """Schedules are functions, which often name a module or a Python that is not here."""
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
        values["policy"] = next(aliases, None) or _name_of(policy, "policy")
    settings = {HYPERPARAM + key: value for key, value in values.items()}
    return settings | {"steps": max(int(saved["num_timesteps"]), 1)}


def _policy_kwargs(saved: dict[str, Any]) -> dict[str, Any]:
    """Without those that SB3's constructors put there themselves."""
    kept = {key: value for key, value in saved.items() if key != "use_sde" and value is not None}
    for key, value in kept.items():
        if isinstance(value, type):
            kept[key] = value.__name__ if value.__name__ in CLASSES.get(key, ()) else _name_of(value, "policy_kwargs")
    return kept


def _name_of(kind: type, key: str) -> str:
    if kind.__module__ == "__main__":
        problem = (
            f"the model uses {kind.__name__}, a class of the script that trained it. Name it as file.py:{kind.__name__}"
        )
        raise BadSetting(HYPERPARAM + key, problem)
    return f"{kind.__module__}.{kind.__name__}"


def _is_alike(saved: Any, own: Any) -> bool:
    """Bounds may differ between two versions of an environment, and the network does not mind."""
    if hasattr(saved, "spaces"):
        return list(saved.spaces) == list(getattr(own, "spaces", ())) and all(
            _is_alike(saved[key], own[key]) for key in saved.spaces
        )
    return bool(saved == own or (type(saved).__name__ == type(own).__name__ == "Box" and saved.shape == own.shape))
