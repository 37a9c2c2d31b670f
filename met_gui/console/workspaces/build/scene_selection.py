"""The selected thing of the scene and its selected shape, and the edits that buttons make to them."""

from pathlib import Path

import numpy as np

from met_gui.collision.shapes import arm_length
from met_gui.console.workspaces.build import scene_edits as edits
from met_gui.console.workspaces.build.scene_document import OpenScene, SceneDocument
from met_gui.console.workspaces.build.scene_edits import Thing
from met_gui.console.workspaces.fly.tool_camera import away_from_wrist
from met_gui.errors import MetError
from met_gui.files.places import relative_path
from met_gui.files.toml_document import Data, get_at, remove_at
from met_gui.files.toml_text import Inline
from met_gui.model.contact import FLOOR
from met_gui.model.geometry import Array
from met_gui.model.scene import names_taken
from met_gui.scene.gizmo import is_in_view
from met_gui.scene.mesh import transformed
from met_gui.scene.picture import PosedArm
from met_gui.scene.things import PlacedThing, arm_solids, support_under

# Of a new thing, as shares of the arm's length.
_SIZES = {"obstacle": (0.3, 0.4, 0.15), "payload": (0.06, 0.06, 0.06), "port": (0.12, 0.12, 0.1)}
_NAMES = {("payload", "box"): "block", ("payload", "cylinder"): "can", ("payload", "sphere"): "ball"}
_LARGEST_MESH = 20.0  # arm's lengths, beyond which it is taken to be in millimetres


