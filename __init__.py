"""Reins trains Stable-Baselines3 agents, and lets the user watch, steer and take over."""

from typing import TYPE_CHECKING, Any

from .core.version import __version__

if TYPE_CHECKING:
    from .core.scripts.callback import ReinsCallback

__all__ = ["ReinsCallback", "__version__"]


def __getattr__(name: str) -> Any:
    # The callback is imported lazily, because it imports torch.
    if name != "ReinsCallback":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .core.scripts.callback import ReinsCallback

    return ReinsCallback
