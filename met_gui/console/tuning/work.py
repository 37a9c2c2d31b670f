"""What the bench's long jobs share."""

from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import QObject

from met_gui.console.background import Job, Progress
from met_gui.console.switchboard import Switchboard
from met_gui.console.window.banner import Banner

_Result = TypeVar("_Result")
Share = Callable[[float], None]  # progress as the analysis reports it


class Work(QObject):
    """One job at a time, shown in the banner. It is given up when another run comes on show."""

    def __init__(self, board: Switchboard, banner: Banner) -> None:
        super().__init__(board)
        self._board, self._banner = board, banner
        self._job: Job | None = None
        board.leaving.connect(self.cancel)

    @property
    def busy(self) -> bool:
        return self._job is not None

    def begin(self, title: str, work: Callable[[Share], _Result], then: Callable[[_Result], object]) -> None:
        def run(progress: Progress) -> _Result:
            return work(lambda share: progress(share, ""))

        self.cancel()
        self._job = Job(run, self)
        self._job.ended.connect(self._forget)
        self._job.failed.connect(self._board.controls.refuse)
        self._job.succeeded.connect(then)
        self._banner.follow(self._job, title)
        self._board.refresh()

    def cancel(self) -> None:
        if self._job:
            self._job.cancel()

    def _forget(self) -> None:
        self._job = None
        self._board.shown.readouts_due.emit()  # so that its action can be used again at once
