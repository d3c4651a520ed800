"""Build the forms in which settings are typed and checked."""

from collections.abc import Callable, Iterable, Mapping

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QGridLayout, QLineEdit, QPushButton, QWidget

from ...core.config.parsers import Setting, to_text
from ...core.config.run_config import HYPERPARAM, parse_setting
from ...core.errors import BadSetting
from ...core.launch.prepare_job import PROCESS, THREAD
from ...core.util.formatting import capitalized
from ..widgets import STRETCH, ComboBox, column, label, row, set_role

_BUTTON_WIDTH = 30


def form(label_characters: int = 23, editor_characters: int = 46) -> tuple[QWidget, QGridLayout]:
    """Return a new page, and the grid on it to which fields are added. By default, a long id fits its editor."""
    page = QWidget()
    content = QWidget()
    grid = QGridLayout(content)
    grid.setHorizontalSpacing(12)
    grid.setVerticalSpacing(7)
    grid.setContentsMargins(4, 4, 4, 0)
    grid.setColumnMinimumWidth(0, page.fontMetrics().averageCharWidth() * label_characters)
    grid.setColumnMinimumWidth(1, page.fontMetrics().averageCharWidth() * editor_characters)
    grid.setColumnStretch(2, 1)
    page.setLayout(column(content, STRETCH, spacing=0))
    return page, grid


class Field(QObject):
    """Add a row to a form's grid: a title, an editor, and a note that shows its help or its problem."""

    def __init__(self, grid: QGridLayout, title: str, editor: QWidget, help: str = "") -> None:
        super().__init__(grid.parentWidget())
        self.title = title
        self.editor = editor
        self.help = help
        self.note = label(help, "muted", wrap=True)
        self.note.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        editor.setAccessibleName(title)
        editor.setFixedWidth(grid.columnMinimumWidth(1))
        self.note.setMinimumWidth(1)  # a long path must not widen the dialog
        self._title_label = label(title)
        self._editor_row = row(editor, spacing=4)
        line = grid.rowCount()
        self._button: QPushButton | None = None
        grid.addWidget(self._title_label, line, 0)
        grid.addLayout(self._editor_row, line, 1, Qt.AlignmentFlag.AlignLeft)
        grid.addWidget(self.note, line, 2)

    def add_button(self, purpose: str, on_click: Callable[[], object]) -> None:
        """Add a small button beside the editor, to open a picker such as a file dialog."""
        button = self._button = QPushButton("…", autoDefault=False)
        button.setProperty("role", "small")
        button.setToolTip(purpose)
        button.setAccessibleName(purpose)
        button.setFixedWidth(_BUTTON_WIDTH)
        button.clicked.connect(lambda: on_click())
        self.editor.setFixedWidth(self.editor.width() - _BUTTON_WIDTH - self._editor_row.spacing())
        self._editor_row.addWidget(button)

    def set_visible(self, visible: bool) -> None:
        for widget in filter(None, (self._title_label, self.editor, self._button, self.note)):
            widget.setVisible(visible)

    def show_problem(self, problem: str | None) -> None:
        """Mark the editor as invalid and show the problem, or show the help if there is none."""
        self.note.setText(capitalized(problem) if problem else self.help)
        set_role(self.note, "error" if problem else "muted")
        set_role(self.editor, "invalid" if problem else "")


class SettingField(Field):
    """Edit one setting as text; left empty, it takes the default, which it shows in grey."""

    edited = Signal()

    def __init__(self, grid: QGridLayout, title: str, setting: Setting) -> None:
        self.setting = setting
        editor: ComboBox | QLineEdit
        if setting.choices:
            editor = ComboBox(editable=True)
            editor.addItems(setting.choices)
            editor.setCurrentIndex(-1)
            line = editor.lineEdit()
        else:
            editor = line = QLineEdit()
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


class HostField(Field):
    """Let the user choose whether training runs in its own process or in a thread of the window's process."""

    def __init__(self, grid: QGridLayout, *, thread_is_free: bool) -> None:
        self.box = ComboBox()
        self.box.addItem("Automatic", None)
        self.box.addItem("A process of its own", PROCESS)
        if thread_is_free:
            self.box.addItem("This window's thread", THREAD)
        super().__init__(
            grid, "Run in", self.box, "A process outlives the window, and can be ended by force if it hangs."
        )

    @property
    def host(self) -> str | None:
        """Return `PROCESS`, `THREAD`, or None to let Reins choose."""
        host: str | None = self.box.currentData()
        return host


def typed_settings(fields: Mapping[str, SettingField]) -> dict[str, str]:
    """Return the text of each field that the user has filled in."""
    return {key: field.text for key, field in fields.items() if field.text}


def field_problems(fields: Mapping[str, SettingField]) -> dict[str, BadSetting]:
    """Parse each field separately, and return the problems by key.

    Checking the settings together would stop at the first problem.
    """
    problems = {}
    for key, text in typed_settings(fields).items():
        try:
            parse_setting(key, fields[key].setting, text)
        except BadSetting as problem:
            problems[key] = problem
    return problems


def request_to_fix(fields: Mapping[str, Field], problems: Iterable[str]) -> str:
    """Return the sentence beside a form's disabled button, which names the fields that have a problem."""
    titles = (fields[key].title if key in fields else key.removeprefix(HYPERPARAM) for key in problems)
    return f"To go on, fix what is marked: {', '.join(titles)}"


def show_problems(fields: Mapping[str, Field], problems: Mapping[str, BadSetting]) -> None:
    for key, field in fields.items():
        field.show_problem(problems[key].problem if key in problems else None)
