"""Findings that both the probe and a run can come to."""

import errno

from ..runs.status import Finding
from ..util.formatting import counted

ENDLESS_AFTER = 10_000
IN_A_TRIAL = "In a trial with random actions: "

_OFFERED_TIME_LIMIT = 1000

DISK = "disk"


def endless_episode(step: int, length: int) -> Finding:
    message = f"An episode has gone on for {counted(length, 'step')} without an end, and there is no time limit."
    advice = "Unless episodes are only long: add a time limit, or check that step() ever ends one."
    return Finding(
        "endless-episode", "warning", step, message, advice=advice, fix={"repair.time_limit": _OFFERED_TIME_LIMIT}
    )


def endless_evaluation(step: int, length: int, limit: int) -> Finding:
    message = f"A callback's evaluation episode has gone on for {length:,} steps. It is given up at {limit:,}."
    return Finding("endless-episode", "warning", step, message, advice="Give its environment a time limit.")


def no_signal(step: int, evidence: str) -> Finding:
    message = "Actions change neither the observation nor the reward, so there is nothing to learn."
    advice = "Check that step() passes the action on, and reads the state after it."
    return Finding("no-signal", "warning", step, message, evidence, advice=advice)


def non_finite(step: int, what: str) -> Finding:
    advice = "Look for a division by zero, or a root or logarithm of a negative number, in the environment."
    return Finding("non-finite", "warning", step, f"{what[0].upper()}{what[1:]} at step {step:,}.", advice=advice)


def is_full_disk(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, getattr(errno, "EDQUOT", errno.ENOSPC))


def disk_finding(step: int, error: OSError) -> Finding:
    cause = (
        "The disk is full. Free some space"
        if is_full_disk(error)
        else f"The run folder cannot be written ({error}). Mend that"
    )
    return Finding(DISK, "warning", step, f"The run is paused, and nothing is lost. {cause}, then resume it.")
