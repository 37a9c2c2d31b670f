"""One loop as state-space matrices, and their export to python-control and MATLAB."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.linalg import matrix_balance

from met_gui.analysis.linear.controller import Complex, Controller
from met_gui.analysis.linear.cycle import LINK, RATE, READING, SENSED, Cycle
from met_gui.errors import MetError
from met_gui.files.writing import atomic_write
from met_gui.model.geometry import Array
from met_gui.servo.records import VELOCITY_MODE

StateSpace = tuple[Array, Array, Array, Array, float]  # A, B, C, D and the sample period [s]


@dataclass(frozen=True, eq=False)
class LoopModel:
    cycle: Cycle
    controller: Controller
    inner: Controller | None  # the velocity loop that stays closed, if this is a cascade's position loop

    def plant_of(self, sensors: Complex, open_loop: Complex) -> Complex:
        """Return the plant's frequency response, given those of the cycle's sensors and of the open loop."""
        return np.asarray(open_loop / self._position_gain if self.inner else sensors[self._plant_output])

    def open_loop(self) -> StateSpace:
        """The states are the cycle's and the controller's."""
        cycle, matrix, plant = self.cycle, self.controller.matrix, len(self.cycle.transition)
        states = np.eye(plant + self.controller.size)
        sensors = cycle.sensors @ states[:plant]
        seen = np.vstack([states[plant:], -sensors[SENSED], 0.0 * sensors[RATE], sensors[RATE], sensors[READING]])
        # What the loop's gain multiplies is of rank one: a signal, and where in the controller that goes.
        places, signal = np.eye(len(matrix))[-1], matrix[-1]
        if self.inner:
            part = self.controller.scaled(2.0, ("position_gain",)).matrix - matrix
            line, column = np.unravel_index(np.abs(part).argmax(), part.shape)
            places, signal = part[:, column] / (part[line, column] or 1.0), part[line]
        rest, demand = (matrix - np.outer(places, signal)) @ seen, cycle.transition[:, plant]
        a = np.vstack([cycle.transition[:, :plant] @ states[:plant] + np.outer(demand, rest[-1]), rest[:-1]])
        return _balanced(a, np.append(demand * places[-1], places[:-1]), -signal @ seen, cycle.period)

    def plant(self) -> StateSpace:
        if self.inner:
            a, b, c, d, period = self.open_loop()
            return a, b / self._position_gain, c, d, period
        transition, size = self.cycle.transition, len(self.cycle.transition)
        return _balanced(
            transition[:, :size], transition[:, size], self.cycle.sensors[self._plant_output], self.cycle.period
        )

    @property
    def _position_gain(self) -> float:
        return float(self.controller.tuning["position_gain"]) or np.nan

    @property
    def _plant_output(self) -> int:
        return LINK if self.cycle.junction else RATE if self.controller.mode == VELOCITY_MODE else SENSED


def _balanced(a: Array, b: Array, c: Array, period: float) -> StateSpace:
    """The states' units span many decades, which other programs take badly. Powers of two change no digit."""
    whole = np.block([[a - np.eye(len(a)), b[:, None]], [c, np.zeros(1)]])
    scales = matrix_balance(whole, permute=False, separate=True)[1][0]
    scales = scales[:-1] / scales[-1]
    return a * scales / scales[:, None], (b / scales)[:, None], (c * scales)[None], np.zeros((1, 1)), period


def write_models(
    path: Path, title: str, models: Mapping[str, StateSpace], curves: Mapping[str, Array | Complex], *, overwrite: bool
) -> None:
    """Write a Python module that makes python-control's systems, or a MATLAB file with a structure for each."""
    if path.suffix.casefold() == ".mat":
        from scipy.io import savemat

        systems = {name: dict(zip(("A", "B", "C", "D", "Ts"), model, strict=True)) for name, model in models.items()}
        savemat(stream := io.BytesIO(), {"title": title, **systems, "response": dict(curves)}, oned_as="column")
        content = stream.getvalue()
    elif path.suffix.casefold() == ".py":
        lines = [
            '"""A linear model from MET, in SI units and radians, for negative feedback."""',
            "",
            "import control",
            "",
        ]
        lines += [f"title = {title!a}", f"frequency = {curves['frequency'].tolist()}  # [Hz]"]
        for name, (*matrices, period) in models.items():
            lines += [f"{name} = control.ss(", *(f"    {each.tolist()}," for each in matrices), f"    {period},", ")"]
        lines += [
            "# For margins, use control.margin(open_loop_response). Given a whole arm's matrices, python-control",
            "# makes polynomials of them, which lose so many digits that its margins are wrong.",
            f"open_loop_response = control.frd({curves['open_loop'].tolist()}, [{2 * np.pi} * f for f in frequency])",
        ]
        content = "\n".join([*lines, ""]).encode()
    else:
        raise MetError(f"cannot export the loop to {path}: end the name in .py for python-control, or .mat for MATLAB")
    with atomic_write(path, overwrite=overwrite) as file:
        file.write(content)
