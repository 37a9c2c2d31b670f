"""Rows of a Denavit-Hartenberg table as joint placements. The joint turns about, or slides along, z."""

from typing import NamedTuple

from met_gui.model.geometry import IDENTITY, Placement
from met_gui.model.manipulator import Joint


class DhRow(NamedTuple):
    """The joint's position adds to ``theta`` if it turns, and to ``d`` if it slides."""

    d: float
    a: float
    alpha: float
    theta: float


def standard_placements(row: DhRow) -> tuple[Placement, Placement]:
    """Return the origin and child origin for Rz(θ) Tz(d) Tx(a) Rx(α): the link's frame is at its far end."""
    return Placement(rpy=(0.0, 0.0, row.theta)), Placement((row.a, 0.0, row.d), (row.alpha, 0.0, 0.0))


def modified_placements(row: DhRow) -> tuple[Placement, Placement]:
    """Return the origin and child origin for Craig's Rx(α) Tx(a) Rz(θ) Tz(d): the link's frame is on its joint."""
    along_x = Placement((row.a, 0.0, 0.0), (row.alpha, 0.0, 0.0))
    along_z = Placement((0.0, 0.0, row.d), (0.0, 0.0, row.theta))
    return Placement.from_matrix(along_x.matrix() @ along_z.matrix()), IDENTITY


def standard_row(joint: Joint) -> DhRow | None:
    """Return the standard row that gives exactly this joint's placements and axis, if there is one."""
    a, _, d = joint.child_origin.xyz
    row = DhRow(d, a, joint.child_origin.rpy[0], joint.origin.rpy[2])
    return row if joint.axis == (0, 0, 1) and standard_placements(row) == (joint.origin, joint.child_origin) else None
