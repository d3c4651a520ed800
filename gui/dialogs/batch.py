"""Provide the New batch dialog."""

from collections.abc import Sequence

from PySide6.QtWidgets import QPlainTextEdit, QWidget

from ...core.batches.parse_seeds_and_grid import LOCAL, SLURM, BatchRequest, grid_points, read_grid, read_seeds
from ...core.batches.plan import BATCHES
from ...core.batches.slurm_settings import SLURM_SETTINGS
from ...core.config.parsers import Setting, count, or_auto
from ...core.config.run_config import RunConfig, Settings, parse_config
from ...core.errors import BadInput, BadSetting
from ...core.runs.create_and_find import folder_name
from ...core.runs.listing import ListedRun
from ...core.util.data_folder import home
from ...core.util.formatting import counted
from ..widgets import ComboBox, scrolling
from ..workers.background import Background
from .new_run import NewRunDialog
from .setting_field import Field, SettingField, field_problems, form, show_problems, typed_settings

_SEEDS = Setting("seeds", "0-4", read_seeds, "Numbers and ranges. Five or more give a band to trust.")
_PARALLEL = Setting("parallel", "auto", or_auto(count()), "auto starts a run when there is a core and memory for it.")
_MAX_POINTS_CHECKED_WHILE_TYPING = 200


class BatchDialog(NewRunDialog):
    """Extend the New run dialog with seeds, a grid of settings, and the choice of this machine or a Slurm cluster."""

    def __init__(self, background: Background, parent: QWidget, earlier: Sequence[ListedRun]) -> None:
        self.batch_fields: dict[str, SettingField] = {}
        super().__init__(background, parent, earlier, thread_is_free=False)
        self.setWindowTitle("New batch")
        self.fields["seed"].set_visible(False)
        self.host_field.set_visible(False)
        page, grid = form()
        self.grid_box = QPlainTextEdit(tabChangesFocus=True)
        self.place_box = ComboBox()
        self.grid_box.setPlaceholderText("None, or for example:\nlearning_rate=1e-3,3e-4\nn_steps=128,512")
        self.grid_box.setFixedHeight(self.fontMetrics().lineSpacing() * 5)
        self.place_box.addItem("This machine", LOCAL)
        self.place_box.addItem("A Slurm cluster", SLURM)
        self._grid_field = Field(grid, "Grid", self.grid_box, "A setting on each line. Every combination is tried.")
        Field(grid, "Train on", self.place_box, "Either way, the batch goes on after the window is closed.")
        self.batch_fields = {
            "seeds": SettingField(self._main_grid, "Seeds", _SEEDS),
            "parallel": SettingField(grid, "Runs at once", _PARALLEL),
            **{key: SettingField(grid, key, setting) for key, setting in SLURM_SETTINGS.items()},
        }
        self.setTabOrder(self.fields["steps"].editor, self.batch_fields["seeds"].editor)
        self.tabs.insertTab(0, scrolling(page), "Grid and queue")
        self.tabs.setCurrentIndex(0)
        for field in self.batch_fields.values():
            field.edited.connect(self._validate)
        self.grid_box.textChanged.connect(self._validate)
        self.place_box.currentIndexChanged.connect(self._validate)
        self._validate()

    def request(self) -> BatchRequest:
        typed = typed_settings(self._shown_fields())
        seeds = read_seeds(typed.pop("seeds", _SEEDS.default))
        parallel = _PARALLEL.parse(typed.pop("parallel", _PARALLEL.default))
        name = folder_name(self.name_line.text())
        return BatchRequest(
            self.settings() | typed,
            seeds,
            read_grid([line for line in self.grid_box.toPlainText().splitlines() if line.strip()]),
            self.place_box.currentData(),
            None if parallel == "auto" else parallel,
            home() / BATCHES / name if name else None,
            self.base,
        )

    def _shown_fields(self) -> dict[str, SettingField]:
        """Return the batch's fields, without those for Slurm if it is to train on this machine."""
        on_slurm = self.place_box.currentData() == SLURM
        return {key: field for key, field in self.batch_fields.items() if on_slurm or key not in SLURM_SETTINGS}

    def _fill_all(self, settings: Settings) -> None:
        super()._fill_all(settings)
        for key in settings.keys() & SLURM_SETTINGS.keys() & self.batch_fields.keys():
            self.batch_fields[key].line.setText(str(settings[key]))

    def _show_validation(self, problems: dict[str, BadSetting], config: RunConfig | None) -> None:
        if not self.batch_fields:
            return
        shown = self._shown_fields()
        batch_problems = field_problems(shown)
        runs = 0
        try:
            if config and not batch_problems:
                request = self.request()
                points = grid_points(request.grid, request.seeds)
                for point in points[:_MAX_POINTS_CHECKED_WHILE_TYPING]:
                    parse_config(self.settings() | point)
                runs = len(points) * len(request.seeds)
        except BadInput as problem:
            batch_problems["grid"] = BadSetting("grid", str(problem))
        for key, field in self.batch_fields.items():
            field.set_visible(key in shown)
        show_problems({"grid": self._grid_field, **shown}, batch_problems)
        self.start_button.setText(f"Start {counted(runs, 'run')}" if runs else "Start")
        super()._show_validation(problems | batch_problems, config)
