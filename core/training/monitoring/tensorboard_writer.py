"""Write the run's TensorBoard event file. Importing this module needs TensorBoard."""

from pathlib import Path
from typing import Any, cast

from stable_baselines3.common.logger import TensorBoardOutputFormat
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary


class TensorBoardWriter:
    """Write values through SB3's `TensorBoardOutputFormat`, but all the scalars of a step as one event."""

    def __init__(self, folder: Path, first_step: int) -> None:
        self._format = TensorBoardOutputFormat(str(folder))
        self._file = cast(Any, self._format.writer.file_writer)
        if first_step:  # TensorBoard then hides the earlier points beyond this step
            self._file.add_event(Event(session_log=SessionLog(status=SessionLog.START)), first_step + 1)

    def write(
        self, step: int, values: dict[str, Any], scalars: dict[str, float], excluded: dict[str, tuple[str, ...]]
    ) -> None:
        """Write the values that are not excluded from TensorBoard. `scalars` are those of them that are numbers.

        Scalars bypass `TensorBoardOutputFormat.write`, which would wake the writing thread for each, and then wait for
        it to flush.
        """
        shown = [key for key in values if "tensorboard" not in (excluded.get(key) or ())]
        if numbers := [Summary.Value(tag=key, simple_value=scalars[key]) for key in shown if key in scalars]:
            self._file.add_summary(Summary(value=numbers), step)
        if others := {key: values[key] for key in shown if key not in scalars}:
            self._format.write(others, dict.fromkeys(others, ()), step)

    def close(self) -> None:
        self._format.close()
