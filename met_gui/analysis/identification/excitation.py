"""Planning an experiment: a trajectory that excites every drive's inertia and friction, within the joints' limits.

Each joint follows a sum of sines that fades in and out. Of several sets of phases, the one is kept whose regressor has
the largest determinant (D-optimal). It then shrinks until the torques and the clearance allow it.
"""

import csv
import io
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from met_gui.analysis.identification.filters import fade
from met_gui.analysis.identification.result import drive_values
from met_gui.collision.clearance import Clearance, Surroundings
from met_gui.dynamics.batch_rnea import BodyMotions
from met_gui.dynamics.mechanism import Mechanism
from met_gui.engine.commands import PlayTrajectory
from met_gui.engine.commands.base import checked_position
from met_gui.errors import MetError
from met_gui.files.parameters import checked_number, checked_vector
from met_gui.files.places import PathLike, checked_path
from met_gui.files.spreadsheet import as_text_cell
from met_gui.files.writing import atomic_write
from met_gui.model.geometry import Array
from met_gui.model.linkages import linkage_of, motion_matrix, transmission_matrix
from met_gui.model.manipulator import Joint, Manipulator, with_held_payload

STEP = 0.004  # [s] between points. Played with more time between them, the curve makes the torque ripple
_REACH = {"rad": 1.0, "m": 0.25}  # each way, at most
_TONES, _TONE_RATES = np.array([1.0, 1.9, 3.3, 5.9]), np.array([1.0, 0.6, 0.4, 0.25])
_FEWEST_CYCLES, _HIGHEST_TONE = 2.5, 4.0  # of the slowest sine; [Hz]
_CANDIDATES, _POSES_CHECKED = 24, 400
_BENCH_RATE = 0.3  # a bench's stairs grow with its speed and hide its values, so it swings less far and more often
_SHRINK, _SMALLEST = 0.8, 0.02


