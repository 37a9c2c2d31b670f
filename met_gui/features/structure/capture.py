"""Fixtures and ports: how an approach stands against its envelope, and the spring with which a capture begins.

A grapple or a latch first snares, as a damped spring whose stiffness rises from nothing. It then pulls its frames
together while its compliance falls to zero, and ends as a weld. So no load depends on the length of the step.
"""

import math

from met_gui.dynamics.algebra import (
    Matrix,
    add,
    apply,
    dot,
    length,
    matrix,
    rotation_vector,
    subtract,
    times,
    times_transpose,
    vector,
)
from met_gui.dynamics.kinematics import frame_origin, frame_rotation, point_motion
from met_gui.engine.feature_calls import Shared
from met_gui.features.structure.state import ANY, Space
from met_gui.jit.compiling import Record, inlined, kernel, signed
from met_gui.model.geometry import Vector

REACH = 0.1  # [m] of a grapple, unless it is told otherwise, for a payload that declares no fixture
QUICK_SNARE, QUICK_RIGIDISING = 0.05, 0.5  # [s] for such a payload
_FREQUENCY = 60.0  # [rad/s] of the lighter of the payload and the arm on the spring, unless its stiffness is given
_DAMPING_RATIO = 0.7

# The distance, the angle, the relative speed and rate of turn, and the closing part of that speed.
Approach = tuple[float, float, float, float, float]


@inlined
def _fitting_pose(frame: Record, fitting: Record, shared: Shared) -> tuple[Matrix, Vector]:
    R = frame_rotation(frame, shared.scratch.work)
    return times(R, matrix(fitting.rotation)), add(
        frame_origin(frame, shared.scratch.work), apply(R, vector(fitting.offset))
    )


@kernel
def approach(shared: Shared, space: Space, slot: int, frame: int, port: int) -> Approach:
    """Return how a payload's fixture stands to a frame or, unless ``port`` is ANY, its berth to that port."""
    frames, work, bodies, plain = shared.tree.frames, shared.scratch.work, shared.tree.bodies, space.fixtures[0]
    own, other = (
        frames[space.shape[0].world_frame + 1 + slot],
        frames[frame if port == ANY else space.ports[port].frame],
    )
    R_WP, place = _fitting_pose(own, plain if port == ANY else space.fixtures[space.payloads[slot].offer], shared)
    R_WO, other_place = _fitting_pose(other, plain if port == ANY else space.ports[port], shared)
    motion = point_motion(bodies, work, shared.state.v, signed(own.body), place)
    others = point_motion(bodies, work, shared.state.v, signed(other.body), place)
    gap, velocity, spin = subtract(place, other_place), subtract(motion[0], others[0]), subtract(motion[1], others[1])
    angle = length(rotation_vector(times_transpose(R_WP, R_WO)))
    return length(gap), angle, length(velocity), length(spin), -dot(velocity, gap) / (length(gap) + 1e-300)


@inlined
def first_excess(fitting: Record, measures: Approach) -> int:
    """Return the place in the envelope of the first measure that is outside it, or -1."""
    for k in range(4):
        if not measures[k] <= fitting.envelope[k]:
            return k
    return -1


@kernel
def is_held(space: Space, slot: int) -> bool:
    held, grapples = False, space.constraints[space.shape[0].first_grapple :]
    for k in range(len(grapples)):
        held |= grapples[k].active and grapples[k].other == space.shape[0].world_frame + 1 + slot
    return held


@kernel
def nearest_payload(shared: Shared, space: Space, frame: int, port: int) -> int:
    """Return the slot whose approach is nearest, or ANY. For a frame, only payloads that nothing holds count."""
    nearest, chosen = math.inf, ANY
    for slot in range(len(space.payloads)):
        if space.payloads[slot].present and (port != ANY or not is_held(space, slot)):
            distance = approach(shared, space, slot, frame, port)[0]
            if distance < nearest:
                nearest, chosen = distance, slot
    return chosen


@kernel
def begin_snare(constraint: Record, fitting: Record, payload: Record, mass: float) -> None:
    """Make a constraint that has just taken hold a spring that suits a mass."""
    stiffness = fitting.stiffness if fitting.stiffness else mass * _FREQUENCY**2
    damping = 2.0 * _DAMPING_RATIO * math.sqrt(stiffness * mass)
    gyration = (payload.inertia[0] + payload.inertia[1] + payload.inertia[2]) / (2.0 * payload.mass)  # [m²]
    constraint.stiffness[0], constraint.stiffness[1] = stiffness, stiffness * gyration
    constraint.damping[0], constraint.damping[1] = damping, damping * gyration
    constraint.age, constraint.is_announced = 0.0, fitting.declared
    constraint.snare_time, constraint.rigidise_time = fitting.snare_time, fitting.rigidise_time


@inlined
def advance_snare(constraint: Record, h: float) -> float:
    """Take a capture on to this step. Return its natural frequency, over that at which it has snared."""
    middle, constraint.age = constraint.age + 0.5 * h, constraint.age + h
    left = min(1.0 - (middle - constraint.snare_time) / constraint.rigidise_time, 1.0)
    constraint.closing = max(left, 0.0)
    return float(min(middle / constraint.snare_time, 1.0) / max(left, 1e-6) ** 2)
