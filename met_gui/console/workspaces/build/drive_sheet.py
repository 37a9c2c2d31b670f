"""A drive's data sheet in a model file: its fields, in the units of real sheets, and the edits of several keys."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from met_gui.console.workspaces.build.form import Field
from met_gui.engine.commands.servos import changed_drive
from met_gui.files.toml_document import Data, get_at, plain, set_at
from met_gui.model.drive import LAW_GAINS
from met_gui.model.editing.drive_tables import DECLARED, remove_value, table_keys
from met_gui.model.estimates import estimated
from met_gui.model.manipulator import Joint, Manipulator
from met_gui.model.presets import PRESETS, DriveGain
from met_gui.model.toml.drives import count_step
from met_gui.model.toml.writer import servo_table
from met_gui.servo.defaults import complete

_ENCODER_KEYS = (
    *("encoder_bits", "encoder_counts_per_motor_turn", "encoder_counts_per_joint_turn"),
    *DECLARED["encoder_step"][1].file_keys,
)
# What a servo's table says of the hardware. The rest is tuning, which suits one joint's load.
_HARDWARE_KEYS = (
    *_ENCODER_KEYS,
    *("preset", "law", "sample_hz", "delay_s", "feedback", "rate_source", "rate_window", "rate_filter_hz"),
    *(key for name in ("encoder_noise", "tachometer_noise") for key in DECLARED[name][1].file_keys),
)
_RPM, _ARCMIN, _OUNCE_INCH = math.tau / 60, math.radians(1 / 60), 7.0615518e-3
_Units = dict[str, float]  # what is shown for 1 in the file
_TORQUES = {"N·m": 1.0, "mN·m": 1e3, "oz·in": 1 / _OUNCE_INCH}
# Each value's title, tip and units: for a shaft that turns, and for one that slides.
_SHOWN: dict[str, tuple[str, str, _Units, _Units]] = {
    "ratio": ("Ratio", "Motor turns for one of the joint; negative reverses", {"to 1": 1}, {"rad/m": 1}),
    "stiffness": (
        *("Stiffness", "At the joint. With none, the gearbox is rigid"),
        {"N·m/rad": 1, "N·m/arcmin": _ARCMIN, "N·m/°": 60 * _ARCMIN},
        {"N/m": 1, "N/µm": 1e-6},
    ),
    "damping": ("Damping", "Across the gearbox's spring, at the joint", {"N·m·s/rad": 1}, {"N·s/m": 1}),
    "backlash": (
        "Backlash",
        "The whole free play. It needs a stiffness",
        {"arcmin": 60, "°": 1},
        {"µm": 1e6, "mm": 1e3},
    ),
    "efficiency": ("Efficiency", "The share of the driving side's torque that gets through", {"%": 100}, {"%": 100}),
    "inertia": (
        *("Rotor inertia", "Of all that turns with the motor's shaft"),
        {"kg·m²": 1, "kg·cm²": 1e4, "g·cm²": 1e7, "oz·in·s²": 1 / _OUNCE_INCH},
        {"kg": 1},
    ),
    "torque_constant": (
        *("Torque constant", "Use the same amps, peak or RMS, for the current limit"),
        {f"{unit}/A": scale for unit, scale in _TORQUES.items()} | {"V/krpm": 1e3 * _RPM},
        {"N/A": 1},
    ),
    "resistance": ("Resistance", "At the terminals", {"Ω": 1, "mΩ": 1e3}, {}),
    "voltage": ("Supply", "With the torque constant and resistance, it bounds the speed", {"V": 1}, {}),
    "inductance": ("Inductance", "At the terminals. It needs the three values above", {"mH": 1e3, "µH": 1e6}, {}),
    "current_limit": ("Peak current", "The most that the drive gives. It needs the torque constant", {"A": 1}, {}),
    "viscous": (
        *("Viscous friction", "At the motor's shaft"),
        {"N·m·s/rad": 1, "N·m/krpm": 1e3 * _RPM, "mN·m/krpm": 1e6 * _RPM},
        {"N·s/m": 1},
    ),
    "coulomb": (
        "Coulomb friction",
        "At the motor's shaft: the torque constant × the no-load current",
        _TORQUES,
        {"N": 1},
    ),
    "stiction": ("Stiction", "To break away, if that is more than the Coulomb friction", _TORQUES, {"N": 1}),
    "effort_limit": ("Peak torque", "The most that the joint is allowed", {"N·m": 1}, {"N": 1}),
    "rate_limit": ("Rate limit", "Moves keep to it", {"°/s": 1, "rad/s": math.radians(1), "rpm": 1 / 6}, {"m/s": 1}),
    "acceleration_limit": ("Acceleration", "Moves keep to it", {"°/s²": 1, "rad/s²": math.radians(1)}, {"m/s²": 1}),
    "brake_effort": ("Brake", "What the brake holds, at the joint", {"N·m": 1}, {"N": 1}),
    "feedback": ("Encoder on", "", {}, {}),
    "encoder_step": ("One count", "At the joint", {"µm": 1e6}, {}),
    "rate_source": ("Rate from", "", {}, {}),
    "sample_hz": ("Sample rate", "", {"Hz": 1, "kHz": 1e-3}, {}),
    "delay": ("Delay", "", {"ms": 1e3, "µs": 1e6}, {}),
}


class DataSheets:
    """The drives of a model file, as they are now. Each edit is made to the ``data`` of a document's ``edit``."""

    def __init__(self, given: Manipulator, running: Manipulator, opened: Manipulator) -> None:
        """``given`` is the file's model, ``running`` is that with any scene, and ``opened`` is before any edit here."""
        self._opened = {joint.name: joint.drive for joint in opened.moving_joints}
        self._given, self.model = given, complete(running)
        self.joints = [joint for joint in self.model.moving_joints if joint.has_motor]

    @property
    def stand_ins(self) -> list[str]:
        """The joints whose stand-in rotor can be removed. An elastic or coupled gearbox needs one."""
        rigid = (j for j in self.joints if math.isinf(j.drive.gearbox.stiffness) and not j.drive.gearbox.coupled)
        return [joint.name for joint in rigid if "inertia" in estimated(joint.drive)]

    def sections(self, name: str) -> dict[str, list[Field]]:
        """Return a joint's fields, by heading."""
        joint = self.model.joint(name)
        field, preset = partial(self._field, joint), PRESETS[joint.drive.servo.preset]
        winding = ("inertia", "torque_constant", "resistance", "voltage", "inductance", "current_limit")
        law = [replace(field(each), write=partial(self._convert, joint, each)) for each in ("preset", "law")]
        law = [law[0], *law[1:] * preset.allows("law"), *map(field, filter(preset.allows, ("sample_hz", "delay")))]
        gains = [_drive_gain(joint, gain) for gain in preset.gains] or [*map(field, LAW_GAINS[joint.drive.servo.law])]
        sensors = [replace(field("feedback"), write=_move_encoder), *self._encoder(joint)]
        ratio = replace(field("ratio"), write=partial(self._set_ratio, joint))
        sections = {
            "Gearbox": [ratio, *map(field, ("stiffness", "damping", "backlash", "efficiency"))],
            "Motor, at its shaft": [*map(field, (*winding, "viscous", "coulomb", "stiction")), _current_loop(joint)],
            "Sensors": [*sensors, *map(field, filter(preset.allows, ["rate_source"]))],
            "Law": [*law, *gains],
            "Ratings, at the joint": [
                *map(field, ("effort_limit", "rate_limit", "acceleration_limit", "brake_effort"))
            ],
        }
        return {title: [self._marking_estimate(joint, each) for each in fields] for title, fields in sections.items()}

    def estimates(self, name: str, fields: Iterable[Field]) -> dict[str, Any]:
        """Return the value of each field that is an estimate, by the field's name."""
        joint = self.model.joint(name)
        return {each.name: each.default for each in fields if _setting(joint, each) in estimated(joint.drive)}

    def remove_stand_ins(self, names: Iterable[str], data: Data) -> None:
        for name in names:
            set_at(data, (*table_keys(self._given, name), "motor", "inertia"), 0)

    def copy(self, source: str, targets: Iterable[str], data: Data) -> None:
        """Give other joints a joint's motor, gearbox, sensors and law. Their ratings, direction and coupling stay."""
        keys, drive = table_keys(self._given, source), self.model.joint(source).drive
        motor, gearbox, servo = (
            get_at(data, (*keys[:2], part), {}) | get_at(data, (*keys, part), {})
            for part in ("motor", "gearbox", "servo")
        )
        hardware = {key: servo[key] for key in servo if key in _HARDWARE_KEYS}
        for name in targets:
            at, old = table_keys(self._given, name), self.model.joint(name).drive
            is_alike = (old.servo.law, old.servo.preset) == (drive.servo.law, drive.servo.preset)
            tuning = {k: v for k, v in get_at(data, (*at, "servo"), {}).items() if is_alike and k not in _HARDWARE_KEYS}
            ratio = abs(gearbox.get("ratio", 1)) * (1 if old.gearbox.ratio > 0 else -1)
            coupled = {other: each * ratio / old.gearbox.ratio for other, each in old.gearbox.coupled}
            own = {"ratio": None if ratio == 1 else ratio, "coupled": coupled or None}
            for part, table in (("motor", motor), ("gearbox", gearbox | own), ("servo", hardware | tuning)):
                set_at(data, (*at, part), plain(table) or None)

    def _field(self, joint: Joint, name: str) -> Field:
        """Its default is the value in force, which may be a preset's, or shared by the freedoms of a joint."""
        at, declared = DECLARED[name]
        made = Field.of(declared, joint.kind, at)
        value = getattr(getattr(joint.drive, str(at[0])) if at else joint.drive, name)
        title, tip, turning, sliding = _SHOWN.get(name, (name if len(name) < 3 else made.title, "", {}, {}))
        is_geared = at == ("motor",) and abs(joint.drive.gearbox.ratio) != 1.0
        units = dict(sliding if joint.kind == "prismatic" and sliding and not is_geared else turning)
        if name == "rate_limit" and (ratio := abs(joint.drive.gearbox.ratio)) != 1.0:
            units["motor rpm"] = ratio / (_RPM if joint.kind == "prismatic" else 6)
        if name == "coulomb":
            is_even = value[0] == value[1]
            made, value = replace(made, parts=("",) if is_even else ("forward", "back")), value[0] if is_even else value
        elif name == "rate_source":
            value = joint.drive.servo.rate_sensor
        elif "_deg" in made.name:
            value = math.degrees(value)
        if declared.lowest >= 0.0:
            made = replace(made, limits=(declared.lowest, declared.highest))
        if joint.kind == "prismatic":
            title = title.replace("Peak torque", "Peak force")
        unit, scale = next(iter(units.items()), (made.unit, 1.0))
        others = tuple(units.items()) if len(units) > 1 else ()
        return replace(made, title=title, help=tip or made.help, default=value, unit=unit, scale=scale, units=others)

    def _encoder(self, joint: Joint) -> list[Field]:
        servo, ratio = joint.drive.servo, abs(joint.drive.gearbox.ratio)
        if joint.kind == "prismatic" and (servo.feedback == "joint" or ratio == 1.0):
            return [replace(self._field(joint, "encoder_step"), replaces=_ENCODER_KEYS)]
        counts = servo.encoder_step and count_step(servo.encoder_step, ratio if servo.feedback == "motor" else 1.0)
        made = partial(Field, help="The encoder's resolution. With none, it is exact", replaces=_ENCODER_KEYS)
        bits, key = math.log2(counts) if counts else None, f"encoder_counts_per_{servo.feedback}_turn"
        return [
            made(("servo", "encoder_bits"), "Resolution", "bits", int, default=bits),
            made(("servo", key), "or", "counts a turn", default=counts or None),
        ]

    def _marking_estimate(self, joint: Joint, field: Field) -> Field:
        """Return a field that shows an estimate as one even if the file holds it."""
        is_estimate = _setting(joint, field) in estimated(joint.drive)
        return replace(field, read=lambda table: None if is_estimate else field.value_in(table))

    def _set_ratio(self, joint: Joint, table: Data, ratio: float | None, data: Data) -> None:
        """A model with no gearbox and no real motor, as from URDF, gives the inertia and friction of the whole joint.

        Until they are typed over they are referred to the motor's shaft, so that the ratio does not multiply them.
        """
        set_at(table, ("gearbox", "ratio"), ratio)
        opened, old, new = self._opened.get(joint.name), abs(joint.drive.gearbox.ratio), abs(ratio or 1.0)
        if opened and abs(opened.gearbox.ratio) == 1.0 and not opened.motor.torque_constant and math.isfinite(new):
            for key, power in {"inertia": 2, "viscous": 2, "coulomb": 1, "stiction": 1}.items():
                at_joint = np.multiply(value := get_at(table, ("motor", key), 0), old**power)
                if np.any(value) and np.allclose(at_joint, getattr(opened.motor, key) or 0.0, rtol=1e-9, atol=0.0):
                    set_at(table, ("motor", key), (at_joint / new / new ** (power - 1)).tolist())

    def _convert(self, joint: Joint, setting: str, table: Data, value: str | None, data: Data) -> None:
        """Choose a preset or a law, with any gains that are given converted as in a run."""
        old, settings = table.get("servo", {}), {setting: value or DECLARED[setting][1].default}
        if setting == "preset" and "sample_hz" in old and (preset := PRESETS[settings[setting]]).allows("sample_hz"):
            lowest, highest = preset.sample_rates  # a rate that is given stays, if the drive takes it
            settings |= {"sample_hz": old["sample_hz"]} if lowest <= old["sample_hz"] <= highest else {}
        new = servo_table(replace(joint, drive=changed_drive(joint.name, joint.drive, settings, self.model)))
        kept = {key: old[key] for key in old if key in _ENCODER_KEYS}
        set_at(table, ("servo",), plain(kept | {key: new[key] for key in new if key not in _ENCODER_KEYS}) or None)


