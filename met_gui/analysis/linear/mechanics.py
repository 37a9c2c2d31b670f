"""Links, beams, linkages, rotors and gearboxes in continuous time, and what the servos sense of them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from met_gui.analysis.conditions.links import drive_coordinates, gear_stiffness, motions_left
from met_gui.analysis.conditions.operating_point import OperatingPoint
from met_gui.errors import MetError
from met_gui.model.geometry import Array
from met_gui.servo.records import BRAKE_MODE, POSITION_MODE

# A spring's far end may have no inertia. These give it a little, and damp the mode that results.
_SHORTEST_TIME = 1e-6  # [s]
_LEAST_DAMPING_TIME = 1e-7  # [s]
_LONGEST_LEAD = 5e-4  # [s] the feed-forward of gravity looks half a sample ahead, or half a default tick


@dataclass(frozen=True, slots=True)
class Mechanics:
    """Matrices on the state: the coordinates that can move, then their rates. Outputs have a row for each joint."""

    dynamics: Array  # the state's rate of change
    effort_input: Array  # a column for each motor
    load_input: Array  # a column for a load on each joint, on the link's side of its gear
    link_position: Array
    link_rate: Array
    sensed_position: Array  # what the servo takes from its set point to find its error
    sensed_motor: Array  # the reading, less the wind-up that the controller expects
    reading: Array  # the encoder's
    motor_rate: Array
    feedforward: Array
    set_points: Array  # how much of each joint's set point (a column) each servo follows


def linear_mechanics(point: OperatingPoint) -> Mechanics:
    s, t, links = point.settings, point.tunings, point.posture.links
    link, output, motor = drive_coordinates(links, s)
    still = (s["jammed"] > 0.0) | point.bystanders  # a door that topples by itself is no fault of any loop
    motions = motions_left(links, np.vstack([link[still], motor[point.modes == BRAKE_MODE]]))
    link, twist, motor, bodies = link @ motions, (motor - output) @ motions, motor @ motions, motions[: len(links.free)]
    size = link.shape[1]

    springs = (bodies.T * links.beam_stiffness) @ bodies + (twist.T * gear_stiffness(s)) @ twist
    stiffness = springs + bodies.T @ links.stiffness @ bodies
    damping = bodies.T @ (links.damping + np.diag(links.beam_damping)) @ bodies + _LEAST_DAMPING_TIME * springs
    damping += (twist.T * s["gear_damping"]) @ twist + (motor.T * s["viscous"]) @ motor
    inertia = bodies.T @ links.inertia @ bodies + (motor.T * s["rotor_inertia"]) @ motor
    inertia += _SHORTEST_TIME**2 * springs + _LEAST_DAMPING_TIME * damping
    try:
        acceleration = np.linalg.solve(inertia, np.hstack([-stiffness, -damping, motor.T, link.T]))
    except np.linalg.LinAlgError:
        raise MetError("a joint moves no inertia in this pose; give its motor an inertia, or its link a mass") from None

    def position(rows: Array) -> Array:
        return np.concatenate([rows, 0.0 * rows], axis=1)

    def rate(rows: Array) -> Array:
        return np.concatenate([0.0 * rows, rows], axis=1)

    works = s["stuck_encoder"][:, None] == 0.0
    reading, motor_rate = position(works * np.where(t["reads_motor"][:, None] > 0.0, motor, link)), rate(works * motor)
    weights = t["feedforward"][:, None] * links.feedforward
    # The controller allows for the wind-up of each gear under the weight that it expects.
    sensed = np.linalg.solve(np.eye(len(s)) + t["nominal_compliance"][:, None] * weights, reading)
    feedforward = weights @ sensed + np.minimum(0.5 * t["period"], _LONGEST_LEAD)[:, None] * (weights @ motor_rate)
    set_points = links.structure.transmission * ((point.modes == POSITION_MODE) | np.eye(len(s), dtype=bool))
    return Mechanics(
        dynamics=np.vstack([rate(np.eye(size)), acceleration[:, : 2 * size]]),
        effort_input=rate(acceleration[:, 2 * size : -len(link)].T).T,
        load_input=rate(acceleration[:, -len(link) :].T).T,
        link_position=position(link),
        link_rate=rate(link),
        sensed_position=set_points @ links.structure.motions @ sensed,
        sensed_motor=sensed,
        reading=reading,
        motor_rate=motor_rate,
        feedforward=feedforward,
        set_points=set_points,
    )


def feedforward_changes(channel: Callable[[str], Array], point: OperatingPoint, index: int) -> Array:
    """Return the changes of a joint's feed-forward of gravity, which belong to the plant."""
    links, tuning = point.posture.links, point.tunings[index]
    share = 0.0 if index in point.controlled else tuning["feedforward"]
    slopes = share * links.feedforward[index] @ links.structure.transmission
    effort, lead = np.zeros_like(channel("loop.injection")), 0.5 * min(point.step, tuning["period"])
    for name, slope in zip(point.joints, slopes, strict=True):
        if slope:
            effort += slope * (channel(f"{name}.position") + lead * channel(f"{name}.rate"))
    return effort
