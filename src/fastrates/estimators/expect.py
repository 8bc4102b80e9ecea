"""`expect`: the rate that a user claims for the excess risk."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from fastrates.typed import Extended, Number, Settings, number


class Expect(Settings):
    """n^−exponent · (log n)^log. An infinite exponent stands for exp(−cn)."""

    exponent: Extended
    log: Number = Field(default=0, ge=-10, le=10)


def _expect(value: Any) -> Any:
    return value if isinstance(value, dict | Expect) else {"exponent": number(value)}


Expected = Annotated[Expect, BeforeValidator(_expect, json_schema_input_type=Expect | float | str)]
