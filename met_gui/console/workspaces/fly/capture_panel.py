"""The Capture panel: the approach to a fixture or a port, and the actions that finish it."""

from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QProgressBar

from met_gui.console import theme
from met_gui.console.formatting import compact, fixed
from met_gui.console.widgets.fields import number_field
from met_gui.console.widgets.pages import LivePage, Remark
from met_gui.console.widgets.parts import Readout, action, button_row, describe, keep_room, label
from met_gui.console.workspaces.fly.approach import NOT_READY, READY, Approach
from met_gui.console.workspaces.fly.tools import FlyTools

_MEASURES = {
    "Range": "The distance between the two frames that must meet",
    "Misalignment": "The angle between them",
    "Closing rate": "How fast the range falls",
    "Relative speed": "The whole of their relative speed",
}
_DAMPINGS = (("Damping", "N·s/m"), ("Angular", "N·m·s/rad"))


class CapturePanel(LivePage):
    def __init__(self, tools: FlyTools) -> None:
        super().__init__(tools.cartesian.display, top_margin=2)
        self._tools, self._capture, context = tools, tools.capture, tools.cartesian.context
        capture, small, figures = tools.capture, theme.text_font(0.9), theme.figure_font(0.9)
        self.sign = Readout("Capture sign", "Whether to grapple or latch now", theme.text_font(1.05, bold=True))
        self.progress = QProgressBar(textVisible=False, maximum=100)
        describe(self.progress, "Progress of the capture", "From the snare's start until it is rigid")
        keep_room(self.progress)
        self.subject = Readout("Approach", "What approaches what", small)
        self.measures = {name: Readout(name, tip, figures, right=True) for name, tip in _MEASURES.items()}
        self._limits = {name: Readout(f"{name} limit", "The envelope", small, "✔ 00.0 mm/s") for name in _MEASURES}
        tip = "How far to move and to turn, in the axes of the hand controllers' mode"
        self.to_go = [Readout(f"{what} to go", tip, figures, right=True) for what in ("Shift", "Turn")]
        self._axes = Readout("Axes", tip, small)
        self.failure = Remark("Why the capture failed")
        tip = "Of accommodation; less yields more readily, and may bounce. Type a value and press Enter"
        self.dampings = [
            number_field(
                f"Accommodation: {name.lower()}", tip, partial(self._enter, place), context.controls.refuse, unit
            )
            for place, (name, unit) in enumerate(_DAMPINGS)
        ]
        tip = "Use the dampings that suit the servos, the pose and the payload"
        self.suggest = action(self, "Suggested", tip, partial(capture.set_damping, None))
        self.suggest.setCheckable(True)
        add = action(self, "Payloads…", "Add a payload to capture", partial(context.workspaces.reveal, "Payloads"))
        self.lay_out(
            *(self.sign, self.progress, self.subject, self._measure_grid(), self._axes),
            *self.to_go,
            button_row(capture.track, capture.line_up, capture.close_in, role="narrow"),
            button_row(capture.grapple, capture.release, role="narrow"),
            button_row(capture.latch, capture.unlatch, role="narrow"),
            button_row(capture.accommodate, self.suggest, role="narrow"),
            *(self._damping_grid(), button_row(tools.camera.action, add, role="narrow"), self.failure),
        )
        tools.cartesian.changed.connect(self._refresh_in_sight)

    def refresh(self) -> None:
        capture, now = self._capture, self._capture.now
        self.sign.show_text(*now.sign)
        self.progress.setVisible(now.closing is not None)
        self.progress.setValue(round(100 * now.closing.share) if now.closing else 0)
        if self.failure.isHidden() == bool(capture.failure) or capture.failure not in self.failure.text():
            self.failure.say(capture.failure, "warning")
        self.subject.show_text(now.approach.title if now.approach else "", "muted")
        figures = now.approach.figures(self._display) if now.approach else dict.fromkeys(_MEASURES, ("–", "", True))
        for name, (value, most, within) in figures.items():
            self.measures[name].show_text(value)
            self._limits[name].show_text(most and f"{READY if within else NOT_READY} {most}", "muted")
        self._show_to_go(now.approach)
        self.suggest.setChecked(capture.typed_damping is None)
        self.suggest.setEnabled(capture.accommodate.isEnabled())
        for field, damping in zip(self.dampings, capture.damping, strict=True):
            field.show_figure(compact(damping))
            field.setEnabled(capture.accommodate.isEnabled())

    def _show_to_go(self, approach: Approach | None) -> None:
        from scipy.spatial.transform import Rotation

        cartesian, mode, angle = self._tools.cartesian, self._tools.hand.mode, self._display.angle_unit
        texts, name = ["", ""], {"payload": "tool", "joint": "base"}.get(mode, mode)
        if approach and cartesian.view.arm and cartesian.arm.scene is self._display.run.scene:
            flown, goal = approach.poses(cartesian.arm)
            axes = {"world": np.eye(4), "base": cartesian.base, "tool": cartesian.arm.tool_pose}[name][:3, :3]
            shift = (goal - flown)[:3, 3] @ axes
            turn = Rotation.from_matrix(goal[:3, :3] @ flown[:3, :3].T).as_rotvec() @ axes / angle.size
            texts = [
                "".join(f"{fixed(each, decimals):>8}" for each in values) + f" {symbol:<3}"
                for values, decimals, symbol in ((shift, 3, "m"), (turn, angle.decimals - 1, angle.symbol))
            ]
        self._axes.show_text(f"To go, in the {name}'s x, y and z" * bool(approach), "muted")
        for readout, text in zip(self.to_go, texts, strict=True):
            readout.show_text(text)

    def _enter(self, place: int, value: float) -> None:
        linear, angular = self._capture.damping
        self._capture.set_damping((linear, value) if place else (value, angular))

    def _measure_grid(self) -> QGridLayout:
        grid = QGridLayout()
        grid.setVerticalSpacing(0)
        grid.setColumnStretch(1, 1)
        for line, name in enumerate(_MEASURES):
            title = label(name)
            title.setFont(theme.text_font(0.9))
            for column, widget in enumerate((title, self.measures[name], self._limits[name])):
                grid.addWidget(widget, line, column)
        return grid

    def _damping_grid(self) -> QGridLayout:
        grid = QGridLayout()
        grid.setVerticalSpacing(2)
        for line, (field, (name, unit)) in enumerate(zip(self.dampings, _DAMPINGS, strict=True)):
            grid.addWidget(label(name), line, 0)
            grid.addWidget(field, line, 1, Qt.AlignmentFlag.AlignRight)
            grid.addWidget(label(unit, "muted"), line, 2)
        return grid
