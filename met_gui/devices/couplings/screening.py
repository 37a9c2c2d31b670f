"""Keeping out readings that parse well and are wrong, such as a number that lost its sign or a digit."""

import math

from met_gui.devices.axis import Axis
from met_gui.devices.driver import DeviceError

_SLACK = {"rad": 0.01, "m": 0.002}  # for noise and counts
_LARGEST_SLIP = 0.2  # [rad or m]
_HAND_RATE = {"rad": 10.0, "m": 3.0}  # [a second]


class Screen:
    """A reading that the axis could not have reached is held back until the next one agrees with it."""

    def __init__(self, position: float, time: float) -> None:
        self.position, self._time = position, time  # the last that was believed
        self._suspect = math.nan, time

    def believes(self, axis: Axis, position: float, time: float, *, engaged: bool) -> bool:
        """While engaged, a leap too large for a slip, or two readings that agree with nothing, are a DeviceError."""
        unit, driven = axis.traits.unit, engaged and axis.spec.role != "leader" and not axis.hand_held
        rate = 1.5 * axis.top_rate if driven else _HAND_RATE[unit]

        def excess(earlier: float, when: float) -> float:
            return abs(position - earlier) - _SLACK[unit] - 2 * axis.traits.resolution - rate * (time - when)

        leap, (suspect, suspected_at) = excess(self.position, self._time), self._suspect
        if leap <= 0.0 or excess(suspect, suspected_at) <= 0.0:
            self.position, self._time, self._suspect = position, time, (math.nan, time)
            return True
        if engaged and not axis.hand_held and (leap > _LARGEST_SLIP or not math.isnan(suspect)):
            raise DeviceError(f"its reading leapt by {position - self.position:.3g} {unit} between two exchanges")
        self._suspect = position, time
        return False
