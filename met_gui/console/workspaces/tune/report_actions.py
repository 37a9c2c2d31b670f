"""The actions that write the report of the displayed run, and open it in the browser."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QUrl
from PySide6.QtGui import QDesktopServices

from met_gui.console.runs.recording import RecordingNames
from met_gui.console.state.run_manager import RunManager, displayed_run
from met_gui.console.widgets.notices import Offer
from met_gui.console.widgets.parts import action
from met_gui.console.worker import Progress, in_worker
from met_gui.scenario.player import ScenarioPlayer

if TYPE_CHECKING:
    from met_gui.analysis.studies.findings import Findings


class ReportActions(QObject):
    def __init__(self, runs: RunManager, names: RecordingNames) -> None:
        super().__init__(runs)
        self._runs, self._names = runs, names
        self.job = runs.job_slot()
        self.path: Path | None = None
        self.findings: Callable[[], Findings | None] = lambda: None  # of the study that is open
        tip = "Write one HTML page about the last minute, or the recording in replay, with any study of that arm"
        self.make = action(self, "Make a &report", tip, self._begin, "Ctrl+Shift+M", short="Report")
        self.open = action(self, "&Open the report", "Show the last report in the browser", self._open, short="Open")
        self.open.setEnabled(False)
        self.offer = Offer("Report", self.open)
        runs.display.readouts_due.connect(lambda: self.make.setEnabled(not (self.job.busy or runs.log)))

    def _begin(self) -> None:
        runs = self._runs
        fetch, arm = displayed_run(runs), runs.display.model.name
        recording = runs.replay.recording.path if runs.replay else None
        player = None if runs.replay else runs.arm.script
        playing = player.scenario.name if isinstance(player, ScenarioPlayer) and not player.finished else ""
        findings = self.findings()

        def work(progress: Progress) -> Path:
            from met_gui.analysis.report.page import write_report
            from met_gui.analysis.studies.pages import report_section
            from met_gui.features.controller import loading
            from met_gui.features.controller.commands import controllers_among
            from met_gui.scene.portrait import draw_portrait

            run, path = fetch(progress), self._names.fresh_path(arm, "-report", ".html")
            allowed = list(filter(loading.is_allowed, controllers_among(event.command for event in run.events)))
            of_this_arm = findings and findings.study.scenario.model.name == arm
            study = in_worker(progress, report_section, findings) if findings and of_this_arm else None
            in_worker(
                progress,
                write_report,
                *(run, path, draw_portrait, progress),
                recording=recording,
                allowed=allowed,
                scenario=playing,
                study=study,
            )
            return path

        self.job.start(work, self._offer, title="Writing the report")

    def _offer(self, path: Path) -> None:
        self.path = path.absolute()
        self.open.setEnabled(True)
        self.offer.say(f"{path.name} in {self.path.parent}")

    def _open(self) -> None:
        if self.path and QDesktopServices.openUrl(QUrl.fromLocalFile(self.path)):
            self.offer.hide()
        else:
            self._runs.controls.refuse(f"No browser could be started; open {self.path} yourself")
