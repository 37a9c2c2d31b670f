"""Values that a file gives at the joints, taken to motors that are coupled. The motors' positions are C·q."""

import numpy as np
from numpy.typing import ArrayLike

from met_gui.model.geometry import Array


def motor_limits(C: Array, joint_limits: list[float]) -> list[float]:
    """Return the least efforts with which each joint, loaded alone, reaches its limit. They are C⁻ᵀ times its own."""
    shares = np.abs(np.linalg.inv(C).T).round(15).tolist()
    return [max(share * limit for share, limit in zip(row, joint_limits, strict=True) if share) for row in shares]


def motor_values(C: Array, at_joints: ArrayLike) -> tuple[Array, bool]:
    """Return the motors' values with which each joint, moving alone, feels its own; and whether it quite does.

    Each row is a joint's or a motor's inertia, viscous friction and Coulomb friction.
    """
    from scipy.optimize import nnls  # slow to import, and most models need none

    columns, is_exact, size = [], True, len(C)
    for wanted, root in zip(np.transpose(at_joints), (C, C, np.sign(C) * np.sqrt(np.abs(C))), strict=True):
        felt = np.square(root).T
        if np.linalg.matrix_rank(felt) == size:
            values = nnls(felt, wanted)[0]
        else:  # as in a differential. Of the values that would do, these leave the joints uncoupled
            values = nnls(np.einsum("mi,mj->ijm", root, root).reshape(-1, size), np.diag(wanted).ravel())[0]
        columns.append(values)
        is_exact &= np.allclose(felt @ values, wanted, rtol=1e-9, atol=0.0)
    return np.column_stack(columns), is_exact
