"""The channels of a log that a model's joints need, as arrays, checked for what no fit could put right."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import ndimage

from met_gui.analysis.identification.bench import BenchRun
from met_gui.analysis.identification.flaws import drop_glitches, flat_tops, mend_position, rows_per_update
from met_gui.analysis.identification.own_runs import as_it_ran, bench_of
from met_gui.engine.facts import Tripped
from met_gui.errors import MetError
from met_gui.logs.files import LogFiles
from met_gui.logs.headings import meaning_without_arm
from met_gui.logs.log import NO_ARM, Log, was_routed
from met_gui.logs.reader import log_on
from met_gui.logs.recorded import log_of_run
from met_gui.model.geometry import Array
from met_gui.model.linkages import linkage_of, motion_matrix
from met_gui.model.manipulator import TURNS_FREELY, Joint, Manipulator, with_held_payload
from met_gui.model.notes import list_names
from met_gui.recording.run import Run
from met_gui.servo.records import Status

_FEWEST_SAMPLES = 100
_HELD = Status.BRAKED | Status.HARD_STOP | Status.JAMMED
_FAR_BEYOND = 3.0  # times a limit. No real joint gets there, but one in other units does
_LONGEST_STEP, _CRAWL = 0.09, 0.02  # [s]; a share of the rate limit
_FASTEST = {"rad": 1000.0, "m": 50.0}  # a second


@dataclass(frozen=True, eq=False)
class Signals:
    """Arrays are (joints, samples), in the model's order, with NaN where the log has nothing."""

    model: Manipulator  # with the gravity and the loads that the log was made under
    source: str  # the log's name
    simulated: bool
    time: Array
    step: float
    position: Array
    torque: Array
    command: Array
    notes: tuple[str, ...] = ()
    motor: Array | None = None  # the motors' positions, where they are known apart from the joints'
    skew: float | None = None  # [s] by which the torque is stamped late, where that is known
    left_out: frozenset[str] = frozenset()  # the simulated joints of a log in which others were measured
    unlogged: tuple[int, ...] = ()  # the joints that have no position in the log, and are put at home
    held: dict[int, int] = field(default_factory=dict)  # rows for each new position, by joint, where over one
    has_gaps: bool = False  # of its own, besides what was left out as flawed
    clipped: dict[int, Array] = field(default_factory=dict)  # the times at which a torque was, by joint
    benches: dict[int, BenchRun] = field(default_factory=dict)  # by joint. Their readings are no mean torques
    doubted: dict[int, str] = field(default_factory=dict)  # why it is not known whether a device's readings are


def command_fault(signals: Signals, j: int) -> str:
    """Say so if a joint's command has the shape of its position but another size or sign, as in another unit."""
    both = np.array([signals.command[j], signals.position[j]])
    both = both[:, np.isfinite(both).all(axis=0)]
    if both.shape[1] < _FEWEST_SAMPLES:
        return ""
    (command, shared), (_, position) = np.cov(both)
    if shared**2 <= 0.9 * command * position or 0.2 < shared / position < 5.0:
        return ""
    name = signals.model.moving_joints[j].name
    return f"The command of {name} is {shared / position:.3g} times its position; check the units of both."


def _require_plain(model: Manipulator) -> None:
    obstacles = {
        "a floating base": model.base.kind == "floating",
        "a closed chain": any(each.active for each in model.constraints),
        "springs or constant torques": model.springs or model.torques,
        "a joint that turns freely about three axes": any(joint.kind in TURNS_FREELY for joint in model.joints),
    }
    if found := [words for words, present in obstacles.items() if present]:
        raise MetError(
            f"{model.name} has {list_names(found)}, which would be taken for the drives' inertia and friction; "
            "identification needs rigid links in an open chain on a still base"
        )


def _check_units(joint: Joint, position: Array, torque: Array, step: float) -> None:
    (lower, upper), unit = joint.stops or joint.limits, joint.unit
    other = "degrees, or the motor's angle" if unit == "rad" else "millimetres"
    if (known := position[np.isfinite(position)]).size:
        low, high = np.quantile(known, [0.001, 0.999]).tolist()
        slack = 0.25 * (upper - lower)
        if low < lower - slack or high > upper + slack:
            raise MetError(
                f"{joint.name} goes from {low:.4g} to {high:.4g} {unit} in the log, but its range is {lower:.4g} to "
                f"{upper:.4g} {unit}; check the position's unit (is it {other}?), its zero, and that the log is of "
                "this arm"
            )
        apart = max(1, round(0.02 / step))
        speeds = np.abs(position[apart:] - position[:-apart]) / (apart * step)
        speed = float(np.quantile(speeds[np.isfinite(speeds)], 0.99)) if np.isfinite(speeds).any() else 0.0
        if speed > _FASTEST[unit]:
            raise MetError(
                f"{joint.name} reaches {speed:.3g} {unit}/s in the log; check the units of time and of the position "
                f"(is it {other}?)"
            )
    if (known := np.abs(torque[np.isfinite(torque)])).size and not joint.drive.gearbox.coupled:
        peak, limit = float(np.quantile(known, 0.99)), joint.drive.peak_effort
        if peak > _FAR_BEYOND * limit:
            raise MetError(
                f"the torque of {joint.name} reaches {peak:.4g} {joint.effort_unit} in the log, but its limit is "
                f"{limit:.4g}; check the torque's unit and scale, and that the log is of this arm"
            )


