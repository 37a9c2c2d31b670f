"""Kinematics and dynamics of one manipulator: rigid links on a fixed base, without drives."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from met_gui.dynamics.aba import aba, joint_reaction
from met_gui.dynamics.algebra import add, cross, dot, vector
from met_gui.dynamics.bias import apply_load, find_bias
from met_gui.dynamics.kinematics import frame_jacobian, frame_poses
from met_gui.dynamics.tree import build_tree, frame_names, new_work
from met_gui.errors import MetError, unknown_name
from met_gui.files.parameters import checked_vector
from met_gui.jit.compiling import Records, entry_point
from met_gui.model.geometry import Array, Vector
from met_gui.model.manipulator import Manipulator


@entry_point
def hybrid_dynamics(
    bodies: Records, work: Records, frames: Records, q: Array, v: Array, gravity: Vector, loads: Array, reactions: Array
) -> None:
    """Solve the joints as ``work`` sets them, with a wrench of ``loads`` on each of ``frames``.

    Each joint's force and moment go to ``reactions``, (n, 6).
    """
    find_bias(bodies, work, q, v, gravity)
    for k in range(len(frames)):
        apply_load(frames[k], work, (loads[k, 0], loads[k, 1], loads[k, 2]), (loads[k, 3], loads[k, 4], loads[k, 5]))
    aba(bodies, work)
    for i in range(1, len(bodies)):
        force, moment = joint_reaction(work[i])
        row = bodies[i].velocity_index
        for axis in range(3):
            reactions[row, axis], reactions[row, axis + 3] = force[axis], moment[axis]


@entry_point
def crba(bodies: Records, work: Records, mass_matrix: Array) -> None:
    """Write the zeroed mass matrix by the composite-body method, after a solve with every joint prescribed."""
    for i in range(1, len(bodies)):
        moment, force = vector(work[i].unit_moment), vector(work[i].unit_force)
        row = bodies[i].velocity_index
        j = i
        while j:
            column = bodies[j].velocity_index
            entry = dot(vector(work[j].axis), force if bodies[j].slides else moment)
            mass_matrix[row, column] = mass_matrix[column, row] = entry
            moment = add(moment, cross(vector(work[j].lever), force))
            j = int(bodies[j].parent)


Loads = Mapping[str, ArrayLike]  # frame → force and moment, in world axes at the frame's origin


class Mechanism:
    """Safe to share between threads: each call has its own scratch space."""

    def __init__(self, manipulator: Manipulator) -> None:
        self.manipulator = manipulator
        self.tree = build_tree(manipulator)
        self.size = len(manipulator.moving_joints)
        self.frame_indices = {name: index for index, name in enumerate(frame_names(manipulator))}
        self.joint_bodies = np.argsort(self.tree.bodies["velocity_index"][1:]) + 1  # the body of each joint

    def frame_index(self, name: str | None) -> int:
        """Return a frame's place in the tree; ``None`` is the tool."""
        name = self.manipulator.tool if name is None else name
        if not isinstance(name, str) or name not in self.frame_indices:
            raise unknown_name("frame", name, self.frame_indices)
        return self.frame_indices[name]

    def link_poses(self, q: ArrayLike) -> Array:
        """Return every link's world pose, (links, 4, 4)."""
        return self._poses(q, self.tree.frames[: len(self.manipulator.links)])

    def frame_poses(self, q: ArrayLike, frames: Sequence[str]) -> Array:
        """Return the world poses of these links or frames, (frames, 4, 4)."""
        return self._poses(q, self.tree.frames[[self.frame_indices[name] for name in frames]])

    def pose(self, q: ArrayLike, frame: str | None = None) -> Array:
        index = self.frame_index(frame)
        return self._poses(q, self.tree.frames[index : index + 1]).reshape(4, 4)

    def jacobian(self, q: ArrayLike, frame: str | None = None) -> Array:
        jacobian = np.zeros((6, self.size))
        bodies, frames = self.tree
        frame_jacobian(
            bodies, new_work(len(self.tree.bodies)), frames, self.frame_index(frame), self._vector("q", q), jacobian
        )
        return jacobian

    def mass_matrix(self, q: ArrayLike) -> Array:
        work, _ = self._solve_motion(q, np.zeros(self.size), np.zeros(self.size))
        mass_matrix = np.zeros((self.size, self.size))
        crba(self.tree.bodies, work, mass_matrix)
        return mass_matrix

    def carried_inertias(self, q: ArrayLike) -> Array:
        """Return the size of all that each joint carries: the trace of its inertia tensor, or of a slide's mass."""
        work, _ = self._solve_motion(q, np.zeros(self.size), np.zeros(self.size))
        return self._inertia_traces(work)[self.joint_bodies]

    def inverse_dynamics(self, q: ArrayLike, qd: ArrayLike, qdd: ArrayLike, loads: Loads | None = None) -> Array:
        work, _ = self._solve_motion(q, qd, qdd, loads)
        return work["holding_effort"][self.joint_bodies]

    def joint_reactions(self, q: ArrayLike, qd: ArrayLike, qdd: ArrayLike, loads: Loads | None = None) -> Array:
        return self._solve_motion(q, qd, qdd, loads)[1]

    def forward_dynamics(
        self, q: ArrayLike, qd: ArrayLike, tau: ArrayLike, loads: Loads | None = None, armature: ArrayLike = 0.0
    ) -> Array:
        work = new_work(len(self.tree.bodies))
        work["effort"][self.joint_bodies] = self._vector("tau", tau)
        work["armature"][self.joint_bodies] = armature
        self._solve(work, q, qd, loads)
        # A pivot at the level of rounding error would give numbers that mean nothing.
        unresisted = np.flatnonzero(~(np.abs(work["pivot"]) > 1e-14 * np.abs(self._inertia_traces(work)))[1:])
        if unresisted.size:
            joint = self.manipulator.moving_joints[self.tree.bodies["velocity_index"][unresisted[-1] + 1]]
            raise MetError(
                f"{joint.name} moves no inertia of its own, so its acceleration is undefined; "
                f"give link {joint.child} a mass and an inertia, or use a Simulation, which adds the rotors"
            )
        return work["acceleration"][self.joint_bodies]

    def _inertia_traces(self, work: Records) -> Array:
        linear, angular = (work[part].trace(0, 1, 2) for part in ("linear", "angular"))
        return np.asarray(np.where(self.tree.bodies["slides"], linear, angular))

    def _vector(self, name: str, values: ArrayLike) -> Array:
        return checked_vector(name, values, self.size)

    def _poses(self, q: ArrayLike, frames: Records) -> Array:
        poses = np.zeros((len(frames), 4, 4))
        frame_poses(self.tree.bodies, new_work(len(self.tree.bodies)), frames, self._vector("q", q), poses)
        return poses

    def _solve_motion(
        self, q: ArrayLike, qd: ArrayLike, qdd: ArrayLike, loads: Loads | None = None
    ) -> tuple[Records, Array]:
        work = new_work(len(self.tree.bodies))
        work["prescribed"] = True
        work["acceleration"][self.joint_bodies] = self._vector("qdd", qdd)
        return work, self._solve(work, q, qd, loads)

    def _solve(self, work: Records, q: ArrayLike, qd: ArrayLike, loads: Loads | None) -> Array:
        loads = {} if loads is None else loads
        if not isinstance(loads, Mapping):
            raise MetError(f"loads must map frames to wrenches, such as {{'tool': [0, 0, -9, 0, 0, 0]}}, not {loads!r}")
        frames = self.tree.frames[[self.frame_index(name) for name in loads]]
        wrenches = np.array([checked_vector(f"the load on {name}", w, 6) for name, w in loads.items()]).reshape(-1, 6)
        reactions = np.zeros((self.size, 6))
        x, y, z = map(float, self.manipulator.gravity)
        state = self._vector("q", q), self._vector("qd", qd)
        hybrid_dynamics(self.tree.bodies, work, frames, *state, (x, y, z), wrenches, reactions)
        return reactions
