"""How kernels are compiled and cached.

A kernel takes the model as data, writes in place, allocates nothing and never holds the GIL.
"""

import hashlib
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from numpy.typing import NDArray

from met_gui.paths import PACKAGE

# One element of a structured array, and the array. Their dtypes list the fields.
Record = Any
Records = NDArray[Any]

_Function = TypeVar("_Function", bound=Callable[..., Any])
_KERNEL_PACKAGES = ("dynamics", "servo", "motion", "simulation")
_KERNEL_CONSTANTS = ("devices/mailbox.py", "simulation/clock.py")  # files without kernels whose values are compiled in
# Fused multiply-add is the only liberty: the rest of fastmath would hide NaN from the tick's own check.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}, "_nrt": False, "no_cfunc_wrapper": True}


def record_type(**fields: Any) -> np.dtype[np.void]:
    """Return an aligned structured dtype. A field is a type, or the shape of an array of floats."""
    return np.dtype(
        [(name, kind) if isinstance(kind, type) else (name, np.float64, kind) for name, kind in fields.items()],
        align=True,
    )


@cache
def cache_folder() -> Path:
    """Return where compiled kernels are kept.

    numba misses a change to a callee in another file, so the folder is named by all the kernels' sources.
    """
    digest = hashlib.sha256(numba.__version__.encode())
    for package in _KERNEL_PACKAGES:
        for path in sorted((PACKAGE / package).glob("*.py")):
            source = path.read_bytes()
            if b"met_gui.dynamics.compiling" in source:
                digest.update(source)
    for name in _KERNEL_CONSTANTS:
        digest.update((PACKAGE / name).read_bytes())
    root = os.environ.get("MET_CACHE_DIR") or platformdirs.user_cache_dir("met")
    return Path(root) / f"kernels-{digest.hexdigest()[:16]}"


@cache
def can_cache() -> bool:
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(cache_folder(), os.W_OK)


def inlined(function: _Function) -> _Function:
    """Compile a small helper into its callers. Python cannot call it."""
    return cast(_Function, numba.njit(function, no_cpython_wrapper=True, forceinline=True, **_OPTIONS))


def kernel(function: _Function) -> _Function:
    """Compile a function for other kernels. Python cannot call it."""
    return cast(_Function, numba.njit(function, no_cpython_wrapper=True, **_OPTIONS))


def entry_point(function: _Function) -> _Function:
    """Compile a function for Python to call, and keep it on disk."""
    # numba reads the folder while decorating; putting it back leaves the user's own numba code alone.
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(cache_folder())
    try:
        return cast(_Function, numba.njit(function, cache=can_cache(), **_OPTIONS))
    finally:
        numba.config.CACHE_DIR = users_folder
