"""Decide which settings may change during a run, and which may change when it is resumed."""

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
    "record.enabled",
    "watch.stall_after",
    "teach.enabled",
)

_SCRIPT_CONTROLLED_KEYS = ("steps",)
_MODEL_HYPERPARAMS = (
    "policy",
    "policy_kwargs",
    "use_sde",
    "use_rms_prop",
    "normalize",
    "replay_buffer_class",
    "frame_stack",
)
MODEL_KEYS = ("algo", "script", "repair.rescale_actions", *(HYPERPARAM + key for key in _MODEL_HYPERPARAMS))
"""The settings that can never change, because the saved weights and statistics depend on them."""


def live_settings(config: RunConfig) -> dict[str, Setting]:
    """Return the settings that can change while this run trains."""
    known = settings_of(config.algorithm)
    keys = (key for key in LIVE_KEYS if key in known and not (config.script and key in _SCRIPT_CONTROLLED_KEYS))
    return {key: known[key] for key in keys}


def changed_live(config: RunConfig, settings: Settings) -> RunConfig:
    """Apply `settings` to a running run's config, and raise `BadSetting` for one that cannot change live."""
    changed = changed_on_resume(config, settings)
    for key in changed.differences(config).keys() - live_settings(config).keys():
        allowed = ", ".join(each.removeprefix(HYPERPARAM) for each in live_settings(config))
        why = (
            "is for the script to decide"
            if config.script
            else "cannot change while the run trains, only on resuming it"
        )
        raise BadSetting(key, f"{why}. These can change: {allowed}")
    return changed


def changed_on_resume(config: RunConfig, settings: Settings) -> RunConfig:
    """Apply `settings` to a resumed run's config, and raise `BadSetting` for one that cannot change."""
    if "algo" in settings and settings["algo"] != config.algo:
        raise BadSetting("algo", "cannot change: the saved model depends on it. Start a new run")
    changed = config.changed(settings)
    differences = changed.differences(config)
    for key in differences.keys() & set(_SCRIPT_CONTROLLED_KEYS) if config.script else ():
        raise BadSetting(key, "is for the script to decide")
    for key in differences.keys() & set(MODEL_KEYS):
        raise BadSetting(key, "cannot change: the saved model depends on it. Start a new run")
    if isinstance(differences.get(HYPERPARAM + "ent_coef"), str):
        raise BadSetting(HYPERPARAM + "ent_coef", "can change to a number only: one that is learned cannot start again")
    if HYPERPARAM + "noise_std" in differences and not changed.hyperparams["noise_type"]:
        raise BadSetting(HYPERPARAM + "noise_std", "has no effect without a noise_type")
    return changed


def describe_changes(before: RunConfig, after: RunConfig, keys_given: Collection[str]) -> str:
    """List the changed settings in words, or return an empty string if there are none.

    A `lin_` schedule in `keys_given` is listed even if its value is the same, because giving it again restarts it.
    """
    old = before.to_settings()
    differences = after.differences(before)
    changes = [f"{key} {to_text(old.get(key))} to {to_text(new)}" for key, new in differences.items()]
    restarted = (key for key in keys_given if key not in differences and str(old.get(key)).startswith(LINEAR_PREFIX))
    return ", ".join(
        each.removeprefix(HYPERPARAM) for each in (*changes, *(f"{key} {old[key]} again" for key in restarted))
    )


def why_no_evaluation(config: RunConfig) -> str | None:
    """Return the reason why the run cannot be evaluated, or None if it can.

    Reins cannot copy a script's environment. It needs `eval.env`, a registered Gymnasium id, or a single-instance
    simulator, whose one environment the evaluation shares.
    """
    is_known = config.env in gym.registry or (config.script_env or {}).get("entry_point")
    if not config.script or config.eval.env or config.simulator.single_instance or is_known:
        return None
    return f"Reins cannot make another {config.env} to evaluate on. Name one in eval.env, such as env.py:{config.env}"


def evaluation_caveat(config: RunConfig) -> str | None:
    """Return a sentence on what an evaluation's environment lacks of the one that a script trains on, if anything."""
    left_out = (config.script_env or {}).get("left_out")
    if not left_out or config.eval.env or config.simulator.single_instance:
        return None
    lacks = f"Evaluations use {config.env} without the script's {', '.join(left_out)}"
    return f"{lacks}. To score with them, name a function that makes the whole environment in eval.env"
