"""A row of the Servo panel for each setting that ``Servo`` declares: its page, its name and unit, and its slider."""

import math
from bisect import bisect_left
from dataclasses import dataclass

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QGridLayout

from met_gui.console.formatting import compact, position_unit, spoken, tooltip
from met_gui.console.state.controls import Controls
from met_gui.console.state.display import DisplayState
from met_gui.console.widgets.forms import SliderRow
from met_gui.console.widgets.parts import Choice, fill_choice, label
from met_gui.engine.initial_state import most_delayed_samples
from met_gui.model.drive import FEEDFORWARDS, LAW_GAINS, SERVO_SETTINGS, Servo
from met_gui.model.estimates import MARK
from met_gui.model.limits import SMALLEST_VALUE
from met_gui.model.manipulator import Joint
from met_gui.model.presets import PRESETS
from met_gui.servo.laws.catalog import equivalent_pid, gains_from_pid

_STOPS_A_DECADE = 48  # about 5 % apart
_DECADES_BELOW, _DECADES_ABOVE = 3, 2
_USUAL_SAMPLE_RATES = (50, 100, 125, 200, 250, 400, 500, 800, 1000, 2000, 4000, 5000, 8000, 16000, 20000, 30000, 40000)
_LONGEST_SLID_DELAY = 0.2  # [s]
_LAW_OF = {name: law for law, names in LAW_GAINS.items() for name in names}


@dataclass(frozen=True)
class Setting:
    """How a declared setting is shown. Its range, tip and SI unit are those on ``Servo``."""

    title: str
    page: str
    unit: str = ""  # if it is not the declared one
    size: float = 1.0  # of that unit, in SI
    zero: str = ""  # the word that stands for it
    tip: str = ""  # if none is declared


def _notch(name: str, title: str) -> dict[str, Setting]:
    return {
        f"{name}_hz": Setting(title, "Filters", zero="off"),
        f"{name}_depth_db": Setting("  depth", "Filters"),
        f"{name}_width": Setting("  width", "Filters", "× centre"),
    }


_SHOWN = {
    **{name: Setting(name if len(name) < 3 else spoken(name), "Gains") for name in _LAW_OF},
    "feedforward": Setting("Gravity", "Feed-forward", "%", 0.01),
    "rate_feedforward": Setting("Rate", "Feed-forward", "%", 0.01),
    "acceleration_feedforward": Setting("Acceleration", "Feed-forward", "%", 0.01),
    "friction_feedforward": Setting("Friction", "Feed-forward", "%", 0.01),
    "velocity_limit": Setting("Velocity limit", "Limits", zero="none"),
    "integrator_limit": Setting("Integrator limit", "Limits", zero="none"),
    "dead_band": Setting(
        "Dead band", "Limits", zero="none", tip="The error under which the integrator rests while the set point does"
    ),
    "lowpass_hz": Setting("Low-pass", "Filters", zero="off"),
    **_notch("notch", "Notch"),
    **_notch("notch2", "Notch 2"),
    "encoder_step": Setting("Encoder", "Sensors", zero="exact"),
    "encoder_noise": Setting("  noise", "Sensors", zero="none"),
    "rate_source": Setting("Rate from", "Sensors"),
    "rate_window": Setting("  window", "Sensors", "samples"),
    "rate_filter_hz": Setting("  filter", "Sensors", zero="off"),
    "tachometer_noise": Setting("  noise", "Sensors", zero="none"),
    "noise_seed": Setting("Seed", "Sensors"),
    "sample_hz": Setting("Sample rate", "Timing"),
    "delay": Setting("Delay", "Timing", "ms", 1e-3),
}
# The law and the preset have lists of their own. A setting that is declared later gets a row by itself.
SETTINGS = _SHOWN | {
    name: Setting(spoken(name), "Limits") for name in SERVO_SETTINGS if name not in (*_SHOWN, "law", "preset")
}
_RATE_SOURCES = {"encoder": "Encoder differences", "observer": "Tracking observer", "tachometer": "Tachometer"}


