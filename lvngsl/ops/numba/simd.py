"""Short float32 vectors for Numba. Without them, LLVM keeps a row's running sum in memory, not registers."""

import functools
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model


class Vector(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes, self.llvm = lanes, ir.VectorType(ir.FloatType(), lanes)
        super().__init__(f"Vector({lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


def _get_pointer(context: Any, builder: Any, array_type: Any, array: Any, index: Any, vector: Vector) -> Any:
    is_pointer = isinstance(array_type, types.CPointer)
    data = array if is_pointer else context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), vector.llvm.as_pointer())


def _broadcast(builder: Any, scalar: Any, vector: Vector) -> Any:
    first = builder.insert_element(
        ir.Constant(ir.VectorType(scalar.type, vector.lanes), None), scalar, cgutils.int32_t(0)
    )
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(cgutils.int32_t, vector.lanes), None))


@intrinsic(prefer_literal=True)
def zeros(_: Any, lanes: Any) -> Any:
    vector = Vector(lanes.literal_value)
    return vector(lanes), lambda *_: ir.Constant(vector.llvm, None)


@intrinsic
def load(_: Any, like: Any, array: Any, index: Any) -> Any:
    """Return ``array.flat[index : index + lanes]`` of a pointer or an array, without a bounds check."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_get_pointer(context, builder, array, args[1], args[2], like), align=4)

    return like(like, array, types.int64), generate


@intrinsic
def load_first(_: Any, like: Any, array: Any, index: Any, count: Any) -> Any:
    """Like ``load``, but the lanes from ``count`` on are 0, and their memory is not read."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer, zero = _get_pointer(context, builder, array, args[1], args[2], like), ir.Constant(like.llvm, None)
        lane_indices = ir.Constant(ir.VectorType(cgutils.int32_t, like.lanes), list(range(like.lanes)))
        limit = _broadcast(builder, builder.trunc(args[3], cgutils.int32_t), like)
        arguments = [pointer, cgutils.int32_t(4), builder.icmp_signed("<", lane_indices, limit), zero]
        function_type = ir.FunctionType(like.llvm, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(
            builder.module, function_type, f"llvm.masked.load.v{like.lanes}f32.p0"
        )
        result = cgutils.alloca_once(builder, like.llvm)
        # Processors without masked loads emulate them lane by lane.
        with builder.if_else(builder.icmp_signed("<", args[3], args[3].type(like.lanes))) as (if_partial, if_full):
            with if_partial:
                builder.store(builder.call(function, arguments), result)
            with if_full:
                builder.store(builder.load(pointer, align=4), result)
        return builder.load(result)

    return like(like, array, types.int64, types.int64), generate


@intrinsic
def store(_: Any, vector: Any, array: Any, index: Any) -> Any:
    """Write ``vector`` to ``array.flat[index : index + lanes]`` of a pointer or an array, without a bounds check."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[0], _get_pointer(context, builder, array, args[1], args[2], vector), align=4)

    return types.void(vector, array, types.int64), generate


@intrinsic
def multiply_add(_: Any, factor: Any, vector: Any, addend: Any) -> Any:
    """Return ``factor * vector + addend``. ``factor`` is a vector or a float32."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left = args[0] if isinstance(factor, Vector) else _broadcast(builder, args[0], vector)
        return builder.fadd(builder.fmul(left, args[1], flags=["contract"]), args[2], flags=["contract"])

    return vector(factor, vector, vector), generate


@intrinsic
def maximum(_: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args), *args)

    return left(left, right), generate


def _slice_lanes(builder: Any, vector: Any, start: int, count: int) -> Any:
    indices = ir.Constant(ir.VectorType(cgutils.int32_t, count), list(range(start, start + count)))
    return builder.shuffle_vector(vector, vector, indices)


def _sum_lanes(builder: Any, terms: Any) -> Any:
    """Add one half of the lanes to the other until one lane is left."""
    while count := terms.type.count // 2:
        terms = builder.fadd(*(_slice_lanes(builder, terms, start, count) for start in (0, count)), flags=["contract"])
    return builder.extract_element(terms, cgutils.int32_t(0))


@intrinsic
def sum_lanes(_: Any, vector: Any) -> Any:
    return types.float32(vector), lambda context, builder, signature, args: _sum_lanes(builder, args[0])


@intrinsic
def dot(_: Any, left: Any, right: Any) -> Any:
    """Sum the products in one chain of 16 lanes, in which every addition fuses with a multiplication."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        count = min(left.lanes, 16)
        terms = (
            builder.fmul(*(_slice_lanes(builder, vector, start, count) for vector in args), flags=["contract"])
            for start in range(0, left.lanes, count)
        )
        return _sum_lanes(builder, functools.reduce(functools.partial(builder.fadd, flags=["contract"]), terms))

    return types.float32(left, right), generate


@intrinsic
def find_nonzero_lanes(_: Any, vector: Any) -> Any:
    """Return a bit mask of the nonzero lanes among 64. NaN counts as nonzero."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(builder.fcmp_unordered("!=", args[0], ir.Constant(vector.llvm, None)), ir.IntType(64))

    return types.int64(vector), generate


@intrinsic
def count_trailing_zeros(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, args: builder.cttz(args[0], cgutils.true_bit)


@intrinsic
def count_set_bits(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def prefetch(_: Any, like: Any, array: Any, index: Any) -> Any:
    """Prefetch the cache lines that ``load`` would read."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        start = builder.bitcast(_get_pointer(context, builder, array, args[1], args[2], like), cgutils.voidptr_t)
        for offset in range(0, 4 * like.lanes, 64):
            builder.call(function, [builder.gep(start, [cgutils.intp_t(offset)]), *map(cgutils.int32_t, (0, 2, 1))])

    return types.void(like, array, types.int64), generate
