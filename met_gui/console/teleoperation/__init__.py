"""Hand controllers and remote operation, as tabs of the Fly workspace."""

from met_gui.console.features import Feature, Host


def install(host: Host) -> Feature:
    return Feature()
