"""The changes that a study makes to a model's bodies: a link's mass, a link's length, and a payload at the tool."""

import math
from dataclasses import replace
from typing import TypeVar

import numpy as np

from met_gui.analysis.conditions.structure import with_payload
from met_gui.errors import MetError
from met_gui.files.parameters import checked_number
from met_gui.model.geometry import (
    Array,
    Box,
    Cylinder,
    Inertia,
    MeshFile,
    Placement,
    Vector,
    Visual,
    inertia_entries,
    inertia_tensor,
)
from met_gui.model.limits import LARGEST_VALUE
from met_gui.model.manipulator import Joint, Link, Manipulator
from met_gui.model.structure import Payload

_Body = TypeVar("_Body", Link, Payload)
_SHORTEST = 1e-6  # [m]
_ONE_AXIS = ("revolute", "prismatic")


def _vector(values: Array) -> Vector:
    x, y, z = values.tolist()
    return x, y, z


def _scaled(inertia: Inertia, factor: float) -> Inertia:
    xx, yy, zz, xy, xz, yz = (entry * factor for entry in inertia)
    return xx, yy, zz, xy, xz, yz


def body_with_mass(body: _Body, value: float, is_factor: bool) -> _Body:
    """The body keeps its shape, so its inertia goes with its mass."""
    factor = value if is_factor else value / body.mass if body.mass else 1.0
    return replace(body, mass=body.mass * value if is_factor else value, inertia=_scaled(body.inertia, factor))


def with_link_mass(model: Manipulator, link: str, value: float, is_factor: bool) -> Manipulator:
    links = (body_with_mass(each, value, is_factor) if each.name == link else each for each in model.links)
    return replace(model, links=tuple(links))


def with_load(model: Manipulator, shape: Payload, value: float, is_factor: bool) -> Manipulator:
    """Return the model with a body of that shape fixed to the tool, as one more link, even if it has no mass."""
    checked_number("the payload's mass", value, 0.0, LARGEST_VALUE)
    return with_payload(model, replace(body_with_mass(shape, value, is_factor), name="payload"))


def _unit_axis(joint: Joint) -> Array:
    return np.asarray(np.divide(joint.axis, math.hypot(*joint.axis)))


def _offset_along_axis(joint: Joint) -> Array:
    """Return Denavit and Hartenberg's d in the joint's frame. The joint does not move it, so it is the parent's."""
    axis = _unit_axis(joint)
    return np.asarray(axis * (axis @ joint.child_origin.xyz) * (joint.kind in _ONE_AXIS))


def _far_end(joint: Joint) -> Array:
    """Return where a joint's parent ends, in that link's frame."""
    return np.asarray(joint.origin.matrix() @ [*_offset_along_axis(joint), 1.0])[:3]


def _span(model: Manipulator, link: str) -> tuple[Array, Array]:
    """Return where a link begins and the vector of its length, in its frame.

    It ends at the next joint or frame on the way to the tool, or else at the farthest. The length is at right angles
    to the link's own axis, which leaves out a sideways offset, unless the link lies more along that axis.
    """
    carriers = {joint.child: joint for joint in model.joints}
    to_tool = [model.frame(model.tool).link]
    while to_tool[-1] in carriers:
        to_tool.append(carriers[to_tool[-1]].parent)
    own, start = carriers.get(link), np.zeros(3)
    ends = [(each.child in to_tool, _far_end(each)) for each in model.joints if each.parent == link]
    ends += [(each.name == model.tool, np.array(each.origin.xyz)) for each in model.frames if each.link == link]
    ends += [(False, np.array(each.beam.end)) for each in model.links if each.name == link and each.beam]
    ends = ends or [(False, start)]  # in standard DH form the link's own frame is at its end
    axis = np.zeros(3)
    if own:
        X_LJ = np.linalg.inv(own.child_origin.matrix())
        start = (X_LJ @ [*_offset_along_axis(own), 1.0])[:3]
        axis = X_LJ[:3, :3] @ _unit_axis(own) * (own.kind in _ONE_AXIS)
    reaches = [(leads, end - start) for leads, end in ends if math.dist(end, start) > _SHORTEST]
    reach = max(reaches, key=lambda each: (each[0], math.hypot(*each[1])), default=(False, np.zeros(3)))[1]
    along = axis * (axis @ reach)
    return start, max(reach - along, along, key=lambda part: math.hypot(*part))


