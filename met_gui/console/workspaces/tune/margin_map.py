"""The chart of one margin over two joints' travel."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QLineF, QPointF, Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication

from met_gui.console.charts.chart import Chart
from met_gui.console.charts.cursors import Reading
from met_gui.console.charts.data import Axis, ChartData, Curve, HeatMap, Interval, Look
from met_gui.console.formatting import Unit, spoken
from met_gui.model.geometry import Array

if TYPE_CHECKING:
    from met_gui.analysis.stability.worst_case import Case

_WORST_REACH = 9.0  # [px]
_ARROWS: dict[int, tuple[int, int]] = {
    Qt.Key.Key_Left: (0, -1),
    Qt.Key.Key_Right: (0, 1),
    Qt.Key.Key_Up: (1, 0),
    Qt.Key.Key_Down: (-1, 0),
}


@dataclass(frozen=True, eq=False)
class MapAxis:
    joint: str
    unit: Unit
    positions: Array  # SI

    @property
    def extent(self) -> Interval:
        """To the outer edges of the cells, in the unit on show."""
        low, high = float(self.positions[0]), float(self.positions[-1])
        half = (high - low) / max(len(self.positions) - 1, 1) / 2 or 0.5
        return Interval((low - half) / self.unit.size, (high + half) / self.unit.size)

    def place(self, pose: dict[str, float]) -> float:
        return float(np.clip(np.nan_to_num(pose[self.joint] / self.unit.size), *self.extent))


@dataclass(frozen=True, eq=False)
class MapData:
    x: MapAxis
    y: MapAxis | None
    cases: "list[list[Case]]"  # [row, along y][column]
    values: Array
    name: str  # of the margin
    unit: str
    least: float  # that passes
    worst: "Case"  # over the whole workspace, so it may lie between the cells or off their plane

    @property
    def y_extent(self) -> Interval:
        return self.y.extent if self.y else Interval(-1.0, 1.0)

    def place(self, pose: dict[str, float]) -> tuple[float, float]:
        return self.x.place(pose), self.y.place(pose) if self.y else 0.0

    def cell_at(self, place: QPointF) -> tuple[int, int] | None:
        shares = np.array([self.y_extent.share(place.y()), self.x.extent.share(place.x())])
        line, column = np.floor(shares * self.values.shape).astype(int).tolist()
        return (line, column) if ((shares >= 0.0) & (shares < 1.0)).all() else None


class MarginMapView(Chart):
    """Lighter is safer. Triangles and crosses mark the failures without colour, and squares the collisions."""

    chosen = Signal(object)  # a Case
    case_pointed_at = Signal(object)  # a Case, or None

    def __init__(self) -> None:
        tip = "Click a pose, or use the arrow keys and Enter, to take the arm there. The diamond is the least of all"
        super().__init__("Margins over the workspace", tip)
        self.view: MapData | None = None
        self._cells: HeatMap | None = None
        self._arm: tuple[float, float] | None = None
        self._cursor: tuple[int, int] | None = None  # of the keyboard
        self.reads_pointer = False
        self.setMinimumHeight(190)
        self.pointed_at.connect(lambda place: self.case_pointed_at.emit(place and self._case_at(place)))
        self.clicked.connect(self._choose)
        self._clicked: Case | None = None
        self._click_ends = QTimer(self, singleShot=True)  # the first half of a double click must not move the arm
        self._click_ends.timeout.connect(lambda: self.chosen.emit(self._clicked))

    def show_view(self, view: MapData | None) -> None:
        self.view, self._cursor, self._arm = view, None, None
        self._click_ends.stop()
        self._cells = HeatMap(view.name, view.unit, view.values, view.x.extent, view.y_extent) if view else None
        self._draw()

    def show_pose(self, pose: dict[str, float]) -> None:
        if self.view and self.view.x.joint in pose:
            place = self.view.place(pose)
            if not self._arm or QLineF(self.place_of(*place), self.place_of(*self._arm)).length() >= 1.0:
                self._arm = place
                self._draw()

    def readings(self, place: QPointF) -> list[Reading]:
        cell = self.view and self.view.cell_at(place)
        margin = float(self.view.values[cell]) if self.view and cell else np.nan
        return [
            *super().readings(place),
            *([Reading(self.view.name, margin, self.view.unit, digits=3)] if self.view else []),
        ]

    def double_click(self, place: QPointF) -> None:
        self._click_ends.stop()
        super().double_click(place)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        view = self.view
        if view and (move := _ARROWS.get(event.key())):
            shape = np.array(view.values.shape)
            line, column = np.clip(np.add(self._cursor, move) if self._cursor else shape // 2, 0, shape - 1).tolist()
            self._cursor = line, column
            self.case_pointed_at.emit(view.cases[line][column])
            self._draw()
        elif view and self._cursor and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.chosen.emit(view.cases[self._cursor[0]][self._cursor[1]])
        else:
            super().keyPressEvent(event)

    def _case_at(self, place: QPointF) -> "Case | None":
        if not (view := self.view):
            return None
        if (
            QLineF(self.place_of(place.x(), place.y()), self.place_of(*view.place(view.worst.pose))).length()
            <= _WORST_REACH
        ):
            return view.worst
        return view.cases[cell[0]][cell[1]] if (cell := view.cell_at(place)) else None

    def _choose(self, x: float, y: float) -> None:
        if case := self._case_at(QPointF(x, y)):
            self._clicked = case
            self._click_ends.start(QApplication.doubleClickInterval())

    def _draw(self) -> None:
        if not (view := self.view):
            self.show_data(None)
            return
        cells = [
            (view.place(view.cases[line][column].pose), view.cases[line][column].margins.stable, value)
            for (line, column), value in np.ndenumerate(view.values)
            if not view.cases[line][column].collides
        ]
        colliding = [view.place(case.pose) for line in view.cases for case in line if case.collides]
        cursor = [view.place(view.cases[self._cursor[0]][self._cursor[1]].pose)] if self._cursor else []
        marks = (
            (
                "too low",
                [at for at, stable, value in cells if stable and value < view.least],
                Look("text", width=8.0, symbol="t"),
            ),
            ("unstable", [at for at, stable, _ in cells if not stable], Look("alarm", width=11.0, symbol="x")),
            ("collides", colliding, Look("text", width=6.0, symbol="s")),
            ("", cursor, Look("text", width=16.0, symbol="+")),
            ("worst", [view.place(view.worst.pose)], Look(5, width=15.0, symbol="d")),
            ("arm", [self._arm] if self._arm else [], Look("text", width=9.0, symbol="o")),
        )
        curves = [
            Curve(name, np.array(places)[:, 0], np.array(places)[:, 1], look) for name, places, look in marks if places
        ]
        x = Axis(spoken(view.x.joint), view.x.unit.symbol, view.x.extent)
        y = (
            Axis(spoken(view.y.joint), view.y.unit.symbol, view.y_extent)
            if view.y
            else Axis(range=view.y_extent, ticks={})
        )
        self.show_data(ChartData("", x, y, curves, heat_map=self._cells, along=Axis()))
