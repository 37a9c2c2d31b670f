"""MJCF's actuators, armature and friction as drives. Every value is at the joint, so each gear ratio is 1."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace

import mujoco
import numpy as np
from scipy.optimize import linear_sum_assignment

from met_gui.model.drive import Drive, Gearbox, Motor, Servo
from met_gui.model.manipulator import UNLIMITED, Joint, Mimic
from met_gui.model.mjcf.compiling import MjModel
from met_gui.model.mjcf.couplings import Length, Target, followers_of, is_disabled, is_scalar, length_of
from met_gui.model.notes import Remarks
from met_gui.model.placements import locked

_Transmission, _Gain, _Bias, _Dynamics = mujoco.mjtTrn, mujoco.mjtGain, mujoco.mjtBias, mujoco.mjtDyn
_LOCKING_DAMPING = 1e6  # [N·s/m or N·m·s/rad] files use so much to hold a joint still


@dataclass(frozen=True)
class _Actuator:
    """An actuator in terms of its own length, which includes its gear."""

    name: str
    length: Length
    forces: tuple[float, float]
    commands: tuple[float, float] = UNLIMITED  # the lengths that a servo can be asked for
    gains: tuple[float, float, float] | None = None  # kp, ki, kd


def with_drives(m: MjModel, joints: list[Joint], remarks: Remarks) -> list[Joint]:
    """Return the joints, which follow MuJoCo's, with their motors, servos and linkages."""
    actuators = [each for k in range(len(m.actuator_trntype)) if (each := _actuator(m, k, remarks))]
    actuated = {joint for each in actuators for joint in each.length.shares}
    followers = followers_of(m, actuated, remarks)
    actuators = [replace(each, length=each.length.following(followers)) for each in actuators]
    driven = {joint for each in actuators for joint in each.length.shares}
    for k in _without_actuators(m, followers):
        if k not in driven:
            remarks.add("No actuator drives {}, so MET gives each a servo with no effort limit.", joints[k].name)
            driven.add(k)
    for k in [k for k, position in followers.items() if position.shares.keys() - driven]:
        remarks.add("An equality between joints that have no motor is left out, for {}.", joints[k].name)
        del followers[k]

    motors, coupled = _motors(m, followers, remarks), _coupled(actuators)
    on_joint = defaultdict(list)
    for actuator in actuators:
        for k in [coupled[actuator.name]] if actuator.name in coupled else actuator.length.shares:
            on_joint[k].append(actuator)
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
        elif on_joint[k] and on_joint[k][0].name in coupled:
            found.append(_with_coupled_motor(joint, k, on_joint[k][0], motors[k], joints, remarks))
        else:
            limited = m.jnt_actfrcrange[k].tolist() if m.jnt_actfrclimited[k] else UNLIMITED
            found.append(_driven(replace(joint, drive=Drive(motor=motors[k])), k, on_joint[k], limited, remarks))
    return found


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


def _motors(m: MjModel, followers: dict[int, Length], remarks: Remarks) -> list[Motor]:
    """Return each joint's armature and friction, with those of its tendons, its actuators and (armature) followers."""
    values = np.column_stack([m.dof_armature, m.dof_damping, m.dof_frictionloss])[m.jnt_dofadr]
    tendons = np.column_stack([m.tendon_armature, m.tendon_damping, m.tendon_frictionloss])
    for k in range(len(m.actuator_trntype)):
        if target := _target(m, k):
            added = _gear(m, k) ** 2 * np.array([m.actuator_armature[k], m.actuator_damping[k], 0.0])
            (tendons if target.is_tendon else values)[target.number] += added
    for k, own in enumerate(tendons):
        name, length = m.tendon(k).name or f"tendon{k}", length_of(m, Target(True, k))
        if length is None:
            remarks.add("Spatial tendons are left out: {}.", name)
            continue
        if m.tendon_limited[k] or m.tendon_stiffness[k]:
            remarks.add("The range and the spring of a tendon are left out: {}.", name)
        shares = length.following(followers).shares
        if len(shares) > 1 and own.any():
            remarks.add("The armature and friction of a tendon across joints that move apart are left out: {}.", name)
        elif len(shares) == 1:
            ((joint, share),) = shares.items()
            values[joint] += own * (share**2, share**2, abs(share))
    for follower, position in followers.items():
        for leader, multiplier in position.shares.items():
            values[leader, 0] += multiplier**2 * values[follower, 0]
        values[follower, 0] = 0.0
    values *= (1.0, not is_disabled(m, "DAMPER"), not is_disabled(m, "FRICTIONLOSS"))
    return [Motor(armature, viscous, (coulomb, coulomb)) for armature, viscous, coulomb in values.tolist()]


