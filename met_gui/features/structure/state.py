"""For the base, beams, payloads and constraints: the state, its constants and its codes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from met_gui.collision.shapes import outline, payload_box
from met_gui.dynamics.beams import element_springs
from met_gui.dynamics.constraints import Solver, new_solver
from met_gui.engine.feature import Blueprint
from met_gui.jit.compiling import Records, record_type
from met_gui.model.geometry import Array, inertia_entries, inertia_tensor, point_inertia
from met_gui.model.manipulator import Link, Manipulator
from met_gui.model.structure import GRAPPLES, SPARE_CONSTRAINTS, Base, Beam, Payload, Rail

FIXED, RAIL, FLOATING = range(3)  # as model.base.BASE_KINDS

SET_BASE, MOVE_BASE, SET_FLEXIBLE, SET_BEAM, ADD_PAYLOAD, REMOVE_PAYLOAD = range(100, 106)
GRAPPLE, RELEASE, DEFINE, HOLD, LET_GO, TELL_PAYLOAD, LATCH = range(106, 113)
# Notices. The first two groups are refusals.
NOT_ON_RAIL, NO_PAYLOAD, OUT_OF_REACH, NO_GRAPPLE_FREE, NOT_HELD, NOTHING_MOVES, TOO_FAR = range(100, 107)
TOO_FAR_TO_CAPTURE, TOO_ASKEW, TOO_FAST, TURNING = range(107, 111)  # of a constraint: a grapple's or a port's
NOT_CLOSED, CANNOT_HOLD, TORN, RIGID, PORT_TAKEN = range(111, 116)
ANY = -1  # frame or payload

BASE = record_type(kind=np.int32, flexible=np.bool_, mass=float, com=3, inertia=6)
# Its inertia is about its origin. If it is known, the controller counts it while a grapple holds it.
PAYLOAD = record_type(
    present=np.bool_,
    parked=np.bool_,
    known=np.bool_,
    solid=np.bool_,
    mass=float,
    com=3,
    inertia=6,
    offer=np.int64,  # 1 + its place among the model's payloads, or 0
    box=12,  # what it is solid as without a shape of its own: half its sides, then their axes
)
# A port, or a payload's fixture with its berth. The pose is the port's or the berth's, in its frame.
FITTING = record_type(
    declared=np.bool_,
    frame=np.int64,
    rotation=9,
    offset=3,
    envelope=4,  # the distance, the angle, the speed and the rate of turn
    snare_time=float,
    rigidise_time=float,
    stiffness=float,  # or 0 for one that suits the masses
)
BEAM = record_type(bending=2, torsion=float, damping=float, damping_hz=float, stiffness=3, damping_time=float)
SHAPE = record_type(
    variant=np.int64,  # of the tree in use: 1 for a moving base, plus 2 for flexible links
    held_rows=np.int64,  # of the constraints, in this step
    rows=np.int64,  # and with those of springs and linkages
    substeps=np.int64,  # that the springs need
    rail_velocity=3,  # at the end of this tick
    corrects=np.bool_,  # this tick is still to be solved again, with the rates that it finds
    base_at=np.int64,
    payloads_at=np.int64,
    world_frame=np.int64,  # the payloads' frames follow it
    first_port=np.int64,
    first_grapple=np.int64,
    arm_mass=float,  # of the links that move
    # The first of the columns of each of these.
    attitude_column=np.int64,
    beams_column=np.int64,
    springs_column=np.int64,
    ports_column=np.int64,
    switches_column=np.int64,
    fixture_column=np.int64,
)
BEAM_PLACE = record_type(first=np.int64, elements=np.int64, length=float)


class Variants(NamedTuple):
    """The four trees that the arm can be."""

    bodies: Records  # BODY, (4, most)
    nominal_bodies: Records  # the same as the controller has them
    frames: Records  # FRAME, (4, frames)
    counts: NDArray[np.int64]  # of the bodies before the payloads'
    body_of: NDArray[np.int64]  # (4, coordinates)


class Space(NamedTuple):
    # State.
    base: Records  # BASE, one
    rail: Records  # PLAN, one: the travel along the rail
    payloads: Records  # PAYLOAD
    told_payload: Records  # PAYLOAD, one: what the controller has been told that the tool holds, in the tool's frame
    constraints: Records  # CONSTRAINT: the model's, the ports', the spare ones, then the grapples
    beams: Records  # BEAM
    # Constants.
    first_payloads: Records
    first_places: Array  # a row for each payload that starts in the world: its slot, place and rotation vector
    first_constraints: Records
    variants: Variants
    beam_places: Records  # BEAM_PLACE
    path: Array  # a row for each of the rail's points: travel, place and slope
    fixtures: Records  # FITTING, by ``offer``
    ports: Records  # FITTING
    payload_columns: NDArray[np.int64]  # (payloads, 3): those of its place, its mass and its motion
    constraint_columns: NDArray[np.int64]  # (constraints, 2): its first, and the number of its topic or -1
    # Scratch space.
    shape: Records  # SHAPE, one
    loads: Array  # (bodies, 6)
    trial: Records  # CONSTRAINT, one
    springs: Records  # SPRING
    torques: Records  # TORQUE
    solver: Solver


def mass_numbers(body: Base | Payload) -> tuple[float, ...]:
    """Return the mass, its centre, and the inertia about the origin."""
    return body.mass, *body.com, *inertia_entries(inertia_tensor(body.inertia) + point_inertia(body.mass, body.com))


def solid_numbers(model: Manipulator, payload: Payload) -> tuple[float, ...]:
    """Return a PAYLOAD record's offer and box."""
    names, box = [each.name for each in model.payloads], payload_box(model, payload)
    offer = names.index(payload.name) + 1 if payload.name in names else 0
    return offer, *outline(box.shape).max(axis=0).tolist(), *box.origin.matrix()[:3, :3].ravel().tolist()


def beam_numbers(link: Link, beam: Beam) -> tuple[float, ...]:
    """Return a BEAM record's."""
    stiffness, damping_time = element_springs(link, beam)
    return *beam.bending, beam.torsion, beam.damping, beam.damping_hz or 0.0, *stiffness.tolist(), damping_time


def rail_travels(rail: Rail) -> Array:
    """Return the travel at each of the rail's points."""
    travels = np.append(0.0, np.cumsum(np.linalg.norm(np.diff(rail.points, axis=0), axis=1)))
    return np.asarray(travels - travels[np.argmin(np.linalg.norm(rail.points, axis=1))])


class Rows:
    """A run's solver and the record that counts its rows. Contact forces are solved together with those."""

    solver: Solver
    shape: Records  # SHAPE, one


def constraint_count(model: Manipulator) -> int:
    return len(model.constraints) + len(model.ports) + len(SPARE_CONSTRAINTS) + len(GRAPPLES)


def rows_of(blueprint: Blueprint) -> Rows:
    rows, arm = blueprint.kept(Rows), blueprint.arm
    if not hasattr(rows, "shape"):
        linkages = sum(bool(joint.mimic or joint.drive.gearbox.coupled) for joint in arm.moving_joints)
        vars(rows).setdefault(
            "solver", new_solver(constraint_count(arm), blueprint.size + 1, len(arm.springs) + linkages)
        )
        vars(rows).setdefault("shape", np.zeros(1, SHAPE))
    return rows
