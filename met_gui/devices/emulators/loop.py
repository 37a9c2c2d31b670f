"""Timers and loopback sockets on one thread. asyncio would round every delay up to a millisecond."""

import heapq
import itertools
import os
import select
import socket
import time
from collections.abc import Callable
from contextlib import suppress

from met_gui.errors import MetError

HOST = "127.0.0.1"
_LONGEST_SLEEP = 0.1  # [s] so that a request to stop is seen
_MOST_CONNECTIONS = 100  # select() fails with many more


class Loop:
    def __init__(self) -> None:
        self.stop_at = float("inf")
        self.readers: dict[socket.socket, Callable[[], None]] = {}
        self._timers: list[tuple[float, int, Callable[[], object]]] = []
        self._order = itertools.count()

    def at(self, when: float, action: Callable[[], object]) -> None:
        heapq.heappush(self._timers, (when, next(self._order), action))

    def listen(self, port: int, welcome: Callable[[socket.socket], object]) -> int:
        """Return the port, which the system picks if it is 0."""
        try:
            listener = socket.create_server((HOST, port))
        except OSError as error:
            cause = os.strerror(error.errno or 0)
            raise MetError(f"cannot listen on port {port}: {cause}; choose another, or 0 for any free one") from None
        listener.setblocking(False)

        def accept() -> None:
            with suppress(OSError):
                connection, _ = listener.accept()
                if len(self.readers) < _MOST_CONNECTIONS:
                    welcome(connection)
                else:
                    connection.close()

        self.readers[listener] = accept
        return int(listener.getsockname()[1])

    def run(self) -> None:
        while time.perf_counter() < self.stop_at:
            wait = self._timers[0][0] - time.perf_counter() if self._timers else _LONGEST_SLEEP
            readable, _, _ = select.select(list(self.readers), [], [], min(max(wait, 0.0), _LONGEST_SLEEP))
            for ready in readable:
                self._run_timers()  # first, so that nothing that is read acts ahead of what was due
                if ready in self.readers:
                    self.readers[ready]()
            self._run_timers()

    def close(self) -> None:
        while self.readers:
            self.readers.popitem()[0].close()

    def _run_timers(self) -> None:
        now = time.perf_counter()
        while self._timers and self._timers[0][0] <= now:
            heapq.heappop(self._timers)[2]()
