"""Inspect an SB3 `model.zip` and import it as a run. This module reads only its JSON, and unpickles nothing."""

import json
import shutil
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..config.algorithms import ALGORITHMS, Algorithm
from ..config.run_config import Settings, parse_config
from ..config.yaml_io import config_text
from ..doctor.error_findings import FindingError
from ..errors import BadInput
from ..launch.resolve_paths import resolve_paths
from ..process.child_task import ChildTask
from ..runs.create_and_find import create_run
from ..runs.folder import RunFolder
from ..runs.status import Phase, State, load_status, write_status
from ..util.atomic import write_atomically

CODE_WARNING = "A model file can run any code when it is loaded. Open it only if you trust where it came from."
_MAX_DATA_BYTES = 200_000_000


@dataclass(frozen=True)
class ForeignModel:
    """A foreign model is a `model.zip` from outside Reins, described from its JSON alone."""

    path: Path
    algo: str
    steps: int
    statistics: Path | None
    """A nearby file whose name suggests that it holds the model's `VecNormalize`."""


def inspect_model(path: Path) -> ForeignModel:
    """Read a model's algorithm and number of steps from the `data` entry of its zip file."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open("data") as file:
            data: dict[str, Any] = json.loads(file.read(_MAX_DATA_BYTES))
        module = str(data["policy_class"].get("__module__"))
        steps = int(data["num_timesteps"])
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except (KeyError, ValueError, TypeError, AttributeError, EOFError, zipfile.BadZipFile, zlib.error):
        raise BadInput(f"{path} is not a model that Stable-Baselines3 has saved") from None
    if not (algorithm := _recognise(module, data)):
        raise BadInput(f"{path} is of an algorithm that Reins does not know")
    return ForeignModel(path, algorithm.name, steps, _statistics_near(path))


def _recognise(policy_module: str, saved: dict[str, Any]) -> Algorithm | None:
    """Find the algorithm by its policy's module, or else take the one with the most matching attributes."""
    for each in ALGORITHMS.values():
        if each.policy_module and each.policy_module in policy_module:
            return each
    matching = [
        each
        for each in ALGORITHMS.values()
        if each.saved_attributes
        and all(key in saved and value in (..., saved[key]) for key, value in each.saved_attributes.items())
    ]
    return max(matching, key=lambda each: len(each.saved_attributes), default=None)


def _statistics_near(model: Path) -> Path | None:
    """Find the `VecNormalize` file that belongs to a model, or return None if there is no single candidate.

    SB3's `CheckpointCallback` puts the step in the file's name, and RL Zoo puts the file in a subfolder.
    """
    files = [*model.parent.glob("*.pkl"), *model.parent.glob("*/vecnormalize.pkl")]
    found = [each for each in files if "norm" in each.name.lower()]
    same_step = [each for each in found if each.stem.replace("_vecnormalize", "") == model.stem]
    beside = [each for each in found if each.parent == model.parent]
    return next((each[0] for each in (same_step, beside, found) if len(each) == 1), None)


def import_model(
    model: ForeignModel, statistics: Path | None, settings: Settings, cancelled: Callable[[], bool] = lambda: False
) -> RunFolder:
    """Create a finished run whose final checkpoint is `model`.

    `settings` name its environment. The original files are not changed.
    """
    config = resolve_paths(parse_config(settings | {"algo": model.algo}), model.path.parent)
    given = {key: value for key, value in config.to_settings().items() if key in settings}
    folder = create_run(config, model.path.stem)
    try:
        with ChildTask(
            config, "sb3_reins.core.model_import.convert:convert_model", given, model.path, statistics, folder
        ) as task:
            if not (config := task.next(cancelled=cancelled)):
                raise BadInput("Opening the model was cancelled")
    except BaseException as error:
        shutil.rmtree(folder.path, ignore_errors=True)
        if isinstance(error, FindingError):
            raise BadInput(f"{model.path.name} cannot be loaded: {error}") from None
        raise
    write_atomically(folder.config, config_text(config).encode())
    write_atomically(
        folder.log, f"Opened from {model.path}, with the statistics of {statistics or 'no file'}\n".encode()
    )
    ended = {"state": State.FINISHED, "phase": Phase.ENDED, "steps": model.steps, "total_steps": model.steps}
    write_status(folder.status, replace(load_status(folder.status), **ended))  # type: ignore[arg-type]
    return folder
