"""Asking the processor to fetch memory that a kernel is about to write."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from met_gui.jit.compiling import inlined

_WORDS_A_LINE = 8  # of the cache
_BYTES, _INT = ir.IntType(8).as_pointer(), ir.IntType(32)
_FOR_WRITING, _INTO_EVERY_CACHE, _AS_DATA = _INT(1), _INT(3), _INT(1)


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch_line(_typing: Any, values: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(values)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), _BYTES)
        kind = ir.FunctionType(ir.VoidType(), [_BYTES, _INT, _INT, _INT])
        function = builder.module.declare_intrinsic("llvm.prefetch", [_BYTES], kind)
        builder.call(function, [address, _FOR_WRITING, _INTO_EVERY_CACHE, _AS_DATA])
        return context.get_dummy_value()

    return types.void(values, types.int64), emit


@inlined
def prefetch(values: NDArray[np.float64]) -> None:
    """Begin to bring an array into the cache. It changes no value."""
    for k in range(0, len(values), _WORDS_A_LINE):
        _prefetch_line(values, k)
