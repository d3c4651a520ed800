"""Read RL Baselines3 Zoo's hyperparameter files, each of which has one algorithm and an entry per environment."""

import re
from pathlib import Path
from typing import Any

from ..errors import BadInput, did_you_mean
from .algorithms import ALGORITHMS
from .code_references import short_name
from .families import families
from .run_config import SECTIONS, Settings, flatten

_FALLBACKS = ("atari", "default")


def is_zoo_file(document: dict[Any, Any]) -> bool:
    entries = [value for key, value in document.items() if key not in SECTIONS and isinstance(value, dict)]
    return any("n_timesteps" in entry or "policy" in entry for entry in entries)


def zoo_environments(document: dict[Any, Any]) -> list[str]:
    return [str(key) for key in document if key not in _FALLBACKS]


def zoo_algorithm(path: Path) -> str | None:
    """Infer the algorithm from the file's name. The longest match wins, so `ppo_lstm.yml` is not PPO's."""
    stem = "_" + re.sub(r"[\W_]+", "_", path.stem.lower()) + "_"
    return max((name for name in ALGORITHMS if f"_{name}_" in stem), key=len, default=None)


def zoo_settings(document: dict[Any, Any], path: Path, env: str | None, algo: str | None) -> Settings:
    """Return the settings that an RL Zoo file gives for `env`.

    Without an entry of its own, an Atari game takes the `atari` entry. The last fallback is `default`.
    """
    ids = zoo_environments(document)
    if env is None and len(ids) != 1:
        raise BadInput(f"{path} is an RL Zoo file, with entries for {len(ids)} environments. Choose one with --env")
    env = env or ids[0]
    is_atari = any(each.name == "Atari" and re.match(each.ids, env) for each in families())  # also after a module
    wanted = (env, short_name(env), *(["atari"] if is_atari else []), "default")
    entry = next((document[key] for key in wanted if isinstance(document.get(key), dict)), None)
    if entry is None:
        raise BadInput(f"{path} has no entry for {env}, and no default.{did_you_mean(env, ids)}")
    algo = algo or zoo_algorithm(path)
    if algo is None:
        raise BadInput(f"{path} is an RL Zoo file, and its name does not tell the algorithm. Give it with --algo")
    return {"env": env, "algo": algo} | flatten({"hyperparams": entry})
