"""The Contacts panel: constraints with their forces, intended touches, and pressing on a surface."""

import math
from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QWidget

from met_gui.console import theme
from met_gui.console.formatting import compact, rounded
from met_gui.console.state.controls import Controls
from met_gui.console.state.display import DisplayState
from met_gui.console.widgets.forms import Form, Listing
from met_gui.console.widgets.pages import LivePage
from met_gui.console.widgets.parts import (
    Choice,
    Readout,
    action,
    button,
    button_row,
    fill_choice,
    heading,
    row,
    switch,
    vbox,
)
from met_gui.console.workspaces.common import enable
from met_gui.console.workspaces.plugin import WindowContext
from met_gui.console.workspaces.space.structure import StructureMonitor
from met_gui.features.contact.commands import IntendTouch
from met_gui.features.force_control.commands import SLIDING_SPEED, EndPress, Press, Slide
from met_gui.features.structure.commands import Constrain, Release, SwitchConstraint
from met_gui.model.checks.solids import touchable_names
from met_gui.model.contact import ANYTHING, FLOOR
from met_gui.model.structure import DIRECTIONS, GRAPPLES, HELD, SPARE_CONSTRAINTS, WORLD, Constraint


class PressControls(QWidget):
    def __init__(self, display: DisplayState, controls: Controls) -> None:
        super().__init__()
        self._display, self._controls, self._surface = display, controls, ""
        self._form = form = Form(controls)
        self.force = form.numbers("Force", "Pressing force", "How hard to press", "N")
        self.offset = form.numbers("Slide by", "Slide", "How far to slide, in world axes", "m", "xyz")
        self.speed = form.numbers("Speed", "Sliding speed", "How fast to slide", "m/s")
        self.force.show_values(Press().force)
        self.offset.show_values(0.0, 0.1, 0.0)
        self.speed.show_values(SLIDING_SPEED)
        self.press = action(self, "Press", "Take the joints from their servos, and press with this force", self._press)
        self.slide = action(self, "Slide", "Slide along the surface while pressing", self._slide)
        self.end = action(self, "End", "Give the joints back to their servos", partial(controls.send, EndPress()))
        self.state = Readout("State of pressing", "What the tool is doing", theme.text_font(0.9))
        vbox(self, form, button_row(self.press, self.slide, self.end), self.state, spacing=4)

    def refresh(self, surface: str | None) -> None:
        display, self._surface = self._display, surface or ""
        record, sensed = display.readback.parts["pressing"][0], display.latest("press.wanted", "press.force")
        active, wanted = bool(record["active"]), float(record["force"])
        if display.run.recorded:
            active = active and sensed is not None and bool(sensed[0])
        self._form.setEnabled(self._controls.available)
        self.press.setEnabled(self._controls.can_move and surface is not None)
        self.slide.setEnabled(self._controls.can_move and active)
        self.end.setEnabled(self._controls.available and active)
        if active:
            force = "–" if sensed is None else rounded(round(sensed[1], 3))
            self.state.show_text(f"Pressing with {force} N of {compact(wanted)} N")
        else:
            self.state.show_text(f"Ready to press on {surface}" if surface else "Add a surface first", "muted")

    def _press(self) -> None:
        if self._form.settle():
            command = Press(self._surface, self.force.value)
            self._controls.ask_first(f"Press on {self._surface}", partial(self._controls.send, command))

    def _slide(self) -> None:
        if self._form.settle():
            command = Slide(self.offset.vector, self.speed.value)
            self._controls.ask_first("Slide along the surface", partial(self._controls.send, command))


_KINDS = {
    "surface": "Surface: only pushes",
    "weld": "Weld",
    "ball": "Ball",
    "hinge": "Hinge",
    "slide": "Slide",
    "directions": "Chosen directions",
}


