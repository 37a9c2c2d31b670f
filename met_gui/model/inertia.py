"""Inertia tensors and their six entries."""

from collections.abc import Sequence

import numpy as np

from met_gui.model.geometry import Array, Inertia, Vector


def inertia_tensor(entries: Inertia) -> Array:
    xx, yy, zz, xy, xz, yz = entries
    return np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])


def inertia_entries(tensor: Array) -> Inertia:
    xx, yy, zz, xy, xz, yz = tensor[(0, 1, 2, 0, 0, 1), (0, 1, 2, 1, 2, 2)].tolist()
    return xx, yy, zz, xy, xz, yz


def turned_inertia(entries: Inertia, R_AB: Array) -> Inertia:
    """Return in A's axes an inertia that is given in B's."""
    return inertia_entries(R_AB @ inertia_tensor(entries) @ R_AB.T)


def principal_moments(inertias: Sequence[Inertia]) -> list[list[float]]:
    """Return each inertia's, least first."""
    return list(np.linalg.eigvalsh(np.array([inertia_tensor(each) for each in inertias], np.float64)).tolist())


def box_inertia(mass: float, size: Vector) -> Inertia:
    """Return the inertia of a uniform box about its centre."""
    xx, yy, zz = (mass * side**2 / 12 for side in size)
    return (yy + zz, xx + zz, xx + yy, 0.0, 0.0, 0.0)


def point_inertia(mass: float, place: Array | Vector) -> Array:
    """Return the tensor of a point mass about the origin."""
    return np.asarray(mass * (np.dot(place, place) * np.eye(3) - np.outer(place, place)))