def _coupled(actuators: list[_Actuator]) -> dict[str, int]:
    """Return the joint whose motor each actuator is, where as many actuators as joints form a transmission."""
    groups: list[tuple[set[int], list[_Actuator]]] = []
    for actuator in actuators:
        met = [group for group in groups if group[0] & actuator.length.shares.keys()]
        merged = set(actuator.length.shares).union(*(g[0] for g in met)), [actuator, *(a for g in met for a in g[1])]
        groups = [*(group for group in groups if group not in met), merged]
    found: dict[str, int] = {}
    for ids, members in groups:
        columns = sorted(ids)
        matrix = np.array([[each.length.shares.get(joint, 0.0) for joint in columns] for each in members])
        if 1 < len(columns) == len(members) == np.linalg.matrix_rank(matrix):
            rows, chosen = linear_sum_assignment(-np.log(np.abs(matrix) + 1e-300))
            found |= {members[row].name: columns[column] for row, column in zip(rows, chosen, strict=True)}
    return found


def _with_coupled_motor(
    joint: Joint, k: int, actuator: _Actuator, motor: Motor, joints: list[Joint], remarks: Remarks
) -> Joint:
    shares = actuator.length.shares
    others = tuple((joints[other].name, share / shares[k]) for other, share in shares.items() if other != k)
    if others:
        remarks.add(
            "Tendons couple the motors of {}. Each joint's armature and friction are put at its motor.", joint.name
        )
        motor = replace(motor, inertia=motor.inertia or None)  # a coupled motor cannot do without a rotor
    joint = replace(joint, drive=Drive(motor=motor, gearbox=Gearbox(coupled=others)))
    alone = replace(actuator, length=Length({k: shares[k]}), commands=UNLIMITED)
    return _driven(joint, k, [alone if others else actuator], UNLIMITED, remarks)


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
            ends = ((end - actuator.length.offset) / shares[k] for end in actuator.commands)
            commands.append(sorted(ends) if len(shares) == 1 else list(UNLIMITED))
    low, high = _overlap(efforts.tolist(), limited)
    effort = min(-low, high) if low < 0.0 < high else max(-low, high)
    if not math.isclose(-low, high):
        remarks.add(
            "MET has one effort limit for both directions, so the lesser that is not zero holds for {}.", joint.name
        )
    drive = replace(joint.drive, effort_limit=effort if effort > 0.0 else math.inf)
    if not commands:  # with neither gains nor armature, the file says nothing of the motor
        return replace(joint, drive=replace(drive, motor=replace(drive.motor, inertia=drive.motor.inertia or None)))
    remarks.add(
        "The servos of {} have the file's gains. Unlike MuJoCo's, they feed gravity and the commanded rate forward.",
        joint.name,
    )
    kp, ki, kd = gains.tolist()
    joint = replace(joint, drive=replace(drive, servo=Servo(kp=kp, ki=ki, kd=kd)))
    lower, upper = _overlap(joint.limits, (min(each[0] for each in commands), max(each[1] for each in commands)))
    if lower >= upper or np.allclose((lower, upper), joint.limits, rtol=0.0, atol=1e-4):  # files round their limits
        return joint
    remarks.add("Commands keep within the ctrlrange of {}, which lies inside the joint's range.", joint.name)
    return replace(joint, limits=(lower, upper), stops=joint.limits)
