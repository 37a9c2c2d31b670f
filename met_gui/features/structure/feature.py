"""The feature descriptor of the base, beams, payloads and constraints."""

import math

import numpy as np
from numpy.typing import NDArray

from met_gui.dynamics.assembly import Assembly
from met_gui.dynamics.closed_chains import ClosedChains
from met_gui.dynamics.connections import CONSTRAINT, KINDS, constraint_records, spring_records, torque_records
from met_gui.dynamics.mechanism import Mechanism
from met_gui.dynamics.tree import BODY, FRAME, build_tree
from met_gui.engine.feature import Blueprint, Explanation, Feature, Notice, Parts
from met_gui.engine.feature_calls import CONSTRAIN, INTEGRATE, LOAD, PREPARE, REPORT, SOLVED
from met_gui.engine.initial_state import viscous_substeps
from met_gui.engine.snapshot import below
from met_gui.features.structure import commands
from met_gui.features.structure import state as codes
from met_gui.features.structure.capture import QUICK_RIGIDISING, QUICK_SNARE
from met_gui.features.structure.channels import constraint_names, later_channels, list_channels
from met_gui.features.structure.constraints import REACH, REACH_ANGLE
from met_gui.features.structure.readback import StructureInForce
from met_gui.features.structure.state import (
    BASE,
    BEAM,
    BEAM_PLACE,
    FITTING,
    PAYLOAD,
    Space,
    Variants,
    beam_numbers,
    constraint_count,
    mass_numbers,
    rail_travels,
    rows_of,
    solid_numbers,
)
from met_gui.jit.compiling import Records
from met_gui.model.contact import Capture
from met_gui.model.geometry import IDENTITY, Array, Placement
from met_gui.model.linkages import has_linkages
from met_gui.model.manipulator import TURNS_FREELY, Manipulator, geometry_of, starting_payloads
from met_gui.model.structure import BASE_KINDS, GRAPPLES, PAYLOAD_FRAMES, SPARE_CONSTRAINTS, Base, Payload
from met_gui.motion.profile import PLAN


def _gap(distance: float, angle: float) -> str:
    return f"{distance:.3g} m" + (f" and {math.degrees(angle):.3g}°" if angle > 1e-6 else "")


def _about_payload(blueprint: Blueprint, code: int, frame: int, values: tuple[float, float]) -> str:
    name = blueprint.frame_names[frame] if frame >= blueprint.first_payload_frame else ""
    if code == codes.NO_PAYLOAD:
        return f"there is no {name or 'payload'} in the run; add one first"
    if code == codes.OUT_OF_REACH:
        away, reach = values
        return f"{name} is out of reach: it is {away:.3g} m away, and the grapple reaches {reach:g} m; move closer"
    if code == codes.NO_GRAPPLE_FREE:
        return f"{name} cannot be grappled, as all {len(GRAPPLES)} grapples are in use; release one"
    return (
        f"{name} is not held there, so there is nothing to release"
        if name
        else "no payload is held there, so there is nothing to release"
    )


def _about_capture(name: str, code: int, value: float, most: float) -> str:
    if code == codes.RIGID:
        return f"{name} is rigid" if name in GRAPPLES else f"{name} has latched"
    if code == codes.PORT_TAKEN:
        return f"{name} holds a payload already; open it first"
    failure = "the capture fails: the fixture" if name in GRAPPLES else f"{name} is not ready to latch: the payload"
    if code == codes.TOO_FAR_TO_CAPTURE:
        return f"{failure} is {value:.3g} m away, and may be {most:.3g} m at most; move closer"
    if code == codes.TOO_ASKEW:
        angle, widest = math.degrees(value), math.degrees(most)
        return f"{failure} is {angle:.3g}° out of line, and may be {widest:.3g}° at most; line it up"
    if code == codes.TURNING:
        rate, fastest = math.degrees(value), math.degrees(most)
        return f"{failure} is turning at {rate:.3g}°/s, and may at {fastest:.3g}°/s at most; match its motion"
    return f"{failure} is passing at {value:.3g} m/s, and may at {most:.3g} m/s at most; match its motion"


