"""Optional overlays: the workspace, the manipulability ellipsoid and the joints' contributions."""

import numpy as np
from PySide6.QtCore import QObject
from PySide6.QtGui import QAction

from met_gui.console.formatting import compact, spoken
from met_gui.console.jobs import JobSlot
from met_gui.console.widgets.parts import switch
from met_gui.console.worker import in_worker
from met_gui.console.workspaces.fly.controller import CartesianController
from met_gui.model.geometry import Array
from met_gui.motion.dexterity import joint_contributions, velocity_ellipsoid
from met_gui.motion.workspace import Workspace, sample_workspace
from met_gui.scene import props, strokes
from met_gui.scene.mesh import transformed
from met_gui.scene.picture import Label, Picture

_ELLIPSOID_TIME = 0.25  # [s] of travel that its radii stand for
_ARROW = 150.0  # [pixels] for the longest contribution
_AT_REST = 0.02  # of the hand controller's speed
_SLIGHT = 0.08  # of the longest; shorter arrows have no label
_JOINT_COLOURS = (  # after Okabe and Ito
    (0.90, 0.62, 0.0),
    (0.34, 0.71, 0.91),
    (0.0, 0.62, 0.45),
    (0.80, 0.47, 0.65),
    (0.84, 0.37, 0.0),
    (0.20, 0.50, 0.85),
    (0.70, 0.66, 0.15),
)


