"""The Identify workspace: comparing the model with a log, identifying its drives, and planning the experiment."""

from functools import partial

from met_gui.console.live_plots.arrangement import Arrangement
from met_gui.console.widgets.parts import menu
from met_gui.console.workspaces.identify.panels import ComparePanel, IdentifyPanel
from met_gui.console.workspaces.identify.planning import Planner, PlanPanel
from met_gui.console.workspaces.identify.tools import IdentificationTools
from met_gui.console.workspaces.layout import PanelMaker, Workspace
from met_gui.console.workspaces.plugin import Plugin, WindowContext

_TIP = "Match the model to a log of the real arm"
_PLOTS = Arrangement.of((".position", ".command"), (".torque",))
_WORKSPACE = Workspace(_TIP, ("Identify", "Compare", "Plan", "Events"), 112, True, 0.25, left=(), plots=_PLOTS)


def install(context: WindowContext) -> Plugin:
    tools = IdentificationTools(context)
    planner = Planner(context, tools.use_last_minute)
    entries = (
        *(tools.example, tools.replay, None),
        *(tools.compare, tools.identify, tools.with_payload, tools.with_gains, tools.apply, None),
        *(planner.plan, planner.export, planner.run),
    )
    panels: dict[str, PanelMaker] = {
        "Identify": partial(IdentifyPanel, context, tools),
        "Compare": partial(ComparePanel, context, tools),
        "Plan": partial(PlanPanel, context, planner),
    }
    return Plugin(panels, _WORKSPACE, menus={"Tune": [menu("&Identify", context.window, *entries)]})
