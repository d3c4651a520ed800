"""Puts the engine's hooks on any SB3 model, and takes them off again.

The model's class is swapped for a thin subclass: patched instance attributes would be pickled into checkpoints.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback, CallbackList
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.type_aliases import RolloutReturn


class Interrupt(BaseException):
    """Raised by a hook to end the rollout or update under way. `learn()` never sees it, and returns normally."""


class Hooks(Protocol):
    def before_rollout(self) -> None:
        """Between an update and the next rollout, where nothing is half done."""

    def before_action(self) -> None:
        """Off-policy only: the last step is stored, and the next action is not yet chosen."""

    def after_step(self, step: dict[str, Any]) -> None:
        """The environments have stepped, and nothing is stored yet. `step` holds SB3's local variables."""

    def before_update(self) -> None: ...

    def before_minibatch(self) -> None:
        """Before any weight changes for this minibatch."""

    def after_update(self) -> None: ...


class _StepCallback(BaseCallback):
    def __init__(self, hooks: Hooks) -> None:
        super().__init__()
        self._hooks = hooks

    def _on_step(self) -> bool:
        self._hooks.after_step(self.locals)
        return True


@contextmanager
def instrumented(model: BaseAlgorithm, hooks: Hooks) -> Iterator[None]:
    stock: Any = type(model)
    ended = RolloutReturn(0, 0, continue_training=False) if isinstance(model, OffPolicyAlgorithm) else False

    class Instrumented(stock):  # type: ignore[misc]
        def _init_callback(self, callback: Any, progress_bar: bool = False) -> Any:
            ours: BaseCallback = _StepCallback(hooks)
            if callback is not None:
                ours = CallbackList([super()._init_callback(callback), ours])
            return super()._init_callback(ours, progress_bar)

        def collect_rollouts(self, *args: Any, **kwargs: Any) -> Any:
            try:
                hooks.before_rollout()
                return super().collect_rollouts(*args, **kwargs)
            except Interrupt:
                return ended

        def _sample_action(self, *args: Any, **kwargs: Any) -> Any:
            hooks.before_action()
            return super()._sample_action(*args, **kwargs)

        def train(self, *args: Any, **kwargs: Any) -> None:
            try:
                hooks.before_update()
                super().train(*args, **kwargs)
                hooks.after_update()
            except Interrupt:
                return

    Instrumented.__name__ = stock.__name__
    handle = _first_optimizer(model).register_step_pre_hook(lambda *_: hooks.before_minibatch())
    model.__class__ = Instrumented
    try:
        yield
    finally:
        model.__class__ = stock
        handle.remove()


def _first_optimizer(model: Any) -> torch.optim.Optimizer:
    """Interrupting a later one would leave a minibatch half applied."""
    optimizer: torch.optim.Optimizer = (
        getattr(model, "ent_coef_optimizer", None) or getattr(model, "critic", model.policy).optimizer
    )
    return optimizer
