"""The compiled loop round the tick. It serves real time and scripts alike, and never takes the GIL."""

from typing import NamedTuple

from met_gui.devices.mailbox import HEADER_WORDS, SLOT_WORDS, TOOL_SLOTS
from met_gui.dynamics.tree import Tree
from met_gui.engine.channels import LATENESS_COLUMN
from met_gui.engine.coupling import fetch_reading, post_state, write_joint_state
from met_gui.engine.feature_calls import CODES_A_FEATURE, COMMIT, RESUME, call_features
from met_gui.engine.operations import MEASUREMENT, REFUSED, SAMPLE, SET_MODE, STOP, apply_operation
from met_gui.engine.ownership import announce_owners
from met_gui.engine.state import Scratch, State
from met_gui.engine.substeps import survey_servos
from met_gui.engine.tick import finish_rows, is_batched, tick
from met_gui.engine.user_calls import ABANDONED
from met_gui.jit.atomics import Words, load_acquire, store_release
from met_gui.jit.branches import rarely
from met_gui.jit.closures import call_address
from met_gui.jit.compiling import Record, Records, entry_point, inlined, kernel
from met_gui.jit.lanes import LANES
from met_gui.model.geometry import Array
from met_gui.servo.records import BRAKE_MODE

# The shared words. Python sets the first three, and the loop the rest; it also clears WAITING.
WAITING, HALT, HOLD_AT, TICK, SCRIPT_DONE, LATE_TICKS, SAMPLES = range(7)
WORD_COUNT = 7
NO_OPERATIONS = -1  # in WAITING, to ask for the answer alone

_BILLION = 1_000_000_000
_LONGEST_NAP = 1_000_000  # [ns] so that a slow run still answers commands at once
_LATE = 1_000_000  # [ns] a tick counts as late beyond this, or beyond its period if that is longer
_LONGEST_CATCH_UP = 100_000_000  # [ns] a longer stall is counted, then forgiven
MONOTONIC, ABSOLUTE = 1, 1  # Linux's CLOCK_MONOTONIC and TIMER_ABSTIME


class Ports(NamedTuple):
    """What the loop shares with the threads round it."""

    words: Words
    tree: Tree
    mailbox: Records  # OPERATION: the first WAITING of them are one command
    script: Records  # OPERATION, in order of the tick at which each is due
    table: Array  # the trajectories' samples
    snapshots: Array  # a ring of copies of the state, one every snapshot_ticks
    snapshot_ticks: int
    answer: Array  # the state just after the mailbox was last applied
    whole_state: Array  # the state's buffer
    undo_state: Array  # that buffer before the last command,
    undo_tree: Tree  # and the tree,
    undo_nominal: Records  # and the controller's bodies
    setting_columns: tuple[Array, Array]  # the state's settings and tunings, as plain tables
    lengths: Words  # of that buffer's start, as ``Layout.lengths`` has them
    read_clock: int  # addresses
    sleep_until: int
    time_address: int
    time: Words  # where the clock's calls keep a time
    devices: Words  # the device mailbox; empty until a joint is routed
    last_readings: Array  # the number of each slot's
    samples: Records  # OPERATION: a ring of what the devices said, SAMPLES in all; empty until there can be any
    block: Words  # room for one block of the mailbox
    block_numbers: Array  # the same memory


@inlined
def _now(ports: Ports) -> int:
    call_address(ports.read_clock, MONOTONIC, ports.time_address, 0, 0)
    return int(ports.time[0] * _BILLION + ports.time[1])


@inlined
def _sleep(ports: Ports, deadline: int) -> None:
    ports.time[0], ports.time[1] = deadline // _BILLION, deadline % _BILLION
    call_address(ports.sleep_until, MONOTONIC, ABSOLUTE, ports.time_address, 0)


@inlined
def _words_in_use(run: Record, ports: Ports, wakes: bool) -> int:
    return len(ports.whole_state) if run.delayed else ports.lengths[-1 if wakes else run.used]


@kernel
def _copy_state(run: Record, ports: Ports, target: Array) -> None:
    source = ports.whole_state
    for k in range(_words_in_use(run, ports, False)):
        target[k] = source[k]


@kernel
def _copy_records(source: Records, target: Records) -> None:
    for k in range(len(source)):
        target[k] = source[k]


