"""Bringing what was measured at the motors to the joints, through the gear ratios and any coupled transmission."""

from collections.abc import Mapping

import numpy as np

from met_gui.errors import MetError
from met_gui.logs.mapping import LogMapping
from met_gui.model.geometry import Array
from met_gui.model.manipulator import Manipulator
from met_gui.model.notes import list_names

Ratios = dict[str, dict[str, float]]  # for each joint's motor, its turns for one of each joint that turns it


def gear_ratios(mapping: LogMapping, model: Manipulator | None) -> Ratios:
    """Return the mapping's ratios, and the model's for the other joints."""
    gearboxes = {joint.name: joint.drive.gearbox for joint in model.moving_joints} if model else {}
    ratios = {name: {name: gearbox.ratio, **dict(gearbox.coupled)} for name, gearbox in gearboxes.items()}
    return ratios | {name: dict(row) for name, row in mapping.ratios.items()}


def torque_constant(joint: str, mapping: LogMapping, model: Manipulator | None) -> float:
    constant = mapping.torque_constants.get(joint) or (model and model.joint(joint).drive.motor.torque_constant)
    if not constant:
        raise MetError(
            f"the log has the current of {joint}, whose motor has no torque constant; give one in the model or in the "
            "mapping, or map the column as a torque with a scale"
        )
    return constant


def at_the_joints(at_motors: Mapping[str, Array], ratios: Ratios, what: str, *, is_torque: bool) -> dict[str, Array]:
    """With motor angles = R·q, return q from the angles, or the joints' torques Rᵀ·τ from the motors' τ."""
    if unknown := [joint for joint in at_motors if joint not in ratios]:
        raise MetError(f"the gear ratio of {unknown[0]} is not known; give the arm, or the ratio in the mapping")
    joints = list(dict.fromkeys(name for motor, row in ratios.items() for name in (motor, *row)))
    matrix = np.array([[ratios.get(motor, {motor: 1.0}).get(joint, 0.0) for joint in joints] for motor in joints])
    if np.linalg.cond(matrix / np.abs(matrix).max(axis=1, keepdims=True)) > 1e9:
        raise MetError("with these ratios the motors do not determine where the joints are; check the coupled ones")
    weights, found = matrix.T if is_torque else np.linalg.inv(matrix), {}
    for joint in at_motors:
        row = weights[joints.index(joint)]
        needed = {
            motor: weight for motor, weight in zip(joints, row, strict=True) if abs(weight) > 1e-12 * abs(row).max()
        }
        if missing := [motor for motor in needed if motor not in at_motors]:
            raise MetError(
                f"{joint} is coupled to {list_names(missing)}, so its {what} needs that motor's too; map that as well"
            )
        found[joint] = np.sum([weight * at_motors[motor] for motor, weight in needed.items()], axis=0)
    return found
