"""The decorators of kernels, which Python calls, and of subroutines, which only compiled code calls."""

import functools
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.cpu_options import FastMathOptions
from numba.core.registry import cpu_target
from numba.extending import lower_builtin, type_callable

from lvngsl.jit import jit

# Allow fused multiply-adds but no reordering of sums. Omit Python's zero-division checks, which block vectorisation.
kernel = jit(fastmath={"contract"}, error_model="numpy")


def subroutine(
    function: Any = None, *, is_inlined: bool = False, reorders_sums: bool = False, has_disjoint_pointers: bool = False
) -> Any:
    """Make ``function`` callable in kernels. It cannot allocate arrays. Each option lets LLVM vectorise more loops.

    Numba would optimise a compiled function and generate its machine code once on its own, and again for each of its
    direct and indirect callers. A subroutine goes through those steps only as a part of a kernel.
    """
    if function is None:
        return functools.partial(
            subroutine, is_inlined=is_inlined, reorders_sums=reorders_sums, has_disjoint_pointers=has_disjoint_pointers
        )

    @functools.cache
    def compile_for(argument_types: tuple[Any, ...]) -> Any:
        flags, context = compiler.Flags(), cpu_target.target_context
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.fastmath = FastMathOptions({"contract", "reassoc"} if reorders_sums else {"contract"})
        flags.error_model, flags.forceinline, flags.noalias = "numpy", is_inlined, has_disjoint_pointers
        library = _UnoptimizedLibrary(context.codegen(), function.__name__)
        return compiler.compile_extra(
            context.typing_context, context, function, argument_types, None, flags, {}, library
        )

    @type_callable(function)
    def type_call(_: Any) -> Callable[..., Any]:
        return functools.wraps(function)(lambda *args: compile_for(tuple(map(types.unliteral, args))).signature)

    @lower_builtin(function, types.VarArg(types.Any))
    def lower_call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        compiled = compile_for(signature.args)
        context.add_linking_libs([compiled.library])
        return context.call_internal(builder, compiled.fndesc, signature, args)

    return function


class _UnoptimizedLibrary(JITCodeLibrary):
    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.blocks and "alwaysinline" not in function.attributes:
                function.attributes.add("noinline")  # a copy at each call site would take long to compile
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
