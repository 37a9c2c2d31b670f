"""Draws the base, payloads, constraints and forces in the 3D view. Exaggerated bending and modes are labelled."""

import math
import time
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QObject, QTimer, Signal

from met_gui.console.formatting import compact, rounded
from met_gui.console.preferences import Preferences
from met_gui.console.state.display import DisplayState
from met_gui.console.view3d.arm_view import ArmView
from met_gui.console.widgets.parts import switch
from met_gui.console.workspaces.space.structure import StructureMonitor
from met_gui.errors import MetError
from met_gui.model.geometry import Array
from met_gui.model.structure import GRAPPLES, PAYLOAD_FRAMES
from met_gui.scene import fittings
from met_gui.scene.fittings import ToolMasses, draw_ellipsoid
from met_gui.scene.picture import TOP_LEFT, Label, Picture, PosedArm

if TYPE_CHECKING:
    from met_gui.analysis.linear.modes import Mode

_OVERLAYS = {
    "centre_of_mass": ("Centre of &mass", "Mark the system's centre of mass, in Space or while the base floats", True),
    "inertia": (
        "&Inertia at the tool",
        "Draw the mass that a push on the tool meets in each direction: rigid links, free joints, no rotors, "
        "no constraints, and what the tool holds",
        False,
    ),
}
_MOST_BEND = 2.0  # [rad] of a whole beam, by exaggeration
_SWING_PERIOD = 1.6  # [s] of every mode's animation


