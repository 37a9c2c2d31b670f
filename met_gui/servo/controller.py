"""One joint's controller: its sample clock, law, integrator, filters, feed-forward and delay.

demand = filters(law + integrator) + feed-forward.

It is handed a ``TUNING`` and a ``SERVO_STATE``, and never the plant's records.
"""

import math

from met_gui.dynamics.algebra import clamp
from met_gui.jit.branches import rarely
from met_gui.jit.compiling import Record, inlined, kernel
from met_gui.model.geometry import Array
from met_gui.servo.laws import law
from met_gui.servo.laws.kernel import as_pid, run_law, run_velocity_loop
from met_gui.servo.records import ENCODER, POSITION_MODE, TACHOMETER
from met_gui.servo.sensors import SAME_INSTANT

Range = tuple[float, float]  # the least and the most effort that the amplifier can give

_HIGHEST_SHARE = 0.49  # of the sample rate, for a filter
_OBSERVER_SHARE = 0.02  # of the sample rate: an observer's bandwidth, if none is given
_integrate, _bleed = inlined(law.integrate), inlined(law.bleed)


@kernel
def _set_biquad(target: Array, cycles_per_sample: float, s2: float, s1: float, damping: float) -> None:
    """Write the coefficients of (s2·s² + s1·s + 1) / (s² + 2·damping·s + 1), or of 1 for no frequency."""
    if cycles_per_sample <= 0.0:
        target[0], target[1], target[2], target[3], target[4] = 1.0, 0.0, 0.0, 0.0, 0.0
        return
    t = math.tan(math.pi * (cycles_per_sample if cycles_per_sample < _HIGHEST_SHARE else _HIGHEST_SHARE))
    gain = 1.0 / (1.0 + 2.0 * damping * t + t * t)
    target[0] = gain * (s2 + s1 * t + t * t)
    target[1] = gain * 2.0 * (t * t - s2)
    target[2] = gain * (s2 - s1 * t + t * t)
    target[3] = gain * 2.0 * (t * t - 1.0)
    target[4] = gain * (1.0 - 2.0 * damping * t + t * t)


@kernel
def _set_notch(target: Array, cycles_per_sample: float, depth_db: float, width: float) -> None:
    _set_biquad(target, cycles_per_sample, 1.0, width * 10.0 ** (-depth_db / 20.0), width / 2)


@kernel
def _snapped(ticks: float) -> float:
    """Return a time, as whole ticks if only rounding keeps it from that."""
    whole = float(int(ticks + 0.5))
    return whole if abs(ticks - whole) < 1e-9 * whole else ticks


@kernel
def refresh_tuning(tuning: Record, step: float, line_length: int) -> None:
    """Work out what is derived from the settings, for a tick's length and a delay line's."""
    tuning.stiffness, _, tuning.damping = as_pid(tuning)
    tuning.integrates = run_law(tuning, 1.0, 0.0, -1.0)[1] > 0.0
    sample_hz = tuning.controller_hz if tuning.controller_hz else tuning.sample_hz
    period = tuning.period = 1.0 / sample_hz
    tuning.period_ticks = _snapped(period / step)
    samples = float(int(tuning.delay * sample_hz + 1e-9))
    rest = _snapped((tuning.delay - samples * period) / step)
    tuning.delay_samples = clamp(samples, 0.0, line_length - 1.0)
    tuning.delay_rest = rest if rest > SAME_INSTANT else 0.0

    tuning.estimator = tuning.rate_source if tuning.rate_source else ENCODER if tuning.encoder_step else TACHOMETER
    flaws = tuning.encoder_step + tuning.encoder_noise + tuning.tachometer_noise + tuning.rate_filter_hz
    tuning.exact_sensors = tuning.estimator == TACHOMETER and not flaws
    turn = math.tau * tuning.rate_filter_hz * period
    tuning.rate_smoothing = math.exp(-turn) if turn else 0.0
    turn = turn if turn else math.tau * _OBSERVER_SHARE
    tuning.observer_gains[0], tuning.observer_gains[1] = 2.0 * turn, turn * turn / period

    tuning.filtered = tuning.lowpass_hz + tuning.notch_hz + tuning.notch2_hz > 0.0
    _set_biquad(tuning.filters[0], tuning.lowpass_hz * period, 0.0, 0.0, math.sqrt(0.5))
    _set_notch(tuning.filters[1], tuning.notch_hz * period, tuning.notch_depth_db, tuning.notch_width)
    _set_notch(tuning.filters[2], tuning.notch2_hz * period, tuning.notch2_depth_db, tuning.notch2_width)


