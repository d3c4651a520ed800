"""Write the few lines of Python that play an exported policy, without torch or Reins."""

import math
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np
from gymnasium import spaces

from ..envs.adapters import Space, leaves
from .traced import EPISODE_START, MASKS, OBSERVATION, STATES, Interface, name_of, stack_axis


def playing_snippet(path: Path, interface: Interface) -> str:
    """Return code that defines `play(env)`, which plays one episode and returns its reward."""
    before = [
        '"""Play one episode of an environment with Gymnasium\'s API, and return its reward."""',
        "observation, _ = env.reset(seed=seed)",
        "total = 0.0",
    ]
    inputs = {}
    stacking: list[str] = []
    for keys, part in leaves(interface.observation_space):
        name = name_of(OBSERVATION, keys)
        value = OBSERVATION + "".join(f"[{key!r}]" for key in keys)
        if interface.frames > 1:
            padding = "np.nan" if math.isnan(interface.padding) and np.dtype(part.dtype).kind == "f" else "0"
            before += [] if stacking else ["frames = {}"]
            before.append(f"frames[{name!r}] = [np.full({part.shape}, {padding})] * {interface.frames}")
            stacking.append(f"frames[{name!r}] = [*frames[{name!r}][1:], np.array({value})]")
            value = f"np.concatenate(frames[{name!r}], {stack_axis(part.shape or ())})"
        inputs[name] = f"np.array([{value}], {np.dtype(part.dtype).name!r})"
    if interface.uses_masks:
        inputs[MASKS] = "np.array([env.get_wrapper_attr('action_masks')()], bool).reshape(1, -1)"
    if interface.state_shape:
        before.append(f"state = [np.zeros({interface.state_shape}, 'float32')] * 2")
        inputs |= {name: f"state[{index}]" for index, name in enumerate(STATES)} | {EPISODE_START: "np.array([False])"}
    entries = [f"{name!r}: {value}" for name, value in inputs.items()]
    listed = (
        [f"inputs = {{{entries[0]}}}"]
        if len(entries) == 1
        else ["inputs = {", *(f"    {each}," for each in entries), "}"]
    )
    loop = [
        *stacking,
        *listed,
        "outputs = policy.run(None, inputs)",
        *(["state = outputs[-2:]"] if interface.state_shape else []),
        f"observation, reward, terminated, truncated, _ = env.step({_action(interface.action_space, count())})",
        "total += reward",
        "if terminated or truncated:",
        "    return total",
    ]
    body = [*before, "while True:", *(f"    {each}" for each in loop)]
    opening = ["import numpy as np", "import onnxruntime", "", f"policy = onnxruntime.InferenceSession({str(path)!r})"]
    return "\n".join([*opening, "", "", "def play(env, seed=None):", *(f"    {each}" for each in body), ""])


def _action(space: Space, numbers: Iterator[int]) -> str:
    """Return the expression that puts the outputs together as an action of `space`."""
    if isinstance(space, spaces.Dict):
        return f"{{{', '.join(f'{key!r}: {_action(part, numbers)}' for key, part in space.items())}}}"
    if isinstance(space, spaces.Tuple):
        return f"({''.join(f'{_action(part, numbers)}, ' for part in space).rstrip()})"
    return f"outputs[{next(numbers)}][0]"
