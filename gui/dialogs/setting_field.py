"""One setting in a form: its name, a place to type, and its help or what is wrong with it."""

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QComboBox, QGridLayout, QLineEdit, QWidget

from ...core.config.values import Setting, to_text
from ..widgets import label, set_role

_EDITOR_CHARACTERS = 27


class ComboBox(QComboBox):
    def __init__(self, *, editable: bool = False) -> None:
        super().__init__(editable=editable, insertPolicy=QComboBox.InsertPolicy.NoInsert, maxVisibleItems=16)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # scrolling through a form must not change it


class Field(QObject):
    """A row of a grid."""

    def __init__(self, grid: QGridLayout, title: str, editor: QWidget, help: str = "") -> None:
        super().__init__(grid.parentWidget())
        self.editor = editor
        self.help = help
        self.note = label(help, "muted", wrap=True)
        self.note.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        editor.setAccessibleName(title)
        editor.setFixedWidth(editor.fontMetrics().averageCharWidth() * _EDITOR_CHARACTERS)
        line = grid.rowCount()
        for place, widget in enumerate((label(title), editor, self.note)):
            grid.addWidget(widget, line, place)

    def show_problem(self, problem: str | None) -> None:
        self.note.setText(problem[0].upper() + problem[1:] if problem else self.help)
        set_role(self.note, "error" if problem else "muted")
        set_role(self.editor, "invalid" if problem else "")


class SettingField(Field):
    """Left empty, it takes the default, which it shows in grey."""

    edited = Signal()

    def __init__(self, grid: QGridLayout, title: str, setting: Setting) -> None:
        self.setting = setting
        editor = ComboBox(editable=True) if setting.choices else QLineEdit()
        if isinstance(editor, ComboBox):
            editor.addItems(setting.choices)
            editor.setCurrentIndex(-1)
        line = editor.lineEdit() if isinstance(editor, ComboBox) else editor
        assert line is not None
        self.line = line
        super().__init__(grid, title, editor, setting.help)
        self.line.setPlaceholderText(
            f"{setting.default:,}" if type(setting.default) is int else to_text(setting.default)
        )
        self.line.textChanged.connect(self.edited)

    @property
    def text(self) -> str:
        return self.line.text().strip()
