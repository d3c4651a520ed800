"""Train one run inside a Slurm job. When Slurm ends the job early, the run saves and is requeued."""

import os
import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path

from ..errors import BadInput
from ..hosts.process import ProcessHost
from ..launch.prepare_job import prepare_queued
from ..protocol.commands import Stop
from ..protocol.link import Link, Notice
from ..runs.folder import RunFolder
from ..runs.status import State, load_status
from ..supervisor.queue_state import fail_to_start, take_from_the_queue
from ..util.ast_race import retry_interrupted_parses
from ..util.data_folder import error_log_file
from ..util.error_log import start_error_log
from ..util.external_programs import output_of

_TIMEOUT_SECONDS = 60
_ATTEMPTS_WITHOUT_PROGRESS = 5


def train_in_job(path: str) -> None:
    """Train the run in the folder `path`, and requeue the job if it is preempted or reaches its time limit.

    submitit's signal handlers are replaced, because its `SignalHandler.checkpoint_and_try_requeue` would exit at once,
    and gives up after three time limits.
    """
    import submitit

    start_error_log(error_log_file)
    retry_interrupted_parses()
    attempt = _JobAttempt(RunFolder(Path(path)), submitit.JobEnvironment().job_id)
    # Seconds to wait for a rollout's end. SIGTERM leaves 30 s by default, and the SIGUSR2 warning at least a minute.
    signals = {signal.SIGTERM: 12, signal.SIGUSR2: 30}
    for number in signals:
        signal.signal(number, lambda number, _: attempt.stop(signals[signal.Signals(number)]))
    # Slurm signals every process of a job. Those started by the pool's thread block the signals, so they can save.
    with ThreadPoolExecutor(1, initializer=signal.pthread_sigmask, initargs=(signal.SIG_BLOCK, signals)) as pool:
        training = pool.submit(attempt.train)
        while not wait([training], 0.2).done:
            pass  # signal handlers run only on the main thread, so it must keep waking
        training.result()
    if attempt.must_requeue:
        subprocess.run(["scontrol", "requeue", attempt.job], check=True, timeout=_TIMEOUT_SECONDS)


class _JobAttempt:
    """Train a run for one start of its Slurm job, and decide whether the job must be requeued."""

    def __init__(self, folder: RunFolder, job: str) -> None:
        self._folder = folder
        self.job = job
        self._link = Link()
        self._restarts = int(os.environ.get("SLURM_RESTART_COUNT", 0))
        self._is_stopping = self.must_requeue = False
        self._first_step = 0

    def stop(self, timeout: float) -> None:
        if not self._is_stopping:
            self._is_stopping = True
            self._link.emit(Notice("Slurm is ending the job. Saving…"))
        self._link.send(Stop(timeout))

    def train(self) -> None:
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while (
            (status := load_status(self._folder.status)).state is State.QUEUED
            and not status.job
            and time.monotonic() < deadline
        ):
            time.sleep(0.2)  # the job can start before its id has been written to the status
        if status.state.is_over or status.job != self.job:
            return  # it was stopped while it waited, or has been submitted again
        try:
            job = replace(prepare_queued(self._folder), slurm_job=self.job)
            self._first_step = job.first_step
            # After a node has died, the status still says that the run is running.
            if status.state is not State.QUEUED or take_from_the_queue(self._folder):
                ProcessHost(job, self._link).run(lambda _: None, lambda _: None, self._final_state)
        except BadInput as problem:
            fail_to_start(self._folder, str(problem))

    def _final_state(self, outcome: State) -> State:
        """Return `QUEUED` if Slurm stopped the run and it should continue later, or else `outcome`."""
        if not self._is_stopping or outcome is not State.STOPPED:
            return outcome
        job_info = self._query_job()
        if self._was_cancelled(job_info):
            return outcome
        if self._restarts >= _ATTEMPTS_WITHOUT_PROGRESS and self._link.progress.steps <= self._first_step:
            self._link.emit(Notice("The job ended before the run had taken a step, so it is not queued again"))
            return outcome
        self.must_requeue = int(job_info.get("Restarts", 0)) <= self._restarts  # else Slurm has requeued it
        self._link.emit(Notice("The run is queued again, and will go on from here"))
        return State.QUEUED

    def _was_cancelled(self, job_info: dict[str, str]) -> bool:
        is_requeued = int(job_info.get("Restarts", 0)) > self._restarts
        is_forced_out = job_info.get("Reason") == "TimeLimit" or job_info.get("PreemptTime", "None") != "None"
        return not (is_requeued or is_forced_out or job_info.get("JobState", "RUNNING") == "RUNNING")

    def _query_job(self) -> dict[str, str]:
        output = output_of(["scontrol", "show", "job", self.job], _TIMEOUT_SECONDS) or ""
        return dict(re.findall(r"\b(JobState|Reason|Restarts|PreemptTime)=(\S+)", output))
