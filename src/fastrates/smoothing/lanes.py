"""Compile a formula into a loop that sums it over runs of a table, several entries an instruction.

Numba vectorises one run at a time, and pays for a scalar tail and a reduction of every accumulator in each.
A window is dozens of short runs, so this loop masks the tail instead and reduces once a query. The formula
is ordinary Python that runs once, on `Lanes`, and so writes out straight-line code for its own basis.
"""

import hashlib
import math
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial, partialmethod
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from fastrates.compiled import jit, read_only
from fastrates.smoothing.summand import Summand

WIDTH = 8 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 4
ARGUMENTS = (
    f"{read_only(2)}, {read_only(2, order='A')}, f8[::1], i8[:, ::1], i8[::1], i8[::1], i8[::1], f8[:, ::1]"
)

_DOUBLE, _INDEX, _FLAG = ir.DoubleType(), ir.IntType(64), ir.IntType(32)


@dataclass(frozen=True)
class Lanes:
    """A vector of floats, or of truth values. Arithmetic on it emits the instruction."""

    builder: Any
    value: Any

    def _apply(self, instruction: str, other: "Lanes | float") -> "Lanes":
        emit = getattr(self.builder, instruction)
        return Lanes(self.builder, emit(self.value, self.like(other).value, flags=["contract"]))

    def like(self, other: "Lanes | float") -> "Lanes":
        return other if isinstance(other, Lanes) else Lanes(self.builder, self._type(_DOUBLE)(float(other)))

    def _type(self, element: Any) -> Any:
        """As many of another element. A single float may stand in for a vector."""
        kind = self.value.type
        return ir.VectorType(element, kind.count) if isinstance(kind, ir.VectorType) else element

    __add__ = partialmethod(_apply, "fadd")
    __sub__ = partialmethod(_apply, "fsub")
    __mul__ = partialmethod(_apply, "fmul")
    __truediv__ = partialmethod(_apply, "fdiv")

    def __gt__(self, other: "Lanes | float") -> "Lanes":
        return Lanes(self.builder, self.builder.fcmp_ordered(">", self.value, self.like(other).value))

    def __abs__(self) -> "Lanes":
        return (self > 0).select(self, self * -1)

    def select(self, chosen: "Lanes | float", otherwise: "Lanes | float") -> "Lanes":
        values = self.like(chosen).value, self.like(otherwise).value
        return Lanes(self.builder, self.builder.select(self.value, *values))

    def exp(self) -> "Lanes":
        """e^x to rounding for x ≤ 700, and 0 below e^−700. LLVM's own calls the C library lane by lane."""
        # Adding 1.5·2^52 rounds to a whole k and leaves it in the low bits, biased as an exponent is.
        rounder = 1.5 * 2**52 + 1023
        biased = self * math.log2(math.e) + rounder
        k = biased - rounder
        # log 2 is split so that the first product is exact.
        r = self - k * 0.6931471803691238 - k * 1.9082149292705877e-10
        # Estrin's scheme pairs the terms up. Horner's would wait for each product in turn.
        terms = [self.like(1 / math.factorial(order)) for order in range(13)]
        while len(terms) > 1:
            pairs = [terms[i] + terms[i + 1] * r for i in range(0, len(terms) - 1, 2)]
            terms, r = pairs + terms[2 * len(pairs) :], r * r
        integers = self._type(_INDEX)
        bits = self.builder.shl(self.builder.bitcast(biased.value, integers), integers(52))
        return (self > -700).select(
            terms[0] * Lanes(self.builder, self.builder.bitcast(bits, self.value.type)), 0
        )


@intrinsic
def _exp(_: Any, x: Any) -> Any:
    return x(x), lambda context, builder, signature, values: Lanes(builder, values[0]).exp().value


vector_exp: Any = _exp
"""`Lanes.exp` of one float, for loops that Numba vectorises itself."""

Summation: TypeAlias = Callable[..., None]
"""`add(table, queries, bandwidth, runs, firsts, lasts, rows, sums)`.

It adds to `sums[rows[q]]` the terms of `table[:, start:stop]` at `queries[q]`, for each pair in
`runs[firsts[q]:lasts[q]]`.
"""
PlacedTerms: TypeAlias = Iterable[tuple[int, Lanes]]
"""Each term with its place in the sums."""


class Entries(NamedTuple):
    """Consecutive columns of a table, as one query sees them."""

    row: Callable[[int], Lanes]
    offsets: list[Lanes]
    """X less the query."""
    bandwidth: list[Lanes]
    live: Lanes
    """Which lanes lie within the run. The terms of the others must be zero."""


_EMITTERS: dict[str, Callable[..., None]] = {}
# Numba files its cache under a function's name, and notices no change outside the function's own file. The
# sources are read on import, or an edit made since would file the old code under the new name.
_SOURCES = b"".join(
    Path(__file__).with_stem(name).read_bytes() for name in ("lanes", "summand", "terms", "window")
)


