"""A shaded picture of an arm, drawn with NumPy alone: no GL, no Qt and no display."""

import io
from collections.abc import Iterator, Mapping

import numpy as np
from PIL import Image, ImageFilter

from met_gui.model.geometry import Array
from met_gui.model.manipulator import Manipulator
from met_gui.model.structure import Payload
from met_gui.scene.arm_scene import ArmScene
from met_gui.scene.bodies import Detail
from met_gui.scene.camera import Camera
from met_gui.scene.fittings import payload_solids
from met_gui.scene.lighting import key_light
from met_gui.scene.mesh import Indices, Mesh, merged, transformed, unit

SIZE = (900, 660)  # [pixels]
_OVERSAMPLING = 2
_FRAGMENTS_AT_ONCE = 1_000_000
_GAMMA = 2.2
_TOP, _BOTTOM = (0.80, 0.84, 0.89), (0.95, 0.96, 0.97)  # of the backdrop: light, to spare a printer


def draw_portrait(model: Manipulator, q: Array, payloads: Mapping[str, Payload] | None = None) -> bytes:
    """Return a PNG of the arm from the view's isometric direction.

    ``q`` has the joints' positions, and may go on with the assembly's other coordinates. ``payloads`` are by frame.
    """
    scene = ArmScene(model)
    poses = scene.link_poses(*np.split(np.asarray(q), [scene.mechanism.size]))
    solids, framed = [(body, poses[body.link]) for body in scene.bent_bodies(poses)], [scene.subject(poses)]
    for frame, payload in (payloads or {}).items():
        for placed in payload_solids(scene, payload, scene.frame_pose(frame, poses)):
            solids.append((placed.body, placed.pose))
            framed.append(transformed(placed.pose, placed.body.outline))
    width, height = (_OVERSAMPLING * side for side in SIZE)
    camera = Camera(scene.stage, subject_size=scene.size, width=width, height=height)
    camera.fit(np.vstack(framed), 0.88)
    light = key_light(scene.stage, scene.has_floor)
    pixels = np.repeat(np.linspace(_TOP, _BOTTOM, height), width, axis=0)
    nearness = np.zeros(width * height)
    for translucent in (False, True):
        parts = [body.meshes[Detail.FINE].placed(pose) for body, pose in solids if body.translucent == translucent]
        if parts:
            mesh = merged(parts)
            if scene.has_floor and not translucent:
                pixels *= 1.0 - 0.22 * _floor_shadow(scene, mesh, camera, light)[:, None]
            _paint(mesh, camera, light, pixels, nearness)
    pixels[_silhouettes(nearness.reshape(height, width))] *= 0.65  # or a white arm is lost on paper
    image = Image.fromarray((255 * pixels.clip(0.0, 1.0) + 0.5).astype(np.uint8).reshape(height, width, 3))
    png = io.BytesIO()
    image.reduce(_OVERSAMPLING).save(png, "PNG")
    return png.getvalue()


def _on_screen(vertices: Array, faces: Indices, camera: Camera) -> tuple[Indices, Array, Array]:
    """Return the faces that are before the eye and have an area, their corners' pixels, and 1/depth of those."""
    depth = (camera.eye - vertices) @ camera.axes[2]
    faces = faces[(depth[faces] > 0.03 * camera.distance).all(axis=1)]
    corners = camera.project(vertices[faces])
    seen = np.abs(_cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])) > 1e-9
    return faces[seen], corners[seen], 1.0 / depth[faces[seen]]


def _cross(a: Array, b: Array) -> Array:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def _weights(corners: Array) -> Array:
    """Return (faces, corner, 3): each corner's barycentric weight as a·x + b·y + c."""
    following, last = np.roll(corners, -1, axis=1), np.roll(corners, -2, axis=1)
    edges = last - following
    planes = np.stack([-edges[..., 1], edges[..., 0], _cross(following, last)], axis=-1)
    return np.asarray(planes / _cross(edges[:, 0], edges[:, 1])[:, None, None])


def _runs(first: Array, last: Array, end: int) -> tuple[Indices, Indices]:
    """Return where each run of pixels starts and how long it is, for the pixel centres between two bounds."""
    start = np.ceil(first.clip(0, end) - 0.5).astype(np.int64)
    return start, np.maximum(np.ceil(last.clip(0, end) - 0.5).astype(np.int64) - start, 0)


