"""The reward's terms are found among the numbers in `info`."""

import numpy as np
import pytest

from sb3_reins.core.envs.reward_terms import find_terms, named_terms

ROWS = 400


def noise(seed):
    return np.random.default_rng(seed).normal(size=ROWS)


A, B, C = map(noise, range(3))
RARE = np.where(np.arange(ROWS) == 7, 100.0, 0)
ONES = np.ones(ROWS)

# The reward, the numbers in `info`, and the terms.
CASES = {
    "among others": (A + B, {"x": C, "a": A, "b": B, "step": np.arange(ROWS)}, {"a": 1, "b": 1}),
    "a cost": (A - B**2, {"a": A, "effort": B**2}, {"a": 1, "effort": -1}),
    "weights": (0.4 * A + 1e-3 * B, {"a": A, "b": B, "c": C}, {"a": 0.4, "b": 1e-3}),
    "a total": (A + B, {"reward": A + B, "a": A, "b": B}, {"a": 1, "b": 1}),
    "a subtotal": (
        A + B + C,
        {"reward_sum": A + B, "reward_a": A, "reward_b": B, "reward_c": C},
        {"reward_a": 1, "reward_b": 1, "reward_c": 1},
    ),
    "a measurement that equals a term": (A + B, {"speed": A, "reward_run": A, "b": B}, {"reward_run": 1, "b": 1}),
    "a bonus for each step": (A + 5, {"level": 3 * ONES, "a": A, "up": 5 * ONES}, {"a": 1, "up": 1}),
    "a constant that is no term": (A + B + 5, {"level": 3 * ONES, "a": A, "b": B}, {"a": 1, "b": 1}),
    "a rare term": (A + B + RARE, {"a": A, "b": B, "goal": RARE}, {"a": 1, "b": 1, "goal": 1}),
    "a rare term that is not told": (0.5 * A + B + RARE, {"a": A, "b": B, "laps": RARE / 7}, {"a": 0.5, "b": 1}),
    "a term that is not told": (A + B + C / 2, {"a": A, "b": B, "x": noise(9)}, {"a": 1, "b": 1}),
    "rounded terms": (A + B, {"a": A.round(2), "b": B.round(2)}, {"a": 1, "b": 1}),
    "one that has not paid yet": (A, {"r_near": A, "r_goal": 0 * A, "crashes": 0 * A}, {"r_near": 1, "r_goal": 1}),
    "a huge number": (A + B, {"a": A, "b": B, "time": 1.8e9 + np.arange(ROWS), "hash": 1e300 * C}, {"a": 1, "b": 1}),
    "not finite": (A + B, {"a": A, "b": B, "ratio": np.where(C > 0, np.inf, C)}, {"a": 1, "b": 1}),
    "not finite once": (A + B, {"a": A, "b": np.where(RARE, np.nan, B)}, {"a": 1, "b": 1}),
    "two constants": (A + 0.9, {"a": A, "healthy": ONES, "time": ONES / 10}, {"a": 1, "healthy": 1, "time": -1}),
    "only constants": (
        0.9 * ONES,
        {"r_goal": 0 * A, "r_up": ONES, "r_time": ONES / -10},
        {"r_goal": 1, "r_up": 1, "r_time": 1},
    ),
    "only a copy": (A, {"reward": A, "x": B}, {}),
    "nothing related": (A, {"b": B, "c": C}, {}),
    "a sparse reward": (RARE, {"b": B, "c": C}, {}),
    "a constant reward": (ONES, {"b": B, "level": ONES}, {}),
    "no reward": (0 * A, {"b": B}, {}),
    "no numbers": (A, {}, {}),
}


@pytest.mark.parametrize("scale", [1, 1e6, 1e-6])
@pytest.mark.parametrize("name", CASES)
def test_the_terms_are_those_that_add_up(name, scale):
    rewards, columns, expected = CASES[name]
    infos = [{key: scale * float(column[row]) for key, column in columns.items()} for row in range(ROWS)]
    assert find_terms(np.float32(scale * rewards).tolist(), infos) == pytest.approx(expected, rel=1e-3)


def test_a_name_may_be_a_dict_or_a_cost():
    terms = named_terms(["pay", "-fuel", "later"], ["pay/a", "pay/b", "pay/total", "payload", "fuel"])
    assert terms == {"pay/a": 1, "pay/b": 1, "fuel": -1, "later": 1}
