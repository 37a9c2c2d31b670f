"""Gains as the text that a drive takes: YAML for ros2_control, and configuration lines for the other presets."""

import json
import math
from collections.abc import Callable, Iterable
from pathlib import Path

from met_gui.errors import MetError
from met_gui.files.writing import atomic_write
from met_gui.model.estimates import GAINS, mark
from met_gui.model.manipulator import Joint, Manipulator
from met_gui.model.presets import PLL_CUTOFF, PRESETS, drive_gains, preset_of

_MIT_STEPS = 4095  # its gains travel as 12 bits
_FILTERS = ("lowpass_hz", "notch_hz", "notch2_hz")


def _quoted(name: str) -> str:
    """Return a name in double quotes, on one line. YAML then never takes "1" or "on" for a number or a flag."""
    text = json.dumps(name, ensure_ascii=False)
    return "".join(each if each.isprintable() else f"\\U{ord(each):08x}" for each in text)


def _heading(joint: Joint, *assumed: str) -> list[str]:
    """Return comments that say what the numbers take for granted."""
    servo, gearbox = joint.drive.servo, joint.drive.gearbox
    shares = {
        "the commanded velocity": servo.rate_feedforward * (servo.preset != "ros2_control"),
        "the gravity torque": servo.feedforward,
        "inertia x acceleration": servo.acceleration_feedforward,
        "the friction torque": servo.friction_feedforward,
    }
    sent = ", ".join(name if share == 1.0 else f"{share:g} of {name}" for name, share in shares.items() if share)
    lines = [f"{_quoted(joint.name)}: {preset_of(joint).title} at {servo.sample_hz:g} Hz", *assumed]
    lines += ["These gains are MET's estimates, and have not been tuned"] * bool(mark(joint.drive, *GAINS))
    lines += [f"MET simulated it with feed-forward, which the host must send: {sent}"] if sent else []
    lines += ["Its motor is coupled to other joints, so the host must send it the motor's command"] * bool(
        gearbox.coupled
    )
    return [f"# {line}" for line in lines]


def _motor(joint: Joint) -> str:
    constant = joint.drive.motor.torque_constant
    ratio = f"For a gear ratio of {abs(joint.drive.gearbox.ratio):.9g}"
    return ratio + (f" and a torque constant of {constant:.9g}" if constant else "")


def _odrive(joint: Joint) -> list[str]:
    gains, lag = drive_gains(joint), joint.drive.motor.current_lag
    values = {"encoder.config.bandwidth": gains.pop("encoder_bandwidth")}
    values = {f"controller.config.{name}": value for name, value in gains.items()} | values
    values |= {"motor.config.current_control_bandwidth": 1.0 / lag} if lag else {}
    shown = {name: 'float("inf")' if math.isinf(value) else f"{value:.9g}" for name, value in values.items()}
    where = f"{_motor(joint)}, with the encoder on the {joint.drive.servo.feedback}"
    return [
        *_heading(joint, where, "In odrivetool, first say which axis this is, such as: axis = odrv0.axis0"),
        *(f"axis.{name} = {text}" for name, text in shown.items()),
    ]


def _moteus(joint: Joint) -> list[str]:
    gains = drive_gains(joint)
    cutoff, output = gains.pop("pll_filter_hz"), abs(joint.drive.gearbox.ratio) if joint.kind != "prismatic" else 1.0
    return [
        *_heading(
            joint,
            f"For a motor_position.rotor_to_output_ratio of {1.0 / output:.9g}",
            f"Firmware from before July 2025 needs a pll_filter_hz of {cutoff / PLL_CUTOFF:.6g} instead",
        ),
        *(f"conf set servo.pid_position.{name} {value:.9g}" for name, value in gains.items()),
        f"conf set motor_position.sources.0.pll_filter_hz {cutoff:.9g}",
        f"conf set servo.pwm_rate_hz {joint.drive.servo.sample_hz:.0f}",
    ]


def _mit(joint: Joint) -> list[str]:
    lines = _heading(joint, "These go in every command. Check that the actuator's ranges are the ones below")
    for gain in preset_of(joint).gains:
        code = round(gain.value(joint) / gain.highest * _MIT_STEPS)
        lines.append(
            f"{gain.name} = {gain.value(joint):.9g}  # 12-bit code {code} of 0 to {gain.highest:g}, "
            f"which gives {code * gain.highest / _MIT_STEPS:.6g}"
        )
    return lines


