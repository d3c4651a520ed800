"""Run a script as `python script.py` would, with Reins attached to each call of `learn()`."""

import inspect
import os
import runpy
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..envs.importing import wrap_setup_learn
from ..envs.legacy_gym.patches import enable_legacy_gym
from ..protocol.job import Job
from ..protocol.link import Link
from ..runs.status import Phase, State
from ..util.import_hooks import when_imported

if TYPE_CHECKING:
    from .combine_learn_calls import ScriptRun

_script_runs: list["ScriptRun"] = []


def is_following() -> bool:
    """Return whether `run_script` has already attached Reins to SB3 in this process."""
    return bool(_script_runs)


def run_script(job: Job, link: Link, diagnostics_dir: Path) -> int:
    """Run the job's script as `__main__`, and return its exit status."""
    script = str(job.config.script)
    sys.argv = [script, *job.config.script_args]
    sys.path.insert(0, str(Path(script).resolve().parent))
    os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
    enable_legacy_gym()
    when_imported("stable_baselines3", partial(_patch_sb3, job, link, diagnostics_dir))
    link.progress.phase = Phase.SCRIPT
    error: BaseException | None = None
    code = 0
    try:
        runpy.run_path(script, run_name="__main__")
    except SystemExit as exiting:
        if exiting.code not in (None, 0):
            error = exiting
            code = exiting.code if isinstance(exiting.code, int) else 1
            print(*([] if isinstance(exiting.code, int) else [exiting.code, "\n"]), sep="", end="", file=sys.stderr)
    except BaseException as raised:
        error = raised
        code = 130 if isinstance(raised, KeyboardInterrupt) else 1
        if isinstance(raised, KeyboardInterrupt) and _script_runs and _script_runs[0].is_stopped:
            code = 0
        else:
            _print_traceback(raised, script)
    if _script_runs:
        _script_runs[0].finish(error)
    else:
        is_interrupted = isinstance(error, KeyboardInterrupt)
        if error and not is_interrupted:
            link.report(error)
        link.progress.outcome = State.STOPPED if is_interrupted else State.FAILED if error else State.FINISHED
    if not (error or (_script_runs and _script_runs[0].engine)):
        link.notify("The script has ended without calling SB3's learn()")
    return code


def _print_traceback(error: BaseException, script: str) -> None:
    """Print a traceback that starts at the script, without the frames of Reins and `runpy` above it."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename != script:
        frames = frames.tb_next
    error.__traceback__ = frames
    sys.excepthook(type(error), error, frames)


def _patch_sb3(job: Job, link: Link, diagnostics_dir: Path) -> None:
    """Patch SB3 so that each `learn()` and `evaluate_policy` reports to a new `ScriptRun`.

    It wraps `BaseAlgorithm._setup_learn`, and `on_training_start` and `on_training_end` of `BaseCallback`.
    """
    from stable_baselines3.common import evaluation
    from stable_baselines3.common.callbacks import BaseCallback

    from .combine_learn_calls import ScriptRun, can_follow

    script_run = ScriptRun(job, link, diagnostics_dir)
    process = os.getpid()
    _script_runs.append(script_run)
    root_callback: list[Any] = [None]

    def refuse_after_stop() -> None:
        if script_run.is_stopped:
            raise KeyboardInterrupt

    def on_start(callback: Any, variables: dict[str, Any], _globals: dict[str, Any]) -> None:
        model = variables.get("self")
        # `variables` is `learn()`'s `locals()`. Ignore child callbacks, a `learn()` within another, and forks.
        if variables.get("callback") is not callback or not can_follow(model) or os.getpid() != process:
            return
        if script_run.model:
            if script_run.model is not model and _is_learning(script_run.model):
                return
            script_run.learn_failed(RuntimeError("learn() raised an error, which the script has caught"))
        refuse_after_stop()
        root_callback[0] = callback
        script_run.learn_starts(model, int(variables["total_timesteps"]))

    def on_end(callback: Any) -> None:
        if callback is root_callback[0] and script_run.model:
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
    evaluation.evaluate_policy = _recording_results(evaluation.evaluate_policy, script_run)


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


def _recording_results(evaluate: Callable[..., Any], script_run: "ScriptRun") -> Callable[..., Any]:
    """Wrap SB3's `evaluate_policy` so that the run records its results."""

    @wraps(evaluate)
    def evaluate_and_record(*args: Any, **kwargs: Any) -> Any:
        call = inspect.signature(evaluate).bind(*args, **kwargs)
        wants_episodes = call.arguments.get("return_episode_rewards")
        call.arguments["return_episode_rewards"] = True
        rewards, lengths = evaluate(*call.args, **call.kwargs)
        script_run.record_evaluation(call.arguments["model"], rewards, lengths)
        return (rewards, lengths) if wants_episodes else (np.mean(rewards), np.std(rewards))

    return evaluate_and_record
