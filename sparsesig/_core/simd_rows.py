"""A few vectors of `simd.Lanes` as one value, so that a kernel's register block is one statement.

``Rows`` behave as an array of shape (count, LANES): ``+ - * /`` and ``<`` broadcast with `Lanes`
and with scalars, and ``<`` gives 1 or 0. numba's time to compile grows with the statements that it
reads, so this is far quicker to compile than the same loop unrolled by hand.
`starts` is always a tuple, with the offset of each row.
"""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from .arrays import Array
from .simd import (
    FLAGS,
    LANES,
    LanesType,
    address,
    emit_splat,
    emit_transpose,
    lanes_at,
    operation,
    plain,
    shuffle,
)

Rows: TypeAlias = Any

FOUR_ROWS = tuple(range(0, 4 * LANES, LANES))
EIGHT_ROWS = tuple(range(0, 8 * LANES, LANES))

_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _RowsType(types.Type):  # type: ignore[misc]
    """Always of float32."""

    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(name=f"Rows({count})")


@register_model(_RowsType)
class _RowsModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, rows: _RowsType) -> None:
        super().__init__(manager, rows, ir.ArrayType(_VECTOR, rows.count))


def _vectors(context: Any, builder: Any, value: Any, kind: Any, count: int) -> list[Any]:
    if isinstance(kind, _RowsType):
        return list(cgutils.unpack_tuple(builder, value, count))
    if not isinstance(kind, LanesType):
        value = emit_splat(builder, context.cast(builder, value, kind, types.float32))
    return [value] * count


def _define_operator(function: Callable[[Any, Any], Any], emit_one: Callable[..., Any]) -> None:
    @type_callable(function)
    def infer(context: Any) -> Any:
        return lambda a, b: next((kind for kind in (a, b) if isinstance(kind, _RowsType)), None)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        count = signature.return_type.count
        operands = [_vectors(context, builder, args[i], signature.args[i], count) for i in (0, 1)]
        results = [emit_one(builder, a, b) for a, b in zip(*operands, strict=True)]
        return cgutils.pack_array(builder, results)

    lower_builtin(function, _RowsType, _RowsType)(emit)
    for other in LanesType, types.Number:
        lower_builtin(function, _RowsType, other)(lower_builtin(function, other, _RowsType)(emit))


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=FLAGS)


def _emit_less(builder: Any, a: Any, b: Any) -> Any:
    one, zero = (ir.Constant(_VECTOR, [value] * LANES) for value in (1.0, 0.0))
    return builder.select(builder.fcmp_ordered("<", a, b), one, zero)


_define_operator(operator.add, _arithmetic("fadd"))
_define_operator(operator.iadd, _arithmetic("fadd"))
_define_operator(operator.sub, _arithmetic("fsub"))
_define_operator(operator.mul, _arithmetic("fmul"))
_define_operator(operator.truediv, _arithmetic("fdiv"))
_define_operator(operator.lt, _emit_less)


def _addresses(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    array_type, offset_type, starts_type = signature.args[:3]
    offset = context.cast(builder, args[1], offset_type, types.intp)
    starts = [
        context.cast(builder, builder.extract_value(args[2], i), kind, types.intp)
        for i, kind in enumerate(starts_type)
    ]
    return [
        address(context, builder, array_type, args[0], builder.add(offset, start), LANES)
        for start in starts
    ]


def _is_plain(array: Any) -> bool:
    return bool(array.layout == "C" and array.dtype == types.float32)


@operation(lambda array, offset, starts: plain([lanes_at(array, offset + s) for s in starts]))
def load_rows(typing: Any, array: Any, offset: Any, starts: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        places = _addresses(context, builder, signature, args)
        return cgutils.pack_array(builder, [builder.load(place, align=4) for place in places])

    return (_RowsType(len(starts))(array, offset, starts), emit) if _is_plain(array) else None


def _store_plain(array: Any, offset: int, starts: tuple[int, ...], rows: Any) -> None:
    for start, row in zip(starts, rows, strict=True):
        lanes_at(array, offset + start)[:] = row


@operation(_store_plain)
def store_rows(typing: Any, array: Any, offset: Any, starts: Any, rows: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        for i, place in enumerate(_addresses(context, builder, signature, args)):
            builder.store(builder.extract_value(args[3], i), place, align=4)

    fits = _is_plain(array) and rows.count == len(starts)
    return (types.void(array, offset, starts, rows), emit) if fits else None


@operation(lambda starts: plain(np.zeros((len(starts), LANES), np.float32)))
def zero_rows(typing: Any, starts: Any) -> Any:
    """As many rows as `starts` has entries."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return ir.Constant(context.get_value_type(signature.return_type), None)

    return _RowsType(len(starts))(starts), emit


@operation(lambda array, offset: tuple(array.flat[offset : offset + LANES].tolist()))
def eight_starts(typing: Any, array: Any, offset: Any) -> Any:
    """The eight integers from `offset` on, as a tuple."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = context.cast(builder, args[1], offset, types.intp)
        indices = [builder.add(first, first.type(i)) for i in range(LANES)]
        values = [builder.load(address(context, builder, array, args[0], i, 1)) for i in indices]
        return context.make_tuple(builder, signature.return_type, values)

    fits = array.layout == "C"
    return (types.UniTuple(array.dtype, LANES)(array, offset), emit) if fits else None


@operation(lambda lanes, rows: lanes + rows.sum(axis=0))
def add_rows(typing: Any, lanes: Any, rows: Any) -> Any:
    """`lanes` plus every row."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = args[0]
        for row in cgutils.unpack_tuple(builder, args[1], rows.count):
            vector = builder.fadd(vector, row, flags=FLAGS)
        return vector

    return lanes(lanes, rows), emit


@operation(lambda rows: np.asarray(rows).sum())
def total(typing: Any, rows: Any) -> Any:
    """The sum of all entries."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, *others = cgutils.unpack_tuple(builder, args[0], rows.count)
        for other in others:
            vector = builder.fadd(vector, other)
        for distance in 4, 2, 1:
            order = [lane ^ distance for lane in range(LANES)]
            vector = builder.fadd(vector, shuffle(builder, vector, vector, order))
        return builder.extract_element(vector, ir.IntType(32)(0))

    return types.float32(rows), emit


@operation(lambda rows: rows.T)
def transposed(typing: Any, rows: Any) -> Any:
    """The columns of eight rows."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vectors = cgutils.unpack_tuple(builder, args[0], LANES)
        return cgutils.pack_array(builder, emit_transpose(builder, vectors))

    return (rows(rows), emit) if rows.count == LANES else None


def linear_map(*stages: Array) -> Any:
    """The operation that multiplies rows by each of these constant matrices in turn.

    Entries that are zero cost nothing, and those that are 1 or -1 cost an addition.
    """

    def combined(builder: Any, weights: Array, vectors: list[Any]) -> Any:
        terms = [
            builder.fmul(vector, ir.Constant(_VECTOR, [weight] * LANES), flags=FLAGS)
            for weight, vector in zip(weights.round(12).tolist(), vectors, strict=True)
            if weight
        ]
        return reduce(lambda a, b: builder.fadd(a, b, flags=FLAGS), terms)

    def multiply(typing: Any, rows: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            vectors = cgutils.unpack_tuple(builder, args[0], rows.count)
            for matrix in stages:
                vectors = [combined(builder, weights, vectors) for weights in matrix]
            return cgutils.pack_array(builder, vectors)

        return rows(rows), emit

    product = reduce(lambda done, matrix: matrix @ done, stages).astype(np.float32)
    return operation(lambda rows: plain(product @ rows))(multiply)
