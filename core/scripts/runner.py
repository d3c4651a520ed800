"""Run a script as `python script.py` would, with Reins attached to each call of `learn()`."""

import atexit
import inspect
import math
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from ..doctor.error_boundary import ErrorBoundary, Part
from ..envs.importing import wrap_setup_learn
from ..envs.legacy_gym.patches import enable_legacy_gym
from ..envs.success import success_in
from ..envs.user_code import source_as_first_read
from ..protocol.job import Job
from ..protocol.link import Link
from ..runs.status import Phase, State
from ..util.import_hooks import when_imported
from . import run_as_main

if TYPE_CHECKING:
    from .combine_learn_calls import ScriptRun

_script_runs: list["ScriptRun"] = []


def is_following() -> bool:
    """Return whether `run_script` has already attached Reins to SB3 in this process."""
    return bool(_script_runs)


def run_script(job: Job, link: Link, diagnostics_dir: Path) -> int:
    """Run the job's script as `__main__`, and return its exit status."""
    config = job.config
    process = os.getpid()
    os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
    enable_legacy_gym()
    when_imported("stable_baselines3", partial(link.boundary.call, Part.SCRIPT, _patch_sb3, job, link, diagnostics_dir))
    link.progress.phase = Phase.SCRIPT
    error: BaseException | None = None
    code = 0
    try:
        if config.script_module:
            run_as_main.run_module(config.script_module, config.script_args)
        else:
            script = str(config.script)
            link.boundary.call(Part.SOURCE_COPY, source_as_first_read, Path(script).resolve())
            run_as_main.run_file(job.script_as_typed or script, config.script_args)
    except BaseException as raised:
        is_our_stop = isinstance(raised, KeyboardInterrupt) and _script_runs and _script_runs[0].is_stopped
        code = 0 if is_our_stop else run_as_main.report_ending(raised)
        error = raised if code or is_our_stop else None
    if os.getpid() != process:  # the script has forked, and this is its child, whose run this is not
        _exit_as_python_does(code)
    if not error:
        run_as_main.wait_for_threads()  # one of them may be training
    if _script_runs:
        link.boundary.retry(Part.SCRIPT, _script_runs[0].finish, error)
    if not link.progress.outcome:
        is_interrupted = isinstance(error, KeyboardInterrupt)
        if error and not is_interrupted:
            link.report(error)
        link.progress.outcome = State.STOPPED if is_interrupted else State.FAILED if error else State.FINISHED
    if not (error or (_script_runs and _script_runs[0].engine) or link.boundary.failed):
        link.notify("The script has ended without calling SB3's learn()")
    return code


def _exit_as_python_does(code: int) -> NoReturn:
    """Exit after the threads and the exit handlers, but without unwinding the callers, which would release the run."""
    run_as_main.wait_for_threads()
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError, AttributeError):
            stream.flush()
    os._exit(code)


