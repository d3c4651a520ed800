"""What can be told of an SB3 `model.zip` from its JSON alone, with nothing unpickled."""

import json
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..config.algorithms import ALGORITHMS
from ..errors import BadInput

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
