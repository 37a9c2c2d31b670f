"""What identification finds, and the model that has those values."""

import math
import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from met_gui.errors import MetError
from met_gui.model.checks.drives import check_drive
from met_gui.model.drive import Drive
from met_gui.model.estimates import with_estimate_notes
from met_gui.model.geometry import Array, Inertia, Vector
from met_gui.model.manipulator import Joint, Manipulator, Provenance
from met_gui.model.notes import list_names
from met_gui.model.structure import Payload

VALUES = {"inertia": "rotor inertia", "viscous": "viscous friction", "coulomb": "Coulomb friction", "offset": "offset"}
PAYLOAD_NAME = "identified payload"
_ALUMINIUM = 2700.0  # [kg/m³]
_EXCEPT = ", except those identified since"
_TOPICS = {"motor": "rotor|motor|drive|friction", "gains": "gain|servo|drive", "payload": "payload"}


def units_of(joint: Joint) -> dict[str, str]:
    effort, inertia = joint.effort_unit, "kg" if joint.unit == "m" else "kg·m²"
    return dict(zip(VALUES, (inertia, f"{effort}·s/{joint.unit}", effort, effort), strict=True))


def drive_values(joint: Joint) -> Array:
    """Return the model's rotor inertia, viscous friction, Coulomb friction and offset, at the joint."""
    motor, ratio = joint.drive.motor, abs(joint.drive.gearbox.ratio)
    on, back = ratio * motor.coulomb[0], ratio * motor.coulomb[1]
    return np.array([ratio**2 * (motor.inertia or 0.0), ratio**2 * motor.viscous, (on + back) / 2, (on - back) / 2])


def ball_inertia(mass: float) -> Inertia:
    """Return the inertia of a solid ball of aluminium, which is about the least that a real payload has."""
    moment = 0.4 * mass * (3.0 * mass / (4.0 * math.pi * _ALUMINIUM)) ** (2.0 / 3.0)
    return moment, moment, moment, 0.0, 0.0, 0.0


def with_error(value: float, error: float) -> str:
    """Return "95.11 ± 0.12" or "(6.5 ± 1.2)e-7", with the digits that the error leaves worth reading, five at most."""
    if not error:
        return f"{value:.5g}"
    places = min(1 - math.floor(math.log10(error)), 4 - math.floor(math.log10(max(abs(value), 10 * error))))
    power = math.floor(math.log10(max(abs(value), error)))
    if (places > 5 and power < -2) or power > 6:
        return f"({with_error(value / 10.0**power, error / 10.0**power)})e{power}"
    value, error = round(value, places) + 0.0, max(round(error, places), 10.0**-places)
    return f"{value:.{max(places, 0)}f} ± {error:.{max(places, 0)}f}"


@dataclass(frozen=True, eq=False)
class IdentifiedGains:
    """A drive's gains, under the law that the model gives its joint."""

    values: dict[str, float]  # by the names that ``set_gains`` takes
    errors: dict[str, float]  # standard errors
    residual: float  # the share of the torque that the law leaves unexplained


@dataclass(frozen=True, eq=False)
class IdentifiedJoint:
    """The values of one joint's motor, at the joint. One that is ``unexcited`` is still the model's."""

    inertia: float  # the rotor's. The links are the model's, so any error in their inertia shows here
    viscous: float
    coulomb: float  # the mean of the two ways
    offset: float  # friction is coulomb + offset while the rate is positive, and coulomb − offset while negative
    errors: dict[str, float]  # standard errors by those names; infinite for one that is unexcited
    unexcited: tuple[str, ...]
    residual: float  # the RMS torque that is left unexplained while the joint moves, as a share of the measured
    unfitted_residual: float  # the same, with each fifth of the log predicted from the other four
    remarks: tuple[str, ...]
    gains: IdentifiedGains | None = None
    torque: Array | None = field(default=None, repr=False)  # as measured, filtered and with the skew taken out
    fitted_torque: Array | None = field(default=None, repr=False)  # NaN where the joint may be stuck
    takes_scale_on_trust: bool = False  # no load of the links checks the torque's scale, to which the values are tied


@dataclass(frozen=True, eq=False)
class IdentifiedPayload:
    """What the tool holds. Its inertia about its centre is not fitted, but taken from ``ball_inertia``."""

    mass: float
    com: Vector  # in the tool's frame; zero along an axis that the log does not show
    errors: dict[str, float]  # of "mass", "x", "y" and "z"; infinite for one that is unexcited


