"""Resolve the paths of a run's code and files, so that its settings work from any folder."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..config.code_references import absolute_name, file_of, has_custom_network, split_name, strings_in
from ..config.run_config import RunConfig
from ..envs.registry import is_light
from ..envs.resolve_kwargs import AS_TABLE
from ..envs.source_scan import package_root, project_root, refuse_notebook
from ..errors import BadSetting
from ..process.user_python import locate_python, require_usable


def runs_own_code(config: RunConfig) -> bool:
    """Return whether the run may execute the user's code, or anything else not known to be quick and safe."""
    names = [config.env, config.eval.env or config.env]
    values = config.hyperparams["env_wrapper"], config.hyperparams["vec_env_wrapper"], config.hyperparams["callback"]
    has_code = (
        any(values) or any(map(file_of, strings_in(config.to_document()))) or has_custom_network(config.hyperparams)
    )
    return bool(config.python or config.script or has_code or not all(map(is_light, names)))


def resolve_paths(config: RunConfig, base: Path | None = None) -> RunConfig:
    """Return the configuration with its Python, working folder, import root and files resolved.

    The environment's file is looked for in the current folder, then in `base`, and then in the working folder. Other
    relative paths are tried from the working folder, `base`, the current folder and the folder of the environment's
    file; for a script, only from `base` and the current folder.
    """
    for name in filter(None, (config.script, config.env, config.eval.env)):
        refuse_notebook(name)
    bases = [*filter(None, [base]), Path.cwd()]
    python = config.python and str(locate_python(config.python))
    if python and python != sys.executable:
        require_usable(Path(python))
    if config.script:
        return replace(
            _with_files_found(config, bases), python=python, workdir=_folder("workdir", config.workdir, Path.cwd())
        )
    if not runs_own_code(config):
        return config
    given = [] if config.workdir == "auto" else [Path(_folder("workdir", config.workdir, Path.cwd()))]
    file = file_of(config.env)
    home = next((each for each in [*bases[::-1], *given] if file and (each / file).is_file()), Path.cwd())
    file = file and (home / file).resolve()
    root = project_root(file) if file else Path.cwd()
    workdir = _folder("workdir", config.workdir, root)
    import_root = _folder(
        "import_root", config.import_root, (file and package_root(file)) or (root if file else Path(workdir))
    )
    config = replace(
        config, env=absolute_name(config.env, home), python=python, workdir=workdir, import_root=import_root
    )
    return _with_files_found(config, [Path(workdir), *bases, *([file.parent] if file else [])])


def _folder(key: str, given: str, default: Path) -> str:
    folder = default if given == "auto" else Path(given).expanduser().resolve()
    if not folder.is_dir():
        raise BadSetting(key, f"there is no folder {folder}")
    return str(folder)


def _with_files_found(config: RunConfig, bases: list[Path]) -> RunConfig:
    """Resolve the files that the hyperparameters, the evaluation settings, `watch.draw` and the controller name.

    A path stays as given if it is found in the first of `bases`, or in none. Only that of `eval.env` is always made
    absolute.
    """

    def found(value: Any) -> Any:
        if isinstance(value, dict):
            return {found(key): found(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(found, value))
        if not isinstance(value, str) or "\0" in value:
            return value
        prefix = AS_TABLE if value.startswith(AS_TABLE) else ""
        name = value.removeprefix(prefix)
        file = Path(name) if prefix or name.lower().endswith(".csv") else file_of(name) if split_name(name)[1] else None
        home = next((base for base in bases if file and (base / file).is_file()), bases[0])
        return value if home == bases[0] else f"{prefix}{home / name}"

    return replace(
        config,
        hyperparams=found(config.hyperparams),
        eval=replace(config.eval, env=_found_env(config.eval.env, bases), env_kwargs=found(config.eval.env_kwargs)),
        watch=replace(config.watch, draw=found(config.watch.draw)),
        teach=replace(config.teach, controller=found(config.teach.controller)),
    )


def _found_env(name: str | None, bases: list[Path]) -> str | None:
    file = name and file_of(name)
    return name and absolute_name(name, next((base for base in bases if file and (base / file).is_file()), bases[0]))
