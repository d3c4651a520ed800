"""Test on spare environments whether saving and restoring this environment's state really continues it."""

import copy
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from ..config.run_config import RunConfig
from ..envs import state
from ..envs.factory import make_wrapped_env
from ..envs.generators import generator_state, global_generators, set_generator_state
from ..envs.inspect_wrappers import Env
from ..envs.legacy_gym.wrapper import same_observation
from ..envs.registry import is_light
from ..envs.shared_variables import SharedVariables
from ..envs.user_code import objects_of
from .error_findings import exception_summary
from .probe_env import random_action

SECONDS_FOR_EACH_PART = 1.5
_STEPS_BEFORE_SAVING = 37
"""A prime, so that the save seldom falls between two episodes."""
_STEPS_COMPARED = 500


@dataclass(frozen=True)
class RestoreTrial:
    """A restore trial says whether a restored environment went on as the one that it was saved from."""

    problem: str = ""
    """Why the saved state cannot be trusted, or empty if it can."""


def is_known_to_restore(config: RunConfig) -> bool:
    """Say whether a run has nothing but one of Gymnasium's simple environments, which Reins' own tests cover."""
    return is_light(config.env) and not config.hyperparams["env_wrapper"]


def try_restoring(config: RunConfig) -> Iterator[RestoreTrial]:
    """Save one environment in mid-play and play on. Restore a second, replay those actions, and compare the outcomes.

    It runs as a `ChildTask`, and yields nothing if the first environment cannot be saved. The shared variables are put
    back in between, as they would be in a new process.
    """
    with closing(make_wrapped_env(config)) as env:
        shared = SharedVariables(objects_of(env))
        at_the_start = shared.snapshot()
        space = copy.deepcopy(env.action_space)
        space.seed(0)
        env.reset(seed=0)
        _play(env, space, _STEPS_BEFORE_SAVING)
        try:
            saved = state.capture(env, shared)
        except state.NotCapturable:
            return
        generators = [(each, generator_state(each)) for each in global_generators().values()]
        expected = _play(env, space, _STEPS_COMPARED)
    shared.restore(at_the_start)
    try:
        env = make_wrapped_env(config)
        state.restore(env, SharedVariables(objects_of(env)), saved)
        for generator, its_state in generators:
            set_generator_state(generator, its_state)
        differing = (
            number for number, (action, outcome) in enumerate(expected, 1) if not _is_same(outcome, _step(env, action))
        )
        first = next(differing, None)
    except Exception as error:
        yield RestoreTrial(f"in a trial, a restored copy of it failed ({exception_summary(error)})")
        return
    yield RestoreTrial(f"in a trial, a restored copy of it went another way at step {first}" if first else "")
    env.close()


def _play(env: Env, space: Any, steps: int) -> list[tuple[Any, list[Any]]]:
    """Play random actions for some steps or seconds, and return each action with its outcome."""
    deadline = time.monotonic() + SECONDS_FOR_EACH_PART
    played: list[tuple[Any, list[Any]]] = []
    while len(played) < steps and not (played and time.monotonic() > deadline):
        action = random_action(env, space)
        played.append((action, _step(env, action)))
    return played


def _step(env: Env, action: Any) -> list[Any]:
    observation, reward, terminated, truncated, _ = env.step(copy.deepcopy(action))
    outcome = copy.deepcopy([observation, reward, terminated, truncated])
    return [*outcome, copy.deepcopy(env.reset()[0])] if terminated or truncated else outcome


def _is_same(first: list[Any], second: list[Any]) -> bool:
    return len(first) == len(second) and all(map(same_observation, first, second))