def is_offered(name: str, servo: Servo) -> bool:
    """Whether the servo's preset leaves a setting free, and it has any effect as the other settings are."""
    if not PRESETS[servo.preset].allows(name):
        return False
    if name in _LAW_OF:
        return _LAW_OF[name] == servo.law
    if name.startswith("notch") and not name.endswith("_hz"):
        return bool(getattr(servo, f"{name.partition('_')[0]}_hz"))
    return {
        "velocity_limit": servo.law == "cascade",
        "rate_window": servo.rate_sensor == "encoder",
        "tachometer_noise": servo.rate_sensor == "tachometer",
        "noise_seed": bool(servo.encoder_noise or servo.tachometer_noise),
    }.get(name, True)


@dataclass(frozen=True)
class Scale:
    """The name and unit under which a setting is shown and typed."""

    title: str
    unit: str
    size: float  # of the unit, in SI
    counts: bool = False  # the figure is how many of the setting make up the size, as for an encoder

    def shown(self, value: float) -> float:
        return self.size / value if self.counts and value else value / self.size

    def in_si(self, figure: float) -> float:
        return self.size / figure if self.counts and figure else figure * self.size

    def figure(self, value: float) -> str:
        shown = self.shown(value)
        return f"{shown:.0f}" if self.counts and 1e3 <= shown < 1e7 else compact(shown)


def scale_of(name: str, joint: Joint, servo: Servo, *, radians: bool = False) -> Scale:
    """Return the preset's own name and unit for a setting, if it has them, and otherwise MET's."""
    for gain in PRESETS[servo.preset].gains:
        if gain.setting == name:
            return Scale(gain.name, gain.unit(joint), 1.0 / gain.scale(joint))
    setting, declared = SETTINGS[name], SERVO_SETTINGS[name].unit
    if name == "encoder_step" and joint.kind == "revolute":
        ratio = abs(joint.drive.gearbox.ratio) if servo.feedback == "motor" else 1.0
        return Scale(setting.title, "counts", math.tau / ratio, counts=True)
    title = "  bandwidth" if name == "rate_filter_hz" and servo.rate_sensor == "observer" else setting.title
    if declared.startswith("{}"):
        unit = position_unit(joint, radians=radians)
        return Scale(title, declared.format(unit.symbol), unit.size)
    return Scale(title, setting.unit or declared.format(joint.unit, effort=joint.effort_unit), setting.size)


def logarithmic(lowest: float, highest: float) -> list[float]:
    first, last = (_STOPS_A_DECADE * math.log10(end) for end in (lowest, highest))
    powers = range(math.ceil(first - 1e-9), math.floor(last + 1e-9) + 1)
    return [float(f"{10 ** (power / _STOPS_A_DECADE):.3g}") for power in powers]


def _typical_gain(name: str, servo: Servo) -> float:
    """Return the file's gain, or for one that is zero or of the other law, one in proportion to those that it has."""
    kp, ki, kd = equivalent_pid(servo)
    kp = kp or 100.0
    kd = kd or kp / 30.0
    return float(getattr(servo, name) or gains_from_pid(_LAW_OF[name], kp, ki or kp * kp / (3.0 * kd), kd)[name])


