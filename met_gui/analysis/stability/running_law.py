"""Whether a predicted loop is that of the law which runs. The window imports this, so it must not need scipy."""

from met_gui.analysis.conditions.contact import why_contact_matters
from met_gui.analysis.conditions.idle_law import why_law_is_idle
from met_gui.engine.readback import Readback
from met_gui.features.controller import loading
from met_gui.features.controller.commands import controller_in_force
from met_gui.model.linkages import motor_joint


def why_no_margins(readback: Readback, joint: str) -> str:
    """Say why a joint's predicted margins would not be those of the law that runs; empty if they would."""
    joint = motor_joint(readback.blueprint.arm, joint).name
    if why := why_law_is_idle(joint, readback.mode(joint), readback.engaged.get(joint)):
        return why
    if why := why_contact_matters(readback):
        return why
    if readback.state.tunings["controller_hz"].any():
        controller = controller_in_force(readback.parts)
        if not (controller and loading.is_allowed(controller.code)):
            return "the margins depend on a controller whose code has not been allowed to run"
    return ""
