"""What the workspace does to a motion. Each returns another."""

import math
from dataclasses import replace

from met_gui.motion.harmonic.motion import Motion, Posture, Symmetry

_APART = 1e-4  # of the duration, between postures that are pushed together


def room_of(motion: Motion, index: int) -> tuple[float, float]:
    """Return the times [s] that a posture can take without passing its neighbours."""
    times, gap = [posture.time for posture in motion.postures], _APART * motion.duration
    earliest = times[index - 1] + gap if index else 0.0
    latest = times[index + 1] - gap if index + 1 < len(times) else motion.duration
    return min(earliest, times[index]), max(latest, times[index])


def with_point_moved(motion: Motion, index: int, time: float, positions: dict[str, float]) -> Motion:
    postures = list(motion.postures)
    postures[index] = Posture(time, {**postures[index].positions, **positions})
    return replace(motion, postures=tuple(sorted(postures, key=lambda posture: posture.time)))


def with_posture_appended(motion: Motion, positions: dict[str, float]) -> Motion:
    """The postures that there are move up to make room for one more."""
    gap = motion.duration / max(len(motion.postures) - (not motion.periodic), 1)
    time = motion.postures[-1].time + gap
    scale = motion.duration / (time + gap * motion.periodic)
    postures = (*motion.postures, Posture(time, positions))
    return replace(motion, postures=tuple(replace(each, time=round(each.time * scale, 9)) for each in postures))


def without_point(motion: Motion, index: int, joint: str | None) -> Motion:
    """With no joint named, or none left in it, the whole posture goes."""
    posture = motion.postures[index]
    left = {name: at for name, at in posture.positions.items() if joint not in (None, name)}
    kept = (Posture(posture.time, left),) if left else ()
    return replace(motion, postures=(*motion.postures[:index], *kept, *motion.postures[index + 1 :]))


def without_joint(motion: Motion, joint: str) -> Motion:
    postures = (Posture(p.time, {n: at for n, at in p.positions.items() if n != joint}) for p in motion.postures)
    symmetries = tuple(each for each in motion.symmetries if joint not in (each.joint, each.source))
    return replace(motion, postures=tuple(each for each in postures if each.positions), symmetries=symmetries)


def with_kind(motion: Motion, periodic: bool) -> Motion:
    """The markers keep their places among the multiples, which suit the new kind as they did the old."""
    scale = replace(motion, periodic=periodic).fundamental / motion.fundamental
    return replace(motion, periodic=periodic, frequencies=tuple(scale * each for each in motion.frequencies))


def with_marker(motion: Motion, index: int, frequency: float | None) -> Motion:
    """Move a marker, remove it with None, or add one at the index after the last."""
    placed = () if frequency is None else (frequency,)
    return replace(motion, frequencies=(*motion.frequencies[:index], *placed, *motion.frequencies[index + 1 :]))


def has_marker(motion: Motion, frequency: float) -> bool:
    return any(math.isclose(frequency, each, rel_tol=1e-3) for each in motion.frequencies)


def with_next_marker(motion: Motion) -> Motion:
    multiples = (k * motion.fundamental for k in range(1, len(motion.frequencies) + 2))
    return with_marker(motion, len(motion.frequencies), next(f for f in multiples if not has_marker(motion, f)))


def without_highest_marker(motion: Motion) -> Motion:
    return replace(motion, frequencies=tuple(sorted(motion.frequencies)[:-1]))


def with_symmetry(motion: Motion, joint: str, source: str | None, mirrored: bool) -> Motion:
    others = tuple(each for each in motion.symmetries if each.joint != joint)
    return replace(motion, symmetries=(*others, Symmetry(joint, source, mirrored)) if source else others)


def source_of(motion: Motion, joint: str) -> str | None:
    """Return the joint that this one repeats, if that is in force."""
    return next((each.source for each in motion.symmetries if motion.periodic and each.joint == joint), None)
