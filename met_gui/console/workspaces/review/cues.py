"""Playing a scenario's cues: its camera moves, plots, overlays, captions and speed. They never touch STOP."""

import math
from pathlib import Path

import numpy as np
from PySide6.QtCore import QObject

from met_gui.console.contact.drawing import ContactDrawing
from met_gui.console.live_plots.arrangement import SPANS, Arrangement
from met_gui.console.live_plots.panel import LivePlots
from met_gui.console.state.display import DisplayState
from met_gui.console.view3d.arm_view import ArmView
from met_gui.console.view3d.viewport import Viewport
from met_gui.console.workspaces.plugin import WindowContext
from met_gui.console.workspaces.review.captions import CaptionCards, checks, log_caption
from met_gui.console.workspaces.space.drawing import SpaceDrawing
from met_gui.scenario.player import ScenarioPlayer
from met_gui.scenario.scenario import Cue, Cues, Shot
from met_gui.scene.camera import Camera


def shot_of(camera: Camera) -> Shot:
    x, y, z = camera.target.tolist()
    return Shot(camera.azimuth, camera.elevation, (x, y, z), camera.pixel_size * min(camera.width, camera.height))


def place_camera(view: ArmView, shot: Shot) -> None:
    camera = view.camera
    camera.azimuth, camera.elevation, camera.target = shot.azimuth, shot.elevation, np.array(shot.look_at)
    camera.distance = shot.span / (2.0 * float(camera.half_view.min()))
    view.keep_camera()


def space_drawing(view: ArmView) -> SpaceDrawing:
    drawing = view.findChild(SpaceDrawing)
    assert drawing
    return drawing


class CueApplier:
    """Applies cues to a view and its plots, and afterwards puts those back as the user had them.

    Only changes are applied, so what the user alters meanwhile stays until a cue alters that too.
    """

    def __init__(self, cues: Cues, display: DisplayState, viewport: Viewport, plots: LivePlots) -> None:
        drawing = space_drawing(viewport.view)
        self._cues, self._display, self._view, self._plots, self._drawing = cues, display, viewport.view, plots, drawing
        self._viewport_overlays, self._overlays = viewport.overlays, viewport.overlays | drawing.overlays
        for contact in viewport.view.findChildren(ContactDrawing):
            self._overlays |= contact.overlays
        self._cue = Cue()
        self._exaggeration_before = drawing.exaggeration
        self._overlays_before = {name: switch.isChecked() for name, switch in self._overlays.items()}
        self._first_shot = shot_of(self._view.camera)
        self._moves_begun = 0
        self._placed: tuple[Shot, tuple[float, ...]] | None = None  # the last shot, and how it left the camera

    def show(self, tick: int) -> Cue:
        cue, before = self._cues.at(tick), self._cue
        if cue is not before:
            self._cue = cue
            if cue.select and cue.select != before.select:
                self._display.select(cue.select)
            self._arrange_plots(cue, before)
            for name, on in cue.overlays.items() - before.overlays.items():
                self._set_overlay(name, on)
            if cue.exaggeration and cue.exaggeration != before.exaggeration:
                self._drawing.exaggerate(cue.exaggeration)
        self._move_camera(tick)
        return cue

    def restore_view(self) -> None:
        if self._cue.plots or self._cue.plot_span:
            self._plots.direct(None)
        for name in self._cue.overlays:
            self._set_overlay(name, self._overlays_before[name])
        if self._cue.exaggeration:
            self._drawing.exaggerate(self._exaggeration_before)
        if self._placed:
            self._view.set_standard_view("isometric")

    def place(self, shot: Shot) -> None:
        place_camera(self._view, shot)
        self._placed = shot, self._camera_state()

    def _camera_state(self) -> tuple[float, ...]:
        camera = self._view.camera
        return camera.azimuth, camera.elevation, camera.distance, *camera.target.tolist()

    def _move_camera(self, tick: int) -> None:
        """A user who moves the camera keeps it until the next move begins."""
        begun, camera = self._cues.moves_begun(tick), self._view.camera
        is_new, self._moves_begun = begun != self._moves_begun, begun
        if not begun or (not is_new and self._placed and self._placed[1] != self._camera_state()):
            return
        shot = self._cues.shot(tick, self._first_shot)
        resized = not np.isclose(shot_of(camera).span, shot.span)
        if is_new or resized or not self._placed or shot != self._placed[0]:
            self.place(shot)

    def _arrange_plots(self, cue: Cue, before: Cue) -> None:
        if (cue.plots, cue.plot_span) == (before.plots, before.plot_span):
            return
        shown = self._plots.arrangement
        plots = Arrangement.of(*cue.plots).plots if cue.plots and cue.plots != before.plots else shown.plots
        self._plots.direct(Arrangement(plots, min(span for span in SPANS if span >= (cue.plot_span or shown.span))))

    def _set_overlay(self, name: str, on: bool) -> None:
        """The user's preference is left as it is."""
        self._overlays[name].setChecked(on)
        if name in self._viewport_overlays:
            self._view.set_overlays(**{name: on})
        self._view.redraw()


INTERRUPTED = "The scenario's devices are off, so its captions no longer hold. Press Run again."
_REAL_TIME = "This scenario runs in real time with its devices, so it cannot skip ahead"
_JUST_BEGUN = 1.5  # [s] of watching; until then, going back goes to the caption before


