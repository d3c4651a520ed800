"""The training environments, in the trainer's process or each in its own."""

import io
import multiprocessing.connection
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium as gym
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnv

from ..config.spec import RunConfig
from ..envs.loading import Env, make_env
from ..envs.tap import Tap

_SECONDS_TO_CLOSE = 5


class WorkerError(Exception):
    pass


def make_training_vec_env(config: RunConfig, monitor_prefix: str | None) -> VecEnv:
    """As SB3's `make_vec_env`, with a `Tap` on each environment."""
    factories = [partial(_make, config, rank, monitor_prefix) for rank in range(config.n_envs)]
    env = _Workers(factories) if config.vec_env == "subproc" else DummyVecEnv(list(factories))
    env.seed(config.seed)
    return env


def _make(config: RunConfig, rank: int, monitor_prefix: str | None) -> Env:
    env = make_env(config.env, config.env_kwargs)
    env.action_space.seed(config.seed + rank)
    monitor: Monitor[Any, Any] = Monitor(env, f"{monitor_prefix}{rank}" if monitor_prefix else None)
    if writer := monitor.results_writer:
        writer.file_handler.close()
        writer.file_handler = _PatientFile(Path(writer.file_handler.name))
        writer.logger = type(writer.logger)(writer.file_handler, writer.logger.fieldnames)
    return Tap(monitor)


class _PatientFile(io.StringIO):
    """Keeps rows that a full disk refuses for later. An error inside `step` would cost the run its episode."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path, self._size = path, path.stat().st_size

    def flush(self) -> None:
        data = self.getvalue().encode()
        with suppress(OSError):
            with self._path.open("r+b") as file:
                file.seek(self._size)
                file.write(data)
            self._size += len(data)
            self.seek(0)
            self.truncate()


class _Confessing(gym.Wrapper[Any, Any, Any, Any]):
    """Leaves a note before it dies. SB3's workers only close their pipe."""

    def __init__(self, factory: Callable[[], Env], note: Path) -> None:
        self._note = note
        super().__init__(self._call(factory))

    def step(self, action: Any) -> Any:
        return self._call(self.env.step, action)

    def reset(self, **options: Any) -> Any:
        return self._call(self.env.reset, **options)

    def reins_drive(self, action: Any) -> Any:
        return self._call(self.env.get_wrapper_attr("reins_drive"), action)

    def _call(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except BaseException:
            self._note.write_text(traceback.format_exc(), encoding="utf-8")
            raise


class _Workers(SubprocVecEnv):
    def __init__(self, factories: list[partial[Env]]) -> None:
        self._notes = TemporaryDirectory(prefix="reins-")
        self._broken = False
        notes = (Path(self._notes.name, str(rank)) for rank in range(len(factories)))
        with self._explained():
            super().__init__([partial(_Confessing, *pair) for pair in zip(factories, notes, strict=True)])

    def step_async(self, actions: Any) -> None:
        with self._explained():
            super().step_async(actions)

    def step_wait(self) -> Any:
        with self._explained():
            return super().step_wait()

    def reset(self) -> Any:
        with self._explained():
            return super().reset()

    def env_method(self, *args: Any, **kwargs: Any) -> list[Any]:
        with self._explained():
            return super().env_method(*args, **kwargs)

    def close(self) -> None:
        if not self._broken:  # SB3 would wait for a reply that has been read already
            super().close()
        self._notes.cleanup()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        if self._broken:
            raise WorkerError("the environments' processes have ended")
        try:
            yield
        except (EOFError, ConnectionError):
            self._broken = True
            multiprocessing.connection.wait([each.sentinel for each in self.processes], _SECONDS_TO_CLOSE)
            codes = [each.exitcode for each in self.processes if each.exitcode is not None]
            for process in self.processes:
                process.kill()
            note = next((each.read_text(encoding="utf-8") for each in Path(self._notes.name).iterdir()), None)
            if note is None:
                raise WorkerError(f"an environment's process ended without a word (exit codes {codes})") from None
            raise WorkerError(f"{note.strip().splitlines()[-1]}\n\nIn the environment's process:\n{note}") from None
