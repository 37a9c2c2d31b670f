"""The emulator of a Prologix GPIB-Ethernet adapter, with instruments on its bus."""

import re
import socket
from dataclasses import dataclass, field
from functools import partial

from met_gui.devices.driver import EMULATOR_MARK
from met_gui.devices.emulators.connection import Connection
from met_gui.devices.emulators.controls import answer_control, is_control
from met_gui.devices.emulators.loop import Loop
from met_gui.devices.emulators.station import Pieces, Station

_LINE = re.compile(rb"((?:\x1b.|[^\x1b\r\n])*)[\r\n]", re.DOTALL)  # ESC makes the next byte plain data
_ESCAPED = re.compile(rb"\x1b(.)", re.DOTALL)


@dataclass
class Listener:
    """An instrument on the bus. It keeps its reply until it is told to talk."""

    station: Station
    reply: Pieces = field(default_factory=list)
    last_arrival: float = 0.0

    def receive(self, message: bytes, when: float) -> None:
        if self.reply:
            self.station.instrument.report(-410, "Query INTERRUPTED")
        self.reply = self.station.receive(message, when)


class PrologixConnection(Connection):
    def __init__(self, loop: Loop, bus: dict[int, Listener], link: socket.socket) -> None:
        super().__init__(loop, [listener.station for listener in bus.values()], link)
        self._bus = bus
        self._settings = {"mode": 1, "auto": 0, "read_tmo_ms": 500, "eos": 0, "eoi": 1, "eot_enable": 0, "savecfg": 1}
        self._settings["addr"] = -1

    def take(self, received: bytes, now: float) -> bytes:
        while found := _LINE.match(received):
            line, received = found[1], received[found.end() :]
            if line.startswith(b"++"):
                self._obey(line[2:].decode("ascii", "replace").lower().split(), now)
            elif line:
                self._write(_ESCAPED.sub(rb"\1", line), now)
        return received

    def _obey(self, words: list[str], now: float) -> None:
        listener = self._bus.get(self._settings["addr"])
        match words:
            case ["read", *_]:
                self._read_bus(now)
            case ["clr"]:
                if listener:
                    listener.reply = []
            case ["ver"]:
                self.send(f"Prologix GPIB-ETHERNET Controller, {EMULATOR_MARK}\r\n".encode())
            case [name] if name in self._settings:
                self.send(b"%d\r\n" % self._settings[name])
            case [name, value, *_] if name in self._settings and value.isdecimal() and len(value) < 5:
                self._settings[name] = int(value)
            case _:
                self.send(b"Unrecognized command\r\n")

    def _write(self, message: bytes, now: float) -> None:
        listener = self._bus.get(self._settings["addr"])
        if is_control(message):
            reply = answer_control(message, self.stations, listener.station if listener else self.stations[0], now)
            if listener and b"?" in message:  # the host will ask for it like any other reply
                listener.reply = [(now, reply)]
            else:
                self.send(reply)
        elif listener:
            listener.station.hang_ups.add(self.close)
            listener.last_arrival = listener.station.arrival(now)
            self.loop.at(listener.last_arrival, partial(listener.receive, message, listener.last_arrival))
            if self._settings["auto"]:
                self._read_bus(now)

    def _read_bus(self, now: float) -> None:
        if listener := self._bus.get(self._settings["addr"]):
            give_up = now + self._settings["read_tmo_ms"] / 1000
            self.loop.at(max(now, listener.last_arrival), partial(self._fetch, listener, give_up))

    def _fetch(self, listener: Listener, give_up: float) -> None:
        while listener.reply and listener.reply[0][0] <= give_up:
            self.send_at(*listener.reply.pop(0))
