"""Save a checkpoint: SB3's own `model.zip` and statistics, and everything else that an exact resume needs."""

import copy
import hashlib
import pickle
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import stable_baselines3
import torch
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.save_util import recursive_getattr

from ...config.run_config import RunConfig
from ...envs.script_env import as_setting
from ...envs.state import NotCapturable
from ...runs import checkpoints as stored
from ...runs.checkpoints import CHOSEN_BY_EVALUATION, MANUAL, REPLACED
from ...runs.folder import RunFolder
from ...util import atomic
from ..rng import RandomState
from ..vec_env.call_env_wrappers import EnvAccess
from ..vec_env.vec_wrapper_state import unknown_layer, wrapper_state_arrays
from .callback_state import CallbackState


@dataclass(frozen=True)
class ResumeState:
    """A resume state records where the engine stands when a checkpoint is saved."""

    between_rollouts: bool
    env_problem: str | None
    """Why the environments do not match what the model last saw, if they do not."""
    unstored: dict[str, Any] | None
    """SB3's local variables, if an on-policy step has been taken but not yet stored."""
    random_state: RandomState
    counters: dict[str, Any]
    """The engine's own state, from `Engine._counters`."""
    callbacks: CallbackState | None = None
    source: str = ""
    """The id of the run's copy of the source files that are in use."""


def arithmetic_of(model: Any) -> dict[str, str]:
    """Return what decides how a model's numbers are rounded, by the name that the user is told."""
    device = torch.cuda.get_device_name(model.device) if model.device.type == "cuda" else model.device.type
    return {
        "device": device,
        "number of threads": str(torch.get_num_threads()),
        "version of torch": str(torch.__version__),
        "version of SB3": stable_baselines3.__version__,
    }


def write_snapshot(path: Path, model: Any, envs: EnvAccess, resume_state: ResumeState) -> list[str]:
    """Write the state that `model.zip` lacks, such as the random state and the environments' own.

    Return the ways in which a run resumed from here will differ from one that never stopped.
    """
    differences = []
    if not resume_state.between_rollouts:
        differences.append("the rollout or update that was under way is dropped")
    problem = resume_state.env_problem
    if not problem and (
        wrapper := unknown_layer(model.env) or (not envs.has_single_envs and type(model.env.unwrapped).__name__)
    ):
        problem = f"Reins does not know {wrapper}"
    env_states = [] if problem else envs.call_each("capture")
    problem = problem or next((str(each) for each in env_states if isinstance(each, NotCapturable)), None)
    if problem:
        differences.append(env_not_kept(problem))
    callbacks = resume_state.callbacks.capture() if resume_state.callbacks else None
    if isinstance(callbacks, str):
        differences.append(callbacks)
    normalizer = model.get_vec_normalize_env()
    unstored = resume_state.unstored
    snapshot = {
        "random_state": resume_state.random_state,
        "counters": resume_state.counters,
        "env_states": None if problem else env_states,
        "worker_random_states": envs.call_each("random_state") if envs.has_workers and not problem else None,
        "callbacks": callbacks,
        "arithmetic": arithmetic_of(model),
        "action_space": model.action_space,
        "memories": None if problem else wrapper_state_arrays(model.env),
        "returns": normalizer.returns if normalizer else None,
        "last_obs": unstored["new_obs"] if unstored else model._last_obs,
        "episode_starts": unstored["dones"] if unstored else model._last_episode_starts,
        "lstm_states": unstored.get("lstm_states") if unstored else getattr(model, "_last_lstm_states", None),
    }
    if snapshot["lstm_states"] is not None:
        snapshot["lstm_states"] = [[part.cpu() for part in network] for network in snapshot["lstm_states"]]
    with path.open("wb") as file:
        pickle.dump(snapshot, file)
    return differences


def env_not_kept(reason: str) -> str:
    """Return the sentence that tells the user why a resume starts new episodes."""
    return f"{stored.ENV_NOT_KEPT}: {reason}"


