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
from met_gui.analysis.stability.specification import DEFAULT_SPECIFICATION, decibels
from met_gui.analysis.stability.worst_case import Workspace, WorstCase, analyse_cases
from met_gui.engine.telemetry import Progress
from met_gui.errors import MetError
from met_gui.features.catalog import new_engine
from met_gui.model.geometry import Array
from met_gui.model.manipulator import Manipulator, without_contact
from met_gui.recording.run import Run
from met_gui.servo.records import BRAKE_MODE, TORQUE_MODE, VELOCITY_MODE, Status

_MOST_SEARCHED = 16  # joints; the search for worst cases grows with their cube
_FAILURES = (MetError, ValueError, ArithmeticError)
_GAIN_SHOWN = 65.0  # [dB] either way
_LOWEST_PHASE = -270.0  # [°] three integrators; a structure's resonances lift it by up to a turn


@dataclass(frozen=True, slots=True)
class JointWorstCase:
    """One joint's least margins, and the pose and payload that come nearest to failing."""

    margins: WorstCase
    payload: str
    pose: str
    met: bool  # the default specification
    loop: LoopResponse = field(repr=False)  # there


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
        JointLoop(there, loop.joint, may_sweep=False).response(whole=False),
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
        structure.require_no_contact()
        point = OperatingPoint.of(new_engine(without_contact(model), step=run.telemetry.step))
        require_few_coordinates(structure, MOST_COORDINATES, "the loop analysis")
        point, reasons = _as_the_run_ends(run, point.in_posture(Posture(structure, q, structure.at_tool)), controller)
        found = FinalLoops(without=reasons)
        for number, joint in enumerate(joints := [joint for joint in point.driven if joint not in reasons]):
            progress(0.2 * number / len(joints))
            analysed = JointLoop(point, joint)
            names = ("torque",) if analysed.is_swept else joint_loops(point, model.joint_index(joint))
            found.loops += [analysed.response(loop=name, whole=False) for name in names]
    except _FAILURES as error:
        return FinalLoops(why_none=str(error))
    _add_worst_cases(found, point, part_of(progress, 0.2, 1.0))
    return found


def _phase(response: np.ndarray) -> Array:
    """Return it in degrees, within one turn. Unwrapping would guess the way past each undamped resonance."""
    return np.asarray((np.degrees(np.angle(response)) - _LOWEST_PHASE) % 360.0 + _LOWEST_PHASE)


def _trace(axes: Axes, frequency: Array, values: Array, longest_step: float = math.inf) -> str:
    """Return the path, with a gap where it wraps round."""
    frequency, values = frequency[frequency > 0.0], values[frequency > 0.0]
    wraps = np.flatnonzero(np.abs(np.diff(values)) > longest_step) + 1
    return axes.line(np.insert(frequency, wraps, frequency[wraps]), np.insert(values, wraps, np.nan))


@np.errstate(all="ignore")
def bode_plots(loop: LoopResponse, worst: JointWorstCase | None) -> list[Plot]:
    """Return the gain and the phase, with each margin as an upright bar."""
    if np.count_nonzero(loop.frequency) < 2 or not np.isfinite(loop.open_loop).all():
        return []
    loops = {"open loop": loop} | ({"at its worst": worst.loop} if worst else {})
    every = np.concatenate([each.frequency for each in loops.values()])
    band = float(every[every > 0.0].min()), float(every.max())
    gain = Axes(band, (-_GAIN_SHOWN, _GAIN_SHOWN), "Hz", 360, logarithmic=True, y_spacing=20.0)
    phase = Axes(band, (_LOWEST_PHASE - 15.0, _LOWEST_PHASE + 375.0), "Hz", 360, logarithmic=True, y_spacing=90.0)

    def gain_trace(frequency: Array, response: np.ndarray) -> str:
        size = decibels(response)
        return _trace(gain, frequency, np.where(np.abs(size) <= _GAIN_SHOWN, size, np.nan))

    gains = [(name, gain_trace(each.frequency, each.open_loop)) for name, each in loops.items()]
    gains += [("", "")] * (not worst)  # so that the closed loop keeps its colour
    gains += [("closed loop", gain_trace(loop.frequency, loop.closed_loop))] * loop.stable
    phases = [(name, _trace(phase, each.frequency, _phase(each.open_loop), 300.0)) for name, each in loops.items()]
    gain_margins = (
        (loop.gain_margin_frequency, -loop.gain_margin),
        (loop.lower_gain_margin_frequency, loop.lower_gain_margin),
    )
    gain_bars = [(gain.across(at), gain.down(0.0), gain.down(size)) for at, size in gain_margins if at >= band[0]]
    phase_bars = []
    if loop.crossovers and math.isfinite(crossover := loop.phase_margin_frequency):
        reached = float(_phase(np.asarray(np.interp(crossover, loop.frequency, loop.open_loop))))
        phase_bars = [(phase.across(crossover), phase.down(-180.0), phase.down(reached))]
    return [
        replace(gain.plot("Gain", "dB", "frequency"), traces=gains, guides=[gain.down(0.0)], spans=gain_bars),
        replace(phase.plot("Phase", "°", "frequency"), traces=phases, guides=[phase.down(-180.0)], spans=phase_bars),
    ]
