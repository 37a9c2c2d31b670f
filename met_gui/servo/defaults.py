"""Working servos for a model that gives none, and the loads that its own limits cannot carry."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from met_gui.dynamics.mechanism import Mechanism
from met_gui.model.checks.validation import NO_MASS, has_no_mass
from met_gui.model.drive import Drive, Gearbox, Servo
from met_gui.model.estimates import (
    GAINS,
    LOOP,
    as_estimates,
    estimated,
    filled_in,
    saved_estimates,
    value_of,
    with_blanks,
    with_estimate_notes,
)
from met_gui.model.geometry import Array
from met_gui.model.linkages import has_linkages, linkage_of, motion_matrix
from met_gui.model.manipulator import UNLIMITED, Joint, Manipulator, with_held_payload
from met_gui.model.notes import DoubtNote, OverloadNote, RangeNote
from met_gui.model.presets import PRESETS, Preset
from met_gui.servo.laws.catalog import equivalent_pid, gains_from_pid, gains_of, with_law
from met_gui.servo.laws.law import Pid
from met_gui.servo.laws.pid import three_equal_poles

_BANDWIDTH = 30.0  # [rad/s] of the three equal poles that default gains place at the heaviest pose
_RATE_LOOP_SHARE = 0.6  # kd·T/J at the lightest pose; the loop is unstable from 2
_DEAD_BAND = 2e-4  # [rad or m] without one, an integrator hunts for ever round a joint that sticks
_OBSERVER_SHARE = 0.02  # of the sample rate: the bandwidth that the tick gives an observer with none
_FREEING_TIME = 0.7  # [s]
_RATES = {"revolute": 1.0, "prismatic": 0.25}
HIGHEST_ACCELERATIONS = {"revolute": 5.0, "prismatic": 1.0}
_MOST_JOINTS_SURVEYED_FULLY = 200
_SAME_POSITION = 1e-4  # [rad or m] files round their limits


@dataclass(frozen=True, slots=True)
class Survey:
    """Extremes at each joint's motor, over the start pose and seeded random poses."""

    heaviest: Array  # diagonal of the mass matrix
    lightest: Array  # inertia felt with the other joints free, rotors included; a lower bound for long chains
    coupled: Array  # sum of a row of the mass matrix
    weight: Array  # gravity effort, with and without a payload that the model holds
    weight_near_home: Array
    matrices: list[Array]  # the mass matrix at each pose, without rotors


@dataclass(frozen=True, slots=True)
class Overload:
    """A joint whose effort limit is at or below its gravity and friction load near the start pose."""

    joint: Joint
    needed: float
    sufficient_limit: float  # carries the joint anywhere, with a margin
    cured_by_weightlessness: bool

    def describe(self) -> str:
        unit, limit = self.joint.effort_unit, self.joint.drive.peak_effort
        cause = "gravity and friction" if self.cured_by_weightlessness else "friction and gravity"
        return (
            f"{self.joint.name} needs {self.needed:.3g} {unit} against {cause}, but its effort limit is "
            f"{limit:.3g} {unit}, so it may sag or stall: raise the limit to {self.sufficient_limit:.3g} {unit}"
            + (" or switch gravity off." if self.cured_by_weightlessness else " (switching gravity off is not enough).")
        )


def _rotor_inertia(joint: Joint, heaviest: float) -> float:
    """Return the rotor's inertia at the joint. The stand-in bounds how far the joint's inertia can vary."""
    drive = joint.drive
    if not joint.has_motor:
        return (drive.motor.inertia or 0.0) * joint.passive
    square = drive.gearbox.ratio**2
    if drive.motor.inertia is not None:
        return square * drive.motor.inertia
    return max(0.2 * heaviest, 0.1 * _friction(drive), 0.01 * square * drive.motor.viscous, 1e-4)


def _friction(drive: Drive) -> float:
    return abs(drive.gearbox.ratio) * max(drive.motor.coulomb)


