"""Key maps: which held keys make which action."""

from collections.abc import Sequence
from dataclasses import dataclass

Action = int | tuple[float, ...]
"""A Discrete action, or the flattened components of any other."""


@dataclass(frozen=True)
class Binding:
    keys: tuple[str, ...]
    """All of these must be held. Several make a chord."""
    label: str
    value: float
    component: int | None = None
    """The part of the action that `value` sets; None where it is the whole, Discrete, action."""


@dataclass(frozen=True)
class KeyMap:
    bindings: tuple[Binding, ...]
    idle: tuple[Action, ...]
    """The action while no key is held. Several are taken in turn, for environments with no way to do nothing."""
    idle_label: str
    turn_based: bool

    @property
    def keys(self) -> frozenset[str]:
        return frozenset(key for binding in self.bindings for key in binding.keys)

    def active(self, held: Sequence[str]) -> list[Binding]:
        """The bindings in force, given the keys in the order they went down.

        Where several set the same thing, a chord beats its parts, and then the newest key wins.
        """
        matching = [binding for binding in self.bindings if all(key in held for key in binding.keys)]
        matching.sort(key=lambda binding: (len(binding.keys), max(map(held.index, binding.keys))))
        return list({binding.component: binding for binding in matching}.values())

    def action(self, held: Sequence[str], step: int = 0) -> Action:
        idle, active = self.idle[step % len(self.idle)], self.active(held)
        if isinstance(idle, int):
            return int(active[0].value) if active else idle
        values = {binding.component: binding.value for binding in active}
        return tuple(values.get(component, rest) for component, rest in enumerate(idle))
