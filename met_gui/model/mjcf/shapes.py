"""MJCF's geoms as shapes that are drawn or solid, and its rules on which of them collide."""

from collections import defaultdict
from dataclasses import replace
from itertools import combinations

import mujoco
import numpy as np
from scipy.spatial import ConvexHull, QhullError

from met_gui.model.contact import ANYTHING, FLOOR, Contact
from met_gui.model.geometry import Array, Box, Cylinder, Hull, Material, MeshFile, Placement, Sphere, Visual
from met_gui.model.limits import LARGEST_FRICTION, MOST_HULL_POINTS, MOST_INTENDED_TOUCHES
from met_gui.model.mjcf.compiling import Compiled
from met_gui.model.mjcf.couplings import is_disabled
from met_gui.model.notes import Remarks
from met_gui.model.placements import as_vector, quaternion_pose, with_round_ends

_Geom = mujoco.mjtGeom
_SHOWN_GROUPS = 3  # MuJoCo's viewer starts with groups 0 to 2
_RESTING = 1e-3  # [m]
_DEFAULT_RGBA = (0.5, 0.5, 0.5, 1.0)


class Geoms:
    """The geoms of a compiled model. ``links`` names the link that has each body's."""

    def __init__(self, compiled: Compiled, links: list[str], remarks: Remarks) -> None:
        self._m = m = compiled.model
        self._meshes, self._links, self._remarks = compiled.meshes, links, remarks
        self._pairs = {frozenset(pair) for pair in zip(m.pair_geom1.tolist(), m.pair_geom2.tolist(), strict=True)}
        self._is_solid = (m.geom_contype | m.geom_conaffinity) != 0
        self._is_solid[m.pair_geom1] = self._is_solid[m.pair_geom2] = True
        self._is_plane = m.geom_type == _Geom.mjGEOM_PLANE.value
        self._shapes = [self._read(geom) for geom in range(m.ngeom)]
        self._is_shown = m.geom_group < _SHOWN_GROUPS
        if not self._is_shown[~self._is_plane].any():
            self._is_shown[:] = True

    def _of(self, body: int) -> range:
        return range(self._m.body_geomadr[body], self._m.body_geomadr[body] + self._m.body_geomnum[body])

    def visuals(self, body: int) -> tuple[Visual, ...]:
        """Where a body has meshes that are only for show, its solids in other groups are not drawn over them."""
        m, shown = self._m, [geom for geom in self._of(body) if self._is_shown[geom] and self._colour(geom)[3] > 0.0]
        dressed = {m.geom_group[geom] for geom in shown if m.geom_dataid[geom] >= 0 and not self._is_solid[geom]}
        drawn = [
            geom for geom in shown if not (body and dressed and self._is_solid[geom]) or m.geom_group[geom] in dressed
        ]
        return tuple(replace(shape, colour=self._colour(geom)) for geom in drawn for shape in self._shapes[geom])

    def collisions(self, body: int) -> tuple[Visual, ...]:
        solids = filter(self._is_solid.__getitem__, self._of(body))
        return tuple(replace(shape, material=self._material(geom)) for geom in solids for shape in self._shapes[geom])

    def _material(self, geom: int) -> Material:
        rubs = self._m.geom_condim[geom] > 1
        return Material(friction=min(float(self._m.geom_friction[geom, 0]), LARGEST_FRICTION) if rubs else 0.0)

    def _colour(self, geom: int) -> tuple[float, float, float, float]:
        m, rgba = self._m, self._m.geom_rgba[geom]
        if m.geom_matid[geom] >= 0 and tuple(rgba) == _DEFAULT_RGBA:
            rgba = m.mat_rgba[m.geom_matid[geom]]
        red, green, blue, alpha = rgba.astype(float).round(6).clip(0.0, 1.0).tolist()
        return red, green, blue, alpha

    def _read(self, geom: int) -> list[Visual]:
        m, link = self._m, self._links[self._m.geom_bodyid[geom]]
        pose, (x, y, z) = quaternion_pose(m.geom_pos[geom], m.geom_quat[geom]), as_vector(m.geom_size[geom])
        ball = Visual(Sphere(x), Placement.from_matrix(pose))
        match _Geom(m.geom_type[geom]):
            case _Geom.mjGEOM_SPHERE:
                return [ball]
            case _Geom.mjGEOM_BOX:
                return [replace(ball, shape=Box((2 * x, 2 * y, 2 * z)))]
            case _Geom.mjGEOM_CYLINDER:
                return [replace(ball, shape=Cylinder(x, 2 * y))]
            case _Geom.mjGEOM_CAPSULE:
                return with_round_ends(ball, Cylinder(x, 2 * y))
            case _Geom.mjGEOM_ELLIPSOID:
                self._remarks.add("Each ellipsoid is the hull of 200 points on it, on {}.", link)
                return self._hull(_points_on_a_sphere(200) * (x, y, z), pose, link)
            case _Geom.mjGEOM_MESH:
                return self._mesh(m.geom_dataid[geom], pose, link)
            case _Geom.mjGEOM_PLANE:
                return []
        self._remarks.add("Height fields and signed distance fields are left out, on {}.", link)
        return []

    def _mesh(self, mesh: int, pose: Array, link: str) -> list[Visual]:
        """The compiler moves a mesh to its principal axes, and the geom with it. That is undone to place the file."""
        m, source = self._m, self._meshes[mesh]
        scale, reference = np.diag([*m.mesh_scale[mesh], 1.0]), quaternion_pose(source.refpos, source.refquat)
        unreferenced = scale @ np.linalg.inv(reference) @ np.linalg.inv(scale)
        is_rigid = np.allclose(unreferenced[:3, :3] @ unreferenced[:3, :3].T, np.eye(3), rtol=0.0, atol=1e-9)
        if source.path and source.path.suffix.casefold() in (".stl", ".obj") and is_rigid:
            placed = pose @ np.linalg.inv(quaternion_pose(m.mesh_pos[mesh], m.mesh_quat[mesh])) @ unreferenced
            return [Visual(MeshFile(source.path, as_vector(m.mesh_scale[mesh])), Placement.from_matrix(placed))]
        self._remarks.add("A mesh that is not an STL or OBJ file, or is sheared, is drawn as its hull, on {}.", link)
        return self._hull(m.mesh_vert[m.mesh_vertadr[mesh] :][: m.mesh_vertnum[mesh]].astype(float), pose, link)

    def _hull(self, points: Array, pose: Array, link: str) -> list[Visual]:
        try:
            corners = points[ConvexHull(points).vertices]
        except QhullError:
            self._remarks.add("Flat meshes are left out, on {}.", link)
            return []
        corners = corners[:: 1 + (len(corners) - 1) // MOST_HULL_POINTS]
        return [Visual(Hull(tuple(map(as_vector, corners))), Placement.from_matrix(pose))]

    def contact(self) -> Contact:
        """Return the floor, the pairs that MuJoCo never tests, and the touches that are intended."""
        m, links = self._m, self._links
        solids = defaultdict(list)
        for geom in np.flatnonzero(self._is_solid & ~self._is_plane).tolist():
            solids[int(m.geom_bodyid[geom])].append(geom)
        left_out = [
            (links[a], links[b])
            for a, b in combinations(solids, 2)
            if m.body_weldid[a] != m.body_weldid[b]
            and not self._are_jointed(a, b)
            and not any(self._collide(first, second) for first in solids[a] for second in solids[b])
        ]
        roots = m.jnt_bodyid[m.jnt_type == mujoco.mjtJoint.mjJNT_FREE.value]
        intended = [(links[body], ANYTHING) for body in solids if m.body_weldid[body] in roots]
        floor, standing = self._floor([geom for body, own in solids.items() if m.body_weldid[body] for geom in own])
        intended += [(links[body], FLOOR) for body in standing if m.body_weldid[body] not in roots]
        is_off = is_disabled(m, "CONTACT")
        if solids and not is_off:
            self._remarks.add(
                "Contacts have MET's stiffness in place of {}, and the lesser of two frictions.", "solref"
            )
        return Contact(
            not is_off, floor=floor, intended=tuple(intended[:MOST_INTENDED_TOUCHES]), left_out=tuple(left_out)
        )

    def _are_jointed(self, a: int, b: int) -> bool:
        """Whether one joint joins two bodies of the arm, which MET leaves out by itself."""
        m = self._m
        first, second = sorted(m.body_weldid[[a, b]])
        return bool(first and m.body_weldid[m.body_parentid[second]] == first and m.body_jntnum[second] == 1)

    def _collide(self, first: int, second: int) -> bool:
        m = self._m
        if frozenset((first, second)) in self._pairs:
            return True
        a, b = sorted(m.geom_bodyid[[first, second]].tolist())
        upper, lower = sorted(m.body_weldid[[a, b]])
        if (a << 16) + b in m.exclude_signature or (upper and m.body_weldid[m.body_parentid[lower]] == upper):
            return False
        return bool(
            m.geom_contype[first] & m.geom_conaffinity[second] or m.geom_contype[second] & m.geom_conaffinity[first]
        )

    def _floor(self, moving: list[int]) -> tuple[float | None, list[int]]:
        """Return the height of the highest level plane that anything can touch, and the bodies that start on it."""
        m, data, heights = self._m, mujoco.MjData(self._m), {}
        if (home := mujoco.mj_name2id(m, mujoco.mjtObj.mjOBJ_KEY, "home")) >= 0:
            data.qpos = m.key_qpos[home]
        mujoco.mj_kinematics(m, data)
        for plane in np.flatnonzero(self._is_plane).tolist():
            if any(self._collide(plane, geom) for geom in moving):
                if data.geom_xmat[plane, 8] > 1.0 - 1e-12:
                    heights[plane] = float(data.geom_xpos[plane, 2])
                else:
                    self._remarks.add(
                        "Planes that are not level are left out: {}.", m.geom(plane).name or f"geom{plane}"
                    )
        if not heights:
            return None, []
        floor = max(heights, key=heights.__getitem__)
        near = [geom for geom in moving if mujoco.mj_geomDistance(m, data, floor, geom, 1.0, None) < _RESTING]
        return heights[floor], np.unique(m.geom_bodyid[near]).tolist()


def _points_on_a_sphere(count: int) -> Array:
    """A Fibonacci lattice."""
    z, angles = np.linspace(-1.0, 1.0, count), np.pi * (3.0 - np.sqrt(5.0)) * np.arange(count)
    return np.column_stack([np.sqrt(1.0 - z * z) * np.cos(angles), np.sqrt(1.0 - z * z) * np.sin(angles), z])
