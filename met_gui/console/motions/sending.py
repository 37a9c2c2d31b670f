"""The console's HMDP client. Each errand makes its own connection, off the GUI thread."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from met_gui.console.background import Job, Progress
from met_gui.console.features import Host
from met_gui.console.motions.traffic_pane import TrafficLog
from met_gui.model.manipulator import Manipulator
from met_gui.motion.harmonic.pattern import Pattern

if TYPE_CHECKING:
    from met_gui.remote.client import Client

Receiver = tuple[str, int]  # its address, and the baud rate if that is a serial port


class Sending(QObject):
    def __init__(self, host: Host, log: TrafficLog) -> None:
        super().__init__(host.window)
        self._host, self._log = host, log
        self._in_turn = threading.Lock()  # so that a halt follows the last line of what it cancels
        self._job: Job | None = None
        self._set_going: dict[Receiver, None] = {}
        host.controls.stopping.connect(self._halt_all)
        host.board.leaving.connect(self._cancel)

    @property
    def busy(self) -> bool:
        return self._job is not None

    def upload(self, receiver: Receiver, name: str, pattern: Pattern, model: Manipulator, fade: float) -> None:
        def upload(client: "Client", progress: Progress) -> None:
            client.upload(pattern, model, fade=fade, progress=lambda share: progress(share, ""))

        self._begin(receiver, f"Uploading {name} to {receiver[0]}", upload, f"{receiver[0]} is playing {name}")

    def type(self, receiver: Receiver, text: str) -> None:
        from met_gui.remote.conversion import split_lines

        def send(client: "Client", progress: Progress) -> None:
            lines = split_lines(text)
            for done, line in enumerate(lines):
                progress(done / len(lines), "")
                client.send(line)

        self._begin(receiver, f"Sending to {receiver[0]}", send, "")

    def halt(self, receiver: Receiver) -> None:
        self._cancel()
        self._set_going.pop(receiver, None)
        work = self._errand(receiver, lambda client, _: client.send(">S00"))
        job = self._host.work(f"Halting {receiver[0]}", work, lambda _: self._host.say(f"{receiver[0]} is halted"))
        job.failed.connect(lambda reason: self._host.report(f"The receiver may still be moving: {reason}"))

    def _errand(self, receiver: Receiver, act: "Callable[[Client, Progress], object]") -> Callable[[Progress], None]:
        from met_gui.remote.client import Client

        def work(progress: Progress) -> None:
            with self._in_turn:
                client = Client(receiver[0], baud=receiver[1], watcher=self._log.add)
                try:
                    act(client, progress)
                finally:
                    client.close()

        return work

    def _begin(self, receiver: Receiver, title: str, act: "Callable[[Client, Progress], None]", news: str) -> None:
        def connected(client: "Client", progress: Progress) -> None:
            self._set_going[receiver] = None  # before any line, and a cancelled errand sends none
            act(client, progress)

        self._job = self._host.work(title, self._errand(receiver, connected), lambda _: self._host.say(news))
        self._job.ended.connect(self._forget)

    def _halt_all(self) -> None:
        self._cancel()
        for receiver in list(self._set_going):
            self.halt(receiver)

    def _cancel(self) -> None:
        if self._job:
            self._job.cancel()

    def _forget(self) -> None:
        self._job = None
