"""Sends hints, refusals, faults and notices to the banner or the status line, or brings a panel forward."""

from PySide6.QtCore import QObject, QTimer

from met_gui.console.formatting import counted, sentence
from met_gui.console.shell.bars import StatusLine
from met_gui.console.state.run_manager import RunManager
from met_gui.console.widgets.notices import Banner
from met_gui.console.workspaces.layout import Workspaces
from met_gui.engine.commands import Engage, Reset
from met_gui.engine.events import Event
from met_gui.engine.facts import OwnerChanged
from met_gui.features.teleoperation.commands import EngageTool
from met_gui.model.checks.validation import NO_MASS, has_no_mass
from met_gui.routing.route import THE_TOOL
from met_gui.scenario.player import ScenarioPlayer

_FOR_A_REPLAY = "This is a recording, so the controls are read-only. Drag the timeline, or click an event."
_FOR_A_LOG = "This is a log, so the controls are read-only. Events lists what was assumed or left out."
_FOR_A_DRIVEN_ARM = {
    "Drive": "Drag a joint's slider to move the arm. Then open Tune, press Square and drag a gain.",
    "Fly": "Drag the handles on the tool, or a hand controller's knob.",
    "Space": "Float the base, or add a payload. Then drag a joint's slider.",
    "Tune": "Press Square, then drag a gain.",
    "Identify": "Open a log of the real arm, or press Example. Then press Identify.",
    "Motion": "Pose the arm and press Capture at a few times, then Play.",
}


def _for_hardware(runs: RunManager) -> str:
    joint = runs.display.joint
    if not (device := runs.display.devices.get(joint.name) if joint else None):
        return "Select a joint, press Start an emulator, then Engage."
    if device.engaged:
        return "Disengage or STOP switches the output off."
    return "Engage shows what will move before it switches the output on."


def hint_for(runs: RunManager, workspace: str) -> str:
    model = runs.display.model
    if runs.log:
        return _FOR_A_LOG
    if runs.replay:
        return _FOR_A_REPLAY
    if runs.arm.script:
        return ""
    if has_no_mass(model) and workspace != "Build":
        return NO_MASS
    if workspace == "Review":
        return "Click a demo to play it. Present fills the screen."
    if any(not joint.passive for joint in model.moving_joints):
        if workspace == "Hardware":
            return _for_hardware(runs)
        if workspace == "Fly" and THE_TOOL in runs.controls.engaged:
            return "Move the stylus to lead the tool. Disengage it to fly by other means."
        if workspace == "Tune" and runs.controls.history.done:
            return "Ctrl+Z takes a change back. Autotune finds gains for you."
        return _FOR_A_DRIVEN_ARM.get(workspace, "")
    if model.moving_joints:
        return "No joint has a motor. Type a joint's rate to set it going, and open Space to see the forces."
    bends = " Push it from Disturb, or open Space to see it bend." if any(link.beam for link in model.links) else ""
    return f"This model has no moving joints.{bends}"


class Notifier(QObject):
    def __init__(self, runs: RunManager, banner: Banner, status: StatusLine, workspaces: Workspaces) -> None:
        super().__init__(runs)
        self._runs, self._banner, self._status, self._workspaces = runs, banner, status, workspaces
        self.faulted = False  # whether any run has stopped being finite, or a recording has failed
        runs.controls.refused.connect(self.report)
        runs.controls.accepted.connect(banner.drop_refusal)
        runs.live.ran_away.connect(self.show_fault)
        runs.live.other_fault.connect(self._show_error)
        runs.display.events_arrived.connect(self._show_events)
        runs.switched.connect(self._introduce)
        for change in (workspaces.entered, runs.display.readouts_due):
            change.connect(self._follow_hint)

    def report(self, text: str) -> None:
        """Show why something was refused, until the user next does something that works."""
        self._banner.show_notice("warning", sentence(text))

    def show_fault(self, text: str) -> None:
        self.faulted = True
        self._banner.show_notice("alarm", text)

    def _follow_hint(self) -> None:
        self._banner.change_hint(hint_for(self._runs, self._workspaces.current))

    def _introduce(self) -> None:
        """Bring forward the panel that says most about what has come on show."""
        runs, workspaces = self._runs, self._workspaces
        script = runs.arm.script
        if not (script or runs.replay or workspaces.current == "Review"):
            workspaces.docks["Requirements"].hide()  # an earlier scenario may have left it in front
        self._banner.show_hint(hint_for(runs, workspaces.current))
        if runs.replay:
            if workspaces.current not in ("Identify", "Build"):  # where it was opened to be worked on
                self._reveal("Events")
        elif isinstance(script, ScenarioPlayer):
            watching_devices = script.scenario.routes and workspaces.current == "Hardware"
            if not (runs.arm.rerun or workspaces.current == "Build"):  # where the user is at work in the front panel
                self._reveal("Hardware" if watching_devices else "Requirements")
        elif has_no_mass(runs.display.model):
            self.report(NO_MASS)
        elif overloads := runs.display.run.overloads:
            if workspaces.current != "Build":
                self._reveal("Model")
            joints = counted(len(overloads), "joint")
            self.report(f"The file's effort limits are too low for {joints}. The Model panel offers the ways out")

    def _reveal(self, title: str) -> None:
        """A window has no tabs until it is shown, and Qt ignores a second raise of the same panel."""
        if self._banner.window().isVisible():
            self._workspaces.reveal(title)
        else:
            QTimer.singleShot(0, self, lambda: self._workspaces.reveal(title))

    def _show_error(self, text: str) -> None:
        (self._status.say if self._banner.tone == "alarm" else self.report)(text)

    def _show_events(self, events: list[Event]) -> None:
        for event in events:
            if event.kind == "notice" and not isinstance(event.facts, OwnerChanged):  # the joints' rows show owners
                self._status.say(event.text)
            elif isinstance(event.command, Engage | EngageTool):
                self._status.say()  # it may still say that the output is off
            elif isinstance(event.command, Reset) and self._banner.tone == "alarm":
                self._banner.dismiss.trigger()
