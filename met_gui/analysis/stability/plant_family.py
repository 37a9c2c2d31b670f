"""A joint's plant in every pose and payload of its worst case, so that a band can follow its gains as they change."""

from dataclasses import dataclass

import numpy as np

from met_gui.analysis.blas import one_blas_thread
from met_gui.analysis.conditions.operating_point import OperatingPoint
from met_gui.analysis.linear.controller import Complex, Junction
from met_gui.analysis.linear.loop_model import LoopModel
from met_gui.analysis.linear.plant import Plant, loop_responses
from met_gui.analysis.linear.user_law import NotLinearError
from met_gui.analysis.stability.worst_case import Payloads, Workspace, checked_payloads
from met_gui.engine.telemetry import Progress, no_progress
from met_gui.model.geometry import Array

_POINTS, _MOST_RESONANCES = 300, 500
_DECADES = 6.0  # below half the sample rate


@dataclass(frozen=True, eq=False)
class PlantFamily:
    frequency: Array  # [Hz]
    sensors: Complex  # (sensor, case, frequency)
    shared: Complex | None  # the same, from a set point that other motors follow too
    junctions: list[Junction]  # for each case, if a user's controller has the joint

    def responses(self, model: LoopModel) -> dict[str, Complex]:
        """Return a row for each case with that loop's controller, under the names that ``LoopResponse`` has."""
        if self.junctions:
            shared = [None if self.shared is None else self.shared[:, k] for k in range(len(self.junctions))]
            cases = zip(self.junctions, self.sensors.swapaxes(0, 1), shared, strict=True)
            loops = np.stack([loop_responses(law, None, self.frequency, own, other) for law, own, other in cases], 1)
        else:
            loops = loop_responses(model.controller, model.inner, self.frequency, self.sensors, self.shared)
        plant = model.plant_of(self.sensors, loops[0])
        return {"open_loop": loops[0], "closed_loop": loops[1], "plant": plant, "sensitivity": 1.0 / (1.0 + loops[0])}


def plant_family(
    point: OperatingPoint, joint: str, payloads: Payloads = (), progress: Progress = no_progress
) -> PlantFamily:
    """The cases are those of the worst case, with the model's own payloads too."""
    point.require_running_law(joint)
    index, plants = point.servo_index(joint), list[Plant]()
    with one_blas_thread():
        every = [*checked_payloads(payloads, point.model), *checked_payloads(point.model.payloads, point.model)]
        situations = Workspace(point, every).situations(index)
        for situation in situations:
            progress(len(plants) / len(situations))
            try:
                plants.append(Plant(situation.of(point.servoed(), index), index))
            except NotLinearError as error:
                raise error.with_hint("only a sweep gives its margins, one pose at a time") from None
        top, poles = 0.5 / plants[0].period, np.concatenate([plant.poles for plant in plants])
        peaks = np.unique(poles.imag[(np.abs(poles.real) < 0.2 * poles.imag)] / (2 * np.pi))
        peaks = peaks[(peaks < top) & (peaks > top / 10**_DECADES)][:_MOST_RESONANCES]
        frequency = np.union1d(np.geomspace(top / 10**_DECADES, top, _POINTS), peaks)
        sensors = np.stack([plant.response(frequency) for plant in plants], axis=1)
        shared = [plant.shared_response(frequency) for plant in plants]
    shares = [np.zeros_like(sensors[:, 0]) if each is None else each for each in shared]
    junctions = [plant.cycle.junction for plant in plants if plant.cycle.junction]
    return PlantFamily(frequency, sensors, np.stack(shares, axis=1) if np.any(shares) else None, junctions)
