"""Make and wrap an environment from its name: a Gymnasium id, `file.py`, `file.py:Name` or `module:Name`."""

import importlib.util
import inspect
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from ..config.code_references import ATARI_WRAPPER, file_of, is_id, is_reference, split_name, with_arguments
from ..config.run_config import ENV_KWARGS, HYPERPARAM, SCRIPTED, RunConfig
from ..errors import BadSetting, did_you_mean, install_advice
from .adapters import adapted
from .importing import import_named, import_source
from .inspect_wrappers import Env
from .legacy_gym.wrapper import ENV_PARTS, GymCompatibility, is_env
from .registry import gymnasium_subpackage, package_of, require_registered
from .resolve_kwargs import AS_TEXT, resolve_arguments
from .source_scan import scan_file


def make_env(name: str, env_kwargs: Mapping[str, Any]) -> Env:
    """Make the named environment with Gymnasium's API, without the wrappers that a run's settings add."""
    if is_id(name):
        return _make_registered(name, env_kwargs)
    source, attribute = split_name(name)
    known = set(gym.registry)
    module = import_source(source)
    attribute = attribute or _default_env_name(source, module, sorted(set(gym.registry) - known))
    if not hasattr(module, attribute):
        if attribute in gym.registry:
            return _make_registered(attribute, env_kwargs)
        if _is_in_real_gym(attribute):
            return _make_from_real_gym(attribute, env_kwargs)
        raise BadSetting("env", f"{source} has no {attribute}.{did_you_mean(attribute, _env_names(source, module))}")
    target = getattr(module, attribute)
    _check_arguments(attribute, target, env_kwargs)
    env = target(**resolve_arguments(target, env_kwargs))
    if inspect.isfunction(env):  # SB3's examples have factories that return a factory
        env = env()
    if not is_env(env):
        lacks = [name for name in ENV_PARTS if not hasattr(env, name)]
        why = f"it has no {' and no '.join(lacks)}" if lacks else "it holds several"
        raise BadSetting("env", f"{attribute} gave a {type(env).__name__}, which is not one environment: {why}")
    return GymCompatibility(env)


def _is_in_real_gym(name: str) -> bool:
    registry = getattr(sys.modules.get("gym.envs.registration"), "registry", {})
    return name in getattr(registry, "env_specs", registry)


def _make_from_real_gym(name: str, env_kwargs: Mapping[str, Any]) -> Env:
    """Make an environment that is registered with the installed `gym` package.

    It avoids `gym.make`, whose wrappers accept only the API of their own version.
    """
    spec = sys.modules["gym"].spec(name)
    target = spec.entry_point if callable(spec.entry_point) else import_named("env", spec.entry_point)
    registered = getattr(spec, "kwargs", None) or getattr(spec, "_kwargs", {})
    env = GymCompatibility(target(**registered | resolve_arguments(target, env_kwargs)))
    return gym.wrappers.TimeLimit(env, spec.max_episode_steps) if spec.max_episode_steps else env


def _make_registered(name: str, env_kwargs: Mapping[str, Any]) -> Env:
    require_registered(name)
    if gymnasium_subpackage(name):
        return _gym_make(name, resolve_arguments(None, env_kwargs))
    entry_point = gym.registry[name].entry_point
    target = gym.envs.registration.load_env_creator(entry_point) if isinstance(entry_point, str) else entry_point
    return GymCompatibility(_gym_make(name, resolve_arguments(target, env_kwargs)))


def _gym_make(name: str, arguments: dict[str, Any]) -> Env:
    """Call `gym.make`, and blame `env_kwargs` for an argument that the environment does not take."""
    try:
        return gym.make(name, **arguments)
    except TypeError as error:
        if key := next((each for each in arguments if f"unexpected keyword argument '{each}'" in str(error)), None):
            raise BadSetting(ENV_KWARGS, f"{name} takes no argument {key}") from None
        raise


def _env_names(source: str, module: ModuleType) -> list[str]:
    written = [each.name for each in scan_file(file).candidates] if (file := file_of(source)) else []
    classes = (key for key, value in vars(module).items() if _is_env_class(value, module))
    return list(dict.fromkeys([*written, *classes]))


def _default_env_name(source: str, module: ModuleType, registered: list[str]) -> str:
    """Return the name of a file's one environment, or raise `BadSetting` if it has none or several."""
    contents = scan_file(Path(source))
    names = _env_names(source, module) or registered
    if contents.default_candidate or len(names) == 1:
        return contents.default_candidate.name if contents.default_candidate else names[0]
    if names:
        example = f"Name one, as in {Path(source).name}:{names[0]}. It has: {', '.join(names)}"
        raise BadSetting("env", f"{source} defines {len(names)} environments. {example}")
    script = f" It is a training script: to watch it, use: reins run {source}" if contents.trains else ""
    raise BadSetting("env", f"{source} defines no environment.{script}")


