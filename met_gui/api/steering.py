"""Simulation's methods for Cartesian control of the tool, and for harmonic motions."""

from collections.abc import Iterable, Mapping
from typing import Any

from numpy.typing import ArrayLike

from met_gui.api.arguments import flag, triple
from met_gui.engine.engine import Engine
from met_gui.errors import MetError
from met_gui.features.cartesian import commands as cartesian
from met_gui.features.cartesian.commands import DEAD_MAN_TIME
from met_gui.features.cartesian.readback import Flight, read_flight
from met_gui.features.harmonic import commands as harmonic
from met_gui.features.harmonic.readback import playing
from met_gui.files.places import PathLike, checked_path
from met_gui.model.geometry import ZERO
from met_gui.model.structure import PAYLOAD_FRAMES
from met_gui.motion.harmonic.fit import fit
from met_gui.motion.harmonic.motion_file import read_motion
from met_gui.motion.ik.solver import locked_joints


class CartesianMixin:
    """The methods of ``Simulation`` that steer the tool, through the joints' set points. Each replaces the last.

    A rate holds for ``duration`` and then brakes, so a source that dies leaves the arm at rest.
    """

    _engine: Engine

    def fly(
        self, linear: ArrayLike = ZERO, angular: ArrayLike = ZERO, frame: str = "base", duration: float = DEAD_MAN_TIME
    ) -> None:
        """Give the tool a velocity, in the axes of the "base", "world", "tool" or "payload"."""
        self._engine.submit(cartesian.Fly(triple("linear", linear), triple("angular", angular), frame, duration))

    def jog(self, joint: str, rate: float, duration: float = DEAD_MAN_TIME) -> None:
        self._engine.submit(cartesian.Jog(joint, rate, duration))

    def swing_elbow(self, rate: float, duration: float = DEAD_MAN_TIME) -> None:
        """Move a redundant arm's joints with the tool still."""
        self._engine.submit(cartesian.Swing(rate, None, duration))

    def follow(self, target: ArrayLike) -> None:
        """Take the tool to a pose or a point, or as near as it goes. It may be given anew at any rate."""
        self._engine.submit(cartesian.Follow.at(target))

    def move_tool(
        self, *targets: ArrayLike, speed: float | None = None, turn_rate: float | None = None, pause: float = 0.0
    ) -> None:
        """Take the tool along straight lines to each pose or point in turn, and wait ``pause`` at each."""
        if not targets:
            raise MetError("move_tool needs a pose or a point")
        stops = (cartesian.Waypoint.at(target, speed=speed, turn_rate=turn_rate, pause=pause) for target in targets)
        self._engine.submit(cartesian.Travel(tuple(stops)))

    def track(self, payload: str = PAYLOAD_FRAMES[0], xyz: ArrayLike | None = None, speed: float | None = None) -> None:
        """Move the tool with a free payload's fixture. With ``xyz``, in its frame, also go there and line up."""
        self._engine.submit(cartesian.Track(payload, None if xyz is None else triple("xyz", xyz), speed))

    def accommodate(self, damping: float = 0.0, angular_damping: float = 0.0) -> None:
        """Have the flown tool yield to contact through these dampers [N·s/m, N·m·s/rad]. Zero leaves it stiff."""
        self._engine.submit(cartesian.Accommodate(damping, angular_damping))

    def set_guard(self, on: bool) -> None:
        """Choose whether hand flying slows and stops short of structure, as it does at first."""
        self._engine.submit(cartesian.SetGuard(flag("on", on)))

    def halt(self) -> None:
        """Brake the tool to rest along its way."""
        self._engine.submit(cartesian.Halt())

    def set_steering(
        self, *, goal: str | None = None, locked: Iterable[str] | None = None, method: str | None = None
    ) -> None:
        """Choose the secondary goal and locked joints, as in ``Arm.solve_ik``, or a method. The rest stay as they are.

        The method is "automatic" or, for teaching, "transpose", "pseudo-inverse" or "damped".
        """
        now, joints = self.flight, self._engine.model.moving_joints
        names = tuple(
            joints[j].name for j in locked_joints(self._engine.mechanism, now.locked if locked is None else locked)
        )
        self._engine.submit(
            cartesian.SetSteering(now.goal if goal is None else goal, names, now.method if method is None else method)
        )

    @property
    def flight(self) -> Flight:
        """What steers the tool (``.mode``), how fast (``.pace``), and why no faster (``.reason``, ``.text``)."""
        return read_flight(self._engine.model, self._engine.readback.parts)


def _trigger(given: Mapping[str, Any]) -> harmonic.Trigger:
    try:
        return harmonic.Trigger(**{"phase": 0.0, **given})
    except TypeError:
        raise MetError(f"a trigger maps motion, phase, channel, and above or below to values, not {given!r}") from None


class HarmonicMixin:
    """The methods of ``Simulation`` that play and blend harmonic motions."""

    _engine: Engine

    def play_motion(
        self,
        motion: PathLike,
        *,
        name: str | None = None,
        amplitude: float = 1.0,
        phase: float = 0.0,
        start: float = 0.0,
        end: float | None = None,
        fade_in: float = 0.0,
        fade_out: float = 0.0,
        relative: bool = False,
        trigger: Mapping[str, Any] | None = None,
    ) -> str:
        """Add a motion file to those that are playing, in place of any of the same name, and return the name.

        ``start`` and ``end`` count from now. A ``relative`` motion's postures are offsets. So are those of one with a
        ``trigger``, such as ``{"motion": "walk", "phase": 1.57, "channel": "elbow.error", "above": 0.01}``.
        """
        read = read_motion(checked_path(motion), self._engine.model)
        name, firing = read.name if name is None else name, None if trigger is None else _trigger(trigger)
        timing = start, end, fade_in, fade_out
        self._engine.submit(
            harmonic.PlayMotion(name, fit(read).pattern, amplitude, phase, *timing, flag("relative", relative), firing)
        )
        return name

    def set_amplitude(self, motion: str, amplitude: float, fade: float = harmonic.AMPLITUDE_FADE) -> None:
        self._engine.submit(harmonic.SetAmplitudes({str(motion): amplitude}, fade))

    def blend(self, first: str, second: str, share: float, fade: float = harmonic.AMPLITUDE_FADE) -> None:
        """Give two playing motions the amplitudes ``share`` and 1 − ``share``."""
        self._engine.submit(harmonic.blend(first, second, share, fade))

    def end_motion(self, motion: str | None = None, fade: float = harmonic.END_FADE) -> None:
        """Fade one motion out, or all of them. The arm goes back to where it would be without."""
        self._engine.submit(harmonic.EndMotion(motion, fade))

    @property
    def motions(self) -> dict[str, float]:
        """The amplitude of each motion that is playing or waits to."""
        return {motion.name: motion.amplitude for motion in playing(self._engine.readback).motions}
