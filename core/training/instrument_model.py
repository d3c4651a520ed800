"""Install the engine's hooks on any SB3 model, and remove them again.

The model's class is swapped for a thin subclass: patched instance attributes would be pickled into checkpoints.
"""

import copy
import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Protocol

import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback, ConvertCallback
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.type_aliases import RolloutReturn

from .time_split import CALLBACKS, EVALUATION, POLICY, REINS, SAVING, UPDATE, TimeSplit, env_steps_timed


class Interrupt(BaseException):
    """A hook raises this to end the current rollout or update.

    The subclass catches it. `learn()` then returns normally after a rollout, or goes on after an update.
    """


class Abandon(BaseException):
    """The hook `during_callback` raises this to end that call of the user's callback. Training goes on."""


class Hooks(Protocol):
    """An instrumented model calls these methods at the safe points of `learn()`."""

    def before_rollout(self) -> None:
        """Run between an update and the next rollout, where nothing is half done."""

    def before_action(self) -> None:
        """Run after the last step is stored and before the next action is chosen. Only off-policy models call it."""

    def after_step(self, step: dict[str, Any]) -> None:
        """Run after the environments have stepped, and before the step is stored.

        `step` holds the local variables of SB3's `collect_rollouts`.
        """

    def before_update(self) -> None: ...

    def before_minibatch(self) -> None:
        """Run before the first optimiser step of a minibatch, so before it changes any weight."""

    def after_update(self) -> None: ...

    def during_callback(self, episode_starts: Any) -> None:
        """Run when one of the user's callbacks is about to call `predict`, as an evaluation does.

        `episode_starts` is that call's keyword argument `episode_start`, or None.
        """

    def failed(self, error: BaseException) -> None:
        """Handle an error that is about to propagate out of `learn()`."""


class _CallbackProxy:
    """Wrap the callback of `learn()` during a rollout, and call `Hooks.after_step` after its `on_step`."""

    def __init__(self, callback: BaseCallback, hooks: Hooks, split: TimeSplit) -> None:
        self._callback = callback
        self._split = split
        is_placeholder = type(callback) is ConvertCallback and callback.callback is None
        self._part = POLICY if is_placeholder else CALLBACKS
        self._hooks = hooks
        self._step: dict[str, Any] = {}
        self.is_calling = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._callback, name)

    def update_locals(self, step: dict[str, Any]) -> None:
        self._step = step
        self._callback.update_locals(step)

    def on_rollout_start(self) -> None:
        self._split.switch(self._part)
        self._callback.on_rollout_start()
        self._split.switch(POLICY)

    def on_rollout_end(self) -> None:
        self._split.switch(self._part)
        self._callback.on_rollout_end()
        self._split.switch(POLICY)

    def on_step(self) -> bool:
        self._split.switch(self._part)
        self.is_calling = True
        try:
            continue_training = self._callback.on_step()
        except Abandon:
            continue_training = True
        finally:
            self.is_calling = False
        self._split.switch(REINS)
        self._hooks.after_step(self._step)
        self._split.switch(POLICY)
        return continue_training


