"""The Arm page: the joints, links, shapes, poses and tool of the model."""

from met_gui.console.workspaces.build.editor import BuildEditor, BuildPage
from met_gui.console.workspaces.build.form import DocumentForm, Field
from met_gui.model.toml.schema import JointTable, LinkTable


class ArmPage(BuildPage):
    def __init__(self, editor: BuildEditor) -> None:
        super().__init__(editor)
        self.joint, self.link = DocumentForm("Joint"), DocumentForm("Link")
        self.column.addWidget(self.joint)
        self.column.addWidget(self.link)
        self.column.addStretch()

    def refresh(self) -> None:
        editor = self.editor
        fields = [Field.of_key(JointTable, "xyz", title="Position", unit="m"), Field.of_key(JointTable, "limits_deg")]
        self.joint.show_table(editor.document, ("joint", editor.joint), fields if editor.joint else [])
        self.link.show_table(editor.document, ("link", editor.link), [Field.of_key(LinkTable, "mass", unit="kg")])
