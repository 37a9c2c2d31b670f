"""The Study workspace: building a study, running it, and reading what it found."""

from functools import partial

from met_gui.console.live_plots.arrangement import Arrangement
from met_gui.console.widgets.parts import menu
from met_gui.console.workspaces.layout import PanelMaker, Workspace
from met_gui.console.workspaces.plugin import Plugin, WindowContext
from met_gui.console.workspaces.studies.cases_panel import CasesPanel
from met_gui.console.workspaces.studies.editor import StudyEditor
from met_gui.console.workspaces.studies.findings_panel import FindingsPanel
from met_gui.console.workspaces.studies.study_panel import StudyPanel

_TIP = "Run a scenario over many gains, payloads and tolerances"
_LEFT, _RIGHT = ("Study", "Requirements"), ("Findings", "Cases")
_PLOTS = Arrangement.of((".position", ".command"))  # one, since the findings leave half of the width
_WORKSPACE = Workspace(_TIP, _RIGHT, 104, True, 0.22, joints_width=48, left=_LEFT, plots=_PLOTS)


def install(context: WindowContext) -> Plugin:
    editor = StudyEditor(context)
    context.files.study_chosen.connect(editor.open)
    context.tuning.reporting.findings = lambda: None if editor.stale else editor.findings
    entries = (
        *(editor.new, editor.save, editor.save_as, None, editor.run, editor.cancel, None),
        *(editor.open_worst, editor.open_chosen, editor.export),
    )
    panels: dict[str, PanelMaker] = {
        "Study": partial(StudyPanel, editor),
        "Findings": partial(FindingsPanel, editor),
        "Cases": partial(CasesPanel, editor),
    }
    return Plugin(
        panels, _WORKSPACE, menus={"Simulation": [menu("Stud&y", context.window, *entries)]}, close=editor.close
    )
