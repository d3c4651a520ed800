"""Look up ids in Gymnasium's registry, and import the packages that add to it."""

import importlib
import importlib.util

import gymnasium as gym

from ..config.families import Family, family_of
from ..errors import BadSetting, did_you_mean, install_advice


def registered_ids() -> list[str]:
    """Return the registered ids, sorted, without those that Gymnasium keeps only to say that they have moved."""
    usable = (
        name
        for name, spec in list(gym.registry.items())
        if not getattr(spec.entry_point, "__name__", "").startswith("_raise_")
    )
    return sorted(usable, key=str.lower)


def package_of(name: str) -> Family | None:
    """Return the family of an id if a package other than Gymnasium registers it."""
    family = family_of(name)
    return family if family and not family.is_gymnasium_extra else None


def require_registered(name: str) -> None:
    """Import the package that registers an id, if need be, and raise `BadSetting` if the id still cannot be used."""
    if name not in gym.registry and (package := package_of(name)):
        if not importlib.util.find_spec(package.module.partition(".")[0]):
            raise BadSetting("env", f"{name} needs {package.packages[0]}. {install_advice(*package.packages)}")
        importlib.import_module(package.module)
    if name not in gym.registry:
        raise unknown_id(name)
    if advice := missing_extra(name):
        raise BadSetting("env", advice)


def unknown_id(name: str) -> BadSetting:
    """Return the error for an id that is not registered, with a suggestion if a similar one is."""
    ids = registered_ids()
    versions = [each for each in ids if each.lower().partition("-v")[0] == name.lower().partition("-v")[0]]
    hint = f" Did you mean {versions[-1]}?" if versions else did_you_mean(name, ids)
    return BadSetting("env", f"no environment is registered as {name!r}.{hint}")


def gymnasium_subpackage(name: str) -> str | None:
    """Return where one of Gymnasium's own environments lives, such as `classic_control`, or None for any other."""
    entry_point = gym.registry[name].entry_point if name in gym.registry else None
    if isinstance(entry_point, str) and entry_point.startswith("gymnasium.envs."):
        return entry_point.partition(":")[0].split(".")[2]
    return None


def is_light(name: str) -> bool:
    """Say whether an id is one of Gymnasium's 2-D environments, which are cheap to make and do not hang or crash."""
    return gymnasium_subpackage(name) in ("classic_control", "toy_text", "box2d")


def missing_extra(name: str) -> str | None:
    """Return advice on installing the Gymnasium extra that an environment needs, or None if none is missing."""
    family = family_of(name)
    if not (family and gymnasium_subpackage(name)) or importlib.util.find_spec(family.module):
        return None
    return f"{name} needs {family.module}. {install_advice(*family.packages)}"
