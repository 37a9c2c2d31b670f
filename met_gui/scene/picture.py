"""Everything in one frame of the view, as plain data for a renderer."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from met_gui.model.geometry import Array
from met_gui.scene import strokes
from met_gui.scene.arm_scene import ArmScene
from met_gui.scene.bodies import Body
from met_gui.scene.camera import Camera
from met_gui.scene.lighting import Palette, Rgb
from met_gui.scene.strokes import Strokes

TOP_LEFT = (10, 8)  # a place for labels, which stack downward from it


@dataclass(frozen=True, slots=True, eq=False)
class Placed:
    """A body at a pose in the world."""

    body: Body
    pose: Array
    colour: Rgb  # of a solid's glow, or of a ghost
    strength: float  # of that colour, 0 to 1
    payload: str = ""  # the frame of the one that it is part of


@dataclass(frozen=True, slots=True)
class Floor:
    height: float  # along up [m]
    size: float  # of the arm that stands on it [m]
    solid: bool = True  # otherwise it is only a grid, with no surface and no shadow


@dataclass(frozen=True, slots=True, eq=False)
class Label:
    text: str
    place: ArrayLike  # a point of the world, or two numbers: pixels from the top left
    colour: Rgb | None = None
    away_from: Array | None = None  # a point of the world that it must not cover


@dataclass(eq=False)
class Picture:
    """The draw list of one frame."""

    camera: Camera
    palette: Palette
    floor: Floor | None = None
    stars: bool = False
    outline: Array = field(default_factory=lambda: np.zeros((1, 3)))  # bounds whatever casts a shadow
    solids: list[Placed] = field(default_factory=list)
    ghosts: list[Placed] = field(default_factory=list)
    lines: list[Strokes] = field(default_factory=list)  # hidden behind solids
    marks: list[Strokes] = field(default_factory=list)  # seen through solids
    labels: list[Label] = field(default_factory=list)
    framed: list[Array] = field(default_factory=list)  # (n, 3) points that a fit takes in, besides the arm
    arm: "PosedArm | None" = None
    text_scale: float = 1.0  # of the labels
    as_solid: bool = False  # things are drawn as their collision shapes

    @property
    def bottom_left(self) -> tuple[int, int]:
        """A place for labels, which stack upward from it."""
        return 10, self.camera.height

    @property
    def casters(self) -> list[Placed]:
        """The solids that cast shadows: all but a layer's translucent ones."""
        return [each for each in self.solids if each.body.link >= 0 or not each.body.translucent]


Layer = Callable[[Picture], object]  # adds to each picture, once the arm is in it


@dataclass(eq=False)
class PosedArm:
    """An arm's scene graph, with the poses and selection of one frame."""

    scene: ArmScene
    link_poses: Array
    tool_pose: Array
    ghost_poses: Array | None = None
    selected: str | None = None
    trail: Array = field(default_factory=lambda: np.zeros((0, 3)))
    others: Array = field(default_factory=lambda: np.zeros(0))  # the assembly's coordinates after the joints'

    def pose_of(self, frame: str | None) -> Array:
        """Return the world pose of a link, a named frame or a payload, as it is drawn."""
        return self.scene.frame_pose(frame, self.link_poses)

    def ghost_at(self, q: ArrayLike, colour: Rgb, strength: float = 1.0) -> list[Placed]:
        """Return the arm at other joint positions, on its base as that stands now, for ``Picture.ghosts``."""
        poses = self.scene.link_poses(q, self.others[:6])
        return [Placed(body, poses[body.link], colour, strength) for body in self.scene.arm_bodies]


@dataclass(frozen=True, slots=True)
class Overlays:
    """Which of the optional overlays are drawn."""

    frames: bool = False
    ghost: bool = True
    trail: bool = True
    solids: bool = False  # the collision shapes, in place of the visuals
    forces: bool = True  # of touches, constraints and grapples


def compose(arm: PosedArm, overlays: Overlays, camera: Camera, palette: Palette) -> Picture:
    scene, poses = arm.scene, arm.link_poses
    floor = Floor(scene.floor_height, scene.size, scene.floor_is_solid) if scene.has_floor else None
    picture = Picture(
        camera, palette, floor, not scene.has_floor, scene.outline(poses), arm=arm, as_solid=overlays.solids
    )
    bodies, glows = scene.bent_bodies(poses, as_solid=overlays.solids), scene.moved_by(arm.selected)
    picture.solids += [Placed(body, poses[body.link], palette.selection, float(glows[body.link])) for body in bodies]
    if overlays.solids:
        note = "Collision shapes" if scene.manipulator.contact.solid else "Collision shapes: nothing is solid"
        picture.labels.append(Label(note, picture.bottom_left))
    if overlays.ghost and arm.ghost_poses is not None:
        # The ghost fades in as it parts from the arm, so that a small tracking error does not flicker.
        strengths = np.clip((scene.link_shifts(poses, arm.ghost_poses) / camera.pixel_size - 1.5) / 5, 0.0, 1.0)
        picture.ghosts += [
            Placed(body, arm.ghost_poses[body.link], palette.ghost, float(strengths[body.link]))
            for body in bodies
            if strengths[body.link] > 0
        ]
    if overlays.trail:
        picture.lines.append(strokes.trail(arm.trail, palette.trail))
    if overlays.frames:
        moved = [scene.link_indices[joint.child] for joint in scene.manipulator.moving_joints]
        frames = np.concatenate([np.eye(4)[None], poses[moved], arm.tool_pose[None]])
        picture.marks.append(strokes.frame_axes(frames, 34 * camera.pixel_size))
    if arm.selected is not None:
        centre, axis = scene.joint_axis(arm.selected, poses)
        turns = scene.manipulator.joint(arm.selected).kind == "revolute"
        marker = strokes.joint_marker(centre, axis, turns, 28 * camera.pixel_size, palette.marker)
        picture.marks.append(strokes.outlined(marker, palette.background))
    return picture
