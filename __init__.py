"""Reins trains Stable-Baselines3 agents and keeps a person in control while it does."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .core.scripts.callback import ReinsCallback

__version__ = "0.1.0"
__all__ = ["ReinsCallback", "__version__"]


def __getattr__(name: str) -> Any:
    # On demand, because it imports torch.
    if name != "ReinsCallback":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .core.scripts.callback import ReinsCallback

    return ReinsCallback
