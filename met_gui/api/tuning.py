"""Simulation's methods for analysing and tuning the servos."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import ArrayLike

from met_gui.api.arguments import named
from met_gui.engine.engine import Engine
from met_gui.errors import MetError
from met_gui.model.geometry import Array
from met_gui.recording.run import Run

if TYPE_CHECKING:
    from met_gui.analysis.autotune.result import TuningResult
    from met_gui.analysis.measurement.plant import MeasuredPlant
    from met_gui.analysis.stability.loop import LoopResponse


def measure_plant(log: Run, joint: str) -> "MeasuredPlant":
    """Return a joint's response from torque to position, fitted with two masses and a delay, from a chirp in a log."""
    from met_gui.analysis.measurement.plant import plant_of_log

    if not isinstance(log, Run):
        raise MetError(f"the log cannot be a {type(log).__name__}; give what met.read_log or Simulation.run returns")
    return plant_of_log(log, named("joint", joint), "the log")


class TuningMixin:
    """The tuning methods of ``Simulation``. The analysis is imported on first use, as SciPy is slow to load."""

    _engine: Engine

    def loop_response(
        self,
        joint: str,
        loop: str = "torque",
        *,
        q: ArrayLike | None = None,
        payload: float | str | None = None,
        plant: "MeasuredPlant | None" = None,
    ) -> "LoopResponse":
        """Return a joint's sampled loop with the others closed, at the present pose or at ``q``.

        The loop "torque" is opened at the demand. A cascade also has "velocity", with its position loop open, and
        "position", round its closed velocity loop. The base, beams, payloads and constraints are those in force.
        ``payload`` takes the place of what the tool holds, unknown to the controller: a point mass [kg], or the name
        of one that the model offers. A controller of your own is linearised, or else swept; ``method`` says which.
        With a ``plant`` from ``met.measure_plant``, the joint's built-in servo is put on that instead of on the model.
        """
        from met_gui.analysis.conditions.operating_point import OperatingPoint
        from met_gui.analysis.stability.loop import JointLoop

        point = OperatingPoint.of(self._engine)
        point.require_running_law(joint, loop, elsewhere=q is not None or plant is not None)
        if plant is None:
            return JointLoop(point.at(q, payload), joint).response(loop=loop)
        if q is not None or payload is not None or point.servo_index(joint) in point.controlled:
            raise MetError(
                "a measured plant has its own pose and payload, and takes only a built-in law; leave one out"
            )
        if plant.joint != joint:
            raise MetError(f"that plant is of {plant.joint}, not of {joint}; measure {joint}")
        plant.require_like(point)
        return JointLoop(plant.operating_point(point.model.joint(joint)), joint).response(loop=loop)

    def natural_frequencies(self, held_by: Literal["brakes", "servos"] = "brakes") -> Array:
        """Return the undamped frequencies [Hz] in rising order, with the pose, base, payloads and constraints in force.

        The motors are held by their brakes, or by their servos' stiffness. Motions as a rigid body are left out.
        """
        from met_gui.analysis.linear.modes import natural_modes

        modes = natural_modes(self._engine.readback, named("held_by", held_by))
        return np.array([mode.frequency for mode in modes])

    def autotune(
        self,
        joints: str | Iterable[str] | None = None,
        *,
        phase_margin: float = 45.0,
        gain_margin: float = 8.0,
        overshoot: float = 25.0,
        payloads: Iterable[float | str] = (),
    ) -> "TuningResult":
        """Give some joints, or all, the fastest gains that keep these margins [°, dB] and this overshoot [%].

        They hold in every pose, with the other joints on or braked, with the payload in force and each of ``payloads``,
        and if they can with none and with those that the model lists. The result's ``met`` says whether all that was
        reached, and its ``shortfalls`` why not. The nearest gains are applied even then, if ``usable``. ``covers``
        names the payloads that they serve, and ``other_sets`` has gains for the rest.
        """
        from met_gui.analysis.autotune.search import autotune
        from met_gui.analysis.conditions.operating_point import OperatingPoint
        from met_gui.analysis.gains import switch_commands
        from met_gui.analysis.stability.specification import Specification

        specification = Specification(phase_margin, gain_margin, overshoot)
        result = autotune(OperatingPoint.of(self._engine), joints, specification, payloads)
        if result.usable:
            self._engine.submit(*switch_commands(result.gains))
        return result
