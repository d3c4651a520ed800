"""The New run dialog: any registered environment, checked as you type."""

from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt, QTimer
from PySide6.QtWidgets import QCompleter, QDialog, QDialogButtonBox, QGridLayout, QTabWidget, QWidget

from ...core.config.algorithms import ALGORITHMS, Algorithm
from ...core.config.budget import describe_budget
from ...core.config.fit import fit_config, fitting_algorithms
from ...core.config.presets import presets
from ...core.config.spec import HYPERPARAM, SETTINGS, Settings, parse_config, parse_setting
from ...core.config.values import Setting, to_text
from ...core.envs.description import EnvDescription
from ...core.envs.loading import registered_ids, unknown_id
from ...core.envs.probe import describe_env
from ...core.errors import BadSetting
from ..background import Background
from ..widgets import column, label, row, scrolling
from .setting_field import ComboBox, Field, HostField, SettingField, field_problems, form

_PROBE = "probe"
_PROBE_DELAY_MS = 150
_ENV_KWARGS = HYPERPARAM + "env_kwargs"
_MAIN_SETTINGS = {"steps": "Steps", "seed": "Seed"}


class NewRunDialog(QDialog):
    def __init__(self, background: Background, parent: QWidget, *, thread_is_free: bool) -> None:
        super().__init__(parent)
        self.setWindowTitle("New run")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._background = background
        self._probed: tuple[str, str] | None = None
        self._env: EnvDescription | BadSetting | None = None
        self._probe_timer = QTimer(self, singleShot=True, interval=_PROBE_DELAY_MS)
        self.fields: dict[str, SettingField] = {}

        self.preset_box, self.env_box, self.algo_box = ComboBox(), ComboBox(editable=True), ComboBox()
        self.preset_box.addItems(["SB3's defaults", *(f"{preset.title} preset" for preset in presets())])
        self.env_box.addItems(registered_ids())
        self.env_box.setCurrentText("CartPole-v1")
        completer = self.env_box.completer()
        assert completer is not None
        completer.setCompletionMode(QCompleter.CompletionMode.PopupCompletion)
        completer.setFilterMode(Qt.MatchFlag.MatchContains)

        main, main_grid = form()
        Field(main_grid, "Start from", self.preset_box, "Fills in the form. An empty field takes the default in grey.")
        self.env_field = Field(main_grid, "Environment", self.env_box)
        self.algo_field = Field(main_grid, "Algorithm", self.algo_box)
        for key, title in _MAIN_SETTINGS.items():
            self._add_field(main_grid, key, title, SETTINGS[key])
        more, more_grid = form()
        self.host_field = HostField(more_grid, thread_is_free=thread_is_free)
        for key, setting in SETTINGS.items():
            if key not in (*_MAIN_SETTINGS, "env", "algo"):
                self._add_field(more_grid, key, key, setting)
        self._hyperparams = scrolling(QWidget())
        self.tabs = QTabWidget()
        self.tabs.addTab(self._hyperparams, "Hyperparameters")
        self.tabs.addTab(scrolling(more), "Process, device, evaluation and checkpoints")

        self.verdict = label(role="error", wrap=True)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.start_button = buttons.addButton("Start training", QDialogButtonBox.ButtonRole.AcceptRole)
        self.start_button.setDefault(True)
        footer = row(self.verdict, buttons)
        footer.setStretch(0, 1)
        layout = column(main, self.tabs, footer, margin=16)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self.resize(self.fontMetrics().averageCharWidth() * 125, 640)

        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.finished.connect(self._stop_probing)
        self._probe_timer.timeout.connect(self._probe)
        self.preset_box.currentIndexChanged.connect(self._fill_from_preset)
        self.env_box.currentTextChanged.connect(self._validate)
        self.algo_box.currentIndexChanged.connect(self._change_algorithm)
        self._offer(list(ALGORITHMS.values()), "ppo")
        self.env_box.setFocus()

    def settings(self) -> Settings:
        typed = {key: field.text for key, field in self.fields.items() if field.text}
        return {"env": self.env_box.currentText().strip(), "algo": self.algo_box.currentData(), **typed}

    def _add_field(self, grid: QGridLayout, key: str, title: str, setting: Setting) -> None:
        self.fields[key] = SettingField(grid, title, setting)
        self.fields[key].edited.connect(self._validate)

    def _fill(self, settings: Settings) -> None:
        for key, field in self.fields.items():
            with QSignalBlocker(field):
                field.line.setText(to_text(settings[key]) if key in settings else "")
        self._validate()

    def _fill_from_preset(self, index: int) -> None:
        settings = presets()[index - 1].settings if index else {}
        if settings:
            self._env = self._probed = None
            self.env_box.setCurrentText(settings["env"])
            self._offer(list(ALGORITHMS.values()), settings["algo"])
        self._fill(settings)

    def _offer(self, algorithms: list[Algorithm], wanted: str) -> None:
        before = self.algo_box.currentData()
        with QSignalBlocker(self.algo_box):
            self.algo_box.clear()
            for algorithm in algorithms:
                self.algo_box.addItem(algorithm.title, algorithm.name)
            self.algo_box.setCurrentIndex(max(self.algo_box.findData(wanted), 0))
        if self.algo_box.currentData() != before:
            self._change_algorithm()

    def _change_algorithm(self) -> None:
        """Of the hyperparameters, only the environment's arguments mean the same to every algorithm."""
        kept = {
            key: value for key, value in self.settings().items() if not key.startswith(HYPERPARAM) or key == _ENV_KWARGS
        }
        algorithm = ALGORITHMS[self.algo_box.currentData()]
        self.algo_field.help = algorithm.summary
        self.fields = {key: field for key, field in self.fields.items() if not key.startswith(HYPERPARAM)}
        page, grid = form()
        for key, setting in algorithm.hyperparams.items():
            self._add_field(grid, HYPERPARAM + key, key, setting)
        self._hyperparams.takeWidget().deleteLater()
        self._hyperparams.setWidget(page)
        self._fill(kept)

    def _env_request(self) -> tuple[str, str]:
        return self.env_box.currentText().strip(), self.fields[_ENV_KWARGS].text

    def _validate(self) -> None:
        if self._env_request() != self._probed:
            self._stop_probing()
            self._probed = self._env_request()
            self._env = None if self._probed[0] in registered_ids() else unknown_id(self._probed[0])
            if self._env is None:
                self._probe_timer.start()
        problems = {self._env.key: self._env} if isinstance(self._env, BadSetting) else {}
        problems |= field_problems(self.fields)
        budget = ""
        try:
            config = parse_config(self.settings())
            budget = describe_budget(config)
            if isinstance(self._env, EnvDescription):
                fit_config(config, self._env)
        except BadSetting as problem:
            problems.setdefault(problem.key, problem)
        self._show_verdict(problems, budget)

    def _show_verdict(self, problems: dict[str, BadSetting], budget: str) -> None:
        self.env_field.help = self._env.summary if isinstance(self._env, EnvDescription) else "Checking…"
        self.fields["steps"].help = budget or SETTINGS["steps"].help
        for key, field in {"env": self.env_field, "algo": self.algo_field, **self.fields}.items():
            field.show_problem(problems[key].problem if key in problems else None)
        names = ", ".join(key.removeprefix(HYPERPARAM) for key in problems)
        self.verdict.setText(f"To start, correct: {names}" if problems else "")
        self.start_button.setEnabled(not problems and isinstance(self._env, EnvDescription))

    def _probe(self) -> None:
        name, field = self._env_request()[0], self.fields[_ENV_KWARGS]
        try:
            env_kwargs = parse_setting(_ENV_KWARGS, field.setting, field.text) or {}
        except BadSetting:
            return  # its field says so already
        self._background.run(_PROBE, partial(describe_env, name, env_kwargs), self._take_probe, self._take_probe)

    def _take_probe(self, result: EnvDescription | BaseException) -> None:
        self._env = result if isinstance(result, EnvDescription | BadSetting) else BadSetting("env", repr(result))
        if isinstance(result, EnvDescription):
            self._offer(fitting_algorithms(result), self.algo_box.currentData())
        self._validate()

    def _stop_probing(self) -> None:
        self._probe_timer.stop()
        self._background.forget(_PROBE)
