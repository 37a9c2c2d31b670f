"""The links' dynamics, linearised about a pose at rest, with a floating base, beams and closed chains."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import qr, solve_triangular
from scipy.spatial.transform import Rotation

from met_gui.analysis.conditions.structure import Structure
from met_gui.dynamics.closed_chains import closure
from met_gui.dynamics.connections import constraint_records
from met_gui.dynamics.mechanism import Mechanism
from met_gui.jit.compiling import Records
from met_gui.model.geometry import Array
from met_gui.model.structure import GRAPPLES, Payload, Spring

_NUDGE = 1e-5  # [rad or m] for the slopes of the loads
_REDUNDANT = 1e-6  # of a constraint's row, which is only as exact as the loop's closure


def allowed_motions(rows: Array) -> Array:
    """Return columns that span all that the rows leave free. Each moves one coordinate, and those that depend on it."""
    size = rows.shape[1]
    if not rows.size:
        return np.eye(size)
    triangle, order = qr(rows, mode="r", pivoting=True)
    rank = int((np.abs(np.diag(triangle)) > _REDUNDANT).sum())
    basis = np.eye(size)[:, order[rank:]]
    if 0 < rank < size:
        basis[order[:rank]] = -solve_triangular(triangle[:rank, :rank], triangle[:rank, rank:])
    return np.asarray(basis[:, np.argsort(order[rank:])])


def displaced(mechanism: Mechanism, q: Array, change: Array) -> Array:
    """Return the coordinates after a change. That of a free rotation is a turn in its own axes, as its rates are."""
    moved, bodies = q + change, mechanism.tree.bodies
    for first in bodies["position_index"][bodies["ball"] == 1].tolist():
        turn = slice(first, first + 3)
        if change[turn].any() and q[turn].any():
            moved[turn] = (Rotation.from_rotvec(q[turn]) * Rotation.from_rotvec(change[turn])).as_rotvec()
    return moved


class Links:
    """Mass, stiffness and damping matrices over the coordinates ``free``, joints first. No gain changes them.

    Constraints bear what the undriven coordinates need of them at rest, and surfaces have no friction.
    """

    def __init__(self, structure: Structure, joints: Array, at_tool: Payload) -> None:
        self.structure, self._joints, plain = structure, len(joints), structure.is_plain
        self._at_tool = at_tool
        self.mechanism = structure.mechanism(at_tool, assembled=False) if plain else structure.lean_mechanism(at_tool)
        self.q = joints if plain else np.concatenate([joints, structure.coordinates[structure.in_use[len(joints) :]]])
        self.free = np.array(structure.free, np.intp)
        self._places = structure.in_use.searchsorted(self.free)  # in the mechanism
        self.inertia = self.mechanism.mass_matrix(self.q)[self._places][:, self._places]
        self.beam_stiffness, self.beam_damping = structure.beam_stiffness[self.free], structure.beam_damping[self.free]
        self._records = constraint_records(structure.constraints, lambda f: self.mechanism.frame_index(self._named(f)))
        self._records["friction"] = 0.0
        self.held = self._constraint_rows(self.q)
        # The coordinates of bodies that no joint carries.
        self.loose = (self.free >= self._joints) & (self.free < structure.assembly.beams_at)

    @cached_property
    def stiffness(self) -> Array:
        """Of gravity, springs and torques, and of the constraints that bear them."""
        arm = self.structure.assembly.arm
        if not (any(self.structure.gravity) or arm.springs or arm.torques):
            return np.zeros_like(self.inertia)
        if not len(self.held):
            return self._slopes(self._holding_efforts)
        undriven = self.loose.copy()
        undriven[: self._joints] = [joint.passive for joint in arm.moving_joints]
        borne = np.linalg.lstsq(self.held[:, undriven].T, self._holding_efforts(self.q)[undriven], _REDUNDANT)[0]
        return self._slopes(lambda q: self._holding_efforts(q) - borne @ self._constraint_rows(q))

    @cached_property
    def damping(self) -> Array:
        """Of the springs."""
        damping = np.zeros_like(self.inertia)
        for spring in self.structure.assembly.arm.springs:
            near, far = (self.mechanism.jacobian(self.q, self._named(end))[:3] for end in (spring.frame, spring.other))
            stretch = (self._span(spring, self.q)[1] @ (near - far))[self._places]
            damping += spring.damping * np.outer(stretch, stretch)
        return damping

    @cached_property
    def feedforward(self) -> Array:
        """The slopes of ``known_weights``, between the motors' coordinates."""
        structure, joints = self.structure, self.q[: self._joints]
        if structure.floats or not any(structure.gravity):
            return np.zeros((self._joints, self._joints))
        nominal = structure.nominal_mechanism(self._at_tool)
        if structure.is_plain and nominal is self.mechanism:
            slopes = self.stiffness
        else:
            rest = 0.0 * joints
            slopes = _slopes(lambda q: nominal.inverse_dynamics(q, rest, rest), nominal, joints, range(self._joints))
        return self._at_motors(slopes)

    @cached_property
    def drift(self) -> Array:
        """Columns for the motions as a rigid body that nothing resists, and that no servo sees."""
        rigid = np.eye(len(self.free))[:, self.loose] @ allowed_motions(self.held[:, self.loose])
        largest = np.abs(self.stiffness).max(initial=0.0)
        return rigid @ allowed_motions(self.stiffness @ rigid / largest) if largest else rigid

    @cached_property
    def motions(self) -> Array:
        """Columns that span what constraints and linkages allow, with no momentum in the drift."""
        allowed = allowed_motions(np.vstack([self.held, self.linkage_rows()]))
        if not self.drift.size:
            return allowed
        moved = allowed.T @ self.inertia @ self.drift
        return np.asarray(allowed @ allowed_motions(np.linalg.qr(moved)[0].T))

    def inertia_of(self, driven: NDArray[np.bool_]) -> Array:
        """Return the links' mass matrix at the motors, with straight beams, while other joints and loose bodies follow.

        They keep the constraints as nearly as they can, and beyond that take the least energy.
        """
        follows, driven = self.loose.copy(), driven | self.structure.mimics
        follows[: self._joints] = ~driven
        if not follows.any():
            return self._at_motors(self.inertia[: self._joints, : self._joints])
        motion, others = np.eye(len(self.free), self._joints), np.eye(len(self.free))[:, follows]
        lead = motion[:, driven]
        lead = lead - others @ np.linalg.lstsq(self.held @ others, self.held @ lead, _REDUNDANT)[0]
        slack = others @ allowed_motions(self.held @ others)
        momenta = slack.T @ self.inertia
        motion[:, driven] = lead - slack @ np.linalg.lstsq(momenta @ slack, momenta @ lead)[0]
        return self._at_motors(motion.T @ self.inertia @ motion)

    def known_weights(self) -> Array:
        """Return the efforts that the controller takes gravity to need of the motors."""
        if self.structure.floats:
            return np.zeros(self._joints)
        q = self.q[: self._joints]
        nominal = self.structure.nominal_mechanism(self._at_tool)
        return np.asarray(nominal.inverse_dynamics(q, 0.0 * q, 0.0 * q) @ self.structure.motions)

    def weights(self, q: Array) -> Array:
        """Return the efforts that gravity needs of the motors: none on a floating base."""
        if self.structure.floats:
            return np.zeros(self._joints)
        loads: dict[str, Array] = {}
        grapples = [c for c in self.structure.constraints if c.name in GRAPPLES]
        for grapple in grapples:
            payload, holders = self.structure.linked[grapple.other], sum(c.other == grapple.other for c in grapples)
            weight, lever = payload.mass / holders * np.array(self.structure.gravity), np.zeros(3)
            if holders == 1:
                lever = (self._pose(q, grapple.other) @ (*payload.com, 1.0) - self._pose(q, grapple.frame)[:, 3])[:3]
            self._add(loads, grapple.frame, weight, np.cross(lever, weight))
        efforts = self.mechanism.inverse_dynamics(q, 0.0 * q, 0.0 * q, loads)[: self._joints]
        return np.asarray(efforts @ self.structure.motions)

    def _at_motors(self, matrix: Array) -> Array:
        return self.structure.motions.T @ matrix @ self.structure.motions if self.structure.is_linked else matrix

    def linkage_rows(self) -> Array:
        """Return what the mimic linkages hold at zero."""
        structure = self.structure
        ties = (np.eye(self._joints) - structure.motions @ structure.transmission)[structure.mimics]
        return np.asarray(ties @ np.eye(self._joints, len(self.free)))

    def _named(self, frame: str) -> str:
        return self.structure.assembly.assembled_name(frame)

    def _pose(self, q: Array, frame: str) -> Array:
        return self.mechanism.pose(q, self._named(frame))

    def _add(self, loads: dict[str, Array], frame: str, force: Array, moment: Array) -> None:
        loads[self._named(frame)] = loads.get(self._named(frame), 0.0) + np.concatenate([force, moment])

    def _span(self, spring: Spring, q: Array) -> tuple[float, Array]:
        span = (self._pose(q, spring.frame) - self._pose(q, spring.other))[:3, 3]
        length = float(np.linalg.norm(span))
        return length, span / (length or 1.0)

    def _holding_efforts(self, q: Array) -> Array:
        arm, none = self.structure.assembly.arm, np.zeros(3)
        loads: dict[str, Array] = {}
        for spring in arm.springs:
            length, along = self._span(spring, q)
            pull = spring.stiffness * (length - spring.rest_length) * along
            self._add(loads, spring.frame, -pull, none)
            self._add(loads, spring.other, pull, none)
        for torque in arm.torques:
            moment = self._pose(q, torque.other)[:3, :3] @ torque.moment
            self._add(loads, torque.frame, none, moment)
            self._add(loads, torque.other, none, -moment)
        return self.mechanism.inverse_dynamics(q, 0.0 * q, 0.0 * q, loads)[self._places]

    def _constraint_rows(self, q: Array) -> Array:
        if not len(self._records):
            return np.zeros((0, len(self.free)))
        return closure(self.mechanism, self.mechanism.tree.frames, self._records, q).jacobian[:, self._places]

    def _slopes(self, efforts: Callable[[Array], Array]) -> Array:
        return _slopes(efforts, self.mechanism, self.q, self._places.tolist())


