"""Provide the Run script dialog."""

import shlex

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QLineEdit, QWidget

from ...core.config.parsers import to_text
from ...core.config.run_config import SETTINGS, RunConfig, Settings
from ...core.launch.inspect_user_file import FileInfo
from ...core.util.external_programs import split_words
from ...core.util.remote_paths import machine_of, plain_path
from ..widgets import STRETCH, column, footer, label, set_size
from ..workers.background import Background
from .file_pickers import Picker
from .python_and_folder_fields import PythonAndFolderFields
from .setting_field import Field, SettingField, field_problems, form, show_problems

_SETTINGS = ("checkpoint.every", "simulator.keepalive")


class ScriptDialog(QDialog):
    """Ask for the arguments, Python, working folder and settings with which to run a training script."""

    def __init__(self, parent: QWidget, background: Background, found: FileInfo) -> None:
        super().__init__(parent)
        machine = machine_of(found.file)
        self.setWindowTitle("Run script" + f" on {machine}" * bool(machine))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._found = found
        page, grid = form(label_characters=18)
        self.arguments_line = QLineEdit()
        self._arguments_field = Field(grid, "Arguments", self.arguments_line, "As you would type them in a terminal.")
        project = PythonAndFolderFields(grid, Picker(background, machine), ("python", "workdir"))
        project.show_project(found)
        self.fields = project.fields | {key: SettingField(grid, key, SETTINGS[key]) for key in _SETTINGS}
        buttons, self.run_button = footer(self, "Run script", label())
        line = found.contents.trains_on_import
        why = f"It starts training when it is imported (line {line}), so it is run as a script. " if line else ""
        why = why if found.contents.trains else "No environment is written in it, so it is taken for a script. "
        introduction = label(f"{why}It runs unchanged, and you can watch and steer each learn().", "muted", wrap=True)
        heading = column(label(found.file.name, "figure"), introduction, margin=4, spacing=2)
        self.setLayout(column(heading, page, STRETCH, buttons, margin=16))
        set_size(self, 139, 360)
        for signal in (self.arguments_line.textChanged, *(field.edited for field in self.fields.values())):
            signal.connect(self._validate)
        self.arguments_line.setFocus()

    def fill(self, config: RunConfig) -> None:
        """Fill in the arguments and the settings with which the script has run before."""
        self.arguments_line.setText(shlex.join(config.script_args))
        settings = config.to_settings()
        for key, field in self.fields.items():
            field.line.setText("" if settings[key] == SETTINGS[key].default else to_text(settings[key]))

    def settings(self) -> Settings:
        return {"workdir": plain_path(self._found.root)} | {
            key: field.text for key, field in self.fields.items() if field.text
        }

    def arguments(self) -> list[str]:
        return split_words(self.arguments_line.text())

    def _validate(self) -> None:
        problems = field_problems(self.fields)
        unreadable = None
        try:
            self.arguments()
        except ValueError as error:
            unreadable = str(error)
        self._arguments_field.show_problem(unreadable)
        show_problems(self.fields, problems)
        self.run_button.setEnabled(not (problems or unreadable))
