"""Loads torch and trains, on the calling thread."""

from collections.abc import Callable
from pathlib import Path

from ..envs.importing import enter_project
from ..protocol.job import Job
from ..protocol.link import Link
from ..runs.status import State


def train_here(
    job: Job, link: Link, witnesses: Path, *, can_be_killed: bool, on_loaded: Callable[[], None] = lambda: None
) -> State:
    """Never raises: what goes wrong is reported through the link."""
    try:
        from ..training.train import load_the_rest_of_torch, train

        load_the_rest_of_torch()
        on_loaded()
        enter_project(job.config)
        return train(job, link, witnesses, can_be_killed=can_be_killed)
    except Exception as error:
        link.report(error)
        link.progress.outcome = State.FAILED
        return State.FAILED
