"""Arms with their dry friction, backlash, limits and solids taken away, so that they are linear near a pose."""

import math
from dataclasses import replace

import met_gui as met
from met_gui.model.drive import Drive, Motor
from met_gui.model.manipulator import UNLIMITED, without_contact
from met_gui.servo.defaults import complete
from support.arms import load


def linear_arm(name, *, motor=None, gearbox=None, **servo):
    def linear(joint):
        drive = joint.drive
        drive = replace(
            drive,
            effort_limit=math.inf,
            motor=replace(drive.motor, coulomb=(0.0, 0.0), voltage=None, **motor or {}),
            gearbox=replace(drive.gearbox, backlash=0.0, **gearbox or {}),
            servo=replace(drive.servo, dead_band=0.0, **servo),
        )
        return replace(joint, drive=drive, limits=UNLIMITED, stops=None)

    model = without_contact(load(name)._model)
    return met.Arm(replace(model, joints=tuple(j if j.kind == "fixed" else linear(j) for j in model.joints)))


def with_a_passive_wrist(**changes):
    model = linear_arm("planar3")._model
    passive = replace(model.joint("wrist"), passive=True, drive=Drive(motor=Motor(viscous=0.5)))
    joints = tuple(passive if joint.name == "wrist" else joint for joint in model.joints)
    return met.Arm(complete(replace(model, joints=joints, **changes)))
