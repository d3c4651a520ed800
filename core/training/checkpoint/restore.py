"""Restore a checkpoint into a freshly built model.

SB3's `load` would reseed the generators and reset the environments. Building first also lets a run that branches from
the checkpoint change almost any setting.
"""

import pickle
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from stable_baselines3.common.save_util import load_from_zip_file, recursive_setattr
from stable_baselines3.common.utils import set_random_seed

from ...config.changeable_settings import LIVE_KEYS, describe_changes
from ...config.hyperparams import SCHEDULES
from ...config.run_config import HYPERPARAM, RunConfig
from ...doctor.verify_restore import is_known_to_restore
from ...envs.registry import is_light
from ...errors import BadInput
from ...findings import catalogue
from ...findings.finding import Code
from ...protocol.job import Job
from ...protocol.link import Link
from ...runs.checkpoints import MODEL_FILE, REPLAY_FILE, RESUME_FILE, STATISTICS_FILE, CheckpointInfo
from ..live_settings import set_schedule
from ..rng import capture_random_state, restore_random_state
from ..takeover.transitions import cut_sequences
from ..vec_env.call_env_wrappers import EnvAccess
from ..vec_env.vec_wrapper_state import restore_wrapper_state
from .callback_state import CallbackState
from .save import arithmetic_of, env_not_kept

COUNTERS = (
    "num_timesteps",
    "_n_updates",
    "_episode_num",
    "_n_calls",
    "_current_progress_remaining",
    "exploration_rate",
    "ep_info_buffer",
    "ep_success_buffer",
)
_ENV_KEYS = {"env", "env_kwargs", "n_envs", "env_wrapper", "vec_env_wrapper", "repair.time_limit"}
_BUFFER_KEYS = _ENV_KEYS | {"buffer_size", "n_steps", "optimize_memory_usage", "replay_buffer_kwargs"}
_REFILL_BATCHES = 10


@dataclass(frozen=True)
class Restored:
    """A restore gives back the engine's saved counters, and the reasons why the resume is not exact."""

    counters: dict[str, Any]
    differences: list[str]
    """How the run will differ from one that never stopped, apart from changed settings."""
    unverified: str
    """What may still differ, since Reins has not been able to check it. It is empty if nothing may."""
    finish: Callable[[], None]
    """Restores the callbacks. Call it once `learn()` has started them."""


def config_to_build(saved: RunConfig, wanted: RunConfig) -> RunConfig:
    """Return `wanted`, with the live settings (those that can change during a run) at their saved values.

    The caller then changes them, just as it would during a run.
    """
    return wanted.changed({key: value for key, value in saved.to_settings().items() if key in LIVE_KEYS})


@contextmanager
def reporting_damage(checkpoint: CheckpointInfo) -> Iterator[None]:
    """Turn an error in reading the checkpoint's files into a `BadInput` that says that it is damaged."""
    try:
        yield
    except (OSError, ValueError, EOFError, pickle.UnpicklingError, zipfile.BadZipFile) as error:
        raise BadInput(f"the checkpoint {checkpoint.path} is damaged: {error}") from None


def read_snapshot(checkpoint: CheckpointInfo) -> dict[str, Any]:
    with reporting_damage(checkpoint):
        return dict(pickle.loads((checkpoint.path / RESUME_FILE).read_bytes()))


def load_weights(model: Any, checkpoint: CheckpointInfo) -> dict[str, Any]:
    """Load the weights, optimisers and `VecNormalize` statistics, and return the saved model's other attributes."""
    with reporting_damage(checkpoint):
        saved, parameters, variables = load_from_zip_file(checkpoint.path / MODEL_FILE, device=model.device)
    assert saved is not None
    for name in ("observation_space", "action_space"):
        if saved[name] != getattr(model, name):
            raise BadInput(f"the checkpoint's {name} is {saved[name]}, but the environment's is {getattr(model, name)}")
    set_weights(model, parameters, variables)
    if normalizer := model.get_vec_normalize_env():
        statistics = vars(pickle.loads((checkpoint.path / STATISTICS_FILE).read_bytes()))
        vars(normalizer).update(
            {key: statistics[key] for key in ("obs_rms", "ret_rms", "old_obs") if key in statistics}
        )
    return saved


