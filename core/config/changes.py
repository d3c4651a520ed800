"""Which settings may change during a run, and which when it is resumed."""

from collections.abc import Collection

import gymnasium as gym

from ..errors import BadSetting
from .parsers import LINEAR_PREFIX, Setting, to_text
from .run_config import HYPERPARAM, RunConfig, Settings, settings_of

_LIVE_HYPERPARAMS = (
    "learning_rate",
    "ent_coef",
    "clip_range",
    "exploration_initial_eps",
    "exploration_final_eps",
    "exploration_fraction",
    "noise_type",
    "noise_std",
)
LIVE_KEYS = (
    "steps",
    *(HYPERPARAM + key for key in _LIVE_HYPERPARAMS),
    "eval.every",
    "checkpoint.every",
    "checkpoint.keep",
    "watch.stall_after",
    "teach.enabled",
)

_SCRIPTS_OWN = ("steps",)
_BUILT_IN = ("policy", "policy_kwargs", "use_sde", "use_rms_prop", "normalize", "replay_buffer_class", "frame_stack")
BUILT_IN_KEYS = ("algo", "script", "repair.rescale_actions", *(HYPERPARAM + key for key in _BUILT_IN))
"""The saved weights and statistics make sense only with these as they are."""


def live_settings(config: RunConfig) -> dict[str, Setting]:
    known = settings_of(config.algorithm)
    keys = (key for key in LIVE_KEYS if key in known and not (config.script and key in _SCRIPTS_OWN))
    return {key: known[key] for key in keys}


def changed_live(config: RunConfig, settings: Settings) -> RunConfig:
    changed = changed_on_resume(config, settings)
    for key in changed.differences(config).keys() - live_settings(config).keys():
        can = ", ".join(each.removeprefix(HYPERPARAM) for each in live_settings(config))
        why = (
            "is for the script to decide"
            if config.script
            else "cannot change while the run trains, only on resuming it"
        )
        raise BadSetting(key, f"{why}. These can change: {can}")
    return changed


def changed_on_resume(config: RunConfig, settings: Settings) -> RunConfig:
    if "algo" in settings and settings["algo"] != config.algo:
        raise BadSetting("algo", "cannot change: the saved model depends on it. Start a new run")
    changed = config.changed(settings)
    differences = changed.differences(config)
    for key in differences.keys() & set(_SCRIPTS_OWN) if config.script else ():
        raise BadSetting(key, "is for the script to decide")
    for key in differences.keys() & set(BUILT_IN_KEYS):
        raise BadSetting(key, "cannot change: the saved model depends on it. Start a new run")
    if isinstance(differences.get(HYPERPARAM + "ent_coef"), str):
        raise BadSetting(HYPERPARAM + "ent_coef", "can change to a number only: one that is learned cannot start again")
    if HYPERPARAM + "noise_std" in differences and not changed.hyperparams["noise_type"]:
        raise BadSetting(HYPERPARAM + "noise_std", "has no effect without a noise_type")
    return changed


def describe_changes(before: RunConfig, after: RunConfig, keys_given: Collection[str]) -> str:
    old = before.to_settings()
    differences = after.differences(before)
    changes = [f"{key} {to_text(old.get(key))} to {to_text(new)}" for key, new in differences.items()]
    again = (key for key in keys_given if key not in differences and str(old.get(key)).startswith(LINEAR_PREFIX))
    return ", ".join(
        each.removeprefix(HYPERPARAM) for each in (*changes, *(f"{key} {old[key]} again" for key in again))
    )


def why_no_evaluation(config: RunConfig) -> str | None:
    """Reins makes no environment for a script unless it is told which."""
    if not config.script or config.eval.env or config.simulator.single_instance or config.env in gym.registry:
        return None
    return f"Reins cannot make another {config.env} to evaluate on. Name one in eval.env, such as env.py:{config.env}"
