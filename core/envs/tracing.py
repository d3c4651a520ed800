"""The last resort for a picture: the latest observations, actions and rewards."""

from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .pictures import Traces

_LENGTH = 200
_WIDTH = 6


class Tracer:
    def __init__(self) -> None:
        self._rows: deque[tuple[NDArray[np.float64], ...]] = deque(maxlen=_LENGTH)

    def add(self, observation: Any, action: Any, reward: Any) -> None:
        self._rows.append((_first_numbers(observation), _first_numbers(action), _first_numbers(reward)))

    def picture(self) -> Traces:
        observations, actions, rewards = zip(*self._rows, strict=True) if self._rows else ((), (), ())
        return Traces(np.array(observations), np.array(actions), np.array(rewards))


def _first_numbers(value: Any) -> NDArray[np.float64]:
    parts = list(value.values()) if isinstance(value, dict) else [value]
    # Smallest first: a state vector says more than an image's corner.
    starts = [np.asarray(part).flat[:_WIDTH] for part in sorted(parts, key=np.size)]
    return np.concatenate(starts, dtype=np.float64)[:_WIDTH]
