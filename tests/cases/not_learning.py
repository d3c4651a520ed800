"""Environments that train without an error and learn nothing, or the wrong thing. `healthy=True` removes the fault."""

import random

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Thermostat(gym.Env):
    """Bring a room to a random set point within 25 steps. With `dial`, the heating is continuous."""

    def __init__(self, healthy=False, dial=False):
        self.healthy = healthy
        self.action_space = spaces.Box(-1, 1, (1,)) if dial else spaces.Discrete(3)
        self.observation_space = spaces.Box(-np.inf, np.inf, (2,))
        self.steps = 0

    def observe(self):
        return np.float32([self.room, self.wanted])

    def pay(self):
        return -abs(self.room - self.wanted)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.room, self.wanted = self.np_random.uniform(-1, 1, 2).tolist()
        self.age = 0
        return self.observe(), {}

    def step(self, action):
        heat = float(action[0]) if np.ndim(action) else int(action) - 1
        self.room = min(max(self.room + 0.25 * heat, -1.5), 1.5)
        self.age += 1
        self.steps += 1
        return self.observe(), self.pay(), False, self.age == 25, {}


class Pascals(Thermostat):
    """The observation is a Dict, and its air pressure is in pascals."""

    def __init__(self, **options):
        super().__init__(**options)
        self.observation_space = spaces.Dict(heat=self.observation_space, air=spaces.Box(0, np.inf, (1,)))

    def observe(self):
        return {"heat": super().observe(), "air": np.float32([(101_325 + self.age) * (1e-5 if self.healthy else 1)])}


class Volts(Thermostat):
    """The observation is a thermocouple's raw voltage."""

    def observe(self):
        return super().observe() * np.float32(1 if self.healthy else 4e-4)


class Fahrenheit(Thermostat):
    """The temperatures move by a degree around 70."""

    def observe(self):
        return super().observe() + np.float32(0 if self.healthy else 70)


class WholeDegrees(Thermostat):
    """The space has integers, and the temperatures are fractions."""

    def __init__(self, **options):
        super().__init__(**options)
        self.observation_space = spaces.Box(-2, 2, (2,), np.float32 if self.healthy else np.int32)


class DarkCamera(Thermostat):
    """The picture has been divided by 255 already, and SB3 divides it again."""

    def __init__(self, **options):
        super().__init__(**options)
        self.observation_space = spaces.Box(0, 255, (2, 13, 1), np.uint8)

    def observe(self):
        image = np.zeros((2, 13, 1), np.uint8)
        image[[0, 1], np.rint(4 * super().observe() + 6).astype(int)] = 255 if self.healthy else 1
        return image


class Joules(Thermostat):
    def pay(self):
        return super().pay() * (1 if self.healthy else 3e4)


class Returns(Thermostat):
    """The reward is a relative change, as a trader's return in one tick."""

    def pay(self):
        return super().pay() * (1 if self.healthy else 1e-4)


class SeededInReset(Thermostat):
    """`reset` seeds Python's generator with a constant."""

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if not self.healthy:
            random.seed(7)
        self.room, self.wanted = random.uniform(-1, 1), random.uniform(-1, 1)
        return self.observe(), {}


class HiddenSetPoint(Thermostat):
    def observe(self):
        return np.float32([self.room, self.wanted if self.healthy else self.age / 25])


class BrokenHeating(Thermostat):
    """After `lasts` steps, the heating stops following the agent, and what it has learned is of no use."""

    def __init__(self, lasts=1500, **options):
        super().__init__(**options)
        self.lasts = lasts

    def step(self, action):
        return super().step(action if self.healthy or self.steps < self.lasts else self.np_random.integers(3))


class SwappedPole(gym.Wrapper):
    """CartPole reports its fall as a truncation, and its time limit as a termination."""

    def __init__(self, healthy=False):
        super().__init__(gym.make("CartPole-v1"))
        self.healthy = healthy

    def step(self, action):
        observation, reward, fell, is_late, info = self.env.step(action)
        return observation, reward, *((fell, is_late) if self.healthy else (is_late, fell)), info


class Corridor(gym.Env):
    """Walk from cell 3 to cell 24, at a cost of 1 a step. Cell 0 is a pit, and `info` says nothing."""

    observation_space = spaces.Box(0, 1, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self, healthy=False):
        self.pit = 150 if healthy else 2

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = 3
        self.age = 0
        return np.float32([self.cell / 24]), {}

    def step(self, action):
        self.cell += 2 * int(action) - 1
        self.age += 1
        reward = -1.0 - self.pit * (self.cell == 0)
        return np.float32([self.cell / 24]), reward, self.cell in (0, 24), self.age == 80, {}


