"""The channels of telemetry, when each holds a measurement, and the kernel that writes one row of them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from met_gui.dynamics.aba import joint_reaction
from met_gui.dynamics.algebra import saturate
from met_gui.engine.limits import BENDING, FORCE, LOWER_STOP, OVERSPEED, UPPER_STOP, limits_passed
from met_gui.engine.state import State
from met_gui.jit.branches import rarely
from met_gui.jit.compiling import Records, inlined, kernel
from met_gui.model.geometry import Array
from met_gui.model.manipulator import Joint, Manipulator
from met_gui.servo.records import BRAKE_MODE, LIMP_MODE, POSITION_MODE, TORQUE_MODE, VELOCITY_MODE, Status


@dataclass(frozen=True, slots=True)
class Source:
    """The thing that a channel measures, such as a device or a payload, which is not always there."""

    channels: tuple[str, ...]  # those that tell whether it is there
    is_present: Callable[..., NDArray[np.bool_]]  # takes the samples of each; no lambda, so that a run can be pickled
    absence: str  # a clause: "there was no ball"
    zero_without: bool = False  # zero is then the true value, as for a force, provided that it was ever there
    grows: bool = False  # it has its value only once that, and these channels, have stopped growing

    def or_zero(self) -> "Source":
        return replace(self, zero_without=True)


def _any_nonzero(*samples: Array) -> NDArray[np.bool_]:
    return np.asarray(np.any(samples, axis=0))


def while_nonzero(*channels: str, absence: str) -> Source:
    """Return the source that is there while any of these channels is not zero."""
    return Source(channels, _any_nonzero, absence)


TIME_COLUMN, LATENESS_COLUMN, INJECTION_COLUMN, TOOL_COLUMN, SYSTEM_COLUMN = 0, 1, 2, 3, 6
STOP_COLUMN, COLLISION_COLUMN, FIRST_JOINT_COLUMN = 16, 21, 25
COLLISION_MEASURES = {"clearance": "m", "scene_clearance": "m", "force": "N", "mean_force": "N"}
CLEARANCE, SCENE_CLEARANCE, CONTACT_FORCE, MEAN_CONTACT_FORCE = range(4)
FAR = 1000.0  # [m] the clearance while there is nothing to touch
JOINT_COLUMNS = 20  # and one more for a current
FORCE_COLUMN = 10  # among a joint's; the moment follows
_STATUS, _EFFORTS = 9, (7, 10, 11, 12, 13, 14, 15)  # among a joint's: the torque, the force and the moment
STOP_MEASURES = {"detection_time": "s", "time": "s", "distance": "m", "peak_force": "N", "peak_moment": "N·m"}

_LIMP, _BRAKED, _STOPPED = int(Status.LIMP), int(Status.BRAKED), int(Status.STOPPED)
_RATE_LIMIT, _HARD_STOP, _CLIPPED = int(Status.RATE_LIMIT), int(Status.HARD_STOP), int(Status.COMMAND_CLIPPED)
_BRAKE_SLIPPING, _DEAD_MOTOR = int(Status.BRAKE_SLIPPING), int(Status.DEAD_MOTOR)
_STUCK_ENCODER, _WEAK_BRAKE, _JAMMED = int(Status.STUCK_ENCODER), int(Status.WEAK_BRAKE), int(Status.JAMMED)
_HANDING_OVER, _DEVICE_STALLED = int(Status.HANDING_OVER), int(Status.DEVICE_STALLED)
_VELOCITY_MODE, _TORQUE_MODE = int(Status.VELOCITY_MODE), int(Status.TORQUE_MODE)
_MOTOR_RUNAWAY, _ENCODER_OFF = int(Status.MOTOR_RUNAWAY), int(Status.ENCODER_OFF)
_MONITOR_TRIPPED, _OWN_CONTROLLER = int(Status.MONITOR_TRIPPED), int(Status.OWN_CONTROLLER)
_DEVICE_LATE, _LOAD_LIMIT = int(Status.DEVICE_LATE), int(Status.LOAD_LIMIT)


@dataclass(frozen=True, slots=True)
class Channel:
    name: str
    unit: str  # SI; empty for a pure number
    source: Source | None = field(default=None, compare=False)  # None if every sample is a measurement


def vector_channels(name: str, unit: str, source: Source | None = None) -> list[Channel]:
    return [Channel(f"{name}.{axis}", unit, source) for axis in "xyz"]


def reading(joint: Joint, quantity: str) -> Source:
    """Return the source of a device's "position" or "torque"."""
    absence = f"no device was reading the {quantity} of {joint.name}"
    return while_nonzero(validity_channel(f"{joint.name}.device_{quantity}"), absence=absence)


