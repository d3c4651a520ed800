"""Trains one job from start to end."""

import os
from contextlib import ExitStack
from functools import partial

import torch

from ..config.budget import describe_budget
from ..display import counted
from ..runs.metrics import count_segments
from ..runs.status import Finding, Phase, State
from .builder import build_eval_env, build_model, build_training_env
from .engine import Engine
from .job import Job
from .link import Link
from .restoring import config_to_build, restore


def train(job: Job, link: Link) -> State:
    torch.set_num_threads(int(job.config.threads))
    with ExitStack() as cleanup:
        engine = None
        try:
            engine = _set_up(job, link, cleanup)
            return engine.learn()
        except (Exception, SystemExit) as error:
            # Told before any clean-up, which may itself hang.
            link.report(error)
            if engine:
                engine.rescue()
            return State.FAILED
        finally:
            link.progress.phase = Phase.CLOSING


def _set_up(job: Job, link: Link, cleanup: ExitStack) -> Engine:
    checkpoint, folder = job.checkpoint, job.folder
    config = config_to_build(checkpoint.config, job.config) if checkpoint else job.config
    segment = count_segments(folder.metrics) - 1
    prefix = f"resume{segment}." if segment > 0 else ""
    env = build_training_env(config, f"{folder.path}{os.sep}{prefix}")
    cleanup.callback(env.close)
    model = build_model(config, env)
    restored = restore(model, config, checkpoint) if checkpoint else None
    engine = Engine(model, config, folder, link, partial(build_eval_env, config), restored.counters if restored else {})
    cleanup.callback(engine.close)

    what = f"{config.algorithm.title} on {config.env} ({model.device}, {counted(int(config.threads), 'torch thread')})"
    if restored is None:
        link.notify(f"Training {what}. {describe_budget(config)}")
        return engine
    engine.adopt(job.config, job.keys_given)
    link.notify(f"Resuming {what} {'' if restored.differences else 'exactly '}from step {job.first_step:,}")
    if restored.differences:
        message = f"This resume is not exact: {'; '.join(restored.differences)}."
        link.emit(Finding("inexact-resume", "info", job.first_step, message))
    return engine
