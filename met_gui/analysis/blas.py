"""Keeping OpenBLAS to one thread while small matrices are worked on.

Its helper threads gain nothing at these sizes, and they spin while they wait, on the core that the tick needs.
"""

import ctypes
import importlib
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import product

_Pool = tuple[Callable[[], int], Callable[[int], None]]  # gets and sets the number of threads

_lock = threading.Lock()
_users: list[object] = []
_own_counts: list[int] = []


@cache
def _pools() -> list[_Pool]:
    """Return NumPy's and SciPy's pools, as far as their extension modules lead to them."""
    pools: list[_Pool] = []
    for module in ("numpy.linalg._umath_linalg", "scipy.linalg._flapack"):
        with suppress(ImportError, OSError):
            library = ctypes.CDLL(importlib.import_module(module).__file__)
            for prefix, suffix in product(("scipy_openblas", "openblas"), ("64_", "")):
                names = f"{prefix}_get_num_threads{suffix}", f"{prefix}_set_num_threads{suffix}"
                if all(hasattr(library, name) for name in names):
                    pools.append((getattr(library, names[0]), getattr(library, names[1])))
                    break
    return pools


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """May be nested, and used from several threads. The last to leave puts the user's own setting back."""
    with _lock:
        if not _users:
            _own_counts[:] = [get_count() for get_count, _ in _pools()]
            for _, set_count in _pools():
                set_count(1)
        _users.append(None)
    try:
        yield
    finally:
        with _lock:
            _users.pop()
            if not _users:
                for (_, set_count), count in zip(_pools(), _own_counts, strict=True):
                    set_count(count)
