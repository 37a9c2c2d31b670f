"""Draws a Picture over its floor or stars: as a quick draft, or antialiased with whole meshes and shadows."""

from dataclasses import replace

import numpy as np
from PySide6.QtGui import QImage

from met_gui.console.formatting import round_down
from met_gui.console.view3d.gl import GL
from met_gui.console.view3d.resources import Canvas, MeshStore, Program, Square, TextureTarget, Vertices
from met_gui.model.geometry import Array
from met_gui.scene.bodies import Detail
from met_gui.scene.lighting import floor_shadow_view, key_light, light_view
from met_gui.scene.mesh import unit
from met_gui.scene.picture import Floor, Picture, Placed
from met_gui.scene.strokes import Strokes, joined, triad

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
            floor_colour=palette.floor if floor.solid else palette.background,
            boldness=1.0 if floor.solid else 1.5,
            grid_colour=palette.grid,
            cells=radius / round_down(floor.size / 8),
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


_SOFTWARE_RENDERERS = ("llvmpipe", "softpipe", "swrast", "swiftshader", "software", "basic render")
_FILL_LIGHT = unit(np.array([0.45, 0.15, 0.88]))  # in the camera's axes
_CROWD = 300  # bodies; each pass over more holds up the GUI thread, and so STOP, for tens of milliseconds
_UPSIDE_DOWN = np.diag([1.0, -1.0, 1.0, 1.0])  # GL's rows go up and an image's go down


def _in_setting(placed: Placed) -> bool:
    return placed.body.scenery and not placed.body.translucent


