"""From the motor to the link: rotor, friction, brake, gearbox and hard stops.

Each joint keeps its modes (stuck or slipping, on a stop or free, which gear flank) from the last step.
``load_joint`` hands the recursion the joint as those modes make it, and ``revise_modes`` checks the answer
against them. So friction truly sticks and stops are not penetrated, at about one recursion a step.
"""

import math

from met_gui.jit.branches import rarely
from met_gui.jit.compiling import Record, inlined, kernel
from met_gui.servo.records import BRAKE_MODE, HIGH_STOP, LOW_STOP, SLIPPING_BACK, SLIPPING_ON, STUCK

Pair = tuple[float, float]
_CREEP = 1e-6  # [rad/s or m/s]


@kernel
def _loaded_friction(settings: Record, state: Record) -> Pair:
    """At rest it takes the stiction to break away. A lossy gear loses a share of what its driving side gives."""
    least = settings.stiction if (state.rotor_contact if settings.stiffness else state.link_contact) == STUCK else 0.0
    on, back = max(settings.coulomb_on, least), max(settings.coulomb_back, least)
    driven_loss = settings.gear_loss * abs(state.gear_load)
    if state.gear_load > 0.0:
        return on + state.driving_loss, back + driven_loss
    return on + driven_loss, back + state.driving_loss


@kernel
def _note_gear_load(settings: Record, state: Record, load: float, contact: int) -> None:
    """The loss depends on the load and the load on the loss. This iteration, one round a step, always converges."""
    if contact * load > 0.0:
        state.driving_loss = settings.gear_loss * (abs(load) + state.driving_loss)
    else:
        state.driving_loss = settings.gear_loss / (1.0 - settings.gear_loss) * abs(load)
    state.gear_load = load


@inlined
def _rotor_friction(settings: Record, state: Record) -> Pair:
    """Return the dry friction against forward and backward motion, with the brake and the gear's losses."""
    on, back = settings.coulomb_on, settings.coulomb_back
    if rarely(settings.stiction + settings.gear_loss):
        on, back = _loaded_friction(settings, state)
    brake = (
        settings.brake_effort * (1.0 - settings.brake_wear)
        if rarely(state.mode == BRAKE_MODE) and state.brake_wait <= 0.0
        else 0.0
    )
    return on + brake, back + brake


@inlined
def _link_friction(settings: Record, state: Record) -> Pair:
    if rarely(settings.jammed):
        return math.inf, math.inf
    return (0.0, 0.0) if settings.stiffness > 0.0 else _rotor_friction(settings, state)


@inlined
def _sliding_effort(contact: int, friction: Pair) -> float:
    return -friction[0] if contact > STUCK else friction[1] if contact < STUCK else 0.0


@inlined
def _stop_distances(settings: Record, middle: float) -> Pair:
    """Return how far the joint may go each way from its mid-step position."""
    low, high = settings.low_stop - middle, settings.high_stop - middle
    return low if low < 0.0 else 0.0, high if high > 0.0 else 0.0


@inlined
def _next_contact(contact: int, end_rate: float, holding_effort: float, friction: Pair) -> int:
    """Return the friction mode that agrees with a solution."""
    if contact == STUCK:
        return (
            SLIPPING_ON if holding_effort < -friction[0] else SLIPPING_BACK if holding_effort > friction[1] else STUCK
        )
    turned = end_rate < 0.0 if contact > STUCK else end_rate > 0.0
    return STUCK if rarely(turned) and friction[0] + friction[1] > 0.0 else contact


@inlined
def _numerical_damping(settings: Record, span: float) -> float:
    beta = settings.beta * span * span
    return float(beta if beta < 1.0 else 1.0)


@inlined
def _gear_law(settings: Record, state: Record, q: float, v: float, h: float, span: float) -> Pair:
    """Return T₀ and Z: over this step the gear passes T₀ + Z·(rotor's acceleration − link's)."""
    if not state.flank:
        return 0.0, 0.0
    k, c, beta = settings.stiffness, settings.gear_damping, _numerical_damping(settings, span)
    wind_up, wind_rate = state.motor_position - q - state.flank * settings.half_backlash, state.motor_rate - v
    effort = k * (wind_up + h * (0.5 + beta) * wind_rate) + c * wind_rate
    return effort, 0.25 * k * h * h * (1.0 + 3.0 * beta) + 0.5 * c * h * (1.0 + beta)


@inlined
def _rotor_law(settings: Record, state: Record, gear: Pair, h: float) -> Pair:
    """Return α₀ and r: the rotor's acceleration is α₀ + r·(the link's)."""
    if state.rotor_contact == STUCK:
        return -state.motor_rate / h, 0.0
    friction = _sliding_effort(state.rotor_contact, _rotor_friction(settings, state))
    compliance = 1.0 / (settings.rotor_inertia + 0.5 * h * settings.viscous + gear[1])
    return (state.effort + friction - settings.viscous * state.motor_rate - gear[0]) * compliance, gear[1] * compliance


@inlined
def gear_output(state: Record) -> Pair:
    """Return E and A, after ``load_joint``: an elastic gear gives E − A·(its output's acceleration)."""
    gear, rotor = state.gear_law, state.rotor_law
    return gear[0] + gear[1] * rotor[0], gear[1] * (1.0 - rotor[1])


