"""Watching changes nothing: a run that is meddled with ends as a plain SB3 script does."""

from collections import Counter

import numpy as np
import pytest
import torch
from scripted import run
from stable_baselines3 import A2C, DDPG, DQN, PPO, SAC, TD3
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.noise import NormalActionNoise, OrnsteinUhlenbeckActionNoise
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecNormalize
from toy_envs import GlobalRandomEnv
from use_every_control import meddle

from sb3_reins.core.envs.frames import ImageFrame

STEPS = 320
ON_POLICY = {"n_steps": 32, "batch_size": 16, "n_epochs": 2}
OFF_POLICY = {"learning_starts": 64, "batch_size": 16, "buffer_size": 1000, "policy_kwargs": {"net_arch": [16]}}
NOISE = {"mean": np.zeros(1), "sigma": np.full(1, 0.1)}

# The algorithm, its environment, what both sides are told, and what each is told in its own words.
CASES = {
    "ppo": (
        PPO,
        "CartPole-v1",
        ON_POLICY,
        {"learning_rate": "lin_1e-3"},
        {"learning_rate": LinearSchedule(1e-3, 0, 1)},
    ),
    "ppo-sde": (PPO, "Pendulum-v1", ON_POLICY | {"use_sde": True, "sde_sample_freq": 4}, {}, {}),
    "ppo-box2d": (PPO, "LunarLander-v3", ON_POLICY, {}, {}),
    "ppo-global-random": (PPO, GlobalRandomEnv, ON_POLICY, {}, {}),
    "a2c": (A2C, "CartPole-v1", {}, {}, {}),
    "dqn": (DQN, "CartPole-v1", OFF_POLICY | {"target_update_interval": 50, "train_freq": 2}, {}, {}),
    "sac": (SAC, "Pendulum-v1", OFF_POLICY, {}, {}),
    "sac-sde": (SAC, "Pendulum-v1", OFF_POLICY | {"use_sde": True, "train_freq": 4, "gradient_steps": 2}, {}, {}),
    "td3": (TD3, "Pendulum-v1", OFF_POLICY, {"noise_type": "normal"}, {"action_noise": NormalActionNoise(**NOISE)}),
    "ddpg": (
        DDPG,
        "Pendulum-v1",
        OFF_POLICY,
        {"noise_type": "ornstein-uhlenbeck"},
        {"action_noise": OrnsteinUhlenbeckActionNoise(**NOISE)},
    ),
}


@pytest.mark.parametrize(("n_envs", "normalize"), [(1, False), (4, True)])
@pytest.mark.parametrize("case", CASES)
def test_weights_equal_a_plain_script(case, n_envs, normalize):
    algorithm, env, shared, ours, theirs = CASES[case]
    time_limit = {"max_episode_steps": 30} if isinstance(env, str) else {}
    visits = Counter()
    watched = run(
        meddle(visits),
        env=env if isinstance(env, str) else f"toy_envs:{env.__name__}",
        algo=algorithm.__name__,
        steps=STEPS,
        seed=7,
        eval__every=100,
        eval__episodes=2,
        checkpoint__every=100,
        hyperparams=shared | ours | {"n_envs": n_envs, "normalize": normalize, "env_kwargs": time_limit},
    )
    assert len(visits) == 3
    assert any(isinstance(frame, ImageFrame) for frame in watched.frames)
    assert len(watched.metrics["eval/mean_reward"]) >= 5

    torch.set_num_threads(1)
    plain_env = make_vec_env(env, n_envs, seed=7, env_kwargs=time_limit)
    plain_env = VecNormalize(plain_env) if normalize else plain_env
    arguments = {key: dict(value) if isinstance(value, dict) else value for key, value in (shared | theirs).items()}
    plain = algorithm("MlpPolicy", plain_env, seed=7, device="cpu", **arguments)
    untrained = [weights.clone() for weights in plain.policy.parameters()]
    plain.learn(STEPS)
    assert not all(map(torch.equal, untrained, plain.policy.parameters()))

    saved = algorithm.load(watched.folder.final / "model.zip", device="cpu")
    assert saved.num_timesteps == plain.num_timesteps == watched.status.total_steps
    torch.testing.assert_close(saved.policy.state_dict(), plain.policy.state_dict(), rtol=0, atol=0)
    if normalize:
        statistics = VecNormalize.load(watched.folder.final / "vecnormalize.pkl", plain_env.venv)
        np.testing.assert_array_equal(statistics.obs_rms.mean, plain_env.obs_rms.mean)
        np.testing.assert_array_equal(statistics.ret_rms.var, plain_env.ret_rms.var)
