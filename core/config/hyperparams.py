"""Define each hyperparameter's default, parser and help text, without importing torch.

A test checks every default here against SB3's own.
"""

from typing import Any

from .code_references import reference_list
from .parsers import (
    LINEAR_PREFIX,
    Setting,
    choice,
    count,
    flag,
    mapping,
    number,
    or_auto,
    or_none,
    prefixed,
    read_literal,
)

SCHEDULES = ("learning_rate", "clip_range", "clip_range_vf")
"""The hyperparameters that SB3 takes as a schedule: a function of `progress_remaining`."""
HER = "HerReplayBuffer"
HER_KWARGS = ("n_sampled_goal", "goal_selection_strategy", "copy_info_dict")

_NOISES = ("normal", "ornstein-uhlenbeck")
NORMALIZE_KEYS = {
    "norm_obs": flag,
    "norm_reward": flag,
    "clip_obs": number(positive=True),
    "clip_reward": number(positive=True),
    "gamma": number(0, 1),
    "epsilon": number(positive=True),
}
_fraction = number(0, 1)
_schedule = prefixed(LINEAR_PREFIX, number(positive=True))


def _normalize(value: Any) -> bool | dict[str, Any]:
    if isinstance(value, dict) or any(bracket in str(value) for bracket in "{("):
        return {key: NORMALIZE_KEYS[key](item) for key, item in mapping(NORMALIZE_KEYS)(value).items()}
    return flag(value)


def _train_freq(value: Any) -> int | list[Any]:
    if isinstance(value, str) and value.lstrip().startswith(("[", "(")):
        value = read_literal(value)
    if not isinstance(value, list | tuple):
        return int(count()(value))
    if len(value) != 2:
        raise ValueError("expected a number of steps, or a pair such as [1, episode]")
    return [count()(value[0]), choice("step", "episode")(value[1])]


def _flag(key: str, default: bool, help: str) -> Setting:
    return Setting(key, default, flag, help, ("true", "false"))


