"""Calls that wait for a device, made off the GUI thread and in a safe order."""

import threading
from collections.abc import Callable

from PySide6.QtCore import QObject

from met_gui.console.background import Job, Progress


class Errands(QObject):
    """Those for one joint run in turn. One for no joint in particular runs after all before it, and alone."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._pending: list[tuple[str | None, threading.Event]] = []

    def run(self, joint: str | None, work: Callable[[], object]) -> Job:
        self._pending = [(whose, done) for whose, done in self._pending if not done.is_set()]
        earlier = [done for whose, done in self._pending if joint is None or whose in (joint, None)]
        finished = threading.Event()
        self._pending.append((joint, finished))

        def in_turn(_: Progress) -> object:
            try:
                for done in earlier:
                    done.wait()
                return work()
            finally:
                finished.set()

        return Job(in_turn, self)

    def busy(self, joint: str) -> bool:
        return any(whose in (joint, None) and not done.is_set() for whose, done in self._pending)

    def wait(self) -> None:
        for _, done in self._pending:
            done.wait()
