"""Build the training environments, in the trainer's process or each in a process of its own."""

import io
import multiprocessing.connection
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnv

from ...config.run_config import RunConfig
from ...doctor import stack_dump_thread
from ...doctor.error_findings import FindingError, crash_finding, explain
from ...envs.factory import make_wrapped_env
from ...envs.inspect_wrappers import Env
from ...envs.off_screen import render_off_screen
from ...findings.finding import Finding
from ...util.socket_folder import shorten_multiprocessing_sockets
from .wrapper import ReinsWrapper

_SECONDS_TO_CLOSE = 5
_ERROR_SUFFIX = ".error"


def build_training_env(config: RunConfig, monitor_prefix: str, diagnostics_dir: Path) -> VecEnv:
    """Build the training VecEnv as SB3's `make_vec_env` does, with a `ReinsWrapper` on each environment."""
    factories = [partial(_make, config, rank, monitor_prefix) for rank in range(config.n_envs)]
    env = (
        ReportingSubprocVecEnv(factories, diagnostics_dir)
        if config.vec_env == "subproc"
        else DummyVecEnv(list(factories))
    )
    env.seed(config.seed)
    return env


def worker_title(rank: int) -> str:
    return f"Environment {rank}"


def _make(config: RunConfig, rank: int, monitor_prefix: str) -> ReinsWrapper:
    def monitored(env: Env) -> Env:
        env.action_space.seed(config.seed + rank)
        monitor: Monitor[Any, Any] = Monitor(
            env, f"{monitor_prefix}{rank}", **config.hyperparams["monitor_kwargs"] or {}
        )
        if writer := monitor.results_writer:
            writer.file_handler.close()
            writer.file_handler = _RetryingFile(Path(writer.file_handler.name))
            writer.logger = type(writer.logger)(writer.file_handler, writer.logger.fieldnames)
        return monitor

    return ReinsWrapper(make_wrapped_env(config, monitor=monitored), config)


class _RetryingFile(io.StringIO):
    """Buffer the rows of a `Monitor` file, and keep those that cannot be written for the next flush.

    On a full disk, an error inside `step` would cost the run its episode.
    """

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        self._size = path.stat().st_size

    def flush(self) -> None:
        data = self.getvalue().encode()
        with suppress(OSError):
            with self._path.open("r+b") as file:
                file.seek(self._size)
                file.write(data)
            self._size += len(data)
            self.seek(0)
            self.truncate()


class _ErrorReporter(gym.Wrapper[Any, Any, Any, Any]):
    """Build an environment in a worker process, and report its errors and stacks through `diagnostics_dir`."""

    def __init__(self, factory: Callable[[], ReinsWrapper], diagnostics_dir: Path, rank: int) -> None:
        stack_dump_thread.StackReporter(diagnostics_dir, worker_title(rank), native=True)
        np.random.seed()  # forked from one server, the workers would all draw the same numbers
        torch.default_generator.seed()
        render_off_screen()
        self._call = partial(report_errors, diagnostics_dir, rank)
        self._wrapper = self._call(factory)
        super().__init__(self._wrapper)

    def step(self, action: Any) -> Any:
        return self._call(self._wrapper.step, action)

    def reset(self, **options: Any) -> Any:
        return self._call(self._wrapper.reset, **options)

    def reins_call(self, *arguments: Any) -> Any:
        return self._call(self._wrapper.reins_call, *arguments)


def report_errors(diagnostics_dir: Path, rank: int, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Call `function`, and if it raises, write a finding to `diagnostics_dir` before raising again.

    When one of SB3's workers raises, the trainer sees only a closed pipe.
    """
    try:
        return function(*args, **kwargs)
    except BaseException as error:
        finding = explain(error, 0)
        detail = f"In the process of {worker_title(rank).lower()}:\n{finding.detail}"
        stack_dump_thread.write_pickle(
            diagnostics_dir / f"{os.getpid()}{_ERROR_SUFFIX}", replace(finding, detail=detail)
        )
        raise


class ReportingSubprocVecEnv(SubprocVecEnv):
    """Run a `SubprocVecEnv` that raises a `FindingError` with the cause when a worker dies."""

    def __init__(self, factories: list[partial[ReinsWrapper]], diagnostics_dir: Path) -> None:
        self._diagnostics_dir = diagnostics_dir
        self._failure: FindingError | None = None
        shorten_multiprocessing_sockets()
        if sys.platform == "linux":  # elsewhere, a fork after importing torch is unsafe or impossible
            # The workers then share one import of torch, in place of seconds and 200 MB each.
            multiprocessing.set_forkserver_preload(["__main__", SubprocVecEnv.__module__])
        with self._explaining_worker_death():
            super().__init__(
                [partial(_ErrorReporter, each, diagnostics_dir, rank) for rank, each in enumerate(factories)]
            )

    def step_async(self, actions: Any) -> None:
        with self._explaining_worker_death():
            super().step_async(actions)

    def step_wait(self) -> Any:
        with self._explaining_worker_death():
            return super().step_wait()

    def reset(self) -> Any:
        with self._explaining_worker_death():
            return super().reset()

    def env_method(self, *args: Any, **kwargs: Any) -> list[Any]:
        with self._explaining_worker_death():
            return super().env_method(*args, **kwargs)

    def close(self) -> None:
        if not self._failure:  # `SubprocVecEnv.close` would wait for a reply that has been read already
            super().close()

    @contextmanager
    def _explaining_worker_death(self) -> Iterator[None]:
        if self._failure:
            raise self._failure
        try:
            yield
        except (EOFError, ConnectionError):
            self._failure = FindingError(why_a_worker_died(self, self._diagnostics_dir))
            for process in self.processes:
                process.kill()
            raise self._failure from None


def why_a_worker_died(env: SubprocVecEnv, diagnostics_dir: Path) -> Finding:
    """Return the finding that a dead worker wrote, or else one made from its exit code and crash dump."""
    ended = multiprocessing.connection.wait([each.sentinel for each in env.processes], _SECONDS_TO_CLOSE)
    rank, process = next(
        ((rank, each) for rank, each in enumerate(env.processes) if each.sentinel in ended), (0, env.processes[0])
    )
    process.join(1)
    stem = diagnostics_dir / str(process.pid)
    reported: Finding | None = stack_dump_thread.read_pickle(stem.with_suffix(_ERROR_SUFFIX))
    return reported or crash_finding(worker_title(rank), process.exitcode, stem.with_suffix(stack_dump_thread.CRASH), 0)
