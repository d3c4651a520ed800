"""Run Adam's step and gradient clipping with torch's own kernels, but without the Python around them.

For a small network on the CPU, that Python takes three times as long as the arithmetic. Anything unusual is left to
torch, and so is everything if `matches_torch` finds that this version of torch gives different bits.
"""

import importlib
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.clip_grad import clip_grad_norm_
from torch.optim import Adam

_OPTIMIZERS = importlib.import_module("torch.optim.optimizer")
_VARIANTS = "amsgrad", "capturable", "differentiable", "foreach", "fused", "maximize", "weight_decay"
_SKIP_CLIP_RATIO = 0.99


class FastUpdate:
    """Replace the methods of the model's Adam optimisers, and torch's `clip_grad_norm_`, inside a `with` block.

    A pause, an evaluation or a save can fall between two minibatches, and so inside the block.
    """

    def __init__(self, model: Any) -> None:
        optimizers = [getattr(each, "optimizer", None) for each in model.policy.modules()]
        optimizers.append(getattr(model, "ent_coef_optimizer", None))
        adams = [each for each in dict.fromkeys(optimizers) if type(each) is Adam and matches_torch()]
        self._fast_adams = [*map(FastAdam, adams)]
        self._entered: list[FastAdam] = []
        self._patched_clip = False

    def __enter__(self) -> None:
        self._entered = [each for each in self._fast_adams if each.is_applicable()]
        for each in self._entered:
            each.adam.step = each.step
            each.adam.zero_grad = each.zero_grad
        self._patched_clip = bool(self._entered) and nn.utils.clip_grad_norm_ is clip_grad_norm_
        if self._patched_clip:
            nn.utils.clip_grad_norm_ = fast_clip

    def __exit__(self, *_: object) -> None:
        if self._patched_clip:
            nn.utils.clip_grad_norm_ = clip_grad_norm_
        for each in self._entered:
            del each.adam.step, each.adam.zero_grad


class FastAdam:
    """Replace the `step` and `zero_grad` of a `torch.optim.Adam`, whose state stays where torch keeps it."""

    def __init__(self, adam: Adam) -> None:
        self.adam: Any = adam
        self._weights: list[Tensor] = list(adam.param_groups[0]["params"])
        sizes = [each.numel() for each in self._weights]
        self._scratch = torch.empty(sum(sizes), dtype=torch.float32, device="cpu")
        parts = zip(self._scratch.split(sizes), self._weights, strict=True)  # type: ignore[no-untyped-call]
        self._denominators = [part.view(weight.shape) for part, weight in parts]
        self._one = self._scratch.new_ones(())
        self._decay = self._scratch.new_ones(())

    def is_applicable(self) -> bool:
        """Return whether the optimiser is unpatched, and its weights are contiguous float32 tensors on the CPU.

        Both can change: torch's `LRScheduler` sets a `step` of its own, and a callback may move the model.
        """
        return vars(self.adam).keys().isdisjoint(("step", "zero_grad")) and all(
            each.is_cpu and each.dtype is torch.float32 and each.is_contiguous() for each in self._weights
        )

    def zero_grad(self, set_to_none: bool = True) -> None:
        if not set_to_none:
            Adam.zero_grad(self.adam, set_to_none)
            return
        for group in self.adam.param_groups:
            for weight in group["params"]:
                weight.grad = None

    def step(self, closure: Callable[[], float] | None = None) -> Any:
        adam = self.adam
        if closure or _OPTIMIZERS._global_optimizer_pre_hooks or _OPTIMIZERS._global_optimizer_post_hooks:
            return Adam.step(adam, closure)
        for hook in adam._optimizer_step_pre_hooks.values():
            hook(adam, (adam,), {})
        if not self._try_fast_step():
            Adam.step.__wrapped__(adam)  # type: ignore[attr-defined]  # without the hooks
        for hook in adam._optimizer_step_post_hooks.values():
            hook(adam, (adam,), {})
        return None

    def _try_fast_step(self) -> bool:
        """Take one Adam step with torch's `_foreach` kernels, or change nothing and return False in an unusual case."""
        group, *other_groups = self.adam.param_groups
        weights = self._weights
        rate = group["lr"]
        (beta1, beta2) = group["betas"]
        if other_groups or any(map(group.get, _VARIANTS)) or isinstance(rate + beta1 + beta2, Tensor):
            return False
        if [*map(id, group["params"])] != [*map(id, weights)]:
            return False
        gradients: list[Any] = [each.grad for each in weights]
        states = [self.adam.state.get(each) for each in weights]
        if not all(states) or any(each is None for each in gradients):
            return False
        counts, means, squares = ([each[key] for each in states] for key in ("step", "exp_avg", "exp_avg_sq"))
        count, *other_counts = {each.item() + 1 for each in counts}
        if other_counts or count > 2**24:  # where torch's float32 step count stops rising
            return False
        with torch.no_grad():
            torch._foreach_add_(counts, [self._one] * len(counts))
            torch._foreach_lerp_(means, gradients, 1 - beta1)
            torch._foreach_mul_(squares, [self._decay.fill_(beta2)] * len(squares))
            torch._foreach_addcmul_(squares, gradients, gradients, 1 - beta2)
            torch._foreach_copy_(self._denominators, squares)
            torch._foreach_sqrt_(self._denominators)
            # Only these two round the same wherever a number lies in its tensor, so only they are done all at once.
            self._scratch.div_((1 - beta2**count) ** 0.5).add_(group["eps"])
            torch._foreach_addcdiv_(weights, means, self._denominators, -rate / (1 - beta1**count))
        return True


def fast_clip(parameters: Any, max_norm: float, *options: Any, **named: Any) -> Tensor:
    """Clip gradients as torch's `clip_grad_norm_` does, but skip the scaling if the norm is well within the limit."""
    if options or named or isinstance(parameters, Tensor):
        return clip_grad_norm_(parameters, max_norm, *options, **named)
    weights = list(parameters)
    gradients = [gradient for each in weights if (gradient := each.grad) is not None]
    if {(each.is_cpu, each.dtype) for each in gradients} != {(True, torch.float32)}:
        return clip_grad_norm_(weights, max_norm)
    with torch.no_grad():
        norm: Tensor = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients)))
        if not norm.item() + 1e-6 < max_norm * _SKIP_CLIP_RATIO:
            factor = torch.clamp(float(max_norm) / (norm + 1e-6), max=1.0)
            torch._foreach_mul_(gradients, [factor] * len(gradients))
    return norm


@cache
def matches_torch() -> bool:
    """Return whether a few test steps give the same bits with `FastAdam` and `fast_clip` as with torch's own."""
    try:
        return all(map(torch.equal, _weights_after_test_steps(fast=False), _weights_after_test_steps(fast=True)))
    except (AttributeError, KeyError, RuntimeError, TypeError):  # these parts of torch are private
        return False


def _weights_after_test_steps(*, fast: bool) -> list[Tensor]:
    rng = torch.Generator().manual_seed(0)
    weights = [torch.zeros(shape, dtype=torch.float32, device="cpu") for shape in ((37, 9), (37,), (1,))]
    adam = Adam(weights, 0.01)
    stepper, clip = (FastAdam(adam), fast_clip) if fast else (adam, clip_grad_norm_)
    for limit in (0.5, 3, 100, 10, 1):
        for each in weights:
            each.grad = torch.empty_like(each).normal_(generator=rng)
        clip(weights, limit)
        stepper.step()
    return weights
