"""Run a study: start its trials, prune them on their evaluations, and then repeat the best on fresh seeds."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from queue import SimpleQueue

from ..batches.local_queue import run_queue
from ..batches.parse_seeds_and_grid import LOCAL
from ..batches.plan import Member, plan_of
from ..config.yaml_io import config_text
from ..errors import BadInput
from ..runs.folder import RunFolder
from ..runs.status import State
from ..supervisor.file_channel import stop_runs
from ..supervisor.notifications import Notification, read_notification_settings, send_notification
from ..util.atomic import write_atomically
from ..util.error_log import logging_errors
from ..util.formatting import format_value
from .followed_run import FollowedRun
from .journal import BEST_FILE, Ending, Journal, Trial
from .lock import is_asked_to_stop
from .plan import StudyPlan
from .results import Results
from .search import next_point, should_prune

_POLL_SECONDS = 0.3

RunId = tuple[int, int | None]
"""The number of a trial, and the fresh seed if the run repeats it."""


class StudyRunner:
    """Take a study from wherever its journal stands to its end. `say` gets a line on each run that starts or ends."""

    def __init__(self, journal: Journal, say: Callable[[str], None]) -> None:
        self._journal = journal
        self._plan = journal.plan
        self._say = say
        self._runs: dict[RunId, FollowedRun] = {}
        self._begun: set[RunId] = set()
        self._retried: set[RunId] = set()
        self._waiting: SimpleQueue[Member | None] = SimpleQueue()
        self._pool = ThreadPoolExecutor(thread_name_prefix="reins-study")
        self._is_waiting_for_simulator = False

    def run(self, stop: threading.Event, on_started: Callable[[], object] = lambda: None) -> Results:
        """Train until the study is complete, `stop` is set, or the user asks for a stop from elsewhere.

        The runs that are under way are then stopped and saved, except that `stop` leaves Slurm's jobs running.
        `on_started` is called once the first runs are queued.
        """
        if (before := Results.of(self._journal)).trials:
            self._say(f"So far: {before.progress}.")
        with self._queue() as queue:
            self._start_runs()
            on_started()
            while (self._runs or self._is_waiting_for_simulator) and not stop.wait(_POLL_SECONDS):
                if queue.done():
                    queue.result()
                if is_asked_to_stop(self._plan.folder):
                    break
                if self._follow_runs(stop) or self._is_waiting_for_simulator:
                    self._start_runs()
        results = write_best(self._journal)
        if results.is_complete and self._begun:
            notify(self._plan, State.FINISHED if results.best else State.FAILED, str(results.conclusion))
        return results

    @contextmanager
    def _queue(self) -> Iterator[Future[None]]:
        """Run this machine's queue for the block, and stop the runs however that ends."""
        closing = threading.Event()
        with self._pool:
            queue = self._pool.submit(run_queue, iter(self._waiting.get, None), self._plan.queue.parallel, closing)
            try:
                yield queue
            finally:
                closing.set()
                self._waiting.put(None)
                queue.exception()
                if self._plan.queue.on == LOCAL or is_asked_to_stop(self._plan.folder):
                    stop_runs([each.folder for each in self._runs.values()])

    def _start_runs(self) -> None:
        while len(self._runs) < self._plan.at_once and (wanted := self._next_run()):
            trial, seed = wanted
            member = self._plan.member(trial.number, trial.point, seed)
            if not self._has_free_simulator(member.folder):
                return
            for each in self._plan.queue.enqueue(plan_of(self._plan.folder, [member])):
                self._waiting.put(each)
            self._begun.add((trial.number, seed))
            self._runs[trial.number, seed] = FollowedRun(member.folder, self._plan)
            if seed is None:
                self._say(f"trial {trial.number}: {Results(self._plan, ()).settings_of(trial)}")
            else:
                self._say(f"trial {trial.number} on seed {seed}: begun")

    def _next_run(self) -> tuple[Trial, int | None] | None:
        """Return a trial that an interruption has left, or else a new one, or else a finalist with a fresh seed."""
        trials = self._journal.trials()
        if left := next((e for e in trials if not e.ending and (e.number, None) not in self._begun), None):
            return left, None
        if len(trials) < self._plan.trials and (point := next_point(self._plan, trials)) is not None:
            self._journal.add(point)
            return Trial(len(trials), point), None
        finalists = [each.trial for each in Results(self._plan, trials).fresh]
        missing = (
            (each, seed) for seed in self._plan.fresh_seeds for each in finalists if seed not in each.fresh_scores
        )
        return next(((trial, seed) for trial, seed in missing if (trial.number, seed) not in self._begun), None)

    def _has_free_simulator(self, run: RunFolder) -> bool:
        try:
            self._plan.require_free_simulator(run)
        except BadInput:
            if not self._is_waiting_for_simulator:
                self._say("Another run is using a simulator. The study waits until that has ended.")
            self._is_waiting_for_simulator = True
            return False
        self._is_waiting_for_simulator = False
        return True

    def _follow_runs(self, stop: threading.Event) -> bool:
        """Record what the runs have done since the last call, and return whether any has ended."""
        for run in self._runs.values():
            run.read()
        if stop.is_set() or is_asked_to_stop(self._plan.folder):
            return False  # a run that was stopped together with the study is not one that the user has given up
        trials = self._journal.trials()
        for (number, seed), run in self._runs.items():
            if seed is not None:
                self._follow_repeat(number, seed, run)
            elif not trials[number].ending:
                self._follow_trial(trials[number], run)
        ended = [key for key, run in self._runs.items() if run.ending]
        for key in ended:
            del self._runs[key]
        return bool(ended)

    def _follow_trial(self, trial: Trial, run: FollowedRun) -> None:
        new = sorted((step, score) for step, score in run.scores.items() if step not in trial.scores)
        for step, score in new:
            self._journal.report(trial.number, step, score)
        ending = run.ending or (Ending.PRUNED if new and should_prune(self._journal, trial.number) else None)
        if not ending:
            return
        self._journal.end(trial.number, ending, run.score, run.reward, run.problem if ending is Ending.FAILED else "")
        if ending is Ending.PRUNED:
            self._pool.submit(stop_runs, [run.folder])
        self._say(f"trial {trial.number}: {_outcome(ending, run)}")
        write_best(self._journal)

    def _follow_repeat(self, number: int, seed: int, run: FollowedRun) -> None:
        if run.ending is Ending.FAILED and (number, seed) not in self._retried:
            self._retried.add((number, seed))  # the machine may be at fault, and a failure weighs on the verdict
            self._begun.remove((number, seed))
        elif run.ending in (Ending.FINISHED, Ending.FAILED):
            self._journal.note_fresh_score(number, seed, run.score if run.ending is Ending.FINISHED else None)
        if run.ending:
            self._say(f"trial {number} on seed {seed}: {_outcome(run.ending, run)}")
            write_best(self._journal)


def write_best(journal: Journal) -> Results:
    """Write `best.yml` if any trial has finished, and return the results that it follows from."""
    results = Results.of(journal)
    if best := results.best:
        config = journal.plan.config_of(best.number, best.point)
        heading = f"# {results.title_of(best)} of a study.\n"
        if not results.confirmed_best:
            heading += "# It is the best of the search, and has not been confirmed on fresh seeds.\n"
        write_atomically(journal.plan.folder / BEST_FILE, (heading + config_text(config)).encode())
    return results


def notify(plan: StudyPlan, event: State, message: str) -> None:
    with logging_errors("A study's notification failed", BadInput):
        notification = Notification(event.value, plan.folder.name, str(plan.folder), plan.start.steps, message)
        send_notification(notification, read_notification_settings())


def _outcome(ending: Ending, run: FollowedRun) -> str:
    if ending is Ending.FAILED:
        return f"failed: {run.problem}"
    return f"{ending.value} with {format_value(run.score)}" if run.scores else f"{ending.value} before any evaluation"
