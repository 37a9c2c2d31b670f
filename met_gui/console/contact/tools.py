"""The window's parts for contact: its drawing, its warnings, and the actions that intend a touch and plot it."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu

from met_gui.console.contact.clearance import pair_of
from met_gui.console.contact.drawing import ContactDrawing
from met_gui.console.contact.held_back import HeldBackPrompt
from met_gui.console.live_plots.panel import LivePlots
from met_gui.console.preferences import Preferences
from met_gui.console.state.controls import Controls
from met_gui.console.state.display import DisplayState
from met_gui.console.view3d.arm_view import ArmView
from met_gui.console.widgets.notices import Offer
from met_gui.console.widgets.parts import action, menu
from met_gui.engine.commands import Reset
from met_gui.engine.events import Event
from met_gui.engine.facts import Touched
from met_gui.features.contact.commands import IntendTouch


class ContactTools(QObject):
    def __init__(
        self,
        display: DisplayState,
        controls: Controls,
        view: ArmView,
        plots: LivePlots,
        preferences: Preferences,
        say: Callable[[str], None],
    ) -> None:
        super().__init__(view)
        self._display, self._controls, self._say = display, controls, say
        self.drawing = ContactDrawing(display, view, preferences)
        self.clearance = self.drawing.clearance
        view.run_drawings.append(ContactDrawing)
        self.prompt = HeldBackPrompt(display, controls, view)
        self._touched: Touched | None = None
        tip = "Let the two things that the clearance warning names touch without a fault, until a reset"
        self.intend = action(self, "&Intend the nearest touch", tip, self._intend_nearest, short="Intend")
        tip = "Let these two touch without a fault, until a reset"
        self.excuse = action(self, "Intend the last touch", tip, self._intend_last, short="It is intended")
        self.offer = Offer("Touch", self.excuse)
        tip = "Plot the sum of the normal forces between solids"
        self.plot_force = action(self, "Plot contact &force", tip, partial(plots.add_plot, "collision.force"))
        tip = "Plot the least distance between solids that should not touch, and that without the arm's own pairs"
        channels = "collision.clearance", "collision.scene_clearance"
        self.plot_clearance = action(self, "Plot c&learance", tip, partial(plots.add_plot, *channels))
        self.clearance.changed.connect(self._warn)
        display.run_changed.connect(self.offer.hide)
        display.events_arrived.connect(self._watch_events)
        display.readouts_due.connect(self._refresh)

    @property
    def menus(self) -> dict[str, list[QAction | QMenu | None]]:
        held_back = self.prompt.go, self.prompt.intend, self.prompt.dismiss
        return {
            "Simulation": [menu("Touches", self.prompt, self.intend, self.excuse, None, *held_back)],
            "View": list(self.drawing.overlays.values()),
            "Plots": [self.plot_force, self.plot_clearance],
        }

    def _warn(self) -> None:
        self._say(self.clearance.text if self.clearance.warnings else "")

    def _watch_events(self, events: list[Event]) -> None:
        for event in events:
            if isinstance(event.facts, Touched) and self._controls.available:
                self._touched = event.facts
                self.offer.say(f"{event.text}.")
            elif isinstance(event.command, Reset | IntendTouch):
                self.offer.hide()

    def _refresh(self) -> None:
        self.intend.setEnabled(self._controls.available and bool(self.clearance.warnings))
        self.excuse.setEnabled(self._controls.available and not self.offer.isHidden())

    def _intend_nearest(self) -> None:
        if self.clearance.warnings:
            self._controls.send(IntendTouch(*pair_of(self.clearance.warnings[0])))

    def _intend_last(self) -> None:
        if self._touched:
            self._controls.send(IntendTouch(self._touched.first, self._touched.second))
