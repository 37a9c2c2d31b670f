"""The virtual Phantom: an emulator with a Touch's force, a tip with mass and friction, and a hand that holds it."""

import math
import threading
import time
from collections.abc import Sequence

from met_gui.devices.phantom.device import AXES, TIP, Frames, Reading, Specification
from met_gui.devices.phantom.profile import Mechanics

STEP = 0.001  # [s]
_LONGEST_CATCH_UP = 0.02  # [s]
_RESOLUTION = 2e-5  # [m]
_HAND_SPEED = 0.5  # [m/s]; a mouse jumps, and a hand cannot
_WRIST_SPEED = 5.0  # [rad/s]


class EmulatedPhantom:
    def __init__(self, mechanics: Mechanics) -> None:
        self._mechanics = mechanics
        self._positions = [0.0] * len(AXES)
        self._velocity = [0.0] * len(TIP)
        self._hand = [0.0] * len(AXES)
        self._goals: list[float | None] = [0.0] * len(AXES)  # where the hand is going; None once it has let go
        self._stopping = False
        self._thread: threading.Thread | None = None

    def start(self, frames: Frames) -> Specification:
        self._thread = threading.Thread(target=self._run, args=(frames,), name="virtual Phantom", daemon=True)
        self._thread.start()
        return self.specification

    @property
    def specification(self) -> Specification:
        reach = self._mechanics.reach_m
        return Specification(
            identity="MET virtual Phantom (emulator)",
            emulated=True,
            max_force=3.3,
            continuous_force=0.88,
            max_stiffness=1100.0,
            max_damping=4.0,
            travel=((-reach, reach),) * len(TIP),
            resolution=_RESOLUTION,
            own_damping=self._mechanics.viscous,
        )

    def stop(self) -> None:
        self._stopping = True
        if self._thread:
            self._thread.join()

    def move_hand(self, axis: int, position: float) -> None:
        reach = self._mechanics.reach_m if axis in TIP else math.pi
        self._goals[axis] = min(max(position, -reach), reach)

    def hold(self, axis: int) -> None:
        if self._goals[axis] is None:
            self._goals[axis] = self._positions[axis]

    def let_go(self, axis: int) -> None:
        self._goals[axis] = None

    def read(self) -> Reading:
        tip = [round(position / _RESOLUTION) * _RESOLUTION for position in self._positions[:3]]
        return Reading(tip + self._positions[3:], tuple(self._velocity))

    def advance(self, efforts: Sequence[float] | None) -> None:
        """Move on by STEP."""
        for axis, goal in enumerate(self._goals):
            if goal is None:
                self._hand[axis] = self._positions[axis]
            else:
                stride = STEP * (_HAND_SPEED if axis in TIP else _WRIST_SPEED)
                self._hand[axis] += min(max(goal - self._hand[axis], -stride), stride)
            if axis in TIP:
                self._advance_tip(axis, efforts[axis] if efforts else 0.0, held=goal is not None)
            else:
                self._positions[axis] = self._hand[axis]

    def _advance_tip(self, axis: int, force: float, *, held: bool) -> None:
        """Implicit Euler, which no choice of mass and hand can make unstable."""
        m, x = self._mechanics, self._positions[axis]
        stiffness, damping = (m.hand_stiffness, m.viscous + m.hand_damping) if held else (0.0, m.viscous)
        momentum = m.mass * self._velocity[axis] + STEP * (force + stiffness * (self._hand[axis] - x))
        momentum = math.copysign(max(abs(momentum) - STEP * m.coulomb, 0.0), momentum)  # friction stops, never reverses
        velocity = momentum / (m.mass + STEP * damping + STEP**2 * stiffness)
        x += STEP * velocity
        if abs(x) > m.reach_m:
            x, velocity = math.copysign(m.reach_m, x), 0.0
        self._positions[axis], self._velocity[axis] = x, velocity

    def _run(self, frames: Frames) -> None:
        deadline = time.perf_counter()
        while not self._stopping:
            try:
                self.advance(frames.efforts(self.read()))
                frames.delivered()
            except Exception as error:
                frames.fail(f"the force loop failed: {error!r}")
            now = time.perf_counter()
            deadline = max(deadline + STEP, now - _LONGEST_CATCH_UP)
            time.sleep(max(deadline - now, 0.0))
