"""Checks on a model's shapes, materials, obstacles, fixtures, ports and intended touches."""

import math

import numpy as np

from met_gui.errors import MetError, unknown_name, within
from met_gui.model import limits
from met_gui.model.contact import ANYTHING, FLOOR, VEHICLE, Capture, PayloadGeometry
from met_gui.model.geometry import Box, Cylinder, Hull, Material, MeshFile, Placement, Sphere, Visual
from met_gui.model.limits import LARGEST_LENGTH, SMALLEST_VALUE, require_each, require_point, require_range
from met_gui.model.manipulator import Manipulator, starting_payloads
from met_gui.model.structure import PAYLOAD_FRAMES


def check_placement(what: str, placement: Placement) -> None:
    require_point(f"{what}'s xyz", placement.xyz)
    require_each(f"{what}'s rpy", placement.rpy, unit="rad")


def check_visuals(kind: str, visuals: tuple[Visual, ...], *, solid: bool = False) -> None:
    for number, visual in enumerate(visuals, 1):
        with within(f"{kind} number {number}"):
            _check_visual(visual, solid)


def _check_visual(visual: Visual, solid: bool) -> None:
    """A shape that is only drawn may be flat."""
    check_placement("the origin", visual.origin)
    require_each("the colour", visual.colour or (), 0, 1)
    _check_material(visual.material)
    least = SMALLEST_VALUE if solid else 0
    match visual.shape:
        case Box(size, top_size):
            require_each("the size", size, least, LARGEST_LENGTH, "m")
            require_each("the size", top_size or (), 0, LARGEST_LENGTH, "m")
        case Cylinder(radius, length, top_radius):
            require_range("radius", radius, 0 if top_radius else least, LARGEST_LENGTH, "m")
            require_range("length", length, least, LARGEST_LENGTH, "m")
            require_range("top_radius", top_radius or 0.0, 0, LARGEST_LENGTH, "m")
        case Sphere(radius):
            require_range("radius", radius, least, LARGEST_LENGTH, "m")
        case Hull(points):
            require_range("the number of points", len(points), 4, limits.MOST_HULL_POINTS)
            require_point("a point", np.abs(points).max(axis=0))
            if np.linalg.matrix_rank(np.subtract(points, points[0]), rtol=1e-9) < 3:
                raise MetError("the points of a hull all lie in one plane; give it a thickness")
        case MeshFile(_, scale):
            require_each("the scale", scale, -LARGEST_LENGTH, LARGEST_LENGTH)


def _check_material(material: Material) -> None:
    if material.stiffness is not None:
        require_range("stiffness", material.stiffness, *limits.CONTACT_STIFFNESSES, "N/m")
    require_range("damping", material.damping or 0.0, 0, unit="N·s/m")
    require_range("friction", material.friction or 0.0, 0, limits.LARGEST_FRICTION)


def _check_capture(capture: Capture) -> None:
    require_range("offset", capture.offset, 0, LARGEST_LENGTH, "m")
    require_range("the angle", math.degrees(capture.angle), 0, 90, "degrees")
    require_range("the speed", capture.speed, 0, 100, "m/s")
    require_range("snare_s", capture.snare_time, 0.02, 600, "s")
    require_range("rigidise_s", capture.rigidise_time, 0.1, 600, "s")
    _check_material(Material(capture.stiffness))


def _check_start(geometry: PayloadGeometry, held: bool) -> None:
    if geometry.start:
        check_placement("the start", geometry.start)
    if geometry.start and held:
        raise MetError("it is held, and also placed in the world; leave out held, or xyz and rpy_deg")
    if geometry.parked and not geometry.start:
        raise MetError("it is parked, but has no place; give its xyz")


def touchable_names(model: Manipulator) -> list[str]:
    """Return the names by which an intended touch can be declared. Stored states keep their places in this list."""
    names = [link.name for link in model.links] + [obstacle.name for obstacle in model.obstacles]
    names += [port.name for port in model.ports] + [payload.name for payload in model.payloads]
    return list(dict.fromkeys([ANYTHING, FLOOR, VEHICLE, *PAYLOAD_FRAMES, *names]))


def check_touch(model: Manipulator, names: tuple[str, str]) -> None:
    known = touchable_names(model)
    for name in names:
        if name not in known:
            raise unknown_name("link, obstacle, port or payload", name, known)


def check_solids(model: Manipulator) -> None:
    names = {obstacle.name for obstacle in model.obstacles}
    for kind, count, most in (
        ("obstacles", len(names), limits.MOST_OBSTACLES),
        ("shapes of obstacles", len(model.obstacles), limits.MOST_OBSTACLE_SHAPES),
        ("payloads at the start", len(starting_payloads(model)), len(PAYLOAD_FRAMES)),
        ("intended touches", len(model.contact.intended), limits.MOST_INTENDED_TOUCHES),
    ):
        if count > most:
            raise MetError(f"the model has {count:,} {kind} and MET takes {most}; remove some")
    limits.require_distinct_names("obstacle", names)
    for obstacle in model.obstacles:
        with within(f"obstacle {obstacle.name!r}"):
            _check_visual(obstacle.visual, True)
    with within("base"):
        check_visuals("collision", model.base.collisions, solid=True)
    for geometry in model.payload_geometry:
        with within(f"payload {geometry.payload!r}"):
            check_visuals("visual", geometry.visuals)
            check_visuals("collision", geometry.collisions, solid=True)
            check_placement("the berth", geometry.berth)
            _check_start(geometry, any(each.held for each in model.payloads if each.name == geometry.payload))
            with within("fixture"):
                _check_capture(geometry.fixture or Capture())
    for port in model.ports:
        with within(f"port {port.name!r}"):
            check_placement("the origin", port.origin)
            check_visuals("guide", port.guides, solid=True)
            with within("latches"):
                _check_capture(port.latches)
    with within("contact"):
        _check_material(model.contact.material)
        require_range("floor", model.contact.floor or 0.0, -LARGEST_LENGTH, LARGEST_LENGTH, "m")
        for pair in model.contact.intended:
            with within("intended"):
                check_touch(model, pair)
        links = {link.name for link in model.links}
        for name in (name for pair in model.contact.left_out for name in pair if name not in links):
            raise unknown_name("link", name, links).at("left_out")