def _explain(blueprint: Blueprint, notice: Notice) -> Explanation:
    code, subject, values = notice
    if code == codes.NOT_ON_RAIL:
        return Explanation('the base is not on its rail; set the base to "rail" first')
    if code < codes.NOTHING_MOVES:
        return Explanation(_about_payload(blueprint, code, subject, values))
    if code in (
        codes.TOO_FAR_TO_CAPTURE,
        codes.TOO_ASKEW,
        codes.TOO_FAST,
        codes.TURNING,
        codes.RIGID,
        codes.PORT_TAKEN,
    ):
        return Explanation(_about_capture(constraint_names(blueprint)[subject], code, *values))
    name = f"constraint {constraint_names(blueprint)[subject]!r}"
    if code == codes.NOTHING_MOVES:
        frame, other = (blueprint.frame_names[int(index)] for index in values)
        return Explanation(f"{name} is impossible: no joint lies between {frame} and {other}; choose other frames")
    if code == codes.TORN:
        return Explanation(
            f"{name} has let go, as straightening the links left it {_gap(*values)} from closed", "fault"
        )
    if code == codes.CANNOT_HOLD:
        text = f"{name} is impossible to hold, and has let go {_gap(*values)} from closed"
        return Explanation(f"{text}: the joints cannot move that way, or the step is too long", "fault")
    text = f"{name} is {_gap(*values)} from closed, and closes at most {_gap(REACH, REACH_ANGLE)} by itself"
    if code == codes.TOO_FAR:
        return Explanation(f"{text}; move closer, or have it hold where the frame is")
    return Explanation(f"{text}. No pose near the start closes it, so it is left open", "fault")


_RAIL_ROUNDING = 0.1  # [s]
_SPRING_PHASE = 0.1  # [rad] of a spring's oscillation in one sub-step, which puts its frequency within 0.1 %
_MOST_SPRING_SUBSTEPS = 64  # a faster spring is damped numerically instead, and settles at once


def _parts(blueprint: Blueprint) -> Parts:
    arm = blueprint.arm
    base, rail, payloads = np.zeros(1, BASE), np.zeros(1, PLAN), np.zeros(len(PAYLOAD_FRAMES), PAYLOAD)
    starting = starting_payloads(arm)
    bodies: list[Base | Payload] = [arm.base, *(payload for payload, _ in starting)]
    for record, body in zip((base[0], *payloads), bodies, strict=False):
        numbers = mass_numbers(body)
        record["mass"], record["com"], record["inertia"] = numbers[0], numbers[1:4], numbers[4:]
    base["kind"], base["flexible"] = BASE_KINDS.index(arm.base.kind), arm.flexible and bool(blueprint.beams)
    for record, (payload, geometry) in zip(payloads, starting, strict=False):
        record["present"], record["known"], record["solid"] = True, payload.held, arm.contact.solid
        record["offer"], *box = solid_numbers(arm, payload)
        record["box"], record["parked"] = box, geometry.parked
    rail["lower"], rail["upper"] = rail_travels(arm.base.rail)[[0, -1]]
    rail["rate_limit"] = rail["top_rate"] = arm.base.rail.rate_limit
    rail["acceleration_limit"] = rail["top_acceleration"] = arm.base.rail.acceleration_limit
    rail["rounding_time"] = _RAIL_ROUNDING
    constraints = np.zeros(constraint_count(arm), CONSTRAINT)
    constraints[: len(arm.constraints)] = constraint_records(arm.constraints, blueprint.frame_index)
    beams = np.array([beam_numbers(link, link.beam) for link in arm.links if link.beam], float).ravel().view(BEAM)
    return {
        "space_base": base,
        "space_rail": rail,
        "space_payloads": payloads,
        "space_told_payload": np.zeros(1, PAYLOAD),
        "space_constraints": constraints,
        "space_beams": beams,
    }


def _first_places(arm: Manipulator) -> Array:
    rows = []
    for slot, (payload, geometry) in enumerate(starting_payloads(arm)):
        if geometry.start and not payload.held:
            from scipy.spatial.transform import Rotation

            rows.append([slot, *geometry.start.xyz, *Rotation.from_euler("xyz", geometry.start.rpy).as_rotvec()])
    return np.array(rows, float).reshape(-1, 7)


