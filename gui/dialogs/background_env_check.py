"""Check a form's environment in the background, once the user has stopped typing."""

import threading
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from ...core.config.code_references import is_id
from ...core.config.run_config import HYPERPARAM, RunConfig, Settings
from ...core.doctor.config_checks import Memory
from ...core.envs.description import EnvDescription
from ...core.envs.registry import package_of, registered_ids, unknown_id
from ...core.errors import BadSetting
from ...core.launch.from_a_form import check_for_a_form
from ...core.launch.resolve_paths import runs_own_code
from ...core.remote.channels import ConnectionLost
from ...core.remote.machines import on_machine
from ..workers.background import Background

ENV_KEY_PREFIXES = (
    *("env", "python", "workdir", "import_root", "repair.", "simulator.", "watch.probe"),
    *(HYPERPARAM + key for key in ("env_", "policy")),
)
"""The prefixes of the keys on which the environment's description depends."""
_PROBE = "probe"
_DELAY_MS = 150
_DELAY_FOR_OWN_CODE_MS = 700
_RETRY_MS = 1000


class BackgroundEnvCheck(QObject):
    """Make the environment that a form describes, off the GUI thread, and keep its description or its error."""

    finished = Signal()

    def __init__(self, background: Background, parent: QObject) -> None:
        super().__init__(parent)
        self._background = background
        self.result: EnvDescription | BadSetting | str | None = None
        """A string says why the description is unknown; None means that no check has finished."""
        self.memory: Memory | None = None
        self.cores = 1
        self.machine = ""
        """Where the environment is made. Call `forget` after changing it."""
        self._env_settings: Settings | None = None
        self._config_and_base: tuple[RunConfig, Path | None] | None = None
        self._cancelled = threading.Event()
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._start)

    @property
    def description(self) -> EnvDescription | None:
        return self.result if isinstance(self.result, EnvDescription) else None

    def schedule(self, env_settings: Settings, config: RunConfig, base: Path | None) -> None:
        """Schedule a new check if `env_settings` has changed.

        `env_settings` holds the settings that `ENV_KEY_PREFIXES` selects. It is empty while there is no valid
        environment to make.
        """
        self._config_and_base = config, base
        if env_settings == self._env_settings:
            return
        self.forget()
        self._env_settings = env_settings
        is_user_code = runs_own_code(config)
        if not env_settings:
            return
        if is_user_code and (config.simulator.single_instance or not config.watch.probe):
            self.result = "It is not made before the run, so its spaces are not known yet."
        elif is_id(config.env) and not (self.machine or config.python or _is_known_here(config.env)):
            self.result = unknown_id(config.env)
        else:
            self._timer.start(_DELAY_FOR_OWN_CODE_MS if is_user_code else _DELAY_MS)

    def forget(self) -> None:
        """Cancel any pending check, and discard the result."""
        self.result = self._env_settings = None
        self._timer.stop()
        self._background.forget(_PROBE)
        self._cancelled.set()
        self._cancelled = threading.Event()

    def _start(self) -> None:
        assert self._config_and_base is not None
        work = partial(on_machine(self.machine, check_for_a_form), *self._config_and_base, self._cancelled.is_set)
        self._background.run(_PROBE, work, self._on_result, self._on_failure)

    def _on_result(self, outcome: tuple[EnvDescription | None, Memory, int]) -> None:
        description, self.memory, self.cores = outcome
        self.result = description or "It takes long to make, so its spaces are not known yet."
        self.finished.emit()

    def _on_failure(self, error: BaseException) -> None:
        if isinstance(error, ConnectionLost):
            self.result = f"It is checked once {self.machine} answers again."
            self._timer.start(_RETRY_MS)
        else:
            self.result = error if isinstance(error, BadSetting) else BadSetting("env", str(error))
        self.finished.emit()


def _is_known_here(env_id: str) -> bool:
    return bool(package_of(env_id)) or env_id in registered_ids()
