"""The Timeline panel: the timeline, the frequency markers, and their controls."""

import math

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QWidget

from met_gui.console import theme
from met_gui.console.charts.chart import Chart, Drag
from met_gui.console.charts.data import Axis, ChartData, Curve, Handle, Interval, Look
from met_gui.console.formatting import spoken
from met_gui.console.widgets.fields import number_field
from met_gui.console.widgets.parts import Readout, button, label, row, vbox
from met_gui.console.workspaces.motion.actions import EditActions, MotionPlayer
from met_gui.console.workspaces.motion.documents import has_marker, with_marker, with_point_moved
from met_gui.console.workspaces.motion.editor import MotionEditor
from met_gui.console.workspaces.motion.motion_files import MotionFiles
from met_gui.console.workspaces.motion.timeline import Timeline
from met_gui.model.checks.validation import is_within_limits
from met_gui.motion.harmonic.pattern import MOST_FREQUENCIES

_HEIGHT = 76  # [px]
_TIP = (
    "Click to place a frequency, drag to move it and right-click to remove it. They snap to the multiples that suit "
    "the motion, unless Shift is held. A marker's height is its share in the selected joint's curve"
)


class Markers(Chart):
    def __init__(self, editor: MotionEditor) -> None:
        super().__init__("Frequency markers", _TIP, with_help=False)
        self._editor = editor
        self._chosen: int | None = None
        self.setFixedHeight(_HEIGHT)
        self.reads_pointer, self.box.wheel_zooms_x_only = False, True
        self.clicked.connect(self._add)
        self.dragged.connect(self._move)
        self.handle_clicked.connect(self._click_marker)
        editor.changed.connect(self._refresh)
        self._refresh()

    def double_click(self, place: QPointF) -> None:
        """Its first click has placed a marker."""

    def keyPressEvent(self, event: QKeyEvent) -> None:
        motion, key = self._editor.motion, event.key()
        if key in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            self._set(None)
        elif key in (Qt.Key.Key_Left, Qt.Key.Key_Right) and self._chosen is not None:
            step = 1 if key == Qt.Key.Key_Right else -1
            multiple = round(motion.frequencies[self._chosen] / motion.fundamental)
            while has_marker(motion, (multiple := multiple + step) * motion.fundamental):
                pass
            if multiple > 0:
                self._set(multiple * motion.fundamental)
        elif key in (Qt.Key.Key_PageUp, Qt.Key.Key_PageDown) and motion.frequencies:
            self._chosen = ((self._chosen or 0) + (1 if key == Qt.Key.Key_PageDown else -1)) % len(motion.frequencies)
            self._refresh()
        else:
            super().keyPressEvent(event)

    def _add(self, place: float, _height: float, shift: bool) -> None:
        frequencies, frequency = self._editor.motion.frequencies, self._snapped(place, free=shift)
        if has_marker(self._editor.motion, frequency):
            self._chosen = int(np.abs(np.subtract(frequencies, frequency)).argmin())
        else:
            self._chosen = len(frequencies)
            self._set(frequency)
        self._refresh()

    def _click_marker(self, key: str, by_right_button: bool) -> None:
        self._chosen = int(key)
        if by_right_button:
            self._set(None)
        self._refresh()

    def _move(self, drag: Drag) -> None:
        self._chosen = int(drag.key)
        self._set(self._snapped(drag.place.x(), free=drag.shift), drag)

    def _share(self, frequency: float) -> float:
        pattern, joint = self._editor.pattern, self._editor.joint
        row = pattern.coefficients.get(joint.name, ()) if joint else ()
        sizes = dict(zip(pattern.frequencies, map(math.hypot, row[1::2], row[2::2]), strict=False))
        if max(sizes.values(), default=0.0) < 1e-9:
            return 0.0
        return sizes[min(sizes, key=lambda each: abs(each - frequency))] / max(sizes.values())

    def _snapped(self, frequency: float, *, free: bool) -> float:
        fundamental = self._editor.motion.fundamental
        multiple = min(frequency, self.box.ranges()[0].high) / fundamental
        return fundamental * (max(round(multiple, 2), 0.05) if free else max(round(multiple), 1))

    def _set(self, frequency: float | None, gesture: object = None) -> None:
        index, editor = self._chosen, self._editor
        if index is not None and (frequency is None or not has_marker(editor.motion, frequency)):
            if frequency is None:
                self._chosen = None
            title = "removing a marker" if frequency is None else "a marker"
            editor.edit(title, lambda motion: with_marker(motion, index, frequency), gesture)

    def _refresh(self) -> None:
        motion = self._editor.motion
        if self._chosen is not None and self._chosen >= len(motion.frequencies):
            self._chosen = None
        highest = max(MOST_FREQUENCIES, round(max(motion.frequencies, default=0.0) / motion.fundamental) + 1) + 1
        x = Axis("Frequency", "Hz", Interval(0.0, highest * motion.fundamental), titled=False)
        y = Axis("Share", "", Interval(-0.3, 1.3), titled=False, ticks={})
        shares = [self._share(frequency) for frequency in motion.frequencies]
        tops = list(zip(motion.frequencies, shares, strict=True))
        stems = [Curve("", np.full(2, at), np.array([-1.0, share]), Look("accent")) for at, share in tops]
        handles = [Handle(str(k), *top, "", "accent", filled=k == self._chosen) for k, top in enumerate(tops)]
        order = np.argsort(motion.frequencies)
        points = Curve(
            "markers",
            np.array(motion.frequencies)[order],
            np.array(shares)[order],
            Look("accent", symbol="o"),
            in_legend=False,
        )
        self.show_data(ChartData("Frequencies", x, y, [*stems, points], handles=handles))


