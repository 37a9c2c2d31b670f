"""What stands behind the arm: a floor with a grid and a soft shadow, or stars."""

import math

import numpy as np

from met_gui.console.view.buffers import MeshStore, Square, TextureTarget, Vertices
from met_gui.console.view.gl import GL
from met_gui.console.view.program import Program
from met_gui.model.geometry import Array
from met_gui.scene.bodies import Detail
from met_gui.scene.lighting import floor_shadow_view
from met_gui.scene.mesh import unit
from met_gui.scene.picture import Floor, Picture

_STAR_COUNT = 7000  # over the whole sky; some 200 are in view
_FLOOR_RADIUS = 1.7  # as a share of the arm's size
_SHADOW_BLUR = 0.008  # likewise


class Backdrop:
    def __init__(self, meshes: MeshStore, caster: Program) -> None:
        self._meshes, self._caster = meshes, caster
        self._floor = Program("square", "floor")
        self._floor_shadow = Program("square", "floor_shadow")
        self._blur = Program("square", "blur")
        self._starlight = Program("stars", "stars")
        self._square = Square()
        self._shades = {fine: (TextureTarget(side), TextureTarget(side)) for fine, side in ((False, 128), (True, 256))}
        self._shadow_patch = np.eye(4)
        random = np.random.default_rng(0)
        self._stars = Vertices((4,))
        brightness = 0.16 + 0.7 * random.random(_STAR_COUNT) ** 5
        self._stars.fill(np.column_stack([unit(random.normal(size=(_STAR_COUNT, 3))), brightness]))

    def cast_shadow(self, picture: Picture, floor: Floor, light: Array, fine: bool) -> None:
        """Draw the arm's silhouette, as the light throws it on the floor, into a small texture, and blur it."""
        shade, scratch = self._shades[fine]
        blur = _SHADOW_BLUR * floor.size
        cast, patch = floor_shadow_view(light, picture.camera.stage, floor.height, picture.outline, 5 * blur)
        self._shadow_patch = patch
        cast[2] /= 2 * floor.size
        shade.write()
        GL.glClearColor(0.0, 0.0, 0.0, 0.0)
        GL.glClear(GL.GL_COLOR_BUFFER_BIT)
        GL.glEnable(GL.GL_BLEND)
        GL.glBlendEquation(GL.GL_MAX)
        GL.glEnable(GL.GL_DEPTH_CLAMP)
        self._caster.use(clip_from_world=cast)  # not upside down, so it draws the undersides, nearest the floor
        self._meshes.draw(self._caster, picture.casters, Detail.DRAFT if fine else Detail.ROUGH)
        GL.glDisable(GL.GL_DEPTH_CLAMP)
        GL.glBlendEquation(GL.GL_FUNC_ADD)
        GL.glDisable(GL.GL_BLEND)

        strides = np.diag(blur / (2 * np.linalg.norm(patch[:3, :2], axis=0)))
        self._blur.use(clip_from_square=np.eye(4))
        for share in (0.88, 0.47) if fine else (1.0,):  # each set blurs as far; more passes are smoother
            for source, target, stride in ((shade, scratch, strides[0]), (scratch, shade, strides[1])):
                target.write()
                source.read()
                self._blur.set(stride=share * stride)
                self._square.draw()

    def draw_floor(self, picture: Picture, floor: Floor, clip_from_world: Array) -> None:
        palette, stage = picture.palette, picture.camera.stage
        radius = _FLOOR_RADIUS * floor.size
        disc = np.eye(4)
        disc[:3, :3], disc[:3, 3] = radius * stage, floor.height * stage[:, 2]
        self._floor.use(
            clip_from_square=clip_from_world @ disc,
            background=palette.background,
            floor_colour=palette.floor,
            grid_colour=palette.grid,
            cells=radius / _round_length(floor.size / 8),
        )
        self._square.draw()

    def draw_shadow(self, picture: Picture, clip_from_world: Array, fine: bool) -> None:
        GL.glEnable(GL.GL_BLEND)
        GL.glDepthMask(False)
        self._shades[fine][0].read()
        self._floor_shadow.use(
            clip_from_square=clip_from_world @ self._shadow_patch, opacity=picture.palette.shadow_opacity
        )
        self._square.draw()
        GL.glDepthMask(True)
        GL.glDisable(GL.GL_BLEND)

    def draw_stars(self, clip_from_world: Array, pixel_ratio: float) -> None:
        GL.glEnable(GL.GL_BLEND)
        GL.glEnable(GL.GL_PROGRAM_POINT_SIZE)
        self._starlight.use(clip_from_world=clip_from_world, pixel_ratio=pixel_ratio)
        self._stars.draw(GL.GL_POINTS)
        GL.glDisable(GL.GL_BLEND)


def _round_length(length: float) -> float:
    """Return the greatest of 1, 2 or 5 times a power of ten that is no more than ``length``."""
    decade = 10.0 ** math.floor(math.log10(length))
    return decade * max((step for step in (2, 5) if step * decade <= length), default=1)
