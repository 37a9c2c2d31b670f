"""The arm from one joint's controller output to its sensors, with the other loops closed, over one of its samples.

The mechanics are solved exactly from each demand's arrival to the next, so the tick's length has no part in it. Servos
at the joint's own rate are exact too. One at another rate is taken as its continuous equivalent, averaged over where
its samples may fall. The matrices come from passing rows of coefficients through the servos instead of numbers.
"""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.linalg import expm

from met_gui.analysis.conditions.operating_point import OperatingPoint
from met_gui.analysis.linear import blocks
from met_gui.analysis.linear.controller import Complex, Controller, Junction
from met_gui.analysis.linear.mechanics import Mechanics, linear_mechanics
from met_gui.analysis.linear.user_law import NotLinearError, linear_law
from met_gui.errors import MetError
from met_gui.model.geometry import Array
from met_gui.servo.records import BRAKE_MODE, POSITION_MODE, VELOCITY_MODE

MOST_STATES = 1000
SENSED, READING, RATE, LINK, LINK_RATE = range(5)
# A delay of more samples than this is held in so many states, as Padé's approximant.
LONGEST_OWN_LINE, OWN_ORDER = 32, 16
_LONGEST_LINE, _ORDER = 6, 6
_DETAIL, _MOST_DETAILS = 1e-3, 1000  # [s] between the points of a slow servo's step, and how many in a sample


@dataclass(frozen=True, slots=True)
class Cycle:
    """Columns are the state at a sample, then the joint's controller output, then its set point."""

    period: float  # [s]
    transition: Array  # (states, columns)
    sensors: Array  # (5, states): SENSED, READING, RATE, LINK and LINK_RATE
    link: Array  # (2, instants, columns): its position and its rate, evenly through the period
    others_drift: bool  # some motion has nothing to bring it back, whatever this joint's gains
    junction: Junction | None  # in place of the joint's own law, if a user's controller has it
    loaded: bool  # the last column is a load on the link, and the set point is zero

    def closed(self, controller: Controller) -> tuple[Array, Array]:
        """Return the closed loop's transition, and what the loop controls: the link's position or its rate.

        The last state is the set point, which in velocity mode is a rate.
        """
        plant, is_rate = len(self.transition), controller.mode == VELOCITY_MODE
        states = np.eye(plant + controller.size + 1)
        position, rate = states[-1] * (not (is_rate or self.loaded)), states[-1] * (is_rate and not self.loaded)
        sensors = self.sensors @ states[:plant]
        inputs = position - sensors[SENSED], rate, sensors[RATE], sensors[READING]
        servo = controller.matrix @ np.concatenate([states[plant:-1], inputs])
        columns = np.vstack([states[:plant], servo[-1], states[-1] if self.loaded else position])
        return np.vstack([self.transition @ columns, servo[:-1], states[-1]]), self.link[int(is_rate)] @ columns

    def closed_poles(self, controller: Controller) -> Complex:
        """Return the poles [1/s] of the whole arm, with this loop closed too."""
        with np.errstate(over="ignore", invalid="ignore"):
            transition = self.closed(controller)[0][:-1, :-1]
        if not np.isfinite(transition).all():
            return np.array([complex(math.inf)])
        return self.continuous(np.linalg.eigvals(transition - np.eye(len(transition))).astype(np.complex128))

    def is_stable(self, controller: Controller) -> bool:
        """Return whether no pole of the whole arm grows, with this loop closed too."""
        # A limp joint stays wherever it is put, which is no fault of this loop. Rounding splits its double pole.
        if controller.mode == VELOCITY_MODE:
            tolerated = 1e-7 if controller.matrix.any() else -1e-12
        else:
            tolerated = -1e-12 if not controller.holds_position else 1e-7 if self.others_drift else 1e-11
        return bool(self.closed_poles(controller).real.max() * self.period < tolerated)

    def continuous(self, changes: Complex) -> Complex:
        """Return the poles [1/s] for values of z − 1."""
        growth = 0.5 * np.log1p(np.maximum(2.0 * changes.real + np.abs(changes) ** 2, -1.0 + 1e-15))
        return np.asarray((growth + 1j * np.angle(1.0 + changes)) / self.period, np.complex128)


def closed_servos(point: OperatingPoint) -> list[int]:
    """Return the joints whose motors follow their feedback."""
    closed = (point.modes == POSITION_MODE) | (point.modes == VELOCITY_MODE)
    return np.flatnonzero(closed & (point.settings["dead_motor"] == 0.0)).tolist()


class _UserLaw:
    """A user's controller as one block, with a demand for each motor."""

    def __init__(self, point: OperatingPoint, opened: int) -> None:
        (self.matrix, self.stiff), count = linear_law(point), len(point.settings)
        self.size, period = len(self.matrix) - count, float(point.tunings["period"][point.controlled[0]])
        self.is_sampled = period == point.tunings["period"][opened]
        if opened in point.controlled and not self.stiff[opened]:
            raise NotLinearError(
                f"near this state the controller's effort on {point.joints[opened]} does not depend on its position, "
                "as in a dead band or at a limit"
            )
        if not self.is_sampled:
            try:
                self.matrix = blocks.to_continuous(self.matrix, period, count)
            except np.linalg.LinAlgError:
                raise NotLinearError("the controller has a pole at half its sample rate") from None


