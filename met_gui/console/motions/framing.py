"""Keeping the ghost in view while a motion poses it."""

import numpy as np
from PySide6.QtCore import QObject

from met_gui.console.motions.studio import Studio
from met_gui.model.geometry import Array
from met_gui.scene.picture import Picture

_POSES = 24
_FARTHEST_OUT = 0.97  # of the way to the view's edge


class Framing(QObject):
    """The view takes in the whole motion at once, so that it does not creep while the user scrubs."""

    def __init__(self, studio: Studio) -> None:
        super().__init__(studio)
        self._studio, self._view = studio, studio.host.view
        self._sweep: list[Array] = []
        self._swept: object = None
        self._view.add_layer(self._add_sweep)
        studio.cursor_moved.connect(self._follow)

    def _add_sweep(self, picture: Picture) -> None:
        picture.framed.extend(self._sweep if self._studio.has_ghost else [])

    def _outline(self, time: float) -> Array:
        shown = self._studio.shown
        scene = shown.subject.scene
        return scene.subject(scene.link_poses(self._studio.pose_at(time), shown.instant.others))

    def _follow(self) -> None:
        studio = self._studio
        if not studio.has_ghost:
            return
        if self._swept is not studio.pattern:
            times = np.linspace(0.0, studio.motion.duration, _POSES if studio.pattern.joints else 0)
            self._swept, self._sweep = studio.pattern, [self._outline(time) for time in times]
        if any(self._view.camera.share_of_view(points) > _FARTHEST_OUT for points in self._sweep):
            self._view.fit_unless_placed()
