"""The Review workspace: the demos, their captions, presentation mode, screenshots and videos."""

from functools import partial

from met_gui.console.features import Feature, Host
from met_gui.console.review.director import Director
from met_gui.console.review.gallery import Gallery
from met_gui.console.review.presentation import Presentation
from met_gui.console.review.screenshots import screenshot_action
from met_gui.console.review.video import VideoMaker
from met_gui.console.window.workspaces import Workspace

_TIP = "Play the demos, present them, and save pictures and videos"


def install(host: Host) -> Feature:
    director = Director(host)
    presentation = Presentation(host, director)
    keeping = screenshot_action(host), VideoMaker(host).action

    def close() -> None:
        presentation.set_presenting(False)
        director.strike()

    return Feature(
        {"Demos": partial(Gallery, host, (presentation.present, *keeping))},
        Workspace(_TIP, ("Requirements", "Joints", "Servo", "Events"), 42, True, 0.24, left=("Demos",)),
        menus={"Review": (host.files.demos, None, presentation.present, *presentation.steps, None, *keeping)},
        close=close,
    )
