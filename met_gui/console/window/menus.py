"""The menu bar, which offers every action of the window and its panels."""

from collections.abc import Sequence
from html import escape
from itertools import zip_longest
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QMessageBox, QWidget

from met_gui.console.widgets.parts import action, menu
from met_gui.version import __version__

if TYPE_CHECKING:
    from met_gui.console.window.main_window import MainWindow

_MOUSE = (
    "In the 3D view, drag to orbit, right-drag to pan, scroll to zoom, click a link to select its joint, and "
    "double-click to fit."
)
_LATER_MENUS = ("View", "Plots", "Window", "Help")
_ABOUT = (
    f"MET {__version__}, the Manipulator Emulator Testbed.<p>"
    "It simulates a manipulator and each of its joint servos in real time."
)


def fill_menu_bar(window: "MainWindow") -> None:
    files, run, joints, servo = window.files, window.run_actions, window.joints, window.servo
    stage, disturb, workspaces = window.stage, window.disturb, window.workspaces
    tools = window.tools
    keeping, replay, overlay = tools.keeping, tools.replay, tools.overlay

    extras: dict[str, list[QAction | QMenu | None]] = {}
    for title, entries in (each for feature in window.features for each in feature.menus.items()):
        extras.setdefault(title, []).extend((None, *entries))

    def add(title: str, *entries: QAction | QMenu | None, last: Sequence[QAction | None] = ()) -> None:
        window.menuBar().addMenu(menu(title, window, *entries, *extras.pop(title.replace("&", ""), ()), *last))

    def add_features_own(*titles: str) -> None:
        for title in filter(extras.__contains__, titles):
            add(title, *extras.pop(title)[1:])

    add(
        "&File",
        *(
            files.open_action,
            menu("Open a &bundled arm", window, *files.bundled.values(), files.examples),
            files.recent,
        ),
        *(tools.offers.open_saved, files.reload_action, files.packages_action, window.banner.cancel, None),
        *(files.save_action, keeping.scenario, *keeping.exports.values()),
        last=(None, action(window, "&Quit", "Close the console", window.close, "Ctrl+Q")),
    )
    add("&Edit", servo.undo, servo.redo, servo.revert, None, window.model_panel.raise_limits)
    add(
        "&Simulation",
        *(run.run, run.step, run.reset, menu("Spee&d", window, *run.speeds.values()), None),
        *(tools.script.take_over, tools.script.again, tools.trajectories.action, None),
        *(disturb.gravity, disturb.push, disturb.release, None, run.stop, run.clear_stop),
    )
    add(
        "&Recording",
        *(tools.record.action, keeping.last_minute, keeping.folder, None),
        *(replay.step_back, replay.previous_event, replay.next_event, replay.repeat, replay.leave, None),
        *(overlay.choose, overlay.start_now, overlay.remove),
    )
    add(
        "&Joint",
        *(joints.next_joint, joints.previous_joint, None, joints.home, joints.poses, None),
        menu("&Mode", window, *servo.modes.values()),
        menu("&Test signal", window, servo.signals.step, *servo.signals.waves.values()),
        menu("&Faults", window, *disturb.faults.values(), None, disturb.clear_faults),
    )
    add_features_own("Fly")  # these go in the order of the workspaces
    add("&Tune", *window.tuning.menu_entries())
    add("H&ardware", *window.hardware.menu_entries())
    add_features_own(*(title for title in extras if title not in _LATER_MENUS))
    add(
        "&View",
        *(stage.fit, *stage.standard_views, None, *stage.overlays.values()),
        *(menu("&Quality", window, *stage.qualities.actions()), None, window.light_theme, window.radians),
    )
    add("&Plots", *window.plots.controls.menu_entries)
    add(
        "&Window",
        *(*workspaces.choices.values(), None, *(dock.toggleViewAction() for dock in workspaces.docks.values())),
        *(None, window.banner.dismiss, workspaces.reset),
    )
    add(
        "&Help",
        action(window, "&Keys and mouse", "List the shortcuts", lambda: _tell(window, "Keys", _keys(window)), "F1"),
        action(window, "&About MET", "Show the version", lambda: _tell(window, "About MET", _ABOUT)),
    )


def _keys(window: QWidget) -> str:
    keyed = [each for each in window.findChildren(QAction) if not each.shortcut().isEmpty()]
    keys = [("Esc", "STOP"), *sorted((each.shortcut().toString(), each.text().replace("&", "")) for each in keyed)]
    cells = [f"<td><b>{escape(key)}</b></td><td>{escape(text)}&emsp;</td>" for key, text in keys]
    half = (len(cells) + 1) // 2
    rows = "".join(f"<tr>{left}{right}</tr>" for left, right in zip_longest(cells[:half], cells[half:], fillvalue=""))
    return f'<table cellspacing="5" style="white-space: nowrap">{rows}</table><p>{_MOUSE}</p>'


def _tell(window: QWidget, title: str, markup: str) -> None:
    box = QMessageBox(QMessageBox.Icon.NoIcon, title, markup, QMessageBox.StandardButton.Close, window)
    box.setTextFormat(Qt.TextFormat.RichText)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.setWindowModality(Qt.WindowModality.NonModal)
    box.show()
