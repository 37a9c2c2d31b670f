"""Makes and connects the tools that record, replay and script a run."""

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QWidget

from met_gui.console.charts.export import ChartFiles
from met_gui.console.live_plots.panel import LivePlots
from met_gui.console.preferences import Preferences
from met_gui.console.runs.arm_files import ArmFiles, FileOffers
from met_gui.console.runs.log_files import LogOpener
from met_gui.console.runs.overlays import OverlayBar
from met_gui.console.runs.recording import RecordingNames, RecordSwitch
from met_gui.console.runs.replay_bars import ReplayBar
from met_gui.console.runs.requirement_actions import RequirementActions
from met_gui.console.runs.requirement_set import RequirementSet
from met_gui.console.runs.run_actions import RunActions, ScriptBar
from met_gui.console.runs.run_files import RunFiles, Trajectories
from met_gui.console.state.run_manager import RunManager


class RunTools(QObject):
    def __init__(
        self, runs: RunManager, files: ArmFiles, run: RunActions, plots: LivePlots, preferences: Preferences
    ) -> None:
        super().__init__(runs)
        display, controls, dialogs = runs.display, runs.controls, files.dialogs
        self.names = RecordingNames(preferences)
        self.record = RecordSwitch(display, controls, self.names, self)
        self.requirements = RequirementSet(runs)
        self.run_files = RunFiles(runs, files, self.names, self.requirements)
        self.requirement_actions = RequirementActions(runs, self.requirements, files, self.run_files, plots)
        self.chart_files = ChartFiles(dialogs, controls.jobs, self.run_files.offered)
        self.trajectories = Trajectories(display, controls, dialogs)
        self.overlay = OverlayBar(runs, plots, dialogs, self.names)
        self.logs = LogOpener(runs, files)
        self.replay = ReplayBar(runs, run, self.overlay.choose, self.logs.remap, files.repeat)
        self.script = ScriptBar(display, controls, files.run_again)
        self.offers = FileOffers(runs, files)
        self.strips: list[QWidget] = [*self.offers.strips, self.record.strip, self.overlay, self.script, self.replay]

        runs.leaving.connect(self.record.finish)
        runs.arm_taken.connect(self.script.follow)
        files.trajectory_chosen.connect(self.trajectories.play)
        self.record.started.connect(self.offers.saved.hide)
        for saved in (self.record.saved, self.run_files.saved):
            saved.connect(self.offers.offer_saved)
