"""The public Arm class: kinematics and dynamics of a model."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from met_gui.api.arguments import flag
from met_gui.collision.clearance import Clearance, Collision, Gap
from met_gui.collision.inventory import require_solid_links
from met_gui.collision.solids import LeftOut, solids_of
from met_gui.dynamics.mechanism import Loads, Mechanism
from met_gui.dynamics.operational_space import (
    generalized_jacobian,
    inertia_from_inverse,
    inverse_inertia,
    with_free_root,
)
from met_gui.errors import MetError
from met_gui.files.parameters import checked_vector
from met_gui.files.places import PathLike, checked_path
from met_gui.model.estimates import estimated, without_estimates
from met_gui.model.geometry import Array
from met_gui.model.loading import read_model
from met_gui.model.manipulator import Manipulator, with_held_payload
from met_gui.model.slips import Slip, find_slips, without_slips
from met_gui.motion.ik.solver import Solution, Solver
from met_gui.servo.defaults import complete

if TYPE_CHECKING:
    from met_gui.analysis.sizing.drives import DriveFigures
    from met_gui.analysis.sizing.workspace import Sizing


class Arm:
    """A constant model, from ``load``. SI units and radians; vectors follow ``joints``; poses are 4×4 in the world.

    Jacobians and wrenches have their linear rows first, in world axes, at the frame's origin. The dynamics here are
    those of rigid links on a fixed base under the model's gravity, with any payload that the model says it holds,
    and with no rotors and no friction.
    """

    def __init__(self, model: Manipulator) -> None:
        if not isinstance(model, Manipulator):
            raise MetError(f"an Arm is not made directly; call met_gui.load({model!r})")
        self._model = model
        self._mechanism = Mechanism(with_held_payload(model))

    @property
    def name(self) -> str:
        return self._model.name

    @property
    def joints(self) -> list[str]:
        """The moving joints, in the file's order."""
        return [joint.name for joint in self._model.moving_joints]

    @property
    def limits(self) -> Array:
        """(n, 2); infinite where a joint turns freely."""
        return np.array([joint.limits for joint in self._model.moving_joints], float).reshape(-1, 2)

    @property
    def home(self) -> Array:
        return np.array(self._model.home, float)

    @property
    def poses(self) -> dict[str, Array]:
        """The named poses."""
        return {name: np.array(self._model.positions(pose), float) for name, pose in self._model.poses.items()}

    @property
    def frames(self) -> list[str]:
        """Every link and named frame."""
        return list(self._mechanism.frame_indices)

    @property
    def tool(self) -> str:
        """The default frame."""
        return self._model.tool

    @property
    def notes(self) -> list[str]:
        """Each assumption or doubt from loading, as a sentence."""
        return [*map(str, self._model.notes), *(slip.note for slip in self.slips)]

    @property
    def slips(self) -> list[Slip]:
        """Each value that seems to be in the wrong unit, as its ``note`` and the ``label`` of its remedy."""
        return find_slips(self._model)

    def without_slips(self) -> "Arm":
        """Return this arm with each of its slips of unit put right."""
        return Arm(complete(without_slips(without_estimates(self._model))))

    def pose(self, q: ArrayLike, frame: str | None = None) -> Array:
        return self._mechanism.pose(q, frame)

    def jacobian(self, q: ArrayLike, frame: str | None = None) -> Array:
        return self._mechanism.jacobian(q, frame)

    def mass_matrix(self, q: ArrayLike) -> Array:
        return self._mechanism.mass_matrix(q)

    def inverse_dynamics(self, q: ArrayLike, qd: ArrayLike, qdd: ArrayLike, loads: Loads | None = None) -> Array:
        """Return the joint efforts for a motion. ``loads`` maps frames to the external wrenches on them."""
        return self._mechanism.inverse_dynamics(q, qd, qdd, loads)

    def forward_dynamics(self, q: ArrayLike, qd: ArrayLike, tau: ArrayLike, loads: Loads | None = None) -> Array:
        return self._mechanism.forward_dynamics(q, qd, tau, loads)

    def joint_reactions(self, q: ArrayLike, qd: ArrayLike, qdd: ArrayLike, loads: Loads | None = None) -> Array:
        """Return (n, 6): the wrench that each joint puts on the link that it carries, at the joint."""
        return self._mechanism.joint_reactions(q, qd, qdd, loads)

    def solve_ik(
        self,
        target: ArrayLike,
        seed: ArrayLike | None = None,
        frame: str | None = None,
        *,
        locked: Iterable[str] = (),
        goal: str = "none",
        near: bool = False,
    ) -> Solution:
        """Return joint positions ``.q`` that put a frame at a pose or a point, and whether it is ``.reached`` to 1e-5.

        The search starts at ``seed`` (by default, home), where the ``locked`` joints stay. With ``near`` it does not
        start again elsewhere, so the arm keeps its posture. Out of reach, ``.q`` gives the nearest pose found.
        Spare freedom is spent on the ``goal``: "mid-range", "dexterous", or "clear" of the model's obstacles.
        """
        return self._solver.solve(target, seed, frame, locked=locked, goal=goal, near=flag("near", near))

    @cached_property
    def _solver(self) -> Solver:
        return Solver(self._mechanism)

    def operational_inertia(self, q: ArrayLike, frame: str | None = None) -> Array:
        """Return the 6×6 inertia that a frame shows. A direction in which it cannot move is left out, as zero."""
        return inertia_from_inverse(self.inverse_operational_inertia(q, frame))

    def inverse_operational_inertia(self, q: ArrayLike, frame: str | None = None) -> Array:
        """Return J·M⁻¹·Jᵀ, which is defined at singular poses too."""
        return inverse_inertia(self._mechanism, q, frame)

    def generalized_jacobian(self, q: ArrayLike, frame: str | None = None) -> Array:
        """Return the Jacobian with the root link floating at the identity pose, and no momentum."""
        return generalized_jacobian(self._floating._mechanism, q, frame)

    def floating(self) -> "Arm":
        """Return this arm with six more joints, the last, that carry its root link: x, y, z and a free rotation."""
        return self._floating

    @cached_property
    def _floating(self) -> "Arm":
        return Arm(complete(with_free_root(self._model)))

    def constrained_dynamics(self, q: ArrayLike, qd: ArrayLike, tau: ArrayLike) -> tuple[Array, dict[str, Array]]:
        """Return the accelerations with the model's constraints, springs and torques, and each constraint's wrench."""
        from met_gui.dynamics.closed_chains import ClosedChains

        return ClosedChains(self._mechanism).motion(q, qd, tau)

    @property
    def left_out_pairs(self) -> list[LeftOut]:
        """The pairs of solids that pass through each other, each as ``first``, ``second`` and ``reason``."""
        return list(solids_of(self._model).left_out)

    def _clearance(self) -> Clearance:
        require_solid_links(self._model)
        clearance = Clearance(Mechanism(self._model) if self._model.payloads else self._mechanism)
        if not clearance.watches_anything:
            raise MetError(f"{self.name} has no two solids to keep apart; give it collision shapes")
        return clearance

    def clearance(self, q: ArrayLike) -> float:
        """Return the least distance [m] between solids that should not touch. It is negative if they overlap."""
        return self.gaps(q)[0].distance

    def gaps(self, q: ArrayLike) -> list[Gap]:
        """Return each pair that should not touch, nearest first, as ``first``, ``second``, ``distance``, ``points``."""
        return self._clearance().gaps(checked_vector("q", q, self._mechanism.size))

    def first_hit(self, path: Iterable[ArrayLike]) -> Collision | None:
        """Return the first touch on the straight lines through these postures, or None if there is none."""
        if isinstance(path, str) or not isinstance(path, Iterable) or not (postures := list(path)):
            raise MetError(f"a path is a list of postures, such as [arm.home, q], not {path!r}")
        checked = [checked_vector("each posture of the path", q, self._mechanism.size) for q in postures]
        clearance = self._clearance()
        if touching := clearance.gaps(checked[0], 0.0):
            return Collision.at(touching[0], checked[0])
        hit = clearance.first_hit(checked)
        return Collision.at(hit.gap, hit.q) if hit else None

    @property
    def estimates(self) -> dict[str, list[str]]:
        """For each motor, the values that the model does not give and MET has filled in. They are never saved."""
        return {joint.name: list(estimated(joint.drive)) for joint in self._model.moving_joints if joint.has_motor}

    def drive_figures(self) -> "dict[str, DriveFigures]":
        """Return what follows from each drive's data: reflected inertia, stall torque, top speed and resonance."""
        from met_gui.analysis.sizing.drives import drive_figures

        return drive_figures(self._model)

    def sizing(self, payload: float = 0.0, com: ArrayLike = (0.0, 0.0, 0.0)) -> "Sizing":
        """Return the ``.reach``, and the worst case over the workspace for each of the ``.joints`` that move the tool.

        ``payload`` [kg] is a point mass at ``com`` in the tool's frame, where the payload capacity is found too.
        """
        from met_gui.analysis.sizing.workspace import size_arm

        return size_arm(self._model, payload, com)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the model as TOML, without its estimates or its scene. Meshes are referred to, not copied.

        A file that exists is kept unless ``overwrite`` is given.
        """
        from met_gui.model.toml.writer import write_model_toml

        write_model_toml(self._model, checked_path(path, ".toml"), overwrite=flag("overwrite", overwrite))

    def export_urdf(self, path: PathLike, *, overwrite: bool = False) -> list[str]:
        """Write the model as URDF, without MET's estimates. Return sentences on what URDF cannot hold."""
        from met_gui.model.urdf.writer import write_urdf

        return write_urdf(self._model, checked_path(path, ".urdf"), overwrite=flag("overwrite", overwrite))

    def __repr__(self) -> str:
        return f"<Arm {self.name!r} with {self._mechanism.size} joints>"


def load(
    model: PathLike,
    *,
    packages: Iterable[PathLike] = (),
    arguments: Mapping[str, str] | None = None,
    scene: PathLike | None = None,
) -> Arm:
    """Open a bundled arm by name, or a TOML, URDF, xacro or MJCF file.

    ``packages`` are more folders in which to look for ROS packages; ``arguments`` are a xacro file's.
    ``scene`` is a file of obstacles, payloads and ports to put round the arm.
    """
    return Arm(complete(read_model(model, packages=packages, arguments=arguments, scene=scene)))
