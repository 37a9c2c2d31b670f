"""The spring that a stylus's hand feels, computed in the force loop and kept passive however late its news is.

Moving the spring's plane into the hand, or stiffening it, would make energy. So that is paid for from a tank, which
only the device's own damping and a relaxing spring fill (passive set-position modulation, Lee and Huang 2010).
"""

import math
from collections.abc import Sequence

from met_gui.devices.driver import StylusDemand
from met_gui.devices.phantom.device import Reading

TANK = 0.02  # [J] at most, and at the start
_FRAME = 0.001  # [s]
_HARVEST = 0.5  # of the damping that sampling the spring leaves over


def _dot(a: Sequence[float], b: Sequence[float]) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def _energy(depth: float, stiffness: float, limit: float) -> float:
    force = min(stiffness * depth, limit)
    return force * (depth - 0.5 * force / stiffness) if force > 0.0 else 0.0


class PassiveSpring:
    """Only the device's thread calls ``force``."""

    def __init__(self, damping: float) -> None:
        self.felt: tuple[float, ...] = (0.0, 0.0, 0.0)
        self._damping, self._tank = damping, TANK
        self._normal: Sequence[float] = (0.0, 0.0, 0.0)
        self._level = self._stiffness = 0.0

    def force(self, demand: StylusDemand, reading: Reading, limit: float) -> Sequence[float]:
        tip, stiffness = reading.positions, demand.stiffness
        spare = max(self._damping - 0.5 * self._stiffness * _FRAME, 0.0)
        budget = self._tank + _HARVEST * spare * _dot(reading.velocity, reading.velocity) * _FRAME
        budget += _energy(self._level - _dot(self._normal, tip), self._stiffness, limit)
        size = math.hypot(*demand.normal)
        normal = [part / size for part in demand.normal] if size > 0.5 else [0.0, 0.0, 0.0]
        depth = demand.level - _dot(normal, tip) if size > 0.5 else 0.0
        if _energy(depth, stiffness, limit) > budget:
            bent = math.sqrt(2 * budget / stiffness)
            depth = bent if stiffness * bent <= limit else budget / limit + 0.5 * limit / stiffness
        self._tank = min(max(budget - _energy(depth, stiffness, limit), 0.0), TANK)
        self._normal, self._level, self._stiffness = normal, _dot(normal, tip) + depth, stiffness
        self.felt = tuple(min(max(stiffness * depth, 0.0), limit) * part for part in normal)
        return [spring + free for spring, free in zip(self.felt, demand.force, strict=True)]