class ContactsPanel(LivePage):
    def __init__(self, context: WindowContext, monitor: StructureMonitor) -> None:
        super().__init__(context.display)
        self._controls, self._plots, self._monitor = context.controls, context.plots, monitor
        self._form = Form(context.controls)
        form, headings, samples = self._form, ("Name", "Holds", "N", "N·m"), ("grapple1", "", "0.00000", "0.00000")
        tip = "The force and the moment on each constraint's frame. Double-click one to plot its force"
        self.listing = Listing("Constraints", tip, headings, samples, 3)
        self.plot = action(self, "Plot", "Plot its force, in world axes", self._plot)
        self.open = action(self, "Open", "Let go of this constraint", self._open)
        self.shut = action(self, "Close", "Have this constraint of the model's take hold again", self._close)
        self.kind = Choice("Kind of constraint", "What the constraint holds")
        fill_choice(self.kind, _KINDS)
        self.frame, self.other = Choice("Constrained frame", "The frame to hold"), Choice("Other frame", "What to")
        for title, choice in (("Kind", self.kind), ("Frame", self.frame), ("To", self.other)):
            form.add(title, choice)
        tip = "A hinge's or a slide's axis, a surface's outward normal, or the directions' z, in the other frame"
        self.axis = form.numbers("Axis", "Constraint axis", tip, "", "xyz")
        self.friction = form.numbers("Friction", "Friction", "The surface's coefficient of friction", "")
        self.directions = {name: switch(self, name, f"Hold {name}", lambda _: None) for name in DIRECTIONS}
        self._direction_row = QWidget()
        vbox(self._direction_row, button_row(*self.directions.values()))
        form.add("Hold", self._direction_row)
        self.add = action(self, "Constrain", "Hold the frame where it is now", self._add)
        self.touching = Choice("First solid", "What may touch"), Choice("Second solid", "What it may touch")
        tip = "Let these two touch without a fault, until a reset. Their distance then counts for no clearance"
        self.intend = action(self, "Intend", tip, self._intend)
        self.pressing = PressControls(context.display, context.controls)
        self._frames: list[str] = []
        self.kind.currentIndexChanged.connect(self._show_kind)
        self.listing.doubleClicked.connect(self._plot)
        self.lay_out(
            *(self.listing, button_row(self.plot, self.open, self.shut)),
            *(heading("New constraint"), form, button_row(self.add)),
            *(heading("Intend a touch"), row(*((each, 1) for each in self.touching), button(self.intend), spacing=4)),
            *(heading("Press on a surface"), self.pressing),
        )
        self._show_kind()

    def begin(self) -> None:
        self._frames = []
        self.frame.clear()
        self.other.clear()
        self.axis.show_values(*self._display.model.up)
        model = self._display.model
        names = {name: "anything" if name == ANYTHING else name for name in touchable_names(model)}
        for choice, first in zip(self.touching, (model.frame(model.tool).link, FLOOR), strict=True):
            fill_choice(choice, names, first)

    def refresh(self) -> None:
        now, available = self._monitor.now, self._controls.available
        self._list_frames()
        every = {each.name: each for each in self._display.model.constraints} | now.constraints
        self.listing.show_rows({name: self._row(each) for name, each in every.items()})
        chosen = self.listing.chosen
        self.plot.setEnabled(chosen is not None)
        self.open.setEnabled(available and chosen in now.constraints)
        self.shut.setEnabled(available and chosen is not None and chosen not in now.constraints)
        enable(self._form, self.add, *self.touching, self.intend, when=available)
        surfaces = [name for name, each in now.constraints.items() if each.kind == "surface"]
        self.pressing.refresh(chosen if chosen in surfaces else next(iter(surfaces), None))

    def _list_frames(self) -> None:
        frames = list(dict.fromkeys([WORLD, *self._monitor.now.payloads, *self._display.run.mechanism.frame_indices]))
        if frames != self._frames:
            self._frames = frames
            for choice, first in ((self.frame, self._display.model.tool), (self.other, WORLD)):
                before = choice.currentText()
                choice.clear()
                choice.addItems(frames)
                choice.setCurrentText(before if before in frames else first)

    def _row(self, constraint: Constraint) -> tuple[str, ...]:
        name, kind = constraint.name, " ".join(constraint.directions) or constraint.kind
        holds = f"{kind}: {constraint.frame} to {constraint.other}"
        if name not in self._monitor.now.constraints:
            return name, holds, "open", ""
        wrench = self._display.latest(*(f"{name}.{what}.{axis}" for what in ("force", "moment") for axis in "xyz"))
        if wrench is None:
            return name, holds, "–", "–"
        return name, holds, *(rounded(round(math.hypot(*part), 3)) for part in (wrench[:3], wrench[3:]))

    def _show_kind(self) -> None:
        kind = self.kind.currentData()
        self._form.show_row(self.axis, kind not in ("weld", "ball"))
        self._form.show_row(self.friction, kind == "surface")
        self._form.show_row(self._direction_row, not HELD[kind])

    def _plot(self) -> None:
        if name := self.listing.chosen:
            self._plots.add_plot(*(f"{name}.force.{axis}" for axis in "xyz"))

    def _open(self) -> None:
        chosen = self._monitor.now.constraints.get(self.listing.chosen or "")
        if chosen and chosen.name in GRAPPLES:
            self._controls.send(Release(chosen.other, chosen.frame))
        elif chosen:
            self._controls.send(SwitchConstraint(chosen.name, False))

    def _close(self) -> None:
        self._controls.send(SwitchConstraint(self.listing.chosen or "", True))

    def _add(self) -> None:
        if self._form.settle():
            kind, ends = self.kind.currentData(), (self.frame.currentText(), self.other.currentText())
            held = tuple(name for name, each in self.directions.items() if each.isChecked() and not HELD[kind])
            axis = (0.0, 0.0, 1.0) if kind in ("weld", "ball") else self.axis.vector
            friction = self.friction.value if kind == "surface" else 0.0
            self._constrain(Constraint("", kind, *ends, None, axis, held, friction))

    def _intend(self) -> None:
        self._controls.send(IntendTouch(*(choice.currentData() for choice in self.touching)))

    def _constrain(self, constraint: Constraint) -> None:
        name = next((name for name in SPARE_CONSTRAINTS if name not in self._monitor.now.constraints), None)
        if name is None:
            self._controls.refuse(f"A run can add at most {len(SPARE_CONSTRAINTS)} constraints; open one")
        elif self._controls.send(Constrain(replace(constraint, name=name))):
            self.listing.choose(name)
            self.refresh()
