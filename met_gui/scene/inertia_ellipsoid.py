"""The mass that a push on the tool meets in each direction, drawn as an ellipsoid."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from met_gui.dynamics.mechanism import Mechanism
from met_gui.dynamics.operational_space import inverse_inertia, with_free_root
from met_gui.model.base import Base
from met_gui.model.geometry import Array
from met_gui.model.inertia import inertia_tensor
from met_gui.model.payload import Payload
from met_gui.scene import props
from met_gui.scene.picture import TOP_LEFT, Label, Picture

_IMMOBILE = 1e-9  # of the largest mobility
_SLIMMEST = 6.0  # the longest radius over the shortest, at most
_RADIUS = 0.13  # the longest, of the arm's size


class ToolMasses:
    """Of rigid links with free joints and no rotors, and with no constraint."""

    def __init__(self, mechanism: Mechanism, base: Base) -> None:
        self.base, floats = base, base.kind == "floating"
        self._mechanism = Mechanism(with_free_root(replace(mechanism.manipulator, base=base))) if floats else mechanism

    def principal(self, q: Array, held: Iterable[tuple[Payload, Array]] = ()) -> tuple[Array, Array]:
        """Return three masses [kg], the least first, and their directions as columns, in the root link's axes.

        Each held payload comes with its pose in the tool's frame. Where the tool cannot move the mass is infinite.
        """
        q = np.pad(q, (0, self._mechanism.size - len(q)))
        mobility, tool = inverse_inertia(self._mechanism, q), self._mechanism.pose(q)[:3, :3]
        carried = np.zeros((6, 6))
        for payload, pose in held:
            axes = tool @ pose[:3, :3]
            at_centre = np.hstack([np.eye(3), np.cross(tool @ pose[:3, 3] + axes @ payload.com, np.eye(3))])
            carried += payload.mass * at_centre.T @ at_centre
            carried[3:, 3:] += axes @ inertia_tensor(payload.inertia) @ axes.T
        values, directions = np.linalg.eigh(np.linalg.solve(np.eye(6) + mobility @ carried, mobility)[:3, :3])
        mobile = values > max(_IMMOBILE * values.max(), 1e-30)
        return np.divide(1.0, values, out=np.full(3, np.inf), where=mobile)[::-1], directions[:, ::-1]


def draw_ellipsoid(picture: Picture, centre: Array, masses: Array, axes: Array, arm_size: float, words: str) -> None:
    """Its radii go as the square roots of the masses, up to a limit. ``axes`` are their directions in the world."""
    ink, pose = picture.palette.inertia, np.eye(4)
    if np.isfinite(masses[0]):
        radii = np.minimum(np.sqrt(masses / masses[0]), _SLIMMEST)
        radii *= _RADIUS * arm_size / radii[2]
        pose[:3, :3], pose[:3, 3] = axes * (1, 1, np.sign(np.linalg.det(axes))), centre
        picture.solids.append(props.ellipsoid(pose, radii, ink, 0.35))
        rims = props.ellipsoid_rims(pose, radii)
        picture.lines += [props.path(rim, ink, 1.2) for rim in rims]
        picture.framed += rims
    picture.labels.append(Label(words, TOP_LEFT, ink))