def write_replay_buffer(path: Path, buffer: ReplayBuffer) -> None:
    """Pickle only the filled rows of a replay buffer. SB3's `load_replay_buffer` still gets one of full size."""
    rows = buffer.buffer_size if buffer.full else buffer.pos + 1  # `optimize_memory_usage` writes one row ahead

    def trimmed(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: trimmed(part) for key, part in value.items()}
        is_table = isinstance(value, np.ndarray) and value.ndim > 1 and len(value) == buffer.buffer_size
        return _Trimmed(value, rows) if is_table else value

    trimmed_buffer = copy.copy(buffer)
    vars(trimmed_buffer).update(trimmed(vars(trimmed_buffer)))
    with path.open("wb") as file:
        pickle.dump(trimmed_buffer, file, protocol=5)


class _Trimmed:
    """Pickle an array's first rows, so that it unpickles at full size, padded with zeros, using NumPy alone."""

    def __init__(self, array: Any, rows: int) -> None:
        self._array = array
        self._rows = slice(rows)

    def __reduce__(self) -> tuple[Any, ...]:
        filled = iter([(self._rows, self._array[self._rows])])
        return np.zeros, (self._array.shape, self._array.dtype), None, None, filled


def save_checkpoint(
    model: Any,
    envs: EnvAccess,
    folder: RunFolder,
    config: RunConfig,
    resume_state: ResumeState,
    kind: str,
    step: int,
    score: float | None,
    success: float | None = None,
) -> Path | None:
    """Write a checkpoint atomically, and return its folder, or None if nothing was written.

    Except for the kinds in `REPLACED`, nothing is written if `checkpoints/` has these weights at this step already. A
    manual save then only protects that checkpoint from pruning.
    """
    weights = weights_digest(model)
    duplicate = None if kind in REPLACED else stored.find_duplicate(folder, step, weights)
    # A checkpoint saved in mid-rollout is no substitute for one from which a resume is exact.
    if duplicate and (duplicate.is_between_rollouts or not resume_state.between_rollouts):
        if kind == MANUAL:
            (duplicate.path / stored.KEPT_FILE).touch()
        return None
    target = stored.checkpoint_path(folder, kind, step)
    with_buffer = kind not in CHOSEN_BY_EVALUATION and getattr(model, "replay_buffer", None) is not None
    with atomic.staged(target) as staging:
        with (staging / stored.MODEL_FILE).open("wb") as file, _without_numpy_scalars(model):
            model.save(file)
        if statistics := model.get_vec_normalize_env():
            statistics.save(str(staging / stored.STATISTICS_FILE))
        if with_buffer:
            write_replay_buffer(staging / stored.REPLAY_FILE, model.replay_buffer)
        differences = write_snapshot(staging / stored.RESUME_FILE, model, envs, resume_state)
        description = stored.checkpoint_json(
            kind,
            step,
            score,
            differences,
            weights,
            config,
            folder,
            resume_state.source,
            between_rollouts=resume_state.between_rollouts,
            success=success,
        )
        (staging / stored.DESCRIPTION_FILE).write_bytes(description)
    return target


@contextmanager
def _without_numpy_scalars(model: Any) -> Iterator[None]:
    """Give the optimisers Python's numbers in place of NumPy's for the block. SB3's `load` refuses NumPy's."""
    parts = (recursive_getattr(model, name) for name in model._get_torch_save_params()[0])
    groups = [group for part in parts for group in getattr(part, "param_groups", ())]
    originals = [dict(group) for group in groups]
    for group in groups:
        for key in group.keys() - {"params"}:
            with suppress(ValueError):
                group[key] = as_setting(group[key])
    try:
        yield
    finally:
        for group, original in zip(groups, originals, strict=True):
            group.update(original)


def weights_digest(model: Any) -> str:
    digest = hashlib.sha256()
    for weights in model.policy.parameters():
        digest.update(weights.detach().float().cpu().numpy().tobytes())
    return digest.hexdigest()[:16]


def what_is_not_finite(model: Any) -> str | None:
    """Name the weights or normalisation statistics that hold NaN or infinity, or return None if all are finite."""
    for name, weights in model.policy.named_parameters():
        if not torch.isfinite(weights).all():
            return f"the weights ({name})"
    normalizer = model.get_vec_normalize_env()
    observed = vars(normalizer).get("obs_rms", {}) if normalizer else {}
    statistics = [
        *(observed.values() if isinstance(observed, dict) else [observed]),
        *([normalizer.ret_rms] if normalizer else []),
    ]
    return None if all(np.isfinite(each.var).all() for each in statistics) else "the normalisation statistics"
