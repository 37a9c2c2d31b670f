"""Checking a log against its arm, for the signs of a wrong unit, a wrong column or a wrong arm."""

import numpy as np

from met_gui.errors import MetError
from met_gui.logs.log import Log
from met_gui.model.geometry import Array
from met_gui.model.manipulator import Joint
from met_gui.model.notes import list_names

_FAR_PAST_RANGE = 3.0  # times a joint's whole range
_FAR_PAST_RATE, _PAST_RATING = 25.0, 3.0  # times a joint's limit
_TINY_TORQUE = 0.001  # of the limit: what a thousand times too small a unit gives at most
_NEVER_SO_FAST = {"rad": 100.0, "m": 20.0}  # a second. A model's rate limit alone may be a placeholder


def _known(values: Array) -> Array:
    return values[~np.isnan(values)]


def _peak_rate(positions: Array, step: float) -> float:
    """Over a few samples, and leaving out the highest few, so that noise and glitches do not count."""
    apart = min(max(1, round(0.01 / step)), 5)
    moves = _known(np.abs(positions[apart:] - positions[:-apart]))
    return float(np.quantile(moves, 0.99)) / (apart * step) if len(moves) else 0.0


def _check_travel(joint: Joint, name: str, values: Array) -> list[str]:
    (lower, upper), unit = joint.stops or joint.limits, joint.unit
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    found = (
        f"{name} goes from {low:.4g} to {high:.4g} {unit}, and the joint's range is {lower:.4g} to {upper:.4g} {unit}"
    )
    if high - low > _FAR_PAST_RANGE * (upper - lower) > 0.0:
        likely = "degrees" if unit == "rad" else "millimetres"
        raise MetError(f"{found}; check its unit, which may be {likely}, and whether it is measured at the motor")
    slack = 0.02 * (upper - lower)
    return [f"{found}. Check its unit and its zero."] if low < lower - slack or high > upper + slack else []


def _check_joint(log: Log, joint: Joint) -> list[str]:
    doubts, drive = [], joint.drive
    for name in (f"{joint.name}.position", f"{joint.name}.command"):
        doubts += _check_travel(joint, name, log[name]) if name in log else []
    if f"{joint.name}.position" in log and drive.rate_limit:
        rate = _peak_rate(log[f"{joint.name}.position"], log.telemetry.step)
        found = f"{joint.name} moves at {rate:.3g} {joint.unit}/s, {rate / drive.rate_limit:.3g} times its rate limit"
        if rate > max(_FAR_PAST_RATE * drive.rate_limit, _NEVER_SO_FAST[joint.unit]):
            raise MetError(f"{found}; check the units of its position and of the time")
        if rate > _PAST_RATING * drive.rate_limit:
            doubts.append(f"{found}. Check the units of its position and of the time.")
    if f"{joint.name}.torque" in log:
        peak = float(np.quantile(np.abs(_known(log[f"{joint.name}.torque"])), 0.99))
        share = peak / drive.effort_limit
        if share > _PAST_RATING or (0.0 < share < _TINY_TORQUE and log.origins[joint.name] != "simulated"):
            times = f"{share:.3g} times its limit"
            doubts.append(f"{joint.name}.torque reaches {peak:.3g} {joint.effort_unit}, {times}. Check its unit.")
    return doubts


def _wrong_factor(values: Array, expected: Array) -> float | None:
    """Return the factor between two signals that should agree, if they are alike in shape and far apart in size."""
    known = ~np.isnan(values + expected)
    if np.count_nonzero(known) < 20:
        return None
    values, expected = values[known] - values[known].mean(), expected[known] - expected[known].mean()
    if (values @ expected) ** 2 <= 0.8 * (values @ values) * (expected @ expected):
        return None
    factor = float(values @ expected / (expected @ expected))
    return None if 0.5 < factor < 2.0 else factor


def _disagreements(log: Log, joint: str) -> list[str]:
    """Compare a joint's rate and its command with its position."""
    if f"{joint}.position" not in log or log.origins[joint] == "simulated":
        return []
    doubts, positions, step = [], log[f"{joint}.position"], log.telemetry.step
    apart = max(1, round(0.05 / step))
    slopes = (positions[2 * apart :] - positions[: -2 * apart]) / (2 * apart * step)
    if f"{joint}.rate" in log and (factor := _wrong_factor(log[f"{joint}.rate"][apart:-apart], slopes)):
        doubts.append(
            f"{joint}.rate is {factor:.3g} times the slope of its position. Check their units, and the time's."
        )
    if f"{joint}.command" in log and (factor := _wrong_factor(log[f"{joint}.command"], positions)):
        doubts.append(f"{joint}.command is {factor:.3g} times its position. Check their units.")
    return doubts


def doubts_about(log: Log) -> list[str]:
    """Return a sentence for each thing that looks wrong, and refuse what cannot be right."""
    doubts = []
    for joint in log.model.moving_joints:
        if log.origins.get(joint.name, "simulated") != "simulated" or (joint.name in log.origins and not log.recording):
            doubts += _check_joint(log, joint)
    for name in log.joints:
        doubts += _disagreements(log, name)

    def is_constant(name: str) -> bool:
        return name in log and bool(np.nanmin(values := log[name]) == np.nanmax(values))

    lacks = {
        "The log has no position for {}.": [joint for joint in log.joints if f"{joint}.position" not in log],
        "The log has no torque for {}.": [joint for joint in log.joints if f"{joint}.torque" not in log],
        "There is no motion of {} in the log.": [joint for joint in log.joints if is_constant(f"{joint}.position")],
        "The torque of {} never changes.": [joint for joint in log.joints if is_constant(f"{joint}.torque")],
        "The log has nothing for {}.": [
            j.name for j in log.model.moving_joints if j.has_motor and j.name not in log.origins
        ],
    }
    return doubts + [sentence.format(list_names(joints)) for sentence, joints in lacks.items() if joints]
