"""Submit a batch's runs to Slurm as job arrays, through submitit."""

import importlib.util
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from ..config.run_config import Settings
from ..errors import BadInput, CommandFailed, install_advice
from ..supervisor.queue_state import cancel, hand_to_slurm
from .plan import Member
from .slurm_job import train_in_job

_MAX_WARNING_SECONDS = 180
_MAX_ARRAY_SIZE = 1000
"""Slurm's default limit on the jobs in one array."""


def require_slurm() -> None:
    if importlib.util.find_spec("submitit") is None:
        raise BadInput(f"Slurm needs submitit, the extra `slurm`. {install_advice('submitit')}")
    if not (shutil.which("sbatch") and shutil.which("srun")):
        raise BadInput("this machine has no sbatch. Submit from one of the cluster's login nodes")


def submit(folder: Path, members: Sequence[Member], slurm: Settings, parallel: int | None) -> None:
    """Submit a job for each member, and record the job's id in its status.

    If Slurm refuses an array, the members that have not been submitted are cancelled.
    """
    import submitit
    from submitit.core.utils import FailedJobError, FailedSubmissionError

    executor = submitit.SlurmExecutor(folder / "slurm")
    cpus = max(each.cores for each in members) if slurm["slurm.cpus"] == "auto" else slurm["slurm.cpus"]
    options = slurm["slurm.options"] or {}
    cluster = str(options.get("clusters") or options.get("cluster") or os.environ.get("SBATCH_CLUSTERS", ""))
    memory = slurm["slurm.memory"]
    executor.update_parameters(
        job_name="reins",
        partition=slurm["slurm.partition"],
        account=slurm["slurm.account"],
        time=slurm["slurm.time"],
        cpus_per_task=cpus,
        srun_args=[f"--cpus-per-task={cpus}"],  # in Slurm 22.05 to 23.02, srun does not inherit it
        mem=None if memory == "auto" else f"{memory}M",
        gres=f"gpu:{slurm['slurm.gpus']}" if slurm["slurm.gpus"] else None,
        signal_delay_s=min(20 * slurm["slurm.time"], _MAX_WARNING_SECONDS),
        array_parallelism=parallel or _MAX_ARRAY_SIZE,
        stderr_to_stdout=True,
        wckey=None,  # some clusters refuse submitit's default
        additional_parameters={"requeue": True, **options},
    )
    for first in range(0, len(members), _MAX_ARRAY_SIZE):
        chosen = members[first : first + _MAX_ARRAY_SIZE]
        try:
            jobs = executor.map_array(train_in_job, [str(each.folder.path) for each in chosen])
        except (FailedJobError, FailedSubmissionError, OSError) as error:
            for member in members[first:]:
                cancel(member.folder)
            raise CommandFailed(f"Slurm refused the batch: {str(error).strip()}") from None
        for member, job in zip(chosen, jobs, strict=True):
            hand_to_slurm(member.folder, job.job_id, cluster)
