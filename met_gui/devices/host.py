"""A device process: `python -m met_gui.devices.host`. It takes requests as JSON lines, and answers the same way.

When its input ends, for whatever reason, it makes every output safe and exits.
"""

import contextlib
import json
import os
import queue
import signal
import sys
import threading
import time
from typing import NoReturn, TextIO

from met_gui.devices.axis import RouteSpec
from met_gui.devices.driver import STYLUS, Address
from met_gui.devices.mailbox import Mailbox
from met_gui.devices.priority import ask_for_priority
from met_gui.devices.stylus_worker import StylusWorker
from met_gui.devices.worker import Message, Worker
from met_gui.paths import own_command

_STATUS_PERIOD = 0.1  # [s]
_RESCUE = "MET_RESCUE"  # holds the routes to make safe, for a process that replaces a hung orphan
_RESCUE_TIME = 15.0  # [s]


class Host:
    def __init__(self, mailbox: Mailbox) -> None:
        self._mailbox = mailbox
        self._workers: list[Worker] = []
        self._outbox: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self.ended = threading.Event()

    def take(self, request: Message) -> None:
        if request["do"] == "open":
            spec = RouteSpec(**request["spec"] | {"address": Address(**request["spec"]["address"])})
            self._workers[:] = [worker for worker in self._workers if worker.is_alive()]
            kind = StylusWorker if spec.address.axis == STYLUS else Worker
            self._workers.append(kind(request, spec, self._mailbox, self._outbox.put, self._workers))
            self._workers[-1].start()
        elif mine := [worker for worker in self._workers if worker.slot == request["slot"] and worker.is_alive()]:
            mine[-1].requests.put(request)
        else:
            self._outbox.put({"kind": "reply", "id": request.get("id"), "error": "it is no longer connected"})

    def listen(self, requests: TextIO) -> None:
        try:
            for line in requests:
                self.take(json.loads(line))
        finally:
            self.ended.set()

    def speak(self, replies: TextIO) -> None:
        """On a thread of its own, since a console that has stopped reading would block it."""
        next_status = 0.0
        with contextlib.suppress(OSError):
            while True:
                try:
                    messages = [self._outbox.get(timeout=max(0.0, next_status - time.monotonic()))]
                except queue.Empty:
                    messages = [worker.status() for worker in list(self._workers) if worker.is_alive()]
                    messages.append({"kind": "pulse", "hung": self._hung()})
                    next_status = time.monotonic() + _STATUS_PERIOD
                replies.write("".join(json.dumps(message) + "\n" for message in messages))
                replies.flush()

    def _hung(self) -> bool:
        return any(time.monotonic() > worker.due for worker in list(self._workers))

    def finish(self) -> list[Message]:
        """Close every route. Return those whose output may still be on."""
        for worker in self._workers:
            worker.requests.put({"do": "close"})
        while any(worker.is_alive() for worker in self._workers) and not self._hung():
            time.sleep(0.01)
        time.sleep(0.02)  # for the last reports to leave
        return [worker.opening for worker in self._workers if worker.maybe_on]

    def rescue(self, routes: list[Message]) -> None:
        for route in routes:
            self.take(route | {"keep_trying": True, "maybe_on": True})
        deadline = time.monotonic() + _RESCUE_TIME
        while any(worker.maybe_on for worker in self._workers) and time.monotonic() < deadline:
            time.sleep(0.05)


def main() -> NoReturn:
    if unsafe := os.environ.pop(_RESCUE, None):
        routes = json.loads(unsafe)
        Host(Mailbox(1 + max(route["slot"] for route in routes))).rescue(routes)
        os._exit(0)

    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # a vendor's library may print
    host = Host(Mailbox(int(sys.argv[1]), sys.argv[2]))
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the console decides what Ctrl-C means
    signal.signal(signal.SIGTERM, lambda *_: host.ended.set())
    ask_for_priority()
    sys.setswitchinterval(0.0005)  # a force loop shares this process with the other threads
    threading.Thread(target=host.speak, args=(replies,), daemon=True).start()
    threading.Thread(target=host.listen, args=(sys.stdin,), daemon=True).start()
    while not host.ended.wait(0.2):
        pass
    if routes := host.finish():  # a driver is hung, or cannot reach its device: start afresh and keep trying
        os.execve(sys.executable, own_command(__spec__.name), os.environ | {_RESCUE: json.dumps(routes)})
    os._exit(0)


if __name__ == "__main__":
    main()
