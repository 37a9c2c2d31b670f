"""Reading a manipulator from MJCF: its bodies, joints, sites, closed loops and keyframes, and what is left out."""

from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from met_gui.errors import MetError
from met_gui.model.checks.structure import frame_links
from met_gui.model.checks.validation import validate
from met_gui.model.geometry import IDENTITY, ZERO, Placement, turned_inertia
from met_gui.model.limits import MOST_LINKS
from met_gui.model.manipulator import UNLIMITED, Frame, Joint, Link, Manipulator, Provenance, with_freedoms
from met_gui.model.mjcf.compiling import Compiled, MjModel
from met_gui.model.mjcf.couplings import is_disabled
from met_gui.model.mjcf.drives import with_drives
from met_gui.model.mjcf.sampling import with_stable_servos
from met_gui.model.mjcf.shapes import Geoms
from met_gui.model.notes import Remarks, unique_names
from met_gui.model.placements import as_vector, moved_origin, quaternion_pose
from met_gui.model.structure import GRAPPLES, SPARE_CONSTRAINTS, Constraint
from met_gui.model.tool_choice import choose_tool_frame

_JointType, _Equality = mujoco.mjtJoint, mujoco.mjtEq


def manipulator_of(compiled: Compiled, path: Path, remarks: Remarks) -> Manipulator:
    """Return the checked manipulator. Its moving joints are in the order of MuJoCo's ``qvel``."""
    m = compiled.model
    if m.nbody == 1:
        raise MetError("the file has no bodies; open the file that describes the whole arm")
    if m.nbody + m.njnt > MOST_LINKS:
        raise MetError(f"it has {m.nbody + m.njnt:,} bodies and joints, over the limit of {MOST_LINKS:,}; remove some")
    bodies = unique_names("body", (m.body(k).name for k in range(m.nbody)))
    names = unique_names("joint", (m.joint(k).name for k in range(m.njnt)))
    # The world's own geoms get a link, since MET lets the root link pass through the first that moves.
    (surroundings,) = unique_names("link", ["surroundings"], bodies)
    geoms = Geoms(compiled, [surroundings, *bodies[1:]], remarks)
    links, joints = _tree(m, bodies, names, geoms, surroundings, remarks)
    driven = dict(zip(names, with_drives(m, [joints[name] for name in names], remarks), strict=True))
    sites = unique_names("site", (m.site(k).name for k in range(m.nsite)), (link.name for link in links))
    frames = [
        Frame(name, bodies[m.site_bodyid[k]], Placement.from_matrix(quaternion_pose(m.site_pos[k], m.site_quat[k])))
        for k, name in enumerate(sites)
    ]
    title = m.names[: m.names.index(0)].decode().strip()
    arm = Manipulator(
        name=path.stem if title in ("", "MuJoCo Model") else title,
        links=tuple(links),
        joints=tuple((joints | driven).values()),
        tool=bodies[0],
        frames=tuple(frames),
        gravity=ZERO if is_disabled(m, "GRAVITY") else as_vector(m.opt.gravity),
        contact=geoms.contact(),
        provenance=(
            Provenance("Geometry, inertias, limits, friction and gains", "unverified", f"Read from {path.name}"),
        ),
    )
    arm = _with_poses(m, replace(arm, tool=choose_tool_frame(arm)), names, remarks)
    arm = with_stable_servos(m, validate(_with_loops(m, arm, bodies, remarks)), names, remarks)
    _remark_on_the_rest(m, bodies, names, remarks)
    return replace(arm, notes=(*remarks.sentences(), *arm.notes))


