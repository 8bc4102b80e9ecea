"""Compile a formula into a loop that sums it over runs of a table, several entries an instruction.

Numba vectorises one run at a time, and pays for a scalar tail and a reduction of every accumulator in each.
A window is dozens of short runs, so this loop masks the tail instead and reduces once a query. The formula
is ordinary Python that runs once, on `Lanes`, and so writes out straight-line code for its own basis.
"""

import hashlib
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen
from numba.extending import intrinsic

from fastrates.compiled import jit, read_only

WIDTH = 8 if "+avx512f" in codegen.get_host_cpu_features() else 4
PADDING = 8
"""A table has this many finite entries after its last, for the final load to read."""
ARGUMENTS = f"f8[:, ::1], {read_only(2, order='A')}, f8[::1], i8[:, ::1], i8[::1], f8[:, ::1]"

_DOUBLE, _INDEX = ir.DoubleType(), ir.IntType(64)
_VECTOR, _INDICES = ir.VectorType(_DOUBLE, WIDTH), ir.VectorType(_INDEX, WIDTH)


@dataclass(frozen=True)
class Lanes:
    """A vector of floats, or of truth values. Arithmetic on it emits the instruction."""

    builder: Any
    value: Any

    def _apply(self, instruction: str, other: "Lanes | float") -> "Lanes":
        emit = getattr(self.builder, instruction)
        return Lanes(self.builder, emit(self.value, self.like(other).value, flags=["contract"]))

    def like(self, other: "Lanes | float") -> "Lanes":
        return other if isinstance(other, Lanes) else Lanes(self.builder, _VECTOR([float(other)] * WIDTH))

    def __add__(self, other: "Lanes | float") -> "Lanes":
        return self._apply("fadd", other)

    def __sub__(self, other: "Lanes | float") -> "Lanes":
        return self._apply("fsub", other)

    def __mul__(self, other: "Lanes | float") -> "Lanes":
        return self._apply("fmul", other)

    def __truediv__(self, other: "Lanes | float") -> "Lanes":
        return self._apply("fdiv", other)

    def __gt__(self, other: "Lanes | float") -> "Lanes":
        return Lanes(self.builder, self.builder.fcmp_ordered(">", self.value, self.like(other).value))

    def __abs__(self) -> "Lanes":
        return (self > 0).select(self, self * -1)

    def select(self, chosen: "Lanes | float", otherwise: "Lanes | float") -> "Lanes":
        values = self.like(chosen).value, self.like(otherwise).value
        return Lanes(self.builder, self.builder.select(self.value, *values))

    def exp(self) -> "Lanes":
        """e^x to rounding for x ≤ 0, and 0 below e^−700. LLVM's own would call the C library lane by lane."""
        # Adding 1.5·2^52 rounds to a whole k and leaves it in the low bits, biased as an exponent is.
        rounder = 1.5 * 2**52 + 1023
        biased = self * math.log2(math.e) + rounder
        k = biased - rounder
        # log 2 is split so that the first product is exact.
        r = self - k * 0.6931471803691238 - k * 1.9082149292705877e-10
        series = self.like(1 / math.factorial(12))
        for order in reversed(range(12)):
            series = series * r + 1 / math.factorial(order)
        bits = self.builder.shl(self.builder.bitcast(biased.value, _INDICES), _INDICES([52] * WIDTH))
        return (self > -700).select(series * Lanes(self.builder, self.builder.bitcast(bits, _VECTOR)), 0)


Row: TypeAlias = Callable[[int], Lanes]
Terms: TypeAlias = Iterator[tuple[int, Lanes]]


class Formula(Protocol):
    """A frozen dataclass of this package, whose `repr` tells it from every other formula."""

    @property
    def d(self) -> int: ...

    @property
    def passes(self) -> list[range]:
        """The places of all terms, in the groups to sum at once."""

    @property
    def sparse(self) -> bool:
        """Whether to skip the other terms where the first is zero in every lane."""

    def __call__(self, row: Row, offsets: list[Lanes], bandwidth: list[Lanes], live: Lanes) -> Terms:
        """Each term with its place in the sums, zero where not `live`. `offsets` is X less the query."""


_FORMULAS: dict[str, Formula] = {}
# Numba files its cache under a function's name, and notices no change outside the function's own file. The
# sources are read on import, or an edit made since would file the old code under the new name.
_SOURCES = b"".join(Path(__file__).with_stem(name).read_bytes() for name in ("lanes", "terms", "window"))


