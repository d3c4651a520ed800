"""Ask the user's own controller, the function that `teach.controller` names, for the actions of a takeover."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from ...doctor.error_findings import exception_summary, traceback_of
from ...doctor.stacks import stack_of
from ...envs.adapters import adapted_action
from ...envs.importing import import_named
from ...envs.keymaps.keymap import Action
from ...errors import BadInput
from ...findings import catalogue
from ...findings.finding import Finding
from ..shared_state import TrainingState
from ..vec_env.wrapped_observations import Observation, as_the_env_gave_it
from .validate_actions import checked_action


class UserController:
    """Call the controller with raw observations, and check its actions.

    If it is a class, each episode gets a new instance to call. Whatever goes wrong is given to `report` as a finding.
    """

    def __init__(self, state: TrainingState, report: Callable[[Finding], None]) -> None:
        self._state = state
        self._report = report
        self._name = state.config.teach.controller or ""
        self._function: Any = None
        self._own_space = state.envs.call("action_space_before_adapting")
        self._own_bounds = state.envs.call("bounds_before_rescaling") if state.config.repair.rescale_actions else None

    def start_episode(self) -> None:
        self._function = None

    def action(self, stored_observation: Observation) -> Action | None:
        """Return the controller's action, or None if it has failed."""
        state = self._state
        observation = as_the_env_gave_it(state.model.env, stored_observation)
        try:
            if self._function is None:
                named = import_named("teach.controller", self._name)
                self._function = named() if inspect.isclass(named) else named
            action = self._function(observation)
            action = self._in_bounds(action if self._own_space is None else adapted_action(action, self._own_space))
            return checked_action(action, state.model.env, masked=state.config.algorithm.uses_masks)
        except BadInput as error:
            self._report(catalogue.controller(state.steps, self._name, getattr(error, "problem", str(error))))
        except (Exception, SystemExit) as error:
            stack = stack_of(error)
            place = stack.place if stack.own_line else ""
            self._report(
                catalogue.controller(state.steps, self._name, exception_summary(error), traceback_of(error), place)
            )
        return None

    def _in_bounds(self, action: Any) -> Any:
        """Clip a continuous action as SB3 clips a policy's, and scale it if the agent acts in [-1, 1]."""
        space = self._state.model.action_space
        numbers = np.asarray(action)
        if not (isinstance(space, spaces.Box) and numbers.dtype.kind in "biuf" and numbers.size == space.low.size):
            return action
        numbers = numbers.reshape(space.shape)
        if self._own_bounds:
            low, high = self._own_bounds
            numbers = 2 * (numbers - low) / (high - low) - 1
        return numbers.clip(space.low, space.high).tolist()
