"""Links, beams, rotors and gearboxes as the tick steps them."""

from dataclasses import dataclass

import numpy as np

from met_gui.analysis.conditions.links import drive_coordinates, motions_left
from met_gui.analysis.conditions.operating_point import OperatingPoint
from met_gui.errors import MetError
from met_gui.model.geometry import Array
from met_gui.servo.records import BRAKE_MODE


@dataclass(frozen=True, slots=True)
class Mechanics:
    """Matrices on the state: the coordinates that can move, then their rates. Outputs have a row for each joint."""

    transition: Array  # over one tick
    effort_input: Array  # a column for each motor
    link_position: Array
    sensed_position: Array  # where the servo takes the link to be
    motor_rate: Array
    feedforward: Array


def linear_mechanics(point: OperatingPoint) -> Mechanics:
    s, h, links = point.settings, point.step, point.posture.links
    link, motor = drive_coordinates(links, s)
    motions = motions_left(links, np.vstack([link[s["jammed"] > 0.0], motor[point.modes == BRAKE_MODE]]))
    link, motor, bodies = link @ motions, motor @ motions, motions[: len(links.free)]
    twist, size = motor - link, link.shape[1]

    k, c, beta = s["stiffness"], s["gear_damping"], s["beta"]
    gear_inertia = 0.25 * k * h * h * (1.0 + 3.0 * beta) + 0.5 * c * h * (1.0 + beta)
    # A beam's damper takes the rate at the step's end. A spring's takes an estimate of that in mid-step.
    beam_inertia = np.diag(h * (0.25 * h * links.beam_stiffness + links.beam_damping))
    inertia = (
        bodies.T @ (links.inertia + beam_inertia + 0.5 * h * links.damping) @ bodies + (twist.T * gear_inertia) @ twist
    )
    inertia += (motor.T * (s["rotor_inertia"] + 0.5 * h * s["viscous"])) @ motor
    middle, rate = np.hstack([bodies, 0.5 * h * bodies]), np.hstack([0.0 * bodies, bodies])
    loads = (links.stiffness + np.diag(links.beam_stiffness)) @ middle
    loads += (links.damping + np.diag(links.beam_damping)) @ rate
    gear = np.hstack([k[:, None] * twist, (k * h * (0.5 + beta) + c)[:, None] * twist])
    viscous = np.hstack([0.0 * motor, s["viscous"][:, None] * motor])
    resisting = bodies.T @ loads + twist.T @ gear + motor.T @ viscous
    try:
        acceleration = np.linalg.solve(inertia, np.hstack([-resisting, motor.T]))
    except np.linalg.LinAlgError:
        raise MetError("a joint moves no inertia in this pose; give its motor an inertia, or its link a mass") from None

    change = np.vstack([0.5 * h * h * acceleration, h * acceleration])
    transition = np.eye(2 * size) + h * np.eye(2 * size, k=size) + change[:, : 2 * size]
    feedforward = s["feedforward"][:, None] * (links.feedforward @ middle)
    reading = np.hstack([np.where(s["reads_motor"][:, None] > 0.0, motor, link), 0.0 * link])
    return Mechanics(
        transition,
        effort_input=change[:, 2 * size :],
        link_position=np.hstack([link, 0.0 * link]),
        sensed_position=reading - (s["reads_motor"] * s["gear_compliance"])[:, None] * feedforward,
        motor_rate=np.hstack([0.0 * motor, motor]),
        feedforward=feedforward,
    )