def survey(manipulator: Manipulator) -> Survey:
    mechanism, joints = Mechanism(manipulator), manipulator.moving_joints
    loaded = with_held_payload(manipulator)
    loads = [mechanism] if loaded is manipulator else [mechanism, Mechanism(loaded)]
    motions = motion_matrix(manipulator) if has_linkages(manipulator) else None
    thorough = len(joints) <= _MOST_JOINTS_SURVEYED_FULLY
    home, rest = np.array(manipulator.home), np.zeros(len(joints))
    lower, upper = np.array([joint.limits for joint in joints]).T
    slides = np.array([joint.kind == "prismatic" for joint in joints])
    draws = np.random.default_rng(0).uniform(size=(32 if thorough else 2, len(joints)))

    # How far a free body drifts says nothing about the loads on the joints that carry it.
    adrift = slides & np.array([joint.passive and joint.limits == UNLIMITED for joint in joints])

    def poses_within(reach: Array) -> list[Array]:
        reach = np.where(adrift, 0.0, reach)
        low, high = np.maximum(lower, home - reach), np.minimum(upper, home + reach)
        poses = [home, *(low + draws * (high - low))]
        if motions is None:
            return poses
        return [np.array(manipulator.positions({j.name: at for j, at in zip(joints, q, strict=True)})) for q in poses]

    def weight(poses: list[Array]) -> Array:
        efforts = np.array([each.inverse_dynamics(q, rest, rest) for q in poses for each in loads])
        return np.array(np.abs(efforts if motions is None else efforts @ motions).max(axis=0))

    poses = poses_within(np.where(slides, 2.0, 2 * math.pi))
    matrices = [mechanism.mass_matrix(q) for q in poses]
    matrices = matrices if motions is None else [motions.T @ matrix @ motions for matrix in matrices]
    heaviest = np.max([np.abs(np.diag(matrix)) for matrix in matrices], axis=0)
    lightest = rotors = np.array([_rotor_inertia(j, m) for j, m in zip(joints, heaviest, strict=True)])
    if thorough:
        # A passive joint that carries a point mass, or nothing, leaves the matrix singular.
        padding = np.where([joint.has_motor for joint in joints], 1e-12, 1e-9) * (1.0 + heaviest)
        mobility = np.linalg.inv(np.array(matrices) + np.diag(rotors + padding))
        lightest = np.maximum(rotors, 1.0 / np.abs(np.diagonal(mobility, axis1=1, axis2=2)).max(axis=0))
    coupled = np.max([np.abs(matrix).sum(axis=1) for matrix in matrices], axis=0)
    near_home = weight(poses_within(np.where(slides, 0.02, 0.2)))
    return Survey(heaviest, lightest, coupled, np.maximum(weight(poses), near_home), near_home, matrices)


def loop_lag(drive: Drive) -> float:
    """Return about how late [s] the delay, filters, rate estimate and current loop make a servo's effort."""
    servo = drive.servo
    lags = servo.delay + drive.motor.current_lag + (0.225 / servo.lowpass_hz if servo.lowpass_hz else 0.0)
    for frequency, width in ((servo.notch_hz, servo.notch_width), (servo.notch2_hz, servo.notch2_width)):
        lags += width / (2 * math.pi * frequency) if frequency else 0.0
    if servo.rate_sensor != "tachometer":
        lags += 0.5 * servo.rate_window / servo.sample_hz
    corner = servo.rate_filter_hz or (_OBSERVER_SHARE * servo.sample_hz if servo.rate_sensor == "observer" else 0.0)
    return lags + (1.0 / (math.pi * corner) if corner else 0.0)


def _effective_period(drive: Drive) -> float:
    """Return the sample period of a servo with no other lag that would be about as late as this one."""
    shortest = 0.0 if drive.motor.inertia == 0.0 else 1e-3  # with no rotor, only fast sampling allows useful gains
    return max(1.0 / drive.servo.sample_hz, shortest) + 2 * loop_lag(drive)


def _lightest(drive: Drive, rotor: float, found: Survey, index: int) -> float:
    return rotor if math.isfinite(drive.gearbox.stiffness) else float(found.lightest[index])


