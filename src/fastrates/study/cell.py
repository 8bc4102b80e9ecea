"""A cell: one value on each axis of a study other than n and the seed."""

from typing import Any


class Cell(dict[str, Any]):
    """In the order alpha, beta, d and then the swept names. It is never changed, and so can be a key."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __str__(self) -> str:
        return ", ".join(
            f"{name}={value}" if isinstance(value, int | str) else f"{name}={value:g}"
            for name, value in self.items()
        )

    def at(self, n: int) -> dict[str, Any]:
        """The value of every name that a formula may use."""
        return self | {"n": n}

    def without(self, *names: str) -> "Cell":
        return Cell((name, value) for name, value in self.items() if name not in names)
