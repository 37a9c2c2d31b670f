"""The loops at the end of a run: their margins, their Bode plots, and their worst case over poses and payloads."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from met_gui.analysis.blas import one_blas_thread
from met_gui.analysis.conditions.idle_law import why_law_is_idle
from met_gui.analysis.conditions.operating_point import MOST_COORDINATES, OperatingPoint, Posture
from met_gui.analysis.conditions.running_controller import RunningController
from met_gui.analysis.conditions.structure import Structure, require_few_coordinates
from met_gui.analysis.progress import nth_part, part_of
from met_gui.analysis.report.charts import find_engagements
from met_gui.analysis.report.svg import Axes, Plot
from met_gui.analysis.stability.loop import JointLoop, LoopResponse, joint_loops
from met_gui.analysis.stability.margins import decibels
from met_gui.analysis.stability.specification import DEFAULT_SPECIFICATION
from met_gui.analysis.stability.worst_case import Workspace, WorstCase, analyse_cases
from met_gui.engine.telemetry import Progress
from met_gui.errors import MetError
from met_gui.features.catalog import new_engine
from met_gui.model.geometry import Array
from met_gui.model.manipulator import Manipulator
from met_gui.recording.run import Run
from met_gui.servo.records import BRAKE_MODE, TORQUE_MODE, VELOCITY_MODE, Status

_MOST_SEARCHED = 16  # joints; the search for worst cases grows with their cube
_FAILURES = (MetError, ValueError, ArithmeticError)
_GAIN_SHOWN = 60.0  # [dB] either way


@dataclass(frozen=True, slots=True)
class JointWorstCase:
    """One joint's least margins, and the pose and payload that come nearest to failing."""

    margins: WorstCase
    payload: str
    pose: str
    met: bool  # the default specification
    open_loop: np.ndarray = field(repr=False)  # there, at the frequencies of the final pose's loop


@dataclass
class FinalLoops:
    """What could be found. A report stands without any of it."""

    loops: list[LoopResponse] = field(default_factory=list)  # a joint's first is opened at the torque demand
    without: dict[str, str] = field(default_factory=dict)  # why a joint has none
    why_none: str = ""
    worst: dict[str, JointWorstCase] = field(default_factory=dict)
    without_worst: dict[str, str] = field(default_factory=dict)
    why_one_pose: str = ""

    @property
    def at_the_demand(self) -> list[LoopResponse]:
        return [loop for loop in self.loops if loop.loop == "torque"]


def with_external_controllers(run: Run) -> list[str]:
    """Return the joints that end the run with a device in the role "servo"."""
    roles = {joint: own[-1].role for joint, own in find_engagements(run).items() if own}
    return [joint for joint, role in roles.items() if role == "servo" and run[f"{joint}.routed"][-1]]


def _as_the_run_ends(
    run: Run, point: OperatingPoint, controller: RunningController | None
) -> tuple[OperatingPoint, dict[str, str]]:
    """Return the point with the laws that run at the end, and why some joints then have no margins."""
    external, reasons = with_external_controllers(run), {}
    for index, joint in ((point.model.joint_index(name), name) for name in point.driven):
        status = int(run[f"{joint}.status"][-1])
        mode = "torque" if status & Status.TORQUE_MODE else "velocity" if status & Status.VELOCITY_MODE else ""
        if why := why_law_is_idle(joint, mode, "servo" if joint in external else None):
            reasons[joint] = why.partition(";")[0]
        if mode:
            point = point.with_modes([index], TORQUE_MODE if mode == "torque" else VELOCITY_MODE)
    if not controller:
        return point, reasons
    point = point.with_controller(controller)
    if controller.allowed:
        return point, reasons
    why = (
        f"a controller, {controller.command.code.name}, has the joint, and its code was not allowed to run for this "
        "report; the other joints' margins take it as braked"
    )
    return point.with_modes(point.controlled, BRAKE_MODE), reasons | dict.fromkeys(controller.command.joints, why)


def _worst_case(point: OperatingPoint, workspace: Workspace, loop: LoopResponse, progress: Progress) -> JointWorstCase:
    index = point.servo_index(loop.joint)
    situations = workspace.situations(index)
    cases = analyse_cases(point, loop.joint, situations, progress, every_loop=False)
    found = WorstCase.of(cases, DEFAULT_SPECIFICATION)
    worst, there = found.worst, situations[cases.index(found.worst)].of(point.servoed(), index)
    payload = (worst.payload.name or f"{worst.payload.mass:.4g} kg") if worst.payload.mass else "No payload"
    pose = (
        f"{round(math.degrees(at))}°" if point.model.joint(name).kind == "revolute" else f"{at:.3f} m"
        for name, at in worst.pose.items()
    )
    return JointWorstCase(
        found,
        payload + ", the other joints braked" * worst.braked,
        ", ".join(pose).replace("-", "−"),
        DEFAULT_SPECIFICATION.share_met(found) >= 1.0,
        JointLoop(there, loop.joint, may_sweep=False).open_loop(loop.frequency),
    )


