"""Building the state of a run, and its scratch space, once."""

import math

import numpy as np
from numpy.typing import NDArray

from met_gui.dynamics.assembly import Assembly
from met_gui.dynamics.centroidal import BODY_MOTION, new_batch
from met_gui.dynamics.mechanism import Mechanism
from met_gui.dynamics.tree import BODY, FRAME, Tree, aligned, new_work
from met_gui.engine.channels import CLEARANCE, FAR, SCENE_CLEARANCE
from met_gui.engine.coupling import ROUTE
from met_gui.engine.feature import MOST_PUBLISHED, Blueprint
from met_gui.engine.feature_calls import FINISH
from met_gui.engine.operations import DRAFT_SIZE, OPERATION
from met_gui.engine.snapshot import DELAY_LINES, Layout
from met_gui.engine.state import COUPLING, NOTICE, PUSH, RUN, TICK_WORK, Nominal, Scratch, State
from met_gui.engine.substeps import MOST_SUBSTEPS
from met_gui.errors import MetError
from met_gui.jit.compiling import Records
from met_gui.model.drive import MONITORS
from met_gui.model.geometry import Array
from met_gui.model.linkages import coupled_joints, has_linkages, linkage_of, transmission_matrix
from met_gui.model.manipulator import Manipulator
from met_gui.motion.profile import PLAN
from met_gui.motion.set_points import CHIRP
from met_gui.servo.defaults import HIGHEST_ACCELERATIONS
from met_gui.servo.monitors import monitor_records
from met_gui.servo.persistence import persistence_of
from met_gui.servo.records import DRIVE_STATE, SERVO_STATE, SETTINGS, TUNING, drive_settings, servo_tunings

_DELAYED_SAMPLES = 4000  # that a command can give each joint: 0.1 s at 40 kHz
_ROOMY_JOINTS = 64  # a longer chain has less room for each
_NOTICES_KEPT = 2**16  # between two looks at them; it takes no memory until it is used


