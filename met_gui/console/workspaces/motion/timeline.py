"""The timeline: a chart of the motion's curves, on which its postures are edited by mouse and keyboard."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence

from met_gui.console import theme
from met_gui.console.charts.chart import Chart, Drag
from met_gui.console.charts.data import (
    DASHES,
    Axis,
    ChartData,
    Curve,
    Handle,
    Interval,
    Line,
    Look,
    Note,
    fitted_range,
    round_step,
    time_axis,
)
from met_gui.console.formatting import spoken
from met_gui.console.workspaces.motion.actions import MotionPlayer
from met_gui.console.workspaces.motion.documents import room_of, source_of, with_point_moved
from met_gui.console.workspaces.motion.editor import MotionEditor
from met_gui.model.manipulator import Joint

_SLACK = 4  # [px] of a hand that means to stay still
_SAMPLES = 1201
_ENDS = 0.012  # of the duration, left free so that the first and last points show whole
_TIP = (
    "Drag a point, or a posture's diamond; Shift keeps its time. Double-click adds a point; right-click deletes. "
    "Drag anywhere else to scrub. The arrows nudge, and Page Up and Page Down choose a posture. "
    "The wheel zooms, a drag of the time axis pans, and Home shows it all"
)
_EMPTY = "Pose the arm and press Capture, or double-click here to give {} a point."
_WORDS = {"position": "out of range", "rate": "too fast", "effort": "too much effort"}
_Key = Qt.Key


class Timeline(Chart):
    """Each joint's curve has a scale of its own, and the axis is the selected joint's."""

    def __init__(self, editor: MotionEditor, player: MotionPlayer, keys: Mapping[str, QAction]) -> None:
        super().__init__("Timeline", _TIP, with_help=False)
        self._editor, self._player, self._keys = editor, player, keys
        self._ranges: dict[str, Interval] = {}  # in SI
        self._curves: list[Curve] = []
        self._document = editor.document
        self._playhead: float | None = None
        self.setMinimumSize(300, 160)
        self.reads_pointer, self.box.wheel_zooms_x_only, self.box.take_drag = False, True, self._scrub_by_drag
        self.clicked.connect(self._scrub_to)
        self.dragged.connect(self._move)
        self.handle_clicked.connect(self._click_point)
        editor.changed.connect(self._refresh)
        editor.cursor_moved.connect(self._follow_cursor)
        player.read.connect(self._follow_play)
        self._refresh()

    @property
    def span(self) -> Interval:
        """The times that are in sight [s]."""
        return self.box.ranges()[0]

    def fit(self) -> None:
        super().fit()
        self._refresh()

    def zoom_by_hand(self, axes: Sequence[bool]) -> None:
        super().zoom_by_hand(axes)
        self._refresh()

    def double_click(self, place: QPointF) -> None:
        editor = self._editor
        if (joint := editor.joint) and editor.editable:
            editor.put("adding a point", self._time_near(place.x()), {joint.name: self._rounded(joint, place.y())})

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride and self._action_for(event):
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, editor = event.key(), self._editor
        across, up = (key == _Key.Key_Right) - (key == _Key.Key_Left), (key == _Key.Key_Up) - (key == _Key.Key_Down)
        if act := self._action_for(event):
            act.trigger()
        elif key in (_Key.Key_PageUp, _Key.Key_PageDown) and editor.editable:
            times = [posture.time for posture in editor.motion.postures]
            later = [k for k, time in enumerate(times) if time > editor.cursor]
            earlier = [k for k, time in enumerate(times) if time < editor.cursor]
            for index in later[:1] if key == _Key.Key_PageDown else earlier[-1:]:
                editor.choose(index, whole=not (editor.joint and index in self._points(editor.joint.name)))
        elif (across or up) and editor.editable:
            self._nudge(across, up)
        else:
            super().keyPressEvent(event)

    def _action_for(self, event: QKeyEvent) -> QAction | None:
        return self._keys.get(QKeySequence(event.keyCombination()).toString())

    def _points(self, joint: str) -> dict[int, float]:
        """Return a joint's positions by posture. One that repeats another has none in force."""
        postures = () if source_of(self._editor.motion, joint) else self._editor.motion.postures
        return {k: posture.positions[joint] for k, posture in enumerate(postures) if joint in posture.positions}

    def _choose(self, key: str) -> bool:
        kind, index = key.split()
        if self._editor.editable:
            self._editor.choose(int(index), whole=kind == "posture")
        return self._editor.editable

    def _click_point(self, key: str, by_right_button: bool) -> None:
        if self._choose(key) and by_right_button:
            self._editor.delete_chosen()

    def _scrub_to(self, time: float) -> None:
        if self._editor.editable:
            self._editor.choose(None, whole=False)
            self._editor.scrub(self._time_near(time))

    def _scrub_by_drag(self, event: Any) -> bool:
        if scrubs := event.button() == Qt.MouseButton.LeftButton and not event.modifiers():
            self._scrub_to(self.box.mapToView(event.pos()).x())
        return bool(scrubs)

    def _move(self, drag: Drag) -> None:
        editor = self._editor
        if drag.is_first and not self._choose(drag.key):
            return
        kind, index = drag.key.split()
        if editor.chosen == int(index):
            stays, joint = drag.shift or abs(drag.pixels.x()) <= _SLACK, editor.joint if kind == "point" else None
            time = drag.start.x() if stays else self._round_time(drag.place.x())
            positions = {joint.name: self._rounded(joint, drag.place.y())} if joint and drag.pixels.y() else {}
            self._place(int(index), time, positions, drag)
        if drag.finished:
            self._refresh()

    def _time_step(self) -> float:
        return round_step(self.span.span / 210)

    def _round_time(self, time: float) -> float:
        step = self._time_step()
        return min(max(round(round(time / step) * step, 9), 0.0), self._editor.motion.duration)

    def _time_near(self, time: float) -> float:
        """A posture's time if one is near, and otherwise a round one."""
        reach = _SLACK * self.span.span / self.box.width()
        near = (each.time for each in self._editor.motion.postures if abs(each.time - time) <= reach)
        return next(near, self._round_time(time))

    def _value_step(self, joint: Joint) -> float:
        return self._editor.display.unit(joint).size * round_step(self.box.ranges()[1].span / 200)

    def _rounded(self, joint: Joint, figure: float) -> float:
        step = self._value_step(joint)
        return joint.clamp(round(figure * self._editor.display.unit(joint).size / step) * step)

    def _nudge(self, across: int, up: int) -> None:
        editor, joint = self._editor, self._editor.joint
        if editor.chosen is None:
            editor.scrub(self._round_time(editor.cursor + across * self._time_step()))
            if up:
                editor.display.select_neighbour(-up)
            return
        posture, positions = editor.motion.postures[editor.chosen], {}
        if up and joint and joint.name in posture.positions:
            positions[joint.name] = joint.clamp(posture.positions[joint.name] + up * self._value_step(joint))
        time = round(posture.time + across * self._time_step(), 9) if across else posture.time
        self._place(editor.chosen, time, positions)

    def _place(self, index: int, time: float, positions: dict[str, float], gesture: object = None) -> None:
        earliest, latest = room_of(self._editor.motion, index)
        time = min(max(time, earliest), latest)
        move = partial(with_point_moved, index=index, time=time, positions=positions)
        if self._editor.edit("moving a point", move, gesture):
            self._editor.scrub(time)

    def _refresh(self) -> None:
        editor, pattern, duration = self._editor, self._editor.pattern, self._editor.motion.duration
        if self._document is not editor.document:
            self._document, self.zoomed = editor.document, [False, False]
            self._ranges.clear()
        self.box.setLimits(xMin=-_ENDS * duration, xMax=(1 + _ENDS) * duration, minXRange=duration / 500)
        low, high = self.span if self.zoomed[0] else (0.0, duration)
        times = np.linspace(max(low, 0.0), min(high, duration), _SAMPLES)
        self._fit_scales()
        self._curves, joint = [], editor.joint
        shown = self._shown_range()
        for name, values in zip(pattern.joints, pattern.sample(times).T, strict=True):
            own, is_selected = self._ranges[name], joint is not None and name == joint.name
            dashes = DASHES[1 if source_of(editor.motion, name) else 0]
            look = Look(editor.model.joint_index(name), dashes, 2.0 if is_selected else 1.0, faint=not is_selected)
            y = shown.low + (values - own.low) * shown.span / own.span
            curve = Curve(spoken(name) * is_selected, times, y, look, in_legend=False)
            self._curves.insert(len(self._curves) * is_selected, curve)
        self._draw()

    def _fit_scales(self) -> None:
        """They hold the whole motion, so that panning keeps them, and they stand still during a drag."""
        editor, pattern = self._editor, self._editor.pattern
        whole = dict(zip(pattern.joints, pattern.sample(pattern.times(_SAMPLES)).T, strict=True))
        now = editor.context.runs.arm.engine.readback.targets
        for name in {*pattern.joints, *([editor.joint.name] if editor.joint else [])}:
            if self.is_dragging and name in self._ranges:
                continue
            joint = editor.model.joint(name)
            values = [each.positions[name] for each in editor.motion.postures if name in each.positions]
            values += [float(whole[name].min()), float(whole[name].max())] if name in whole else []
            values = values or [
                float(now[editor.model.joint_index(name)]) if len(now) == len(editor.model.moving_joints) else 0.0
            ]
            least = min(0.2 if joint.kind == "prismatic" else math.radians(60), joint.limits[1] - joint.limits[0])
            self._ranges[name] = fitted_range(self._ranges.get(name), Interval(min(values), max(values)), least or 1e-3)

    def _shown_range(self) -> Interval:
        if not (joint := self._editor.joint) or joint.name not in self._ranges:
            return Interval(-1.0, 1.0)
        return Interval(*(end / self._editor.display.unit(joint).size for end in self._ranges[joint.name]))

    def _draw(self) -> None:
        editor, joint, postures, values = (
            self._editor,
            self._editor.joint,
            self._editor.motion.postures,
            self._shown_range(),
        )
        selected, unit = joint.name if joint else "", editor.display.unit(joint) if joint else editor.display.angle_unit
        top = (self.box.ranges()[1] if self.zoomed[1] else values).at(0.955)
        handles = [
            Handle(f"posture {k}", each.time, top, "", "text", "d", filled=k == editor.chosen and editor.whole)
            for k, each in enumerate(postures)
        ]
        for k, value in self._points(selected).items():
            ink = editor.model.joint_index(selected)
            handles.append(
                Handle(f"point {k}", postures[k].time, value / unit.size, "", ink, filled=k == editor.chosen)
            )
        bands = [
            Curve(
                "",
                np.array(span),
                np.full(2, values.high),
                Look("warning", faint=each.joint != selected),
                np.full(2, values.low),
            )
            for each in editor.excesses
            for span in each.spans
        ]
        told = [each for each in editor.excesses if each.joint == selected] or editor.excesses[:1]
        notes = [
            Note(
                f"{theme.MARKS['warning']} {spoken(each.joint)}: {_WORDS[each.quantity]}",
                start,
                values.at(0.9),
                "warning",
                (float(start > 0.7 * editor.motion.duration), -0.8 * line),
            )
            for line, each in enumerate(told)
            for start, _ in each.spans[:1]
        ]
        lines = [Line(editor.cursor, True, Look("accent", width=1.5))]
        lines += [] if self._playhead is None else [Line(self._playhead, True, Look("text", DASHES[1], 1.0))]
        times = time_axis(Interval(-_ENDS * editor.motion.duration, (1 + _ENDS) * editor.motion.duration))
        remark = _EMPTY.format(spoken(selected)) if joint and not postures and editor.editable else ""
        axis = Axis(spoken(selected), unit.symbol, values, titled=False)
        self.show_data(
            ChartData(spoken(selected), times, axis, [*bands, *self._curves], lines, notes, handles, remark=remark)
        )

    def _follow_cursor(self) -> None:
        """Pan no further than is needed to show it, and never in a drag, whose point would run from the pointer."""
        span, cursor = self.span, self._editor.cursor
        if self.zoomed[0] and not self.is_dragging and (beyond := cursor - min(max(cursor, span.low), span.high)):
            self.box.translateBy(x=beyond)
            self._refresh()
        else:
            self._draw()

    def _follow_play(self) -> None:
        motion = self._editor.motion
        playing = self._player.now.motions if self._editor.editable else ()
        times = (each.time / each.duration * motion.duration for each in playing if each.name == motion.name)
        if (time := next(times, None)) != self._playhead:
            self._playhead = time
            self._draw()
