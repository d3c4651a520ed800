"""Scripted players, who drive through the real takeover path as a user's keys would."""

from collections import deque

import numpy as np

from sb3_reins.core.protocol.commands import Act, HandBack, TakeOver

DELAY = 3
SLIPS = 0.1


def rocking(velocities, random):
    """Push the way that the car rolled `DELAY` steps ago, and slip now and then. The result is -1, 0 or 1."""
    if random.random() < SLIPS:
        return int(random.integers(3)) - 1
    return 1 if velocities[0] > 0 else -1


def drive(training, choose, episodes):
    """Drive with `choose`, which gets the bare environment, and whether its episode has just begun."""
    yield TakeOver(by_keys=False, episodes=episodes)
    env = training.model.get_env().unwrapped.envs[0].unwrapped
    yield from training.until(lambda: training.progress.phase == "takeover")
    while training.progress.person_driving:
        steps = training.progress.person_steps
        yield Act(choose(env, training.progress.episode_length == 0))
        yield from training.until(lambda steps=steps: training.progress.person_steps > steps)
    yield HandBack()


def car_driver(seed, episodes=3):
    random = np.random.default_rng(seed)
    velocities = deque(maxlen=DELAY + 1)

    def choose(env, is_first):
        velocities.extend([0.0] * DELAY * is_first + [env.state[1]])
        push = rocking(velocities, random)
        return [float(push)] if env.action_space.shape else push + 1

    return lambda training: drive(training, choose, episodes)


def key_masher(seed, episodes=1):
    random = np.random.default_rng(seed)
    return lambda training: drive(training, lambda env, _: int(random.integers(env.action_space.n)), episodes)
