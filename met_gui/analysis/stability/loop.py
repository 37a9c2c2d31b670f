"""One joint's sampled loop, with the others closed: its margins, bandwidth and step response."""

import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace

import numpy as np

from met_gui.analysis.blas import one_blas_thread
from met_gui.analysis.conditions.operating_point import OperatingPoint
from met_gui.analysis.linear.controller import ERROR, Complex, Controller
from met_gui.analysis.linear.cycle import Cycle, open_cycle, other_rates_are_stable
from met_gui.analysis.linear.loop_model import LoopModel, StateSpace, write_models
from met_gui.analysis.linear.plant import Plant
from met_gui.analysis.linear.time_response import load_response, step_response
from met_gui.analysis.linear.user_law import NotLinearError
from met_gui.analysis.stability.caveats import describe_caveats
from met_gui.analysis.stability.margins import Margins, find_margins, find_zeros, without_hope
from met_gui.analysis.stability.running_law import why_no_margins as why_no_margins
from met_gui.analysis.stability.specification import decibels
from met_gui.analysis.stability.specification import loops_of as loops_of
from met_gui.analysis.stability.swept import SweptLoop, sweep_loop
from met_gui.errors import MetError, unknown_name
from met_gui.files.places import checked_path
from met_gui.model.drive import SERVO_SETTINGS
from met_gui.model.geometry import Array
from met_gui.model.notes import list_names
from met_gui.servo.records import BRAKE_MODE, POSITION_MODE, VELOCITY_MODE
from met_gui.servo.step_metrics import StepMetrics, step_metrics

_PLANT_SETTINGS = ("sample_hz", "delay", "feedforward")
_EVERY_SETTING = tuple("estimator" if name == "rate_source" else name for name in SERVO_SETTINGS)
_MOST_SUSPECTS = 12  # joints; each costs a plant, while a slider waits
_EMPTY, _NO_POLES = np.empty(0), np.empty(0, np.complex128)
_HALF_POWER = -10.0 * math.log10(2.0)


