"""Fill the New run form with the settings that suit an environment's family, or offer to."""

from collections.abc import Callable, Mapping
from contextlib import suppress

from PySide6.QtCore import Signal

from ...core.config.families import Suggestion
from ...core.config.parsers import to_text
from ...core.config.run_config import ENV_KWARGS, HYPERPARAM
from ..widgets import OfferRow
from .setting_field import SettingField


class FamilySettings(OfferRow):
    """Keep a form's `fields` in step with a suggestion. While its main setting is empty, show a button for it."""

    source_changed = Signal(str)
    """Carries the source of the settings that were filled in, or nothing once they were taken out again."""

    def __init__(self, fields: Callable[[], Mapping[str, SettingField]]) -> None:
        super().__init__("Use them", "Fill in those settings. Steps that you have typed stay.")
        self._fields = fields
        self._suggestion: Suggestion | None = None
        self._filled: dict[str, tuple[str, str]] = {}
        """By key, the text that a field had, and the one that was put in its place."""
        self._is_wanted = False
        self.button.clicked.connect(lambda: self._fill(overwrite=True))

    def start_over(self, suggestion: Suggestion | None, *, adopts: bool) -> None:
        """Note that the whole form was filled in anew. With `adopts`, values equal to the suggestion's count as its."""
        self._suggestion = suggestion
        texts = {key: to_text(value) for key, value in suggestion.settings.items()} if suggestion and adopts else {}
        self._filled = {key: ("", text) for key, text in texts.items() if self._fields()[key].text == text}
        self._is_wanted = bool(self._filled)
        self.refresh()

    def follow(self, suggestion: Suggestion | None, *, has_own_source: bool) -> None:
        """Undo what the last suggestion filled in, and put this one's values into the fields that are empty.

        Hyperparameters that are from a preset, a run or a file (`has_own_source`) are not mixed with a suggestion.
        """
        if suggestion == self._suggestion:
            return
        self._suggestion = suggestion
        fields = self._fields()
        if self._filled:
            for key, (before, text) in self._filled.items():
                if key in fields and fields[key].text == text:
                    fields[key].line.setText(before)
            self._filled = {}
            self.source_changed.emit("")
        has_hyperparams = any(each.text for key, each in fields.items() if key.startswith(HYPERPARAM))
        if self._is_wanted or not (has_own_source and has_hyperparams):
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
            if field.text and key == ENV_KWARGS:
                with suppress(ValueError):  # the field shows what is wrong with it
                    self._set(key, value | (field.setting.parse(field.text) or {}))
            elif not field.text or (overwrite and key != "steps"):
                self._set(key, value)
        self._is_wanted = True
        if self._filled:
            self.source_changed.emit(suggestion.source)

    def _set(self, key: str, value: object) -> None:
        field = self._fields()[key]
        before = self._filled[key][0] if key in self._filled else field.text
        self._filled[key] = before, to_text(value)
        field.line.setText(to_text(value))
