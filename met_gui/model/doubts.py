"""What is doubtful in a model but can be simulated. Published values are kept, and each doubt becomes a note."""

import numpy as np

from met_gui.model.manipulator import Manipulator

_ROUNDING = 1e-6  # as a share of the largest moment: a thin rod or plate lies exactly on the bound


def doubts(manipulator: Manipulator) -> list[str]:
    """Return a sentence for each doubt."""
    notes = _impossible_inertias(manipulator)
    if not manipulator.moving_joints:
        notes.append("The model has no moving joints, so there is nothing to drive.")
    for joint in manipulator.moving_joints:
        motor = joint.drive.motor
        if motor.voltage is not None and None in (motor.resistance, motor.torque_constant):
            notes.append(
                f"Joint {joint.name!r} has no back-EMF limit: "
                "its motor's voltage acts only with both a resistance and a torque constant."
            )
    return notes


def _impossible_inertias(manipulator: Manipulator) -> list[str]:
    entries = np.array([link.inertia for link in manipulator.links], dtype=np.float64)
    moments = np.linalg.eigvalsh(entries[:, [[0, 3, 4], [3, 1, 5], [4, 5, 2]]])
    notes = []
    for link, (least, middle, most) in zip(manipulator.links, moments.tolist(), strict=True):
        slack = _ROUNDING * abs(most)
        if least < -slack:
            rule = f"no principal moment may be negative, and one is {least:.4g} kg·m²"
        elif least + middle < most - slack:
            rule = f"its principal moments break the triangle inequality ({least:.4g} + {middle:.4g} < {most:.4g})"
        else:
            continue
        notes.append(f"Link {link.name!r} has an impossible inertia, kept as published: {rule}.")
    return notes
