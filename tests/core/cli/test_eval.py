import json

import numpy as np
import pytest
from scripted import run
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize

from sb3_reins.__main__ import main
from sb3_reins.core.analysis.intervals import student_t


@pytest.fixture
def score(capsys):
    def score(training, *options):
        assert main(["eval", training.folder.name, "--json", *options]) == 0
        return json.loads(capsys.readouterr().out)

    return score


def test_a_test_scores_as_plain_sb3_does_on_fresh_seeds(score):
    training = run(env="CartPole-v1", steps=256, n_steps=64, normalize=True, eval__every=128, seed=1_000_003)
    result = score(training, "--checkpoint", "final", "--episodes", "10")
    assert (result["step"], result["episodes"], result["seed"]) == (256, 10, 2_000_000)
    env = VecNormalize.load(training.folder.final / "vecnormalize.pkl", make_vec_env("CartPole-v1", 10, seed=2_000_000))
    env.training = False
    rewards, _ = evaluate_policy(PPO.load(training.folder.final / "model.zip"), env, 10, return_episode_rewards=True)
    assert (result["mean_reward"], result["std_reward"]) == pytest.approx((np.mean(rewards), np.std(rewards)))
    half = 2.262 * np.std(rewards, ddof=1) / np.sqrt(10)
    assert result["ci95"] == pytest.approx([np.mean(rewards) - half, np.mean(rewards) + half], rel=1e-3)

    assert score(training, "--seed", "10000", "--episodes", "10")["mean_reward"] == training.status.best_eval
    assert score(training, "--stochastic") == score(training, "--stochastic") != score(training)
    assert score(training, "--episodes", "1")["ci95"] is None


@pytest.mark.parametrize(
    "settings",
    [
        {"env": "toy_envs:Faulty", "algo": "dqn", "env_kwargs": {"prints": True}},
        {"env": "toy_envs:Masked", "algo": "ppo_mask", "n_steps": 8, "batch_size": 8},
        {
            "env": "toy_envs:Reach",
            "algo": "td3",
            "replay_buffer_class": "HerReplayBuffer",
            "train_freq": [1, "episode"],
        },
        {"env": "CartPole-v1", "algo": "ppo_lstm", "n_steps": 1, "n_envs": 8, "n_epochs": 1},
    ],
    ids=lambda settings: settings["algo"],
)
def test_every_kind_of_model_can_be_tested(settings, score):
    training = run(steps=8, **settings)
    assert (
        score(training, "--episodes", "2")["step"] == score(training, "--episodes=11")["step"] == training.status.steps
    )


@pytest.mark.parametrize(("degrees", "quantile"), [(1, 12.706), (6, 2.447), (19, 2.093), (1000, 1.962)])
def test_students_t(degrees, quantile):
    assert student_t(degrees) == pytest.approx(quantile, abs=2e-3)
