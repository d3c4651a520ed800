"""Probe a throwaway environment with random actions, in a process of its own that may be killed."""

import copy
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from gymnasium import spaces

from ..config.run_config import RunConfig
from ..envs.adapters import in_space
from ..envs.description import EnvDescription, describe
from ..envs.factory import make_wrapped_env
from ..envs.inspect_wrappers import Env, find_attribute
from ..envs.legacy_gym.wrapper import same_observation
from ..envs.reseeding import ReseedingWatch
from ..envs.simulator_keepalive import keepalive_method
from ..findings import catalogue
from ..findings.finding import Finding, Severity
from .error_findings import explain
from .learning import scale_checks
from .learning.experience import FIRST_STARTS
from .learning.value_ranges import ValueRanges, parts_of
from .observation_checks import mismatch, non_finite_outcome
from .watch_steps import ENDLESS_AFTER

SECONDS_OF_PLAY = 6.0

_SECONDS_FOR_MORE_EPISODES = 0.5
_STEPS_COMPARED = 100
_STEPS_KEPT = 300
_SEEDS_WITH_EQUAL_ACTIONS = 10
"""After these, there is only one action, or `reset` seeds the action space."""
_LONGEST_EPISODE = 5 * ENDLESS_AFTER


@dataclass(frozen=True)
class SlowCall:
    """A call of `reset` or `step` was slow, and took longer than any before it."""

    seconds: float


Report = EnvDescription | Finding | SlowCall


def probe(config: RunConfig, playing: bool) -> Iterator[Report]:
    """Make the environment and yield its description, and, if `playing`, what random play finds.

    An error in making the environment is raised. An error during play is yielded as a finding. The description is
    yielded again after play, which may have shown more of the environment's API.
    """
    env = make_wrapped_env(config)
    yield (description := describe(env))
    if name := config.simulator.keepalive:
        keepalive_method(env, name)
    if playing:
        player = _RandomPlayer(env, description)
        try:
            yield from player.play()
            yield from player.check_learning(config)
        except (Exception, SystemExit) as error:
            if not player.is_resetting_early:  # an environment may refuse that, and training never asks it to
                yield explain(error, player.steps)
        yield describe(env)
    env.close()


@dataclass
class _Episode:
    actions: list[Any] = field(default_factory=list)
    outcomes: list[tuple[Any, float]] = field(default_factory=list)
    length: int = 0
    ended: bool = False
    score: float = 0.0


