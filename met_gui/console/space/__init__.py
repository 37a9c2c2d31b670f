"""The Space workspace: the base, payloads, constraints and flexible links."""

from met_gui.console.features import Feature, Host


def install(host: Host) -> Feature:
    return Feature()
