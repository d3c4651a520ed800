"""Provide the dialog that edits a key map."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QGridLayout, QLineEdit, QWidget

from ...core.config.parsers import number
from ...core.envs.keymaps.keymap import Action, Binding, KeyMap, check_keymap, component_label
from ...core.envs.keymaps.store import save_keymap
from ...core.errors import BadInput
from ...core.util.formatting import capitalized
from ..models.workspace import Workspace
from ..widgets import STRETCH, ComboBox, Dialog, column, footer, label, scrolling, set_size
from .setting_field import Field, form

_MAX_ROWS = 200
_DIALOG_KEYS = (Qt.Key.Key_Escape, Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Tab, Qt.Key.Key_Backtab)
_MODIFIERS = (Qt.Key.Key_Shift, Qt.Key.Key_Control, Qt.Key.Key_Alt, Qt.Key.Key_Meta, Qt.Key.Key_AltGr)


class KeyCatcher(QLineEdit):
    """Capture the keys that are held down together; Backspace or Delete clears them."""

    def __init__(self, keys: tuple[str, ...]) -> None:
        super().__init__(readOnly=True, placeholderText="no key")
        self._held: list[str] = []
        self.keys = keys
        self.setText(" + ".join(keys))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (*_DIALOG_KEYS, *_MODIFIERS):
            event.ignore()
        elif not event.isAutoRepeat():
            is_clearing = event.key() in (Qt.Key.Key_Backspace, Qt.Key.Key_Delete)
            self._held = [] if is_clearing else [*self._held, QKeySequence(event.key()).toString()]
            self.keys = tuple(dict.fromkeys(self._held))
            self.setText(" + ".join(self.keys))

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if not event.isAutoRepeat():
            self._held = []


class KeyMapEditor(Dialog):
    """Edit a key map: its timing, each action's name, keys and value, and the action while no key is held."""

    def __init__(self, parent: QWidget, keymap: KeyMap, verb: str) -> None:
        super().__init__(parent, f"Keys for {keymap.env}")
        self._original = keymap
        self.timing = ComboBox()
        self.rate = QLineEdit()
        self.ramp = QLineEdit()
        self.timing.addItems(["Real time", "Turn-based"])
        self.timing.setCurrentIndex(keymap.turn_based)
        self.rate.setText(f"{keymap.steps_per_second:g}")
        self.ramp.setText(f"{keymap.ramp:g}")
        top, grid = form(label_characters=18, editor_characters=28)
        Field(grid, "Timing", self.timing, "A turn-based environment waits for each key press.")
        Field(grid, "Steps per second", self.rate, "While you drive.")
        Field(grid, "Ramp", self.ramp, "Seconds from rest to a key's value.").set_visible(keymap.is_continuous)
        self.rest_box = ComboBox()
        if keymap.is_discrete:
            for idle in dict.fromkeys([keymap.idle, *((int(each.value),) for each in _all_bindings(keymap))]):
                self.rest_box.addItem(keymap.name_of(idle[0]) if len(idle) == 1 else keymap.idle_label, list(idle))  # type: ignore[arg-type]
            Field(grid, "With no key held", self.rest_box, "The resting action.")
        self.rows: list[tuple[Binding, QLineEdit, KeyCatcher, QLineEdit]] = []
        self.rests: dict[int, QLineEdit] = {}
        self.message_label = label(role="error", wrap=True)
        bottom, self.save_button = footer(self, verb, self.message_label)
        advice = label("Click a key and press another, or several at once. The keys are kept for next time.", "muted")
        table = scrolling(self._table())
        self.setLayout(column(top, column(advice, margin=4), table, bottom, margin=16, spacing=6, grow=table))
        set_size(self, 105, min(290 + 36 * len(self.rows), 620))
        self.timing.currentIndexChanged.connect(self._validate)
        for line in self.findChildren(QLineEdit):
            line.textChanged.connect(self._validate)
        table.setFocus()  # where a stray arrow key changes nothing
        self._validate()

    def keymap(self) -> KeyMap:
        original = self._original
        bindings = tuple(
            Binding(catcher.keys, name.text().strip() or binding.label, _number(value), binding.component)
            for binding, name, catcher, value in self.rows
            if catcher.keys
        )
        idle: tuple[Action, ...]
        if isinstance(rest := original.idle[0], int):
            idle = tuple(self.rest_box.currentData())
            names = (name.text().strip() for each, name, _, _ in self.rows if (each.value,) == idle)
            idle_label = next(names, "") or original.idle_label
        else:
            idle = (tuple(_number(self.rests[part]) if part in self.rests else each for part, each in enumerate(rest)),)
            idle_label = original.idle_label
        timing = {"steps_per_second": _number(self.rate), "ramp": _number(self.ramp)}
        return replace(
            original,
            bindings=bindings,
            idle=idle,
            idle_label=idle_label,
            turn_based=bool(self.timing.currentIndex()),
            is_derived=False,
            **timing,  # type: ignore[arg-type]
        )

    def _table(self) -> QWidget:
        keymap = self._original
        page = QWidget()
        grid = QGridLayout()
        headings = ("Name", "Key", "Action", "") if keymap.is_discrete else ("Name", "Key", "Value", "Rests at")
        for place, title in enumerate(headings, start=1):
            grid.addWidget(label(title, "muted"), 0, place)
        for line, binding in enumerate(_all_bindings(keymap), start=1):
            name = QLineEdit(binding.label)
            catcher = KeyCatcher(binding.keys)
            value = _number_line(binding.value)
            value.setEnabled(keymap.is_continuous)
            self.rows.append((binding, name, catcher, value))
            for place, (title, editor) in enumerate((("Name", name), ("Key", catcher), ("Value", value))):
                editor.setAccessibleName(f"{title} of {binding.label}")
                grid.addWidget(editor, line, place + 1)
            if (part := binding.component) is not None and part not in self.rests:
                self.rests[part] = _number_line(keymap.idle[0][part])  # type: ignore[index]
                self.rests[part].setAccessibleName(f"Resting value of action {part}")
                grid.addWidget(label(f"Action {part}"), line, 0)
                grid.addWidget(self.rests[part], line, 4)
        grid.setColumnStretch(1, 2)
        grid.setColumnStretch(2, 1)
        layout = column(STRETCH, margin=4)
        layout.insertLayout(0, grid)
        page.setLayout(layout)
        return page

    def _validate(self) -> None:
        problem = ""
        try:
            check_keymap(self.keymap())
        except (BadInput, ValueError) as error:
            problem = str(error)
        self.rate.setEnabled(not self.timing.currentIndex())
        self.message_label.setText(capitalized(problem))
        self.save_button.setEnabled(not problem)


