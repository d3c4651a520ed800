"""From a person's request to a job. Bad input raises before anything on disk is touched."""

import shlex
import sys
from dataclasses import replace
from pathlib import Path

from ..config.changes import changed_on_resume
from ..config.fit import fit_config
from ..config.spec import RunConfig, Settings, parse_config
from ..envs.loading import absolute_name, is_light, short_name
from ..envs.probe import describe_env
from ..errors import BadInput, BadSetting
from ..runs.branching import inherit
from ..runs.checkpoints import find_checkpoint, list_checkpoints
from ..runs.folder import RunFolder
from ..runs.library import create_run
from ..runs.liveness import read_status
from ..runs.record import read_config
from ..training.job import Job
from .claim import already_training

THREAD = "thread"
PROCESS = "process"


def suits_a_thread(config: RunConfig) -> bool:
    return is_light(config.env) and config.vec_env == "dummy"


def prepare_run(settings: Settings, out: Path | None = None, host: str | None = None) -> Job:
    config = _fitted(parse_config(settings), host)
    folder = create_run(config, f"{short_name(config.env)}_{config.algorithm.title}", out)
    return Job(config, folder, command=_command())


def prepare_resume(folder: RunFolder, wanted: str | None, settings: Settings, host: str | None = None) -> Job:
    """The run's own settings are the latest: changes made after the checkpoint survive."""
    if not (status := read_status(folder.status)).state.is_over:
        raise already_training(folder)
    folder.repair()
    if not (wanted or status.steps or list_checkpoints(folder)):  # it ended before its first step
        return Job(_fitted(read_config(folder).changed(settings), host), folder, command=_command())
    checkpoint = find_checkpoint(folder, wanted)
    config = _continued(changed_on_resume(read_config(folder), settings), checkpoint.step, host)
    changed_on_resume(checkpoint.config, config.to_settings())  # config.yml may have been edited
    return Job(config, folder, checkpoint, _command(), tuple(settings))


def prepare_branch(
    parent: RunFolder, wanted: str | None, settings: Settings, out: Path | None = None, host: str | None = None
) -> Job:
    if read_status(parent.status).state.is_over:
        parent.repair()
    checkpoint = find_checkpoint(parent, wanted)
    config = _continued(changed_on_resume(checkpoint.config, settings), checkpoint.step, host)
    folder = create_run(config, f"{parent.name}_branch", out)
    try:
        return Job(
            config, folder, inherit(parent, checkpoint, folder), _command(), tuple(settings), str(checkpoint.path)
        )
    except OSError as error:
        raise BadInput(f"cannot copy {checkpoint.path} to {folder.path}: {error.strerror}") from None


def check_budget_left(config: RunConfig, step: int) -> None:
    if config.steps <= step:
        raise BadSetting("steps", f"the checkpoint is at step {step:,} already. To extend the run, give a larger total")


def _continued(config: RunConfig, step: int, host: str | None) -> RunConfig:
    check_budget_left(config, step)
    return _fitted(config, host)


def _fitted(config: RunConfig, host: str | None) -> RunConfig:
    if host == THREAD and config.vec_env == "subproc":
        raise BadSetting("vec_env", "subproc needs the process host")
    config = replace(config, env=absolute_name(config.env))
    config = fit_config(config, describe_env(config.env, config.env_kwargs))
    if config.device == "cuda":
        from ..training.builder import choose_device

        choose_device(config)
    return config


def _command() -> str:
    return shlex.join(["reins", *sys.argv[1:]])
