"""A status is fresh or marked stale, and no wait for a run is endless."""

import errno
import multiprocessing
import os
import socket
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
from logs import stored_run
from terminal import REINS, is_gone, status_of, training, wait_for

from sb3_reins.__main__ import main
from sb3_reins.core.cli.progress import progress_line
from sb3_reins.core.runs import liveness
from sb3_reins.core.runs.status import State, Status, load_status, write_status
from sb3_reins.core.supervisor.queue_state import cancel
from sb3_reins.core.supervisor.socket_channel import SocketConnection

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals, file modes or shell scripts")
CARTPOLE = "--env=CartPole-v1", "--steps=1e9", "--set=n_steps=64"
# A stand-in for a cluster named `far` that has job 7. Like the real `squeue`, it obeys the filters in its variables.
SQUEUE = '#!/bin/sh\n[ -n "$SQUEUE_STATES" ] || case "$*" in *--clusters=far*) echo "CLUSTER: far"; echo 7;; esac\n'


def test_a_run_that_falls_silent_before_its_first_update_is_stale():
    ours, theirs = multiprocessing.Pipe()
    with ours, theirs:
        connection = SocketConnection(ours, Status(heartbeat=time.time() - 60))
        deadline = time.monotonic() + 10
        assert next(connection.updates(lambda: time.monotonic() > deadline)).status.stale.startswith("no news since")


@pytest.mark.long
@posix_only
def test_a_renamed_folder_is_stale_and_its_run_goes_on_when_it_is_back_or_can_be_killed(tmp_path, capsys):
    run, renamed = tmp_path / "run", tmp_path / "renamed"
    with training(run, *CARTPOLE):
        run.rename(renamed)
        assert main(["ctl", str(renamed), "status"]) == 0
        assert "Move it back" in capsys.readouterr().out
        assert main(["ctl", str(renamed), "stop"]) == 1
        assert "use `kill`" in capsys.readouterr().err

        renamed.rename(run)
        assert main(["ctl", str(run), "resume"]) == 0
        assert (status_of(run).state, status_of(run).stale) == ("running", "")

        run.rename(renamed)
        assert main(["ctl", str(renamed), "kill"]) == 0
        assert status_of(renamed).state == "stopped"
        wait_for(lambda: is_gone(status_of(renamed).pid))
    assert not run.exists()


@pytest.mark.long
@posix_only
def test_a_command_to_a_suspended_run_gives_up_and_is_withdrawn(tmp_path, capsys):
    run = tmp_path / "run"
    with training(run, *CARTPOLE) as process:
        psutil.Process(process.pid).suspend()
        assert main(["ctl", str(run), "stop"]) == 1
        assert "does not answer: no news since" in capsys.readouterr().err
        assert "stale" in progress_line(status_of(run))
        assert not list((run / "control").glob("*.command"))


@pytest.mark.long
@posix_only
def test_a_read_only_folder_is_not_blamed_on_its_owner(tmp_path):
    run = tmp_path / "run"
    without_privileges = ["setpriv", "--inh-caps=-all", "--bounding-set=-all"] if os.getuid() == 0 else []
    with training(run, *CARTPOLE):
        (run / "control").chmod(0o500)
        result = subprocess.run([*without_privileges, *REINS, "ctl", run, "pause"], capture_output=True, text=True)
        (run / "control").chmod(0o700)
    assert (result.returncode, "owner" in result.stderr) == (1, False)
    assert "cannot be written: Permission denied" in result.stderr


def test_a_status_that_is_unreadable_for_a_moment_is_read_again(monkeypatch):
    folder = stored_run("run", {})
    failures = [OSError(errno.ESTALE, "Stale file handle")] * 3
    read_bytes = Path.read_bytes

    def read_as_over_nfs(path):
        if failures:
            raise failures.pop()
        return read_bytes(path)

    monkeypatch.setattr(Path, "read_bytes", read_as_over_nfs)
    assert (load_status(folder.status).state, failures) == ("finished", [])


@pytest.fixture
def slurm_job(tmp_path, monkeypatch):
    """Return a function that stores a run of a Slurm job, last heard of a minute ago on another machine."""
    (tmp_path / "bin").mkdir()
    for name, text in {
        "squeue": SQUEUE,
        "scancel": f'#!/bin/sh\necho "$SCANCEL_USER$*" > {tmp_path}/cancelled',
    }.items():
        (tmp_path / "bin" / name).write_text(text)
        (tmp_path / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("SQUEUE_STATES", "COMPLETED")
    monkeypatch.setenv("SCANCEL_USER", "somebody")
    monkeypatch.setattr(liveness, "slurm_may_have_job", liveness._SlurmQueue().may_have)  # with nothing cached

    def slurm_job(state, job):
        folder = stored_run("job", {}, state)
        elsewhere = {"host": f"not-{socket.gethostname()}", "supervisor_pid": 0 if state is State.QUEUED else 1}
        status = replace(load_status(folder.status), job=job, cluster="far", heartbeat=time.time() - 60, **elsewhere)
        write_status(folder.status, status)
        return folder

    return slurm_job


@posix_only
def test_a_job_is_looked_for_on_its_own_cluster_without_the_users_filters(slurm_job, tmp_path):
    silent = status_of(slurm_job(State.RUNNING, "7").path)
    assert (silent.state, silent.stale[:13]) == ("running", "no news since")
    assert status_of(slurm_job(State.RUNNING, "8").path).state == "failed"
    assert not (tmp_path / "cancelled").exists()

    assert cancel(slurm_job(State.QUEUED, "7"))
    assert (tmp_path / "cancelled").read_text() == "--clusters=far --name=reins --state=PENDING -- 7\n"


@posix_only
def test_a_failed_squeue_says_nothing_of_a_job(slurm_job, tmp_path):
    (tmp_path / "bin" / "squeue").write_text("#!/bin/sh\nexit 1")
    assert status_of(slurm_job(State.RUNNING, "8").path).state == "running"