def _slowed(gains: Pid, preset: Preset, speed: float = 1.0) -> Pid:
    """Return a loop of the same shape at a share of its speed, and slower still if the drive's ranges need that."""
    kp, ki, kd = gains
    most_kp, most_ki, most_kd = (preset.highest(name) for name in ("kp", "ki", "kd"))
    speed = min(speed, math.sqrt(most_kp / kp) if kp else 1.0, most_kd / kd if kd else 1.0)
    return min(kp * speed**2, most_kp), min(ki * speed**3, most_ki), min(kd * speed, most_kd)


def with_integrator_limit(drive: Drive) -> Servo:
    """Return the servo, with the effort that it can give as its integrator's limit if its drive needs one."""
    servo = drive.servo
    if not (PRESETS[servo.preset].limits_integrator and servo.ki) or servo.integrator_limit:
        return servo
    return replace(
        servo, integrator_limit=drive.peak_effort if math.isfinite(drive.peak_effort) else drive.brake_effort or 1.0
    )


def with_preset(drive: Drive, name: str, timing: Mapping[str, Any], lightest: float | None = None) -> Servo:
    """Return a completed servo with a preset's structure and timing, and with gains that suit them.

    The loop is kept, unless the drive's lags or ranges make it too fast. ``timing`` holds the settings that are given
    with the preset. ``lightest`` is the least inertia that the motor feels, by default its rotor's.
    """
    preset = PRESETS[name]
    servo = with_law(drive.servo, preset.fixed.get("law", drive.servo.law))
    servo = replace(servo, preset=name, **preset.settings | dict(timing))
    before, after = _effective_period(drive), _effective_period(replace(drive, servo=servo))
    lightest = lightest or drive.gearbox.ratio**2 * (drive.motor.inertia or 0.0)
    pid = equivalent_pid(servo)
    speed = min(1.0, max(before, _RATE_LOOP_SHARE * lightest / pid[2] if pid[2] else 0.0) / after)
    slowed = _slowed(pid, preset, speed)
    return servo if slowed == pid else replace(servo, **gains_from_pid(servo.law, *slowed))


def lightest_inertia(manipulator: Manipulator, name: str) -> float:
    """Return the least inertia that the motor of a completed model's joint feels, in any pose."""
    joint, found, index = manipulator.joint(name), survey(manipulator), manipulator.joint_index(name)
    return _lightest(joint.drive, _rotor_inertia(joint, found.heaviest[index]), found, index)


def _bandwidth(drive: Drive, inertia: float, lightest: float) -> float:
    period = _effective_period(drive)
    gear_mode = math.sqrt(drive.gearbox.stiffness / inertia)
    # A joint that sticks just outside the dead band must be freed by its integrator in time.
    freeing = (2 * _friction(drive) / (inertia * _DEAD_BAND * _FREEING_TIME)) ** (1 / 3)
    damped = _BANDWIDTH * math.sqrt(0.01 * drive.gearbox.ratio**2 * drive.motor.viscous / inertia)
    wanted = max(_BANDWIDTH, freeing, damped)
    return min(wanted, _RATE_LOOP_SHARE * lightest / (3 * inertia * period), 0.25 * gear_mode)


