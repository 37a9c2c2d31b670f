"""The form that edits one table of a document. Its fields come from the declarations of the file's keys.

    form = DocumentForm("Motor")
    fields = [
        Field.of(parameter, joint.kind, at=("motor",), title="Rotor inertia", unit="g·cm²", scale=1e7),
        Field.of_key(JointTable, "xyz", title="Position", unit="m"),
    ]
    form.show_table(document, ("joint", "elbow"), fields, estimates={"motor.inertia": 1.2e-4})

Call ``show_table`` from the page's ``refresh``, as often as need be. A value that the file gives is drawn as text. One
that it leaves out is drawn faintly: its default, or an estimate in italics after "≈". Emptying a field removes its key.
"""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QCheckBox, QLineEdit, QScrollArea, QSizePolicy, QWidget

from met_gui.console import theme
from met_gui.console.formatting import parse_number, spoken
from met_gui.console.widgets.fields import lends_key
from met_gui.console.widgets.forms import settings_grid
from met_gui.console.widgets.pages import Remark
from met_gui.console.widgets.parts import Choice, describe, fill_choice, label, row, set_tone, vbox
from met_gui.errors import MetError
from met_gui.files.parameters import REQUIRED, Parameter
from met_gui.files.toml_document import Data, Keys, TomlDocument, get_at, remove_at, set_at
from met_gui.files.toml_file import UNITS, JointKind, Table
from met_gui.model.limits import LARGEST_VALUE

_DEGREES = re.compile(r"_deg(?=(_s2?)?$)")
_SUFFIX = re.compile(r"_(deg_s2|deg_s|m_s2|m_s|deg|m|s|hz|db)$")
_SUFFIX_UNITS = {"deg_s2": "°/s²", "deg_s": "°/s", "m_s2": "m/s²", "m_s": "m/s", "deg": "°", "hz": "Hz", "db": "dB"}
# Such as "joint 'elbow': servo: ".
_PLACE = re.compile(r"^((\w+ '[^']*'|\w+ number \d+(, at \S+ s)?|\w+): )+")


def bare_type(hint: Any) -> Any:
    """Return a type without its annotations, or the first of a union that is not None."""
    while get_origin(hint) in (Annotated, Union, UnionType):
        hint = next(each for each in get_args(hint) if each is not NoneType)
    return hint


