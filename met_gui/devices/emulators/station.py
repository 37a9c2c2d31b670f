"""An emulated instrument on the wall clock, behind a link that delays and can misbehave."""

import random
from collections.abc import Callable
from dataclasses import dataclass

from met_gui.devices.emulators.instrument import EmulatedInstrument
from met_gui.devices.emulators.shaft import STEP

GARBAGE = b"\xfe#?\x00~garbage"
_CUT_PAUSE = 2.0  # [s] before the rest of a cut reply

Pieces = list[tuple[float, bytes]]  # each part of a reply, and when it reaches the host


@dataclass
class Faults:
    silent: bool = False  # it obeys, but does not answer
    deaf: bool = False  # it does neither
    late: float = 0.0  # [s] added to the next reply
    cut: bool = False
    garbage: float = 0.0  # how many replies to come


class Station:
    def __init__(self, instrument: EmulatedInstrument, delay: float, jitter: float, seed: int, now: float) -> None:
        self.instrument, self.delay, self.faults = instrument, delay, Faults()
        self.driven_by: Station | None = None  # the station whose motor turns this sensor's shaft
        self.hang_ups: set[Callable[[], None]] = set()  # each closes a connection that has spoken to it
        self._jitter, self._random = jitter, random.Random(seed)
        self._time = self._last_arrival = now

    def advance(self, until: float) -> None:
        if self.driven_by:
            self.driven_by.advance(until)
        steps = max(int((until - self._time) / STEP), 0)
        self._time += steps * STEP
        if not self.instrument.idle:
            for _ in range(steps):
                self.instrument.step()

    def arrival(self, sent: float) -> float:
        """Return when a message reaches the instrument. None overtakes another, even on another connection."""
        self._last_arrival = max(self._last_arrival, sent + self._one_way())
        return self._last_arrival

    def receive(self, message: bytes, when: float) -> Pieces:
        self.advance(when)
        faults = self.faults
        reply = None if faults.deaf else self.instrument.answer(message.decode("ascii", "replace").strip())
        if reply is None or faults.silent:
            return []
        body, ending = reply.encode("ascii"), self.instrument.reply_ending
        due, faults.late = when + self._one_way() + faults.late, 0.0
        if faults.garbage >= 1:
            faults.garbage -= 1
            body = GARBAGE
        if faults.cut:
            faults.cut = False
            return [(due, body[: len(body) // 2]), (due + _CUT_PAUSE, body[len(body) // 2 :] + ending)]
        return [(due, body + ending)]

    def _one_way(self) -> float:
        return max(self.delay + self._random.uniform(-self._jitter, self._jitter), 0.0) / 2
