"""Change the settings of a model that is training, so that they take effect at once and are saved with it."""

from collections.abc import Collection
from typing import Any

import torch
from stable_baselines3.common.noise import VectorizedActionNoise

from ..config.changeable_settings import changed_live, describe_changes, why_no_evaluation
from ..config.hyperparams import SCHEDULES
from ..config.parsers import LINEAR_PREFIX
from ..config.run_config import HYPERPARAM, SCRIPTED, RunConfig, Settings
from ..doctor.config_checks import exploration_finding
from ..errors import CommandFailed
from ..findings import catalogue
from ..findings.finding import Code, Finding
from ..protocol.link import Link
from ..runs import plot_marks
from .builder import action_noise
from .sb3_compat import float_schedule, linear_schedule
from .shared_state import TrainingState

_EXPLORATION = ("exploration_initial_eps", "exploration_final_eps", "exploration_fraction")


def change_settings(state: TrainingState, link: Link, settings: Settings) -> None:
    """Check and apply a change that the user asks for during the run, and mark it on the charts."""
    before = state.config
    after = changed_live(before, settings)
    if after.eval.every and not before.eval.every:
        require_evaluation(before)
    adopt_settings(state, link, settings, settings)
    if changes := describe_changes(before, after, settings):
        link.mark(plot_marks.CHANGE, changes)
        link.notify(f"Changed at step {state.steps:,}: {changes}")


def adopt_settings(state: TrainingState, link: Link, settings: Settings, keys_given: Collection[str]) -> None:
    """Apply new values of the live settings, and emit the new configuration and the findings that follow from it.

    A schedule whose key is in `keys_given` restarts from its given value, even if that value has not changed.
    """
    state.config = _apply(state.model, state.config, state.config.changed(settings), keys_given, state.offset)
    state.publish_steps(link.progress)
    link.emit(state.config)
    link.emit(_zero_schedule_finding(state))
    link.emit(exploration_finding(state.config))


def require_evaluation(config: RunConfig) -> None:
    """Raise `CommandFailed` if this run has no environment to evaluate on."""
    if problem := why_no_evaluation(config):
        raise CommandFailed(problem)


def _apply(model: Any, before: RunConfig, after: RunConfig, keys_given: Collection[str], offset: int) -> RunConfig:
    """Apply to the model what differs between two configurations.

    Return `after`, with any setting that had to change along with it. `offset` is the run's step count minus the
    model's.
    """
    changed = {key.removeprefix(HYPERPARAM) for key in after.differences(before)}
    changed |= {key for key in SCHEDULES if HYPERPARAM + key in keys_given}
    if "steps" in changed and "exploration_fraction" in after.hyperparams.keys() - changed:
        # Epsilon must still reach its final value at the same step.
        fraction = before.hyperparams["exploration_fraction"] * before.steps / after.steps
        after = after.changed({HYPERPARAM + "exploration_fraction": fraction})
    values = after.hyperparams
    step = model.num_timesteps
    budget = after.steps - offset
    for key in set(SCHEDULES).intersection(values):
        is_linear = str(values[key]).startswith(LINEAR_PREFIX)
        if key in changed:
            first = float(values[key].removeprefix(LINEAR_PREFIX)) if is_linear else None
            set_schedule(model, key, values[key] if first is None else _linear_to_zero(first, step, budget))
        elif "steps" in changed and is_linear:
            set_schedule(
                model, key, _linear_to_zero(getattr(model, key)(1 - step / (before.steps - offset)), step, budget)
            )
    if "exploration_fraction" in values and changed.intersection((*_EXPLORATION, "steps")):
        for key in _EXPLORATION:
            setattr(model, key, values[key])
        model.exploration_schedule = linear_schedule(*(values[key] for key in _EXPLORATION))
        model.exploration_rate = model.exploration_schedule(1 - step / budget)
    if "ent_coef" in changed:
        _set_entropy_weight(model, values["ent_coef"])
    if changed.intersection(("noise_type", "noise_std")):
        noise = action_noise(after, model.env)
        model.action_noise = VectorizedActionNoise(noise, model.n_envs) if noise and model.n_envs > 1 else noise
    if not after.script:
        model._total_timesteps = budget
    return after


def set_schedule(model: Any, key: str, value: Any) -> None:
    if key == "learning_rate":
        # A loaded model rebuilds its schedule from `learning_rate`; a running one reads only `lr_schedule`.
        model.learning_rate = value
        model.lr_schedule = float_schedule(value)
    else:
        setattr(model, key, None if value is None else float_schedule(value))


def _linear_to_zero(value: float, step: int, budget: int) -> Any:
    """Return a linear schedule from `value` at `step` to 0 at `budget`.

    It is SB3's own class, so that a saved model loads without Reins.
    """
    if step >= budget:  # the run ends here, but may later be extended from this value
        return linear_schedule(value, value, 1.0)
    return linear_schedule(value * budget / (budget - step), 0.0, 1.0)


def _set_entropy_weight(model: Any, weight: float) -> None:
    model.ent_coef = weight
    if hasattr(model, "ent_coef_optimizer"):
        # SAC and the like cannot load a model that has a fixed `ent_coef` and the optimiser of a learned one.
        model.ent_coef_tensor = torch.tensor(weight, device=model.device)
        model.ent_coef_optimizer = model.log_ent_coef = None


def _zero_schedule_finding(state: TrainingState) -> Finding:
    """Return a finding if the learning rate or clip range is 0 with steps still to come, or else a cleared one."""
    model = state.model
    step = state.steps
    remaining = 1 - model.num_timesteps / (state.config.steps - state.offset)
    schedules = {"learning_rate": model.lr_schedule, "clip_range": getattr(model, "clip_range", None)}
    at_zero = [key for key, each in schedules.items() if each and not state.is_budget_spent and each(remaining) <= 0]
    fix = {HYPERPARAM + key: value for key in at_zero if (value := state.config.hyperparams[key]) != SCRIPTED}
    return catalogue.learning_rate_zero(step, at_zero, fix) if at_zero else catalogue.cleared(Code.LEARNING_RATE_ZERO)
