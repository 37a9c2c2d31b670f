"""The Fly workspace: moving the tool rather than the joints."""

from met_gui.console.features import Feature, Host
from met_gui.console.flying.desk import FlyingDesk
from met_gui.console.flying.hand_panel import HandPanel
from met_gui.console.flying.jacobian_panel import JacobianPanel
from met_gui.console.flying.path_panel import PathPanel
from met_gui.console.flying.solver_panel import SolverPanel
from met_gui.console.window.workspaces import PanelMaker, Workspace


def install(host: Host) -> Feature:
    desk = FlyingDesk(host)
    panels: dict[str, PanelMaker] = {
        "Fly": lambda: HandPanel(desk),
        "Path": lambda: PathPanel(desk),
        "Solver": lambda: SolverPanel(desk),
        "Jacobian": lambda: JacobianPanel(desk.cockpit),
    }
    tip = "Move the tool: drag it, fly it, or teach it a path"
    workspace = Workspace(tip, tuple(panels), 52, True, 0.23, joints_width=38, left=("Joints", "Events"))
    return Feature(panels, workspace, menus={"Fly": desk.menu_entries()}, close=desk.close)