@kernel
def _commit(state: State, scratch: Scratch) -> None:
    """Make the operations since the last call final, and only now let anything outside the loop see them."""
    run, loop = state.run[0], scratch.tick[0]
    run.used, loop.woken = run.used | loop.woken, 0
    survey_servos(state, scratch)
    announce_owners(state, scratch)
    call_features(scratch.features, run.awake, COMMIT)
    loop.notices_published = loop.notices


@kernel
def _apply_command(operations: Records, tree: Tree, state: State, scratch: Scratch, ports: Ports) -> bool:
    """Apply all of a command's operations. If one refuses, undo them all and return False."""
    run, loop, wakes = state.run[0], scratch.tick[0], False
    for k in range(len(operations)):
        wakes |= operations[k].code >= CODES_A_FEATURE
    words = _words_in_use(run, ports, wakes)
    _copy_records(ports.whole_state[:words], ports.undo_state)
    _copy_records(tree.bodies, ports.undo_tree.bodies)
    _copy_records(tree.frames, ports.undo_tree.frames)
    _copy_records(scratch.nominal.bodies, ports.undo_nominal)
    before, loop.refused = (loop.notices, loop.body_count, loop.constrained, loop.floating), False
    nominal_before = loop.nominal_count, loop.nominal_differs, loop.least_substeps, loop.reshaped
    for k in range(len(operations)):
        apply_operation(operations[k], state, scratch, ports.setting_columns)
        if loop.refused:
            _copy_records(ports.undo_state[:words], ports.whole_state)
            _copy_records(ports.undo_tree.bodies, tree.bodies)
            _copy_records(ports.undo_tree.frames, tree.frames)
            _copy_records(ports.undo_nominal, scratch.nominal.bodies)
            loop.notices, loop.body_count, loop.constrained, loop.floating = before
            loop.nominal_count, loop.nominal_differs, loop.least_substeps, loop.reshaped = nominal_before
            last, refusal, loop.woken = operations[-1], scratch.refusal[0], 0
            last.order, last.values[0], last.values[1] = REFUSED, refusal.code, refusal.subject
            last.values[2], last.values[3] = refusal.values[0], refusal.values[1]
            call_features(scratch.features, run.used, RESUME)
            return False
    _commit(state, scratch)
    return True


@kernel
def _apply_sample(sample: Record, state: State, scratch: Scratch, ports: Ports) -> None:
    """Apply the sample that is at the head of the ring. One is never refused."""
    apply_operation(sample, state, scratch, ports.setting_columns)
    _commit(state, scratch)
    store_release(ports.words, SAMPLES, ports.words[SAMPLES] + 1)


@kernel
def _stop_for_monitors(state: State, scratch: Scratch, ports: Ports) -> None:
    """Apply the STOP, or the brakes, that monitors have asked for, just as if they had been commanded."""
    loop, operation = scratch.tick[0], scratch.operation[0]
    for j in range(len(scratch.joints_to_stop)):
        if scratch.joints_to_stop[j] and not state.run[0].stopped:
            operation.code, operation.index, operation.values[0] = STOP if loop.stops_all else SET_MODE, j, BRAKE_MODE
            apply_operation(operation, state, scratch, ports.setting_columns)
        scratch.joints_to_stop[j] = False
    loop.must_stop = loop.stops_all = False
    _commit(state, scratch)


@kernel
def _apply_script(done: int, tree: Tree, state: State, scratch: Scratch, ports: Ports) -> int:
    """Apply the next command or sample of the script, and return how many of its operations are then done."""
    run, loop, script, end = state.run[0], scratch.tick[0], ports.script, done + 1
    if script[done].code in (SAMPLE, MEASUREMENT):
        head = ports.words[SAMPLES] % len(ports.samples)
        ports.samples[head] = script[done]
        _apply_sample(ports.samples[head], state, scratch, ports)
        return end
    while script[end - 1].continues:
        end += 1
    if not _apply_command(script[done:end], tree, state, scratch, ports):  # it has no caller to tell
        scratch.refusal[0].tick, scratch.refusal[0].order = run.tick, run.applied
        scratch.notices[loop.notices % len(scratch.notices)] = scratch.refusal[0]
        loop.notices = loop.notices_published = loop.notices + 1
    return end


