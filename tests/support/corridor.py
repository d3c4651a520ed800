"""An environment whose episodes are easy to work out by hand, for the tests of recording and replay."""

import os
from typing import ClassVar

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from stable_baselines3.common.atari_wrappers import EpisodicLifeEnv, FireResetEnv
from stable_baselines3.common.vec_env import VecEnvWrapper

LENGTH = 12
GOAL = 5
PLACES = 40


class Corridor(gym.Env):
    """Walk left or right from a seeded place. Each step pays for the distance covered, and costs time.

    From the step `drifts_at` on, the place has noise that no seed decides.
    """

    metadata: ClassVar = {"render_modes": ["rgb_array"], "render_fps": 50}

    def __init__(self, observations="vector", is_continuous=False, drifts_at=None, length=LENGTH):
        vector = spaces.Box(-99, 9999, (2,), np.float32)
        image = spaces.Box(0, 255, (36, PLACES, 3), np.uint8)
        self.observation_space = {"vector": vector, "image": image, "dict": spaces.Dict(state=vector)}[observations]
        self.action_space = spaces.Box(-1, 1, (1,), np.float32) if is_continuous else spaces.Discrete(2)
        self.kind = observations
        self.drifts_at = drifts_at
        self.length = length

    def observe(self):
        vector = np.float32([self.place, self.age])
        return self.render() if self.kind == "image" else {"state": vector} if self.kind == "dict" else vector

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.uniform(-3, 3)
        self.age = 0
        return self.observe(), {}

    def step(self, action):
        move = float(action[0]) if np.ndim(action) else 2.0 * int(action) - 1
        self.age += 1
        self.place += move
        if self.drifts_at is not None and self.age >= self.drifts_at:
            self.place += 0.01 + int.from_bytes(os.urandom(4), "big") / 2**32
        terms = {"progress": move, "time": -0.1 - abs(self.place) / 100}
        has_arrived = self.place >= GOAL and self.length == LENGTH
        info = {"terms": terms, "is_success": has_arrived, "side": "<b>left" if self.place < 0 else "right"}
        return self.observe(), sum(terms.values()), has_arrived, self.age == self.length, info

    def render(self):
        return picture_of(self.place)


class WithLives(Corridor):
    """Lose a life every five steps, and offer what SB3's Atari wrappers ask a game for."""

    def __init__(self):
        super().__init__(length=20)
        self.action_space = spaces.Discrete(3)
        self.ale = self

    def lives(self):
        return 4 - self.age // 5

    def get_action_meanings(self):
        return ["NOOP", "FIRE", "RIGHT"]


class WithMuchInfo(Corridor):
    def __init__(self):
        super().__init__(length=1000)

    def step(self, action):
        return *super().step(action)[:4], {f"sensor {index}": self.place * index for index in range(100)}


class FromMinusOne(Corridor):
    def __init__(self):
        super().__init__()
        self.action_space = spaces.Discrete(3, start=-1)


class DropsInfo(gym.Wrapper):
    def step(self, action):
        return *self.env.step(action)[:4], {}


class EndsEarly(gym.Wrapper):
    def step(self, action):
        observation, reward, _, truncated, info = self.env.step(action)
        return observation, reward, observation[1] == 2, truncated, info


class OwnVecWrapper(VecEnvWrapper):
    def reset(self):
        return self.venv.reset()

    def step_wait(self):
        return self.venv.step_wait()


def like_atari(env):
    return gym.wrappers.TransformReward(FireResetEnv(EpisodicLifeEnv(env)), np.sign)


def picture_of(place):
    image = np.zeros((36, PLACES, 3), np.uint8)
    image[:, round(place + PLACES / 2) % PLACES] = 255
    return image