@dataclass(frozen=True)
class Field:
    """One row of a form. Values are in the file's units, and a key in degrees also reads its spelling in radians."""

    keys: tuple[str | int, ...]  # from the form's table
    title: str
    unit: str = ""  # as shown
    kind: type = float  # or int, str or bool
    parts: tuple[str, ...] = ("",)  # the names of a vector's numbers
    scale: float = 1.0  # what is shown for 1 in the file
    units: tuple[tuple[str, float], ...] = ()  # each unit and scale that the user may choose in place of those
    limits: tuple[float, float] = (-math.inf, math.inf)  # so that a refusal is in the unit shown
    choices: tuple[str, ...] = ()
    default: Any = None
    help: str = ""
    is_estimate: bool = False  # although the file gives it
    replaces: tuple[str, ...] = ()  # keys beside it that say the same thing, and so go when it is set
    # For a value that is not simply a key. Both get the form's table, and ``write`` the whole of the data too.
    read: Callable[[Data], Any] | None = field(default=None, compare=False)
    write: Callable[[Data, Any, Data], object] | None = field(default=None, compare=False)  # table, value, data

    @property
    def name(self) -> str:
        """Such as "motor.inertia"."""
        return ".".join(map(str, self.keys))

    @classmethod
    def of(cls, parameter: Parameter, joint: JointKind = "revolute", at: Keys = (), **changes: Any) -> "Field":
        """Return the field of a declared parameter, whose table is ``at`` those keys."""
        slides = joint == "prismatic" and "{" in parameter.unit
        key = (parameter.key or parameter.name).format(UNITS["prismatic" if slides else "revolute"][0])
        unit = parameter.unit.replace("{effort}", "N" if slides else "N·m").replace("{}", "m" if slides else "rad")
        default = None if parameter.default is REQUIRED else parameter.default
        if _DEGREES.search(key):
            default = default and _times(default, math.degrees(1.0))
        made = cls.of_hint((*at, key), parameter.kind, default, parameter.help)
        choices = parameter.choices or made.choices
        return replace(replace(made, unit=made.unit or unit, choices=choices), **changes)

    @classmethod
    def of_key(cls, schema: type[Table], key: str, at: Keys = (), **changes: Any) -> "Field":
        """Return the field of one of a schema's keys. Give its ``unit`` unless the key ends in one."""
        info = next(info for name, info in schema.model_fields.items() if (info.alias or name) == key)
        default = None if info.is_required() or info.default_factory else info.default
        return replace(cls.of_hint((*at, key), info.annotation, default, info.description or ""), **changes)

    @classmethod
    def of_hint(cls, keys: tuple[str | int, ...], hint: Any, default: Any = None, tip: str = "") -> "Field":
        """Return the field of a key whose value has that type."""
        hint, key = bare_type(hint), str(keys[-1])
        suffix, count = _SUFFIX.search(key), len(get_args(hint)) if get_origin(hint) is tuple else 1
        axes = ("roll", "pitch", "yaw") if "rpy" in key else ("x", "y", "z")
        choices = get_args(hint) if get_origin(hint) is Literal else ()
        return cls(
            keys,
            spoken(_SUFFIX.sub("", key)),
            _SUFFIX_UNITS.get(suffix[1], suffix[1]) if suffix else "",
            str if choices else hint if hint in (int, str, bool) else float,
            {1: ("",), 2: ("first", "second")}.get(count, axes),
            choices=choices,
            default=default,
            help=tip,
        )

    def value_in(self, table: Data) -> Any:
        """Return what the table gives, or None."""
        if self.read:
            return self.read(table)
        *at, key = self.keys
        if (value := get_at(table, self.keys)) is None and isinstance(key, str):
            radians = get_at(table, (*at, _DEGREES.sub("_rad", key)))
            return None if radians is None else _times(radians, math.degrees(1.0))
        return value

    def check_range(self, number: float) -> None:
        lowest, highest = self.limits
        if not lowest <= number <= highest:
            typed, least, most = (figures(each * self.scale) for each in (number, lowest, highest))
            unbounded = f"{least} or more" if not lowest else "more than 0"
            choice = unbounded if highest >= LARGEST_VALUE > number else f"{least} to {most} {self.unit}".strip()
            raise MetError(f"{self.title} cannot be {typed}; choose {choice}")

    def put(self, table: Data, value: Any, data: Data) -> None:
        if self.write:
            self.write(table, value, data)
            return
        *at, key = self.keys
        set_at(table, self.keys, value)
        for other in {*self.replaces, _DEGREES.sub("_rad", str(key))} - {str(key)}:
            remove_at(table, (*at, other))


def _shape(declared: Field) -> Field:
    """Return what a field's widgets are made from."""
    declared = replace(declared, is_estimate=False)
    if declared.units:
        return replace(declared, default=None, unit="", scale=1.0, units=(("", 1.0),))
    return replace(declared, default=None, scale=1.0)


def _times(value: Any, factor: float) -> Any:
    return [each * factor for each in value] if isinstance(value, list | tuple) else value * factor


def without_place(refusal: str) -> str:
    """Leave out where in the file it is, which a refusal beside its field need not say."""
    return _PLACE.sub("", refusal)


def figures(value: float) -> str:
    """Write six figures at most, and nothing for the dust that a rotation leaves."""
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{value if abs(value) > 1e-14 else 0:.6g}")


class _Entry(QLineEdit):
    """Shows the document's value except while the user types. Escape drops the typing."""

    dropped = Signal()

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent):
            if lends_key(self, event):
                event.ignore()
                return False
            if event.key() == Qt.Key.Key_Escape and self.isModified():
                self.setModified(False)
                self.dropped.emit()
        return super().event(event)


