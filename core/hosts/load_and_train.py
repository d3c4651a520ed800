"""Import torch and train on the calling thread."""

import threading
from collections.abc import Callable
from pathlib import Path

from ..envs.importing import enter_project
from ..protocol.job import Job
from ..protocol.link import Link
from ..runs.status import State

_loading = threading.Lock()  # two threads that import torch at once can each see a half-imported module


def load_training() -> None:
    """Import torch, SB3 and the engine."""
    with _loading:
        from ..training.train import finish_importing_torch

        finish_importing_torch()


def load_and_train(
    job: Job, link: Link, diagnostics_dir: Path, *, can_be_killed: bool, on_loaded: Callable[[], None] = lambda: None
) -> State:
    """Import torch, train the job and return the run's final state.

    An exception is reported through the link instead of being raised. `on_loaded` is called once torch is imported.
    """
    try:
        load_training()
        from ..training.train import train

        on_loaded()
        enter_project(job.config)
        return train(job, link, diagnostics_dir, can_be_killed=can_be_killed)
    except Exception as error:
        link.report(error)
        link.progress.outcome = State.FAILED
        return State.FAILED
