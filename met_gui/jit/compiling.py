"""The decorators that compile kernels, and the records that kernels work on.

A kernel takes the model as data, writes in place, allocates nothing and never holds the GIL.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numpy.typing import NDArray

from met_gui.jit.cache import KernelCache, cache_folder, can_cache


class _LinkOnlyLibrary(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class LinkOnly(Compiler):  # type: ignore[misc]
    """Compiles a function only to be linked into others.

    By itself numba optimises every function with all its callees, and makes machine code for it. For a deep tree of
    small functions that takes several times as long as doing it once, for the entry point.
    """

    def compile_extra(self, function: Any) -> Any:
        context = self.state.targetctx
        self.state.library = _LinkOnlyLibrary(context.codegen(), function.__qualname__)
        self.state.flags.no_compile = True
        result = super().compile_extra(function)
        stand_in: Any = [].copy  # numba knows a compiled function by a built-in one, which here is never called
        context.insert_user_function(stand_in, result.fndesc, [result.library])
        return result._replace(entry_point=stand_in)


# One element of a structured array, and the array. Their dtypes list the fields.
Record = Any
Records = NDArray[Any]
# In a kernel int() leaves an unsigned number unsigned, and each type of argument would be compiled apart.
signed = cast(Callable[[Any], int], np.int64)

_Function = TypeVar("_Function", bound=Callable[..., Any])
# Fused multiply-add is the only liberty: the rest of fastmath would hide NaN from the tick's own check.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}, "_nrt": False, "no_cfunc_wrapper": True}
_INNER_OPTIONS = _OPTIONS | {"no_cpython_wrapper": True, "pipeline_class": LinkOnly}


def record_type(**fields: Any) -> np.dtype[np.void]:
    """Return an aligned structured dtype. A field is a type, a type with a shape, or the shape of floats."""

    def is_typed(kind: Any) -> bool:
        return isinstance(kind[0] if isinstance(kind, tuple) else kind, type)

    return np.dtype(
        [(name, kind if is_typed(kind) else (np.float64, kind)) for name, kind in fields.items()], align=True
    )


def inlined(function: _Function) -> _Function:
    """Compile a small helper into its callers. Python cannot call it."""
    return cast(_Function, numba.njit(function, forceinline=True, **_INNER_OPTIONS))


def kernel(function: _Function) -> _Function:
    """Compile a function for other kernels. Python cannot call it."""
    # numba would otherwise hand an inlined caller's option on, to all that this function reaches.
    return cast(_Function, numba.njit(function, forceinline=False, **_INNER_OPTIONS))


def in_python(function: _Function) -> _Function:
    """Return a kernel that calls no other as the plain function that it was written as."""
    return cast(_Function, cast(Any, function).py_func)


def entry_point(function: _Function) -> _Function:
    """Compile a function for Python to call, and keep it on disk."""
    compiled, folder = numba.njit(function, **_OPTIONS), cache_folder(function.__module__)
    compiled._cache = KernelCache(folder, function.__name__, writable=can_cache())
    return cast(_Function, compiled)
