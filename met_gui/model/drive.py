"""The data of a joint's drive. ``None`` means "not given": met_gui.servo.defaults chooses a value.

Each value is declared once. Its keys in model files and studies, and the check of its range, follow from that.
Units are given for a revolute joint. For a prismatic one, read m for rad and N for N·m on the joint's side.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Annotated

from met_gui.files.parameters import Parameter, parameters_of
from met_gui.model.limits import (
    DEEPEST_NOTCH,
    LARGEST_FEEDFORWARD,
    LARGEST_VALUE,
    LONGEST_CURRENT_LAG,
    LONGEST_DELAY,
    LONGEST_RATE_WINDOW,
    NOTCH_WIDTHS,
    SAMPLE_RATES,
    SMALLEST_VALUE,
)


def _amount(words: str = "", unit: str = "", key: str = "") -> Parameter:
    return Parameter(words, unit, 0, LARGEST_VALUE, key)


def _positive(words: str = "", unit: str = "", key: str = "") -> Parameter:
    return Parameter(words, unit, SMALLEST_VALUE, LARGEST_VALUE, key)


@dataclass(frozen=True, slots=True)
class Motor:
    """Values at the motor's shaft, as on its data sheet. With a ratio of 1 the shaft is the joint."""

    inertia: Annotated[float | None, _amount("motor inertia")] = None  # [kg·m²]
    viscous: Annotated[float, _amount("viscous friction")] = 0.0  # [N·m·s/rad]
    # While the joint's rate is positive, negative [N·m].
    coulomb: Annotated[tuple[float, float], _amount("the magnitude of coulomb friction")] = (0.0, 0.0)
    torque_constant: Annotated[float | None, _positive()] = None  # [N·m/A]; gives the joint a current channel
    resistance: Annotated[float | None, _positive()] = None  # [Ω]; with voltage and torque constant, limits by back-EMF
    voltage: Annotated[float | None, _positive()] = None  # of the supply [V]
    # The time constant of the current loop.
    current_lag: Annotated[float, Parameter("", "s", 0, LONGEST_CURRENT_LAG, "current_lag_s")] = 0.0
    inductance: Annotated[float | None, _positive()] = None  # [H]; the supply voltage then bounds the current's slope
    current_limit: Annotated[float | None, _positive()] = None  # [A]
    stiction: Annotated[float, _amount("stiction")] = 0.0  # [N·m] to break away, where that is more than coulomb


@dataclass(frozen=True, slots=True)
class Gearbox:
    """Stiffness, damping and backlash are at the joint."""

    # Motor turns for one of the joint; negative reverses.
    ratio: Annotated[float, Parameter("gearbox ratio", "", -LARGEST_VALUE, LARGEST_VALUE)] = 1.0
    stiffness: Annotated[float, _positive("gearbox stiffness")] = math.inf  # [N·m/rad]; infinite is rigid
    damping: Annotated[float, _amount("gearbox damping")] = 0.0  # [N·m·s/rad]
    backlash: Annotated[float, _amount(unit="{}", key="backlash_{}")] = 0.0  # whole free play; needs a finite stiffness
    efficiency: Annotated[float, Parameter("gearbox efficiency", "", 0.01, 1)] = 1.0  # whichever side drives
    # Other joints that turn this motor, each with its motor turns for one of that joint, as in a differential.
    coupled: tuple[tuple[str, float], ...] = ()


GEARBOX_VALUES = tuple(each for each in parameters_of(Gearbox) if each.kind is float)


def _setting(unit: str, lowest: float = 0, highest: float = LARGEST_VALUE, help: str = "", key: str = "") -> Parameter:
    return Parameter("", unit, lowest, highest, key, help=help)


# The gains that belong to each law alone. servo/laws has the laws themselves.
LAW_GAINS = {"pid": ("kp", "ki", "kd"), "cascade": ("position_gain", "rate_gain", "rate_integral_gain")}


def _share(of: str) -> Parameter:
    return _setting("", 0, LARGEST_FEEDFORWARD, f"The share of {of} that is fed forward")


def _choice(help: str, *choices: str) -> Parameter:
    return Parameter(choices=choices, help=help)


