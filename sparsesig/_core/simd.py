"""Eight floats as one value inside a kernel, for loops that LLVM will not vectorise by itself.

``Lanes`` support ``+ - * /``. They are LLVM's portable vectors, so any processor runs them.
Offsets count elements from the start of a C-contiguous array, and are never checked.
Under ``NUMBA_DISABLE_JIT`` lanes are NumPy arrays, and each operation is its plain twin.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 8
Lanes: TypeAlias = Any

FLAGS = ("contract", "nsz")
_INDEX = ir.IntType(32)
# Shuffles between vectors at each distance. Only the last crosses the halves of a register.
_TRANSPOSE_STAGES = (
    (1, ([0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15])),
    (2, ([0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15])),
    (4, ([0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15])),
)


class LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"Lanes({dtype})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, LANES))


def _define_operator(function: Callable[[Any, Any], Any], instruction: str) -> None:
    @type_callable(function)
    def infer(context: Any) -> Any:
        return lambda a, b: a if isinstance(a, LanesType) and a == b else None

    @lower_builtin(function, LanesType, LanesType)
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args, flags=FLAGS)


_define_operator(operator.add, "fadd")
_define_operator(operator.iadd, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.isub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


class _PlainLanes(np.ndarray[Any, Any]):
    """A value like the compiled one, so that ``a += b`` leaves other names for `a` alone."""

    def __iadd__(self, other: Any) -> Any:  # type: ignore[misc]
        return self + other

    def __isub__(self, other: Any) -> Any:  # type: ignore[misc]
        return self - other


def plain(values: Any) -> Any:
    return np.array(values).view(_PlainLanes)


def operation(twin: Callable[..., Any]) -> Callable[[Any], Any]:
    """Define an operation by the code that it emits, which must do what `twin` does."""
    return lambda definition: twin if config.DISABLE_JIT else intrinsic(definition)


def lanes_at(array: Any, offset: int) -> Any:
    return array.reshape(-1)[int(offset) : int(offset) + LANES]


def _mixed_bits(values: Any, bits: Any, mask: int) -> Any:
    return (values.view(np.int32) & ~np.int32(mask) | bits).view(np.float32)


def shuffle(builder: Any, a: Any, b: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INDEX, len(order)), order))


def emit_splat(builder: Any, value: Any) -> Any:
    blank = ir.Constant(ir.VectorType(value.type, LANES), ir.Undefined)
    return shuffle(builder, builder.insert_element(blank, value, _INDEX(0)), blank, [0] * LANES)


def emit_transpose(builder: Any, vectors: list[Any]) -> list[Any]:
    for distance, orders in _TRANSPOSE_STAGES:
        pairs = [(vectors[i], vectors[i + distance]) for i in range(LANES) if not i & distance]
        vectors = [shuffle(builder, *pair, order) for pair in pairs for order in orders]
    return vectors[::2] + vectors[1::2]


def address(context: Any, builder: Any, kind: Any, value: Any, offset: Any, width: int) -> Any:
    """A pointer to `width` elements of an array, or to a scalar if that is 1."""
    fields = context.data_model_manager[kind]  # far less code than numba's proxy of an array
    if config.BOUNDSCHECK:
        for index in offset, builder.add(offset, offset.type(width - 1)):
            cgutils.do_boundscheck(context, builder, index, fields.get(builder, value, "nitems"))
    pointer = builder.gep(fields.get(builder, value, "data"), [offset])
    vector = ir.VectorType(context.get_value_type(kind.dtype), width)
    return pointer if width == 1 else builder.bitcast(pointer, vector.as_pointer())


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    offset = context.cast(builder, args[1], signature.args[1], types.intp)
    return address(context, builder, signature.args[0], args[0], offset, LANES)


@operation(lambda array, offset: plain(lanes_at(array, offset)))
def load(typing: Any, array: Any, offset: Any) -> Any:
    """The eight elements from `offset` on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return (LanesType(array.dtype)(array, offset), emit) if array.layout == "C" else None


@operation(lambda array, offset, lanes: np.copyto(lanes_at(array, offset), lanes))
def store(typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    fits = array.layout == "C" and array.dtype == lanes.dtype
    return (types.void(array, offset, lanes), emit) if fits else None


@operation(lambda array, offset: None)
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    """Start to bring an element into the cache. It is only a hint, so any offset is safe."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INDEX, _INDEX, _INDEX])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, _INDEX(0), _INDEX(3), _INDEX(1)])  # read, keep near, data

    return types.void(array, types.intp), emit


@operation(lambda value: plain(np.full(LANES, value)))
def splat(typing: Any, value: Any) -> Any:
    """`value` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit_splat(builder, args[0])

    return LanesType(value)(value), emit


def _define_shuffles(first: list[int], second: list[int]) -> Any:
    def shuffles(typing: Any, a: Any, b: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            pair = [shuffle(builder, args[0], args[1], order) for order in (first, second)]
            return context.make_tuple(builder, signature.return_type, pair)

        return types.UniTuple(a, 2)(a, b), emit

    return operation(lambda a, b: tuple(plain(np.append(a, b)[[first, second]])))(shuffles)


# Sixteen consecutive elements to their even and odd ones, and back.
deinterleave = _define_shuffles([0, 2, 4, 6, 8, 10, 12, 14], [1, 3, 5, 7, 9, 11, 13, 15])
interleave = _define_shuffles([0, 8, 1, 9, 2, 10, 3, 11], [4, 12, 5, 13, 6, 14, 7, 15])


@operation(lambda rows: tuple(plain(rows).T))
def transpose(typing: Any, rows: Any) -> Any:
    """The columns of a tuple of eight rows."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        columns = emit_transpose(builder, cgutils.unpack_tuple(builder, args[0], LANES))
        return context.make_tuple(builder, signature.return_type, columns)

    return rows(rows), emit


@operation(lambda a, b, yes, no: plain(np.where(a < b, yes, no)))
def where_less(typing: Any, a: Any, b: Any, yes: Any, no: Any) -> Any:
    """`yes` in the lanes where ``a < b``, and `no` in the others."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", args[0], args[1]), args[2], args[3])

    return yes(a, b, yes, no), emit


@operation(_mixed_bits)
def with_low_bits(typing: Any, values: Any, bits: Any, mask: Any) -> Any:
    """Float32 `values` whose bits under the integer `mask` come from the int32 lanes `bits`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        keep = builder.not_(context.cast(builder, args[2], mask, types.int32))
        kept = builder.and_(builder.bitcast(args[0], args[1].type), emit_splat(builder, keep))
        return builder.bitcast(builder.or_(kept, args[1]), args[0].type)

    return values(values, bits, mask), emit
