"""Turn the arguments of `reins train`, `run` or `resume` into a job."""

import argparse
import os
from pathlib import Path

from ..batches.slurm_settings import without_slurm
from ..config.presets import find_preset, merge_with_preset
from ..config.run_config import AS_MODULE, Settings, read_assignment
from ..config.yaml_io import read_settings
from ..launch.prepare_job import prepare_branch, prepare_resume, prepare_run, prepare_script
from ..protocol.job import Job
from ..runs.create_and_find import find_run
from ..runs.folder import RunFolder

_SHORTHANDS = ("env", "algo", "steps", "seed", "threads", "python")


def job_from(arguments: argparse.Namespace) -> Job:
    """Prepare the job for a new run, a script, a resume or a branch, as the command line asks."""
    if arguments.command == "train":
        settings = without_slurm(merge_with_preset(*train_settings(arguments))) | command_line_settings(arguments)
        return prepare_run(settings, arguments.out, arguments.host, config_folder(arguments))
    if arguments.command == "run":
        script = AS_MODULE + arguments.script if arguments.is_module else arguments.script
        return prepare_script(script, arguments.words, command_line_settings(arguments), arguments.out)
    folder = find_run(arguments.run)
    settings = command_line_settings(arguments)
    if arguments.out:
        return prepare_branch(folder, arguments.checkpoint, settings, arguments.out, arguments.host)
    return prepare_resume(folder, arguments.checkpoint, settings, arguments.host)


def command_line_settings(arguments: argparse.Namespace) -> Settings:
    """Return the settings given by flags such as `--steps` and by `--set`, which overrides them."""
    flags = {key: value for key, value in vars(arguments).items() if key in _SHORTHANDS and value is not None}
    return flags | {key: value for text in arguments.set for key, value in read_assignment(text).items()}


def settings_to_check(arguments: argparse.Namespace) -> tuple[Settings, Path | None]:
    """Return the settings for `reins check`, and their folder if its `ENV` is a file of settings or a run."""
    typed = command_line_settings(arguments)
    file = Path(arguments.env)
    file = RunFolder(file).config if os.path.isfile(RunFolder(file).status) else file  # noqa: PTH113 (never raises)
    if file.suffix.lower() not in (".yml", ".yaml"):
        return typed, None
    typed = {key: value for key, value in typed.items() if (key, value) != ("env", arguments.env)}
    return without_slurm(read_settings(file, typed.get("env"), typed.get("algo"))) | typed, file.resolve().parent


def config_folder(arguments: argparse.Namespace) -> Path | None:
    """Return the folder of the configuration file, if one is given. Relative paths are looked up there too."""
    return Path(arguments.config).resolve().parent if arguments.config else None


def train_settings(arguments: argparse.Namespace) -> tuple[Settings, Settings]:
    """Return the preset's settings and the user's, separately.

    The user's settings come from the configuration file, then the flags, then each `--set`. Later ones win.
    """
    preset = find_preset(arguments.preset).settings if arguments.preset else {}
    typed = command_line_settings(arguments)
    env = (preset | typed).get("env")
    return preset, (read_settings(arguments.config, env, typed.get("algo")) if arguments.config else {}) | typed
