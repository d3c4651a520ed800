"""Define key maps, which say which held keys give which action."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ...errors import BadInput

Action = int | tuple[float, ...]
"""A Discrete action, or the flattened components of any other."""
RESERVED_KEYS = {
    "T": "takes over",
    "P": "pauses",
    ".": "steps",
    "Esc": "hands back",
    "F5": "starts afresh",
    "F11": "presents",
}
_GENERIC_LABEL = re.compile(r"Part \d+ to ")  # only stored key maps have it
_VALUE = re.compile(r": -?\d[\d.e+-]*$")


def component_label(component: int | str, value: float) -> str:
    """Return the label of a binding that sets one component of an action, given by its number or its name."""
    return f"{component if isinstance(component, str) else f'Action {component}'}: {value:.4g}"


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
        names = dict.fromkeys(_VALUE.sub("", each.label) for each in ends if not _GENERIC_LABEL.match(each.label))
        return " / ".join(name for name in names if name != f"Action {index}") or f"Action {index}"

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


def check_keymap(keymap: KeyMap) -> None:
    """Raise `BadInput` if a key is missing, reserved or used twice, or if a value or the timing is out of range."""
    chords = [frozenset(each.keys) for each in keymap.bindings]
    if not chords or not all(chords):
        raise BadInput("Give a key to at least one action")
    if key := min(keymap.keys & RESERVED_KEYS.keys(), default=None):
        raise BadInput(f"{key} {RESERVED_KEYS[key]}, so it cannot drive")
    if twice := next((each for each in chords if chords.count(each) > 1), None):
        raise BadInput(f"{' + '.join(sorted(twice))} is used twice")
    if not (0 < keymap.steps_per_second < math.inf and 0 <= keymap.ramp < math.inf):
        raise BadInput("The steps per second must be above 0, and the ramp at least 0")
    values = [(each.component or 0, each.value) for each in keymap.bindings]
    for rest in keymap.idle:
        values += zip(range(len(keymap.bounds)), (rest,) if isinstance(rest, int) else rest, strict=True)
    for component, value in values:
        low, high = keymap.bounds[component]
        if not low <= value <= high or not (keymap.is_continuous or value == int(value)):
            raise BadInput(f"{value:g} is not an action: they run from {low:g} to {high:g}")