class Overlays(QObject):
    def __init__(self, cartesian: CartesianController) -> None:
        super().__init__(cartesian)
        self._cartesian = cartesian
        self.workspace: Workspace | None = None
        self._slot = JobSlot(cartesian.controls.jobs)
        self._asked: list[QAction] = []
        self._was_moving = False
        self.actions = self.reachable, self.dexterous, self.ellipsoid, self.contributions = [
            switch(self, text, tip, lambda _: self._switch())
            for text, tip in (
                ("&Reachable workspace", "Show an estimate of where the tool can go"),
                ("&Dexterous workspace", "Show an estimate of where the tool can take any attitude"),
                ("Manipulability &ellipsoid", "Show the tool's velocities for joint rates of unit length"),
                ("&Joints' contributions", "Show each joint's share of the tool's velocity"),
            )
        ]
        cartesian.display.run_changed.connect(self._take_arm)
        cartesian.changed.connect(self._refresh)

    def draw(self, picture: Picture) -> None:
        if not (self._cartesian.is_main(picture) and any(each.isChecked() for each in self.actions)):
            return
        notes = self._draw_workspace(picture, self.workspace) if self.workspace else []
        if self._cartesian.mechanism.size:
            notes += [self._draw_ellipsoid(picture)] if self.ellipsoid.isChecked() else []
            notes += [self._draw_contributions(picture)] if self.contributions.isChecked() else []
        picture.labels += [Label(note, picture.bottom_left) for note in notes]

    def _jacobian(self) -> Array:
        """In the world's axes."""
        jacobian = self._cartesian.mechanism.jacobian(self._cartesian.display.instant.positions)
        return np.kron(np.eye(2), self._cartesian.base[:3, :3]) @ jacobian

    def _shares(self) -> Array | None:
        """Return each joint's share of the tool's velocity, or None at rest."""
        display = self._cartesian.display
        if (rates := display.latest(*(f"{joint.name}.rate" for joint in display.model.moving_joints))) is None:
            return None
        shares = joint_contributions(self._jacobian(), rates)[:, :3]
        return shares if np.abs(shares).max() > _AT_REST * self._cartesian.speeds.linear else None

    def _draw_workspace(self, picture: Picture, workspace: Workspace) -> list[str]:
        points, camera, notes = transformed(self._cartesian.base, workspace.points), picture.camera, []
        if self.reachable.isChecked() or self.dexterous.isChecked():
            picture.framed.append(points)
        if self.reachable.isChecked():
            picture.lines.append(props.cloud(points, picture.palette.selection, camera, 2.5, 0.7))
            notes.append(f"Small dots: reachable, on a grid of {workspace.spacing:.2g} m (an estimate)")
        if self.dexterous.isChecked():
            picture.lines.append(props.cloud(points[workspace.dexterous], picture.palette.trail, camera, 4.5, 0.8))
            found = workspace.dexterous.any()
            notes.append("Large dots: dexterous (an estimate)" if found else "No point of the grid is dexterous")
        return notes

    def _draw_ellipsoid(self, picture: Picture) -> str:
        axes, radii = velocity_ellipsoid(self._jacobian())
        pose, colour = self._cartesian.arm.tool_pose.copy(), picture.palette.selection
        pose[:3, :3], reach = axes, _ELLIPSOID_TIME * radii
        picture.solids.append(props.ellipsoid(pose, np.maximum(reach, 1e-3 * reach[0]), colour, 0.3))
        picture.lines += [props.path(rim, colour, 1.2) for rim in props.ellipsoid_rims(pose, reach)]
        return f"Ellipsoid: {', '.join(f'{radius:.2f}' for radius in radii)} m/s for unit joint rates"

    def _draw_contributions(self, picture: Picture) -> str:
        """In motion the arrows go head to tail, and add up to the velocity. At rest they are the Jacobian's columns."""
        shares, camera, tool = self._shares(), picture.camera, self._cartesian.arm.tool_pose[:3, 3]
        arrows = self._jacobian()[:3].T if shares is None else shares
        lengths = np.linalg.norm(arrows, axis=1)
        longest = max(lengths.max(), 0.0 if shares is None else np.linalg.norm(shares.sum(axis=0)), 1e-12)
        tail, marks = tool, []
        for index, joint in enumerate(self._cartesian.display.model.moving_joints):
            head = tail + arrows[index] * _ARROW * camera.pixel_size / longest
            if lengths[index] > _SLIGHT * longest:
                colour = _JOINT_COLOURS[index % len(_JOINT_COLOURS)]
                marks.append(props.arrow(tail, head, colour, camera, 2.0))
                picture.labels.append(Label(spoken(joint.name), head, colour))
            tail = tool if shares is None else head
        if shares is not None:
            marks.append(props.arrow(tool, tail, picture.palette.marker, camera, 3.5))
        picture.marks.append(strokes.outlined(strokes.joined(marks), picture.palette.background))
        if shares is None:
            return "Arrows: the tool's velocity if each joint moved alone, at the same rate"
        return f"Arrows: the joints' shares of {compact(float(np.linalg.norm(shares.sum(axis=0))))} m/s"

    def _switch(self) -> None:
        if not (self.reachable.isChecked() or self.dexterous.isChecked()):
            self._slot.cancel()
        elif not (self.workspace or self._slot.busy):
            mechanism = self._cartesian.mechanism
            self._slot.start(
                lambda progress: in_worker(progress, sample_workspace, mechanism, None, progress),
                self._take_workspace,
                title="Estimating the workspace",
            ).ended.connect(self._end_job)
        self._cartesian.view.fit_unless_placed()
        self._cartesian.view.redraw()

    def _end_job(self) -> None:
        self._asked = [each for each in (self.reachable, self.dexterous) if each.isChecked()]
        for each in self._asked:
            each.setChecked(False)  # unless it has succeeded, which is heard next

    def _take_workspace(self, workspace: Workspace) -> None:
        self.workspace = workspace
        for each in self._asked:
            each.setChecked(True)
        self._cartesian.view.fit_unless_placed()
        self._cartesian.view.redraw()

    def _take_arm(self) -> None:
        self._slot.cancel()
        self.workspace = None
        for each in (self.reachable, self.dexterous):
            each.setChecked(False)

    def _refresh(self) -> None:
        for each in self.actions:
            each.setEnabled(self._cartesian.active and self._cartesian.mechanism.size > 0)
        if self.contributions.isChecked() and self._was_moving != (self._shares() is not None):
            self._was_moving = not self._was_moving
            self._cartesian.view.redraw()
