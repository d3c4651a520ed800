"""The finding for a disk that refuses to be written."""

import errno

from ..runs.status import Finding

DISK = "disk"


def is_full_disk(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, getattr(errno, "EDQUOT", errno.ENOSPC))


def disk_finding(step: int, error: OSError) -> Finding:
    cause = (
        "The disk is full. Free some space"
        if is_full_disk(error)
        else f"The run folder cannot be written ({error}). Mend that"
    )
    return Finding(DISK, "warning", step, f"The run is paused, and nothing is lost. {cause}, then resume it.")
