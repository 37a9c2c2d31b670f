"""MJCF's actuators, armature and friction as drives. Every value is at the joint, so each gear ratio is 1."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace

import mujoco
import numpy as np
from scipy.optimize import linear_sum_assignment

from met_gui.model.coupled_motors import motor_limits, motor_values
from met_gui.model.drive import Drive, Gearbox, Motor, Servo
from met_gui.model.geometry import Array
from met_gui.model.manipulator import UNLIMITED, Joint, Mimic
from met_gui.model.mjcf.compiling import MjModel
from met_gui.model.mjcf.couplings import Length, Target, followers_of, is_disabled, is_scalar, length_of
from met_gui.model.notes import Remarks
from met_gui.model.placements import locked

_Transmission, _Gain, _Bias, _Dynamics = mujoco.mjtTrn, mujoco.mjtGain, mujoco.mjtBias, mujoco.mjtDyn
_ROUNDING = 1e-4  # [rad or m] files round their limits
_LOCKING_DAMPING = 1e6  # [N·s/m or N·m·s/rad] files use so much to hold a joint still


@dataclass(frozen=True)
class _Actuator:
    """An actuator in terms of its own length, which includes its gear."""

    name: str
    length: Length
    forces: tuple[float, float]
    commands: tuple[float, float] = UNLIMITED  # the lengths that a servo can be asked for
    gains: tuple[float, float, float] | None = None  # kp, ki, kd


@dataclass(frozen=True)
class _Group:
    """As many actuators as joints, which form a transmission. Each is the motor of the joint in the same place."""

    joints: list[int]
    actuators: list[_Actuator]

    @property
    def matrix(self) -> Array:
        """C, which gives the motors' positions from the joints'."""
        shares = np.array([[each.length.shares.get(joint, 0.0) for joint in self.joints] for each in self.actuators])
        return np.asarray(shares / np.diag(shares)[:, None])


def with_drives(m: MjModel, joints: list[Joint], remarks: Remarks) -> list[Joint]:
    """Return the joints, which follow MuJoCo's, with their motors, servos and linkages."""
    actuators = [each for k in range(len(m.actuator_trntype)) if (each := _actuator(m, k, remarks))]
    actuated = {joint for each in actuators for joint in each.length.shares}
    followers = followers_of(m, actuated, remarks)
    ranges = _effort_ranges(m, actuators, followers)
    actuators = [replace(each, length=each.length.following(followers)) for each in actuators]
    driven = {joint for each in actuators for joint in each.length.shares}
    for k in _without_actuators(m, followers):
        if k not in driven:
            remarks.add("No actuator drives {}, so MET gives each a servo with no effort limit.", joints[k].name)
            driven.add(k)
    for k in [k for k, position in followers.items() if position.shares.keys() - driven]:
        remarks.add("An equality between joints that have no motor is left out, for {}.", joints[k].name)
        del followers[k]

    groups = _transmissions(actuators)
    motors, coupled = _motors(m, followers, groups, joints, remarks), {k: g for g in groups for k in g.joints}
    found = []
    for k, joint in enumerate(joints):
        if not is_scalar(m, k):
            freedoms = (replace(each, drive=Drive(motor=motors[k])) for each in joint.freedoms)
            found.append(replace(joint, freedoms=tuple(freedoms)))
        elif k in followers:
            found.append(_follower(replace(joint, drive=Drive(motor=motors[k])), followers[k], joints, remarks))
        elif k not in driven:
            remarks.add("No actuator drives {}, so each is passive.", joint.name)
            found.append(replace(joint, passive=True, drive=Drive(motor=motors[k])))
        elif k in coupled:
            found.append(_with_coupled_motor(m, k, coupled[k], motors[k], joints, remarks))
        else:
            own = [each for each in actuators if k in each.length.shares]
            limited = ranges.get(k, _actuator_range(m, k))
            found.append(_driven(replace(joint, drive=Drive(motor=motors[k])), k, own, limited, remarks))
    return _within_followers_ranges(found, remarks)


def _within_followers_ranges(joints: list[Joint], remarks: Remarks) -> list[Joint]:
    """In MuJoCo the stops of either joint of an equality stop both."""
    by_name = {joint.name: joint for joint in joints}
    for follower, mimic in ((joint, joint.mimic) for joint in joints if joint.mimic):
        leader, ends = by_name[mimic.leader], sorted((end - mimic.offset) / mimic.multiplier for end in follower.limits)
        limits, stops = _overlap(leader.limits, ends), leader.stops and _overlap(leader.stops, ends)
        if limits[0] < limits[1] and not np.allclose(limits, leader.limits, rtol=0.0, atol=_ROUNDING):
            remarks.add("The range of a joint that follows it narrows that of {}.", leader.name)
            by_name[leader.name] = replace(leader, limits=limits, stops=None if stops == limits else stops)
    return list(by_name.values())


