"""The operating point: a copy of a simulation's state that can be analysed on any thread while the arm runs on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from met_gui.analysis.conditions.idle_law import why_law_is_idle
from met_gui.analysis.conditions.links import Links
from met_gui.analysis.conditions.running_controller import RunningController
from met_gui.analysis.conditions.structure import PayloadLike, Structure, checked_payload, require_few_coordinates
from met_gui.analysis.servo_probe import refresh_tunings
from met_gui.engine.commands import FAULTS
from met_gui.engine.commands.servos import changed_drive
from met_gui.engine.engine import Engine
from met_gui.errors import MetError
from met_gui.features.controller.commands import controller_in_force
from met_gui.files.parameters import checked_vector
from met_gui.jit.compiling import Records
from met_gui.model.drive import SERVO_SETTINGS, Servo
from met_gui.model.geometry import Array
from met_gui.model.linkages import motor_joint
from met_gui.model.manipulator import Manipulator
from met_gui.model.notes import list_names
from met_gui.model.structure import Payload
from met_gui.servo.records import MODES, POSITION_MODE, setting_number

MOST_JOINTS = 128
MOST_COORDINATES = 500


class Posture:
    """The links at rest in one pose, with one payload at the tool. It does not depend on the gains.

    Its mass matrix and efforts are at the motors, which differ from the joints only where there are linkages.
    """

    def __init__(self, structure: Structure, q: Array, payload: Payload) -> None:
        self.structure, self.q, self.payload = structure, q, payload
        self.links = Links(structure, q, payload)
        self.mass_matrix = self.links.inertia_of(np.ones(len(q), bool))

    def gravity_efforts(self) -> Array:
        return self.links.weights(self.links.q)


def _refresh(tunings: Records) -> None:
    """Work out what is derived. A joint that a user's controller has takes its rate, and loses its own law."""
    controlled = tunings["controller_hz"] > 0.0
    tunings["sample_hz"][controlled] = tunings["controller_hz"][controlled]
    refresh_tunings(tunings)
    for name in ("stiffness", "damping", "integrates", "velocity_limit"):
        tunings[name][controlled] = 0.0


