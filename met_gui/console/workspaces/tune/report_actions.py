"""The actions that write the report of the displayed run, and open it in the browser."""

from pathlib import Path

from PySide6.QtCore import QObject, QUrl
from PySide6.QtGui import QDesktopServices

from met_gui.console.runs.recording import RecordingNames
from met_gui.console.state.run_manager import RunManager, displayed_run
from met_gui.console.widgets.notices import Offer
from met_gui.console.widgets.parts import action
from met_gui.console.worker import Progress, in_worker


class ReportActions(QObject):
    def __init__(self, runs: RunManager, names: RecordingNames) -> None:
        super().__init__(runs)
        self._runs, self._names = runs, names
        self.job = runs.job_slot()
        self.path: Path | None = None
        tip = "Write one HTML page about the last minute, or about the recording in replay"
        self.make = action(self, "Make a &report", tip, self._begin, "Ctrl+Shift+M", short="Report")
        self.open = action(self, "&Open the report", "Show the last report in the browser", self._open, short="Open")
        self.open.setEnabled(False)
        self.offer = Offer("Report", self.open)
        runs.display.readouts_due.connect(lambda: self.make.setEnabled(not self.job.busy))

    def _begin(self) -> None:
        runs = self._runs
        fetch, arm = displayed_run(runs), runs.display.model.name
        recording = runs.replay.recording.path if runs.replay else None

        def work(progress: Progress) -> Path:
            from met_gui.analysis.report.page import write_report
            from met_gui.scene.portrait import draw_portrait

            run, path = fetch(progress), self._names.fresh_path(arm, "-report", ".html")
            in_worker(progress, write_report, run, path, draw_portrait, progress, recording=recording, overwrite=False)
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
