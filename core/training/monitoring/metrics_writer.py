"""Forward what SB3 logs, with each value at the step that it belongs to."""

import io
import numbers
import time
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common import logger as sb3_logger
from stable_baselines3.common.logger import KVWriter, Logger

from ...config.run_config import RunConfig
from ...doctor.error_boundary import Part
from ...protocol.link import Link, Scalars
from ...runs import metrics
from ...util.error_log import logging_errors

Exclusions = dict[str, tuple[str, ...]]

_UPDATE_REPORTS_PER_RUN = 500
_MIN_UPDATE_SPACING = 200
_MAX_UPDATE_SPACING = 20_000


class MetricsKVWriter(KVWriter):
    """Send the values of SB3's logger to the link and to TensorBoard.

    SB3 holds `train/` values until its next `Logger.dump`, which gives them that later step, and a second update before
    then overwrites them. So `update_done` reads them straight after each update.
    """

    def __init__(self, link: Link, folder: Path, config: RunConfig, first_step: int) -> None:
        self._link = link
        self._is_script = bool(config.script)
        self._tensorboard = None
        if vars(sb3_logger)["SummaryWriter"]:  # None where TensorBoard is missing or broken
            from .tensorboard_writer import TensorBoardWriter

            self._tensorboard = link.boundary.call(Part.TENSORBOARD, TensorBoardWriter, folder, first_step)
        # Algorithms that update every few steps would flood the metrics.
        spacing = min(max(config.steps // _UPDATE_REPORTS_PER_RUN, _MIN_UPDATE_SPACING), _MAX_UPDATE_SPACING)
        self._update_spacing = spacing if config.algorithm.updates_often else 0
        self._unreported: tuple[int, dict[str, Any], Exclusions] | None = None
        self._update_values: dict[str, Any] = {}
        self._last_report = self.last_dump = first_step
        self.offset = 0
        """The run's step count minus the model's."""
        self.dumped_evaluation: dict[str, float] | None = None
        """The values of the last evaluation that came through SB3's logger, as from a user's `EvalCallback`."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Copy or pickle this writer as a `StringIO`, which `Logger.dump` skips because it is no `KVWriter`."""
        return io.StringIO, ()

    def episode(self, step: int, episode: dict[str, Any], more: dict[str, float], *, touched: bool) -> None:
        """Send the reward, the length and `more` metrics of a finished episode.

        `episode` is what `Monitor` puts in `info`. `touched` says that the user drove some of it.
        """
        names = (metrics.EPISODE_REWARD, metrics.EPISODE_LENGTH)
        reward, length = (metrics.TAKEOVER_REWARD, metrics.TAKEOVER_LENGTH) if touched else names
        self._link.emit(Scalars(step, time.time(), {reward: float(episode["r"]), length: float(episode["l"]), **more}))

    def update_done(self, step: int, logger: Logger) -> dict[str, Any]:
        """Return the `train/` values of an update, and record them unless the last report is too recent."""
        self._update_values = {
            key: value for key, value in logger.name_to_value.items() if str(key).startswith("train/")
        }
        self._unreported = step, self._update_values, dict(logger.name_to_excluded)
        if step - self._last_report >= self._update_spacing:
            self._report_update()
        return self._update_values

    def write(self, key_values: dict[str, Any], key_excluded: Exclusions, step: int = 0) -> None:
        self._link.boundary.retry(Part.METRICS, self._write, key_values, key_excluded, step)

    def _write(self, key_values: dict[str, Any], key_excluded: Exclusions, step: int) -> None:
        self._report_update()
        step = self.last_dump = int(step) + self.offset
        if metrics.EVAL_REWARD in (scalars := _scalars(key_values)):
            self.dumped_evaluation = scalars
        # Skip what the update has reported already: the logger still holds those same objects.
        values = {key: value for key, value in key_values.items() if self._update_values.get(key) is not value}
        # A figure or a video has been through the user's own writers, which may have closed it.
        self.record(step, _scalars(values) if self._is_script else values, key_excluded)

    def record(self, step: int, values: dict[str, Any], excluded: Exclusions | None = None) -> None:
        """Send the scalars among `values` to the link, and write the values to TensorBoard."""
        scalars = _scalars(values)
        self._link.emit(Scalars(step, time.time(), scalars))
        if self._tensorboard:
            try:
                self._tensorboard.write(step, values, scalars, excluded or {})
            except OSError as error:
                self._tensorboard = None  # its writing thread has died
                self._link.notify(
                    f"No more TensorBoard events are written until the run is stopped and resumed: {error}"
                )
            except Exception as error:
                self._link.boundary.report(Part.TENSORBOARD, error)

    def close(self) -> None:
        """Do nothing, since a script may close its logger and then learn again. `finish` closes the writer."""

    def finish(self) -> None:
        """Record the last update, and close the TensorBoard file."""
        self._link.boundary.retry(Part.METRICS, self._report_update)
        if self._tensorboard:
            with logging_errors("The TensorBoard file could not be closed", Exception):
                self._tensorboard.close()

    def _report_update(self) -> None:
        if self._unreported:
            (step, values, excluded) = self._unreported
            self._unreported = None
            self._last_report = step
            self.record(step, values, excluded)


def _scalars(values: dict[str, Any]) -> dict[str, float]:
    return {str(key): float(value) for key, value in values.items() if isinstance(value, numbers.Real | np.bool_)}
