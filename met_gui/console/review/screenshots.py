"""Saving a picture of the window."""

from PySide6.QtGui import QAction

from met_gui.console.features import Host
from met_gui.console.view.screenshot import save_window
from met_gui.console.widgets.parts import action
from met_gui.errors import MetError


def screenshot_action(host: Host) -> QAction:
    def save() -> None:
        try:
            path = host.tools.names.fresh_path(host.shown.model.name, suffix=".png")
            save_window(host.window, path)
        except MetError as error:
            host.report(str(error))
        else:
            host.banner.show_notice("info", f"Saved {path}")

    made = action(
        host.window, "Save a &screenshot", "Save a picture of the window to the recordings folder", save, "Ctrl+F11"
    )
    made.setIconText("Screenshot")
    return made