class _Servo:
    """One servo as a chain of blocks: the controller, what delays its demand, and the current loop."""

    def __init__(self, point: OperatingPoint, index: int, opened: int) -> None:
        t = point.tunings[index]
        period, samples = float(t["period"]), int(t["delay_samples"])
        self.index, self.is_sampled = index, period == point.tunings["period"][opened]
        self.arrival = float(t["delay_rest"]) if self.is_sampled else 0.0  # as a share of the period
        self.is_controlled = bool(t["controller_hz"])
        has_law = index != opened and not self.is_controlled
        self.controller = Controller.of(t, int(point.modes[index])).matrix if has_law else None
        self.lag = blocks.lag(float(point.settings["current_lag"][index]))
        if self.is_sampled:
            longest, order = (LONGEST_OWN_LINE, OWN_ORDER) if index == opened else (_LONGEST_LINE, _ORDER)
            is_long = samples > longest
            line = blocks.long_delay_line(samples, order) if is_long else blocks.delay_line(samples)
            self.delays = [line, blocks.delay_line(int(self.arrival > 0.0))]
        else:
            if self.controller is not None:
                self.controller = blocks.to_continuous(self.controller, period)
            delay = float(t["delay"])
            order = _ORDER if delay > 2.0 * period else 2
            self.delays = [blocks.pade_delay(delay * (delay > 1e-3 * period), order), blocks.averaged_hold(period)]
        self.size = sum(len(block) - 1 for block in (self.controller, *self.delays) if block is not None)


class _Network:
    """Hands out states to blocks in turn. A signal is a row of coefficients on ``rows``' columns."""

    def __init__(self, rows: Array, mechanics: Mechanics, first: int, opened: int, set_point: Array) -> None:
        self.rows, self.next, self._at = rows, np.zeros_like(rows), first
        motion = rows[: len(mechanics.dynamics)]
        self._error = np.outer(mechanics.set_points[:, opened], set_point) - mechanics.sensed_position @ motion
        self._reading, self._rate = mechanics.reading @ motion, mechanics.motor_rate @ motion
        self._feedforward = mechanics.feedforward @ motion
        self._sensed, self._opened, self._set_point = mechanics.sensed_motor @ motion, opened, set_point
        self.law_demands = np.zeros_like(self._sensed)

    def through(self, block: Array, *inputs: Array) -> Array:
        if block.shape == (1, 1):
            return inputs[0]
        own = slice(self._at, self._at + len(block) - 1)
        result = block @ np.concatenate([self.rows[own], inputs])
        self.next[own], self._at = result[:-1], own.stop
        return np.asarray(result[-1])

    def run_law(self, law: _UserLaw) -> None:
        own, commands = slice(self._at, self._at + law.size), np.zeros_like(self._sensed)
        commands[self._opened] = self._set_point
        result = law.matrix @ np.concatenate([self.rows[own], self._sensed, self._reading, self._rate, commands])
        self.next[own], self.law_demands, self._at = result[: law.size], result[law.size :], own.stop

    def demand(self, servo: _Servo, otherwise: Array) -> Array:
        j = servo.index
        if servo.is_controlled:  # its effort is the whole demand
            return otherwise if j == self._opened else self.law_demands[j]
        if servo.controller is not None:
            otherwise = self.through(servo.controller, self._error[j], 0.0 * otherwise, self._rate[j], self._reading[j])
        return np.asarray(otherwise + self._feedforward[j])


def _continuous_part(
    mechanics: Mechanics, servos: list[_Servo], law: _UserLaw | None, opened: int, size: int, loaded: bool
) -> Array:
    """Return the rates of change of the states, and of the sampled servos' held demands and the set point."""
    moving, sampled = len(mechanics.dynamics), [servo for servo in servos if servo.is_sampled]
    rows = np.eye(size + len(sampled) + 1)
    network, held = _Network(rows, mechanics, moving, opened, rows[-1] * (not loaded)), iter(rows[size:])
    if law and not law.is_sampled:
        network.run_law(law)
    efforts = []
    for servo in servos:
        if servo.is_sampled:
            demand = next(held)
        else:
            demand = network.demand(servo, rows[-1])
            for block in servo.delays:
                demand = network.through(block, demand)
        efforts.append(network.through(servo.lag, demand))
    inputs = mechanics.effort_input[:, [servo.index for servo in servos]]
    network.next[:moving] = mechanics.dynamics @ rows[:moving] + inputs @ efforts
    network.next[:moving, -1] += loaded * mechanics.load_input[:, opened]
    return network.next


