"""Load a checkpoint, let it play, and trace it into an ONNX graph. This runs in the user's Python, as a `ChildTask`."""

import importlib.util
import inspect
import io
import itertools
import math
import time
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv, VecFrameStack, VecNormalize

from ..config.run_config import FIRST_TEST_SEED, RunConfig
from ..envs.adapters import Space, leaves, part_at
from ..envs.inspect_wrappers import find_attribute
from ..errors import BadInput, install_advice
from ..runs.checkpoints import MODEL_FILE, STATISTICS_FILE, CheckpointInfo
from ..training.builder import algorithm_class, import_policy_classes
from ..training.checkpoint.restore import reporting_damage
from ..training.vec_env.vec_wrapper_state import vec_layers
from .environments import UNKNOWN_LAYOUT, StandIn, StepRecorder, choice_counts, own_environment, wrapped_as_in_training
from .policy_module import PolicyModule
from .traced import (
    ACTION,
    EPISODE_START,
    MASKS,
    NEXT_STATES,
    OBSERVATION,
    STATES,
    Interface,
    Traced,
    batch_axis,
    name_of,
    stack_axis,
)

MOST_STEPS = 500

_MOST_SECONDS = 5
_MOST_BYTES = 30_000_000
_NEAR_TIE = 1e-5
_OPSET = 17


def trace_checkpoint(
    config: RunConfig, checkpoint: CheckpointInfo, may_make_env: bool, stored: Sequence[Any]
) -> Iterator[Traced]:
    """Yield the traced policy. `stored` are real observations, for a run whose environment cannot be played."""
    if not importlib.util.find_spec("onnx"):
        raise BadInput(f"the run's Python has no onnx. {install_advice('onnx')}")
    torch.set_num_threads(1)
    torch.distributions.Distribution.set_default_validate_args(False)
    warnings.simplefilter("ignore")  # tracing warns of much that may be wrong, and the check then shows whether it is
    model = _load(config, checkpoint)
    frames = config.hyperparams["frame_stack"] or 1
    statistics = path if (path := checkpoint.path / STATISTICS_FILE).exists() else None
    env = None
    if may_make_env:
        single, recorder = own_environment(config, frames)
        if not (env := wrapped_as_in_training(single, model, frames, statistics)):
            single.close()
    stand_in = None if env else StandIn(model, frames, stored, statistics)
    if stand_in:
        recorder = StepRecorder(stand_in, frames)
        env = wrapped_as_in_training(recorder, model, frames, statistics)
    if not env:
        raise BadInput(UNKNOWN_LAYOUT)
    with closing(env):
        steps = _play(model, env, recorder, uses_masks=config.algorithm.uses_masks)
    interface = Interface(
        recorder.observation_space,
        recorder.action_space,
        frames,
        _padding(env),
        config.algorithm.uses_masks,
        tuple(getattr(model.policy, "lstm_hidden_state_shape", ())),
    )
    inputs, outputs = _batches(steps, interface)
    graph = _graph(PolicyModule(model.policy, env, interface), inputs, list(outputs))
    real = min(stand_in.real_observations if stand_in else MOST_STEPS, len(steps[ACTION]))
    normalizes = any(isinstance(each, VecNormalize) and each.norm_obs for each in vec_layers(env))
    yield Traced(graph, interface, inputs, outputs, np.array(steps["near tie"]), real, not stand_in, normalizes)


def _load(config: RunConfig, checkpoint: CheckpointInfo) -> Any:
    """Load the model without an environment, which a script's or a simulator's run may not be able to make."""
    if not config.script:
        import_policy_classes(config)
    no_buffer: dict[str, Any] = {"buffer_size": 1, "replay_buffer_class": None, "replay_buffer_kwargs": {}}
    with reporting_damage(checkpoint):
        return algorithm_class(config).load(checkpoint.path / MODEL_FILE, device="cpu", custom_objects=no_buffer)


