"""What is in force in a simulation, read from its own state. Views show this, never what they last sent."""

import contextlib
from dataclasses import replace

from met_gui.devices.axis import ROLES
from met_gui.engine.commands import FAULTS, SetSignal
from met_gui.engine.commands.servos import changed_drive
from met_gui.engine.feature import Blueprint, Parts
from met_gui.engine.snapshot import Snapshot
from met_gui.engine.state import State
from met_gui.errors import MetError
from met_gui.model.drive import Drive
from met_gui.model.estimates import LOOP, as_data, with_estimate_notes
from met_gui.model.geometry import Array, Vector
from met_gui.model.linkages import motor_joint
from met_gui.model.manipulator import Manipulator
from met_gui.motion.profile import SIGNALS
from met_gui.servo.laws.catalog import gains_of
from met_gui.servo.monitors import monitors_of
from met_gui.servo.records import MODES, servo_settings


class Readback:
    """A read-only view of a state. It takes no lock, so while the loop runs two values may be a tick apart."""

    def __init__(self, blueprint: Blueprint, parts: Parts) -> None:
        self.blueprint = blueprint
        self.parts = {name: part.view() for name, part in parts.items()}  # for each feature's own ``readback``
        for part in self.parts.values():
            part.flags.writeable = False
        self._model, self.state = blueprint.arm, State(*(self.parts[name] for name in State._fields))
        self._converted: dict[tuple[str, str, str], Drive] = {}

    @classmethod
    def of(cls, blueprint: Blueprint, snapshot: Snapshot) -> "Readback":
        """Return what was in force at a snapshot. A feature's part that it lacks is as the model has it."""
        return cls(blueprint, {**blueprint.feature_parts(), **snapshot.parts})

    @property
    def owners(self) -> dict[str, str]:
        """The owner of each driven joint's set point, in words. A mimic joint follows its leader, and has none."""
        owners = zip(self._model.moving_joints, self.state.plans["owner"].tolist(), strict=True)
        return {joint.name: self.blueprint.owners[code] for joint, code in owners if joint.has_motor}

    @property
    def stopped(self) -> bool:
        return bool(self.state.run["stopped"][0])

    @property
    def gravity(self) -> Vector:
        x, y, z = self.state.run["gravity"][0].tolist()
        return x, y, z

    @property
    def positions(self) -> Array:
        return self.state.q[: self.blueprint.base_at].copy()

    @property
    def targets(self) -> Array:
        """Where each joint is going. A mimic joint goes where its leader takes it."""
        names = [joint.name for joint in self._model.moving_joints]
        targets: Array = self.state.plans["target"].copy()
        if self.state.plans["follows"].any():
            targets[:] = self._model.positions(dict(zip(names, targets.tolist(), strict=True)))
        return targets

    @property
    def engaged(self) -> dict[str, str]:
        """The role of each joint's device that is engaged, or being handed the joint."""
        roles, joints = self.state.routes["role"].copy(), self._model.moving_joints
        return {joints[index].name: ROLES[roles[index] - 1] for index in roles.nonzero()[0]}

    def mode(self, joint: str) -> str:
        return MODES[int(self.state.drives["mode"][self._model.joint_index(motor_joint(self._model, joint).name)])]

    def signal(self, joint: str) -> SetSignal:
        plan = self.state.plans[self._model.joint_index(joint)]
        return SetSignal(joint, SIGNALS[plan["signal"]], float(plan["amplitude"]), float(plan["frequency"]))

    def faults(self, joint: str) -> dict[str, float]:
        """Return the severity of each fault that the joint has."""
        settings = self.state.settings[self._model.joint_index(joint)]
        return {fault: float(settings[setting]) for fault, setting in FAULTS.items() if settings[setting]}

    def drive(self, joint: str) -> Drive:
        drive, index = self._model.joint(joint).drive, self._model.joint_index(joint)
        if self._model.joint(joint).mimic:
            return drive
        limit = float(self.state.settings["effort_limit"][index])
        servo = replace(drive.servo, **servo_settings(self.state.tunings[index]))
        limit = drive.effort_limit if limit == drive.peak_effort else limit
        monitors = monitors_of(self.state.monitors[index])
        return self.with_estimates(joint, replace(drive, servo=servo, effort_limit=limit, monitors=monitors))

    def with_estimates(self, joint: str, drive: Drive) -> Drive:
        """Return a joint's tuned drive, with those of the model's estimates that the tuning has left as they were."""
        untuned = self._untuned(joint, drive.servo.preset, drive.servo.law)
        drive = replace(drive, estimates=untuned.estimates)
        return drive if gains_of(drive.servo) == gains_of(untuned.servo) else as_data(drive, LOOP)

    def _untuned(self, joint: str, preset: str, law: str) -> Drive:
        """Return the model's drive under a preset and a law. What differs from it is the user's, not an estimate."""
        drive, key = self._model.joint(joint).drive, (joint, preset, law)
        if (preset, law) == (drive.servo.preset, drive.servo.law):
            return drive
        if key not in self._converted:
            with contextlib.suppress(MetError):  # it took other settings too, so the gains are the user's
                drive = changed_drive(joint, drive, {"preset": preset, "law": law}, self._model)
            self._converted[key] = drive
        return self._converted[key]

    def tuned_model(self) -> Manipulator:
        """Return the model with the gains, filters, limits, gravity, base and beams that are in force."""
        drives = {joint.name: self.drive(joint.name) for joint in self._model.moving_joints}
        model = replace(self._model.with_drives(drives), gravity=self.gravity)
        for feature in self.blueprint.features:
            model = feature.applied_to(model, self.blueprint, self.parts)
        return with_estimate_notes(model)