def _slopes(efforts: Callable[[Array], Array], mechanism: Mechanism, q: Array, free: Sequence[int]) -> Array:
    def at(nudge: Array) -> Array:
        return efforts(displaced(mechanism, q, nudge))

    slopes = np.array([at(nudge) - at(-nudge) for nudge in _NUDGE * np.eye(len(q))[list(free)]], ndmin=2).T
    # Rounding must not give a vertical axis a spring.
    slopes[np.abs(slopes) < 1e-9 * np.abs(slopes).max(initial=0.0)] = 0.0
    return slopes / (2 * _NUDGE) if len(free) else np.zeros((0, 0))


def gear_stiffness(settings: Records) -> Array:
    """Return each gear's stiffness, or 0 if it is rigid. The tick's stand-in for a rigid coupled gear is not one."""
    return np.asarray(settings["stiffness"] * (settings["gear_compliance"] > 0.0))


def drive_coordinates(links: Links, settings: Records) -> tuple[Array, Array, Array]:
    """Return rows for each joint's link, gear output and motor. Rotors behind elastic gears are further coordinates."""
    elastic = settings["gear_compliance"] > 0.0
    coordinates = np.eye(len(links.free) + int(elastic.sum()))
    link = coordinates[: len(settings)]
    output = links.structure.transmission @ link
    motor = output.copy()
    motor[elastic] = coordinates[len(links.free) :]
    return link, output, motor


def motions_left(links: Links, held: Array) -> Array:
    """Return columns that span the motions of links and rotors, once brakes and jams hold some of those rows."""
    rows, columns = links.motions.shape
    motions = np.eye(held.shape[1], held.shape[1] - rows + columns, columns - rows)
    motions[:rows, :columns] = links.motions
    return np.asarray(motions @ allowed_motions(held @ motions))
