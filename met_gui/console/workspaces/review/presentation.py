"""The Demos panel, screenshots, and presentation mode, in which the view and the plots fill the screen."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QByteArray, QObject, QPoint, QSize, Qt, QTimer
from PySide6.QtGui import QAction, QIcon, QImage, QKeyEvent, QKeySequence, QPixmap, QResizeEvent
from PySide6.QtWidgets import QFrame, QListWidget, QListWidgetItem, QToolBar, QWidget

from met_gui.console import theme
from met_gui.console.formatting import tooltip
from met_gui.console.runs.demo_list import PICTURE_SIZE
from met_gui.console.runs.run_actions import RunActions, speed_name
from met_gui.console.view3d.arm_view import save_window
from met_gui.console.widgets.parts import (
    Readout,
    StopButton,
    action,
    button,
    button_row,
    label,
    menu,
    row,
    switch,
    vbox,
)
from met_gui.console.workspaces.common import reporting, wide
from met_gui.console.workspaces.plugin import WindowContext
from met_gui.console.workspaces.review.cues import CuePlayer
from met_gui.engine.commands import SetServo
from met_gui.files.demos import demos

_TOLD_FOR_MS = 5000


def tell_saved(context: WindowContext, path: Path) -> None:
    """Above the view, since a presentation has no status line, and never in place of an alarm."""
    banner, text = context.banner, f"Saved {path}"

    def withdraw() -> None:
        if banner.message.text() == text:
            banner.dismiss.trigger()

    context.say(text)
    if context.window.statusBar().isHidden() and (banner.isHidden() or banner.tone != "alarm"):
        banner.show_notice("info", text)
        QTimer.singleShot(_TOLD_FOR_MS, banner, withdraw)


def screenshot_action(context: WindowContext) -> QAction:
    def save() -> None:
        with reporting(context.report):
            path = context.tools.names.fresh_path(context.display.model.name, suffix=".png")
            save_window(context.window, path)
            tell_saved(context, path)

    tip = "Save a picture of the window to the recordings folder"
    return action(context.window, "Save a &screenshot", tip, save, "Ctrl+F11", short="Screenshot")


_NARROWEST, _LOWEST, _GAP = 135, 56, 8  # [pixels]


class _Tiles(QListWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setViewMode(QListWidget.ViewMode.IconMode)
        self.setMovement(QListWidget.Movement.Static)
        self.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)  # or the columns would flicker
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setWordWrap(True)
        self.setMinimumWidth(_NARROWEST + 30)
        self.setAccessibleName("Demos")

    def fit(self) -> None:
        room = self.viewport().size() - QSize(4, 4)
        columns, words = max(1, room.width() // _NARROWEST), 2 * self.fontMetrics().lineSpacing() + _GAP + 2
        width, to_fit = room.width() // columns, room.height() // math.ceil(max(1, self.count()) / columns) - words
        height = to_fit if to_fit >= _LOWEST else width  # smaller pictures, if that saves scrolling
        picture = PICTURE_SIZE.scaled(width - _GAP, height, Qt.AspectRatioMode.KeepAspectRatio)
        tile = QSize(width, picture.height() + words)
        self.setIconSize(picture)
        self.setGridSize(tile)
        for index in range(self.count()):
            self.item(index).setSizeHint(tile - QSize(2, 2))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.fit()
        super().resizeEvent(event)
        self.scrollTo(self.currentIndex())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space) and self.currentItem():
            self.itemClicked.emit(self.currentItem())
        else:
            super().keyPressEvent(event)


class Gallery(QWidget):
    def __init__(self, context: WindowContext, actions: Sequence[QAction]) -> None:
        super().__init__()
        self._context, self._demos, self.tiles = context, context.files.demo_list, _Tiles()
        self.tiles.itemClicked.connect(lambda tile: context.files.open(str(self._demos.all[self.tiles.row(tile)].path)))
        self.tiles.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.tiles.customContextMenuRequested.connect(self._offer_removal)
        vbox(self, button_row(*actions), self.tiles, margins=(6, 4, 2, 0))
        context.runs.switched.connect(self._mark)
        self._demos.changed.connect(self._fill)
        self._fill()

    def _fill(self) -> None:
        self.tiles.clear()
        for demo in self._demos.all:
            icon = QIcon()
            for mode in (QIcon.Mode.Normal, QIcon.Mode.Selected):  # a selected picture would be tinted
                icon.addPixmap(QPixmap.fromImage(QImage(str(demo.picture))), mode)  # a pixmap would be cached by name
            tile = QListWidgetItem(icon, demo.title, self.tiles)
            tile.setToolTip(tooltip(demo.description or str(demo.path)))
        self.tiles.fit()
        self._mark()

    def _mark(self) -> None:
        paths, now = [demo.path for demo in self._demos.all], self._context.runs.arm.scenario_file
        self.tiles.setCurrentRow(paths.index(now) if now in paths else -1)

    def _offer_removal(self, place: QPoint) -> None:
        if (index := self.tiles.indexAt(place).row()) >= 0 and self._demos.all[index] not in demos():
            offer, remove = menu("Demo", self), partial(self._demos.remove, self._demos.all[index].path)
            offer.addAction(action(offer, "Take off the list", "Its file is kept", remove))
            offer.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            offer.popup(self.tiles.viewport().mapToGlobal(place))


_KEYS = "← → captions     ↑ ↓ demos     Space pauses\nB Bode plot     F11 leaves     Esc is STOP"
_PLOTS_SHARE, _PLOTS_SCALE = 0.3, 1.6
_BODE_SHARE, _BODE_SCALE = 0.3, 1.35
_ANY_HEIGHT = 2**24 - 1  # Qt's own


class Presentation(QObject):
    def __init__(self, context: WindowContext, cue_player: CuePlayer) -> None:
        super().__init__(context.window)
        self._context, self._window, self._cue_player = context, context.window, cue_player
        run = context.window.findChild(RunActions)
        assert run
        self._run = run
        self._before: tuple[QByteArray, Qt.WindowState] | None = None
        self._had_joints = self._keeps_bode = False
        self._wants_bode: bool | None = None  # once the presenter has chosen
        tip = "Fill the screen with the view and the plots, in large type"
        self.present = switch(self, "&Present", tip, self.set_presenting, "F11")
        caption, demo = cue_player.step_caption, cue_player.step_demo
        steps: tuple[tuple[str, str, Callable[[], object], tuple[str, ...]], ...] = (
            ("&Next caption", "Run on to the next caption", partial(caption, forward=True), ("Right", "PgDown")),
            ("P&revious caption", "Run again up to the one before", partial(caption, forward=False), ("Left", "PgUp")),
            ("Ne&xt demo", "Open the next demo", partial(demo, forward=True), ("Down",)),
            ("Previous de&mo", "Open the demo before", partial(demo, forward=False), ("Up",)),
        )
        steps += (("&Bode plot", "Show or hide the Bode plot and the margins", self._switch_bode, ("B",)),)
        self._keys = {action(self, text, tip, act): keys for text, tip, act, keys in steps}
        self.steps = list(self._keys)[:-1]
        self._keys[action(self, "Run or pause", "Run or pause", run.run.trigger)] = ("Space",)
        for each in self._keys:
            each.setAutoRepeat(False)
            self._window.addAction(each)
        self._make_bar()
        context.display.readouts_due.connect(self._refresh)
        # Afterwards, since the window brings a panel forward for whatever it opens.
        context.runs.switched.connect(lambda: QTimer.singleShot(0, self, self._show_panels))

    @property
    def presenting(self) -> bool:
        return self._before is not None

    def set_presenting(self, on: bool) -> None:
        window, context, before = self._window, self._context, self._before
        self.present.setChecked(on)
        if on == self.presenting:
            return
        self._keeps_bode, self._wants_bode = not context.tuning.response.visibleRegion().isEmpty(), None
        self._before = (window.saveState(), window.windowState()) if on else None
        for each, keys in self._keys.items():
            each.setShortcuts([QKeySequence(key) for key in keys] if on else [])
        for each in (*context.workspaces.choices.values(), context.workspaces.reset):
            each.setEnabled(not on)  # a workspace would remember this layout as its own
        window.menuBar().setMaximumHeight(0 if on else _ANY_HEIGHT)  # if hidden, its shortcuts would not work
        window.statusBar().setVisible(not on)
        context.plots.set_scale(_PLOTS_SCALE if on else 1.0)
        context.plots.controls.setVisible(not on)
        context.tuning.response.set_presenting(on, _BODE_SCALE if on else 1.0)
        self._cue_player.cards.set_large(on)
        if before:
            window.removeToolBar(self.bar)
            window.setWindowState(before[1])
            window.restoreState(before[0])
        else:
            for bar in window.findChildren(QToolBar):
                bar.hide()
            window.addToolBar(self.bar)
            self.bar.show()
            window.setWindowState(Qt.WindowState.WindowFullScreen)
            self._lay_out()
            context.view.setFocus()
        self._cue_player.refresh()
        self._refresh()

    def _make_bar(self) -> None:
        self.bar = QToolBar("Presentation", self._window, movable=False)
        self.bar.setObjectName("presentation")
        self.bar.hide()
        self._title = Readout("Title", "What is on show", theme.text_font(1.9, bold=True))
        self._clock, keys = label(), label(_KEYS, "muted")
        self._clock.setFont(theme.figure_font(1.5))
        keys.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.stop, self._clear_stop = StopButton(self._run.stop, 1.8, 30, 46), button(self._run.clear_stop)
        layout, strip = row(wide(self._title), self._clock, keys, self._clear_stop, self.stop, spacing=20), QWidget()
        vbox(strip, layout, margins=(14, 2, 6, 2))
        self.bar.addWidget(strip)

    def _lay_out(self) -> None:
        window, plots = self._window, self._context.workspaces.docks["Plots"]
        for dock in self._context.workspaces.docks.values():
            dock.hide()  # beside the panels that come, a wide one would push STOP off the screen
        for title, area in (("Joints", "Left"), ("Response", "Right"), ("Plots", "Bottom")):
            dock = self._context.workspaces.docks[title]
            dock.setFloating(False)
            window.removeDockWidget(dock)
            window.addDockWidget(Qt.DockWidgetArea[f"{area}DockWidgetArea"], dock)
        window.setCorner(Qt.Corner.BottomRightCorner, Qt.DockWidgetArea.RightDockWidgetArea)
        self._show_panels()
        window.resizeDocks([plots], [round(_PLOTS_SHARE * window.screen().size().height())], Qt.Orientation.Vertical)

    def _wants_joints(self) -> bool:
        """The sliders are there while the arm is in the user's hands."""
        return self._context.controls.available and not self._cue_player.directing

    def _shows_bode(self) -> bool:
        """It stays if it was in sight, and comes with a scenario that tunes a servo."""
        if self._wants_bode is not None:
            return self._wants_bode
        player = self._context.tools.script.player
        tunes = player is not None and any(isinstance(command, SetServo) for _, command in player.scenario.commands)
        return not self._context.runs.replay and (self._keeps_bode or tunes)

    def _switch_bode(self) -> None:
        self._wants_bode = not self._shows_bode()
        self._show_panels()

    def _show_panels(self) -> None:
        if self.presenting:
            window, docks = self._window, self._context.workspaces.docks
            wanted = {"Plots": True, "Joints": self._wants_joints(), "Response": self._shows_bode()}
            for title, dock in docks.items():
                dock.setVisible(wanted.get(title, False))
            width = round(_BODE_SHARE * window.screen().size().width())
            window.resizeDocks([docks["Response"]], [width], Qt.Orientation.Horizontal)
            self._had_joints = self._wants_joints()

    def _refresh(self) -> None:
        if not self.presenting:
            return
        context, display = self._context, self._context.display
        player = None if context.runs.replay else context.tools.script.player
        self._title.show_text(player.scenario.name if player else display.model.name)
        pace = speed_name(display.pace.asked) if display.pace.running else "paused"
        self._clock.setText(f"{display.instant.tick * display.run.telemetry.step:.1f} s {pace:>6}")
        self.stop.show_stopped(context.controls.stopped)
        self._clear_stop.setVisible(self._run.clear_stop.isEnabled())
        if self._wants_joints() != self._had_joints:
            self._show_panels()