def _is_env_class(value: object, module: ModuleType) -> bool:
    is_own = isinstance(value, type) and value.__module__ == module.__name__
    return is_own and issubclass(value, gym.Env) and not issubclass(value, gym.Wrapper)  # type: ignore[arg-type]


def _check_arguments(name: str, target: Callable[..., Any], given: Mapping[str, Any]) -> None:
    parameters: Mapping[str, inspect.Parameter] | None = None
    with suppress(TypeError, ValueError):
        parameters = inspect.signature(target).parameters
    if parameters is None:
        return
    named = {key: each for key, each in parameters.items() if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)}
    if all(each.kind is not each.VAR_KEYWORD for each in parameters.values()):
        for key in given.keys() - named.keys():
            raise BadSetting(ENV_KWARGS, f"{name} takes no argument {key}.{did_you_mean(key, named)}")
    if missing := [key for key, each in named.items() if each.default is each.empty and key not in given]:
        example = f"as in --set env_kwargs.{missing[0]}=VALUE"
        raise BadSetting(ENV_KWARGS, f"{name} needs a value for {' and '.join(missing)}, {example}")


def _make_as_script_did(config: RunConfig, env_kwargs: Mapping[str, Any]) -> Env:
    """Make a script's registered environment with the script's arguments. Outside the script, register it first."""
    recipe = config.script_env or {}
    package = package_of(config.env)
    # A script may give an environment of its own an id such as Tennis-v0.
    is_packages = package and (recipe["entry_point"] or package.module).startswith(package.module)
    if config.env not in gym.registry and not is_packages:
        entry_point = import_named("eval.env", recipe["entry_point"])
        if config.env not in gym.registry:  # that import may have done it
            gym.register(config.env, entry_point)
    kwargs = {name: AS_TEXT + value if isinstance(value, str) else value for name, value in recipe["kwargs"].items()}
    return make_env(config.env, kwargs | {"max_episode_steps": recipe["time_limit"]} | dict(env_kwargs))


def make_wrapped_env(
    config: RunConfig, *, evaluation: bool = False, monitor: Callable[[Env], Env] = lambda env: env
) -> Env:
    """Make a run's training or evaluation environment, with its wrappers, repairs and space adapter.

    As in RL Zoo, `monitor` goes inside the `env_wrapper` wrappers, so that it records the true returns. It goes outside
    any time limit among them, so that it sees those episodes end.
    """
    name, arguments = config.eval_source if evaluation else (config.env, config.env_kwargs)
    is_scripts_own = config.script_env and name == config.env
    env = _make_as_script_did(config, arguments) if is_scripts_own else make_env(name, arguments)
    if config.repair.time_limit:
        env = gym.wrappers.TimeLimit(env, config.repair.time_limit)
    wrappers = list(with_arguments(config.hyperparams["env_wrapper"]))
    below_monitor = max((index + 1 for index, (name, _) in enumerate(wrappers) if "TimeLimit" in name), default=0)
    env = _apply_wrappers(monitor(_apply_wrappers(env, wrappers[:below_monitor])), wrappers[below_monitor:])
    if config.repair.rescale_actions:
        space = env.action_space
        if not (isinstance(space, spaces.Box) and space.is_bounded()):
            raise BadSetting("repair.rescale_actions", "needs continuous actions with finite bounds")
        ones = np.ones(space.shape, space.dtype)
        env = gym.wrappers.RescaleAction(env, -ones, ones)
    return adapted(env, stock_policy(config))


def build_named(key: str, name: str, arguments: dict[str, Any], *first: Any) -> Any:
    """Import the class `name` that the hyperparameter `key` gives, and make an instance of it.

    `first` holds the positional arguments, such as the environment for a wrapper.
    """
    # RL Zoo's files still name some of Gymnasium's wrappers by modules that Gymnasium has removed.
    moved = name.startswith("gymnasium.wrappers.") and getattr(gym.wrappers, name.rpartition(".")[2], None)
    kind = moved or import_named(HYPERPARAM + key, name)
    return kind(*first, **resolve_arguments(kind, arguments))


def _apply_wrappers(env: Env, wrappers: list[tuple[str, dict[str, Any]]]) -> Env:
    for name, arguments in wrappers:
        if name == ATARI_WRAPPER and not importlib.util.find_spec("cv2"):
            advice = install_advice("opencv-python-headless")  # the full package's own Qt clashes with PySide6
            raise BadSetting(HYPERPARAM + "env_wrapper", f"Atari's preprocessing needs OpenCV. {advice}")
        env = build_named("env_wrapper", name, arguments, env)
    return env


def stock_policy(config: RunConfig) -> str | None:
    """Return the name of the policy, or None if the user's own network or image handling reads the observations."""
    policy = config.hyperparams["policy"]
    policy_kwargs = config.hyperparams["policy_kwargs"] or {}
    is_custom = (
        SCRIPTED in (policy, policy_kwargs)
        or is_reference(policy)
        or "features_extractor_class" in policy_kwargs
        or policy_kwargs.get("normalize_images") is False
    )
    return None if is_custom else policy
