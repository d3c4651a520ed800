"""Fill the New run form with the settings that suit an environment's family, or offer to."""

from collections.abc import Callable, Mapping

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from ...core.config.families import Suggestion
from ...core.config.parsers import to_text
from ...core.config.run_config import HYPERPARAM
from ..widgets import label, row, small_button
from .setting_field import SettingField


class FamilySettings(QWidget):
    """Keep a form's `fields` in step with a suggestion. While its main setting is empty, show a button for it."""

    source_changed = Signal(str)
    """Carries the source of the settings that were filled in, or nothing once they were taken out again."""

    def __init__(self, fields: Callable[[], Mapping[str, SettingField]]) -> None:
        super().__init__()
        self._fields = fields
        self._suggestion: Suggestion | None = None
        self.text = label(role="muted", wrap=True)
        self.button = small_button("Use them", "Fill in those settings. Steps that you have typed stay.")
        self.button.setAutoDefault(False)
        self.button.clicked.connect(lambda: self._fill(overwrite=True))
        self.setLayout(row(self.text, self.button, grow=self.text))
        self.hide()

    def follow(self, suggestion: Suggestion | None, *, may_edit: bool, has_own_source: bool) -> None:
        """Take the last suggestion's values out of the fields, and put this one's into those that are empty.

        Hyperparameters that are from a preset, a run or a file (`has_own_source`) are not mixed with a suggestion.
        """
        earlier, self._suggestion = self._suggestion, suggestion
        if may_edit and suggestion != earlier:
            fields = self._fields()
            was_used = earlier and fields[earlier.main_key].text == to_text(earlier.settings[earlier.main_key])
            if earlier and was_used:
                for key in earlier.settings.keys() & fields.keys():
                    if fields[key].text == to_text(earlier.settings[key]):
                        fields[key].line.clear()
                self.source_changed.emit("")
            has_hyperparams = any(each.text for key, each in fields.items() if key.startswith(HYPERPARAM))
            if was_used or not (has_own_source and has_hyperparams):
                self._fill(overwrite=False)
        self.refresh()

    def refresh(self) -> None:
        suggestion = self._suggestion
        main = suggestion and self._fields().get(suggestion.main_key)
        self.text.setText(f"{suggestion.source} are not in use. {suggestion.reason}" if suggestion else "")
        self.setVisible(bool(main and not main.text))

    def _fill(self, *, overwrite: bool) -> None:
        if not (suggestion := self._suggestion):
            return
        for key, value in suggestion.settings.items():
            field = self._fields()[key]
            if not field.text or (overwrite and key != "steps"):
                field.line.setText(to_text(value))
        self.source_changed.emit(suggestion.source)