def _span(name: str, joint: Joint, servo: Servo, delay_room: int) -> tuple[float, float]:
    """Return the ends of a logarithmic slider, in SI."""
    drive, declared = joint.drive, SERVO_SETTINGS[name]
    if name in _LAW_OF:
        typical = min(_typical_gain(name, drive.servo), _range(name, servo)[1] / 10)
        return typical / 10**_DECADES_BELOW, typical * 10**_DECADES_ABOVE
    if name == "sample_hz":
        return 5.0, _USUAL_SAMPLE_RATES[-1]
    if name == "delay":
        return 1e-5, min(_LONGEST_SLID_DELAY, 0.99 * delay_room / servo.sample_hz)
    if declared.unit == "Hz":
        observes = name == "rate_filter_hz" and servo.rate_sensor == "observer"
        return 0.1, servo.sample_hz * (0.079 if observes else 0.49)
    if name == "velocity_limit":
        return (drive.rate_limit or 1.0) / 300, 3 * (drive.rate_limit or 1.0)
    if declared.unit == "{effort}":
        most = drive.peak_effort if math.isfinite(drive.peak_effort) else equivalent_pid(drive.servo)[0] or 100.0
        return most / 1000, most
    if declared.unit.startswith("{}"):
        return (1e-5, 1.0) if declared.unit.endswith("/s") else (1e-8, 1e-2)
    return declared.lowest or 1e-3, min(declared.highest, 1e3)


def _range(name: str, servo: Servo) -> tuple[float, float]:
    """Return the declared range, or as much of it as the preset takes."""
    declared, preset = SERVO_SETTINGS[name], PRESETS[servo.preset]
    lowest, highest = preset.sample_rates if name == "sample_hz" else (0.0, preset.highest(name))
    if name == "rate_filter_hz" and not preset.allows("rate_source"):
        lowest = SMALLEST_VALUE  # its observer needs a bandwidth
    if name == "integrator_limit" and preset.limits_integrator:
        lowest = SMALLEST_VALUE  # zero would switch its integrator off
    return max(lowest, declared.lowest), min(highest, declared.highest)


def slider_stops(name: str, joint: Joint, servo: Servo, scale: Scale, delay_room: int) -> list[float]:
    """Return values in SI that are round in the unit shown and rise in it. The file's own is among them."""
    declared = SERVO_SETTINGS[name]
    if name in FEEDFORWARDS:
        stops = [percent / 100 for percent in range(151)]
    elif declared.unit == "dB" or name in ("rate_window", "noise_seed"):
        stops = [float(whole) for whole in range(int(declared.lowest), min(60, int(declared.highest)) + 1)]
    elif scale.counts:
        stops = [0.0, *(scale.in_si(2.0**bits) for bits in range(6, 27))]
    else:
        figures = logarithmic(*map(scale.shown, _span(name, joint, servo, delay_room)))
        if name == "sample_hz":  # some drives take only whole rates
            figures = [float(round(figure)) for figure in figures]
        stops = [0.0, *map(scale.in_si, figures), *(map(float, _USUAL_SAMPLE_RATES) if name == "sample_hz" else ())]
    if (own := getattr(joint.drive.servo, name)) is not None:
        stops = [own, *(stop for stop in stops if not math.isclose(stop, own))]
    lowest, highest = _range(name, servo)
    if highest < declared.highest:  # the drive's own end is a stop
        stops.append(highest)
    return sorted({stop for stop in stops if lowest <= stop <= highest}, key=scale.shown)


def _tip(name: str) -> str:
    if name == "encoder_step":
        return "The encoder's resolution: counts for a turn of the shaft that it reads, or the length of one count"
    return SETTINGS[name].tip or SERVO_SETTINGS[name].help


def _undo_title(name: str, scale: Scale) -> str:
    """An indented title means little without the row above it."""
    return name.removesuffix("_hz").removesuffix("_db").replace("_", " ") if scale.title[0] == " " else scale.title


