"""The Build workspace: editing the arm, its drives, its scene and its demo. ``BuildPage`` says how to add a page."""

from importlib import import_module
from typing import cast

from met_gui.console.workspaces.build.editor import TIMELINE, WORKSPACE, BuildEditor, BuildPage
from met_gui.console.workspaces.build.panel import BuildActions, BuildPanel, PageMaker
from met_gui.console.workspaces.build.scene_document import OpenScene
from met_gui.console.workspaces.common import BorrowedKeys
from met_gui.console.workspaces.layout import Workspace
from met_gui.console.workspaces.plugin import Plugin, WindowContext

_WORKSPACE = Workspace(
    "Build the arm, its drives, its scene and its demo", (WORKSPACE,), 104, True, 0, left=(), bottom=()
)


def _page(module: str, name: str) -> PageMaker:
    """A page is imported when it is first shown, which keeps it out of the window's start."""

    def make(editor: BuildEditor) -> BuildPage:
        page: BuildPage = getattr(import_module(f"{__name__}.{module}"), name)(editor)
        return page

    return make


PAGES = {
    "Arm": _page("arm_page", "ArmPage"),
    "Drive": _page("drive_page", "DrivePage"),
    "Sizing": _page("sizing_page", "SizingPage"),
    "Scene": _page("scene_page", "ScenePage"),
    "Sequence": _page("sequence_page", "SequencePage"),
}


def install(context: WindowContext) -> Plugin:
    editor = BuildEditor(context)
    actions = BuildActions(editor)

    def show_scene() -> None:
        context.workspaces.enter(WORKSPACE)
        cast(BuildPanel, context.workspaces.panel(WORKSPACE)).page("Scene")

    scene = OpenScene(editor, show_scene)
    keys = {"Ctrl+Z": actions.undo, "Ctrl+Shift+Z": actions.redo, "Ctrl+S": actions.save}
    BorrowedKeys(context.workspaces, WORKSPACE, keys)
    entries = actions.undo, actions.redo, None, actions.save, actions.save_as, None, editor.apply_action
    timeline = _page("sequence_page", "TimelinePanel")
    panels = {WORKSPACE: lambda: BuildPanel(editor, actions, PAGES), TIMELINE: lambda: timeline(editor)}
    return Plugin(
        panels,
        _WORKSPACE,
        menus={"Build": (*entries, None, scene.open_action, scene.close_action)},
        strips=[editor.strip],
    )
