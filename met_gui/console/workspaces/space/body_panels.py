"""The Base and Payloads panels."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtWidgets import QCheckBox, QGridLayout

from met_gui.console import theme
from met_gui.console.formatting import METRE, compact, round_down, rounded
from met_gui.console.panels.joints import roll_pitch_yaw
from met_gui.console.widgets.fields import Slider
from met_gui.console.widgets.forms import Form, Listing
from met_gui.console.widgets.pages import LivePage
from met_gui.console.widgets.parts import Choice, Readout, action, button_row, describe, heading, label
from met_gui.console.workspaces.common import enable
from met_gui.console.workspaces.plugin import WindowContext
from met_gui.console.workspaces.space.drawing import SpaceDrawing
from met_gui.console.workspaces.space.known_payload import KnownPayload, KnownPayloadRows
from met_gui.console.workspaces.space.structure import StructureActions, StructureMonitor
from met_gui.features.structure.commands import (
    GRAPPLE_REACH,
    AddPayload,
    Grapple,
    MoveBase,
    Release,
    RemovePayload,
    SetBase,
)
from met_gui.features.structure.readback import PayloadInRun, structure_of
from met_gui.features.structure.state import rail_travels
from met_gui.model.geometry import ZERO, Array, Inertia, Placement, Vector, box_inertia
from met_gui.model.manipulator import Manipulator
from met_gui.model.structure import PAYLOAD_FRAMES, Base, Payload
from met_gui.scene.mesh import unit


class MassRows:
    """Form rows for a body's mass, centre and inertia. A new mass scales the inertia unless that has been typed."""

    def __init__(self, form: Form, whose: str, frame: str) -> None:
        self.mass = form.numbers("Mass", f"{whose} mass", f"The {whose.lower()}'s mass", "kg")
        tip = f"The moments of inertia about the centre of mass, in the axes of {frame}"
        self.moments = form.numbers("Inertia", f"{whose} inertia", tip, "kg·m²", ("xx", "yy", "zz"))
        self.centre = form.numbers("Centre", f"{whose} centre", f"The centre of mass, in {frame}", "m", "xyz")
        self.rows = self.mass, self.moments, self.centre
        self._gyration: list[float] | None = None  # the six entries for each kilogram
        self._products = [0.0, 0.0, 0.0]
        self.mass.entered.connect(self._scale)
        self.moments.entered.connect(self._keep_moments)

    def show_body(self, body: Base | Payload) -> None:
        self.mass.show_values(body.mass)
        self.centre.show_values(*body.com)
        self._show_inertia(list(body.inertia))
        self._gyration = [entry / body.mass for entry in body.inertia] if body.mass else [1.0, 1.0, 1.0, 0.0, 0.0, 0.0]

    def numbers(self) -> tuple[float, Vector, Inertia]:
        xy, xz, yz = self._products
        return self.mass.value, self.centre.vector, (*self.moments.vector, xy, xz, yz)

    def _show_inertia(self, entries: list[float]) -> None:
        self.moments.show_values(*entries[:3])
        self._products = entries[3:]

    def _scale(self) -> None:
        if self._gyration and 0.0 <= self.mass.value < 1e100:
            self._show_inertia([self.mass.value * entry for entry in self._gyration])

    def _keep_moments(self) -> None:
        self._gyration, self._products = None, [0.0, 0.0, 0.0]


_STEPS = 1000
_TOTALS = {  # title: unit, tip
    "Position": ("m", "The base's position in the world"),
    "Attitude": ("°", "The base's turns about the world's x, y and z: roll, pitch and yaw"),
    "Centre": ("m", "The centre of mass of the whole system"),
    "Momentum": ("N·s", "The momentum of the whole system"),
    "Angular": ("N·m·s", "The angular momentum of the whole system"),
    "Energy": ("J", "The kinetic, potential and elastic energy of the whole system"),
}
_CHANNELS = [f"system.{what}.{axis}" for what in ("com", "momentum", "angular_momentum") for axis in "xyz"]