def _setting(joint: Joint, field: Field) -> str:
    """Return the name, in a ``Drive``, of the value that a field shows."""
    *at, key = field.keys
    if "drive_gains" in at:
        return next(gain.setting for gain in PRESETS[joint.drive.servo.preset].gains if gain.name == key)
    named = (name for name, (_, declared) in DECLARED.items() if key in declared.file_keys)
    return "current_lag" if key == "current_loop_hz" else next(named, "")


def _current_loop(joint: Joint) -> Field:
    lag, keys = joint.drive.motor.current_lag, ("motor", "current_loop_hz")
    hertz = 1.0 / (math.tau * lag) if lag else None

    def read(table: Data) -> Any:
        return get_at(table, keys, hertz if get_at(table, ("motor", "current_lag_s")) else None)

    tip = "The bandwidth of the current loop. With none, it is instant"
    return Field(keys, "Current loop", "Hz", default=hertz, help=tip, replaces=("current_lag_s",), read=read)


def _drive_gain(joint: Joint, gain: DriveGain) -> Field:
    """A gain under its drive's name and in its units, whichever way the file gives it."""
    keys, (_, declared) = ("servo", "drive_gains", gain.name), DECLARED[gain.setting]

    def read(table: Data) -> Any:
        is_in_si = any(get_at(table, ("servo", key)) is not None for key in declared.file_keys)
        return get_at(table, keys, gain.value(joint) if is_in_si else None)

    def write(table: Data, value: Any, data: Data) -> None:
        remove_value(table, gain.setting, joint)
        set_at(table, keys, value)

    return Field(
        keys, gain.name, gain.unit(joint), default=gain.value(joint), help=declared.help, read=read, write=write
    )


def _move_encoder(table: Data, side: str | None, data: Data) -> None:
    """The encoder keeps its counts on the other shaft."""
    servo = table.get("servo", {})
    for key in [key for key in servo if key.startswith("encoder_counts_")]:
        servo[f"encoder_counts_per_{side or 'motor'}_turn"] = servo.pop(key)
    set_at(table, ("servo", "feedback"), "joint" if side == "joint" else None)
