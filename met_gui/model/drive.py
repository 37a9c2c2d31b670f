"""The data of a joint's drive. ``None`` means "not given": met_gui.servo.defaults chooses a value.

Units are given for a revolute joint. For a prismatic one, read m for rad and N for N·m on the joint's side.
"""

import math
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True, slots=True)
class Motor:
    """Values at the motor's shaft, as on its data sheet. With a ratio of 1 the shaft is the joint."""

    inertia: float | None = None  # [kg·m²]
    viscous: float = 0.0  # [N·m·s/rad]
    coulomb: tuple[float, float] = (0.0, 0.0)  # magnitudes while the joint's rate is positive, negative [N·m]
    torque_constant: float | None = None  # [N·m/A]; gives the joint a current channel
    resistance: float | None = None  # [Ω]; with the voltage and torque constant, gives the back-EMF limit
    voltage: float | None = None  # of the supply [V]
    current_lag: float = 0.0  # time constant of the current loop [s]


@dataclass(frozen=True, slots=True)
class Gearbox:
    """Stiffness, damping and backlash are at the joint."""

    ratio: float = 1.0  # motor turns for one of the joint; negative reverses
    stiffness: float = math.inf  # [N·m/rad]; infinite is rigid
    damping: float = 0.0  # [N·m·s/rad]
    backlash: float = 0.0  # whole free play [rad]; needs a finite stiffness


@dataclass(frozen=True, slots=True)
class Servo:
    """The controller, at the joint."""

    kp: float | None = None  # [N·m/rad]
    ki: float | None = None  # [N·m/(rad·s)]
    kd: float | None = None  # [N·m·s/rad]
    feedforward: float = 1.0  # share of the gravity torque that is fed forward
    lowpass_hz: float = 0.0  # second-order Butterworth; 0 is off
    notch_hz: float = 0.0  # 0 is off
    notch_depth_db: float = 20.0
    notch_width: float = 1.0  # as a share of notch_hz
    sample_hz: float = 1000.0
    delay: float = 0.0  # from sample to torque demand [s]
    dead_band: float | None = None  # error under which the integrator rests while the command does [rad]
    feedback: Literal["motor", "joint"] = "motor"  # the side of the gearbox that the encoder reads
    encoder_step: float = 0.0  # one count, at the joint [rad]; 0 is exact


@dataclass(frozen=True, slots=True)
class Drive:
    effort_limit: float = math.inf  # at the joint [N·m]
    rate_limit: float | None = None  # for profiles [rad/s]
    acceleration_limit: float | None = None  # for profiles [rad/s²]
    brake_effort: float | None = None  # what the brake holds, at the joint [N·m]
    motor: Motor = field(default_factory=Motor)
    gearbox: Gearbox = field(default_factory=Gearbox)
    servo: Servo = field(default_factory=Servo)
