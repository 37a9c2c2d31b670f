"""The tick's watch on each joint's hard stops, rate limit and load limits. Passing one is an event."""

import math

from met_gui.dynamics.aba import joint_reaction
from met_gui.dynamics.algebra import dot, length, scale, subtract, vector
from met_gui.engine.state import Scratch, State, add_notice
from met_gui.engine.substeps import MOST_SUBSTEPS
from met_gui.jit.branches import rarely
from met_gui.jit.compiling import Record, Records, inlined, kernel
from met_gui.model.geometry import Vector
from met_gui.servo.records import HIGH_STOP

# The codes of the notices, and the places of their bits in a drive's ``limits_passed``.
LOWER_STOP, UPPER_STOP, OVERSPEED, FORCE, BENDING = range(5)
OVERSPEED_FACTOR = 1.2  # a servo that follows a command at the rate limit passes it a little
QUIET_TIME = 2.0  # [s] within a limit, after which passing it is a new event
COARSE_STEP = 49  # the code of a notice
LARGEST_TURN = (
    0.05 * MOST_SUBSTEPS
)  # [rad] in one tick. A sub-step then turns five times as far as a driven joint's should
_COARSE_TICKS = 5  # fewer are an impact


@inlined
def _bending(body: Record, w: Record, moment: Vector) -> float:
    """Return the moment that the structure bears: all but the part that a revolute joint's drive does."""
    axis = vector(w.axis)
    return length(moment if body.slides else subtract(moment, scale(dot(moment, axis), axis)))


@inlined
def limits_passed(
    settings: Record, drive: Record, plan: Record, body: Record, w: Record, rate: float, force: Vector, moment: Vector
) -> int:
    """Return a bit for each limit that a solved joint is past."""
    passed = 0
    if rarely(abs(drive.link_contact) == HIGH_STOP):  # merely resting there is no news
        stop = UPPER_STOP if drive.link_contact > 0 else LOWER_STOP
        passed |= (abs(w.holding_effort) > 1e-4 * settings.brake_effort) << stop
    if rarely(abs(rate) > OVERSPEED_FACTOR * plan.rate_limit) and not settings.passive:
        passed |= 1 << OVERSPEED
    if settings.per_force_limit > 0.0 and rarely(dot(force, force) * settings.per_force_limit**2 > 1.0):
        passed |= 1 << FORCE
    if settings.per_bending_limit > 0.0 and rarely(dot(moment, moment) * settings.per_bending_limit**2 > 1.0):
        passed |= (_bending(body, w, moment) * settings.per_bending_limit > 1.0) << BENDING
    return passed


@kernel
def report_limits(bodies: Records, s: State, scratch: Scratch) -> None:
    """Post a notice of each limit that is newly passed, with the joint's rate or load."""
    run = s.run[0]
    for j in range(len(s.drives)):
        drive = s.drives[j]
        for limit in range(len(drive.quiet_until)):
            if drive.limits_passed >> limit & 1:
                if run.tick >= drive.quiet_until[limit]:
                    w = scratch.work[drive.body]
                    force, moment = joint_reaction(w)
                    load = length(force) if limit == FORCE else _bending(bodies[drive.body], w, moment)
                    size = load if limit >= FORCE else abs(s.v[j])
                    add_notice(scratch, run, limit, j, size, 0.0)
                drive.quiet_until[limit] = run.tick + math.ceil(QUIET_TIME / run.step)


@kernel
def report_coarse_step(bodies: Records, s: State, scratch: Scratch, was_calm: bool) -> None:
    """Post a fault once joints have kept turning further in a tick than its sub-steps can follow."""
    loop = scratch.tick[0]
    if was_calm and loop.coarse_ticks < _COARSE_TICKS:
        loop.coarse_ticks = 0
    for j in range(len(s.drives)):
        rate = abs(s.drives[j].end_rate)
        if rate * s.run[0].step > LARGEST_TURN and not bodies[s.drives[j].body].slides:
            loop.coarse_ticks += 1
            if loop.coarse_ticks == _COARSE_TICKS:
                add_notice(scratch, s.run[0], COARSE_STEP, j, rate, 0.0)
            return
