"""Read from a step's `info` whether an episode has succeeded."""

from collections.abc import Mapping
from typing import Any

import numpy as np

SUCCESS_KEYS = ("is_success", "success", "succeeded", "goal_reached", "reached_goal", "solved", "won")
"""SB3's own key comes first."""


def success_in(info: Mapping[Any, Any]) -> bool | None:
    """Return whether the episode has succeeded, or None if `info` does not say."""
    for key in SUCCESS_KEYS:
        if (value := info.get(key)) is None:
            continue
        is_flag = isinstance(value, int | float | np.number | np.bool_) and value in (0, 1)
        if is_flag or (key == SUCCESS_KEYS[0] and np.size(value) == 1):
            return bool(value)
    return None
