"""Repeat in torch all that lies between an environment and its policy, so that it can be traced with the policy."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv, VecFrameStack, VecNormalize, VecTransposeImage
from torch import Tensor

from ..envs.adapters import Space, leaves
from ..training.vec_env.vec_wrapper_state import stacks_of, vec_layers
from .traced import Interface, stack_axis


class PolicyModule(torch.nn.Module):
    """Turn raw observations into deterministic actions, as `env`'s wrappers and `policy` do together.

    It takes a tensor for each part of the observation, and then the masks or the recurrent state, if any. It returns
    a tensor for each part of the action, and then the next state.
    """

    def __init__(self, policy: Any, env: VecEnv, interface: Interface) -> None:
        super().__init__()
        self.policy = policy
        self._env = env
        self._interface = interface

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        interface = self._interface
        parts = list(leaves(interface.observation_space))
        by_key = {
            "_".join(map(str, path)) if path else None: (each, space)
            for (path, space), each in zip(parts, inputs, strict=False)
        }
        seen = {key: self._seen_by_policy(key, *each) for key, each in by_key.items()}
        observation = seen.get(None, seen)
        rest = inputs[len(parts) :]
        states: Sequence[Tensor] = ()
        if interface.state_shape:
            # SB3 would branch on `episode_start`, and a trace keeps only one branch.
            goes_on = 1 - rest[2].float()
            cleared = tuple(each * goes_on.view(1, -1, 1) for each in rest[:2])
            action, states = self.policy._predict(observation, cleared, torch.zeros_like(goes_on), True)
        else:
            action = self.policy._predict(observation, True, *rest)
        return *self._in_own_space(action), *states

    def _seen_by_policy(self, key: str | None, stack: Tensor, space: Space) -> Tensor:
        """Take one part of the observation through the space adapter and the VecEnv's wrappers."""
        count = self._interface.frames
        shape = space.shape or ()
        raw = list(torch.split(stack, shape[stack_axis(shape)], stack_axis(shape))) if count > 1 else [stack]
        frames = [_adapted(each, space, _part(self._env.unwrapped, key)) for each in raw]
        for layer in vec_layers(self._env):
            if isinstance(layer, VecTransposeImage) and _part(layer, key).shape != _part(layer.venv, key).shape:
                frames = [each.permute(0, 3, 1, 2) for each in frames]
            elif isinstance(layer, VecNormalize) and layer.norm_obs:
                statistics = layer.obs_rms.get(key or "") if isinstance(layer.obs_rms, dict) else layer.obs_rms
                if statistics is not None:
                    frames = [_normalized(each, statistics, layer) for each in frames]
            elif isinstance(layer, VecFrameStack):
                if math.isnan(self._interface.padding):  # padding must be 0 at this point
                    frames[:-1] = map(self._zero_if_padding, raw[:-1], frames)
                frames = [torch.cat(frames, stacks_of(layer)[key].stack_dimension)]
        return frames[0]

    def _zero_if_padding(self, raw: Tensor, frame: Tensor) -> Tensor:
        numbers = raw.flatten(1).float()
        is_padding = numbers[:, 0].isnan() if raw.is_floating_point() else numbers.abs().sum(1) == 0
        return torch.where(is_padding.view(-1, *[1] * (frame.dim() - 1)), torch.zeros_like(frame), frame)

    def _in_own_space(self, action: Tensor) -> list[Tensor]:
        """Scale or clip as `predict` does, and undo `repair.rescale_actions` and the space adapter."""
        space = self.policy.action_space
        parts = [part for _, part in leaves(self._interface.action_space)]
        sizes = [math.prod(part.shape or ()) for part in parts]
        action = action.reshape(-1, sum(sizes))
        if not isinstance(space, spaces.Box):
            starts = (torch.tensor(np.ravel(getattr(part, "start", 0)).astype(np.int64)) for part in parts)
            values = [each.long() + start for each, start in zip(torch.split(action, sizes, 1), starts, strict=True)]
        else:
            low, high = _bounds([space])
            action = low + (action + 1) / 2 * (high - low) if self.policy.squash_output else action.max(low).min(high)
            own_low, own_high = _bounds(parts)
            if not (torch.equal(low, own_low) and torch.equal(high, own_high)):
                action = own_low + (action + 1) / 2 * (own_high - own_low)
            values = list(torch.split(action, sizes, 1))
        return [
            each.reshape(-1, *part.shape or ()).to(torch.from_numpy(np.zeros(0, part.dtype)).dtype)
            for each, part in zip(values, parts, strict=True)
        ]


def _part(env: VecEnv, key: str | None) -> Any:
    space: Any = env.observation_space
    return space if key is None else space[key]


def _bounds(boxes: Sequence[Any]) -> tuple[Tensor, ...]:
    joined = (np.concatenate([getattr(each, end).ravel() for each in boxes]) for end in ("low", "high"))
    return tuple(torch.tensor(each, dtype=torch.float32) for each in joined)


def _adapted(frame: Tensor, own: Any, adapted: Any) -> Tensor:
    """Convert one frame as `SpaceAdapter` does. The result is in floating point, for which ONNX has every operator."""
    if not isinstance(own, spaces.Box):
        start = torch.tensor(np.asarray(getattr(own, "start", 0), np.int64))
        return (frame.long() - start).reshape(-1, *adapted.shape).float()
    frame = frame if frame.dtype == torch.float64 else frame.float()
    if own == adapted:
        return frame
    shape = (*own.shape, 1)[:3]
    image = (frame.reshape(-1, *shape) * (255 / float(own.high.max()))).clamp(0, 255).round()
    for axis, (before, after) in enumerate(zip(shape, adapted.shape, strict=True), 1):
        image = image.index_select(axis, torch.arange(after) // (after // before)) if after != before else image
    return image


def _normalized(frame: Tensor, statistics: Any, layer: VecNormalize) -> Tensor:
    # NumPy subtracts in double precision, which many runtimes lack. The mean in two parts is as good.
    mean = torch.tensor(statistics.mean)
    coarse = mean.to(frame.dtype)
    deviation = torch.tensor(np.sqrt(statistics.var + layer.epsilon), dtype=frame.dtype)
    centred = frame - coarse - (mean - coarse).to(frame.dtype)
    return (centred / deviation).float().clamp(-layer.clip_obs, layer.clip_obs)
