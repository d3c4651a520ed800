"""Provide what the dialogs for a batch and for a study share."""

from collections.abc import Sequence

from PySide6.QtWidgets import QPlainTextEdit, QWidget

from ...core.batches.parse_seeds_and_grid import LOCAL, SLURM, BatchRequest
from ...core.batches.slurm_settings import SLURM_SETTINGS
from ...core.config.parsers import Setting, count, or_auto
from ...core.config.run_config import RunConfig, Settings
from ...core.errors import BadInput, BadSetting
from ...core.remote.machines import machine_named
from ...core.runs.create_and_find import folder_name
from ...core.runs.listing import ListedRun
from ...core.util.data_folder import home
from ..widgets import ComboBox, message_box, scrolling
from ..workers.background import Background
from .new_run import NewRunDialog
from .setting_field import Field, SettingField, field_problems, form, show_problems, typed_settings

_HERE = "This computer"
_PARALLEL = Setting("parallel", "auto", or_auto(count()), "auto starts a run when there is a core and memory for it.")


class QueuedRunsDialog(NewRunDialog):
    """Extend the New run dialog with a box of settings to vary, and the choice of this machine or a Slurm cluster.

    `size` is the setting that says how many runs there are, and `lines_title` the title of the box.
    """

    offers_threads = False  # several runs at once use the cores better

    def __init__(
        self,
        background: Background,
        parent: QWidget,
        earlier: Sequence[ListedRun],
        machines: Sequence[str],
        size: Setting,
        lines_title: str,
    ) -> None:
        self.queue_fields: dict[str, SettingField] = {}
        super().__init__(background, parent, earlier, machines, thread_is_free=False)
        self._size = size
        self.host_field.set_visible(False)
        page, grid = form()
        self.lines_box = QPlainTextEdit(tabChangesFocus=True)
        self.place_box = ComboBox()
        self.place_box.addItem(_HERE, LOCAL)
        self.place_box.addItem("A Slurm cluster", SLURM)
        self.lines_field = Field(grid, lines_title, self.lines_box)
        Field(grid, "Train on", self.place_box, "Either way, it goes on after the window is closed.")
        self.queue_fields = {
            size.key: SettingField(self._main_grid, size.key.capitalize(), size),
            "parallel": SettingField(grid, "Runs at once", _PARALLEL),
            **{key: SettingField(grid, key, setting) for key, setting in SLURM_SETTINGS.items()},
        }
        self.setTabOrder(self.name_line, self.queue_fields[size.key].editor)
        self.tabs.insertTab(0, scrolling(page), f"{lines_title} and queue")
        self.tabs.setCurrentIndex(0)
        for field in self.queue_fields.values():
            field.edited.connect(self._validate)
        self.lines_box.textChanged.connect(self._validate)
        self.place_box.currentIndexChanged.connect(self._validate)
        self.script_run_chosen.connect(self._refuse_script)

    @property
    def lines(self) -> list[str]:
        return [line for line in self.lines_box.toPlainText().splitlines() if line.strip()]

    def _queue_request(self, subfolder: str) -> BatchRequest:
        """Return the settings and where to train, without seeds or a grid. A name is a folder in `subfolder`."""
        typed = typed_settings(self._shown_fields())
        typed.pop(self._size.key, None)
        parallel = _PARALLEL.parse(typed.pop("parallel", _PARALLEL.default))
        name = folder_name(self.name_line.text())
        out = (machine_named(self.machine).home if self.machine else home()) / subfolder / name if name else None
        on = self.place_box.currentData()
        return BatchRequest(
            self.settings() | typed, [], {}, on, None if parallel == "auto" else parallel, out, self.base
        )

    def _change_machine(self) -> None:
        self.place_box.setItemText(0, f"{self.machine} itself" if self.machine else _HERE)
        super()._change_machine()

    def _check_lines(self, config: RunConfig) -> None:
        """Raise `BadInput` if the box's lines do not fit the other settings, which are valid."""
        raise NotImplementedError

    def _shown_fields(self) -> dict[str, SettingField]:
        """Return the queue's fields, without those for Slurm if it is to train on this machine."""
        on_slurm = self.place_box.currentData() == SLURM
        return {key: field for key, field in self.queue_fields.items() if on_slurm or key not in SLURM_SETTINGS}

    def _fill_all(self, settings: Settings) -> None:
        super()._fill_all(settings)
        for key in settings.keys() & SLURM_SETTINGS.keys() & self.queue_fields.keys():
            self.queue_fields[key].line.setText(str(settings[key]))

    def _show_validation(self, problems: dict[str, BadSetting], config: RunConfig | None) -> None:
        if not self.queue_fields:
            return
        shown = self._shown_fields()
        own = field_problems(shown)
        lines_key = self.lines_box.accessibleName().lower()
        self.start_button.setText("Start")
        try:
            if config and not own:
                self._check_lines(config)
        except BadInput as problem:
            own[lines_key] = BadSetting(lines_key, str(problem))
        for key, field in self.queue_fields.items():
            field.set_visible(key in shown)
        show_problems({lines_key: self.lines_field, **shown}, own)
        super()._show_validation(problems | own, config)

    def _refuse_script(self, run: ListedRun) -> None:
        text = f"{run.name} ran a script, which chooses its own seed and settings. Name its environment here instead."
        message_box(self, self.windowTitle(), text).open()
