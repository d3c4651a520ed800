"""Provide the dialog that changes a run's settings."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from PySide6.QtWidgets import QWidget

from ...core.config.parsers import Setting
from ...core.config.run_config import HYPERPARAM, RunConfig, Settings
from ...core.errors import BadSetting
from ..widgets import Dialog, column, footer, label, scrolling, set_role, set_size
from .setting_field import HostField, SettingField, field_problems, form, request_to_fix, show_problems, typed_settings


class ChangesDialog(Dialog):
    """Ask which settings to change for a live run, a resume or a branch.

    `check` raises `BadSetting` for an invalid change, and returns a remark to show for a valid one. The choice between
    a thread and a process is left out if `thread_is_free` is None.
    """

    def __init__(
        self,
        parent: QWidget,
        title: str,
        verb: str,
        introduction: str,
        config: RunConfig,
        settings: Mapping[str, Setting],
        check: Callable[[Settings], str],
        *,
        thread_is_free: bool | None = None,
    ) -> None:
        super().__init__(parent, title)
        self._check = check
        page, grid = form(editor_characters=32)
        current = config.to_settings()
        self.host_field = None if thread_is_free is None else HostField(grid, thread_is_free=thread_is_free)
        self.fields = {
            key: SettingField(grid, key.removeprefix(HYPERPARAM), replace(setting, default=current[key]))
            for key, setting in settings.items()
        }
        self.message_label = label(wrap=True)
        bottom, self.go_button = footer(self, verb, self.message_label)
        advice = label("A field left empty keeps the value in grey.", "muted")
        heading = column(label(introduction, "strong", wrap=True), advice, spacing=2)
        body = scrolling(page)
        self.setLayout(column(heading, body, bottom, margin=16, grow=body))
        set_size(self, 125, min(110 + 38 * grid.rowCount(), 620))
        for field in self.fields.values():
            field.edited.connect(self._validate)
        next(iter(self.fields.values())).line.setFocus()
        self._validate()

    @property
    def host(self) -> str | None:
        return self.host_field.host if self.host_field else None

    def settings(self) -> Settings:
        """Return only the settings that the user filled in."""
        return typed_settings(self.fields)

    def _validate(self) -> None:
        problems = field_problems(self.fields)
        remark = ""
        try:
            remark = self._check(self.settings())
        except BadSetting as problem:
            problems.setdefault(problem.key, problem)
        show_problems(self.fields, problems)
        self.message_label.setText(request_to_fix(self.fields, problems) if problems else remark)
        set_role(self.message_label, "error" if problems else "strong")
        self.go_button.setEnabled(not problems)
