"""The loads of point-to-point springs and constant torques."""

import math

from met_gui.dynamics.algebra import apply, dot, scale, subtract, vector
from met_gui.dynamics.bias import apply_load
from met_gui.dynamics.compiling import Record, Records, inlined, kernel, signed
from met_gui.dynamics.kinematics import frame_origin, frame_rotation, point_motion
from met_gui.model.geometry import ZERO, Array, Vector


@inlined
def spring_span(spring: Record, frames: Records, placed: Records) -> Vector:
    return subtract(frame_origin(frames[spring.frame], placed), frame_origin(frames[spring.other], placed))


@kernel
def apply_springs(
    bodies: Records, frames: Records, work: Records, v: Array, springs: Records, torques: Records
) -> None:
    """Call after ``find_bias``."""
    for k in range(len(springs)):
        spring = springs[k]
        frame, other, span = frames[spring.frame], frames[spring.other], spring_span(spring, frames, work)
        length = math.sqrt(dot(span, span))
        along = scale(1.0 / length if length else 0.0, span)
        spring.tension = spring.stiffness * (length - spring.rest_length)
        if spring.damping:
            near = point_motion(bodies, work, v, signed(frame.body), frame_origin(frame, work))[0]
            far = point_motion(bodies, work, v, signed(other.body), frame_origin(other, work))[0]
            spring.tension += spring.damping * dot(along, subtract(near, far))
        apply_load(frame, work, scale(-spring.tension, along), ZERO)
        apply_load(other, work, scale(spring.tension, along), ZERO)
    for k in range(len(torques)):
        frame, other = frames[torques[k].frame], frames[torques[k].other]
        moment = apply(frame_rotation(other, work), vector(torques[k].moment))
        apply_load(frame, work, ZERO, moment)
        apply_load(other, work, ZERO, scale(-1.0, moment))
