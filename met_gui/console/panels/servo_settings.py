"""The servo's settings as the panel offers them, and the values at which each slider stops."""

import math
from dataclasses import dataclass

from met_gui.model import limits
from met_gui.model.manipulator import Joint

_STOPS_A_DECADE = 48  # about 5 % apart
_DECADES_BELOW, _DECADES_ABOVE = 3, 2


@dataclass(frozen=True)
class Setting:
    name: str  # the field of Servo
    title: str
    unit: str  # {effort} and {position} are the joint's own
    tip: str
    size: float = 1.0  # of the unit, in SI
    zero_is_off: bool = False

    def unit_for(self, joint: Joint) -> str:
        return self.unit.format(effort=joint.effort_unit, position=joint.unit)


GAINS = (
    Setting("kp", "kp", "{effort}/{position}", "Position gain: the servo's stiffness"),
    Setting("ki", "ki", "{effort}/({position}·s)", "Integral gain: removes a lasting error"),
    Setting("kd", "kd", "{effort}·s/{position}", "Rate gain: the servo's damping"),
    Setting("feedforward", "Feed-fwd", "% gravity", "The share of the gravity load that is fed forward", 0.01),
)
FILTERS = (
    Setting("lowpass_hz", "Low-pass", "Hz", "Corner of the second-order low-pass filter; 0 is off", zero_is_off=True),
    Setting("notch_hz", "Notch", "Hz", "Centre of the notch filter; 0 is off", zero_is_off=True),
    Setting("notch_depth_db", "Depth", "dB", "Depth of the notch"),
    Setting("notch_width", "Width", "× centre", "Width of the notch, as a share of its frequency"),
)
TIMING = (
    Setting("sample_hz", "Rate", "Hz", "How often the servo samples; its period is a whole number of ticks"),
    Setting("delay", "Delay", "ms", "From a sample to its torque demand, in whole ticks", 1e-3),
)


def in_whole_ticks(name: str, value: float, step: float) -> float:
    """Return the timing that the simulation can really give. A bad value is left for the engine to refuse."""
    if name == "delay" and 0.0 <= value <= limits.LONGEST_DELAY:
        return round(value / step) * step
    if name == "sample_hz" and limits.SAMPLE_RATES[0] <= value <= limits.SAMPLE_RATES[1]:
        return 1.0 / (max(1, round(1.0 / (value * step))) * step)
    return value


def logarithmic(lowest: float, highest: float) -> list[float]:
    first, last = (_STOPS_A_DECADE * math.log10(end) for end in (lowest, highest))
    powers = range(math.ceil(first - 1e-9), math.floor(last + 1e-9) + 1)
    return [float(f"{10 ** (power / _STOPS_A_DECADE):.3g}") for power in powers]


def _typical_gain(name: str, joint: Joint) -> float:
    """Return the file's gain, or where that is zero, one in proportion to the others."""
    servo = joint.drive.servo
    kp = servo.kp or 100.0
    kd = servo.kd or kp / 30.0
    return {"kp": kp, "kd": kd, "ki": servo.ki or kp * kp / (3.0 * kd)}[name]


def slider_stops(name: str, joint: Joint, step: float, longest_delay: float) -> list[float]:
    """Return rising values, among them the file's own."""
    if name in ("kp", "ki", "kd"):
        typical = _typical_gain(name, joint)
        stops = [0.0, *logarithmic(typical / 10**_DECADES_BELOW, typical * 10**_DECADES_ABOVE)]
    elif name in ("lowpass_hz", "notch_hz"):
        stops = [0.0, *logarithmic(0.1, 0.49 / step)]
    elif name == "sample_hz":
        stops = [in_whole_ticks(name, rate, step) for rate in logarithmic(5.0, 1.0 / step)]
    elif name == "delay":
        stops = [0.0, *(in_whole_ticks(name, delay, step) for delay in logarithmic(step, longest_delay))]
    elif name == "notch_width":
        stops = logarithmic(*limits.NOTCH_WIDTHS)
    elif name == "notch_depth_db":
        stops = [float(depth) for depth in range(min(60, int(limits.DEEPEST_NOTCH)) + 1)]
    else:
        stops = [percent / 100 for percent in range(151)]
    return sorted({*stops, getattr(joint.drive.servo, name)})
