"""Small real environments for the tests."""

import random
import time
from typing import ClassVar

import gymnasium as gym
import numpy as np
from gymnasium import spaces

ACTION_SPACES = {
    "discrete": spaces.Discrete(3),
    "box": spaces.Box(np.float32([-2, 0]), np.float32([2, 10])),
    "multidiscrete": spaces.MultiDiscrete([3, 2]),
    "multibinary": spaces.MultiBinary(3),
}


class Ledger(gym.Env):
    """Writes down every step. Each observation is unique: the instance's number and a count of its observations."""

    metadata: ClassVar = {"render_fps": 100_000}
    instances: ClassVar = []

    def __init__(self, actions="discrete", observations="vector", length=9):
        self.action_space = ACTION_SPACES[actions]
        vector, image = spaces.Box(0, 1e6, (2,), np.float32), spaces.Box(0, 255, (36, 40, 3), np.uint8)
        kinds = {"vector": vector, "image": image, "dict": spaces.Dict(state=vector, camera=image)}
        self.observation_space, self.kind = kinds[observations], observations
        self.length, self.number, self.count, self.episodes, self.age = length, len(self.instances), 0, 0, 0
        self.steps, self.early_resets = [], 0
        self.instances.append(self)

    def observe(self):
        self.count += 1
        vector, image = np.float32([self.number, self.count]), np.zeros((36, 40, 3), np.uint8)
        image[0, 1] = self.number, *divmod(self.count, 256)
        return {"vector": vector, "image": image, "dict": {"state": vector, "camera": image}}[self.kind]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.early_resets += 0 < self.age < self.length
        self.age, self.episodes = 0, self.episodes + 1
        return self.observe(), {}

    def step(self, action):
        assert self.action_space.contains(np.asarray(action, self.action_space.dtype)), action
        self.age += 1
        reward, over = 1 + self.count / 1024, self.age == self.length
        terminated, truncated = over and self.episodes % 2 == 0, over and self.episodes % 2 == 1
        self.steps.append(
            {
                "from": (self.number, self.count),
                "action": np.ravel(action).tolist(),
                "reward": reward,
                "terminated": terminated,
                "truncated": truncated,
            }
        )
        return self.observe(), reward, terminated, truncated, {"is_success": terminated}


class GlobalDice(gym.Env):
    """Draws on every global generator when it is made, stepped and drawn, as careless environments do."""

    metadata: ClassVar = {"render_modes": ["rgb_array"], "render_fps": 100_000}
    observation_space = spaces.Box(-9, 9, (1,), np.float32)

    def __init__(self):
        self.action_space = spaces.Discrete(2)
        self.roll()

    def roll(self):
        return np.float32([np.random.rand() + random.random() + self.np_random.random()])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age = 0
        return self.roll(), {}

    def step(self, action):
        self.age += 1
        return self.roll(), float(action), self.age == 7, False, {}

    def render(self):
        return np.full((4, 6, 3), self.roll()[0], np.uint8)


class Faulty(gym.Env):
    """Goes wrong in the way that it is asked to."""

    metadata: ClassVar = {"render_modes": ["rgb_array"]}
    observation_space = spaces.Box(-1, 1, (1,), np.float32)
    action_space = spaces.Discrete(2)

    def __init__(self, raises_at=None, exits_at=None, nan_at=None, prints=False, length=5, delay=0):
        self.raises_at, self.exits_at, self.nan_at = raises_at, exits_at, nan_at
        self.prints, self.length, self.delay = prints, length, delay
        self.steps = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        time.sleep(self.delay)
        if self.prints:
            print(f"<b>step {self.steps}</b>")
        if self.steps == self.raises_at:
            raise KeyError("waypoint <17> is not on the map")
        if self.steps == self.exits_at:
            raise SystemExit(3)
        reward = np.nan if self.steps == self.nan_at else 1.0
        return np.zeros(1, np.float32), reward, self.steps % self.length == 0, False, {}

    def render(self):
        raise RuntimeError("no camera")
