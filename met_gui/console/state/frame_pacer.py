"""The frame rate: the screen's own while the window can keep up with it, and lower while it cannot."""

import math
import statistics
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

MOST_FRAMES = 75.0  # a second; a faster screen gets every second or third of its frames
_BUSY_SHARE = 0.8  # of the window's thread; the rest is for the user's input
_LONGEST_PERIOD = 0.25  # [s]
_FRAMES_KEPT = 9  # their median passes over a slow one, such as a refined still


class FramePacer:
    """Times each frame's work by the wall clock, so that waiting for a graphics card counts too."""

    def __init__(self, clock: Callable[[], float] = time.perf_counter) -> None:
        self.refresh_rate = 60.0  # [Hz] of the window's screen
        self._clock, self._spent = clock, 0.0
        self._costs: deque[float] = deque(maxlen=_FRAMES_KEPT)

    @contextmanager
    def working(self) -> Iterator[None]:
        """Count the time as part of the present frame."""
        began = self._clock()
        try:
            yield
        finally:
            self._spent += self._clock() - began

    def begin_frame(self) -> int:
        """Return the time [ms] from this frame to the next."""
        self._costs.append(self._spent)
        self._spent = 0.0
        rate = self.refresh_rate if self.refresh_rate >= 20.0 else 60.0  # a virtual screen may give none
        shortest = math.ceil(rate / MOST_FRAMES - 0.01) / rate
        return math.floor(1e3 * min(max(shortest, statistics.median(self._costs) / _BUSY_SHARE), _LONGEST_PERIOD))
