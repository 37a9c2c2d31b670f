"""The plant of one joint's controller, prepared so that trying other gains is cheap."""

import math
from collections.abc import Callable

import numpy as np

from met_gui.analysis.conditions.operating_point import OperatingPoint
from met_gui.analysis.linear.blocks import pade_phase
from met_gui.analysis.linear.controller import COMMAND_RATE, ENCODER, ERROR, TACHOMETER, Complex, Controller
from met_gui.analysis.linear.cycle import (
    LINK,
    LINK_RATE,
    LONGEST_OWN_LINE,
    OWN_ORDER,
    RATE,
    READING,
    SENSED,
    open_cycle,
)
from met_gui.analysis.linear.schur_form import SchurForm
from met_gui.model.geometry import Array
from met_gui.servo.records import VELOCITY_MODE

_POINTS_PER_DECADE = 24
_ROUND_A_POLE = np.array([-8.0, -3.0, -1.0, -0.3, 0.3, 1.0, 3.0, 8.0])  # in its own half-widths
_LARGEST_CHANGE = 0.25  # of the complex logarithm between neighbours: 14° or 2.2 dB
_FINEST = 1e-8  # relative spacing
_MOST_POINTS = 20_000
_TURNS_FOLLOWED = 8  # of a delay's phase


def fed_back(gains: Complex, sensors: Complex) -> Complex:
    """Return what a controller with these gains on its inputs takes from its demand, for these sensors' responses."""
    return np.asarray(
        gains[ERROR] * sensors[SENSED] - gains[ENCODER] * sensors[READING] - gains[TACHOMETER] * sensors[RATE]
    )


def loop_responses(
    controller: Controller, inner: Controller | None, frequency: Array, sensors: Complex, shared: Complex | None
) -> Complex:
    """Return the open and the closed loop of a controller on a plant, or on several side by side."""
    gains = controller.response(frequency)
    open_loop = fed_back(gains, sensors)
    if controller.mode == VELOCITY_MODE:
        return np.array([open_loop, gains[COMMAND_RATE] * sensors[LINK_RATE] / (1.0 + open_loop)])
    closed_loop = gains[ERROR] * sensors[LINK] / (1.0 + open_loop)
    if shared is not None:
        closed_loop += shared[LINK] - fed_back(gains, shared) * sensors[LINK] / (1.0 + open_loop)
    if inner:
        inner_gains = inner.response(frequency)
        open_loop = fed_back(gains - inner_gains, sensors) / (1.0 + fed_back(inner_gains, sensors))
    return np.array([open_loop, closed_loop])


