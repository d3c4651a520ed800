"""Has the environment of a form made in the background, once the person has stopped typing."""

import threading
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from ...core.config.references import is_id
from ...core.config.run_config import HYPERPARAM, RunConfig, Settings
from ...core.doctor.config_checks import Memory
from ...core.envs.description import EnvDescription
from ...core.envs.registry import package_of, registered_ids, unknown_id
from ...core.errors import BadSetting
from ...core.launch.env_check import check_environment, measure_memory
from ...core.launch.paths import located, runs_own_code
from ..workers.background import Background

SHAPING = (
    *("env", "python", "workdir", "import_root", "repair.", "simulator.", "watch.probe"),
    *(HYPERPARAM + key for key in ("env_", "policy")),
)
"""The starts of the keys on which the environment's description depends."""
_PROBE = "probe"
_DELAY_MS = 150
_DELAY_FOR_OWN_CODE_MS = 700


class BackgroundEnvCheck(QObject):
    finished = Signal()

    def __init__(self, background: Background, parent: QObject) -> None:
        super().__init__(parent)
        self._background = background
        self.result: EnvDescription | BadSetting | str | None = None
        """Text says why it is not known, and None that it is being looked at."""
        self.memory: Memory | None = None
        self._shaping: Settings | None = None
        self._subject: tuple[RunConfig, Path | None] | None = None
        self._outdated = threading.Event()
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._start)

    @property
    def description(self) -> EnvDescription | None:
        return self.result if isinstance(self.result, EnvDescription) else None

    def follow(self, shaping: Settings, config: RunConfig, base: Path | None) -> None:
        """Looks again if `shaping` has changed. It is empty while there is nothing fit to make."""
        self._subject = config, base
        if shaping == self._shaping:
            return
        self.forget()
        self._shaping = shaping
        is_own = runs_own_code(config)
        if not shaping:
            return
        if is_own and (config.simulator.single_instance or not config.watch.probe):
            self.result = "It is not made before the run, so its spaces are not known yet."
        elif is_id(config.env) and not (config.python or package_of(config.env) or config.env in registered_ids()):
            self.result = unknown_id(config.env)
        else:
            self._timer.start(_DELAY_FOR_OWN_CODE_MS if is_own else _DELAY_MS)

    def forget(self) -> None:
        self.result = self._shaping = None
        self._timer.stop()
        self._background.forget(_PROBE)
        self._outdated.set()
        self._outdated = threading.Event()

    def _start(self) -> None:
        assert self._subject is not None
        self._background.run(_PROBE, partial(_look, *self._subject, self._outdated), self._take, self._take_failure)

    def _take(self, seen: tuple[EnvDescription | None, Memory]) -> None:
        description, self.memory = seen
        self.result = description or "It takes long to make, so its spaces are not known yet."
        self.finished.emit()

    def _take_failure(self, error: BaseException) -> None:
        self.result = error if isinstance(error, BadSetting) else BadSetting("env", str(error))
        self.finished.emit()


def _look(config: RunConfig, base: Path | None, outdated: threading.Event) -> tuple[EnvDescription | None, Memory]:
    return check_environment(
        located(config, base), playing=False, cancelled=outdated.is_set
    ).description, measure_memory()
