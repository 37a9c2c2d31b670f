"""The Motion workspace."""

from met_gui.console.features import Feature, Host
from met_gui.console.motions.design_panel import DesignPanel
from met_gui.console.motions.editing import BorrowedKeys, Editing
from met_gui.console.motions.framing import Framing
from met_gui.console.motions.hmdp_panel import Hmdp, HmdpPanel
from met_gui.console.motions.keeping import Keeping
from met_gui.console.motions.player import Player
from met_gui.console.motions.playing_panel import PlayingPanel
from met_gui.console.motions.studio import Studio
from met_gui.console.motions.timeline_panel import TimelinePanel
from met_gui.console.widgets.parts import action, menu
from met_gui.console.window.workspaces import Workspace

_TIP = "Design harmonic motions, blend them, and speak HMDP"
_WORKSPACE = Workspace(_TIP, ("Design", "Playing", "HMDP", "Events"), 48, True, 0.4, bottom=("Timeline",))


def install(host: Host) -> Feature:
    studio = Studio(host)
    keeping, editing, hmdp = Keeping(studio), Editing(studio), Hmdp(studio)
    player = Player(studio, hmdp.serving.halt)
    BorrowedKeys(studio, {"Ctrl+Z": editing.undo, "Ctrl+Shift+Z": editing.redo, "Ctrl+S": keeping.save})
    Framing(studio)
    host.files.motion_chosen.connect(keeping.open)

    def add_to_playing() -> None:
        panel = host.workspaces.panel("Playing")
        assert isinstance(panel, PlayingPanel)
        panel.form.add()

    def close() -> None:
        hmdp.serving.stop()
        studio.close()

    tip = "Play a motion on top of the others, as the Playing panel's form says"
    add = action(studio, "Add to &what is playing", tip, add_to_playing)
    host.shown.readouts_due.connect(lambda: add.setEnabled(host.controls.can_move))
    entries = (
        *(keeping.new, keeping.open_action, keeping.examples, keeping.save, keeping.save_as, keeping.close, None),
        *(editing.undo, editing.redo, keeping.copy, keeping.paste, None),
        *(editing.capture, editing.capture_devices, editing.add_point, editing.delete, editing.clear_joint),
        *(editing.closer, editing.smoother, None, player.send_posture, player.play, add, player.end, player.hold, None),
        menu("HMDP", host.window, hmdp.serve, None, hmdp.upload, hmdp.halt, None, hmdp.send, hmdp.freeze),
    )
    return Feature(
        {
            "Timeline": lambda: TimelinePanel(studio, editing, player, keeping),
            "Design": lambda: DesignPanel(studio, keeping),
            "Playing": lambda: PlayingPanel(studio, player, add),
            "HMDP": lambda: HmdpPanel(studio, hmdp),
        },
        _WORKSPACE,
        menus={"Motion": entries},
        close=close,
    )
