"""Start or continue a study, in this process or in one that outlives the window."""

import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress

from ..analysis.groups import shown_key
from ..batches.capacity import require_free_simulator
from ..batches.parse_seeds_and_grid import SLURM, BatchRequest
from ..batches.slurm import require_slurm
from ..config.parsers import to_text
from ..config.run_config import parse_config
from ..config.yaml_io import read_settings
from ..errors import BadInput, CommandFailed
from ..launch.prepare_job import prepare_run
from ..process.pipes import Pipes
from ..process.signals import on_stop_signals
from ..process.spawn import spawn_detached
from ..protocol.job import Job
from ..runs.labels import Labels, write_labels
from ..runs.status import State
from .journal import BEST_FILE, START_FILE, Journal
from .lock import study_lock
from .plan import StudyPlan, plan_study
from .results import Results
from .runner import StudyRunner, notify


def plan_startable_study(request: BatchRequest, trials: int, lines: Sequence[str]) -> StudyPlan:
    plan = plan_study(request, trials, lines)
    require_startable(plan)
    return plan


def require_startable(plan: StudyPlan) -> None:
    """Raise `BadInput` if the study's folder, its simulator or Slurm keeps it from starting here and now."""
    _require_no_conflict(plan)
    plan.require_free_simulator()
    if plan.queue.on == SLURM:
        require_slurm()


def prepare_best(plan: StudyPlan) -> Job:
    """Create a run with the study's `best.yml`, and return its job."""
    if plan.needs_confirmation:
        require_free_simulator()
    job = prepare_run(read_settings(plan.folder / BEST_FILE), base=plan.folder)
    write_labels(job.folder.labels, Labels(tags=("tuned",), note=f"From {plan.folder / BEST_FILE}"))
    return job


def _require_no_conflict(plan: StudyPlan) -> None:
    """Raise `BadInput` unless the plan's folder is new, is empty, or has this very study."""
    folder = plan.folder
    advice = "Nothing is overwritten: choose another folder or name"
    if not (folder / START_FILE).is_file():
        if folder.exists() and (not folder.is_dir() or any(not e.name.startswith(".") for e in folder.iterdir())):
            raise BadInput(f"{folder} is not empty, and is no study. {advice}")
        return
    start = parse_config(read_settings(folder / START_FILE))
    if start != plan.start:
        keys = ["algo"] if start.algo != plan.start.algo else plan.start.differences(start)
        values = ", ".join(f"{shown_key(key)}={to_text(start.to_settings()[key])}" for key in keys)
        raise BadInput(f"the study in {folder} started from other settings: {values}. {advice}")
    space = plan.space
    with suppress(BadInput):  # it may have been interrupted before it had a plan
        space = Journal(folder).plan.space
    if set(space) != set(plan.space):
        raise BadInput(f"the study in {folder} searches another space: {'  '.join(map(str, space))}. {advice}")


def run_study(
    plan: StudyPlan, say: Callable[[str], None] = lambda _: None, on_started: Callable[[], object] = lambda: None
) -> Results:
    """Run the study until it is complete or stopped, as by a stop signal."""
    stop = threading.Event()
    require_startable(plan)
    with ExitStack() as stack:
        try:
            plan.folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(study_lock(plan.folder))
            journal = Journal.create_or_continue(plan)
        except OSError as error:
            raise BadInput(f"cannot write in {plan.folder}: {error.strerror}") from None
        stack.enter_context(on_stop_signals(stop.set))
        try:
            return StudyRunner(journal, say).run(stop, on_started)
        except Exception as error:
            is_explained = isinstance(error, OSError | BadInput | CommandFailed)
            problem = str(error) if is_explained else f"Reins ran into an error of its own, {error!r}"
            with suppress(OSError):
                journal.note_problem(problem)
            notify(plan, State.FAILED, f"The study was interrupted: {problem}")
            if is_explained:
                raise CommandFailed(problem) from None
            raise


def start_in_the_background(plan: StudyPlan) -> StudyPlan:
    """Run the study in a process of its own, and return once its first runs are queued."""
    spawn_detached("sb3_reins.core.studies.start:main", plan)
    return plan


def main(pipes: Pipes) -> None:
    (plan,) = pipes.receive()
    try:
        run_study(plan, on_started=lambda: pipes.send(True))
    except (BadInput, CommandFailed) as error:
        pipes.send(BadInput(str(error)))
