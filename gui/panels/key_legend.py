"""Show which key does what."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QLabel, QScrollArea, QWidget

from ...core.envs.keymaps.keymap import Binding, KeyMap
from ..widgets import ElidedLabel, label, set_role

_SYMBOLS = {"Left": "←", "Right": "→", "Up": "↑", "Down": "↓"}
_COLUMNS = 2
_MAX_ROWS = 4


class KeyLegend(QScrollArea):
    """List the bindings of a key map, and highlight those whose keys are held."""

    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setAccessibleName("Keys")
        self._keymap: KeyMap | None = None
        self.caps: dict[Binding, QLabel] = {}

    def show_keymap(self, keymap: KeyMap | None) -> None:
        """List the key map's bindings, or hide the legend if there is none."""
        if keymap and keymap != self._keymap:
            self._list_bindings(keymap)
        self.setVisible(keymap is not None)

    def _list_bindings(self, keymap: KeyMap) -> None:
        self._keymap = keymap
        self.caps = {
            binding: label(" + ".join(_SYMBOLS.get(key, key) for key in binding.keys), "key")
            for binding in keymap.bindings
            if not _parts_of(binding, keymap)
        }
        entries = [(cap, binding.label) for binding, cap in self.caps.items()]
        entries.append((label("no key", "muted"), "Waits for you" if keymap.turn_based else keymap.idle_label))
        content = QWidget()
        grid = QGridLayout(content)
        grid.setSpacing(6)
        grid.setContentsMargins(2, 0, 0, 0)
        for index, (cap, meaning) in enumerate(entries):
            line, column = divmod(index, _COLUMNS + (len(entries) == _COLUMNS + 1))
            cap.setAlignment(Qt.AlignmentFlag.AlignCenter)
            grid.addWidget(cap, line, 2 * column, Qt.AlignmentFlag.AlignCenter)
            grid.addWidget(ElidedLabel(meaning), line, 2 * column + 1)
            grid.setColumnStretch(2 * column + 1, 1)
        self.setWidget(content)
        rows = grid.rowCount()
        self.setFixedHeight(content.sizeHint().height() * min(rows, _MAX_ROWS) // rows + 2)

    def highlight(self, held: tuple[str, ...]) -> None:
        keymap = self._keymap
        active = [part for each in keymap.active(held) for part in _parts_of(each, keymap) or [each]] if keymap else []
        for binding, cap in self.caps.items():
            set_role(cap, "held-key" if binding in active else "key")


def _parts_of(binding: Binding, keymap: KeyMap) -> list[Binding]:
    """Return the single keys' bindings if a chord only joins them, as "Up fire" does. It then needs no entry."""
    parts = [each for each in keymap.bindings if len(each.keys) == 1 and each.keys[0] in binding.keys]
    words = " ".join(each.label for each in parts).lower().split()
    return parts if len(parts) > 1 and sorted(words) == sorted(binding.label.lower().split()) else []