@dataclass(frozen=True, eq=False)
class Excitation:
    """A trajectory that starts and ends at rest in one pose."""

    time: Array = field(repr=False)
    positions: dict[str, Array] = field(repr=False)  # by joint
    units: dict[str, str] = field(repr=False)
    # By joint, the most that it uses of its "rate", "acceleration" and "torque" limits. The torque is the model's.
    peaks: dict[str, dict[str, float]]
    notes: tuple[str, ...]

    def command(self) -> PlayTrajectory:
        return PlayTrajectory(tuple(self.time.tolist()), {j: tuple(at.tolist()) for j, at in self.positions.items()})

    def export(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write it as a CSV file that ``play_trajectory`` and the console play."""
        text = io.StringIO()
        headings = [f"{joint}.position [{unit}]" for joint, unit in self.units.items()]
        csv.writer(text, lineterminator="\n").writerow(["time [s]", *map(as_text_cell, headings)])
        np.savetxt(text, np.column_stack([self.time, *self.positions.values()]), "%.12g", ",")
        with atomic_write(checked_path(path, ".csv"), overwrite=overwrite) as stream:
            stream.write(text.getvalue().encode())


def _rates(positions: Array) -> tuple[Array, Array]:
    rate = np.gradient(positions, STEP, axis=-1)
    return rate, np.gradient(rate, STEP, axis=-1)


def _limits(model: Manipulator, joint: Joint) -> tuple[float, float]:
    """Return the joint's rate and acceleration limits, or less if a mimic joint that follows it needs that."""
    shares = [
        (each.drive, abs(link.multiplier))
        for each in model.moving_joints
        if (link := linkage_of(model, each)) and link.leader == joint.name and link.multiplier
    ]
    drives = [(joint.drive, 1.0), *shares]
    rate = min((drive.rate_limit or math.inf) / share for drive, share in drives)
    return rate, min((drive.acceleration_limit or math.inf) / share for drive, share in drives)


def _swing(
    model: Manipulator,
    joint: Joint,
    start: float,
    time: Array,
    share: float,
    random: np.random.Generator,
    on_bench: bool,
) -> Array:
    """Return one joint's best motion about its start, as large as that share of its limits allows."""
    (lower, upper), duration = joint.limits, float(time[-1])
    rate, acceleration = (share * limit for limit in _limits(model, joint))
    rate *= _BENCH_RATE if on_bench else 1.0
    below, above = (share * min(room, 2 * _REACH[joint.unit]) for room in (start - lower, upper - start))
    reach = min(share * _REACH[joint.unit], (below + above) / 2)
    centre = min(max(0.0, reach - below), above - reach)  # away from a limit that is near
    if not reach > 0.0:
        raise MetError(f"{joint.name} has no room to move between its limits; leave it out")
    # The pace at which the range, or the rate, is used up together with the acceleration.
    pace = max(0.45 * acceleration / rate, min(0.6 * rate / reach, 0.5 * math.sqrt(acceleration / reach)))
    pace = min(max(pace, _FEWEST_CYCLES * math.tau / duration), math.tau * _HIGHEST_TONE / _TONES[-1])
    fading = min(math.pi / pace, duration / 4)
    envelope = fade(time / fading) * fade((duration - time) / fading)
    best, best_score = 0.0 * time, -math.inf
    for _ in range(_CANDIDATES):
        tones = pace * _TONES * random.uniform(0.9, 1.1, len(_TONES))
        wave = (_TONE_RATES / tones) @ np.sin(np.outer(tones, time) + random.uniform(0.0, math.tau, (len(tones), 1)))
        swing = envelope * (centre + reach * wave / np.abs(wave).max())
        v, a = _rates(swing)
        scale = min(1.0, rate / np.abs(v).max(), acceleration / np.abs(a).max())
        terms = np.array([scale * a, scale * v, np.sign(v), np.ones_like(v)])
        if (score := np.linalg.slogdet(terms @ terms.T)[1]) > best_score:
            best, best_score = scale * swing, score
    return best


def _motor_torques(mechanism: Mechanism, q: Array) -> Array:
    """Return the most that each motor gives, by the model."""
    model, (rate, acceleration) = mechanism.manipulator, _rates(q)
    links = motion_matrix(model).T @ BodyMotions(mechanism, q, rate, acceleration).efforts()
    links /= np.array([joint.drive.gearbox.efficiency for joint in model.moving_joints])[:, None]
    v, a = transmission_matrix(model) @ np.array([rate, acceleration])
    values = np.array([drive_values(joint) for joint in model.moving_joints])
    own = np.einsum("jk,kjs->js", values, [a, v, np.sign(v), np.abs(np.sign(v))])
    return np.asarray(np.abs(links + own).max(axis=1))


def _nearing(clearance: Clearance, q: Array) -> str:
    """Say what would hit what, or else what comes too near, and nearer than it is at the start."""
    first = {(gap.first, gap.second): gap.distance for gap in clearance.warnings(q[:, 0])}
    for pose in q.T[:: max(1, q.shape[1] // _POSES_CHECKED)]:
        for gap in clearance.warnings(pose):
            was = first.get((gap.first, gap.second), math.inf)
            if was > 0.0 and gap.distance < 0.5 * was:
                return f"{gap.first} clear of {gap.second}"
    hit = clearance.first_hit(q.T)
    return f"{hit.gap.first} clear of {hit.gap.second}" if hit else ""


def plan_excitation(
    model: Manipulator,
    q: ArrayLike | None = None,
    joints: Sequence[str] | None = None,
    duration: float = 20.0,
    share: float = 0.7,
    benches: Collection[str] = (),
    surroundings: Surroundings | None = None,
) -> Excitation:
    """Plan about the pose ``q``, for some joints or all that have a motor, using a ``share`` of each limit.

    ``benches`` are the joints that a servo bench has. It keeps clear of the model's solids, and of a run's
    ``surroundings`` if they are given.
    """
    duration = checked_number("the duration", duration, 4.0, 600.0, "s")
    share = checked_number("the share of the limits", share, 0.01, 1.0)
    every, mechanism = model.moving_joints, Mechanism(with_held_payload(model))
    start = checked_vector("q", model.home if q is None else q, len(every))
    start = np.array(
        model.positions({j.name: checked_position(j, at) for j, at in zip(every, start, strict=True) if not j.mimic})
    )
    chosen = (
        [joint for joint in every if joint.has_motor]
        if joints is None
        else list(map(model.joint, dict.fromkeys(joints)))
    )
    if not chosen:
        raise MetError("there is no joint to excite; name one that has a motor")
    on_benches = {model.joint(name).name for name in benches}
    time = np.arange(round(duration / STEP) + 1, dtype=np.float64) * STEP
    swings, random = np.zeros((len(every), len(time))), np.random.default_rng(0)
    for joint in chosen:
        if not joint.has_motor:
            raise MetError(f"{joint.name} has no motor of its own; choose a driven joint")
        j = model.joint_index(joint.name)
        swings[j] = _swing(model, joint, float(start[j]), time, share, random, joint.name in on_benches)
    for j, joint in enumerate(every):
        if linkage := linkage_of(model, joint):
            swings[j] = linkage.multiplier * swings[model.joint_index(linkage.leader)]

    limits = np.array([joint.drive.peak_effort if joint.has_motor else math.inf for joint in every])
    holding = _motor_torques(mechanism, start[:, None] + 1e-9 * swings)  # the weight and the friction
    if (holding >= limits).any():
        raise MetError(
            f"{every[int(np.argmax(holding / limits))].name} needs all of its torque to move in this pose; "
            "start from another, or raise its effort limit"
        )
    clearance, scale, reasons = Clearance(Mechanism(model), surroundings), 1.0, []
    while True:
        path = start[:, None] + scale * swings
        torques = _motor_torques(mechanism, path)
        over = np.flatnonzero(torques > holding + share * (limits - holding))
        reason = f"{every[over[0]].name} within its torque" if over.size else _nearing(clearance, path)
        if not reason:
            break
        reasons.append(reason)
        if (scale := scale * _SHRINK) < _SMALLEST:
            raise MetError(f"no motion about this pose keeps {reason}; start from another pose")
    notes = [f"The motion is cut to {scale:.0%} of its size, to keep {reasons[-1]}."] if reasons else []
    positions, peaks = {}, {}
    for joint in chosen:
        j = model.joint_index(joint.name)
        positions[joint.name] = path[j].clip(*joint.limits)
        used = np.abs(_rates(path[j])).max(axis=1) / np.array(_limits(model, joint))
        peaks[joint.name] = {
            "rate": float(used[0]),
            "acceleration": float(used[1]),
            "torque": float(torques[j] / limits[j]),
        }
    return Excitation(time, positions, {joint.name: joint.unit for joint in chosen}, peaks, tuple(notes))