def link_length(model: Manipulator, link: str) -> float:
    """Return it in metres; it is zero if no joint or frame lies away from the link's own joint."""
    return math.hypot(*_span(model, link)[1])


def require_length(model: Manipulator, link: str) -> None:
    if not link_length(model, link):
        raise MetError(
            f"{link} has no length, since no joint or frame lies away from its own joint; "
            "choose another link, or give it a frame at its end"
        )


def _stretched_visual(visual: Visual, stretch: Array) -> Visual:
    """A shape cannot shear, so each of its own axes takes the stretch that it sees."""
    shape, scales = visual.shape, np.linalg.norm(stretch @ visual.origin.matrix()[:3, :3], axis=0)
    if isinstance(shape, Box):
        x, y, _ = _vector(scales)
        top = shape.top_size and (shape.top_size[0] * x, shape.top_size[1] * y)
        shape = Box(_vector(scales * shape.size), top)
    elif isinstance(shape, Cylinder):
        shape = replace(shape, length=shape.length * float(scales[2]))
    elif isinstance(shape, MeshFile):
        shape = replace(shape, scale=_vector(scales * shape.scale))
    return replace(visual, shape=shape, origin=replace(visual.origin, xyz=_vector(stretch @ visual.origin.xyz)))


def with_link_length(model: Manipulator, link: str, value: float, is_factor: bool) -> Manipulator:
    """Return the model with a link stretched evenly along its length, and all that it carries moved with it.

    The link keeps its material and its cross-section. With S the stretch and f its factor, the mass is f m, the
    centre of mass S c, and the second moment ∫ r rᵀ dm about that centre f S C Sᵀ. A beam keeps its EI and GJ.
    """
    start, span = _span(model, link)
    length = math.hypot(*span)
    factor = value if is_factor else value / length
    if not factor * length > _SHORTEST:
        raise MetError(f"the length of {link} cannot be {factor * length:g} m; choose one above zero")
    growth = (factor - 1.0) * np.outer(span, span) / length**2
    stretch = np.eye(3) + growth

    def moved(placement: Placement, by: Array | None = None) -> Placement:
        return replace(placement, xyz=_vector(placement.xyz + (growth @ placement.xyz if by is None else by)))

    def stretched(each: Link) -> Link:
        tensor = inertia_tensor(each.inertia)
        second = factor * stretch @ (0.5 * np.trace(tensor) * np.eye(3) - tensor) @ stretch
        beam = each.beam and replace(
            each.beam, start=_vector(stretch @ each.beam.start), end=_vector(stretch @ each.beam.end)
        )
        return replace(
            each,
            mass=factor * each.mass,
            com=_vector(stretch @ each.com),
            inertia=inertia_entries(np.trace(second) * np.eye(3) - second),
            visuals=tuple(_stretched_visual(visual, stretch) for visual in each.visuals),
            beam=beam,
        )

    def placed(joint: Joint) -> Joint:
        if joint.parent == link:
            joint = replace(joint, origin=moved(joint.origin, growth @ _far_end(joint)))
        elif joint.child == link:  # the link's frame is a point of the link too, and its start must stay
            shift = joint.child_origin.matrix()[:3, :3] @ growth @ -start
            joint = replace(joint, child_origin=moved(joint.child_origin, shift))
        freedoms = (replace(each, origin=joint.origin, child_origin=joint.child_origin) for each in joint.freedoms)
        return replace(joint, freedoms=tuple(freedoms))

    return replace(
        model,
        links=tuple(stretched(each) if each.name == link else each for each in model.links),
        joints=tuple(map(placed, model.joints)),
        frames=tuple(replace(f, origin=moved(f.origin)) if f.link == link else f for f in model.frames),
        constraints=tuple(
            replace(c, anchor=moved(c.anchor)) if c.other == link and c.anchor else c for c in model.constraints
        ),
    )
