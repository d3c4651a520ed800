"""A real Slurm with one node, on loopback, with its own configuration and its own munged."""

import getpass
import os
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from terminal import wait_for

PATH = f"{os.environ['PATH']}:/usr/sbin"
PROGRAMS = ("slurmctld", "slurmd", "munged", "sbatch", "srun", "scontrol")
AVAILABLE = all(shutil.which(each, path=PATH) for each in PROGRAMS)

CONFIGURATION = """
ClusterName=reins
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket,cred_expire=5
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
KillWait=60
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=main Nodes={host} Default=YES PriorityTier=1
PartitionName=urgent Nodes={host} PriorityTier=2
"""


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def daemon(folder, program, *arguments):
    command = [shutil.which(program, path=PATH), *arguments]
    with (folder / f"{program}.log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            yield
        finally:
            process.terminate()


@contextmanager
def one_node_cluster():
    """Start a cluster of one node, which Slurm's commands reach for as long as it runs."""
    with TemporaryDirectory(prefix="slurm") as name, ExitStack() as stack:
        folder = Path(name)
        before = os.environ.get("SLURM_CONF")
        folder.chmod(0o755)
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)
        host = socket.gethostname().partition(".")[0]
        ports = (free_port(), free_port())
        text = CONFIGURATION.format(host=host, ports=ports, user=getpass.getuser(), folder=folder)
        (folder / "slurm.conf").write_text(text)
        os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
        stack.callback(lambda: os.environ.update(SLURM_CONF=before) if before else os.environ.pop("SLURM_CONF"))
        files = {"socket": "munge.socket", "key-file": "munge.key", "pid-file": "munge.pid", "seed-file": "munge.seed"}
        stack.enter_context(
            daemon(folder, "munged", "--foreground", "--force", *(f"--{k}={folder / v}" for k, v in files.items()))
        )
        wait_for((folder / "munge.socket").exists)
        stack.enter_context(daemon(folder, "slurmctld", "-D"))
        stack.enter_context(daemon(folder, "slurmd", "-D"))
        try:
            wait_for(lambda: "idle" in slurm("sinfo", "--noheader", "--format=%t").split(), 40)
        except AssertionError:
            raise AssertionError("".join(each.read_text() for each in folder.glob("*.log"))) from None
        try:
            yield
        finally:
            slurm("scancel", "--signal=KILL", "--full", "--name=reins")
            slurm("scancel", f"--user={getpass.getuser()}")
            wait_for(lambda: not slurm("squeue", "--noheader"))