def _servo_is_on(status: Array, pressing: Array) -> NDArray[np.bool_]:
    return np.asarray(
        (status.astype(np.int64) & (_LIMP | _BRAKED | _VELOCITY_MODE | _TORQUE_MODE) == 0) & (pressing == 0.0)
    )


def runs_own_controller(status: Array) -> NDArray[np.bool_]:
    return np.asarray(status.astype(np.int64) & _OWN_CONTROLLER != 0)


def _runs_built_in_law(status: Array) -> NDArray[np.bool_]:
    return ~runs_own_controller(status)


def _joint_sources(joint: Joint) -> dict[str, Source]:
    """Without a servo in control, the set point only trails the joint, and the error is zero however far it falls."""
    cause = "it is passive" if joint.passive else "it was not in position mode, or was under force control"
    servo = Source((f"{joint.name}.status", "press.wanted"), _servo_is_on, f"{joint.name} had no set point, as {cause}")
    built_in = Source((f"{joint.name}.status",), _runs_built_in_law, f"a controller of your own had {joint.name}")
    others = {"device_position": reading(joint, "position"), "integrator": built_in}
    return dict.fromkeys(("target", "command", "error"), servo) | others


def is_device_reading(channel: str) -> bool:
    """Whether a channel holds what a device measured. It is zero before that, and keeps the last value after."""
    return channel.endswith((".device_position", ".device_torque"))


def validity_channel(reading: str) -> str:
    """Return the channel that is 1 while a device's reading is current. A run has it once a device has been read."""
    return f"{reading}_valid"


def _joint_channels(joint: Joint) -> list[Channel]:
    units = dict.fromkeys(("target", "command", "position", "error", "encoder", "motor_position"), joint.unit)
    units |= {"rate": f"{joint.unit}/s", "torque": joint.effort_unit, "integrator": joint.effort_unit, "status": ""}
    units |= {f"force.{axis}": "N" for axis in "xyz"} | {f"moment.{axis}": "N·m" for axis in "xyz"}
    units |= {"demand": joint.effort_unit, "device_position": joint.unit, "routed": ""}
    units["sensed_rate"] = f"{joint.unit}/s"
    if joint.drive.motor.torque_constant:
        units["current"] = "A"
    sources = _joint_sources(joint)
    return [Channel(f"{joint.name}.{quantity}", unit, sources.get(quantity)) for quantity, unit in units.items()]


def list_channels(manipulator: Manipulator) -> tuple[Channel, ...]:
    """Return the columns of a row, time first."""
    paced = while_nonzero("loop.lateness", absence="the run was not paced by the clock")
    channels = [Channel("time", "s"), Channel("loop.lateness", "s", paced), Channel("loop.injection", "")]
    channels += [*vector_channels("tool", "m"), Channel("system.energy", "J"), *vector_channels("system.com", "m")]
    channels += vector_channels("system.momentum", "N·s") + vector_channels("system.angular_momentum", "N·m·s")
    stop = while_nonzero("stop.time", absence="there was no stop").or_zero()
    sources = dict.fromkeys(STOP_MEASURES, replace(stop, grows=True)) | {"detection_time": stop}
    channels += [Channel(f"stop.{name}", unit, sources[name]) for name, unit in STOP_MEASURES.items()]
    for name, unit in COLLISION_MEASURES.items():
        measured = Source((f"collision.{name}",), partial(np.greater, FAR), "there were no solids to keep apart")
        channels.append(Channel(f"collision.{name}", unit, measured if unit == "m" else None))
    for joint in manipulator.moving_joints:
        channels += _joint_channels(joint)
    return tuple(channels)


