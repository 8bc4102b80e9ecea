"""How a sample differs from the distribution that measures the risk."""

from dataclasses import dataclass

from fastrates.families.base import Family


@dataclass(frozen=True)
class Training:
    family: Family | None = None
    """Draws the sample in place of the study's own family."""
    label_noise: tuple[float, float] = (0.0, 0.0)
    """The chance that a label is flipped, in class 0 and in class 1."""

    version = "training/1"