def _play(model: Any, env: VecEnv, recorder: StepRecorder, *, uses_masks: bool) -> dict[str, list[Any]]:
    """Play with `predict`, and return what went into each step and what came out, by name."""
    policy = model.policy
    scores: list[Any] = []
    head = next(filter(None, (getattr(policy, name, None) for name in ("action_net", "q_net", "quantile_net"))), policy)
    hook = head.register_forward_hook(lambda _module, _inputs, output: scores.append(output))
    steps: dict[str, list[Any]] = defaultdict(list)
    shape = getattr(policy, "lstm_hidden_state_shape", None)
    state = (np.zeros(shape, np.float32),) * 2 if shape else None
    starts = np.ones(1, bool)
    env.seed(FIRST_TEST_SEED)
    observation = env.reset()
    size = sum(np.asarray(part_at(observation, path)).nbytes for path, _ in leaves(env.observation_space))
    end = time.monotonic() + _MOST_SECONDS
    while len(steps[ACTION]) < 2 or (
        len(steps[ACTION]) < min(MOST_STEPS, _MOST_BYTES // size) and time.monotonic() < end
    ):
        masks = {MASKS: np.ravel(find_attribute(recorder, MASKS)()).astype(bool)[None]} if uses_masks else {}
        row: dict[str, Any] = {OBSERVATION: recorder.observations} | masks
        action, next_state = model.predict(observation, state, starts, deterministic=True, **masks)
        if state:
            row |= dict(zip((*STATES, EPISODE_START, *NEXT_STATES), (*state, starts, *next_state), strict=True))
            state = next_state
        row["near tie"] = bool(scores) and _is_near_tie(scores.pop(), model.action_space, masks.get(MASKS, True))
        observation, _, starts, _ = env.step(action)
        for name, value in (row | {ACTION: recorder.action}).items():
            steps[name].append(value)
    hook.remove()
    return steps


def _is_near_tie(output: torch.Tensor, space: Space, mask: Any) -> bool:
    """Say whether the two best choices for some component have nearly the same logit or Q-value."""
    if isinstance(space, spaces.Box):
        return False
    scores = output.reshape(-1, output.shape[-1]).mean(0).numpy()  # QR-DQN has a row for each quantile
    if isinstance(space, spaces.MultiBinary) and mask is True:
        return bool(np.abs(scores).min() < _NEAR_TIE)
    parts = np.split(np.where(np.ravel(mask), scores, -np.inf), np.cumsum(choice_counts(space))[:-1])
    best_two = (np.sort(part)[-2:] for part in parts if len(part) > 1)
    return any(np.isclose(second, first, _NEAR_TIE, _NEAR_TIE) for second, first in best_two)


def _padding(env: VecEnv) -> float:
    """Return 0, as `VecFrameStack` pads, or NaN if frames are normalised first, since a real 0 then differs."""
    layers = vec_layers(env)
    below = itertools.takewhile(lambda each: not isinstance(each, VecFrameStack), layers)
    is_stacked = any(isinstance(each, VecFrameStack) for each in layers)
    return math.nan if is_stacked and any(isinstance(each, VecNormalize) and each.norm_obs for each in below) else 0.0


def _batches(steps: dict[str, list[Any]], interface: Interface) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the graph's inputs for all steps, and the outputs that it must give, each in the graph's order."""
    inputs = {}
    for path, part in leaves(interface.observation_space):
        shape = part.shape or ()
        padding = np.full(shape, interface.padding if np.dtype(part.dtype).kind == "f" else 0, part.dtype)
        rows = []
        for history in steps[OBSERVATION]:
            frames = [np.asarray(part_at(each, path), part.dtype).reshape(shape) for each in history]
            frames = [padding] * (interface.frames - len(frames)) + frames
            rows.append(np.concatenate(frames, stack_axis(shape)) if len(frames) > 1 else frames[0])
        inputs[name_of(OBSERVATION, path)] = np.array(rows)
    outputs = {
        name_of(ACTION, path): np.array([np.reshape(part_at(each, path), part.shape or ()) for each in steps[ACTION]])
        for path, part in leaves(interface.action_space)
    }
    for batches, names in ((inputs, (MASKS, *STATES, EPISODE_START)), (outputs, NEXT_STATES)):
        batches |= {name: np.concatenate(steps[name], batch_axis(name)) for name in names if name in steps}
    return inputs, outputs


def _graph(module: PolicyModule, inputs: dict[str, Any], output_names: list[str]) -> bytes:
    example = tuple(torch.tensor(each.take([0, 1], batch_axis(name))) for name, each in inputs.items())
    # The exporter that traces is in every torch that Reins supports. The newer one is not, and needs onnxscript.
    tracing: dict[str, Any] = {"dynamo": False} if "dynamo" in inspect.signature(torch.onnx.export).parameters else {}
    file: Any = io.BytesIO()
    torch.onnx.export(
        module.eval(),
        example,
        file,
        input_names=list(inputs),
        output_names=output_names,
        dynamic_axes={name: {batch_axis(name): "batch"} for name in (*inputs, *output_names)},
        opset_version=_OPSET,
        **tracing,
    )
    return bytes(file.getvalue())
