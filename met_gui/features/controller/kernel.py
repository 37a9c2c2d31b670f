"""The kernel that hands a user's controller its sample, and takes its joints back when it fails."""

import math

import numpy as np

from met_gui.dynamics.algebra import clamp
from met_gui.engine.coupling import SERVO
from met_gui.engine.feature_calls import APPLY, CODES_A_FEATURE, CONTROL, Shared, fall_asleep, post_notice, refuse
from met_gui.engine.nominal import find_inertial_efforts, find_weights, joint_efforts, joint_rates, refer_to_motors
from met_gui.engine.operations import RESET
from met_gui.engine.ownership import DRIVE, FORCE, take
from met_gui.engine.substeps import survey_servos
from met_gui.engine.user_calls import ABANDONED, call_user_code
from met_gui.features.controller import interface as io
from met_gui.features.controller import state as codes
from met_gui.features.controller.interface import Block
from met_gui.features.controller.state import Own
from met_gui.jit.atomics import Words
from met_gui.jit.branches import rarely
from met_gui.jit.closures import close_over
from met_gui.jit.compiling import Record, entry_point, inlined, kernel, signed
from met_gui.model.geometry import Array
from met_gui.motion.profile import PROFILE, absorb_trim
from met_gui.servo.amplifier import effort_range
from met_gui.servo.controller import carry_on, change_clock
from met_gui.servo.records import POSITION_MODE, VELOCITY_MODE
from met_gui.servo.sensors import is_due

_BLEND_TIME = 1.0  # [s]
_PROGRAM, _FRESH = range(2)  # in ``found``


@kernel
def _copy(source: Array, target: Array, count: int) -> None:
    for k in range(count):
        target[k] = source[k]


@kernel
def _clear(values: Array) -> None:
    for k in range(len(values)):
        values[k] = 0.0


@kernel
def _hand_back(shared: Shared, j: int, elapsed: float) -> None:
    """The built-in servo carries on with the same demand. The profile brings a joint that lags back to its target."""
    s, run = shared.state, shared.state.run[0]
    tuning, servo, plan = s.tunings[j], s.servos[j], s.plans[j]
    change_clock(tuning, servo, shared.scratch.delay_lines[j], 0.0, run.tick - run.reset_tick + elapsed, run.step)
    if s.drives[j].mode != POSITION_MODE or servo.needs_priming:
        return
    error = plan.command + plan.trim + elapsed * run.step * plan.command_rate - servo.sensed
    if plan.owner == PROFILE and not s.routes[j].role:
        plan.trim -= error
        plan.command += plan.trim
        absorb_trim(plan)
        error = 0.0
    carry_on(
        tuning, servo, POSITION_MODE, error, plan.command_rate, effort_range(s.settings[j], s.drives[j].motor_rate)
    )


@kernel
def _unpublish(shared: Shared, own: Own) -> None:
    program = own.programs[own.found[_PROGRAM]]
    for k in range(own.controller[0].channels if program.key == own.controller[0].key else 0):
        shared.scratch.feature_row[int(program.columns[k])] = 0.0


@kernel
def _end(shared: Shared, own: Own, elapsed: float) -> None:
    _unpublish(shared, own)
    for j in range(len(own.joints)):
        if own.joints[j].place:
            _hand_back(shared, j, elapsed)
        own.joints[j].place = 0
    own.controller[0].key = 0.0
    survey_servos(shared.state, shared.scratch)
    fall_asleep(shared)


@inlined
def _start(shared: Shared, own: Own, values: Array) -> None:
    """``values`` are the key, the sample rate, the counts of parameters, states and channels, and ``reload``."""
    s, run, controller = shared.state, shared.state.run[0], own.controller[0]
    reloads = values[5] != 0.0 and controller.key != 0.0
    _unpublish(shared, own)
    controller.joints = 0
    for j in range(len(own.joints)):
        joint = own.joints[j]
        if joint.next_place:
            if s.drives[j].mode >= VELOCITY_MODE:
                refuse(shared, codes.WRONG_MODE, j, float(s.drives[j].mode), 0.0)
            if s.routes[j].role == SERVO:
                refuse(shared, codes.DEVICE_HAS_IT, j, 0.0, 0.0)
            if s.plans[j].claim == FORCE:
                take(s, shared.scratch, j, PROFILE, DRIVE)
            change_clock(
                s.tunings[j],
                s.servos[j],
                shared.scratch.delay_lines[j],
                values[1],
                float(run.tick - run.reset_tick),
                run.step,
            )
            joint.blends, joint.effort, joint.offset = reloads or s.routes[j].role != 0, 0.0, 0.0
            s.servos[j].integrator, controller.joints = 0.0, controller.joints + 1
        elif joint.place:
            _hand_back(shared, j, 0.0)
        joint.place, joint.next_place = joint.next_place, 0
    if not (reloads and controller.states == values[3]):
        _clear(own.state)
        controller.samples = 0
    _clear(controller.published)
    controller.key = values[0]
    controller.parameters, controller.states, controller.channels = int(values[2]), int(values[3]), int(values[4])