@dataclass(frozen=True, slots=True)
class Servo:
    """The controller and its sensors, at the joint. Its columns in the tick follow from these declarations too.

    Recordings store a choice by its place, so a new one goes at the end. The gains of the other laws are None.
    """

    law: Annotated[str, _choice("The control law", *LAW_GAINS)] = "pid"
    kp: Annotated[float | None, _setting("{effort}/{}", help="Position gain: the servo's stiffness")] = None
    ki: Annotated[float | None, _setting("{effort}/({}·s)", help="Integral gain: removes a lasting error")] = None
    kd: Annotated[float | None, _setting("{effort}·s/{}", help="Rate gain: the servo's damping")] = None
    position_gain: Annotated[float | None, _setting("1/s", help="The rate that a unit of error asks for")] = None
    rate_gain: Annotated[float | None, _setting("{effort}·s/{}", help="Proportional gain of the velocity loop")] = None
    rate_integral_gain: Annotated[float | None, _setting("{effort}/{}", help="Integral gain of the velocity loop")] = (
        None
    )
    velocity_limit: Annotated[
        float,
        _setting(
            "{}/s", help="The most that a cascade asks of its velocity loop; 0 is none", key="velocity_limit_{}_s"
        ),
    ] = 0.0
    integrator_limit: Annotated[float, _setting("{effort}", help="The most that the integrator holds; 0 is none")] = 0.0
    # The error under which the integrator rests while the command does.
    dead_band: Annotated[float | None, _setting("{}", key="dead_band_{}")] = None

    feedforward: Annotated[float, _share("gravity")] = 1.0
    rate_feedforward: Annotated[float, _share("the commanded rate")] = 1.0
    acceleration_feedforward: Annotated[float, _share("nominal inertia × commanded acceleration")] = 0.0
    friction_feedforward: Annotated[float, _share("nominal friction at the commanded rate")] = 0.0

    lowpass_hz: Annotated[float, _setting("Hz", help="Corner of the second-order low-pass filter; 0 is off")] = 0.0
    notch_hz: Annotated[float, _setting("Hz", help="Centre of the notch filter; 0 is off")] = 0.0
    notch_depth_db: Annotated[float, _setting("dB", 0, DEEPEST_NOTCH, "Depth of the notch")] = 20.0
    notch_width: Annotated[float, _setting("", *NOTCH_WIDTHS, "Width of the notch, as a share of its frequency")] = 1.0
    notch2_hz: Annotated[float, _setting("Hz", help="Centre of the second notch filter; 0 is off")] = 0.0
    notch2_depth_db: Annotated[float, _setting("dB", 0, DEEPEST_NOTCH, "Depth of the second notch")] = 20.0
    notch2_width: Annotated[float, _setting("", *NOTCH_WIDTHS, "Its width, as a share of its frequency")] = 1.0

    sample_hz: Annotated[float, _setting("Hz", *SAMPLE_RATES, "How often the servo samples")] = 1000.0
    delay: Annotated[float, _setting("s", 0, LONGEST_DELAY, "From a sample to its torque demand", "delay_s")] = 0.0

    feedback: Annotated[str, _choice("The side of the gearbox that the encoder reads", "motor", "joint")] = "motor"
    encoder_step: Annotated[
        float, _setting("{}", help="One count of the encoder, at the joint; 0 is exact", key="encoder_step_{}")
    ] = 0.0
    rate_source: Annotated[
        str | None, _choice("Where the servo's rate comes from", "encoder", "observer", "tachometer")
    ] = None
    rate_filter_hz: Annotated[
        float, _setting("Hz", help="Corner of the rate's first-order filter, or the observer's bandwidth")
    ] = 0.0
    rate_window: Annotated[
        float, _setting("", 1, LONGEST_RATE_WINDOW, "The samples over which the encoder's difference is taken")
    ] = 1.0
    encoder_noise: Annotated[float, _setting("{}", 0, 1, "RMS noise of each reading", "encoder_noise_{}")] = 0.0
    tachometer_noise: Annotated[
        float, _setting("{}/s", 0, 100, "RMS noise of the tachometer", "tachometer_noise_{}_s")
    ] = 0.0
    noise_seed: Annotated[float, _setting("", 0, 2**32, "Another seed gives other noise")] = 0.0

    preset: Annotated[
        str,
        _choice(
            "The drive whose structure, ranges and units the servo keeps to",
            *("none", "odrive", "moteus", "mit", "ros2_control", "industrial"),
        ),
    ] = "none"

    @property
    def rate_sensor(self) -> str:
        """The ``rate_source`` in force. By default it is the encoder if that has counts, or else a tachometer."""
        return self.rate_source or ("encoder" if self.encoder_step else "tachometer")


