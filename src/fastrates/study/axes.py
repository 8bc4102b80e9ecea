"""The axes of a grid: one value, a list or a range, kept sorted and without repeats."""

from math import inf
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from fastrates.study import limits
from fastrates.typed import Number, Settings, Whole, listed, number


class Range(Settings):
    """Every whole number between the two ends, inclusive."""

    start: Whole = Field(alias="from", ge=0)
    stop: Whole = Field(alias="to")

    @model_validator(mode="after")
    def _ascends(self) -> Self:
        if self.stop < self.start:
            raise ValueError(f"the range runs down from {self.start} to {self.stop}; swap its ends")
        return self

    def values(self) -> list[int]:
        if self.stop - self.start >= limits.AXIS:
            raise ValueError(f"the range is over the limit of {limits.AXIS} values; shorten it")
        return list(range(self.start, self.stop + 1))


class GeometricRange(Range):
    """Sample sizes in a constant ratio, rounded to whole numbers."""

    start: Whole = Field(alias="from", ge=2)
    points: Whole = Field(ge=2, le=1000)

    def values(self) -> list[int]:
        ratio, steps = self.stop / self.start, self.points - 1
        # Twelve digits first, so that a finer or a longer range passes through the very same sizes.
        return [round(float(f"{self.start * ratio ** (i / steps):.12g}")) for i in range(self.points)]


def _axis(item: Any, spread: type[Range] | None = None) -> Any:
    def spread_out(value: Any) -> Any:
        if isinstance(value, dict) and spread:
            return spread.model_validate(value).values()
        return listed(value)

    typed: Any = float | str | list[float | str]
    return Annotated[
        tuple[item, ...],
        Field(min_length=1, max_length=limits.AXIS),
        BeforeValidator(spread_out, json_schema_input_type=typed | spread if spread else typed),
        AfterValidator(lambda values: tuple(sorted(set(values)))),
    ]


def _alpha(value: Any) -> float:
    if not (0 <= (alpha := number(value)) <= limits.ALPHA or alpha == inf):
        raise ValueError(f"{value} is out of range; give a number from 0 to {limits.ALPHA}, or inf")
    return alpha


Alphas: Any = _axis(Annotated[float, BeforeValidator(_alpha)])
Betas: Any = _axis(Annotated[Number, Field(ge=0.01, le=limits.BETA)])
Dimensions: Any = _axis(Annotated[Whole, Field(ge=1, le=limits.DIMENSION)], Range)
SampleSizes: Any = _axis(Annotated[Whole, Field(ge=2, le=limits.SAMPLE_SIZE)], GeometricRange)
Seeds: Any = _axis(Annotated[Whole, Field(ge=0, lt=2**53)], Range)
