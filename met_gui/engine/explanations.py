"""The words for what the tick itself finds: a joint's status, a limit passed, a refused claim and a runaway."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from met_gui.engine import limits, ownership
from met_gui.engine.facts import Tripped
from met_gui.engine.feature import Blueprint, Explanation, Notice
from met_gui.engine.protection import TRIPPED
from met_gui.engine.telemetry import Telemetry
from met_gui.model.drive import MONITORS, RESPONSES
from met_gui.model.geometry import Array
from met_gui.model.manipulator import Joint, Manipulator
from met_gui.model.notes import list_names
from met_gui.servo.records import MODES, Status

Severity = Literal["alarm", "warning", "info"]

_FLAGS: tuple[tuple[Status, Severity, str, str], ...] = (
    (Status.DEAD_MOTOR, "alarm", "dead motor", "has a dead motor"),
    (Status.STUCK_ENCODER, "alarm", "stuck encoder", "has a stuck encoder"),
    (Status.MOTOR_RUNAWAY, "alarm", "runaway", "has a motor that runs away"),
    (Status.ENCODER_OFF, "alarm", "encoder off", "has an encoder that has drifted or jumped"),
    (Status.MONITOR_TRIPPED, "alarm", "monitor tripped", "has tripped a monitor"),
    (Status.JAMMED, "alarm", "jammed", "is jammed"),
    (Status.WEAK_BRAKE, "alarm", "weak brake", "has a weak brake"),
    (Status.DEVICE_STALLED, "alarm", "device stalled", "has a device that is not following its command"),
    (Status.DEVICE_LATE, "warning", "stale device", "has a device that is late with its readings"),
    (Status.LOAD_LIMIT, "warning", "load limit", "bears more than its load limits allow"),
    (Status.HARD_STOP, "warning", "hard stop", "is against a hard stop"),
    (Status.BRAKE_SLIPPING, "warning", "brake slipping", "is slipping through its brake"),
    (Status.EFFORT_LIMIT, "warning", "{effort} limit", "is at its {effort} limit"),
    (Status.VOLTAGE_LIMIT, "warning", "voltage limit", "is at its motor's voltage limit: back-EMF leaves no more"),
    (Status.COMMAND_CLIPPED, "warning", "end of range", "is commanded past the end of its range"),
    (Status.HANDING_OVER, "info", "handing over", "is being handed over to its device"),
    (Status.RATE_LIMIT, "info", "rate limit", "is at its rate limit"),
)
STOPPED = "the arm is stopped; clear the stop first"
_RAN_AWAY = " ran away and the state stopped being finite"
_CALM_RATE = 100.0  # [rad/s] past this the arm's own dynamics hide which joint began it


@dataclass(frozen=True, slots=True)
class Diagnosis:
    joint: str
    severity: Severity
    label: str  # a word or two, to stand beside the joint
    predicate: str  # a sentence that lacks only the joint's name at its start


def diagnose_status(joint: Joint, status: int) -> list[Diagnosis]:
    effort = "force" if joint.kind == "prismatic" else "torque"
    return [
        Diagnosis(joint.name, severity, label.format(effort=effort), predicate.format(effort=effort))
        for flag, severity, label, predicate in (_FLAGS if status else ())
        if status & flag
    ]


def worst_matter(joint: Joint, status: int) -> str:
    """Return the worst fault or limit in a joint's status, such as "is jammed". It is empty if there is none."""
    return next((found.predicate for found in diagnose_status(joint, status) if found.severity != "info"), "")


def _show_rate(joint: Joint, rate: float) -> str:
    return f"{rate:.3g} m/s" if joint.kind == "prismatic" else f"{math.degrees(rate):.3g}°/s"


def _explain_limit(assembly: Blueprint, notice: Notice) -> Explanation:
    """Return the event for a joint that has hit a stop, or passed its rate limit or a load limit."""
    joint, size = assembly.arm.moving_joints[notice.subject], notice.values[0]
    if notice.code == limits.COARSE_STEP:
        return Explanation(
            f"{joint.name} turns at {size:.3g} rad/s, which the step is too long to follow, so the results from "
            f"here on are wrong; use a step under {limits.LARGEST_TURN / size / 2:.1g} s",
            "fault",
        )
    if notice.code in (limits.LOWER_STOP, limits.UPPER_STOP):
        stop = f"its {'upper' if notice.code == limits.UPPER_STOP else 'lower'} hard stop"
        text = f"has hit {stop} at {_show_rate(joint, size)}" if size else f"is pressed against {stop}"
    elif notice.code == limits.OVERSPEED:
        limit = _show_rate(joint, joint.drive.rate_limit or math.inf)
        text = f"has passed its rate limit of {limit}, and is moving at {_show_rate(joint, size)}"
    elif notice.code == limits.FORCE:
        text = f"has passed its load limit of {joint.load_limits[0]:.4g} N, with a force of {size:.4g} N"
    else:
        text = f"has passed its load limit of {joint.load_limits[1]:.4g} N·m, with a bending moment of {size:.4g} N·m"
    return Explanation(f"{joint.name} {text}")


