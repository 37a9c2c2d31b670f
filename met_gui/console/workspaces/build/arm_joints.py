"""The Arm page's list of joints, and the forms of the selected joint, its link and that link's shapes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QCheckBox, QWidget

from met_gui.console.formatting import compact
from met_gui.console.widgets.dialogs import file_kind
from met_gui.console.widgets.forms import Listing
from met_gui.console.widgets.pages import Page, Remark
from met_gui.console.widgets.parts import (
    Choice,
    button,
    describe,
    fill_choice,
    heading,
    label,
    menu,
    menu_button,
    row,
    stack,
    vbox,
)
from met_gui.console.workspaces.build.editor import BuildEditor
from met_gui.console.workspaces.build.form import DocumentForm, Field
from met_gui.console.workspaces.common import enable, reporting
from met_gui.errors import MetError
from met_gui.files.places import relative_path
from met_gui.files.toml_document import Data, set_at
from met_gui.model.editing import tree
from met_gui.model.editing.links import derive_mass, derived_density, links_following, thickness
from met_gui.model.mass_properties import DENSITIES
from met_gui.model.toml.schema import DhTable, JointTable, LinkTable, MimicTable, VisualTable

_SIMPLE_TYPES = ("revolute", "prismatic", "fixed")
_SHAPES = ("box", "cylinder", "cone", "sphere")
_KEEP_MASS, _NO_LEADER = "Its own mass", "(nothing)"
_SHAPE_LISTS = {"visual": "", "collision": "Collision "}  # each with what its titles begin with
_LIST_WIDTH = 24  # characters


def placement_fields(schema: Any, of: str) -> list[Field]:
    return [
        Field.of_key(schema, "xyz", title="Position", unit="m", help=f"In the frame of {of}"),
        Field.of_key(schema, "rpy_deg", title="Rotation", default=(0, 0, 0), help="About the fixed x, y and z axes"),
    ]


def name_field(rename: Callable[[Data, str, str | None], object]) -> Field:
    return Field(("name",), "Name", kind=str, write=lambda table, name, data: rename(data, table["name"], name))


def _joint_fields(joint: Data, links: tuple[str, ...], leaders: tuple[str, ...]) -> list[Field]:
    def set_type(table: Data, kind: str, data: Data) -> None:
        tree.set_joint_type(data, table["name"], kind)

    def set_limits(table: Data, limits: Any, data: Data) -> None:
        travel.put(table, limits, data)
        tree.keep_poses_within(data, table["name"])

    kind = joint.get("type", "revolute")
    fields = [
        name_field(tree.rename_joint),
        Field.of_key(JointTable, "type", choices=_SIMPLE_TYPES if kind in _SIMPLE_TYPES else (kind,), write=set_type),
        Field.of_key(JointTable, "parent", choices=links, default="", help="The link that carries the joint"),
    ]
    if dh := next((key for key in tree.DH_KEYS if key in joint), None):
        names = {"theta_deg": "θ", "d": "d", "a": "a", "alpha_deg": "α"}
        fields += [
            Field.of_key(DhTable, key, (dh,), title=f"DH {title}", unit="°" if "_" in key else "m", default=0)
            for key, title in names.items()
        ]
    else:
        fields += placement_fields(JointTable, "the parent link")
        axis = Field.of_key(JointTable, "axis", help="The direction of the motion, in the joint's frame")
        fields += [axis] * (kind in ("revolute", "prismatic", "planar"))
    if kind in ("revolute", "prismatic"):
        unit, ends, free = "m" if kind == "prismatic" else "deg", ("lower", "upper"), (-float("inf"), float("inf"))
        travel = Field.of_key(JointTable, f"limits_{unit}", parts=ends, default=free, help="Commands stay within these")
        stops = Field.of_key(JointTable, f"stops_{unit}", parts=ends, help="Hard stops beyond the limits")
        fields += [replace(travel, write=set_limits), *[stops] * any(key.startswith("stops_") for key in joint)]
        fields += _mimic_fields(joint, unit, leaders)
    return fields


def _mimic_fields(joint: Data, unit: str, leaders: tuple[str, ...]) -> list[Field]:
    def set_leader(table: Data, leader: str, data: Data) -> None:
        table["mimic"] = None if leader == _NO_LEADER else table.get("mimic", {}) | {"leader": leader}

    of_mimic, tip = partial(Field.of_key, MimicTable, at=("mimic",)), "The joint that a linkage makes this one follow"
    choices = _NO_LEADER, *leaders
    leader = of_mimic("leader", title="Mimics", choices=choices, default=_NO_LEADER, help=tip, write=set_leader)
    return [leader, of_mimic("multiplier"), of_mimic(f"offset_{unit}", default=0)] if "mimic" in joint else [leader]


def _inertia_field(title: str, entries: tuple[str, ...]) -> Field:
    def read(link: Data) -> list[float] | None:
        given = link.get("inertia", {})
        return [given.get(each, 0) for each in entries] if given.keys() & set(entries) else None

    def write(link: Data, values: list[float] | None, data: Data) -> None:
        given = link.get("inertia", {}) | dict(zip(entries, values or (0, 0, 0), strict=True))
        kept = {"xx": 0, "yy": 0, "zz": 0} | {key: each for key, each in given.items() if each}
        link["inertia"] = kept if any(kept.values()) else None

    tip = "The inertia tensor about the centre of mass, in the link's axes"
    return Field((title.lower(),), title, "kg·m²", parts=entries, default=0, help=tip, read=read, write=write)


_LINK_FIELDS = (
    name_field(tree.rename_frame),
    Field.of_key(LinkTable, "mass", unit="kg"),
    Field.of_key(LinkTable, "com", title="Centre of mass", unit="m", help="In the link's frame"),
    _inertia_field("Moments", ("xx", "yy", "zz")),
    _inertia_field("Products", ("xy", "xz", "yz")),
)


def _shape_fields(shape: Data) -> list[Field]:
    spans, kind, length = "to" in shape, shape["shape"], partial(Field.of_key, VisualTable, unit="m")
    round_ones = [length("radius"), length("top_radius"), *[length("length")] * (not spans)]
    sizes = {
        "box": [length("size", parts=("x", "y", "z")[: 3 - spans])],
        "cylinder": round_ones,
        "cone": round_ones,
        "sphere": round_ones[:1],
        "mesh": [Field.of_key(VisualTable, "file"), Field.of_key(VisualTable, "scale")],
    }
    places = [length("from"), length("to")] if spans else placement_fields(VisualTable, "the link")
    colour = Field(("colour",), "Colour", kind=str, help="Such as #e8a33d")
    return [*sizes.get(kind, []), *places, colour]


class JointsTab(QWidget):
    def __init__(self, editor: BuildEditor) -> None:
        super().__init__()
        self._editor, self._shapes_of = editor, ""
        self.listing = Listing("Joints", "The base, and each joint with the link that it moves", ["Joint"], [""], 4)
        self.listing.setHeaderHidden(True)
        self.listing.setFixedWidth(_LIST_WIDTH * self.fontMetrics().averageCharWidth())
        self.listing.currentItemChanged.connect(lambda: editor.select_link(self.listing.chosen or editor.link))
        self.add = editor.action("Add", "Add a joint and a link after the selected one", self._add)
        self.remove = editor.action("This joint and its link", "What it carries takes its place", self._remove)
        self.remove_beyond = editor.action("With all beyond it", "Such as a gripper", partial(self._remove, True))
        remove = menu_button(menu("", self, self.remove, self.remove_beyond), "Remove", "Remove the selected joint")
        self.stretch = QCheckBox("Shapes follow")
        self.stretch.setChecked(editor.stretches)
        describe(self.stretch, "Shapes follow", "When a length changes, stretch the link's shapes to it")
        self.stretch.toggled.connect(lambda on: setattr(editor, "stretches", on))

        self.joint, self.link, self.shape = DocumentForm("Joint"), DocumentForm("Link"), DocumentForm("Shape")
        self._joint_heading, self.origin = heading("Joint"), Remark("Where the mass comes from")
        self.material = Choice("Material", "What the link's shapes are filled with")
        fill_choice(self.material, {n: f"{n}, {density} kg/m³" for n, density in DENSITIES.items()} | {"": _KEEP_MASS})
        tip = "Work out the mass, its centre and the inertia from the shapes, as uniform solids of this material"
        self.derive = editor.action("Derive", tip, self._derive)
        self.derive_all = editor.action("All links", "Do so for every link with shapes", partial(self._derive, True))
        self.shapes = Choice("Shapes", "The link's shapes")
        self.shapes.activated.connect(self.refresh)
        self.new_shapes = {k: editor.action(k.capitalize(), f"Add a {k}", partial(self._add_shape, k)) for k in _SHAPES}
        mesh = editor.action("Mesh…", "Add an STL, OBJ, DAE or GLB file", self._ask_for_mesh)
        add_shape = menu_button(
            menu("", self, *self.new_shapes.values(), mesh), "Add a shape", "Add a shape to the link"
        )
        self.remove_shape = editor.action("Remove", "Remove this shape", self._remove_shape)

        forms, gap = Page(), self.fontMetrics().horizontalAdvance("Centre of mass") + 8
        (title := label("From shapes")).setFixedWidth(gap)
        stack(forms.column, self._joint_heading, self.joint, heading("Link"), self.link)
        stack(forms.column, row(title, (self.material, 1), button(self.derive), button(self.derive_all), spacing=3))
        stack(forms.column, self.origin, heading("Shapes"))
        stack(forms.column, row((self.shapes, 1), add_shape, button(self.remove_shape), spacing=3), self.shape, None)
        left = vbox(None, (self.listing, 1), row(button(self.add), remove, None, spacing=3), self.stretch, spacing=4)
        self.setLayout(row(left, (forms, 1), margins=(0, 0, 0, 0), spacing=0))

    def refresh(self) -> None:
        editor, document = self._editor, self._editor.document
        model, link = document.value, document.get(("link", editor.link))
        rows = {model.root.name: [model.root.name]}
        rows |= {j.child: [j.name if j.kind != "fixed" else f"{j.name} (fixed)"] for j in model.joints_from_root}
        with QSignalBlocker(self.listing):
            self.listing.show_rows(dict(rows))
            self.listing.choose(editor.link)
        joint = document.get(("joint", editor.joint))
        others = tuple(name for name in rows if name != editor.link)
        leaders = tuple(each.name for each in model.moving_joints if each.name != editor.joint and not each.passive)
        self._show(self.joint, ("joint", editor.joint), _joint_fields(joint, others, leaders) if joint else [])
        self._joint_heading.setVisible(bool(joint))
        density = derived_density(link, document.path.parent)
        fields = [replace(each, is_estimate=bool(density) and each.kind is float) for each in _LINK_FIELDS]
        self._show(self.link, ("link", editor.link), fields)
        self.origin.say(f"Derived at {compact(density)} kg/m³, so it follows the shapes." if density else "", "muted")

        shapes = {(key, k): each for key in _SHAPE_LISTS for k, each in enumerate(link.get(key, []))}
        titles = {
            f"{key} {k}": f"{_SHAPE_LISTS[key]}{k + 1}: {Path(each.get('file', each['shape'])).name}"
            for (key, k), each in shapes.items()
        }
        fill_choice(self.shapes, titles, None if self._shapes_of == editor.link else next(iter(titles), None))
        self._shapes_of, chosen = editor.link, self._chosen_shape()
        self._show(self.shape, ("link", editor.link, *chosen), _shape_fields(shapes[chosen]) if shapes else [])
        enable(self.remove, self.remove_beyond, when=bool(joint))
        enable(self.remove_shape, self.shapes, when=bool(shapes))

    def _chosen_shape(self) -> tuple[str, int]:
        """Return the key of its list, and its place there."""
        key, place = (self.shapes.currentData() or "visual 0").split()
        return key, int(place)

    def _show(self, form: DocumentForm, keys: tuple[str | int, ...], fields: list[Field]) -> None:
        form.show_table(self._editor.document, keys, [self._followed(each) for each in fields])

    def _followed(self, declared: Field) -> Field:
        def write(table: Data, value: Any, data: Data) -> None:
            editor, is_link = self._editor, table.get("name") == self._editor.link and "child" not in table
            stretch = editor.stretches and declared.name != "parent"
            with links_following(data, editor.document.path.parent, stretch=stretch):
                declared.put(table, value, data)
            if declared.name.startswith(tree.DH_KEYS):
                table.setdefault(str(declared.keys[0]), {})  # a row of zeros is still a row
            if is_link and declared.name == "name":
                editor.link = table["name"]

        return replace(declared, write=write)

    def _add(self) -> None:
        editor, document = self._editor, self._editor.document
        with document.edit("Add a joint") as data, links_following(data, document.path.parent):
            link = tree.add_joint(data, editor.link, document.value.tool, document.path.parent)
        editor.select_link(link)

    def _remove(self, and_beyond: bool = False) -> None:
        editor, document, name = self._editor, self._editor.document, self._editor.joint
        parent = document.get(("joint", name, "parent"))
        with (
            document.edit(f"Remove {name}") as data,
            links_following(data, document.path.parent, stretch=not and_beyond),
        ):
            tree.remove_joint(data, name, and_beyond=and_beyond)
        editor.select_link(parent)

    def _derive(self, every: bool = False) -> None:
        document, density = self._editor.document, DENSITIES.get(self.material.currentData())
        links = [each for each in document.value.links if (each.visuals or each.collisions) and (density or each.mass)]
        if every and not links:
            raise MetError("no link has shapes to derive that from; add some, and choose a material")
        entry = {"values": "Masses or inertias derived in Build", "status": "estimate", "source": "Uniform solids."}
        with document.edit("Derive the mass") as data:
            for name in [each.name for each in links] if every else [self._editor.link]:
                derive_mass(data, name, density, document.path.parent)
            if entry not in data.get("provenance", []):
                data.setdefault("provenance", []).append(entry)

    def _add_shape(self, kind: str, mesh: Path | None = None) -> None:
        editor, document = self._editor, self._editor.document
        size = float(f"{1.5 * thickness(document.data, editor.link):.1g}")
        sizes: dict[str, Data] = {"box": {"size": [2 * size] * 3}, "sphere": {"radius": size}}
        keys: Data = {"file": relative_path(mesh, document.path.parent.resolve())} if mesh else sizes.get(kind, {})
        shapes = [*document.get(("link", editor.link, self._chosen_shape()[0]), [])]
        chosen = f"{self._chosen_shape()[0]} {len(shapes)}"
        self._set_shapes(f"Add a {kind}", [*shapes, {"shape": kind} | (keys or {"radius": size, "length": 4 * size})])
        self.shapes.setCurrentIndex(self.shapes.findData(chosen))
        self.refresh()

    def _ask_for_mesh(self) -> None:
        def add(path: Path) -> None:
            with reporting(self._editor.context.report):
                self._add_shape("mesh", path)

        kinds = [file_kind("Meshes", ".stl", ".obj", ".dae", ".glb")]
        self._editor.context.files.dialogs.ask_to_open("Add a mesh", kinds, None, add)

    def _remove_shape(self) -> None:
        key, place = self._chosen_shape()
        shapes = self._editor.document.get(("link", self._editor.link, key))
        self._set_shapes("Remove a shape", [each for k, each in enumerate(shapes) if k != place])

    def _set_shapes(self, title: str, shapes: list[Data]) -> None:
        document = self._editor.document
        with document.edit(title) as data, links_following(data, document.path.parent):
            set_at(data, ("link", self._editor.link, self._chosen_shape()[0]), shapes or None)
