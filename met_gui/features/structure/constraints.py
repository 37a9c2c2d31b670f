"""Constraints through a run: taking hold, what each tick asks of them, and letting go of one that cannot hold.

The mid-step poses follow each other by h·v. Each tick asks for the rates that put the next of them on the constraint,
as SHAKE does, so errors do not add up.
"""

import math

from met_gui.dynamics.algebra import (
    clamp,
)
from met_gui.dynamics.connections import APART
from met_gui.dynamics.constraint_rows import add_rows, find_errors, latch
from met_gui.dynamics.constraints import solve_constraints
from met_gui.engine.feature_calls import Shared, post_notice
from met_gui.features.structure.capture import advance_snare
from met_gui.features.structure.state import CANNOT_HOLD, RIGID, Space
from met_gui.jit.compiling import Record, Records, inlined, kernel
from met_gui.model.geometry import Array

REACH, REACH_ANGLE = 0.1, math.radians(10.0)  # the gap that a constraint closes by itself
_CLOSING_TIME = 2.0  # [s]
LEFT_ALONE = 1e-9  # [m or rad] closing so small a gap would make stuck joints slip for nothing
_STRAINED, _MOST_STRAINED_TICKS, _BROKEN = 1e-4, 100, 0.05  # [m or rad]
_LARGEST_JERK = 0.5  # [rad/s or m/s in a tick] more, while closing, means that it pulls past the end of the arm's reach


@kernel
def let_go(constraint: Record) -> None:
    constraint.active, constraint.contact, constraint.closing, constraint.strained_ticks = False, APART, 0.0, 0
    constraint.rigidise_time = 0.0
    for k in range(6):
        constraint.strengths[k] = constraint.slack[k] = 0.0


@kernel
def take_up_gap(constraint: Record, frames: Records, work: Records) -> tuple[float, float]:
    """Begin to close whatever gap the constraint has, with the bodies placed. Return its distance and angle."""
    distance, angle = find_errors(constraint, frames, work, constraint.slack)
    if constraint.one_sided and constraint.slack[2] > 0.0:
        constraint.slack[2] = distance = 0.0
    constraint.closing = 1.0 if distance + angle > LEFT_ALONE else 0.0
    return distance, angle


@kernel
def take_hold(constraint: Record, frames: Records, work: Records) -> tuple[float, float]:
    """Make it active if it is within reach. Return the distance and the angle."""
    let_go(constraint)
    if constraint.latches:
        latch(constraint, frames, work)
    distance, angle = take_up_gap(constraint, frames, work)
    constraint.active = distance <= REACH and angle <= REACH_ANGLE
    return distance, angle


@inlined
def _slack_share(closing: float) -> float:
    left = clamp(closing, 0.0, 1.0)
    return left**3 * (10.0 + left * (6.0 * left - 15.0))


@inlined
def _strain(constraint: Record, errors: Array) -> float:
    worst, share = 0.0, _slack_share(constraint.closing)
    for k in range(6):
        error = errors[k] - share * constraint.slack[k]
        error = -error if constraint.one_sided else abs(error)
        worst = error if error > worst else worst
    return worst


@inlined
def horizon(shared: Shared) -> float:
    """Return the time in which an error of position is taken out. A very short sub-step would need a jolt for that."""
    return float(shared.scratch.tick[0].longest_now * shared.state.run[0].step)


@inlined
def _ask_spring(constraint: Record, rows: Records, h: float) -> None:
    """The spring is taken at the next mid-step, so the stiffer it gets the nearer it comes to the rigid rule."""
    quickening = advance_snare(constraint, h)
    for r in range(len(rows)):
        row = rows[r]
        stiffness = constraint.stiffness[row.direction // 3] * quickening**2
        damping = constraint.damping[row.direction // 3] * quickening
        miss = row.error - _slack_share(constraint.closing) * constraint.slack[row.direction] - h * h * row.drift / 8.0
        row.give = 1.0 / (h * (stiffness * h + damping))
        row.wanted = -(stiffness * (miss + h * row.rate) + damping * row.rate) * row.give - 0.5 * row.drift


@inlined
def ask_constraints(shared: Shared, space: Space) -> None:
    """Write this step's rows."""
    frames, work, rows, errors = shared.tree.frames, shared.scratch.work, space.solver.rows, space.solver.errors
    h, count = shared.scratch.tick[0].h, 0
    closing_time = horizon(shared)
    for number in range(len(space.constraints)):
        constraint = space.constraints[number]
        if not constraint.active:
            continue
        distance, angle = find_errors(constraint, frames, work, errors)
        strain = 0.0 if constraint.rigidise_time else _strain(constraint, errors)
        constraint.strained_ticks = constraint.strained_ticks + 1 if strain > _STRAINED else 0
        if strain > _BROKEN or constraint.strained_ticks > _MOST_STRAINED_TICKS:
            let_go(constraint)
            post_notice(shared, CANNOT_HOLD, number, distance, angle)
            continue
        first, count = (
            count,
            add_rows(shared.tree.bodies, frames, work, shared.state.v, space.constraints, number, errors, rows, count),
        )
        if constraint.rigidise_time:
            _ask_spring(constraint, rows[first:count], h)
            if not constraint.closing:
                constraint.rigidise_time = 0.0
                if constraint.is_announced:
                    post_notice(shared, RIGID, number, 0.0, 0.0)
            continue
        constraint.closing = clamp(constraint.closing - h / _CLOSING_TIME, 0.0, 1.0)
        for r in range(first, count):
            row = rows[r]
            if row.rubs:
                row.wanted = -row.rate / h - 0.5 * row.drift
            else:
                # 3/8 rather than 1/2 puts the poses between the mid-steps, which are the ones shown, on the constraint.
                miss = (
                    row.error
                    - _slack_share(constraint.closing) * constraint.slack[row.direction]
                    - h * h * row.drift / 8.0
                )
                row.wanted = (
                    -(miss - clamp(miss, -LEFT_ALONE, LEFT_ALONE)) / (h * closing_time) - row.rate / h - 0.5 * row.drift
                )
    space.shape[0].held_rows = count
    shared.scratch.tick[0].constrained |= shared.bit


@inlined
def hold_constraints(shared: Shared, space: Space) -> None:
    bodies, work, s = shared.tree.bodies[: body_count(shared)], shared.scratch.work, shared.state
    h, again = shared.scratch.tick[0].h, True
    while again:
        solve_constraints(bodies, work, space.constraints, space.solver, space.shape[0].rows, horizon(shared))
        again = False
        for j in range(len(s.drives)):
            if abs(h * work[s.drives[j].body].acceleration) > _LARGEST_JERK:
                for number in range(len(space.constraints)):
                    constraint = space.constraints[number]
                    is_rigid = constraint.active and not constraint.rigidise_time
                    if is_rigid and 0.0 < constraint.closing < 1.0 - 8.0 * s.run[0].step / _CLOSING_TIME:
                        distance, angle = find_errors(constraint, shared.tree.frames, work, space.solver.errors)
                        post_notice(shared, CANNOT_HOLD, number, distance, angle)
                        let_go(constraint)
                        again = True


@inlined
def body_count(shared: Shared) -> int:
    return int(shared.scratch.tick[0].body_count)
