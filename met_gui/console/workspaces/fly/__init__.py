"""The Fly workspace: moving the tool rather than the joints."""

from met_gui.console.live_plots.arrangement import Arrangement
from met_gui.console.workspaces.fly.capture_panel import CapturePanel
from met_gui.console.workspaces.fly.panels import HandPanel, JacobianPanel, SolverPanel
from met_gui.console.workspaces.fly.path_panel import PathPanel
from met_gui.console.workspaces.fly.tools import FlyTools
from met_gui.console.workspaces.layout import PanelMaker, Workspace
from met_gui.console.workspaces.plugin import Plugin, WindowContext

_PLOTS = Arrangement.of(("tool.x",), ("tool.y",), ("tool.z",), (".rate",))


def install(context: WindowContext) -> Plugin:
    tools = FlyTools(context)
    panels: dict[str, PanelMaker] = {
        "Fly": lambda: HandPanel(tools),
        "Path": lambda: PathPanel(tools),
        "Solver": lambda: SolverPanel(tools),
        "Jacobian": lambda: JacobianPanel(tools.cartesian),
    }
    tip = "Move the tool: drag it, fly it, teach it a path, or capture and berth a payload"
    left = "Joints", "Capture", "Events"
    workspace = Workspace(tip, tuple(panels), 52, True, 0.23, joints_width=38, left=left, plots=_PLOTS)
    panels["Capture"] = lambda: CapturePanel(tools)
    return Plugin(panels, workspace, menus={"Fly": tools.menu_entries()}, close=tools.close)
