"""The algorithms and their hyperparameters, described without importing torch.

A test holds every default here to SB3's own.
"""

from dataclasses import dataclass, replace
from typing import Any

from .literals import read_literal
from .policy_kwargs import policy_kwargs
from .values import LINEAR_PREFIX, Setting, choice, count, flag, mapping, number, or_auto, or_none, prefixed

_POLICIES = ("auto", "MlpPolicy", "CnnPolicy", "MultiInputPolicy")
_NOISES = ("normal", "ornstein-uhlenbeck")
_NORMALIZE_KEYS = {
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
        return {key: _NORMALIZE_KEYS[key](item) for key, item in mapping(_NORMALIZE_KEYS)(value).items()}
    return flag(value)


def _train_freq(value: Any) -> int | list[Any]:
    if isinstance(value, str) and value.lstrip().startswith(("[", "(")):
        value = read_literal(value)
    if not isinstance(value, list):
        return int(count()(value))
    if len(value) != 2:
        raise ValueError("expected a number of steps, or a pair such as [1, episode]")
    return [count()(value[0]), choice("step", "episode")(value[1])]


def _flag(key: str, default: bool, help: str) -> Setting:
    return Setting(key, default, flag, help, ("true", "false"))


_COMMON = (
    Setting("n_envs", 1, count(1, 4096), "Copies of the environment that collect steps side by side."),
    Setting(
        "normalize",
        False,
        _normalize,
        "Scale observations and rewards by running statistics (VecNormalize). Also takes its arguments, "
        "as in dict(norm_reward=False).",
        ("true", "false"),
    ),
    Setting("policy", "auto", choice(*_POLICIES), "The kind of network. auto fits it to the observations.", _POLICIES),
    Setting("learning_rate", 3e-4, _schedule, "The optimiser's step size. lin_1e-3 falls from 0.001 to 0."),
    Setting("gamma", 0.99, _fraction, "The discount: how much later rewards count. Near 1 looks far ahead."),
    Setting("env_kwargs", None, or_none(mapping()), "Arguments for the environment, as in dict(is_slippery=False)."),
)
_STATS_WINDOW = Setting("stats_window_size", 100, count(), "Episodes averaged in rollout/ep_rew_mean and its like.")
_SDE = (
    _flag("use_sde", False, "Explore with state-dependent noise (gSDE). For continuous actions only."),
    Setting("sde_sample_freq", -1, count(-1), "Steps between new gSDE noise. -1 draws it once per rollout."),
)
_MAX_GRAD_NORM = Setting("max_grad_norm", 0.5, number(positive=True), "Gradients longer than this are scaled down.")
_ON_POLICY = (
    Setting("n_steps", 2048, count(), "Steps that each environment collects before an update."),
    Setting("gae_lambda", 0.95, _fraction, "Trades bias (low) against variance (high) in the advantage estimate."),
    Setting("ent_coef", 0.0, number(), "Weight of the entropy bonus. Higher keeps the agent exploring."),
    Setting("vf_coef", 0.5, number(0), "Weight of the value loss."),
    _MAX_GRAD_NORM,
    _flag("normalize_advantage", True, "Standardise the advantages of each batch."),
    *_SDE,
    _STATS_WINDOW,
)
_PPO = (
    Setting("batch_size", 64, count(), "Steps per gradient step. Best a divisor of n_steps × n_envs."),
    Setting("n_epochs", 10, count(), "Passes over each rollout."),
    Setting("clip_range", 0.2, _schedule, "How far one update may move the policy. Takes lin_0.2 too."),
    Setting("clip_range_vf", None, or_none(_schedule), "Clips the value function too. Depends on the reward scale."),
    Setting("target_kl", None, or_none(number(positive=True)), "Ends an update early once the policy moves this far."),
)
_A2C = (
    _flag("use_rms_prop", True, "Optimise with RMSprop, not Adam."),
    Setting("rms_prop_eps", 1e-5, number(positive=True), "Keeps RMSprop's division stable."),
)
_OFF_POLICY = (
    Setting("buffer_size", 1_000_000, count(), "Steps that the replay buffer holds."),
    Setting("learning_starts", 100, count(0), "Random steps collected before the first update."),
    Setting("batch_size", 256, count(), "Steps drawn from the buffer per gradient step."),
    Setting("tau", 0.005, _fraction, "How far the target network moves to the trained one. 1 copies it."),
    Setting("train_freq", 1, _train_freq, "Steps of each environment between updates, or [1, episode]."),
    Setting("gradient_steps", 1, count(-1), "Gradient steps per update. -1 takes one per step collected."),
    Setting("n_steps", 1, count(), "Steps of real reward in each target (n-step returns)."),
    _flag("optimize_memory_usage", False, "Store each observation once. Needs handle_timeout_termination=False."),
    Setting(
        "replay_buffer_kwargs",
        None,
        or_none(mapping(("handle_timeout_termination",))),
        "Arguments for the buffer, as in dict(handle_timeout_termination=False).",
    ),
)
_DQN = (
    Setting("target_update_interval", 10_000, count(), "Steps between updates of the target network."),
    Setting("exploration_fraction", 0.1, number(positive=True), "Share of the budget over which exploration falls."),
    Setting("exploration_initial_eps", 1.0, _fraction, "Chance of a random action at the start."),
    Setting("exploration_final_eps", 0.05, _fraction, "Chance of a random action once exploration has fallen."),
    _MAX_GRAD_NORM,
    _STATS_WINDOW,
)
_ACTION_NOISE = (
    Setting(
        "noise_type",
        None,
        or_none(choice(*_NOISES)),
        "Noise added to actions. TD3 and DDPG barely explore without it.",
        ("none", *_NOISES),
    ),
    Setting("noise_std", 0.1, number(0), "Spread of that noise, on actions scaled to [-1, 1]."),
)
_SAC = (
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
_TD3 = (
    Setting("policy_delay", 2, count(), "Critic updates per actor update."),
    Setting("target_policy_noise", 0.2, number(0), "Noise that smooths the target policy."),
    Setting("target_noise_clip", 0.5, number(0), "Limit of that smoothing noise."),
    _STATS_WINDOW,
)

RUN_HYPERPARAMS = frozenset({"n_envs", "normalize", "policy", "env_kwargs", "noise_type", "noise_std"})
"""RL Zoo's keys that set up the run, and that SB3's constructors do not take as they are."""


@dataclass(frozen=True)
class Algorithm:
    name: str
    summary: str
    on_policy: bool
    action_spaces: tuple[str, ...]
    hyperparams: dict[str, Setting]

    @property
    def title(self) -> str:
        return self.name.upper()


def _network(networks: tuple[str, ...], *special: str) -> Setting:
    help = "The network's shape, as in dict(net_arch=[256, 256], activation_fn=nn.ReLU)."
    return Setting("policy_kwargs", None, policy_kwargs(networks, *special), help)


def _table(*own: Setting, **defaults: Any) -> dict[str, Setting]:
    return {each.key: replace(each, default=defaults.get(each.key, each.default)) for each in (*_COMMON, *own)}


_ANY_ACTIONS = ("Discrete", "MultiDiscrete", "MultiBinary", "Box")
_ACTOR_CRITIC = _network(
    ("pi", "vf"), "share_features_extractor", "ortho_init", "log_std_init", "full_std", "use_expln", "squash_output"
)
_DETERMINISTIC_ACTOR = _network(("pi", "qf"), "share_features_extractor", "n_critics")
_SOFT_ACTOR = _network(("pi", "qf"), "share_features_extractor", "n_critics", "log_std_init", "use_expln", "clip_mean")

ALGORITHMS = {
    algorithm.name: algorithm
    for algorithm in (
        Algorithm(
            "ppo",
            "A robust first choice for any kind of action.",
            on_policy=True,
            action_spaces=_ANY_ACTIONS,
            hyperparams=_table(_ON_POLICY[0], *_PPO, *_ON_POLICY[1:], _ACTOR_CRITIC),
        ),
        Algorithm(
            "a2c",
            "Simple and quick per step; less steady than PPO.",
            on_policy=True,
            action_spaces=_ANY_ACTIONS,
            hyperparams=_table(
                *_ON_POLICY,
                *_A2C,
                _ACTOR_CRITIC,
                learning_rate=7e-4,
                n_steps=5,
                gae_lambda=1.0,
                normalize_advantage=False,
            ),
        ),
        Algorithm(
            "dqn",
            "Q-learning from a replay buffer, for discrete actions.",
            on_policy=False,
            action_spaces=("Discrete",),
            hyperparams=_table(
                *_OFF_POLICY,
                *_DQN,
                _network(()),
                learning_rate=1e-4,
                batch_size=32,
                tau=1.0,
                train_freq=4,
                max_grad_norm=10.0,
            ),
        ),
        Algorithm(
            "sac",
            "Learns continuous control from few steps.",
            on_policy=False,
            action_spaces=("Box",),
            hyperparams=_table(*_OFF_POLICY, *_SAC, *_ACTION_NOISE, _SOFT_ACTOR),
        ),
        Algorithm(
            "td3",
            "A deterministic policy for continuous actions. Give it action noise.",
            on_policy=False,
            action_spaces=("Box",),
            hyperparams=_table(*_OFF_POLICY, *_ACTION_NOISE, *_TD3, _DETERMINISTIC_ACTOR, learning_rate=1e-3),
        ),
        Algorithm(
            "ddpg",
            "TD3's simpler forerunner. Give it action noise.",
            on_policy=False,
            action_spaces=("Box",),
            hyperparams=_table(*_OFF_POLICY, *_ACTION_NOISE, _DETERMINISTIC_ACTOR, learning_rate=1e-3),
        ),
    )
}