@kernel
def _filter(tuning: Record, past: Array, x: float) -> float:
    """Pass one sample through the filters. Direct form I keeps only signals, so new coefficients cause no jump."""
    for k in range(3):
        c, at = tuning.filters[k], 2 * k
        y = c[0] * x + c[1] * past[at] + c[2] * past[at + 1] - c[3] * past[at + 2] - c[4] * past[at + 3]
        past[at], past[at + 1], x = x, past[at], y
    past[6], past[7] = x, past[6]
    return x


@kernel
def _settle_filters(servo: Record, effort: float) -> None:
    for k in range(len(servo.history)):
        servo.history[k] = effort


@kernel
def _settle_delay(tuning: Record, servo: Record, line: Array, effort: float) -> None:
    for k in range(int(tuning.delay_samples) + 1 if tuning.delay_samples else 0):
        line[k] = effort
    servo.coming = servo.delayed = effort
    servo.delay_head, servo.until_arrival = 0, 0.0


@kernel
def prime(tuning: Record, servo: Record, line: Array, load: float, limit: float) -> float:
    """Start the chain in balance, and return its demand. The integrator takes a ``load`` over as a brake lets it go."""
    servo.feedforward = tuning.feedforward * servo.gravity
    if tuning.integrates and load:
        servo.integrator = clamp(load, -limit, limit) - servo.feedforward
    servo.demand, servo.needs_priming = clamp(servo.integrator + servo.feedforward, -limit, limit), False
    _settle_filters(servo, servo.integrator)
    _settle_delay(tuning, servo, line, servo.demand)
    return float(servo.demand)


@kernel
def _law_effort(tuning: Record, servo: Record, mode: int) -> float:
    """Return the law's effort at the last sample, without the integrator."""
    if mode == POSITION_MODE:
        return run_law(tuning, servo.error, tuning.rate_feedforward * servo.command_rate, servo.rate)[0]
    return run_velocity_loop(tuning, servo.command_rate, servo.rate)[0]


@kernel
def _match_effort(tuning: Record, servo: Record, mode: int, demand: float, reach: Range) -> None:
    """Shift the integrator so that the law gets from the amplifier what ``demand`` did. Saturated, it may already."""
    others, given = _law_effort(tuning, servo, mode) + servo.feedforward, clamp(demand, reach[0], reach[1])
    if clamp(others + servo.integrator, reach[0], reach[1]) != given:
        servo.integrator = given - others


@kernel
def carry_on(tuning: Record, servo: Record, mode: int, error: float, command_rate: float, reach: Range) -> None:
    """Take the motor over from another mode or a user's controller, with no jump in its effort."""
    servo.error, servo.command_rate = error, command_rate
    _match_effort(tuning, servo, mode, servo.demand, reach)
    _settle_filters(servo, clamp(servo.demand, reach[0], reach[1]) - servo.feedforward)


@kernel
def align_clock(tuning: Record, servo: Record, tick: float) -> None:
    """Put the next sample at a whole number of periods from the last reset, which was ``tick`` ticks ago."""
    passed = math.ceil(tick / tuning.period_ticks - 1e-9)
    servo.until_sample = _snapped(max(passed * tuning.period_ticks - tick, 0.0))


@kernel
def change_setting(
    tuning: Record,
    columns: Array,
    servo: Record,
    line: Array,
    column: int,
    value: float,
    mode: int,
    tick: int,
    step: float,
    reach: Range,
) -> None:
    """Set one of the tuning's columns. A new law takes over with the same effort."""
    timing, filtered, old_law = (tuning.period, tuning.delay_samples), tuning.filtered, tuning.law
    sensors = tuning.period, tuning.estimator, tuning.encoder_step, tuning.rate_window, tuning.exact_sensors
    demand = _law_effort(tuning, servo, mode) + servo.integrator + servo.feedforward
    columns[column] = value
    refresh_tuning(tuning, step, len(line))
    if tuning.period != timing[0]:
        align_clock(tuning, servo, float(tick))
    if (tuning.period, tuning.delay_samples) != timing:
        _settle_delay(tuning, servo, line, servo.delayed)
    if (tuning.period, tuning.estimator, tuning.encoder_step, tuning.rate_window, tuning.exact_sensors) != sensors:
        servo.estimating, servo.observer_shift = False, 0.0
    for k in range(2, len(servo.history) if tuning.filtered and not filtered else 0):
        servo.history[k] = servo.history[k % 2]  # as if each filter had been passing its input on
    if tuning.law != old_law and not servo.needs_priming:
        _match_effort(tuning, servo, mode, demand, reach)