def _tree(
    m: MjModel, bodies: list[str], names: list[str], geoms: Geoms, surroundings: str, remarks: Remarks
) -> tuple[list[Link], dict[str, Joint]]:
    """Return the links, and the joints by name. A body with several joints gets massless links between them."""
    links, joints = [Link(bodies[0], collisions=())], {}
    mounts = unique_names("joint", (f"{name}_mount" for name in (surroundings, *bodies[1:])), names)
    between = unique_names("link", (f"{name}_link" for name in names), [*bodies, surroundings])
    for body, name in enumerate(bodies[1:], 1):
        parent, pose = bodies[m.body_parentid[body]], quaternion_pose(m.body_pos[body], m.body_quat[body])
        own = range(m.body_jntadr[body], m.body_jntadr[body] + m.body_jntnum[body])
        if not own:
            joints[mounts[body]] = Joint(mounts[body], "fixed", parent, name, Placement.from_matrix(pose))
        for k in own:
            child = name if k == own[-1] else between[k]
            anchor = Placement.from_matrix(pose @ Placement(as_vector(m.jnt_pos[k])).matrix())
            back = Placement(as_vector(0.0 - m.jnt_pos[k]))
            joints[names[k]] = _joint(m, k, Joint(names[k], "fixed", parent, child, anchor, child_origin=back), remarks)
            links += [Link(child, collisions=())] * (child != name)
            parent, pose = child, np.eye(4)
        axes = quaternion_pose(ZERO, m.body_iquat[body])[:3, :3]
        inertia = turned_inertia((*as_vector(m.body_inertia[body]), 0.0, 0.0, 0.0), axes)
        mass, com = float(m.body_mass[body]), as_vector(m.body_ipos[body])
        links.append(Link(name, mass, com, inertia, geoms.visuals(body), collisions=geoms.collisions(body)))
    if geoms.visuals(0) or geoms.collisions(0):
        links.append(Link(surroundings, visuals=geoms.visuals(0), collisions=geoms.collisions(0)))
        joints[mounts[0]] = Joint(mounts[0], "fixed", bodies[0], surroundings)
    return links, joints


def _joint(m: MjModel, k: int, placed: Joint, remarks: Remarks) -> Joint:
    kind, is_limited = _JointType(m.jnt_type[k]), m.jnt_limited[k] and not is_disabled(m, "LIMIT")
    if kind == _JointType.mjJNT_FREE:  # its values are the body's pose in the world
        return with_freedoms(replace(placed, kind="free", origin=IDENTITY, child_origin=IDENTITY, passive=True))
    if kind == _JointType.mjJNT_BALL:
        if is_limited:
            remarks.add("The range of a ball joint is left out: {}.", placed.name)
        return with_freedoms(replace(placed, kind="spherical", passive=True))
    lower, upper = m.jnt_range[k].tolist() if is_limited else UNLIMITED
    joint = replace(placed, kind="prismatic" if kind == _JointType.mjJNT_SLIDE else "revolute")
    joint = replace(joint, axis=as_vector(m.jnt_axis[k]), limits=(lower, upper))
    reference = float(m.qpos0[m.jnt_qposadr[k]])  # its value where the file draws the body
    return replace(joint, origin=moved_origin(joint, -reference)) if reference else joint


def _with_poses(m: MjModel, arm: Manipulator, names: list[str], remarks: Remarks) -> Manipulator:
    """Return the arm with a pose for each keyframe. Without one called "home", it starts at qpos0, as in MuJoCo."""
    keys = dict(zip(unique_names("key", (m.key(k).name for k in range(m.nkey))), m.key_qpos, strict=True))
    joints, poses = {joint.name: joint for joint in arm.joints}, {}
    for key, qpos in ({"home": m.qpos0} | keys).items():
        pose = poses[key] = dict[str, float]()
        for name, start in zip(names, m.jnt_qposadr, strict=True):
            joint, position = joints[name], float(qpos[start])
            if joint.freedoms:
                slides = qpos[start : start + len(joint.freedoms) - 3]
                quaternion = quaternion_pose(ZERO, qpos[start + len(slides) :][:4])
                values = [*slides.tolist(), *Rotation.from_matrix(quaternion[:3, :3]).as_rotvec().tolist()]
                pose |= {freedom.name: value for freedom, value in zip(joint.freedoms, values, strict=True)}
            elif joint.kind == "fixed" or joint.mimic:
                continue
            elif key not in keys and joint.clamp(position) != position:
                remarks.add("There is no home key, and qpos0 is out of range for {}, so each starts inside it.", name)
            else:
                if abs(joint.clamp(position) - position) > 1e-9:
                    remarks.add("Keyframes are moved to the nearest end of the range, for {}.", f"{name} in {key}")
                pose[name] = joint.clamp(position)
    return replace(arm, poses=poses)


