"""Provide the form fields that say in which Python, and from which folder, a user's code runs."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QGridLayout

from ...core.config.run_config import SETTINGS
from ...core.launch.inspect_user_file import FileInfo
from ...core.util.remote_paths import plain_path
from ..widgets import ComboBox
from .file_pickers import Picker
from .setting_field import SettingField

_TITLES = {"python": "Python", "workdir": "Working folder", "import_root": "Import root"}


class PythonAndFolderFields:
    """Add fields for the Python interpreter, the working folder and the import root to a form."""

    def __init__(self, grid: QGridLayout, picker: Picker, keys: tuple[str, ...] = tuple(_TITLES)) -> None:
        settings = SETTINGS | {"python": replace(SETTINGS["python"], choices=("",))}
        self.fields = {key: SettingField(grid, _TITLES[key], settings[key]) for key in keys}
        for key, field in self.fields.items():
            title = f"Choose the {_TITLES[key].lower().replace('python', 'Python')}"
            on_picked = partial(_fill, field)
            pick = (
                partial(picker.file, field.editor, title, "", on_picked)
                if key == "python"
                else partial(picker.folder, field.editor, title, on_picked)
            )
            field.add_button(title, pick)
        self._remembered_python = ""
        self.forget_project()

    def show_project(self, found: FileInfo) -> None:
        """Offer the interpreters and the default folders found for a file's project."""
        self._offer_pythons(found.pythons, found.remembered_python)
        if own := next((each for each in found.pythons if each.is_relative_to(found.root)), None):
            self._set_help("python", f"This project has one of its own: {plain_path(own)}")
        for key, folder in (("workdir", found.root), ("import_root", found.import_root)):
            if key in self.fields:
                self.fields[key].line.setPlaceholderText(folder.name)
                self._set_help(key, f"{SETTINGS[key].help.partition('.')[0]}. Left empty: {plain_path(folder)}")

    def forget_project(self) -> None:
        """Take back what `show_project` has offered."""
        self._offer_pythons([], "")
        for key, field in self.fields.items():
            field.line.setPlaceholderText("Reins' own" if key == "python" else "auto")
            self._set_help(key, SETTINGS[key].help)

    def _offer_pythons(self, pythons: list[Path], remembered: str) -> None:
        """List the interpreters, and choose the remembered one unless the user has typed another."""
        python = self.fields["python"]
        assert isinstance(python.editor, ComboBox)
        typed = python.text if python.text != self._remembered_python else ""
        self._remembered_python = remembered
        python.editor.clear()
        python.editor.addItems(list(map(plain_path, pythons)))
        python.editor.setCurrentIndex(-1)
        python.line.setText(typed or remembered)

    def _set_help(self, key: str, help: str) -> None:
        self.fields[key].help = help
        self.fields[key].show_problem(None)


def _fill(field: SettingField, path: Path) -> None:
    field.line.setText(plain_path(path))
