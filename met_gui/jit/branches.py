"""Telling the compiler which way a branch seldom goes.

Left to itself it takes every test of a float against zero to be true, so it gives its registers and the straight path
to what most runs never use.
"""

from typing import TYPE_CHECKING, Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_BIT, _DOUBLE = ir.IntType(1), ir.DoubleType()
_USUAL = 0.96  # with more, it would stop inlining into the rare path, which is the usual one for some models


def _rarely(_typing: Any, condition: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if isinstance(condition, types.Float):
            holds = builder.fcmp_ordered("!=", arguments[0], arguments[0].type(0.0))
        else:
            holds = context.is_true(builder, condition, arguments[0])
        kind = ir.FunctionType(_BIT, [_BIT, _BIT, _DOUBLE])
        expect = builder.module.declare_intrinsic("llvm.expect.with.probability", [_BIT], kind)
        return builder.call(expect, [holds, _BIT(0), _DOUBLE(_USUAL)])

    return types.boolean(condition), emit


if TYPE_CHECKING:

    def rarely(condition: float) -> bool:
        """Return whether a condition holds, or a number is not zero. NaN counts as zero, which saves a branch."""

else:
    rarely = intrinsic(_rarely)
