"""The job that `reins train`, `run` or `resume` asks for."""

import argparse
from pathlib import Path

from ..batches.slurm_settings import without_slurm
from ..config.presets import find_preset, on_top_of
from ..config.run_config import Settings, read_assignment
from ..config.yaml_io import read_settings
from ..launch.prepare import prepare_branch, prepare_resume, prepare_run, prepare_script
from ..protocol.job import Job
from ..runs.registry import find_run

_SHORTHANDS = ("env", "algo", "steps", "seed", "threads", "python")


def job_from(arguments: argparse.Namespace) -> Job:
    if arguments.command == "train":
        settings = without_slurm(on_top_of(*train_settings(arguments))) | typed_settings(arguments)
        return prepare_run(settings, arguments.out, arguments.host, base_of(arguments))
    if arguments.command == "run":
        return prepare_script(arguments.script, arguments.words, typed_settings(arguments), arguments.out)
    folder = find_run(arguments.run)
    settings = typed_settings(arguments)
    if arguments.out:
        return prepare_branch(folder, arguments.checkpoint, settings, arguments.out, arguments.host)
    return prepare_resume(folder, arguments.checkpoint, settings, arguments.host)


def typed_settings(arguments: argparse.Namespace) -> Settings:
    flags = {key: value for key, value in vars(arguments).items() if key in _SHORTHANDS and value is not None}
    return flags | {key: value for text in arguments.set for key, value in read_assignment(text).items()}


def base_of(arguments: argparse.Namespace) -> Path | None:
    return Path(arguments.config).resolve().parent if arguments.config else None


def train_settings(arguments: argparse.Namespace) -> tuple[Settings, Settings]:
    """The preset's, and the person's: the file, then the flags, then each `--set`. Later ones win."""
    preset = find_preset(arguments.preset).settings if arguments.preset else {}
    typed = typed_settings(arguments)
    env = (preset | typed).get("env")
    return preset, (read_settings(arguments.config, env, typed.get("algo")) if arguments.config else {}) | typed
