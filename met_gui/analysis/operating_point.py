"""A copy of all that the analysis needs from a simulation, so that it can work on any thread while the arm runs on."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from met_gui.analysis.payload import NO_PAYLOAD, PayloadLike, checked_payload, with_payload
from met_gui.dynamics.compiling import Records, entry_point
from met_gui.dynamics.mechanism import Mechanism, checked_vector
from met_gui.errors import MetError, unknown_name
from met_gui.model.drive_checks import check_drive
from met_gui.model.geometry import Array
from met_gui.model.limits import LARGEST_VALUE
from met_gui.model.manipulator import Manipulator
from met_gui.model.payload import Payload
from met_gui.servo.filters import refresh_settings
from met_gui.servo.records import POSITION_MODE, SERVO_SETTINGS
from met_gui.simulation.checks import checked_number
from met_gui.simulation.commands import FAULTS
from met_gui.simulation.engine import Engine

MOST_JOINTS = 128
_NUDGE = 1e-5  # [rad or m] for the slope of the gravity efforts


@entry_point
def _refresh(settings: Records, index: int, step: float) -> None:
    refresh_settings(settings[index], step)


class Posture:
    """The links at rest in one pose with one payload: what no gain changes."""

    def __init__(self, mechanism: Mechanism, q: Array, payload: Payload) -> None:
        self.mechanism, self.q, self.payload = mechanism, q, payload
        self.mass_matrix = mechanism.mass_matrix(q)
        self._gravity_stiffness: Array | None = None

    def gravity_efforts(self, offset: Array | float = 0.0) -> Array:
        rest = np.zeros(len(self.q))
        return self.mechanism.inverse_dynamics(self.q + offset, rest, rest)

    @property
    def gravity_stiffness(self) -> Array:
        """∂(gravity efforts)/∂q."""
        if self._gravity_stiffness is None:
            slopes = np.zeros_like(self.mass_matrix)
            if any(self.mechanism.manipulator.gravity):
                for k, nudge in enumerate(_NUDGE * np.eye(len(self.q))):
                    slopes[:, k] = (self.gravity_efforts(nudge) - self.gravity_efforts(-nudge)) / (2 * _NUDGE)
                # Rounding must not give a vertical axis a spring.
                slopes[np.abs(slopes) < 1e-9 * np.abs(slopes).max()] = 0.0
            self._gravity_stiffness = slopes
        return self._gravity_stiffness


@dataclass(frozen=True, eq=False)
class OperatingPoint:
    """Never changes: each method returns another."""

    model: Manipulator  # with the gains, limits and gravity in force, and without the payload
    step: float
    posture: Posture
    settings: Records  # as the tick has them
    modes: NDArray[np.int32]
    countdowns: NDArray[np.int32]  # ticks to each servo's next sample
    roles: Mapping[str, str]  # of each device that is engaged, by its joint
    _mechanisms: dict[Payload, Mechanism] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, engine: Engine) -> "OperatingPoint":
        """Copy the engine's present state, without holding its loop."""
        if engine.mechanism.size > MOST_JOINTS:
            raise MetError(
                f"{engine.model.name} has {engine.mechanism.size} joints, and the loop analysis takes up to "
                f"{MOST_JOINTS}; make the joints that do not matter fixed"
            )
        state, model = engine.machine.state, engine.readback.tuned_model()
        settings, drives = state.settings.copy(), state.drives.copy()
        mechanism = Mechanism(model)
        posture = Posture(mechanism, engine.readback.positions, NO_PAYLOAD)
        countdowns = np.where(drives["needs_priming"], 0, drives["countdown"]).astype(np.int32)
        roles = engine.readback.engaged
        return cls(model, engine.step, posture, settings, drives["mode"], countdowns, roles, {NO_PAYLOAD: mechanism})

    @property
    def joints(self) -> list[str]:
        return [joint.name for joint in self.model.moving_joints]

    def posture_at(self, q: ArrayLike | None = None, payload: PayloadLike | None = None) -> Posture:
        """Return another pose or payload. What is left out stays as it is."""
        load = self.posture.payload if payload is None else checked_payload(payload, self.model)
        if load not in self._mechanisms:
            self._mechanisms[load] = Mechanism(with_payload(self.model, load))
        pose = self.posture.q if q is None else checked_vector("q", q, len(self.settings))
        return Posture(self._mechanisms[load], pose, load)

    def at(self, q: ArrayLike | None = None, payload: PayloadLike | None = None) -> "OperatingPoint":
        return self if q is None and payload is None else self.in_posture(self.posture_at(q, payload))

    def in_posture(self, posture: Posture) -> "OperatingPoint":
        return replace(self, posture=posture)

    def with_servo(self, joint: str, changes: Mapping[str, float]) -> "OperatingPoint":
        """Return the point with other gains, filters or timing on a joint: what ``SetServo`` takes."""
        index, settings = self.model.joint_index(joint), self.settings.copy()
        for name, value in changes.items():
            if name not in SERVO_SETTINGS:
                raise unknown_name("servo setting", name, SERVO_SETTINGS)
            settings[name][index] = checked_number(f"{name} of {joint}", value, 0.0, LARGEST_VALUE)
        drive = self.model.joint(joint).drive
        drive = replace(drive, servo=replace(drive.servo, **{name: settings[name][index].item() for name in changes}))
        check_drive(joint, drive)
        _refresh(settings, index, self.step)
        return replace(self, model=self.model.with_drives({joint: drive}), settings=settings)

    def servoed(self, joint: str | None = None) -> "OperatingPoint":
        """Return the point with a joint, or with all, in position mode and free of faults."""
        chosen = slice(None) if joint is None else self.model.joint_index(joint)
        settings, modes = self.settings.copy(), self.modes.copy()
        modes[chosen] = POSITION_MODE
        for fault in FAULTS.values():
            settings[fault][chosen] = 0.0
        return replace(self, settings=settings, modes=modes)

    def inertia(self, joint: str) -> float:
        """Return the inertia about a joint with the others held, rotor included."""
        index = self.model.joint_index(joint)
        return float(self.posture.mass_matrix[index, index] + self.settings["rotor_inertia"][index])
