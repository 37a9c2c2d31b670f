"""The clearance between the displayed run's solids, measured where they truly are, live or in a replay."""

import numpy as np
from PySide6.QtCore import QObject, Signal

from met_gui.collision.clearance import Clearance, Gap, Surroundings, shown_distance
from met_gui.collision.solids import solids_of
from met_gui.console import theme
from met_gui.console.state.display import DisplayState
from met_gui.features.contact.foresight import Collision
from met_gui.features.contact.readback import surroundings
from met_gui.model.contact import FLOOR, VEHICLE

_RANGE = 10.0  # margins, within which the nearest thing is named


def pair_of(gap: Gap | Collision) -> tuple[str, str]:
    """Return a gap's two solids by the names that an intended touch takes."""
    names = {f"the {name}": name for name in (FLOOR, VEHICLE)}
    return names.get(gap.first, gap.first), names.get(gap.second, gap.second)


def surroundings_on_show(display: DisplayState) -> Surroundings:
    """A replay's state has the coordinates of its last command, so the displayed ones take their place."""
    readback = display.readback
    return surroundings(readback.blueprint, {**readback.parts, "q": display.coordinates}, display.run.mechanism)


class ClearanceMonitor(QObject):
    """Finds each touch that is not intended, and what is nearest to the scene. Held and free payloads count too."""

    changed = Signal()  # there are warnings, which have been measured anew, or the last has gone

    def __init__(self, display: DisplayState, parent: QObject) -> None:
        super().__init__(parent)
        self._display = display
        self._take_run()
        display.run_changed.connect(self._take_run)
        display.readouts_due.connect(self._refresh)

    @property
    def text(self) -> str:
        if self.warnings:
            more = f" (and {len(self.warnings) - 1} more)" if len(self.warnings) > 1 else ""
            return f"{theme.MARKS[self.tone]} {self.warnings[0]}{more}"
        if self.nearest:
            return f"Clear: {self.nearest}"
        if not (self._clearance and self._clearance.watches_anything):
            return "There are no solids to keep apart"
        return f"Clear by more than {shown_distance(_RANGE * self._clearance.margin)}"

    @property
    def tone(self) -> str:
        return "muted" if not self.warnings else "warning" if self.warnings[0].distance > 0.0 else "alarm"

    def measure(self, margins: float = 1.0) -> list[Gap]:
        """Return the touches, and the gaps to the scene within so many margins, at the instant on show."""
        scene, instant = self._display.run.scene, self._display.instant
        if not (self._clearance and np.isfinite(self._display.coordinates).all()):
            return []
        poses = scene.link_poses(instant.positions, instant.others)[self._links] @ self._offsets
        return self._clearance.warnings_at(poses, margins * self._clearance.margin)

    def _take_run(self) -> None:
        self._clearance: Clearance | None = None
        self.warnings: list[Gap] = []
        self.nearest: Gap | None = None
        self._made_for: object = None
        self._measured_at = b""

    def _refresh(self) -> None:
        display, parts = self._display, self._display.readback.parts
        if not display.model.contact.solid:
            return
        constraints, intended = parts["space_constraints"], parts["contact_summary"]["touches_intended"][0]
        made_for = (
            [parts["space_payloads"][field].tobytes() for field in ("present", "solid", "offer", "box")],
            [constraints[field][constraints["active"]].tobytes() for field in ("frame", "other")],
            parts["contact_intended"][:intended].tobytes(),
        )
        if made_for != self._made_for and np.isfinite(display.coordinates).all():
            self._made_for, self._measured_at = made_for, b""
            self._clearance = Clearance(display.run.mechanism, surroundings_on_show(display))
            self._links, self._offsets = display.run.scene.mounts(solids_of(display.model).records["frame"].tolist())
        if self._clearance and self._measured_at != (measured_at := display.coordinates.tobytes()):
            self._measured_at, warned, gaps = measured_at, bool(self.warnings), self.measure(_RANGE)
            self.nearest = next(iter(gaps), None)
            self.warnings = [gap for gap in gaps if gap.distance <= self._clearance.margin]
            if self.warnings or warned:
                self.changed.emit()
