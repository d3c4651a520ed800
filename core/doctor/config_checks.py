"""Find the problems that show in a run's settings and the environment's spaces, before any step is taken."""

import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from ..config.code_references import is_id, short_name
from ..config.families import suggestion_for
from ..config.run_config import ENV_KWARGS, RunConfig, parse_config
from ..config.step_budget import Budget, describe_budget
from ..envs.description import EnvDescription
from ..findings import catalogue
from ..findings.finding import Code, Finding, Severity
from ..util.formatting import format_size

_SHARE_OF_MEMORY = 0.5
_FEWEST_UNCLIPPED = 0.25
_WIDEST_IN_DEVIATIONS = 20


@dataclass(frozen=True)
class Memory:
    """A memory reading gives the machine's available and total memory, in bytes."""

    available: int
    limit: int
    """RAM and swap together. The system refuses to allocate any single array that is larger."""


def check_config(config: RunConfig, env: EnvDescription | None, memory: Memory | None) -> list[Finding]:
    """Run every check of the settings, skipping those that need `env` or `memory` if that is None."""
    findings = [*_check_budget(config), *_suggest_usual_settings(config), exploration_finding(config)]
    if env:
        findings += [*repair_findings(env), *_check_action_range(config, env)]
    if env and env.skips_frames_twice:
        can_be_set = is_id(config.env) and not config.script
        fix = {f"{ENV_KWARGS}.frameskip": 1} if can_be_set else {}
        findings.append(catalogue.frames_skipped_twice(short_name(config.env), fix))
    if env and memory:
        findings += _check_memory(config, env, memory)
    return [finding for finding in findings if not finding.cleared]


def repair_findings(env: EnvDescription) -> Iterator[Finding]:
    """Yield a finding for each change that Reins makes to the environment so that SB3 can train on it."""
    if env.old_habits:
        yield catalogue.old_api(env.old_habits)
    if env.adaptations:
        yield catalogue.adapted_space(env.adaptations)
    if env.reuses_buffer:
        yield catalogue.reused_buffer()


def _check_budget(config: RunConfig) -> Iterator[Finding]:
    budget = Budget.of(config)
    if budget.planned != budget.asked and not config.script:
        yield catalogue.budget_rounded(describe_budget(config), budget.rollout)
    starts = config.hyperparams.get("learning_starts", -1)
    if isinstance(starts, int) and budget.planned <= starts:
        yield catalogue.no_updates(budget.planned, starts, is_script=bool(config.script))


def _suggest_usual_settings(config: RunConfig) -> Iterator[Finding]:
    """Suggest the family's settings if the main one is not set. The budget and what the user has set stay."""
    suggestion = None if config.script else suggestion_for(config.env, config.algo)
    if not suggestion:
        return
    chosen = config.differences(parse_config({"env": config.env, "algo": config.algo}))
    if suggestion.main_key in chosen:
        return
    fix = {key: value for key, value in suggestion.settings.items() if key not in (*chosen, "steps")}
    fix.pop(ENV_KWARGS, None)  # one by one, so that the user's other arguments stay
    fix |= {f"{ENV_KWARGS}.{name}": value for name, value in suggestion.settings.get(ENV_KWARGS, {}).items()}
    yield catalogue.usual_settings(config.env, suggestion.source, suggestion.reason, fix)


def exploration_finding(config: RunConfig) -> Finding:
    """Report missing action noise, or else clear that finding, since noise can be added during a run."""
    values = config.hyperparams
    if config.algorithm.needs_action_noise and not (values["noise_type"] and values["noise_std"]):
        return catalogue.no_exploration(config.algorithm.title)
    return catalogue.cleared(Code.NO_EXPLORATION)


def _check_action_range(config: RunConfig, env: EnvDescription) -> Iterator[Finding]:
    """Report the first action component whose bounds are equal, or do not suit a fresh on-policy Gaussian policy.

    Off-policy algorithms scale their actions to the bounds. On-policy ones sample around 0, and SB3's
    `OnPolicyAlgorithm.collect_rollouts` clips the result.
    """
    if flat := [(index, low) for index, (low, high) in enumerate(env.action_bounds) if low == high]:
        yield catalogue.flat_action(*flat[0])
        return
    policy_kwargs = config.hyperparams["policy_kwargs"]
    policy_kwargs = policy_kwargs if isinstance(policy_kwargs, dict) else {}
    if not config.algorithm.on_policy or policy_kwargs.get("squash_output"):
        return
    deviation = math.exp(max(min(policy_kwargs.get("log_std_init", 0), 20), 0))
    cdf = statistics.NormalDist(0, deviation).cdf
    for index, (low, high) in enumerate(env.action_bounds):
        unclipped = cdf(high) - cdf(low)
        if unclipped < _FEWEST_UNCLIPPED:
            bound = "a bound" if low < 0 < high else f"{min(low, high, key=abs):g}"
            effect = f"{1 - unclipped:.0%} of a fresh policy's actions are clipped to {bound}"
        elif high - low > _WIDEST_IN_DEVIATIONS * deviation:
            effect = "a fresh policy tries only a sliver of that"
        else:
            continue
        yield catalogue.action_range(index, low, high, config.algorithm.title, effect)
        return


def buffer_bytes(config: RunConfig, env: EnvDescription) -> int:
    """Estimate the bytes of observations in the rollout or replay buffer, at its fullest during the run."""
    rows, per_step = _buffer_layout(config, env)
    return (rows if config.algorithm.on_policy else min(rows, config.steps)) * per_step


def _buffer_layout(config: RunConfig, env: EnvDescription) -> tuple[int, int]:
    """Return the number of steps that the buffer holds, and the bytes of each.

    Observations count twice: `ReplayBuffer` also stores each next observation, unless `optimize_memory_usage` is set,
    and `RolloutBuffer.get` copies the rollout for an update.
    """
    values = config.hyperparams
    per_step = sum(env.observation_bytes) * (values["frame_stack"] or 1)
    rows = values["n_steps"] * config.n_envs if config.algorithm.on_policy else values["buffer_size"]
    return rows, per_step * (1 if values.get("optimize_memory_usage") else 2)


def _check_memory(config: RunConfig, env: EnvDescription, memory: Memory) -> Iterator[Finding]:
    values = config.hyperparams
    on_policy = config.algorithm.on_policy
    rows, per_step = _buffer_layout(config, env)
    needed = buffer_bytes(config, env)
    is_refused = rows * max(env.observation_bytes) * (values["frame_stack"] or 1) > memory.limit
    if not is_refused and needed <= memory.available:
        return
    fitting = max(int(memory.available * _SHARE_OF_MEMORY) // per_step // (config.n_envs if on_policy else 1), 2)
    fitting -= fitting % 10 ** (len(str(fitting)) - 1)
    key, what = ("n_steps", "rollout buffer") if on_policy else ("buffer_size", "replay buffer")
    severity, needed = (Severity.ERROR, rows * per_step) if is_refused else (Severity.WARNING, needed)
    evidence = f"{rows:,} steps of {format_size(per_step)} each"
    yield catalogue.memory(severity, what, needed, memory.available, key, fitting, evidence)
