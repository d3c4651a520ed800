"""Train one job from start to end, on a model that Reins builds."""

import gc
import math
import os
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import torch
from stable_baselines3.common.logger import Logger

from ..config.changeable_settings import LIVE_KEYS
from ..doctor.config_checks import check_config
from ..doctor.error_boundary import Part
from ..doctor.error_findings import FindingError, explain
from ..envs.algorithm_fit import fit_config
from ..envs.user_code import forget_sources
from ..errors import BadSetting
from ..findings.finding import Finding, Severity
from ..protocol.job import Job
from ..protocol.link import Link, SetupDone
from ..runs.branching import set_aside_later_checkpoints
from ..runs.metrics import count_segments
from ..runs.status import Phase, State
from ..util.formatting import counted
from .builder import build_callbacks, build_model, wrap_vec_env
from .checkpoint.callback_state import CallbackState
from .checkpoint.restore import announce_resume, config_to_build, restore
from .device import choose_device, gpu_hidden
from .engine import Engine
from .instrument_model import Interrupt
from .live_settings import adopt_settings
from .sb3_compat import dump_logs
from .shared_state import TrainingState
from .vec_env.builder import build_training_env
from .vec_env.call_env_wrappers import EnvAccess

_OBJECTS_BETWEEN_COLLECTIONS = 20_000
_THREAD_CLOSE_TIMEOUT = 14.0
_SECONDS_FOR_A_FIRST_END = 5.0


def finish_importing_torch() -> None:
    """Trigger the slow imports that torch makes when its first optimiser is created.

    The optimiser takes no step, since that would initialise CUDA before the user's code has run.
    """
    torch.optim.Adam([torch.zeros(1)])


def train(job: Job, link: Link, diagnostics_dir: Path, *, can_be_killed: bool) -> State:
    """Set up the job, train it, close its environments, and return how the run ended.

    Errors are reported through `link`. `can_be_killed` is true in a trainer process, and false on a thread of the
    window's process, where the garbage collector is left alone and a hanging `close()` is abandoned.
    """
    cleanup = ExitStack()
    engine = None
    outcome = State.FAILED
    try:
        engine = _set_up(job, link, diagnostics_dir, cleanup)
        if can_be_killed:
            gc.freeze()
            gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
            gc.enable()
        outcome = _learn(engine)
    except (Exception, SystemExit) as error:
        # Reported before any clean-up, which may itself hang.
        (engine or link).report(error)
    link.progress.outcome = outcome
    link.progress.phase = Phase.CLOSING
    if engine:
        engine.metrics_writer.finish()
    _close(cleanup, link, can_be_killed=can_be_killed)
    return outcome


def _set_up(job: Job, link: Link, diagnostics_dir: Path, cleanup: ExitStack) -> Engine:
    checkpoint = job.checkpoint
    folder = job.folder
    config = config_to_build(checkpoint.config, job.config) if checkpoint else job.config
    forget_sources()
    segment = count_segments(folder.metrics)
    link.progress.beats += 1
    env = build_training_env(
        config, f"{folder.path}{os.sep}{f'resume{segment}.' if checkpoint else ''}", diagnostics_dir
    )
    cleanup.callback(env.close)
    link.progress.beats += 1
    envs = EnvAccess(env, config, diagnostics_dir)
    if isinstance(description := envs.call("describe"), BadSetting):
        raise description
    config = fit_config(config, description)
    for finding in link.boundary.call(Part.SETTINGS_CHECKS, check_config, job.config, description, job.memory) or ():
        if finding.is_error:
            raise FindingError(finding)
        link.emit(finding)
    torch.set_num_threads(int(config.threads))

    def fall_back_to_the_cpu(finding: Finding) -> None:
        link.emit(finding)
        cleanup.enter_context(gpu_hidden())

    model = build_model(config, wrap_vec_env(env, config), choose_device(config, fall_back_to_the_cpu))
    link.boundary.retry(Part.DESCRIPTION, envs.track_variables)
    callbacks = CallbackState(model, build_callbacks(config)) if config.hyperparams["callback"] else None
    restored = restore(model, envs, config, job, callbacks) if checkpoint else None
    if checkpoint:
        set_aside_later_checkpoints(folder, job.first_step)
    link.emit(SetupDone())
    engine = Engine(
        TrainingState(model, envs, config, description, callbacks=callbacks),
        folder,
        link,
        restored.counters if restored else {},
    )
    cleanup.callback(engine.close)

    what = f"{config.algorithm.title} on {config.env} ({model.device}, {counted(int(config.threads), 'torch thread')})"
    if restored:
        adopt_settings(
            engine.state,
            link,
            {key: value for key, value in job.config.to_settings().items() if key in LIVE_KEYS},
            job.keys_given,
        )
        announce_resume(job, link, what, restored)
        engine.before_first_rollout = restored.finish
    else:
        link.emit(config)
        link.notify(f"Training {what}, for {counted(engine.state.total_steps, 'step')}")
    return engine


def _learn(engine: Engine) -> State:
    """Train until the budget is spent or the user stops the run, and save `final/`."""
    model = engine.state.model
    config = engine.state.config
    model.set_logger(Logger(None, [engine.metrics_writer]))
    callbacks = engine.state.callbacks and engine.state.callbacks.callbacks
    with engine.attached(open_ended=True):
        model.learn(config.steps - model.num_timesteps, callbacks, reset_num_timesteps=False)
        if not engine.stopped:
            _step_until_evaluated(engine)
    engine.learning_ended(is_last=True)
    if engine.metrics_writer.last_dump < model.num_timesteps:
        dump_logs(model)
    engine.schedule.save_final()
    if engine.requests.watching:
        engine.frame_capture.capture()
    engine.policy_sender.send(now=True)
    engine.requests.reply()
    return State.STOPPED if engine.stopped else State.FINISHED


def _step_until_evaluated(engine: Engine) -> None:
    """Step a single-instance simulator until its episode ends, so that the last evaluation can run.

    These steps are neither stored nor counted. If no episode has ever ended, it gives up after a few seconds.
    """
    model = engine.state.model
    config = engine.state.config
    if not engine.schedule.evaluation_due:
        return
    normalizer = model.get_vec_normalize_env()
    observation = model._last_obs
    state = None
    deadline = time.monotonic() + (_SECONDS_FOR_A_FIRST_END if engine.monitor.step_checks.seems_endless else math.inf)
    if normalizer:
        normalizer.training = False
    with suppress(Interrupt):
        for _ in range(config.eval.max_steps):
            masks = {"action_masks": model.env.env_method("action_masks")} if config.algorithm.uses_masks else {}
            action, state = model.predict(observation, state, deterministic=True, **masks)
            observation = model.env.step(action)[0]
            with engine.command_loop.stepping():
                engine.command_loop.process_requests()
            if not engine.schedule.evaluation_due or time.monotonic() > deadline:
                break
    if normalizer:
        normalizer.training = True


def _close(cleanup: ExitStack, link: Link, *, can_be_killed: bool) -> None:
    def close() -> None:
        try:
            cleanup.close()
        except (Exception, SystemExit) as error:
            finding = explain(error, link.progress.steps)
            link.emit(
                replace(finding, severity=Severity.WARNING, message=f"Closing the environment raised {finding.message}")
            )

    if can_be_killed:
        close()
        return
    # A thread cannot be killed, so a `close()` that hangs is abandoned on a daemon thread.
    closer = threading.Thread(target=close, name="closing", daemon=True)
    closer.start()
    closer.join(_THREAD_CLOSE_TIMEOUT)
