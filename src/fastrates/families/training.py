"""How a sample differs from the distribution that measures the risk."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from fastrates.arrays import Floats
from fastrates.families.base import Family


@dataclass(frozen=True)
class Training:
    family: Family | None = None
    """Draws the sample in place of the study's own family."""
    label_noise: tuple[float, float] = (0.0, 0.0)
    """The chance that a label is flipped, in class 0 and in class 1."""

    version = "training/1"

    def flip(self, y: Floats, eta: Floats, rng: Generator) -> tuple[Floats, Floats]:
        """The labels after the noise, and the chance that each is then 1."""
        up, down = self.label_noise
        if not (up or down):
            return y, eta
        flipped = rng.random(len(y)) < up + (down - up) * y
        return np.abs(y - flipped), up + (1 - up - down) * eta
