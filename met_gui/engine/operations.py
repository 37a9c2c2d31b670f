"""Commands as the compiled loop applies them: each is a few operations, made of numbers alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from met_gui.dynamics.algebra import clamp, store, vector
from met_gui.engine.coupling import (
    FOLLOWER,
    JOINT,
    LEADER,
    ON_REQUEST,
    SERVO,
    begin_route,
    end_route,
    halts_joint,
    take_sample,
)
from met_gui.engine.feature_calls import APPLY, CODES_A_FEATURE, call_features
from met_gui.engine.nominal import affordable_acceleration
from met_gui.engine.ownership import (
    ARM_STOPPED,
    CONTROLLER_REFUSES,
    DRIVE,
    LEAD,
    OFFSET,
    SET_POINT,
    claim,
    end_offsets,
    end_sweep,
    take,
)
from met_gui.engine.protection import begin_stop
from met_gui.engine.state import Scratch, State, refuse_command
from met_gui.jit.compiling import Record, Records, inlined, kernel, record_type, signed
from met_gui.model.geometry import Array
from met_gui.motion.profile import (
    LEADER_DEVICE,
    NO_SIGNAL,
    PROFILE,
    TRAJECTORY,
    absorb_trim,
    brake_from,
    coordinate_move,
    release,
    rest_at,
)
from met_gui.motion.set_points import end_signal
from met_gui.servo.amplifier import effort_range
from met_gui.servo.controller import carry_on, change_setting
from met_gui.servo.records import (
    BRAKE_MODE,
    LIMP_MODE,
    POSITION_MODE,
    SLIPPING_BACK,
    SLIPPING_ON,
    STUCK,
    TORQUE_MODE,
    VELOCITY_MODE,
)

# The first group acts on the whole run. The second acts on a joint, and the third too, unless the arm is stopped.
STOP, CLEAR_STOP, RESET, SET_GRAVITY, PUSH, COORDINATE, DRAFT = range(7)
SET_SETTING, DISENGAGE, SAMPLE, SET_RATE, SET_TUNING, SET_MONITOR = range(10, 16)
SET_MODE, ENGAGE, SWEEP, MOVE, STEP, SIGNAL, PLAY, ASK = range(20, 28)
MEASUREMENT = 7 * CODES_A_FEATURE  # a device's sample for the feature "devices", which the first one wakes
WAKE_CONTACT = 9 * CODES_A_FEATURE  # a solid payload has come

REFUSED = -1
_VALUES = 7
DRAFT_SIZE = 10 * _VALUES
OPERATION = record_type(
    code=np.int32,
    index=np.uint32,  # of a joint or a frame
    values=_VALUES,
    tick=np.int64,  # when it is due; once applied, when it was
    order=np.int64,  # the run's count of operations, once applied; REFUSED for the last one of a refused command
    continues=np.bool_,  # the next operation belongs to the same command
)


class Operation(NamedTuple):
    code: int
    subject: int = 0  # a joint or a frame
    values: tuple[float, ...] = ()


def drafted(code: int, subject: int, numbers: Sequence[float]) -> list[Operation]:
    """Return an operation that needs more numbers than one holds, after those that put them in ``scratch.draft``."""
    assert len(numbers) <= DRAFT_SIZE
    pieces = [Operation(DRAFT, at, tuple(numbers[at : at + _VALUES])) for at in range(0, len(numbers), _VALUES)]
    return [*pieces, Operation(code, subject)]


def pack(operations: list[Operation], tick: int = 0, order: int = 0) -> Records:
    """Return the records of one command."""
    rows = [(code, at, values + (0.0,) * (_VALUES - len(values)), tick, order, True) for code, at, values in operations]
    packed = np.array(rows, OPERATION)
    packed["continues"][-1:] = False
    return packed


@inlined
def ends_everything(code: int) -> bool:
    return code in (STOP, RESET)


@inlined
def _drives_motor(mode: int) -> bool:
    return mode != LIMP_MODE and mode != BRAKE_MODE


@kernel
def _rearm(monitor: Record, plan: Record) -> None:
    monitor.tripped, monitor.is_alert, monitor.last_command, monitor.excused_until = 0, False, plan.command, 0.0
    for kind in range(len(monitor.beyond)):
        monitor.beyond[kind] = 0.0


@kernel
def _set_monitor(monitor: Record, plan: Record, values: Array) -> None:
    kind = int(values[0])
    monitor.threshold[kind], monitor.persistence[kind], monitor.response[kind] = values[1], values[2], values[3]
    monitor.sensitivity[kind], monitor.beyond[kind] = 1.0 / values[1] if values[1] else 0.0, 0.0
    monitor.tripped &= ~(1 << kind)
    monitor.last_command = plan.command


@kernel
def _set_mode(s: State, j: int, mode: int) -> None:
    settings, drive, servo, plan = s.settings[j], s.drives[j], s.servos[j], s.plans[j]
    was, mode, target_waited = signed(drive.mode), LIMP_MODE if settings.passive else mode, plan.target_waits
    plan.target_waits &= not _drives_motor(mode)
    if mode == was:
        return
    if mode != POSITION_MODE:
        plan.signal, plan.samples, plan.signal_offset = NO_SIGNAL, 0, 0.0
    drive.mode, servo.asked, servo.holds_demand = mode, 0.0, mode == TORQUE_MODE
    drive.brake_wait = settings.brake_time if mode == BRAKE_MODE else 0.0
    if _drives_motor(mode) and not _drives_motor(was):
        _rearm(s.monitors[j], plan)
    if _drives_motor(was) and _drives_motor(mode) and not servo.needs_priming:
        plan.command_rate, target = servo.rate if was == TORQUE_MODE else plan.command_rate, plan.target
        carry_on(s.tunings[j], servo, mode, 0.0, plan.command_rate, effort_range(settings, drive.motor_rate))
        if mode == POSITION_MODE:
            brake_from(plan, servo.sensed + s.run[0].step * plan.command_rate, plan.command_rate)
            plan.target = target if target_waited else plan.target
        return
    if was != BRAKE_MODE or (drive.rotor_contact if settings.stiffness else drive.link_contact) != STUCK:
        drive.brake_load = 0.0
    servo.needs_priming, plan.command_rate = True, servo.rate if mode == VELOCITY_MODE else 0.0
    servo.integrator = servo.demand = servo.until_arrival = drive.current = drive.effort = 0.0


@kernel
def _reset_joint(s: State, j: int) -> None:
    settings, drive, servo, plan, start = s.settings[j], s.drives[j], s.servos[j], s.plans[j], s.start[j]
    settings.dead_motor = settings.stuck_encoder = settings.brake_wear = settings.jammed = 0.0
    settings.runaway = settings.encoder_drift = settings.encoder_jump = 0.0
    _set_mode(s, j, BRAKE_MODE)
    _set_mode(s, j, POSITION_MODE)
    drive.link_contact = drive.rotor_contact = SLIPPING_ON if settings.passive else STUCK
    drive.needs_wind_up, drive.motor_position, drive.motor_rate = True, start, 0.0
    drive.brake_load = drive.gear_load = drive.driving_loss = 0.0
    servo.estimating, servo.draws, servo.rate, servo.until_sample, servo.sensed = False, 0, 0.0, 0.0, start
    plan.target, plan.command, plan.command_rate, plan.trim = start, start, 0.0, 0.0
    rest_at(plan, start)
    _rearm(s.monitors[j], plan)


@kernel
def _set_motion(code: int, values: Array, j: int, s: State, scratch: Scratch) -> None:
    run, plan, servo_on = s.run[0], s.plans[j], s.drives[j].mode == POSITION_MODE
    if code == SIGNAL:
        end_signal(plan)
        if values[0] != NO_SIGNAL and claim(s, scratch, j, PROFILE, OFFSET):
            plan.signal, plan.amplitude, plan.frequency = int(values[0]), values[1], values[2]
            plan.signal_start = run.tick
    elif code == PLAY:  # it comes after the move to its first point, which the profile makes
        if claim(s, scratch, j, PROFILE, SET_POINT):
            plan.owner, plan.samples = TRAJECTORY, int(values[0])
            plan.times_at, plan.values_at = int(values[1]), int(values[2])
            plan.segment, plan.trajectory_start, run.trajectory_waits = 0, -1, True
    elif not servo_on or claim(s, scratch, j, PROFILE, SET_POINT):  # with the servo off, the target waits
        if s.routes[j].role != JOINT:
            absorb_trim(plan)
        plan.target, plan.target_waits = values[0], not servo_on
        plan.in_move = code == MOVE and servo_on
        if code == STEP and servo_on:
            rest_at(plan, plan.target)


@inlined
def _apply_to_run(operation: Record, s: State, scratch: Scratch) -> None:
    run, code, values = s.run[0], operation.code, operation.values
    if ends_everything(code):
        s.chirp[0].end_tick = 0
        for j in range(len(s.routes)):
            end_route(s, j, ON_REQUEST)
            release(s.plans[j])  # each feature sees the operation too, and ends what it was doing
    if code == SET_GRAVITY:
        store(run.gravity, vector(values))
    elif code == PUSH:
        push = s.pushes[operation.index]
        store(push.force, vector(values))
        store(push.moment, (values[3], values[4], values[5]))
        push.end_tick, run.loaded = run.tick + int(values[6]), True
    elif code == COORDINATE:
        coordinate_move(s.plans, affordable_acceleration(s, scratch))
    elif code == RESET:
        run.reset_tick, run.stopping = run.tick, False
        for k in range(len(run.stop_measures)):
            run.stop_measures[k] = 0.0
        for k in range(len(s.pushes)):
            s.pushes[k].end_tick = 0
        for j in range(len(s.drives)):
            s.q[j], s.v[j], s.acceleration[j] = s.start[j], 0.0, 0.0
            _reset_joint(s, j)
            if run.stopped:  # only clearing a stop may release the brakes
                _set_mode(s, j, BRAKE_MODE)
                s.drives[j].brake_wait = 0.0
    elif code == STOP or run.stopped:
        if not run.stopped:
            begin_stop(run, run.tick, (run.tick + 1 - run.fault_tick) * run.step if run.fault_tick else 0.0)
        run.stopped = code == STOP
        for j in range(len(s.drives)):
            plan = s.plans[j]
            _set_mode(s, j, BRAKE_MODE if run.stopped else POSITION_MODE)
            if run.stopped:  # forget where the joint was going, even if the stop is cleared within this tick
                plan.target, plan.target_waits = plan.command, False
                rest_at(plan, plan.command)


@inlined
def _apply_to_joint(operation: Record, s: State, scratch: Scratch) -> None:
    run, code, j, values = s.run[0], operation.code, signed(operation.index), operation.values
    plan, route = s.plans[j], s.routes[j]
    if code == SET_MODE and values[0] >= VELOCITY_MODE and s.tunings[j].controller_hz:
        refuse_command(scratch, CONTROLLER_REFUSES, j, 0.0, 0.0)
    elif code == SET_MODE:
        if values[0] != POSITION_MODE:
            if route.role != FOLLOWER:
                end_route(s, j, ON_REQUEST)
            take(s, scratch, j, PROFILE, SET_POINT)
            end_offsets(s, j)
        _set_mode(s, j, int(values[0]))
    elif code == ASK:
        s.servos[j].asked, s.servos[j].holds_demand = values[0], False
    elif code == ENGAGE and values[0] == SERVO and s.tunings[j].controller_hz:
        refuse_command(scratch, CONTROLLER_REFUSES, j, 0.0, 0.0)
    elif code == ENGAGE:
        if route.role:  # a joint has one device
            end_route(s, j, ON_REQUEST)
        if values[0] == FOLLOWER or claim(s, scratch, j, LEADER_DEVICE, LEAD if values[0] == LEADER else DRIVE):
            begin_route(route, plan, int(values[0]), values[1])
            run.engaged = True
    elif code == SWEEP:
        end_sweep(s)
        if not values[4] or claim(s, scratch, j, PROFILE, OFFSET):
            chirp = s.chirp[0]
            chirp.joint, chirp.into_command, chirp.amplitude = j, values[0] != 0.0, values[1]
            chirp.low_hz, chirp.high_hz = values[2], values[3]
            chirp.start_tick, chirp.end_tick = run.tick, run.tick + int(values[4])
    else:
        _set_motion(code, values, j, s, scratch)


@inlined
def _set_tuning(s: State, line: Array, columns: Array, j: int, values: Array) -> None:
    run, tuning, servo, plan, mode = s.run[0], s.tunings[j], s.servos[j], s.plans[j], signed(s.drives[j].mode)
    law, reach, ticks = tuning.law, effort_range(s.settings[j], s.drives[j].motor_rate), run.tick - run.reset_tick
    change_setting(tuning, columns, servo, line, int(values[0]), values[1], mode, ticks, run.step, reach)
    is_wound_up = tuning.law != law and abs(servo.integrator) > reach[1] - reach[0]
    if is_wound_up and mode == POSITION_MODE and plan.owner == PROFILE and not (s.routes[j].role or plan.signal):
        # The joint lags by more than an integrator should hide, so the profile takes it the rest of the way.
        target, rate = plan.target, clamp(servo.rate, -plan.rate_limit, plan.rate_limit)
        brake_from(plan, servo.sensed + run.step * rate, rate)
        plan.target = target
        carry_on(tuning, servo, mode, 0.0, rate, reach)


@inlined
def _set_rate(s: State, j: int, rate: float) -> None:
    drive = s.drives[j]
    s.v[j] = drive.motor_rate = s.servos[j].rate = rate
    s.servos[j].estimating = False
    drive.link_contact = drive.rotor_contact = SLIPPING_BACK if rate < 0.0 else SLIPPING_ON


@kernel
def apply_operation(operation: Record, s: State, scratch: Scratch, columns: tuple[Array, Array]) -> None:
    """Apply it, then show it to every feature that is awake. A feature's own operation wakes it.

    ``columns`` are the state's settings and tunings, as plain tables.
    """
    run, code, j = s.run[0], operation.code, signed(operation.index)
    scratch.tick[0].loser = PROFILE
    if code >= CODES_A_FEATURE:
        run.awake |= 1 << (code // CODES_A_FEATURE - 1)
        scratch.tick[0].woken |= run.awake
    elif code == DRAFT:
        for k in range(_VALUES):
            scratch.draft[j + k] = operation.values[k]
    elif code < SET_SETTING:
        _apply_to_run(operation, s, scratch)
    elif code == SET_SETTING:
        columns[0][j, int(operation.values[0])] = operation.values[1]
    elif code == SET_TUNING:
        _set_tuning(s, scratch.delay_lines[j], columns[1][j], j, operation.values)
    elif code == SET_MONITOR:
        _set_monitor(s.monitors[j], s.plans[j], operation.values)
    elif code == SAMPLE:
        if j < len(s.routes):  # the rest are for features
            if halts_joint(s.routes[j], operation.values):
                take(s, scratch, j, PROFILE, SET_POINT)
            take_sample(s, j, operation.values)
    elif code == DISENGAGE:
        end_route(s, j, ON_REQUEST)
    elif code == SET_RATE:
        _set_rate(s, j, operation.values[0])
    elif run.stopped:
        refuse_command(scratch, ARM_STOPPED, 0, 0.0, 0.0)
    else:
        _apply_to_joint(operation, s, scratch)
    run.applied += 1
    scratch.tick[0].calm = False
    operation.tick, operation.order = run.tick, run.applied
    if run.awake:
        scratch.operation[0] = operation
        call_features(scratch.features, run.awake, APPLY)
