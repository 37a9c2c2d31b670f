"""HOST:PORT, and reaching it within a time limit."""

import re
import socket
import time
from typing import NamedTuple

from met_gui.devices.driver import DeviceError
from met_gui.devices.time_limit import within_time
from met_gui.errors import MetError

_FORM = re.compile(r"(?:\[([0-9a-f:.]+(?:%\w+)?)\]|([a-z0-9_.-]+)):([0-9]{1,5})", re.ASCII | re.IGNORECASE)


class Endpoint(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_endpoint(resource: str) -> Endpoint:
    found = _FORM.fullmatch(resource.strip())
    if not found or not 0 < int(found[3]) < 65536:
        raise MetError(f"the resource {resource!r} is not HOST:PORT; write it as the server prints it: 127.0.0.1:5750")
    return Endpoint(found[1] or found[2], int(found[3]))


def open_connection(endpoint: Endpoint, seconds: float) -> tuple[socket.socket, str]:
    """Return the connection and the numeric address that it reached."""
    deadline = time.perf_counter() + seconds
    try:
        places = within_time(lambda: socket.getaddrinfo(*endpoint, type=socket.SOCK_STREAM), seconds, "the look-up")
    except (OSError, UnicodeError) as error:
        raise DeviceError(f"cannot find the host: {error}") from None
    problem = ""
    for tried, (*_, place) in enumerate(places):
        share = max(deadline - time.perf_counter(), 0.001) / (len(places) - tried)
        try:
            return socket.create_connection((str(place[0]), endpoint.port), share), str(place[0])
        except OSError as error:
            problem = error.strerror or str(error)
    raise DeviceError(f"cannot connect ({problem}); start the server, and check its host and port")
