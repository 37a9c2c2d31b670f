"""One tick, in one or more sub-steps: sensors, set points, servos, dynamics, telemetry and integration.

The midpoint rule takes one recursion a step. It is evaluated at q + h·v/2, with the rates v + h·a/2 that the
last acceleration predicts. The controller stays explicit, so a gain that would make a real servo unstable does so here.
"""

from met_gui.dynamics.aba import aba
from met_gui.dynamics.algebra import store_triple, vector
from met_gui.dynamics.bias import apply_load, find_bias, find_gravity_efforts
from met_gui.dynamics.centroidal import RESULTS, add_to_batch, find_batch, find_totals
from met_gui.dynamics.kinematics import frame_origin
from met_gui.dynamics.tree import Tree
from met_gui.engine.channels import (
    COLLISION_COLUMN,
    INJECTION_COLUMN,
    SYSTEM_COLUMN,
    TIME_COLUMN,
    TOOL_COLUMN,
    average_efforts,
    write_joint_columns,
)
from met_gui.engine.coupling import advance_routes
from met_gui.engine.feature_calls import (
    CONSTRAIN,
    CONTROL,
    FINISH,
    INTEGRATE,
    LOAD,
    PREPARE,
    REPORT,
    SOLVED,
    STEER,
    call_features,
    call_listeners,
)
from met_gui.engine.limits import report_coarse_step, report_limits
from met_gui.engine.nominal import (
    command_linkages,
    feed_accelerations,
    sense_linkages,
    share_efforts,
    weigh_arm,
    wind_up_gears,
)
from met_gui.engine.ownership import announce_owners
from met_gui.engine.protection import watch_joints, write_stop_columns
from met_gui.engine.state import RUNAWAY_RATE, Scratch, State
from met_gui.engine.substeps import longest_span, next_span, prediction_weight
from met_gui.jit.atomics import Words
from met_gui.jit.branches import rarely
from met_gui.jit.compiling import Record, Records, inlined, kernel
from met_gui.jit.prefetch import prefetch
from met_gui.model.geometry import Array
from met_gui.motion.set_points import advance_set_point, evaluate_chirp, follow_joint, run_at_rate, start_trajectories
from met_gui.servo.amplifier import amplify, effort_range
from met_gui.servo.controller import delayed_demand, find_demand, prime, send_demand
from met_gui.servo.records import (
    BRAKE_MODE,
    LIMP_MODE,
    POSITION_MODE,
    SLIPPING_BACK,
    SLIPPING_ON,
    TORQUE_MODE,
    VELOCITY_MODE,
)
from met_gui.servo.sensors import SAME_INSTANT, is_due, read_sensors
from met_gui.servo.transmission import load_joint, revise_modes, soften_friction

_CALM_RATE = 10.0  # [rad/s or m/s] of a joint and its rotor together, on average
_MOST_PASSES, _SOFT_PASSES = 8, 6


@kernel
def _apply_pushes(run: Record, pushes: Records, frames: Records, work: Records) -> None:
    run.loaded = False
    for k in range(len(pushes)):
        if run.tick < pushes[k].end_tick:
            apply_load(frames[k], work, vector(pushes[k].force), vector(pushes[k].moment))
            run.loaded = True


@inlined
def _sense(bodies: Records, s: State, scratch: Scratch) -> None:
    """Read the sensors, and have the controller's model weigh the arm."""
    run, loop, gravity = s.run[0], scratch.tick[0], vector(s.run[0].gravity)
    weighs = (gravity[0] != 0.0 or gravity[1] != 0.0 or gravity[2] != 0.0) and not loop.floating
    shares_plant = weighs and loop.exact
    if rarely(loop.winding):
        wind_up_gears(s, scratch)
    if shares_plant:
        find_gravity_efforts(bodies, scratch.work, gravity)
    for j in range(len(s.drives)):
        drive, servo = s.drives[j], s.servos[j]
        if shares_plant:
            servo.gravity = scratch.work[drive.body].gravity_effort
        elif not weighs:
            servo.gravity = servo.wind_up = 0.0
        read_sensors(s.settings[j], drive, s.tunings[j], servo, s.q[j], j)
    if rarely(loop.linked):
        sense_linkages(s, scratch.nominal)
    if loop.accelerates or (not loop.exact and (weighs or run.awake & scratch.listeners[STEER])):
        weigh_arm(s, scratch)


