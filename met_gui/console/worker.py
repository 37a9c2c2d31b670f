"""Tasks: work that reports progress and can be cancelled, on a thread or in a worker process. Nothing here needs Qt.

A thread shares the GIL with the window, and an engaged device switches off if the window is held up. So work that
computes at length calls ``in_worker``, which passes the call to another process.
"""

import atexit
import contextlib
import copyreg
import os
import pickle
import subprocess
import threading
import time
import traceback
from collections.abc import Callable
from typing import IO, Any, ParamSpec, Protocol, TypeVar

from met_gui.errors import MetError
from met_gui.paths import OWN_GROUP, own_command
from met_gui.terminal import take_standard_input

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_REPORT_PERIOD = 0.05  # [s]
_GRACE = 10.0  # [s] for cancelled work to clear away a half-written file
_MOST_IDLE = 2  # workers that are kept, since one takes a second or two to start


class Progress(Protocol):
    """Is told the share that is done. It raises if the work has been cancelled."""

    def __call__(self, share: float, stage: str = "", /) -> None: ...


class _Cancelled(BaseException):
    """Unwinds the work. It is no Exception, so that a reader that forgives bad files does not swallow it."""


class Task(threading.Thread):
    """Work on a thread. Once it has ended it has a ``result`` or an ``error``, unless it was cancelled."""

    def __init__(self, work: Callable[[Progress], object]) -> None:
        super().__init__(name="met-job", daemon=True)
        self._work: Callable[[Progress], object] | None = work
        self.progress = (0.0, "")
        self.result: object = None
        self.error: Exception | None = None
        self.cancelled = False  # the work gives up at its next report of progress

    def run(self) -> None:
        work, self._work = self._work, None  # it may hold a whole engine
        assert work
        try:
            self.result = work(self._report)
        except _Cancelled:
            pass
        except Exception as error:
            self.error = error

    def _report(self, share: float, stage: str = "") -> None:
        if self.cancelled:
            raise _Cancelled
        self.progress = (share, stage)


def _feature(number: int) -> object:
    from met_gui.features.catalog import FEATURES

    return FEATURES[number - 1]


def _send(stream: IO[bytes], message: object) -> None:
    from met_gui.engine.feature import Feature

    pickler = pickle.Pickler(stream, pickle.HIGHEST_PROTOCOL)
    # A feature holds lambdas, and each process has the same ones.
    pickler.dispatch_table = {**copyreg.dispatch_table, Feature: lambda feature: (_feature, (feature.number,))}
    pickler.dump(message)
    stream.flush()


class _Worker:
    """A child process that serves one call at a time. It reports progress, and is answered whether to go on."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            own_command(__name__),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for the window
            creationflags=OWN_GROUP,
        )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def call(self, request: object, progress: Progress) -> tuple[Any, BaseException | None]:
        """Return the result and the error. If this raises, the worker is of no more use."""
        requests, replies = self._process.stdin, self._process.stdout
        assert requests
        assert replies
        cancellation, deadline = None, 0.0
        _send(requests, request)
        while True:
            done, first, second = pickle.load(replies)
            if done:
                return first, cancellation or second
            if not cancellation:
                try:
                    progress(first, second)
                except _Cancelled as error:
                    cancellation, deadline = error, time.monotonic() + _GRACE
            elif time.monotonic() > deadline:
                raise cancellation
            _send(requests, cancellation is None)

    def close(self) -> None:
        self._process.kill()
        with contextlib.suppress(OSError), self._process:  # which closes the pipes, and waits
            pass


_idle: list[_Worker] = []
_idle_lock = threading.Lock()


def _take_worker() -> _Worker:
    with _idle_lock:
        while _idle:
            if (worker := _idle.pop()).alive:
                return worker
            worker.close()
    return _Worker()


@atexit.register
def close_idle_workers(keep: int = 0) -> None:
    with _idle_lock:
        while len(_idle) > keep:
            _idle.pop(0).close()


def in_worker(
    progress: Progress, function: Callable[_Arguments, _Result], /, *args: _Arguments.args, **kwargs: _Arguments.kwargs
) -> _Result:
    """Call a function in a worker process, and wait for its result. Call this from a task, with that task's progress.

    The function, its arguments and its result are pickled. ``progress`` itself may be one of the arguments.
    """
    progress(0.0)
    args_sent = [... if each is progress else each for each in args]
    kwargs_sent = {name: ... if each is progress else each for name, each in kwargs.items()}
    worker = _take_worker()
    try:
        result, error = worker.call((function, args_sent, kwargs_sent), progress)
    except (EOFError, OSError, pickle.UnpicklingError):
        worker.close()
        raise MetError("the worker process ended early, perhaps for want of memory; free some, and try again") from None
    except BaseException:
        worker.close()
        raise
    with _idle_lock:
        _idle.append(worker)
    close_idle_workers(_MOST_IDLE)
    if error:
        raise error
    return result  # type: ignore[no-any-return]


def _portable(error: Exception | None) -> Exception | None:
    """Return an error that is sure to unpickle. One of MET's own keeps its traceback, for the log."""
    if error is None or isinstance(error, MetError):
        return error and MetError(str(error), error.code)
    stand_in = RuntimeError(f"{type(error).__name__}: {error}")
    stand_in.add_note("".join(traceback.format_exception(error)))
    return stand_in


def _serve_call(requests: IO[bytes], replies: IO[bytes]) -> None:
    function, args, kwargs = pickle.load(requests)

    def work(progress: Progress) -> object:
        named = {name: progress if each is ... else each for name, each in kwargs.items()}
        return function(*(progress if each is ... else each for each in args), **named)

    task = Task(work)
    task.start()
    try:
        task.join(_REPORT_PERIOD)
        while task.is_alive():
            _send(replies, (False, *task.progress))
            task.cancelled = not pickle.load(requests)
            task.join(_REPORT_PERIOD)
    finally:  # if the window has gone, still leave no half-written file
        task.cancelled = True
        task.join(_GRACE)
    _send(replies, (True, task.result, _portable(task.error)))


def _serve() -> None:
    """Serve calls until the parent closes the pipe or dies."""
    requests, replies = take_standard_input(), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # so that nothing that is printed gets among the replies
    with contextlib.suppress(EOFError, BrokenPipeError):
        while True:
            _serve_call(requests, replies)


if __name__ == "__main__":
    _serve()
