"""What can be told of an SB3 `model.zip` from its JSON alone, with nothing unpickled."""

import json
import shutil
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..config.algorithms import ALGORITHMS
from ..config.run_config import Settings, parse_config
from ..config.yaml_io import config_text
from ..doctor.exceptions import FindingError
from ..errors import BadInput
from ..launch.paths import located
from ..process.task import ChildTask
from ..runs.folder import RunFolder
from ..runs.registry import create_run
from ..runs.status import Phase, State, load_status, write_status
from ..util.atomic import write_atomically

CODE_WARNING = "A model file can run any code when it is loaded. Open it only if you trust where it came from."
_LARGEST_DESCRIPTION = 200_000_000
# The first algorithm with a telling attribute, or whose name is in the module of the policy's class.
_SIGNS = (
    ("ppo_mask", "maskable"),
    ("ppo_lstm", "recurrent"),
    *((name, f".{name}.") for name in ("qrdqn", "tqc", "crossq", "dqn", "sac")),
    ("trpo", "cg_max_steps"),
    ("ppo", "clip_range"),
    ("a2c", "gae_lambda"),
    ("td3", "policy_delay"),
    ("dqn", "exploration_rate"),
    ("sac", "target_entropy"),
)


@dataclass(frozen=True)
class ForeignModel:
    path: Path
    algo: str
    steps: int
    statistics: Path | None
    """A file nearby that looks like its `VecNormalize`."""


def look_at_model(path: Path) -> ForeignModel:
    try:
        with zipfile.ZipFile(path) as archive, archive.open("data") as file:
            data: dict[str, Any] = json.loads(file.read(_LARGEST_DESCRIPTION))
        module, steps = str(data["policy_class"].get("__module__")), int(data["num_timesteps"])
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except (KeyError, ValueError, TypeError, AttributeError, EOFError, zipfile.BadZipFile, zlib.error):
        raise BadInput(f"{path} is not a model that Stable-Baselines3 has saved") from None
    algo = next((name for name, sign in _SIGNS if sign in module or sign in data), None)
    if algo == "td3" and (data["policy_delay"], data.get("target_noise_clip")) == (1, 0):
        algo = "ddpg"
    if algo not in ALGORITHMS:
        raise BadInput(f"{path} is of an algorithm that Reins does not know")
    return ForeignModel(path, str(algo), steps, _statistics_near(path))


def _statistics_near(model: Path) -> Path | None:
    """CheckpointCallback puts the step in its name, and RL Zoo puts it in a folder."""
    files = [*model.parent.glob("*.pkl"), *model.parent.glob("*/vecnormalize.pkl")]
    found = [each for each in files if "norm" in each.name.lower()]
    same_step = [each for each in found if each.stem.replace("_vecnormalize", "") == model.stem]
    beside = [each for each in found if each.parent == model.parent]
    return next((each[0] for each in (same_step, beside, found) if len(each) == 1), None)


def import_model(
    model: ForeignModel, statistics: Path | None, settings: Settings, cancelled: Callable[[], bool] = lambda: False
) -> RunFolder:
    """`settings` name its environment. The files themselves are left as they are."""
    config = located(parse_config(settings | {"algo": model.algo}), model.path.parent)
    given = {key: value for key, value in config.to_settings().items() if key in settings}
    folder = create_run(config, model.path.stem)
    try:
        with ChildTask(config, "model_import.convert.adopt", given, model.path, statistics, folder) as task:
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
