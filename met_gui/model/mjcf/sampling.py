"""The sample rate that a model's gains need. MuJoCo can integrate a servo's damping implicitly; a real one is sampled.

With the period h, the mass matrix M, the servos' gains K and D, and the joints' own damping B, these must hold:

    h·D ≤ M        the rate loop has a gain margin of 2
    h·B ≤ 2·M      a step of the midpoint rule does not reverse the rate that the servo then reads
    h·K ≤ D + B    holding the torque for a sample takes at most half of the damping
"""

import math
from dataclasses import replace

import mujoco
import numpy as np

from met_gui.model.drive import Servo
from met_gui.model.geometry import Array
from met_gui.model.linkages import motion_matrix
from met_gui.model.manipulator import Manipulator
from met_gui.model.mjcf.compiling import MjModel
from met_gui.model.notes import Remarks

_RATES = (1e3, 2e3, 4e3, 5e3, 8e3, 1e4, 2e4, 4e4, 5e4, 1e5)  # [Hz]
_POSES = 64


def with_stable_sampling(m: MjModel, arm: Manipulator, names: list[str], remarks: Remarks) -> Manipulator:
    """Return the arm with the least rate that suits the file's gains. ``names`` are those of MuJoCo's joints."""
    joints = [joint for joint in arm.moving_joints if not joint.mimic]
    tuned = np.array([joint.drive.servo.kp is not None for joint in joints], bool)
    if not tuned.any():
        return arm
    motions = motion_matrix(arm)[:, [not joint.mimic for joint in arm.moving_joints]]
    masses = motions.T @ _mass_matrices(m, arm, names) @ motions
    kp, kd = np.array([(joint.drive.servo.kp or 0.0, joint.drive.servo.kd or 0.0) for joint in joints]).T
    damping = np.square(motions).T @ [joint.drive.motor.viscous for joint in arm.moving_joints]
    mobilities = np.linalg.inv(masses)
    lightest = 1.0 / np.diagonal(mobilities, axis1=1, axis2=2).max(axis=0)
    for k in np.flatnonzero(kp > _RATES[-1] * (kd + damping)).tolist():
        remarks.add(
            "No sample rate makes a servo without damping stable, so kd is raised to damp {} critically.",
            joints[k].name,
        )
        kd[k] = 2.0 * math.sqrt(kp[k] / mobilities[:, k, k].min())

    def fastest_pole(dampers: Array) -> float:
        return float(np.linalg.eigvals(mobilities * dampers).real.max())

    while fastest_pole(kd) > _RATES[-1]:
        k = int(np.argmax(kd / lightest))
        remarks.add(
            f"Even {_RATES[-1]:,.0f} Hz is too slow for the file's kd, so that is lowered for {{}}.", joints[k].name
        )
        kd[k] /= 2.0
    needed = max(fastest_pole(kd), fastest_pole(tuned * damping / 2), (kp[tuned] / (kd + damping)[tuned]).max())
    rate, drives = next((rate for rate in _RATES if rate >= needed), _RATES[-1]), {}
    for k in np.flatnonzero(tuned).tolist():
        drive = joints[k].drive
        drives[joints[k].name] = replace(drive, servo=replace(drive.servo, kd=float(kd[k]), sample_hz=rate))
        if rate > Servo().sample_hz:
            remarks.add(
                f"The sample rate of {{}} is raised to {rate:,.0f} Hz, since at {Servo().sample_hz:,.0f} Hz the file's "
                "gains and damping rely on MuJoCo's implicit integration, and would ring or be unstable.",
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
