"""Define the one wrapper that Reins puts on each environment. It changes nothing that the agent sees."""

import time
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np

from ...config.run_config import RunConfig
from ...doctor.error_boundary import Part
from ...doctor.error_findings import FindingError, exception_summary, traceback_of
from ...doctor.observation_checks import mismatch
from ...doctor.slow_lines import LineSampler, SlowLines
from ...envs import state
from ...envs.adapters import SpaceAdapter
from ...envs.description import EnvDescription, describe
from ...envs.frames import ImageFrame, TextFrame
from ...envs.inspect_wrappers import Env, layers_of
from ...envs.keymaps.defaults import keymap_for
from ...envs.keymaps.keymap import KeyMap
from ...envs.legacy_gym.wrapper import innermost
from ...envs.renderer import Renderer
from ...envs.reseeding import ReseedingWatch
from ...envs.script_env import recipe_of
from ...envs.shared_variables import SharedVariables
from ...envs.simulator_keepalive import Keepalive, keepalive_method
from ...envs.user_code import files_defining, objects_of, with_imports
from ...errors import BadSetting
from ...findings import catalogue
from ...findings.finding import Finding
from ..rng import RandomState, capture_random_state, restore_random_state

StepResult = tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]

_MONITOR_MODULE = "stable_baselines3.common.monitor"  # importing it would import torch
_SIMULATOR_STATE = "a simulator keeps its state in another program"


class WorkerError(Exception):
    """One of Reins' own calls has failed in a worker of a `SubprocVecEnv`."""


