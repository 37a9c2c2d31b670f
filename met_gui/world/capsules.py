"""Capsules that stand in for a link's shapes."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from met_gui.errors import MetError
from met_gui.model.geometry import Array
from met_gui.model.manipulator import Manipulator
from met_gui.model.meshes import read_mesh
from met_gui.model.shapes import Box, Cylinder, MeshFile, Sphere, Visual

SLACK = 1.1  # a corner may stand out of its capsule, to this many radii from the axis
_MOST_SPLITS = 3
_WORTH_SPLITTING = 0.8  # of the volume
_MESH_POINTS = 1500
_ROUND = np.linspace(0.0, math.tau, 24, endpoint=False)


class Capsule(NamedTuple):
    start: Array
    end: Array
    radius: float

    @property
    def volume(self) -> float:
        return math.pi * self.radius**2 * (math.dist(self.start, self.end) + 4 / 3 * self.radius)

    def holds(self, points: Array) -> Array:
        way = self.end - self.start
        along = np.clip((points - self.start) @ way / (way @ way + 1e-30), 0.0, 1.0)
        held: Array = np.linalg.norm(points - self.start - np.outer(along, way), axis=1) <= 1.0001 * SLACK * self.radius
        return held


def surface_points(visual: Visual) -> Array:
    """Return points spread over a shape, in its link's frame; none if its file cannot be read."""
    shape, steps = visual.shape, np.linspace(-0.5, 0.5, 9)
    if isinstance(shape, Box):
        points = np.array([p for p in itertools.product(steps, repeat=3) if 0.5 in np.abs(p)])
        widths = shape.size[:2] + np.outer(
            points[:, 2] + 0.5, np.subtract(shape.top_size or shape.size[:2], shape.size[:2])
        )
        points = np.column_stack([points[:, :2] * widths, points[:, 2] * shape.size[2]])
    elif isinstance(shape, Cylinder):
        top = shape.radius if shape.top_radius is None else shape.top_radius
        rings = [(shape.radius + (z + 0.5) * (top - shape.radius), z * shape.length) for z in steps]
        points = _rings(rings + [(share * r, z) for r, z in (rings[0], rings[-1]) for share in (0.0, 0.35, 0.7)])
    elif isinstance(shape, Sphere):
        points = shape.radius * _rings([(math.cos(math.pi * z), math.sin(math.pi * z)) for z in steps])
    else:
        points = _mesh_points(shape)
    pose = visual.origin.matrix()
    placed: Array = points @ pose[:3, :3].T + pose[:3, 3]
    return placed


def _rings(rings: Iterable[tuple[float, float]]) -> Array:
    return np.vstack([np.column_stack([r * np.cos(_ROUND), r * np.sin(_ROUND), np.full(24, z)]) for r, z in rings])


def _mesh_points(shape: MeshFile) -> Array:
    try:
        corners = np.vstack([part.vertices[part.faces] for part in read_mesh(shape.path)]) * np.array(shape.scale)
    except MetError:
        return np.zeros((0, 3))
    random = np.random.default_rng(0)
    areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1) + 1e-30
    chosen = corners[random.choice(len(areas), _MESH_POINTS, p=areas / areas.sum())]
    vertices = corners.reshape(-1, 3)
    outermost = vertices[[np.argmax(vertices @ way) for way in itertools.product((-1.0, 0.0, 1.0), repeat=3)]]
    return np.vstack([np.einsum("nk,nkd->nd", random.dirichlet(np.ones(3), _MESH_POINTS), chosen), outermost])


def _fit_along(points: Array, axes: Array) -> Capsule:
    """Return the capsule along the first of three axes that holds the points."""
    local = points @ axes.T
    centre = (local.min(axis=0) + local.max(axis=0)) / 2 * (0.0, 1.0, 1.0)
    aside = np.linalg.norm((local - centre)[:, 1:], axis=1)
    radius = float(aside.max())
    cap = np.sqrt((SLACK * radius) ** 2 - aside**2)
    low, high = (local[:, 0] + cap).min(), (local[:, 0] - cap).max()
    if low > high:
        low = high = (low + high) / 2
    return Capsule(centre @ axes + low * axes[0], centre @ axes + high * axes[0], radius)


def fit_capsules(points: Array, splits: int = _MOST_SPLITS) -> list[Capsule]:
    """Return a few capsules that hold the points. The cloud is halved while that saves room."""
    centre = points.mean(axis=0)
    axes = np.linalg.eigh((points - centre).T @ (points - centre))[1].T[::-1]
    best = [min((_fit_along(points, np.roll(axes, k, axis=0)) for k in range(3)), key=lambda each: each.volume)]
    room = _WORTH_SPLITTING * best[0].volume
    for axis in axes[:2] if splits and len(points) > 16 else ():
        along = points @ axis
        along -= (along.min() + along.max()) / 2
        overlap = 1e-6 * along.max()
        halves = [c for side in (along, -along) for c in fit_capsules(points[side >= -overlap], splits - 1)]
        if (volume := sum(each.volume for each in halves)) < room:
            best, room = halves, volume
    return best


def link_capsules(manipulator: Manipulator, span: float) -> Iterator[tuple[int, Capsule]]:
    """Yield each link's place and capsules, in its frame. One with no shapes gets rods, by the arm's ``span`` [m]."""
    for index, link in enumerate(manipulator.links):
        clouds = [points for points in map(surface_points, link.visuals) if len(points)]
        kept: list[Capsule] = []
        for points in sorted(clouds, key=lambda cloud: -float(np.ptp(cloud, axis=0).prod())):
            if not (kept and np.any([capsule.holds(points) for capsule in kept], axis=0).all()):
                kept += fit_capsules(points)
        if not clouds and (link.visuals or not any(each.visuals for each in manipulator.links)):
            kept = _rods(manipulator, link.name, 0.02 * span)
        yield from ((index, capsule) for capsule in kept)


def _rods(manipulator: Manipulator, link: str, radius: float) -> list[Capsule]:
    starts = [np.linalg.inv(j.child_origin.matrix())[:3, 3] for j in manipulator.joints if j.child == link]
    start = np.array(starts[0] if starts else (0.0, 0.0, 0.0), float)
    ends = [joint.origin.xyz for joint in manipulator.joints if joint.parent == link]
    ends += [frame.origin.xyz for frame in manipulator.frames if (frame.name, frame.link) == (manipulator.tool, link)]
    return [Capsule(start, np.array(end, float), radius) for end in ends or [(0.0, 0.0, 0.0)]]