class SpaceDrawing(QObject):
    mode_ended = Signal()

    def __init__(self, display: DisplayState, view: ArmView, preferences: Preferences) -> None:
        super().__init__(view)
        self._display, self._view, self._preferences = display, view, preferences
        self.monitor = StructureMonitor(display)
        self.in_workspace = False
        self.exaggeration, self._capped = 1.0, False
        self.mode: Mode | None = None
        self._masses: ToolMasses | None = None
        self._figures: object = None
        self._bodies: object = {}, 0.0
        self._began, self._swinging = 0.0, QTimer(self, interval=40)
        self.overlays = {}
        for name, (text, tip, at_first) in _OVERLAYS.items():
            self.overlays[name] = switch(self, text, tip, partial(self._set_overlay, name))
            self.overlays[name].setChecked(preferences.get(name, at_first))
        self._swinging.timeout.connect(display.ghost_changed)
        display.redrawn = self._redrawn
        display.run_changed.connect(self._begin)
        display.readouts_due.connect(self._follow_figures)
        self.monitor.changed.connect(self._follow_structure)
        view.add_layer(self._draw)

    def exaggerate(self, factor: float) -> None:
        self.exaggeration = factor
        self._show()

    def animate(self, mode: "Mode | None") -> None:
        """Swing a mode's shape in place of the run, or with ``None`` show the run again."""
        ended, self.mode, self._began = self.mode and not mode, mode, time.monotonic()
        (self._swinging.start if mode else self._swinging.stop)()
        self._show()
        if ended:
            self.mode_ended.emit()

    def _show(self) -> None:
        self._display.ghost_changed.emit()
        self._view.redraw()

    def _set_overlay(self, name: str, on: bool) -> None:
        self._preferences.set(name, on)
        if name == "inertia":
            self._view.fit_unless_placed()
        self._view.redraw()

    def _begin(self) -> None:
        self._masses = None
        if not self._display.run.continues:
            self.exaggerate(1.0)

    def _follow_structure(self) -> None:
        self.animate(None)
        now, scene = self.monitor.now, self._display.run.scene
        payloads, base = {frame: (each.payload.mass, scene) for frame, each in now.payloads.items()}, now.base
        bodies = payloads, base.mass and base.kind != "fixed" and base
        if bodies != self._bodies:
            self._bodies = bodies
            self._view.fit_unless_placed()

    def _follow_figures(self) -> None:
        """A force can change while nothing moves."""
        figures = {name: words for name, (_, words) in self._forces().items()}, self._centre() is None
        if figures != self._figures:
            self._figures = figures
            self._view.redraw()

    def _redrawn(self, coordinates: Array) -> Array:
        if self.mode and len(self.mode.shape) == len(coordinates):
            return self.mode.coordinates(math.sin(math.tau * (time.monotonic() - self._began) / _SWING_PERIOD))
        assembly, drawn = self._display.run.scene.assembly, coordinates.copy()
        bend = max((np.abs(drawn[assembly.beam_coordinates(link)]).sum() for link in assembly.beams), default=0.0)
        self._capped = float(bend) * self.exaggeration > _MOST_BEND and self.exaggeration > 1.0
        drawn[assembly.beams_at :] *= max(_MOST_BEND / bend, 1.0) if self._capped else self.exaggeration
        return drawn

    def _forces(self) -> dict[str, tuple[Array, str]]:
        names = self.monitor.now.constraints if self._view.shows_forces and not self.mode else ()
        forces = {name: force for name in names if (force := self.monitor.force(name)) is not None}
        sizes = {name: math.hypot(*force) for name, force in forces.items()}
        return {
            name: (forces[name], f"{rounded(n)} N") for name, n in sizes.items() if fittings.LEAST_FORCE <= n < math.inf
        }

    def _centre(self) -> Array | None:
        matters = self.monitor.now.base.kind == "floating" or self.in_workspace
        wanted = matters and self.overlays["centre_of_mass"].isChecked()
        return self._display.latest("system.com.x", "system.com.y", "system.com.z") if wanted else None

    def _pose(self, arm: PosedArm, frame: str) -> Array:
        """A held payload goes with its holder, wherever exaggeration has put that."""
        held = self.monitor.now.payloads.get(frame) if frame in PAYLOAD_FRAMES else None
        if not (held and held.holders) or self.mode or self.exaggeration == 1.0:
            return arm.pose_of(frame)
        return arm.pose_of(held.holders[0]) @ self._in_frame(frame, held.holders[0])

    def _in_frame(self, frame: str, other: str | None) -> Array:
        relative: Array = np.linalg.inv(self._display.pose(other)) @ self._display.pose(frame)
        return relative

    def _draw(self, picture: Picture) -> None:
        arm, now = picture.arm, self.monitor.now
        if arm is None or arm.scene is not self._display.run.scene:
            return
        size, pose = arm.scene.size, partial(self._pose, arm)
        if now.base.mass and now.base.kind != "fixed" and not arm.scene.manipulator.base.collisions:
            fittings.draw_vehicle(picture, now.base, arm.pose_of(arm.scene.manipulator.root.name), size)
        for frame, each in now.payloads.items():
            fittings.draw_payload(picture, arm.scene, frame, each.payload, pose(frame))
        for spring in arm.scene.manipulator.springs:
            fittings.draw_spring(picture, pose(spring.frame)[:3, 3], pose(spring.other)[:3, 3], size)
        annotated = picture.camera is self._view.camera
        for constraint in now.constraints.values():
            if constraint.kind == "surface" or (annotated and constraint.name not in GRAPPLES):
                ends = pose(constraint.frame)[:3, 3], pose(constraint.other)
                fittings.draw_constraint(picture, constraint, *ends, size)
        if annotated:
            self._annotate(picture, arm)

    def _annotate(self, picture: Picture, arm: PosedArm) -> None:
        now = self.monitor.now
        if now.base.kind == "rail":
            fittings.draw_rail(picture, now.base.rail)
        for name, (force, words) in self._forces().items():
            fittings.draw_force(picture, self._pose(arm, now.constraints[name].frame)[:3, 3], force, words)
        if (centre := self._centre()) is not None:
            fittings.draw_centre_of_mass(picture, centre)
        if self.overlays["inertia"].isChecked():
            self._draw_inertia(picture, arm)
        if self.mode:
            words = f"The mode at {compact(self.mode.frequency)} Hz, not the run"
            picture.labels.append(Label(words, picture.bottom_left))
        elif now.flexible and self.exaggeration != 1.0:
            factor = f"{'less than ' * self._capped}{compact(self.exaggeration)}"
            picture.labels.append(Label(f"Bending drawn {factor} times its size", picture.bottom_left))

    def _draw_inertia(self, picture: Picture, arm: PosedArm) -> None:
        display, now, model = self._display, self.monitor.now, self._display.model
        held = [(p.payload, self._in_frame(name, None)) for name, p in now.payloads.items() if model.tool in p.holders]
        try:
            if self._masses is None or self._masses.base != now.base:
                self._masses = ToolMasses(display.run.mechanism, now.base)
            masses, directions = self._masses.principal(display.instant.positions, held)
        except (MetError, np.linalg.LinAlgError):
            picture.labels.append(Label("No mass at the tool: a joint moves no inertia", TOP_LEFT))
            return
        figures = ", ".join(f"{rounded(mass)} kg" if mass < math.inf else "immovable" for mass in masses)
        axes = arm.pose_of(model.root.name)[:3, :3] @ directions
        draw_ellipsoid(picture, arm.tool_pose[:3, 3], masses, axes, arm.scene.size, f"Mass at the tool: {figures}")
