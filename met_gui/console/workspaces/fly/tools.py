"""Makes the parts of the Fly workspace, and the actions that its panels and its menu share."""

from functools import partial

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu

from met_gui.console.widgets.parts import action, menu, option, switch
from met_gui.console.workspaces.fly.capture import CaptureActions
from met_gui.console.workspaces.fly.controller import CartesianController
from met_gui.console.workspaces.fly.gamepad import Gamepad
from met_gui.console.workspaces.fly.guidance import Branches, TargetLayer
from met_gui.console.workspaces.fly.hand_controller import SINGLE_JOINT, HandController, Keyboard
from met_gui.console.workspaces.fly.handles import Handles
from met_gui.console.workspaces.fly.overlays import Overlays
from met_gui.console.workspaces.fly.paths import Preview, WaypointList
from met_gui.console.workspaces.fly.tool_camera import ToolCamera
from met_gui.console.workspaces.plugin import WindowContext

_MODES = {
    "base": ("&Base", "Fly the tool in the axes of the arm's base"),
    "world": ("&World", "Fly the tool in the world's axes, however the base has turned"),
    "tool": ("&Tool", "Fly the tool in its own axes"),
    "payload": ("&Payload", "Fly in the tool's axes, and turn about the centre of mass of a held payload"),
    SINGLE_JOINT: ("&Joint", "Move only the selected joint"),
}


class FlyTools(QObject):
    def __init__(self, context: WindowContext) -> None:
        super().__init__(context.window)
        self.cartesian = cartesian = CartesianController(context)
        self.preview = Preview(cartesian)
        self.hand = HandController(cartesian, self.preview)
        self.keyboard, self.gamepad = Keyboard(cartesian, self.hand), Gamepad(cartesian, self.hand)
        self.handles, self.waypoint_list = Handles(cartesian, self.preview), WaypointList(cartesian, self.preview)
        self.capture = CaptureActions(cartesian, self.preview, self.waypoint_list)
        self.overlays, self.camera = Overlays(cartesian), ToolCamera(cartesian, lambda: self.capture.now)
        self.branches, self.clearance = Branches(cartesian, self.preview, self.handles), context.contact.clearance
        self.target = TargetLayer(cartesian, self.preview, self.handles)
        context.view.add_layer(self.target)
        for part in (self.branches, self.overlays, self.waypoint_list, self.handles):
            context.view.add_layer(part.draw)

        self.modes = {
            mode: option(self, text, tip, partial(self.hand.set_mode, mode)) for mode, (text, tip) in _MODES.items()
        }
        self.coarse = option(self, "&Coarse", "Fly at full speed", partial(cartesian.set_vernier, False))
        self.vernier = switch(self, "Ver&nier", "Fly at a fifth of the speed", cartesian.set_vernier, "V")
        self.halt = action(self, "&Halt", "Brake to rest, and leave the servos on", cartesian.halt, "H")
        self.show_menu = menu("&Show", context.window, *self.overlays.actions, self.branches.action, self.camera.action)
        for each in self.findChildren(QAction) + cartesian.findChildren(QAction):
            each.setAutoRepeat(False)  # keys are held here, and T must teach one waypoint
        cartesian.changed.connect(self._refresh)
        cartesian.changed.emit()

    def menu_entries(self) -> list[QAction | QMenu | None]:
        window, route = self.cartesian.context.window, self.waypoint_list
        waypoints = route.teach, route.play, route.visit, None, route.earlier, route.later, route.remove, route.undo
        return [
            *(self.halt, None, self.preview.action, self.preview.go, self.handles.tool_axes, self.branches.change),
            *(self.show_menu, None, menu("&Mode", window, *self.modes.values()), self.coarse, self.vernier),
            *(self.capture.guard, self.gamepad.action, None),
            menu("&Waypoints", window, *waypoints, None, route.save, route.load),
            menu("Captu&re and berth", window, *self.capture.entries),
        ]

    def close(self) -> None:
        self.cartesian.let_go.emit()
        self.keyboard.listen(False)
        self.gamepad.close()

    def _refresh(self) -> None:
        cartesian = self.cartesian
        for mode, choice in self.modes.items():
            choice.setChecked(mode == self.hand.mode)
        self.coarse.setChecked(not cartesian.vernier)
        self.vernier.setChecked(cartesian.vernier)
        self.halt.setEnabled(cartesian.can_fly)
        for each in (*self.modes.values(), self.coarse, self.vernier, self.handles.tool_axes, self.gamepad.action):
            each.setEnabled(cartesian.active)