def most_delayed_samples(model: Manipulator) -> int:
    """Return the longest delay, in a servo's own samples, that a run of this model has room for."""
    servos = [joint.drive.servo for joint in model.moving_joints]
    live = max(_DELAYED_SAMPLES * _ROOMY_JOINTS // max(len(servos), _ROOMY_JOINTS), 100)
    return max([live, *(math.ceil(servo.delay * servo.sample_hz) for servo in servos)])


def _allocate(assembly: Blueprint) -> tuple[Array, Layout]:
    joints = assembly.base_at
    core = State(
        run=np.zeros(1, RUN),
        q=np.zeros(assembly.size),
        v=np.zeros(assembly.size),
        acceleration=np.zeros(assembly.size),
        start=np.zeros(joints),
        settings=np.zeros(joints, SETTINGS),
        drives=np.zeros(joints, DRIVE_STATE),
        tunings=np.zeros(joints, TUNING),
        servos=np.zeros(joints, SERVO_STATE),
        monitors=monitor_records(assembly.arm),
        plans=np.zeros(joints, PLAN),
        routes=np.zeros(joints, ROUTE),
        chirp=np.zeros(1, CHIRP),
        pushes=np.zeros(len(assembly.frame_names), PUSH),
    )
    awake = sum(feature.bit for feature in assembly.features if feature.starts_awake(assembly))
    core.run["collision"][0, [CLEARANCE, SCENE_CLEARANCE]] = FAR
    core.run["awake"] = core.run["used"] = awake
    lines = np.zeros((joints, most_delayed_samples(assembly.arm) + 1))
    parts, counts = (
        core._asdict(),
        {},
    )  # bulky parts go last, so that a copy can stop short of those that are not in use
    for feature in sorted(assembly.features, key=lambda feature: (feature.is_bulky, -feature.number)):
        parts |= feature.parts(assembly)
        counts[feature] = len(parts)
    least = max((count for feature, count in counts.items() if not feature.is_bulky), default=0)
    return Layout.gather({**parts, DELAY_LINES: lines}, [max(least, counts[feature]) for feature in assembly.features])


def link_plans(plans: Records, model: Manipulator) -> None:
    """Write each mimic joint's linkage, and slow its leader to what the follower's own limits allow."""
    for plan, joint in zip(plans, model.moving_joints, strict=True):
        if linkage := linkage_of(model, joint):
            plan["follows"], plan["leader"] = True, model.joint_index(linkage.leader)
            plan["multiplier"], plan["offset"] = linkage.multiplier, linkage.offset
            for limit in ("rate_limit", "acceleration_limit", "highest_acceleration") if linkage.multiplier else ():
                leader = plans[plan["leader"]]
                leader[limit] = min(leader[limit], plan[limit] / abs(linkage.multiplier))


def build_state(
    mechanism: Mechanism, assembly: Blueprint, q: Array, gravity: Array, step: float
) -> tuple[Array, Layout]:
    """Return the constants of a new run. A reset operation then puts the arm at ``q``."""
    model = mechanism.manipulator
    buffer, layout = _allocate(assembly)
    state = layout.state(buffer)
    state.run["step"], state.run["gravity"], state.run["tool"] = step, gravity, mechanism.frame_index(None)
    state.start[:], state.settings[:], state.tunings[:] = q, drive_settings(model, step), servo_tunings(model, step)
    state.drives["body"] = mechanism.joint_bodies
    for plan, joint in zip(state.plans, model.moving_joints, strict=True):
        plan["lower"], plan["upper"] = joint.limits
        plan["rate_limit"], plan["acceleration_limit"] = joint.drive.rate_limit, joint.drive.acceleration_limit
        plan["highest_acceleration"] = max(
            plan["acceleration_limit"], joint.drive.acceleration_from_effort * HIGHEST_ACCELERATIONS[joint.kind]
        )
    link_plans(state.plans, model)
    for times, joint in zip(state.monitors["persistence"], model.moving_joints, strict=True):
        for monitor in joint.drive.monitors if joint.has_motor else ():
            times[list(MONITORS).index(monitor.kind)] = persistence_of(monitor, joint.drive.motor)
    mass_matrix = mechanism.mass_matrix(q)
    nominal_masses = Mechanism(model.nominal).mass_matrix(q) if model.believed else mass_matrix
    state.plans["rounding_time"] = _rounding_time(nominal_masses, drive_settings(model.nominal, step))
    _damp_unresolved_gear_modes(mass_matrix, state.settings, step)
    _give_free_joints_inertia(mechanism, q, mass_matrix, state.settings, step)
    return buffer, layout


def roomy_tree(mechanism: Mechanism, assembly: Assembly) -> Tree:
    """Return the rigid arm on a fixed base, with room for all that the assembly can become."""
    tree = Tree(np.zeros(assembly.size + 1, BODY), np.zeros(assembly.frame_count, FRAME))
    tree.frames["rotation"] = np.eye(3).ravel()
    for part, plain in zip(tree, mechanism.tree, strict=True):
        part[: len(plain)] = plain
    for link, frames in assembly.segment_frames.items():
        tree.frames[frames] = tree.frames[assembly.frame_index(link)]
    return tree


def _nominal(blueprint: Blueprint, tree: Tree) -> Nominal:
    model, joints, couplings = blueprint.arm, blueprint.base_at, []
    bodies = roomy_tree(Mechanism(model.nominal), blueprint).bodies if model.believed else tree.bodies.copy()
    if coupled_joints(model):
        matrix = transmission_matrix(model)
        shares, inverse = matrix - np.eye(joints), np.linalg.inv(matrix) - np.eye(joints)
        couplings = [
            (*at, shares[at], inverse[at]) for at in zip(*np.nonzero(np.abs(shares) + np.abs(inverse)), strict=True)
        ]
    work, coordinates = aligned(new_work(len(bodies))), np.zeros((2, blueprint.size))
    return Nominal(bodies, work, coordinates[0], coordinates[1], np.array(couplings, COUPLING), *np.zeros((5, joints)))


def _topics(blueprint: Blueprint) -> NDArray[np.int64]:
    topics = [
        (each.columns.start, each.columns.stop, each.feature, each.own) for each in blueprint.topics if each.columns
    ]
    publishers = sum(feature.bit for feature in blueprint.features if feature.calls_user_code)
    return np.array([*topics, (blueprint.feature_columns, blueprint.feature_columns + MOST_PUBLISHED, publishers, 0)])


def build_scratch(blueprint: Blueprint, tree: Tree, state: State, delay_lines: Array) -> Scratch:
    scratch = Scratch(
        tick=np.zeros(1, TICK_WORK),
        work=aligned(new_work(len(tree.bodies))),
        motions=np.zeros(len(tree.bodies), BODY_MOTION),
        batch=new_batch(len(state.drives)),
        middle_q=state.q.copy(),
        middle_v=state.v.copy(),
        nominal=_nominal(blueprint, tree),
        delay_lines=delay_lines,
        drives_before=state.drives.copy(),
        servos_before=state.servos.copy(),
        plans_before=state.plans.copy(),
        joints_to_stop=np.zeros(len(state.drives), np.bool_),
        listeners=np.array(
            [sum(f.bit for f in blueprint.features if phase in f.phases) for phase in range(FINISH + 1)]
        ),
        user_calls=np.zeros(3, np.int64),
        later_row=np.zeros(len(blueprint.plain_channels)),
        features=np.zeros(2 * len(blueprint.features), np.int64),
        operation=np.zeros(1, OPERATION),
        draft=np.zeros(DRAFT_SIZE),
        feature_row=np.zeros(blueprint.feature_columns + MOST_PUBLISHED),
        topics=_topics(blueprint),
        notices=np.empty(_NOTICES_KEPT, NOTICE),
        refusal=np.zeros(1, NOTICE),
    )
    told, model = scratch.tick[0], blueprint.arm
    told["body_count"] = told["nominal_count"] = len(state.drives) + 1
    told["least_substeps"] = viscous_substeps(model, state.settings, state.start, state.run["step"][0])
    told["longest"], told["linked"] = 1.0, has_linkages(model)
    told["with_columns"] = np.bitwise_or.reduce(scratch.topics[scratch.topics[:, 3] == 0, 2])
    told["has_passive"] = any(joint.passive for joint in model.moving_joints)
    told["plain"] = not (model.believed or told["linked"] or state.settings["stiffness"].any())
    scratch.motions["directions"][0] = np.eye(3, 4)
    return scratch


def viscous_substeps(model: Manipulator, settings: Records, q: Array, step: float) -> int:
    """Return the sub-steps that keep each motor's viscous·h/J under 2.

    Beyond that the midpoint rule's rate changes sign at every step, and a servo that is really stable chatters.
    """
    drag = 0.5 * step * settings["viscous"] * [joint.has_motor for joint in model.moving_joints]
    if (drag <= settings["rotor_inertia"]).all():
        return 1
    is_elastic, masses = settings["stiffness"] > 0.0, Mechanism(model).mass_matrix(q)
    masses += np.diag(np.where(is_elastic, 0.0, settings["rotor_inertia"]) + 1e-12 * (1 + np.diag(masses)))
    inertias = np.where(is_elastic, settings["rotor_inertia"], 1 / np.diag(np.linalg.inv(masses)))
    return int(np.clip(np.ceil((drag / inertias).max()), 1, MOST_SUBSTEPS))


def _rounding_time(mass_matrix: Array, settings: Records) -> float:
    """Return 4.5/ω of the slowest link on its gearbox, within 0.03 to 1 s. Sharper corners leave it rattling.

    The gains have no say, so that two tunings are compared on the same command.
    """
    slowest = np.sqrt(np.abs(np.diag(mass_matrix)) * settings["gear_compliance"]).max(initial=0.0)
    return float(np.clip(4.5 * slowest, 0.03, 1.0))


def _damp_unresolved_gear_modes(mass_matrix: Array, settings: Records, step: float) -> None:
    """Set β, without which a gear mode faster than the step rattles in its backlash and gains energy."""
    elastic = settings["stiffness"] > 0.0
    if elastic.any():
        rotors = np.where(elastic, 0.0, settings["rotor_inertia"]) + 1e-12 * (1 + np.diag(mass_matrix))
        mobility = np.abs(np.diag(np.linalg.inv(mass_matrix + np.diag(rotors))))[elastic]
        mobility += 1 / settings["rotor_inertia"][elastic]
        settings["beta"][elastic] = settings["stiffness"][elastic] * mobility * step**2 / 4


def _give_free_joints_inertia(mechanism: Mechanism, q: Array, mass_matrix: Array, settings: Records, h: float) -> None:
    """Give a small inertia to each joint that can move freely and would move none, since its acceleration is 0/0.

    That is a massless link in its backlash, or a last passive joint that carries nothing or a point on its own axis.
    Further up a chain the motion itself would be undefined, so that is refused.
    """
    bodies, model = mechanism.tree.bodies[mechanism.joint_bodies], mechanism.manipulator
    own = np.where(bodies["slides"], bodies["mass"], bodies["inertia"][:, 2])
    has_play = settings["half_backlash"] + settings["coupled"] > 0.0
    passive = np.array([joint.passive for joint in model.moving_joints], bool)
    settings["slack_inertia"] = (has_play & (own < 1e-9 * settings["rotor_inertia"])) * 1e-2 * settings["rotor_inertia"]
    if not passive.any():
        return
    carried = mechanism.carried_inertias(q)
    least = 1e-9 * np.where(carried > 0.0, carried, 1.0)
    armature = np.where(has_play, settings["slack_inertia"], settings["rotor_inertia"] + 0.5 * h * settings["viscous"])
    mobility = np.abs(np.diag(np.linalg.inv(mass_matrix + np.diag(armature + 1e-2 * least))))
    for index in np.flatnonzero(passive & (mobility * least > 1.0)):
        joint = model.moving_joints[index]
        last = max(
            mechanism.joint_bodies[k] for k, other in enumerate(model.moving_joints) if other.child == joint.child
        )
        if last in bodies["parent"]:
            raise MetError(
                f"the passive joint {joint.name} can move without moving any inertia, so its motion is undefined; "
                f"give link {joint.child} a mass and an inertia"
            )
        settings["rotor_inertia"][index] = least[index]
