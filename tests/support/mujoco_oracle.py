"""MuJoCo's own answers for an MJCF file, beside those of the arm that MET read from it."""

import mujoco
import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import met_gui as met
from met_gui.model.geometry import MeshFile
from met_gui.model.linkages import motion_matrix, transmission_matrix
from met_gui.model.meshes import read_mesh


def qpos_of(m, q):
    """Return MuJoCo's coordinates, in which a rotation vector is a quaternion."""
    parts = []
    for kind, values in zip(m.jnt_type, np.split(np.asarray(q), m.jnt_dofadr[1:]), strict=True):
        turns = kind in (mujoco.mjtJoint.mjJNT_FREE.value, mujoco.mjtJoint.mjJNT_BALL.value)
        parts += [values[:-3], np.roll(Rotation.from_rotvec(values[-3:]).as_quat(), 1)] if turns else [values]
    return np.concatenate(parts)


def _pose(position, rotation):
    return np.block([[rotation.reshape(3, 3), position[:, None]], [np.zeros(3), 1.0]])


def dynamics_errors(path, poses=20):
    """Return the largest differences, in SI units, of the named poses, the mass matrix with armature, and the bias."""
    arm, m = met.load(path), mujoco.MjModel.from_xml_path(str(path))
    data, random, full = mujoco.MjData(m), np.random.default_rng(0), np.zeros((m.nv, m.nv))
    model, errors = arm._model, []
    motions, rotors = motion_matrix(model), np.diag([joint.drive.motor.inertia or 0.0 for joint in model.moving_joints])
    rotors = transmission_matrix(model).T @ rotors @ transmission_matrix(model)
    sites = dict(enumerate(model.frames[: m.nsite]))
    for _ in range(poses):
        q, rates = random.uniform(-1.5, 1.5, (2, m.nv))
        data.qpos, data.qvel = qpos_of(m, q), rates
        for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_tendon, mujoco.mj_makeM, mujoco.mj_comVel):
            stage(m, data)
        mujoco.mj_rne(m, data, 0, data.qfrc_bias)
        mujoco.mj_fullM(m, data, full)
        frames = [(m.body(k).name or f"body{k}", data.xpos[k], data.xmat[k]) for k in range(m.nbody)]
        frames += [(site.name, data.site_xpos[k], data.site_xmat[k]) for k, site in sites.items()]
        differences = (
            [arm.pose(q, name) - _pose(position, rotation) for name, position, rotation in frames],
            motions.T @ (arm.mass_matrix(q) + rotors - full) @ motions,  # a follower's armature is at its leader
            arm.inverse_dynamics(q, rates, np.zeros(m.nv)) - data.qfrc_bias,
        )
        errors.append([np.abs(each).max() for each in differences])
    return np.max(errors, axis=0)


def mesh_error(arm, m):
    """Return how far [m] a vertex of a placed mesh file lies, at most, from those of MuJoCo's meshes on its body."""
    links, worst = {link.name: link for link in arm._model.links}, 0.0
    for body in range(m.nbody):
        link, compiled = links.get(m.body(body).name or f"body{body}" if body else "surroundings"), []
        for geom in np.flatnonzero((m.geom_bodyid == body) & (m.geom_type == mujoco.mjtGeom.mjGEOM_MESH.value)):
            mesh, turn = m.geom_dataid[geom], Rotation.from_quat(np.roll(m.geom_quat[geom], -1))
            compiled.append(turn.apply(m.mesh_vert[m.mesh_vertadr[mesh] :][: m.mesh_vertnum[mesh]]) + m.geom_pos[geom])
        tree = KDTree(np.vstack(compiled)) if compiled else None
        for visual in (*link.visuals, *link.collisions) if link else ():
            if isinstance(visual.shape, MeshFile):
                points = np.vstack([part.vertices[np.unique(part.faces)] for part in read_mesh(visual.shape.path)])
                pose = visual.origin.matrix()
                worst = max(worst, tree.query((points * visual.shape.scale) @ pose[:3, :3].T + pose[:3, 3])[0].max())
    return worst