class ReinsWrapper(gym.Wrapper[Any, Any, Any, Any]):
    """Check an environment's actions and observations, and let the engine render, drive, save and restore it.

    The engine calls its methods by name, through `reins_call`. `describe`, `capture`, `restore` and `frame` return
    the problems that are to be expected.
    """

    def __init__(self, env: Env, config: RunConfig, *, checking: bool = True) -> None:
        super().__init__(env)
        self._renderer = Renderer(env, config.watch.draw)
        self._is_simulator = config.simulator.single_instance or bool(config.simulator.keepalive)
        monitors: list[Any] = [each for each in layers_of(env)[1:] if type(each).__module__ == _MONITOR_MODULE]
        self._inner_monitor: Any = monitors[0] if monitors and not config.script else None
        self._checking = checking
        self._shape = env.observation_space.shape
        self._checks_actions = checking and isinstance(env.action_space, gym.spaces.Box)
        name = config.simulator.keepalive
        self._keepalive = Keepalive(keepalive_method(env, name)) if name else None
        self._env_lock: AbstractContextManager[None] = self._keepalive or nullcontext()
        self._mismatch: Finding | None = None
        self._shared_variables: SharedVariables | None = None
        self._reseeding = ReseedingWatch(env)
        self._sampler: LineSampler | None = None
        self.between_episodes: Callable[[], None] | None = None

    def __getattr__(self, name: str) -> Any:
        if name == "env" or name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.env, name)  # a script may use attributes of its own environment

    def step(self, action: Any) -> StepResult:
        if self._checks_actions and not np.isfinite(action).all():  # it may be on its way to a real motor
            raise ValueError(f"the policy chose the action {action}, which has nan or inf in it")
        with self._env_lock:
            result = self.env.step(action)
        if self._keepalive:
            self._keepalive.note_step()
        self._check(result[0])
        if self._inner_monitor and (result[2] or result[3]) and "episode" not in result[4]:
            return *result[:4], {**result[4], **self._missing_episode_info()}
        return result

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        if self.between_episodes:
            self.between_episodes()
        if arguments.get("seed") is not None:
            # SB3's `EpisodicLifeEnv` would drop the seed and play on, unless the game was over.
            for layer in self._life_wrappers():
                layer.was_real_done = True
        with self._env_lock:
            result = self.env.reset(**arguments)
        self._check(result[0])
        return result

    def close(self) -> None:
        self.stop_keepalive_thread()
        self.env.close()

    def reins_call(self, method: str, *arguments: Any) -> Any:
        """Call one of this wrapper's methods by name. It is the engine's one entry point through `env_method`."""
        return getattr(self, method)(*arguments)

    def call_in_worker(self, method: str, *arguments: Any) -> Any:
        """Call a method that only looks at the environment. Return its error, which would end a worker if raised."""
        try:
            return getattr(self, method)(*arguments)
        except Exception as error:
            return WorkerError(f"{exception_summary(error)}\nIn the environment's process:\n{traceback_of(error)}")

    def stop_keepalive_thread(self) -> None:
        if self._keepalive:
            self._keepalive.stop()

    def describe(self) -> EnvDescription | BadSetting:
        try:
            return describe(self.env)
        except BadSetting as problem:
            return problem

    def title(self) -> str:
        """Return the environment's registered id, or else its class name."""
        spec = self.unwrapped.spec
        return spec.id if spec else type(innermost(self)).__name__

    def recipe(self) -> dict[str, Any] | None:
        return recipe_of(self.env)

    def source_files(self) -> tuple[dict[Path, list[str]], list[Path]]:
        """Return the user's files that define the environment, with its classes in each, and all that those import."""
        defining = files_defining(objects_of(self.env))
        return defining, with_imports(defining)

    def track_variables(self, held_elsewhere: Collection[int] = ()) -> None:
        """Start to track the variables of modules and classes that the environment uses, from their present values."""
        self._shared_variables = SharedVariables(objects_of(self.env), held_elsewhere)

    def variables_kept(self) -> AbstractContextManager[None]:
        """Return a context that undoes what another instance does to the variables that this one shares with it."""
        return self._shared_variables.kept() if self._shared_variables else nullcontext()

    def random_state(self) -> RandomState:
        """Return the global random state of this process, which may be a worker's."""
        return capture_random_state()

    def set_random_state(self, random_state: RandomState) -> None:
        restore_random_state(random_state)

    def mismatch(self) -> Finding | None:
        """Return the finding for the first observation that did not match its space, but that SB3 could store."""
        return self._mismatch

    def reseeded_generator(self) -> str | None:
        """Name a generator that `reset` gives the same seed each time. Call it just after each of a few resets."""
        return self._reseeding.look()

    def sample_lines(self) -> None:
        """Start to sample the lines that this worker's steps are in."""
        self._sampler = LineSampler()

    def slowest_lines(self) -> SlowLines:
        return self._sampler.finish() if self._sampler else []

    def keymap(self) -> KeyMap:
        return keymap_for(self.env)

    def bounds_before_rescaling(self) -> tuple[Any, Any] | None:
        """Return the lowest and highest action below the outermost `RescaleAction`, if there is one."""
        inner: list[Any] = [each.env for each in layers_of(self.env) if isinstance(each, gym.wrappers.RescaleAction)]
        return (inner[0].action_space.low, inner[0].action_space.high) if inner else None

    def action_space_before_adapting(self) -> gym.Space[Any] | None:
        """Return the environment's own action space, if there is a `SpaceAdapter`."""
        return next((each.env.action_space for each in layers_of(self.env) if isinstance(each, SpaceAdapter)), None)

    def expecting_frames(self) -> AbstractContextManager[None]:
        """Return a context in which the environment expects to be rendered, so that its steps make visual effects."""
        return self._renderer.expecting_frames()

    def drive(self, action: Any) -> StepResult:
        """Take one step with the user's action."""
        with self.expecting_frames():
            return self.step(action)

    def capture(self) -> state.EnvState | state.NotCapturable:
        """Return the environment's state for a checkpoint, or the reason why it cannot be copied."""
        if self._is_simulator:
            return state.NotCapturable(_SIMULATOR_STATE)
        if not self._shared_variables:
            return state.NotCapturable("it could not be inspected")
        try:
            return state.capture(self.env, self._shared_variables)
        except state.NotCapturable as problem:
            return problem

    def restore(self, saved: state.EnvState, moved_from: str) -> state.NotCapturable | None:
        if self._is_simulator:  # the checkpoint may be from before the settings said so
            return state.NotCapturable(_SIMULATOR_STATE)
        if not self._shared_variables:
            return state.NotCapturable("it could not be inspected")
        try:
            state.restore(self.env, self._shared_variables, saved, moved_from)
        except state.NotCapturable as problem:
            return problem
        return None

    def frame(self) -> ImageFrame | TextFrame | Finding | None:
        """Render a frame. Return None if the environment gives none, and a finding if rendering raises."""
        try:
            with self._env_lock:
                return self._renderer.frame()
        except (Exception, SystemExit) as error:
            return catalogue.render(exception_summary(error), traceback_of(error))

    def _life_wrappers(self) -> list[Any]:
        """Return the layers that end an episode at each lost life, as SB3's `EpisodicLifeEnv` does."""
        return [each for each in layers_of(self.env) if "was_real_done" in getattr(each, "__dict__", ())]

    def _missing_episode_info(self) -> dict[str, Any]:
        """Return what `Monitor` would have added to `info`, had no wrapper above it ended the episode or dropped that.

        Without it, no episode would be counted, and an evaluation would never end.
        """
        if not all(each.was_real_done for each in self._life_wrappers()):
            return {}
        rewards = self._inner_monitor.rewards
        seconds = time.time() - self._inner_monitor.t_start
        return {"episode": {"r": round(sum(rewards), 6), "l": len(rewards), "t": seconds}}

    def _check(self, observation: Any) -> None:
        if not self._checking or (isinstance(observation, np.ndarray) and observation.shape == self._shape):
            return
        try:
            finding = mismatch(observation, self.observation_space)
        except Exception as error:  # a worker has no boundary of its own
            self._checking = False
            summary = exception_summary(error)
            finding = catalogue.internal_error(0, Part.STEP_CHECKS.value, summary, traceback_of(error))
        if finding and finding.is_error:
            raise FindingError(finding)
        self._mismatch = self._mismatch or finding
