"""Draws a Picture, either as a quick draft or finely: antialiased, with whole meshes and shadows on the arm."""

import numpy as np
from PySide6.QtGui import QImage

from met_gui.console.view.backdrop import Backdrop
from met_gui.console.view.buffers import Canvas, MeshStore, TextureTarget, Vertices
from met_gui.console.view.gl import GL
from met_gui.console.view.program import Program
from met_gui.model.geometry import Array
from met_gui.scene.bodies import Detail
from met_gui.scene.lighting import key_light, light_view
from met_gui.scene.mesh import unit
from met_gui.scene.picture import Picture
from met_gui.scene.strokes import Strokes, joined, triad

_SOFTWARE_RENDERERS = ("llvmpipe", "softpipe", "swrast", "swiftshader", "software", "basic render")
_FILL_LIGHT = unit(np.array([0.45, 0.15, 0.88]))  # in the camera's axes


class Renderer:
    """Make and use one only while the same context is current."""

    def __init__(self) -> None:
        name = GL.glGetString(GL.GL_RENDERER).decode(errors="replace").lower()
        self.in_software = any(word in name for word in _SOFTWARE_RENDERERS)
        self._solid = {False: Program("draft", "shade"), True: Program("solid", "solid")}
        self._ghost = Program("ghost", "shade")
        self._caster = Program("caster", "caster")
        self._stroke = Program("stroke", "stroke")
        self._meshes = MeshStore()
        self._backdrop = Backdrop(self._meshes, self._caster)
        self._strokes = Vertices((3, 3, 4, 1))
        self._shadow_map = TextureTarget(1024, depth=True)
        self._multisampled, self._resolved = Canvas(samples=4), Canvas(samples=0)

    def draw(self, picture: Picture, framebuffer: int, size: tuple[int, int], fine: bool) -> None:
        if fine:
            self._draw_finely(picture, size)
            self._resolved.copy_to(framebuffer)
        else:
            self._draw(picture, framebuffer, size, fine=False)

    def image(self, picture: Picture, size: tuple[int, int]) -> QImage:
        self._draw_finely(picture, size)
        rows = np.empty((size[1], size[0], 4), np.uint8)
        GL.glReadPixels(0, 0, *size, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE, rows)
        rows[..., 3] = 255
        pixels = rows[::-1].tobytes()
        return QImage(pixels, *size, QImage.Format.Format_RGBX8888).convertToFormat(QImage.Format.Format_RGB32)

    def _draw_finely(self, picture: Picture, size: tuple[int, int]) -> None:
        self._multisampled.resize(size)
        self._resolved.resize(size)
        self._draw(picture, self._multisampled.framebuffer, size, fine=True)
        self._multisampled.copy_to(self._resolved.framebuffer)

    def _draw(self, picture: Picture, framebuffer: int, size: tuple[int, int], fine: bool) -> None:
        camera = picture.camera
        clip_from_world = camera.clip_from_world()
        pixel_ratio = size[1] / camera.height
        light = key_light(camera.stage, picture.floor is not None)
        self._meshes.keep_only(picture.solids + picture.ghosts)
        GL.glBlendFuncSeparate(GL.GL_SRC_ALPHA, GL.GL_ONE_MINUS_SRC_ALPHA, GL.GL_ZERO, GL.GL_ONE)
        GL.glDepthFunc(GL.GL_LEQUAL)

        light_from_world = self._map_shadows(picture, light) if fine else np.eye(4)
        GL.glDisable(GL.GL_DEPTH_TEST)
        if picture.floor:
            self._backdrop.cast_shadow(picture, picture.floor, light, fine)

        GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, framebuffer)
        GL.glViewport(0, 0, *size)
        GL.glClearColor(*picture.palette.background, 1.0)
        GL.glClear(GL.GL_COLOR_BUFFER_BIT | GL.GL_DEPTH_BUFFER_BIT)
        if picture.floor:  # it writes no depth, so an arm that reaches below it stays in sight
            if fine or not self._backdrop.copy_floor(picture, picture.floor, clip_from_world, framebuffer, size):
                self._backdrop.draw_floor(picture, picture.floor, clip_from_world)
            self._backdrop.draw_shadow(picture, clip_from_world, fine)
        if picture.stars:
            self._backdrop.draw_stars(clip_from_world, pixel_ratio)

        GL.glEnable(GL.GL_DEPTH_TEST)
        solid, detail = self._solid[fine], Detail.FINE if fine else Detail.DRAFT
        self._shadow_map.read()
        solid.use(
            clip_from_world=clip_from_world,
            light_from_world=light_from_world,
            eye=camera.eye,
            up=camera.stage[:, 2],
            key_light=light,
            fill_light=_FILL_LIGHT @ camera.axes,
            ambient=picture.palette.ambient,
        )
        self._meshes.draw(solid, [placed for placed in picture.solids if not placed.body.translucent], detail)
        GL.glEnable(GL.GL_BLEND)
        GL.glDepthMask(False)
        self._meshes.draw(solid, [placed for placed in picture.solids if placed.body.translucent], detail)
        self._stroke.use(viewport=size, pixel_ratio=pixel_ratio)
        self._draw_strokes(joined(picture.lines), clip_from_world)
        GL.glDepthMask(True)
        if picture.ghosts:
            self._draw_ghosts(picture, clip_from_world, fine)

        GL.glDisable(GL.GL_DEPTH_TEST)
        self._draw_strokes(joined(picture.marks), clip_from_world)
        clip_from_screen = np.diag([2 / camera.width, 2 / camera.height, 1.0, 1.0])
        clip_from_screen[:2, 3] = -1.0
        self._draw_strokes(triad(camera), clip_from_screen)
        GL.glDisable(GL.GL_BLEND)

    def _map_shadows(self, picture: Picture, light: Array) -> Array:
        """Draw the depths that the light sees, and return its projection."""
        light_from_world = light_view(light, picture.outline)
        self._shadow_map.write()
        GL.glEnable(GL.GL_DEPTH_TEST)
        GL.glClear(GL.GL_DEPTH_BUFFER_BIT)
        self._caster.use(clip_from_world=light_from_world)
        self._meshes.draw(self._caster, picture.solids, Detail.FINE)
        return light_from_world

    def _draw_ghosts(self, picture: Picture, clip_from_world: Array, fine: bool) -> None:
        # Pushed back a little, a ghost loses to the arm wherever their surfaces coincide.
        GL.glEnable(GL.GL_POLYGON_OFFSET_FILL)
        GL.glPolygonOffset(1.0, 8.0)
        self._ghost.use(clip_from_world=clip_from_world, eye=picture.camera.eye)
        for coloured in (False, True):  # depths first, so that only the nearest surface shows
            GL.glColorMask(coloured, coloured, coloured, coloured)
            self._meshes.draw(self._ghost, picture.ghosts, Detail.FINE if fine else Detail.ROUGH)
        GL.glDisable(GL.GL_POLYGON_OFFSET_FILL)

    def _draw_strokes(self, strokes: Strokes, clip_from_world: Array) -> None:
        if len(strokes):
            self._stroke.use(clip_from_world=clip_from_world)
            self._strokes.fill(np.repeat(strokes, 6, axis=0), GL.GL_STREAM_DRAW)
            self._strokes.draw(GL.GL_TRIANGLES)
