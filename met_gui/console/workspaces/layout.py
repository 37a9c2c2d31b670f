"""Workspaces and their docks. Each arranges the few panels that its job needs round the same 3D view."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QObject, QPoint, Qt, QTimer, Signal
from PySide6.QtGui import QAction, QActionGroup, QShowEvent
from PySide6.QtWidgets import QAbstractButton, QDockWidget, QMainWindow, QTabWidget, QWidget

from met_gui.console.formatting import tooltip
from met_gui.console.live_plots.arrangement import SERVO_PLOTS, Arrangement
from met_gui.console.preferences import Preferences
from met_gui.console.widgets.parts import action, describe, menu, option, vbox

ORDER = ("Drive", "Fly", "Space", "Tune", "Hardware", "Motion", "Review", "Study", "Identify", "Build")
_KEYS = (*(f"Ctrl+{digit}" for digit in range(1, 10)), "Ctrl+Shift+B")
PanelMaker = Callable[[], QWidget]
_Area = Qt.DockWidgetArea
_ROOM_ABOVE_PLOTS, _LOWEST_PLOTS = 555, 150  # [pixels] the bars and seven joints come first
_JOINTS_WIDTH = 46  # in average characters, as below, so that it follows the font
_CHARACTERS_ACROSS = 230  # in a wider window the panels grow too, by up to a quarter
_LIFT, _SEPARATORS, _BARS = 30, 4, 150  # [pixels]
_JOINTS_LINES, _JOINTS_SHARE = 32, 0.65  # under the view they get room for seven, up to this share of the window


@dataclass(frozen=True)
class Workspace:
    """The first arrangement of the panels of one workspace."""

    tip: str
    right: tuple[str, ...]  # as tabs, the first on top
    right_width: int
    right_is_tall: bool  # it reaches down beside the plots
    plots_share: float  # of the window's height
    inner: tuple[str, ...] = ()  # more tabs, between the view and the right panels
    inner_width: int = 0
    joints_width: int = _JOINTS_WIDTH
    left: tuple[str, ...] = ("Joints",)  # as tabs
    bottom: tuple[str, ...] = ("Plots",)  # side by side, in equal shares
    plots: Arrangement = SERVO_PLOTS
    # The inner panels get the room: the left ones go under the view, and the bottom ones, as tabs, beside them.
    small_view: bool = False

    @property
    def panels(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.left, *self.bottom, *self.right, *self.inner)))


WORKSPACES = {
    "Drive": Workspace(
        "Move the arm, and disturb it",
        ("Model", "Disturb", "Events"),
        44,
        False,
        0.22,
        plots=Arrangement.of((".position", ".command"), (".rate",), (".torque",)),
    ),
    "Tune": Workspace(
        "Tune the selected joint's servo",
        ("Servo", "Controller", "Disturb", "Events"),
        49,
        True,
        0.22,
        inner=("Response", "Diagram", "Worst case", "Autotune"),
        joints_width=40,
        bottom=("Plots", "Designs"),
        small_view=True,
    ),
    "Hardware": Workspace("Hand joints to devices", ("Hardware", "Servo", "Events"), 75, True, 0.27),
}


class _LatePanel(QWidget):
    """Makes its panel when that is first needed."""

    def __init__(self, make: PanelMaker) -> None:
        super().__init__()
        self._make, self._column = make, vbox(self)
        self._panel: QWidget | None = None

    def panel(self) -> QWidget:
        if self._panel is None:
            self._panel = self._make()
            self._column.addWidget(self._panel)
            self._panel.show()
        return self._panel

    def showEvent(self, event: QShowEvent) -> None:
        self.panel()


class Workspaces(QObject):
    """Owns the docks, switches between workspaces, and remembers the layout of each."""

    leaving = Signal()
    entered = Signal(str)

    def __init__(self, window: QMainWindow, panels: dict[str, QWidget], preferences: Preferences) -> None:
        super().__init__(window)
        self._window, self._preferences = window, preferences
        self.current = ""
        self.docks = {title: self._dock(title, panel) for title, panel in panels.items()}
        self.choices: dict[str, QAction] = {}
        self.offered: dict[str, Workspace] = {}
        tip = "Put this workspace's panels back as they were at first"
        self.reset = action(self, "&Reset the layout", tip, self._arrange)
        self._other_panels = menu("&Others", window)
        self.panels_menu = menu("&Panels", window)
        window.setDockOptions(QMainWindow.DockOption.AllowTabbedDocks | QMainWindow.DockOption.AllowNestedDocks)
        window.setTabPosition(_Area.AllDockWidgetAreas, QTabWidget.TabPosition.South)

    def add_panel(self, title: str, make: PanelMaker) -> None:
        assert title not in self.docks, f"two panels are called {title}"
        self.docks[title] = self._dock(title, _LatePanel(make))

    def offer(self, workspaces: Mapping[str, Workspace]) -> None:
        """Settle which workspaces there are, once every panel has been added."""
        self.offered, group = dict(workspaces), QActionGroup(self)
        self.choices = {
            name: group.addAction(option(self, name, workspaces[name].tip, partial(self.enter, name), key))
            for key, name in zip(_KEYS, ORDER, strict=True)
            if name in workspaces
        }
        for title in {title for workspace in workspaces.values() for title in workspace.bottom}:
            dock = self.docks[title]  # wide and low, so its title goes at the side
            dock.setFeatures(dock.features() | QDockWidget.DockWidgetFeature.DockWidgetVerticalTitleBar)

    def panel(self, title: str) -> QWidget:
        """Return a panel, making it if it has not been shown yet."""
        widget = self.docks[title].widget()
        assert widget is not None
        return widget.panel() if isinstance(widget, _LatePanel) else widget

    def enter(self, name: str) -> None:
        self.remember()
        self.leaving.emit()
        focused = self._window.focusWidget()
        self.current = name if name in self.choices else ORDER[0]
        self.choices[self.current].setChecked(True)
        if not self._window.restoreState(self._preferences.blob(self._layout_key()), self._version()):
            self._arrange()
        self._list_panels()
        if focused and not focused.hasFocus() and (centre := self._window.centralWidget()):
            centre.setFocus()  # Qt would hand it to the next button, which Space would then press
        self.entered.emit(self.current)

    def remember(self) -> None:
        if self.current:
            self._preferences.set("workspace", self.current)
            self._preferences.set_blob(self._layout_key(), self._window.saveState(self._version()))

    def reveal(self, title: str) -> None:
        dock = self.docks[title]
        dock.show()
        dock.raise_()
        QTimer.singleShot(0, dock, dock.raise_)  # a hidden panel has no tab until the window is next laid out

    def reveal_if_own(self, title: str, *_: object) -> None:
        """For news that the user did not just ask for, which must not cover another workspace's panels."""
        if title in self.offered[self.current].panels and self.choices[self.current].isEnabled():
            self.reveal(title)

    def widen(self, titles: Sequence[str], pixels: int) -> None:
        docks = [self.docks[title] for title in titles]
        self._window.resizeDocks(docks, [dock.width() + pixels for dock in docks], Qt.Orientation.Horizontal)

    def _layout_key(self) -> str:
        """Qt keeps panels' sizes in pixels, so a layout from a larger screen would leave the view no room."""
        screen = self._window.screen().size()
        return f"layout.{self.current}.{screen.width()}x{screen.height()}"

    def _list_panels(self) -> None:
        """All in one list, they would not fit a small screen."""
        own = self.offered[self.current].panels
        for listing in (self.panels_menu, self._other_panels):
            listing.clear()
        for title in (*own, *sorted(self.docks.keys() - own)):
            (self.panels_menu if title in own else self._other_panels).addAction(self.docks[title].toggleViewAction())
        self.panels_menu.addSeparator()
        self.panels_menu.addMenu(self._other_panels)

    def _lift(self, dock: QDockWidget) -> None:
        """Floated by its button, a panel would stay just where it was, and seem not to have floated."""
        if dock.isFloating():
            way = self._window.geometry().center() - dock.geometry().center()
            dock.move(dock.pos() + QPoint(*(_LIFT if part > 0 else -_LIFT for part in (way.x(), way.y()))))

    def _version(self) -> int:
        """A layout that was saved with other panels is not restored."""
        return zlib.crc32(repr((sorted(self.docks), self.offered[self.current])).encode()) >> 1

    def _dock(self, title: str, panel: QWidget) -> QDockWidget:
        dock = QDockWidget(title, self._window)
        dock.setObjectName(title)
        dock.setWidget(panel)
        dock.setAccessibleName(f"{title} panel")
        dock.toggleViewAction().setToolTip(tooltip(f"Show or hide the {title} panel"))
        if floater := dock.findChild(QAbstractButton, "qt_dockwidget_floatbutton"):
            describe(floater, f"Float {title}", "Float this panel, or put it back")
            floater.clicked.connect(lambda: self._lift(dock))
        if closer := dock.findChild(QAbstractButton, "qt_dockwidget_closebutton"):
            describe(closer, f"Close {title}", "Close this panel. Window ▸ Panels brings it back")
        self._window.addDockWidget(_Area.RightDockWidgetArea, dock)
        dock.hide()
        return dock

    def _arrange(self) -> None:
        window, docks, workspace = self._window, self.docks, self.offered[self.current]
        for dock in docks.values():
            dock.setFloating(False)
            window.removeDockWidget(dock)
        corner = _Area.RightDockWidgetArea if workspace.right_is_tall else _Area.BottomDockWidgetArea
        window.setCorner(Qt.Corner.BottomRightCorner, corner)
        left, bottom, inner = ([docks[t] for t in each] for each in (workspace.left, workspace.bottom, workspace.inner))
        top, small = docks[workspace.right[0]], workspace.small_view
        placed = [top, *inner[:1], *left[:1], *bottom[: 1 if small else None]]
        for dock in left[:1]:
            window.addDockWidget(_Area.BottomDockWidgetArea if small else _Area.LeftDockWidgetArea, dock)
        if small:
            for dock in (inner[0], bottom[0]):
                window.addDockWidget(_Area.RightDockWidgetArea, dock, Qt.Orientation.Vertical)
            window.splitDockWidget(inner[0], top, Qt.Orientation.Horizontal)
        else:
            for dock in (*inner[:1], top):
                window.addDockWidget(_Area.RightDockWidgetArea, dock, Qt.Orientation.Horizontal)
            for dock in bottom:
                window.addDockWidget(_Area.BottomDockWidgetArea, dock, Qt.Orientation.Horizontal)
        visible = workspace.panels
        for title in dict.fromkeys((*visible, *docks)):  # the hidden ones too, so that they open as tabs
            if (dock := docks[title]) not in placed:
                tabs = next((each for each in (inner, left, bottom) if dock in each), bottom * (title == "Plots"))
                tabs = tabs or left * (small and title == "Requirements")  # the right tabs have no room for another
                window.tabifyDockWidget(tabs[0] if tabs else top, dock)
            dock.setVisible(title in visible)
        for dock in placed:
            dock.raise_()
        character = window.fontMetrics().horizontalAdvance("abcdefghijklmnopqrstuvwxyz") / 26
        character = min(max(character, window.width() / _CHARACTERS_ACROSS), 1.25 * character)
        columns = (left, workspace.joints_width), ([top], workspace.right_width), (inner, workspace.inner_width)
        widths = {tabs[0]: round(character * count) for tabs, count in columns if tabs}
        if small:
            widths[bottom[0]] = window.width() - widths.pop(left[0]) - _SEPARATORS
            widths[inner[0]] = widths[bottom[0]] - widths[top] - _SEPARATORS
        elif len(bottom) > 1:
            widths |= dict.fromkeys(bottom, window.width() // len(bottom))
        window.resizeDocks(list(widths), list(widths.values()), Qt.Orientation.Horizontal)
        low = max(
            min(round(workspace.plots_share * window.height()), window.height() - _ROOM_ABOVE_PLOTS), _LOWEST_PLOTS
        )
        heights = {dock: low for dock in bottom if dock in placed}
        if small:
            joints = min(_JOINTS_LINES * window.fontMetrics().height(), round(_JOINTS_SHARE * window.height()))
            heights |= {inner[0]: window.height() - _BARS - low, left[0]: joints}
        window.resizeDocks(list(heights), list(heights.values()), Qt.Orientation.Vertical)