def _complete_drive(joint: Joint, found: Survey, index: int) -> Drive:
    def given(value: float | None, default: float) -> float:
        return float(default) if value is None else value

    drive, servo = joint.drive, joint.drive.servo
    if joint.passive:
        idle: dict[str, Any] = dict.fromkeys((*gains_of(servo), "feedforward", "dead_band"), 0.0)
        return replace(
            drive,
            rate_limit=given(drive.rate_limit, _RATES[joint.kind]),
            acceleration_limit=given(drive.acceleration_limit, HIGHEST_ACCELERATIONS[joint.kind]),
            brake_effort=0.0,
            motor=replace(drive.motor, inertia=drive.motor.inertia or 0.0),
            servo=replace(servo, **idle),
        )
    rotor = _rotor_inertia(joint, found.heaviest[index])
    inertia = max(found.heaviest[index] + rotor, 1e-12)
    w = _bandwidth(drive, inertia, _lightest(drive, rotor, found, index))
    load = found.weight[index] + _friction(drive)
    limit = drive.peak_effort
    spare = max(limit - load, 0.1 * limit)
    if limit <= found.weight_near_home[index] + _friction(drive):
        spare = limit  # it is of use only with gravity off or a higher limit, which frees about this much
    acceleration = min(HIGHEST_ACCELERATIONS[joint.kind], 0.5 * spare / max(found.coupled[index] + rotor, inertia))
    holding = limit if math.isfinite(limit) else 4 * acceleration * inertia
    defaults = gains_from_pid(servo.law, *_slowed(three_equal_poles(w, inertia), PRESETS[servo.preset]))
    gains: dict[str, Any] = {name: given(value, defaults[name]) for name, value in gains_of(servo).items()}
    hunts = _friction(drive) or drive.gearbox.backlash or servo.encoder_step
    hunts = hunts and PRESETS[servo.preset].allows("dead_band")
    drive = replace(
        drive,
        rate_limit=given(drive.rate_limit, _RATES[joint.kind]),
        acceleration_limit=given(drive.acceleration_limit, acceleration),
        acceleration_from_effort=drive.acceleration_from_effort or drive.acceleration_limit is None,
        brake_effort=given(drive.brake_effort, max(holding, 2 * found.weight[index])),
        motor=replace(drive.motor, inertia=given(drive.motor.inertia, rotor / drive.gearbox.ratio**2)),
        servo=replace(
            servo,
            **gains,
            dead_band=given(servo.dead_band, max(_DEAD_BAND, servo.encoder_step) if hunts else 0.0),
        ),
    )
    return replace(drive, servo=with_integrator_limit(drive))


def _complete_follower(joint: Joint, leader: Drive, multiplier: float) -> Drive:
    """A mimic joint has no motor. A limit that it lacks is what its leader's gives it."""
    drive, servo, share = joint.drive, joint.drive.servo, abs(multiplier) or 1.0
    idle: dict[str, Any] = {name: getattr(servo, name) or 0.0 for name in (*gains_of(servo), "dead_band")}
    highest = HIGHEST_ACCELERATIONS["revolute"] if leader.acceleration_from_effort else 0.0
    return replace(
        drive,
        rate_limit=drive.rate_limit or share * (leader.rate_limit or 0.0),
        acceleration_limit=drive.acceleration_limit or share * max(leader.acceleration_limit or 0.0, highest),
        brake_effort=drive.brake_effort or 0.0,
        motor=replace(drive.motor, inertia=drive.motor.inertia or 0.0),
        gearbox=Gearbox(drive.gearbox.ratio),
        servo=replace(servo, **idle),
    )


def _with_linked_ranges(manipulator: Manipulator) -> Manipulator:
    """Widen the range of each mimic joint to hold all that its linkage gives it, with a note."""
    notes = []

    def widened(joint: Joint) -> Joint:
        if not (joint.kind != "fixed" and (linkage := linkage_of(manipulator, joint))):
            return replace(joint, freedoms=tuple(map(widened, joint.freedoms)))
        ends = manipulator.joint(linkage.leader).limits if linkage.multiplier else (0.0, 0.0)
        low, high = sorted(linkage.multiplier * end + linkage.offset for end in ends)
        if joint.limits[0] - _SAME_POSITION <= low and high <= joint.limits[1] + _SAME_POSITION:
            return joint
        note = RangeNote(
            f"The mimic rule of {joint.name} takes it from {low:.4g} to {high:.4g} {joint.unit}, but its range is "
            f"{joint.limits[0]:.4g} to {joint.limits[1]:.4g}. It follows {linkage.leader} all the way; if it should "
            f"not, narrow the range of {linkage.leader}."
        )
        note.joint, note.limits, note.stops = joint.name, joint.limits, joint.stops
        notes.append(note)
        return replace(joint, limits=(low, high) if low < high else UNLIMITED, stops=None)

    return replace(manipulator, joints=tuple(map(widened, manipulator.joints))).with_notes(notes)