@inlined
def wind_up_gear(settings: Record, state: Record, q: float, effort: float) -> None:
    """Turn the rotor until the gear carries ``effort``."""
    state.flank = 1 if effort > 0.0 or not settings.half_backlash else -1 if effort < 0.0 else 0
    wind_up = effort * settings.gear_compliance + state.flank * settings.half_backlash
    state.motor_position = q + state.coupled_position + wind_up
    state.needs_wind_up = False


@inlined
def load_joint(settings: Record, state: Record, w: Record, q: float, v: float, h: float, span: float) -> None:
    """Give the recursion this joint's effort and armature, or its acceleration. The step is ``span`` ticks."""
    if rarely(settings.jammed):
        state.link_contact = STUCK
    contact = state.link_contact
    if settings.stiffness > 0.0:
        gear = _gear_law(settings, state, q + state.coupled_position, v + state.coupled_rate, h, span)
        alone, share = _rotor_law(settings, state, gear, h)
        state.gear_law[0], state.gear_law[1] = gear
        state.rotor_law[0], state.rotor_law[1] = alone, share
        effort, armature = (0.0, 0.0) if rarely(settings.coupled) else gear_output(state)
        w.effort, w.armature = effort, armature + settings.slack_inertia
    else:
        w.effort = state.effort - settings.viscous * v + _sliding_effort(contact, _rotor_friction(settings, state))
        w.armature = settings.rotor_inertia + 0.5 * h * settings.viscous
    w.prescribed = contact != SLIPPING_ON and contact != SLIPPING_BACK
    if w.prescribed:
        low, high = _stop_distances(settings, q + 0.5 * h * v)
        state.end_rate = low / h if rarely(contact == LOW_STOP) else high / h if rarely(contact == HIGH_STOP) else 0.0
        w.acceleration = (state.end_rate - v) / h


@inlined
def soften_friction(settings: Record, state: Record, w: Record, v: float, h: float, guessed_rate: float) -> None:
    """After ``load_joint``: make a rigid joint's friction a damper, which gives its level at the guessed end rate."""
    if not (settings.stiffness or settings.jammed or abs(state.link_contact) == HIGH_STOP):
        on, back = _rotor_friction(settings, state)
        damping = (on if guessed_rate > 0.0 else back) / (abs(guessed_rate) + _CREEP)
        w.effort, w.prescribed = state.effort - (settings.viscous + damping) * v, False
        w.armature += h * damping


@inlined
def _revise_link(settings: Record, state: Record, w: Record, q: float, v: float, h: float) -> bool:
    contact = state.link_contact
    if not w.prescribed:
        state.end_rate = v + h * w.acceleration
    if rarely(contact == HIGH_STOP):
        revised = SLIPPING_ON if w.holding_effort > 0.0 else contact  # a stop cannot pull
    elif rarely(contact == LOW_STOP):
        revised = SLIPPING_BACK if w.holding_effort < 0.0 else contact
    else:
        revised = _next_contact(contact, state.end_rate, w.holding_effort, _link_friction(settings, state))
        if revised == contact:
            low, high = _stop_distances(settings, q + 0.5 * h * v)
            travel = h * state.end_rate
            revised = HIGH_STOP if rarely(travel > high) else LOW_STOP if rarely(travel < low) else contact
    state.link_contact = revised
    return bool(revised != contact)


@inlined
def _revise_rotor(settings: Record, state: Record, w: Record, q: float, v: float, h: float, span: float) -> bool:
    contact, flank, gear = state.rotor_contact, state.flank, state.gear_law
    output_acceleration = w.acceleration + state.coupled_acceleration
    acceleration = state.rotor_law[0] + state.rotor_law[1] * output_acceleration
    wind_acceleration = acceleration - output_acceleration
    state.motor_end_rate = 0.0 if contact == STUCK else state.motor_rate + h * acceleration
    own_effort = settings.rotor_inertia * acceleration + settings.viscous * (state.motor_rate + 0.5 * h * acceleration)
    holding_effort = own_effort + gear[0] + gear[1] * wind_acceleration - state.effort
    state.brake_load = holding_effort
    if rarely(settings.gear_loss):
        _note_gear_load(settings, state, gear[0] + gear[1] * wind_acceleration, contact)
    state.rotor_contact = _next_contact(contact, state.motor_end_rate, holding_effort, _rotor_friction(settings, state))
    if settings.half_backlash > 0.0:
        beta, wind_rate = _numerical_damping(settings, span), state.motor_rate - (v + state.coupled_rate)
        twist = state.motor_position - (q + state.coupled_position) + h * (0.5 + beta) * wind_rate
        twist += 0.25 * h * h * (1.0 + 3.0 * beta) * wind_acceleration
        state.flank = 1 if twist > settings.half_backlash else -1 if twist < -settings.half_backlash else 0
    return bool(state.rotor_contact != contact or state.flank != flank)


@inlined
def revise_modes(settings: Record, state: Record, w: Record, q: float, v: float, h: float, span: float) -> bool:
    """Write the solution's end rates. If it contradicts a mode, change that mode and return True."""
    if rarely(settings.gear_loss) and not settings.stiffness:
        load = w.effort - w.armature * w.acceleration + (w.holding_effort if state.link_contact == STUCK else 0.0)
        _note_gear_load(settings, state, load, state.link_contact)
    changed = _revise_link(settings, state, w, q, v, h)
    if settings.stiffness > 0.0:
        return _revise_rotor(settings, state, w, q, v, h, span) or changed
    state.motor_end_rate, state.brake_load = state.end_rate, w.holding_effort
    return changed