def show_reading(joint: Joint, kind: str, value: float) -> str:
    """Return a monitor's value or threshold in words."""
    if kind in ("torque_limit", "uncommanded_torque"):
        return f"{100 * value:.3g} % of the limit"
    rate = _show_rate(joint, value)
    return rate if kind == "overspeed" else rate.removesuffix("/s")


def _explain_trip(blueprint: Blueprint, notice: Notice) -> Explanation:
    joint, (value, since_fault) = blueprint.arm.moving_joints[notice.subject], notice.values
    number, place = divmod(notice.code - TRIPPED, len(MONITORS))
    kind, response = list(MONITORS)[place], RESPONSES[number]
    text = f"The {kind.replace('_', ' ')} monitor of {joint.name} has tripped at {show_reading(joint, kind, value)}"
    text += f", {since_fault:.3g} s after the fault" if since_fault else ""
    text += {"event": "", "stop_joint": ", and brakes the joint", "stop_all": ", and stops the arm"}[response]
    return Explanation(
        text, "notice" if response == "event" else "fault", Tripped(joint.name, kind, response, bool(since_fault))
    )


def claim_refusal(blueprint: Blueprint, notice: Notice) -> str:
    """Return why a claim on a joint was refused. The notice's values are the joint's mode and its owner."""
    if notice.code == ownership.ARM_STOPPED:
        return STOPPED
    joint, (mode, owner) = blueprint.arm.moving_joints[notice.subject].name, notice.values
    if notice.code == ownership.SERVO_OFF:
        return f"{joint} is in {MODES[int(mode)]} mode; put it in position mode"
    if notice.code == ownership.CONTROLLER_REFUSES:
        return f"a controller of your own has {joint}, so nothing else can set its torque; clear the controller"
    if notice.code == ownership.OWNER_REFUSES:
        return f"{joint} is owned by {blueprint.owners[int(owner)]}; disengage it"
    return f"a device drives {joint}, so nothing else can set its torque; disengage it"


def explain(blueprint: Blueprint, notice: Notice) -> Explanation:
    """Put any notice into words, other than one of a new owner."""
    if feature := blueprint.feature_with(notice.code):
        return feature.explain(blueprint, notice)
    if notice.code >= ownership.ARM_STOPPED:
        return Explanation(claim_refusal(blueprint, notice))
    is_trip = TRIPPED <= notice.code < TRIPPED + len(MONITORS) * len(RESPONSES)
    return _explain_trip(blueprint, notice) if is_trip else _explain_limit(blueprint, notice)


def joint_columns(model: Manipulator, telemetry: Telemetry, quantity: str) -> list[int]:
    return [telemetry.column(f"{joint.name}.{quantity}") for joint in model.moving_joints]


def runaway_message(model: Manipulator, telemetry: Telemetry, failed_rates: Array, pushed: Sequence[str]) -> str:
    """Name the joint that began a runaway, and what fed it. ``pushed`` are the frames that have a push on them."""
    remedy = "Use a shorter step or a smaller load"
    if pushed:
        remedy = f"Lower the push on {list_names(pushed)}, or use a shorter step"
    if not model.moving_joints or failed_rates.max() < 1.0:  # no joint is to blame
        return f"A payload, a beam or the base of {model.name}{_RAN_AWAY}, so the run is paused. {remedy}, then reset."
    end = telemetry.ticks.stop
    rates, torques, motors = (
        telemetry.read(end - 5000, end, joint_columns(model, telemetry, quantity))[1]
        for quantity in ("rate", "torque", "motor_position")
    )
    joint, servo_may_be_cause = model.moving_joints[int(np.argmax(failed_rates))], not pushed
    if len(rates) > 1 and np.abs(rates[-1]).max() > _CALM_RATE:  # otherwise it happened within one tick
        # It is the joint that was shaking itself hardest while the arm was still sane.
        calm = np.flatnonzero(np.abs(rates[:-1]).max(axis=1) < _CALM_RATE)
        last = int(calm[-1]) if calm.size else 0
        onset = slice(max(0, last - 20), last + 1)
        shaking = np.abs(np.diff(rates, axis=0)) * (np.abs(torques[:-1]) + 1e-300)
        index = int(np.argmax(shaking[onset].sum(axis=0)))
        work = torques[:-1, index] * np.diff(motors[:, index])
        joint, servo_may_be_cause = model.moving_joints[index], work[onset].sum() > 0.0
    if servo_may_be_cause and not joint.passive:
        remedy = "Lower its gains or the load on it"
    return f"{joint.name}{_RAN_AWAY}, so the run is paused at the last good state. {remedy}, then reset."
