"""The kernel of the base, beams, payloads and constraints, which the tick calls in each phase."""

from met_gui.dynamics.algebra import vector
from met_gui.dynamics.connections import apply_springs
from met_gui.engine.feature_calls import (
    APPLY,
    CONSTRAIN,
    INTEGRATE,
    LOAD,
    PREPARE,
    REPORT,
    RESUME,
    SOLVED,
    Shared,
)
from met_gui.engine.state import RUNAWAY_RATE
from met_gui.features.structure.channels import average_loads, write_columns
from met_gui.features.structure.constraints import ask_constraints, body_count, hold_constraints
from met_gui.features.structure.linkages import add_linkage_rows, add_spring_rows, place_gear_outputs, read_rows
from met_gui.features.structure.operations import apply_change, find_middle_turns, rebuild
from met_gui.features.structure.passive import (
    aim_free_rotations,
    correct_rates,
    integrate_passive,
    load_passive,
)
from met_gui.features.structure.state import Space
from met_gui.jit.atomics import Words
from met_gui.jit.closures import close_over
from met_gui.jit.compiling import entry_point, inlined, kernel


@inlined
def _check_soundness(shared: Shared) -> None:
    s, bodies = shared.state, shared.tree.bodies[: body_count(shared)]
    sound = True
    for i in range(1, len(bodies)):
        sound &= (
            abs(s.v[bodies[i].velocity_index] + shared.scratch.tick[0].h * shared.scratch.work[i].acceleration)
            < RUNAWAY_RATE
        )
    shared.scratch.tick[0].unsound = not sound


@kernel
def _take_part(shared: Shared, space: Space, phase: int) -> None:
    s, scratch, bodies = shared.state, shared.scratch, shared.tree.bodies[: body_count(shared)]
    h = scratch.tick[0].h
    if phase == RESUME:
        rebuild(shared, space)
    elif phase == APPLY:
        apply_change(shared, space)
    elif phase == PREPARE:
        find_middle_turns(bodies, s.q, s.v, h, scratch.middle_q)
        place_gear_outputs(s, scratch.nominal.couplings)
    elif phase == LOAD:
        load_passive(shared, space)
        aim_free_rotations(bodies, s)
        apply_springs(bodies, shared.tree.frames, scratch.work, s.v, space.springs, space.torques, h)
        ask_constraints(shared, space)
        add_spring_rows(shared, space)
    elif phase == CONSTRAIN:
        shape = space.shape[0]
        for _ in range(1 + shape.corrects):
            add_linkage_rows(shared, space)
            if shape.rows:
                hold_constraints(shared, space)
            if shape.corrects:
                middle = scratch.middle_q, scratch.middle_v
                correct_rates(bodies, scratch.work, s.v, *middle, vector(s.run[0].gravity), h, space.loads)
                shape.corrects = False
    elif phase == SOLVED:
        read_rows(shared, space)
        _check_soundness(shared)
    elif phase == REPORT:
        write_columns(shared, space)
    elif phase == INTEGRATE:
        if scratch.tick[0].elapsed:
            average_loads(shared, space, scratch.tick[0].span / (scratch.tick[0].elapsed + scratch.tick[0].span))
        integrate_passive(shared, space)


@entry_point
def bind(shared: Shared, space: Space, room: Words) -> int:
    return close_over(_take_part, shared, space, room)
