"""List the supported algorithms, with the library, action spaces and hyperparameters of each."""

import importlib.util
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..errors import install_advice
from . import hyperparams as groups
from .code_references import is_reference, reference
from .parsers import Setting, choice
from .policy_kwargs import PolicyKwargs

RUN_HYPERPARAMS = frozenset(
    {"n_envs", "normalize", "policy", "env_kwargs", "noise_type", "noise_std", *(each.key for each in groups.WRAPPING)}
)
"""RL Zoo's keys that set up the run, and that SB3's constructors do not take as they are."""

_SB3 = "stable_baselines3"
_CONTRIB = "sb3_contrib"
_POLICIES = ("MlpPolicy", "CnnPolicy", "MultiInputPolicy")
_LSTM_POLICIES = ("MlpLstmPolicy", "CnnLstmPolicy", "MultiInputLstmPolicy")
_DISCRETE_ACTIONS = ("Discrete", "MultiDiscrete", "MultiBinary")
_ANY_ACTIONS = (*_DISCRETE_ACTIONS, "Box")


@dataclass(frozen=True)
class Algorithm:
    """An `Algorithm` describes one class of SB3 or sb3-contrib without importing it."""

    name: str
    title: str
    """The name of its class."""
    library: str
    summary: str
    action_spaces: tuple[str, ...]
    hyperparams: dict[str, Setting]
    uses_masks: bool = False
    """Whether it calls the environment's `action_masks()` before each action."""
    needs_action_noise: bool = False
    """Whether its policy is deterministic, so that it explores only by added noise."""
    short_rollouts: bool = False
    """Whether it updates every few steps although it is on-policy, as A2C does."""
    loss_is_td_error: bool = False
    """Whether its `train/loss` is a temporal-difference error, in the units of a return."""
    normalizes_input: bool = False
    """Whether its networks begin with batch normalisation, so that the observations' scale does not matter."""
    policy_module: str = ""
    """Text that identifies a `model.zip` as this algorithm's, if the module name of its policy class contains it."""
    saved_attributes: Mapping[str, Any] = field(default_factory=dict)
    """Attributes that identify a `model.zip` when no `policy_module` matches. `...` stands for any value."""

    @property
    def on_policy(self) -> bool:
        return "buffer_size" not in self.hyperparams

    @property
    def updates_often(self) -> bool:
        return self.short_rollouts or not self.on_policy

    @property
    def policies(self) -> dict[str, str]:
        """Return the name of the policy for each kind of observation that the algorithm supports."""
        return dict(zip(("vector", "image", "dict"), self.hyperparams["policy"].choices[1:], strict=False))

    @property
    def missing_library(self) -> str | None:
        """Return a message with install advice if the algorithm's library is missing, or else None."""
        if importlib.util.find_spec(self.library):
            return None
        return f"{self.title} needs sb3-contrib. {install_advice('sb3-contrib')}"


def _hyperparams(
    own: Iterable[Setting],
    networks: str,
    network_keys: str = "",
    policies: tuple[str, ...] = _POLICIES,
    without: str = "",
    **defaults: Any,
) -> dict[str, Setting]:
    """Build an algorithm's hyperparameters from its `own` and the common ones, with `defaults` overriding theirs.

    `networks` and `network_keys` go to `PolicyKwargs`, and `without` names the hyperparameters to leave out. All three
    are space-separated names.
    """
    options = ("auto", *policies)
    # RL Zoo's default entry for RecurrentPPO names a non-recurrent policy, so accept it for the LSTM one.
    equivalents = dict(zip(_POLICIES, policies, strict=False))
    policy = Setting(
        "policy",
        "auto",
        lambda value: reference(value) if is_reference(value) else choice(*options)(equivalents.get(str(value), value)),
        "The kind of network, or your own as file.py:Name. auto fits the observations.",
        options,
    )
    kwargs_help = "The network, as in dict(net_arch=[256, 256], features_extractor_class='nets.py:Name')."
    policy_kwargs = Setting("policy_kwargs", None, PolicyKwargs(networks.split(), *network_keys.split()), kwargs_help)
    settings = (
        each
        for each in (*groups.COMMON, *own, policy, policy_kwargs, *groups.WRAPPING)
        if each.key not in without.split()
    )
    return {each.key: replace(each, default=defaults.get(each.key, each.default)) for each in settings}


_PPO = (groups.ON_POLICY[0], *groups.PPO, *groups.ON_POLICY[1:])
_DQN = (*groups.OFF_POLICY, *groups.DQN)
_DDPG = (*groups.OFF_POLICY, *groups.ACTION_NOISE)
_SAC = (*groups.OFF_POLICY, *groups.SAC, *groups.ACTION_NOISE)
_DQN_DEFAULTS: dict[str, Any] = {"batch_size": 32, "tau": 1.0, "train_freq": 4}
_ACTOR_CRITIC = "share_features_extractor ortho_init log_std_init full_std use_expln squash_output"
_LSTM = "lstm_hidden_size n_lstm_layers shared_lstm enable_critic_lstm"
_CRITICS = "share_features_extractor n_critics"
_SOFT_ACTOR = f"{_CRITICS} log_std_init use_expln clip_mean"
_BATCH_NORM = "batch_norm batch_norm_momentum batch_norm_eps renorm_warmup_steps"

