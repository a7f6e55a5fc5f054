"""Eight floats as one value inside a kernel, for loops that LLVM will not vectorise by itself.

``Lanes`` support ``+ - * /``. They are LLVM's portable vectors, so any processor runs them.
Offsets count elements from the start of a C-contiguous array, and are never checked.
Kernels in other files cache this code: delete their ``__pycache__`` after changing it.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 8
Lanes: TypeAlias = Any

_FLAGS = ("contract", "nsz")
_INDEX = ir.IntType(32)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"Lanes({dtype})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, LANES))


def _define_operator(function: Callable[[Any, Any], Any], instruction: str) -> None:
    @type_callable(function)
    def infer(context: Any) -> Any:
        return lambda a, b: a if isinstance(a, _LanesType) and a == b else None

    @lower_builtin(function, _LanesType, _LanesType)
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args, flags=_FLAGS)


_define_operator(operator.add, "fadd")
_define_operator(operator.iadd, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.isub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


def _shuffle(builder: Any, a: Any, b: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INDEX, len(order)), order))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array_type, offset_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    offset = context.cast(builder, args[1], offset_type, types.intp)
    if config.BOUNDSCHECK:
        for index in offset, builder.add(offset, offset.type(LANES - 1)):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    vector = context.get_value_type(_LanesType(array_type.dtype))
    return builder.bitcast(builder.gep(array.data, [offset]), vector.as_pointer())


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    """The eight elements from `offset` on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return (_LanesType(array.dtype)(array, offset), emit) if array.layout == "C" else None


@intrinsic
def store(typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    fits = array.layout == "C" and array.dtype == lanes.dtype
    return (types.void(array, offset, lanes), emit) if fits else None


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """`value` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        blank = ir.Constant(context.get_value_type(signature.return_type), ir.Undefined)
        first = builder.insert_element(blank, args[0], _INDEX(0))
        return _shuffle(builder, first, blank, [0] * LANES)

    return _LanesType(value)(value), emit


def _define_shuffles(first: list[int], second: list[int]) -> Any:
    def shuffles(typing: Any, a: Any, b: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            pair = [_shuffle(builder, args[0], args[1], order) for order in (first, second)]
            return context.make_tuple(builder, signature.return_type, pair)

        return types.UniTuple(a, 2)(a, b), emit

    return intrinsic(shuffles)


# Sixteen consecutive elements to their even and odd ones, and back.
deinterleave = _define_shuffles([0, 2, 4, 6, 8, 10, 12, 14], [1, 3, 5, 7, 9, 11, 13, 15])
interleave = _define_shuffles([0, 8, 1, 9, 2, 10, 3, 11], [4, 12, 5, 13, 6, 14, 7, 15])
