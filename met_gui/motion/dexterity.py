"""What the Jacobian says of a posture, for the view to draw. Each function takes a (6, n) Jacobian."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from met_gui.model.geometry import Array

_RANK_FLOOR = 1e-9


class Ellipsoid(NamedTuple):
    axes: Array  # (3, 3): its principal directions as the columns of a rotation, longest first
    radii: Array  # (3,) [m/s or rad/s] for joint rates of unit length


def velocity_ellipsoid(jacobian: Array, angular: bool = False) -> Ellipsoid:
    """Return the frame's linear, or angular, velocities for all joint rates of unit length."""
    axes, radii, _ = np.linalg.svd(np.hstack([jacobian[3:] if angular else jacobian[:3], np.zeros((3, 3))]))
    axes[:, 2] *= np.sign(np.linalg.det(axes))
    return Ellipsoid(axes, radii)


def joint_contributions(jacobian: Array, rates: ArrayLike) -> Array:
    """Return (n, 6): each joint's share of the frame's twist. The rows add up to the twist."""
    return np.asarray((jacobian * np.asarray(rates, float)).T)


def swing_direction(jacobian: Array, free: ArrayLike = True) -> tuple[int, Array] | None:
    """Return the joint that leads the motion that leaves the frame still, and the rates, scaled so that its own is 1.

    ``free`` marks the joints that are not locked. An arm with no spare freedom gives None. The Jacobian of the elbow
    times these rates is the way that the elbow swings.
    """
    moving = np.flatnonzero(jacobian.any(axis=0) & np.asarray(free))
    if not moving.size:
        return None
    spare = np.eye(len(moving)) - np.linalg.pinv(jacobian[:, moving], _RANK_FLOOR) @ jacobian[:, moving]
    lead = int(np.argmax(spare.diagonal() > 0.999 * spare.diagonal().max()))
    if spare[lead, lead] < 1e-6:
        return None
    rates = np.zeros(jacobian.shape[1])
    rates[moving] = spare[lead] / spare[lead, lead]
    return int(moving[lead]), rates