def _check_pace(model: Manipulator, position: Array, step: float) -> None:
    limits = np.array([joint.drive.rate_limit or np.inf for joint in model.moving_joints])
    if step > _LONGEST_STEP and np.nan_to_num(np.abs(np.diff(position)) / step / limits[:, None]).max() < _CRAWL:
        raise MetError(
            f"the log has a sample only every {step:.3g} s, and no joint reaches {_CRAWL:.0%} of its rate limit; "
            "check the unit of its time, which may be milliseconds"
        )


def _require_same_arm(model: Manipulator, channels: list[str]) -> list[str]:
    """Return notes on the joints that only the log has, or only the model."""
    logged = [name.removesuffix(".position") for name in channels if name.endswith(".position")]
    own = [joint.name for joint in model.moving_joints]
    strangers = [name for name in logged if name not in own]
    absent = [joint.name for joint in model.moving_joints if joint.name not in logged and not joint.mimic]
    if not logged:
        raise MetError(f"the log has no position of any joint; it needs a column such as {own[0]}.position")
    if strangers and absent:
        raise MetError(
            f"the log has the joints {list_names(logged)}, but {model.name} has {list_names(own)}; "
            "it seems to be of another arm. Open that arm, or map the log's columns to these joints"
        )
    if strangers:
        return [f"{model.name} lacks the log's {list_names(strangers)}, which is left out."]
    return [f"The log has no position of {list_names(absent)}: the home pose is assumed."] if absent else []


def _unmapped_positions(log: Log) -> list[str]:
    """Return the positions that a log's headings name, but which were left out without the user's saying so."""
    used = {each.heading for each in log.mapping.assignments}
    if log.channels_given or not used:
        return []
    headings = (column.heading for table in log.source.tables for column in table.columns)
    meanings = [meaning_without_arm(heading) for heading in headings if heading not in used]
    names = [each.joint for each in meanings if each and each.quantity == "position"]
    return [f"{name}.position" for name in names if name not in log.origins]


def _without_flaws(signals: Signals) -> Signals:
    """Mend or leave out the samples that measure nothing, with a note on each kind."""
    joints, step, notes, held = signals.model.moving_joints, signals.step, list(signals.notes), {}
    position, torque, clipped = signals.position.copy(), signals.torque.copy(), {}
    absent = np.isnan(np.vstack([position, torque]))
    missing = np.asarray(absent[~absent.all(axis=1)].any(axis=0))
    if gaps := int(ndimage.binary_opening(missing, np.ones(3)).sum()):
        notes.append(
            f"Gaps or NaNs too long to bridge take {gaps:,} of the {len(missing):,} samples, which are left out."
        )
    if glitches := sum(drop_glitches(row) for row in (*position, *torque)):
        notes.append(f"Samples that lie far from both their neighbours were taken for glitches: {glitches}.")
    motors = [shares[shares != 0.0] @ torque[shares != 0.0] for shares in motion_matrix(signals.model).T]
    for j, joint in enumerate(joints):
        if (flat := flat_tops(torque[j]) | flat_tops(motors[j])).any():
            torque[j, flat], clipped[j] = np.nan, signals.time[flat]
            notes.append(
                f"The torque of {joint.name} is clipped, by its channel's range or the drive's limit, in "
                f"{flat.sum():,} of the {len(flat):,} samples, which are left out."
            )
        rows = rows_per_update(position[j])
        jumps = mend_position(position[j], step, rows)
        if rows > 1.0:
            held[j] = round(rows)
            notes.append(f"The position of {joint.name} is new only every {rows:.3g} rows, so only those are used.")
        if jumps:
            notes.append(
                f"The position of {joint.name} freezes, drops out or jumps; its jumps ({jumps}) are left out, with "
                "the frozen samples before them."
            )
        fastest = np.nan_to_num(np.abs(np.diff(position[j]))).max() / step
        if (jumps or rows > 1.0) and fastest <= (joint.drive.rate_limit or 0.0):  # so the units were not to blame
            notes = [note for note in notes if not note.startswith(f"{joint.name} moves at")]
    return replace(
        signals, position=position, torque=torque, notes=tuple(notes), held=held, clipped=clipped, has_gaps=gaps > 0
    )


