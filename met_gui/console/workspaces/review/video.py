"""Saving a video of a scenario or a recording. The GUI thread draws the frames, and a job has them encoded."""

import contextlib
import copy
import importlib.util
import queue
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QPoint, QRect, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QImage, QPainter
from PySide6.QtWidgets import QMainWindow

from met_gui.analysis.stability.required import find_margin
from met_gui.console import theme
from met_gui.console.jobs import Job
from met_gui.console.live_plots.arrangement import Arrangement
from met_gui.console.live_plots.panel import LivePlots
from met_gui.console.runs.recording import file_stem
from met_gui.console.runs.run_actions import speed_name
from met_gui.console.state.display import DisplayState
from met_gui.console.state.loading import OpenedRecording, prepare_recording
from met_gui.console.state.replay_feed import ReplayFeed
from met_gui.console.view3d.arm_view import draw_view
from met_gui.console.view3d.viewport import Viewport
from met_gui.console.widgets.parts import action
from met_gui.console.worker import Progress
from met_gui.console.workspaces.common import reporting
from met_gui.console.workspaces.plugin import WindowContext
from met_gui.console.workspaces.review.captions import CaptionCards, checks, recorded_captions
from met_gui.console.workspaces.review.cues import CueApplier, shot_of, space_drawing
from met_gui.console.workspaces.review.presentation import tell_saved
from met_gui.errors import MetError
from met_gui.extras import how_to_get
from met_gui.files.places import is_file
from met_gui.files.writing import atomic_write, scratch_file
from met_gui.scenario.player import ScenarioPlayer
from met_gui.scenario.requirements import Verdict
from met_gui.scenario.scenario import Cue, Cues, Scenario

FRAME_RATE = 25
_LAST_FRAME_HELD = 2  # [s], to read the last verdicts by


@dataclass(frozen=True)
class VideoSource:
    """A finished run, and the cues with which a video shows it."""

    title: str
    recording: OpenedRecording
    cues: Cues
    verdicts: Sequence[Verdict] = ()

    @classmethod
    def of(cls, recording: OpenedRecording) -> "VideoSource":
        run = recording.run
        return cls(recording.path.name, recording, recorded_captions(run.events, run.telemetry.step))

    def frame_ticks(self) -> list[int]:
        telemetry = self.recording.run.telemetry
        ticks = self.cues.frames(telemetry.ticks, 1.0 / (FRAME_RATE * telemetry.step))
        return [*ticks, *[telemetry.ticks[-1]] * (_LAST_FRAME_HELD * FRAME_RATE)]


def run_for_video(scenario: Scenario, progress: Progress) -> VideoSource:
    """Run a scenario on an engine of its own. This is for a worker thread."""
    if scenario.hardware:
        raise MetError(f"{scenario.name} may reach real hardware; record a run of it, and save a video of the replay")
    player = ScenarioPlayer(scenario)
    with scratch_file() as path:
        with player.session as session:
            player.connect(allow_hardware=False)
            recorder = session.record(path, overwrite=True)
            player.run(lambda share: progress(0.8 * share, "Running"), find_margin)
        if recorder.error:  # or the video would end early, unexplained
            raise recorder.error
        recording = prepare_recording(path, lambda share, stage="": progress(0.8 + 0.2 * share, stage))
    return VideoSource(scenario.name, recording, scenario.cues, player.verdicts)


FRAME_SIZE = QSize(1280, 720)
_HEADING, _PLOTS = 36, 190  # [pixels]


