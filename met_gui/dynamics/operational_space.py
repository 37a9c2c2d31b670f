"""What a frame of a rigid mechanism feels like, on a fixed or a floating base."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from met_gui.dynamics.mechanism import Mechanism, checked_vector
from met_gui.dynamics.space_queries import frame_mobility
from met_gui.dynamics.tree import frame_names, new_work
from met_gui.errors import MetError
from met_gui.model.base import Base
from met_gui.model.freedoms import with_freedoms
from met_gui.model.geometry import Array
from met_gui.model.manipulator import Joint, Link, Manipulator

_IMMOBILE = 1e-13  # of the largest mobility


def with_free_root(arm: Manipulator) -> Manipulator:
    """Return a fixed-base model of the arm afloat: the last six joints carry its root link and its vehicle."""
    taken = {*frame_names(arm), *(joint.name for joint in arm.joints)}
    ground, vehicle, joint = (_unused(name, taken) for name in ("space", "vehicle", "float"))
    free = with_freedoms(Joint(joint, "free", ground, arm.root.name, passive=True))
    links = (*arm.links, Link(ground), Link(vehicle, arm.base.mass, arm.base.com, arm.base.inertia))
    joints = (*arm.joints, free, Joint(vehicle, "fixed", arm.root.name, vehicle))
    return replace(arm, links=links, joints=joints, base=Base())


def _unused(name: str, taken: set[str]) -> str:
    return _unused(f"{name}_", taken) if name in taken else name


def inverse_inertia(mechanism: Mechanism, q: ArrayLike, frame: str | None = None) -> Array:
    """Return J·M⁻¹·Jᵀ, (6, 6)."""
    tree, mobility = mechanism.tree, np.empty((6, 6))
    positions, path = checked_vector("q", q, mechanism.size), np.empty(len(tree.bodies), np.int64)
    frame_mobility(
        tree.bodies, new_work(len(tree.bodies)), tree.frames, mechanism.frame_index(frame), positions, path, mobility
    )
    if not np.isfinite(mobility).all():
        raise MetError("a joint moves no inertia of its own; give every link a mass and an inertia")
    return mobility


def inertia_from_inverse(mobility: Array) -> Array:
    """Return the inertia in the directions in which the frame can move. The others, being infinite, are left out."""
    values, vectors = np.linalg.eigh(mobility)
    mobile = values > _IMMOBILE * values.max()
    return np.asarray(
        np.linalg.inv(mobility) if mobile.all() else vectors[:, mobile] / values[mobile] @ vectors[:, mobile].T
    )


def generalized_jacobian(afloat: Mechanism, q: ArrayLike, frame: str | None = None) -> Array:
    """Return J* = Jm − Jb·Hb⁻¹·Hbm (Umetani and Yoshida 1989) of a model from ``with_free_root``."""
    pose = np.append(checked_vector("q", q, afloat.size - 6), np.zeros(6))
    jacobian, base = afloat.jacobian(pose, frame), afloat.mass_matrix(pose)[-6:]
    if np.linalg.matrix_rank(base[:, -6:]) < 6:
        raise MetError(f"{afloat.manipulator.name} has no inertia about some axis, so it cannot float; give it some")
    return np.asarray(jacobian[:, :-6] - jacobian[:, -6:] @ np.linalg.solve(base[:, -6:], base[:, :-6]))
