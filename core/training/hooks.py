"""Puts the engine's hooks on any SB3 model, and takes them off again.

The model's class is swapped for a thin subclass: patched instance attributes would be pickled into checkpoints.
"""

import copy
import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Protocol

import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.type_aliases import RolloutReturn


class Interrupt(BaseException):
    """Raised by a hook to end the rollout or update under way. `learn()` never sees it, and returns normally."""


class Abandon(BaseException):
    """Raised by `during_callback` to end that call of the user's callback. Training goes on."""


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

    def during_callback(self, episode_starts: Any) -> None:
        """One of the user's callbacks is about to predict an action, as an evaluation does."""

    def failed(self, error: BaseException) -> None:
        """The error is on its way out of `learn()`."""


class _CallbackProxy:
    """Stands in for `learn()`'s own callback during a rollout, and lets it speak first."""

    def __init__(self, callback: BaseCallback, hooks: Hooks) -> None:
        self._callback = callback
        self._hooks = hooks
        self._step: dict[str, Any] = {}
        self.is_calling = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._callback, name)

    def update_locals(self, step: dict[str, Any]) -> None:
        self._step = step
        self._callback.update_locals(step)

    def on_step(self) -> bool:
        self.is_calling = True
        try:
            goes_on = self._callback.on_step()
        except Abandon:
            goes_on = True
        finally:
            self.is_calling = False
        self._hooks.after_step(self._step)
        return goes_on


@contextmanager
def instrumented(
    model: BaseAlgorithm, hooks: Hooks, around_update: Callable[[], AbstractContextManager[None]], *, open_ended: bool
) -> Iterator[None]:
    """`open_ended` is for a `learn()` that has not begun: its budget can then change, so `before_rollout` ends it."""
    stock: Any = type(model)
    ended = RolloutReturn(0, 0, continue_training=False) if isinstance(model, OffPolicyAlgorithm) else False
    listening: list[_CallbackProxy] = []

    class Instrumented(stock):  # type: ignore[misc]
        action_noise: Any

        def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
            """A copy, such as an opponent for self-play, is a plain model."""
            return object.__new__, (stock,), vars(self)

        def _setup_learn(self, *args: Any, **kwargs: Any) -> tuple[float, Any]:
            if not open_ended:
                return super()._setup_learn(*args, **kwargs)  # type: ignore[no-any-return]
            # SB3 resets the action noise, even where the episode goes on.
            noise = copy.deepcopy(self.action_noise) if self._last_obs is not None else None
            _, callback = super()._setup_learn(*args, **kwargs)
            self.action_noise = noise or self.action_noise
            return math.inf, callback

        def _update_current_progress_remaining(self, num_timesteps: int, total_timesteps: float) -> None:
            super()._update_current_progress_remaining(num_timesteps, self._total_timesteps)

        def collect_rollouts(self, env: Any, *args: Any, **kwargs: Any) -> Any:
            listening[:] = [_CallbackProxy(args[0] if args else kwargs.pop("callback"), hooks)]
            try:
                hooks.before_rollout()
                return super().collect_rollouts(env, listening[0], *args[1:], **kwargs)
            except Interrupt:
                return ended
            except BaseException as error:
                hooks.failed(error)
                raise

        def _sample_action(self, learning_starts: int, _noise: Any = None, n_envs: int = 1) -> Any:
            hooks.before_action()
            return super()._sample_action(learning_starts, self.action_noise, n_envs)  # it may just have changed

        def predict(self, *args: Any, **kwargs: Any) -> Any:
            if listening and listening[0].is_calling:
                hooks.during_callback(kwargs.get("episode_start"))
            return super().predict(*args, **kwargs)

        def train(self, *args: Any, **kwargs: Any) -> None:
            try:
                hooks.before_update()
                with around_update():
                    super().train(*args, **kwargs)
                hooks.after_update()
            except Interrupt:
                return
            except BaseException as error:
                hooks.failed(error)
                raise

    def before_optimizer_step(optimizer: torch.optim.Optimizer, *_: Any) -> None:
        # Interrupting a later one would leave a minibatch half applied.
        if optimizer is _optimizers(model)[0]:
            hooks.before_minibatch()

    Instrumented.__name__ = stock.__name__
    Instrumented.__module__ = stock.__module__
    Instrumented.__qualname__ = stock.__qualname__
    optimizers = (each for each in _optimizers(model) if hasattr(each, "register_step_pre_hook"))  # torch 2 has it
    handles = [optimizer.register_step_pre_hook(before_optimizer_step) for optimizer in optimizers]
    model.__class__ = Instrumented
    try:
        yield
    finally:
        model.__class__ = stock
        for handle in handles:
            handle.remove()


def _optimizers(model: Any) -> list[torch.optim.Optimizer]:
    """Those that can come first in a minibatch, in their order. A learned entropy weight may be fixed later on."""
    main: Any = getattr(getattr(model, "critic", model.policy), "optimizer", None)
    entropy = getattr(model, "ent_coef_optimizer", None)
    return [entropy, main] if entropy and not hasattr(model, "policy_delay") else [main]
