"""What passive joints, and joints with several freedoms, must satisfy besides."""

import math
from dataclasses import replace

from met_gui.errors import MetError
from met_gui.files.places import within
from met_gui.model.checks.numbers import require_across, require_direction
from met_gui.model.drive import Gearbox, Motor, Servo
from met_gui.model.freedoms import SEVERAL_FREEDOMS, TURNS_FREELY, with_freedoms
from met_gui.model.manipulator import UNLIMITED, Joint


def check_passive(joint: Joint) -> None:
    """Zero gains, brake and rotor pass, since those are what a passive joint is given by default."""
    drive, motor, servo = joint.drive, joint.drive.motor, joint.drive.servo
    idle = replace(
        servo, kp=servo.kp or None, ki=servo.ki or None, kd=servo.kd or None, dead_band=servo.dead_band or None
    )
    has = {
        "servo": idle not in (Servo(), Servo(feedforward=0.0)),
        "effort_limit": drive.effort_limit != math.inf,
        "brake_effort": drive.brake_effort,
        "gearbox": drive.gearbox != Gearbox(),
        "motor": replace(motor, inertia=motor.inertia or None) != Motor(viscous=motor.viscous, coulomb=motor.coulomb),
        "mimic": joint.mimic,
    }
    for part, present in has.items():
        if present:
            raise MetError(
                f"a passive joint takes friction (motor.viscous and motor.coulomb) but no {part}; "
                "remove it, or write passive = false"
            )


def check_freedoms(joint: Joint) -> None:
    if not joint.freedoms and joint.kind not in SEVERAL_FREEDOMS:
        return
    expected = with_freedoms(replace(joint, freedoms=())).freedoms
    if [(each.name, each.kind) for each in joint.freedoms] != [(each.name, each.kind) for each in expected]:
        names = ", ".join(each.name for each in expected) if joint.kind in SEVERAL_FREEDOMS else "none of its own"
        raise MetError(f"its freedoms do not suit a {joint.kind} joint, which has {names}")
    if joint.kind == "universal":
        require_direction("the first axis", joint.freedoms[0].axis)
        require_across("the second axis", joint.freedoms[1].axis, "the first", joint.freedoms[0].axis)
    for turn in joint.freedoms[-3:] if joint.kind in TURNS_FREELY else ():
        has = {
            "stops": turn.stops,
            "limits": turn.limits != UNLIMITED,
            "mimic": turn.mimic,
            "elastic gearbox": math.isfinite(turn.drive.gearbox.stiffness),
        }
        for part, present in has.items():
            if present:
                with within(f"freedom {turn.name.rpartition('.')[2]!r}"):
                    raise MetError(
                        f"the turns of a {joint.kind} joint take no {part}; remove that, or use three revolute joints"
                    )
