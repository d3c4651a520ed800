"""Provide the form fields that say in which Python, and from which folder, a user's code runs."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QGridLayout

from ...core.config.run_config import SETTINGS
from ...core.launch.inspect_user_file import FileInfo
from ..widgets import ComboBox
from .file_pickers import pick_file, pick_folder
from .setting_field import SettingField

_TITLES = {"python": "Python", "workdir": "Working folder", "import_root": "Import root"}


class PythonAndFolderFields:
    """Add fields for the Python interpreter, the working folder and the import root to a form."""

    def __init__(self, grid: QGridLayout, keys: tuple[str, ...] = tuple(_TITLES)) -> None:
        settings = SETTINGS | {"python": replace(SETTINGS["python"], choices=("",))}
        self.fields = {key: SettingField(grid, _TITLES[key], settings[key]) for key in keys}
        for key, field in self.fields.items():
            title = f"Choose the {_TITLES[key].lower().replace('python', 'Python')}"
            on_picked = partial(_fill, field)
            pick = (
                partial(pick_file, field.editor, title, "", on_picked)
                if key == "python"
                else partial(pick_folder, field.editor, title, on_picked)
            )
            field.add_button(title, pick)
        self._remembered_python = ""
        self.show_project(None)

    def show_project(self, found: FileInfo | None) -> None:
        """Offer the interpreters and the default folders found for a file's project; None resets them."""
        python = self.fields["python"]
        assert isinstance(python.editor, ComboBox)
        typed = python.text if python.text != self._remembered_python else ""
        self._remembered_python = found.remembered_python if found else ""
        python.editor.clear()
        python.editor.addItems([str(each) for each in found.pythons] if found else [])
        python.editor.setCurrentIndex(-1)
        python.line.setText(typed or self._remembered_python)
        python.line.setPlaceholderText("Reins' own")
        own = found and next((each for each in found.pythons if each.is_relative_to(found.root)), None)
        python.help = f"This project has one of its own: {own}" if own else SETTINGS["python"].help
        for key, folder in (("workdir", found and found.root), ("import_root", found and found.import_root)):
            if field := self.fields.get(key):
                field.line.setPlaceholderText(folder.name if folder else "auto")
                field.help = (
                    f"{SETTINGS[key].help.partition('.')[0]}. Left empty: {folder}" if folder else SETTINGS[key].help
                )
        for field in self.fields.values():
            field.show_problem(None)


def _fill(field: SettingField, path: Path) -> None:
    field.line.setText(str(path))
