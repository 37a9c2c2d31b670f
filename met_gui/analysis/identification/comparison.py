"""Comparing a model with a log: the log's commands are played through the model's servos.

A servo makes almost any model follow its command, so positions prove nothing. The measures are torque and tracking.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from met_gui.analysis.identification.bench import BenchRun
from met_gui.analysis.identification.filters import Mask, bridged, distance_from, long_gaps, lowpass, rms
from met_gui.analysis.identification.motion import Motion
from met_gui.analysis.identification.result import drive_values
from met_gui.analysis.identification.signals import Signals, command_fault
from met_gui.engine.commands import PlayTrajectory
from met_gui.engine.telemetry import Progress, no_progress
from met_gui.errors import MetError
from met_gui.features.catalog import new_engine
from met_gui.model.geometry import Array
from met_gui.model.linkages import transmission_matrix
from met_gui.model.manipulator import Joint, without_contact
from met_gui.model.notes import list_names
from met_gui.recording.run import next_run

_BAND = 100.0  # [Hz] in which torques are compared, if the log is fast enough
_SETTLING = 0.1  # [s] left out at the start, where the model is at rest and the arm may not be, and after a gap
_STRETCH = 5.0  # [s] simulated at a time


@dataclass(frozen=True, eq=False)
class ComparedJoint:
    """One joint in a log and in the model. A figure is NaN if the log lacks what it needs."""

    torque_error: float  # the RMS difference, as a share of the measured RMS
    tracking_error: float  # the same for command − position
    measured_tracking: float  # the RMS of command − position in the log
    model_tracking: float
    torque: Array = field(repr=False)
    model_torque: Array = field(repr=False)
    error: Array = field(repr=False)  # command − position
    model_error: Array = field(repr=False)


@dataclass(frozen=True, eq=False)
class Comparison:
    """How far a model is from a log."""

    joints: dict[str, ComparedJoint]
    notes: tuple[str, ...]
    time: Array = field(repr=False)


def _played(signals: Signals, commanded: Mask, progress: Progress) -> tuple[Array, Array]:
    """Return the model's positions and torques at the log's times. A joint with no command follows its position."""
    joints, times = signals.model.moving_joints, signals.time - signals.time[0]
    targets = bridged(np.where(commanded[:, None], signals.command, signals.position))
    targets = np.array([row.clip(*joint.limits) for joint, row in zip(joints, targets, strict=True)])
    model = without_contact(signals.model).with_drives(
        {joint.name: replace(joint.drive, monitors=()) for joint in joints}
    )
    engine = new_engine(
        model, model.positions({joint.name: at for joint, at in zip(joints, targets[:, 0], strict=True)})
    )
    stride = max(1, round(engine.step / signals.step))
    points = {j.name: tuple(row[::stride].tolist()) for j, row in zip(joints, targets, strict=True) if j.has_motor}
    engine.submit(PlayTrajectory(tuple(times[::stride].tolist()), points))
    names, pieces = [f"{joint.name}.{what}" for what in ("position", "torque") for joint in joints], []
    while engine.time <= times[-1]:
        progress(engine.time / times[-1])
        run = next_run(engine, _STRETCH, 0)[0]
        if len(run.telemetry.ticks) < round(_STRETCH / engine.step):
            raise MetError("the model runs away under the log's commands; check its gains and its inertias")
        pieces.append(np.array([run[name] for name in names]))
    rows = np.concatenate(pieces, axis=1)
    ticks, count = engine.step * np.arange(rows.shape[1]), len(joints)
    position = np.array([np.interp(times, ticks, row) for row in rows[:count]])
    return position, np.array([np.interp(times, ticks, row) for row in rows[count:]])


def needed_torques(signals: Signals) -> Array:
    """Return the torques that the model needs for the measured motion, with NaN where a motor may be stuck."""
    model, motion = signals.model, Motion.of(signals)
    values = np.array([drive_values(joint) * joint.has_motor for joint in model.moving_joints])
    motors = motion.through_gears(model, motion.along(model)[0]) + np.einsum("jk,jks->js", values, motion.terms)
    torques = np.where(motion.sound & motion.sliding, transmission_matrix(model).T @ motors, np.nan)
    return np.array([np.interp(signals.time, motion.time, row) for row in torques])


def _on_bench(run: BenchRun, joint: Joint, times: Array) -> tuple[Array, Array]:
    """Return the position that would be read from a bench with the model's values, and the real torque and its own."""
    position, torque = np.where(run.usable, run.simulate(run.with_round_trip(drive_values(joint))), np.nan)
    return run.at(times, position), np.array([run.at(times, run.torque), run.at(times, torque)])