class SceneSelection:
    """It goes by the place of the thing's table, which a new name or an undo leaves as it is."""

    def __init__(self, scene: OpenScene) -> None:
        self.scene, self.editor = scene, scene.editor
        self._place, self._shape = ("obstacle", 0), 0

    @property
    def document(self) -> SceneDocument:
        return self.scene.document

    @property
    def folder(self) -> Path:
        return self.document.path.parent.resolve()

    @property
    def arm(self) -> PosedArm:
        assert self.editor.preview.arm
        return self.editor.preview.arm

    @property
    def up(self) -> Array:
        return self.arm.scene.stage[:, 2]

    @property
    def thing(self) -> Thing | None:
        if table := self.document.get(self._place):
            return Thing(self._place[0], table["name"])
        return next((Thing(*each) for each in reversed(self.document.value.things)), None)

    @property
    def keys(self) -> tuple[str, int]:
        """Of the thing's first table."""
        return self._first(self.thing) if self.thing else self._place

    @property
    def shapes(self) -> list[tuple[str | int, ...]]:
        """The keys of each of its shapes."""
        return edits.shape_keys(self.document.data, self.thing) if self.thing else []

    @property
    def shape(self) -> int:
        return max(0, min(self._shape, len(self.shapes) - 1))

    @property
    def in_view(self) -> PlacedThing | None:
        return next((each for each in self.scene.things if (each.kind, each.name) == self.thing), None)

    def select(self, thing: Thing, shape: int = 0) -> None:
        self._place, self._shape = self._first(thing), shape
        self.editor.refresh()

    def add(self, kind: str, shape: str | Path) -> None:
        """Add a thing of a primitive or a mesh. A payload goes on the selected obstacle, and others on a clear spot."""
        below = self.in_view if kind == "payload" and self.thing and self.thing.kind == "obstacle" else None
        stem = (
            shape.stem if isinstance(shape, Path) else "socket" if kind == "port" else _NAMES.get((kind, shape), shape)
        )
        thing, length = Thing(kind, self._free_name(stem)), arm_length(self.editor.model)
        table = edits.new_table(
            kind, thing.name, self._new_shape(kind, shape), self.folder, self._lead(), -self.up, length
        )
        shapes = table.get("visual") or table.get("guide")
        corners = edits.corners(shapes or [table], self.folder)
        corners = transformed(edits.pose_of(table), corners) if shapes else corners
        level, up = self.scene.floor or 0.0, self.up
        spot = (below.points.min(axis=0) + below.points.max(axis=0)) / 2 if below else np.zeros(3)
        spot += up * ((below.points @ up).max() if below else level) - up * (spot @ up + (corners @ up).min())
        middle = corners.mean(axis=0)
        spot -= middle - up * (middle @ up)
        edits.shift(table, spot + self._clear_way(corners + spot, below) - self.scene.origin[:3, 3])
        with self.document.edit(f"Add {thing.name}") as data:
            data.setdefault(kind, []).append(table)
            if kind == "payload":
                self._rest(data, thing, below.name if below else FLOOR)
            self._place, self._shape = (kind, len(data[kind]) - 1), 0
        if (placed := self.in_view) and not is_in_view(self.editor.view.camera, placed.pose[:3, 3]):
            self.editor.view.fit()

    def duplicate(self) -> None:
        thing, placed = self._required(), self.in_view
        copy, left = Thing(thing.kind, self._free_name(thing.name)), self.arm.scene.stage[:, 1]
        way = 1.2 * np.ptp(placed.points @ left) * left @ placed.parent[:3, :3] if placed else np.zeros(3)
        with self.document.edit(f"Duplicate {thing.name}") as data:
            edits.duplicate(data, thing, copy.name, way.round(3))
        self.select(copy)

    def remove(self) -> None:
        with self.document.edit(f"Remove {(thing := self._required()).name}") as data:
            edits.remove(data, thing)

    def set_down(self) -> None:
        """Rest the thing on what is under it."""
        thing, placed, level = self._required(), self.in_view, self.scene.floor
        if not placed or self.document.get((*self.keys, "held")):
            raise MetError(f"{thing.name} has no place in the world; let it start free or parked")
        floor = None if level is None else (FLOOR, level - (placed.points @ self.up).min())
        if not (found := support_under(placed, self.scene.things, self.up) or floor):
            raise MetError(f"there is nothing under {thing.name}; move it over an obstacle")
        with self.document.edit(f"Set {thing.name} down") as data:
            for table in edits.tables_of(data, thing):
                edits.shift(table, found[1] * self.up @ placed.parent[:3, :3])
            if thing.kind == "payload":
                self._rest(data, thing, found[0])

    def set_touch(self, other: str, intended: bool) -> None:
        name = self._required().name
        with self.document.edit(f"{'Let' if intended else 'Do not let'} {name} touch {other}") as data:
            edits.set_touch(data, name, other, intended)

    def add_shape(self, shape: str | Path) -> None:
        """It is put on the selected shape, and is half as large."""
        thing, keys = self._required(), self.shapes[self.shape] if self.shapes else None
        old = self.document.get(keys) if keys else None
        box = edits.bounds(old, self.folder) if old else np.zeros((2, 3))
        new = self._new_shape(thing.kind, shape, np.ptp(box, axis=0) / 2 if old else None)
        edits.place(new, pose := edits.pose_of(old or {}))
        edits.shift(new, pose[:3, 2] * (box[1, 2] - edits.bounds(new, self.folder)[0, 2]))
        with self.document.edit(f"Add a shape to {thing.name}") as data:
            if thing.kind == "obstacle":
                data[thing.kind].insert(int(self.shapes[-1][1]) + 1, {"name": thing.name} | new)
                keys = edits.shape_keys(data, thing)[-1]
            else:
                key = keys[2] if keys else "guide" if thing.kind == "port" else "visual"
                (shapes := get_at(data, self.keys).setdefault(key, [])).append(Inline(new))
                keys = (*self.keys, key, len(shapes) - 1)
        self.select(thing, self.shapes.index(keys))

    def remove_shape(self) -> None:
        with self.document.edit(f"Remove a shape of {self._required().name}") as data:
            remove_at(data, self.shapes[self.shape])

    def _rest(self, data: Data, payload: Thing, support: str) -> None:
        """Let a payload touch what it stands on. It would fall through a floor that is only drawn, so it is parked."""
        if support != FLOOR or self.arm.scene.floor_is_solid:
            edits.set_touch(data, payload.name, support, True)
        elif any(self.editor.model.gravity):
            edits.tables_of(data, payload)[0]["parked"] = True

    def _required(self) -> Thing:
        if not self.thing:
            raise MetError("the scene is empty; add a thing first")
        return self.thing

    def _first(self, thing: Thing) -> tuple[str, int]:
        return thing.kind, [table["name"] for table in self.document.data[thing.kind]].index(thing.name)

    def _free_name(self, stem: str) -> str:
        taken = {name.casefold() for _, name in self.document.value.things}
        return edits.free_name(stem, {*taken, *names_taken(self.editor.document.value)})

    def _new_shape(self, kind: str, shape: str | Path, size: Array | None = None) -> Data:
        length = arm_length(self.editor.model)
        if isinstance(shape, str):
            return edits.primitive(
                shape, [float(f"{length * each:.1g}") for each in _SIZES[kind]] if size is None else size
            )
        table: Data = {"shape": "mesh", "file": relative_path(shape.resolve(), self.folder)}
        if (across := np.ptp(edits.bounds(table, self.folder), axis=0).max()) > _LARGEST_MESH * length:
            self.editor.context.say(f"{shape.name} is {across:.4g} across, so its scale is set for millimetres")
            table["scale"] = 0.001
        return table

    def _lead(self) -> Array:
        """Return the tool's axis that comes first to a payload. A tool that cannot tilt comes down on it."""
        mechanism, home = self.arm.scene.mechanism, self.editor.model.home
        if np.abs(np.cross(mechanism.jacobian(home)[3:].T, self.up)).max(initial=0.0) > 1e-6:
            return away_from_wrist(mechanism)
        return np.asarray(-self.up @ mechanism.pose(home)[:3, :3]).round(9)

    def _clear_way(self, corners: Array, below: PlacedThing | None) -> Array:
        """Return a level shift, round the arm or about the top of an obstacle, after which a box meets no other."""
        things = [solid for each in self.scene.things if not below or each.name != below.name for solid in each.solids]
        outlines = [transformed(pose, body.outline) for body, pose in (*things, *arm_solids(self.arm))]
        boxes = np.array([(each.min(axis=0), each.max(axis=0)) for each in outlines]).reshape(-1, 2, 3)
        length, (forward, left, _) = arm_length(self.editor.model), self.arm.scene.stage.T
        radii = np.ptp(corners, axis=0).max() * np.array([0, 1.5, 3]) if below else length * np.array([0.55, 0.9, 1.3])
        angles = np.radians([0, -45, 45, -90, 90, -135, 135, 180])
        ways = [(radius * (np.cos(a) * forward + np.sin(a) * left)).round(2) for radius in radii for a in angles]
        room = 0.0 if below else 0.03 * length
        low, high = corners.min(axis=0) - room, corners.max(axis=0) + room
        meetings = [((low + way < boxes[:, 1]) & (high + way > boxes[:, 0])).all(axis=1).sum() for way in ways]
        return np.asarray(ways[np.argmin(meetings)])
