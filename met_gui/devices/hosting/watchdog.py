"""Whether an output may stay on, going by what the tick and the window write to the mailbox."""

import math
import time

from met_gui.devices.mailbox import STOP_WORD, WINDOW_WORD, Mailbox
from met_gui.errors import MetError

_TICK_SILENCE, _WINDOW_SILENCE = 0.3, 2.0  # [s] after which the simulation, or its window, is taken for dead


class _Pulse:
    """Tells how long a counter has stood still."""

    def __init__(self) -> None:
        self._value, self._since = math.nan, 0.0

    def age(self, value: float, now: float) -> float:
        if value != self._value:
            self._value, self._since = value, now
        return now - self._since


class Watchdog:
    """Of one engagement. It is made only once the tick posts that token."""

    def __init__(self, mailbox: Mailbox, slot: int, token: float) -> None:
        deadline = time.perf_counter() + _TICK_SILENCE
        while not (state := mailbox.joint_state(slot)) or state.token != token:
            if time.perf_counter() > deadline:
                raise MetError("the simulation stopped before the device could be engaged")
            time.sleep(0.001)
        self.token, self.state = token, state  # the tick's latest, as of the last look
        self._mailbox, self._slot = mailbox, slot
        self._tick, self._window = _Pulse(), _Pulse()

    def doubt(self) -> str | None:
        """Return why the output must go off: in words if that is a fault, and empty if it was asked for."""
        now = time.perf_counter()
        self.state = self._mailbox.joint_state(self._slot) or self.state
        beat = self._mailbox.word(WINDOW_WORD)
        if self._mailbox.word(STOP_WORD) or self.state.token != self.token:
            return ""
        if self._tick.age(self.state.tick, now) > _TICK_SILENCE:
            return "the simulation stopped ticking"
        if beat and self._window.age(beat, now) > _WINDOW_SILENCE:
            return "the console's window stopped answering"
        return None

    def require_no_doubt(self) -> None:
        if (doubt := self.doubt()) is not None:
            raise MetError(doubt or "the engagement was called off")