def _not_comparable(signals: Signals) -> dict[int, str]:
    """Return why, for each routed joint whose readings the model cannot be made to give."""
    reasons = dict(signals.doubted)
    for j, run in signals.benches.items():
        joint = signals.model.moving_joints[j]
        if not run.usable.any():
            reasons[j] = f"The device of {joint.name} was not read at even steps while it had the joint and moved."
        elif not drive_values(joint)[0]:
            reasons[j] = f"The model gives {joint.name} no rotor inertia, which is all a bench has; identify it first."
    return reasons


def _share(measured: Array, modelled: Array) -> float:
    known = np.isfinite(measured + modelled)
    size = rms(measured[known])
    return rms((modelled - measured)[known]) / size if size else math.nan


def compare(signals: Signals, skew: float = 0.0, progress: Progress = no_progress) -> Comparison:
    """``skew`` is the time by which the log's torque is stamped late."""
    joints, step, time = signals.model.moving_joints, signals.step, signals.time
    driven = np.array([joint.has_motor for joint in joints])
    commanded, sensed = (driven & np.isfinite(each).any(axis=1) for each in (signals.command, signals.torque))
    if not (commanded | sensed).any():
        raise MetError(
            f"{signals.source} has neither a torque nor a command, and positions alone say nothing of a model; "
            "log the torque or the current too"
        )
    if not np.nanmax(np.ptp(bridged(np.vstack([signals.position, signals.command])), axis=1)):
        raise MetError(f"there is no motion in {signals.source}, so there is nothing to compare")
    if faults := [fault for j in np.flatnonzero(commanded) if (fault := command_fault(signals, int(j)))]:
        raise MetError(" ".join(faults[:2]))
    reasons = _not_comparable(signals)
    if not (comparable := [j for j in np.flatnonzero(commanded | sensed).tolist() if j not in reasons]):
        raise MetError(" ".join([f"nothing can be compared with {signals.source}.", *reasons.values()]))
    notes = ["This log is MET's own simulation, not a measurement."] * signals.simulated + list(signals.notes)
    position, torque = np.full((2, *signals.position.shape), np.nan)
    if commanded.any():
        position, torque = _played(signals, commanded, progress)
    if (idle := sensed & ~commanded).any():
        torque[idle] = needed_torques(signals)[idle]
        notes.append(
            f"The log has no command of {list_names(joints[j].name for j in np.flatnonzero(idle))}, so there is no "
            "tracking to compare, and the model's torque is what the measured motion needs."
        )
    if (unsensed := commanded & ~sensed).any():
        notes.append(f"The log has no torque of {list_names(joints[j].name for j in np.flatnonzero(unsensed))}.")

    if benches := [joints[j].name for j in signals.benches if j not in reasons]:
        names = list_names(benches)
        notes.append(
            f"For {names}, the model is a bench with the joint's rotor and friction, read as the real one was."
        )
    notes += reasons.values()

    compared, band = {}, min(_BAND, 0.25 / step)
    for j in comparable:
        followed = signals.command[j] if commanded[j] else signals.position[j]
        settled = distance_from(long_gaps(followed, 2)) * step > min(_SETTLING, 0.1 * len(time) * step)
        both = np.array([np.interp(time + skew, time, signals.torque[j]), torque[j]])
        if bench := signals.benches.get(j):
            position[j], both = _on_bench(bench, joints[j], time - time[0])
        measured, modelled = np.where(np.isfinite(both) & settled, lowpass(bridged(both), band, step), np.nan)
        errors = np.where(settled, signals.command[j] - np.array([signals.position[j], position[j]]), np.nan)
        known = np.isfinite(errors.sum(axis=0))
        sizes = [rms(each[known]) if known.any() else math.nan for each in errors]
        figures = _share(measured, modelled), _share(errors[0], errors[1]), sizes[0], sizes[1]
        compared[joints[j].name] = ComparedJoint(*figures, measured, modelled, errors[0], errors[1])
    return Comparison(compared, tuple(notes), time)
