"""Makes a run of a `model.zip` from elsewhere, so that it can be watched, tested and continued like any other."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ..config.files import config_text
from ..config.spec import Settings, parse_config
from ..doctor.explaining import Diagnosed
from ..errors import BadInput
from ..runs.atomic import write_atomically
from ..runs.folder import RunFolder
from ..runs.foreign import ForeignModel
from ..runs.library import create_run
from ..runs.status import Phase, State, load_status, write_status
from .errand import Errand
from .locating import located


def adopt_model(
    model: ForeignModel, statistics: Path | None, settings: Settings, cancelled: Callable[[], bool] = lambda: False
) -> RunFolder:
    """`settings` name its environment. The files themselves are left as they are."""
    config = located(parse_config(settings | {"algo": model.algo}), model.path.parent)
    given = {key: value for key, value in config.to_settings().items() if key in settings}
    folder = create_run(config, model.path.stem)
    try:
        with Errand(config, "playback.adoption.adopt", given, model.path, statistics, folder) as errand:
            if not (config := errand.next(cancelled=cancelled)):
                raise BadInput("Opening the model was cancelled")
    except BaseException as error:
        shutil.rmtree(folder.path, ignore_errors=True)
        if isinstance(error, Diagnosed):
            raise BadInput(f"{model.path.name} cannot be loaded: {error}") from None
        raise
    write_atomically(folder.config, config_text(config).encode())
    write_atomically(
        folder.log, f"Opened from {model.path}, with the statistics of {statistics or 'no file'}\n".encode()
    )
    ended = {"state": State.FINISHED, "phase": Phase.ENDED, "steps": model.steps, "total_steps": model.steps}
    write_status(folder.status, replace(load_status(folder.status), **ended))  # type: ignore[arg-type]
    return folder
