"""Workspaces: each arranges the few panels that its job needs round the same 3D view."""

from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QObject, Qt, QTimer
from PySide6.QtGui import QActionGroup
from PySide6.QtWidgets import QDockWidget, QMainWindow, QTabWidget, QWidget

from met_gui.console.preferences import Preferences
from met_gui.console.widgets.parts import action, option
from met_gui.console.wording import tooltip

_LAYOUT_VERSION = 4  # raise it when the set of panels changes
_Area = Qt.DockWidgetArea
_ROOM_ABOVE_PLOTS, _LOWEST_PLOTS = 555, 150  # [pixels] the bars and seven joints come first
_JOINTS_WIDTH = 46  # in average characters, as below, so that it follows the font


@dataclass(frozen=True)
class Workspace:
    tip: str
    right: tuple[str, ...]  # as tabs, the first on top
    right_width: int
    right_is_tall: bool  # it reaches down beside the plots
    plots_share: float  # of the window's height
    inner: tuple[str, ...] = ()  # more tabs, between the view and the right panels
    inner_width: int = 0
    joints_width: int = _JOINTS_WIDTH


WORKSPACES = {
    "Drive": Workspace("Move the arm, and disturb it", ("Model", "Disturb", "Events"), 44, False, 0.22),
    "Tune": Workspace(
        "Tune the selected joint's servo",
        ("Servo", "Disturb", "Events"),
        54,
        False,
        0.24,
        inner=("Response", "Worst case", "Autotune", "Fit"),
        inner_width=54,
        joints_width=36,
    ),
    "Hardware": Workspace("Hand joints to devices", ("Hardware", "Servo", "Events"), 75, True, 0.27),
}


class Workspaces(QObject):
    def __init__(self, window: QMainWindow, panels: dict[str, QWidget], preferences: Preferences) -> None:
        super().__init__(window)
        self._window, self._preferences = window, preferences
        self.current = ""
        self.docks = {title: self._dock(title, panel) for title, panel in panels.items()}
        group = QActionGroup(self)
        self.choices = {
            name: group.addAction(option(self, name, workspace.tip, partial(self.enter, name), f"Ctrl+{key}"))
            for key, (name, workspace) in enumerate(WORKSPACES.items(), start=1)
        }
        self.reset = action(
            self, "&Reset the layout", "Put this workspace's panels back as they were at first", self._arrange
        )
        plots = self.docks["Plots"]  # wide and low, so its title goes at the side
        plots.setFeatures(plots.features() | QDockWidget.DockWidgetFeature.DockWidgetVerticalTitleBar)
        window.setDockOptions(QMainWindow.DockOption.AllowTabbedDocks | QMainWindow.DockOption.AllowNestedDocks)
        window.setTabPosition(_Area.AllDockWidgetAreas, QTabWidget.TabPosition.South)

    def enter(self, name: str) -> None:
        self.remember()
        self.current = name if name in WORKSPACES else next(iter(WORKSPACES))
        self.choices[self.current].setChecked(True)
        if not self._window.restoreState(self._preferences.blob(f"layout.{self.current}"), _LAYOUT_VERSION):
            self._arrange()

    def remember(self) -> None:
        if self.current:
            self._preferences.set("workspace", self.current)
            self._preferences.set_blob(f"layout.{self.current}", self._window.saveState(_LAYOUT_VERSION))

    def reveal(self, title: str) -> None:
        dock = self.docks[title]
        dock.show()
        dock.raise_()
        QTimer.singleShot(0, dock, dock.raise_)  # a hidden panel has no tab until the window is next laid out

    def _dock(self, title: str, panel: QWidget) -> QDockWidget:
        dock = QDockWidget(title, self._window)
        dock.setObjectName(title)
        dock.setWidget(panel)
        dock.setAccessibleName(f"{title} panel")
        dock.toggleViewAction().setToolTip(tooltip(f"Show or hide the {title} panel"))
        self._window.addDockWidget(_Area.RightDockWidgetArea, dock)
        dock.hide()
        return dock

    def _arrange(self) -> None:
        window, docks, workspace = self._window, self.docks, WORKSPACES[self.current]
        for dock in docks.values():
            dock.setFloating(False)
            window.removeDockWidget(dock)
        corner = _Area.RightDockWidgetArea if workspace.right_is_tall else _Area.BottomDockWidgetArea
        window.setCorner(Qt.Corner.BottomRightCorner, corner)
        window.addDockWidget(_Area.LeftDockWidgetArea, docks["Joints"])
        window.addDockWidget(_Area.BottomDockWidgetArea, docks["Plots"])
        top = docks[workspace.right[0]]
        inner = [docks[title] for title in workspace.inner]
        for dock in (*inner[:1], top):
            window.addDockWidget(_Area.RightDockWidgetArea, dock, Qt.Orientation.Horizontal)
        for title, dock in docks.items():  # the hidden ones too, so that they open as tabs
            if title not in ("Joints", "Plots") and dock not in (top, *inner[:1]):
                window.tabifyDockWidget(inner[0] if dock in inner else top, dock)
            dock.setVisible(title in ("Joints", "Plots", *workspace.right, *workspace.inner))
        for dock in (top, *inner[:1]):
            dock.raise_()
        character = window.fontMetrics().horizontalAdvance("abcdefghijklmnopqrstuvwxyz") / 26
        columns = [docks["Joints"], top, *inner[:1]]
        counts = (workspace.joints_width, workspace.right_width, workspace.inner_width)[: len(columns)]
        window.resizeDocks(columns, [round(character * count) for count in counts], Qt.Orientation.Horizontal)
        height = min(round(workspace.plots_share * window.height()), window.height() - _ROOM_ABOVE_PLOTS)
        window.resizeDocks([docks["Plots"]], [max(height, _LOWEST_PLOTS)], Qt.Orientation.Vertical)
