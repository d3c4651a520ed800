"""Convert spaces that SB3 rejects or misreads into ones that it trains on, and leave the others alone.

Checkpoints pickle the converters by name, so do not rename this module or its functions.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial, reduce
from operator import getitem
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from .inspect_wrappers import Env

Space = spaces.Space[Any]
Convert = Callable[[Any], Any]
Adaptation = tuple[Space, Convert, list[str]]
"""The new space, a function that converts between the old and the new, and notes on what changed."""

SMALLEST_CNN_IMAGE = 36
"""The shortest side, in pixels, that the convolutions of SB3's `NatureCNN` accept."""

_MOST_CHANNELS = 4


class SpaceAdapter(gym.Wrapper[Any, Any, Any, Any]):
    """Convert observations to the adapted observation space, and actions back to the environment's own."""

    def __init__(self, env: Env, observations: Adaptation, actions: Adaptation) -> None:
        super().__init__(env)
        self.observation_space, self._observe, observation_notes = observations
        self.action_space, self._act, action_notes = actions
        self.adaptations = observation_notes + action_notes

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**arguments)
        return self._observe(observation), info

    def step(self, action: Any) -> Any:
        observation, *rest = self.env.step(self._act(action))
        return self._observe(observation), *rest


def adapted(env: Env, policy: str | None) -> Env:
    """Wrap the environment in a `SpaceAdapter` if its spaces need one, or else return it unchanged.

    `policy` is the policy's name, or None where the user's own network reads the images.
    """
    observations = _adapt_observations(env.observation_space, policy)
    actions = _adapt_actions(env.action_space)
    return SpaceAdapter(env, observations, actions) if observations[2] or actions[2] else env


def is_image(space: Space) -> bool:
    """Say whether SB3 treats a space as an image.

    It repeats SB3's `is_image_space`, which cannot be imported without torch.
    """
    if not isinstance(space, spaces.Box) or len(space.shape) != 3 or space.dtype != np.uint8:
        return False
    return bool(np.all(space.low == 0) and np.all(space.high == 255))


def fits_cnn(space: Space) -> bool:
    return sorted(space.shape or ())[1] >= SMALLEST_CNN_IMAGE


def _adapt_observations(space: Space, policy: str | None) -> Adaptation:
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        return _adapt_image(space, policy) if isinstance(space, spaces.Box) else _adapt_choices(space, "observations")
    parts = {}
    picks = {}
    notes = []
    for path, part in leaves(space):
        is_seen_by_cnn = policy is not None and is_image(part)
        new, convert, changes = _adapt_image(part, "Cnn") if is_seen_by_cnn else _adapt_choices(part, "observations")
        key = "_".join(map(str, path))
        parts[key] = new
        picks[key] = path, convert
        notes += changes
    if isinstance(space, spaces.Tuple) or any(len(path) > 1 for path, _ in picks.values()):
        kind = "Tuple" if isinstance(space, spaces.Tuple) else "nested"
        notes.insert(0, f"{kind} observations become a Dict with the keys {', '.join(parts)}")
    if not notes:
        return space, _unchanged, []
    return spaces.Dict(parts), partial(_gather, picks), notes