class BasePanel(LivePage):
    def __init__(
        self, context: WindowContext, monitor: StructureMonitor, switches: StructureActions, drawing: SpaceDrawing
    ) -> None:
        super().__init__(context.display)
        self._controls, self._monitor = context.controls, monitor
        self._base: Base | None = None
        self._first, self._last = 0.0, 1.0  # the rail's ends
        self._rail, self._form = Form(context.controls), Form(context.controls)
        self.slider = Slider()
        self.slider.set_steps(_STEPS, 10, None)
        describe(self.slider, "Travel slider", "Drive the base along its rail. The ring is its target")
        self._rail.add("Travel", self.slider)
        self.travel = self._rail.numbers("", "Travel", "Where the base is to go along its rail", "m")
        self.vehicle = MassRows(self._form, "Vehicle", "the root link's frame")
        self.apply = action(self, "Apply", "Give the base this vehicle, besides its own link's mass", self._apply)
        self.revert = action(self, "Revert", "Show the vehicle that is active", self._revert)
        self.totals: dict[str, list[Readout]] = {}
        self._angle_unit = label(role="muted")
        self.slider.valueChanged.connect(self._slide)
        self.travel.entered.connect(lambda: self._controls.send(MoveBase(self.travel.value)))
        overlays = drawing.overlays["centre_of_mass"], drawing.overlays["inertia"]
        self.lay_out(
            *(button_row(*switches.bases.values()), self._rail),
            *(heading("Vehicle, besides the root link"), self._form, button_row(self.apply, self.revert)),
            *(heading("Base and whole system"), self._make_totals(), heading("Draw"), button_row(*overlays)),
        )

    def begin(self) -> None:
        self._base = None
        self._first, *_, self._last = rail_travels(self._display.model.base.rail).tolist()

    def refresh(self) -> None:
        base, display = self._monitor.now.base, self._display
        if base != self._base:
            self._base = base
            self.vehicle.show_body(base)
        enable(self._form, self.apply, when=self._controls.available)
        self.revert.setEnabled(edited := self.vehicle.numbers() != (base.mass, base.com, base.inertia))
        self.apply.setIconText("Apply (not yet active)" if edited else "Apply")
        self._rail.setVisible(base.kind == "rail")
        self._rail.setEnabled(self._controls.can_move)
        travel, target = structure_of(display.readback).travel
        if display.run.recorded and (recorded := display.latest("base.travel")) is not None:
            travel = recorded[0]
        self.travel.show_values(target)
        self.slider.show_value(round(self._steps(target)))
        self.slider.show_bar(self._steps(0.0), self._steps(travel))
        self._show_totals()

    def _make_totals(self) -> QGridLayout:
        grid = QGridLayout()
        grid.setVerticalSpacing(2)
        for line, (title, (symbol, tip)) in enumerate(_TOTALS.items()):
            self.totals[title] = [
                Readout(f"{title} {axis}".strip(), tip, theme.figure_font(0.9), right=True)
                for axis in ([""] if title == "Energy" else "xyz")
            ]
            grid.addWidget(label(title), line, 0)
            for column, readout in enumerate(self.totals[title], start=4 - len(self.totals[title])):
                grid.addWidget(readout, line, column)
            grid.addWidget(self._angle_unit if title == "Attitude" else label(symbol, "muted"), line, 4)
        return grid

    def _show_totals(self) -> None:
        display = self._display
        pose, angle = display.pose(display.model.root.name), display.angle_unit
        self._angle_unit.setText(angle.symbol)
        texts = [*map(METRE.figure, pose[:3, 3]), *map(angle.figure, roll_pitch_yaw(pose))]
        totals = display.latest(*_CHANNELS, "system.energy")
        texts += ["–"] * 10 if totals is None else [*map(METRE.figure, totals[:3]), *map(compact, totals[3:] + 0.0)]
        for readout, text in zip((each for row in self.totals.values() for each in row), texts, strict=True):
            readout.show_text(text)

    def _steps(self, travel: float) -> float:
        return _STEPS * (travel - self._first) / (self._last - self._first)

    def _slide(self, steps: int) -> None:
        self._controls.send(MoveBase(min(self._first + steps / _STEPS * (self._last - self._first), self._last)))

    def _apply(self) -> None:
        if self._form.settle() and self._controls.send(SetBase(self._monitor.now.base.kind, *self.vehicle.numbers())):
            self._revert()

    def _revert(self) -> None:
        self._base = None
        self.refresh()