class VideoRenderer:
    """An off-screen view with plots, which draws any moment of a run. What the cues leave open is as in the window."""

    def __init__(self, context: WindowContext, source: VideoSource) -> None:
        self._source, self._owner, self._preferences = source, QMainWindow(), context.preferences
        self._display = display = DisplayState(context.display.run, context.display.instant, self._owner)
        display.radians, preferences = context.display.radians, copy.deepcopy(context.preferences)
        viewport, self._plots = Viewport(display, preferences, self._owner), LivePlots(display)
        self.view = view = viewport.view
        view.setParent(self._owner)
        view.resize(FRAME_SIZE.width(), FRAME_SIZE.height() - _HEADING - _PLOTS)
        if not view.has_gl:
            self.close()
            raise MetError("A video needs the 3D view, and this display does not offer OpenGL 3.3")
        for add_drawing in context.view.run_drawings:
            add_drawing(display, view, preferences)
        self._cards = CaptionCards(view)
        self._cards.set_large(True)
        self._set_up_plots(context.plots.arrangement)
        self._feed = ReplayFeed(source.recording, display, self._owner)
        self._feed.begin()
        self._applier = CueApplier(source.cues, display, viewport, self._plots)
        if display.run.continues:  # or another arm has been opened since the video was asked for
            if not any(cue.exaggeration for cue in source.cues.cues):
                space_drawing(view).exaggerate(space_drawing(context.view).exaggeration)
            if not source.cues.moves:
                self._applier.place(shot_of(context.view.camera))
            if context.display.joint:
                display.select(context.display.joint.name)

    def go_to(self, tick: int) -> Cue:
        self.view.set_dark(not self._preferences.get("light", False))  # the plots and the cards follow by themselves
        self._feed.seek(tick)
        return self._applier.show(tick)

    def frame(self, tick: int) -> QImage:
        source, (width, height) = self._source, (FRAME_SIZE.width(), FRAME_SIZE.height())
        cue, telemetry = self.go_to(tick), self._display.run.telemetry
        is_last = tick == telemetry.ticks[-1]
        self._cards.show(cue.caption, checks(source.verdicts, tick + is_last), source.cues)
        image = QImage(FRAME_SIZE, QImage.Format.Format_RGB32)
        image.fill(theme.current().colour("bar"))
        with QPainter(image) as painter:
            heading = QRect(12, 0, width - 24, _HEADING)
            painter.setPen(theme.current().colour("text"))
            painter.setFont(theme.text_font(1.4, bold=True))
            words = " ".join(source.title.split())
            title = painter.fontMetrics().elidedText(words, Qt.TextElideMode.ElideRight, width - 300)
            painter.drawText(heading, Qt.AlignmentFlag.AlignVCenter, title)
            painter.setFont(theme.figure_font(1.3))
            clock = f"{tick * telemetry.step:.1f} s {speed_name(cue.speed):>6}"
            painter.drawText(heading, Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignRight, clock)
            draw_view(painter, self.view, QPoint(0, _HEADING))
            painter.translate(0, height - _PLOTS)
            self._draw_plots(painter)
        return image

    def close(self) -> None:
        self._plots.deleteLater()
        self._owner.deleteLater()

    def _set_up_plots(self, arrangement: Arrangement) -> None:
        plots = self._plots
        plots.arrange(arrangement)
        plots.controls.hide()
        plots.set_scale(1.3)
        plots.setAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
        plots.setFixedSize(FRAME_SIZE.width(), _PLOTS)
        plots.setUpdatesEnabled(False)
        plots.show()  # only then does it lay itself out

    def _draw_plots(self, painter: QPainter) -> None:
        if layout := self._plots.layout():
            layout.activate()
        for plot in self._plots.plots:
            plot.draw_into(painter)
            painter.translate(plot.width(), 0)


LONGEST = 600  # [s] of video
_TOO_LONG = (
    f"A video lasts at most {LONGEST // 60} minutes; choose a shorter run, or give a scenario a cue with a speed"
)
_NO_EXTRA = f"A video needs imageio-ffmpeg, which is not installed. {how_to_get('imageio-ffmpeg')}"
_ENGAGED = "A video is not drawn while a device is engaged, since it slows the window; disengage first"


def encode(frames: "queue.Queue[bytes]", count: int, path: Path, overwrite: bool, progress: Progress) -> Path:
    import imageio_ffmpeg

    with atomic_write(path, overwrite=overwrite) as stream:
        draft, size = stream.name, (FRAME_SIZE.width(), FRAME_SIZE.height())
        options = ["-crf", "20", "-preset", "veryfast", "-movflags", "+faststart", "-f", "mp4"]
        writer = imageio_ffmpeg.write_frames(
            str(draft), size, "bgra", fps=FRAME_RATE, quality=None, ffmpeg_log_level="error", output_params=options
        )
        try:
            with contextlib.closing(writer):
                writer.send(None)
                done = 0
                while done < count:
                    progress(done / count, "Drawing")
                    with contextlib.suppress(queue.Empty):
                        writer.send(frames.get(timeout=0.05))
                        done += 1
            written = imageio_ffmpeg.count_frames_and_secs(str(draft))[0]
        except (OSError, RuntimeError):
            written = 0
        if written != count:
            raise MetError(f"ffmpeg could not make the video; check that it runs, and that {path.parent} has room")
        progress(1.0, "Saving")
    return path


