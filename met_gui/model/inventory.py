"""A summary in words of a model's drives, linkages, base, beams, constraints, loads, payloads, obstacles and ports."""

import math
from itertools import pairwise, starmap

from met_gui.model.contact import Capture
from met_gui.model.estimates import mark
from met_gui.model.geometry import Box, Cylinder, Hull, Obstacle, Sphere, Vector
from met_gui.model.manipulator import Joint, Manipulator, Mimic, geometry_of
from met_gui.model.presets import preset_of
from met_gui.model.structure import Base, Beam, Constraint, Payload


def inventory(model: Manipulator) -> dict[str, list[str]]:
    """Return a line for each part, under its heading."""
    joints = model.moving_joints
    return {
        "Drives": [_drive(joint) for joint in joints if joint.has_motor and joint.drive.servo.preset != "none"],
        "Linkages": [_linkage(joint, joint.mimic) for joint in joints if joint.mimic],
        "Transmissions": [_transmission(joint) for joint in joints if joint.drive.gearbox.coupled],
        "Base": [_base(model.base)],
        f"Beams ({'flexible' if model.flexible else 'rigid'} at the start)": [
            f"{link.name}: {_beam(link.beam)}" for link in model.links if link.beam
        ],
        "Constraints": [_constraint(constraint) for constraint in model.constraints],
        "Springs": [
            f"{each.name}: from {each.frame} to {each.other}, {each.stiffness:.6g} N/m, {each.damping:.6g} N·s/m, "
            f"{each.rest_length:.6g} m at rest"
            for each in model.springs
        ],
        "Torques": [
            f"{each.name}: {_vector(each.moment)} N·m on {each.frame}, from {each.other}" for each in model.torques
        ],
        "Payloads": [
            f"{each.name or 'Unnamed'}: {each.mass:.6g} kg, centre of mass at {_vector(each.com)} m, "
            f"{_start(model, each)} at the start"
            for each in model.payloads
        ],
        "Obstacles": [
            _obstacle(pieces[0]) if len(pieces) == 1 else f"{name}: {len(pieces)} shapes"
            for name in dict.fromkeys(obstacle.name for obstacle in model.obstacles)
            for pieces in [[obstacle for obstacle in model.obstacles if obstacle.name == name]]
        ],
        "Fixtures": [
            f"{each.payload}: captured {_capture(each.fixture)}" for each in model.payload_geometry if each.fixture
        ],
        "Ports": [
            f"{port.name}: on {port.frame} at {_vector(port.origin.xyz)} m, with {len(port.guides)} "
            f"guide{'s' * (len(port.guides) != 1)}; it latches {_capture(port.latches)}"
            for port in model.ports
        ],
    }


def _capture(capture: Capture) -> str:
    return (
        f"within {capture.offset:g} m, {math.degrees(capture.angle):.4g}° and {capture.speed:g} m/s, "
        f"and rigid {capture.snare_time + capture.rigidise_time:g} s later"
    )


def _drive(joint: Joint) -> str:
    preset, drive = preset_of(joint), joint.drive
    gains = (f"{g.name} {mark(drive, g.setting)}{g.value(joint):.6g} {g.unit(joint)}" for g in preset.gains)
    return f"{joint.name}: {preset.title} at {mark(drive, 'sample_hz')}{drive.servo.sample_hz:g} Hz, {', '.join(gains)}"


def _term(factor: float, name: str) -> str:
    return f" {'−' if factor < 0.0 else '+'} {abs(factor):.6g} {name}"


def _linkage(joint: Joint, mimic: Mimic) -> str:
    offset = _term(mimic.offset, joint.unit) if mimic.offset else ""
    return f"{joint.name} = {mimic.multiplier:.6g} × {mimic.leader}{offset}, with no motor of its own"


def _transmission(joint: Joint) -> str:
    others = "".join(_term(ratio, f"× {name}") for name, ratio in joint.drive.gearbox.coupled)
    return f"The motor of {joint.name} turns {joint.drive.gearbox.ratio:.6g} × {joint.name}{others}"


def _vector(values: Vector) -> str:
    return f"({', '.join(f'{value + 0.0:.6g}' for value in values)})"


def _base(base: Base) -> str:
    text: str = base.kind
    if base.kind == "rail":
        length = sum(starmap(math.dist, pairwise(base.rail.points)))
        text = f"on a rail of {length:.6g} m, at up to {base.rail.rate_limit:g} m/s"
    return text + (f", with a vehicle of {base.mass:.6g} kg" if base.mass else "")


def _beam(beam: Beam) -> str:
    return (
        f"{math.dist(beam.start, beam.end):.6g} m in {beam.elements} element{'s' * (beam.elements != 1)}, "
        f"EI {beam.bending[0]:.4g} and {beam.bending[1]:.4g} N·m², GJ {beam.torsion:.4g} N·m², "
        f"damping ratio {beam.damping:g}"
    )


def _constraint(constraint: Constraint) -> str:
    kind = f"{', '.join(constraint.held)} held" if constraint.kind == "directions" else f"a {constraint.kind}"
    text = f"{constraint.name}: {kind} between {constraint.frame} and {constraint.other}"
    text += f", friction {constraint.friction:g}" if constraint.friction else ""
    return text if constraint.active else f"{text}, off at the start"


def _start(model: Manipulator, payload: Payload) -> str:
    if (own := geometry_of(model, payload.name)) and own.start:
        return f"{'parked' if own.parked else 'free'} at {_vector(own.start.xyz)} m"
    return "held" if payload.held else "not held"


def _obstacle(obstacle: Obstacle) -> str:
    match obstacle.visual.shape:
        case Box(size):
            shape = f"a box of {' × '.join(f'{side:.6g}' for side in size)} m"
        case Cylinder(radius, length):
            shape = f"a cylinder of radius {radius:.6g} m and length {length:.6g} m"
        case Sphere(radius):
            shape = f"a sphere of radius {radius:.6g} m"
        case Hull(points):
            shape = f"the hull of {len(points)} points"
        case _:
            shape = "a mesh"
    return f"{obstacle.name}: {shape} at {_vector(obstacle.visual.origin.xyz)} m"
