"""Reins trains Stable-Baselines3 agents and keeps a person in control while it does."""

from typing import TYPE_CHECKING, Any

from .core.version import __version__

if TYPE_CHECKING:
    from .core.scripts.callback import ReinsCallback

__all__ = ["ReinsCallback", "__version__"]


def __getattr__(name: str) -> Any:
    # On demand, because it imports torch.
    if name != "ReinsCallback":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .core.scripts.callback import ReinsCallback

    return ReinsCallback