class VideoMaker(QObject):
    saved = Signal(Path)

    def __init__(self, context: WindowContext) -> None:
        super().__init__(context.window)
        self._context = context
        self.job: Job | None = None
        self._renderer: VideoRenderer | None = None
        self._ticks: list[int] = []  # of the frames still to draw, the last first
        self._last: tuple[int, bytes] | None = None
        self._frames: queue.Queue[bytes] = queue.Queue(4)
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._draw)
        tip = "Save the scenario or the replay as a video, with its captions. The live arm is left alone"
        self.action = action(self, "Save a &video…", tip, self._ask, short="Video…")

    def save(self, path: Path, *, overwrite: bool = False) -> None:
        with reporting(self._context.report):
            if path.suffix.casefold() != ".mp4":
                raise MetError(f"Cannot save {path}: a video is saved as MP4, so end the name with .mp4")
            subject, film = self._subject(), partial(self._film, path, overwrite)
            if isinstance(subject, Scenario):
                title = f"Running {subject.name} for the video"
                self._follow(self._context.jobs.start(partial(run_for_video, subject), film, title=title))
            else:
                film(VideoSource.of(subject))

    def _subject(self) -> Scenario | OpenedRecording:
        runs = self._context.runs
        script = runs.replay.recording if runs.replay else runs.arm.script
        if not importlib.util.find_spec("imageio_ffmpeg"):
            raise MetError(_NO_EXTRA)
        if script is None:
            raise MetError("A video is made of a demo, a scenario or a recording; open one, or save the last minute")
        if self.job:
            raise MetError("A video is being saved already; wait for it, or cancel it")
        if self._context.controls.engaged:
            raise MetError(_ENGAGED)
        if isinstance(script, OpenedRecording):
            telemetry = script.run.telemetry
            seconds = len(telemetry.ticks) * telemetry.step
        else:
            seconds = script.scenario.cues.seconds_to_watch(script.scenario.ticks, script.scenario.step)
        if seconds > LONGEST:
            raise MetError(_TOO_LONG)
        return script if isinstance(script, OpenedRecording) else script.as_played

    def _ask(self) -> None:
        with reporting(self._context.report):
            subject = self._subject()
            name = subject.name if isinstance(subject, Scenario) else subject.path.stem
            offered = self._context.tools.names.nearest_folder() / f"{file_stem(name)}.mp4"
            self._context.files.dialogs.ask_to_save(
                "Save a video", "MP4 videos", offered, lambda path: self.save(path, overwrite=is_file(path))
            )

    def _follow(self, job: Job) -> None:
        self.job = job
        job.ended.connect(self._end)

    def _film(self, path: Path, overwrite: bool, source: VideoSource) -> None:
        with reporting(self._context.report):
            self._renderer, ticks = VideoRenderer(self._context, source), source.frame_ticks()
            self._ticks, self._frames = ticks[::-1], queue.Queue(4)
            work = partial(encode, self._frames, len(ticks), path, overwrite)
            self._follow(self._context.jobs.start(work, self._announce, title=f"Saving {path.name}"))
            self._timer.start(0)

    def _draw(self) -> None:
        """A pause after each frame leaves time to the controls."""
        if not (self._renderer and self._ticks and self.job):
            return
        began = time.monotonic()
        if self._context.controls.engaged:
            self._context.say("The video waits while a device is engaged")
        elif not self._frames.full():
            tick = self._ticks.pop()
            if not self._last or self._last[0] != tick:
                try:
                    image = self._renderer.frame(tick)
                except Exception:
                    self.job.cancel()  # or it would wait for ever
                    raise
                self._last = tick, bytes(image.constBits())
            self._frames.put(self._last[1])
        self._timer.start(5 + round(200 * (time.monotonic() - began)))

    def _end(self) -> None:
        if self._renderer:
            self._renderer.close()
        self.job = self._renderer = self._last = None

    def _announce(self, path: Path) -> None:
        tell_saved(self._context, path)
        self.saved.emit(path)
