"""Keeping BLAS to one thread while small matrices are worked on.

Its helper threads gain nothing at these sizes, and they spin while they wait, on the core that the tick needs.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import scipy.linalg  # noqa: F401  # its BLAS must be loaded to be found
from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_users: list[object] = []
_limit = ExitStack()
_controller = cache(ThreadpoolController)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """May be nested, and used from several threads. The last to leave puts the user's own setting back."""
    with _lock:
        if not _users:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _users.append(None)
    try:
        yield
    finally:
        with _lock:
            _users.pop()
            if not _users:
                _limit.close()