@dataclass(frozen=True, eq=False)
class Identified:
    """The drives of an arm as a log shows them."""

    joints: dict[str, IdentifiedJoint]  # every joint that has a motor
    skew: float  # [s] by which the log's torque is stamped later than its position
    skew_error: float  # infinite if the log does not show it, and it is then taken as zero
    payload: IdentifiedPayload | None
    simulated: bool  # the log is of MET's own simulation, so it says nothing of a real arm
    source: str  # the log's name
    notes: tuple[str, ...]
    time: Array = field(repr=False)  # of the joints' torques

    @property
    def remarks(self) -> list[str]:
        """The notes, and then every joint's remarks."""
        return [*self.notes, *(remark for joint in self.joints.values() for remark in joint.remarks)]

    def applied_to(self, model: Manipulator) -> Manipulator:
        """Return the model with the values that were found, and a record of where they come from."""
        drives = {}
        for name, found in self.joints.items():
            drive = model.joint(name).drive
            motor, ratio = drive.motor, abs(drive.gearbox.ratio)
            if "inertia" not in found.unexcited:
                motor = replace(motor, inertia=found.inertia / ratio**2)
            if "viscous" not in found.unexcited:
                motor = replace(motor, viscous=found.viscous / ratio**2)
            if not {"coulomb", "offset"} <= set(found.unexcited):
                offset = min(max(found.offset, -found.coulomb), found.coulomb)
                motor = replace(motor, coulomb=((found.coulomb + offset) / ratio, (found.coulomb - offset) / ratio))
            gains: dict[str, Any] = found.gains.values if found.gains else {}
            drives[name] = replace(drive, motor=motor, servo=replace(drive.servo, **gains))
            if gains and not _is_valid(name, drives[name]):  # the drive's preset cannot hold them
                drives[name] = replace(drives[name], servo=replace(drives[name].servo, preset="none"))
            check_drive(name, drives[name])
        if self.payload:
            others = (replace(each, held=False) for each in model.payloads if each.name != PAYLOAD_NAME)
            held = Payload(
                self.payload.mass, self.payload.com, ball_inertia(self.payload.mass), PAYLOAD_NAME, held=True
            )
            model = replace(model, payloads=(*others, held))
        return with_estimate_notes(replace(model.with_drives(drives), provenance=_provenance(model, self)))


def _provenance(model: Manipulator, found: Identified) -> tuple[Provenance, ...]:
    """Each new entry gives its values, so that it stays true when they are tuned or edited."""
    groups: dict[tuple[str, str], dict[str, str]] = {}
    for name, joint in found.joints.items():
        if keys := [key for key in VALUES if key not in joint.unexcited]:
            units = units_of(model.joint(name))
            figures = list_names(f"{getattr(joint, key):.4g} {units[key]}" for key in keys)
            groups.setdefault(("motor", list_names(VALUES[key] for key in keys)), {})[name] = figures
        if joint.gains:
            figures = list_names(f"{gain} = {value:.5g}" for gain, value in joint.gains.values.items())
            groups.setdefault(("gains", "gains"), {})[name] = figures
    if load := found.payload:
        centre = ", ".join(f"{at:.3g}" for at in load.com)
        groups["payload", "mass and centre"] = {"the payload": f"{load.mass:.4g} kg at ({centre}) m"}
    source = f"Identified from {found.source}" + ", which is MET's own simulation" * found.simulated
    entries = [
        Provenance(
            f"{words[0].upper()}{words[1:]} of {', '.join(each)}, as found in the log",
            "identified",
            f"{source}: {'; '.join(f'{name} had {figures}' for name, figures in each.items())}. "
            "Where the model differs, it was changed afterwards.",
        )
        for (_, words), each in groups.items()
    ]
    topics, kept = [_TOPICS[topic] for topic, _ in groups], []
    for old in model.provenance:
        if (
            old.status != "identified"
            and _EXCEPT not in old.values
            and any(re.search(t, old.values, re.I) for t in topics)
        ):
            kept.append(replace(old, values=old.values + _EXCEPT))
        elif all(old.values != new.values for new in entries):
            kept.append(old)
    return (*kept, *entries)


def _is_valid(name: str, drive: Drive) -> bool:
    try:
        check_drive(name, drive)
    except MetError:
        return False
    return True
