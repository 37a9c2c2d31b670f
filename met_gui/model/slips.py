"""Obvious slips of unit in a model, each with its remedy. Nothing is corrected unless the user asks."""

import contextlib
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from met_gui.errors import MetError
from met_gui.model.geometry import Array, MeshFile, Visual
from met_gui.model.manipulator import Joint, Manipulator, with_shapes
from met_gui.model.meshes import MeshPart, read_mesh
from met_gui.model.notes import list_names
from met_gui.model.placements import as_vector

_LIKELY_DEGREES = (45.0, 720.0)  # as radians, the first is seven turns
_FASTEST = 15.0  # [rad/s] beside limits in degrees, a higher rate limit is in degrees too
_MILLIMETRE = 1e-3


@dataclass(frozen=True)
class Slip:
    """A value that seems to be in the wrong unit."""

    note: str  # a sentence that names it
    label: str  # of the remedy, for a button
    corrected: Manipulator = field(repr=False)  # the model with this slip alone put right


def find_slips(model: Manipulator) -> list[Slip]:
    """Return the model's slips. Its links' meshes are read, which may take seconds the first time."""
    return [*_slips_of_angle(model), *_slips_of_scale(model)]


def without_slips(model: Manipulator) -> Manipulator:
    """Return the model with every slip put right."""
    for find in (_slips_of_angle, _slips_of_scale, _slips_of_scale):  # meshes may be too large and too small
        model = next((slip.corrected for slip in find(model)), model)
    return model


def _reach(joint: Joint) -> float:
    return max(map(abs, joint.limits))


def _are_round(values: tuple[float, ...]) -> bool:
    return all(abs(2 * value - round(2 * value)) < 1e-9 for value in values)


def _slips_of_angle(model: Manipulator) -> Iterator[Slip]:
    limited = [joint for joint in model.joints if joint.kind == "revolute" and math.isfinite(_reach(joint))]
    large = [j for j in limited if 2 * math.tau < _reach(j) <= _LIKELY_DEGREES[1] and _are_round(j.limits)]
    if any(_reach(joint) >= _LIKELY_DEGREES[0] for joint in large):
        names = list_names(joint.name for joint in large)
        note = f"The limits of {names} look like degrees, but are read as radians; to convert them, multiply by π/180."
        yield Slip(note, "Read the limits as degrees", _with_limits(model, large, math.radians))
    # MJCF's angles are in degrees unless the file says otherwise. A true travel of a few degrees is typed in round
    # degrees, or in radians with few digits.
    is_typed = all(
        _are_round(tuple(map(math.degrees, joint.limits)))
        or all(abs(end - round(end, 6)) < 1e-13 for end in joint.limits)
        for joint in limited
    )
    if len(limited) > 1 and not is_typed and 1.5 < math.degrees(max(map(_reach, limited))) < 6.3:
        names = list_names(joint.name for joint in limited)
        note = f"The limits of {names} look like radians, but are read as degrees, so no joint turns past 6.3°."
        yield Slip(note, "Read the limits as radians", _with_limits(model, limited, math.degrees))


def _with_limits(model: Manipulator, joints: list[Joint], convert: Callable[[float], float]) -> Manipulator:
    def converted(joint: Joint) -> Joint:
        drive, stops = joint.drive, joint.stops and (convert(joint.stops[0]), convert(joint.stops[1]))
        if convert is math.radians and drive.rate_limit and drive.rate_limit > _FASTEST:
            drive = replace(drive, rate_limit=convert(drive.rate_limit))
        return replace(joint, limits=(convert(joint.limits[0]), convert(joint.limits[1])), stops=stops, drive=drive)

    changed = {joint.name: converted(joint) for joint in joints}
    poses = {
        name: {joint: changed[joint].clamp(at) if joint in changed else at for joint, at in pose.items()}
        for name, pose in model.poses.items()
    }
    return replace(model, joints=tuple(changed.get(joint.name, joint) for joint in model.joints), poses=poses)


def _slips_of_scale(model: Manipulator) -> Iterator[Slip]:
    size, moving, extents, suspect = _size(model), set[str](), dict[MeshFile, float](), False
    for joint in model.joints_from_root:
        if joint.kind != "fixed" or joint.parent in moving:
            moving.add(joint.child)
    for link in model.links:
        # A link that is fixed to the world may be a whole hall.
        plausible = max(20 * size, 10.0) if link.name in moving else max(50 * size, 50.0)
        for shape in (visual.shape for visual in (*link.visuals, *(link.collisions or ()))):
            if isinstance(shape, MeshFile):
                with contextlib.suppress(MetError):  # a mesh that cannot be read has a note of its own
                    extents[shape] = float(np.abs(_sides(read_mesh(shape.path)) * shape.scale).max())
                    suspect |= extents[shape] > plausible
    if suspect:  # then the small parts are in millimetres too
        large = {shape: extent for shape, extent in extents.items() if extent > 3 * size}
        note = (
            f"{_meshes(large)} {max(large.values()):.4g} m across on an arm of {size:.2g} m, which looks like "
            "millimetres; give a scale of 0.001."
        )
        yield Slip(note, "Read the meshes as millimetres", _with_scale(model, large, _MILLIMETRE))
    scaled = {shape: extent for shape, extent in extents.items() if max(map(abs, shape.scale)) == _MILLIMETRE}
    if small := {shape: extent for shape, extent in scaled.items() if 0.0 < extent < min(_MILLIMETRE, size / 300)}:
        note = (
            f"{_meshes(small)} {max(small.values()) / _MILLIMETRE:.2g} mm across, which looks like metres scaled as "
            "millimetres; leave out the scale."
        )
        yield Slip(note, "Read the meshes as metres", _with_scale(model, small, 1 / _MILLIMETRE))


@lru_cache(maxsize=512)
def _sides(parts: tuple[MeshPart, ...]) -> Array:
    return np.asarray(np.ptp([end(part.vertices, axis=0) for part in parts for end in (np.min, np.max)], axis=0), float)


def _meshes(shapes: dict[MeshFile, float]) -> str:
    names = list_names(shape.path.name for shape in shapes)
    return f"The meshes {names} are up to" if len({shape.path.name for shape in shapes}) > 1 else f"The mesh {names} is"


def _size(model: Manipulator) -> float:
    """Return the longest chain of joints and centres of mass [m], or a desk's arm's if the model shows none."""
    reach = {model.root.name: 0.0}
    for joint in model.joints_from_root:
        reach[joint.child] = reach[joint.parent] + math.hypot(*joint.origin.xyz) + math.hypot(*joint.child_origin.xyz)
    longest = max(reach[link.name] + 2 * math.hypot(*link.com) for link in model.links)
    return longest if longest > _MILLIMETRE else 0.5


def _with_scale(model: Manipulator, shapes: dict[MeshFile, float], factor: float) -> Manipulator:
    def scaled(visual: Visual) -> Visual:
        if not isinstance(visual.shape, MeshFile) or visual.shape not in shapes:
            return visual
        return replace(visual, shape=replace(visual.shape, scale=as_vector(np.multiply(visual.shape.scale, factor))))

    return with_shapes(model, scaled)
