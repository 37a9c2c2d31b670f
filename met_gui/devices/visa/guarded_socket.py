"""The socket under a PyVISA-py session, replaced by one that cannot make that session spin or wait for ever."""

import math
import select
import socket
import time
from typing import Any


class GuardedSocket(socket.socket):
    """PyVISA-py takes a closed connection for "nothing yet", and looks at its clock only when no bytes come."""

    deadline = math.inf

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        received = super().recv(size, flags)
        if not received:
            raise ConnectionResetError("the instrument closed the connection")
        if time.perf_counter() > self.deadline:
            raise TimeoutError
        return received

    def has_unread(self) -> bool:
        return bool(select.select([self], [], [], 0)[0] and self.recv(1, socket.MSG_PEEK))


def guard(session: Any) -> GuardedSocket | None:
    """Return the new socket, or None if the session does not stand on a socket."""
    plain = getattr(session, "interface", None)
    if not isinstance(plain, socket.socket):
        return None
    guarded = session.interface = GuardedSocket(fileno=plain.detach())
    guarded.setblocking(True)
    # Otherwise a query after a write waits 40 ms. PyVISA-py refuses the VISA attribute for this.
    guarded.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # Its Prologix write drains stray bytes by itself, which would hide that the link is out of step.
    session.clear = _refuse_to_drain
    return guarded


def _refuse_to_drain() -> None:
    raise ConnectionError("it sent something that was not asked for, or closed the connection")