def summation(formula: Formula) -> Callable[..., None]:
    """Compile `add(table, queries, bandwidth, runs, ends, sums)`.

    It adds to `sums[q]` the terms of `table[:, start:stop]`, for each pair in `runs[ends[q]:ends[q + 1]]`.
    """
    key = hashlib.sha256(repr(formula).encode() + _SOURCES).hexdigest()[:20]
    _FORMULAS[key] = formula

    def add(table: Any, queries: Any, bandwidth: Any, runs: Any, ends: Any, sums: Any) -> None:
        _loop(key, table, queries, bandwidth, runs, ends, sums)  # type: ignore[call-arg]

    add.__qualname__ = f"{type(formula).__name__}_{key}"
    return jit(add, f"void({ARGUMENTS})")


@intrinsic(prefer_literal=True)
def _loop(_: Any, key: Any, table: Any, queries: Any, bandwidth: Any, runs: Any, ends: Any, sums: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def array(kind: Any, value: Any) -> Callable[..., Any]:
            view = context.make_array(kind)(context, builder, value)
            return lambda *index: cgutils.get_item_pointer(
                context, builder, kind, view, [_INDEX(i) if isinstance(i, int) else i for i in index]
            )

        count = builder.extract_value(context.make_array(sums)(context, builder, arguments[-1]).shape, 0)
        pointers = list(map(array, signature.args[1:], arguments[1:]))
        formula = _FORMULAS[key.literal_value]
        # An aligned slot that stays in use makes LLVM align the stack. Without it, spilled accumulators
        # straddle cache lines in three processes out of four.
        slot = cgutils.alloca_once(builder, _INDEX)
        slot.align = 8 * WIDTH
        builder.asm(ir.FunctionType(ir.VoidType(), [slot.type]), "", "r", [slot], side_effect=True)
        with cgutils.for_range(builder, count) as each:
            for places in formula.passes:
                _emit_pass(builder, formula, places, each.index, pointers)

    return types.void(key, table, queries, bandwidth, runs, ends, sums), emit


def _emit_pass(
    builder: Any, formula: Formula, places: range, q: Any, pointers: list[Callable[..., Any]]
) -> None:
    """Sum the terms in `places` over the runs of query q. LLVM drops the code of the other terms."""
    table, queries, bandwidth, runs, ends, sums = pointers
    widths = [Lanes(builder, _spread(builder, builder.load(bandwidth(j)))) for j in range(formula.d)]
    query = [Lanes(builder, _spread(builder, builder.load(queries(q, j)))) for j in range(formula.d)]
    first, last = builder.load(ends(q)), builder.load(ends(builder.add(q, _INDEX(1))))
    totals = {k: cgutils.alloca_once_value(builder, _VECTOR(None)) for k in places}
    with ExitStack() as nest:
        run, _ = nest.enter_context(cgutils.for_range_slice(builder, first, last, _INDEX(1)))
        start, stop = builder.load(runs(run, 0)), builder.load(runs(run, 1))
        i, _ = nest.enter_context(cgutils.for_range_slice(builder, start, stop, _INDEX(WIDTH)))

        def row(j: int) -> Lanes:
            return Lanes(builder, builder.load(table(j, i), typ=_VECTOR, align=8))

        left = _spread(builder, builder.sub(stop, i))
        live = Lanes(builder, builder.icmp_signed(">", left, _INDICES(list(range(WIDTH)))))
        for k, term in formula(row, [row(j) - x for j, x in enumerate(query)], widths, live):
            if k == 0 and formula.sparse:
                mask = builder.bitcast((term > 0).value, ir.IntType(WIDTH))
                nest.enter_context(builder.if_then(cgutils.is_not_null(builder, mask)))
            if k in places:
                builder.store((term + Lanes(builder, builder.load(totals[k]))).value, totals[k])
    for k in places[::WIDTH]:
        group = range(k, min(k + WIDTH, places.stop))
        _add_across(builder, [builder.load(totals[j]) for j in group], sums(q, k))


def _add_across(builder: Any, vectors: list[Any], place: Any) -> None:
    """Add the sum of each vector's lanes to consecutive floats. Pairs of vectors share every addition."""

    def pick(left: Any, right: Any, lanes: range) -> Any:
        return builder.shuffle_vector(left, right, ir.VectorType(ir.IntType(32), len(lanes))(list(lanes)))

    count, evens, odds = len(vectors), range(0, 2 * WIDTH, 2), range(1, 2 * WIDTH, 2)
    vectors = vectors + [_VECTOR(None)] * (WIDTH - count)
    while len(vectors) > 1:
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [builder.fadd(pick(*pair, evens), pick(*pair, odds)) for pair in pairs]
    totals = pick(vectors[0], vectors[0], range(count))
    place = builder.bitcast(place, totals.type.as_pointer())
    builder.store(builder.fadd(builder.load(place, align=8), totals), place, align=8)


def _spread(builder: Any, scalar: Any) -> Any:
    single = builder.insert_element(ir.VectorType(scalar.type, WIDTH)(None), scalar, _INDEX(0))
    return builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), WIDTH)(None))