@dataclass(frozen=True, eq=False)
class OperatingPoint:
    """A posture with the servos' settings and modes. It is immutable: each method returns another."""

    model: Manipulator  # with the gains, limits and gravity in force, and without the payload
    step: float
    posture: Posture
    settings: Records  # the plant's, as the tick has them
    tunings: Records  # the controllers', with times in each one's own periods instead of ticks
    modes: NDArray[np.int32]
    roles: Mapping[str, str]  # of each device that is engaged, by its joint
    controller: RunningController | None = None
    origin: Posture | None = None  # in which the controller had its state

    @classmethod
    def of(cls, engine: Engine) -> "OperatingPoint":
        """Copy the engine's present state, without holding its loop."""
        if engine.mechanism.size > MOST_JOINTS:
            raise MetError(
                f"{engine.model.name} has {engine.mechanism.size} joints, and the loop analysis takes up to "
                f"{MOST_JOINTS}; make the joints that do not matter fixed"
            )
        state, model = engine.readback.state, engine.readback.tuned_model()
        settings, tunings, modes = state.settings.copy(), state.tunings.copy(), state.drives["mode"].copy()
        tunings["controller_hz"] = 0.0
        _refresh(tunings)
        structure = Structure.of(engine.readback)
        require_few_coordinates(structure, MOST_COORDINATES, "the loop analysis")
        posture = Posture(structure, structure.coordinates[: len(settings)], structure.at_tool)
        point = cls(model, engine.step, posture, settings, tunings, modes, engine.readback.engaged)
        command = controller_in_force(engine.readback.parts)
        return point.with_controller(RunningController.of(command, engine.readback.parts)) if command else point

    def with_controller(self, controller: RunningController) -> "OperatingPoint":
        """Return the point with a user's controller, whose state is that of the present pose."""
        tunings, command = self.tunings.copy(), controller.command
        tunings["controller_hz"][list(map(self.model.joint_index, command.joints))] = command.sample_hz
        _refresh(tunings)
        return replace(self, tunings=tunings, controller=controller, origin=self.posture)

    @property
    def controlled(self) -> list[int]:
        """The places of the joints that a user's controller has, in its own order."""
        return list(map(self.model.joint_index, self.controller.command.joints if self.controller else ()))

    def require_running_law(self, joint: str, loop: str = "torque", *, elsewhere: bool = False) -> None:
        """Refuse a loop that is not closed as the analysis would take it to be, here or in a pose ``elsewhere``."""
        if not elsewhere:
            self.posture.structure.require_no_contact()
        index = self.servo_index(joint)
        name, mode = self.joints[index], MODES[self.modes[index]]
        if why := why_law_is_idle(name, "position" if mode == loop == "velocity" else mode, self.roles.get(name)):
            raise MetError(why)

    @property
    def joints(self) -> list[str]:
        return [joint.name for joint in self.model.moving_joints]

    @property
    def driven(self) -> list[str]:
        return [joint.name for joint in self.model.moving_joints if joint.has_motor]

    @property
    def bystanders(self) -> NDArray[np.bool_]:
        """Whether each joint is one that no motor can move, as those of a loose block or of a door beside the arm."""
        structure, model = self.posture.structure, self.model
        is_passive = np.array([joint.passive for joint in model.moving_joints], bool)
        if not is_passive.any() or structure.base.kind != "fixed" or structure.flexible or model.springs:
            return np.zeros_like(is_passive)
        branches: dict[str, str] = {}  # for each link that moves, the first joint on its way from the root
        for joint in model.joints_from_root:
            if joint.kind != "fixed" or joint.parent in branches:
                branches[joint.child] = branches.get(joint.parent, joint.name)
        tied = [model.frame(end).link for each in structure.constraints for end in (each.frame, each.other)]
        moved = {branches.get(link) for link in (*tied, *(j.child for j in model.moving_joints if not j.passive))}
        return np.array([branches[joint.child] not in moved for joint in model.moving_joints], bool)

    @property
    def why_one_pose(self) -> str:
        """Why no other pose can stand for this one's equal; empty if any can."""
        structure, model = self.posture.structure, self.model
        if structure.constraints:
            return "other poses would break the closed chain"
        loaded = any(structure.gravity) or model.springs or model.torques
        swings = loaded and sum(joint.passive for joint in model.moving_joints) > self.bystanders.sum()
        return "in other poses the passive joints would not rest" if swings else ""

    def servo_index(self, joint: str) -> int:
        """Return the place of a joint that has a servo. For a mimic joint it is its leader's."""
        joint = motor_joint(self.model, joint).name
        if self.model.joint(joint).passive:
            raise MetError(f"{joint} is passive: it has no servo, so no loop to analyse or tune; choose a driven joint")
        return self.model.joint_index(joint)

    def servo(self, index: int) -> Servo:
        return self.model.moving_joints[index].drive.servo

    def posture_at(self, q: ArrayLike | None = None, payload: PayloadLike | None = None) -> Posture:
        """Return another pose or payload. What is left out stays as it is."""
        load = self.posture.payload if payload is None else checked_payload(payload, self.model)
        pose = self.posture.q if q is None else checked_vector("q", q, len(self.settings))
        structure = self.posture.structure
        if structure.constraints and np.abs(pose - self.posture.q).max(initial=0.0) > 1e-6:
            names = list_names([constraint.name for constraint in structure.constraints])
            raise MetError(f"another pose would break {names}; move the arm there, and leave out q")
        return Posture(structure, pose, load)

    def at(self, q: ArrayLike | None = None, payload: PayloadLike | None = None) -> "OperatingPoint":
        return self if q is None and payload is None else self.in_posture(self.posture_at(q, payload))

    def in_posture(self, posture: Posture) -> "OperatingPoint":
        return replace(self, posture=posture)

    def with_servo(self, joint: str, changes: Mapping[str, float | str]) -> "OperatingPoint":
        """Return the point with another law, gains, filters, sensors or timing on a joint: what ``SetServo`` takes."""
        index, tunings = self.model.joint_index(joint), self.tunings.copy()
        drive = changed_drive(joint, self.model.joint(joint).drive, changes, self.model)
        for name in SERVO_SETTINGS:
            tunings[name][index] = setting_number(name, getattr(drive.servo, name))
        _refresh(tunings)
        return replace(self, model=self.model.with_drives({joint: drive}), tunings=tunings)

    def with_parameters(self, parameters: Mapping[str, float]) -> "OperatingPoint":
        """Return the point with other values for the parameters of a user's controller, if it has one."""
        if not self.controller:
            return self
        command = replace(self.controller.command, parameters={**self.controller.command.parameters, **parameters})
        return replace(self, controller=replace(self.controller, command=command))

    def with_modes(self, joints: Sequence[int], mode: int) -> "OperatingPoint":
        modes = self.modes.copy()
        modes[list(joints)] = mode
        return replace(self, modes=modes)

    def servoed(self, joint: str | None = None) -> "OperatingPoint":
        """Return the point with a joint, or with all that are driven, in position mode and free of faults."""
        chosen = self.settings["passive"] == 0.0 if joint is None else self.servo_index(joint)
        settings, modes = self.settings.copy(), self.modes.copy()
        modes[chosen] = POSITION_MODE
        for fault in FAULTS.values():
            settings[fault][chosen] = 0.0
        followers = self.posture.structure.mimics & self.posture.structure.motions[:, np.atleast_1d(chosen)].any(axis=1)
        settings["jammed"][followers] = 0.0
        return replace(self, settings=settings, modes=modes)

    def inertia(self, joint: str) -> float:
        """Return the inertia about a joint with the other driven ones held, rotor included."""
        index = self.model.joint_index(joint)
        passive = self.settings["passive"] > 0.0
        mass = self.posture.links.inertia_of(~passive) if passive.any() else self.posture.mass_matrix
        return float(mass[index, index] + self.settings["rotor_inertia"][index])

    def effort_limit(self, index: int) -> float:
        """Return the most that a joint's motor gives at rest: its limit, or less if its voltage runs out first."""
        return float(min(self.settings["effort_limit"][index], self.settings["stall_effort"][index]))

    def spare_effort(self, index: int) -> float:
        """Return what is left of that once the weight is carried."""
        return self.effort_limit(index) - abs(float(self.posture.gravity_efforts()[index]))

    def friction(self, index: int) -> float:
        """Return what it takes to start a joint the harder way: dry friction, and the gear's loss under the weight."""
        s = self.settings[index]
        loss = s["gear_loss"] and s["gear_loss"] / (1.0 - s["gear_loss"]) * abs(self.posture.gravity_efforts()[index])
        return float(max(s["coulomb_on"], s["coulomb_back"], s["stiction"]) + loss)
