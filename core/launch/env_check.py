"""Check an environment before a run, and measure the available memory."""

import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from ..config.run_config import RunConfig
from ..doctor.config_checks import Memory
from ..doctor.error_findings import FindingError, exception_summary
from ..doctor.probe_env import SECONDS_OF_PLAY, SlowCall
from ..doctor.stacks import blamed_stack, stacks_text
from ..doctor.verify_restore import RestoreTrial, is_known_to_restore
from ..envs.description import EnvDescription, describe
from ..envs.factory import make_wrapped_env
from ..errors import BadInput, BadSetting
from ..findings import catalogue
from ..findings.finding import Code, Finding
from ..process.child_task import ChildTask
from .resolve_paths import runs_own_code

_SECONDS_TO_MAKE = 30.0
_SECONDS_FOR_A_LAST_CALL = 4.0
_MAY_NOT_RECUR = (
    Code.EXCEPTION,
    Code.CRASHED,
    Code.BACKGROUND_EXCEPTION,
    Code.CLOSE_HUNG,
    Code.NON_FINITE,
    Code.BAD_OBSERVATION,
    Code.BAD_INPUT,
    Code.ENDLESS_EPISODE,
)
_CGROUP = Path("/sys/fs/cgroup")


@dataclass
class EnvCheck:
    """An environment check holds the environment's description and the problems that were found."""

    description: EnvDescription | None = None
    """None if the environment was not made, or not in time."""
    findings: list[Finding] = field(default_factory=list)
    slowest_call: float = 0.0
    """The longest step or reset that the probe reported, in seconds."""


def check_environment(config: RunConfig, *, playing: bool, cancelled: Callable[[], bool] = lambda: False) -> EnvCheck:
    """Make and describe the environment, and with `playing` also probe it with random actions.

    A child process does the work, unless the environment is one of Gymnasium's light ones and is only described.
    `EnvCreationError` is raised if it cannot be made at all.
    """
    if not (playing or runs_own_code(config)):
        return EnvCheck(_describe_in_process(config))
    found = EnvCheck()
    with ChildTask(config, "sb3_reins.core.doctor.probe_env:probe", playing) as task:
        started = time.monotonic()
        deadline = started + _SECONDS_TO_MAKE
        try:
            while (report := task.next(deadline, cancelled)) is not None:
                if isinstance(report, EnvDescription):
                    if not found.description:
                        deadline = time.monotonic() + _SECONDS_FOR_A_LAST_CALL + SECONDS_OF_PLAY * playing
                    found.description = report
                elif isinstance(report, SlowCall):
                    deadline += 2 * (report.seconds - found.slowest_call)
                    found.slowest_call = report.seconds
                else:
                    found.findings.append(report)
        except TimeoutError:
            found.findings.append(_timeout_finding(task, config, time.monotonic() - started))
        except FindingError as error:
            if not found.description:
                raise EnvCreationError(config.env, error.finding) from None
            found.findings.append(error.finding)
        found.findings += task.stack_collector.findings()
    return found


def check_restoring(config: RunConfig) -> RestoreTrial | None:
    """Try saving and restoring spare environments in a child process. Return None if that is not done or not possible.

    A script and a simulator get no spare environment, nor does a run that has turned off the probe and evaluations.
    """
    is_simulator = config.simulator.single_instance or config.simulator.keepalive
    if config.script or is_simulator or not (config.watch.probe or config.eval.every) or is_known_to_restore(config):
        return None
    with (
        ChildTask(config, "sb3_reins.core.doctor.verify_restore:try_restoring") as task,
        suppress(TimeoutError, FindingError, BadInput),  # the run itself will meet whatever matters
    ):
        trial: RestoreTrial | None = task.next(time.monotonic() + _SECONDS_TO_MAKE)
        return trial
    return None


class EnvCreationError(BadSetting):
    """The environment cannot be made. `finding` says why."""

    def __init__(self, name: str, finding: Finding) -> None:
        reason = finding.message.partition(" was raised from the environment creator")[0].rstrip(".")
        super().__init__("env", f"could not make {name}: {reason}. {finding.advice}".strip())
        self.finding = finding


def measure_memory() -> Memory:
    """Return the available memory, within any cgroup limit, and the total of RAM and swap."""
    memory = psutil.virtual_memory()
    swap = 0
    with suppress(RuntimeError, OSError):
        swap = psutil.swap_memory().total
    available = memory.available
    with suppress(OSError, ValueError):  # a container or a cluster job may have less than the machine
        available = min(available, int((_CGROUP / "memory.max").read_text()))
    return Memory(available, memory.total + swap)


def _describe_in_process(config: RunConfig) -> EnvDescription:
    try:
        with closing(make_wrapped_env(config)) as env:
            return describe(env)
    except BadInput:
        raise
    except Exception as error:
        raise EnvCreationError(config.env, catalogue.exception(0, exception_summary(error))) from error


def _timeout_finding(task: ChildTask, config: RunConfig, seconds: float) -> Finding:
    """Explain a probe's timeout from its stacks, or raise `BadSetting` if loading the environment calls `learn()`."""
    stacks = task.stack_collector.stacks()
    stack = blamed_stack(stacks)
    functions = [function for _, _, function in stack.lines]
    if "learn" in functions:
        problem = f"{config.env} starts training when it is loaded, at {stack.place}. Watch that with `reins run`"
        raise BadSetting("env", problem)
    return catalogue.probe_timed_out(seconds, stack.place, stacks_text(stacks), in_close="close" in functions)


def findings_for_run(findings: list[Finding]) -> tuple[Finding, ...]:
    """Soften the probe's findings so that none of them keeps a run from starting.

    An agent may never meet what random actions have met. A timeout of the probe is dropped, because the run's own
    watchdog can tell a slow environment from a stuck one.
    """
    return tuple(
        catalogue.from_probe(each) if each.code in _MAY_NOT_RECUR else each
        for each in findings
        if each.code != Code.STALLED
    )
