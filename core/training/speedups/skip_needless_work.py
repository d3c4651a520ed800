"""Skip work in the policy's modules and distributions that has no effect on the weights."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from stable_baselines3 import A2C, PPO, SAC, TD3
from torch import Tensor, nn
from torch.distributions import Distribution

from ...config.policy_kwargs import CLASSES
from .skip_conversions import Replacement, faster_conversions

_PLAIN_LAYERS = {nn.Sequential, nn.ModuleDict, nn.Linear, nn.Conv2d, nn.Flatten, nn.Hardtanh}
_PLAIN_LAYERS |= {getattr(nn, name) for name in CLASSES["activation_fn"]}


@contextmanager
def unchecked_distributions() -> Iterator[None]:
    """Turn off the argument validation of `torch.distributions` for the block.

    It mostly looks for NaN, which `StepMonitor` and `ReinsWrapper` detect far more cheaply.
    """
    before = Distribution._validate_args
    Distribution.set_default_validate_args(False)
    try:
        yield
    finally:
        Distribution.set_default_validate_args(before)


@contextmanager
def fast_modules(model: Any) -> Iterator[None]:
    """Replace slow methods of the policy's modules for the block, and skip gradients that have no effect.

    Use this only on a model that none of the user's code can reach. A policy with other than SB3's modules and plain
    torch layers is left as it is.
    """
    kinds = {type(each) for each in model.policy.modules()}
    with ExitStack() as undoing:
        if all(each in _PLAIN_LAYERS or each.__module__.startswith("stable_baselines3.") for each in kinds):
            for owner, name, method in (*_fast_methods(model.policy), *faster_conversions(model), *_entropy(model)):
                owner.__dict__[name] = method  # a saved model has only the policy's weights
                undoing.callback(owner.__dict__.pop, name)
            if isinstance(model, SAC | TD3) and hasattr(model.actor.optimizer, "register_step_post_hook"):  # torch 2
                undoing.enter_context(_without_wasted_gradients(model))
        yield


def _fast_methods(policy: nn.Module) -> list[Replacement]:
    """Return faster methods for the policy's modules.

    At every step SB3 walks through the layers: twice in `set_training_mode`, to switch dropout and batch norm, and once
    in `parameters`, to find the device.
    """
    weights = list(policy.parameters())
    return [
        (policy, "set_training_mode", lambda _mode: None),
        (policy, "parameters", lambda: iter(weights)),
        *((each, "forward", _fast_forward(each)) for each in policy.modules() if type(each) is nn.Sequential),
    ]


def _fast_forward(layers: nn.Sequential) -> Callable[[Tensor], Tensor]:
    """Return a `forward` for `layers` that skips torch's checks for hooks and its look-up of weights by name."""

    def direct(layer: nn.Module) -> Callable[[Tensor], Tensor]:
        if type(layer) is not nn.Linear:
            return layer.forward
        weight = layer.weight
        bias = layer.bias
        return lambda value: nn.functional.linear(value, weight, bias)

    steps = [direct(layer) for layer in layers]

    def forward(value: Tensor) -> Tensor:
        for step in steps:
            value = step(value)
        return value

    return forward


def _entropy(model: Any) -> Iterator[Replacement]:
    """Yield an `entropy` that has no gradient while `ent_coef` is 0, as it is by default: that would only add zeros."""
    if isinstance(model, PPO | A2C):
        usual = model.policy.action_dist.entropy

        def entropy() -> Any:
            with torch.set_grad_enabled(bool(model.ent_coef) and torch.is_grad_enabled()):
                return usual()

        yield model.policy.action_dist, "entropy", entropy


@contextmanager
def _without_wasted_gradients(model: Any) -> Iterator[None]:
    """Freeze the critic while the actor is updated.

    The actor's loss runs through the critic, so SB3 would compute the critic's gradients from it and then discard them.
    """
    actors = set(model.actor.parameters())  # with a shared features extractor, which only that loss trains
    weights = [each for each in model.critic.parameters() if each.requires_grad and each not in actors]

    def freeze(*_: object) -> None:
        if model._n_updates % getattr(model, "policy_delay", 1) == 0:  # the actor is updated next
            for each in weights:
                each.requires_grad = False

    def unfreeze(*_: object) -> None:
        for each in weights:
            each.requires_grad = True

    with (
        model.critic.optimizer.register_step_post_hook(freeze),
        model.actor.optimizer.register_step_post_hook(unfreeze),
    ):
        try:
            yield
        finally:
            unfreeze()
