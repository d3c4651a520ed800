"""Judge from a run's settings whether more of torch's threads would make its updates faster."""

import itertools
from typing import Any

from .run_config import RunConfig

_MOST_THREADS = 4
_PRODUCTS_WORTH_SHARING = 8_000_000
"""The multiplications in a minibatch's pass through the hidden layers. SAC's defaults have twice as many."""
_SMALL_NETWORK = [64, 64]
_LARGE_NETWORK = [256, 256]


def helpful_threads(config: RunConfig, cores: int) -> int | None:
    """Return a thread count that is likely to be faster on the CPU of a machine with `cores`, if there is one.

    `threads: auto` never takes it unasked, because the count changes the weights.
    """
    values = config.hyperparams
    kwargs = values["policy_kwargs"] if isinstance(values["policy_kwargs"], dict) else {}
    is_actor_critic = not config.algorithm.on_policy and "Box" in config.algorithm.action_spaces
    layers = kwargs.get("net_arch", _LARGE_NETWORK if is_actor_critic else _SMALL_NETWORK)
    products = max(map(_products, layers.values() if isinstance(layers, dict) else [layers]), default=0)
    rows = values.get("batch_size")
    count = min(_MOST_THREADS, max(cores - 1, 2), cores)  # one is left to the window, where there are enough
    is_large = isinstance(rows, int) and rows * products >= _PRODUCTS_WORTH_SHARING
    return (
        count
        if is_large and config.device != "cuda" and count > (config.threads if isinstance(config.threads, int) else 1)
        else None
    )


def _products(layers: Any) -> int:
    widths = [each for each in layers if isinstance(each, int)] if isinstance(layers, list | tuple) else []
    return sum(inputs * outputs for inputs, outputs in itertools.pairwise(widths))