def _actuator_range(m: MjModel, joint: int) -> tuple[float, float]:
    low, high = m.jnt_actfrcrange[joint].tolist() if m.jnt_actfrclimited[joint] else UNLIMITED
    return low, high


def _effort_ranges(m: MjModel, actuators: list[_Actuator], followers: dict[int, Length]) -> dict[int, list[float]]:
    """Return the efforts that each leader can get. MuJoCo clamps each joint's own, before a linkage adds them up."""
    own = defaultdict[int, Array](lambda: np.zeros(2))
    for actuator in actuators:
        for joint, share in actuator.length.shares.items():
            own[joint] += sorted(share * force for force in actuator.forces)
    ranges = defaultdict[int, Array](lambda: np.zeros(2))
    for joint, efforts in own.items():
        for leader, multiplier in Length({joint: 1.0}).following(followers).shares.items():
            ranges[leader] += np.sort(multiplier * efforts.clip(*_actuator_range(m, joint)))
    return {leader: ends.tolist() for leader, ends in ranges.items()}


def _follower(joint: Joint, position: Length, joints: list[Joint], remarks: Remarks) -> Joint:
    if not position.shares:
        remarks.add("An equality holds {} still, so each is a fixed joint.", joint.name)
        return locked(joint, position.offset)
    ((leader, multiplier),) = position.shares.items()
    return replace(joint, mimic=Mimic(joints[leader].name, multiplier, position.offset + 0.0))


def _target(m: MjModel, actuator: int) -> Target | None:
    kind = _Transmission(m.actuator_trntype[actuator])
    if kind in (_Transmission.mjTRN_JOINT, _Transmission.mjTRN_JOINTINPARENT, _Transmission.mjTRN_TENDON):
        return Target(kind == _Transmission.mjTRN_TENDON, int(m.actuator_trnid[actuator, 0]))
    return None


def _gear(m: MjModel, actuator: int) -> float:
    return float(m.actuator_gear[m.actuator_outadr[actuator], 0])


def _actuator(m: MjModel, k: int, remarks: Remarks) -> _Actuator | None:
    name, target = m.actuator(k).name or f"actuator{k}", _target(m, k)
    if target is None or (length := length_of(m, target)) is None:
        remarks.add("Only actuators on hinges, slides and fixed tendons are read, so these are left out: {}.", name)
        return None
    gear, forces = _gear(m, k), m.actuator_forcerange[k].tolist() if m.actuator_forcelimited[k] else UNLIMITED
    if target.is_tendon and m.tendon_actfrclimited[target.number]:
        forces = _overlap(forces, m.tendon_actfrcrange[target.number].tolist())
    actuator = _Actuator(name, gear * length, (forces[0], forces[1]))
    gain_type, bias_type = _Gain(m.actuator_gaintype[k]), _Bias(m.actuator_biastype[k])
    if gain_type not in (_Gain.mjGAIN_FIXED, _Gain.mjGAIN_PID) or bias_type not in (
        _Bias.mjBIAS_NONE,
        _Bias.mjBIAS_AFFINE,
    ):
        remarks.add("The force law is left out, and a servo of MET's takes its place, for {}.", name)
        return actuator
    dynamics, gain, control = _Dynamics(m.actuator_dyntype[k]), float(m.actuator_gainprm[k, 0]), m.actuator_ctrladr[k]
    if dynamics not in (_Dynamics.mjDYN_NONE, _Dynamics.mjDYN_PID) or m.actuator_delay[k]:
        remarks.add("The filter, integrator or delay on the control is left out, for {}.", name)
    bias, kp, kd = (m.actuator_biasprm[k, :3] * (1, -1, -1) * (bias_type == _Bias.mjBIAS_AFFINE) + 0.0).tolist()
    if gain_type == _Gain.mjGAIN_PID:
        if m.actuator_dynprm[k].any():
            remarks.add("The limits on the integral and on the slew rate are left out, for {}.", name)
        return replace(actuator, gains=(kp, gain, kd) if kp > 0.0 else None)
    is_direct = dynamics in (_Dynamics.mjDYN_NONE, _Dynamics.mjDYN_FILTER, _Dynamics.mjDYN_FILTEREXACT)
    low, high = UNLIMITED  # of the force at zero length and rate
    if is_direct and gain and m.actuator_ctrllimited[control] and not is_disabled(m, "CLAMPCTRL"):
        low, high = sorted(gain * end + bias for end in m.actuator_ctrlrange[control].tolist())
    if kp > 0.0 and kd >= 0.0:
        return replace(actuator, commands=(low / kp, high / kp), gains=(kp, 0.0, kd))
    if kp == 0.0 < kd:  # beside a position servo, it is the rest of a PD law
        return replace(actuator, gains=(0.0, 0.0, kd))
    if kp or kd:
        remarks.add("The force law is left out, and a servo of MET's takes its place, for {}.", name)
        return actuator
    return replace(actuator, forces=_overlap(forces, (low, high)))


