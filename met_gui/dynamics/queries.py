"""The dynamic recursions as Python calls them, one state at a time."""

from met_gui.dynamics.algebra import add, cross, dot, vector
from met_gui.dynamics.articulated import joint_reaction, solve_accelerations
from met_gui.dynamics.bias import apply_load, find_bias
from met_gui.dynamics.compiling import Records, entry_point
from met_gui.model.geometry import Array, Vector


@entry_point
def solve_state(
    bodies: Records, work: Records, frames: Records, q: Array, v: Array, gravity: Vector, loads: Array, reactions: Array
) -> None:
    """Solve the joints as ``work`` sets them, with a wrench of ``loads`` on each of ``frames``.

    Each joint's force and moment go to ``reactions``, (n, 6).
    """
    find_bias(bodies, work, q, v, gravity)
    for k in range(len(frames)):
        apply_load(frames[k], work, (loads[k, 0], loads[k, 1], loads[k, 2]), (loads[k, 3], loads[k, 4], loads[k, 5]))
    solve_accelerations(bodies, work)
    for i in range(1, len(bodies)):
        force, moment = joint_reaction(work[i])
        row = bodies[i].velocity_index
        for axis in range(3):
            reactions[row, axis], reactions[row, axis + 3] = force[axis], moment[axis]


@entry_point
def fill_mass_matrix(bodies: Records, work: Records, mass_matrix: Array) -> None:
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