@inlined
def _advance_set_points(s: State, scratch: Scratch, table: Array) -> None:
    run, chirp, new_owner = s.run[0], s.chirp[0], False
    if rarely(run.tick < chirp.end_tick and chirp.into_command):
        s.plans[chirp.joint].added += chirp.value
        s.plans[chirp.joint].added_rate += chirp.rate
    if rarely(run.trajectory_waits):
        run.trajectory_waits = start_trajectories(s.plans, run.tick)
    tick, step = run.tick, run.step
    for j in range(len(s.drives)):
        mode, plan = s.drives[j].mode, s.plans[j]
        if rarely(mode == VELOCITY_MODE):
            run_at_rate(plan, s.servos[j].asked, s.servos[j].sensed, step)
        elif rarely(mode != POSITION_MODE):
            follow_joint(plan, s.servos[j].sensed)
        else:
            advance_set_point(plan, table, tick, step)
        new_owner |= plan.owner != plan.announced_owner
    if rarely(new_owner):
        announce_owners(s, scratch)
    if rarely(scratch.tick[0].accelerates):
        feed_accelerations(s, scratch)


@inlined
def _run_servos(s: State, scratch: Scratch) -> None:
    """Let each servo that is due take its sample, and write each motor's effort for this sub-step."""
    run, chirp, loop = s.run[0], s.chirp[0], scratch.tick[0]
    swept = chirp.joint if run.tick < chirp.end_tick and not chirp.into_command else -1
    since_tick, h, span = loop.elapsed * run.step, loop.h, loop.span
    if rarely(loop.linked):
        command_linkages(s, scratch.nominal, since_tick)
    for j in range(len(s.drives)):
        settings, drive, tuning, servo, plan = s.settings[j], s.drives[j], s.tunings[j], s.servos[j], s.plans[j]
        drive.status, mode, samples = 0, drive.mode, is_due(servo)
        servo.until_sample += (tuning.period_ticks if samples else 0.0) - span
        if rarely(mode == LIMP_MODE or mode == BRAKE_MODE):  # noqa: SIM109
            if drive.brake_wait > 0.0:  # it holds from the sub-step that begins nearest its time
                drive.brake_wait = max(drive.brake_wait - h, 1e-300) if drive.brake_wait > 0.5 * h else 0.0
            continue
        if rarely(servo.needs_priming):
            drive.current = prime(tuning, servo, scratch.delay_lines[j], drive.brake_load, settings.effort_limit)
        least, most = effort_range(settings, drive.motor_rate)
        if samples:
            if tuning.controller_hz > 0.0:
                demand, servo.feedforward = servo.outside_effort, tuning.feedforward * servo.gravity
            elif rarely(mode == TORQUE_MODE):
                if servo.holds_demand:
                    servo.asked, servo.holds_demand = servo.demand, False
                demand, servo.feedforward = servo.asked + servo.effort_shift, tuning.feedforward * servo.gravity
            else:
                rate = plan.command_rate + plan.trim_rate
                error = plan.command + plan.trim + since_tick * rate - servo.sensed
                error += servo.error_shift - servo.observer_shift
                demand = find_demand(tuning, servo, mode, error, rate + servo.rate_shift, least, most)
            send_demand(tuning, servo, scratch.delay_lines[j], demand, chirp.value if j == swept else 0.0)
        amplify(settings, drive, delayed_demand(servo), least, most, h)
        servo.until_arrival -= span
    if rarely(loop.linked):
        share_efforts(s.drives, scratch.nominal.couplings)


