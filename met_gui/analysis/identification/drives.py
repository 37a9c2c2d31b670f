"""Identifying every drive of an arm from a log, and judging which of the values the log really shows."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import ndimage

from met_gui.analysis.blas import one_blas_thread
from met_gui.analysis.identification.bench import BenchRun, fit_bench
from met_gui.analysis.identification.comparison import needed_torques
from met_gui.analysis.identification.filters import lowpass, rms
from met_gui.analysis.identification.fit import USUAL_SKEW, Equations, Fit
from met_gui.analysis.identification.flaws import flat_stretches
from met_gui.analysis.identification.gains import identify_gains
from met_gui.analysis.identification.motion import LONGEST_SKEW, Motion
from met_gui.analysis.identification.regression import jackknife_error
from met_gui.analysis.identification.result import (
    VALUES,
    Identified,
    IdentifiedJoint,
    IdentifiedPayload,
    drive_values,
    with_error,
)
from met_gui.analysis.identification.signals import Signals, as_sentence
from met_gui.dynamics.batch_rnea import BodyMotions
from met_gui.dynamics.mechanism import Mechanism
from met_gui.engine.telemetry import Progress, no_progress
from met_gui.errors import MetError
from met_gui.model.estimates import estimated
from met_gui.model.geometry import Array
from met_gui.model.linkages import motion_matrix, transmission_matrix
from met_gui.model.manipulator import Joint, Manipulator, with_held_payload
from met_gui.model.notes import Remarks, list_names

_FEWEST_PERIODS = 4.0  # of its band, for which a motor must turn
_WORST_RESIDUAL = 0.35  # of the torque. Real arms leave up to about a fifth
_LOOSEST = 0.2  # a standard error, as a share of its value...
_NEGLIGIBLE = 0.02  # ...or of what the joint needs in all, for a value near zero
_WORST_SCALE = 1.2  # the factor, either way, between a torque and what the links need
_ODD_INERTIA, _UNLIKE_INERTIA = 1.5, 4.0  # factors, either way, on the model's whole inertia
_DROPPED_OUT = 3.0  # times the usual residual
_SCALE = (
    "The torque's scale is a likely cause (is it a current, a voltage or the motor's torque?), so check the units of "
    "torque, position and time"
)
_LEAST_TRAVEL = 0.02  # [rad or m] that is surely motion
_LEAST_DISTINCT_ON_A_BENCH = 0.003  # a stiff servo's stairs make its inertia look much like negative viscous friction
_LOOSEST_CENTRE = 0.02  # [m]
_ADVICE = "move it both ways, at several speeds and with changes of speed"
_LEFT_OUT = "For {} the log is MET's own simulation, so the model keeps its values."
SIMULATED = "This log is MET's own simulation, so the values are those of the model that made it, not of a real arm."


def _missing_torque(signals: Signals, j: int) -> str:
    """Say what is wrong with the torques that a motor's equation needs, if anything is."""
    joints = signals.model.moving_joints
    for k in np.flatnonzero(np.abs(motion_matrix(signals.model)[:, j]) > 1e-12):
        if joints[k].has_motor:
            known = signals.torque[k][np.isfinite(signals.torque[k])]
            whose = "{}" if k == j else f"{joints[k].name}, which is coupled to {{}}"
            if not known.size and signals.motor is not None:
                return f"A brake, a stop or a device had {whose} throughout, so the run has no torque of its motor."
            if not known.size:
                return f"The log has no torque of {whose}: the column is missing, empty or all NaN."
            if k == j and not np.ptp(known) and np.nanmax(signals.position[j]) > np.nanmin(signals.position[j]):
                return f"The torque of {{}} is {known[0] or 'zero'} throughout, so it was not measured."
    return ""


