"""The Fly workspace: moving the tool rather than the joints."""

from met_gui.console.features import Feature, Host
from met_gui.console.workspaces import Workspace


def install(host: Host) -> Feature:
    return Feature(workspace=Workspace("Fly the tool", ("Events",), 52, True, 0.2, joints_width=40))
