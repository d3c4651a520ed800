"""Reaches the `ReinsWrapper` of each environment, whether Reins built that environment or a script did."""

import sys
import traceback
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnv

from ...config.run_config import RunConfig
from ...doctor.stack_reporter import StackReporter
from ...errors import BadSetting
from .builder import ReportingSubprocVecEnv, report_errors, worker_title
from .wrapper import ReinsWrapper

_CALL = "reins_call"
_worker_stack_reporter: dict[Path, StackReporter] = {}


class EnvAccess:
    """A script's environments stay unwrapped, as its own code expects them: their taps stand beside them.

    Only a simulator's tap must see each step, and is put in its way until `close`.
    """

    def __init__(self, env: VecEnv, config: RunConfig, diagnostics_dir: Path) -> None:
        self._base = env.unwrapped
        self._undo = ExitStack()
        self.local: list[ReinsWrapper] = []
        self.exist = isinstance(self._base, DummyVecEnv | SubprocVecEnv)
        """Not for other kinds of VecEnv, which have no single environments."""
        is_simulator = bool(config.simulator.single_instance or config.simulator.keepalive)
        if isinstance(self._base, DummyVecEnv):
            self.local = [self._wrapper(index, config, in_the_way=is_simulator) for index in range(env.num_envs)]
        elif isinstance(self._base, ReportingSubprocVecEnv):
            return
        elif is_simulator:
            raise BadSetting("simulator", "needs the script's environment in a DummyVecEnv")
        elif self.exist:
            for rank in range(env.num_envs):
                self._base.set_attr(_CALL, _WrapperInstaller(config, diagnostics_dir, rank), [rank])

    def call(self, method: str, *arguments: Any, index: int = 0) -> Any:
        if self.local:
            return self.local[index].reins_call(method, *arguments)
        return self._base.env_method(_CALL, method, *arguments, indices=[index])[0]

    def call_each(self, method: str) -> list[Any]:
        return [self.call(method, index=index) for index in range(self._base.num_envs)]

    def close(self) -> None:
        self._undo.close()

    def _wrapper(self, index: int, config: RunConfig, *, in_the_way: bool) -> ReinsWrapper:
        envs = self._base.envs  # type: ignore[attr-defined]
        if isinstance(env := envs[index], ReinsWrapper):
            return env
        wrapper = ReinsWrapper(env, config, checking=False)
        if in_the_way:
            envs[index] = wrapper
            self._undo.callback(envs.__setitem__, index, env)
            self._undo.callback(wrapper.let_go)
        return wrapper


class _WrapperInstaller:
    """Unpickled in one of SB3's workers, it becomes the `reins_call` of a tap on that worker's environment."""

    def __init__(self, *arguments: Any) -> None:
        self._arguments = arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return _wrap_worker_env, self._arguments


def _wrap_worker_env(config: RunConfig, diagnostics_dir: Path, rank: int) -> Any:
    worker = next(frame for frame, _ in traceback.walk_stack(sys._getframe()) if frame.f_code.co_name == "_worker")
    if diagnostics_dir not in _worker_stack_reporter:
        while _worker_stack_reporter:
            _worker_stack_reporter.popitem()[1].close()
        _worker_stack_reporter[diagnostics_dir] = StackReporter(diagnostics_dir, worker_title(rank), native=True)
    env = worker.f_locals["env"]
    for name in ("step", "reset"):
        method = vars(env).get(name) or getattr(env, name)
        own = method.args[-1] if getattr(method, "func", None) is report_errors else method
        setattr(env, name, partial(report_errors, diagnostics_dir, rank, own))
    return ReinsWrapper(env, config, checking=False).reins_call
