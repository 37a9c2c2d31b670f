"""A device process. It takes requests as JSON lines, and answers the same way.

When its input ends, for whatever reason, it makes every output safe and exits.
"""

import contextlib
import io
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from typing import NoReturn, TextIO

from met_gui.devices.driver import STYLUS
from met_gui.devices.hosting.process import HOST_MODULE, Message
from met_gui.devices.hosting.worker import RESCUE_TIME, StylusWorker, Worker
from met_gui.devices.locks import Claim
from met_gui.devices.mailbox import Mailbox, slot_count
from met_gui.devices.realtime import STARTING, ask_for_priority, within_time
from met_gui.paths import OWN_GROUP, own_command
from met_gui.terminal import take_standard_input

_STATUS_PERIOD = 0.1  # [s]
_RESCUER_START = 15.0  # [s]
_RESCUE = "rescue"  # as the argument: make safe the routes on standard input, for a process that could not


class Host:
    def __init__(self, mailbox: Mailbox) -> None:
        self._mailbox = mailbox
        self._workers: list[Worker] = []
        self._outbox: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self.ended = False  # not an Event, whose lock a signal handler could wait on for ever

    def take(self, request: Message) -> None:
        if request["do"] == "open":
            self._workers[:] = self._living()
            kind = StylusWorker if request["spec"]["address"]["axis"] == STYLUS else Worker
            self._workers.append(kind(request, self._mailbox, self._outbox.put, self._workers))
            self._workers[-1].start()
        elif mine := [worker for worker in self._living() if worker.slot == request["slot"] and not worker.closed]:
            mine[-1].inbox.put(request)
        else:
            self._outbox.put({"kind": "reply", "id": request.get("id"), "error": "it is no longer connected"})

    def listen(self, requests: TextIO) -> None:
        try:
            for line in requests:
                self.take(json.loads(line))
        finally:
            self.ended = True

    def speak(self, replies: TextIO) -> None:
        """On a thread of its own, since a console that has stopped reading would block it."""
        next_status = 0.0
        with contextlib.suppress(OSError):
            while True:
                try:
                    messages = [self._outbox.get(timeout=max(0.0, next_status - time.perf_counter()))]
                except queue.Empty:
                    messages = [worker.status() for worker in self._living()]
                    messages.append({"kind": "pulse", "hung": self._hung()})
                    next_status = time.perf_counter() + _STATUS_PERIOD
                replies.write("".join(json.dumps(message) + "\n" for message in messages))
                replies.flush()

    def finish(self) -> list[Message]:
        """Close every route. Return those whose output may still be on."""
        workers = self._living()
        for worker in workers:
            worker.inbox.put({"do": "close"})
        while any(worker.is_alive() and not worker.closed for worker in workers) and not self._hung():
            time.sleep(0.01)
        time.sleep(0.02)  # for the last reports to leave
        return [worker.opening for worker in workers if worker.maybe_on]

    def rescue(self, routes: list[Message]) -> None:
        for route in routes:
            self.take(route | {"keep_trying": True, "maybe_on": True})
            self.take({"do": "close", "slot": route["slot"]})
        deadline = time.perf_counter() + RESCUE_TIME
        while self._living() and time.perf_counter() < deadline:
            time.sleep(0.05)

    def _living(self) -> list[Worker]:
        return [worker for worker in list(self._workers) if worker.is_alive()]

    def _hung(self) -> bool:
        return any(time.perf_counter() > worker.due for worker in list(self._workers))


def _serve(mailbox: Mailbox) -> None:
    requests, replies = io.TextIOWrapper(take_standard_input()), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # a vendor's library may print
    host = Host(mailbox)
    signal.signal(signal.SIGTERM, lambda *_: setattr(host, "ended", True))
    ask_for_priority(STARTING)
    sys.setswitchinterval(0.0005)  # a force loop shares this process with the other threads
    threading.Thread(target=host.speak, args=(replies,), daemon=True).start()
    threading.Thread(target=host.listen, args=(requests,), daemon=True).start()
    while not host.ended:
        time.sleep(0.02)
    if routes := host.finish():  # a driver is hung, or cannot reach its device: start afresh and keep trying
        _start_rescuer(routes)


def _claim(routes: list[Message]) -> Claim:
    claim = Claim()
    claim.join(routes[0]["owner"], {name for route in routes for name in route["names"]})
    return claim


def _start_rescuer(routes: list[Message]) -> None:
    """Keep the devices from other METs until the rescuer has claimed them, which it says with a line."""
    claim, command = _claim(routes), own_command(HOST_MODULE, _RESCUE)
    ask_for_priority(STARTING)  # which it inherits
    rescuer = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, creationflags=OWN_GROUP)
    assert rescuer.stdin
    assert rescuer.stdout
    with rescuer.stdin as pipe:
        pipe.write(json.dumps(routes).encode())
    with contextlib.suppress(TimeoutError):
        within_time(rescuer.stdout.readline, _RESCUER_START, "starting the rescuer")
    claim.release()


def _rescue(routes: list[Message]) -> None:
    claim = _claim(routes)
    with contextlib.suppress(OSError):
        os.write(1, b"\n")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    Host(Mailbox(slot_count(1 + max(route["slot"] for route in routes)))).rescue(routes)
    claim.release()


def main() -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the console decides what Ctrl-C means
    if sys.argv[1] == _RESCUE:
        _rescue(json.load(sys.stdin))
    else:
        _serve(Mailbox(int(sys.argv[1]), sys.argv[2]))
    os._exit(0)  # a hung library could hold up an orderly exit


if __name__ == "__main__":
    main()
