"""One servo setting: a slider, a field and a unit."""

from bisect import bisect_left

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QGridLayout

from met_gui.console import theme
from met_gui.console.controls import Controls
from met_gui.console.panels.servo_settings import Setting, in_whole_ticks, slider_stops
from met_gui.console.shown import Shown
from met_gui.console.widgets.number_field import NumberField
from met_gui.console.widgets.parts import describe, label
from met_gui.console.widgets.slider import Slider
from met_gui.console.wording import compact
from met_gui.model.drive import Servo
from met_gui.model.manipulator import Joint
from met_gui.simulation.state import longest_delay


class SettingRow(QObject):
    def __init__(self, setting: Setting, shown: Shown, controls: Controls, grid: QGridLayout) -> None:
        super().__init__(grid)
        self._setting, self._shown, self._controls = setting, shown, controls
        self._joint, self._stops = "", [0.0]
        self.slider, self.field, self.unit = Slider(), NumberField(7), label(role="muted")
        self.unit.setFont(theme.text_font(0.9))
        describe(self.slider, f"{setting.title} slider", f"{setting.tip}. The tick marks the file's value")
        describe(self.field, setting.title, f"{setting.tip}. Type a value and press Enter")
        line = grid.rowCount()
        for column, widget in enumerate((label(setting.title), self.slider, self.field, self.unit)):
            grid.addWidget(widget, line, column)
        self.slider.valueChanged.connect(self._slide)
        self.field.entered.connect(self._enter)
        self.field.refused.connect(controls.refuse)

    def set_joint(self, joint: Joint) -> None:
        name, shown = self._setting.name, self._shown
        self.field.drop_typing()
        self._joint = joint.name
        self._stops = slider_stops(name, joint, shown.subject.telemetry.step, longest_delay(shown.model))
        self.slider.set_steps(len(self._stops) - 1, 1, self._stops.index(getattr(joint.drive.servo, name)))
        self.field.unit = self._setting.unit_for(joint)
        self.unit.setText(self.field.unit)

    def refresh(self, servo: Servo) -> None:
        value = getattr(servo, self._setting.name)
        self.slider.show_value(bisect_left(self._stops, value))
        self.field.show_figure(compact(value / self._setting.size))

    def _slide(self, stop: int) -> None:
        self._tune(self._stops[stop], self.slider.gesture)

    def _enter(self, value: float) -> None:
        self._tune(in_whole_ticks(self._setting.name, value * self._setting.size, self._shown.subject.telemetry.step))

    def _tune(self, value: float, gesture: object = None) -> None:
        self._controls.tune(self._joint, {self._setting.name: value}, self._setting.title, gesture)
