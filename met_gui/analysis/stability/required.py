"""The margin that a requirement asks about. SciPy is imported only once there is one to find."""

import math

import numpy as np

from met_gui.analysis.stability.running_law import why_no_margins
from met_gui.engine.readback import Readback
from met_gui.engine.telemetry import Progress, no_progress
from met_gui.errors import MetError
from met_gui.features.force_control.feature import FEATURE as FORCE_CONTROL
from met_gui.model.linkages import motor_joint
from met_gui.scenario.judge import PastState
from met_gui.scenario.measures import Finding
from met_gui.scenario.requirements import Requirement


def _why_not_running(readback: Readback, joint: str, loop: str) -> str:
    """The analysis gives the loop that a joint would have if it were healthy and in MET's hands. This wants it so."""
    mode = readback.mode(joint)
    if readback.stopped:
        return "the arm was stopped"
    if mode != "position" and not mode == loop == "velocity":
        return f"{joint} was in {mode} mode"
    if readback.engaged.get(joint) in ("servo", "joint"):
        return f"a device had {joint}"
    if readback.owners[joint] in FORCE_CONTROL.owners.values():
        return f"{joint} was under force control"
    if faults := readback.faults(joint):
        return f"{joint} had a fault: {', '.join(faults).replace('_', ' ')}"
    return why_no_margins(readback, joint) if mode == "position" else ""


def find_margin(state: PastState, requirement: Requirement, progress: Progress = no_progress) -> Finding:
    """Analyse the loop as it was in that state. One that was not running has no margin, and an unstable one fails."""
    from met_gui.analysis.conditions.operating_point import OperatingPoint
    from met_gui.analysis.stability.loop import JointLoop

    loop = requirement.loop or "torque"
    try:
        engine = state.engine(progress)
        joint = motor_joint(engine.model, requirement.channel).name
        point = OperatingPoint.of(engine)
        point.servo_index(joint)  # refuses a passive one
        if why := point.posture.structure.contact:
            return Finding(None, f"the loop could not be analysed: {why.partition(';')[0]}")
        if why := _why_not_running(engine.readback, joint, loop):
            return Finding(None, f"that loop was not running: {why}")
        with np.errstate(all="ignore"):  # a run that is running away has a wild pose
            model, needs_curve = JointLoop(point, joint), requirement.measure == "peak_sensitivity"
            margins = model.response(loop=loop, whole=False) if needs_curve else model.margins(loop)
    except (MetError, ValueError, ArithmeticError) as error:
        return Finding(None, f"the loop could not be analysed: {error}")
    value = float(getattr(margins, requirement.measure))
    value = math.radians(value) if requirement.measure == "phase_margin" else value
    return Finding(value, "" if margins.stable else "the loop is unstable")
