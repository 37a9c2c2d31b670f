"""Other runs, laid over the displayed one for comparison."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from met_gui.console.live_plots.panel import PlotsPanel
from met_gui.console.live_plots.timeline import Overlay
from met_gui.console.runs.recording import RecordingNames
from met_gui.console.state.run_manager import RunManager, displayed_run
from met_gui.console.widgets.dialogs import Dialogs, file_kind
from met_gui.console.widgets.fields import number_field
from met_gui.console.widgets.notices import Strip
from met_gui.console.widgets.parts import action, button, close_button, enable, label
from met_gui.model.geometry import Array
from met_gui.recording.reader import read_recording
from met_gui.recording.run import Run

_LONGEST_SHIFT = 1e6  # [s]
_MOST_OVERLAYS = 4


@dataclass
class _OtherRun:
    run: Run
    name: str
    lead: float = 0.0  # [s] of a scenario that went before the part that was kept
    shift: int = 0  # [ticks] of the displayed run, from its start to this one's


class OverlayBar(Strip):
    """Overlays stay through a change of run, so that a scenario can be run again against them.

    The newest is also the ghost, and is the one that the bar shifts and removes.
    """

    def __init__(self, runs: RunManager, plots: PlotsPanel, dialogs: Dialogs, names: RecordingNames) -> None:
        super().__init__("Overlay")
        self._runs, self._display, self._controls = runs, runs.display, runs.controls
        self._plots, self._dialogs, self._names = plots, dialogs, names
        self._others: list[_OtherRun] = []
        self._kept = 0
        tip = "Lay a recording over this run, in the plots and as the ghost"
        self.choose = action(self, "&Overlay a recording…", tip, self._ask, "Ctrl+Shift+O", short="Overlay…")
        tip = "Keep the last minute, or the recording in replay, to compare the next run with"
        self.keep = action(self, "Keep this r&un as an overlay", tip, self._keep)
        tip = "Put the newest overlay's start at this moment"
        self.start_now = action(self, "Start the overlay no&w", tip, self._from_now, short="Start now")
        self.remove = action(self, "Re&move the overlay", "Remove the newest overlay", self._remove, icon="close")
        tip = "Seconds by which the newest overlay starts after this run; negative is before"
        self.shift = number_field("Overlay shift", tip, self._enter_shift, runs.controls.refuse, "s", 8)
        self.add(
            label("Shift", "muted"), self.shift, label("s", "muted"), button(self.start_now), close_button(self.remove)
        )
        runs.display.run_changed.connect(self._follow_run)
        self._show()

    def open(self, path: Path) -> None:
        lay_over = partial(self.lay_over, name=path.name)
        self._controls.jobs.start(partial(read_recording, path), lay_over, title=f"Opening {path.name}")

    def lay_over(self, run: Run, name: str, first_tick: int | None = None) -> None:
        """``first_tick`` is that of the scenario whose last minute it is."""
        if not run.telemetry.ticks or not self._shared_joints(run):
            lack = f"no joint of {self._display.model.name}" if run.telemetry.ticks else "no samples"
            self._controls.refuse(f"{name} has {lack}, so there is nothing to compare; choose another recording")
            return
        if len(self._others) >= _MOST_OVERLAYS:
            self._controls.refuse(f"{_MOST_OVERLAYS} runs are overlaid, which is the most; remove one first")
            return
        display, theirs = self._display, run.telemetry
        lead = 0.0 if first_tick is None else (theirs.ticks.start - first_tick) * theirs.step
        self._others.append(_OtherRun(run, name, lead))
        gone_by = (display.instant.tick - display.run.first_tick) * display.run.telemetry.step
        is_over = first_tick is None and not display.run.recorded and gone_by > len(theirs.ticks) * theirs.step
        (self._from_now if is_over else self._show)()  # at the live run's start it would never be seen

    def _ask(self) -> None:
        kinds = [file_kind("Recordings", ".mcap")]
        self._dialogs.ask_to_open("Overlay a recording", kinds, self._names.nearest_folder(), self.open)

    def _keep(self) -> None:
        self._kept += 1
        name = self._runs.replay.recording.name if self._runs.replay else f"Run {self._kept}"
        first_tick = self._display.run.first_tick if self._runs.arm.script and not self._runs.replay else None
        self._controls.jobs.start(displayed_run(self._runs), partial(self.lay_over, name=name, first_tick=first_tick))

    def _shared_joints(self, run: Run) -> dict[int, int]:
        """Return the overlay's column for each joint that it has, by the joint's place."""
        names = enumerate(joint.name for joint in self._display.model.moving_joints)
        return {place: run.telemetry.column(f"{name}.position") for place, name in names if f"{name}.position" in run}

    def _follow_run(self) -> None:
        if self._others:
            self._others = [replace(each, shift=0) for each in self._others if self._shared_joints(each.run)]
            self._show()

    def _from_now(self) -> None:
        run = self._display.run
        lead = round(self._others[-1].lead / run.telemetry.step)
        self._set_shift(self._display.instant.tick - run.first_tick - lead)

    def _enter_shift(self, seconds: float) -> None:
        if abs(seconds) > _LONGEST_SHIFT:
            self._controls.refuse(f"The overlay's shift cannot be {seconds:g}; choose within ±{_LONGEST_SHIFT:.0f} s")
        else:
            self._set_shift(round(seconds / self._display.run.telemetry.step))

    def _set_shift(self, ticks: int) -> None:
        for newest in self._others[-1:]:
            newest.shift = ticks
        self._show()

    def _remove(self) -> None:
        del self._others[-1:]
        self._show()

    def _show(self) -> None:
        run, others, overlays = self._display.run, self._others, []
        for other in others:
            theirs = other.run.telemetry
            start = round((theirs.ticks.start * theirs.step - other.lead) / run.telemetry.step)
            overlays.append(Overlay(theirs, other.name.removesuffix(".mcap"), run.first_tick + other.shift - start))
        self._plots.set_overlays(overlays)
        enable(bool(others), self.start_now, self.remove)
        self._display.set_ghost(
            partial(self._pose, others[-1], self._shared_joints(others[-1].run)) if others else None
        )
        if not others:
            self.hide()
            return
        self.shift.show_figure(f"{others[-1].shift * run.telemetry.step:.3f}")
        names = [other.name for other in others]
        more = f" and {len(names) - 1} more" * (len(names) > 1)
        self.say(names[-1] + more, f"The ghost is {names[-1]}. The faint traces are {', '.join(names)}")

    def _pose(self, other: _OtherRun, columns: dict[int, int]) -> Array:
        """Before its start and after its end, the ghost stands still."""
        display, theirs = self._display, other.run.telemetry
        seconds = (
            display.instant.tick - display.run.first_tick - other.shift
        ) * display.run.telemetry.step - other.lead
        tick = theirs.ticks[min(max(round(seconds / theirs.step), 0), len(theirs.ticks) - 1)]
        pose = display.instant.positions.copy()
        pose[list(columns)] = theirs.read(tick, tick + 1, list(columns.values()))[1][0]
        return np.where(np.isnan(pose), display.instant.positions, pose)  # a log may have gaps
