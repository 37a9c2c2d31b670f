"""How a tick is divided. A sub-step ends wherever a servo samples or a delayed demand arrives, so no time is rounded.

A fast mechanism divides it further, so that no joint turns far in one sub-step, and so does an impact.
"""

import math

from met_gui.engine.state import Scratch, State
from met_gui.jit.branches import rarely
from met_gui.jit.compiling import Record, Records, inlined, kernel
from met_gui.servo.controller import refresh_tuning
from met_gui.servo.monitors import KINDS
from met_gui.servo.records import SUBSTEPS_A_RADIAN
from met_gui.servo.sensors import SAME_INSTANT, is_due

MOST_SUBSTEPS = 256  # that the motion may ask for
_FIRST_SUBSTEPS = 64.0  # of the tick after a reset, when no acceleration is known yet


@kernel
def survey_servos(s: State, scratch: Scratch) -> None:
    """Work out what each tick needs to know of all the servos together. Call after any command."""
    run, loop = s.run[0], scratch.tick[0]
    loop.on_ticks, loop.exact, loop.accelerates, loop.winding = (
        True,
        loop.plain and not loop.nominal_differs,
        False,
        False,
    )
    loop.longest, loop.monitored, loop.drifts, any_fault = 1.0 / loop.least_substeps, False, False, False
    for j in range(len(s.tunings)):
        tuning = s.tunings[j]
        if not loop.refreshed:
            refresh_tuning(tuning, run.step, scratch.delay_lines.shape[1])
        loop.winding |= s.drives[j].needs_wind_up
        settings = s.settings[j]
        misreads = settings.stuck_encoder + abs(settings.encoder_drift) + abs(settings.encoder_jump)
        settings.faulty = (
            misreads + settings.dead_motor + settings.brake_wear + settings.jammed + abs(settings.runaway) > 0.0
        )
        any_fault |= settings.faulty != 0.0
        since = s.monitors[j].fault_tick
        s.monitors[j].fault_tick = (since if since else run.tick + 1) * (settings.faulty != 0.0)
        loop.drifts |= settings.encoder_drift != 0.0
        s.drives[j].drifted *= settings.encoder_drift != 0.0
        loop.exact &= tuning.exact_sensors != 0.0 and not misreads
        for kind in range(KINDS):
            loop.monitored |= s.monitors[j].sensitivity[kind] != 0.0
        if not s.settings[j].passive:
            for ticks in (tuning.period_ticks, tuning.delay_rest, s.servos[j].until_sample):
                loop.on_ticks &= ticks == int(ticks)
            loop.longest = min(loop.longest, tuning.period_ticks)
            loop.accelerates |= tuning.acceleration_feedforward != 0.0
            run.delayed |= tuning.delay_samples != 0.0
    loop.refreshed = True
    run.fault_tick = (run.fault_tick if run.fault_tick else run.tick + 1) * any_fault


@kernel
def _substeps_for_free_motion(bodies: Records, s: State, loop: Record) -> float:
    """Return what passive joints need, and the turning of the base, the payloads and the beams."""
    needed, step = 0.0, s.run[0].step
    for i in range(1, len(bodies)):
        k = bodies[i].velocity_index
        if k >= len(s.settings):
            needed = max(needed, SUBSTEPS_A_RADIAN * step * abs(s.v[k]) * (not bodies[i].slides))
        elif s.settings[k].substeps_a_radian > SUBSTEPS_A_RADIAN:  # from rest, its acceleration sets its time scale
            needed = max(needed, s.settings[k].substeps_a_radian * step * math.sqrt(abs(s.acceleration[k])))
            needed = max(needed, _FIRST_SUBSTEPS * loop.winding)
    return needed


@inlined
def longest_span(bodies: Records, s: State, loop: Record) -> float:
    """Return the longest sub-step [ticks] that this tick's motion allows."""
    needed, step = float(s.run[0].substeps), s.run[0].step
    for j in range(len(s.settings)):
        own = s.settings[j].substeps_a_radian * step * (abs(s.v[j]) + step * abs(s.acceleration[j]))
        needed = own if own > needed else needed
    if rarely(loop.reshaped or loop.has_passive):
        needed = max(needed, _substeps_for_free_motion(bodies, s, loop))
    if rarely(needed * loop.longest > 1.0):
        return min(float(loop.longest), 1.0 / math.ceil(min(needed, float(MOST_SUBSTEPS))))
    return float(loop.longest)


@kernel
def next_span(s: State, elapsed: float, longest: float) -> float:
    """Return the length [ticks] of the sub-step that begins ``elapsed`` into the tick."""
    until = 1.0 - elapsed
    for j in range(len(s.servos)):
        servo, tuning = s.servos[j], s.tunings[j]
        events = servo.until_sample, servo.until_arrival
        if is_due(servo):
            events = servo.until_sample + tuning.period_ticks, tuning.delay_rest
        for event in events:
            if SAME_INSTANT < event < until - SAME_INSTANT and not s.settings[j].passive:
                until = event
    return until / max(math.ceil(until / longest - SAME_INSTANT), 1)


@inlined
def prediction_weight(loop: Record) -> float:
    """Return how far this sub-step's accelerations replace those that predict the next one's rates.

    An impact in a very short sub-step has a huge acceleration, which says nothing of a long one.
    """
    share = 2.0 * loop.span / loop.longest_now
    return float(share if share < 1.0 else 1.0)
