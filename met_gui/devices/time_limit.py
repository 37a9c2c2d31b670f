"""A time limit on calls that have none of their own, such as a vendor's library or a name server."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

Result = TypeVar("Result")


def within_time(
    work: Callable[[], Result], seconds: float, what: str, if_late: Callable[[], None] = lambda: None
) -> Result:
    """Return what ``work`` does, or raise TimeoutError and leave it running, to be followed by ``if_late``."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    thread = threading.Thread(target=run, name=what, daemon=True)
    thread.start()
    thread.join(seconds)
    if not future.done():
        future.add_done_callback(lambda _: if_late())
        raise TimeoutError(f"{what} took more than {seconds:.2g} s")
    return future.result()
