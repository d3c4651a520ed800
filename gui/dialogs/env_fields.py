"""Provide the form fields that choose an environment."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QCompleter, QGridLayout, QPushButton, QWidget

from ...core.config.code_references import file_of, split_name
from ...core.config.families import families
from ...core.config.parsers import Setting, read_literal_or_text
from ...core.config.run_config import ENV_KWARGS
from ...core.envs.registry import registered_ids
from ...core.envs.source_scan import Candidate, Parameter, trains_on_import_error
from ...core.errors import BadSetting
from ...core.launch.inspect_user_file import FileInfo, file_info
from ...core.remote.machines import on_machine
from ...core.util.remote_paths import path_on, plain_path
from ..widgets import STRETCH, ComboBox, column, row, scrolling, tooltip
from ..workers.background import Background
from .file_pickers import PYTHON_FILES, Picker
from .python_and_folder_fields import PythonAndFolderFields
from .setting_field import Field, SettingField, form

ARGUMENT = ENV_KWARGS + "."

_FILE_INFO = "environment file"


class EnvFields(QObject):
    """Ask for a Gymnasium id or a Python file, an environment in that file, and its constructor's arguments.

    The fields that name the environment go into `grid`. The arguments and the project's fields go onto `page`.
    """

    changed = Signal()
    file_read = Signal()
    script_wanted = Signal(FileInfo)

    def __init__(self, grid: QGridLayout, background: Background) -> None:
        super().__init__(grid.parentWidget())
        self._background = background
        self.picker = Picker(background)
        self._file: Path | None = None
        self.file_info: FileInfo | None = None
        self.file_problems: dict[str, BadSetting] = {}
        """Under the key `env`, why the chosen file cannot be used."""
        self.arguments: dict[str, SettingField] = {}
        self._expected: dict[str, str] = {}
        self.env_box = ComboBox(editable=True)
        self.candidate_box = ComboBox()
        examples = (each for family in families() for each in family.examples)
        self.env_box.addItems(sorted({*registered_ids(), *examples}, key=str.lower))
        self.env_box.setCurrentText("CartPole-v1")
        completer = self.env_box.completer()
        assert completer is not None
        completer.setCompletionMode(QCompleter.CompletionMode.PopupCompletion)
        completer.setFilterMode(Qt.MatchFlag.MatchContains)
        self.env_field = Field(grid, "Environment", self.env_box)
        self.env_field.add_button(
            "Choose a Python file", partial(self.picker.file, self.env_box, "Environment", PYTHON_FILES, self.choose)
        )
        self._candidate_field = Field(grid, "In this file", self.candidate_box)
        self._candidate_field.set_visible(False)

        project, project_grid = form()
        self.project = PythonAndFolderFields(project_grid, self.picker)
        self.script_button = QPushButton("Run it as a script…", autoDefault=False)
        self.script_button.hide()
        self._arguments_page = QWidget()
        content = QWidget()
        self._layout = column(row(self.script_button, STRETCH), self._arguments_page, project, spacing=3, grow=project)
        content.setLayout(self._layout)
        self.page = scrolling(content)

        self.env_box.currentTextChanged.connect(self._on_name_changed)
        self.candidate_box.currentIndexChanged.connect(self._rebuild_argument_fields)
        self.script_button.clicked.connect(lambda: self.script_wanted.emit(self.file_info))
        for field in self.project.fields.values():
            field.edited.connect(self.changed)

    @property
    def name(self) -> str:
        """Return the `env` setting: `file.py:name` for an environment chosen from a file, or else the typed text."""
        typed = self.env_box.currentText().strip()
        candidate = self.candidate_box.currentData()
        return f"{plain_path(self.file_info.file)}:{candidate.name}" if self.file_info and candidate else typed

    @property
    def is_reading(self) -> bool:
        return self._background.is_busy(_FILE_INFO)

    @property
    def fields(self) -> dict[str, SettingField]:
        return self.project.fields | self.arguments

    def missing_arguments(self) -> dict[str, BadSetting]:
        """Return a problem for each required constructor argument that is empty."""
        required = (key for key, field in self.arguments.items() if field.setting.default is None and not field.text)
        return {
            key: BadSetting(key, "This argument needs a value: a number, text, a CSV file or file.py:name")
            for key in required
        }

    def expect_arguments(self, texts: dict[str, str]) -> None:
        """Replace the arguments' texts. Those of a file that is still to be read are filled in then."""
        self._expected = texts
        for key, field in self.arguments.items():
            field.line.setText(texts.get(key, ""))

    def choose(self, file: Path) -> None:
        self.env_box.setCurrentText(plain_path(file))

    def set_machine(self, machine: str) -> None:
        """Look for the environment's file, and pick files, on this machine from now on."""
        self.picker.machine = machine
        self._on_name_changed()

    def stop(self) -> None:
        """Cancel the background read of the environment's file."""
        self._background.forget(_FILE_INFO)

    def _on_name_changed(self) -> None:
        machine = self.picker.machine
        typed = self.env_box.currentText().strip()
        self.env_box.setToolTip(tooltip(typed))
        file = file_of(typed) and path_on(machine, split_name(typed)[0])
        if file != self._file:
            self._file = file
            self._forget_file()
            if file:
                read = partial(on_machine(machine, file_info), file)
                self._background.run(_FILE_INFO, read, self._on_file_info, self._on_read_error)
        elif self.file_info:
            self._list_candidates()
        self.changed.emit()

    def _forget_file(self) -> None:
        self.stop()
        self.file_info = None
        self.file_problems = {}
        self.script_button.hide()
        self.project.forget_project()
        self._list_candidates()

    def _on_file_info(self, found: FileInfo) -> None:
        self.file_info = found
        if line := found.contents.trains_on_import:
            self.file_problems = {"env": trains_on_import_error(Path(found.file.name), line)}
        self.script_button.setVisible(found.is_script)
        self.project.show_project(found)
        self._list_candidates()
        self.file_read.emit()

    def _on_read_error(self, error: BaseException) -> None:
        self.file_problems = {"env": BadSetting("env", getattr(error, "problem", str(error) or repr(error)))}
        self.changed.emit()

    def _list_candidates(self) -> None:
        wanted = split_name(self.env_box.currentText().strip())[1]
        candidates: list[Candidate] = []
        if self.file_info:
            contents = self.file_info.contents
            candidates += contents.candidates
            if not wanted:
                wanted = contents.default_candidate.name if contents.default_candidate else ""
            elif all(each.name != wanted for each in candidates):
                candidates.append(Candidate(wanted, "name"))  # perhaps one that the file imports
        with QSignalBlocker(self.candidate_box):
            self.candidate_box.clear()
            for candidate in candidates:
                self.candidate_box.addItem(candidate.name, candidate)
            self.candidate_box.setCurrentIndex(max(self.candidate_box.findText(wanted), 0))
        self._candidate_field.set_visible(bool(candidates))
        self._rebuild_argument_fields()

    def _rebuild_argument_fields(self) -> None:
        candidate = self.candidate_box.currentData()
        typed = self._expected | {key: each.text for key, each in self.arguments.items()}
        page, grid = form()
        self.arguments = {}
        if candidate and self.file_info:
            self._candidate_field.note.setText(f"A {candidate.kind} in {self.file_info.file.name}")
            for parameter in candidate.parameters:
                if parameter.name == "render_mode" and parameter.default and not typed.get(ARGUMENT + "render_mode"):
                    continue  # Reins sets it while it draws
                field = self.arguments[ARGUMENT + parameter.name] = _argument_field(grid, self.picker, parameter)
                field.line.setText(typed.get(ARGUMENT + parameter.name, ""))
                field.edited.connect(self.changed)
            self._expected = {}
        self._layout.replaceWidget(self._arguments_page, page)
        page.setVisible(bool(self.arguments))
        self._arguments_page.hide()
        self._arguments_page.deleteLater()
        self._arguments_page = page
        self.changed.emit()


def _argument_field(grid: QGridLayout, picker: Picker, parameter: Parameter) -> SettingField:
    help = f"An argument of the constructor{parameter.annotation and ': '}{parameter.annotation}"
    field = SettingField(grid, parameter.name, Setting(parameter.name, parameter.default, read_literal_or_text, help))
    field.line.setPlaceholderText(parameter.default or "required")
    kinds = "Tables and Python files (*.csv *.py);;All files (*)"

    def on_picked(path: Path) -> None:
        field.line.setText(plain_path(path) + ":" * (path.suffix == ".py"))
        field.line.setFocus()

    field.add_button(
        f"Choose a file for {parameter.name}", partial(picker.file, field.editor, parameter.name, kinds, on_picked)
    )
    return field
