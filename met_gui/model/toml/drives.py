"""Reading a joint's drive from a model file."""

import math

from met_gui.errors import MetError
from met_gui.files.toml_units import JointKind, read_measure
from met_gui.model.drive import Drive, Gearbox, Motor, Servo
from met_gui.model.toml.schema import GearboxTable, MotorTable, ServoTable, TravelAndDriveTable

# Keys that are spelt and measured in the file as in Servo.
PLAIN_SERVO_KEYS = (
    *("kp", "ki", "kd", "feedforward"),
    *("lowpass_hz", "notch_hz", "notch_depth_db", "notch_width"),
    *("sample_hz", "feedback"),
)


def read_drive(table: TravelAndDriveTable, kind: JointKind) -> Drive:
    gearbox = _gearbox(table.gearbox, kind) if table.gearbox else Gearbox()
    return Drive(
        effort_limit=math.inf if table.effort_limit is None else table.effort_limit,
        rate_limit=read_measure(table, "rate_limit_{}_s", None, kind),
        acceleration_limit=read_measure(table, "acceleration_limit_{}_s2", None, kind),
        brake_effort=table.brake_effort,
        motor=_motor(table.motor) if table.motor else Motor(),
        gearbox=gearbox,
        servo=_servo(table.servo, kind, gearbox.ratio) if table.servo else Servo(),
    )


def count_step(counts_per_turn: float, ratio: float) -> float:
    """Return one count at the joint, for an encoder on a shaft that turns ``ratio`` times as fast."""
    return math.tau / (counts_per_turn * abs(ratio))


def _motor(table: MotorTable) -> Motor:
    return Motor(
        inertia=table.inertia,
        viscous=table.viscous,
        coulomb=table.coulomb,
        torque_constant=table.torque_constant,
        resistance=table.resistance,
        voltage=table.voltage,
        current_lag=table.current_lag_s,
    )


def _gearbox(table: GearboxTable, kind: JointKind) -> Gearbox:
    stiffness = math.inf if table.stiffness is None else table.stiffness
    return Gearbox(table.ratio, stiffness, table.damping, read_measure(table, "backlash_{}", 0.0, kind))


def _servo(table: ServoTable, kind: JointKind, ratio: float) -> Servo:
    return Servo(
        **{key: getattr(table, key) for key in table.given.intersection(PLAIN_SERVO_KEYS)},
        delay=table.delay_s,
        dead_band=read_measure(table, "dead_band_{}", None, kind),
        encoder_step=_encoder_step(table, kind, ratio),
    )


def _encoder_step(table: ServoTable, kind: JointKind, ratio: float) -> float:
    given = sorted(key for key in table.given if key.startswith("encoder_"))
    if len(given) > 1:
        raise MetError(f"{given[0]} and {given[1]} are both given; keep one")
    if table.encoder_counts_per_joint_turn:
        if kind == "prismatic":
            raise MetError("encoder_counts_per_joint_turn does not suit a prismatic joint; give encoder_step_m")
        return count_step(table.encoder_counts_per_joint_turn, 1.0)
    if table.encoder_counts_per_motor_turn and ratio:  # validation refuses a ratio of zero
        return count_step(table.encoder_counts_per_motor_turn, ratio)
    return float(read_measure(table, "encoder_step_{}", 0.0, kind))
