"""Why a measurement is not what was predicted."""

from met_gui.analysis.conditions.operating_point import OperatingPoint
from met_gui.analysis.measurement.capture import Channels, has_status
from met_gui.servo.records import Status

_SEEN = {
    "the motor saturated (use a smaller amplitude)": Status.EFFORT_LIMIT | Status.VOLTAGE_LIMIT,
    "the joint reached the end of its travel": Status.HARD_STOP | Status.COMMAND_CLIPPED,
    "the joint has a fault": Status.DEAD_MOTOR | Status.STUCK_ENCODER | Status.JAMMED,
}


def likely_causes(channels: Channels, point: OperatingPoint, joint: str) -> str:
    if point.roles.get(joint):
        return "The device has its own controller and friction, and the delay to it and back is in the measurement."
    index = point.model.joint_index(joint)
    s = point.settings[index]
    causes = [cause for cause, bits in _SEEN.items() if has_status(channels, joint, bits)]
    if friction := point.friction(index):
        causes.append(f"friction of {friction:.3g} {point.model.joint(joint).effort_unit}")
    if s["half_backlash"]:
        causes.append("backlash")
    if s["encoder_step"]:
        causes.append("the encoder's counts")
    if s["ki"] and s["dead_band"]:
        causes.append("the integrator's dead band")
    if not causes and any(point.settings[name].any() for name in ("coulomb_on", "coulomb_back", "half_backlash")):
        causes.append("friction or backlash in the other joints")
    return f"Likely causes: {'; '.join(causes)}." if causes else "The arm may have been moving, or pushed."