def leaves(space: Space, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Space]]:
    """Yield each space that is no Dict or Tuple, with the keys that lead to it."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces):
            yield from leaves(part, (*path, key))
    else:
        yield path, space


def part_at(value: Any, path: tuple[Any, ...]) -> Any:
    return reduce(getitem, path, value)


def _gather(picks: dict[str, tuple[tuple[Any, ...], Convert]], observation: Any) -> dict[str, Any]:
    return {key: convert(part_at(observation, path)) for key, (path, convert) in picks.items()}


def _adapt_image(space: Space, policy: str | None) -> Adaptation:
    """Adapt an image for the CNN: three dimensions, `uint8` values from 0 to 255, and sides that are long enough.

    With the policy `auto`, only an image that is already large enough goes to a CNN. `MlpPolicy` flattens the others.
    """
    assert isinstance(space, spaces.Box)
    wants_cnn = policy is not None and policy.startswith("Cnn")
    shape = (*space.shape, 1) if wants_cnn and len(space.shape) == 2 else space.shape
    high = float(space.high.max(initial=0))
    looks_like_image = (
        len(shape) == 3 and bool(np.all(space.low == 0) and np.all(space.high == high)) and high in (1, 255)
    )
    suits_cnn = looks_like_image and min(shape[0], shape[2]) <= _MOST_CHANNELS and fits_cnn(space)
    if not (looks_like_image and (wants_cnn or (policy == "auto" and suits_cnn))):
        return space, _unchanged, []
    sides = (1, 2) if np.argmin(shape) == 0 else (0, 1)
    zoom = math.ceil(SMALLEST_CNN_IMAGE / min(shape[side] for side in sides))
    notes = [f"images are enlarged {zoom} times, since the CNN needs 36×36"] if zoom > 1 else []
    if not is_image(space):
        notes.append(f"{space.dtype} images from 0 to {high:g} become 3-D uint8 ones, which the CNN needs")
    new_shape = tuple(size * (zoom if side in sides else 1) for side, size in enumerate(shape))
    return spaces.Box(0, 255, new_shape, np.uint8), partial(_to_image, shape, 255 / high, zoom, sides), notes


def _to_image(shape: tuple[int, ...], gain: float, zoom: int, sides: tuple[int, int], observation: Any) -> Any:
    image = np.rint(np.clip(np.reshape(observation, shape) * gain, 0, 255)).astype(np.uint8)
    return image.repeat(zoom, sides[0]).repeat(zoom, sides[1])


def _adapt_choices(space: Space, role: str) -> Adaptation:
    """Make a discrete space start at 0, and flatten it unless it is a MultiBinary observation.

    For observations the function converts to the new space, and for actions it converts back to the old one.
    """
    start: Any = getattr(space, "start", 0)
    is_flat = len(space.shape or ()) <= 1 or (isinstance(space, spaces.MultiBinary) and role == "observations")
    if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary) or (
        is_flat and not np.any(start)
    ):
        return space, _unchanged, []
    new: Space
    if isinstance(space, spaces.Discrete):
        new = spaces.Discrete(int(space.n))
    elif isinstance(space, spaces.MultiDiscrete):
        new = spaces.MultiDiscrete(space.nvec.ravel())
    else:
        new = spaces.MultiBinary(math.prod(space.shape))
    changes = [*([] if is_flat else ["flattened"]), *(["counted from 0"] if np.any(start) else [])]
    convert = partial(_to_choices, space, start) if role == "actions" else partial(_from_choices, new, start)
    return new, convert, [f"{type(space).__name__} {role} are {' and '.join(changes)}"]


def _from_choices(flat: Space, start: Any, value: Any) -> Any:
    return np.reshape(np.asarray(value) - start, flat.shape or ())[()]


def _to_choices(space: Space, start: Any, action: Any) -> Any:
    return (np.reshape(action, space.shape or ()) + start).astype(space.dtype)[()]


def _adapt_actions(space: Space) -> Adaptation:
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        return _adapt_choices(space, "actions")
    parts = [part for _, part in leaves(space)]
    kind = type(space).__name__
    if all(isinstance(part, spaces.Box) for part in parts):
        return spaces.flatten_space(space), partial(spaces.unflatten, space), [f"{kind} actions become one Box"]
    if all(isinstance(part, spaces.Discrete) for part in parts):
        choices = spaces.MultiDiscrete([part.n for part in parts])  # type: ignore[attr-defined]
        return choices, partial(_to_nested, space), [f"{kind} actions become one MultiDiscrete"]
    return space, _unchanged, []


def adapted_action(action: Any, space: Space) -> Any:
    """Convert an action of an environment's own `space` into the one that its `SpaceAdapter` turns back into it."""
    new, _, notes = _adapt_actions(space)
    if not notes:
        return action
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        return _from_choices(new, getattr(space, "start", 0), action)
    if isinstance(new, spaces.Box):
        return spaces.flatten(space, action)
    return [part_at(action, path) - part.start for path, part in leaves(space)]  # type: ignore[attr-defined]


def _to_nested(space: Space, action: Any) -> Any:
    choices = iter(action)

    def fill(part: Any) -> Any:
        if isinstance(part, spaces.Dict):
            return {key: fill(each) for key, each in part.spaces.items()}
        return tuple(map(fill, part.spaces)) if isinstance(part, spaces.Tuple) else int(next(choices) + part.start)

    return fill(space)


def _unchanged(value: Any) -> Any:
    return value


def in_space(action: Any, space: spaces.Space[Any]) -> Any:
    """Give an action the dtype and shape of `space`."""
    # `[()]` makes a Discrete action the NumPy scalar that SB3 would pass.
    return np.asarray(action, space.dtype).reshape(space.shape or ())[()]
