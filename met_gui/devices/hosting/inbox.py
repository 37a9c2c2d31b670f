"""The requests that wait for one route's thread."""

import queue
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from met_gui.devices.hosting.process import Message


class Inbox:
    """Adjustments that have piled up become one, so that a slider cannot flood a slow link."""

    def __init__(self, tell: Callable[[Message], None]) -> None:
        self._tell = tell
        self._arriving: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._backlog: deque[Message] = deque()

    def put(self, request: Message) -> None:
        """Called from another thread."""
        self._arriving.put(request)

    def take(self, until: float) -> Message | None:
        with suppress(queue.Empty):
            if not self._backlog:
                self._backlog.append(self._arriving.get(timeout=max(0.0, until - time.perf_counter())))
            while True:
                self._backlog.append(self._arriving.get_nowait())
        request = self._backlog.popleft() if self._backlog else None
        while request and self._backlog and request["do"] == self._backlog[0]["do"] == "adjust":
            self._tell({"kind": "reply", "id": request.get("id")})
            later = self._backlog.popleft()
            request = later | {"settings": request["settings"] | later["settings"]}
        return request
