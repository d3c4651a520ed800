"""Scripts with a mistake that SB3 accepts in silence. Usage: python mistakes.py NAME SEED [healthy]

The line that a finding should name ends with `# here`.
"""

import sys

import gymnasium as gym
from stable_baselines3 import A2C, DQN, PPO, SAC
from stable_baselines3.common.callbacks import CallbackList, EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecNormalize


def short_chunks(seed, healthy):
    model = SAC(
        "MlpPolicy", "Pendulum-v1", learning_starts=60, batch_size=16, policy_kwargs={"net_arch": [16]}, seed=seed
    )
    for _ in range(2):
        model.learn(50, reset_num_timesteps=not healthy)  # here


def exploration_again(seed, healthy):
    model = DQN("MlpPolicy", "CartPole-v1", learning_starts=10, policy_kwargs={"net_arch": [16]}, seed=seed).learn(200)
    model.learn(200, reset_num_timesteps=not healthy)  # here


def schedule_again(seed, healthy):
    model = A2C("MlpPolicy", "CartPole-v1", learning_rate=1e-3 if healthy else lambda left: 1e-3 * left, seed=seed)
    for _ in range(2):
        model.learn(50)  # here


def schedule_in_pieces(seed, healthy):
    model = A2C("MlpPolicy", "CartPole-v1", learning_rate=lambda left: 1e-3 * left, seed=seed)
    for _ in range(2 if healthy else 3):
        model.learn(50, reset_num_timesteps=False)  # here


def assigned_exploration(seed, healthy):
    model = DQN(
        "MlpPolicy", "CartPole-v1", learning_starts=10, exploration_final_eps=0.3 if healthy else 0.05, seed=seed
    )
    model.learn(100)
    model.exploration_rate = 0.3  # here
    model.learn(20, reset_num_timesteps=False)


def zero_rate(seed, healthy):
    rate = 1 / 1000 if healthy else 1 // 1000
    A2C("MlpPolicy", "CartPole-v1", learning_rate=rate, seed=seed).learn(50)  # here


def assigned_rate(seed, healthy):
    A2C("MlpPolicy", "CartPole-v1", seed=seed).learn(20).save("model")
    model = A2C.load("model", gym.make("CartPole-v1"), **({"learning_rate": 2e-5} if healthy else {}))
    model.learning_rate = 2e-5  # here
    model.learn(20)


def assigned_gamma(seed, healthy):
    model = A2C("MlpPolicy", "CartPole-v1", gamma=0.9 if healthy else 0.99, seed=seed)
    model.gamma = 0.9  # here
    model.learn(20)


def buffer_left_behind(seed, healthy):
    model = SAC(
        "MlpPolicy", "Pendulum-v1", learning_starts=20, buffer_size=500, policy_kwargs={"net_arch": [16]}, seed=seed
    )
    model.learn(40).save("model")
    model.save_replay_buffer("buffer")
    model = SAC.load("model", gym.make("Pendulum-v1"))
    if healthy:
        model.load_replay_buffer("buffer")
    model.learn(20, reset_num_timesteps=False)  # here


def statistics_not_saved(seed, healthy):
    env = VecNormalize(make_vec_env("CartPole-v1", 2))
    A2C("MlpPolicy", env, seed=seed).learn(100).save("model")  # here
    if healthy:
        env.save("statistics.pkl")


def new_statistics(seed, healthy):
    env = VecNormalize(make_vec_env("CartPole-v1", 2))
    A2C("MlpPolicy", env, seed=seed).learn(100).save("model")
    env.save("statistics.pkl")
    plain = make_vec_env("CartPole-v1", 2)
    model = A2C.load("model", VecNormalize.load("statistics.pkl", plain) if healthy else VecNormalize(plain))
    model.learn(100)  # here


def evaluated_without_statistics(seed, healthy):
    model = A2C("MlpPolicy", VecNormalize(make_vec_env("CartPole-v1", 2)), seed=seed).learn(100)
    evaluate_policy(model, model.get_env() if healthy else make_vec_env("CartPole-v1"), 2)  # here


def shared_env(seed, healthy):
    env = make_vec_env("CartPole-v1")
    callback = EvalCallback(make_vec_env("CartPole-v1") if healthy else env, eval_freq=20, verbose=0)  # here
    A2C("MlpPolicy", env, seed=seed).learn(40, CallbackList([callback]))


class Masked(gym.Wrapper):
    def action_masks(self):
        return [True, True]


def masks_left_behind(seed, healthy):
    from sb3_contrib import MaskablePPO
    from sb3_contrib.common.maskable import evaluation

    model = MaskablePPO("MlpPolicy", Masked(gym.make("CartPole-v1")), n_steps=64, n_epochs=1, seed=seed).learn(64)
    evaluate = evaluation.evaluate_policy if healthy else evaluate_policy
    evaluate(model, model.get_env(), 2)  # here


def limit_outside_monitor(seed, healthy):
    model = PPO("MlpPolicy", "CartPole-v1", n_steps=64, n_epochs=1, seed=seed).learn(64)
    env = gym.wrappers.TimeLimit(Monitor(gym.make("CartPole-v1")), 400)  # here
    evaluate_policy(model, Monitor(gym.make("CartPole-v1")) if healthy else env, 2)


CASES = {
    "short_chunks": "counter-restart",
    "exploration_again": "counter-restart",
    "schedule_again": "counter-restart",
    "schedule_in_pieces": "counter-restart",
    "assigned_exploration": "setting-ignored",
    "zero_rate": "learning-rate-zero",
    "assigned_rate": "setting-ignored",
    "assigned_gamma": "setting-ignored",
    "buffer_left_behind": "empty-buffer",
    "statistics_not_saved": "missing-statistics",
    "new_statistics": "missing-statistics",
    "evaluated_without_statistics": "missing-statistics",
    "shared_env": "shared-eval-env",
    "masks_left_behind": "missing-masks",
    "limit_outside_monitor": "eval-capped",
}

if __name__ == "__main__":
    globals()[sys.argv[1]](int(sys.argv[2]), "healthy" in sys.argv)
