"""The one-axis joints that a joint with several freedoms is made of."""

from dataclasses import replace

from met_gui.model.geometry import Vector, rotation_onto
from met_gui.model.manipulator import Joint

SEVERAL_FREEDOMS = ("universal", "spherical", "planar", "free")
TURNS_FREELY = ("spherical", "free")  # their last three freedoms are a rotation vector
_X, _Y, _Z = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)


def with_freedoms(joint: Joint, axes: tuple[Vector, Vector] = (_X, _Y)) -> Joint:
    """Return the joint with its freedoms, which start with its drive and limits. ``axes`` are a universal joint's."""
    slides: dict[str, Vector] = {}
    turns: dict[str, Vector] = {}
    if joint.kind == "universal":
        turns = {"x": axes[0], "y": axes[1]}
    elif joint.kind == "spherical":
        turns = {"x": _X, "y": _Y, "z": _Z}
    elif joint.kind == "planar":
        x, y, z = map(tuple, rotation_onto(joint.axis)[:3, :3].T.tolist())
        slides, turns = {"x": x, "y": y}, {"rz": z}
    elif joint.kind == "free":
        slides, turns = {"x": _X, "y": _Y, "z": _Z}, {"rx": _X, "ry": _Y, "rz": _Z}
    freedoms = (
        replace(joint, name=f"{joint.name}.{name}", kind="prismatic" if name in slides else "revolute", axis=axis)
        for name, axis in (slides | turns).items()
    )
    return replace(joint, freedoms=tuple(freedoms))
