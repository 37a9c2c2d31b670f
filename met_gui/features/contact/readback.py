"""What is touching in a run, and what surrounds its arm, read from its own state."""

from typing import NamedTuple

import numpy as np

from met_gui.collision.clearance import PlacedPayload, Surroundings
from met_gui.collision.solids import solids_of
from met_gui.dynamics.mechanism import Mechanism
from met_gui.engine.feature import Blueprint, Parts
from met_gui.features.structure.readback import StructureInForce
from met_gui.model.checks.solids import touchable_names
from met_gui.model.geometry import Array
from met_gui.model.structure import PAYLOAD_FRAMES


class Touch(NamedTuple):
    """Two solids that press on each other."""

    first: str
    second: str
    place: Array  # the centre of pressure, in the world
    force: Array  # on the first
    intended: bool


def touches(blueprint: Blueprint, parts: Parts) -> list[Touch]:
    """Return the touches of the last sub-step, hardest first."""
    solids, points = solids_of(blueprint.arm), parts["contact_points"][: parts["contact_summary"]["points"][0]].copy()
    pressures, found = np.einsum("pi,pi->p", points["force"], points["normal"]), []
    for pair in np.unique(points["pair"][pressures > 0.0]).tolist():
        own, (first, second) = (points["pair"] == pair) & (pressures > 0.0), solids.pairs[pair].tolist()
        place, force = np.average(points["place"][own], 0, pressures[own]), points["force"][own].sum(axis=0)
        intended = bool(parts["contact_pairs"]["intended"][pair])
        found.append(Touch(solids.label(first), solids.label(second), place, force, intended))
    return sorted(found, key=lambda touch: -float(np.linalg.norm(touch.force)))


def intended_touches(blueprint: Blueprint, parts: Parts) -> list[tuple[str, str]]:
    names, count = touchable_names(blueprint.arm), parts["contact_summary"]["touches_intended"][0]
    return [(names[first], names[second]) for first, second in parts["contact_intended"][:count].tolist()]


def _free_pose(coordinates: Array) -> Array:
    from scipy.spatial.transform import Rotation

    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_rotvec(coordinates[3:6]).as_matrix(), coordinates[:3]
    return pose


def surroundings(blueprint: Blueprint, parts: Parts, mechanism: Mechanism) -> Surroundings:
    """Return the base's pose, the payloads and the intended touches as they are now, for a ``Clearance``."""
    structure, payloads = StructureInForce(blueprint, parts), {}
    q = structure.coordinates
    moved = q[blueprint.base_at : blueprint.payloads_at]
    base = _free_pose(moved) if moved.any() else None
    for frame, (payload, holders, *_) in structure.payloads.items():
        slot = PAYLOAD_FRAMES.index(frame)
        if parts["space_payloads"]["solid"][slot]:
            pose, holder = _free_pose(q[blueprint.payloads_at + 6 * slot :]), next(iter(holders), None)
            if holder:
                X_WH = (np.eye(4) if base is None else base) @ mechanism.pose(q[: blueprint.base_at], holder)
                pose = np.linalg.inv(X_WH) @ pose
            payloads[frame] = PlacedPayload(payload, pose, holder)
    return Surroundings(payloads, base, intended_touches(blueprint, parts))
