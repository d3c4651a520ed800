"""Turn a user's request into a job. Bad input raises before a run's folder is created."""

import shlex
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..config.changeable_settings import LIVE_KEYS, changed_on_resume
from ..config.code_references import short_name
from ..config.run_config import AS_MODULE, HYPERPARAM, RunConfig, Settings, parse_config
from ..doctor.config_checks import repair_findings
from ..envs.algorithm_fit import fit_config
from ..errors import BadInput, BadSetting
from ..protocol.job import Job
from ..runs.branching import copy_to_branch
from ..runs.checkpoints import CheckpointInfo, find_checkpoint, list_checkpoints, newest_checkpoint
from ..runs.create_and_find import create_run, find_run
from ..runs.demonstrations import read_episodes
from ..runs.folder import RunFolder
from ..runs.liveness import read_status
from ..runs.lock import already_training
from ..runs.read_whole_run import read_config
from ..runs.status import State, Status, load_status
from .code_changes import code_changes
from .env_check import EnvCheck, check_environment, check_restoring, findings_for_run, measure_memory
from .moved_project import Move, relocated, relocated_checkpoint
from .resolve_paths import resolve_paths, runs_own_code

THREAD = "thread"
PROCESS = "process"

OVERWRITE_WARNING = "The script runs again from its first line, and may overwrite the files that it wrote before."
NOTEBOOK = "(notebook)"
"""Takes the place of the script's path when the code is not in a file."""

_NO_FOLDER = RunFolder(Path())
FOR_SCRIPTS = (
    "python",
    "workdir",
    "speedups",
    "reward_terms",
    "eval.",
    "checkpoint.",
    "record.",
    "watch.",
    "simulator.",
    "teach.",
)
"""The prefixes of the settings that Reins controls even in a user's script."""


def can_run_in_thread(config: RunConfig) -> bool:
    """Return whether the run can safely train in a thread of this process."""
    return not runs_own_code(config) and config.vec_env == "dummy"


def prepare_run(settings: Settings, out: Path | None = None, host: str | None = None, base: Path | None = None) -> Job:
    """Check the settings and the environment, create the folder of a new run, and return its job.

    `base` is the folder of the file that the settings came from.
    """
    job = _checked_job(resolve_demonstrations(parse_config(settings), base), host, base, playing=True)
    return replace(job, folder=create_run(job.config, title_of(job.config), out))


def title_of(config: RunConfig) -> str:
    if config.script:
        return config.script_module or Path(config.script).stem
    return f"{short_name(config.env)}_{config.algorithm.title}"


def prepare_script(script: str | Path, arguments: Sequence[str], settings: Settings, out: Path | None = None) -> Job:
    """Create the folder of a new run of a user's script, and return its job. `script` may be `-m MODULE`."""
    own, overrides = split_for_a_script(settings)
    typed = str(script)
    path = typed if typed.startswith(AS_MODULE) else str(Path(typed).expanduser().absolute())
    job = prepare_run(script_settings(path, arguments) | own, out)
    is_found_as_typed = Path(job.config.workdir, typed) == Path(path)
    return replace(job, overrides=overrides, script_as_typed=typed if is_found_as_typed else "")


def script_settings(script: str, arguments: Sequence[str]) -> Settings:
    """Return the initial settings of a script's run. The rest is filled in later from the script's model."""
    return {"script": script, "script_args": list(arguments), "env": "unknown", "steps": 1, "eval.every": 0}


def split_for_a_script(settings: Settings) -> tuple[Settings, Settings]:
    """Split settings into Reins' own and the hyperparameters to override as each of the script's models starts.

    Any other setting raises `BadSetting`, because the script decides it.
    """
    overrides = {key: value for key, value in settings.items() if key in LIVE_KEYS and key.startswith(HYPERPARAM)}
    own = {key: value for key, value in settings.items() if key not in overrides}
    parse_config(
        script_settings("script", ()) | {key: own[key] for key in own if key.startswith((*FOR_SCRIPTS, HYPERPARAM))}
    )
    for key in own:
        if not key.startswith(FOR_SCRIPTS):
            raise BadSetting(key, "is for the script to decide")
    return own, overrides


def prepare_resume(folder: RunFolder, wanted: str | None, settings: Settings, host: str | None = None) -> Job:
    """Return the job that resumes a run from the checkpoint that `wanted` names.

    It uses the run's latest settings, so changes made after the checkpoint are kept.
    """
    if (status := read_status(folder.status)).state is State.QUEUED:
        raise BadInput(f"{folder.name} is waiting in a queue, and will go on by itself. Stop it first")
    if not status.state.is_over:
        raise already_training(folder)
    return _resume_job(folder, status, wanted, settings, host)


def prepare_queued(folder: RunFolder) -> Job:
    """Return the job of a queued run, which starts from the beginning or resumes from where it stopped."""
    return _resume_job(folder, load_status(folder.status), None, {}, PROCESS)


