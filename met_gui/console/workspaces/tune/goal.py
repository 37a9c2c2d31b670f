"""The tuning goal that autotune and the worst case share: the margins and payloads, and how margins are written."""

import math
import re
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QMenu, QWidget

from met_gui.analysis.stability.specification import Specification
from met_gui.console.formatting import compact, counted, menu_text, minus_signs, parse_number, rounded, with_unit
from met_gui.console.state.controls import Controls
from met_gui.console.widgets.fields import number_field
from met_gui.console.widgets.parts import label, menu_button, row, stack, text_field, vbox
from met_gui.console.workspaces.common import reporting
from met_gui.errors import MetError
from met_gui.files.parameters import checked_number
from met_gui.model.limits import LARGEST_VALUE
from met_gui.model.structure import Payload

if TYPE_CHECKING:
    from met_gui.analysis.stability.loop import LoopResponse
    from met_gui.analysis.stability.specification import HasMargins

NOTHING = "–"


def margin(value: float, unit: str) -> str:
    if math.isnan(value):
        return NOTHING
    return minus_signs(with_unit(f"{value:z.1f}", unit) if math.isfinite(value) else f"{value}".replace("inf", "∞"))


def amount(value: float, unit: str = "") -> str:
    return minus_signs(with_unit(rounded(value), unit)) if math.isfinite(value) else NOTHING


def duration(seconds: float) -> str:
    if math.isinf(seconds):
        return "never"
    return amount(1e3 * seconds, "ms") if seconds < 0.9995 else amount(seconds, "s")


FIGURES = {
    "Gain margin": "How far the gain of this loop may rise",
    "Lower gain margin": "How far the gain of this loop may fall",
    "Phase margin": "The least distance from −180° at any crossover",
    "Crossover": "Where the open loop's gain is 0 dB. Of several, the one with the least phase margin",
    "Peak sensitivity": "The greatest size of 1/(1 + L), as a ratio. Under 2 is usual",
    "Bandwidth": "Where the response from the set point to the link first falls by 3 dB",
    "Overshoot": "Of the predicted step",
    "Rise time": "From 10 to 90 % of the predicted step",
    "Settling time": "Until the predicted step stays within 2 %",
}


def loop_figures(loop: "LoopResponse") -> list[str]:
    """Return the texts of ``FIGURES``."""
    gains = margin(loop.gain_margin, "dB"), margin(loop.lower_gain_margin, "dB")
    margins = [*gains, margin(loop.phase_margin, "°"), amount(loop.phase_margin_frequency, "Hz")]
    if not loop.stable:
        return [*margins, NOTHING, NOTHING, NOTHING, NOTHING, "never"]
    step, peak = loop.step, f"{loop.peak_sensitivity:.2f}"
    times = duration(step.rise_time), duration(step.settling_time)
    return [*margins, peak, amount(loop.bandwidth, "Hz"), margin(step.overshoot, "%"), *times]


def all_margins(margins: "HasMargins") -> str:
    up, down = margin(margins.gain_margin, "dB"), margin(margins.lower_gain_margin, "dB")
    return f"{margin(margins.phase_margin, '°')}, {up} up, {down} down"


_MOST_PAYLOADS = 8


def parse_payloads(text: str) -> tuple[Payload, ...]:
    """Read masses [kg]. Guessing at a comma between digits could drop the heavier of two."""
    if found := re.search(r"\d+,\d+", text):
        raise MetError(f"{found[0]} could be one mass or two; use a decimal point, and a space between masses")
    words = re.split(r"[;,\s]+", text.replace("kg", " "))
    masses = sorted({parse_number(word, "A payload's mass") for word in words if word} - {0.0})
    if len(masses) > _MOST_PAYLOADS:
        raise MetError(f"{len(masses)} payloads are too many; give up to {_MOST_PAYLOADS}")
    return tuple(Payload(checked_number("the payload's mass", mass, 0.0, LARGEST_VALUE, "kg")) for mass in masses)


