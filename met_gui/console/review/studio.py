"""A second view with its plots, off the screen, which draws any moment of a run and leaves the live arm alone."""

import copy
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from PySide6.QtCore import QPoint, QRect, QSize, Qt
from PySide6.QtGui import QImage, QPainter
from PySide6.QtWidgets import QMainWindow

from met_gui.console import theme
from met_gui.console.background import Progress
from met_gui.console.documents.opening import OpenedRecording, prepare_recording
from met_gui.console.features import Host
from met_gui.console.panels.scope import Scope
from met_gui.console.panels.stage import Stage
from met_gui.console.replay.feed import ReplayFeed
from met_gui.console.review.cards import Cards, checks
from met_gui.console.review.staging import Staging, shot_of
from met_gui.console.shown import Shown
from met_gui.console.space.drawing import Drawing
from met_gui.console.space.watch import Watch
from met_gui.console.teleoperation.drawing import Drawing as BallDrawing
from met_gui.console.view.screenshot import draw_view
from met_gui.console.window.run_actions import speed_name
from met_gui.errors import MetError
from met_gui.simulation.recording.recorder import Recorder
from met_gui.simulation.scenario.cues import Cues
from met_gui.simulation.scenario.performance import Performance
from met_gui.simulation.scenario.requirements import Verdict
from met_gui.simulation.scenario.scenario import Scenario

FRAME_SIZE, FRAME_RATE = QSize(1280, 720), 25
_HEADING, _PLOTS = 36, 190  # [pixels]


@dataclass(frozen=True)
class Take:
    """A finished run, and how to show it."""

    title: str
    recording: OpenedRecording
    cues: Cues = field(default_factory=Cues)
    verdicts: Sequence[Verdict] = ()

    def frame_ticks(self) -> Iterator[int]:
        telemetry = self.recording.run._telemetry
        return self.cues.frames(telemetry.ticks, 1.0 / (FRAME_RATE * telemetry.step))


def shoot(scenario: Scenario, progress: Progress) -> Take:
    """Run a scenario on an engine of its own. This is for a worker thread."""
    if scenario.hardware:
        raise MetError(f"{scenario.name} may reach real hardware; record a run of it, and save a video of the replay")
    performance = Performance(scenario)
    with tempfile.TemporaryDirectory(prefix="met-") as folder:
        path = Path(folder, "take.mcap")
        try:
            performance.connect(allow_hardware=False)
            recorder = Recorder(performance.engine, path)
            try:
                performance.run(lambda share: progress(0.8 * share, "Running"))
            finally:
                performance.engine.pause()
                recorder.stop()
        finally:
            performance.engine.close()
        recording = prepare_recording(path, lambda share, stage: progress(0.8 + 0.2 * share, stage))
    return Take(scenario.name, recording, scenario.cues, performance.verdicts)


class Studio:
    """What the cues leave open is as in the window."""

    def __init__(self, host: Host, take: Take) -> None:
        self._take, self._owner = take, QMainWindow()
        self._shown = shown = Shown(host.shown.subject, host.shown.instant, self._owner)
        shown.radians, preferences = host.shown.radians, copy.deepcopy(host.preferences)
        stage, self._plots = Stage(shown, preferences, self._owner), Scope(shown)
        self.view = view = stage.view
        view.setParent(self._owner)
        view.resize(FRAME_SIZE.width(), FRAME_SIZE.height() - _HEADING - _PLOTS)
        if not view.has_gl:
            self.close()
            raise MetError("a video needs the 3D view, and this display does not offer OpenGL 3.3")
        view.set_dark(not preferences.get("light", False))
        drawing = Drawing(
            replace(host, window=self._owner, shown=shown, view=view, preferences=preferences), Watch(shown)
        )
        BallDrawing(shown, view)
        self._cards = Cards(view)
        self._cards.large = True
        self._set_up_plots(host.plots.save_state())
        self._feed = ReplayFeed(take.recording, shown, self._owner)
        self._feed.begin()
        self._staging = Staging(take.cues, shown, stage, self._plots, drawing)
        if host.shown.joint in shown.model.moving_joints and host.shown.joint:
            shown.select(host.shown.joint.name)
        if (in_window := host.window.findChild(Drawing)) and not take.cues.cues:
            drawing.exaggerate(in_window.exaggeration)
            self._staging.place(shot_of(host.view.camera))

    def go_to(self, tick: int) -> None:
        self._feed.seek(tick)
        self._cue = self._staging.show(tick)

    def frame(self, tick: int) -> QImage:
        take, (width, height) = self._take, (FRAME_SIZE.width(), FRAME_SIZE.height())
        self.go_to(tick)
        telemetry = self._shown.subject.telemetry
        is_last = tick == telemetry.ticks[-1]
        self._cards.show(self._cue.caption, checks(take.verdicts, tick + is_last))
        image = QImage(FRAME_SIZE, QImage.Format.Format_RGB32)
        image.fill(theme.current().colour("bar"))
        with QPainter(image) as painter:
            heading = QRect(12, 0, width - 24, _HEADING)
            painter.setPen(theme.current().colour("text"))
            painter.setFont(theme.text_font(1.4, bold=True))
            title = painter.fontMetrics().elidedText(
                " ".join(take.title.split()), Qt.TextElideMode.ElideRight, width - 300
            )
            painter.drawText(heading, Qt.AlignmentFlag.AlignVCenter, title)
            painter.setFont(theme.figure_font(1.3))
            clock = f"{tick * telemetry.step:.1f} s {speed_name(self._cue.speed):>6}"
            painter.drawText(heading, Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignRight, clock)
            draw_view(painter, self.view, QPoint(0, _HEADING))
            painter.translate(0, height - _PLOTS)
            self._draw_plots(painter)
        return image

    def close(self) -> None:
        self._plots.deleteLater()
        self._owner.deleteLater()

    def _set_up_plots(self, state: str) -> None:
        plots = self._plots
        plots.restore_state(state)
        plots.controls.hide()
        plots.set_scale(1.3)
        plots.setAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
        plots.setFixedSize(FRAME_SIZE.width(), _PLOTS)
        plots.setUpdatesEnabled(False)
        plots.show()  # only then does it lay itself out

    def _draw_plots(self, painter: QPainter) -> None:
        for plot in self._plots.plots:
            plot.show()  # one that a cue has just added
        if layout := self._plots.layout():
            layout.activate()
        for plot in self._plots.plots:
            plot.draw_into(painter, vector=False)
            painter.translate(plot.width(), 0)
