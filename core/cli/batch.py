"""Run `reins batch`, which trains several seeds of several settings, and follow it in the terminal."""

import argparse
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TextIO

from ..batches.follow import StatusReader, first_error
from ..batches.local_queue import run_queue
from ..batches.parse_seeds_and_grid import LOCAL, BatchRequest, read_grid, read_seeds
from ..batches.plan import Plan
from ..config.parsers import Setting, count
from ..config.run_config import parse_setting
from ..errors import BadInput
from ..process.signals import on_stop_signals
from ..runs.status import State, Status
from ..supervisor.file_channel import stop_runs
from ..util.formatting import counted
from .job_from_arguments import config_folder, train_settings
from .terminal import print_line

_POLL_SECONDS = 0.5


def request_from(arguments: argparse.Namespace) -> BatchRequest:
    """Build a batch request from the parsed command line."""
    return replace(queue_request_from(arguments), seeds=read_seeds(arguments.seeds), grid=read_grid(arguments.grid))


def queue_request_from(arguments: argparse.Namespace) -> BatchRequest:
    """Build the part of a request that batches and studies share: the settings, and where to train."""
    parallel = arguments.parallel and parse_setting("parallel", Setting("", None, count(), ""), arguments.parallel)
    preset, own = train_settings(arguments)
    return BatchRequest(own, [], {}, arguments.on or LOCAL, parallel, arguments.out, config_folder(arguments), preset)


def batch_in_terminal(request: BatchRequest) -> int:
    """Start a batch, print its progress until every run is over, and return the exit code."""
    plan = request.plan()
    states = follow_batch(request, plan, sys.stdout)
    if states is None:
        print_line("The jobs go on. Run the same command to follow them again.")
        return 0
    print_line(f"{counted(states.total(), 'run')}: {', '.join(f'{n} {state.value}' for state, n in states.items())}.")
    print_line("To compare them: reins open " + str(plan.folder))
    if states[State.FINISHED] < states.total():
        print_line("The same command finishes what is missing.")
    return int(State.FAILED in states)


def follow_batch(request: BatchRequest, plan: Plan, output: TextIO) -> Counter[State] | None:
    """Queue a plan's runs, print their progress until all are over, and return how many have ended in each state.

    A stop signal stops the runs of a local batch, as it stops a single run. Slurm jobs go on, and the result is None.
    """
    stop = threading.Event()
    with on_stop_signals(stop.set), ThreadPoolExecutor(1) as pool:
        waiting = request.enqueue(plan)
        follower = _Follower(plan, output)
        print_line(f"Batch folder: {plan.folder}", output)
        queue = pool.submit(run_queue, waiting, request.parallel, stop)
        while not stop.is_set():
            if queue.done():
                queue.result()
            if follower.report():
                break
            time.sleep(_POLL_SECONDS)
        if stop.is_set() and request.on != LOCAL:
            return None
        queue.result()
        if stop.is_set():  # nothing but the user's word stops a run: what was read of it may be wrong
            stop_runs([each.folder for each in plan.members])
    follower.report()
    return Counter(follower.states.values())


class _Follower:
    """Read the states of a batch's runs, and print each change."""

    def __init__(self, plan: Plan, output: TextIO) -> None:
        self._output = output
        self._readers = {member.folder: StatusReader(member.folder) for member in plan.members}
        self.states = dict.fromkeys(self._readers, State.STARTING)

    def report(self) -> bool:
        """Print each run whose state has changed, and return whether all are over."""
        for folder, reader in self._readers.items():
            try:
                if self.states[folder] is State.FINISHED or (status := reader.read()) is None:
                    continue
                state = status.state
                line = _status_line(status)
            except BadInput as problem:
                state = State.STOPPED if reader.is_gone else State.FAILED
                line = f"no longer followed: {problem}"
            if state not in (State.STARTING, self.states[folder]):
                print_line(f"{folder.name}: {line}", self._output)
            self.states[folder] = state
        return all(state.is_over for state in self.states.values())


def _status_line(status: Status) -> str:
    line = status.state.value + (f" at step {status.steps:,}" if status.steps else "")
    if status.state is State.FAILED:
        return f"{line}: {first_error(status) or 'see its log'}"
    if status.state.is_over and status.best_eval is not None:
        return f"{line}, best evaluation {status.best_result}"
    return f"{line} (job {status.job})" if status.job else line