def _industrial(joint: Joint) -> list[str]:
    servo = joint.drive.servo
    lines = _heading(joint, _motor(joint), "Amps are those of the torque constant: peak or RMS, as it is")
    lines += [f"{gain.name} = {gain.value(joint):.9g}  # {gain.unit(joint)}" for gain in preset_of(joint).gains]
    if servo.rate_gain and servo.rate_integral_gain:
        lines.append(f"# As an integral time, velocity_ki is {1e3 * servo.rate_gain / servo.rate_integral_gain:.6g} ms")
    if servo.dead_band:
        lines.append(f"dead_band = {servo.dead_band:.9g}  # {joint.unit} at the joint, where the integrator rests")
    for name in ("rate_filter_hz", *_FILTERS):
        shape = [name.replace("hz", each) for each in ("depth_db", "width") if name.startswith("notch")]
        lines += [f"{each} = {getattr(servo, each):.9g}" for each in (name, *shape) if getattr(servo, name)]
    return lines


def _double(value: float) -> str:
    """ROS refuses an integer for a double, and YAML 1.1 takes 1e-05 for text."""
    digits, e, exponent = f"{value:.9g}".partition("e")
    return digits + ("" if "." in digits else ".0") + e + exponent


def _ros2_gains(joint: Joint) -> list[str]:
    gains, limit = drive_gains(joint) | {"ff_velocity_scale": 0.0}, joint.drive.peak_effort
    gains |= {"i_clamp_min": -gains["i_clamp_max"], "u_clamp_max": limit, "u_clamp_min": -limit}
    lines = [f"{name}: {_double(value)}" for name, value in gains.items() if math.isfinite(value)]
    lines += ["antiwindup_strategy: conditional_integration"] * math.isfinite(limit)
    return [*_heading(joint)[1:], f"{_quoted(joint.name)}:", *(f"  {line}" for line in lines)]


def _ros2_control(joints: list[Joint]) -> list[str]:
    """Return the parameters of a JointTrajectoryController for each sample rate, and of their manager."""
    if coupled := [joint.name for joint in joints if joint.drive.gearbox.coupled]:
        raise MetError(
            f"ros2_control closes its PID round each joint, but MET's servo of {coupled[0]} acts on a motor that "
            "other joints turn too, so its gains mean something else there; leave that joint out"
        )
    rates = sorted({round(joint.drive.servo.sample_hz) for joint in joints}, reverse=True)
    names = {rate: "joint_trajectory_controller" + f"_{rate}_hz" * (len(rates) > 1) for rate in rates}
    lines = ["# For ros2_control in ROS 2 Jazzy or later", "controller_manager:", "  ros__parameters:"]
    lines.append(f"    update_rate: {rates[0]}")
    for name in names.values():
        lines += [f"    {name}:", "      type: joint_trajectory_controller/JointTrajectoryController"]
    for rate, name in names.items():
        own = [joint for joint in joints if joint.drive.servo.sample_hz == rate]
        lines += ["", f"{name}:", "  ros__parameters:", *[f"    update_rate: {rate}"] * (rate != rates[0])]
        lines += ["    joints:", *(f"      - {_quoted(joint.name)}" for joint in own)]
        lines += ["    command_interfaces: [effort]", "    state_interfaces: [position, velocity]", "    gains:"]
        lines += [f"      {line}" for joint in own for line in _ros2_gains(joint)]
    return lines


_LINES: dict[str, Callable[[Joint], list[str]]] = {
    "odrive": _odrive,
    "moteus": _moteus,
    "mit": _mit,
    "industrial": _industrial,
}


def drive_export(model: Manipulator, joints: Iterable[str] | None = None) -> tuple[str, str]:
    """Return the gains of some joints, by default all that have a preset, and the suffix of a file for them."""
    every = [joint.name for joint in model.moving_joints if joint.has_motor and joint.drive.servo.preset != "none"]
    chosen = list({joint.name: joint for joint in map(model.joint, every if joints is None else joints)}.values())
    if not chosen:
        raise MetError(f"there is no joint with a preset to export; choose one of {', '.join(list(PRESETS)[1:])} first")
    for joint in chosen:
        preset_of(joint)
    on_ros = [joint for joint in chosen if joint.drive.servo.preset == "ros2_control"]
    blocks = [_LINES[joint.drive.servo.preset](joint) for joint in chosen if joint not in on_ros]
    suffix = ".txt" if blocks else ".yaml"
    blocks += [_ros2_control(on_ros)] if on_ros else []
    return "\n\n".join(map("\n".join, blocks)) + "\n", suffix


def write_drive_export(
    path: Path, model: Manipulator, joints: Iterable[str] | None = None, *, overwrite: bool = False
) -> None:
    """Write the file, whole or not at all. Its name must suit its text, so that it replaces no other kind of file."""
    text, suffix = drive_export(model, joints)
    if path.suffix.casefold() not in ((".yaml", ".yml") if suffix == ".yaml" else (".txt", ".cfg")):
        why = "" if suffix == ".yaml" else "only ros2_control's gains are YAML, and these are configuration lines; "
        raise MetError(f"cannot write {path}: {why}end the name in {suffix}")
    with atomic_write(path, overwrite=overwrite) as stream:
        stream.write(text.encode())
