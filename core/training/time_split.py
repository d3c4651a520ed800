"""Count the training thread's seconds towards the environment, the policy, the update and the other parts of a run."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Any

from ..runs.metrics import TimePart

POLICY = TimePart.POLICY.value
ENVIRONMENT = TimePart.ENVIRONMENT.value
UPDATE = TimePart.UPDATE.value
EVALUATION = TimePart.EVALUATION.value
SAVING = TimePart.SAVING.value
CALLBACKS = TimePart.CALLBACKS.value
REINS = TimePart.REINS.value
NOT_COUNTED = ""
"""Pauses, takeovers, the waits of a slow pace, and a script's own code outside `learn()` belong to no part."""


class TimeSplit:
    """Add up the seconds of each part. The thread is in exactly one at any moment.

    It switches several times a step, so parts are plain strings, which hash faster than the members of `TimePart`.
    """

    def __init__(self) -> None:
        self._seconds = dict.fromkeys([NOT_COUNTED, *(each.value for each in TimePart)], 0.0)
        self.current = NOT_COUNTED
        self.switched_at = perf_counter()

    def switch(self, part: str) -> None:
        now = perf_counter()
        self._seconds[self.current] += now - self.switched_at
        self.switched_at = now
        self.current = part

    @contextmanager
    def counting(self, part: str) -> Iterator[None]:
        """Count a `with` block towards `part`, and then go back to the part before."""
        before = self.current
        self.switch(part)
        try:
            yield
        finally:
            self.switch(before)

    def seconds(self) -> dict[TimePart, float]:
        """Return the seconds of each part so far. Callbacks are left out unless the run has some."""
        return {each: self._seconds[each.value] for each in TimePart if self._seconds[each.value] or each != CALLBACKS}


@contextmanager
def env_steps_timed(model: Any, split: TimeSplit) -> Iterator[None]:
    """Count the steps of the model's VecEnv in a rollout towards the environment, for the duration of the block.

    SB3 has no hook before a step. The method is replaced in its class, since a copy of the VecEnv, which a script may
    make, would take an instance's own along.
    """
    owner: Any = next(each for each in type(model.env).__mro__ if "step" in vars(each))
    original = owner.step

    def step(env: Any, *args: Any, **kwargs: Any) -> Any:
        if env is not model.env or split.current != POLICY:
            return original(env, *args, **kwargs)
        split.switch(ENVIRONMENT)
        result = original(env, *args, **kwargs)
        split.switch(POLICY)
        return result

    owner.step = step
    try:
        yield
    finally:
        owner.step = original
