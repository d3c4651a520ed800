"""The keys that a person holds, as the engine sees them."""

from collections import deque
from collections.abc import Sequence

from .keymap import Action, KeyMap

_QUEUED_TURNS = 8


class Keyboard:
    """Remembers presses, so that a tap between two steps is not lost."""

    def __init__(self) -> None:
        self._held: tuple[str, ...] = ()
        self._presses: deque[tuple[str, ...]] = deque(maxlen=_QUEUED_TURNS)

    def hold(self, keys: tuple[str, ...]) -> None:
        if not set(keys) <= set(self._held):
            self._presses.append(keys)
        self._held = keys

    @property
    def has_press(self) -> bool:
        return bool(self._presses)

    def take_held(self) -> tuple[str, ...]:
        """The keys for a step in real time: those down now, and any tapped since the last step."""
        wrapped_env = [key for press in self._presses for key in press if key not in self._held]
        self._presses.clear()
        return (*self._held, *dict.fromkeys(wrapped_env))

    def take_press(self) -> tuple[str, ...] | None:
        """The keys for a turn: those that were down at the oldest press not yet used."""
        return self._presses.popleft() if self._presses else None

    def forget_presses(self) -> None:
        self._presses.clear()


class ActionRamp:
    """A key is all or nothing, so a continuous action moves towards its value, and back to rest."""

    def __init__(self, keymap: KeyMap) -> None:
        self.keymap = keymap
        self._steps = 0
        self._last = keymap.idle[0]

    def let_go(self) -> None:
        self._last = self.keymap.idle[0]

    def action(self, keys: Sequence[str]) -> Action:
        keymap = self.keymap
        last = self._last
        wanted = keymap.action(keys, self._steps)
        rest = keymap.idle[0]
        self._steps += 1
        if not keymap.ramp or keymap.turn_based or isinstance(wanted, int):
            return wanted
        assert not isinstance(last, int)
        assert not isinstance(rest, int)
        strides = (
            max(high - resting, resting - low) / (keymap.ramp * keymap.steps_per_second)
            for (low, high), resting in zip(keymap.bounds, rest, strict=True)
        )
        moves = zip(wanted, last, strides, strict=True)
        self._last = tuple(min(max(goal, now - stride), now + stride) for goal, now, stride in moves)
        return self._last
