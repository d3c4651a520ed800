"""Define key maps, which say which held keys give which action."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

Action = int | tuple[float, ...]
"""A Discrete action, or the flattened components of any other."""
_GENERIC_LABEL = re.compile(r"Action \d+: |Part \d+ to ")  # stored key maps may have the second form


def component_label(component: int, value: float) -> str:
    """Return the label of a binding that nobody has named, which sets one component of an action."""
    return f"Action {component}: {value:.4g}"


@dataclass(frozen=True)
class Binding:
    """A binding maps a key, or a chord of keys, to an action or to the value of one component."""

    keys: tuple[str, ...]
    """All of these must be held. Several make a chord."""
    label: str
    value: float
    component: int | None = None
    """The component of the action that `value` sets; None for a Discrete action."""


@dataclass(frozen=True)
class KeyMap:
    """A key map holds the bindings and the timing with which the user plays one environment."""

    bindings: tuple[Binding, ...]
    idle: tuple[Action, ...]
    """The action while no key is held. Several are taken in turn, for environments with no way to do nothing."""
    idle_label: str
    turn_based: bool
    """Whether the environment steps once for each key press, and not in real time."""
    steps_per_second: float = 20.0
    ramp: float = 0.0
    """The seconds in which a continuous action goes from rest to a key's value, and back."""
    env: str = ""
    bounds: tuple[tuple[float, float], ...] = ()
    """The lowest and highest value of each of the action's components."""
    is_continuous: bool = False
    is_derived: bool = False
    """Whether it was derived from the action space, so that its actions have only generic labels."""

    @property
    def is_discrete(self) -> bool:
        return isinstance(self.idle[0], int)

    def name_of(self, index: int) -> str:
        """Return the label of the Discrete action `index`, or, in any other space, of the component `index`."""
        if self.is_discrete:
            at_rest = self.idle_label if self.idle == (index,) else f"Action {index}"
            return next((each.label for each in self.bindings if each.value == index), at_rest)
        ends = sorted((each for each in self.bindings if each.component == index), key=lambda each: each.value)
        return " / ".join(each.label for each in ends if not _GENERIC_LABEL.match(each.label)) or f"Action {index}"

    @property
    def keys(self) -> frozenset[str]:
        return frozenset(key for binding in self.bindings for key in binding.keys)

    def active(self, held: Sequence[str]) -> list[Binding]:
        """Return the bindings that apply, given the held keys from the first pressed to the last.

        Where several set the same component, a chord beats its single keys, and then the newest key wins.
        """
        matching = [binding for binding in self.bindings if all(key in held for key in binding.keys)]
        matching.sort(key=lambda binding: (len(binding.keys), max(map(held.index, binding.keys))))
        return list({binding.component: binding for binding in matching}.values())

    def action(self, held: Sequence[str], step: int = 0) -> Action:
        """Return the action for the held keys. `step` chooses among the idle actions, if there are several."""
        idle = self.idle[step % len(self.idle)]
        active = self.active(held)
        if isinstance(idle, int):
            return int(active[0].value) if active else idle
        values = {binding.component: binding.value for binding in active}
        return tuple(values.get(component, rest) for component, rest in enumerate(idle))
