"""Small real environments for the tests."""

import random
import subprocess
import sys
import time
from pathlib import Path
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


class RecordingEnv(gym.Env):
    """Record every step. Each observation is unique: the instance's number and a count of its observations."""

    metadata: ClassVar = {"render_fps": 100_000}
    instances: ClassVar = []

    def __init__(self, actions="discrete", observations="vector", length=9):
        self.action_space = ACTION_SPACES[actions]
        vector = spaces.Box(0, 1e6, (2,), np.float32)
        image = spaces.Box(0, 255, (36, 40, 3), np.uint8)
        kinds = {"vector": vector, "image": image, "dict": spaces.Dict(state=vector, camera=image)}
        self.observation_space = kinds[observations]
        self.kind = observations
        self.length = length
        self.number = len(self.instances)
        self.count = 0
        self.episodes = 0
        self.age = 0
        self.steps = []
        self.early_resets = 0
        self.instances.append(self)

    def observe(self):
        self.count += 1
        vector = np.float32([self.number, self.count])
        image = np.zeros((36, 40, 3), np.uint8)
        image[0, 1] = self.number, *divmod(self.count, 256)
        return {"vector": vector, "image": image, "dict": {"state": vector, "camera": image}}[self.kind]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.early_resets += 0 < self.age < self.length
        self.age = 0
        self.episodes = self.episodes + 1
        return self.observe(), {}

    def step(self, action):
        assert self.action_space.contains(np.asarray(action, self.action_space.dtype)), action
        self.age += 1
        reward = 1 + self.count / 1024
        over = self.age == self.length
        terminated = over and self.episodes % 2 == 0
        truncated = over and self.episodes % 2 == 1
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


class ActionRewardEnv(gym.Env):
    """Pay for a high first component of the action, plus a `bonus` that a test can change."""

    metadata: ClassVar = {"render_fps": 100_000}
    observation_space = spaces.Box(0, 9, (1,), np.float32)

    def __init__(self, actions="discrete"):
        self.action_space = ACTION_SPACES[actions]
        self.bonus = 0

    def reset(self, *, seed=None, options=None):
        self.age = 0
        return np.float32([0]), {}

    def step(self, action):
        self.age += 1
        return (
            np.float32([self.age]),
            float(np.ravel(action)[0] >= (1 if self.action_space.dtype == np.int8 else 1.5)) + self.bonus,
            self.age == 8,
            False,
            {},
        )


class GlobalRandomEnv(gym.Env):
    """Draw on every global generator when made, stepped and drawn, as careless environments do."""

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
    """This environment goes wrong in the way that it is asked to."""

    metadata: ClassVar = {"render_modes": ["rgb_array"]}
    observation_space = spaces.Box(-1, 1, (1,), np.float32)
    action_space = spaces.Discrete(2)

    def __init__(self, raises_at=None, exits_at=None, nan_at=None, prints=False, length=5, delay=0):
        self.raises_at = raises_at
        self.exits_at = exits_at
        self.nan_at = nan_at
        self.prints = prints
        self.length = length
        self.delay = delay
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


class Masked(gym.Env):
    """Allow two of the four actions, which two depending on the step, and raise at any other."""

    observation_space = spaces.Discrete(2)

    def __init__(self):
        self.action_space = spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age = 0
        return 0, {}

    def action_masks(self):
        return np.arange(4) % 2 == self.age % 2

    def step(self, action):
        assert self.action_masks()[action], f"{action} is masked"
        self.age += 1
        return self.age % 2, self.np_random.normal(action), self.age == 6, False, {}


class Reach(gym.Env):
    """This is a goal environment, for HER."""

    metadata: ClassVar = {"render_fps": 100_000}

    def __init__(self):
        self.action_space = spaces.Box(-1, 1, (1,), np.float32)
        box = spaces.Box(-99, 99, (1,), np.float32)
        self.observation_space = spaces.Dict(observation=box, achieved_goal=box, desired_goal=box)

    def observe(self):
        return {"observation": np.float32([self.age]), "achieved_goal": self.place, "desired_goal": self.goal}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age = 0
        self.place = np.float32([0])
        self.goal = np.float32([self.np_random.uniform(-3, 3)])
        return self.observe(), {}

    def compute_reward(self, achieved_goal, desired_goal, info):
        return -(abs(achieved_goal - desired_goal)[..., 0] > 0.5).astype(np.float32)

    def step(self, action):
        self.age = self.age + 1
        self.place = self.place + np.float32(action)
        return self.observe(), float(self.compute_reward(self.place, self.goal, {})), False, self.age == 7, {}


class EpisodeTimeLog(gym.Wrapper):
    """Wrap CartPole, and note the time at the end of each episode in a file that survives a kill."""

    def __init__(self, notes):
        super().__init__(gym.make("CartPole-v1", max_episode_steps=30))
        self.notes = notes

    def step(self, action):
        result = super().step(action)
        if result[2] or result[3]:
            with Path(self.notes).open("a") as file:
                file.write(f"{time.time()}\n")
        return result


class Spawner(Faulty):
    """Start a helper process, as a simulator does, and then hang."""

    def step(self, action):
        if self.steps == 40:
            helper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"], start_new_session=True)
            print(f"helper {helper.pid}")
            helper.wait()
        return super().step(action)