def _run_and_log(model: Manipulator, given: Run) -> tuple[Run | None, Log]:
    """Return the whole run if it is one of MET's own, and the log as it reads for this arm."""
    if not isinstance(given, Log):
        return given, log_of_run(given, LogFiles((), [], given), model)
    if given.model is NO_ARM or given.recording:
        return given.recording, log_on(given, model)
    return None, given  # it keeps the gears and the motors that it was read with


def _with_devices(signals: Signals, run: Run | None, log: Log) -> Signals:
    """Set apart the joints whose torque MET read from a servo bench, or may have."""
    benches, doubted = {}, {}
    for j, joint in enumerate(signals.model.moving_joints):
        if not (was_routed(log, joint.name) and joint.has_motor) or np.isnan(signals.torque[j]).all():
            continue
        if run is None:
            doubted[j] = (
                f"An export does not say what the device of {joint.name} was sent, which decides what its torque "
                "readings mean; open the recording itself."
            )
            continue
        try:
            if bench := bench_of(run, joint.name):
                benches[j] = bench
        except MetError as error:
            doubted[j] = as_sentence(error)
    return replace(signals, benches=benches, doubted=doubted)


def as_sentence(error: MetError) -> str:
    return f"{str(error)[0].upper()}{str(error)[1:]}." if str(error).startswith(("the ", "a ", "in ")) else f"{error}."


def signals_of(model: Manipulator, log: Run, *, with_tool_load: bool = True) -> Signals:
    """Without ``with_tool_load``, the model comes back with nothing in its tool."""
    if not model.moving_joints:
        raise MetError(f"{model.name} has no joint that moves")
    run, read = _run_and_log(model, log)
    name, is_run = read.name or "this run", run is not None and set(read.origins.values()) == {"simulated"}
    log = run if run is not None and is_run else read
    channels, step, time, joints = log.channels, log.telemetry.step, log.time, model.moving_joints
    notes = _require_same_arm(
        model, [f"{j.name}.position" for j in run.model.moving_joints] if run else channels + _unmapped_positions(read)
    )
    notes += [doubt for doubt in read.doubts if "Check" in doubt]
    if len(time) < _FEWEST_SAMPLES:
        raise MetError(f"the log has only {len(time)} samples; record some seconds of motion")

    def gather(quantity: str) -> Array:
        names = (f"{joint.name}.{quantity}" for joint in joints)
        found = np.array([log[name] if name in channels else np.full(len(time), np.nan) for name in names])
        return np.where(np.isfinite(found), found, np.nan)

    position, torque, command = gather("position"), gather("torque"), gather("command")
    for j, joint in enumerate(joints):
        if f"{joint.name}.position" not in channels:
            position[j] = model.home[j]
        elif not (joint.mimic or np.isfinite(position[j]).any()):
            raise MetError(f"the position of {joint.name} is NaN throughout the log")
        if not (is_run or joint.mimic):
            _check_units(joint, position[j], torque[j], step)
    for j, joint in enumerate(joints):
        if linkage := linkage_of(model, joint):
            position[j] = linkage.multiplier * position[model.joint_index(linkage.leader)] + linkage.offset
        if not joint.has_motor:
            torque[j] = 0.0
    unlogged = tuple(j for j, each in enumerate(joints) if not (each.mimic or f"{each.name}.position" in channels))
    signals = Signals(model, name, read.simulated, time, step, position, torque, command, unlogged=unlogged)
    if is_run:
        trips = [e.text for e in log.events if isinstance(e.facts, Tripped) and e.facts.response != "event"]
        notes += [f"{text}." for text in trips[:1]]
        model = as_it_ran(model, log, with_tool_load=with_tool_load)
        _require_plain(replace(model, constraints=(), base=replace(model.base, kind="fixed")))
        torque[(np.nan_to_num(gather("status")).astype(np.int64) & _HELD != 0) | (gather("routed") > 0.0)] = np.nan
        motor = np.where(np.isfinite(motor := gather("motor_position")), motor, position)
        # A row has the position at the start of its tick, and the mean torque during it.
        return replace(signals, model=model, simulated=True, notes=tuple(notes), motor=motor, skew=-step / 2)
    own = {joint for joint, origin in read.origins.items() if origin == "simulated"}
    left_out = frozenset(own if own != set(read.origins) else ())
    signals = _with_devices(replace(signals, notes=tuple(notes), left_out=left_out), run, read)
    if len(signals.benches) + len(signals.doubted) + len(left_out) == len(read.origins):
        return signals
    _require_plain(model)
    _check_pace(model, position, step)
    model = with_held_payload(model) if with_tool_load else replace(model, payloads=())
    return _without_flaws(replace(signals, model=model))
