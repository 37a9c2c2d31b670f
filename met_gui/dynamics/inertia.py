"""Inertia tensors and their six entries."""

import numpy as np

from met_gui.model.geometry import Array, Inertia, Vector


def inertia_tensor(entries: Inertia) -> Array:
    xx, yy, zz, xy, xz, yz = entries
    return np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])


def inertia_entries(tensor: Array) -> Inertia:
    xx, yy, zz, xy, xz, yz = tensor[(0, 1, 2, 0, 0, 1), (0, 1, 2, 1, 2, 2)].tolist()
    return xx, yy, zz, xy, xz, yz


def point_inertia(mass: float, place: Array | Vector) -> Array:
    """Return the tensor of a point mass about the origin."""
    return np.asarray(mass * (np.dot(place, place) * np.eye(3) - np.outer(place, place)))