def _resume_job(folder: RunFolder, status: Status, wanted: str | None, settings: Settings, host: str | None) -> Job:
    folder.repair()
    checkpoints = list_checkpoints(folder)
    latest = read_config(folder)
    newest = newest_checkpoint(checkpoints) if checkpoints else None
    latest = relocated(latest, folder, newest, settings.get("workdir"))
    if not (wanted or status.steps or checkpoints):  # it ended before its first step
        return replace(_checked_job(latest.changed(settings), host, playing=True), folder=folder)
    checkpoint, move = relocated_checkpoint(folder, find_checkpoint(folder, wanted), settings.get("workdir"))
    config = changed_on_resume(latest, settings)
    # A run that was stopped in its last update still has to be evaluated and finished.
    if status.state is State.FINISHED or "steps" in settings:
        check_budget_left(config, checkpoint.step)
    job = _checked_job(config, host, playing=False)
    if not config.script:
        changed_on_resume(checkpoint.config, job.config.to_settings())  # config.yml may have been edited
    return replace(_continuing(job, folder, checkpoint, move), folder=folder, keys_given=tuple(settings))


def _continuing(job: Job, folder: RunFolder, checkpoint: CheckpointInfo, move: Move | None) -> Job:
    """Make a job go on from a checkpoint in `folder`, and find out whether it will do so as it was trained."""
    return replace(
        job,
        checkpoint=checkpoint,
        findings=(*job.findings, *code_changes(folder, checkpoint)),
        restore_trial=check_restoring(job.config) if checkpoint.has_env_state else None,
        moved_from=str(move.old) if move else "",
    )


def prepare_branch(
    parent: RunFolder, wanted: str | None, settings: Settings, out: Path | None = None, host: str | None = None
) -> Job:
    """Create a new run from a copy of one of `parent`'s checkpoints, and return its job."""
    if read_status(parent.status).state.is_over:
        parent.repair()
    checkpoint, move = relocated_checkpoint(parent, find_checkpoint(parent, wanted), settings.get("workdir"))
    config = changed_on_resume(checkpoint.config, settings)
    if not config.script:
        check_budget_left(config, checkpoint.step)
    job = _continuing(_checked_job(config, host, playing=False), parent, checkpoint, move)
    folder = create_run(job.config, f"{parent.name}_branch", out)
    try:
        copy = copy_to_branch(parent, checkpoint, folder)
    except OSError as error:
        raise BadInput(f"cannot copy {checkpoint.path} to {folder.path}: {error.strerror}") from None
    return replace(job, folder=folder, checkpoint=copy, keys_given=tuple(settings), parent=str(checkpoint.path))


def check_budget_left(config: RunConfig, step: int) -> None:
    """Raise `BadSetting` if the run has no steps left to train after `step`."""
    if config.steps <= step:
        how = "The script decides how long it trains" if config.script else "To extend the run, give a larger total"
        raise BadSetting("steps", f"the checkpoint is at step {step:,} already. {how}")


def _checked_job(config: RunConfig, host: str | None, base: Path | None = None, *, playing: bool) -> Job:
    """Resolve the paths, check the host, the environment and the device, and return a job that has no folder yet."""
    for key, is_set in (("vec_env", config.vec_env == "subproc"), ("python", config.python), ("script", config.script)):
        if host == THREAD and is_set:
            raise BadSetting(key, f"{config.to_settings()[key]} needs the process host")
    config = resolve_paths(config, base)
    found = EnvCheck()
    if (advice := config.algorithm.missing_library) and not (config.script or config.python):
        raise BadSetting("algo", advice)
    if config.script:
        _require_script(config)
    elif not runs_own_code(config) or (config.watch.probe and not config.simulator.single_instance):
        if runs_own_code(config) and sys.stderr and sys.stderr.isatty():
            print(f"Trying {short_name(config.env)}…", file=sys.stderr, flush=True)
        found = check_environment(config, playing=playing and runs_own_code(config))
    if found.description:
        config = fit_config(config, found.description)
        found.findings += repair_findings(found.description)
    if config.device == "cuda" and not config.python:
        from ..training.device import choose_device

        choose_device(config)
    return Job(
        config,
        _NO_FOLDER,
        command=shlex.join(["reins", *sys.argv[1:]]),
        findings=findings_for_run(found.findings),
        slowest_call=found.slowest_call,
        memory=measure_memory(),
    )


def resolve_demonstrations(config: RunConfig, base: Path | None) -> RunConfig:
    """Resolve `teach.episodes` to the absolute path of a file or a run, and check that it can be read."""
    if not config.teach.episodes:
        return config
    places = [(each / Path(config.teach.episodes).expanduser()).resolve() for each in (Path(), *filter(None, [base]))]
    source = next((each for each in places if each.exists()), None)
    try:
        source = source or (places[0] if places[0].suffix == ".npz" else find_run(config.teach.episodes).path)
        read_episodes(source)
    except BadInput as problem:
        raise BadSetting("teach.episodes", str(problem)) from None
    return config.changed({"teach.episodes": str(source)})


def _require_script(config: RunConfig) -> None:
    script = Path(config.script or "")
    if not (config.script_module or script.is_file()):
        raise BadInput(
            f"there is no script {script}"
            + (". A notebook's run cannot be started by Reins" if script.name == NOTEBOOK else "")
        )
