"""Draws contact in the 3D view: the forces, the touches that are faults, near misses and the collision shapes."""

import math
from bisect import bisect_right
from collections.abc import Iterable
from functools import partial

import numpy as np
from PySide6.QtCore import QObject

from met_gui.console import theme
from met_gui.console.contact.clearance import ClearanceMonitor
from met_gui.console.formatting import rounded
from met_gui.console.preferences import Preferences
from met_gui.console.state.display import DisplayState
from met_gui.console.view3d.arm_view import ArmView
from met_gui.console.widgets.parts import switch
from met_gui.engine.commands import Reset
from met_gui.engine.events import Event
from met_gui.engine.facts import Touched
from met_gui.features.contact.state import SHOWN_TOUCHES
from met_gui.model.geometry import Array
from met_gui.scene import fittings
from met_gui.scene.picture import TOP_LEFT, Label, Picture

_OVERLAYS = {
    "forces": ("&Contact forces", "Draw the force of each touch, constraint and grapple", True),
    "solids": ("C&ollision shapes", "Draw the convex shapes that are solid, in place of how things look", False),
}
_CHANNELS = [f"touch{k + 1}{what}.{axis}" for k in range(SHOWN_TOUCHES) for what in ("", ".force") for axis in "xyz"]
_MOST_GAPS = 3
_AFTERGLOW = 3.0  # [s] for which a hit is marked, since it may be over between two frames


class ContactDrawing(QObject):
    def __init__(self, display: DisplayState, view: ArmView, preferences: Preferences) -> None:
        super().__init__(view)
        self._display, self._view = display, view
        self.clearance = ClearanceMonitor(display, self)
        self._events: list[Event] = []  # the hits, and the resets that end their marks
        self._figures: object = None
        self.overlays = {}
        for name, (text, tip, at_first) in _OVERLAYS.items():
            self.overlays[name] = switch(self, text, tip, partial(preferences.set, name))
            self.overlays[name].setChecked(preferences.get(name, at_first))
            self.overlays[name].toggled.connect(self._show_overlays)  # by a scenario's cue too
        self._show_overlays()
        display.run_changed.connect(self._take_run)
        display.events_arrived.connect(self._note)
        display.readouts_due.connect(self._follow_figures)
        self.clearance.changed.connect(view.redraw)
        view.add_layer(self._draw)

    def forces(self) -> list[tuple[Array, Array, str]]:
        """Return the place, the force and its size in words, for each of the hardest touches."""
        values = self._display.latest(*_CHANNELS) if self.overlays["forces"].isChecked() else None
        rows = [] if values is None else [(r[0], r[1], math.hypot(*r[1])) for r in values.reshape(-1, 2, 3)]
        return [(place, force, f"{rounded(n)} N") for place, force, n in rows if fittings.LEAST_FORCE <= n < math.inf]

    def recent_hit(self) -> Event | None:
        tick, step = self._display.instant.tick, self._display.run.telemetry.step
        count = bisect_right(self._events, tick, key=lambda event: event.tick)
        last = self._events[count - 1] if count else None
        return last if last and last.command is None and (tick - last.tick) * step < _AFTERGLOW else None

    def _show_overlays(self) -> None:
        self._view.set_overlays(**{name: each.isChecked() for name, each in self.overlays.items()})

    def _take_run(self) -> None:
        self._events = []
        self._note(self._display.run.earlier_events)

    def _note(self, events: Iterable[Event]) -> None:
        self._events += [each for each in events if isinstance(each.facts, Touched) or isinstance(each.command, Reset)]
        if not self._display.run.recorded:
            del self._events[:-1]

    def _follow_figures(self) -> None:
        """A force can change while nothing moves."""
        figures = [words for *_, words in self.forces()], self.recent_hit()
        if figures != self._figures:
            self._figures = figures
            self._view.redraw()

    def _place_of(self, hit: Event) -> Array | None:
        """Return where the touch was that began with an event: the one that is farthest from any of the tick before."""
        telemetry = self._display.run.telemetry
        if not self._display.has(*_CHANNELS):
            return None
        rows = telemetry.read(hit.tick - 1, hit.tick + 1, [telemetry.column(name) for name in _CHANNELS])[1]
        places = [row[row[:, 1].any(axis=1), 0] for row in rows.reshape(-1, SHOWN_TOUCHES, 2, 3)]
        if not (places and len(places[-1])):
            return None
        apart = np.linalg.norm(places[-1][:, None] - places[0], axis=2).min(axis=1, initial=math.inf)
        return np.asarray(places[-1][apart.argmax()])

    def _draw(self, picture: Picture) -> None:
        if not (picture.arm and picture.arm.scene is self._display.run.scene and picture.camera is self._view.camera):
            return
        for place, force, words in self.forces():
            fittings.draw_force(picture, place, force, words)
        gaps = self.clearance.measure()[:_MOST_GAPS] if self.clearance.warnings else []
        touches, ink = [gap for gap in gaps if gap.distance <= 0.0], picture.palette.alarm
        for gap in touches:
            fittings.draw_hit(picture, gap.points[1])
            picture.labels.append(Label(f"{theme.MARKS['alarm']} {gap}", TOP_LEFT, ink))
        if not touches and (hit := self.recent_hit()):
            picture.labels.append(Label(f"{theme.MARKS['alarm']} {hit.text}", TOP_LEFT, ink))
            if (where := self._place_of(hit)) is not None:
                fittings.draw_hit(picture, where)
        for gap in gaps[len(touches) :]:
            fittings.draw_gap(picture, gap.points)
        if gaps and not touches:
            picture.labels.append(Label(str(gaps[0]), gaps[0].points[1], ink))