def _unlogged_influence(signals: Signals, motion: Motion, j: int) -> list[str]:
    """Return the joints that have no position in the log, though a motor's equation depends on where they are."""
    model, every, names = signals.model, max(1, len(motion.time) // 64), []
    for k in signals.unlogged:
        joint, mechanism, shares = model.moving_joints[k], Mechanism(model), motion_matrix(model)
        swing, efforts = 1.0 if joint.unit == "rad" else 0.25, []
        for moved in (0.0, -swing, swing):  # as far in a second, and as much faster in the next
            state = (each[:, ::every] + moved * shares[:, k, None] for each in motion.joints)
            efforts.append(shares[:, j] @ BodyMotions(mechanism, *state).efforts())
        change = max(rms(each - efforts[0]) for each in efforts[1:])
        if transmission_matrix(model)[j, k] or change > _NEGLIGIBLE * rms(motion.torque[j]):
            names.append(joint.name)
    return names


def _unusable(signals: Signals, motion: Motion, j: int) -> str:
    """Return why a motor gives no equation, with {} for its name; or nothing if it does."""
    if signals.model.moving_joints[j].name in signals.left_out:
        return _LEFT_OUT
    if why := _missing_torque(signals, j):
        return why
    if j in signals.unlogged:
        return "Without a position, {} cannot be fitted."
    needed = _FEWEST_PERIODS / (motion.bands[j] * motion.step)
    if motion.weights[j].sum() >= needed:
        if others := _unlogged_influence(signals, motion, j):
            return (
                f"The torque of {{}} depends on {list_names(others)}, whose position is missing, empty or all NaN; "
                "log it, or give it a constant column if it stood still."
            )
        return ""
    lost = 1.0 - np.isfinite(signals.position.sum(axis=0) + signals.torque[j]).mean()
    if lost > 0.0 and motion.sound[j].mean() < 0.3:
        cause = "Gaps and NaNs" if signals.has_gaps or signals.motor is not None else "Flawed or missing values"
        return f"{cause} take {lost:.0%} of the samples of {{}}, and leave no stretch long enough to fit."
    smooth, travel = motion.joints[0][j], np.nansum(np.abs(np.diff(signals.position[j])))
    if np.ptp(smooth) > _LEAST_TRAVEL and travel > 2.0 * np.abs(np.diff(smooth)).sum():
        return "The position of {} is too noisy or jumps too often to show its rate; check its sensor and its column."
    if motion.sound[j].sum() < 2 * needed and motion.sliding[j].any():
        return "The log is too short for the motion of {}; record several swings each way."
    return f"The log has no motion of {{}}, or too little; {_ADVICE}."


def _joint_torques(
    signals: Signals, motion: Motion, fit: Fit, values: Array, motors: list[int], *, unfitted: bool = False
) -> Array:
    """Return the joints' torques as measured, and as the links and the drives' ``values`` give them, in the fit's band.

    With ``unfitted``, the values change in each part of the log as they do when that part is left out of the fit.
    """
    predicted = fit.measured.copy()
    for j in motors:
        drive = values[j] @ motion.terms[j]
        if unfitted:
            drive += fit.unfitted[j] - fit.unbounded[4 * j : 4 * j + 4] @ motion.terms[j]
        # A motor at rest bears whatever its friction can.
        _, _, coulomb, offset = values[j]
        resting = fit.links[j] + offset + np.clip(fit.measured[j] - fit.links[j] - offset, -abs(coulomb), abs(coulomb))
        predicted[j] = np.where(motion.sliding[j], fit.links[j] + drive, resting)
        predicted[j] = np.where(motion.sound[j], predicted[j], fit.measured[j])
    both = transmission_matrix(signals.model).T @ np.array([fit.measured, predicted])
    return np.stack([lowpass(both[:, j], band, motion.step) for j, band in enumerate(motion.bands)], axis=1)


def _residual(motion: Motion, j: int, torques: Array) -> float:
    measured, predicted = torques[:, j, motion.sound[j] & motion.sliding[j]]
    return rms(measured - predicted) / max(rms(measured), 1e-300)


def _inertia_share(joint: Joint, fit: Fit, j: int, links_inertia: float) -> tuple[float, float]:
    """Return a joint's whole inertia in the log as a share of the model's, and three standard errors of that."""
    whole = max(links_inertia + float(drive_values(joint)[0]), 1e-300)
    error = math.hypot(fit.errors[4 * j], fit.errors_by_skew[4 * j]) if fit.distinct[4 * j] else math.inf
    return float(fit.unbounded[4 * j] + links_inertia) / whole, 3.0 * error / whole


def _is_off(scale: float) -> bool:
    return not 1.0 / _WORST_SCALE < scale < _WORST_SCALE


def _doubts_on_scale(signals: Signals, fit: Fit, j: int, links_inertia: float) -> list[str]:
    """Return remarks on what may be a wrong scale of the torque, but may as well be a rough model."""
    joint, doubts = signals.model.moving_joints[j], []
    share, doubt = _inertia_share(joint, fit, j, links_inertia)
    is_odd = share - doubt > _ODD_INERTIA or share + doubt < 1.0 / _ODD_INERTIA
    if is_odd and "inertia" not in estimated(joint.drive):  # a stand-in is no evidence
        doubts.append(
            f"The log gives {joint.name} {share:.3g} times the whole inertia of the model. Unless the model is "
            "that far out, the torque's scale is a likely cause; check its unit, torque constant and gear ratio."
        )
    used = float(np.abs(fit.measured[j]).max()) / joint.drive.peak_effort
    if 0.0 < used < _NEGLIGIBLE:
        doubts.append(
            f"The torque of {joint.name} reaches only {100 * used:.2g} % of its limit. Unless the motion was that "
            "gentle, the torque's scale is a likely cause; check its unit, torque constant and gear ratio."
        )
    return doubts


def _misfit(
    model: Manipulator,
    fit: Fit,
    j: int,
    scales: dict[int, tuple[float, bool]],
    residuals: tuple[float, float],
    links_inertia: float,
) -> str:
    """Say why a motor's values cannot be believed at all, if they cannot. ``scales`` are on each motor's links."""
    joint = model.moving_joints[j]
    inertia, viscous, coulomb, _ = (fit.unbounded + 3.0 * np.hypot(fit.errors, fit.errors_by_skew))[4 * j : 4 * j + 4]
    (scale, is_checked), (residual, unbounded_residual) = scales[j], residuals
    share, doubt = _inertia_share(joint, fit, j, links_inertia)
    # A torque that is far too small can make the values negative. Its factor then shows on another joint too.
    is_shared = _is_off(scale) and sum(abs(other - scale) < 0.1 * scale for other, _ in scales.values()) > 1
    is_reversed = (coulomb < 0.0 and viscous < 0.0) or inertia + links_inertia < 0.0
    if (is_reversed and not is_shared) or -2.5 < scale < -0.4:
        return f"The torque of {joint.name} acts against its motion; check the signs of its torque and its position."
    if _is_off(scale):
        return (
            f"The torque of {joint.name} is {scale:.3g} times what the model's links need. {_SCALE}; then any payload, "
            "and the links' masses."
        )
    if inertia < -_NEGLIGIBLE * links_inertia:
        return (
            f"The log gives {joint.name} only {max(fit.unbounded[4 * j] / links_inertia + 1.0, 0.0):.2g} of the "
            f"inertia of the model's links alone, which would need a negative rotor. {_SCALE}; then whether the links "
            "are too heavy."
        )
    is_unlike = share + doubt < 1.0 / _UNLIKE_INERTIA or (share - doubt > _UNLIKE_INERTIA and not is_checked)
    if is_unlike and "inertia" not in estimated(joint.drive):
        return (
            f"The log gives {joint.name} {share:.2g} times the model's whole inertia. {_SCALE}. If they are right, "
            "take the rotor's inertia out of the model."
        )
    for k, (other, _) in scales.items():
        if _is_off(other) and abs(share - other) + doubt < 0.1 * other:
            return (
                f"The log gives {joint.name} {share:.2g} times the model's whole inertia, and the torque of "
                f"{model.moving_joints[k].name} is out by the same factor. {_SCALE}."
            )
    if fit.unbounded[4 * j + 1 : 4 * j + 3].min() < 0.0 and residual > 1.5 * unbounded_residual + _NEGLIGIBLE:
        return (
            f"The torque of {joint.name} fits only with negative friction; check its timing and its sign, and that "
            "it is the motor's, not that of a sensor behind the gear."
        )
    if residual > _WORST_RESIDUAL:
        return (
            f"The best fit leaves {residual:.0%} of the torque of {joint.name} unexplained; check the units, that the "
            "log is of this arm, and that nothing else loads it, such as a payload, a contact or a coupled motor."
        )
    return ""


def _unexcited(joint: Joint, motion: Motion, fit: Fit, j: int, links_inertia: float) -> tuple[list[str], str]:
    """Return the values that the log does not show, and why."""
    own, used = slice(4 * j, 4 * j + 4), motion.weights[j] > 0.0
    values, rate, torque = np.abs(fit.unbounded[own]), motion.terms[j, 1, used], rms(fit.measured[j, used])
    speed = max(float(np.abs(rate).max()), 0.1 * (joint.drive.rate_limit or 0.0))
    wholes = np.array([values[0] + links_inertia, torque / speed, torque, torque])
    values[3] = max(values[2:])
    shown = fit.distinct[own] & (fit.errors[own] <= np.maximum(_LOOSEST * values, _NEGLIGIBLE * wholes))
    why = "shows too faintly"
    if not (shown[2] and shown[3]) and min(np.mean(rate > 0.0), np.mean(rate < 0.0)) < 0.05:
        shown[2:], why = False, "moves only one way"
    elif not (shown[1] or shown[2]) and np.std(np.abs(rate)) < 0.2 * np.mean(np.abs(rate)):
        why = "keeps one speed"
    return [name for name, is_shown in zip(VALUES, shown, strict=True) if not is_shown], why


def _untouched(joint: Joint, remarks: tuple[str, ...] = ()) -> IdentifiedJoint:
    inertia, viscous, coulomb, offset = drive_values(joint).tolist()
    errors = dict.fromkeys(VALUES, math.inf)
    return IdentifiedJoint(inertia, viscous, coulomb, offset, errors, tuple(VALUES), math.nan, math.nan, remarks)


def _judged(
    joint: Joint, motion: Motion, fit: Fit, j: int, links_inertia: float, residuals: tuple[float, float]
) -> IdentifiedJoint:
    (unexcited, why), own = _unexcited(joint, motion, fit, j, links_inertia), slice(4 * j, 4 * j + 4)
    name, remarks = joint.name, []
    shown, errors = np.array([key not in unexcited for key in VALUES]), fit.errors[own]
    values = np.where(shown, np.maximum(fit.values[own], [0.0, 0.0, 0.0, -np.inf]), drive_values(joint))
    if unexcited:
        what, cause = list_names(VALUES[key] for key in unexcited), "" if "faintly" in why else f", since it {why}"
        remarks.append(
            f"The log does not excite the {what} of {name}{cause}; the model keeps its own. {_ADVICE.capitalize()}."
        )
    if shown[3] and abs(values[3]) > values[2] + max(3.0 * errors[3], _NEGLIGIBLE * rms(fit.measured[j])):
        remarks.append(
            f"The offset of {name} is more than its Coulomb friction, so the model takes only that much of it. "
            "The torque's zero may be off, or the links' weight."
        )
    if residuals[1] > max(1.5 * residuals[0], residuals[0] + 0.05):
        remarks.append(
            f"Parts of the log that were not fitted leave {residuals[1]:.0%} of the torque of {name} unexplained, "
            f"against {residuals[0]:.0%} in the fit; record for longer, with varied motion throughout."
        )
    errors = np.where(shown, np.hypot(errors, fit.errors_by_skew[own]), np.inf)
    inertia, viscous, coulomb, offset = values.tolist()
    by_name = dict(zip(VALUES, errors.tolist(), strict=True))
    return IdentifiedJoint(inertia, viscous, coulomb, offset, by_name, tuple(unexcited), *residuals, tuple(remarks))


def _payload(fit: Fit, at: int) -> tuple[IdentifiedPayload | None, list[str]]:
    mass, error = float(fit.values[at]), float(fit.errors[at])
    if not fit.distinct[at]:
        return None, ["The log cannot tell a payload from the drives; move the joints that lift it, far and together."]
    if error > _LOOSEST * mass or mass < 1e-4:
        return None, [f"The log shows no payload: its mass comes out as {mass:.2g} ± {error:.2g} kg."]
    errors = jackknife_error(fit.replicates[:, at + 1 : at + 4] / fit.replicates[:, at, None])
    centre = fit.values[at + 1 : at + 4] / mass
    shown = fit.distinct[at + 1 : at + 4] & (errors < max(_LOOSEST_CENTRE, _LOOSEST * float(np.linalg.norm(centre))))
    x, y, z = np.where(shown, centre, 0.0).tolist()
    by_name = {"mass": error, **dict(zip("xyz", np.where(shown, errors, np.inf).tolist(), strict=True))}
    hidden = "" if shown.all() else list_names(axis for axis in "xyz" if math.isinf(by_name[axis]))
    notes = [f"The log does not excite the payload's centre along the tool's {hidden}, so it is put at zero there."]
    return IdentifiedPayload(mass, (x, y, z), by_name), notes * bool(hidden)


def _notes_on_the_log(signals: Signals, fit: Fit, at: int) -> list[str]:
    notes = [SIMULATED] * signals.simulated + list(signals.notes)
    if signals.skew is None and math.isinf(fit.errors[at]):
        notes.append(
            "The log does not show the skew between torque and position, so it is taken as zero, and the error bars "
            f"allow for {1e3 * USUAL_SKEW:g} ms. A motion of several frequencies would show it."
        )
    return notes


def _links_inertias(signals: Signals, motion: Motion) -> Array:
    """Return the mean inertia of the links that each motor feels."""
    mechanism, shares = Mechanism(signals.model), motion_matrix(signals.model)
    poses = motion.joints[0].T[:: max(1, len(motion.time) // 16)]
    return np.asarray(np.diag(shares.T @ np.mean([mechanism.mass_matrix(q) for q in poses], axis=0) @ shares))


def _of_bench(run: BenchRun, joint: Joint, time: Array, start: float, progress: Progress) -> IdentifiedJoint:
    """Return a bench's values, with its curves at ``time``. Its run begins at ``start``."""
    try:
        fit = fit_bench(run, joint, progress)
    except MetError as error:
        return _untouched(joint, (as_sentence(error),))
    used, sizes, errors = fit.used, np.abs(fit.values[:4]), fit.errors[:4]
    torque, speed = rms(run.torque[used]), float(np.abs(np.diff(run.position)[used[1:]]).max()) / run.period
    own = rms((run.torque + run.sent[3, run.ticks])[used])
    sizes[3], wholes = max(sizes[2:]), np.array([0.0, min(own, torque) / speed, torque, torque])
    shown = fit.distinctness[:4] > _LEAST_DISTINCT_ON_A_BENCH
    shown &= errors <= np.maximum(_LOOSEST * sizes, _NEGLIGIBLE * wholes)
    values, unexcited = (
        np.where(shown, fit.values[:4], drive_values(joint)),
        tuple(np.array([*VALUES])[~shown].tolist()),
    )
    what = list_names(VALUES[key] for key in unexcited) if unexcited else ""
    advice = "Move it both ways and for longer, or with lower gains, so that it hurries less after each exchange"
    remarks = (f"The run does not show the {what} of {joint.name}; the model keeps its own. {advice}.",) * bool(what)
    fitted = fit.simulated[1] if shown.all() else run.simulate(np.append(values, fit.values[4]))[1]
    residual, unfitted = (rms((each - run.torque)[used]) / torque for each in (fitted, fit.unfitted))
    read, simulated = (run.at(time - start, each) for each in (run.torque, np.where(used, fitted, np.nan)))
    by_name = dict(zip(VALUES, np.where(shown, errors, np.inf).tolist(), strict=True))
    inertia, viscous, coulomb, offset = values.tolist()
    return IdentifiedJoint(
        inertia, viscous, coulomb, offset, by_name, unexcited, residual, unfitted, remarks, None, read, simulated
    )


@one_blas_thread()
def identify(
    signals: Signals, *, payload: bool = False, gains: bool = False, progress: Progress = no_progress
) -> Identified:
    """Raises, with the cause for each joint, if the log shows no value at all."""
    joints, apart = signals.model.moving_joints, {*signals.benches, *signals.doubted}
    driven = [j for j, joint in enumerate(joints) if joint.has_motor]
    if not driven:
        raise MetError(f"every joint of {signals.model.name} is passive, so it has no drive to identify")
    progress(0.0)
    others = [j for j in driven if j not in apart]
    if not apart:
        return _past_dropouts(signals, others, payload, gains, progress)
    simulated = [joints[j].name for j in others if joints[j].name in signals.left_out]
    notes = [SIMULATED] * signals.simulated + list(signals.notes)
    notes += [_LEFT_OUT.format(list_names(simulated))] if simulated else []
    found = Identified({}, 0.0, 0.0, None, signals.simulated, signals.source, tuple(notes), signals.time)
    if len(simulated) < len(others):
        try:
            found = _past_dropouts(signals, others, payload, gains, progress)
        except MetError as error:
            found = replace(found, notes=(*notes, f"Of the other joints, {error}"))
    elif payload or gains:
        found = replace(found, notes=(*notes, "A bench holds no payload, and runs the gains that MET sent it."))
    results = {joints[j].name: _untouched(joints[j]) for j in driven} | found.joints
    for j, why in signals.doubted.items():
        results[joints[j].name] = _untouched(joints[j], (why,))
    for j, run in signals.benches.items():
        results[joints[j].name] = _of_bench(run, joints[j], found.time, float(signals.time[0]), progress)
    if all(len(each.unexcited) == len(VALUES) for each in results.values()):
        reasons = (remark for each in results.values() for remark in each.remarks)
        raise MetError(" ".join([f"nothing can be identified from {signals.source}.", *reasons]))
    return replace(found, joints=results)


def _past_dropouts(signals: Signals, driven: list[int], payload: bool, gains: bool, progress: Progress) -> Identified:
    """Fit without the flat stretches of the torques. If the motion there needs no other torque, they are real."""
    fit = partial(_by_regression, driven=driven, payload=payload, gains=gains, progress=progress)
    flat, torque = np.zeros(signals.torque.shape, bool), signals.torque
    for j in driven if signals.motor is None else ():
        for stretch in flat_stretches(torque[j], signals.position[j], signals.step):
            flat[j, stretch] = True
    if not flat.any():
        return fit(signals)
    try:
        found = fit(replace(signals, torque=np.where(flat, np.nan, torque)))
    except MetError:
        return fit(signals)
    model, notes = with_held_payload(found.applied_to(signals.model)), []
    misses = needed_torques(replace(signals, model=model)) - torque
    for j in np.flatnonzero(flat.any(axis=1)).tolist():
        known, stretches = np.isfinite(misses[j]), [each for (each,) in ndimage.find_objects(ndimage.label(flat[j])[0])]
        usual = max(rms(misses[j, known & ~flat[j]]), _NEGLIGIBLE * rms(torque[j, known]))
        if any(rms(misses[j, each][known[each]]) > _DROPPED_OUT * usual for each in stretches):
            notes.append(
                f"The torque of {model.moving_joints[j].name} drops to zero or freezes while the motion needs another; "
                f"the {flat[j].sum():,} samples in which it is flat are left out."
            )
    return replace(found, notes=(*found.notes, *notes)) if notes else fit(signals)


def _by_regression(signals: Signals, driven: list[int], payload: bool, gains: bool, progress: Progress) -> Identified:
    model, joints = signals.model, signals.model.moving_joints
    refusal = f"nothing can be identified from {signals.source}."
    motion, skipped, motors = Motion.of(signals), Remarks(), []
    for j in driven:
        if why := _unusable(signals, motion, j):
            skipped.add(why, joints[j].name)
        else:
            motors.append(j)
    if not motors:
        raise MetError(" ".join([refusal, *skipped.sentences(), *signals.notes]))
    progress(0.3)
    equations = Equations(model, motion, motors, payload=payload)
    fit, at = equations.solve(signals.skew, progress), equations.skew_at

    for j in set(motors) & set(signals.clipped):
        clipped = np.histogram(signals.clipped[j], np.append(motion.time, np.inf))[0] > 0
        fit.errors[4 * j : 4 * j + 4] = np.hypot(
            fit.errors[4 * j : 4 * j + 4], equations.errors_by_clipping(j, fit, clipped)
        )

    best, unbounded = (each[:at].reshape(-1, 4) for each in (fit.values, fit.unbounded))
    torques = _joint_torques(signals, motion, fit, best, motors)
    unfitted = _joint_torques(signals, motion, fit, unbounded, motors, unfitted=True)
    found, links = {joints[j].name: _untouched(joints[j]) for j in driven}, _links_inertias(signals, motion)
    scales, shown = {j: equations.links_scale(j, fit, _WORST_SCALE) for j in motors}, best.copy()
    if signals.motor is not None:  # MET's own runs have no units to get wrong
        scales = {j: (scale, True) for j, (scale, _) in scales.items()}
    misfits: dict[int, str] = {}
    for j in motors:
        joint, residuals = joints[j], (_residual(motion, j, torques), _residual(motion, j, unfitted))
        if why := _misfit(model, fit, j, scales, residuals, links[j]):
            result, misfits[j] = _untouched(joint, (why,)), why
        else:
            result = _judged(joint, motion, fit, j, links[j], residuals)
            if signals.motor is None:
                result = replace(result, takes_scale_on_trust=not scales[j][1])
                result = replace(result, remarks=(*_doubts_on_scale(signals, fit, j, links[j]), *result.remarks))
        found[joint.name], shown[j] = result, [getattr(result, name) for name in VALUES]
    # The residuals are those of the values that are reported, among which may be the model's own.
    if not np.array_equal(shown, unbounded):
        torques, unfitted = (_joint_torques(signals, motion, fit, shown, motors, unfitted=u) for u in (False, True))
    for j in motors:
        found[joints[j].name] = replace(
            found[joints[j].name],
            residual=_residual(motion, j, torques),
            unfitted_residual=math.nan if j in misfits else _residual(motion, j, unfitted),
            torque=np.where(motion.sound[j], torques[0, j], np.nan),
            fitted_torque=np.where(motion.sound[j] & motion.sliding[j], torques[1, j], np.nan),
        )
    believed = [j for j in motors if len(found[joints[j].name].unexcited) < len(VALUES)]
    # A light joint fits in any units, so it cannot vouch for a log that half of the joints contradict.
    if not believed or (len(misfits) > 1 and 2 * len(misfits) >= len(motors)):
        reasons = ([*misfits.values()] or [remark for joint in found.values() for remark in joint.remarks])[:2]
        raise MetError(" ".join([refusal, *reasons, *skipped.sentences(), *signals.notes]))

    if abs(fit.values[at]) > 1.05 * LONGEST_SKEW:
        raise MetError(
            f"{refusal} Its torque is about {1e3 * abs(fit.values[at]):.0f} ms out of step with its position, and "
            f"identification allows for {1e3 * LONGEST_SKEW:g} ms; correct the time stamps, or the time's offset."
        )

    notes = _notes_on_the_log(signals, fit, at) + skipped.sentences()
    notes += [
        f"Besides the motors' friction, {joints[j].name} has {with_error(fit.values[k], fit.errors[k])} "
        f"{joints[j].effort_unit} of Coulomb friction in its own bearing, which a model has no place for."
        for k, j in enumerate(equations.bearings, equations.bearings_at)
        if fit.values[k] > _NEGLIGIBLE * rms(fit.measured[j])
    ]
    load, on_payload = _payload(fit, at + 1) if payload else (None, [])
    for j in believed if gains else ():
        law, remarks = identify_gains(signals, motion, j, float(fit.values[at]))
        result = found[joints[j].name]
        found[joints[j].name] = replace(result, gains=law, remarks=(*result.remarks, *remarks))
    skew = float(fit.values[at]), 0.0 if signals.skew is not None else float(fit.errors[at])
    return Identified(found, *skew, load, signals.simulated, signals.source, (*notes, *on_payload), motion.time)
