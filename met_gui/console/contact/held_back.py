"""Shows a move that is held back: where it would hit, and the ways on."""

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication

from met_gui.console import theme
from met_gui.console.contact.clearance import pair_of
from met_gui.console.state.controls import Controls
from met_gui.console.state.display import DisplayState
from met_gui.console.view3d.arm_view import ArmView
from met_gui.console.widgets.notices import Prompt
from met_gui.console.widgets.parts import action, button, close_button
from met_gui.features.contact.commands import IntendTouch
from met_gui.features.contact.foresight import Collision
from met_gui.features.structure.readback import structure_of
from met_gui.model.geometry import Array
from met_gui.scene import fittings, props
from met_gui.scene.mesh import transformed
from met_gui.scene.picture import TOP_LEFT, Label, Picture, Placed

_MOST_DRAWN = 80  # points of the tool's path
_ROOMY = 400  # [pixels] over a narrower view, as in Tune, the card is brief so that the ghost has room


def draw_collision(picture: Picture, display: DisplayState, hit: Collision) -> None:
    """Draw the arm and what it holds as a ghost where they would hit, with a mark and a sentence."""
    arm, ink = picture.arm, picture.palette.alarm
    if not arm:
        return
    poses = arm.scene.link_poses(hit.q, arm.others[:6])
    picture.ghosts[:] = arm.ghost_at(hit.q, ink)
    for frame, (payload, holders, *_) in structure_of(display.readback).payloads.items():
        if holders:
            pose = arm.scene.frame_pose(holders[0], poses) @ np.linalg.inv(arm.pose_of(holders[0])) @ arm.pose_of(frame)
            solids = fittings.payload_solids(arm.scene, payload, pose)
            picture.ghosts += [Placed(each.body, each.pose, ink, 1.0) for each in solids]
    fittings.draw_hit(picture, hit.point)
    picture.framed.append(hit.point[None])
    picture.labels.append(Label(f"{theme.MARKS['alarm']} {hit.first} would hit {hit.second}", TOP_LEFT, ink))


class HeldBackPrompt(Prompt):
    def __init__(self, display: DisplayState, controls: Controls, view: ArmView) -> None:
        super().__init__("Move that would collide")
        self._display, self._controls, self._view, self._ahead = display, controls, view, controls.look_ahead
        self._trace: Array = np.zeros((0, 3))
        tip = "Make the move that would collide. The touch will be a fault. Not while a device is engaged"
        self.go = action(self, "Run the held-back move anyway", tip, self._go, short="Run anyway")
        tip = "Let these two touch without a fault, until a reset, and check the move again"
        self.intend = action(self, "Intend the held-back move's touch", tip, self._intend, short="Intend it")
        self.dismiss = action(
            self, "Drop the held-back move", "Forget the move that would collide", self._ahead.drop, icon="close"
        )
        self.add(button(self.go), button(self.intend), close_button(self.dismiss))
        self._ahead.changed.connect(self._show_move)
        display.run_changed.connect(self._ahead.drop)
        display.readouts_due.connect(self._refresh)
        view.add_layer(self._draw)

    def _show_move(self) -> None:
        if held := self._ahead.held_back:
            mechanism, base = self._display.run.mechanism, self._display.pose(self._display.model.root.name)
            postures = held.path[np.linspace(0, len(held.path) - 1, _MOST_DRAWN).astype(int)]
            self._trace = transformed(base, np.array([mechanism.pose(q)[:3, 3] for q in postures]))
            self._view.keep_in_view(held.hit.point)
        self._view.redraw()
        self._refresh()

    def _refresh(self) -> None:
        held, controls = self._ahead.held_back, self._controls
        self.go.setEnabled(held is not None and controls.can_move and not controls.engaged)
        self.intend.setEnabled(held is not None and controls.can_move)
        self.dismiss.setEnabled(held is not None)
        if not held:
            self.hide()
        elif self.isVisible() or QGuiApplication.mouseButtons() == Qt.MouseButton.NoButton:  # or the view would jump
            lead, is_roomy = f"{theme.MARKS['alarm']} Not run:", self._view.width() >= _ROOMY
            brief = f"{lead} {held.hit.first} would hit {held.hit.second}."
            self.title.setVisible(is_roomy)
            self.say(f"{lead} it would collide", f"{held.what}: {held.sentence}." if is_roomy else brief)

    def _go(self) -> None:
        if held := self._ahead.held_back:
            self._ahead.drop()
            held.go_anyway()

    def _intend(self) -> None:
        if (held := self._ahead.held_back) and self._controls.send(IntendTouch(*pair_of(held.hit))):
            held.check_again()

    def _draw(self, picture: Picture) -> None:
        if (held := self._ahead.held_back) and picture.camera is self._view.camera:
            draw_collision(picture, self._display, held.hit)
            picture.marks.append(props.path(self._trace, picture.palette.alarm, 1.5))
