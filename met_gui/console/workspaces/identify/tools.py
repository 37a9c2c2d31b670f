"""The actions of the Identify workspace, the log that they work on, and their results."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from PySide6.QtCore import QObject, QTimer, Signal

from met_gui.console.formatting import sentence_about
from met_gui.console.jobs import JobSlot
from met_gui.console.state.loading import OpenedRecording, prepare_log, prepare_recording
from met_gui.console.widgets.parts import action, enable, switch
from met_gui.console.worker import Progress, in_worker
from met_gui.console.workspaces.identify.model_changes import ModelChanges
from met_gui.console.workspaces.plugin import WindowContext
from met_gui.errors import MetError
from met_gui.logs.reader import read_log
from met_gui.model.loading import model_path
from met_gui.paths import RESOURCES
from met_gui.recording.run import Run, last_minute

if TYPE_CHECKING:
    from met_gui.analysis.identification.comparison import Comparison
    from met_gui.analysis.identification.result import Identified
    from met_gui.analysis.identification.signals import Signals

EXAMPLE_ARM, EXAMPLE_LOG = "puma560", RESOURCES / "logs" / "puma560-simulated.csv"
LAST_MINUTE = "The last minute of the live arm"
_Result = TypeVar("_Result")


class IdentificationTools(QObject):
    changed = Signal()

    def __init__(self, context: WindowContext) -> None:
        super().__init__(context.window)
        self._context, self._runs = context, context.runs
        self.job = JobSlot(context.jobs, self.changed.emit)
        self._changes = ModelChanges(context, self.job)
        self.log: OpenedRecording | None = None  # it outlasts its replay, which Apply ends
        self.uses_log, self._awaits_example = False, False
        self.found: Identified | None = None
        self._minute: Run | None = None  # what that was found from, while no file holds it
        self.comparison: Comparison | None = None
        self.earlier_comparison: Comparison | None = None  # of the same log, with the model as it was then
        self.refusals = {"Identify": "", "Compare": ""}
        self._compared: object = None

        tip = "Open the PUMA 560 with a simulated log of one that is worn"
        self.example = action(self, "Open the &example log", tip, self._open_example, short="Example")
        tip = "Put the log on show again, to watch it or to take a plant from it"
        self.replay = action(self, "Replay the &log", tip, self._replay, short="Replay")
        tip = "Play the log's commands through the model, and overlay the two"
        self.compare = action(self, "&Compare with the log", tip, self._compare, short="Compare")
        tip = "Fit every drive's rotor inertia and friction to the log"
        self.identify = action(self, "&Identify the drives", tip, self._identify, short="Identify")
        tip = "Also fit the mass and the centre of what the tool holds"
        self.with_payload = switch(self, "With a &payload", tip, lambda _: None)
        tip = "Also fit the gains that the drives had, from the log's commands"
        self.with_gains = switch(self, "With the drives' &gains", tip, lambda _: None)
        tip = "Give the arm these values. Undo takes them back, and File ▸ Save the arm keeps them"
        self.apply = action(self, "&Apply the identified values", tip, self._ask_to_apply, short="Apply")
        tip = "Go on to find gains for the arm as it now is"
        self.tune = action(self, "Tune it", tip, partial(context.workspaces.enter, "Tune"))
        self._runs.arm_taken.connect(self._follow_arm)
        self._runs.switched.connect(self._follow_replay)
        self.changed.connect(self._refresh)
        self._refresh()

    @property
    def is_applied(self) -> bool:
        model = self._runs.arm.engine.model
        return self.found is not None and self.found.applied_to(model) == model

    @property
    def comparison_is_stale(self) -> bool:
        return self._compared != self._runs.arm.engine.readback.tuned_model()

    def use_last_minute(self) -> None:
        self.choose(uses_log=False)

    def choose(self, *, uses_log: bool) -> None:
        if uses_log != self.uses_log:
            self.uses_log = uses_log and self.log is not None
            self._forget()

    def _forget(self) -> None:
        self.job.cancel()
        self.found = self._minute = self.comparison = self.earlier_comparison = None
        self.refusals = dict.fromkeys(self.refusals, "")
        self.changed.emit()

    def _refresh(self) -> None:
        enable(not self.job.busy, self.compare, self.identify)
        applied = self.is_applied
        self.apply.setEnabled(self.found is not None and not applied and not self.job.busy)
        self.tune.setEnabled(applied)
        self.replay.setEnabled(self.log is not None and self._runs.replay is None)

    def _follow_arm(self) -> None:
        if self._changes.is_changing:
            self.job.cancel()
            self.changed.emit()
            return
        self.log, self.uses_log = None, False
        self._forget()
        if self._awaits_example and self._runs.arm.path == model_path(EXAMPLE_ARM):
            QTimer.singleShot(0, self, self._open_example)
        self._awaits_example = False

    def _follow_replay(self) -> None:
        if (replay := self._runs.replay) and replay.recording is not self.log:
            self.log, self.uses_log = replay.recording, True
            self._forget()
        self._refresh()

    def _replay(self) -> None:
        if self.log:
            self._runs.show_recording(self.log)

    def _open_example(self) -> None:
        arm = self._runs.arm
        if arm.path != model_path(EXAMPLE_ARM):
            self._awaits_example = True
            self._context.files.open(EXAMPLE_ARM)
            return
        model = arm.engine.readback.tuned_model()
        self.job.start(
            lambda _: prepare_log(read_log([EXAMPLE_LOG], model), arm.scene),
            self._runs.show_recording,
            title=f"Opening {EXAMPLE_LOG.name}",
        )

    def _fetching(self, *, with_tool_load: bool = True) -> Callable[[], tuple["Signals", Run | None]]:
        """Return the work that gives the signals, with the last minute if they are of that."""
        log, engine = self.log if self.uses_log else None, self._runs.arm.engine
        model = engine.readback.tuned_model()

        def fetch() -> tuple["Signals", Run | None]:
            from met_gui.analysis.identification.signals import signals_of

            run = log.run if log else last_minute(engine)
            if not run.telemetry.ticks:
                raise MetError("the arm has not run yet; run it, or open a log")
            signals = signals_of(model, run, with_tool_load=with_tool_load)
            return (replace(signals, source=log.name), None) if log else (signals, run)

        return fetch

    def _begin(
        self, panel: str, title: str, work: Callable[[Progress], _Result], take: Callable[[_Result | None], None]
    ) -> None:
        def end(result: _Result | None, refusal: str = "") -> None:
            self.refusals[panel] = refusal
            take(result)
            self.changed.emit()

        if self._context.workspaces.current != "Identify":
            self._context.workspaces.enter("Identify")
        self._context.workspaces.reveal(panel)
        model = self._runs.arm.engine.model
        self.job.start(work, end, title=title, failed=lambda reason: end(None, sentence_about(model, reason)))

    def _identify(self) -> None:
        payload, gains = self.with_payload.isChecked(), self.with_gains.isChecked()
        fetch = self._fetching(with_tool_load=not payload)

        def work(progress: Progress) -> tuple["Identified", Run | None]:
            from met_gui.analysis.identification.drives import identify

            signals, minute = fetch()
            return in_worker(progress, identify, signals, payload=payload, gains=gains, progress=progress), minute

        def take(result: tuple["Identified", Run | None] | None) -> None:
            self.found, self._minute = result or (None, None)

        self._begin("Identify", "Identifying the drives", work, take)

    def _compare(self) -> None:
        fetch, model = self._fetching(), self._runs.arm.engine.readback.tuned_model()
        skew = self.found.skew if self.found and self.found.skew_error else 0.0

        def work(progress: Progress) -> "Comparison":
            from met_gui.analysis.identification.comparison import compare

            if (signals := fetch()[0]).benches:  # simulating one in this process would hold the window up
                return in_worker(progress, compare, signals, skew, progress)
            return compare(signals, skew, progress)

        def take(comparison: "Comparison | None") -> None:
            if model != self._compared:
                self.earlier_comparison = self.comparison if self.uses_log else None
            self.comparison, self._compared = comparison, model

        self._begin("Compare", "Comparing the model with the log", work, take)

    def _ask_to_apply(self) -> None:
        if self.found and self._minute is not None:
            self._changes.save_minute(self._minute, "-identified", partial(self._open_minute, self.found))
        elif self.found:
            self._changes.ask_first("Apply the identified values", partial(self._apply, self.found))

    def _open_minute(self, found: "Identified", path: Path) -> None:
        """Make the recording of the identified minute the log, and then apply."""

        def go_on(saved: OpenedRecording) -> None:
            self.log, self.uses_log, self.found, self._minute = saved, True, replace(found, source=saved.name), None
            self.comparison = self.earlier_comparison = None  # they were of another minute
            self.changed.emit()
            self._ask_to_apply()

        self.job.start(partial(prepare_recording, path), go_on, title=f"Opening {path.name}")

    def _apply(self, found: "Identified") -> None:
        if found is not self.found:  # the answer was for other values
            return
        try:
            model = found.applied_to(self._runs.arm.engine.readback.tuned_model())
            self._changes.make("the identified values", model)
        except MetError as error:
            self._runs.controls.refuse(str(error))
        else:
            self._context.say(f"The arm has the values identified from {found.source}. Ctrl+Z takes them back.")
