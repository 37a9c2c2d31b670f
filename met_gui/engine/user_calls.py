"""Calling a user's code from the tick, and giving up on a call that never returns.

A thread cannot be killed. So while there is such code the loop runs on a thread of its own, which a supervisor watches.
If a call takes too long, the supervisor abandons that thread and carries on in a new one. Should the call ever return,
its thread finds that out and sleeps for good, without touching the run.
"""

import contextlib
import ctypes
import os
import queue
import sys
import threading
from _thread import LockType
from collections.abc import Callable
from typing import ClassVar

from met_gui.jit.atomics import Words, compare_and_swap, read_word, store_release, swap_word
from met_gui.jit.closures import call_address, call_for_status
from met_gui.jit.compiling import inlined

# The words: the number of the call in progress, or 0; the calls so far; and 1 once one has been abandoned.
IN_PROGRESS, CALLS, ABANDONED = range(3)
_LOOK = 0.05  # [s] between looks. Counting those, rather than the clock, forgives a computer that stalls as a whole
_PACED_LOOKS, _FLAT_OUT_LOOKS, _URGENT_LOOKS = 20, 100, 6
_MOST_IDLE = 2  # threads
_Results = tuple[list[bool | BaseException], LockType]

if sys.platform == "win32":
    _sleep_for_good = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 4)(lambda *_: threading.Event().wait())
else:
    _sleep_for_good = ctypes.CDLL(None).pause  # a call that returns as the program ends can no longer enter Python
SLEEP_FOR_GOOD = ctypes.cast(_sleep_for_good, ctypes.c_void_p).value or 0
in_use_for_good: list[object] = []  # what abandoned threads may still touch
ctypes.pythonapi.Py_IncRef(ctypes.py_object(in_use_for_good))  # they run on while Python frees its modules at exit


@inlined
def call_user_code(words: Words, address: int, argument: int, sleep_for_good: int) -> int:
    """Return the status of a C function of one pointer."""
    number = words[CALLS] = words[CALLS] + 1
    store_release(words, IN_PROGRESS, number)
    status = call_for_status(address, argument)
    while not compare_and_swap(words, IN_PROGRESS, number, 0):
        call_address(sleep_for_good, 0, 0, 0, 0)
    return status


class _Worker:
    """A thread that does one piece of work after another. Starting a thread for each would slow every short run."""

    idle: ClassVar[list["_Worker"]] = []

    def __init__(self) -> None:
        self._jobs = queue.SimpleQueue[tuple[Callable[[], bool], _Results] | None]()
        self._thread = threading.Thread(target=self._serve, name="met-controller", daemon=True)
        self._thread.start()

    @classmethod
    def take(cls) -> "_Worker":
        try:
            return cls.idle.pop()
        except IndexError:
            return cls()

    def begin(self, work: Callable[[], bool]) -> _Results:
        """Return a list that will get the work's result or error, and a lock that is released then."""
        done = threading.Lock()
        done.acquire()
        results: _Results = [], done
        self._jobs.put((work, results))
        return results

    def retire(self) -> None:
        """Have the thread end once its work does."""
        self._jobs.put(None)

    def demote(self) -> None:
        """It may spin for ever, so let it have only time that nothing else wants."""
        if sys.platform == "linux" and self._thread.native_id:
            with contextlib.suppress(OSError):
                os.sched_setscheduler(self._thread.native_id, os.SCHED_IDLE, os.sched_param(0))

    def _serve(self) -> None:
        while job := self._jobs.get():
            work, (outcomes, done) = job
            try:
                outcomes.append(work())
            except BaseException as error:
                outcomes.append(error)
            del job, work  # an idle thread must keep no run alive
            done.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_Worker.idle.clear)  # a child has none of its parent's threads


def supervise(
    work: Callable[[], bool], words: Words, *, paced: bool, is_urgent: Callable[[], bool], interrupt: Callable[[], None]
) -> bool | None:
    """Return what ``work`` does on another thread, or None if one of its calls had to be abandoned.

    A call gets less time while ``is_urgent``. Ctrl-C calls ``interrupt``, which must make the work end. Paced work may
    change its thread's priority, so that thread is not used again.
    """
    worker, seen, looks = _Worker.take(), 0, 0
    outcomes, done = worker.begin(work)
    while not outcomes:
        try:
            if done.acquire(timeout=_LOOK):
                break
        except KeyboardInterrupt:
            interrupt()
        call = read_word(words, IN_PROGRESS)
        seen, looks = call, looks + 1 if call == seen else 0
        most = _URGENT_LOOKS if is_urgent() else _PACED_LOOKS if paced else _FLAT_OUT_LOOKS
        if call and looks >= most and swap_word(words, IN_PROGRESS, call, 0):
            words[ABANDONED] = 1
            worker.demote()
            worker.retire()
            return None
    if paced or len(_Worker.idle) >= _MOST_IDLE:
        worker.retire()
    else:
        _Worker.idle.append(worker)
    if isinstance(outcome := outcomes.pop(), BaseException):
        raise outcome
    return outcome
