"""Makes an environment from its name: a Gymnasium id, `file.py`, `file.py:Name` or `module:Name`."""

import copy
import hashlib
import importlib
import importlib.util
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium as gym

from ..errors import BadSetting, did_you_mean, install_advice

Env = gym.Env[Any, Any]

# For each family of Gymnasium's environments that needs an extra: the extra, and a module that it installs.
_EXTRAS = {
    "box2d": ("box2d", "Box2D"),
    "mujoco": ("mujoco", "mujoco"),
    "phys2d": ("jax", "jax"),
    "tabular": ("jax", "jax"),
}

# Frames are drawn off screen, on the training thread, and SDL must leave the process's signals alone.
os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")


def registered_ids() -> list[str]:
    """Without the ids that Gymnasium keeps only to say that they have moved."""
    usable = (
        name
        for name, spec in list(gym.registry.items())
        if not getattr(spec.entry_point, "__name__", "").startswith("_raise_")
    )
    return sorted(usable, key=str.lower)


def unknown_id(name: str) -> BadSetting:
    ids = registered_ids()
    versions = [each for each in ids if each.lower().partition("-v")[0] == name.lower().partition("-v")[0]]
    hint = f" Did you mean {versions[-1]}?" if versions else did_you_mean(name, ids)
    return BadSetting("env", f"no environment is registered as {name!r}.{hint}")


def gymnasium_family(name: str) -> str | None:
    """`classic_control`, `box2d` and so on, for Gymnasium's own environments."""
    entry_point = gym.registry[name].entry_point if name in gym.registry else None
    if isinstance(entry_point, str) and entry_point.startswith("gymnasium.envs."):
        return entry_point.partition(":")[0].split(".")[2]
    return None


def is_light(name: str) -> bool:
    """One of Gymnasium's 2-D environments: cheap to make, and known neither to hang nor to crash."""
    return gymnasium_family(name) in ("classic_control", "toy_text", "box2d")


def missing_extra(name: str) -> str | None:
    """How to install what a registered environment needs, if that is missing."""
    extra, module = _EXTRAS.get(gymnasium_family(name) or "", ("", ""))
    if not extra or importlib.util.find_spec(module):
        return None
    return f"{name} needs {module}. {install_advice(f'gymnasium[{extra}]')}"


def absolute_name(name: str) -> str:
    """The same environment, named so that it is found from any working folder."""
    source, attribute = _split(name)
    if not source.endswith(".py"):
        return name
    return f"{Path(source).expanduser().resolve()}{':' if attribute else ''}{attribute}"


def short_name(name: str) -> str:
    source, attribute = _split(name)
    return attribute or (Path(source).stem if source.endswith(".py") else source)


def source_folder(name: str) -> Path | None:
    """Where a user's own environment comes from."""
    source, attribute = _split(name)
    if source.endswith(".py"):
        return Path(source).parent
    return Path.cwd() if attribute else None


def make_env(name: str, env_kwargs: Mapping[str, Any]) -> Env:
    kwargs = copy.deepcopy(dict(env_kwargs))
    source, attribute = _split(name)
    if not attribute and not source.endswith(".py"):
        return _make_registered(name, kwargs)
    module = _import_file(Path(source)) if source.endswith(".py") else _import_module(source)
    classes = [key for key, value in vars(module).items() if _is_env_class(value, module)]
    if not attribute:
        if len(classes) != 1:
            found = f"Name one, as in {Path(source).name}:{classes[0]}. It has: {', '.join(classes)}" if classes else ""
            raise BadSetting("env", f"{source} defines {len(classes)} environments. {found}".strip())
        attribute = classes[0]
    if not hasattr(module, attribute):
        if attribute in gym.registry:
            return _make_registered(attribute, kwargs)
        raise BadSetting("env", f"{source} has no {attribute}.{did_you_mean(attribute, classes)}")
    env = getattr(module, attribute)(**kwargs)
    if not isinstance(env, gym.Env):
        raise BadSetting("env", f"{attribute} gave a {type(env).__name__}, not a gymnasium.Env")
    return env


def _split(name: str) -> tuple[str, str]:
    # A Windows path has a colon of its own.
    if name.endswith(".py") or ":" not in name:
        return name, ""
    source, _, attribute = name.rpartition(":")
    return source, attribute


def _make_registered(name: str, kwargs: dict[str, Any]) -> Env:
    if name not in gym.registry:
        raise unknown_id(name)
    if advice := missing_extra(name):
        raise BadSetting("env", advice)
    return gym.make(name, **kwargs)


def _is_env_class(value: object, module: ModuleType) -> bool:
    return isinstance(value, type) and issubclass(value, gym.Env) and value.__module__ == module.__name__


def _import_file(path: Path) -> ModuleType:
    path = path.resolve()
    if not path.is_file():
        raise BadSetting("env", f"there is no file {path}")
    # The path makes the name unique: two projects may both have an env.py.
    module_name = f"{path.stem}_{hashlib.sha256(os.fsencode(path)).hexdigest()[:8]}"
    if module_name in sys.modules:
        return sys.modules[module_name]
    _allow_imports_from(path.parent)
    spec = importlib.util.spec_from_file_location(module_name, path)
    if spec is None or spec.loader is None:
        raise BadSetting("env", f"{path} cannot be imported")
    module = sys.modules[module_name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[module_name]
        raise
    return module


def _import_module(name: str) -> ModuleType:
    _allow_imports_from(Path.cwd())
    return importlib.import_module(name)


def _allow_imports_from(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
