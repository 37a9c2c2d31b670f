"""What identification found, in words and figures, for the terminal and the window alike."""

import math

from met_gui.analysis.identification.result import VALUES, Identified, IdentifiedJoint, units_of, with_error
from met_gui.model.manipulator import Manipulator
from met_gui.model.notes import list_names

HEADINGS = ("Rotor inertia", "Viscous", "Coulomb", "Offset", "Residual", "Not fitted")


def percent(share: float) -> str:
    return f"{100 * share:.1f} %" if math.isfinite(share) else "–"


def value_cell(joint: IdentifiedJoint, name: str, unit: str = "") -> str:
    if name in joint.unexcited:
        return "not found"
    return f"{with_error(getattr(joint, name), joint.errors[name])} {unit}".strip()


def drive_rows(found: Identified, model: Manipulator, *, units: bool = True) -> dict[str, list[str]]:
    """Return each joint's cells under ``HEADINGS``."""
    return {
        name: [
            *(value_cell(joint, value, units * units_of(model.joint(name))[value]) for value in VALUES),
            percent(joint.residual),
            percent(joint.unfitted_residual),
        ]
        for name, joint in found.joints.items()
    }


def findings(found: Identified) -> list[str]:
    """Return the skew, what the scale rests on, the payload and the gains, as sentences."""
    lines = []
    if 0.0 < found.skew_error < math.inf:
        late = with_error(1e3 * abs(found.skew), 1e3 * found.skew_error)
        lines.append(f"The torque is stamped {late} ms {'later' if found.skew > 0.0 else 'earlier'} than the position.")
    if trusting := [name for name, joint in found.joints.items() if joint.takes_scale_on_trust]:
        lines.append(
            f"No load of the links checks the torque's scale of {list_names(trusting)}, so an error in it is in the "
            "values too, and not in their error bars."
        )
    if load := found.payload:
        known = [(axis, at) for axis, at in zip("xyz", load.com, strict=True) if math.isfinite(load.errors[axis])]
        centre = "".join(f", {axis} = {with_error(at, load.errors[axis])} m" for axis, at in known)
        lines.append(f"The payload has {with_error(load.mass, load.errors['mass'])} kg{centre}.")
    for name, joint in found.joints.items():
        if gains := joint.gains:
            cells = (f"{gain} = {with_error(value, gains.errors[gain])}" for gain, value in gains.values.items())
            lines.append(f"The drive of {name} has {', '.join(cells)}.")
    return lines