def _patch_sb3(job: Job, link: Link, diagnostics_dir: Path) -> None:
    """Patch SB3 so that each `learn()` and `evaluate_policy` reports to a new `ScriptRun`.

    It wraps `BaseAlgorithm._setup_learn`, `on_training_start` and `on_training_end` of `BaseCallback`, and the
    `save` of models and of `VecNormalize`.
    """
    from stable_baselines3.common import evaluation
    from stable_baselines3.common.base_class import BaseAlgorithm
    from stable_baselines3.common.callbacks import BaseCallback
    from stable_baselines3.common.vec_env import VecNormalize

    from .combine_learn_calls import ScriptRun, can_follow

    script_run = ScriptRun(job, link, diagnostics_dir)
    process = os.getpid()
    _script_runs.append(script_run)
    root_callback: list[Any] = [None]

    def refuse_after_stop() -> None:
        if script_run.is_stopped:
            raise KeyboardInterrupt

    def on_start(callback: Any, variables: dict[str, Any], _globals: dict[str, Any]) -> None:
        model: Any = variables.get("self")
        # `variables` is `learn()`'s `locals()`. Ignore child callbacks, a `learn()` within another, and forks.
        if variables.get("callback") is not callback or not can_follow(model) or os.getpid() != process:
            return
        if script_run.model:
            if script_run.model is not model and _is_learning(script_run.model):
                return
            script_run.learn_failed(RuntimeError("learn() raised an error, which the script has caught"))
        refuse_after_stop()
        root_callback[0] = callback
        script_run.learn_starts(model, variables.get("total_timesteps", math.inf), callback)

    def on_end(callback: Any) -> None:
        if callback is root_callback[0] and script_run.model and os.getpid() == process:
            script_run.learn_ended()

    @contextmanager
    def around_setup(model: Any) -> Iterator[None]:
        """Let the watchdog cover the first `reset()`, which SB3's `_setup_learn` makes before any callback runs."""
        refuse_after_stop()
        if not can_follow(model):
            link.notify(f"Reins cannot follow {type(model).__name__}, which is neither on-policy nor off-policy")
        with nullcontext() if script_run.model else link.progress.in_phase(Phase.COLLECTING):
            yield

    wrap_setup_learn(around_setup)
    _call_after(BaseCallback, "on_training_start", on_start)
    _call_after(BaseCallback, "on_training_end", on_end)
    checks = script_run.checks
    _call_after(BaseAlgorithm, "save", lambda model, *_: checks.guarded(checks.model_saved, model))
    _call_after(VecNormalize, "save", lambda normalizer, *_: checks.guarded(checks.statistics_saved, normalizer))
    evaluation.evaluate_policy = _recording_results(evaluation.evaluate_policy, script_run, link.boundary)


def _is_learning(model: Any) -> bool:
    frames = (frame for top in sys._current_frames().values() for frame, _ in traceback.walk_stack(top))
    return any(frame.f_code.co_name == "learn" and frame.f_locals.get("self") is model for frame in frames)


def _call_after(owner: type, name: str, hook: Callable[..., None]) -> None:
    """Patch a method so that `hook` is called after it, with the same arguments."""
    method = getattr(owner, name)

    @wraps(method)
    def patched(*args: Any, **kwargs: Any) -> None:
        method(*args, **kwargs)
        hook(*args, *kwargs.values())

    setattr(owner, name, patched)


def _recording_results(
    evaluate: Callable[..., Any], script_run: "ScriptRun", boundary: ErrorBoundary
) -> Callable[..., Any]:
    """Wrap SB3's `evaluate_policy` so that the run checks it, and records its results and its episodes."""
    from .record_evaluations import evaluate_and_record

    @wraps(evaluate)
    def followed(*args: Any, **kwargs: Any) -> Any:
        call = inspect.signature(evaluate).bind(*args, **kwargs)
        wants_episodes = call.arguments.get("return_episode_rewards")
        call.arguments["return_episode_rewards"] = True
        own_callback = call.arguments.get("callback")
        successes: list[bool | None] = []

        def on_step(variables: dict[str, Any], its_globals: dict[str, Any]) -> None:
            if own_callback is not None:
                own_callback(variables, its_globals)
            if variables["done"]:
                successes.append(boundary.retry(Part.METRICS, success_in, variables["info"]))
            script_run.evaluation_stepped(int(variables["current_lengths"][variables["i"]]))

        call.arguments["callback"] = on_step
        checks = script_run.checks
        checks.guarded(checks.evaluation_starts, call.arguments["model"], call.arguments["env"], script_run.model)
        rewards, lengths = evaluate_and_record(script_run.engine, evaluate, call)
        boundary.retry(Part.METRICS, script_run.record_evaluation, call.arguments["model"], rewards, lengths, successes)
        return (rewards, lengths) if wants_episodes else (np.mean(rewards), np.std(rewards))

    return followed