class FormRow:
    """A field's widgets: ``entries`` for typing, or else a ``choice`` or a ``flag``, and its ``refusal``."""

    def __init__(self, form: "DocumentForm", declared: Field) -> None:
        self.field, self._form = declared, form
        self._values: list[Any] = []  # in force, for each part
        self.entries: list[_Entry] = []
        self.choice, self.flag = None, None
        name, tip = f"{form.accessibleName()} {declared.title.lower()}", declared.help or declared.title
        if declared.choices:
            self.choice = choice = Choice(name, tip)
            choice.activated.connect(lambda: self._send(choice.currentData() or None))
        elif declared.kind is bool:
            self.flag = QCheckBox()
            describe(self.flag, name, tip)
            self.flag.clicked.connect(self._send)
        else:
            self.entries = [self._entry(f"{name} {p}".strip(), f"{tip}: {p}" if p else tip) for p in declared.parts]
        self.title, self.unit, self.refusal = label(declared.title), label(declared.unit, "muted"), Remark("Refusal")
        self.units = Choice(f"{name} unit", "The unit that the value is typed and shown in") if declared.units else None
        if self.units:
            self.units.setFocusPolicy(Qt.FocusPolicy.ClickFocus)  # Tab goes from value to value
            self.units.setMinimumContentsLength(7)
            self.units.activated.connect(lambda place: form.choose_unit(self.field.name, place))

    def _entry(self, name: str, tip: str) -> _Entry:
        entry = _Entry(maxLength=1000)
        entry.setAcceptDrops(False)  # a dropped file is for the window
        entry.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        entry.setMinimumWidth(40)
        if self.field.kind is not str:
            entry.setFont(theme.figure_font())
            entry.setAlignment(Qt.AlignmentFlag.AlignRight)
        describe(entry, name, tip)
        entry.editingFinished.connect(self.commit)
        entry.dropped.connect(self._form.refresh)
        return entry

    @property
    def widgets(self) -> list[QWidget]:
        return [each for each in (*self.entries, self.choice, self.flag) if each]

    @property
    def is_typing(self) -> bool:
        return any(entry.isModified() for entry in self.entries)

    def show_value(self, given: Any, estimate: Any, *, drop_typing: bool) -> None:
        declared, is_estimate = self.field, estimate is not None if given is None else self.field.is_estimate
        value = next((each for each in (given, estimate, declared.default) if each is not None), None)
        if self.choice:
            blank = {"": ""} if value is None or (declared.default is None and not declared.write) else {}
            fill_choice(self.choice, blank | {each: each for each in declared.choices}, value or "")
        elif self.flag:
            self.flag.setChecked(bool(value))
        self._values = self._parts(value)
        faint = self._texts(declared.default if estimate is None else estimate)
        for entry, text, hint in zip(self.entries, self._texts(given), faint, strict=True):
            if (drop_typing or not entry.isModified()) and entry.text() != text:
                entry.setText(text)
                if declared.kind is str:
                    entry.setCursorPosition(0)
            entry.setModified(entry.isModified() and not drop_typing)
            entry.setPlaceholderText(f"≈ {hint}" if estimate is not None else "none" if "inf" in hint else hint)
            font = entry.font()
            font.setItalic(is_estimate)
            entry.setFont(font)
        self.unit.setText(f"{declared.unit} estimate".strip() if is_estimate else declared.unit)
        if self.units:
            fill_choice(self.units, {unit: unit for unit, _ in declared.units}, declared.unit)
        set_tone(self.unit, "warning" if is_estimate else "muted")
        if not self.is_typing:
            self.refusal.say("")

    def _parts(self, value: Any) -> list[Any]:
        parts = list(value) if isinstance(value, list | tuple) else [value or 0] * len(self.entries)
        return (parts + [0] * len(self.entries))[: len(self.entries)]

    def _texts(self, value: Any) -> list[str]:
        if value in (None, ()) or self.field.kind is str:
            return [str(value or "")] * len(self.entries)
        return [figures(part * self.field.scale) for part in self._parts(value)]

    def commit(self) -> bool:
        """Take in what has been typed, and return whether it was accepted. What is refused stays, to be corrected."""
        if not self.is_typing:
            return True
        try:
            return self._send(self._typed())
        except MetError as error:
            self.refusal.say(str(error), "alarm")
            return False

    def _typed(self) -> Any:
        declared, texts = self.field, [entry.text().strip() for entry in self.entries]
        if not any(texts):
            return None
        if declared.kind is str:
            return texts[0]
        values = list(self._values)  # a part that was not typed over keeps all its figures
        for place, (entry, text) in enumerate(zip(self.entries, texts, strict=True)):
            if entry.isModified() and text in ("inf", "-inf"):
                values[place] = float(text)
            elif entry.isModified() and not text:
                values[place] = declared.default[place] if isinstance(declared.default, list | tuple) else 0
            elif entry.isModified():
                number = float(f"{parse_number(text, declared.title, declared.unit) / declared.scale:.15g}")
                declared.check_range(number)
                values[place] = int(number) if declared.kind is int and number.is_integer() else number
        return values if len(values) > 1 else values[0]

    def _send(self, value: Any) -> bool:
        typed = [entry for entry in self.entries if entry.isModified()]
        for entry in typed:
            entry.setModified(False)
        try:
            self._form.put(self.field, value)
        except MetError as error:
            for entry in typed:
                entry.setModified(True)
            self._form.refresh()
            self.refusal.say(without_place(str(error)), "alarm")
            return False
        for entry in (entry for entry in typed if entry.hasFocus()):
            entry.selectAll()
        return True


