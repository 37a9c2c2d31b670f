"""What a run asked of the arm: the duty of each drive, and the loads on the structure at each joint."""

import math
from dataclasses import dataclass

import numpy as np

from met_gui.analysis.report.svg import Plot, lay_out
from met_gui.dynamics.assembly import Assembly
from met_gui.dynamics.mechanism import Mechanism
from met_gui.engine.telemetry import Progress
from met_gui.features.structure.readback import RecordedCoordinates
from met_gui.model.geometry import Array
from met_gui.model.linkages import transmission_matrix
from met_gui.model.manipulator import Joint, Manipulator
from met_gui.recording.run import Run

_LARGEST_TURN = 0.01  # [rad] between two poses at which the joints' axes are found; they are interpolated between
_MOST_POSES = 100_000
_MOST_PLOTTED = 6


@dataclass(frozen=True, slots=True)
class DriveDuty:
    """One drive's peaks over a run, at the joint unless they say otherwise. It is the model's, never measured."""

    joint: Joint
    peak_effort: float
    rms_effort: float
    peak_rate: float
    peak_motor_rate: float  # [rad/s] at its shaft
    peak_power: float  # [W] mechanical, driving or braking
    peak_current: float | None  # [A], if the motor has a torque constant
    rms_current: float | None


def _peak(values: Array) -> float:
    return float(np.abs(values).max())


def _rms(values: Array) -> float:
    return float(np.sqrt(np.square(values).mean()))


@np.errstate(over="ignore", invalid="ignore")  # a run may have run away
def drive_duties(run: Run, model: Manipulator) -> list[DriveDuty]:
    """``model`` has the limits that are in force at the end."""
    duties, joints = [], model.moving_joints
    for joint, shares in zip(joints, transmission_matrix(model), strict=True):
        if joint.has_motor:
            effort, rate = run[f"{joint.name}.torque"], run[f"{joint.name}.rate"]
            turning = sum((shares[k] * run[f"{joints[k].name}.rate"] for k in np.flatnonzero(shares)), np.zeros(1))
            current = run[name] if (name := f"{joint.name}.current") in run else None
            amps = (None, None) if current is None else (_peak(current), _rms(current))
            motor_rate = abs(joint.drive.gearbox.ratio) * _peak(turning)
            duties.append(
                DriveDuty(joint, _peak(effort), _rms(effort), _peak(rate), motor_rate, _peak(effort * rate), *amps)
            )
    return duties


@dataclass(frozen=True, slots=True)
class PeakLoad:
    size: float
    time: float  # [s]
    limit: float  # infinite if the model gives none

    @property
    def share(self) -> float:
        return self.size / self.limit


@dataclass(frozen=True, slots=True)
class JointLoads:
    """The force through a joint, and the bending moment: all of its moment but the part that the drive bears."""

    joint: Joint
    force: PeakLoad
    bending: PeakLoad


def _axes(run: Run, progress: Progress) -> tuple[Array, Array]:
    """Return some rows of the run, and at each (rows, joints, 3) every joint's axis in the world."""
    arm, assembly = run.model, Assembly(run.model)
    others, table = RecordedCoordinates(assembly, run.telemetry), run.telemetry.rows
    mechanism = Mechanism(model := assembly.model() if others.size else arm)
    columns = [run.telemetry.column(f"{joint.name}.position") for joint in arm.moving_joints]
    turned = np.zeros(len(table))
    for column in (each for each in columns + others.columns if run.telemetry.channels[each].unit == "rad"):
        turned[1:] += np.abs(np.diff(table[:, column])).clip(max=math.pi)
    turned = np.cumsum(turned)
    changes = np.flatnonzero(np.diff(turned // max(_LARGEST_TURN, turned[-1] / _MOST_POSES)))
    rows = np.unique(np.concatenate([[0, len(table) - 1], changes, changes + 1]))

    places, links, directions = {link.name: place for place, link in enumerate(model.links)}, [], []
    carriers = {joint.child: joint for joint in model.joints}
    for joint in arm.moving_joints:
        whole = carriers[joint.child]
        if whole.kind == "universal" and joint.name == whole.freedoms[0].name:  # it is fixed in the parent
            links.append(places[whole.parent])
            directions.append(joint.origin.matrix()[:3, :3] @ joint.axis)
        else:
            links.append(places[joint.child])
            directions.append(joint.child_origin.matrix()[:3, :3].T @ joint.axis)
    in_links = np.array(directions) / np.linalg.norm(directions, axis=1, keepdims=True)
    axes = np.empty((len(rows), len(links), 3))
    for place, row in enumerate(rows):
        if not place % 1000:
            progress(place / len(rows))
        q = np.append(table[row, columns], others.at(run.telemetry.ticks[row]))
        axes[place] = np.einsum("jab,jb->ja", mechanism.link_poses(q)[links, :3, :3], in_links)
    return rows, axes


@np.errstate(over="ignore", invalid="ignore")
def structural_loads(run: Run, progress: Progress) -> tuple[list[JointLoads], list[Plot]]:
    """Return each joint's peak loads, and plots of the bending moments that are greatest or nearest their limits."""
    if not run.model.moving_joints:
        return [], []
    (rows, axes), time = _axes(run, progress), run.time
    loads, plots = [], []

    def peak(sizes: Array, limit: float) -> PeakLoad:
        return PeakLoad(float(sizes.max()), float(time[sizes.argmax()]), limit)

    for place, joint in enumerate(run.model.moving_joints):
        force, moment = (np.array([run[f"{joint.name}.{load}.{k}"] for k in "xyz"]) for load in ("force", "moment"))
        if joint.kind == "revolute":
            axis = np.array([np.interp(np.arange(len(time)), rows, part) for part in axes[:, place].T])
            moment = moment - axis * (moment * axis).sum(axis=0) / np.square(axis).sum(axis=0)
        bending, (force_limit, limit) = np.linalg.norm(moment, axis=0), joint.load_limits
        loads.append(JointLoads(joint, peak(np.linalg.norm(force, axis=0), force_limit), peak(bending, limit)))
        levels = [limit] if math.isfinite(limit) else []
        plots.append(lay_out(joint.name, "N·m", (time[0], time[-1]), {"bending": bending}, levels=levels))
    ranked = sorted(range(len(loads)), key=lambda k: (-loads[k].bending.share, -loads[k].bending.size))
    return loads, [plots[k] for k in sorted(ranked[:_MOST_PLOTTED]) if loads[k].bending.size > 1e-9]