def _variants(blueprint: Blueprint) -> Variants:
    variants = Variants(
        np.zeros((4, blueprint.size + 1), BODY),
        np.zeros((4, blueprint.size + 1), BODY),
        np.zeros((4, blueprint.frame_count), FRAME),
        np.zeros(4, np.int64),
        np.zeros((4, blueprint.size), np.int64),
    )
    for number in range(4 if blueprint.beams else 2):
        switches = {"moving_base": bool(number & 1), "flexible": bool(number & 2)}
        bodies, variants.frames[number] = blueprint.tree(**switches)
        believed = Assembly(blueprint.arm.nominal).tree(**switches).bodies if blueprint.arm.believed else bodies
        variants.bodies[number, : len(bodies)], variants.nominal_bodies[number, : len(bodies)] = bodies, believed
        variants.counts[number] = len(bodies) - 6 * len(PAYLOAD_FRAMES)
        variants.body_of[number, bodies["velocity_index"][1:]] = range(1, len(bodies))
    return variants


def _spring_rates(arm: Manipulator, settings: Records) -> Array:
    """Return how fast each spring can move the arm at home [rad/s]: by its stiffness, or else by its damping."""
    if not (arm.springs and arm.moving_joints):
        return np.zeros(len(arm.springs))
    mechanism, home = Mechanism(arm), np.array(arm.home)
    free = ClosedChains(mechanism).free_motions(home)
    masses = mechanism.mass_matrix(home) + np.diag(np.where(settings["stiffness"], 0.0, settings["rotor_inertia"]))
    mobility, rates = free @ np.linalg.pinv(free.T @ masses @ free) @ free.T, []
    for spring in arm.springs:
        ends = [(end, sign) for end, sign in ((spring.frame, 1), (spring.other, -1)) if end in mechanism.frame_indices]
        stretch = sum((sign * mechanism.jacobian(home, end)[:3] for end, sign in ends), np.zeros((3, len(home))))
        lightness = max(np.trace(stretch @ mobility @ stretch.T), 0.0)  # in any direction, since the spring may turn
        rates.append(max(math.sqrt(spring.stiffness * lightness), _SPRING_PHASE * spring.damping * lightness))
    return np.array(rates)


def _fitting(capture: Capture | None, frame: int, origin: Placement) -> tuple[object, ...]:
    """Return a FITTING's values."""
    given, pose = capture or Capture(snare_time=QUICK_SNARE, rigidise_time=QUICK_RIGIDISING), origin.matrix()
    envelope, times = given.limits, (given.snare_time, given.rigidise_time)
    return bool(capture), frame, pose[:3, :3].ravel(), pose[:3, 3], envelope, *times, given.stiffness or 0.0