@contextmanager
def instrumented(
    model: BaseAlgorithm,
    hooks: Hooks,
    split: TimeSplit,
    around_update: Callable[[], AbstractContextManager[None]],
    *,
    open_ended: bool,
) -> Iterator[None]:
    """Make `model` call `hooks` at the safe points of `learn()`, and count its time in `split`, during the block.

    `around_update` makes a context manager to put around each `train()`. `open_ended` is for a `learn()` that has not
    begun: it makes SB3's loop endless so that the budget can change, and `before_rollout` must then end it.
    """
    original_class: Any = type(model)
    interrupted_result = (
        RolloutReturn(0, 0, continue_training=False) if isinstance(model, OffPolicyAlgorithm) else False
    )
    current_proxy: list[_CallbackProxy] = []
    changed_noise: list[Any] = []

    def noting_noise(hook: Callable[[], None]) -> None:
        """Call a hook, and note any action noise that a command sets there: SB3 reads it only once for a rollout."""
        before = model.action_noise
        split.switch(REINS)
        hook()
        split.switch(POLICY)
        if model.action_noise is not before:
            changed_noise[:] = [model.action_noise]

    class Instrumented(original_class):  # type: ignore[misc]
        """Call the hooks around the algorithm's own methods."""

        action_noise: Any

        def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
            """Copy or pickle the model as its original class, so that a self-play opponent, say, has no hooks."""
            return object.__new__, (original_class,), vars(self)

        def _setup_learn(self, *args: Any, **kwargs: Any) -> tuple[float, Any]:
            if not open_ended:
                return super()._setup_learn(*args, **kwargs)  # type: ignore[no-any-return]
            # SB3's `_setup_learn` resets the action noise, even where the episode goes on.
            noise = copy.deepcopy(self.action_noise) if self._last_obs is not None else None
            _, callback = super()._setup_learn(*args, **kwargs)
            self.action_noise = noise or self.action_noise
            return math.inf, callback

        def _update_current_progress_remaining(self, num_timesteps: int, total_timesteps: float) -> None:
            super()._update_current_progress_remaining(num_timesteps, self._total_timesteps)

        def collect_rollouts(self, env: Any, *args: Any, **kwargs: Any) -> Any:
            current_proxy[:] = [_CallbackProxy(args[0] if args else kwargs.pop("callback"), hooks, split)]
            changed_noise.clear()
            try:
                noting_noise(hooks.before_rollout)
                return super().collect_rollouts(env, current_proxy[0], *args[1:], **kwargs)
            except Interrupt:
                return interrupted_result
            except BaseException as error:
                hooks.failed(error)
                raise

        def _sample_action(self, *args: Any, **kwargs: Any) -> Any:
            noting_noise(hooks.before_action)
            if changed_noise and len(args) > 1:
                args = args[0], *changed_noise, *args[2:]
            return super()._sample_action(*args, **kwargs)

        def predict(self, *args: Any, **kwargs: Any) -> Any:
            if current_proxy and current_proxy[0].is_calling:
                split.switch(EVALUATION)  # until the callback returns
                hooks.during_callback(kwargs.get("episode_start"))
            return super().predict(*args, **kwargs)

        def save(self, *args: Any, **kwargs: Any) -> Any:
            with split.counting(SAVING):
                return super().save(*args, **kwargs)

        def train(self, *args: Any, **kwargs: Any) -> None:
            try:
                split.switch(REINS)
                hooks.before_update()
                with around_update():
                    split.switch(UPDATE)
                    super().train(*args, **kwargs)
                split.switch(REINS)
                hooks.after_update()
            except Interrupt:
                return
            except BaseException as error:
                hooks.failed(error)
                raise

    def before_optimizer_step(optimizer: torch.optim.Optimizer, *_: Any) -> None:
        # Interrupting a later optimiser would leave a minibatch half applied.
        if optimizer is _optimizers(model)[0]:
            hooks.before_minibatch()

    Instrumented.__name__ = original_class.__name__
    Instrumented.__module__ = original_class.__module__
    Instrumented.__qualname__ = original_class.__qualname__
    optimizers = (each for each in _optimizers(model) if hasattr(each, "register_step_pre_hook"))  # torch 2 has it
    handles = [optimizer.register_step_pre_hook(before_optimizer_step) for optimizer in optimizers]
    model.__class__ = Instrumented
    try:
        with split.counting(POLICY), env_steps_timed(model, split):
            yield
    finally:
        model.__class__ = original_class
        for handle in handles:
            handle.remove()


def _optimizers(model: Any) -> list[torch.optim.Optimizer]:
    """Return the optimisers that can step first in a minibatch, in the order that they step.

    SAC steps its entropy optimiser first. The critic's takes its place if the user later fixes `ent_coef`.
    """
    main: Any = getattr(getattr(model, "critic", model.policy), "optimizer", None)
    entropy = getattr(model, "ent_coef_optimizer", None)
    return [entropy, main] if entropy and not hasattr(model, "policy_delay") else [main]
