"""The form of one parameter that a study varies. It changes only the keys that the user touches."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QLabel, QWidget

from met_gui.analysis.studies.choices import Offer, Subject, offer, offers, subject_of, subject_words, subjects
from met_gui.analysis.studies.parameters import (
    LENGTH,
    Variation,
    VaryTable,
    can_be_known,
    present_value,
    takes_whole_numbers,
)
from met_gui.analysis.studies.study import WAYS
from met_gui.console.formatting import compact, parse_number
from met_gui.console.widgets.fields import NumberField, number_field
from met_gui.console.widgets.forms import settings_grid
from met_gui.console.widgets.pages import Remark
from met_gui.console.widgets.parts import Choice, describe, fill_choice, label, text_field
from met_gui.console.workspaces.common import reporting
from met_gui.errors import MetError
from met_gui.files.toml_file import Table
from met_gui.scenario.scenario import Scenario

_Table = TypeVar("_Table", bound=Table)
FIRST_STEPS = 5
_SPREADS = {"range": "A range", "log": "A range, by ratio", "normal": "A normal distribution", "list": "A list"}
_KEYS = {"range": "{}_range", "log": "{}_range", "normal": "{}_normal", "list": "{}s"}
_ALL = "every joint's or link's"
# Each field, with its title, its tip, and the spreads that have it.
_FIELDS = {
    "low": ("From", "The lowest number", ("range", "log")),
    "high": ("To", "The highest number", ("range", "log")),
    "steps": ("Steps", "How many levels the grid has, with both ends", ("range", "log")),
    "mean": ("Mean", "The middle of the distribution", ("normal",)),
    "sd": ("Std. deviation", "About two draws in three lie this near the mean", ("normal",)),
    "min": ("At least", 'No draw is lower. Type "none" for only what the parameter itself allows', ("normal",)),
    "max": ("At most", 'No draw is higher. Type "none" for only what the parameter itself allows', ("normal",)),
}


def with_keys(table: _Table, **changes: object) -> _Table:
    """Return a table as if its file gave these keys. None takes a key out."""
    keys = table.model_dump(mode="json", exclude_unset=True) | changes
    return table.model_validate({key: value for key, value in keys.items() if value is not None})


def whole_number(value: float, what: str) -> int:
    if value != round(value) or abs(value) > 2**53:
        raise MetError(f"{what} cannot be {value:g}; type a whole number")
    return round(value)


def _figure(value: float | None) -> str:
    return "none" if value is None else f"{value:.12g}"


def _spread(table: VaryTable) -> str:
    if table.value_normal or table.factor_normal:
        return "normal"
    return "list" if not (table.value_range or table.factor_range) else "log" if table.spacing == "log" else "range"


def _ends(table: VaryTable) -> tuple[float, float]:
    """Return the range that its numbers cover. A normal distribution counts to three standard deviations."""
    if normal := table.value_normal or table.factor_normal:
        low, high = normal.mean - 3 * normal.sd, normal.mean + 3 * normal.sd
        return low if normal.min is None else max(low, normal.min), high if normal.max is None else min(
            high, normal.max
        )
    numbers = table.value_range or table.factor_range or table.values or table.factors or (0.0, 1.0)
    return min(numbers), max(numbers)


def _spread_over(table: VaryTable, spread: str, is_factor: bool, ends: tuple[float, float], drawn: bool) -> VaryTable:
    low, high = (float(f"{end:.6g}") for end in ends)
    numbers: object = [low, high] if high > low or spread != "list" else [low]
    if spread == "normal":
        numbers = {"mean": float(f"{(low + high) / 2:.6g}"), "sd": float(f"{(high - low) / 6:.3g}") or 1.0}
    steps = (table.steps or FIRST_STEPS) if spread in ("range", "log") and not drawn else None
    changes = dict.fromkeys(WAYS) | {_KEYS[spread].format("factor" if is_factor else "value"): numbers}
    return with_keys(table, **changes, steps=steps, spacing="log" if spread == "log" else None)


def first_table(subject: Subject, parameter: str, scenario: Scenario, drawn: bool) -> VaryTable:
    """Return a table for a parameter, with a modest range round the value that the scenario has."""
    table, offered = (
        VaryTable.model_validate({"parameter": parameter, **dict(subject)}),
        offer(subject, parameter, scenario),
    )
    by_factor = offered.by_factor if not takes_whole_numbers(parameter) else None
    if by_factor:
        ends = (0.99, 1.01) if LENGTH in by_factor.fields else (0.8, 1.2)
    elif offered.by_value:
        now, (least, most) = present_value(offered.by_value, scenario) or 0.0, offered.by_value.limits
        ends = max(now, least), min(max(now, least) + 1.0, most)
    else:
        ends = 0.0, 1.0
    return _spread_over(table, "range", by_factor is not None, ends, drawn)


class _Optional(NumberField):
    """A field that may be left with no number."""

    cleared = Signal()

    def _commit(self) -> None:
        if self.isModified() and self.text().strip().casefold() in ("", "none"):
            self.drop_typing()
            self.cleared.emit()
        else:
            super()._commit()


class VariationForm(QWidget):
    edited = Signal(VaryTable)

    def __init__(self, refuse: Callable[[str], None]) -> None:
        super().__init__()
        self._refuse, self._grid = refuse, settings_grid(self, spacing=3)
        self._rows: dict[QWidget, tuple[QLabel, QLabel]] = {}
        self._scenario: Scenario | None = None
        self._table, self._drawn = VaryTable(parameter=""), False
        self._subjects: dict[str, Subject] = {}
        self._offers: dict[Subject, dict[str, Offer]] = {}
        self.subject = Choice("Whose parameter", f"What it belongs to. The whole arm means {_ALL} alike")
        self.parameter = Choice("Parameter", "What to vary")
        self.way = Choice("Given as", "Values in its own unit, or factors on what the scenario has")
        self.spread = Choice("Spread", "How its numbers are chosen")
        for title, choice, act in (
            ("Of", self.subject, self._choose_subject),
            ("Vary", self.parameter, self._choose_parameter),
            ("As", self.way, self._choose_way),
            ("Over", self.spread, self._choose_spread),
        ):
            choice.activated.connect(lambda _, choice=choice, act=act: act(choice.currentData()))
            self._add(title, choice, span=2)
        self.fields: dict[str, NumberField] = {}
        for name, (title, tip, _) in _FIELDS.items():
            if name in ("min", "max"):
                optional = _Optional()
                optional.cleared.connect(partial(self._enter, name, None))
                field: NumberField = optional
                describe(field, title, tip)
                field.entered.connect(partial(self._enter, name))
                field.refused.connect(refuse)
            else:
                field = number_field(title, tip, partial(self._enter, name), refuse)
            field.setMinimumWidth(60)
            field.setMaximumWidth(10_000)
            self.fields[name] = field
            self._add(title, field)
        self.listed = text_field("Numbers", "The numbers, with commas or spaces between them")
        self.listed.setMaxLength(2**31 - 1)
        self.listed.editingFinished.connect(self._enter_list)
        self._add("Numbers", self.listed)
        self.known = QCheckBox("The controller is told")
        tip = "On for a change of design. Off for a tolerance or a surprise, when the controller keeps its model"
        describe(self.known, "The controller is told", tip)
        self.known.clicked.connect(lambda on: self.edited.emit(with_keys(self._table, known=on or None)))
        self.remark = Remark("About the parameter")
        for widget in (self.known, self.remark):
            self._grid.addWidget(widget, self._grid.rowCount(), 0, 1, 3)

    def _add(self, title: str, widget: QWidget, span: int = 1) -> None:
        line, (name, unit) = self._grid.rowCount(), (label(title), label(role="muted"))
        self._rows[widget] = name, unit
        self._grid.addWidget(name, line, 0)
        self._grid.addWidget(widget, line, 1, 1, span)
        if span == 1:
            self._grid.addWidget(unit, line, 2)

    def _show_row(self, widget: QWidget, shown: bool, unit: str) -> None:
        self._rows[widget][1].setText(unit)
        for each in (widget, *self._rows[widget]):
            each.setVisible(shown)

    def offers(self, subject: Subject, scenario: Scenario) -> dict[str, Offer]:
        if scenario is not self._scenario:
            self._scenario, self._offers = scenario, {}
            self._subjects = {repr(each): each for each in subjects(scenario)}
        if subject not in self._offers:
            self._offers[subject] = offers(subject, scenario)
        return self._offers[subject]

    def show_table(self, table: VaryTable, scenario: Scenario, *, drawn: bool) -> None:
        """A file may name what the lists do not, or spell it otherwise. That is then added to them."""
        self._table, self._drawn, subject = table, drawn, subject_of(table)
        listed = self.offers(subject, scenario)
        self._offer = listed.get(table.parameter) or offer(subject, table.parameter, scenario)
        self._subjects.setdefault(repr(subject), subject)
        fill_choice(self.subject, {key: subject_words(each) for key, each in self._subjects.items()}, repr(subject))
        words = {
            key: each.words for key, each in listed.items() if key == table.parameter or each.words != self._offer.words
        }
        fill_choice(self.parameter, words | {table.parameter: self._offer.words}, table.parameter)
        self._other = next((each for each in listed.values() if each.words == self._offer.words), self._offer)
        by_value, by_factor = self._offer.by_value or self._other.by_value, self._offer.by_factor
        ways = {"value": "Values"} if by_value or not table.is_factor else {}
        ways |= {"factor": "Factors"} if by_factor or table.is_factor else {}
        fill_choice(self.way, ways, "factor" if table.is_factor else "value")
        fill_choice(self.spread, _SPREADS, spread := _spread(table))

        variation = by_factor if table.is_factor else by_value
        unit = variation.unit if variation else ""
        normal, span = table.value_normal or table.factor_normal, table.value_range or table.factor_range
        numbers: dict[str, Any] = dict(zip(("low", "high"), span or (), strict=False)) | dict(normal or {})
        for name, field in self.fields.items():
            field.unit = "" if name == "steps" else unit
            field.show_figure(_figure(table.steps if name == "steps" else numbers.get(name)))
            self._show_row(field, spread in _FIELDS[name][2] and not (name == "steps" and drawn), field.unit)
        if not self.listed.isModified():
            self.listed.setText(
                ", ".join(repr(each).removesuffix(".0") for each in table.values or table.factors or ())
            )
        self._show_row(self.listed, spread == "list", unit)
        self.known.setChecked(table.known)
        self.known.setVisible(table.known or bool(variation and can_be_known(variation)))
        self.remark.say(self._about(by_value, variation), "muted")

    def _present(self, by_value: Variation | None) -> float | None:
        return present_value(by_value, self._scenario) if by_value and self._scenario else None

    def _about(self, by_value: Variation | None, variation: Variation | None) -> str:
        now = self._present(by_value) if by_value and len(by_value.targets) + len(by_value.commands) == 1 else None
        said = [f"The scenario has {compact(now)} {by_value.unit}".strip() if by_value and now else ""]
        return " ".join(f"{each}." for each in (*said, variation.help if variation else "") if each)

    def settle(self) -> None:
        """Take in what is still being typed, as a button's click does not."""
        for field in (*self.fields.values(), self.listed):
            field.editingFinished.emit()

    def _choose_subject(self, key: str) -> None:
        subject = self._subjects[key]
        if self._scenario and subject != subject_of(self._table):
            listed = self.offers(subject, self._scenario)
            same = listed.get(self._table.parameter)
            if same and (same.by_factor if self._table.is_factor else same.by_value):
                gone = dict.fromkeys(key for key, _ in subject_of(self._table))
                self.edited.emit(with_keys(self._table, **(gone | dict(subject))))
            else:
                parameter = self._table.parameter if same else next(iter(listed), self._table.parameter)
                self.edited.emit(first_table(subject, parameter, self._scenario, self._drawn))

    def _choose_parameter(self, parameter: str) -> None:
        if self._scenario and parameter != self._table.parameter:
            self.edited.emit(first_table(subject_of(self._table), parameter, self._scenario, self._drawn))

    def _choose_way(self, way: str) -> None:
        """The numbers are converted by the value that the scenario has, so that they mean the same."""
        table = self._table
        if (way == "factor") == table.is_factor or not self._scenario:
            return
        if way == "value" and not self._offer.by_value:  # with factors, a file may leave out the unit
            listed = self.offers(subject_of(table), self._scenario)
            table = with_keys(table, parameter=next(key for key, each in listed.items() if each is self._other))
        now = self._present(self._offer.by_value or self._other.by_value) or 1.0
        old = next(key for key in WAYS if key in table.given)

        def converted(number: float) -> float:
            return float(f"{number * now if table.is_factor else number / now:.6g}")

        numbers = table.model_dump(exclude_unset=True)[old]
        if isinstance(numbers, dict):
            numbers = {key: abs(converted(each)) if key == "sd" else converted(each) for key, each in numbers.items()}
        else:
            numbers = sorted(map(converted, numbers))
        self.edited.emit(with_keys(table, **{old: None, _KEYS[_spread(table)].format(way): numbers}))

    def _choose_spread(self, spread: str) -> None:
        if spread != _spread(self._table):
            table, variation = self._table, self._offer.by_factor if self._table.is_factor else self._offer.by_value
            least, most = variation.limits if variation else (-math.inf, math.inf)
            low, high = (min(max(end, least), most) for end in _ends(table))
            low = high / 10 if spread == "log" and low <= 0.0 < high else low
            self.edited.emit(_spread_over(table, spread, table.is_factor, (low, high), self._drawn))

    def _enter(self, name: str, value: float | None) -> None:
        table = self._table
        key = _KEYS[_spread(table)].format("factor" if table.is_factor else "value")
        with reporting(self._refuse):
            if name == "steps":
                self.edited.emit(with_keys(table, steps=whole_number(value or 0.0, "Steps")))
            elif name in ("low", "high"):
                low, high = getattr(table, key)
                self.edited.emit(with_keys(table, **{key: [value, high] if name == "low" else [low, value]}))
            else:
                self.edited.emit(with_keys(table, **{key: with_keys(getattr(table, key), **{name: value})}))

    def _enter_list(self) -> None:
        if not self.listed.isModified():
            return
        self.listed.setModified(False)
        with reporting(self._refuse):
            numbers = [parse_number(each, "A number") for each in re.findall(r"[^\s,;]+", self.listed.text())]
            if not numbers:
                raise MetError("The list is empty; type at least one number")
            self.edited.emit(with_keys(self._table, **{"factors" if self._table.is_factor else "values": numbers}))
        if self._scenario:
            self.show_table(self._table, self._scenario, drawn=self._drawn)
