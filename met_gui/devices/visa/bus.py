"""What the instruments on one bus share within a process: turns, and open connections."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from met_gui.devices.driver import DeviceError
from met_gui.devices.visa.places import Place
from met_gui.devices.visa.port import Port
from met_gui.devices.visa.profile import Wire

_LONGEST_WAIT = 8.0  # [s] every turn is bounded, so only a hung library makes anyone wait this long


class FairLock:
    """First come, first served. A plain lock lets a busy thread take it back before a waiting one wakes."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._held = False
        self.waiting: deque[object] = deque()

    @contextmanager
    def turn(self, *, urgent: bool = False) -> Iterator[None]:
        ticket = object()
        with self._changed:
            self.waiting.insert(0 if urgent else len(self.waiting), ticket)
            served = self._changed.wait_for(lambda: not self._held and self.waiting[0] is ticket, _LONGEST_WAIT)
            self.waiting.remove(ticket)
            if not served:
                self._changed.notify_all()
                raise DeviceError("the bus is held by another instrument that has hung")
            self._held = True
        try:
            yield
        finally:
            with self._changed:
                self._held = False
                self._changed.notify_all()


class Bus:
    """Ports are opened, used and dropped only during a turn."""

    def __init__(self) -> None:
        self.lock = FairLock()
        self.energised: dict[tuple[str, str], float] = {}  # by address and axis: that output's timeout [s]
        self.drivers: dict[tuple[str, str], tuple[str, object]] = {}  # likewise: the joint, and who serves it
        self.set_up: set[tuple[str, str]] = set()  # likewise: those known to be as their profiles left them
        self._ports: dict[str, Port] = {}
        self._users: dict[str, set[object]] = {}
        self._failed: set[str] = set()  # these get a device clear on opening

    def port(self, place: Place, wire: Wire, user: object) -> Port:
        key = _port_key(place)
        self._users.setdefault(key, set()).add(user)
        if key not in self._ports:
            self._ports[key] = Port(place, wire, clear=key in self._failed)
            self._failed.discard(key)
        return self._ports[key]

    def drop(self, place: Place) -> None:
        """Close a port that may be out of step. Its next user opens it again."""
        if port := self._ports.pop(_port_key(place), None):
            self._failed.add(_port_key(place))
            port.close()

    def leave(self, place: Place, user: object) -> None:
        """Close the port unless someone else uses it."""
        users = self._users.get(_port_key(place), set())
        users.discard(user)
        if not users and (port := self._ports.pop(_port_key(place), None)):
            port.close()


def _port_key(place: Place) -> str:
    return place.resource if place.transport == "device" else place.bus


_buses: dict[str, Bus] = {}


def bus_at(place: Place) -> Bus:
    return _buses.setdefault(place.bus, Bus())
