"""The kernel of contact, which the tick calls in each phase."""

from met_gui.dynamics.kinematics import place_bodies
from met_gui.engine.feature_calls import APPLY, CODES_A_FEATURE, COMMIT, CONSTRAIN, INTEGRATE, LOAD, RESUME, Shared
from met_gui.engine.operations import ASK, PUSH, RESET, SET_GRAVITY, SET_MODE, SET_RATE, WAKE_CONTACT
from met_gui.features.contact.broad_phase import is_due, scan_pairs
from met_gui.features.contact.forces import load_points, solve_points
from met_gui.features.contact.points import find_points
from met_gui.features.contact.results import FIRST_SUBSTEPS, begin_tick, finish_substep, post_seldom
from met_gui.features.contact.scene import gather_solids, sort_pairs
from met_gui.features.contact.state import INTEND, TOO_MANY, Own
from met_gui.features.structure.state import ADD_PAYLOAD, MOVE_BASE, REMOVE_PAYLOAD, SET_BASE, SET_BEAM
from met_gui.jit.atomics import Words
from met_gui.jit.branches import rarely
from met_gui.jit.closures import close_over
from met_gui.jit.compiling import entry_point, inlined, kernel, signed


@inlined
def _intend(own: Own, first: int, second: int) -> None:
    count = own.summary[0].touches_intended
    for k in range(count):
        if own.intended[k, 0] == first and own.intended[k, 1] == second:
            return
    if count < len(own.intended):
        own.intended[count, 0], own.intended[count, 1], own.summary[0].touches_intended = first, second, count + 1


@inlined
def _forget_touches(own: Own, name: int) -> None:
    """What a run let one payload touch does not pass to the next in its frame."""
    count = len(own.first_intended)  # the model's own come first, and stay
    for k in range(count, own.summary[0].touches_intended):
        if own.intended[k, 0] != name and own.intended[k, 1] != name:
            own.intended[count, 0], own.intended[count, 1], count = own.intended[k, 0], own.intended[k, 1], count + 1
    own.summary[0].touches_intended = min(count, own.summary[0].touches_intended)


@kernel
def _apply(shared: Shared, own: Own) -> None:
    operation, run, summary = shared.scratch.operation[0], shared.state.run[0], own.summary[0]
    code = operation.code
    if code == INTEND:
        _intend(own, int(operation.values[0]), int(operation.values[1]))
    elif code == REMOVE_PAYLOAD:
        _forget_touches(own, own.slots[operation.index].name)
    elif code == SET_RATE and summary.near_pairs:
        run.substeps = max(run.substeps, FIRST_SUBSTEPS)
    elif (code in (PUSH, SET_GRAVITY) or SET_MODE <= code <= ASK) and summary.points:  # a sudden load sets it ringing
        run.substeps = max(run.substeps, summary.lively_substeps)
    elif code == RESET:
        summary.points = summary.touches_intended = 0
        for k in range(len(own.first_intended)):
            _intend(own, own.first_intended[k, 0], own.first_intended[k, 1])
    added = len(own.solids) - len(own.slots) + signed(operation.index) if code == ADD_PAYLOAD else -1
    for k in range(len(own.pairs) if code == RESET or added >= 0 else 0):
        if code == RESET or added == own.pairs[k, 0] or added == own.pairs[k, 1]:
            own.pair_states[k].new, own.pair_states[k].quiet_until = True, 0
    reshapes = SET_BASE <= code < SET_BASE + CODES_A_FEATURE and code != MOVE_BASE and code != SET_BEAM
    summary.current &= not (reshapes or code in (RESET, SET_RATE, WAKE_CONTACT, INTEND))


@kernel
def _survey(shared: Shared, own: Own) -> None:
    """After a command that has moved or changed the solids, look at them all afresh."""
    run, summary = shared.state.run[0], own.summary[0]
    place_bodies(shared.tree.bodies[: shared.scratch.tick[0].body_count], shared.scratch.work, shared.state.q)
    was_near = summary.near_pairs
    sort_pairs(shared, own)
    summary.thorough_tick = 0
    scan_pairs(shared, own, shared.state.q, run.step)
    if summary.near_pairs > was_near or not run.tick:
        run.substeps = FIRST_SUBSTEPS * (summary.near_pairs > 0)


@kernel
def _touch(shared: Shared, own: Own) -> None:
    own.counts[0] = own.counts[1] = 0
    if own.summary[0].near_pairs and not find_points(shared, own):
        post_seldom(shared, own, TOO_MANY, 0, 0.0)
    load_points(shared.scratch.work, own)
    if own.counts[0]:
        shared.scratch.tick[0].constrained |= shared.bit
    else:
        shared.scratch.tick[0].constrained &= ~shared.bit
        own.summary[0].points = shared.state.run[0].substeps = 0


@kernel
def _take_part(shared: Shared, own: Own, phase: int) -> None:
    summary = own.summary[0]
    if phase == LOAD:
        if rarely(is_due(shared, own)):
            scan_pairs(shared, own, shared.scratch.middle_q, shared.scratch.tick[0].h)
        if rarely(summary.near_pairs or summary.points or own.counts[0] or shared.state.run[0].substeps):
            _touch(shared, own)
        if not shared.scratch.tick[0].elapsed:
            begin_tick(shared, own)
    elif phase == INTEGRATE:
        if rarely(own.counts[0]):
            finish_substep(shared, own)
    elif phase == CONSTRAIN:
        solve_points(shared, own)
    elif phase == APPLY:
        _apply(shared, own)
    elif phase == COMMIT and not summary.current:
        _survey(shared, own)
    elif phase == RESUME:
        gather_solids(shared, own)


@entry_point
def bind(shared: Shared, own: Own, room: Words) -> int:
    return close_over(_take_part, shared, own, room)
