"""Give each algorithm the search space that a study uses unless the user writes another."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ..analysis.groups import shown_key
from ..config.code_references import has_custom_network
from ..config.run_config import HYPERPARAM, RunConfig
from ..envs.algorithm_fit import fit_config
from ..envs.description import EnvDescription
from ..errors import BadInput
from .space import Choices, Space, read_space

DEFAULT = "default"
"""A line of a search space that stands for the whole default space."""

_COMMON = ("learning_rate=5e-5..5e-3:log", "gamma=0.9,0.95,0.98,0.99,0.995,0.999")
_ON_POLICY = ("gae_lambda=0.8,0.9,0.95,0.98,1", "normalize=false,true", "use_sde=false,true")
_ENTROPY = "ent_coef=0,0.001,0.01,0.05"
_LONG_ROLLOUTS = "n_steps=64,128,256,512,1024,2048"
_PPO = (_LONG_ROLLOUTS, "batch_size=64,128,256", "n_epochs=5,10,20", _ENTROPY, *_ON_POLICY)
_OFF_POLICY = ("batch_size=32,64,128,256", "n_steps=1,3,5", "policy_kwargs.net_arch=[64,64],[256,256]")
_DQN = (
    "target_update_interval=10..10000:log",
    "train_freq=4,8,16",
    "exploration_fraction=0.05..0.5",
    "exploration_final_eps=0.01..0.2:log",
    *_OFF_POLICY,
)
_SOFT_UPDATES = "tau=0.001..0.05:log"
_SAC = (_SOFT_UPDATES, "use_sde=false,true", *_OFF_POLICY)
_DDPG = (_SOFT_UPDATES, "noise_type=normal,ornstein-uhlenbeck", "noise_std=0.05..0.8:log", *_OFF_POLICY)
_LINES = {
    "ppo": _PPO,
    "ppo_lstm": _PPO,
    "ppo_mask": _PPO,
    "a2c": ("n_steps=5,8,16,32,64", "normalize_advantage=false,true", _ENTROPY, *_ON_POLICY),
    "trpo": (_LONG_ROLLOUTS, "target_kl=0.002..0.1:log", "n_critic_updates=5,10,20", *_ON_POLICY),
    "dqn": _DQN,
    "qrdqn": _DQN,
    "sac": _SAC,
    "tqc": _SAC,
    "crossq": _SAC,
    "td3": _DDPG,
    "ddpg": _DDPG,
}
_FEWEST_ROLLOUTS = 10


def default_space(start: RunConfig, env: EnvDescription | None) -> Space:
    """Return the algorithm's search space, without what does not fit the other settings or the environment.

    `env` is None if it has not been described, as with a simulator.
    """
    left_out = set() if env else {"use_sde"}
    if (env and env.has_images) or has_custom_network(start.hyperparams):
        left_out |= {"normalize", "policy_kwargs.net_arch"}
    if isinstance(start.hyperparams["normalize"], dict):
        left_out.add("normalize")
    if start.hyperparams.get("gradient_steps", 1) != 1:  # the user has matched the two
        left_out.add("train_freq")
    space = []
    for line in (*_COMMON, *_LINES[start.algo]):
        with suppress(BadInput):
            (dimension,) = read_space([line], start)
            if env:
                for value in dimension.examples:
                    fit_config(start.changed({dimension.key: value}), env)
            if isinstance(dimension, Choices) and dimension.key == HYPERPARAM + "n_steps" and start.algorithm.on_policy:
                longest = start.steps / start.n_envs / _FEWEST_ROLLOUTS
                dimension = replace(dimension, values=tuple(e for e in dimension.values if int(e or 0) <= longest))
            if dimension.size > 1 and shown_key(dimension.key) not in left_out:
                space.append(dimension)
    return tuple(space)


def space_from(lines: Sequence[str], start: RunConfig, env: EnvDescription | None) -> Space:
    """Return the space that the user's lines describe. No line, or the line `default`, brings in the default one."""
    own = [each for each in lines if each.strip().lower() != DEFAULT]
    default = default_space(start, env) if len(own) < len(lines) or not lines else ()
    return tuple({each.key: each for each in (*default, *read_space(own, start))}.values())
