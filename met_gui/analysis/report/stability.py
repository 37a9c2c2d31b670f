"""Each joint's margins at the end of a run."""

import numpy as np

from met_gui.analysis.loop import JointLoop, LoopResponse
from met_gui.analysis.operating_point import OperatingPoint
from met_gui.errors import MetError
from met_gui.model.geometry import Array
from met_gui.model.manipulator import Manipulator
from met_gui.simulation.engine import Engine
from met_gui.simulation.telemetry import Progress


def final_loops(model: Manipulator, q: Array, step: float, progress: Progress) -> tuple[list[LoopResponse], str]:
    """Return the loops with every servo on and no faults; or none, and why. The rest of a report stands without."""
    loops = []
    try:
        point = OperatingPoint.of(Engine(model, step=step)).at(q)
        for number, joint in enumerate(point.joints):
            progress(number / len(point.joints))
            with np.errstate(all="ignore"):  # a run that ran away ends in a wild pose, with wild gains
                loops.append(JointLoop(point, joint).response())
    except (MetError, ValueError, ArithmeticError) as error:
        return [], str(error)
    return loops, ""