def summation(
    formula: Callable[[Summand, Entries], PlacedTerms],
    summand: Summand,
    passes: list[range],
    width: int = WIDTH,
    sparse: bool = False,
) -> Summation:
    """Compile the loop that sums a formula.

    Parameters
    ----------
    formula : callable
        Its name, the summand and the width identify the compiled code, so they must determine the rest.
    summand : Summand
    passes : list of range
        The places of all terms, in the groups to sum at once.
    width : int
        How many entries to take at once.
    sparse : bool
        Whether to skip the other terms where the first is zero in every lane.
    """
    key = hashlib.sha256(f"{formula.__name__}{summand}{width}".encode() + _SOURCES).hexdigest()[:20]
    _EMITTERS[key] = partial(_emit_query, partial(formula, summand), summand.d, passes, width, sparse)

    def add(
        table: Any, queries: Any, h: Any, runs: Any, firsts: Any, lasts: Any, rows: Any, sums: Any
    ) -> None:
        _loop(key, len(rows), (table, queries, h, runs, firsts, lasts, rows, sums))  # type: ignore[call-arg]

    add.__qualname__ = f"{formula.__name__}_{key}"
    return jit(add, f"void({ARGUMENTS})")


@intrinsic(prefer_literal=True)
def _loop(_: Any, key: Any, count: Any, arrays: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def pointer_into(kind: Any, value: Any) -> Callable[..., Any]:
            view = context.make_array(kind)(context, builder, value)
            return lambda *index: cgutils.get_item_pointer(
                context, builder, kind, view, [_INDEX(i) if isinstance(i, int) else i for i in index]
            )

        pointers = list(map(pointer_into, arrays, cgutils.unpack_tuple(builder, arguments[2])))
        with cgutils.for_range(builder, arguments[1]) as each:
            _EMITTERS[key.literal_value](builder, each.index, pointers)

    return types.void(key, count, arrays), emit


def _emit_query(
    formula: Callable[[Entries], PlacedTerms],
    d: int,
    passes: list[range],
    width: int,
    sparse: bool,
    builder: Any,
    q: Any,
    pointers: Any,
) -> None:
    """Sum the terms over the runs of query q. In each pass, LLVM drops the code of the other terms."""
    table, queries, bandwidth, runs, *by_query, sums = pointers
    first, last, target = (builder.load(array(q)) for array in by_query)
    vector, indices = ir.VectorType(_DOUBLE, width), ir.VectorType(_INDEX, width)

    def spread(scalar: Any) -> Any:
        single = builder.insert_element(ir.VectorType(scalar.type, width)(None), scalar, _INDEX(0))
        return _picked(builder, [0] * width, single, single)

    def row(j: int) -> Lanes:
        return Lanes(builder, builder.load(table(j, i), typ=vector, align=8))

    # An aligned slot that stays in use makes LLVM align the stack. Without it, spilled accumulators
    # straddle cache lines in three processes out of four.
    slot = cgutils.alloca_once(builder, _INDEX)
    slot.align = 8 * WIDTH
    builder.asm(ir.FunctionType(ir.VoidType(), [slot.type]), "", "r", [slot], side_effect=True)
    h = [Lanes(builder, spread(builder.load(bandwidth(j)))) for j in range(d)]
    query = [Lanes(builder, spread(builder.load(queries(q, j)))) for j in range(d)]
    for places in passes:
        # The rows come in no order, so fetch this one from memory while its terms are summed.
        hint = [sums(target, places[0]), *map(_FLAG, (1, 3, 1))]
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in hint])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), hint)
        totals = {k: cgutils.alloca_once_value(builder, vector(None)) for k in places}
        with ExitStack() as nest:
            run, _ = nest.enter_context(cgutils.for_range_slice(builder, first, last, _INDEX(1)))
            start, stop = builder.load(runs(run, 0)), builder.load(runs(run, 1))
            remaining = cgutils.alloca_once_value(builder, spread(builder.sub(stop, start)))
            i, _ = nest.enter_context(cgutils.for_range_slice(builder, start, stop, _INDEX(width)))
            # Counting down in a vector is faster, but takes a register, which only AVX-512 has to spare.
            left = builder.load(remaining) if width == 8 else spread(builder.sub(stop, i))
            builder.store(builder.sub(left, indices(width)), remaining)
            live = Lanes(builder, builder.icmp_signed(">", left, indices(list(range(width)))))
            for k, term in formula(Entries(row, [row(j) - x for j, x in enumerate(query)], h, live)):
                if k == 0 and sparse:
                    mask = builder.bitcast((term > 0).value, ir.IntType(width))
                    nest.enter_context(builder.if_then(cgutils.is_not_null(builder, mask)))
                if k in places:
                    builder.store((term + Lanes(builder, builder.load(totals[k]))).value, totals[k])
        vectors = [builder.load(totals[k]) for k in places]
        for k in range(0, len(places), width):
            _add_across(builder, vectors[k : k + width], sums(target, places[k]))


def _add_across(builder: Any, vectors: list[Any], place: Any) -> None:
    """Add the sum of each vector's lanes to consecutive floats. Pairs of vectors share every addition."""
    count, width = len(vectors), vectors[0].type.count
    vectors = vectors + [vectors[0].type(None)] * (width - count)
    while len(vectors) > 1:
        pair = vectors.pop(0), vectors.pop(0)
        evens, odds = (_picked(builder, range(first, 2 * width, 2), *pair) for first in (0, 1))
        vectors.append(builder.fadd(evens, odds))
    totals = _picked(builder, range(count), vectors[0], vectors[0])
    place = builder.bitcast(place, totals.type.as_pointer())
    builder.store(builder.fadd(builder.load(place, align=8), totals), place, align=8)


def _picked(builder: Any, lanes: Any, left: Any, right: Any) -> Any:
    """The listed lanes of two vectors that are laid end to end."""
    return builder.shuffle_vector(left, right, ir.VectorType(_FLAG, len(lanes))(list(lanes)))
