"""One run inside a Slurm job. Told to leave, it saves, and takes its place in the queue again."""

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
from ..launch.prepare import prepare_queued
from ..protocol.commands import Stop
from ..protocol.link import Link, Notice
from ..runs.folder import RunFolder
from ..runs.status import State, load_status
from ..supervisor.queue_state import fail_to_start, take_from_the_queue
from ..util.external_programs import output_of

_SECONDS_TO_ANSWER = 60
_ATTEMPTS_WITHOUT_PROGRESS = 5


def train_in_job(path: str) -> None:
    """submitit's own handlers would exit at once, and it gives up after three time limits, so these replace them."""
    import submitit

    attempt = _JobAttempt(RunFolder(Path(path)), submitit.JobEnvironment().job_id)
    # Seconds to wait for a rollout's end. SIGTERM leaves 30 s by default, and the warning at least a minute.
    signals = {signal.SIGTERM: 12, signal.SIGUSR2: 30}
    for number in signals:
        signal.signal(number, lambda number, _: attempt.leave(signals[signal.Signals(number)]))
    # Slurm signals every process of a job. Those started from this thread are deaf to it, and live to save.
    with ThreadPoolExecutor(1, initializer=signal.pthread_sigmask, initargs=(signal.SIG_BLOCK, signals)) as pool:
        training = pool.submit(attempt.train)
        while not wait([training], 0.2).done:
            pass  # handlers run only on this thread, and only while it is awake
        training.result()
    if attempt.must_requeue:
        subprocess.run(["scontrol", "requeue", attempt.job], check=True, timeout=_SECONDS_TO_ANSWER)


class _JobAttempt:
    def __init__(self, folder: RunFolder, job: str) -> None:
        self._folder = folder
        self.job = job
        self._link = Link()
        self._restarts = int(os.environ.get("SLURM_RESTART_COUNT", 0))
        self._is_leaving = self.must_requeue = False
        self._first_step = 0

    def leave(self, patience: float) -> None:
        if not self._is_leaving:
            self._is_leaving = True
            self._link.emit(Notice("Slurm is ending the job. Saving…"))
        self._link.send(Stop(patience))

    def train(self) -> None:
        patience = time.monotonic() + _SECONDS_TO_ANSWER
        while (
            (status := load_status(self._folder.status)).state is State.QUEUED
            and not status.job
            and time.monotonic() < patience
        ):
            time.sleep(0.2)  # the job can start before its id has been written down
        if status.state.is_over or status.job != self.job:
            return  # it was stopped while it waited, or has been submitted again
        try:
            job = replace(prepare_queued(self._folder), slurm_job=self.job)
            self._first_step = job.first_step
            # After a node has died, the status still says that it runs.
            if status.state is not State.QUEUED or take_from_the_queue(self._folder):
                ProcessHost(job, self._link).run(lambda _: None, lambda _: None, self._last_state)
        except BadInput as problem:
            fail_to_start(self._folder, str(problem))

    def _last_state(self, outcome: State) -> State:
        if not self._is_leaving or outcome is not State.STOPPED:
            return outcome
        facts = self._facts()
        if self._was_cancelled(facts):
            return outcome
        if self._restarts >= _ATTEMPTS_WITHOUT_PROGRESS and self._link.progress.steps <= self._first_step:
            self._link.emit(Notice("The job ended before the run had taken a step, so it is not queued again"))
            return outcome
        self.must_requeue = int(facts.get("Restarts", 0)) <= self._restarts  # or else Slurm has seen to it
        self._link.emit(Notice("The run is queued again, and will go on from here"))
        return State.QUEUED

    def _was_cancelled(self, facts: dict[str, str]) -> bool:
        is_back = int(facts.get("Restarts", 0)) > self._restarts
        is_forced_out = facts.get("Reason") == "TimeLimit" or facts.get("PreemptTime", "None") != "None"
        return not (is_back or is_forced_out or facts.get("JobState", "RUNNING") == "RUNNING")

    def _facts(self) -> dict[str, str]:
        told = output_of(["scontrol", "show", "job", self.job], _SECONDS_TO_ANSWER) or ""
        return dict(re.findall(r"\b(JobState|Reason|Restarts|PreemptTime)=(\S+)", told))