@dataclass(frozen=True, slots=True, eq=False)
class LoopResponse(Margins):
    """One loop of a joint's servo.

    "torque" is opened at the demand, after the filters. A cascade's "velocity" is the same with its position loop open,
    and its closed loop and step are then those of the link's rate. "position" is opened round the closed velocity loop.
    """

    joint: str  # the one with the motor
    loop: str
    method: str  # how the margins were found: "the built-in law's model", "linearising the controller" or "a sweep"
    bandwidth: float  # [Hz] where the closed loop first falls by 3 dB; NaN if unstable
    step: StepMetrics
    conditions: str  # the payloads, base, beams and constraints that it is for; empty for the bare, rigid arm
    caveat: str  # when the real joint will differ; may be empty
    culprits: tuple[str, ...]  # if unstable at any scale of its gains: other joints whose braking alone would cure it
    frequency: Array = field(repr=False)  # [Hz] up to half the sample rate, closer round resonances
    open_loop: Complex = field(repr=False)
    closed_loop: Complex = field(repr=False)  # from the set point to the link, with no commanded rate
    step_time: Array = field(repr=False)  # [s] unevenly spaced if the response is long
    step_response: Array = field(repr=False)  # the link's, to a unit step of the set point
    peak_sensitivity: float  # the greatest size of ``sensitivity``, as a ratio; infinite if unstable
    peak_sensitivity_frequency: float  # [Hz]
    plant: Complex = field(repr=False)  # from what the loop's controller gives to what it senses; NaN from a sweep
    # These three are empty from a sweep, and if they were not asked for.
    poles: Complex = field(repr=False)  # [1/s] of the whole arm, with this loop closed
    load_time: Array = field(repr=False)  # [s]
    load_response: Array = field(repr=False)  # the link's, to a step of 1 N·m or 1 N on it
    model: LoopModel | None = field(repr=False)  # None from a sweep

    @property
    def sensitivity(self) -> Complex:
        """1/(1 + L), at ``frequency``."""
        return np.asarray(1.0 / (1.0 + self.open_loop))

    def state_space(self) -> StateSpace:
        """Return ``(A, B, C, D, dt)`` of the open loop, for negative feedback: ``control.ss(*loop.state_space())``."""
        if not self.model:
            raise MetError(
                f"the loop of {self.joint} comes from a sweep, so it has no state-space model; "
                "use its frequency and open_loop"
            )
        return self.model.open_loop()

    def export(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the open loop and the plant for python-control (.py) or MATLAB (.mat), whole or not at all."""
        models = {"open_loop": self.model.open_loop(), "plant": self.model.plant()} if self.model else {}
        if (
            not all(np.isfinite(each).all() for model in models.values() for each in model)
            or np.isnan(self.open_loop).any()
        ):
            raise MetError(f"the {self.loop} loop of {self.joint} has no finite model to export; change its gains")
        curves = {
            name: getattr(self, name) for name in ("frequency", "open_loop", "closed_loop", "plant", "sensitivity")
        }
        title = f"The {self.loop} loop of {self.joint}, from {self.method}"
        write_models(checked_path(path), title, models, curves, overwrite=overwrite)


def joint_loops(point: OperatingPoint, index: int) -> tuple[str, ...]:
    """Return the names of a joint's loops. A user's controller is opened only at the torque demand."""
    return ("torque",) if index in point.controlled else loops_of(point.servo(index).law)


class JointLoop:
    """Keeps what a change of the joint's own gains or filters leaves alone. Safe to share between threads.

    If a user's controller cannot be linearised, the loop comes from a sweep, or is refused unless it ``may_sweep``.
    """

    def __init__(self, point: OperatingPoint, joint: str, *, may_sweep: bool = True) -> None:
        self.point, self._index = point, point.servo_index(joint)
        self.joint, self._asked_for, self._why_swept = point.joints[self._index], joint, ""
        self._swept: SweptLoop | None = None
        self._loaded: tuple[Plant, Cycle] | None = None  # the last plant that a load was put on
        try:
            with one_blas_thread():
                self._plant = Plant(point.servoed(joint), self._index)
        except NotLinearError as error:
            if not may_sweep:
                raise error.with_hint("only a sweep gives its margins, one pose at a time") from None
            self._why_swept, self._swept = str(error), sweep_loop(point.servoed(joint), self._index)

    @property
    def is_swept(self) -> bool:
        return self._swept is not None

    @property
    def stiffness(self) -> float:
        """The demand with which a unit step of the set point begins."""
        if self._index not in self.point.controlled:
            return float(self.point.tunings["stiffness"][self._index])
        if self._swept:
            return self._swept.stiffness
        junction = self._parts(self.point, "torque")[1]
        crossover = math.tau * min(self.margins().crossovers, default=1.0)
        return abs(float(junction.matrix[0, ERROR])) or self.point.inertia(self.joint) * crossover**2

    def response(
        self, changes: Mapping[str, float | str] | None = None, loop: str = "torque", *, whole: bool = True
    ) -> LoopResponse:
        """Return a loop as it is, or as it would be with other servo settings, such as ``{"kp": 900.0}``.

        Unless it is to be ``whole``, the poles and the response to a load are left out, for speed.
        """
        point = self.point.with_servo(self.joint, changes) if changes else self.point
        if self._swept:
            return self._swept_response(point, self._sweep_of(point, loop))
        with one_blas_thread():
            plant, controller, inner = self._parts(point, loop)
            margins, frequency = self._margins(point, plant, controller, inner)
            frequency, loops = plant.refine(
                frequency, plant.loops(controller, frequency, inner), lambda f: plant.loops(controller, f, inner)
            )
            final = float(loops[1, 0].real)
            final = 1.0 if abs(final - 1.0) < 1e-4 or not margins.stable else final
            time, response = step_response(plant.cycle, controller, final)
            hopeless = margins.gain_margin < 0.0 and margins.lower_gain_margin < 0.0
            culprits = self._culprits(point, controller) if hopeless else ()
            model, poles, load = LoopModel(plant.cycle, controller, inner), _NO_POLES, (_EMPTY, _EMPTY)
            if whole:
                loaded, poles = self._with_load(point, plant), plant.cycle.closed_poles(controller)
                load = load_response(loaded, loaded.junction or controller, float(time[-1]), stable=margins.stable)
            peak = _peak_sensitivity(frequency, loops[0], lambda f: plant.loops(controller, f, inner)[0])
        blame = (
            f"The loop of {list_names(culprits)} makes the arm unstable, so these margins say little. "
            if culprits
            else ""
        )
        metrics = step_metrics(time, response, final)
        bandwidth = _bandwidth(plant, controller, frequency, loops[1]) if margins.stable else math.nan
        marks = [*margins.crossovers, margins.lower_gain_margin_frequency, bandwidth, frequency[-1] / 30]
        shown = frequency >= min(mark for mark in marks if mark > 0.0) / 30
        return LoopResponse(
            **{part.name: getattr(margins, part.name) for part in fields(margins)},
            joint=self.joint,
            loop=loop,
            method="linearising the controller" if plant.cycle.junction else "the built-in law's model",
            bandwidth=bandwidth,
            step=metrics if margins.stable else replace(metrics, overshoot=math.inf, settling_time=math.inf),
            conditions=point.posture.structure.describe(point.posture.payload),
            caveat=(blame + describe_caveats(point, self._asked_for)).strip(),
            culprits=culprits,
            frequency=frequency[shown],
            open_loop=loops[0, shown],
            closed_loop=loops[1, shown],
            step_time=time,
            step_response=response,
            peak_sensitivity=peak[0] if margins.stable else math.inf,
            peak_sensitivity_frequency=peak[1],
            plant=model.plant_of(plant.response(frequency[shown]), loops[0, shown]),
            poles=poles,
            load_time=load[0],
            load_response=load[1],
            model=model,
        )

    def _with_load(self, point: OperatingPoint, plant: Plant) -> Cycle:
        if not (kept := self._loaded) or kept[0] is not plant:
            self._loaded = kept = plant, open_cycle(point.servoed(self.joint), self._index, loaded=True)
        return kept[1]

    def _sweep_of(self, point: OperatingPoint, loop: str) -> SweptLoop:
        assert self._swept
        self._check_name(point, loop)
        if loop != "torque":
            raise MetError(f'{self._why_swept}; a sweep gives only the loop "torque"')
        same = self._has_same(point, _EVERY_SETTING)
        return self._swept if same else sweep_loop(point.servoed(self.joint), self._index)

    def _swept_response(self, point: OperatingPoint, swept: SweptLoop) -> LoopResponse:
        stable, final = swept.margins.stable, float(swept.step_response[-1])
        metrics = step_metrics(swept.step_time, swept.step_response, final if stable else 1.0)
        fallen = swept.frequency[decibels(swept.closed_loop) < decibels(np.array([final + 0j])) + _HALF_POWER]
        peak = _peak_sensitivity(swept.frequency, swept.open_loop, swept.at) if stable else (math.inf, math.nan)
        cause = f"The margins come from a sweep of a private simulation, since {self._why_swept}."
        return LoopResponse(
            **{part.name: getattr(swept.margins, part.name) for part in fields(swept.margins)},
            joint=self.joint,
            loop="torque",
            method="a sweep",
            bandwidth=float(fallen.min(initial=swept.frequency[-1])) if stable else math.nan,
            step=metrics if stable else replace(metrics, overshoot=math.inf, settling_time=math.inf),
            conditions=point.posture.structure.describe(point.posture.payload),
            caveat=f"{cause} {swept.remark} {describe_caveats(point, self._asked_for)}".strip(),
            culprits=(),
            frequency=swept.frequency,
            open_loop=swept.open_loop,
            closed_loop=swept.closed_loop,
            step_time=swept.step_time,
            step_response=swept.step_response,
            peak_sensitivity=peak[0],
            peak_sensitivity_frequency=peak[1],
            plant=np.full_like(swept.open_loop, np.nan),
            poles=_NO_POLES,
            load_time=_EMPTY,
            load_response=_EMPTY,
            model=None,
        )

    def margins(self, loop: str = "torque") -> Margins:
        if self._swept:
            return self._sweep_of(self.point, loop).margins
        with one_blas_thread():
            return self._margins(self.point, *self._parts(self.point, loop))[0]

    def open_loop(self, frequency: Array, loop: str = "torque") -> Complex:
        """Return the open loop at chosen frequencies [Hz], such as those of a measurement."""
        if self._swept:
            return self._sweep_of(self.point, loop).at(frequency)
        plant, controller, inner = self._parts(self.point, loop)
        return np.asarray(plant.loops(controller, np.array(frequency, np.float64), inner)[0])

    def _margins(
        self, point: OperatingPoint, plant: Plant, controller: Controller, inner: Controller | None
    ) -> tuple[Margins, Array]:
        margins, frequency = find_margins(plant, controller, inner)
        if margins.stable and not other_rates_are_stable(self._closed(point, controller), self._index):
            margins = without_hope(margins)
        return margins, frequency

    def _closed(self, point: OperatingPoint, controller: Controller) -> OperatingPoint:
        return point.servoed(self.joint).with_modes([self._index], controller.mode)

    def _culprits(self, point: OperatingPoint, controller: Controller) -> tuple[str, ...]:
        def cures(index: int) -> bool:
            braked = self._closed(point, controller).with_modes([index], BRAKE_MODE)
            try:
                cycle = open_cycle(braked, self._index)
            except MetError:  # in a closed chain its brake may lock this joint too
                return False
            return cycle.is_stable(cycle.junction or controller) and other_rates_are_stable(braked, self._index)

        others = enumerate(point.joints if len(point.joints) <= _MOST_SUSPECTS else ())
        return tuple(name for index, name in others if index != self._index and name in point.driven and cures(index))

    def _has_same(self, point: OperatingPoint, settings: tuple[str, ...]) -> bool:
        return all(point.tunings[name][self._index] == self.point.tunings[name][self._index] for name in settings)

    def _check_name(self, point: OperatingPoint, loop: str) -> None:
        if loop not in (names := joint_loops(point, self._index)):
            law = "a controller of your own" if self._index in point.controlled else f'"{point.servo(self._index).law}"'
            raise unknown_name("loop", loop, names).with_hint(f"the law of {self.joint} is {law}")

    def _parts(self, point: OperatingPoint, loop: str) -> tuple[Plant, Controller, Controller | None]:
        """Return the plant, the controller, and the part of that which stays closed."""
        self._check_name(point, loop)
        tuning = point.tunings[self._index]
        same = self._has_same(point, _EVERY_SETTING if self._index in point.controlled else _PLANT_SETTINGS)
        plant = self._plant if same else Plant(point.servoed(self.joint), self._index)
        if plant.cycle.junction:
            return plant, plant.cycle.junction, None
        controller = Controller.of(tuning, VELOCITY_MODE if loop == "velocity" else POSITION_MODE)
        return plant, controller, Controller.of(tuning, VELOCITY_MODE) if loop == "position" else None


def _peak_sensitivity(
    frequency: Array, open_loop: Complex, evaluate: Callable[[Array], Complex]
) -> tuple[float, float]:
    """Return the inverse of the open loop's least distance from −1, and its frequency."""
    at = int(np.abs(1.0 + open_loop).argmin())
    frequency = np.append(
        np.linspace(frequency[max(at - 1, 0)], frequency[min(at + 1, len(frequency) - 1)], 31), frequency[at]
    )
    distances = np.abs(1.0 + evaluate(frequency))
    return 1.0 / max(float(distances.min()), 1e-300), float(frequency[distances.argmin()])


def _bandwidth(plant: Plant, controller: Controller, frequency: Array, closed_loop: Complex) -> float:
    if not closed_loop[0]:
        return 0.0
    level = decibels(closed_loop[:1])[0] + _HALF_POWER
    found = find_zeros(
        frequency, decibels(closed_loop) - level, lambda f: decibels(plant.loops(controller, f)[1]) - level
    )
    return float(found[0] if found.size else frequency[-1])
