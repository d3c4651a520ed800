"""Provide the dialog that asks only for an environment."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QLineEdit, QWidget

from ...core.config.algorithms import ALGORITHMS
from ...core.config.run_config import HYPERPARAM, Settings, parse_config
from ...core.errors import BadSetting
from ...core.model_import.importer import CODE_WARNING, ForeignModel
from ...core.util.formatting import counted
from ..widgets import Dialog, column, footer, label, set_size
from ..workers.background import Background
from .env_fields import EnvFields
from .file_pickers import pick_file
from .setting_field import Field, SettingField, field_problems, form, show_problems, typed_settings


class EnvironmentDialog(Dialog):
    """Ask for an environment to play by hand, or for the environment of a model trained outside Reins."""

    def __init__(self, parent: QWidget, background: Background, env: str, model: ForeignModel | None = None) -> None:
        super().__init__(parent, f"Open {model.path.name}" if model else "Play by hand")
        algorithm = ALGORITHMS[model.algo if model else "ppo"]
        self._algo = algorithm.name
        page, grid = form()
        self.source = EnvFields(grid, background)
        self.statistics_line = QLineEdit()
        heading = [label("Nothing is trained, and nothing is kept.", "muted")]
        if model:
            what = (
                f"This {algorithm.title} model has trained for {counted(model.steps, 'step')}. Choose its environment."
            )
            heading = [label(CODE_WARNING, "error", wrap=True), label(what)]
            self.statistics_line.setText(str(model.statistics or ""))
            self.statistics_line.setPlaceholderText("none")
            pick = partial(pick_file, self, "Statistics", "VecNormalize (*.pkl)", self._set_statistics)
            field = Field(
                grid, "Statistics", self.statistics_line, "Its VecNormalize file, if it was trained with one."
            )
            field.add_button("Choose the statistics", pick)
        keys = ("env_kwargs", "env_wrapper", *(("frame_stack", "policy", "policy_kwargs") if model else ()))
        self._hyperparam_fields = {
            HYPERPARAM + key: SettingField(grid, key, algorithm.hyperparams[key]) for key in keys
        }
        self.message_label = label(role="error", wrap=True)
        bottom, self.go_button = footer(self, "I trust it: open" if model else "Play", self.message_label)
        top = column(*heading, margin=4, spacing=2)
        self.setLayout(column(top, page, self.source.page, bottom, margin=16, spacing=3, grow=self.source.page))
        set_size(self, 144, 600 if model else 440)
        self.finished.connect(self.source.stop)
        for signal in (self.source.changed, *(each.edited for each in self._hyperparam_fields.values())):
            signal.connect(self._validate)
        self.source.env_box.setCurrentText(env)
        self.source.env_box.setFocus()
        self._validate()

    @property
    def statistics(self) -> Path | None:
        """Return the path of the model's `VecNormalize` statistics, if the user gave one."""
        text = self.statistics_line.text().strip()
        return Path(text).expanduser().absolute() if text else None

    def settings(self) -> Settings:
        return {"env": self.source.name, **typed_settings(self._hyperparam_fields | self.source.fields)}

    def _set_statistics(self, path: Path) -> None:
        self.statistics_line.setText(str(path))

    def _validate(self) -> None:
        fields = self._hyperparam_fields | self.source.fields
        problems = field_problems(fields) | self.source.missing_arguments() | self.source.file_problems
        try:
            parse_config(self.settings() | {"algo": self._algo})
        except BadSetting as problem:
            problems.setdefault(problem.key, problem)
        show_problems({"env": self.source.env_field, **fields}, problems)
        self.message_label.setText(
            "\n".join(str(each) for key, each in problems.items() if key not in ("env", *fields))
        )
        self.go_button.setEnabled(not problems and not self.source.is_reading)