@kernel
def change_clock(tuning: Record, servo: Record, line: Array, controller_hz: float, tick: float, step: float) -> None:
    """Sample at a user's controller's rate, or at the servo's own again for 0."""
    period, tuning.controller_hz = tuning.period, controller_hz
    refresh_tuning(tuning, step, len(line))
    if tuning.period != period:
        align_clock(tuning, servo, tick)
        _settle_delay(tuning, servo, line, servo.delayed)
        servo.estimating, servo.observer_shift = False, 0.0


@inlined
def _feedforward(tuning: Record, servo: Record, rate: float) -> float:
    effort = tuning.feedforward * servo.gravity
    if rarely(tuning.acceleration_feedforward + tuning.friction_feedforward):
        dry = tuning.nominal_coulomb_on if rate > 0.0 else -tuning.nominal_coulomb_back if rate < 0.0 else 0.0
        effort += tuning.friction_feedforward * (dry + tuning.nominal_viscous * rate)
        effort += tuning.acceleration_feedforward * servo.inertial_effort
    return float(effort)


@inlined
def find_demand(
    tuning: Record, servo: Record, mode: int, error: float, command_rate: float, least: float, most: float
) -> float:
    """Run the law for one sample, in position or velocity mode, within the amplifier's range."""
    feedforward = _feedforward(tuning, servo, command_rate)
    servo.error, servo.command_rate, servo.feedforward = error, command_rate, feedforward
    if rarely(mode != POSITION_MODE):
        effort, growth = run_velocity_loop(tuning, command_rate, servo.rate)
        integrates, rests = run_velocity_loop(tuning, 0.0, -1.0)[1] != 0.0, False
    else:
        effort, growth = run_law(tuning, error, tuning.rate_feedforward * command_rate, servo.rate)
        integrates, rests = tuning.integrates > 0.0, abs(error) < tuning.dead_band and not command_rate
    integrator = servo.integrator
    if not integrates:
        integrator = _bleed(integrator, tuning.period)
    elif not rests:
        integrator = _integrate(integrator, growth * tuning.period, effort, least - feedforward, most - feedforward)
        if rarely(tuning.integrator_limit):  # what a hand-over put there beyond the limit fades
            limit = max(tuning.integrator_limit, abs(_bleed(servo.integrator, tuning.period)))
            integrator = clamp(integrator, -limit, limit)
    if rarely(servo.outside_share == 1.0):  # keep pace, so as to take over at any moment with no jump
        integrator = clamp(servo.outside_effort - effort - feedforward, least, most)
    servo.integrator, effort = integrator, effort + integrator
    if rarely(tuning.filtered):
        return _filter(tuning, servo.history, effort) + feedforward
    servo.history[0], servo.history[1] = effort, servo.history[0]
    return float(effort + feedforward)


@inlined
def send_demand(tuning: Record, servo: Record, line: Array, demand: float, injection: float) -> None:
    """Start one sample's demand through the delay. ``injection`` is a sweep's."""
    demand = servo.demand = demand + injection
    if rarely(servo.outside_share):
        demand += servo.outside_share * (servo.outside_effort + injection - demand)
    if rarely(tuning.delay_samples):
        head = servo.delay_head
        line[head] = demand
        servo.delay_head = head + 1 if head < tuning.delay_samples else 0
        demand = line[servo.delay_head]
    servo.coming, servo.until_arrival = demand, tuning.delay_rest


@inlined
def delayed_demand(servo: Record) -> float:
    """Return the demand that the amplifier has during this step."""
    if servo.until_arrival <= SAME_INSTANT:
        servo.delayed = servo.coming
    return float(servo.delayed)
