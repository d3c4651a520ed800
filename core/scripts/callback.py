"""Provide `ReinsCallback` for scripts, notebooks and controllers that call `learn()` themselves."""

import os
import sys
import traceback
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from types import FrameType
from typing import Any
from weakref import WeakKeyDictionary

from stable_baselines3.common.callbacks import BaseCallback

from ..config.run_config import flatten, parse_config
from ..doctor.error_findings import exception_summary
from ..errors import BadInput, BadSetting
from ..launch.prepare_job import NOTEBOOK, script_settings, split_for_a_script
from ..launch.resolve_paths import resolve_paths
from ..protocol.job import Job
from ..runs.create_and_find import create_run
from ..runs.read_whole_run import read_config
from ..runs.status import load_status
from ..util.error_log import LOG
from .callback_run import CallbackRun
from .combine_learn_calls import can_follow
from .runner import is_following


@dataclass
class _Run:
    job: Job
    stopped_in: FrameType | None = None
    """The top-level stack frame of the script or cell that the user stopped. A further `learn()` in it is refused."""


_runs: WeakKeyDictionary[Any, _Run] = WeakKeyDictionary()
"""The runs by model, so that `learn()` in a loop is one run even if each call gets a new callback."""


class ReinsCallback(BaseCallback):
    """Show this `learn()` in Reins' window, and let the user steer it from there or with `reins ctl`.

    :param out: The run's folder, new or empty. By default, a new one among Reins' other runs.
    :param settings: As for `reins run --set`, by dotted key or in sections: `{"checkpoint.every": 5000}`.
    :param sections: The same as keywords: `simulator={"keepalive": "ping"}`.
    """

    def __init__(
        self, out: str | os.PathLike[str] | None = None, settings: Mapping[str, Any] | None = None, **sections: Any
    ) -> None:
        super().__init__()
        self._out = None if out is None else Path(out).expanduser().resolve()
        own, self._overrides = split_for_a_script(flatten({**(settings or {}), **sections}))
        script = getattr(sys.modules["__main__"], "__file__", None)
        defaults = (
            script_settings(str(Path(script).absolute()), sys.argv[1:]) if script else script_settings(NOTEBOOK, ())
        )
        # Speed-ups are off by default: one replaces a torch function for the whole process, which here is the user's.
        self._config = resolve_paths(parse_config(defaults | {"python": sys.executable, "speedups": False} | own))
        self._run: _Run | None = None
        self._callback_run: CallbackRun | None = None

    @property
    def folder(self) -> Path | None:
        """Return the run's folder, or None before `learn()` has begun."""
        return self._run.job.folder.path if self._run else None

    def _on_training_start(self) -> None:
        self._callback_run = None
        if is_following():  # `reins run` or `reins resume` has started this script
            return
        if not can_follow(self.model):
            raise BadInput(
                f"Reins follows on-policy and off-policy algorithms, and {type(self.model).__name__} is neither"
            )
        run = self._run = _runs[self.model] = self._find_run()
        if run.stopped_in is _top_level_frame() is not None:
            raise KeyboardInterrupt
        run.stopped_in = None
        frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
        learn_frame = next(frame for frame in frames if frame.f_code.co_name == "learn")
        folder = run.job.folder
        try:
            job = replace(run.job, config=read_config(folder), continues_at=load_status(folder.status).steps)
            self._callback_run = CallbackRun(job, self.model, self.locals["total_timesteps"], learn_frame)
        except BadSetting:
            raise
        except Exception as error:  # without a supervisor, there is nowhere for a finding to go
            LOG.exception("ReinsCallback cannot follow a learn()")
            print(f"Reins: this learn() goes on without Reins: {exception_summary(error)}", file=sys.stderr)

    def _on_step(self) -> bool:
        return True

    def _on_training_end(self) -> None:
        if self._callback_run and self._run:
            self._callback_run.end()
            self._run.stopped_in = _top_level_frame() if self._callback_run.was_stopped else None
            self._callback_run = None

    def _find_run(self) -> _Run:
        run = self._run or _runs.get(self.model)
        if run and self._out in (None, run.job.folder.path):
            return run
        folder = create_run(self._config, Path(self._config.script or "").stem, self._out)
        print(f"Reins: the run is in {folder.path}", file=sys.stderr)
        return _Run(Job(self._config, folder, overrides=self._overrides, is_guest=True))


def _top_level_frame() -> FrameType | None:
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    return next((frame for frame in frames if frame.f_code.co_name == "<module>"), None)
