"""How all the charts are looking at a run."""

from dataclasses import dataclass

import numpy as np

from .blocks import Floats

_LARGEST_DRAWABLE = 1e100


@dataclass(frozen=True)
class View:
    x_range: tuple[float, float]
    by_time: bool
    smoothing: float
    """The length of the running mean, in steps; 0 for none."""
    log: bool = False
    pixels: int = 1

    def scaled(self, line: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
        return line[0], self.y(line[1])

    def y(self, values: Floats) -> Floats:
        """Whatever cannot be drawn becomes NaN, which leaves a gap."""
        if self.log:
            with np.errstate(divide="ignore", invalid="ignore"):
                values = np.log10(values)
        return np.where(np.abs(values) < _LARGEST_DRAWABLE, values, np.nan)
