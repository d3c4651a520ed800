"""Ways to train faster that leave every bit of the weights as it is."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from stable_baselines3 import SAC, TD3
from torch import Tensor, nn
from torch.distributions import Distribution

from .shortcuts import QuickAdam, quick_clip, rehearsal_agrees

_PLAIN_LAYERS = {
    nn.Sequential,
    nn.ModuleDict,
    nn.Linear,
    nn.Conv2d,
    nn.Flatten,
    nn.ReLU,
    nn.Tanh,
    nn.Hardtanh,
    nn.ELU,
    nn.GELU,
}


class QuickUpdate:
    """While entered, torch's optimiser and clipping take the shortcuts. Nothing outside an update meets them."""

    def __init__(self, model: Any) -> None:
        optimizers = [getattr(each, "optimizer", None) for each in model.policy.modules()]
        optimizers.append(getattr(model, "ent_coef_optimizer", None))
        self._quick = [QuickAdam(each) for each in optimizers if each and QuickAdam.suits(each) and rehearsal_agrees()]
        self._entered: list[QuickAdam] = []
        self._clip = nn.utils.clip_grad_norm_

    def __enter__(self) -> None:
        # A scheduler of torch's puts a `step` of its own there.
        self._entered = [each for each in self._quick if vars(each.adam).keys().isdisjoint(("step", "zero_grad"))]
        for each in self._entered:
            each.adam.step, each.adam.zero_grad = each.step, each.zero_grad
        self._clip = nn.utils.clip_grad_norm_
        if self._entered and self._clip is nn.utils.clip_grad.clip_grad_norm_:
            nn.utils.clip_grad_norm_ = quick_clip

    def __exit__(self, *_: object) -> None:
        nn.utils.clip_grad_norm_ = self._clip
        for each in self._entered:
            del each.adam.step, each.adam.zero_grad


@contextmanager
def unchecked_distributions() -> Iterator[None]:
    """Torch checks each distribution's arguments, mostly for NaN. The observer and `Tap` look for that far cheaper."""
    before = Distribution._validate_args
    Distribution.set_default_validate_args(False)
    try:
        yield
    finally:
        Distribution.set_default_validate_args(before)


@contextmanager
def streamlined(model: Any) -> Iterator[None]:
    """For a model that no code of the user's can reach. One with layers of other kinds is left as it is."""
    kinds = {type(each) for each in model.policy.modules()}
    with ExitStack() as undoing:
        if all(each in _PLAIN_LAYERS or each.__module__.startswith("stable_baselines3.") for each in kinds):
            for module, name, method in _quicker_methods(model.policy):
                vars(module)[name] = method  # a saved model has only the policy's weights
                undoing.callback(vars(module).pop, name)
            if isinstance(model, SAC | TD3):
                undoing.enter_context(_without_wasted_gradients(model))
        yield


def _quicker_methods(policy: nn.Module) -> list[tuple[nn.Module, str, Callable[..., Any]]]:
    """At every step SB3 walks through the layers: twice to switch dropout and batch norm, and once for the device."""
    weights = list(policy.parameters())
    return [
        (policy, "set_training_mode", lambda _mode: None),
        (policy, "parameters", lambda: iter(weights)),
        *((each, "forward", _chained(each)) for each in policy.modules() if type(each) is nn.Sequential),
    ]


def _chained(layers: nn.Sequential) -> Callable[[Tensor], Tensor]:
    """Torch looks for hooks around each layer, and finds its weights by name."""

    def direct(layer: nn.Module) -> Callable[[Tensor], Tensor]:
        if type(layer) is not nn.Linear:
            return layer.forward
        weight, bias = layer.weight, layer.bias
        return lambda value: nn.functional.linear(value, weight, bias)

    steps = [direct(layer) for layer in layers]

    def forward(value: Tensor) -> Tensor:
        for step in steps:
            value = step(value)
        return value

    return forward


@contextmanager
def _without_wasted_gradients(model: Any) -> Iterator[None]:
    """The actor's loss runs through the critic, whose gradients from it SB3 works out and then throws away."""
    weights = [each for each in model.critic.optimizer.param_groups[0]["params"] if each.requires_grad]

    def freeze(*_: object) -> None:
        if model._n_updates % getattr(model, "policy_delay", 1) == 0:  # the actor's turn is next
            for each in weights:
                each.requires_grad = False

    def thaw(*_: object) -> None:
        for each in weights:
            each.requires_grad = True

    with model.critic.optimizer.register_step_post_hook(freeze), model.actor.optimizer.register_step_post_hook(thaw):
        try:
            yield
        finally:
            thaw()