class DocumentForm(QWidget):
    """Labelled fields for the keys of one table. Each entry is one step of undo, or is refused beside its field."""

    edited = Signal(str, object)  # the field's name and its value, once the document has them

    def __init__(self, name: str) -> None:
        super().__init__(accessibleName=name)
        self.rows: dict[str, FormRow] = {}  # by the field's name
        self._document: TomlDocument[Any] | None = None
        self._keys: tuple[str | int, ...] = ()
        self._estimates: Mapping[str, Any] = {}
        self._units: dict[str, int] = {}  # the place of the one chosen, by the field's name
        self._column, self._body = vbox(self), QWidget()

    def show_table(
        self,
        document: TomlDocument[Any],
        keys: Keys,
        fields: Sequence[Field],
        estimates: Mapping[str, Any] | None = None,
    ) -> None:
        """``estimates`` are, by the field's name and in the file's units, what MET uses if the file has none."""
        moved = (document, tuple(keys)) != (self._document, self._keys)
        self._document, self._keys, self._estimates = document, tuple(keys), estimates or {}
        if [*map(_shape, fields)] != [*map(_shape, self._fields())]:
            self._build(fields)
        for each in fields:
            self.rows[each.name].field = self._in_chosen_unit(each)
        self.refresh(drop_typing=moved)

    def choose_unit(self, name: str, place: int) -> None:
        """Show a field in another of its ``units``, and go on to its value."""
        self._units[name], chosen = place, self.rows[name]
        chosen.field = self._in_chosen_unit(chosen.field)
        self.refresh()
        chosen.entries[0].setFocus(Qt.FocusReason.TabFocusReason)

    def _in_chosen_unit(self, declared: Field) -> Field:
        if not declared.units:
            return declared
        unit, scale = declared.units[self._units.get(declared.name, 0) % len(declared.units)]
        return replace(declared, unit=unit, scale=scale)

    def refresh(self, *, drop_typing: bool = False) -> None:
        table = self._document.get(self._keys, {}) if self._document else {}
        for name, each in self.rows.items():
            each.show_value(each.field.value_in(table), self._estimates.get(name), drop_typing=drop_typing)

    def put(self, declared: Field, value: Any) -> None:
        assert self._document
        with self._document.edit(f"Set {self.accessibleName().lower()} {declared.title.lower()}") as data:
            if (table := get_at(data, self._keys)) is None:
                set_at(data, self._keys, table := {})
            declared.put(table, value, data)
            if not table and self._keys and isinstance(self._keys[-1], str):
                remove_at(data, self._keys)
        self.refresh()
        self.edited.emit(declared.name, value)

    def settle(self) -> bool:
        """Take in what is still being typed, as a button's click does not. Return whether it was all accepted."""
        refused = next((each for each in tuple(self.rows.values()) if not each.commit()), None)
        for page in self.window().findChildren(QScrollArea) if refused else ():
            if refused and page.isAncestorOf(self):  # or the button would seem to be dead
                page.ensureWidgetVisible(refused.title)
        return refused is None

    def _fields(self) -> Iterator[Field]:
        return (each.field for each in self.rows.values())

    def _build(self, fields: Sequence[Field]) -> None:
        focused = [(name, k) for name, old in self.rows.items() for k, w in enumerate(old.widgets) if w.hasFocus()]
        for entry in (entry for old in self.rows.values() for entry in old.entries):
            entry.setModified(False)
        if focused:
            self.setFocus()
        self._body.hide()
        self._body.deleteLater()
        self._body, self.rows = QWidget(), {each.name: FormRow(self, each) for each in fields}
        grid, width = settings_grid(self._body, spacing=3), self.fontMetrics().horizontalAdvance
        grid.setColumnMinimumWidth(0, width("Centre of mass") + 8)  # so that the forms of a page line up
        grid.setColumnMinimumWidth(2, width("kg·m²"))
        for line, each in enumerate(self.rows.values()):
            grid.addWidget(each.title, 2 * line, 0)
            grid.addLayout(row(*((widget, 1) for widget in each.widgets), spacing=3), 2 * line, 1)
            grid.addWidget(each.units or each.unit, 2 * line, 2)
            grid.addWidget(each.refusal, 2 * line + 1, 1, 1, 2)
        self._column.addWidget(self._body)
        self._body.show()
        for name, place in (each for each in focused if each[0] in self.rows):
            self.rows[name].widgets[min(place, len(self.rows[name].widgets) - 1)].setFocus()
