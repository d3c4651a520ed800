"""The environments of the stored runs. Their checkpoints hold this file's hash, so it must never change."""

import gym
import numpy as np
from gymnasium import spaces

EPISODE_LENGTH = 50


class OldGym(gym.Env):
    observation_space = gym.spaces.Box(-np.inf, np.inf, (1,), np.float32)
    action_space = gym.spaces.Discrete(2)

    def seed(self, seed=None):
        self.np_random, seed = gym.utils.seeding.np_random(seed)
        return [seed]

    def reset(self):
        self.place, self.steps = self.np_random.randn(), 0
        return np.float32([self.place])

    def step(self, action):
        self.place += action - 0.5 + 0.1 * self.np_random.randn()
        self.steps += 1
        return np.float32([self.place]), -abs(self.place), self.steps == EPISODE_LENGTH, {}


class OldGymOwner(OldGym):
    """Holds an environment from `gym.make`, so that its state names the classes that translate it."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (4,), np.float32)

    def __init__(self):
        self.inner = gym.wrappers.TimeLimit(gym.make("CartPole-v1"), 1000)

    def reset(self):
        self.steps = 0
        return self.inner.reset()

    def step(self, action):
        observation, reward, done, info = self.inner.step(action)
        self.steps += 1
        return self.inner.reset() if done else observation, reward, self.steps == EPISODE_LENGTH, info


class DuckTyped:
    observation_space = spaces.Box(-np.inf, np.inf, (1,), np.float32)
    action_space = spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.place, self.steps = 0.0, 0
        return np.float32([self.place]), {}

    def step(self, action):
        self.place += action - 0.5
        self.steps += 1
        return np.float32([self.place]), -abs(self.place), False, self.steps == EPISODE_LENGTH, {}
