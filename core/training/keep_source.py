"""Find the user's source files that a model trains with, and keep a copy of them with the run."""

import sys
from pathlib import Path

from ..config.code_references import strings_in
from ..envs.user_code import files_named, source_as_first_read, with_imports
from ..runs.folder import RunFolder
from ..runs.source_copy import SourceFile, store_copy
from .shared_state import TrainingState

_ENV_HYPERPARAMS = ("env_kwargs", "env_wrapper", "vec_env_wrapper")


def keep_source(state: TrainingState, folder: RunFolder) -> str:
    """Copy the files of the environment, of the script and of whatever the settings name. Return the copy's id.

    The id is empty if the run has no code of the user's.
    """
    config = state.config
    classes: dict[Path, list[str]] = {}
    env_files: list[Path] = []
    if state.envs.has_single_envs:
        classes, env_files = state.envs.call("source_files")
    env_names = strings_in([config.env, *(config.hyperparams[key] for key in _ENV_HYPERPARAMS)])
    env_files = [*env_files, *with_imports(files_named(env_names))]
    main_file = config.script and getattr(sys.modules["__main__"], "__file__", None)
    script = [Path(main_file).resolve()] if main_file and Path(main_file).is_file() else []
    others = with_imports([*script, *files_named(strings_in([config.hyperparams, config.eval.env]))])
    files = [
        SourceFile(path, source_as_first_read(path), path in env_files, classes.get(path, []) if path in script else [])
        for path in dict.fromkeys([*env_files, *others])
        if path.is_file()
    ]
    return store_copy(folder, files, config.workdir, state.steps) if files else ""
