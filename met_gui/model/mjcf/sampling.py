"""What an MJCF model needs for its servos to be stable, since they are sampled and MuJoCo's damping is implicit.

With the period h, the mass matrix M, the servos' gains K and D, and the joints' own damping B, these must hold:

    h·D ≤ M        the rate loop has a gain margin of 2
    h·K ≤ D + B    holding the torque for a sample takes at most half of the damping

Estimated gains must suit a joint's lightest pose, so a joint with no armature needs a rate that grows with the ratio of
its largest inertia to its least.
"""

import math
from dataclasses import replace

import mujoco
import numpy as np

from met_gui.model.drive import Servo
from met_gui.model.estimates import with_blanks
from met_gui.model.geometry import Array
from met_gui.model.linkages import motion_matrix
from met_gui.model.manipulator import Manipulator
from met_gui.model.mjcf.compiling import MjModel
from met_gui.model.notes import Remarks

_RATES = (1e3, 2e3, 4e3, 5e3, 8e3, 1e4, 2e4, 4e4, 5e4, 1e5)  # [Hz]
_POSES = 64
_RATE_PER_RATIO = 1e3 / 30  # [Hz] estimated gains are then no slower than about 1 Hz


def with_stable_servos(m: MjModel, arm: Manipulator, names: list[str], remarks: Remarks) -> Manipulator:
    """Return the arm with the sample rate and the rotors that it needs. ``names`` are those of MuJoCo's joints."""
    joints = [joint for joint in arm.moving_joints if not joint.mimic]
    tuned = np.array([joint.drive.servo.kp is not None for joint in joints], bool)
    bare = [k for k, joint in enumerate(joints) if joint.has_motor and not (tuned[k] or joint.drive.motor.inertia)]
    if not (bare or tuned.any()):
        return arm
    motions = motion_matrix(arm)[:, [not joint.mimic for joint in arm.moving_joints]]
    masses = motions.T @ _mass_matrices(m, arm, names) @ motions
    heaviest = np.diagonal(masses, axis1=1, axis2=2).max(axis=0)
    mobilities = np.linalg.inv(masses + np.diag(1e-12 * heaviest))  # hinges of one body may line up
    lightest = 1.0 / np.diagonal(mobilities, axis1=1, axis2=2).max(axis=0)
    needed = _RATE_PER_RATIO * (heaviest[bare] / lightest[bare]).max(initial=0.0)
    if needed > _RATES[-1]:
        for joint in (joints[k] for k in bare):
            remarks.add(
                "With no armature the inertias vary too widely for any servo, so stand-in rotors make {} heavier than "
                "in MuJoCo.",
                joint.name,
            )
            arm = arm.with_drives({joint.name: with_blanks(joint.drive, ["inertia"])})
        bare, needed = [], 0.0
    kp, kd = np.array([(joint.drive.servo.kp or 0.0, joint.drive.servo.kd or 0.0) for joint in joints]).T
    damping = np.square(motions).T @ [joint.drive.motor.viscous for joint in arm.moving_joints]
    for k in np.flatnonzero(kp > _RATES[-1] * (kd + damping)).tolist():
        remarks.add(
            "No sample rate makes a servo without damping stable, so kd is raised to damp {} critically.",
            joints[k].name,
        )
        kd[k] = 2.0 * math.sqrt(kp[k] / mobilities[:, k, k].min())

    while (fastest_pole := np.linalg.eigvals(mobilities * kd).real.max()) > _RATES[-1]:
        k = int(np.argmax(kd / lightest))
        remarks.add(
            f"Even {_RATES[-1]:,.0f} Hz is too slow for the file's kd, so that is lowered for {{}}.", joints[k].name
        )
        kd[k] /= 2.0
    needed = max(needed, fastest_pole, (kp[tuned] / (kd + damping)[tuned]).max(initial=0.0))
    rate, drives = next((rate for rate in _RATES if rate >= needed), _RATES[-1]), {}
    for k in (*np.flatnonzero(tuned).tolist(), *bare):
        drive = joints[k].drive
        servo = replace(drive.servo, kd=float(kd[k]) if tuned[k] else None, sample_hz=rate)
        drives[joints[k].name] = replace(drive, servo=servo)
        if rate > Servo().sample_hz:
            cause = (
                "the file's gains rely on MuJoCo's implicit integration, and would ring or be unstable"
                if tuned[k]
                else "a joint with no armature is too light, in some poses, for useful gains"
            )
            remarks.add(
                f"The sample rate of {{}} is raised to {rate:,.0f} Hz, since at {Servo().sample_hz:,.0f} Hz {cause}.",
                joints[k].name,
            )
    return arm.with_drives(drives)


def _mass_matrices(m: MjModel, arm: Manipulator, names: list[str]) -> Array:
    """Return M with the armature, for the arm's moving joints, at home and in seeded random poses."""
    ids = {name: k for k, name in enumerate(names)}
    moving = [(joint, ids[joint.name]) for joint in arm.joints if joint.kind != "fixed"]
    dofs = [m.jnt_dofadr[k] + n for joint, k in moving for n in range(len(joint.freedoms) or 1)]
    scalars = [(joint, m.jnt_qposadr[k]) for joint, k in moving if not joint.freedoms]
    home, data, full, matrices = np.array(arm.home), mujoco.MjData(m), np.zeros((m.nv, m.nv)), []
    lower, upper = np.array([joint.limits for joint in arm.moving_joints]).T
    low, high = np.maximum(lower, home - math.pi), np.minimum(upper, home + math.pi)
    for q in (home, *np.random.default_rng(0).uniform(low, high, (_POSES, len(home)))):
        for joint, place in scalars:
            data.qpos[place] = q[arm.joint_index(joint.name)]
        for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_tendon, mujoco.mj_makeM):
            stage(m, data)
        mujoco.mj_fullM(m, data, full)
        matrices.append(full[np.ix_(dofs, dofs)])
    return np.array(matrices)