COMMON = (
    Setting("n_envs", 1, count(1, 4096), "Copies of the environment that collect steps side by side."),
    Setting(
        "normalize",
        False,
        _normalize,
        "Scale observations and rewards by running statistics (VecNormalize). Also takes its arguments, "
        "as in dict(norm_reward=False).",
        ("true", "false"),
    ),
    Setting("learning_rate", 3e-4, _schedule, "The optimiser's step size. lin_1e-3 falls from 0.001 to 0."),
    Setting("gamma", 0.99, _fraction, "The discount: how much later rewards count. Near 1 looks far ahead."),
    Setting("env_kwargs", None, or_none(mapping()), "Arguments for the environment, as in dict(is_slippery=False)."),
)
WRAPPING = (
    Setting(
        "env_wrapper",
        None,
        or_none(reference_list),
        "file.py:Name, or a list such as [{gymnasium.wrappers.TimeLimit: {max_episode_steps: 500}}]. "
        "atari is SB3's Atari preprocessing.",
        ("none", "atari"),
    ),
    Setting("frame_stack", None, or_none(count()), "Shows the agent this many of the latest observations at once."),
    Setting("vec_env_wrapper", None, or_none(reference_list), "Wrappers around all environments together."),
    Setting("monitor_kwargs", None, or_none(mapping()), "Arguments for SB3's Monitor."),
    Setting("callback", None, or_none(reference_list), "Your own SB3 callbacks, written as the wrappers are."),
)
_STATS_WINDOW = Setting("stats_window_size", 100, count(), "Episodes averaged in rollout/ep_rew_mean and its like.")
_SDE = (
    _flag("use_sde", False, "Explore with state-dependent noise (gSDE). For continuous actions only."),
    Setting("sde_sample_freq", -1, count(-1), "Steps between new gSDE noise. -1 draws it once per rollout."),
)
_MAX_GRAD_NORM = Setting("max_grad_norm", 0.5, number(positive=True), "Gradients longer than this are scaled down.")
ON_POLICY = (
    Setting("n_steps", 2048, count(), "Steps that each environment collects before an update."),
    Setting("gae_lambda", 0.95, _fraction, "Trades bias (low) against variance (high) in the advantage estimate."),
    Setting("ent_coef", 0.0, number(), "Weight of the entropy bonus. Higher keeps the agent exploring."),
    Setting("vf_coef", 0.5, number(0), "Weight of the value loss."),
    _MAX_GRAD_NORM,
    _flag("normalize_advantage", True, "Standardise the advantages of each batch."),
    *_SDE,
    _STATS_WINDOW,
)
PPO = (
    Setting("batch_size", 64, count(), "Steps per gradient step. Best a divisor of n_steps × n_envs."),
    Setting("n_epochs", 10, count(), "Passes over each rollout."),
    Setting("clip_range", 0.2, _schedule, "How far one update may move the policy. Takes lin_0.2 too."),
    Setting("clip_range_vf", None, or_none(_schedule), "Clips the value function too. Depends on the reward scale."),
    Setting("target_kl", None, or_none(number(positive=True)), "Ends an update early once the policy moves this far."),
)
A2C = (
    _flag("use_rms_prop", True, "Optimise with RMSprop, not Adam."),
    Setting("rms_prop_eps", 1e-5, number(positive=True), "Keeps RMSprop's division stable."),
)
OFF_POLICY = (
    Setting("buffer_size", 1_000_000, count(), "Steps that the replay buffer holds."),
    Setting("learning_starts", 100, count(0), "Random steps collected before the first update."),
    Setting("batch_size", 256, count(), "Steps drawn from the buffer per gradient step."),
    Setting("tau", 0.005, _fraction, "How far the target network moves to the trained one. 1 copies it."),
    Setting("train_freq", 1, _train_freq, "Steps of each environment between updates, or [1, episode]."),
    Setting("gradient_steps", 1, count(-1), "Gradient steps per update. -1 takes one per step collected."),
    Setting("n_steps", 1, count(), "Steps of real reward in each target (n-step returns)."),
    _flag("optimize_memory_usage", False, "Store each observation once. Needs handle_timeout_termination=False."),
    Setting(
        "replay_buffer_class",
        None,
        or_none(choice(HER)),
        "HerReplayBuffer learns from failed episodes by changing their goal. For goal environments.",
        ("none", HER),
    ),
    Setting(
        "replay_buffer_kwargs",
        None,
        or_none(mapping(("handle_timeout_termination", *HER_KWARGS))),
        "Arguments for the buffer, as in dict(n_sampled_goal=4) for HER.",
    ),
)
DQN = (
    Setting("target_update_interval", 10_000, count(), "Steps between updates of the target network."),
    Setting("exploration_fraction", 0.1, number(positive=True), "Share of the budget over which exploration falls."),
    Setting("exploration_initial_eps", 1.0, _fraction, "Chance of a random action at the start."),
    Setting("exploration_final_eps", 0.05, _fraction, "Chance of a random action once exploration has fallen."),
    _MAX_GRAD_NORM,
    _STATS_WINDOW,
)
ACTION_NOISE = (
    Setting(
        "noise_type",
        None,
        or_none(choice(*_NOISES)),
        "Noise added to actions. TD3 and DDPG barely explore without it.",
        ("none", *_NOISES),
    ),
    Setting("noise_std", 0.1, number(0), "Spread of that noise, on actions scaled to [-1, 1]."),
)
SAC = (
    Setting(
        "ent_coef",
        "auto",
        or_auto(prefixed("auto_", number(0))),
        "Weight of the entropy bonus. auto learns it; auto_0.1 learns it starting from 0.1.",
    ),
    Setting("target_entropy", "auto", or_auto(number()), "The entropy that a learned ent_coef aims for."),
    Setting("target_update_interval", 1, count(), "Gradient steps between updates of the target network."),
    *_SDE,
    _flag("use_sde_at_warmup", False, "Use gSDE, not uniform actions, before learning starts."),
    _STATS_WINDOW,
)
TD3 = (
    Setting("policy_delay", 2, count(), "Critic updates per actor update."),
    Setting("target_policy_noise", 0.2, number(0), "Noise that smooths the target policy."),
    Setting("target_noise_clip", 0.5, number(0), "Limit of that smoothing noise."),
    _STATS_WINDOW,
)

TQC = (Setting("top_quantiles_to_drop_per_net", 2, count(0), "Highest quantiles left out, against overestimation."),)
TRPO = (
    Setting("batch_size", 128, count(), "Steps per gradient step of the critic."),
    Setting("target_kl", 0.01, number(positive=True), "How far one update may move the policy."),
    Setting("n_critic_updates", 10, count(), "Passes of the critic over each rollout."),
    Setting("cg_max_steps", 15, count(), "Steps of the conjugate gradient search."),
    Setting("cg_damping", 0.1, number(0), "Keeps that search stable."),
    Setting("line_search_shrinking_factor", 0.8, _fraction, "Shortens a step that went too far by this factor."),
    Setting("line_search_max_iter", 10, count(), "How often a step may be shortened."),
    Setting("sub_sampling_factor", 1, count(), "Uses one step in this many for the policy's update."),
)
QRDQN = (Setting("max_grad_norm", None, or_none(number(positive=True)), _MAX_GRAD_NORM.help),)
