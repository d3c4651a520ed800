"""Plan a batch and create its run folders. Bad input raises before anything on disk is touched."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from ..config.parsers import to_text
from ..config.run_config import HYPERPARAM, RunConfig, Settings, parse_config
from ..doctor.config_checks import buffer_bytes
from ..envs.algorithm_fit import fit_config
from ..envs.description import EnvDescription
from ..errors import BadInput, BadSetting
from ..launch.env_check import EnvCreationError, check_environment
from ..launch.prepare_job import resolve_demonstrations, title_of
from ..launch.resolve_paths import resolve_paths, runs_own_code
from ..runs.create_and_find import BATCH_FILE, create_run, folder_name, register_run
from ..runs.folder import RunFolder
from ..runs.labels import STARTING_TAG, Labels, write_labels
from ..runs.liveness import read_status
from ..runs.status import FORMAT, State
from ..supervisor.queue_state import enqueue
from ..util.atomic import write_atomically
from ..util.data_folder import home

BATCHES = "batches"
"""The folder in Reins' home for batches that are given no other."""

_TRAINER_BYTES = 600_000_000
_WORKER_BYTES = 300_000_000


@dataclass(frozen=True)
class Member:
    """A member is one run of a batch, with the cores and memory that it needs."""

    folder: RunFolder
    config: RunConfig
    cores: int
    memory: int
    """An estimate, in bytes."""
    has_starting_settings: bool = False


@dataclass(frozen=True)
class Plan:
    """A plan names a batch's folder and the runs that belong in it."""

    folder: Path
    members: tuple[Member, ...]
    """Grouped by seed, so that an unfinished batch has some runs at every point of the grid."""
    digests: dict[str, str]
    """A hash of each member's requested settings, by the name of its folder."""


def plan_batch(
    requested: Sequence[Settings],
    points: Sequence[Settings],
    seeds: Sequence[int],
    out: Path | None,
    base: Path | None,
    start: Settings,
    suffix: str = "",
) -> Plan:
    """Check the settings, and plan a run for every seed at every point of the grid.

    `requested` has the complete settings for each of the grid's `points`. `out` is the batch's folder, if the user
    chose one, and `base` is the folder of the file that the settings came from. `start` are the settings that the
    points change. `suffix` goes into the name of a folder that Reins chooses.
    """
    configs = [resolve_paths(resolve_demonstrations(parse_config(each), base), base) for each in requested]
    if configs[0].script:
        raise BadSetting("script", "a script chooses its own seed and settings, so it cannot be made a batch")
    needs = _estimate_resources(configs)
    titles = _titles(configs, points)

    def seeded(index: int, seed: int) -> RunConfig:
        return configs[index].changed({"seed": seed, "eval.seed": requested[index].get("eval.seed", "auto")})

    starting = None
    with suppress(BadInput):  # they need not be complete, if the grid has the rest
        starting = parse_config(start) if len(points) > 1 else None
    is_starting = [parse_config(each) == starting for each in requested]
    identity = digest_of_settings([seeded(index, 0) for index in range(len(configs))])
    name = f"{folder_name(title_of(configs[0]))}{suffix}_{identity}"
    parent = out.expanduser().resolve() if out else home() / BATCHES / name
    members = tuple(
        Member(RunFolder(parent / f"{title}_seed{seed}"), seeded(index, seed), *needs[index], is_starting[index])
        for seed in seeds
        for index, title in enumerate(titles)
    )
    plan = plan_of(parent, members)
    _require_no_conflicts(plan)
    return plan


def plan_of(folder: Path, members: Sequence[Member]) -> Plan:
    return Plan(folder, tuple(members), {each.folder.name: digest_of_settings([each.config]) for each in members})


