"""Track the keys that the user holds, and turn them into actions."""

from collections import deque
from collections.abc import Sequence

from .keymap import Action, KeyMap

_QUEUED_TURNS = 8


class Keyboard:
    """Track the held keys and queue each press, so that a short press between two steps is not lost."""

    def __init__(self) -> None:
        self._held: tuple[str, ...] = ()
        self._presses: deque[tuple[str, ...]] = deque(maxlen=_QUEUED_TURNS)

    def hold(self, keys: tuple[str, ...]) -> None:
        """Record the keys that are down, and queue them as a press if any of them is new."""
        if not set(keys) <= set(self._held):
            self._presses.append(keys)
        self._held = keys

    @property
    def has_press(self) -> bool:
        return bool(self._presses)

    def take_held(self) -> tuple[str, ...]:
        """Return the keys for a real-time step, and empty the queue.

        They are the keys that are down, and any that were pressed and released since the last step.
        """
        released = [key for press in self._presses for key in press if key not in self._held]
        self._presses.clear()
        return (*self._held, *dict.fromkeys(released))

    def take_press(self) -> tuple[str, ...] | None:
        """Return the keys for a turn-based step: those that were down at the oldest unused press, or None."""
        return self._presses.popleft() if self._presses else None

    def forget_presses(self) -> None:
        self._presses.clear()


class ActionRamp:
    """Turn held keys into actions, moving a continuous action gradually to a key's value and back to rest.

    Without the ramp, a key could give only all or nothing.
    """

    def __init__(self, keymap: KeyMap) -> None:
        self.keymap = keymap
        self._steps = 0
        self._last = keymap.idle[0]

    def let_go(self) -> None:
        """Put the action back at rest at once."""
        self._last = self.keymap.idle[0]

    def action(self, keys: Sequence[str]) -> Action:
        """Advance by one step with `keys` held, and return that step's action."""
        keymap = self.keymap
        last = self._last
        wanted = keymap.action(keys, self._steps)
        rest = keymap.idle[0]
        self._steps += 1
        if not keymap.ramp or keymap.turn_based or isinstance(wanted, int):
            return wanted
        assert not isinstance(last, int)
        assert not isinstance(rest, int)
        max_changes = (
            max(high - resting, resting - low) / (keymap.ramp * keymap.steps_per_second)
            for (low, high), resting in zip(keymap.bounds, rest, strict=True)
        )
        moves = zip(wanted, last, max_changes, strict=True)
        self._last = tuple(min(max(goal, current - limit), current + limit) for goal, current, limit in moves)
        return self._last