def set_weights(model: Any, parameters: Any, variables: Any) -> None:
    """Set the model's parameters and torch variables, as SB3's `load_from_zip_file` returns them."""
    model.set_parameters(parameters)
    for name, value in (variables or {}).items():
        if value is not None:
            recursive_setattr(model, f"{name}.data", value.data)


def restore(
    model: Any, envs: EnvAccess, config: RunConfig, job: Job, callbacks: CallbackState | None = None
) -> Restored:
    """Restore the model, its environments, its replay buffer and the random state, as far as that is possible.

    `model` must have been built from `config`, which came from `config_to_build`.
    """
    checkpoint = job.checkpoint
    assert checkpoint is not None
    changed = {key.removeprefix(HYPERPARAM) for key in config.differences(checkpoint.config)}
    snapshot = read_snapshot(checkpoint)
    saved = load_weights(model, checkpoint)
    vars(model).update({key: saved[key] for key in COUNTERS if key in saved})
    for key in set(SCHEDULES).intersection(saved) - changed:
        set_schedule(model, key, saved[key])
    differences = list(checkpoint.differences)
    counters = dict(snapshot["counters"])

    continues = snapshot["env_states"] is not None
    if continues and (problem := _restore_envs(model, envs, snapshot, saved, changed, job)):
        differences.append(env_not_kept(problem))
        continues = False
    if not continues:
        # Seeds that neither the start of the run, nor an evaluation, nor a test uses.
        model.env.seed(2**31 + zlib.crc32(f"{config.seed} {model.num_timesteps}".encode()) // 4)
        counters["episode_touched"] = 0
        model._last_obs = None

    if not config.algorithm.on_policy and model.num_timesteps:
        if (checkpoint.path / REPLAY_FILE).exists() and not changed & _BUFFER_KEYS:
            _restore_buffer(model, checkpoint, continues=continues)
        else:
            wanted = max(model.learning_starts, _REFILL_BATCHES * model.batch_size)
            refill = min(wanted, model.buffer_size, max(model.num_timesteps, model.learning_starts))
            counters["refill_until"] = model.num_timesteps + refill
            differences.append(
                f"there is no replay buffer to go on with, so {refill:,} steps refill one before any update"
            )
    if continues and envs.has_workers and "worker_random_states" not in snapshot and not is_light(config.env):
        differences.append("the checkpoint does not have the random generators of the environments' processes")
    if others := _other_arithmetic(model, snapshot, changed):
        differences.append(f"another {' and '.join(others)} may round differently")
    if callbacks or config.script:
        _restore_changes_by_callbacks(model, config, saved, changed)
    saved_callbacks = snapshot.get("callbacks")
    if isinstance(saved_callbacks, str) or "callback" in changed:  # the checkpoint's own differences say why
        callbacks = None
    elif callbacks and (problem := callbacks.why_not_restorable(saved_callbacks)):
        differences.append(problem)
        callbacks = None

    if "seed" in changed:
        set_random_seed(config.seed, using_cuda=model.device.type == "cuda")
    else:
        vars(model.action_space).update(vars(snapshot["action_space"]))
        restore_random_state(snapshot["random_state"])
    random_state = capture_random_state()

    live_changes = {key.removeprefix(HYPERPARAM) for key in job.config.differences(checkpoint.config)}

    def finish() -> None:
        if callbacks and saved_callbacks:
            callbacks.restore(saved_callbacks)
            if continues:  # `on_training_start` has run a second time
                restore_random_state(random_state)
            _restore_changes_by_callbacks(model, config, saved, changed | live_changes)

    return Restored(counters, differences, _what_is_unverified(model, job), finish)


def announce_resume(job: Job, link: Link, what: str, restored: Restored) -> None:
    """Tell the user where the run resumes, and whether exactly. `what` describes the model and its environment."""
    assert job.checkpoint is not None
    is_changed = describe_changes(job.checkpoint.config, job.config, job.keys_given)
    is_code_changed = any(each.code == Code.CODE_CHANGED for each in job.findings)
    how = "with changed settings " if is_changed else "with changed code " if is_code_changed else ""
    doubt = ""
    if not (how or restored.differences):
        how = "" if restored.unverified else "exactly "
        doubt = restored.unverified and f". All that was saved is restored, but {restored.unverified}"
    link.notify(f"Resuming {what} {how}from step {job.first_step:,}{doubt}")
    if restored.differences:
        link.emit(catalogue.inexact_resume(job.first_step, restored.differences))


def _what_is_unverified(model: Any, job: Job) -> str:
    if job.config.script:
        return "what the script keeps in its own variables may differ"
    if not (job.restore_trial or is_known_to_restore(job.config)):
        return "no spare environment could be tried, so state that it keeps out of Python's sight may differ"
    return "a GPU may not repeat its own arithmetic" if model.device.type == "cuda" else ""


def _other_arithmetic(model: Any, snapshot: dict[str, Any], changed: set[str]) -> list[str]:
    """Name what the numbers depend on and is not as it was. The setting `auto` says nothing of the device in use."""
    if "arithmetic" in snapshot:
        return [name for name, value in arithmetic_of(model).items() if snapshot["arithmetic"].get(name) != value]
    was_on_gpu = "cuda" in snapshot["random_state"]  # all that the first release recorded of it
    is_same = was_on_gpu == (model.device.type == "cuda") and not changed & {"threads", "device"}
    return [] if is_same else ["device or number of threads"]


def _restore_changes_by_callbacks(model: Any, config: RunConfig, saved: dict[str, Any], changed: set[str]) -> None:
    """Restore the numeric hyperparameters, such as an `ent_coef` that a callback lowers, but not `changed`."""
    for key in config.hyperparams.keys() & saved.keys() - changed - set(SCHEDULES):
        if isinstance(saved[key], float) and isinstance(getattr(model, key, None), float):
            setattr(model, key, saved[key])


def _restore_envs(
    model: Any, envs: EnvAccess, snapshot: dict[str, Any], saved: dict[str, Any], changed: set[str], job: Job
) -> str | None:
    """Restore the environments and the model's last observation. Return None, or the reason why that failed."""
    if reasons := changed & (_ENV_KEYS | {"seed"} | (set() if is_known_to_restore(job.config) else {"vec_env"})):
        return f"{' and '.join(sorted(reasons))} changed"
    if job.restore_trial and job.restore_trial.problem:
        return job.restore_trial.problem
    for index, state in enumerate(snapshot["env_states"]):
        if problem := envs.call("restore", state, job.moved_from, index=index):
            return str(problem)
    if envs.has_workers:
        for index, random_state in enumerate(snapshot.get("worker_random_states") or ()):
            envs.call("set_random_state", random_state, index=index)
    restore_wrapper_state(model.env, snapshot["memories"])
    model._last_obs = snapshot["last_obs"]
    model._last_episode_starts = snapshot["episode_starts"]
    model._last_original_obs = saved["_last_original_obs"]
    model.action_noise = saved.get("action_noise")
    if normalizer := model.get_vec_normalize_env():
        normalizer.returns = snapshot["returns"]
    if snapshot["lstm_states"] is not None:
        states = (tuple(part.to(model.device) for part in network) for network in snapshot["lstm_states"])
        model._last_lstm_states = type(model._last_lstm_states)(*states)
    return None


def _restore_buffer(model: Any, checkpoint: CheckpointInfo, *, continues: bool) -> None:
    with reporting_damage(checkpoint):
        model.load_replay_buffer(checkpoint.path / REPLAY_FILE, truncate_last_traj=False)
    if hasattr(model.replay_buffer, "gamma"):
        model.replay_buffer.gamma = model.gamma
    if not continues:
        cut_sequences(model.replay_buffer)
