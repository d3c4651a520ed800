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
    steps_per_second: float = 20.0
    ramp: float = 0.0
    """The seconds in which a continuous action goes from rest to a key's value, and back."""
    env: str = ""
    bounds: tuple[tuple[float, float], ...] = ()
    """The lowest and highest value of each of the action's components."""
    is_continuous: bool = False
    is_derived: bool = False
    """Nobody has named its actions yet."""

    @property
    def is_discrete(self) -> bool:
        return isinstance(self.idle[0], int)

    def name_of(self, index: int) -> str:
        """Of a Discrete action, or else of a component."""
        if self.is_discrete:
            at_rest = self.idle_label if self.idle == (index,) else f"Action {index}"
            return next((each.label for each in self.bindings if each.value == index), at_rest)
        ends = sorted((each for each in self.bindings if each.component == index), key=lambda each: each.value)
        return " / ".join(each.label for each in ends if not each.label.startswith("Part ")) or f"Part {index}"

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
        idle = self.idle[step % len(self.idle)]
        active = self.active(held)
        if isinstance(idle, int):
            return int(active[0].value) if active else idle
        values = {binding.component: binding.value for binding in active}
        return tuple(values.get(component, rest) for component, rest in enumerate(idle))