class TimelinePanel(QWidget):
    def __init__(
        self, editor: MotionEditor, editing: EditActions, player: MotionPlayer, motion_files: MotionFiles
    ) -> None:
        super().__init__()
        self._editor, report = editor, editor.context.report
        keys = {"Del": editing.delete, "Backspace": editing.delete, "Ins": editing.add_point, "Space": player.play}
        self.timeline = Timeline(editor, player, keys | {"Ctrl+C": motion_files.copy, "Ctrl+V": motion_files.paste})
        self.markers = Markers(editor)
        self.time = number_field("Time", "The chosen posture's time, or else the cursor's", self._set_time, report, "s")
        tip = "The selected joint's position at the cursor. Typing one gives it a point there"
        self.value = number_field("Position", tip, self._set_value, report)
        self._unit = label(role="muted")
        self._joint = Readout("Joint", "The selected joint", theme.text_font(bold=True), "Shoulder pitch ", right=True)
        tip = "How far the selected joint's curve is from its points"
        self.error = Readout("Error of the fit", tip, theme.text_font())
        self._devices = button(editing.capture_devices)
        top = row(
            *(button(player.play, "primary"), button(player.end), button(player.send_posture), button(editing.capture)),
            *(self._devices, button(editing.delete), button(editing.undo, "flat"), button(editing.redo, "flat"), None),
            *(self._joint, self.value, self._unit, label("at"), self.time, label("s", "muted")),
            spacing=4,
        )
        under = row(button(editing.smoother), button(editing.closer), self.error)
        vbox(self, top, (self.timeline, 1), self.markers, under, margins=(6, 4, 6, 4), spacing=2)
        editor.changed.connect(self._refresh)
        editor.cursor_moved.connect(self._refresh)
        editor.display.readouts_due.connect(self._offer_devices)
        self._offer_devices()
        self._refresh()

    def _offer_devices(self) -> None:
        self._devices.setVisible(bool(self._editor.display.devices))

    def _set_time(self, time: float) -> None:
        editor, index = self._editor, self._editor.chosen
        if index is None:
            editor.scrub(time)
        elif any(each.time == time for k, each in enumerate(editor.motion.postures) if k != index):
            editor.context.report(f"There is a posture at {time:g} s already; choose another time")
        elif editor.edit("moving a posture", lambda motion: with_point_moved(motion, index, time, {})):
            editor.choose_at(time, whole=editor.whole)

    def _set_value(self, figure: float) -> None:
        if joint := self._editor.joint:
            unit = self._editor.display.unit(joint)
            value = figure * unit.size
            if not is_within_limits(joint, value):
                low, high = map(unit.write, joint.limits)
                self._editor.context.report(
                    f"{spoken(joint.name)} cannot reach {unit.write(value)}; choose {low} to {high}"
                )
            else:
                self._editor.put("setting a point", self._editor.cursor, {joint.name: joint.clamp(value)})

    def _refresh(self) -> None:
        editor, joint, fit = self._editor, self._editor.joint, self._editor.document.fit
        self.time.show_figure(f"{editor.cursor:.6g}")
        self.time.setEnabled(editor.editable)
        self.value.setEnabled(editor.editable and joint is not None)
        self._joint.show_text(spoken(joint.name) if joint else "")
        figure = error = ""
        if joint:
            name, unit = joint.name, editor.display.unit(joint)
            at = (fit.pattern.posture(editor.cursor) | editor.points_at_cursor).get(name)
            figure, self.value.unit = "" if at is None else unit.figure(at), unit.symbol
            self._unit.setText(unit.symbol)
            if name in fit.rms_errors:
                rms, worst = unit.write(fit.rms_errors[name]), unit.write(fit.worst_errors[name])
                error = f"{spoken(name)} misses its points by {rms} RMS, and {worst} at worst"
        self.value.show_figure(figure)
        self.error.show_text(error)