class Plant:
    """From a joint's controller output to its sensors. Its delay, lag and feed-forward of gravity are part of this."""

    def __init__(self, point: OperatingPoint, index: int) -> None:
        self.cycle = cycle = open_cycle(point, index)
        self.period, s, t = cycle.period, point.settings[index], point.tunings[index]
        self._long_delay = t["delay_samples"] if t["delay_samples"] > LONGEST_OWN_LINE else 0.0
        self._followed_to = _TURNS_FOLLOWED / t["delay"] if t["delay"] else math.inf  # [Hz]

        size, period = len(cycle.transition), self.period
        inertia = s["rotor_inertia"] if s["gear_compliance"] else point.inertia(point.joints[index])
        transition, inputs = cycle.transition[:, :size], cycle.transition[:, size:].T
        sight = np.array([1.0, 1.0, period, 1.0, period]) @ np.abs(cycle.sensors)
        self._form = SchurForm(transition, inputs, cycle.sensors, np.abs(inputs[0]) * inertia / period**2, sight)
        self._shares_set_point = bool(inputs[1].any())
        self.poles = cycle.continuous(self._form.changes)

        grid = self._first_grid()
        self.frequency, self.sensors = self.refine(grid, self.response(grid), self.response)

    def response(self, frequency: Array) -> Complex:
        """Return a row for each of the cycle's sensors."""
        angles = 2 * np.pi * self.period * frequency
        result = self._form.response(angles)
        if samples := self._long_delay:  # the true delay takes the place of the cycle's approximant
            result *= np.exp(1j * (pade_phase(2.0 * samples * np.tan(0.5 * angles), OWN_ORDER) - samples * angles))
        return result

    def loops(self, controller: Controller, frequency: Array | None = None, inner: Controller | None = None) -> Complex:
        """Return two rows: the open loop, and the closed loop from set point to link. By default on the own grid.

        ``inner`` is a part of the controller that stays closed. In velocity mode the closed loop is between rates.
        """
        sensors = self.sensors if frequency is None else self.response(frequency)
        frequency = self.frequency if frequency is None else frequency
        return loop_responses(controller, inner, frequency, sensors, self.shared_response(frequency))

    def shared_response(self, frequency: Array) -> Complex | None:
        """Return what the sensors see of the set point, if through a transmission other motors follow it too."""
        return self._form.response(2 * np.pi * self.period * frequency, 1) if self._shares_set_point else None

    def is_stable(self, controller: Controller) -> bool:
        return self.cycle.is_stable(controller)

    def refine(self, frequency: Array, values: Complex, evaluate: Callable[[Array], Complex]) -> tuple[Array, Complex]:
        """Add frequencies until no row of ``values`` changes much between neighbours.

        A long delay turns the phase hundreds of times. Later turns are followed only where the gain is as high again.
        """
        while len(frequency) < _MOST_POINTS:
            sizes = np.abs(values)
            allowed = _LARGEST_CHANGE * np.minimum(sizes[:, 1:], sizes[:, :-1])
            steep = np.abs(values[:, 1:] - values[:, :-1]) > allowed
            if (late := frequency[1:] > self._followed_to).any():
                level = 0.9 * sizes[:, 1:][:, ~late & (frequency[1:] > 0.25 * self._followed_to)].max(axis=1)
                high = np.maximum(sizes[:, 1:], sizes[:, :-1]) > level[:, None]
                steep |= np.diff(frequency) * _TURNS_FOLLOWED > 0.25 * self._followed_to
                steep &= ~late | high | (np.abs(np.diff(sizes)) > allowed)
            coarse = np.flatnonzero(steep.any(axis=0) & (np.diff(frequency) > _FINEST * frequency[1:]))
            coarse = coarse[frequency[coarse] < 0.999 * frequency[-1]]  # a zero at the Nyquist frequency has no bottom
            if not coarse.size:
                break
            added = (frequency[coarse, None] + np.diff(frequency)[coarse, None] * [0.25, 0.5, 0.75]).ravel()
            frequency, values = np.concatenate([frequency, added]), np.hstack([values, evaluate(added)])
            order = np.argsort(frequency)
            frequency, values = frequency[order], values[:, order]
        return frequency, values

    def _first_grid(self) -> Array:
        """Return even steps of the logarithm, and a cluster on each resonance, which a zero beside it could hide."""
        nyquist = 0.5 / self.period
        lowest = min(2e-4, 1e-4 * nyquist)
        even = np.geomspace(lowest, nyquist, round(_POINTS_PER_DECADE * math.log10(nyquist / lowest)))
        sharp = self.poles[np.abs(self.poles.real) < 0.2 * self.poles.imag]
        widths = np.maximum(np.abs(sharp.real), _FINEST * sharp.imag)
        clusters = (sharp.imag[:, None] + widths[:, None] * _ROUND_A_POLE).ravel() / (2 * np.pi)
        # A delay turns the phase evenly with frequency, and whole turns between neighbours would not show.
        linear = np.linspace(0.0, min(nyquist, self._followed_to), 4 * _TURNS_FOLLOWED, endpoint=False)
        added = np.concatenate([clusters, linear])
        return np.unique(np.concatenate([even, added[(added > lowest) & (added < nyquist)]]))
