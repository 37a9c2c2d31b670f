"""Whether contact rules out a linear model, which knows nothing of it."""

from met_gui.engine.readback import Readback
from met_gui.features.contact.readback import touches
from met_gui.features.structure.readback import structure_of
from met_gui.model.notes import list_names


def why_contact_matters(readback: Readback) -> str:
    """Say what presses on the arm or on what it holds, or has a soft hold of it; empty if nothing does."""
    parts, model = readback.parts, readback.blueprint.arm
    if parts["space_constraints"]["rigidise_time"].any() and (soft := structure_of(readback).rigidising):
        return f"{list_names(list(soft))} is not rigid yet, which the linear model leaves out; wait until it is"
    if not parts["contact_summary"]["points"][0]:
        return ""
    carried = {frame for frame, each in structure_of(readback).payloads.items() if each.holders}
    for joint in model.joints_from_root:
        if joint.parent in carried or any(
            each.has_motor for each in joint.freedoms or (joint,) if each.kind != "fixed"
        ):
            carried.add(joint.child)
    if structure_of(readback).base.kind == "floating":
        carried |= {model.root.name, "the vehicle"}
    for touch in touches(readback.blueprint, parts):
        if not carried.isdisjoint((touch.first, touch.second)):
            return f"{touch.first} presses on {touch.second}, which the linear model leaves out; move them apart"
    return ""
