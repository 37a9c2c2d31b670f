"""Lines over a TCP connection, bounded in length and in time."""

import socket
import time
from contextlib import suppress

from met_gui.devices.driver import DeviceError
from met_gui.devices.link.messages import LONGEST_LINE

_SEND_PATIENCE = 0.5  # [s]; a line waits only if the other end has long stopped reading
_KEEP_ALIVE = {"TCP_KEEPIDLE": 2, "TCP_KEEPINTVL": 1, "TCP_KEEPCNT": 3}


class Wire:
    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._unread = b""
        with suppress(OSError):  # a connection that is already lost says so when it is used
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)  # notices a pulled cable while idle
            for option, value in _KEEP_ALIVE.items():
                if hasattr(socket, option):
                    connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)

    def write(self, line: bytes) -> None:
        try:
            self._socket.settimeout(_SEND_PATIENCE)
            self._socket.sendall(line)
        except OSError as error:
            raise _lost(error) from None

    def read(self, seconds: float | None) -> bytes:
        """Return the next line without its end. The time is for the whole line, however slowly it drips in."""
        deadline = None if seconds is None else time.perf_counter() + seconds
        while b"\n" not in self._unread:
            if len(self._unread) >= LONGEST_LINE:
                raise DeviceError(f"received a line over {LONGEST_LINE} bytes long")
            try:
                # Once the time is up, what has already arrived still counts: the delay may have been our own.
                self._socket.settimeout(None if deadline is None else max(deadline - time.perf_counter(), 0.0))
                received = self._socket.recv(LONGEST_LINE - len(self._unread))
            except (TimeoutError, BlockingIOError):
                raise DeviceError("silence" + (f" for {seconds:.2g} s" if seconds else "")) from None
            except OSError as error:
                raise _lost(error) from None
            if not received:
                raise DeviceError("the other end closed the connection")
            self._unread += received
        line, _, self._unread = self._unread.partition(b"\n")
        return line

    def interrupt(self) -> None:
        """End a read that another thread is waiting in."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        with suppress(OSError):
            self._socket.close()


def _lost(error: OSError) -> DeviceError:
    return DeviceError(f"the connection was lost: {error.strerror or error}")
