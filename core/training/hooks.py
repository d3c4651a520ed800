"""Puts the engine's hooks on any SB3 model, and takes them off again.

The model's class is swapped for a thin subclass: patched instance attributes would be pickled into checkpoints.
"""

import copy
import math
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
        action_noise: Any

        def _init_callback(self, callback: Any, progress_bar: bool = False) -> Any:
            ours: BaseCallback = _StepCallback(hooks)
            if callback is not None:
                ours = CallbackList([super()._init_callback(callback), ours])
            return super()._init_callback(ours, progress_bar)

        def _setup_learn(self, *args: Any, **kwargs: Any) -> tuple[float, Any]:
            # SB3 resets the action noise, even where the episode goes on.
            noise = copy.deepcopy(self.action_noise) if self._last_obs is not None else None
            _, callback = super()._setup_learn(*args, **kwargs)
            self.action_noise = noise or self.action_noise
            return math.inf, callback  # the budget can change, so `before_rollout` ends the loop

        def _update_current_progress_remaining(self, num_timesteps: int, total_timesteps: float) -> None:
            super()._update_current_progress_remaining(num_timesteps, self._total_timesteps)

        def collect_rollouts(self, *args: Any, **kwargs: Any) -> Any:
            try:
                hooks.before_rollout()
                return super().collect_rollouts(*args, **kwargs)
            except Interrupt:
                return ended

        def _sample_action(self, learning_starts: int, _noise: Any = None, n_envs: int = 1) -> Any:
            hooks.before_action()
            return super()._sample_action(learning_starts, self.action_noise, n_envs)  # it may just have changed

        def train(self, *args: Any, **kwargs: Any) -> None:
            try:
                hooks.before_update()
                super().train(*args, **kwargs)
                hooks.after_update()
            except Interrupt:
                return

    def before_optimizer_step(optimizer: torch.optim.Optimizer, *_: Any) -> None:
        # Interrupting a later one would leave a minibatch half applied.
        if optimizer is _optimizers(model)[0]:
            hooks.before_minibatch()

    Instrumented.__name__ = stock.__name__
    handles = [optimizer.register_step_pre_hook(before_optimizer_step) for optimizer in _optimizers(model)]
    model.__class__ = Instrumented
    try:
        yield
    finally:
        model.__class__ = stock
        for handle in handles:
            handle.remove()


def _optimizers(model: Any) -> list[torch.optim.Optimizer]:
    """Those that can come first in a minibatch, in their order. A learned entropy weight may be fixed later on."""
    main: torch.optim.Optimizer = getattr(model, "critic", model.policy).optimizer
    entropy = getattr(model, "ent_coef_optimizer", None)
    return [entropy, main] if entropy and not hasattr(model, "policy_delay") else [main]
