"""Compiling a function only to be linked into others.

By itself numba optimises every function with all its callees, and makes machine code for it. For a deep tree of small
functions that takes several times as long as doing it once, for the entry point.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _LinkOnlyLibrary(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class LinkOnly(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        context = self.state.targetctx
        self.state.library = _LinkOnlyLibrary(context.codegen(), function.__qualname__)
        self.state.flags.no_compile = True
        result = super().compile_extra(function)
        stand_in: Any = [].copy  # numba knows a compiled function by a built-in one, which here is never called
        context.insert_user_function(stand_in, result.fndesc, [result.library])
        return result._replace(entry_point=stand_in)