class SettingRow(SliderRow):
    """The slider and field of one number."""

    def __init__(self, name: str, display: DisplayState, controls: Controls, grid: QGridLayout, *, tall: bool) -> None:
        self._name, self._display, self._controls = name, display, controls
        self._scale = Scale(SETTINGS[name].title, "", 1.0)
        super().__init__(grid, _undo_title(name, self._scale), _tip(name), self._tune, controls.refuse, tall=tall)
        self._joint = ""
        self._scaled_for: object = None
        self._showing: object = None
        self._figures: list[float] = []  # of the stops
        self.slider.setToolTip(tooltip(f"{_tip(name)}. The tick marks the file's value"))
        self.slider.setMinimumWidth(50)

    def refresh(self, joint: Joint, servo: Servo, *, offered: bool, estimate: bool) -> None:
        """A drag changes one row of many, and the others cost next to nothing."""
        key, value = (
            (servo.preset, servo.sample_hz, servo.rate_sensor, self._display.radians),
            getattr(servo, self._name),
        )
        if (key, value, offered, estimate) == self._showing:
            return
        self._showing = key, value, offered, estimate
        self.set_visible(offered)
        if not offered:
            self.field.drop_typing()
            return
        if key != self._scaled_for:
            self._scaled_for = key
            self._rescale(joint, servo)
        self.title.setText(f"{self._scale.title} {MARK}" if estimate else self._scale.title)
        self.slider.show_value(bisect_left(self._figures, self._scale.shown(value)))
        self.field.show_figure(("" if value else self.field.word_for_zero) or self._scale.figure(value))

    def forget_joint(self) -> None:
        self._scaled_for = self._showing = None
        self.field.drop_typing()

    def _rescale(self, joint: Joint, servo: Servo) -> None:
        name, own = self._name, getattr(joint.drive.servo, self._name)
        scale = scale_of(name, joint, servo, radians=self._display.radians)
        if scale != self._scale:
            self.field.drop_typing()
        self._joint, self._scale = joint.name, scale
        stops = slider_stops(name, joint, servo, scale, most_delayed_samples(self._display.model))
        self._figures = [scale.shown(stop) for stop in stops]
        self.set_scale(stops, scale.unit, stops.index(own) if own in stops else None)
        self.field.setAccessibleName(_undo_title(name, scale))
        self.field.word_for_zero = SETTINGS[name].zero
        if name == "rate_filter_hz" and servo.rate_sensor == "observer":
            self.field.word_for_zero = "auto"
        elif name == "integrator_limit" and PRESETS[servo.preset].limits_integrator:
            self.field.word_for_zero = ""  # there zero does not mean no limit

    def _enter(self, value: float) -> None:
        """The sign is checked here, since the simulation would refuse in SI and under MET's name."""
        scale, declared = self._scale, SERVO_SETTINGS[self._name]
        if value < 0.0 and scale.size != 1.0:
            least = "0 or more" if not declared.lowest else f"at least {scale.figure(declared.lowest)}"
            self._controls.refuse(f"{_undo_title(self._name, scale)} cannot be {value:g}; choose {least}")
        else:
            self._tune(scale.in_si(value))

    def _tune(self, value: float) -> None:
        self._showing = None  # if it is refused, the slider must go back
        self._controls.tune(self._joint, {self._name: value}, _undo_title(self._name, self._scale), self.slider.gesture)


class RateSourceRow(QObject):
    """The list from which the servo's rate source is chosen."""

    def __init__(self, display: DisplayState, controls: Controls, grid: QGridLayout) -> None:
        super().__init__(grid)
        self._display, self._controls, line = display, controls, grid.rowCount()
        declared = SERVO_SETTINGS["rate_source"]
        self._texts = {name: _RATE_SOURCES.get(name, spoken(name)) for name in declared.choices}
        self.choice = Choice("Rate source", declared.help)
        grid.addWidget(label(SETTINGS["rate_source"].title), line, 0)
        grid.addWidget(self.choice, line, 1, 1, 3)
        self.choice.activated.connect(self._choose)

    def refresh(self, servo: Servo) -> None:
        self.choice.setEnabled(is_offered("rate_source", servo))
        fill_choice(self.choice, self._texts, servo.rate_sensor)

    def _choose(self) -> None:
        if joint := self._display.joint:
            self._controls.tune(joint.name, {"rate_source": self.choice.currentData()}, "rate source")
