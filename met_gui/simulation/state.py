"""Everything that the compiled loop reads and writes, allocated once."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from met_gui.dynamics.compiling import Records, record_type
from met_gui.dynamics.mechanism import Mechanism
from met_gui.dynamics.tree import new_work
from met_gui.model.geometry import Array
from met_gui.model.manipulator import Manipulator
from met_gui.motion.chirp import CHIRP
from met_gui.motion.records import PLAN
from met_gui.servo.records import DRIVE_STATE, SETTINGS, joint_settings
from met_gui.simulation.coupling import ROUTE

LIVE_DELAY_LIMIT = 0.1  # [s] room for a delay that is set during a run

RUN = record_type(
    tick=np.int64,
    applied=np.int64,  # operations so far, which orders commands and snapshots within a tick
    step=float,
    gravity=3,
    tool=np.uint32,
    stopped=np.bool_,
    loaded=np.bool_,  # some frame may have a push on it
    trajectory_waits=np.bool_,
    engaged=np.bool_,  # some joint may be
)
PUSH = record_type(force=3, moment=3, end_tick=np.int64)


class State(NamedTuple):
    """All that a run's future depends on, besides the tree and the trajectory table. Views of one buffer."""

    run: Records  # RUN, one
    q: Array
    v: Array
    acceleration: Array  # of the last tick
    start: Array  # the q that a reset returns to
    settings: Records  # SETTINGS, one a drive
    drives: Records  # DRIVE_STATE
    plans: Records  # PLAN
    routes: Records  # ROUTE
    chirp: Records  # CHIRP, one
    pushes: Records  # PUSH, one a frame
    delay_lines: Array  # (drives, ticks)


class Scratch(NamedTuple):
    work: Records  # BODY_WORK
    middle_q: Array
    middle_v: Array
    drives_before: Records  # to return to if the tick fails
    plans_before: Records
    drive_order: NDArray[np.uint32]  # leaders before their followers


def view_state(buffer: Array, like: State) -> State:
    """Return the state that lives in a buffer, with the shapes of another."""
    pieces = np.split(buffer.view(np.uint8), np.cumsum([part.nbytes for part in like])[:-1])
    return State(*(piece.view(part.dtype).reshape(part.shape) for piece, part in zip(pieces, like, strict=True)))


def allocate_state(joints: int, frames: int, delay_ticks: int) -> tuple[Array, State]:
    shapes = State(
        run=np.empty(1, RUN),
        q=np.empty(joints),
        v=np.empty(joints),
        acceleration=np.empty(joints),
        start=np.empty(joints),
        settings=np.empty(joints, SETTINGS),
        drives=np.empty(joints, DRIVE_STATE),
        plans=np.empty(joints, PLAN),
        routes=np.empty(joints, ROUTE),
        chirp=np.empty(1, CHIRP),
        pushes=np.empty(frames, PUSH),
        delay_lines=np.empty((joints, delay_ticks + 1)),
    )
    buffer = np.zeros(sum(part.nbytes for part in shapes) // 8)
    return buffer, view_state(buffer, shapes)


def longest_delay(manipulator: Manipulator) -> float:
    return max([LIVE_DELAY_LIMIT, *(joint.drive.servo.delay for joint in manipulator.moving_joints)])


def build_state(mechanism: Mechanism, q: Array, gravity: Array, step: float) -> tuple[Array, State]:
    """Return the constants of a new run. A reset operation then puts the arm at ``q``."""
    manipulator = mechanism.manipulator
    joints = manipulator.moving_joints
    buffer, state = allocate_state(
        len(joints), len(mechanism.tree.frames), math.ceil(longest_delay(manipulator) / step)
    )
    state.run["step"], state.run["gravity"], state.run["tool"] = step, gravity, mechanism.frame_index(None)
    state.start[:] = q
    state.drives["body"] = mechanism.joint_bodies
    for index, joint in enumerate(joints):
        state.settings[index] = joint_settings(joint, step)
        plan = state.plans[index]
        plan["lower"], plan["upper"] = joint.limits
        plan["rate_limit"], plan["acceleration_limit"] = joint.drive.rate_limit, joint.drive.acceleration_limit
        if joint.mimic:
            plan["follows"], plan["leader"] = True, manipulator.joint_index(joint.mimic.leader)
            plan["multiplier"], plan["offset"] = joint.mimic.multiplier, joint.mimic.offset
    _slow_leaders_for_followers(state.plans, _leaders_first(manipulator))
    mass_matrix = mechanism.mass_matrix(q)
    state.plans["rounding_time"] = _rounding_time(mass_matrix, state.settings)
    _damp_unresolved_gear_modes(mass_matrix, state.settings, step)
    return buffer, state


def build_scratch(mechanism: Mechanism, state: State) -> Scratch:
    order = np.array(_leaders_first(mechanism.manipulator), np.uint32)
    return Scratch(
        new_work(mechanism.tree), state.q.copy(), state.v.copy(), state.drives.copy(), state.plans.copy(), order
    )


def _leaders_first(manipulator: Manipulator) -> list[int]:
    def depth(index: int) -> int:
        mimic = manipulator.moving_joints[index].mimic
        return 1 + depth(manipulator.joint_index(mimic.leader)) if mimic else 0

    return sorted(range(len(manipulator.moving_joints)), key=depth)


def _slow_leaders_for_followers(plans: Records, leaders_first: list[int]) -> None:
    for index in reversed(leaders_first):
        plan = plans[index]
        if plan["follows"] and plan["multiplier"]:
            leader = plans[plan["leader"]]
            for limit in ("rate_limit", "acceleration_limit"):
                leader[limit] = min(leader[limit], plan[limit] / abs(plan["multiplier"]))


def _rounding_time(mass_matrix: Array, settings: Records) -> float:
    """Return 4.5/ω of the slowest link on its gearbox, within 0.03 to 1 s. Sharper corners leave it rattling.

    The gains have no say, so that two tunings are compared on the same command.
    """
    slowest = np.sqrt(np.abs(np.diag(mass_matrix)) * settings["gear_compliance"]).max(initial=0.0)
    return float(np.clip(4.5 * slowest, 0.03, 1.0))


def _damp_unresolved_gear_modes(mass_matrix: Array, settings: Records, step: float) -> None:
    """Set β = min(1, (ω·h/2)²), or a gear mode faster than the step rattles in its backlash and gains energy."""
    elastic = settings["stiffness"] > 0.0
    if elastic.any():
        rotors = np.where(elastic, 0.0, settings["rotor_inertia"]) + 1e-12 * (1 + np.diag(mass_matrix))
        mobility = np.abs(np.diag(np.linalg.inv(mass_matrix + np.diag(rotors))))[elastic]
        mobility += 1 / settings["rotor_inertia"][elastic]
        settings["beta"][elastic] = np.minimum(1.0, settings["stiffness"][elastic] * mobility * step**2 / 4)
