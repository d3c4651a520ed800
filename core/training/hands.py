"""Turns held keys into one action after another."""

from collections.abc import Sequence

from ..envs.keymap import Action, KeyMap


class Hands:
    """A key is all or nothing, so a continuous action moves towards its value, and back to rest."""

    def __init__(self, keymap: KeyMap) -> None:
        self.keymap = keymap
        self._steps = 0
        self._last = keymap.idle[0]

    def let_go(self) -> None:
        self._last = self.keymap.idle[0]

    def action(self, keys: Sequence[str]) -> Action:
        keymap, last = self.keymap, self._last
        wanted, rest = keymap.action(keys, self._steps), keymap.idle[0]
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