@inlined
def _apply(shared: Shared, own: Own, operation: Record) -> None:
    controller, index = own.controller[0], signed(operation.index)
    if operation.code == codes.NAME_JOINT:
        own.joints[index].next_place = int(operation.values[0])
    elif operation.code == codes.START:
        _start(shared, own, operation.values)
    elif operation.code == codes.SET_PARAMETER:
        own.parameters[index] = operation.values[0] if operation.values[1] == controller.key else own.parameters[index]
    elif operation.code == codes.CLEAR:
        _end(shared, own, 0.0)
    elif operation.code == RESET:
        _clear(own.state)
        _clear(controller.published)
        controller.samples = 0
        for j in range(len(own.joints)):
            own.joints[j].blends, own.joints[j].effort, own.joints[j].offset = False, 0.0, 0.0


@kernel
def _gather(own: Own, values: Array, target: Array, first: int) -> None:
    """Copy the controller's joints' entries of one number for each joint of the arm."""
    for j in range(len(own.joints)):
        if own.joints[j].place:
            target[first + own.joints[j].place - 1] = values[j]


@kernel
def _find_model(shared: Shared, own: Own, wanted: int) -> None:
    """Write a term of the nominal model at the sensed state. The joints that the controller lacks count as held."""
    s, scratch, nominal, block = shared.state, shared.scratch, shared.scratch.nominal, own.block
    if own.found[_FRESH] >> wanted & 1:
        return
    own.found[_FRESH] |= 1 << wanted
    rates, joints = nominal.rest[: len(s.servos)], len(s.servos)
    for j in range(joints):
        nominal.q[j], rates[j] = s.servos[j].sensed, s.servos[j].rate * (wanted == io.FIND_BIAS)
    joint_rates(nominal, rates)
    for j in range(joints):
        rates[j] = s.plans[j].multiplier * rates[s.plans[j].leader] if s.plans[j].follows else rates[j]
    find_weights(s, scratch, s.q)
    _clear(rates)
    for j in range(joints if wanted == io.FIND_MASS_MATRIX else 1):
        place = own.joints[j].place
        if wanted != io.FIND_MASS_MATRIX or place:
            _clear(nominal.accelerations)
            _clear(nominal.inertial_efforts)
            nominal.accelerations[j] = wanted == io.FIND_MASS_MATRIX
            if wanted != io.FIND_GRAVITY:
                find_inertial_efforts(s, scratch)
            for k in range(joints if wanted != io.FIND_MASS_MATRIX else 0):
                nominal.inertial_efforts[k] += nominal.weights[k]
            joint_efforts(nominal, nominal.inertial_efforts)
            if wanted == io.FIND_MASS_MATRIX:
                _gather(own, nominal.inertial_efforts, block.mass_matrix, (place - 1) * own.controller[0].joints)
            else:
                _gather(own, nominal.inertial_efforts, block.bias if wanted == io.FIND_BIAS else block.gravity, 0)


@kernel
def _write_inputs(shared: Shared, own: Own, block: Block) -> None:
    s, run, controller, rates = shared.state, shared.state.run[0], own.controller[0], shared.scratch.nominal.values
    elapsed = shared.scratch.tick[0].elapsed
    is_coupled = rarely(len(shared.scratch.nominal.couplings))
    if is_coupled:
        for j in range(len(own.joints)):
            rates[j] = s.servos[j].rate
        joint_rates(shared.scratch.nominal, rates)
    for j in range(len(own.joints)):
        if own.joints[j].place:
            k, plan, servo = np.uint32(own.joints[j].place - 1), s.plans[j], s.servos[j]
            rate = plan.command_rate + plan.trim_rate
            block.position[k] = servo.sensed + servo.observer_shift
            block.rate[k] = rates[j] if is_coupled else servo.rate
            block.command[k], block.command_rate[k] = plan.command + plan.trim + elapsed * run.step * rate, rate
            block.command_acceleration[k], block.effort[k] = plan.command_acceleration, own.joints[j].effort
            block.effort_limit[k], block.numbers[io.PERIOD] = s.settings[j].effort_limit, s.tunings[j].period
    block.numbers[io.TIME], block.words[io.SAMPLE] = (run.tick + elapsed) * run.step, controller.samples
    block.words[io.JOINTS], block.words[io.PARAMETER_COUNT] = controller.joints, controller.parameters
    block.words[io.STATE_COUNT], block.words[io.CHANNEL_COUNT] = controller.states, controller.channels
    _copy(own.parameters, block.parameters, controller.parameters)
    _copy(own.state, block.state, controller.states)
    _copy(controller.published, block.channels, controller.channels)


@inlined
def _are_finite(values: Array, count: int) -> bool:
    k = 0
    while k < count and math.isfinite(values[np.uint32(k)]):
        k += 1
    return k == count


@inlined
def _is_on(drive: Record) -> bool:
    return bool(drive.mode == POSITION_MODE)