@inlined
def _solve_joints(
    bodies: Records,
    work: Records,
    settings: Records,
    drives: Records,
    q: Array,
    v: Array,
    h: float,
    span: float,
    features: Words,
    asked: int,
) -> float:
    """Repeat the recursion until no joint's friction, stop or gear changes its mode. Return the sum of the end speeds.

    In a closed chain the modes may go round in circles, through some that the chain cannot have. The last passes then
    take friction as dampers (iteratively reweighted least squares), which can only slow the joints.
    """
    speeds = 0.0
    for count in range(_MOST_PASSES + (_SOFT_PASSES if rarely(asked) else 0)):
        soft = count >= _MOST_PASSES
        for j in range(len(drives)):
            w = work[drives[j].body]
            guess = v[j] + h * w.acceleration * (count > _MOST_PASSES)
            load_joint(settings[j], drives[j], w, q[j], v[j], h, span)
            if rarely(soft):
                soften_friction(settings[j], drives[j], w, v[j], h, guess)
        aba(bodies, work)
        if rarely(asked):
            call_features(features, asked, CONSTRAIN)
            call_features(features, asked, SOLVED)
        changed, speeds = soft, 0.0
        for j in range(len(drives)):
            w = work[drives[j].body]
            if rarely(soft and not w.prescribed):
                drives[j].link_contact = SLIPPING_BACK if v[j] + h * w.acceleration < 0.0 else SLIPPING_ON
            changed |= revise_modes(settings[j], drives[j], w, q[j], v[j], h, span)
            speeds += abs(drives[j].end_rate) + abs(drives[j].motor_end_rate)
        if not rarely(changed):
            break
    return speeds


@kernel
def _keep_servos(s: State, scratch: Scratch, put_back: bool) -> None:
    for j in range(len(s.drives)):
        if put_back:
            s.drives[j], s.servos[j], s.plans[j] = (
                scratch.drives_before[j],
                scratch.servos_before[j],
                scratch.plans_before[j],
            )
        else:
            scratch.drives_before[j], scratch.servos_before[j], scratch.plans_before[j] = (
                s.drives[j],
                s.servos[j],
                s.plans[j],
            )


@inlined
def _integrate(s: State, work: Records, h: float, share: float) -> None:
    for j in range(len(s.drives)):
        drive = s.drives[j]
        position, rate = s.q[j] + 0.5 * h * (s.v[j] + drive.end_rate), drive.end_rate
        s.acceleration[j] = share * work[drive.body].acceleration + (1.0 - share) * s.acceleration[j]
        s.q[j], s.v[j] = position, rate
        if s.settings[j].stiffness > 0.0:
            drive.motor_position += 0.5 * h * (drive.motor_rate + drive.motor_end_rate)
        else:
            drive.motor_position = position
        drive.motor_rate = drive.motor_end_rate


@inlined
def is_batched(run: Record, loop: Record) -> bool:
    """Whether a tick leaves its row's tool and totals to ``finish_rows``."""
    return not (loop.reshaped or run.stopping)


@inlined
def _begin_row(tree: Tree, bodies: Records, s: State, scratch: Scratch, row: Array, energy: float) -> None:
    """Write the columns that are not a joint's. ``energy`` is the drives'."""
    run, loop = s.run[0], scratch.tick[0]
    row[TIME_COLUMN], row[INJECTION_COLUMN] = run.tick * run.step, s.chirp[0].value
    if rarely(not loop.batches):
        find_totals(bodies, scratch.motions, s.q, s.v, vector(run.gravity), row[SYSTEM_COLUMN:])
        store_triple(row, TOOL_COLUMN, frame_origin(tree.frames[run.tool], scratch.motions))
    else:
        row[SYSTEM_COLUMN] = 0.0
        add_to_batch(scratch.batch.joints, loop.batched, s.q, s.v)
    call_listeners(s, scratch, REPORT)
    row[SYSTEM_COLUMN] += energy + loop.stored_energy