class Renderer:
    """Draws pictures with OpenGL. Make and use one only while the same context is current."""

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
        self._canvas, self._multisampled = Canvas(samples=0), Canvas(samples=4)
        self._kept_setting = Canvas(samples=0)
        self._setting_looks: object = None
        self._setting_is_kept = False
        GL.glFrontFace(GL.GL_CW)  # as frames are drawn upside down
        GL.glBlendFuncSeparate(GL.GL_SRC_ALPHA, GL.GL_ONE_MINUS_SRC_ALPHA, GL.GL_ZERO, GL.GL_ONE)
        GL.glDepthFunc(GL.GL_LEQUAL)

    def draw(self, picture: Picture, size: tuple[int, int], fine: bool) -> QImage:
        camera = picture.camera
        clip_from_world = _UPSIDE_DOWN @ camera.clip_from_world()
        light = key_light(camera.stage, picture.floor is not None)
        self._meshes.keep_only(picture.solids + picture.ghosts)

        light_from_world = self._map_shadows(picture, light) if fine else np.eye(4)
        GL.glDisable(GL.GL_DEPTH_TEST)
        lean = not fine and len(picture.solids) > _CROWD  # one pass, of rough meshes: no shadow and no ghost
        if lean:
            picture = replace(picture, ghosts=[])
        shaded_floor = picture.floor if picture.floor and picture.floor.solid and not lean else None
        if shaded_floor:
            self._backdrop.cast_shadow(picture, shaded_floor, light, fine)
        self._solid[fine].use(
            clip_from_world=clip_from_world,
            light_from_world=light_from_world,
            eye=camera.eye,
            up=camera.stage[:, 2],
            key_light=light,
            fill_light=_FILL_LIGHT @ camera.axes,
            ambient=picture.palette.ambient,
        )

        self._canvas.resize(size)
        if fine:
            self._multisampled.resize(size)
            self._draw_setting(self._multisampled, picture, clip_from_world, fine)
        else:
            self._draft_setting(picture, clip_from_world)
        GL.glEnable(GL.GL_DEPTH_TEST)
        if shaded_floor:
            self._backdrop.draw_shadow(picture, clip_from_world, fine)
        self._draw_solids([placed for placed in picture.solids if not _in_setting(placed)], fine, rough=lean)
        self._draw_overlays(picture, clip_from_world, fine)
        if fine:
            self._canvas.copy_from(self._multisampled, depth=False)
        return self._canvas.image()

    def _draft_setting(self, picture: Picture, clip_from_world: Array) -> None:
        """Start a draft with the setting. While the camera rests, it is drawn once and then copied."""
        scenery = [(placed.body, placed.pose.tobytes()) for placed in picture.solids if _in_setting(placed)]
        looks = (clip_from_world.tobytes(), self._canvas.size, picture.floor, picture.stars, picture.palette, scenery)
        if looks != self._setting_looks:
            self._setting_looks, self._setting_is_kept = looks, False
            self._draw_setting(self._canvas, picture, clip_from_world, fine=False)
            return
        if not self._setting_is_kept:
            self._kept_setting.resize(self._canvas.size)
            self._draw_setting(self._kept_setting, picture, clip_from_world, fine=False)
            self._setting_is_kept = True
        self._canvas.copy_from(self._kept_setting, depth=True)

    def _draw_setting(self, canvas: Canvas, picture: Picture, clip_from_world: Array, fine: bool) -> None:
        """Draw what does not move: the floor or the stars, and the scenery."""
        canvas.write()
        GL.glClearColor(*picture.palette.background, 1.0)
        GL.glClear(GL.GL_COLOR_BUFFER_BIT | GL.GL_DEPTH_BUFFER_BIT | GL.GL_STENCIL_BUFFER_BIT)
        if picture.floor:  # it writes no depth, so an arm that reaches below it stays in sight
            self._backdrop.draw_floor(picture, picture.floor, clip_from_world)
        if picture.stars:
            self._backdrop.draw_stars(clip_from_world, canvas.size[1] / picture.camera.height)
        GL.glEnable(GL.GL_DEPTH_TEST)
        self._draw_solids([placed for placed in picture.solids if _in_setting(placed)], fine)

    def _draw_solids(self, solids: list[Placed], fine: bool, rough: bool = False) -> None:
        program, detail = self._solid[fine], Detail.FINE if fine else Detail.ROUGH if rough else Detail.DRAFT
        program.use()
        self._shadow_map.read()
        self._meshes.draw(program, [placed for placed in solids if not placed.body.translucent], detail)
        GL.glEnable(GL.GL_BLEND)
        GL.glDepthMask(False)
        self._meshes.draw(program, [placed for placed in solids if placed.body.translucent], detail)
        GL.glDepthMask(True)
        GL.glDisable(GL.GL_BLEND)

    def _draw_overlays(self, picture: Picture, clip_from_world: Array, fine: bool) -> None:
        camera, size = picture.camera, self._canvas.size
        GL.glEnable(GL.GL_BLEND)
        GL.glDepthMask(False)
        self._stroke.use(viewport=size, pixel_ratio=size[1] / camera.height)
        self._draw_strokes(joined(picture.lines), clip_from_world)
        GL.glDepthMask(True)
        if picture.ghosts:
            self._draw_ghosts(picture, clip_from_world, fine)
        GL.glDisable(GL.GL_DEPTH_TEST)
        self._draw_strokes(joined(picture.marks), clip_from_world)
        clip_from_screen = np.diag([2 / camera.width, 2 / camera.height, 1.0, 1.0])
        clip_from_screen[:2, 3] = -1.0
        self._draw_strokes(triad(camera, picture.palette.background), _UPSIDE_DOWN @ clip_from_screen)
        GL.glDisable(GL.GL_BLEND)

    def _map_shadows(self, picture: Picture, light: Array) -> Array:
        """Draw the depths that the light sees, and return its projection."""
        light_from_world = light_view(light, picture.outline)
        self._shadow_map.write()
        GL.glEnable(GL.GL_DEPTH_TEST)
        GL.glClear(GL.GL_DEPTH_BUFFER_BIT)
        self._caster.use(clip_from_world=light_from_world)
        self._meshes.draw(self._caster, picture.casters, Detail.FINE)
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