class _RandomPlayer:
    def __init__(self, env: Env, description: EnvDescription) -> None:
        self._env = env
        self._description = description
        self._deadline = time.monotonic() + SECONDS_OF_PLAY
        self._reported: set[str] = set()
        """The codes and the severities of the findings so far."""
        self._slowest = 0.0
        self._observations: list[Any] = []
        self._rewards: list[float] = []
        self._is_in_episode = False
        self.is_resetting_early = False
        self.steps = 0
        env.action_space.seed(0)

    def play(self) -> Iterator[Report]:
        """Play pairs of episodes from the same seed, and check each step.

        If different actions always give the same observations and rewards, report that the actions have no effect.
        """
        compared = 0
        seed = 0
        while compared < _STEPS_COMPARED and self._may_continue():
            first = _Episode()
            second = _Episode()
            yield from self._play_episode(first, seed, _LONGEST_EPISODE)
            if not (seed or first.ended or self._description.time_limit) and first.length >= ENDLESS_AFTER:
                yield catalogue.endless_episode(0, first.length)
            if not seed:  # the first episode may have taken all the time
                self._deadline = max(self._deadline, time.monotonic() + 0.2)
            yield from self._play_episode(second, seed, first.length, first)
            pairs = list(zip(first.outcomes, second.outcomes, strict=False))
            if not all(same_observation(*pair) for pair in pairs):
                return
            # A reward may come only with the last step.
            if not (first.ended and second.ended) or (first.length, first.score) != (second.length, second.score):
                return
            different = sum(not np.array_equal(*pair) for pair in zip(first.actions, second.actions, strict=False))
            compared += different
            seed += 1
            if not (compared or seed < _SEEDS_WITH_EQUAL_ACTIONS) or seed > 10 * _STEPS_COMPARED:
                return
        if compared >= _STEPS_COMPARED:
            yield catalogue.no_signal(
                0, f"Episodes from the same seeds differed in {compared} actions, and in nothing else."
            )

    def check_learning(self, config: RunConfig) -> Iterator[Report]:
        """Play a few more short episodes, and check the scale of what they give and whether they all start alike."""
        self._deadline = min(self._deadline, time.monotonic() + _SECONDS_FOR_MORE_EPISODES)
        while self.steps < scale_checks.STEPS_TO_TELL_TINY and self._may_continue():
            yield from self._play_episode(_Episode(), None, scale_checks.STEPS_TO_TELL_TINY - self.steps)
        # Wrappers around all environments are not part of the trial, and may scale anything.
        if self._rewards and Severity.ERROR not in self._reported and not config.hyperparams["vec_env_wrapper"]:
            yield from filter(None, self._check_scale(config))
        watch = ReseedingWatch(self._env, may_draw=True)
        starts: list[Any] = []
        while self._may_continue() and all(same_observation(starts[0], each) for each in starts[1:]):
            starts.append(copy.deepcopy(self._reset(None)))  # SB3 gives a seed only to the first reset
            generator = watch.look()
            if len(starts) > 1 and not generator:
                return
            if generator and len(starts) > FIRST_STARTS:
                yield catalogue.same_episode(0, generator)
                return

    def _check_scale(self, config: RunConfig) -> Iterator[Finding | None]:
        parts = parts_of(self._env.observation_space)
        rewards = ValueRanges()
        rewards.add(np.reshape(self._rewards, (-1, 1)))
        scaling = scale_checks.Scaling.of_config(config, parts)
        for part in parts:
            # This stores each observation as SB3 does, with the shape and the dtype of its space.
            stored = np.empty((len(self._observations), 1, *(part.space.shape or ())), part.space.dtype)
            with np.errstate(all="ignore"):
                for row, observation in zip(stored, self._observations, strict=True):
                    row[0] = np.asarray(part.of(observation))
            part.add([row if part.key is None else {part.key: row} for row in stored])
        cuts = (scale_checks.cut_by_dtype(0, parts, each) for each in self._observations)
        yield next(filter(None, cuts), None) or scale_checks.observation_scale(0, parts, scaling, config)
        yield scale_checks.reward_scale(0, rewards, scaling, config)

    def _may_continue(self) -> bool:
        return time.monotonic() < self._deadline and Severity.ERROR not in self._reported

    def _reset(self, seed: int | None) -> Any:
        self.is_resetting_early = self._is_in_episode
        observation = self._env.reset(seed=seed)[0]
        self.is_resetting_early = False
        self._is_in_episode = True
        return observation

    def _play_episode(
        self, episode: _Episode, seed: int | None, longest: int, reference: _Episode | None = None
    ) -> Iterator[Report]:
        """Play and record one episode, stopping early once its outcomes differ from those of `reference`."""
        if Severity.ERROR in self._reported:
            return
        start = time.monotonic()
        yield from self._check(self._reset(seed), 0.0, start)
        while episode.length < longest and self._may_continue() and not episode.ended:
            action = random_action(self._env, self._env.action_space)
            start = time.monotonic()
            observation, reward, terminated, truncated, _ = self._env.step(action)
            self.steps += 1
            episode.length += 1
            episode.ended = bool(terminated or truncated)
            self._is_in_episode = not episode.ended
            score = float(np.ravel(reward)[0])  # type: ignore[call-overload]
            episode.score += score
            if episode.length <= _STEPS_COMPARED:
                episode.actions.append(action)
                episode.outcomes.append((observation, score))
            if len(self._rewards) < _STEPS_KEPT:
                self._observations.append(copy.deepcopy(observation))
                self._rewards.append(score)
            yield from self._check(observation, score, start)
            if reference and not same_observation(episode.outcomes[-1], reference.outcomes[len(episode.outcomes) - 1]):
                return

    def _check(self, observation: Any, reward: float, start: float) -> Iterator[Report]:
        if (seconds := time.monotonic() - start) > max(self._slowest, 0.5):
            self._slowest = seconds
            yield SlowCall(seconds)
        finding = mismatch(observation, self._env.observation_space, bounds=True)
        if not (finding and finding.is_error) and (what := non_finite_outcome([observation], reward)):
            finding = catalogue.non_finite_step(self.steps, what)
        if finding and (finding.code not in self._reported or finding.is_error):
            self._reported |= {finding.code, finding.severity}
            yield replace(finding, step=0)


def random_action(env: Env, space: Any) -> Any:
    """Sample an action from `space`, among those that `action_masks` allows if the environment has that method."""
    if isinstance(space, spaces.Box) or not (action_masks := find_attribute(env, "action_masks")):
        return space.sample()
    mask = np.ravel(action_masks())
    sizes = [len(mask)] if isinstance(space, spaces.Discrete) else getattr(space, "nvec", [2] * (len(mask) // 2))
    allowed = (np.flatnonzero(part) for part in np.split(mask, np.cumsum(sizes)[:-1]))
    choices = [space.np_random.choice(each) if len(each) else 0 for each in allowed]
    return in_space(choices, space)
