"""The Fly workspace: moving the tool rather than the joints."""

from met_gui.console.features import Feature, Host


def install(host: Host) -> Feature:
    return Feature()