@inlined
def _take_samples(state: State, scratch: Scratch, ports: Ports) -> None:
    for j in range((len(ports.devices) - HEADER_WORDS) // SLOT_WORDS):
        if fetch_reading(ports.devices, j, ports.block) and ports.block_numbers[0] != ports.last_readings[j]:
            ports.last_readings[j] = ports.block_numbers[0]
            sample = ports.samples[ports.words[SAMPLES] % len(ports.samples)]
            sample.code, sample.index = SAMPLE if j < len(state.routes) + TOOL_SLOTS else MEASUREMENT, j
            for k in range(len(sample.values)):
                sample.values[k] = ports.block_numbers[k + 1]
            _apply_sample(sample, state, scratch, ports)


@kernel
def _post_states(s: State, work: Records, ports: Ports) -> None:
    for j in range(len(s.routes)):
        write_joint_state(ports.block_numbers, s, j, work[s.drives[j].body])
        post_state(ports.devices, j, ports.block)


@entry_point
def resume_features(features: Words, bound: int) -> None:
    call_features(features, bound, RESUME)


@entry_point
def advance(
    state: State,
    scratch: Scratch,
    ports: Ports,
    rows: Array,
    blocks: Array,
    row: int,
    end_tick: int,
    period: int,
) -> bool:
    """Apply commands and tick until ``end_tick`` or a halt: every ``period`` ns, or flat out for 0.

    Telemetry goes round ``rows`` and the topics' ``blocks``, from ``row`` on. Return whether the state is finite.
    """
    run, words, tree = state.run[0], ports.words, ports.tree
    deadline = _now(ports)
    to_snapshot = ports.snapshot_ticks - run.tick % ports.snapshot_ticks
    loop, sound = scratch.tick[0], True
    survey_servos(state, scratch)
    while True:
        waiting, ends = load_acquire(words, WAITING), run.tick >= end_tick or load_acquire(words, HALT) != 0
        ends &= not scratch.user_calls[ABANDONED]  # that tick is still to be finished
        held = not period and run.tick >= load_acquire(words, HOLD_AT)  # only a run without deadlines waits
        done = words[SCRIPT_DONE]
        is_due = done < len(ports.script) and ports.script[done].tick <= run.tick
        may_change = waiting or is_due or len(ports.devices) or not is_batched(run, loop)
        if loop.batched and (loop.batched == LANES or period or may_change or ends or held or not sound):
            finish_rows(tree, run, scratch, rows, row)
        if not loop.batched:
            store_release(words, TICK, run.tick)
        if rarely(not sound):
            return False
        if rarely(waiting):
            if waiting != NO_OPERATIONS:
                _apply_command(ports.mailbox[:waiting], tree, state, scratch, ports)
            _copy_state(run, ports, ports.answer)
            if rarely(len(ports.devices)):  # a paused loop has no tick to tell them that an engagement has ended
                _post_states(state, scratch.work, ports)
            store_release(words, WAITING, 0)
        if rarely(ends):
            return True

        lateness = 0
        if rarely(period or held):
            now = _now(ports)
            if held:
                deadline = now + _LONGEST_NAP
            if now < deadline:
                _sleep(ports, deadline if deadline < now + _LONGEST_NAP else now + _LONGEST_NAP)
                continue
            lateness = now - deadline + (now == deadline)  # 0 is kept for a tick that had no deadline
            words[LATE_TICKS] += lateness > _LATE and lateness > period
            deadline = (now if lateness > _LONGEST_CATCH_UP else deadline) + period

        while rarely(done < len(ports.script) and ports.script[done].tick <= run.tick):
            done = _apply_script(done, tree, state, scratch, ports)
        store_release(words, SCRIPT_DONE, done)

        if rarely(len(ports.devices)):
            _take_samples(state, scratch, ports)

        rows[row, LATENESS_COLUMN] = lateness * 1e-9
        sound = tick(tree, state, scratch, ports.table, rows, blocks, row)
        scratch.user_calls[ABANDONED] = 0
        if rarely(loop.must_stop):
            _stop_for_monitors(state, scratch, ports)
        loop.notices_published = loop.notices
        if rarely(not sound):
            continue
        if rarely(len(ports.devices)):
            _post_states(state, scratch.work, ports)
        row = row + 1 if row + 1 < len(rows) else 0
        to_snapshot -= 1
        if rarely(not to_snapshot):
            to_snapshot = ports.snapshot_ticks
            _copy_state(run, ports, ports.snapshots[run.tick // to_snapshot % len(ports.snapshots)])
