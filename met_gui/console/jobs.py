"""The one runner of background jobs. A job with a title shows its progress and Cancel above the view."""

import time
import traceback
from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from met_gui.console.preferences import settings_folder
from met_gui.console.worker import Progress, Task
from met_gui.errors import ErrorCode, MetError

_Result = TypeVar("_Result")
Key = tuple[str, ...]  # what a job needs to itself, such as ("devices", "elbow"). ("devices",) covers all of those

_LONGEST_LOG = 1_000_000  # bytes; an error in a timer repeats at every frame


def explain(error: BaseException) -> str:
    """Return a sentence for the user. The traceback of an error that MET did not expect goes to a log."""
    if isinstance(error, MetError):
        return str(error)
    summary, log = f"MET met an error of its own ({type(error).__name__}: {error})", settings_folder() / "errors.log"
    try:
        log.parent.mkdir(parents=True, exist_ok=True)
        full = log.exists() and log.stat().st_size > _LONGEST_LOG
        with log.open("w" if full else "a", encoding="utf-8", errors="replace") as stream:
            stream.write(f"{time.ctime()}\n{''.join(traceback.format_exception(error))}\n")
    except OSError:
        return summary
    return f"{summary}; to report it, send {log}"


def _overlap(one: Key, other: Key) -> bool:
    return bool(one and other) and one[: len(other)] == other[: len(one)]


class Job(QObject):
    """A running task as the window sees it. A timer collects its progress, so every signal is on the GUI thread."""

    progressed = Signal(float, str)
    succeeded = Signal(object)
    failed = Signal(str)
    ended = Signal()  # before the two above, or on cancelling

    def __init__(self, task: Task, title: str, key: Key, parent: QObject) -> None:
        super().__init__(parent)
        self._task, self.title, self.key = task, title, key
        self.active = True
        self.error_code: ErrorCode | None = None  # once it has been refused
        self._timer = QTimer(self, interval=10, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._collect)
        self._timer.start()

    def cancel(self) -> None:
        """End now. The work gives up at its next report of progress."""
        self._task.cancelled = True
        self._end()

    def wait(self, seconds: float | None = None) -> None:
        """Block until the work is done, and pass on its news unless it was cancelled."""
        self._task.join(seconds)
        if self.active:
            self._collect()

    def _collect(self) -> None:
        task = self._task
        if task.is_alive():
            self.progressed.emit(*task.progress)
            return
        result, error, task.result, task.error = task.result, task.error, None, None
        self.error_code = error.code if isinstance(error, MetError) else None
        self._end()
        if error:
            self.failed.emit(explain(error))
        else:
            self.succeeded.emit(result)

    def _end(self) -> None:
        if self.active:
            self.active = False
            self._timer.stop()
            self.ended.emit()
            self.deleteLater()


class JobRunner(QObject):
    """Starts jobs. Those whose keys overlap run in the order in which they were started, and all others at once."""

    titled = Signal(Job)  # one has started that the user is to see
    failed = Signal(str)  # of a job that has no handler of its own

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._jobs: list[Job] = []  # until they have ended
        self._tasks: list[tuple[Task, Job]] = []  # until their threads have, which is later for one that is cancelled

    def start(
        self,
        work: Callable[[Progress], _Result],
        then: Callable[[_Result], object] | None = None,
        *,
        title: str = "",
        failed: Callable[[str], object] | None = None,
        key: Key = (),
    ) -> Job:
        """Run ``work`` on a thread, and give its result to ``then`` on the GUI thread. See also ``in_worker``."""
        self._tasks = [(task, job) for task, job in self._tasks if task.is_alive()]
        earlier = [task for task, job in self._tasks if _overlap(job.key, key)]

        def in_turn(progress: Progress) -> _Result:
            while earlier:
                earlier.pop().join()
            return work(progress)

        task = Task(in_turn)
        job = Job(task, title, key, self)
        self._jobs.append(job)
        self._tasks.append((task, job))
        job.ended.connect(lambda: self._jobs.remove(job))
        job.failed.connect(failed or self.failed)
        if then:
            job.succeeded.connect(then)
        task.start()
        if title:
            self.titled.emit(job)
        return job

    def show(self, job: Job, title: str) -> None:
        """Give a title to a job that has turned out to be slow."""
        job.title = title
        self.titled.emit(job)

    def busy(self, key: Key) -> bool:
        return any(_overlap(job.key, key) for job in self._jobs)

    def wait(self, key: Key) -> None:
        """Block until the work of those jobs is done. Their news follows from the event loop."""
        for task, job in self._tasks:
            if _overlap(job.key, key):
                task.join()

    def cancel_titled(self) -> None:
        """Cancel every job that has a title, and wait for each to clear away the file that it may be writing."""
        for job in [job for job in self._jobs if job.title]:
            job.cancel()
            job.wait()

    def close(self) -> None:
        for job in list(self._jobs):
            job.cancel()


class JobSlot:
    """A place for one job at a time: a new one cancels the last. ``changed`` is called as each starts and ends."""

    def __init__(self, runner: JobRunner, changed: Callable[[], object] = lambda: None, key: Key = ()) -> None:
        """Only with a ``key`` does a job wait until the work of the cancelled one has given up."""
        self._runner, self._changed, self._key = runner, changed, key
        self._job: Job | None = None

    @property
    def busy(self) -> bool:
        return self._job is not None and self._job.active

    def start(
        self,
        work: Callable[[Progress], _Result],
        then: Callable[[_Result], object],
        *,
        title: str = "",
        failed: Callable[[str], object] | None = None,
    ) -> Job:
        self.cancel()
        self._job = job = self._runner.start(work, then, title=title, failed=failed, key=self._key)
        job.ended.connect(self._changed)
        self._changed()
        return job

    def cancel(self) -> None:
        if self._job and self._job.active:
            self._job.cancel()