def _add_worst_cases(found: FinalLoops, point: OperatingPoint, progress: Progress) -> None:
    loops, workspace = found.at_the_demand, None
    found.why_one_pose = point.why_one_pose
    for number, loop in enumerate(loops):
        try:
            if found.without:  # the search takes every joint to be in position mode
                raise MetError("it needs every joint's position law, and not all of those are running or known")
            if len(point.joints) > _MOST_SEARCHED:
                raise MetError(f"a report searches arms of up to {_MOST_SEARCHED} joints; use the Worst case panel")
            with one_blas_thread():
                workspace = workspace or Workspace(point, point.model.payloads)
                found.worst[loop.joint] = _worst_case(point, workspace, loop, nth_part(progress, number, len(loops)))
        except _FAILURES as error:
            found.without_worst[loop.joint] = str(error)


@np.errstate(all="ignore")  # a run that ran away ends in a wild pose, with wild gains
def final_loops(
    run: Run,
    model: Manipulator,
    structure: Structure,
    q: Array,
    controller: RunningController | None,
    progress: Progress,
) -> FinalLoops:
    """Return the loops of the laws that run at the end, without faults."""
    if not any(joint.has_motor for joint in model.moving_joints):
        return FinalLoops(why_none="no joint has a servo")
    try:
        point = OperatingPoint.of(new_engine(model, step=run.telemetry.step))
        require_few_coordinates(structure, MOST_COORDINATES, "the loop analysis")
        point, reasons = _as_the_run_ends(run, point.in_posture(Posture(structure, q, structure.at_tool)), controller)
        found = FinalLoops(without=reasons)
        for number, joint in enumerate(joints := [joint for joint in point.driven if joint not in reasons]):
            progress(0.2 * number / len(joints))
            analysed = JointLoop(point, joint)
            names = ("torque",) if analysed.is_swept else joint_loops(point, model.joint_index(joint))
            found.loops += [analysed.response(loop=name) for name in names]
    except _FAILURES as error:
        return FinalLoops(why_none=str(error))
    _add_worst_cases(found, point, part_of(progress, 0.2, 1.0))
    return found


def peak_sensitivity(loop: LoopResponse) -> float:
    """Return the greatest of 1 / |1 + L| [dB]."""
    return float(-decibels(1.0 + loop.open_loop).min())


def _phase(frequency: Array, response: np.ndarray, at: float) -> Array:
    """Return it in degrees, without jumps, and within −360 to 0 at one frequency."""
    phase = np.degrees(np.unwrap(np.angle(response)))
    return np.asarray(phase - 360.0 * np.ceil(np.interp(at, frequency, phase) / 360.0))


@np.errstate(all="ignore")
def bode_plots(loop: LoopResponse, worst: JointWorstCase | None) -> list[Plot]:
    """Return the gain and the phase, with each margin as an upright bar."""
    frequency = loop.frequency[shown := loop.frequency > 0.0]
    if len(frequency) < 2 or not np.isfinite(loop.open_loop).all():
        return []
    loops = {"open loop": loop.open_loop[shown]} | ({"at its worst": worst.open_loop[shown]} if worst else {})
    crossover = loop.phase_margin_frequency if math.isfinite(loop.phase_margin_frequency) else float(frequency[0])
    gains = {name: decibels(each) for name, each in loops.items()}
    phases = {name: _phase(frequency, each, crossover) for name, each in loops.items()}
    closed = [("closed loop", decibels(loop.closed_loop[shown]))] if loop.stable else []

    def within(values: Array, low: float, high: float) -> Array:
        return np.where((low <= values) & (values <= high), values, np.nan)

    band = float(frequency[0]), float(frequency[-1])
    limits = -_GAIN_SHOWN - 5.0, _GAIN_SHOWN + 5.0
    gain = Axes(band, limits, "Hz", 360, logarithmic=True, y_spacing=20.0)
    phase = Axes(band, (-375.0, 15.0), "Hz", 360, logarithmic=True, y_spacing=90.0)
    gain_margins = (
        (loop.gain_margin_frequency, -loop.gain_margin),
        (loop.lower_gain_margin_frequency, loop.lower_gain_margin),
    )
    at_crossover = float(np.interp(crossover, frequency, phases["open loop"]))
    traces = [(name, gain.line(frequency, within(each, *limits))) for name, each in gains.items()]
    traces += [("", "")] * (not worst)  # so that the closed loop keeps its colour
    traces += [(name, gain.line(frequency, within(each, *limits))) for name, each in closed]
    return [
        replace(
            gain.plot("Gain", "dB", "frequency"),
            traces=traces,
            guides=[gain.down(0.0)],
            spans=[(gain.across(at), gain.down(0.0), gain.down(size)) for at, size in gain_margins if at >= band[0]],
        ),
        replace(
            phase.plot("Phase", "°", "frequency"),
            traces=[(name, phase.line(frequency, within(each, -375.0, 15.0))) for name, each in phases.items()],
            guides=[phase.down(-180.0)],
            spans=[(phase.across(crossover), phase.down(-180.0), phase.down(at_crossover))] if loop.crossovers else [],
        ),
    ]
