"""Environments and parts, as users write them: unusual spaces, old habits, and every way to draw."""

import ctypes
import os
import time
from typing import ClassVar

import gymnasium as gym
import numpy as np
import pygame
from gymnasium import spaces
from toy_envs import Faulty

BOX = spaces.Box(-1, 1, (2,), np.float32)
SPACES = {
    "box": BOX,
    "tuple": spaces.Tuple((spaces.Discrete(3), BOX)),
    "nested": spaces.Dict(arm=spaces.Dict(angle=BOX, grip=spaces.Discrete(2, start=1)), clock=BOX),
    "from five": spaces.Discrete(3, start=5),
    "grid": spaces.MultiDiscrete([[2, 3], [4, 5]]),
    "switches": spaces.MultiBinary([2, 2]),
    "two boxes": spaces.Tuple((BOX, BOX)),
    "two choices": spaces.Dict(a=spaces.Discrete(2), b=spaces.Discrete(3, start=-1)),
    "small image": spaces.Box(0, 255, (8, 10, 3), np.uint8),
    "float image": spaces.Box(0, 1, (40, 40, 3), np.float32),
    "dict with a small image": spaces.Dict(view=spaces.Box(0, 255, (7, 7, 3), np.uint8), state=BOX),
    "text": spaces.Text(5),
    "unbounded": spaces.Box(-np.inf, np.inf, (1,)),
}


class Spaced(gym.Env):
    """This environment refuses any action outside its own space."""

    def __init__(self, observes="box", acts="box"):
        self.observation_space = SPACES[observes]
        self.action_space = SPACES[acts]

    def reset(self, *, seed=None, options=None):
        self.age = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        assert action in self.action_space, action
        self.age += 1
        return self.observation_space.sample(), 1.0, self.age == 5, False, {}


class Scored(Faulty):
    """This environment pays what its table or its function says."""

    def __init__(self, prices=None, reward=None, prices_path=None):
        super().__init__()
        self.prices = prices
        self.reward = reward
        self.prices_path = prices_path

    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, float(self.prices["price"].sum()) * (self.reward() if self.reward else 1), *rest


class Misshapen(Faulty):
    def step(self, action):
        observation, *rest = super().step(action)
        return np.zeros(3, np.float32) if self.steps > 9 else observation, *rest


class Lively(Faulty):
    """This environment is healthy unless its `reward` is 0. It can wait at one step, with or without the GIL."""

    def __init__(self, waits_at=None, seconds=0, holds_gil=False, reward=None, **trouble):
        super().__init__(**trouble)
        self.waits_at = waits_at
        self.seconds = seconds
        self.holds_gil = holds_gil
        self.reward = reward

    def step(self, action):
        _, reward, *rest = super().step(action)
        if self.steps == self.waits_at:
            (ctypes.PyDLL(None).sleep if self.holds_gil else time.sleep)(self.seconds)
        return np.float32([self.steps % 7 / 7]), float(action) if self.reward is None else self.reward * reward, *rest


class Returning(Faulty):
    def __init__(self, result):
        self.result = result

    def step(self, action):
        return self.result


class PaysAtTheEnd(Faulty):
    def reset(self, *, seed=None, options=None):
        self.steps = self.savings = 0
        return super().reset()

    def step(self, action):
        self.steps, self.savings = self.steps + 1, self.savings + action * self.steps
        return np.zeros(1, np.float32), self.savings * (self.steps == 250), self.steps == 250, False, {}


class Plain:
    """This environment derives from nothing, and has the oldest API."""

    observation_space = BOX
    action_space = spaces.Discrete(2)

    def seed(self, seed):
        self.seeded_with = seed

    def reset(self):
        self.age = 0
        return np.zeros(2, np.float32)

    def step(self, action):
        self.age += 1
        return np.zeros(2, np.float32), 1, self.age == 3, {"TimeLimit.truncated": bool(action)}


class DrawsOnDemand(Faulty):
    def render(self):
        return np.full((4, 6, 3), 7, np.uint8) if self.render_mode == "rgb_array" else None


class DrawsByMode(Spaced):
    metadata: ClassVar = {"render.modes": ["human", "rgb_array"]}

    def render(self, mode="human"):
        assert mode == "rgb_array"
        return np.full((4, 6, 3), 7, np.uint8)


class DrawsWithPygame(Spaced):
    def render(self):
        self.screen = pygame.Surface((6, 4))
        self.screen.fill((7, 7, 7))


class Game:
    """This stands for a game that has a module of its own in a user's project."""

    def draw(self):
        pygame.display.set_mode((6, 4)).fill((7, 7, 7))


class Prints(Spaced):
    def render(self):
        print("\x1b[31m#.@\x1b[0m")


class DrawsThroughAGame(Spaced):
    def __init__(self):
        super().__init__()
        self.game = Game()

    def render(self):
        self.game.draw()


class CrashesWhenDrawn(Faulty):
    def render(self):
        os.abort()


class OpensAWindow(Spaced):
    def render(self):
        input("press Enter")


def sketch(env):
    return np.full((4, 6), 7, np.uint8)


def double():
    return 2
