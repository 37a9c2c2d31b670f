"""Teleoperation and the ball, as tabs of the Fly workspace."""

from functools import partial

from met_gui.console.features import Feature, Host
from met_gui.console.teleoperation.ball_panel import BallPanel
from met_gui.console.teleoperation.clutch_key import ClutchKey
from met_gui.console.teleoperation.drawing import BallDrawing
from met_gui.console.teleoperation.lead_panel import LeadPanel
from met_gui.console.teleoperation.lead_strip import LeadStrip
from met_gui.console.teleoperation.mouse_game import MouseGame
from met_gui.console.teleoperation.playground import Playground
from met_gui.console.teleoperation.stylus import Stylus
from met_gui.console.widgets.parts import menu
from met_gui.console.window.workspaces import PanelMaker


def install(host: Host) -> Feature:
    BallDrawing(host.shown, host.view)
    host.view.run_drawings.append(lambda shown, view, _: BallDrawing(shown, view))
    stylus = Stylus(host)
    playground, key = Playground(host, stylus), ClutchKey(stylus, host.shown)
    game = MouseGame(host, stylus, playground)
    panels: dict[str, PanelMaker] = {
        "Teleoperation": partial(LeadPanel, host, stylus, playground),
        "Ball": partial(BallPanel, host, playground, game),
    }
    wall = playground.add_wall, playground.remove_wall
    menus = [
        menu("Tele&operation", host.window, *stylus.actions, None, *wall, None, playground.open_default),
        menu("&Ball", host.window, game.play, *playground.ball_actions),
    ]
    strips = [LeadStrip(host.shown, stylus, game)]
    return Feature(
        panels, tabs={"Fly": tuple(panels)}, menus={"Fly": menus}, strips=strips, close=partial(key.listen, False)
    )
