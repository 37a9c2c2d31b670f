"""The Motion workspace."""

from met_gui.console.features import Feature, Host


def install(host: Host) -> Feature:
    return Feature()
