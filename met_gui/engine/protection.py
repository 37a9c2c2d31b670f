"""Fault protection in the tick: looking at each joint's monitors, and measuring how the arm stops."""

from met_gui.dynamics.algebra import length, store, subtract, triple, vector
from met_gui.engine.channels import FIRST_JOINT_COLUMN, FORCE_COLUMN, JOINT_COLUMNS, STOP_COLUMN, TOOL_COLUMN
from met_gui.engine.state import Scratch, State, add_notice
from met_gui.jit.branches import rarely
from met_gui.jit.compiling import Record, inlined, kernel
from met_gui.model.geometry import Array
from met_gui.servo.amplifier import uncommanded_torque
from met_gui.servo.monitors import EVENT, KINDS, STOP_ALL, Readings, count_persistence, excuse_step, is_any_beyond
from met_gui.servo.records import BRAKE_MODE, LIMP_MODE, POSITION_MODE

TRIPPED = 20  # plus KINDS times the response, plus the kind: the codes of the notices


@kernel
def _look_closer(s: State, scratch: Scratch, j: int, readings: Readings) -> None:
    run, monitor, loop = s.run[0], s.monitors[j], scratch.tick[0]
    trips = count_persistence(monitor, readings, run.tick * run.step, run.step)
    for kind in range(KINDS):
        if trips >> kind & 1:
            response = int(monitor.response[kind])
            since_fault = (run.tick + 2 - monitor.fault_tick) * run.step if monitor.fault_tick else 0.0
            add_notice(scratch, run, TRIPPED + KINDS * response + kind, j, abs(readings[kind]), since_fault)
            if response != EVENT:
                loop.must_stop, loop.stops_all = True, loop.stops_all or response == STOP_ALL
                scratch.joints_to_stop[j] = True
                fault_tick = monitor.fault_tick if monitor.fault_tick else run.fault_tick  # it may be another's doing
                begin_stop(
                    run, run.tick + 1, (run.tick + 2 - fault_tick) * run.step if fault_tick else monitor.beyond[kind]
                )


@inlined
def watch_joints(s: State, scratch: Scratch) -> None:
    """Call in a tick's first sub-step. A motor that is off is not watched, as no more could be done about it."""
    run = s.run[0]
    for j in range(len(s.monitors)):
        monitor, servo, plan, drive = s.monitors[j], s.servos[j], s.plans[j], s.drives[j]
        jump, monitor.last_command = plan.command - monitor.last_command, plan.command
        error = plan.command + plan.trim - servo.sensed if drive.mode == POSITION_MODE else 0.0
        if rarely(abs(jump) > 2.0 * plan.rate_limit * run.step) and drive.mode == POSITION_MODE:
            excuse_step(monitor, plan, jump, error, run.tick * run.step)
        other_encoder = s.q[j] + drive.coupled_position if s.tunings[j].reads_motor > 0.0 else drive.motor_position
        readings = (
            error,
            servo.rate,
            servo.reading - servo.wind_up - other_encoder,
            servo.delayed / s.settings[j].effort_limit,
            uncommanded_torque(s.settings[j], drive, servo.delayed),
        )
        if rarely(drive.mode == LIMP_MODE or drive.mode == BRAKE_MODE):
            continue
        if rarely(monitor.is_alert) or rarely(is_any_beyond(monitor, readings)):
            _look_closer(s, scratch, j, readings)


@kernel
def begin_stop(run: Record, tick: int, detection_time: float) -> None:
    """Start measuring a stop that begins at a tick, unless the arm is still coming to rest from one."""
    if not (run.stopping and (run.stop_tick + run.stop_measures[1] / run.step > tick - 1.5 or run.stop_tick == tick)):
        run.stopping, run.stop_tick = True, tick
        for k in range(len(run.stop_measures)):
            run.stop_measures[k] = 0.0
        run.stop_measures[0] = detection_time


@kernel
def _measure_stop(s: State, row: Array) -> None:
    run, measures, at = s.run[0], s.run[0].stop_measures, FIRST_JOINT_COLUMN
    if run.tick == run.stop_tick:
        store(run.stop_place, triple(row, TOOL_COLUMN))
    braked, moving = False, run.tick == run.stop_tick
    for j in range(len(s.drives)):
        if s.drives[j].mode == BRAKE_MODE:
            braked, moving = True, moving or s.drives[j].motor_rate != 0.0
        measures[3] = max(measures[3], length(triple(row, at + FORCE_COLUMN)))
        measures[4] = max(measures[4], length(triple(row, at + FORCE_COLUMN + 3)))
        at += JOINT_COLUMNS + (s.settings[j].amps_per_effort != 0.0)
    if moving:
        measures[1] = (run.tick + 1 - run.stop_tick) * run.step
    measures[2] = max(measures[2], length(subtract(triple(row, TOOL_COLUMN), vector(run.stop_place))))
    run.stopping = braked


@inlined
def write_stop_columns(s: State, row: Array) -> None:
    """Write the last stop's measures, which grow while any joint stays braked. The row must then have its tool."""
    run = s.run[0]
    if rarely(run.stopping and run.tick >= run.stop_tick):
        _measure_stop(s, row)
    for k in range(5):
        row[STOP_COLUMN + k] = run.stop_measures[k]