class CuePlayer(QObject):
    """Plays the cues of the live scenario, until the user takes over."""

    def __init__(self, context: WindowContext) -> None:
        super().__init__(context.window)
        self._context, self._controls, self._script = context, context.controls, context.tools.script
        self.cards = CaptionCards(context.view)
        self._applier: CueApplier | None = None
        self._player: ScenarioPlayer | None = None
        self._interrupted: ScenarioPlayer | None = None
        self._logged = ""  # the last caption
        self._speed = 1.0  # the last that a cue, or a skip, asked for
        self._skip_end: int | None = None
        self._wanted: tuple[Path, int] | None = None  # where to go once a scenario has been opened again
        context.runs.leaving.connect(self.restore_view)
        context.runs.switched.connect(self._begin)
        context.display.frame_due.connect(self.refresh)
        context.display.readouts_due.connect(self.refresh)
        context.controls.acted.connect(self._note_pause)
        context.tools.record.started.connect(lambda: setattr(self, "_logged", ""))  # it needs the caption on show
        for refusal in (context.files.failed, context.controls.refused):
            refusal.connect(self._forget_wanted)

    @property
    def directing(self) -> bool:
        """Whether a scenario is on show, and has the say. It keeps it while it rests at its end."""
        player = self._player
        return player is not None and (self._script.playing or player.engine.tick == player.scenario.ticks)

    def step_caption(self, *, forward: bool) -> None:
        """Past the first or the last caption, go on to the neighbouring demo."""
        player = self._player
        if not player or not (self.directing or player.scenario.cues.cues):
            self.step_demo(forward=forward)
            return
        scenario, now = player.scenario, self._skip_end or player.engine.tick
        ticks = sorted({0, *scenario.cues.caption_ticks})
        if not forward:
            lately = 0.0 if scenario.routes else _JUST_BEGUN * scenario.cues.at(now).speed / scenario.step
            earlier = [tick for tick in ticks if tick < now - lately]
            if earlier and not (scenario.routes and now * scenario.step < _JUST_BEGUN):
                self._wanted = self._context.runs.arm.path, 0 if scenario.routes else earlier[-1]
                self._context.files.run_again()
            else:
                self.step_demo(forward=False)
        elif not self._script.playing:
            self.step_demo(forward=True)
        elif scenario.routes:
            self._controls.refuse(_REAL_TIME)
        else:
            self._skip_to(next((tick for tick in ticks if now < tick < scenario.ticks), scenario.ticks))

    def step_demo(self, *, forward: bool) -> None:
        paths, now = [demo.path for demo in self._context.files.demo_list.all], self._context.runs.arm.path
        place = paths.index(now) + (1 if forward else -1) if now in paths else 0 if forward else -1
        if 0 <= place < len(paths):
            self._context.files.open(str(paths[place]))
        else:
            self._controls.refuse(f"There is no {'later' if forward else 'earlier'} demo")

    def restore_view(self) -> None:
        if player := self._player:
            player.plug_in(patience=1.5)  # or an emulator would be left as "may still be on"
            if self._has_engaged(player):
                self._interrupted = player
        self._yield_speed()
        if self._applier:
            self._applier.restore_view()
        self._applier = self._player = None
        self._logged = ""
        self.cards.show("")

    def refresh(self) -> None:
        player, tick = self._player, self._context.display.instant.tick
        if not (player and self._applier):
            return
        caption = ""
        if self._has_engaged(player) and not player.session.all_routes:  # it is being run without them
            self._interrupted = player
        if not self._script.playing:
            self._yield_speed()
        if self.directing and player is self._interrupted:
            caption = INTERRUPTED if player.scenario.cues.caption_ticks else ""
        elif self.directing:
            cue = self._applier.show(tick)
            caption = cue.caption
            if self._script.playing:
                self._keep_pace(player, cue.speed)
        if (told := "" if caption == INTERRUPTED else caption) != self._logged:
            self._logged = told
            log_caption(player.engine, told)
        listed = checks(player.verdicts, tick) if self.cards.large and self.directing else ()
        self.cards.show(caption, listed, player.scenario.cues if self.directing else None)

    def _begin(self) -> None:
        context, wanted, self._wanted = self._context, self._wanted, None
        self._player = player = None if context.runs.replay else self._script.player
        if player:
            viewport = context.window.findChild(Viewport)
            assert viewport
            self._applier = CueApplier(player.scenario.cues, context.display, viewport, context.plots)
            if wanted and wanted[0] == context.runs.arm.path and wanted[1] and not player.scenario.routes:
                self._skip_to(min(wanted[1], player.scenario.ticks))
            self.refresh()

    def _forget_wanted(self) -> None:
        self._wanted = None

    def _has_engaged(self, player: ScenarioPlayer) -> bool:
        engagements, tick = player.scenario.engagements, player.engine.tick
        return bool(engagements) and engagements[0][0] < tick < player.scenario.ticks

    def _note_pause(self) -> None:
        if (player := self._player) and not player.engine.running and self._has_engaged(player):
            self._interrupted = player
            self.refresh()

    def _skip_to(self, tick: int) -> None:
        """Simulate every tick on the way, flat out."""
        assert self._player
        engine = self._player.engine
        if engine.tick < tick:
            self._skip_end, self._speed = tick, math.inf
            engine.pause()
            engine.set_speed(math.inf)
            engine.start(tick)

    def _keep_pace(self, player: ScenarioPlayer, speed: float) -> None:
        engine, arrived = player.engine, False
        if self._skip_end is not None:
            if engine.running and engine.tick < self._skip_end:
                return
            arrived, self._skip_end = engine.tick >= self._skip_end, None  # or else the user paused it on the way
        if speed != self._speed:
            self._speed = speed
            engine.set_speed(speed)
        if arrived and engine.tick < player.scenario.ticks:
            self._controls.set_running(True)

    def _yield_speed(self) -> None:
        """Go back to real time, unless the user has chosen another speed since."""
        if self._player and self._speed != 1.0 and self._player.engine.speed == self._speed:
            self._player.engine.set_speed(1.0)
        self._speed, self._skip_end = 1.0, None
