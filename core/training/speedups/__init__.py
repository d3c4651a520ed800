"""This package speeds up training without changing the weights, by way of torch's private functions.

Other code uses only `speed_up`.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any

from ...config.code_references import has_custom_network
from ...config.run_config import RunConfig
from .adam import FastUpdate
from .skip_needless_work import fast_modules, unchecked_distributions


@contextmanager
def speed_up(model: Any, config: RunConfig) -> Iterator[Callable[[], AbstractContextManager[None]]]:
    """Apply the speed-ups for one `learn()`, unless the setting `speedups` is off.

    Yield a function that makes a context manager to put around each call of the model's `train()`.
    """
    if not config.speedups:
        yield nullcontext
        return
    fast_update = FastUpdate(model)

    @contextmanager
    def around_update() -> Iterator[None]:
        # The next rollout raises any error that torch's checks would have. No rollout follows a script's last update.
        is_last = model.num_timesteps >= model._total_timesteps
        with fast_update, nullcontext() if is_last else unchecked_distributions():
            yield

    with ExitStack() as applied:
        if not config.script:
            applied.enter_context(unchecked_distributions())
            if not (config.hyperparams["callback"] or has_custom_network(config.hyperparams)):
                # Nothing can replace this model's optimisers, so one block serves all updates.
                applied.enter_context(fast_modules(model))
                applied.enter_context(fast_update)
                yield nullcontext
                return
        yield around_update
