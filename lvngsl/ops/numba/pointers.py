"""Pointers for Numba. Kernels that use them compile several times faster than those that slice arrays.

A null pointer stands for an omitted operand. It is false, and ``pointer + count`` leaves it null.
"""

import operator
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, type_callable

from lvngsl.ops.numba.compilation import subroutine

Pointer = Any
Address = int
"""How Python passes a float32 ``Pointer`` to a kernel. 0 is the null pointer."""


@intrinsic
def to_pointer(_: Any, source: Any) -> Any:
    """Convert an ``Address`` or a contiguous array. An empty array gives a null pointer.

    The pointer does not keep an array alive, so the array must be an argument of the kernel, or be used afterwards.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not isinstance(source, types.Array):
            return builder.inttoptr(args[0], context.get_value_type(signature.return_type))
        array = context.make_array(source)(context, builder, args[0])
        return builder.select(cgutils.is_null(builder, array.nitems), array.data.type(None), array.data)

    return types.CPointer(getattr(source, "dtype", types.float32))(source), generate


@intrinsic
def to_address(_: Any, pointer: Any) -> Any:
    return types.int64(pointer), lambda context, builder, signature, args: builder.ptrtoint(args[0], cgutils.intp_t)


@intrinsic
def reinterpret(_: Any, pointer: Any, element_type: Any) -> Any:
    result = types.CPointer(element_type.dtype)
    return result(pointer, element_type), lambda context, builder, signature, args: builder.bitcast(
        args[0], context.get_value_type(result)
    )


@type_callable(operator.add)
def _type_add(_: Any) -> Any:
    return lambda pointer, count: pointer if isinstance(pointer, types.CPointer) else None


@lower_builtin(operator.add, types.CPointer, types.Integer)
def _lower_add(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.select(cgutils.is_null(builder, args[0]), args[0], builder.gep(args[0], args[1:]))


@type_callable(bool)
def _type_bool(_: Any) -> Any:
    return lambda pointer: types.boolean if isinstance(pointer, types.CPointer) else None


@lower_builtin(bool, types.CPointer)
def _lower_bool(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return cgutils.is_not_null(builder, args[0])


@intrinsic
def fill_zeros(_: Any, out: Any, count: Any) -> Any:
    """Set ``out[:count] = 0``, unless ``out`` is null."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        with builder.if_then(cgutils.is_not_null(builder, args[0])):
            cgutils.memset(builder, args[0], builder.mul(args[1], args[1].type(out.dtype.bitwidth // 8)), 0)

    return types.void(out, types.int64), generate


@intrinsic
def copy_elements(_: Any, source: Any, count: Any, out: Any) -> Any:
    """Set ``out[:count] = source[:count]``. The two ranges are equal or disjoint."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        with builder.if_then(builder.icmp_unsigned("!=", args[0], args[2])):
            cgutils.raw_memcpy(builder, args[2], args[0], args[1], out.dtype.bitwidth // 8)

    return types.void(source, types.int64, out), generate


@subroutine(has_disjoint_pointers=True)
def add_rows(x: Pointer, row_count: int, width: int, out: Pointer, out_stride: int) -> None:
    """Add each row of ``x`` to a row of ``out``. With an ``out_stride`` of 0, that sums the rows."""
    for row in range(row_count):
        for column in range(width):
            out[row * out_stride + column] += x[row * width + column]


@subroutine
def copy_rows(source: Pointer, source_stride: int, row_count: int, width: int, out: Pointer) -> None:
    """With a ``source_stride`` of 0, every row of ``out`` gets the same values."""
    for row in range(row_count):
        copy_elements(source + row * source_stride, width, out + row * width)
