"""Controllers as users write them for `teach.controller`, and as they get them wrong."""

import sys

import numpy as np

seen = []


def balance(observation):
    return int(observation[2] + 0.5 * observation[3] > 0)


def land(observation):
    """Land LunarLander: lean towards the pad, and sink more slowly the lower it is."""
    x, y, speed_x, speed_y, angle, spin, left_leg, right_leg = observation
    if left_leg or right_leg:
        return 2 if speed_y < -0.1 else 0
    turn = np.clip(0.5 * x + speed_x, -0.4, 0.4) - angle - 2 * spin
    lift = 0.55 * abs(x) - y - speed_y
    if lift > max(abs(turn), 0.1):
        return 2
    return 0 if abs(turn) < 0.1 else 1 if turn > 0 else 3


class Counting:
    """Remember what it is called with, and how often this instance has been."""

    def __init__(self):
        self.calls = 0

    def __call__(self, observation):
        self.calls += 1
        seen.append((self.calls, observation))
        return 0


def half_torque(observation):
    return [1.0]


def too_much_torque(observation):
    return np.float64(50)


def raises(observation):
    return 1 // 0


def exits(observation):
    sys.exit(3)


def no_such_action(observation):
    return 7


def returns_nothing(observation):
    pass