def _overlap(
    first: tuple[float, float] | list[float], second: tuple[float, float] | list[float]
) -> tuple[float, float]:
    return max(first[0], second[0]), min(first[1], second[1])


def _without_actuators(m: MjModel, followers: dict[int, Length]) -> list[int]:
    """Return the joints that a program is meant to move: all, if it adds the actuators, or a mocap weld's robot.

    What lies beyond the welded body is a hand, which has its own actuators.
    """
    bodies, loops = set[int](), False
    for k in np.flatnonzero(np.isin(m.eq_type, (mujoco.mjtEq.mjEQ_WELD.value, mujoco.mjtEq.mjEQ_CONNECT.value))):
        ends = np.array([m.eq_obj1id[k], m.eq_obj2id[k]])
        ends = m.site_bodyid[ends] if m.eq_objtype[k] == mujoco.mjtObj.mjOBJ_SITE.value else ends
        if not (m.body_mocapid[m.body_rootid[ends]] >= 0).any():
            loops = True  # servos on every joint of a closed loop would fight
            continue
        hand = set(ends.tolist())
        for body in np.flatnonzero(np.isin(m.body_rootid, m.body_rootid[ends])).tolist():
            (hand if m.body_parentid[body] in hand else bodies).add(body)
    if not (len(m.actuator_trntype) or loops):
        bodies = set(range(m.nbody))
    return [
        k
        for k in range(m.njnt)
        if m.jnt_bodyid[k] in bodies
        and is_scalar(m, k)
        and k not in followers
        and m.dof_damping[m.jnt_dofadr[k]] < _LOCKING_DAMPING
    ]


def _motors(
    m: MjModel, followers: dict[int, Length], groups: list[_Group], joints: list[Joint], remarks: Remarks
) -> list[Motor]:
    """Return each motor's armature and friction, with those of its tendons, its actuators and (armature) followers."""
    values = np.column_stack([m.dof_armature, m.dof_damping, m.dof_frictionloss])[m.jnt_dofadr]
    tendons = np.column_stack([m.tendon_armature, m.tendon_damping, m.tendon_frictionloss])
    for k in range(len(m.actuator_trntype)):
        if target := _target(m, k):
            added = _gear(m, k) ** 2 * np.array([m.actuator_armature[k], m.actuator_damping[k], 0.0])
            (tendons if target.is_tendon else values)[target.number] += added
    at_motors = np.zeros_like(values)  # of those that are coupled
    for k, own in enumerate(tendons):
        name, length = m.tendon(k).name or f"tendon{k}", length_of(m, Target(True, k))
        if length is None:
            remarks.add("Spatial tendons are left out: {}.", name)
            continue
        if m.tendon_limited[k] or m.tendon_stiffness[k]:
            remarks.add("The range and the spring of a tendon are left out: {}.", name)
        shares = length.following(followers).shares
        if len(shares) == 1:
            ((joint, share),) = shares.items()
            values[joint] += own * (share**2, share**2, abs(share))
        elif (motor := _motor_along(shares, groups)) is not None:
            at_motors[motor] += own * (shares[motor] ** 2, shares[motor] ** 2, abs(shares[motor]))
        elif shares and own.any():
            remarks.add("The armature and friction of a tendon across joints that move apart are left out: {}.", name)
    for follower, position in followers.items():
        for leader, multiplier in position.shares.items():
            values[leader, 0] += multiplier**2 * values[follower, 0]
        values[follower, 0] = 0.0
    for group in groups:
        values[group.joints], is_exact = motor_values(group.matrix, values[group.joints])
        for joint in () if is_exact else group.joints:
            remarks.add("The motors can only come near the file's friction and armature for {}.", joints[joint].name)
    values += at_motors
    values *= (1.0, not is_disabled(m, "DAMPER"), not is_disabled(m, "FRICTIONLOSS"))
    return [Motor(armature, viscous, (coulomb, coulomb)) for armature, viscous, coulomb in values.tolist()]


