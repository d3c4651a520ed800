"""Save and restore the attributes of the callbacks that a run's settings name."""

from collections.abc import Iterator, Sequence
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback

from ...envs.copy_values import References, ValuePickler, loads
from ...envs.generators import global_generators
from ...envs.shared_variables import SharedVariables
from ...envs.state import code_hashes

_SET_BY_SB3 = frozenset({"model", "locals", "globals", "parent", "training_env", "logger", "pbar"})
_WITHOUT_EFFECT = ("CallbackList", "CheckpointCallback", "ProgressBarCallback", "ReinsCallback", "ConvertCallback")


class CallbackState:
    """Copy the state of some callbacks, and of the variables of modules and classes that they change."""

    def __init__(self, model: Any, callbacks: Sequence[BaseCallback]) -> None:
        self._model = model
        self.callbacks = list(callbacks)
        self._all = [each for callback in callbacks for each in with_children(callback)]
        self._shared = SharedVariables(self._all)

    def capture(self) -> dict[str, Any] | str:
        """Return the state for a checkpoint, or else a sentence on how a resume will differ."""
        attributes = [{key: each for key, each in vars(one).items() if key not in _SET_BY_SB3} for one in self._all]
        try:
            pickler = ValuePickler(self._references())
            pickler.dumps(attributes)  # to learn which arrays share memory
            data = pickler.dumps(attributes)
        except Exception as error:
            return f"the callbacks start afresh, since their state cannot be copied ({error})"
        return {"fingerprint": self._fingerprint(), "variables": self._shared.changed(), "attributes": data}

    def why_not_restorable(self, saved: dict[str, Any] | None) -> str | None:
        """Return a sentence on why the callbacks must start afresh, or None if `restore` can be called."""
        if saved is None:
            return "the callbacks start afresh, since the checkpoint does not have their state"
        return None if saved["fingerprint"] == self._fingerprint() else "the callbacks have changed, and start afresh"

    def restore(self, saved: dict[str, Any]) -> None:
        """Restore the state. Call it after `on_training_start`, in which callbacks often set their attributes."""
        self._shared.restore(saved["variables"])
        for callback, attributes in zip(self._all, loads(saved["attributes"], self._references()), strict=True):
            vars(callback).update(attributes)

    def _fingerprint(self) -> tuple[list[str], list[str]]:
        return [type(each).__name__ for each in self._all], code_hashes(self._all)

    def _references(self) -> References:
        model = self._model
        own = {"model": model, "env": model.env, "policy": model.policy, "logger": getattr(model, "_logger", model)}
        return dict(enumerate(self._all)) | own | global_generators() | self._shared.mutable_values()


def callbacks_with_state(callback: BaseCallback | None) -> list[str]:
    """Name a script's callbacks whose state may affect training."""
    kinds = (type(each) for each in (with_children(callback) if callback else ()))
    return list(dict.fromkeys(each.__name__ for each in kinds if each.__name__ not in _WITHOUT_EFFECT))


def with_children(callback: BaseCallback) -> Iterator[BaseCallback]:
    """Yield a callback and all those that it holds, at any depth."""
    yield callback
    for name, value in vars(callback).items():
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, BaseCallback) and name != "parent":
                yield from with_children(each)
