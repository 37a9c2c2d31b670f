"""The arm from one joint's controller output to its sensors, with the other loops closed, over one cycle.

A cycle is the time after which all the servos sample as they did before: one tick, unless some are slower.
Its matrices come from running the tick on rows of coefficients instead of numbers.
"""

import math
from dataclasses import dataclass

import numpy as np

from met_gui.analysis.conditions.operating_point import OperatingPoint
from met_gui.analysis.linear.controller import Controller
from met_gui.analysis.linear.mechanics import linear_mechanics
from met_gui.errors import MetError
from met_gui.model.geometry import Array
from met_gui.servo.records import POSITION_MODE

MOST_STATES = 1000
MOST_CYCLE_TICKS = 10_000
MOST_CYCLE_SAMPLES = 200
SENSED, RATE, LINK = range(3)


@dataclass(frozen=True, slots=True)
class Cycle:
    """Columns are the state at the start of the cycle, then the joint's controller output at each of its samples."""

    transition: Array  # (states, columns)
    sensors: Array  # (samples, 3, columns): SENSED, RATE and LINK
    link_position: Array  # (ticks, columns)


class _Drive:
    """Where one servo keeps its states, and how a demand becomes an effort."""

    def __init__(self, point: OperatingPoint, index: int, opened: int, first_state: int) -> None:
        s = point.settings[index]
        self.index, self.period, self.delay = index, int(s["sample_ticks"]), int(s["delay_ticks"])
        self.first_sample = int(point.countdowns[index]) - int(point.countdowns[opened])
        self.lag_mean, self.lag_remaining = float(s["lag_mean"]), float(s["lag_remaining"])
        self.controller = None if index == opened or s["stuck_encoder"] else Controller.of(s, point.step)
        self.own_states = slice(first_state, first_state + (self.controller.size if self.controller else 0))
        # The demands that are still to be used, newest first. A servo with no delay that samples each tick needs none.
        kept = self.delay if self.period == 1 else math.ceil(self.delay / self.period) + 1
        self.demands = slice(self.own_states.stop, self.own_states.stop + kept)
        self.end = self.demands.stop + (self.lag_mean > 0.0)

    def ticks_since_sample(self, tick: int) -> int:
        return (tick - self.first_sample) % self.period

    def effort(self, rows: Array, tick: int, new_demand: Array | None) -> Array:
        demands = rows[self.demands]
        if new_demand is not None:
            demands = np.vstack([new_demand, demands])
            rows[self.demands] = demands[:-1]
        target: Array = demands[-((self.ticks_since_sample(tick) - self.delay) // self.period)]
        if not self.lag_mean:
            return target
        gap = rows[self.end - 1] - target
        rows[self.end - 1] = target + self.lag_remaining * gap
        return np.asarray(target + self.lag_mean * gap)


def _require_tractable(states: int, ticks: int, samples: int) -> None:
    if states > MOST_STATES:
        raise MetError(
            f"the loop has {states} states, and the analysis takes up to {MOST_STATES}; each sample of delay on each "
            "joint is one and each beam element six, so shorten the delays, lower sample_hz, use fewer elements, "
            "or brake the joints that do not matter"
        )
    if ticks > MOST_CYCLE_TICKS or samples > MOST_CYCLE_SAMPLES:
        raise MetError(
            f"the servos' sample periods repeat only after {ticks} ticks ({samples} samples of this joint), and the "
            f"analysis takes up to {MOST_CYCLE_TICKS} ({MOST_CYCLE_SAMPLES}); choose rates that divide one another"
        )


def open_cycle(point: OperatingPoint, opened: int) -> Cycle:
    mechanics = linear_mechanics(point)
    if np.abs(mechanics.motor_rate[opened]).max(initial=0.0) < 1e-9:
        raise MetError(
            f"{point.joints[opened]} cannot move: a closed chain holds it still, so it has no loop; "
            "open a constraint, or release the brakes"
        )
    size = moving = len(mechanics.transition)
    drives = []
    for index in np.flatnonzero((point.modes == POSITION_MODE) & (point.settings["dead_motor"] == 0.0)).tolist():
        drives.append(_Drive(point, index, opened, size))
        size = drives[-1].end
    ticks = math.lcm(*(drive.period for drive in drives))
    samples = ticks // int(point.settings["sample_ticks"][opened])
    _require_tractable(size, ticks, samples)

    rows, inputs = np.eye(size, size + samples), np.eye(samples, size + samples, size)
    sensors: list[tuple[Array, Array, Array]] = []
    positions = []
    for tick in range(ticks):
        motion = rows[:moving]
        sensed, rate = mechanics.sensed_position @ motion, mechanics.motor_rate @ motion
        feedforward = mechanics.feedforward @ motion
        positions.append(mechanics.link_position[opened] @ motion)
        efforts = np.zeros_like(sensed)
        for drive in drives:
            j, demand = drive.index, None
            if not drive.ticks_since_sample(tick):
                demand = feedforward[j]
                if j == opened:
                    demand = demand + inputs[len(sensors)]
                    sensors.append((sensed[j], rate[j], positions[-1]))
                elif drive.controller:
                    demand = demand + drive.controller.sample(rows[drive.own_states], -sensed[j], rate[j])
            efforts[j] = drive.effort(rows, tick, demand)
        rows[:moving] = mechanics.transition @ motion + mechanics.effort_input @ efforts
    return Cycle(rows, np.array(sensors), np.array(positions))


def close_cycle(cycle: Cycle, controller: Controller) -> tuple[Array, Array]:
    """Return the closed loop's transition, and the link's position at each tick. The last state is the set point."""
    plant_size, columns = cycle.transition.shape
    size = plant_size + controller.size + 1
    signals = np.zeros((columns, size))  # what each of the cycle's columns is, in the closed loop's state
    signals[:plant_size, :plant_size] = np.eye(plant_size)
    transition = np.eye(size)
    for k, sensors in enumerate(cycle.sensors):
        sensed, rate, _ = sensors @ signals
        signals[plant_size + k] = controller.sample(transition[plant_size:-1], transition[-1] - sensed, rate)
    transition[:plant_size] = cycle.transition @ signals
    return transition, cycle.link_position @ signals
