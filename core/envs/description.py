"""What an environment's spaces are, as far as choosing an algorithm and a policy needs to know."""

from dataclasses import dataclass


@dataclass(frozen=True)
class EnvDescription:
    action_kind: str
    """`Discrete`, `MultiDiscrete`, `MultiBinary` or `Box`."""
    observation_kind: str
    """`vector`, `image` or `dict`."""
    has_images: bool
    has_goals: bool
    has_masks: bool
    summary: str