class TuningGoal(QObject):
    """The margins to keep, and the payloads to keep them with."""

    changed = Signal()

    def __init__(self, controls: Controls) -> None:
        super().__init__(controls)
        self._controls = controls
        self.specification = Specification()
        self.masses: tuple[Payload, ...] = ()  # those typed
        self.offered: tuple[Payload, ...] = ()  # by the model
        self.chosen: set[Payload] = set()  # among those

    @property
    def payloads(self) -> tuple[Payload, ...]:
        return *self.masses, *(payload for payload in self.offered if payload in self.chosen)

    def offer(self, payloads: tuple[Payload, ...]) -> None:
        self.offered = payloads
        self.changed.emit()

    def choose(self, payload: Payload, chosen: bool) -> None:
        self.chosen = self.chosen | {payload} if chosen else self.chosen - {payload}
        self.changed.emit()

    def set_margin(self, name: str, value: float) -> None:
        with reporting(self._controls.refuse):
            self.specification = replace(self.specification, **{name: value})
        self.changed.emit()

    def set_payloads(self, text: str) -> None:
        with reporting(self._controls.refuse):
            self.masses = parse_payloads(text)
        self.changed.emit()


class GoalFields(QWidget):
    def __init__(self, goal: TuningGoal, controls: Controls, *, with_overshoot: bool = False) -> None:
        super().__init__()
        self._goal = goal
        tip, keep = "The least phase margin, in the worst pose and payload", partial(goal.set_margin, "phase_margin")
        self.phase = number_field("Phase margin to keep", tip, keep, controls.refuse, "°", 4)
        tip = "The least gain margin, up and down, in the worst pose and payload"
        keep = partial(goal.set_margin, "gain_margin")
        self.gain = number_field("Gain margin to keep", tip, keep, controls.refuse, "dB", 4)
        tip = "Masses at the tool, separated by spaces, such as 2.5 10. The bare arm and what it holds always count"
        self.payloads = text_field("Payloads", tip, "", "none")
        self.menu = QMenu(self)
        self.menu.aboutToShow.connect(self._list_offers)
        tip = "Insist on the margins with these too, with their inertia. Unasked, autotune serves those that it can"
        self.offers = menu_button(self.menu, "The model’s payloads", tip)
        margins = label("Keep"), self.phase, label("°", "muted"), self.gain, label("dB", "muted")
        goals = row(*margins, label(" with"), self.payloads, label("kg", "muted"), spacing=4)
        tip, keep = "The most that a step may overshoot, either way", partial(goal.set_margin, "overshoot")
        self.overshoot = number_field("Overshoot to allow", tip, keep, controls.refuse, "%", 4)
        column = vbox(self, goals, spacing=4)
        if with_overshoot:
            stack(column, row(label("Overshoot at most"), self.overshoot, label("%", "muted"), None, spacing=4))
        stack(column, row(self.offers, None))
        self.payloads.editingFinished.connect(self.commit)
        goal.changed.connect(self._show)
        self._show()

    def commit(self) -> None:
        """Take what has been typed. A click on a tool button leaves the focus where it is, so its action calls this."""
        for field in (self.phase, self.gain, self.overshoot):
            field.editingFinished.emit()
        if self.payloads.isModified():
            self.payloads.setModified(False)
            self._goal.set_payloads(self.payloads.text())

    def _show(self) -> None:
        self.phase.show_figure(compact(self._goal.specification.phase_margin))
        self.gain.show_figure(compact(self._goal.specification.gain_margin))
        self.overshoot.show_figure(compact(self._goal.specification.overshoot))
        if not self.payloads.isModified():
            self.payloads.setText(" ".join(f"{payload.mass:g}" for payload in self._goal.masses))
        chosen = [payload.name for payload in self._goal.offered if payload in self._goal.chosen]
        self.offers.setText(
            f"Also with {counted(len(chosen), 'payload')} of the model" if chosen else "Add the model’s payloads"
        )
        self.offers.setVisible(bool(self._goal.offered))

    def _list_offers(self) -> None:
        self.menu.clear()
        for payload in self._goal.offered:
            entry = self.menu.addAction(menu_text(payload.name or f"{payload.mass:g} kg"))
            entry.setCheckable(True)
            entry.setChecked(payload in self._goal.chosen)
            entry.toggled.connect(partial(self._goal.choose, payload))
