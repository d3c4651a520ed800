"""Environments that spend their time as users' do: waiting for something, or computing in Python."""

import os
import time

import gymnasium as gym
import numpy as np


class Waiting(gym.Env):
    """Keep a point near the origin. Each step waits, as for a simulator's answer."""

    observation_space = gym.spaces.Box(-10, 10, (1,), np.float32)
    action_space = gym.spaces.Discrete(2)

    def __init__(self, seconds=0.005, length=200):
        self.seconds = seconds
        self.length = length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = self.np_random.uniform(-1, 1)
        self.age = 0
        return np.float32([self.position]), {}

    def spend(self):
        time.sleep(self.seconds)

    def step(self, action):
        self.spend()
        self.position = float(np.clip(self.position + (0.1 if action else -0.1), -10, 10))
        self.age += 1
        return np.float32([self.position]), -abs(self.position), False, self.age >= self.length, {}


class Computing(Waiting):
    """Hold the GIL for less than Python's switch interval, mostly in one line."""

    def spend(self):
        self.small = sum(each * each for each in range(3000))
        self.large = sum(each * each for each in range(30_000))


class OnePort(Waiting):
    """Refuse a second instance in any process, as a server on a fixed port does."""

    def __init__(self, lock, seconds=0.005):
        super().__init__(seconds)
        self.lock = lock
        os.close(os.open(lock, os.O_CREAT | os.O_EXCL))

    def close(self):
        os.unlink(self.lock)  # noqa: PTH108


class GlobalNoise(Waiting):
    """Start each episode from NumPy's global generator, which nothing seeds in a worker."""

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = np.random.uniform(-5, 5)
        return np.float32([self.position]), {}
