"""Recognise a Slurm cluster's login node, which many people share and where little computing is allowed."""

import os
import shutil

from ..runs.listing import RunLister

_CONFIGURATIONS = ("/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf", "/run/slurm/conf/slurm.conf")


def is_login_node() -> bool:
    """Return whether this machine is outside any job, and has Slurm set up or sees runs that Slurm has trained.

    The second sign is for clusters whose commands are on `PATH` only in an interactive shell.
    """
    if os.environ.get("SLURM_JOB_ID"):
        return False
    is_configured = os.environ.get("SLURM_CONF") or any(map(os.path.exists, _CONFIGURATIONS))
    return bool(is_configured and shutil.which("sbatch")) or any(run.status.job for run in RunLister().list())