_WAYS = {
    "held": "Add it in the grip of the frame",
    "parked": "Add it at the offset, still in the world until it is grappled",
    "drifting": "Add it at the offset, free, with the velocity and spin",
}


def _vector(values: Array) -> Vector:
    x, y, z = values.tolist()
    return x, y, z


def ahead_of_tool(model: Manipulator) -> Array:
    """Return the direction, in the tool's axes, that leads away from its link."""
    pose = next((frame.origin.matrix() for frame in model.frames if frame.name == model.tool), np.eye(4))
    return unit(pose[:3, 3] @ pose[:3, :3]).round(3) if pose[:3, 3].any() else np.array([0.0, 0.0, 1.0])


class PayloadsPanel(LivePage):
    def __init__(self, context: WindowContext, monitor: StructureMonitor, known: KnownPayload) -> None:
        super().__init__(context.display)
        self._controls, self._monitor, self._form = context.controls, monitor, Form(context.controls)
        form, self.known = self._form, KnownPayloadRows(context, known)
        tip = "Tell the controller of each payload as it is added or grappled. Otherwise its weight is a surprise"
        self.as_known = QCheckBox("Announce what is added or grappled")
        describe(self.as_known, "Add and grapple as known", tip)
        self.kind = Choice("Payload", "One that the model offers, or a body of your own")
        self.frame = Choice("Holding frame", "The frame that grapples and releases, and by which a payload is placed")
        form.add("Payload", self.kind)
        self.body_rows = MassRows(form, "Payload", "the payload's frame, which is its grapple fixture")
        form.add("By", self.frame)
        self.offset = form.numbers("Offset", "Payload offset", "Its fixture's place in that frame", "m", "xyz")
        tip = "Its turns about that frame's x, y and z"
        self.attitude = form.numbers("Attitude", "Payload attitude", tip, "°", ("roll", "pitch", "yaw"))
        tip = "The drift of its centre of mass from that frame, in that frame's axes"
        self.velocity = form.numbers("Velocity", "Payload velocity", tip, "m/s", "xyz")
        self.spin = form.numbers(
            "Spin", "Payload spin", "Its spin about its centre of mass, in that frame's axes", "°/s", "xyz"
        )
        self.add = {way: action(self, f"Add {way}", tip, partial(self._add, way)) for way, tip in _WAYS.items()}
        headings, samples = ("Frame", "Mass", "State"), ("payload1", "116000 kg", "")
        self.listing = Listing("Payloads in the run", "Choose the one to act on", headings, samples, 2)
        tip = f"Capture it, if it is within its fixture's envelope, or having none, within {GRAPPLE_REACH:g} m"
        self.grapple = action(self, "Grapple", tip, self._grapple)
        self.release = action(self, "Release", "Let go, so that it drifts on", partial(self._release, False))
        self.park = action(self, "Park", "Let go, and keep it still in the world", partial(self._release, True))
        self.remove = action(self, "Remove", "Take it out of the run", self._remove)
        self.kind.activated.connect(self._show_kind)
        for numbers in self.body_rows.rows:
            numbers.entered.connect(lambda: self.kind.setCurrentIndex(self.kind.count() - 1))
        self.lay_out(
            *(
                self.known,
                heading("Add"),
                form,
                self.as_known,
                button_row(*self.add.values(), role="narrow"),
            ),
            *(heading("In the run"), self.listing),
            button_row(self.grapple, self.release, self.park, self.remove, role="narrow"),
        )

    def begin(self) -> None:
        model, mechanism = self._display.model, self._display.run.mechanism
        self.kind.clear()
        self.kind.addItems([*(each.name or f"{compact(each.mass)} kg" for each in model.payloads), "Typed below"])
        self.frame.clear()
        self.frame.addItems(list(mechanism.frame_indices))
        self.frame.setCurrentIndex(mechanism.frame_index(None))
        ahead, side = ahead_of_tool(model), round_down(0.15 * self._display.run.scene.size)
        mass, (x, y, z) = round_down(max(0.05 * model.mass, 1e-3)), (side / 2 * ahead).tolist()
        self.body_rows.show_body(Payload(mass, (x, y, z), box_inertia(mass, (side, side, side))))
        self.offset.show_values(*(0.5 * GRAPPLE_REACH * ahead))
        self.velocity.show_values(*(0.01 * ahead))
        self._show_kind()

    def refresh(self) -> None:
        payloads, available = self._monitor.now.payloads, self._controls.available
        self.listing.show_rows(
            {name: (name, f"{compact(p.payload.mass)} kg", self._state(name, p)) for name, p in payloads.items()}
        )
        chosen = payloads.get(self.listing.chosen or "")
        self.known.refresh()
        enable(self._form, self.as_known, *self.add.values(), when=available)
        self.remove.setEnabled(available and chosen is not None)
        self.grapple.setEnabled(available and chosen is not None and self.frame.currentText() not in chosen.holders)
        enable(self.release, self.park, when=available and chosen is not None and bool(chosen.holders))

    def _state(self, name: str, payload: PayloadInRun) -> str:
        if payload.holders:
            return f"{'known' if payload.known else 'unknown'}, held by {' and '.join(payload.holders)}"
        away = math.dist(self._display.pose(name)[:3, 3], self._display.pose(self.frame.currentText())[:3, 3])
        if port := next((p.name for p in self._display.model.ports if self._berths(p.name, name)), None):
            return f"latched to {port}"
        return f"{'parked' if payload.parked else 'drifting'}, {rounded(round(away, 4))} m away"

    def _berths(self, port: str, name: str) -> bool:
        latches = self._monitor.now.constraints.get(port)
        return latches is not None and latches.frame == name

    def _offered(self) -> Payload | None:
        offers, place = self._display.model.payloads, self.kind.currentIndex()
        return offers[place] if place < len(offers) else None

    def _show_kind(self) -> None:
        if offered := self._offered():
            self.body_rows.show_body(offered)

    def _add(self, way: str) -> None:
        name = next((name for name in PAYLOAD_FRAMES if name not in self._monitor.now.payloads), None)
        if name is None:
            self._controls.refuse(f"A run holds at most {len(PAYLOAD_FRAMES)} payloads; remove one")
        elif self._form.settle():
            payload = replace(self._offered() or Payload(*self.body_rows.numbers()), held=way == "held")
            place = Placement(ZERO if payload.held else self.offset.vector, _vector(np.radians(self.attitude.values)))
            spin = np.radians(self.spin.values)
            of_frame = self.velocity.values - np.cross(spin, place.matrix()[:3, :3] @ payload.com)
            motion = (_vector(of_frame), _vector(spin)) if way == "drifting" else (ZERO, ZERO)
            frame, known = self.frame.currentText(), self.as_known.isChecked()
            self._controls.send(AddPayload(payload, name, frame, place, *motion, way == "parked", known))
            self.listing.choose(name)
            self.refresh()

    def _grapple(self) -> None:
        self._controls.send(Grapple(self.listing.chosen, self.frame.currentText(), known=self.as_known.isChecked()))

    def _release(self, park: bool) -> None:
        """With the chosen frame if that holds it, and otherwise with all that do."""
        name, frame = self.listing.chosen or "", self.frame.currentText()
        holds = name in self._monitor.now.payloads and frame in self._monitor.now.payloads[name].holders
        self._controls.send(Release(name, frame if holds and not park else None, park))

    def _remove(self) -> None:
        self._controls.send(RemovePayload(self.listing.chosen or ""))