@inlined
def _is_due(shared: Shared, own: Own) -> bool:
    """While all its motors are off a law is not run, as it would wind up. It then starts afresh."""
    due = any_on = False
    for j in range(len(own.joints)):
        joint = own.joints[j]
        due |= joint.place == 1 and is_due(shared.state.servos[j])
        if joint.place and rarely(not _is_on(shared.state.drives[j])):
            joint.effort, joint.blends = 0.0, True
        elif joint.place:
            any_on = True
    if not any_on and own.controller[0].samples:
        _clear(own.state)
        own.controller[0].samples = 0
    return due and any_on


@inlined
def _read_outputs(shared: Shared, own: Own) -> None:
    s, controller, block, efforts = shared.state, own.controller[0], own.block, shared.scratch.nominal.values
    _copy(block.state, own.state, controller.states)
    _copy(block.channels, controller.published, controller.channels)
    for j in range(len(own.joints)):
        joint = own.joints[j]
        efforts[j] = joint.effort = block.effort[np.uint32(joint.place - 1)] if joint.place else 0.0
    if rarely(shared.scratch.tick[0].linked):
        refer_to_motors(s.plans, shared.scratch.nominal, efforts)
    fade = block.numbers[io.PERIOD] / _BLEND_TIME
    for j in range(len(own.joints)):
        joint, servo = own.joints[j], s.servos[j]
        if joint.place:
            if rarely(joint.blends and _is_on(s.drives[j])):
                limit, before = s.settings[j].effort_limit, servo.demand
                if servo.needs_priming:
                    load = s.drives[j].brake_load
                    before = load if load else s.tunings[j].feedforward * servo.gravity
                joint.offset, joint.blend, joint.blends = clamp(before, -limit, limit) - efforts[j], 1.0, False
            servo.outside_effort = efforts[j] + joint.blend * joint.offset
            joint.blend = max(joint.blend - fade, 0.0)
    controller.samples += 1


@kernel
def _fail(shared: Shared, own: Own, why: int, status: int) -> None:
    """Keep the sample's inputs, so that Python can look for the line, and give the joints back."""
    failed, count = own.failed, own.controller[0].joints
    _write_inputs(shared, own, failed)
    for wanted in range(io.FIND_GRAVITY, io.FIND_MASS_MATRIX + 1):
        _find_model(shared, own, wanted)
    _copy(own.block.gravity, failed.gravity, count)
    _copy(own.block.bias, failed.bias, count)
    _copy(own.block.mass_matrix, failed.mass_matrix, count * count)
    post_notice(shared, why, 0, own.controller[0].key, float(status))
    _end(shared, own, shared.scratch.tick[0].elapsed)


@inlined
def _find_program(own: Own) -> bool:
    key = own.controller[0].key
    if not rarely(own.programs[own.found[_PROGRAM]].key != key):
        return True
    for k in range(len(own.programs)):
        if own.programs[k].key == key:
            own.found[_PROGRAM] = k
    return bool(own.programs[own.found[_PROGRAM]].key == key)


@inlined
def _control(shared: Shared, own: Own) -> None:
    controller, block, words, due = own.controller[0], own.block, shared.scratch.user_calls, _is_due(shared, own)
    own.found[_FRESH], is_loaded = 0, _find_program(own)
    program = own.programs[own.found[_PROGRAM]]
    why, status = codes.NEVER_RETURNED if words[ABANDONED] else 0 if is_loaded else codes.NOT_LOADED, 0
    words[ABANDONED] = 0
    if due and not why:
        _write_inputs(shared, own, block)
        closure = shared.scratch.features[2 * (codes.START // CODES_A_FEATURE - 1) :]
        block.words[io.UPDATE], block.words[io.CONTEXT] = closure[0], closure[1]  # this kernel finds the model's terms
        status = call_user_code(words, program.address, own.address, own.sleep_for_good)
        sound = _are_finite(block.effort, controller.joints) and _are_finite(block.state, controller.states)
        why = (
            codes.FAILED
            if status
            else 0
            if sound and _are_finite(block.channels, controller.channels)
            else codes.NOT_FINITE
        )
        if not why:
            _read_outputs(shared, own)
    if rarely(why):
        _fail(shared, own, why, status)
    elif not shared.scratch.tick[0].elapsed:
        for k in range(controller.channels):
            shared.scratch.feature_row[int(program.columns[k])] = controller.published[k]


@kernel
def _take_part(shared: Shared, own: Own, phase: int) -> None:
    if phase == CONTROL:
        if own.controller[0].key:
            _control(shared, own)
        else:
            fall_asleep(shared)
    elif rarely(phase >= io.FIND_GRAVITY):
        _find_model(shared, own, phase)
    elif rarely(phase == APPLY):
        _apply(shared, own, shared.scratch.operation[0])


@entry_point
def bind(shared: Shared, own: Own, room: Words) -> int:
    return close_over(_take_part, shared, own, room)