def _motor_along(shares: dict[int, float], groups: list[_Group]) -> int | None:
    """Return the joint whose coupled motor turns in proportion to a tendon."""
    for group in (group for group in groups if shares.keys() <= set(group.joints)):
        tendon = np.array([shares.get(joint, 0.0) for joint in group.joints])
        for joint, row, share in zip(group.joints, group.matrix, tendon, strict=True):
            if share and np.allclose(tendon / share, row):
                return joint
    return None


def _transmissions(actuators: list[_Actuator]) -> list[_Group]:
    groups: list[tuple[set[int], list[_Actuator]]] = []
    for actuator in actuators:
        met = [group for group in groups if group[0] & actuator.length.shares.keys()]
        merged = set(actuator.length.shares).union(*(g[0] for g in met)), [actuator, *(a for g in met for a in g[1])]
        groups = [*(group for group in groups if group not in met), merged]
    found = []
    for ids, members in groups:
        columns = sorted(ids)
        matrix = np.array([[each.length.shares.get(joint, 0.0) for joint in columns] for each in members])
        if 1 < len(columns) == len(members) == np.linalg.matrix_rank(matrix):
            rows, chosen = linear_sum_assignment(-np.log(np.abs(matrix) + 1e-300))
            found.append(_Group([columns[column] for column in chosen], [members[row] for row in rows]))
    return found


def _with_coupled_motor(
    m: MjModel, k: int, group: _Group, motor: Motor, joints: list[Joint], remarks: Remarks
) -> Joint:
    joint, place = joints[k], group.joints.index(k)
    actuator = group.actuators[place]
    shares = actuator.length.shares
    others = tuple((joints[other].name, share / shares[k]) for other, share in shares.items() if other != k)
    if others:
        remarks.add("Tendons couple the motors of {}, which take the joints' armature and friction.", joint.name)
        if actuator.commands != UNLIMITED:
            remarks.add("The ctrlrange of an actuator that moves several joints is left out: {}.", actuator.name)
        motor = replace(motor, inertia=motor.inertia or None)  # a coupled motor cannot do without a rotor
    joint = replace(joint, drive=Drive(motor=motor, gearbox=Gearbox(coupled=others)))
    alone = replace(actuator, length=Length({k: shares[k]}), commands=UNLIMITED)
    limit = motor_limits(group.matrix, [max(map(abs, _actuator_range(m, each))) for each in group.joints])[place]
    return _driven(joint, k, [alone if others else actuator], (-limit, limit), remarks)


def _driven(
    joint: Joint, k: int, actuators: list[_Actuator], limited: tuple[float, float] | list[float], remarks: Remarks
) -> Joint:
    """Return the joint with its actuators' efforts and gains added up, and with the range that they can command."""
    efforts, gains, commands = np.array([0.0, 0.0] if actuators else UNLIMITED), np.zeros(3), []
    for actuator in actuators:
        shares = actuator.length.shares
        efforts += sorted(shares[k] * force for force in actuator.forces)
        if len(shares) > 1:
            remarks.add("One actuator pulls several joints that move apart, so each has its own servo: {}.", joint.name)
        if actuator.gains:  # with several joints, the gain that each feels while all move alike
            gains += np.multiply(actuator.gains, abs(shares[k]) * sum(map(abs, shares.values())))
        if actuator.gains and actuator.gains[0]:
            ends = ((end - actuator.length.offset) / shares[k] for end in actuator.commands)
            commands.append(sorted(ends) if len(shares) == 1 else list(UNLIMITED))
    low, high = _overlap(efforts.tolist(), limited)
    effort = min(-low, high) if low < 0.0 < high else max(-low, high)
    if not math.isclose(-low, high):
        remarks.add(
            "MET has one effort limit for both directions, so the lesser that is not zero holds for {}.", joint.name
        )
    drive = replace(joint.drive, effort_limit=effort if effort > 0.0 else math.inf)
    if not commands:
        for name in (each.name for each in actuators if each.gains):
            remarks.add("The force law is left out, and a servo of MET's takes its place, for {}.", name)
        return replace(joint, drive=drive)
    remarks.add(
        "The servos of {} have the file's gains. Unlike MuJoCo's, they feed gravity and the commanded rate forward.",
        joint.name,
    )
    kp, ki, kd = gains.tolist()
    joint = replace(joint, drive=replace(drive, servo=Servo(kp=kp, ki=ki, kd=kd)))
    lower, upper = _overlap(joint.limits, (min(each[0] for each in commands), max(each[1] for each in commands)))
    if lower >= upper or np.allclose((lower, upper), joint.limits, rtol=0.0, atol=_ROUNDING):
        return joint
    remarks.add("Commands keep within the ctrlrange of {}, which lies inside the joint's range.", joint.name)
    return replace(joint, limits=(lower, upper), stops=joint.limits)