ALGORITHMS = {
    algorithm.name: algorithm
    for algorithm in (
        Algorithm(
            "ppo",
            "PPO",
            _SB3,
            "A robust first choice for any kind of action.",
            _ANY_ACTIONS,
            _hyperparams(_PPO, "pi vf", _ACTOR_CRITIC),
            saved_attributes={"gae_lambda": ..., "clip_range": ...},
        ),
        Algorithm(
            "a2c",
            "A2C",
            _SB3,
            "Simple and quick per step; less steady than PPO.",
            _ANY_ACTIONS,
            _hyperparams(
                (*groups.ON_POLICY, *groups.A2C),
                "pi vf",
                _ACTOR_CRITIC,
                learning_rate=7e-4,
                n_steps=5,
                gae_lambda=1.0,
                normalize_advantage=False,
            ),
            short_rollouts=True,
            saved_attributes={"gae_lambda": ...},
        ),
        Algorithm(
            "dqn",
            "DQN",
            _SB3,
            "Q-learning from a replay buffer, for discrete actions.",
            ("Discrete",),
            _hyperparams(_DQN, "", learning_rate=1e-4, max_grad_norm=10.0, **_DQN_DEFAULTS),
            loss_is_td_error=True,
            policy_module=".dqn.",
            saved_attributes={"exploration_rate": ...},
        ),
        Algorithm(
            "sac",
            "SAC",
            _SB3,
            "Learns continuous control from few steps.",
            ("Box",),
            _hyperparams(_SAC, "pi qf", _SOFT_ACTOR),
            policy_module=".sac.",
            saved_attributes={"target_entropy": ...},
        ),
        Algorithm(
            "td3",
            "TD3",
            _SB3,
            "A deterministic policy for continuous actions. Give it action noise.",
            ("Box",),
            _hyperparams((*_DDPG, *groups.TD3), "pi qf", _CRITICS, learning_rate=1e-3),
            needs_action_noise=True,
            saved_attributes={"policy_delay": ...},
        ),
        Algorithm(
            "ddpg",
            "DDPG",
            _SB3,
            "TD3's simpler forerunner. Give it action noise.",
            ("Box",),
            _hyperparams(_DDPG, "pi qf", _CRITICS, learning_rate=1e-3),
            needs_action_noise=True,
            saved_attributes={"policy_delay": 1, "target_noise_clip": 0},
        ),
        Algorithm(
            "tqc",
            "TQC",
            _CONTRIB,
            "SAC with critics that learn a distribution of returns.",
            ("Box",),
            _hyperparams((*_SAC, *groups.TQC), "pi qf", f"{_SOFT_ACTOR} n_quantiles"),
            policy_module=".tqc.",
        ),
        Algorithm(
            "qrdqn",
            "QRDQN",
            _CONTRIB,
            "DQN that learns a distribution of returns.",
            ("Discrete",),
            _hyperparams(
                (*_DQN, *groups.QRDQN),
                "",
                "n_quantiles",
                learning_rate=5e-5,
                exploration_fraction=0.005,
                exploration_final_eps=0.01,
                **_DQN_DEFAULTS,
            ),
            policy_module=".qrdqn.",
        ),
        Algorithm(
            "trpo",
            "TRPO",
            _CONTRIB,
            "PPO's forerunner, with a hard limit on each update.",
            _ANY_ACTIONS,
            _hyperparams(
                (*groups.ON_POLICY, *groups.TRPO),
                "pi vf",
                _ACTOR_CRITIC,
                without="ent_coef vf_coef max_grad_norm",
                learning_rate=1e-3,
            ),
            saved_attributes={"gae_lambda": ..., "cg_max_steps": ...},
        ),
        Algorithm(
            "crossq",
            "CrossQ",
            _CONTRIB,
            "SAC with batch normalisation in place of target networks.",
            ("Box",),
            _hyperparams(
                (*_SAC, groups.TD3[0]),
                "pi qf",
                f"{_SOFT_ACTOR} {_BATCH_NORM}",
                _POLICIES[:1],
                without="tau target_update_interval",
                learning_rate=1e-3,
                policy_delay=3,
            ),
            normalizes_input=True,
            policy_module=".crossq.",
            saved_attributes={"target_entropy": ..., "policy_delay": ...},
        ),
        Algorithm(
            "ppo_lstm",
            "RecurrentPPO",
            _CONTRIB,
            "PPO with a memory, for what one observation cannot tell.",
            _ANY_ACTIONS,
            _hyperparams(_PPO, "pi vf", f"{_ACTOR_CRITIC} {_LSTM}", _LSTM_POLICIES, n_steps=128, batch_size=128),
            policy_module="recurrent",
        ),
        Algorithm(
            "ppo_mask",
            "MaskablePPO",
            _CONTRIB,
            "PPO that takes only the actions that action_masks() allows.",
            _DISCRETE_ACTIONS,
            _hyperparams(_PPO, "pi vf", "share_features_extractor ortho_init", without="use_sde sde_sample_freq"),
            uses_masks=True,
            policy_module="maskable",
        ),
    )
}


def algorithm_name(value: Any) -> str:
    """Parse an algorithm's name into RL Zoo's form, such as `ppo_lstm`.

    The class's name, such as `RecurrentPPO` or `QR-DQN`, is accepted too.
    """
    by_title = {algorithm.title.lower(): name for name, algorithm in ALGORITHMS.items()}
    name: str = by_title.get(str(value).strip().lower().replace("-", "")) or choice(*ALGORITHMS)(value)
    return name