def enqueue_missing(plan: Plan) -> list[Member]:
    """Create the runs that do not exist yet, and queue them together with the stopped and failed ones.

    Return the queued runs, for this process to start or submit.
    """
    waiting = []
    try:
        plan.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(plan.folder / ".batch.lock"):
            record = {"format": FORMAT, "runs": _require_no_conflicts(plan) | plan.digests}
            write_atomically(plan.folder / BATCH_FILE, json.dumps(record, indent=1).encode())
            for member in plan.members:
                is_new = not member.folder.status.exists()
                if is_new:
                    with suppress(FileNotFoundError):
                        member.folder.config.unlink()  # left by an interrupted attempt
                    create_run(member.config, "", member.folder.path)
                    if member.has_starting_settings:
                        write_labels(member.folder.labels, Labels(tags=(STARTING_TAG,)))
                register_run(member.folder)
                if is_new or read_status(member.folder.status).state in (State.STOPPED, State.FAILED):
                    enqueue(member.folder)
                    waiting.append(member)
    except OSError as error:
        raise BadInput(f"cannot make the batch in {plan.folder}: {error.strerror}") from None
    return waiting


def _estimate_resources(configs: Sequence[RunConfig]) -> list[tuple[int, int]]:
    """Estimate the cores and bytes of memory that each config needs, and check it against its environment.

    A run whose environment cannot be made fails when its turn comes. If none can be made, the first error is raised
    here.
    """
    needs = []
    failures = []
    for config in configs:
        description = None
        try:
            description = describe_environment(config)
        except EnvCreationError as failure:
            failures.append(failure)
        needs.append(needs_of(config, description))
    if len(failures) == len(configs):
        raise failures[0]
    return needs


def describe_environment(config: RunConfig) -> EnvDescription | None:
    """Describe a config's environment, or return None if no spare one may be made."""
    if (advice := config.algorithm.missing_library) and not config.python:
        raise BadSetting("algo", advice)
    may_make = not runs_own_code(config) or (config.watch.probe and not config.simulator.single_instance)
    return check_environment(config, playing=False).description if may_make else None


def needs_of(config: RunConfig, description: EnvDescription | None) -> tuple[int, int]:
    """Return the cores that a run needs, and an estimate of its bytes of memory."""
    buffer = buffer_bytes(config, description) if description else 0
    cores = (fit_config(config, description) if description else config).cores
    return cores, _TRAINER_BYTES + config.workers * _WORKER_BYTES + buffer


def _titles(configs: Sequence[RunConfig], points: Sequence[Settings]) -> list[str]:
    """Return a distinct folder name for each point of the grid.

    Names are made from the parsed values, so that 1e-3 and 0.001 are the same run.
    """
    titles = []
    for config, point in zip(configs, points, strict=True):
        parsed = config.to_settings()
        values = {key: parsed.get(key, text) for key, text in point.items() if key not in ("env", "algo")}
        words = (f"{key.removeprefix(HYPERPARAM)}={to_text(value)}" for key, value in values.items())
        titles.append(folder_name("_".join([title_of(config), *words])))
    if len({digest_of_settings([each]) for each in configs}) < len(configs):
        raise BadInput("two points of the grid have the same settings")
    folded = [title.casefold() for title in titles]
    return [
        title if folded.count(title.casefold()) == 1 else f"{title}_{digest_of_settings([config])}"
        for title, config in zip(titles, configs, strict=True)
    ]


def digest_of_settings(configs: Sequence[RunConfig], *more: str) -> str:
    """Hash the settings that differ from the defaults, and any `more` text.

    A later version of Reins with more settings therefore gets the same hash.
    """
    defaults = (parse_config({"env": "-", "algo": each.algo}) for each in configs)
    differences = [[each.algo, each.differences(default)] for each, default in zip(configs, defaults, strict=True)]
    return hashlib.sha256(json.dumps([*differences, *more], sort_keys=True, default=str).encode()).hexdigest()[:8]


def _require_no_conflicts(plan: Plan) -> dict[str, str]:
    """Raise `BadInput` if a member's folder exists but is not that run of this batch.

    Return the digests that earlier commands recorded in the batch's folder.
    """
    path = plan.folder / BATCH_FILE
    try:
        earlier: dict[str, str] = dict(json.loads(path.read_bytes())["runs"]) if path.exists() else {}
    except (OSError, ValueError, KeyError, TypeError):
        raise BadInput(f"{path} cannot be read") from None
    for name, digest in plan.digests.items():
        if (plan.folder / name).exists() and earlier.get(name) != digest:
            what = "was made with other settings" if name in earlier else "is no run of this batch"
            raise BadInput(f"{plan.folder / name} {what}. A run is never overwritten: choose another --out")
    return earlier
