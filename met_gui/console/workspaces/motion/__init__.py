"""The Motion workspace."""

from met_gui.console.widgets.parts import action, menu
from met_gui.console.workspaces.common import BorrowedKeys
from met_gui.console.workspaces.layout import PanelMaker, Workspace
from met_gui.console.workspaces.motion.actions import EditActions, MotionPlayer
from met_gui.console.workspaces.motion.design_panel import DesignPanel
from met_gui.console.workspaces.motion.editor import Framing, MotionEditor
from met_gui.console.workspaces.motion.hmdp import HmdpActions, HmdpPanel
from met_gui.console.workspaces.motion.motion_files import MotionFiles
from met_gui.console.workspaces.motion.playing_panel import PlayingPanel
from met_gui.console.workspaces.motion.timeline_panel import TimelinePanel
from met_gui.console.workspaces.plugin import Plugin, WindowContext

_TIP = "Design harmonic motions, blend them, and speak HMDP"
_WORKSPACE = Workspace(_TIP, ("Design", "Playing", "HMDP", "Events"), 48, True, 0.4, bottom=("Timeline",))


def install(context: WindowContext) -> Plugin:
    editor = MotionEditor(context)
    motion_files, editing, hmdp = MotionFiles(editor), EditActions(editor), HmdpActions(editor)
    player = MotionPlayer(editor, hmdp.serving.halt)
    keys = {"Ctrl+Z": editing.undo, "Ctrl+Shift+Z": editing.redo, "Ctrl+S": motion_files.save}
    BorrowedKeys(context.workspaces, "Motion", keys)
    Framing(editor)
    context.files.motion_chosen.connect(motion_files.open)

    def add_to_playing() -> None:
        panel = context.workspaces.panel("Playing")
        assert isinstance(panel, PlayingPanel)
        panel.form.add()

    def close() -> None:
        hmdp.serving.stop()
        editor.close()

    tip = "Play a motion on top of the others, as the Playing panel's form says"
    add = action(editor, "Add to &what is playing", tip, add_to_playing)
    context.display.readouts_due.connect(lambda: add.setEnabled(context.controls.can_move))
    entries = (
        *(motion_files.new, motion_files.open_action, motion_files.examples),
        *(motion_files.save, motion_files.save_as, motion_files.close, None),
        *(editing.undo, editing.redo, motion_files.copy, motion_files.paste, None),
        *(editing.capture, editing.capture_devices, editing.add_point, editing.delete, editing.clear_joint),
        *(editing.closer, editing.smoother, None, player.send_posture, player.play, add, player.end, player.hold, None),
        menu("HMDP", context.window, hmdp.serve, None, hmdp.upload, hmdp.halt, None, hmdp.send, hmdp.freeze),
    )
    panels: dict[str, PanelMaker] = {
        "Timeline": lambda: TimelinePanel(editor, editing, player, motion_files),
        "Design": lambda: DesignPanel(editor, motion_files),
        "Playing": lambda: PlayingPanel(editor, player, add),
        "HMDP": lambda: HmdpPanel(editor, hmdp),
    }
    return Plugin(panels, _WORKSPACE, menus={"Motion": entries}, close=close)