def _find_columns(blueprint: Blueprint, shape: np.void) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Write where the groups of channels begin, and return where each payload's and each constraint's do."""
    arm, later = blueprint.arm, list(later_channels())
    own = (channel for topic in blueprint.topics if topic.feature == FEATURE.bit for channel in topic.channels)
    at = {channel.name: column for column, channel in enumerate(own)}
    shape["attitude_column"], shape["fixture_column"] = at["base.roll"], at["fixture.range"]
    shape["switches_column"] = at["base.on_rail"]
    shape["beams_column"] = next((at[f"{link}.twist"] for link in blueprint.beams), 0)
    shape["springs_column"] = next((at[f"{spring.name}.tension"] for spring in arm.springs), 0)
    shape["ports_column"] = next((at[f"{port.name}.range"] for port in arm.ports), 0)
    payloads = [[at[f"{name}.{first}"] for first in ("x", "mass", "roll")] for name in PAYLOAD_FRAMES]
    spare = {name: later.index(name) for name in (*SPARE_CONSTRAINTS, *GRAPPLES) if name in later}
    return np.array(payloads), np.array([(at[f"{n}.force.x"], spare.get(n, -1)) for n in constraint_names(blueprint)])


def _arguments(blueprint: Blueprint, parts: Parts) -> Space:
    arm, first, points = blueprint.arm, _parts(blueprint), np.array(blueprint.arm.base.rail.points)
    travels, constraints = rail_travels(arm.base.rail), parts["space_constraints"]
    places = [
        (blueprint.beam_coordinates(link)[0], len(axis.hinges), axis.length) for link, axis in blueprint.beams.items()
    ]
    shape, springs = rows_of(blueprint).shape, spring_records(arm.springs, blueprint.frame_index)
    shape["base_at"], shape["payloads_at"] = blueprint.base_at, blueprint.payloads_at
    shape["world_frame"], shape["first_grapple"] = blueprint.world_frame, len(constraints) - len(GRAPPLES)
    needed = np.ceil(_spring_rates(arm, parts["settings"]) * parts["run"]["step"] / _SPRING_PHASE)
    least = viscous_substeps(arm, parts["settings"], parts["start"], parts["run"]["step"][0])
    springs["beta"] = needed > _MOST_SPRING_SUBSTEPS
    shape["substeps"] = needed[needed <= _MOST_SPRING_SUBSTEPS].max(initial=least)
    shape["first_port"], shape["arm_mass"] = len(arm.constraints), build_tree(arm).bodies["mass"][1:].sum()
    payload_columns, constraint_columns = _find_columns(blueprint, shape[0])
    offers = [None, *(geometry_of(arm, payload.name) for payload in arm.payloads)]
    fixtures = [_fitting(each.fixture, 0, each.berth) if each else _fitting(None, 0, IDENTITY) for each in offers]
    ports = [_fitting(port.latches, blueprint.frame_index(port.frame), port.origin) for port in arm.ports]
    return Space(
        base=parts["space_base"],
        rail=parts["space_rail"],
        payloads=parts["space_payloads"],
        told_payload=parts["space_told_payload"],
        constraints=constraints,
        beams=parts["space_beams"],
        first_payloads=first["space_payloads"],
        first_places=_first_places(arm),
        first_constraints=first["space_constraints"],
        variants=_variants(blueprint),
        beam_places=np.array(places, BEAM_PLACE),
        path=np.ascontiguousarray(np.column_stack([travels, points, np.gradient(points, travels, axis=0)])),
        fixtures=np.array(fixtures, FITTING),
        ports=np.array(ports, FITTING),
        payload_columns=payload_columns,
        constraint_columns=constraint_columns,
        shape=shape,
        loads=np.zeros((blueprint.size + 1, 6)),
        trial=np.zeros(1, CONSTRAINT),
        springs=springs,
        torques=torque_records(arm.torques, blueprint.frame_index),
        solver=rows_of(blueprint).solver,
    )


def _starts_awake(blueprint: Blueprint) -> bool:
    arm = blueprint.arm
    return bool(
        arm.base.kind != "fixed"
        or arm.base.mass
        or (arm.flexible and blueprint.beams)
        or has_linkages(arm)
        or arm.constraints + arm.springs + arm.torques
        or starting_payloads(arm)
        or any(joint.kind in TURNS_FREELY for joint in arm.joints)
    )


def _fits(blueprint: Blueprint, parts: Parts, table: Array) -> bool:
    constraints, base = parts["space_constraints"], parts["space_base"]
    grapples, surfaces = constraints[-len(GRAPPLES) :], constraints[constraints["one_sided"]]
    return (
        below(np.array([constraints["frame"], constraints["other"]]), len(blueprint.frame_names))
        and below(constraints["kind"], len(KINDS))
        and below(parts["space_payloads"]["offer"], len(blueprint.arm.payloads) + 1)
        and below(base["kind"], len(BASE_KINDS))
        and below(base["flexible"].view(np.uint8), 2 if blueprint.beams else 1)
        and bool((surfaces["held"] == 0b100).all())
        and bool((grapples["other"][grapples["active"]] >= blueprint.first_payload_frame).all())
    )


FEATURE = Feature(
    number=1,
    package=__package__,
    topic="space",
    parts=_parts,
    channels=list_channels,
    arguments=_arguments,
    commands=(
        *(commands.SetBase, commands.MoveBase, commands.SetFlexible, commands.SetBeam, commands.AddPayload),
        *(commands.RemovePayload, commands.Grapple, commands.Release, commands.Constrain, commands.SwitchConstraint),
        *(commands.SetKnownPayload, commands.Latch),
    ),
    later_channels=lambda blueprint: later_channels(),
    phases=(PREPARE, LOAD, CONSTRAIN, SOLVED, REPORT, INTEGRATE),
    explain=_explain,
    starts_awake=_starts_awake,
    fits=_fits,
    applied_to=lambda model, blueprint, parts: StructureInForce(blueprint, parts).applied_to(model),
)