def _overloads(manipulator: Manipulator, found: Survey) -> list[Overload]:
    overloads = []
    for joint, near_home, anywhere in zip(manipulator.moving_joints, found.weight_near_home, found.weight, strict=True):
        friction, limit = _friction(joint.drive), joint.drive.peak_effort
        if joint.has_motor and limit <= near_home + friction:
            sufficient = float(f"{1.6 * (anywhere + friction):.2g}")
            overloads.append(Overload(joint, float(near_home + friction), sufficient, friction < limit))
    return overloads


def find_overloads(manipulator: Manipulator) -> list[Overload]:
    return _overloads(manipulator, survey(manipulator)) if manipulator.moving_joints else []


def _completed_drives(manipulator: Manipulator, found: Survey) -> dict[str, Drive]:
    joints = manipulator.moving_joints
    drives = {joint.name: _complete_drive(joint, found, k) for k, joint in enumerate(joints) if not joint.mimic}
    for joint in joints:
        if linkage := linkage_of(manipulator, joint):
            drives[joint.name] = _complete_follower(joint, drives[linkage.leader], linkage.multiplier)
    return {joint.name: filled_in(joint.drive, drives[joint.name]) for joint in joints}


def _with_saved_estimates_marked(manipulator: Manipulator) -> Manipulator:
    """The first release saved its estimates as data. Mark each that is still what MET would estimate."""
    manipulator, suspects = saved_estimates(manipulator)
    if not suspects:
        return manipulator
    drives = {name: manipulator.joint(name).drive for name in suspects}
    blank = manipulator.with_drives({name: with_blanks(drives[name], suspects[name]) for name in suspects})
    afresh = _completed_drives(blank, survey(blank))
    for joint, drive in drives.items():
        fresh = afresh[joint]
        pairs = {name: (value_of(drive, name), value_of(fresh, name)) for name in estimated(fresh)}
        same = {name for name in suspects[joint] if name in pairs and _is_close(*pairs[name])}
        if "inertia" in pairs and _is_close(pairs["inertia"][0], pairs["inertia"][1] * drive.gearbox.ratio**2):
            same.add("inertia")  # the ratio was added since
        if "inertia" in suspects[joint] and _is_stand_in_of_its_gains(drive):
            same.add("inertia")  # the masses may have changed since
        if not same.issuperset(pairs.keys() & GAINS):
            same.difference_update(LOOP)
        if "acceleration_limit" not in same:
            same.discard("acceleration_from_effort")
        drives[joint] = as_estimates(drive, same)
    return manipulator.with_drives(drives)


def _is_stand_in_of_its_gains(drive: Drive) -> bool:
    """Whether two of the gains are estimates for six times the rotor's inertia: the links', and a fifth of that."""
    kp, ki, kd = drive.servo.kp, drive.servo.ki, drive.servo.kd
    if not (kp and ki and kd and drive.motor.inertia):
        return False
    inertias = kd * kd / (3 * kp), kd * math.sqrt(kd / (27 * ki)), kp * (kp / ki) * (kp / ki) / 27
    return any(_is_close(6 * drive.motor.inertia * n**2, each) for each in inertias for n in (1, drive.gearbox.ratio))


def _is_close(saved: float | None, fresh: float) -> bool:
    return saved is not None and math.isclose(saved, fresh, rel_tol=1e-6)


def complete(manipulator: Manipulator) -> Manipulator:
    """Return the model with every drive value chosen, and a note for each estimate and overload."""
    if not manipulator.moving_joints:
        return manipulator
    if has_linkages(manipulator):
        manipulator = _with_linked_ranges(manipulator)
    manipulator = _with_saved_estimates_marked(manipulator)
    found = survey(manipulator)
    notes: list[str] = [OverloadNote(overload.describe()) for overload in _overloads(manipulator, found)]
    notes += [DoubtNote(NO_MASS)] * has_no_mass(manipulator)
    return with_estimate_notes(manipulator.with_drives(_completed_drives(manipulator, found))).with_notes(notes)
