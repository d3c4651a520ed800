"""Provide the New run dialog."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QGridLayout, QLineEdit, QTabWidget, QWidget

from ...core.batches.slurm_settings import without_slurm
from ...core.config.algorithms import ALGORITHMS, Algorithm, algorithm_name
from ...core.config.families import Suggestion, suggestion_for
from ...core.config.parsers import Setting, to_text
from ...core.config.presets import presets
from ...core.config.run_config import (
    ENV_KWARGS,
    HYPERPARAM,
    SETTINGS,
    SLURM,
    RunConfig,
    Settings,
    flatten,
    parse_config,
)
from ...core.config.step_budget import describe_budget
from ...core.config.threads import helpful_threads
from ...core.config.zoo import is_zoo_file, zoo_algorithm, zoo_environments, zoo_settings
from ...core.doctor.config_checks import check_config
from ...core.envs.algorithm_fit import fit_config, fitting_algorithms
from ...core.envs.description import EnvDescription
from ...core.envs.registry import registered_ids
from ...core.errors import BadInput, BadSetting
from ...core.findings.finding import Severity
from ...core.launch.from_a_form import read_for_a_form
from ...core.launch.run_again import config_to_run_again
from ...core.remote.machines import on_machine
from ...core.runs.listing import ListedRun
from ...core.util.remote_paths import machine_of, plain_path
from ..widgets import ComboBox, Dialog, column, footer, label, message_box, scrolling, set_role, set_size
from ..workers.background import Background
from .background_env_check import ENV_KEY_PREFIXES, BackgroundEnvCheck
from .env_fields import ARGUMENT, EnvFields
from .family_settings import FamilySettings
from .file_pickers import dropped_path
from .setting_field import (
    Field,
    HostField,
    SettingField,
    field_problems,
    form,
    request_to_fix,
    show_problems,
    typed_settings,
)
from .thread_offer import ThreadOffer

_MAIN_SETTINGS = {"steps": "Steps", "seed": "Seed"}
_SET_ELSEWHERE = ("env", "algo", "python", "workdir", "import_root", "script", "script_args")
_ENV_HYPERPARAMS = tuple(HYPERPARAM + key for key in ("env_kwargs", "env_wrapper", "frame_stack"))

_SETTINGS_FILE = "settings file"


class NewRunDialog(Dialog):
    """Ask for a new run's environment, algorithm and settings, and check them as the user types.

    The form can start from the settings of the `earlier` runs, and train on one of the other `machines`.
    """

    script_run_chosen = Signal(ListedRun)
    offers_threads = True

    def __init__(
        self,
        background: Background,
        parent: QWidget,
        earlier: Sequence[ListedRun],
        machines: Sequence[str],
        *,
        thread_is_free: bool,
    ) -> None:
        super().__init__(parent, "New run")
        self.setAcceptDrops(True)
        self._background = background
        self.probe = BackgroundEnvCheck(background, self)
        self._own_fields: dict[str, SettingField] = {}
        self._zoo: tuple[dict[Any, Any], Path] | None = None
        self._has_resolved_values = False
        self._keeps_tab = self._is_filling = False
        self.base: Path | None = None
        """The folder of the file that filled in the form."""

        self.preset_box = ComboBox()
        self.algo_box = ComboBox()
        self.preset_box.addItem("SB3's defaults", {})
        for preset in presets():
            self.preset_box.addItem(f"{preset.title} preset", preset)
        for run in earlier:
            self.preset_box.addItem(_like(run), run)
        self._fixed_choices = self.preset_box.count()
        self.preset_box.setMaxVisibleItems(self._fixed_choices + 1)
        main, main_grid = form()
        self._main_grid = main_grid
        self.machine_box = ComboBox()
        for title, machine in (("This computer", ""), *zip(machines, machines, strict=True)):
            self.machine_box.addItem(title, machine)
        machine_field = Field(main_grid, "Computer", self.machine_box, "Where it trains, and where its files are.")
        if not machines:
            machine_field.set_visible(False)
        help = "A preset, an earlier run, a config.yml or an RL Zoo file. An empty field takes the default in grey."
        Field(main_grid, "Start from", self.preset_box, help).add_button("Load a file of settings", self._pick_settings)
        self.source = EnvFields(main_grid, background)
        self.env_box = self.source.env_box
        self.env_field = self.source.env_field
        self.algo_field = Field(main_grid, "Algorithm", self.algo_box)
        for key, title in _MAIN_SETTINGS.items():
            self._add_field(main_grid, key, title, SETTINGS[key])
        self.name_line = QLineEdit(placeholderText="from the settings")
        Field(main_grid, "Name", self.name_line, "What the list of runs calls it.")
        more, more_grid = form()
        self.host_field = HostField(more_grid, thread_is_free=thread_is_free)
        for key, setting in SETTINGS.items():
            if key not in (*_MAIN_SETTINGS, *_SET_ELSEWHERE):
                self._add_field(more_grid, key, key, setting)
        self._hyperparams = scrolling(QWidget())
        self.tabs = QTabWidget()
        self.tabs.addTab(self._hyperparams, "Hyperparameters")
        self.tabs.addTab(self.source.page, "Your project")
        self.tabs.addTab(scrolling(more), "Process, evaluation, checkpoints and simulator")

        self.thread_offer = ThreadOffer(self._own_fields["threads"].line)
        self.family_settings = FamilySettings(lambda: self._own_fields)
        self.message_label = label(role="error", wrap=True)
        bottom, self.start_button = footer(self, "Start training", self.message_label)
        self.setLayout(
            column(main, self.tabs, self.family_settings, self.thread_offer, bottom, margin=16, grow=self.tabs)
        )
        set_size(self, 144, 640)

        self.finished.connect(self.probe.forget)
        self.finished.connect(self.source.stop)
        self.finished.connect(lambda: background.forget(_SETTINGS_FILE))
        self.probe.finished.connect(self._on_probe_finished)
        self.machine_box.currentIndexChanged.connect(self._change_machine)
        self.preset_box.currentIndexChanged.connect(self._fill_from_preset)
        self.env_box.currentTextChanged.connect(self._fill_from_zoo)
        self.env_box.currentTextChanged.connect(self._follow_family)
        self.family_settings.source_changed.connect(self._show_origin)
        self.source.changed.connect(self._validate)
        self.source.file_read.connect(self._show_project)
        self.source.file_read.connect(self._clear_resolved_folders)
        self.algo_box.currentIndexChanged.connect(self._change_algorithm)
        self._list_algorithms(list(ALGORITHMS.values()), "ppo")
        self.env_box.setFocus()

    @property
    def fields(self) -> dict[str, SettingField]:
        return self._own_fields | self.source.fields

    @property
    def machine(self) -> str:
        return str(self.machine_box.currentData())

    def choose_machine(self, machine: str) -> None:
        self.machine_box.setCurrentIndex(max(self.machine_box.findData(machine), 0))

    def settings(self) -> Settings:
        return {"env": self.source.name, "algo": self.algo_box.currentData(), **typed_settings(self.fields)}

    def load_settings(self, path: Path) -> None:
        """Read a config.yml or an RL Zoo file in the background, and fill in the form from it."""
        read = partial(on_machine(machine_of(path), read_for_a_form), path)
        self._background.run(_SETTINGS_FILE, read, partial(self._fill_from_file, path), self._show_load_error)

    def load_run(self, run: ListedRun) -> None:
        """Read a run's settings in the background, and fill in the form from them."""
        self._background.run(
            _SETTINGS_FILE,
            partial(on_machine(run.machine, config_to_run_again), run.folder),
            partial(self.fill_from_run, run),
            self._show_load_error,
        )

    def restore(self, typed: Settings, base: Path | None, machine: str) -> None:
        """Fill in the form as an earlier one was, whose `settings` were `typed`, unless its machine has gone."""
        if self.machine_box.findData(machine) < 0:
            return
        self.choose_machine(machine)
        self._zoo = None
        self.base = base
        self._fill_all(typed)
        self.family_settings.start_over(self._suggestion(), adopts=True)
        self._keeps_tab = self.source.is_reading
        self._show_origin("The last run's form")

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if (path := dropped_path(event)) and path.suffix.lower() in (".py", ".yml", ".yaml"):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        if path := dropped_path(event):
            self.choose_machine("")
            (self.source.choose if path.suffix.lower() == ".py" else self.load_settings)(path)

    def _pick_settings(self) -> None:
        self.source.picker.file(self, "Load settings", "Settings (*.yml *.yaml)", self.load_settings)

    def _change_machine(self) -> None:
        self.base = None
        self.probe.machine = self.machine
        self.probe.forget()
        self.host_field.box.setCurrentIndex(0)
        self.host_field.box.setEnabled(not self.machine)
        self.source.set_machine(self.machine)

    def _add_field(self, grid: QGridLayout, key: str, title: str, setting: Setting) -> None:
        self._own_fields[key] = SettingField(grid, title, setting)
        self._own_fields[key].edited.connect(self._validate)

    def _fill(self, settings: Settings) -> None:
        for key, field in (self._own_fields | self.source.project.fields).items():
            if key in settings or key in self._own_fields:
                with QSignalBlocker(field):
                    field.line.setText(to_text(settings[key]) if key in settings else "")
        self._validate()

    def _fill_all(self, settings: Settings) -> None:
        self.probe.forget()
        self._has_resolved_values = False
        self.source.expect_arguments({key: text for key, text in settings.items() if key.startswith(ARGUMENT)})
        settings = {"workdir": "", "import_root": ""} | settings  # only the Python serves any environment
        self._is_filling = True
        self.env_box.setCurrentText(settings.get("env", self.env_box.currentText()))
        self._list_algorithms(list(ALGORITHMS.values()), algorithm_name(settings.get("algo", "ppo")))
        self._follow_family()
        self._is_filling = False
        self._fill(settings)

    def _fill_from_preset(self, index: int) -> None:
        self._background.forget(_SETTINGS_FILE)
        with QSignalBlocker(self.preset_box):
            self.preset_box.removeItem(self._fixed_choices)  # it only said where the earlier settings were from
        if isinstance(chosen := self.preset_box.itemData(index), ListedRun):
            self.load_run(chosen)
        else:
            self._zoo = self.base = None
            self._fill_all(chosen.settings if index else {"algo": self.algo_box.currentData()})

    def fill_from_config(self, config: RunConfig, machine: str) -> None:
        """Fill in the form with settings in which a run or a study on `machine` has resolved what was `auto`."""
        self.choose_machine(machine)
        self._zoo = self.base = None
        self._fill_all({"python": ""} | _chosen_settings(config))
        self._has_resolved_values = True
        self._clear_resolved_folders()
        self._keeps_tab = self.source.is_reading

    def fill_from_run(self, run: ListedRun, config: RunConfig) -> None:
        if config.script:
            self.script_run_chosen.emit(run)
            return
        self.fill_from_config(config, run.machine)
        box = self.preset_box
        places = (place for place in range(box.count()) if getattr(box.itemData(place), "path", None) == run.path)
        if place := next(places, None):
            with QSignalBlocker(box):
                box.setCurrentIndex(place)
        else:
            self._show_origin(_like(run))

    def _clear_resolved_folders(self) -> None:
        """Empty the folders that a run has only noted, so that they follow another environment."""
        if self._has_resolved_values and (info := self.source.file_info):
            self._clear_if_equal({"workdir": plain_path(info.root), "import_root": plain_path(info.import_root)})

    def _clear_resolved_settings(self, description: EnvDescription) -> None:
        """Empty the fields in which a run has only noted what `auto` gave."""
        for key in (HYPERPARAM + "policy", "threads"):
            with suppress(BadInput):
                automatic = fit_config(parse_config(self.settings() | {key: "auto"}), description)
                self._clear_if_equal({key: automatic.to_settings()[key]})

    def _clear_if_equal(self, values: Settings) -> None:
        for key, value in values.items():
            if self.fields[key].text == str(value):
                self.fields[key].line.clear()

    def _show_project(self) -> None:
        """Show the arguments of an environment's file that has just been read, unless they are filled in already."""
        if not self._keeps_tab:
            self.tabs.setCurrentWidget(self.source.page)
        self._keeps_tab = False

    def _show_origin(self, title: str) -> None:
        """Say in the box of presets where the settings are from, if not from SB3's defaults (an empty `title`)."""
        with QSignalBlocker(self.preset_box):
            self.preset_box.removeItem(self._fixed_choices)
            self.preset_box.addItems([title] if title else [])
            self.preset_box.setCurrentIndex(self._fixed_choices if title else 0)

    def _fill_from_file(self, path: Path, document: dict[Any, Any]) -> None:
        try:
            if is_zoo_file(document):
                usable = [each for each in zoo_environments(document) if each in registered_ids()]
                keeps_env = self.source.file_info or self.source.name in document or not usable
                algo = zoo_algorithm(path) or self.algo_box.currentData()
                settings = zoo_settings(document, path, self.env_box.currentText() if keeps_env else usable[0], algo)
            else:
                settings = {"env": self.source.name} | flatten(document)
            config = parse_config(without_slurm(settings))
        except BadInput as error:
            self._show_load_error(error)
            return
        self.choose_machine(machine_of(path))
        self._zoo = None
        self.base = path.parent
        self._fill_all(
            {key: value for key, value in settings.items() if key.startswith(SLURM)} | _chosen_settings(config)
        )
        self._zoo = (document, path) if is_zoo_file(document) else None
        self._show_origin(path.name)

    def _fill_from_zoo(self, env: str) -> None:
        if self._zoo and env in self._zoo[0]:
            with suppress(BadInput):
                self._fill(zoo_settings(*self._zoo, env, self.algo_box.currentData()))

    def _follow_family(self) -> None:
        if self._is_filling or self._zoo:
            self.family_settings.start_over(self._suggestion(), adopts=False)
        else:
            self.family_settings.follow(self._suggestion(), has_own_source=self.preset_box.currentIndex() > 0)

    def _suggestion(self) -> Suggestion | None:
        return suggestion_for(self.env_box.currentText().strip(), self.algo_box.currentData())

    def _show_load_error(self, error: BaseException) -> None:
        message_box(self, "The settings cannot be loaded", str(error)).open()

    def _list_algorithms(self, algorithms: list[Algorithm], wanted: str) -> None:
        before = self.algo_box.currentData()
        with QSignalBlocker(self.algo_box):
            self.algo_box.clear()
            for algorithm in algorithms:
                self.algo_box.addItem(algorithm.title, algorithm.name)
            self.algo_box.setCurrentIndex(max(self.algo_box.findData(wanted), 0))
        if self.algo_box.currentData() != before:
            self._change_algorithm()

    def _change_algorithm(self) -> None:
        """Rebuild the hyperparameter fields for the chosen algorithm.

        Only those about the environment keep their values, since only they mean the same to every algorithm.
        """
        kept = {
            key: value
            for key, value in self.settings().items()
            if not key.startswith(HYPERPARAM) or key in _ENV_HYPERPARAMS
        }
        algorithm = ALGORITHMS[self.algo_box.currentData()]
        self.algo_field.help = algorithm.summary
        self._own_fields = {key: field for key, field in self._own_fields.items() if not key.startswith(HYPERPARAM)}
        page, grid = form()
        for key, setting in algorithm.hyperparams.items():
            self._add_field(grid, HYPERPARAM + key, key, setting)
        self._hyperparams.takeWidget().deleteLater()
        self._hyperparams.setWidget(page)
        self._fill(kept)
        self._follow_family()

    def _validate(self) -> None:
        settings = self.settings()
        has_arguments = ENV_KWARGS in settings  # from a file of settings
        problems = field_problems(self.fields) | ({} if has_arguments else self.source.missing_arguments())
        problems |= self.source.file_problems
        config = None
        try:
            config = parse_config(settings)
            env_settings = {key: value for key, value in settings.items() if key.startswith(ENV_KEY_PREFIXES)}
            if self.source.is_reading or any(key.startswith(ENV_KEY_PREFIXES) for key in problems):
                env_settings = {}
            self.probe.schedule(env_settings, config, self.base)
            if description := self.probe.description:
                fit_config(config, description)
        except BadSetting as problem:
            problems.setdefault(problem.key, problem)
        if isinstance(failure := self.probe.result, BadSetting):
            problems.setdefault(failure.key, failure)
        self._show_validation(problems, config)

    def _show_validation(self, problems: dict[str, BadSetting], config: RunConfig | None) -> None:
        env = self.probe.description
        result = self.probe.result
        waiting = "" if problems else "Checking…"
        frames = (config and config.hyperparams["frame_stack"]) or 1
        stacking = f" The agent sees the last {frames:,} observations at once." if frames > 1 else ""
        self.env_field.help = env.summary + stacking if env else result if isinstance(result, str) else waiting
        self.fields["steps"].help = self._steps_help(config) if config else SETTINGS["steps"].help
        if arguments := problems.get(ENV_KWARGS):
            problems.setdefault("env", arguments)  # its own field may be out of sight
        fields = {"env": self.env_field, "algo": self.algo_field, **self.fields}
        show_problems(fields, problems)
        findings = check_config(config, env, self.probe.memory) if config and not problems else []
        remarks = [f"{each.message} {each.advice}" for each in findings if each.severity != Severity.INFO]
        self.message_label.setText(request_to_fix(fields, problems) if problems else "\n".join(remarks[:2]))
        self.family_settings.refresh()
        may_offer = self.offers_threads and env and not problems
        self.thread_offer.offer(helpful_threads(config, self.probe.cores) if config and may_offer else None)
        is_blocked = bool(problems) or any(each.is_error for each in findings)
        set_role(self.message_label, "error" if is_blocked else "strong")
        self.start_button.setEnabled(not is_blocked and result is not None)

    def _steps_help(self, config: RunConfig) -> str:
        """Describe the budget, and name the family's usual one if the field holds another."""
        text = describe_budget(config)
        suggestion = self._suggestion()
        if not suggestion or "steps" not in suggestion.settings:
            return text
        usual = SETTINGS["steps"].parse(suggestion.settings["steps"])
        return text if usual == config.steps else f"{text}\n{suggestion.source} have {usual:,} steps."

    def _on_probe_finished(self) -> None:
        if (description := self.probe.description) and self._has_resolved_values:
            self._has_resolved_values = False
            self._clear_resolved_settings(description)
        if description:
            self._list_algorithms(
                fitting_algorithms(description) or list(ALGORITHMS.values()), self.algo_box.currentData()
            )
        self._validate()


def _chosen_settings(config: RunConfig) -> Settings:
    """Return the environment, the algorithm, and the settings that are not that algorithm's defaults."""
    return {"env": config.env, "algo": config.algo} | config.differences(
        parse_config({"env": "-", "algo": config.algo})
    )


def _like(run: ListedRun) -> str:
    return f"Like {run.name}" + f" on {run.machine}" * bool(run.machine)
