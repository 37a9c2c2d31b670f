"""How kernels are compiled and cached.

A kernel takes the model as data, writes in place, allocates nothing and never holds the GIL.
"""

import hashlib
import os
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from numpy.typing import NDArray

from met_gui.dynamics.linking import LinkOnly
from met_gui.paths import PACKAGE

# One element of a structured array, and the array. Their dtypes list the fields.
Record = Any
Records = NDArray[Any]
# In a kernel int() leaves an unsigned number unsigned, and each type of argument would be compiled apart.
signed = cast(Callable[[Any], int], np.int64)

_Function = TypeVar("_Function", bound=Callable[..., Any])
_IMPORT = re.compile(rb"^from met_gui\.([\w.]+) import (\w*)", re.MULTILINE)
# Fused multiply-add is the only liberty: the rest of fastmath would hide NaN from the tick's own check.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}, "_nrt": False, "no_cfunc_wrapper": True}
_INNER_OPTIONS = _OPTIONS | {"no_cpython_wrapper": True, "pipeline_class": LinkOnly}


def record_type(**fields: Any) -> np.dtype[np.void]:
    """Return an aligned structured dtype. A field is a type, or the shape of an array of floats."""
    return np.dtype(
        [(name, kind) if isinstance(kind, type) else (name, np.float64, kind) for name, kind in fields.items()],
        align=True,
    )


def cache_root() -> Path:
    return Path(os.environ.get("MET_CACHE_DIR") or platformdirs.user_cache_dir("met"))


@cache
def _source(module: str) -> bytes:
    path = PACKAGE.joinpath(*module.split(".")).with_suffix(".py")
    return path.read_bytes() if path.is_file() else b""


@cache
def cache_folder(module: str) -> Path:
    """Return where the entry points of a module, such as "simulation.compiled.loop", are kept once compiled.

    numba misses a change to a callee or a constant in another file, so the folder is named by all that they import.
    """
    found, waiting = set(), [module, "dynamics.linking", "dynamics.references"]
    while waiting:
        name = waiting.pop()
        if name not in found:
            found.add(name)
            if b"met_gui.dynamics.compiling" in _source(name):
                for home, first in _IMPORT.findall(_source(name)):
                    waiting += [home.decode(), f"{home.decode()}.{first.decode()}"]
    digest = hashlib.sha256(b"".join([numba.__version__.encode(), *map(_source, sorted(found))]))
    # numba keeps each installation's apart, so what another has compiled must not count as done.
    return cache_root() / f"kernels-{digest.hexdigest()[:16]}" / hashlib.sha256(bytes(PACKAGE)).hexdigest()[:8]


@cache
def can_cache() -> bool:
    try:
        cache_root().mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(cache_root(), os.W_OK)


def inlined(function: _Function) -> _Function:
    """Compile a small helper into its callers. Python cannot call it."""
    return cast(_Function, numba.njit(function, forceinline=True, **_INNER_OPTIONS))


def kernel(function: _Function) -> _Function:
    """Compile a function for other kernels. Python cannot call it."""
    return cast(_Function, numba.njit(function, **_INNER_OPTIONS))


def in_python(function: _Function) -> _Function:
    """Return a kernel that calls no other as the plain function that it was written as."""
    return cast(_Function, cast(Any, function).py_func)


@cache
def _announce_compiling() -> None:
    if sys.stderr and sys.stderr.isatty():
        again = "Later runs need not" if can_cache() else "Every run must, until `met doctor`'s advice is followed"
        print(f"MET is compiling each part at its first use, for up to half a minute. {again}.", file=sys.stderr)


def entry_point(function: _Function) -> _Function:
    """Compile a function for Python to call, and keep it on disk."""
    # numba reads the folder while decorating; putting it back leaves the user's own numba code alone.
    folder = cache_folder(function.__module__.removeprefix("met_gui."))
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        compiled = numba.njit(function, cache=can_cache(), **_OPTIONS)
    finally:
        numba.config.CACHE_DIR = users_folder
    # numba's own loader would first import all that compiling needs, which is a sixth of the console's start.
    load = compiled._cache._load_overload if can_cache() else lambda *key: None
    compiled._cache.load_overload = lambda *key: load(*key) or _announce_compiling()
    return cast(_Function, compiled)
