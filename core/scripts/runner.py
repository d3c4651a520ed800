"""Runs a script as `python script.py` would, with Reins listening to each `learn()`."""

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
from ..envs.legacy_gym.patches import offer_old_gym
from ..protocol.job import Job
from ..protocol.link import Link
from ..runs.status import Phase, State
from ..util.import_hooks import when_imported

if TYPE_CHECKING:
    from .script_run import ScriptRun

_followers: list["ScriptRun"] = []


def is_following() -> bool:
    return bool(_followers)


def run_script(job: Job, link: Link, diagnostics_dir: Path) -> int:
    """Returns its exit status."""
    script = str(job.config.script)
    sys.argv = [script, *job.config.script_args]
    sys.path.insert(0, str(Path(script).resolve().parent))
    os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
    offer_old_gym()
    when_imported("stable_baselines3", partial(_listen, job, link, diagnostics_dir))
    link.progress.phase = Phase.SCRIPT
    error: BaseException | None = None
    code = 0
    try:
        runpy.run_path(script, run_name="__main__")
    except SystemExit as leaving:
        if leaving.code not in (None, 0):
            error = leaving
            code = leaving.code if isinstance(leaving.code, int) else 1
            print(*([] if isinstance(leaving.code, int) else [leaving.code, "\n"]), sep="", end="", file=sys.stderr)
    except BaseException as raised:
        error = raised
        code = 130 if isinstance(raised, KeyboardInterrupt) else 1
        if isinstance(raised, KeyboardInterrupt) and _followers and _followers[0].is_stopped:
            code = 0
        else:
            _print_traceback(raised, script)
    if _followers:
        _followers[0].finish(error)
    else:
        is_interrupted = isinstance(error, KeyboardInterrupt)
        if error and not is_interrupted:
            link.report(error)
        link.progress.outcome = State.STOPPED if is_interrupted else State.FAILED if error else State.FINISHED
    if not (error or (_followers and _followers[0].engine)):
        link.notify("The script has ended without calling SB3's learn()")
    return code


def _print_traceback(error: BaseException, script: str) -> None:
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename != script:
        frames = frames.tb_next
    error.__traceback__ = frames
    sys.excepthook(type(error), error, frames)


def _listen(job: Job, link: Link, diagnostics_dir: Path) -> None:
    from stable_baselines3.common import evaluation
    from stable_baselines3.common.callbacks import BaseCallback

    from .script_run import ScriptRun, can_follow

    script_run = ScriptRun(job, link, diagnostics_dir)
    process = os.getpid()
    _followers.append(script_run)
    root: list[Any] = [None]

    def refuse_after_stop() -> None:
        if script_run.is_stopped:
            raise KeyboardInterrupt

    def on_start(callback: Any, variables: dict[str, Any], _globals: dict[str, Any]) -> None:
        model = variables.get("self")
        # Only the callback that `learn()` itself calls, and not in a `learn()` within another, or in a fork.
        if variables.get("callback") is not callback or not can_follow(model) or os.getpid() != process:
            return
        if script_run.model:
            if script_run.model is not model and _is_learning(script_run.model):
                return
            script_run.learn_failed(RuntimeError("learn() raised an error, which the script has caught"))
        refuse_after_stop()
        root[0] = callback
        script_run.learn_starts(model, int(variables["total_timesteps"]))

    def on_end(callback: Any) -> None:
        if callback is root[0] and script_run.model:
            script_run.learn_ended()

    @contextmanager
    def around_setup(model: Any) -> Iterator[None]:
        """Watch the first `reset()`, which comes before any callback is told."""
        refuse_after_stop()
        if not can_follow(model):
            link.notify(f"Reins cannot follow {type(model).__name__}, which is neither on-policy nor off-policy")
        with nullcontext() if script_run.model else link.progress.in_phase(Phase.COLLECTING):
            yield

    wrap_setup_learn(around_setup)
    _after(BaseCallback, "on_training_start", on_start)
    _after(BaseCallback, "on_training_end", on_end)
    evaluation.evaluate_policy = _noting(evaluation.evaluate_policy, script_run)


def _is_learning(model: Any) -> bool:
    frames = (frame for top in sys._current_frames().values() for frame, _ in traceback.walk_stack(top))
    return any(frame.f_code.co_name == "learn" and frame.f_locals.get("self") is model for frame in frames)


def _after(owner: type, name: str, act: Callable[..., None]) -> None:
    method = getattr(owner, name)

    @wraps(method)
    def both(*args: Any, **kwargs: Any) -> None:
        method(*args, **kwargs)
        act(*args, *kwargs.values())

    setattr(owner, name, both)


def _noting(evaluate: Callable[..., Any], script_run: "ScriptRun") -> Callable[..., Any]:
    @wraps(evaluate)
    def noted(*args: Any, **kwargs: Any) -> Any:
        call = inspect.signature(evaluate).bind(*args, **kwargs)
        wants_episodes = call.arguments.get("return_episode_rewards")
        call.arguments["return_episode_rewards"] = True
        rewards, lengths = evaluate(*call.args, **call.kwargs)
        script_run.note_evaluation(call.arguments["model"], rewards, lengths)
        return (rewards, lengths) if wants_episodes else (np.mean(rewards), np.std(rewards))

    return noted
