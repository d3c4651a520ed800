"""Looks at an environment before a run: in this process if it is one of Gymnasium's own, and else in another."""

import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from ..config.run_config import RunConfig
from ..doctor.config_checks import Memory
from ..doctor.exceptions import FindingError, sentence_of
from ..doctor.probe import SECONDS_OF_PLAY, Call
from ..doctor.stacks import blamed_stack, stacks_text
from ..envs.description import EnvDescription, describe
from ..envs.factory import assemble
from ..errors import BadInput, BadSetting
from ..findings import catalogue
from ..findings.finding import Code, Finding
from ..process.task import ChildTask
from .paths import runs_own_code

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
    description: EnvDescription | None = None
    """None if the environment was not made, or not in time."""
    findings: list[Finding] = field(default_factory=list)
    slowest_call: float = 0.0


def check_environment(config: RunConfig, *, playing: bool, cancelled: Callable[[], bool] = lambda: False) -> EnvCheck:
    """Raises if the environment cannot be made at all."""
    if not (playing or runs_own_code(config)):
        return EnvCheck(_describe_here(config))
    found = EnvCheck()
    with ChildTask(config, "sb3_reins.core.doctor.probe:probe", playing) as task:
        started = time.monotonic()
        deadline = started + _SECONDS_TO_MAKE
        try:
            while (report := task.next(deadline, cancelled)) is not None:
                if isinstance(report, EnvDescription):
                    if not found.description:
                        deadline = time.monotonic() + _SECONDS_FOR_A_LAST_CALL + SECONDS_OF_PLAY * playing
                    found.description = report
                elif isinstance(report, Call):
                    deadline += 2 * (report.seconds - found.slowest_call)
                    found.slowest_call = report.seconds
                else:
                    found.findings.append(report)
        except TimeoutError:
            found.findings.append(_out_of_time(task, config, time.monotonic() - started))
        except FindingError as trouble:
            if not found.description:
                raise CannotMake(config.env, trouble.finding) from None
            found.findings.append(trouble.finding)
        found.findings += task.stack_collector.findings()
    return found


class CannotMake(BadSetting):
    def __init__(self, name: str, finding: Finding) -> None:
        reason = finding.message.partition(" was raised from the environment creator")[0].rstrip(".")
        super().__init__("env", f"could not make {name}: {reason}. {finding.advice}".strip())
        self.finding = finding


def measure_memory() -> Memory:
    memory = psutil.virtual_memory()
    swap = 0
    with suppress(RuntimeError, OSError):
        swap = psutil.swap_memory().total
    available = memory.available
    with suppress(OSError, ValueError):  # a container, or a cluster's job, may have less than the machine
        available = min(available, int((_CGROUP / "memory.max").read_text()))
    return Memory(available, memory.total + swap)


def _describe_here(config: RunConfig) -> EnvDescription:
    try:
        with closing(assemble(config)) as env:
            return describe(env)
    except BadInput:
        raise
    except Exception as error:
        raise CannotMake(config.env, catalogue.exception(0, sentence_of(error))) from error


def _out_of_time(task: ChildTask, config: RunConfig, seconds: float) -> Finding:
    stacks = task.stack_collector.stacks()
    stack = blamed_stack(stacks)
    functions = [function for _, _, function in stack.lines]
    if "learn" in functions:
        problem = f"{config.env} starts training when it is loaded, at {stack.place}. Watch that with `reins run`"
        raise BadSetting("env", problem)
    return catalogue.probe_timed_out(seconds, stack.place, stacks_text(stacks), in_close="close" in functions)


def for_a_run(findings: list[Finding]) -> tuple[Finding, ...]:
    """What random actions have met, an agent may never meet, so nothing here keeps a run from starting.

    A trial that ran out of time says nothing: the run's own watchdog tells slow from stuck.
    """
    return tuple(
        catalogue.from_probe(each) if each.code in _MAY_NOT_RECUR else each
        for each in findings
        if each.code != Code.STALLED
    )
