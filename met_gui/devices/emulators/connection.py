"""A host's TCP connection to an emulator."""

import re
import socket
import time
from abc import ABC, abstractmethod
from functools import partial

from met_gui.devices.emulators.controls import answer_control, is_control
from met_gui.devices.emulators.loop import Loop
from met_gui.devices.emulators.station import Station

_LONGEST_MESSAGE = 4096  # [bytes]


class Connection(ABC):
    def __init__(self, loop: Loop, stations: list[Station], link: socket.socket) -> None:
        self.loop, self.stations, self._link = loop, stations, link
        self._unread = b""
        self._last_due = 0.0
        link.setblocking(False)
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        loop.readers[link] = self._read

    @abstractmethod
    def take(self, received: bytes, now: float) -> bytes:
        """Act on each whole message, and return what is left."""

    def send(self, data: bytes) -> None:
        try:
            self._link.sendall(data)
        except OSError:  # the host has gone, or never reads
            self.close()

    def send_at(self, due: float, data: bytes) -> None:
        self._last_due = max(self._last_due, due)  # a late reply holds up those behind it
        self.loop.at(self._last_due, partial(self.send, data))

    def close(self) -> None:
        self.loop.readers.pop(self._link, None)
        self._link.close()
        for station in self.stations:
            station.hang_ups.discard(self.close)

    def _read(self) -> None:
        try:
            received = self._link.recv(_LONGEST_MESSAGE)
        except OSError:
            received = b""
        self._unread = self.take(self._unread + received, time.perf_counter())
        if not received or len(self._unread) > _LONGEST_MESSAGE:
            self.close()


class DirectConnection(Connection):
    """To one instrument, as through its own network port."""

    def __init__(self, loop: Loop, stations: list[Station], station: Station, link: socket.socket) -> None:
        super().__init__(loop, stations, link)
        self._station = station

    def take(self, received: bytes, now: float) -> bytes:
        station = self._station
        while True:
            received = received.lstrip()
            end = re.search(b"[\r\n]" if is_control(received) else b"[%s]" % station.instrument.endings, received)
            if not end:
                return received
            message, received = received[: end.start()], received[end.end() :]
            if is_control(message):
                self.send(answer_control(message, self.stations, station, now))
            else:
                station.hang_ups.add(self.close)
                arrival = station.arrival(now)
                self.loop.at(arrival, partial(self._arrive, message, arrival))

    def _arrive(self, message: bytes, when: float) -> None:
        for due, piece in self._station.receive(message, when):
            self.send_at(due, piece)