class Harvest(gym.Env):
    """Watering costs a little now, and pays at the harvest, every 30 steps. The fault is a low gamma."""

    observation_space = spaces.Box(0, 1, (2,))
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.day = self.water = 0
        return np.zeros(2, np.float32), {}

    def step(self, action):
        self.day += 1
        self.water += int(action)
        reward = -0.05 * int(action)
        if self.day % 30 == 0:
            reward += 0.3 * self.water
            self.water = 0
        return np.float32([self.day % 30, self.water]) / 30, reward, False, self.day == 60, {}


class Coins(gym.Env):
    """Reach the door at cell 8. The coin in cell 2 comes back each time, so collecting it pays more than leaving."""

    observation_space = spaces.Discrete(9)
    action_space = spaces.Discrete(2)

    def __init__(self, healthy=False):
        self.coin = 0.0 if healthy else 1.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = int(self.np_random.integers(3, 6))
        self.age = 0
        return self.cell, {}

    def step(self, action):
        self.cell = max(self.cell + 2 * int(action) - 1, 0)
        self.age += 1
        has_left = self.cell == 8
        terms = {"coin": self.coin * (self.cell == 2), "door": 3.0 * has_left, "time": -0.02}
        info = {"pay": terms, "cell": self.cell, "success": has_left}
        return self.cell, sum(terms.values()), has_left, self.age == 40, info


_PPO = {"algo": "ppo", "n_envs": 8, "n_steps": 64, "batch_size": 256, "n_epochs": 4, "learning_rate": 3e-3}
_A2C = {"algo": "a2c", "n_envs": 8, "learning_rate": 2e-3, "gamma": 0.9}
_DQN = {"algo": "dqn", "n_envs": 4, "learning_rate": 2e-3, "gamma": 0.9, "target_update_interval": 250}
_SAC = {"algo": "sac", "gamma": 0.9, "batch_size": 64, "train_freq": 4, "policy_kwargs": {"net_arch": [32]}}
_DIAL = {"env_kwargs.dial": True}
_HEALTHY = {"env_kwargs.healthy": True}

# For each case: the right finding, the settings, and the change that makes its healthy twin.
CASES = {
    "pascals": ("observation-scale", {"env": "Pascals", "steps": 16_000, **_A2C}, _HEALTHY),
    "volts": ("observation-scale", {"env": "Volts", "steps": 12_000, **_DQN}, _HEALTHY),
    "fahrenheit": ("observation-scale", {"env": "Fahrenheit", "steps": 2500, **_SAC, **_DIAL}, _HEALTHY),
    "whole degrees": ("observation-scale", {"env": "WholeDegrees", "steps": 16_000, **_PPO}, _HEALTHY),
    "dark camera": ("observation-scale", {"env": "DarkCamera", "steps": 16_000, **_PPO}, _HEALTHY),
    "joules": ("reward-scale", {"env": "Joules", "steps": 12_000, **_DQN}, _HEALTHY),
    "returns": ("reward-scale", {"env": "Returns", "steps": 16_000, **_PPO}, _HEALTHY),
    "seeded in reset": ("same-episode", {"env": "SeededInReset", "steps": 16_000, **_A2C}, _HEALTHY),
    "swapped pole": ("truncation", {"env": "SwappedPole", "steps": 16_000, **_PPO}, _HEALTHY),
    "corridor": ("ends-early", {"env": "Corridor", "steps": 16_000, **_PPO}, _HEALTHY),
    "harvest": ("short-horizon", {"env": "Harvest", "steps": 16_000, **_PPO, "gamma": 0.7}, {"gamma": 0.99}),
    "coins": ("reward-mismatch", {"env": "Coins", "steps": 16_000, **_PPO}, _HEALTHY),
    "hidden set point": ("not-improving", {"env": "HiddenSetPoint", "steps": 30_000, **_PPO, **_DIAL}, _HEALTHY),
    "tiny rate": ("not-improving", {"env": "Thermostat", "steps": 16_000, **_PPO, "learning_rate": 1e-7}, _PPO),
    "broken heating": ("forgetting", {"env": "BrokenHeating", "steps": 24_000, **_PPO}, _HEALTHY),
}
