"""The Arm page's tab for the model's name and setting, its tool, and its named poses."""

from met_gui.console.widgets.pages import Page
from met_gui.console.widgets.parts import Choice, button, fill_choice, heading, row, stack
from met_gui.console.workspaces.build.arm_joints import name_field, placement_fields
from met_gui.console.workspaces.build.editor import BuildEditor
from met_gui.console.workspaces.build.form import DocumentForm, Field
from met_gui.console.workspaces.common import enable
from met_gui.errors import MetError
from met_gui.files.toml_document import Data
from met_gui.model.editing import tree
from met_gui.model.manipulator import Joint
from met_gui.model.toml.parts import undotted
from met_gui.model.toml.schema import ContactTable, FrameTable, ModelFile

_MODEL_FIELDS = (
    Field.of_key(ModelFile, "name"),
    Field.of_key(ModelFile, "description"),
    Field.of_key(ModelFile, "setting", help="What the view draws round the arm"),
    Field.of_key(ModelFile, "gravity", unit="m/s²"),
    Field.of_key(ContactTable, "floor", ("contact",), title="Solid floor at", unit="m", help="Empty for none"),
)


class PosesTab(Page):
    def __init__(self, editor: BuildEditor) -> None:
        super().__init__()
        self._editor, self._renamed = editor, ""
        self.model, self.tool, self.frame = DocumentForm("Model"), DocumentForm("Tool"), DocumentForm("Tool frame")
        self.add_frame = editor.action("Offset the tool", "Add a frame on this link, to be the tool", self._add_frame)
        self._frame_button = button(self.add_frame)
        self.poses, self.pose = Choice("Poses", "The named poses. The arm starts at home"), DocumentForm("Pose")
        self.poses.activated.connect(self._preview)
        self.pose.edited.connect(self._preview)
        self.add = editor.action("Add", "Keep the pose that is shown, under a new name", self._add)
        self.remove = editor.action("Remove", "Remove this pose", self._remove)
        stack(self.column, heading("Model"), self.model, heading("Tool"), self.tool, self.frame)
        stack(self.column, row(self._frame_button, None), heading("Poses"))
        stack(self.column, row((self.poses, 1), button(self.add), button(self.remove), spacing=3), self.pose, None)

    def refresh(self) -> None:
        document = self._editor.document
        model, links = document.value, tuple(each.name for each in document.value.links)
        self.model.show_table(document, (), _MODEL_FIELDS)
        frames, tip = tuple(each.name for each in model.frames), "The frame that is flown, and that holds a payload"
        tool = Field.of_key(ModelFile, "tool", title="Frame", choices=frames + links, default=model.tool, help=tip)
        self.tool.show_table(document, (), [tool])
        on_link = Field.of_key(FrameTable, "link", title="On the link", choices=links, default="")
        fields = [name_field(tree.rename_frame), on_link, *placement_fields(FrameTable, "that link")]
        self.frame.show_table(document, ("frame", model.tool), fields if model.tool in frames else [])
        self._frame_button.setVisible(model.tool not in frames)

        fill_choice(self.poses, {name: name for name in model.poses}, self._renamed or None)
        self._renamed, name = "", self.poses.currentData()
        joints = [self._position(each) for each in model.moving_joints if not each.mimic]
        title = Field(("",), "Name", kind=str, read=lambda _: name, write=lambda _, new, data: self._rename(data, new))
        self.pose.show_table(document, ("pose", name), [title, *joints] if name else [])
        enable(self.poses, self.remove, when=bool(name))

    def _position(self, joint: Joint) -> Field:
        key, unit = (f"{joint.name}_m", "m") if joint.kind == "prismatic" else (f"{joint.name}_deg", "°")
        plain = Field((key,), joint.name, unit)

        def write(table: Data, value: float | None, data: Data) -> None:
            flat = undotted(table)
            table.clear()
            table.update(flat)
            plain.put(table, value, data)

        return Field((key,), joint.name, unit, read=lambda table: plain.value_in(undotted(table)), write=write)

    def _rename(self, data: Data, new: str | None) -> None:
        old = self.poses.currentData()
        if not new or (new != old and new in data["pose"]):
            raise MetError("a pose needs a name of its own; type another")
        data["pose"] = {new if name == old else name: pose for name, pose in data["pose"].items()}
        self._renamed = new

    def _preview(self) -> None:
        model = self._editor.document.value
        positions = model.positions(model.poses.get(self.poses.currentData(), {}))
        self._editor.set_pose({joint.name: at for joint, at in zip(model.moving_joints, positions, strict=True)})

    def _add(self) -> None:
        document = self._editor.document
        self._renamed = tree.free_name("pose", document.value.poses) if "home" in document.value.poses else "home"
        document.set(("pose", self._renamed), tree.written_pose(document.value, self._editor.pose), "Add a pose")

    def _remove(self) -> None:
        self._editor.document.remove(("pose", self.poses.currentData()), "Remove a pose")

    def _add_frame(self) -> None:
        document = self._editor.document
        with document.edit("Add a tool frame") as data:
            tree.add_tool_frame(data, document.value.tool)
