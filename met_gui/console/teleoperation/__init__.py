"""Teleoperation and the ball, as tabs of the Fly workspace."""

from met_gui.console.features import Feature, Host
from met_gui.console.teleoperation.drawing import Drawing


def install(host: Host) -> Feature:
    Drawing(host.shown, host.view)
    return Feature()
