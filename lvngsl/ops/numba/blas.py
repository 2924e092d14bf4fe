"""BLAS's matrix product for kernels. Unlike ``np.dot``, it adds to its output and takes pointers."""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

_SYMBOL = "lvngsl_sgemm"
"""A cached kernel cannot hold an address, which changes between processes, so it refers to this name."""
binding.add_symbol(_SYMBOL, get_cython_function_address("scipy.linalg.cython_blas", "sgemm"))


@intrinsic(prefer_literal=True)
def gemm(_: Any, layout: Any, left: Any, right: Any, out: Any, shape: Any, accumulates: Any) -> Any:
    """Compute ``out = left @ right`` on contiguous row-major matrices, or add to ``out`` if ``accumulates``.

    ``shape`` is (rows, inner size, columns). The letters of ``layout`` say whether ``left`` and ``right`` are stored
    transposed (T) or not (N).
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        (row_count, inner_size, column_count), float32 = cgutils.unpack_tuple(builder, args[4]), ir.FloatType()
        left_layout, right_layout = layout.literal_value
        left_stride = row_count if left_layout == "T" else inner_size
        right_stride = inner_size if right_layout == "T" else column_count
        # BLAS is column-major, so it computes the transposed product. It takes every scalar by reference.
        arguments = [
            *(cgutils.int8_t(ord(letter)) for letter in (right_layout, left_layout)),
            *(column_count, row_count, inner_size, float32(1), args[2], right_stride, args[1], left_stride),
            *(builder.uitofp(args[5], float32), args[3], column_count),
        ]
        references = [
            value if value.type.is_pointer else cgutils.alloca_once_value(builder, value) for value in arguments
        ]
        function_type = ir.FunctionType(ir.VoidType(), [reference.type for reference in references])
        builder.call(cgutils.get_or_insert_function(builder.module, function_type, _SYMBOL), references)

    return types.void(layout, left, right, out, types.UniTuple(types.int32, 3), types.boolean), generate