def _others_drift(point: OperatingPoint, law: _UserLaw | None, opened: int) -> bool:
    s, t = point.settings, point.tunings
    servoed = (point.modes == POSITION_MODE) & (t["stiffness"] + t["integrates"] > 0.0)
    if law:
        if law.size and not set(point.controlled) <= set(closed_servos(point)):
            return True  # its states for a joint that is off keep what they have
        servoed |= (point.modes == POSITION_MODE) & law.stiff
    held = (point.modes == BRAKE_MODE) | (servoed & (s["dead_motor"] + s["stuck_encoder"] == 0.0))
    held |= point.posture.structure.mimics
    # Integrators that a closed chain sets against each other keep whatever strain they have.
    integrates = t["integrates"].any() or (law and law.size)
    return not np.delete(held, opened).all() or bool(point.posture.structure.constraints and integrates)


def open_cycle(point: OperatingPoint, opened: int, *, loaded: bool = False) -> Cycle:
    mechanics, period = linear_mechanics(point), float(point.tunings["period"][opened])
    if np.abs(mechanics.effort_input[:, opened]).max(initial=0.0) < 1e-18:
        raise MetError(
            f"{point.joints[opened]} cannot move: a closed chain holds it still, so it has no loop; "
            "open a constraint, or release the brakes"
        )
    servos = [_Servo(point, index, opened) for index in closed_servos(point)]
    sampled, moving = [servo for servo in servos if servo.is_sampled], len(mechanics.dynamics)
    law = _UserLaw(point, opened) if any(servo.is_controlled for servo in servos) else None
    flowing = moving + sum(len(servo.lag) - 1 + servo.size * (not servo.is_sampled) for servo in servos)
    flowing += law.size if law and not law.is_sampled else 0
    size = flowing + sum(servo.size for servo in sampled) + (law.size if law and law.is_sampled else 0)
    if size > MOST_STATES:
        raise MetError(
            f"the loop has {size} states, and the analysis takes up to {MOST_STATES}; each beam element is six, so "
            "use fewer elements, or brake the joints that do not matter"
        )

    rows = np.eye(size + 2)
    network = _Network(rows, mechanics, flowing, opened, rows[-1] * (not loaded))
    if law and law.is_sampled:
        network.run_law(law)
    new = [network.through(servo.delays[0], network.demand(servo, rows[-2])) for servo in sampled]
    # Blocks take their states in the order in which they are run, so these come after all of those.
    old = [network.through(servo.delays[1], demand) for servo, demand in zip(sampled, new, strict=True)]

    rates, count = (
        _continuous_part(mechanics, servos, law, opened, flowing, loaded),
        min(math.ceil(period / _DETAIL), _MOST_DETAILS),
    )
    shown, link = {k / count for k in range(count)}, np.array([mechanics.link_position, mechanics.link_rate])[:, opened]
    state, links, leaps = rows[:flowing], [], {}
    with np.errstate(over="ignore", invalid="ignore"):
        for start, end in pairwise(sorted({*shown, *(servo.arrival for servo in sampled), 1.0})):
            if start in shown:
                links.append(link @ state[:moving])
            if (span := round(end - start, 12)) not in leaps:
                leaps[span] = expm(rates * (period * (end - start)))[:flowing]
            held = [new[k] if start >= servo.arrival else old[k] for k, servo in enumerate(sampled)]
            state = leaps[span] @ np.concatenate([state, held, rows[-1:]])
    if not np.isfinite(state).all():
        raise MetError("another joint's loop overflows within one sample of this one; lower its gains first")
    sensors = np.vstack(
        [mechanics.sensed_position[opened], mechanics.reading[opened], mechanics.motor_rate[opened], link]
    )
    transition = np.vstack([state, network.next[flowing:size]])
    padded = sensors @ rows[:moving, :size]
    junction = None
    if opened in point.controlled:
        demand = network.law_demands[opened]
        scale = float(np.abs(demand[:size]).max()) or 1.0
        padded[SENSED], padded[READING] = 0.0, demand[:size] / scale
        junction = Junction(point.tunings[opened], POSITION_MODE, np.array([[demand[-1], 0.0, 0.0, scale]]))
    return Cycle(
        period, transition, padded, np.stack(links, axis=1), _others_drift(point, law, opened), junction, loaded
    )


def other_rates_are_stable(point: OperatingPoint, index: int) -> bool:
    """Return whether the arm is stable with each other sample rate exact in turn.

    A continuous equivalent does not show a servo whose gain is too high for its own rate.
    """
    periods = point.tunings["period"]
    # The longest delay is the one that most needs its own line.
    by_delay = sorted(closed_servos(point), key=lambda j: point.tunings["delay"][j])
    for j in {periods[j]: j for j in by_delay if periods[j] != periods[index]}.values():
        try:
            cycle = open_cycle(point, j)
        except MetError:  # it is locked
            continue
        controller = cycle.junction or Controller.of(point.tunings[j], int(point.modes[j]))
        if controller.matrix.any() and not replace(cycle, others_drift=True).is_stable(controller):
            return False
    return True
