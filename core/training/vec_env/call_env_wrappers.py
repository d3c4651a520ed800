"""Reach the `ReinsWrapper` of each environment, whether Reins built that environment or a script did."""

import sys
import traceback
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnv

from ...config.run_config import RunConfig
from ...doctor.stack_dump_thread import StackReporter
from ...envs.user_code import objects_of, restore_file_names
from ...errors import BadSetting
from .builder import ReportingSubprocVecEnv, report_errors, worker_title
from .wrapper import ReinsWrapper, WorkerError

_CALL = "reins_call"
_STEPPING_METHODS = ("drive", "step", "reset")
_worker_stack_reporter: dict[Path, StackReporter] = {}


class EnvAccess:
    """Call methods of each environment's `ReinsWrapper`, in this process or in a `SubprocVecEnv` worker.

    A script's own code expects its environments as it built them, so their wrappers are kept outside the VecEnv. Only a
    simulator's wrapper must see each step, and is installed in the VecEnv until `close`.
    """

    def __init__(self, env: VecEnv, config: RunConfig, diagnostics_dir: Path) -> None:
        self._base = env.unwrapped
        self._undo = ExitStack()
        self.local: list[ReinsWrapper] = []
        self.has_single_envs = isinstance(self._base, DummyVecEnv | SubprocVecEnv)
        """Whether there are single environments to reach. Other kinds of VecEnv have none."""
        is_simulator = bool(config.simulator.single_instance or config.simulator.keepalive)
        if isinstance(self._base, DummyVecEnv):
            self.local = [self._wrapper(index, config, install=is_simulator) for index in range(env.num_envs)]
        elif isinstance(self._base, ReportingSubprocVecEnv):
            return
        elif is_simulator:
            raise BadSetting("simulator", "needs the script's environment in a DummyVecEnv")
        elif self.has_single_envs:
            script = getattr(sys.modules["__main__"], "__file__", None)
            for rank in range(env.num_envs):
                self._base.set_attr(_CALL, _WrapperInstaller(config, diagnostics_dir, rank, script), [rank])

    def call(self, method: str, *arguments: Any, index: int = 0) -> Any:
        """Call a method of the `ReinsWrapper` of environment `index`, and return its result."""
        if self.local:
            return self.local[index].reins_call(method, *arguments)
        call = (method,) if method in _STEPPING_METHODS else ("call_in_worker", method)
        result = self._base.env_method(_CALL, *call, *arguments, indices=[index])[0]
        if isinstance(result, WorkerError):
            raise result
        return result

    def call_each(self, method: str) -> list[Any]:
        return [self.call(method, index=index) for index in range(self._base.num_envs)]

    @property
    def has_workers(self) -> bool:
        return isinstance(self._base, SubprocVecEnv)

    def track_variables(self) -> None:
        """Have each environment track the variables that it shares. Call it before any state is restored."""
        if not self.has_single_envs:
            return
        holders = [[value for each in objects_of(env.env) for value in vars(each).values()] for env in self.local]
        holders.append(list(vars(sys.modules["__main__"]).values()))
        counts = Counter(each for values in holders for each in set(map(id, values)))
        held_elsewhere = {each for each, count in counts.items() if count > 1}  # empty for workers
        for index in range(self._base.num_envs):
            self.call("track_variables", held_elsewhere, index=index)

    @contextmanager
    def variables_kept(self) -> Iterator[None]:
        """Undo what an evaluation's environment does to the variables that it shares with the training ones."""
        with ExitStack() as kept:
            for env in self.local:
                kept.enter_context(env.variables_kept())
            yield

    def close(self) -> None:
        self._undo.close()

    def _wrapper(self, index: int, config: RunConfig, *, install: bool) -> ReinsWrapper:
        envs = self._base.envs  # type: ignore[attr-defined]
        if isinstance(env := envs[index], ReinsWrapper):
            return env
        wrapper = ReinsWrapper(env, config, checking=False)
        if install:
            envs[index] = wrapper
            self._undo.callback(envs.__setitem__, index, env)
            self._undo.callback(wrapper.stop_keepalive_thread)
        return wrapper


class _WrapperInstaller:
    """Install a `ReinsWrapper` in a worker of a script's `SubprocVecEnv`, by being unpickled there.

    It is sent with `set_attr`, and unpickles as the `reins_call` of a wrapper on that worker's environment.
    """

    def __init__(self, *arguments: Any) -> None:
        self._arguments = arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return _wrap_worker_env, self._arguments


def _wrap_worker_env(config: RunConfig, diagnostics_dir: Path, rank: int, script: str | None) -> Any:
    """Make this worker report its stacks and errors, and return the `reins_call` of a wrapper on its environment.

    The environment is the local variable `env` of SB3's `subproc_vec_env._worker`, which is found on the call stack.
    """
    worker = next(frame for frame, _ in traceback.walk_stack(sys._getframe()) if frame.f_code.co_name == "_worker")
    if not _worker_stack_reporter:
        restore_file_names(script)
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
