"""What follows from a drive's data sheet: reflected inertia, stall torque, top speed and first resonance."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from met_gui.model.drive import Drive
from met_gui.model.estimates import MARK, estimated, mark
from met_gui.model.geometry import Array
from met_gui.model.manipulator import Joint, Manipulator, with_held_payload
from met_gui.model.notes import list_names
from met_gui.servo.defaults import survey

HEADINGS = ("Reflected inertia", "Load inertia", "Stall torque", "Top speed", "First resonance", "With motor free")


@dataclass(frozen=True, slots=True)
class DriveFigures:
    """One drive's figures, at the joint and in SI units. One that nothing in the model bounds is infinite."""

    reflected_inertia: float  # the rotor's, times the square of the ratio
    load_inertia: float  # the most that the links put on it, with the other joints held
    stall_torque: float  # the least of what the effort limit, the current limit and the supply allow at rest
    stall_cause: str  # which of those it is
    lifting_torque: float  # what is left of that for a load, after friction and the gear's loss
    top_speed: float  # with no load, where back-EMF and friction take the whole supply
    resonance: float  # [Hz] of that load on the gearbox with the motor held: the plant's anti-resonance
    free_resonance: float  # [Hz] of the load against the rotor: the plant's peak
    arm_resonance: float  # [Hz] the whole arm's lowest on its gearboxes, with every motor held
    _joint: Joint = field(repr=False)

    def texts(self) -> list[str]:
        """Return the figures under ``HEADINGS``, with their units. Those that rest on a stand-in rotor are marked."""
        joint, rotor = self._joint, mark(self._joint.drive, "inertia")
        inertia, scale, rate = ("kg", 1.0, " m/s") if joint.kind == "prismatic" else ("kg·m²", math.degrees(1.0), "°/s")
        rigid, cause = math.isinf(self.resonance), self.stall_cause
        return [
            f"{rotor}{_figure(self.reflected_inertia)} {inertia}",
            f"{_figure(self.load_inertia)} {inertia}",
            f"{_figure(self.stall_torque)} {joint.effort_unit} ({cause})" if cause else "no limit",
            "–" if math.isinf(self.top_speed) else f"{self.top_speed * scale:.4g}{rate}",
            "rigid" if rigid else f"{self.resonance:.3g} Hz",
            "–" if rigid else f"{rotor}{self.free_resonance:.3g} Hz",
        ]


def _figure(value: float) -> str:
    """Write four figures, with no exponent under a million."""
    return f"{float(f'{value:.4g}'):g}"


def _stall(drive: Drive) -> tuple[float, float, str]:
    """Return the effort that the supply alone allows at rest, the stall effort, and what bounds that."""
    motor = drive.motor
    per_amp = abs(drive.gearbox.ratio) * (motor.torque_constant or math.inf)
    supplied = per_amp * motor.voltage / motor.resistance if motor.voltage and motor.resistance else math.inf
    bounds = {"limit": drive.effort_limit, "current": per_amp * (motor.current_limit or math.inf), "supply": supplied}
    cause = min(bounds, key=bounds.__getitem__)
    return supplied, bounds[cause], cause if math.isfinite(bounds[cause]) else ""


def lifting_torque(drive: Drive) -> float:
    """Return the largest load at the joint that the motor can start to raise."""
    friction = abs(drive.gearbox.ratio) * max(*drive.motor.coulomb, drive.motor.stiction)
    return drive.gearbox.efficiency * max(_stall(drive)[1] - friction, 0.0)


def _top_speed(drive: Drive) -> float:
    motor, ratio = drive.motor, abs(drive.gearbox.ratio)
    if not (motor.torque_constant and motor.resistance and motor.voltage):
        return math.inf
    (supplied, stall, _), coulomb, viscous = _stall(drive), ratio * max(motor.coulomb), ratio**2 * motor.viscous
    if not lifting_torque(drive):
        return 0.0
    back_emf = (ratio * motor.torque_constant) ** 2 / motor.resistance
    return min((supplied - coulomb) / (back_emf + viscous), (stall - coulomb) / viscous if viscous else math.inf)


def _hertz(stiffness: float, inertia: float) -> float:
    return math.sqrt(stiffness / inertia) / math.tau if inertia > 0.0 else math.inf


def _arm_resonance(joints: tuple[Joint, ...], matrices: list[Array]) -> float:
    compliance = np.array([joint.has_motor / joint.drive.gearbox.stiffness for joint in joints])
    elastic = np.flatnonzero(compliance)
    if not elastic.size:
        return math.inf
    scale = np.sqrt(np.outer(compliance[elastic], compliance[elastic]))
    return _hertz(1.0, max(np.linalg.eigvalsh(each[np.ix_(elastic, elastic)] * scale)[-1] for each in matrices))


def drive_figures(model: Manipulator) -> dict[str, DriveFigures]:
    """Return the figures of each motor of a completed model. Inertias are the largest of a survey of poses."""
    joints, figures = model.moving_joints, {}
    if not any(joint.has_motor for joint in joints):
        return {}
    found = survey(with_held_payload(model))
    lowest = _arm_resonance(joints, found.matrices)
    for joint, load in zip(joints, found.heaviest.tolist(), strict=True):
        if joint.has_motor:
            drive, stiffness = joint.drive, joint.drive.gearbox.stiffness
            rotor = drive.gearbox.ratio**2 * (drive.motor.inertia or 0.0)
            held, free = _hertz(stiffness, load), _hertz(stiffness, load * rotor / (load + rotor or 1.0))
            torques = *_stall(drive)[1:], lifting_torque(drive)
            figures[joint.name] = DriveFigures(rotor, load, *torques, _top_speed(drive), held, free, lowest, joint)
    return figures


def explanation(figures: Mapping[str, DriveFigures]) -> str:
    """Return the sentences that go under a table of the figures."""
    each = list(figures.values())
    sentences = ["These are at the joint, in the heaviest pose found."]
    if any(math.isinf(drive.top_speed) for drive in each):
        sentences.append("A top speed needs the motor's torque constant, resistance and voltage.")
    if slow := [name for name, drive in figures.items() if drive.top_speed < (drive._joint.drive.rate_limit or 0.0)]:
        sentences.append(f"The top speed is below the rate limit for {list_names(slow)}, so fast moves will lag.")
    if each and math.isfinite(lowest := each[0].arm_resonance):
        sentences.append(
            f"Each resonance is of one gearbox alone. On all of them, with the motors held, the arm rings at "
            f"{lowest:.3g} Hz."
        )
    if any(set(estimated(drive._joint.drive)) - {"dead_band"} for drive in each):
        sentences.append(f"An estimate, or a figure that rests on one, is marked {MARK}.")
    return " ".join(sentences)