@inlined
def write_joint_columns(row: Array, bodies: Records, work: Records, s: State) -> tuple[float, bool]:
    """Write the state at the start of a solved step, and the efforts during it.

    Return the drives' energy, and whether any joint is past a limit.
    """
    at, twice_energy, any_passed, stopped = FIRST_JOINT_COLUMN, 0.0, False, s.run[0].stopped
    for j in range(len(s.drives)):
        settings, state, servo, plan, route = s.settings[j], s.drives[j], s.servos[j], s.plans[j], s.routes[j]
        position, rate = s.q[j], s.v[j]
        status = state.status | _STOPPED * stopped | _CLIPPED * plan.clipped
        force, moment = joint_reaction(work[state.body])
        passed = limits_passed(settings, state, plan, bodies[state.body], work[state.body], rate, force, moment)
        if rarely(passed):
            any_passed = True
            status |= _HARD_STOP * ((passed >> LOWER_STOP | passed >> UPPER_STOP) & 1)
            status |= _RATE_LIMIT * (passed >> OVERSPEED & 1)
            status |= _LOAD_LIMIT * ((passed >> FORCE | passed >> BENDING) & 1)
        if rarely(route.role):
            status |= _HANDING_OVER * (not state.routed) | _DEVICE_STALLED * route.stalled
            status |= _DEVICE_LATE * (route.silence > 0.7 * route.patience)
        if not rarely(settings.passive):
            status |= _RATE_LIMIT * (abs(plan.command_rate) >= 0.999 * plan.rate_limit)
        if rarely(state.mode != POSITION_MODE):
            motor = s.drives[plan.leader] if plan.follows else state
            status |= _LIMP * (motor.mode == LIMP_MODE)
            status |= _VELOCITY_MODE * (motor.mode == VELOCITY_MODE) | _TORQUE_MODE * (motor.mode == TORQUE_MODE)
            if motor.mode == BRAKE_MODE:
                status |= _BRAKED | _BRAKE_SLIPPING * (motor.motor_end_rate != 0.0 and motor.brake_wait <= 0.0)
        status |= _MONITOR_TRIPPED * (s.monitors[j].tripped != 0) | _OWN_CONTROLLER * (s.tunings[j].controller_hz > 0.0)
        if rarely(settings.faulty):
            status |= _MOTOR_RUNAWAY * (settings.runaway != 0.0)
            status |= _ENCODER_OFF * (settings.encoder_drift != 0.0 or settings.encoder_jump != 0.0)
            status |= _DEAD_MOTOR * (settings.dead_motor > 0.0) | _STUCK_ENCODER * (settings.stuck_encoder > 0.0)
            status |= _WEAK_BRAKE * (settings.brake_wear > 0.0) | _JAMMED * (settings.jammed > 0.0)
        twice_energy += settings.rotor_inertia * state.motor_rate**2
        if settings.stiffness > 0.0:
            wind_up = state.motor_position - (position + state.coupled_position)
            wind_up -= saturate(wind_up, -settings.half_backlash, settings.half_backlash)
            twice_energy += settings.stiffness * wind_up**2
        state.reported, state.limits_passed = status, passed

        out = row[np.uint32(at) :]
        out[0], out[1], out[2], out[3] = plan.target, plan.command, position, plan.command - position
        out[4], out[5], out[6], out[7] = servo.reading, state.motor_position, rate, state.effort + state.coupled_effort
        out[8], out[9] = servo.integrator, status
        out[10], out[11], out[12] = force
        out[13], out[14], out[15] = moment
        out[16], out[17], out[18], out[19] = servo.demand, state.device_position, state.routed, servo.rate
        at += JOINT_COLUMNS
        if settings.amps_per_effort != 0.0:
            out[JOINT_COLUMNS] = settings.amps_per_effort * state.effort
            at += 1
    return 0.5 * twice_energy, any_passed


@kernel
def average_efforts(row: Array, later: Array, settings: Records, share: float) -> None:
    """Bring a later sub-step into a tick's row, whose efforts are means and whose status has every sub-step's bits."""
    at = FIRST_JOINT_COLUMN
    for j in range(len(settings)):
        for k in _EFFORTS:
            row[at + k] += share * (later[at + k] - row[at + k])
        row[at + _STATUS] = int(row[at + _STATUS]) | int(later[at + _STATUS])
        at += JOINT_COLUMNS
        if settings[j].amps_per_effort:
            row[at] += share * (later[at] - row[at])
            at += 1