def _with_loops(m: MjModel, arm: Manipulator, bodies: list[str], remarks: Remarks) -> Manipulator:
    """Return the arm with each <connect> as a ball constraint and each <weld> as a weld."""
    reserved = [*(joint.name for joint in (*arm.joints, *arm.moving_joints)), *GRAPPLES, *SPARE_CONSTRAINTS]
    names = unique_names("equality", (m.equality(k).name for k in range(m.neq)), reserved)
    anchors = unique_names("frame", (f"{name}_anchor" for name in names), frame_links(arm))
    frames, constraints = list(arm.frames), []
    for k, name in enumerate(names):
        kind, ends, data = _Equality(m.eq_type[k]), [m.eq_obj1id[k], m.eq_obj2id[k]], m.eq_data[k]
        if kind not in (_Equality.mjEQ_CONNECT, _Equality.mjEQ_WELD):
            continue
        if m.eq_objtype[k] == mujoco.mjtObj.mjOBJ_SITE.value:
            first, second = (arm.frames[site].origin for site in ends)
            ends = m.site_bodyid[ends].tolist()
        elif kind == _Equality.mjEQ_CONNECT:
            first, second = Placement(as_vector(data[:3])), Placement(as_vector(data[3:6]))
        else:
            first, second = (
                Placement.from_matrix(quaternion_pose(data[3:6], data[6:10])),
                Placement(as_vector(data[:3])),
            )
        if (m.body_mocapid[m.body_rootid[ends]] >= 0).any() or m.body_weldid[ends[0]] == m.body_weldid[ends[1]]:
            remarks.add("Equalities with a mocap body, or within one rigid body, are left out: {}.", name)
            continue
        if not m.body_weldid[ends[0]]:
            ends, first, second = ends[::-1], second, first
        frames.append(Frame(anchors[k], bodies[ends[0]], first))
        is_ball = kind == _Equality.mjEQ_CONNECT or not data[10]  # a weld's torquescale
        active = bool(m.eq_active0[k]) and not is_disabled(m, "EQUALITY")
        constraints.append(
            Constraint(name, "ball" if is_ball else "weld", anchors[k], bodies[ends[1]], second, active=active)
        )
    return replace(arm, frames=tuple(frames), constraints=tuple(constraints))


def _remark_on_the_rest(m: MjModel, bodies: list[str], names: list[str], remarks: Remarks) -> None:
    springs = (m.jnt_stiffness != 0.0) | m.jnt_stiffnesspoly.any(axis=1)
    for sentence, concerned, labels in (
        ("The springs of joints are left out: {}.", springs & (not is_disabled(m, "SPRING")), names),
        ("Damping beyond the linear term is left out, for {}.", m.dof_dampingpoly[m.jnt_dofadr].any(axis=1), names),
        ("The gravcomp of {} is left out, so the servos bear that weight.", m.body_gravcomp != 0.0, bodies),
        ("Mocap bodies stay where the file puts them: {}.", m.body_mocapid >= 0, bodies),
    ):
        for k in np.flatnonzero(concerned):
            remarks.add(sentence, labels[k])
    physics = {
        "flexes": m.nflex,
        "plugins": m.nplugin,
        "fluid forces": m.opt.density or m.opt.viscosity,
        "adhesion": m.geom_adhesion.any(),
        "moving surfaces": m.geom_surfacevel.any(),
        "torsional and rolling friction": (m.geom_condim > 3).any(),
        "contact margins": m.geom_margin.any(),
        "friction of contact pairs": m.npair,
        "polynomial damping of tendons and actuators": m.tendon_dampingpoly.any() or m.actuator_dampingpoly.any(),
        "velocities of keyframes": m.key_qvel.any(),
        "switching off of actuators": m.opt.disableactuator or is_disabled(m, "ACTUATION"),
    }
    for name in filter(physics.get, physics):
        remarks.add("MET leaves out the file's {}.", name)
    for name, count in (("sensors", m.nsensor), ("cameras", m.ncam), ("lights", m.nlight), ("skins", m.nskin)):
        if count:
            remarks.add("MET has no use for the file's {}.", name)
