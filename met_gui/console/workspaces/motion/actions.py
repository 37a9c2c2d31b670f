"""The actions that edit a motion, and those that play it on the arm."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, Signal

from met_gui.console.formatting import spoken
from met_gui.console.widgets.parts import action
from met_gui.console.workspaces.common import enable
from met_gui.console.workspaces.motion.documents import (
    source_of,
    with_next_marker,
    with_posture_appended,
    without_highest_marker,
    without_joint,
)
from met_gui.console.workspaces.motion.editor import MotionEditor
from met_gui.engine.commands import Command, Move
from met_gui.features.harmonic.commands import EndMotion, HoldMotions, PlayMotion
from met_gui.features.harmonic.readback import Playing, playing

_CAPTURES_IN_A_MOTION = 4  # the cursor moves on by this part, ready for the next


class EditActions(QObject):
    def __init__(self, editor: MotionEditor) -> None:
        super().__init__(editor)
        self._editor = editor
        self._filled: object = None  # the motion, once capturing has reached its end and until the cursor is moved
        tip = "Take back the last change to the motion (Ctrl+Z)"
        self.undo = action(self, "&Undo", tip, lambda: editor.retrace(back=True), icon="undo")
        tip = "Make that change again (Ctrl+Shift+Z)"
        self.redo = action(self, "&Redo", tip, lambda: editor.retrace(back=False), icon="redo")
        tip = "Make the simulated arm's pose a posture at the cursor, and move the cursor on"
        self.capture = action(self, "Capture the ar&m", tip, self._capture_arm, short="Capture")
        tip = "Make what the routed devices read a posture of their joints, at the cursor"
        self.capture_devices = action(self, "Capture the de&vices", tip, self._capture_devices, short="Capture devices")
        tip = "Give the selected joint a point at the cursor (Insert, or double-click the timeline)"
        self.add_point = action(self, "Add a po&int", tip, self._add_point)
        tip = "Delete the chosen point or posture (Delete, or right-click it)"
        self.delete = action(self, "&Delete the point", tip, editor.delete_chosen, short="Delete")
        tip = "Delete every point of the selected joint, so that the motion leaves it alone"
        self.clear_joint = action(self, "&Leave the joint out", tip, self._clear_joint)
        tip = "Add the lowest multiple that has no marker, to follow the postures more closely"
        more = partial(editor.edit, "a marker", with_next_marker)
        self.closer = action(self, "Add a &frequency", tip, more, short="Closer")
        tip = "Remove the highest frequency, to run more smoothly"
        fewer = partial(editor.edit, "removing a marker", without_highest_marker)
        self.smoother = action(self, "Remove a fre&quency", tip, fewer, short="Smoother")
        editor.changed.connect(self._refresh)
        editor.cursor_moved.connect(lambda: setattr(self, "_filled", None))
        editor.display.readouts_due.connect(self._refresh_devices)

    def _capture_arm(self) -> None:
        editor = self._editor
        at = editor.context.runs.arm.engine.readback.positions.tolist()
        self._capture({name: joint.clamp(at[editor.model.joint_index(name)]) for name, joint in editor.joints.items()})

    def _device_readings(self) -> dict[str, float]:
        session = self._editor.context.runs.arm.session
        engine, routes = session.engine, session.all_routes
        if not (routes and engine.running):  # the tick takes the readings
            return {}
        readings = engine.readback.state.drives["device_position"]
        live = (route for route in routes if route.state in ("connected", "engaged") and not route.leads_tool)
        return {each.spec.joint: float(readings[each.slot]) for each in live if each.spec.joint in self._editor.joints}

    def _capture_devices(self) -> None:
        if readings := self._device_readings():
            self._capture(readings)

    def _capture(self, positions: dict[str, float]) -> None:
        editor, duration = self._editor, self._editor.motion.duration
        later = round(editor.cursor + duration / _CAPTURES_IN_A_MOTION, 9)
        if self._filled is editor.motion:  # or it would overwrite an earlier capture
            own = {name: at for name, at in positions.items() if not source_of(editor.motion, name)}
            if own and editor.edit("capturing", lambda motion: with_posture_appended(motion, own)):
                self._filled = editor.motion
                editor.context.say("The earlier postures have moved up to make room")
        elif editor.put("capturing", editor.cursor, positions):
            at_end = (later if editor.motion.periodic else editor.cursor) >= duration - 1e-8
            editor.choose(None)
            editor.scrub(round(later - duration, 9) if at_end and editor.motion.periodic else later)
            taken = any(abs(each.time - editor.cursor) < 1e-8 for each in editor.motion.postures)
            self._filled = editor.motion if at_end and taken else None
            editor.release_ghost()  # it goes back to showing where the sliders send the arm

    def _add_point(self) -> None:
        editor = self._editor
        if joint := editor.joint:
            now = float(editor.display.instant.targets[editor.model.joint_index(joint.name)])
            at = joint.clamp(editor.pattern.posture(editor.cursor).get(joint.name, now))
            editor.put("adding a point", editor.cursor, {joint.name: at})

    def _clear_joint(self) -> None:
        if joint := self._editor.joint:
            self._editor.chosen = None
            self._editor.edit(f"leaving {spoken(joint.name)} out", lambda m: without_joint(m, joint.name))

    def _refresh(self) -> None:
        editor, document, editable = self._editor, self._editor.document, self._editor.editable
        for each, verb, steps in ((self.undo, "&Undo", document.done), (self.redo, "&Redo", document.undone)):
            each.setEnabled(editable and bool(steps))
            each.setText(f"{verb} {steps[-1].title.replace('&', '&&')}" if steps else verb)
        self.capture.setEnabled(editable and bool(editor.joints))
        self.add_point.setEnabled(editable and editor.joint is not None)
        self.delete.setEnabled(editable and editor.chosen is not None)
        self.clear_joint.setEnabled(editable and bool(editor.joint and editor.joint.name in editor.pattern.joints))
        self.closer.setEnabled(editable)
        self.smoother.setEnabled(editable and bool(editor.motion.frequencies))

    def _refresh_devices(self) -> None:
        self.capture_devices.setEnabled(self._editor.editable and bool(self._device_readings()))


_FADE = 1.0  # [s]
_NOTHING = Playing((), False, {}, {})


class MotionPlayer(QObject):
    read = Signal()  # ``now`` is fresh

    def __init__(self, editor: MotionEditor, halt_hmdp: Callable[[], None]) -> None:
        super().__init__(editor)
        self._editor, self._controls, self._halt_hmdp = editor, editor.controls, halt_hmdp
        self.now = _NOTHING
        tip = "Move the arm to the posture at the cursor"
        self.send_posture = action(self, "Send the postur&e", tip, self._send_posture, short="Send posture")
        tip = "Play this motion from its start, in place of any others (Space on the timeline)"
        self.play = action(self, "&Play the motion", tip, self._play_alone, short="Play")
        tip = "Fade every motion out, which takes the arm back to its rest pose"
        self.end = action(self, "End every motion", tip, lambda: self._send_alone(EndMotion()), short="End all")
        tip = "End every motion, and keep the pose that the arm has now"
        self.hold = action(self, "&Hold the pose", tip, lambda: self._send_alone(HoldMotions()))
        editor.display.readouts_due.connect(self._refresh)
        editor.changed.connect(self._enable)

    def start(self, what: str, *commands: Command, alone: bool = False) -> None:
        def send() -> None:
            if (self._send_alone if alone else self._controls.send)(*commands):
                self._editor.release_ghost()
                if not self._editor.display.pace.running:
                    self._editor.context.say("The simulation is paused; press F5 to see the arm move")

        self._controls.move_if_clear(what, commands, send)

    def _send_alone(self, *commands: Command) -> bool:
        """While HMDP plays, it poses every joint: a move would not show, and a motion would add to it."""
        if playing(self._editor.display.readback).hmdp:
            self._halt_hmdp()
        return self._controls.send(*commands)

    def _play_alone(self) -> None:
        name = self._editor.motion.name
        play = PlayMotion(name, self._editor.pattern, fade_in=_FADE)
        ending_others = [EndMotion(each.name, _FADE) for each in self.now.motions if each.name != name]
        self.start(f"Play {name}", *ending_others, play, alone=True)

    def _send_posture(self) -> None:
        """A joint goes to its point, if it has one there, and otherwise to its curve."""
        editor = self._editor
        targets = editor.pattern.posture(editor.cursor) | editor.points_at_cursor
        holding = [HoldMotions()] if self.now.motions else []  # a move does not show through a motion
        self.start("Send the posture", *holding, Move(targets), alone=True)

    def _refresh(self) -> None:
        self.now = playing(self._editor.display.readback)
        self._enable()
        self.read.emit()

    def _enable(self) -> None:
        enable(self.send_posture, self.play, when=self._controls.can_move and bool(self._editor.pattern.joints))
        enable(self.end, self.hold, when=self._controls.can_move and bool(self.now.motions or self.now.hmdp))