@inlined
def _substep(tree: Tree, bodies: Records, s: State, scratch: Scratch, table: Array, row: Array) -> bool:
    """Advance by ``loop.h``. If the result is not finite, keep the state and return False."""
    run, loop, work, chirp = s.run[0], scratch.tick[0], scratch.work, s.chirp[0]
    h, is_first = loop.h, not loop.elapsed
    for i in range(1, len(bodies)):
        p, k = bodies[i].position_index, bodies[i].velocity_index
        rate = s.v[k]
        scratch.middle_q[p], scratch.middle_v[k] = s.q[p] + 0.5 * h * rate, rate + 0.5 * h * s.acceleration[k]
    if rarely(loop.reshaped):
        loop.stored_energy, loop.unsound = 0.0, False
        call_listeners(s, scratch, PREPARE)
    find_bias(bodies, work, scratch.middle_q, scratch.middle_v, vector(run.gravity))
    if rarely(not loop.calm):  # a runaway gives warning, so calm steps are spared the copy
        _keep_servos(s, scratch, False)
    _sense(bodies, s, scratch)
    if rarely((run.tick < chirp.end_tick or chirp.value) and (is_first or not chirp.into_command)):
        evaluate_chirp(chirp, run.tick + loop.elapsed, run.step)
    if rarely(run.loaded):
        _apply_pushes(run, s.pushes, tree.frames, work)
    if is_first:
        call_listeners(s, scratch, STEER)
    call_listeners(s, scratch, LOAD)
    if is_first:
        _advance_set_points(s, scratch, table)
        prefetch(row)  # it arrives while the servos and the recursion run
    call_listeners(s, scratch, CONTROL)
    _run_servos(s, scratch)
    asked = run.awake & loop.constrained
    rates = _solve_joints(bodies, work, s.settings, s.drives, s.q, s.v, h, loop.span, scratch.features, asked)
    was_calm, loop.calm = loop.calm, rates < _CALM_RATE * len(s.drives)
    if rarely(loop.unsound or not rates < RUNAWAY_RATE):  # NaN fails too
        if not was_calm:
            _keep_servos(s, scratch, True)
        return False

    written = row if is_first else scratch.later_row
    energy, past_a_limit = write_joint_columns(written, bodies, work, s)
    if rarely(past_a_limit):
        report_limits(bodies, s, scratch)
    if is_first:
        if rarely(not loop.calm):
            report_coarse_step(bodies, s, scratch, was_calm)
        if loop.monitored:
            watch_joints(s, scratch)
        _begin_row(tree, bodies, s, scratch, row, energy)
    else:
        average_efforts(row, written, s.settings, loop.span / (loop.elapsed + loop.span))
    _integrate(s, work, h, prediction_weight(loop))
    if rarely(loop.drifts):
        for j in range(len(s.drives)):
            s.drives[j].drifted += h * s.settings[j].encoder_drift
    call_listeners(s, scratch, INTEGRATE)
    return True


@kernel
def _store_topics(run: Record, scratch: Scratch, blocks: Array, place: int) -> None:
    """Each topic has a block of rows to itself, so one that is not in use takes no memory."""
    rows, topics = len(blocks) // len(scratch.feature_row), scratch.topics
    for k in range(len(topics)):
        if run.used & topics[k, 2] and run.topics & topics[k, 3] == topics[k, 3]:
            columns = scratch.feature_row[topics[k, 0] : topics[k, 1]]
            stored = blocks[rows * topics[k, 0] + place * len(columns) :]
            for column in range(len(columns)):
                stored[column] = columns[column]


@inlined
def tick(tree: Tree, s: State, scratch: Scratch, table: Array, rows: Array, blocks: Array, place: int) -> bool:
    """Advance one tick and write its row. If a sub-step is not finite, stay before it and return False."""
    run, loop, row = s.run[0], scratch.tick[0], rows[place]
    bodies = tree.bodies[: loop.body_count]
    loop.elapsed, loop.longest_now, loop.batches = 0.0, longest_span(bodies, s, loop), is_batched(run, loop)
    while loop.elapsed < 1.0 - SAME_INSTANT:
        is_whole = loop.on_ticks and loop.longest_now == 1.0
        loop.span = next_span(s, loop.elapsed, loop.longest_now) if rarely(not is_whole) else 1.0
        loop.h = loop.span * run.step
        if not _substep(tree, bodies, s, scratch, table, row):
            return False
        loop.elapsed += loop.span
    loop.batched += loop.batches
    write_stop_columns(s, row)
    for k in range(4):
        row[COLLISION_COLUMN + k] = run.collision[k]
    if run.used & loop.with_columns or run.topics:
        _store_topics(run, scratch, blocks, place)
    call_listeners(s, scratch, FINISH)
    if rarely(run.engaged):
        run.engaged = advance_routes(s, run.step)
    run.tick += 1
    return True


@inlined
def finish_rows(tree: Tree, run: Record, scratch: Scratch, rows: Array, end: int) -> None:
    """Give the batched rows, which come before ``end`` in the ring, their tool and totals."""
    loop, results = scratch.tick[0], scratch.batch.results
    find_batch(tree.bodies[: loop.body_count], tree.frames[run.tool], vector(run.gravity), scratch.batch)
    for lane in range(loop.batched):
        row = rows[end - loop.batched + lane]  # a negative index goes round
        results[SYSTEM_COLUMN - TOOL_COLUMN, lane] += row[SYSTEM_COLUMN]
        for k in range(RESULTS):
            row[TOOL_COLUMN + k] = results[k, lane]
    loop.batched = 0