def _all_bindings(keymap: KeyMap) -> list[Binding]:
    """Return the key map's bindings, plus one without keys for each unbound action or end of a continuous range."""
    bindings = list(keymap.bindings)
    for part, (low, high) in enumerate(keymap.bounds):
        component = None if keymap.is_discrete else part
        taken = [each.value for each in bindings if each.component == component]
        values = (low, high) if keymap.is_continuous else range(int(low), int(high) + 1)[:_MAX_ROWS]
        for value in () if keymap.is_continuous and len(taken) > 1 else (each for each in values if each not in taken):
            name = keymap.name_of(int(value)) if keymap.is_discrete else component_label(part, value)
            bindings.append(Binding((), name, value, component))
    bindings.sort(key=lambda each: (each.component or 0, each.value))
    return [each for place, each in enumerate(bindings) if each.keys or place < _MAX_ROWS]


def _number_line(value: float) -> QLineEdit:
    line = QLineEdit(repr(value).removesuffix(".0"))
    line.setCursorPosition(0)
    line.setFixedWidth(line.fontMetrics().averageCharWidth() * 11)
    return line


def _number(line: QLineEdit) -> float:
    return float(number()(line.text()))


def edit_keys(
    parent: QWidget, workspace: Workspace, keymap: KeyMap, verb: str, on_edited: Callable[[KeyMap], None]
) -> None:
    """Open the editor and, if the user accepts, save the key map and pass it to `on_edited`."""

    def save(edited: KeyMap) -> None:
        failed = partial(workspace.failed.emit, "The keys cannot be saved for next time")
        workspace.background.do(partial(save_keymap, edited), lambda _: None, failed)
        on_edited(edited)

    editor = KeyMapEditor(parent, keymap, verb)
    editor.accepted.connect(lambda: save(editor.keymap()))
    editor.open()
