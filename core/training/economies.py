"""Ways to train faster that leave every bit of the weights as it is."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn
from torch.distributions import Distribution

_MODELESS = {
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


class BatchedAdam:
    """While entered, Adam calls the same kernels from C++."""

    def __init__(self, model: Any) -> None:
        optimizers = (getattr(each, "optimizer", None) for each in model.policy.modules())
        self._adams = [each for each in optimizers if type(each) is torch.optim.Adam]
        self._groups: list[dict[str, Any]] = []

    def __enter__(self) -> None:
        groups = (group for each in self._adams for group in each.param_groups if group.get("foreach", 0) is None)
        self._groups = [group for group in groups if not (group.get("fused") or group.get("differentiable"))]
        for group in self._groups:
            group["foreach"] = True

    def __exit__(self, *_: object) -> None:
        for group in self._groups:
            group["foreach"] = None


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
def without_mode_switches(policy: Any) -> Iterator[None]:
    """SB3 walks through every layer twice a step to switch dropout and batch norm, also where there are none."""
    kinds = {type(each) for each in policy.modules()}
    if not all(each in _MODELESS or each.__module__.startswith("stable_baselines3.") for each in kinds):
        yield
        return
    policy.set_training_mode = _stay  # a saved model has only the policy's weights
    try:
        yield
    finally:
        del policy.set_training_mode


def _stay(_mode: bool) -> None:
    pass