def _unrolled(start: Indices, count: Indices) -> Iterator[tuple[Indices, Indices]]:
    """Yield every member of every run, with the run's number, in batches of bounded size."""
    cuts = np.searchsorted(np.cumsum(count), np.arange(_FRAGMENTS_AT_ONCE, count.sum(), _FRAGMENTS_AT_ONCE))
    for runs in np.split(np.arange(len(count)), cuts):
        offsets = start[runs] - np.cumsum(count[runs]) + count[runs]
        yield np.repeat(runs, count[runs]), np.repeat(offsets, count[runs]) + np.arange(count[runs].sum())


def _fragments(corners: Array, weights: Array, camera: Camera) -> Iterator[tuple[Indices, Indices, Indices]]:
    """Yield the face, column and row of each pixel that each face covers."""
    for face, row in _unrolled(*_runs(corners[..., 1].min(axis=1), corners[..., 1].max(axis=1), camera.height)):
        slope = weights[face, :, 0]
        level = weights[face, :, 1] * (row[:, None] + 0.5) + weights[face, :, 2]
        crossing = -level / np.where(slope == 0.0, 1.0, slope)
        left = np.where(slope > 0.0, crossing, -np.inf).max(axis=1)
        right = np.where(slope < 0.0, crossing, np.inf).min(axis=1)
        for line, column in _unrolled(*_runs(left - 1e-6, right + 1e-6, camera.width)):
            yield face[line], column, row[line]


def _paint(mesh: Mesh, camera: Camera, light: Array, pixels: Array, nearness: Array) -> None:
    faces, corners, corner_nearness = _on_screen(mesh.vertices, mesh.faces, camera)
    weights = _weights(corners)
    planes = np.einsum("fc,fck->fk", corner_nearness, weights)
    front = np.full(len(nearness), -1)
    for face, column, row in _fragments(corners, weights, camera):
        at = row * camera.width + column
        near = planes[face, 0] * (column + 0.5) + planes[face, 1] * (row + 0.5) + planes[face, 2]
        np.maximum.at(nearness, at, near)
        wins = near == nearness[at]
        front[at[wins]] = face[wins]

    covered = np.flatnonzero(front >= 0)
    for at in np.array_split(covered, 1 + 8 * len(covered) // _FRAGMENTS_AT_ONCE):
        face, places = front[at], np.column_stack([at % camera.width + 0.5, at // camera.width + 0.5, np.ones(len(at))])
        shares = np.einsum("pck,pk->pc", weights[face], places) * corner_nearness[face]
        normals = unit(np.einsum("pc,pck->pk", shares, mesh.normals[faces[face]]))
        colours = mesh.colours[faces[face, 0]]
        pixels[at] += colours[:, 3:] * (_shaded(colours[:, :3], normals, camera, light) - pixels[at])


def _shaded(colours: Array, normals: Array, camera: Camera, light: Array) -> Array:
    viewer = camera.axes[2]
    normals = np.where((normals @ viewer < -0.3)[:, None], -normals, normals)  # the inside of an open mesh
    sky = 0.5 + 0.5 * normals @ camera.stage[:, 2]
    brightness = 0.08 + 0.16 * sky + 0.55 * (normals @ light).clip(0.0) + 0.25 * (normals @ viewer).clip(0.0)
    gloss = 0.14 * (normals @ unit(light + viewer)).clip(0.0) ** 40
    return np.asarray((colours**_GAMMA * brightness[:, None] + gloss[:, None]) ** (1 / _GAMMA))


def _floor_shadow(scene: ArmScene, mesh: Mesh, camera: Camera, light: Array) -> Array:
    """Return how much of each pixel's floor is in the shade, from 0 to 1."""
    up = scene.stage[:, 2]
    heights = (mesh.vertices @ up - scene.floor_height).clip(0.0)
    _, corners, _ = _on_screen(mesh.vertices - np.outer(heights / (light @ up), light), mesh.faces, camera)
    shade = np.zeros((camera.height, camera.width), np.uint8)
    for _, column, row in _fragments(corners, _weights(corners), camera):
        shade[row, column] = 255
    blurred = Image.fromarray(shade).filter(ImageFilter.GaussianBlur(camera.height / 110))
    return np.asarray(np.ravel(np.asarray(blurred)) / 255.0, np.float64)


def _silhouettes(nearness: Array) -> Indices:
    """Return the pixels at which the depth jumps. Over a plane, 1/depth has no second difference."""
    padded = np.pad(nearness, 1, mode="edge")
    around = padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]
    return np.flatnonzero(np.abs(around - 4 * nearness) > 0.01 * nearness.max())
