"""Ways to train faster that leave every bit of the weights as it is."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.distributions import Distribution


@contextmanager
def economising(model: Any) -> Iterator[None]:
    """Torch checks each distribution's arguments, mostly for NaN. The observer and `Tap` look for that far cheaper."""
    optimizers = [getattr(each, "optimizer", None) for each in model.policy.modules()]
    adams = (each for each in optimizers if type(each) is torch.optim.Adam)
    for group in (group for each in adams for group in each.param_groups):
        if group.get("foreach") is None and not (group.get("fused") or group.get("differentiable")):
            group["foreach"] = True  # the same kernels, called from C++
    before = Distribution._validate_args
    Distribution.set_default_validate_args(False)
    try:
        yield
    finally:
        Distribution.set_default_validate_args(before)