# The settings that a command or a scenario can change during a run, by name: numbers, and choices among names.
SERVO_SETTINGS = {each.name: each for each in parameters_of(Servo) if each.name != "feedback"}
FEEDFORWARDS = "rate_feedforward", "acceleration_feedforward", "friction_feedforward", "feedforward"
SERVO_NUMBERS = {name: each for name, each in SERVO_SETTINGS.items() if each.kind is float}


RESPONSES = ("event", "stop_joint", "stop_all")
# Each kind of monitor, with its threshold. Recordings store a kind by its place.
MONITORS = {
    "following_error": Parameter(
        "the threshold", "{}", 0, LARGEST_VALUE, "threshold_{}", help="Set point less position"
    ),
    "overspeed": Parameter("the threshold", "{}/s", 0, LARGEST_VALUE, "threshold_{}_s", help="The sensed rate"),
    "encoder_disagreement": Parameter(
        "the threshold",
        "{}",
        0,
        LARGEST_VALUE,
        "threshold_{}",
        help="Between the encoders on the motor and on the joint",
    ),
    "torque_limit": Parameter("the threshold", "", 0, 1, help="The demand, as a share of the effort limit"),
    "uncommanded_torque": Parameter(
        "the threshold",
        "",
        0,
        1,
        help="The current less the demand, where it exceeds or opposes that, as a share of the effort limit",
    ),
}


@dataclass(frozen=True, slots=True)
class Monitor:
    """A watch on one of a joint's values. It trips once that has stayed at its threshold or beyond for a time."""

    kind: Annotated[str, Parameter("monitor", choices=tuple(MONITORS))]
    threshold: float  # 0 is off
    persistence: Annotated[float, Parameter("the persistence", "s", 0, 3600, "persistence_s")] = 0.0
    response: Annotated[str, Parameter("response", choices=RESPONSES)] = "stop_all"


def monitor_parameters(kind: str) -> tuple[Parameter, ...]:
    """Return the declarations of a kind's threshold, persistence and response."""
    return replace(MONITORS[kind], name="threshold"), *parameters_of(Monitor)[2:]


@dataclass(frozen=True, slots=True)
class Drive:
    """A joint's ratings, at the joint, with its motor, gearbox and servo. Profiles keep to the limits."""

    effort_limit: Annotated[float, _positive(unit="{effort}")] = math.inf
    rate_limit: Annotated[float | None, _positive(unit="{}/s", key="rate_limit_{}_s")] = None
    acceleration_limit: Annotated[float | None, _positive(unit="{}/s²", key="acceleration_limit_{}_s2")] = None
    brake_effort: Annotated[float | None, _amount(unit="{effort}")] = None  # what the brake holds
    motor: Motor = field(default_factory=Motor)
    gearbox: Gearbox = field(default_factory=Gearbox)
    servo: Servo = field(default_factory=Servo)
    # A move may pass the acceleration limit, which then is only the least, as far as half the spare effort allows.
    acceleration_from_effort: bool = False
    # From the order to brake, which switches the motor off, until the brake holds.
    brake_time: Annotated[float, Parameter("the brake's time", "s", 0, 10, "brake_time_s")] = 0.0
    monitors: tuple[Monitor, ...] = ()
    # The name and value of each thing that MET filled in. See met_gui.model.estimates.
    estimates: tuple[tuple[str, object], ...] = field(default=(), compare=False)

    @property
    def peak_effort(self) -> float:
        """The effort limit, or what the motor's current limit gives if that is less."""
        if self.motor.current_limit and self.motor.torque_constant:
            return min(
                self.effort_limit, abs(self.gearbox.ratio) * self.motor.torque_constant * self.motor.current_limit
            )
        return self.effort_limit


RATINGS = tuple(each for each in parameters_of(Drive) if each.kind is float)  # a drive's values beside its three parts
