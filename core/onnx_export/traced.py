"""Define what the child process hands over: the ONNX graph, and what it must give for some inputs."""

from dataclasses import dataclass
from typing import Any

from ..envs.adapters import Space

OBSERVATION = "observation"
ACTION = "action"
MASKS = "action_masks"
STATES = ("state_h", "state_c")
EPISODE_START = "episode_start"
NEXT_STATES = ("next_state_h", "next_state_c")


@dataclass(frozen=True)
class Interface:
    """An interface says what an exported policy takes and gives."""

    observation_space: Space
    action_space: Space
    """Both are the environment's own, and of one step."""
    frames: int
    """How many observations the policy sees at once."""
    padding: float
    """What fills the frames from before an episode's start."""
    uses_masks: bool
    state_shape: tuple[int, ...]
    """The shape of a recurrent policy's `state_h` for one environment, or else empty."""


@dataclass(frozen=True)
class Traced:
    """A traced policy has its graph, and batches of inputs with the outputs that SB3 has given for them."""

    graph: bytes
    interface: Interface
    inputs: dict[str, Any]
    outputs: dict[str, Any]
    near_ties: Any
    """Whether two choices were so close in each row that rounding may decide between them."""
    real_observations: int
    is_own_environment: bool
    """Whether the run's environment has been played. Otherwise only the model's spaces are known."""
    normalizes: bool
    """Whether the graph normalises the observations."""


def name_of(root: str, path: tuple[Any, ...]) -> str:
    """Return the name of the input or output for one part of a Dict or a Tuple, such as `observation.KEY`."""
    return ".".join(map(str, (root, *path)))


def batch_axis(name: str) -> int:
    """Return the axis along which an input or an output is batched. A recurrent state has its layers first."""
    return int(name in (*STATES, *NEXT_STATES))


def stack_axis(shape: tuple[int, ...]) -> int:
    """Return the axis along which observations are stacked, counted from the end: that of an image's channels."""
    return -3 if len(shape) == 3 and shape[0] < min(shape[1:]) else -1
