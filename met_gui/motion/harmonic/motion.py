"""A motion as it is designed. It is immutable, so an edit returns another, and undo keeps the old one."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from met_gui.errors import MetError
from met_gui.motion.harmonic.pattern import FARTHEST, Pattern, check_timing

MOST_POSTURES = 2_000
_SAME_TIME = 1e-9  # [s]


@dataclass(frozen=True)
class Posture:
    time: float  # [s]
    positions: Mapping[str, float]  # of any of the joints [rad or m]


@dataclass(frozen=True)
class Symmetry:
    """``joint`` repeats ``source`` half a period later; if ``mirrored``, with the opposite sign."""

    joint: str
    source: str
    mirrored: bool = False


@dataclass(frozen=True)
class Motion:
    name: str = "motion"
    duration: float = 4.0  # [s] the period, or the length of a one-shot
    periodic: bool = True
    frequencies: tuple[float, ...] = ()  # [Hz]
    postures: tuple[Posture, ...] = ()
    symmetries: tuple[Symmetry, ...] = ()
    description: str = ""

    def __post_init__(self) -> None:
        check_timing(self.duration, self.frequencies)
        if len(self.postures) > MOST_POSTURES:
            raise MetError(f"a motion takes at most {MOST_POSTURES:,} postures; remove some")
        for posture in self.postures:
            if not 0.0 <= posture.time <= self.duration + _SAME_TIME:
                raise MetError(
                    f"a posture at {posture.time:g} s is outside the motion; choose 0 to {self.duration:g} s"
                )
            for joint, position in posture.positions.items():
                if not abs(position) <= FARTHEST:
                    raise MetError(f"{joint} cannot be at {position:g} at {posture.time:g} s; give a position in range")
        copies = [symmetry.joint for symmetry in self.symmetries]
        for symmetry in self.symmetries:
            if symmetry.source == symmetry.joint:
                raise MetError(f"{symmetry.joint} cannot repeat itself; name another joint")
            if symmetry.source in copies:
                raise MetError(f"{symmetry.joint} cannot repeat {symmetry.source}, itself a repeat; choose another")
            if copies.count(symmetry.joint) > 1:
                raise MetError(f"{symmetry.joint} is given two joints to repeat; keep one")

    @property
    def joints(self) -> tuple[str, ...]:
        """The joints that have postures."""
        return tuple(dict.fromkeys(joint for posture in self.postures for joint in posture.positions))

    @property
    def fundamental(self) -> float:
        """The frequency whose multiples suit it best: one cycle in a period, or half a cycle in a one-shot."""
        return (1.0 if self.periodic else 0.5) / self.duration

    def with_harmonics(self, count: int) -> "Motion":
        return replace(self, frequencies=tuple(self.fundamental * k for k in range(1, count + 1)))

    def with_posture(self, time: float, positions: Mapping[str, float]) -> "Motion":
        """Add a posture, or change these joints in the one at that time. The postures come back sorted."""
        others, merged = [], dict[str, float]()
        for posture in self.postures:
            if abs(posture.time - time) <= _SAME_TIME:
                merged.update(posture.positions)
            else:
                others.append(posture)
        postures = [*others, Posture(time, {**merged, **positions})]
        return replace(self, postures=tuple(sorted(postures, key=lambda posture: posture.time)))

    def stretched(self, duration: float) -> "Motion":
        """Return the same shape, taking another time."""
        check_timing(duration, ())
        scale = duration / self.duration
        postures = tuple(replace(each, time=min(each.time * scale, duration)) for each in self.postures)
        frequencies = tuple(frequency / scale for frequency in self.frequencies)
        return replace(self, duration=duration, frequencies=frequencies, postures=postures)


def motion_through(pattern: Pattern, name: str) -> Motion:
    """Return a motion with just enough postures for its fit to be the pattern again."""
    fewest = 2 * len(pattern.frequencies) + 1
    cycles = round(max(pattern.frequencies, default=0.0) * pattern.duration)
    count = max(fewest, 2 * cycles + 2) if pattern.frequencies else 1
    if count <= 64:
        times = np.linspace(0.0, pattern.duration, count, endpoint=not pattern.periodic)
    else:  # even times would be too many, and fewer even ones would mistake one frequency for another
        times = np.sort(np.random.default_rng(0).uniform(0.0, pattern.duration, 2 * fewest))
    postures = tuple(
        Posture(time, dict(zip(pattern.joints, row, strict=True)))
        for time, row in zip(times.tolist(), pattern.sample(times).tolist(), strict=True)
    )
    return Motion(name, pattern.duration, pattern.periodic, pattern.frequencies, postures)
